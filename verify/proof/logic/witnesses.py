"""A counter-example as IR: a function for each side of a rule, and the arguments that tell them apart."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from egg_triton.ir.constants import wrapped
from egg_triton.ir.nodes import Block, Module, Op, Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.ops.operands import is_pointer, pointee, width
from egg_triton.ir.syntax import quote
from egg_triton.ir.terms import BOTH, Literal
from egg_triton.ir.translation import write_array, write_op
from egg_triton.ir.types import Scalar, Tensor, Type, parse_type
from egg_triton.verify.interpreter.numerics import Array
from egg_triton.verify.proof.logic import elements, evaluation, tensors, terms
from egg_triton.verify.proof.logic.signatures import LOAD, STORE, UnmodelledError
from egg_triton.verify.proof.logic.terms import Model, Term, is_constant

GRID = ("tt.get_program_id", "tt.get_num_programs")
"""An input named `OP AXIS` is that op."""
_LARGEST_GRID, _FARTHEST = 64, 1 << 16


@dataclass
class Witness:
    modules: list[Module]
    """One for each side, with the same parameters."""
    arguments: dict[str, Array]
    guarded: set[str]
    """The parameters whose values a guard speaks of."""
    grid: tuple[int, ...]


def value_of(term: Term, model: Model) -> Array:
    """An input that the model leaves open is zero."""
    if any(x.shape for x in model) or math.prod(term.shape) > elements.MAX_ELEMENTS:
        inputs = {x: np.asarray(model.get(x, 0), np.uint64).reshape(1, -1) for x in terms.inputs_of([term])}
        return np.array(tensors.evaluate([term], inputs, 1)[0].data).reshape(term.shape)
    parts = elements.flat(term)
    samples = {x: np.array([model.get(x, 0)], np.uint64) for x in terms.inputs_of(parts)}
    return np.concatenate([x.data for x in evaluation.evaluate(parts, samples)]).reshape(term.shape)


def witness(sides: Sequence[Sequence[Term]], model: Model, guarded: Collection[Term]) -> Witness:
    """Raises `UnmodelledError` if a term has no form in IR."""
    found = Witness([], {}, set(), (1, 1, 1))
    roots = [root for side in sides for root in side]
    names = {x.fields[0] for x in guarded}
    parts = [*terms.walk(roots)]
    accesses = any(x.head in (LOAD, STORE) for x in parts)
    for side in sides:
        writer = _Writer(model, found)
        for x in parts:
            if x.head == terms.INPUT and not is_constant(x):
                writer.declare(x, is_guarded=x.fields[0] in names, is_accessed=accesses)
        found.modules.append(writer.module(side))
    return found


def _type(element: str, shape: tuple[int, ...]) -> Type:
    return Tensor(shape, parse_type(element)) if shape else parse_type(element)


@dataclass
class _Writer:
    model: Model
    found: Witness
    block: Block = field(default_factory=Block)
    values: dict[Term, Value] = field(default_factory=dict)

    def add(
        self, head: str, operands: Sequence[Value | None], fields: Sequence[Literal], type_: Type
    ) -> Value:
        self.block.ops.append(op := write_op(TERM_OPS[head], operands, fields, type_))
        return op.results[len(op.results) > 1 and fields[0] == 1]

    def parameter(self, name: str, type_: Type, value: Array | None, is_guarded: bool) -> Value:
        name = re.sub(r"\W+", "_", name).strip("_") or "x"
        while any(each.name == name for each in self.block.arguments):
            name += "_"
        self.block.arguments.append(Value(type_, name, f"loc({quote(name)})"))
        if value is not None:
            self.found.arguments[name] = value
            self.found.guarded |= {name} if is_guarded else set()
        return self.block.arguments[-1]

    def declare(self, x: Term, *, is_guarded: bool, is_accessed: bool) -> None:
        name, type_, value = str(x.fields[0]), _type(x.element, x.shape), value_of(x, self.model)
        op, _, axis = name.partition(" ")
        if (
            op in GRID
            and (size := self.model.get(terms.unknown(f"{GRID[1]} {axis}", "i32"), 0)) <= _LARGEST_GRID
        ):
            self.found.grid = tuple(
                max(size, 1) if str(at) == axis else n for at, n in enumerate(self.found.grid)
            )
            self.values[x] = self.add(op, [], [int(axis)], type_)
        elif not is_pointer(x.element):
            self.values[x] = self.parameter(name.removeprefix("tt.get_"), type_, value, is_guarded)
        elif x.shape and (is_guarded or is_accessed):
            # Only how addresses lie to each other can be passed.
            steps, rest = np.divmod(value - value.min(), max(width(pointee(x.element)) // 8, 1))
            if rest.any() or not 0 <= steps.min() <= steps.max() <= _FARTHEST:
                steps = np.unique(value, return_inverse=True)[1].reshape(x.shape)
            base = self.parameter(name, _type(x.element, ()), None, is_guarded)
            offsets = self.parameter(
                f"{name}_offsets", _type("i32", x.shape), steps.astype(np.int32), is_guarded
            )
            self.values[x] = self.add(
                "tt.addptr", [self.add("tt.splat", [base], [x.shape], type_), offsets], (), type_
            )
        else:
            self.values[x] = self.parameter(name, type_, None, is_guarded)

    def module(self, roots: Sequence[Term]) -> Module:
        observed = [terms.as_bits(x) if is_pointer(x.element) else x for x in roots]
        results = [value for x in observed if (value := self.value(x))]
        self.block.ops.append(Op("tt.return", results))
        inputs, outputs = (", ".join(str(x.type) for x in each) for each in (self.block.arguments, results))
        properties = {"sym_name": quote("example"), "function_type": f"({inputs}) -> ({outputs})"}
        function = Op("tt.func", properties=properties, regions=[[self.block]])
        return Module(Op("builtin.module", regions=[[Block([], [function])]]), has_locations=False)

    def value(self, term: Term) -> Value | None:
        if term not in self.values and (value := self.written(term)):
            self.values[term] = value
        return self.values.get(term)

    def table(self, numbers: Sequence[Literal], element: str, shape: tuple[int, ...]) -> Value:
        type_ = _type(element, shape)
        text = f"dense<{np.array(numbers).reshape(shape).tolist()}> : {type_}"
        self.block.ops.append(Op("arith.constant", results=[Value(type_)], properties={"value": text}))
        return self.block.ops[-1].result

    def written(self, term: Term) -> Value | None:
        head, shape = term.head, term.shape
        if term.is_absent:
            return None
        type_ = _type(term.element, shape)
        match head:
            case terms.UNIFORM | terms.CONSTANT | terms.INPUT:
                bits = int(value_of(terms.as_bits((*term.operands, term)[0]), self.model))
                return self.add(
                    "arith.constant", [], [wrapped(bits, Scalar(term.element)), term.element, shape], type_
                )
            case terms.RANGE:
                start = int(value_of(term.operands[0], self.model))
                return self.add("tt.make_range", [], [start, start + shape[0]], type_)
            case terms.TABLE:
                return self.table(term.fields, term.element, shape)
            case terms.POISON:
                self.block.ops.append(Op("ub.poison", results=[Value(type_)]))
                return self.block.ops[-1].result
            case "arith.select" if term.operands[1].head == terms.POISON:
                return self.value(term.operands[1 if value_of(term.operands[0], self.model) else 2])
        operands = [self.value(each) for each in term.operands]
        if head == BOTH:
            return None
        if head == LOAD and not operands[1]:
            operands[2] = None
        present = [each for each in operands if each]
        if head in (LOAD, STORE):
            sizes = {"operandSegmentSizes": write_array([int(x is not None) for x in operands])}
            self.block.ops.append(
                Op(head, present, [Value(type_)], sizes) if head == LOAD else Op(head, present)
            )
            return next(iter(self.block.ops[-1].results), None)
        if head == terms.TAKE:
            size, count = math.prod(term.operands[0].shape), math.prod(shape)
            line = self.add("tt.reshape", operands, [(size,)], _type(term.element, (size,)))
            at = self.table(term.fields, "i32", (count,))
            return self.add(
                "tt.reshape",
                [self.add("tt.gather", [line, at], [0], _type(term.element, (count,)))],
                [shape],
                type_,
            )
        if head == terms.CONVERTED:
            source = term.operands[0].element
            if width(source) == 8:
                operands, source = (
                    [self.add("tt.fp_to_fp", operands, ["f32", "exact"], _type("f32", shape))],
                    "f32",
                )
            elif width(source) == width(term.element):
                operands, source = [self.add("arith.extf", operands, ["f32"], _type("f32", shape))], "f32"
            name = "arith.extf" if width(term.element) > width(source) else "arith.truncf"
            return operands[0] if source == term.element else self.add(name, operands, [term.element], type_)
        if head.startswith("ttg.") and head != "ttg.fp4_to_fp":
            return self.add("tt.trans", operands, term.fields, type_) if "trans" in head else operands[0]
        if head not in TERM_OPS:
            raise UnmodelledError(head)
        return self.add(head, operands, term.fields, type_)
