"""The parts of an `scf.for`, and which of its values change from trip to trip."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from egg_triton.extract.cost.loops import EXPECTED_TRIPS
from egg_triton.frontends.promises import HINTS
from egg_triton.ir.constants import bits_to_number, read_constant
from egg_triton.ir.liveness import BOUNDS, FOR, WHILE
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.ops import PureOp
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import Scalar, Tensor, element_of, layout_of, shape_of

type Definitions = dict[Value, Op]

ASSUME = "llvm.intr.assume"
DOTS = ("tt.dot", "tt.dot_scaled")
_STRIDING = ("arith.addi", "arith.subi", "tt.addptr")
_COPYABLE = ("tt.num_stages", "tt.loop_unroll_factor", "tt.disallow_acc_multi_buffer", "tt.disable_licm")
FLATTEN, WARP_SPECIALIZE = "tt.flatten", "tt.warp_specialize"
SHAPES_THE_NEST = (FLATTEN, WARP_SPECIALIZE)


class CannotEditError(Exception):
    """A proposal does not fit its loop. The message says why."""


def definitions_in(function: Op) -> Definitions:
    return {result: op for op in function.walk() for result in op.results}


def has_layouts(function: Op) -> bool:
    """Such a function is past the passes that edits and most fences are for."""
    return any(layout_of(value.type) for op in function.walk() for value in op.results)


def depends(value: Value, source: Op, definitions: Definitions) -> bool:
    pending, seen = [value], {value}
    while pending:
        if (op := definitions.get(pending.pop())) is source:
            return True
        pending += (new := [each for each in (op.operands if op else ()) if each not in seen])
        seen.update(new)
    return False


def pure_spec(op: Op) -> PureOp | None:
    """The op's entry in the table of pure ops. Hints on its values do not make it impure."""
    found = read_op(replace(op, attributes={k: v for k, v in op.attributes.items() if k not in HINTS}))
    return found[0] if found else None


def is_wgmma(op: Op) -> bool:
    """Whether it is a dot with enough rows for a warp group, on Hopper."""
    return op.name in DOTS and shape_of(op.result.type)[-2] >= 64


def is_plain_load(op: Op) -> bool:
    """A load that is not volatile, through pointers that have the result's shape."""
    if op.name != "tt.load" or op.get("isVolatile") == "true":
        return False
    return shape_of(op.operands[0].type) == shape_of(op.result.type)


def is_integer(value: Value) -> bool:
    element = element_of(value.type)
    return isinstance(element, Scalar) and not element.is_float and element.name != "index"


def is_zeros(value: Value, definitions: Definitions) -> bool:
    op = definitions.get(value)
    return (
        op is not None
        and op.name == "arith.constant"
        and read_constant(op.get("value") or "", value.type) == 0
    )


def integer_of(value: Value, definitions: Definitions) -> int | None:
    """The signed number in every element of an integer constant."""
    op, element = definitions.get(value), element_of(value.type)
    if op and op.name == "tt.splat":
        return integer_of(op.operands[0], definitions)
    if not op or op.name != "arith.constant" or not isinstance(element, Scalar) or element.is_float:
        return None
    bits = read_constant(op.get("value") or "", value.type)
    return None if bits is None else int(bits_to_number(bits, element))


def can_run_early(op: Op, definitions: Definitions) -> bool:
    """Whether the op is harmless even if the program would never have reached it."""
    if not (spec := pure_spec(op)):
        return False
    is_division = op.name.startswith("arith.")
    return not spec.traps or (is_division and (integer_of(op.operands[1], definitions) or 0) > 0)


@dataclass(frozen=True)
class Stride:
    name: str
    """The op that applies it."""
    amount: Value


@dataclass(frozen=True, eq=False)
class Loop:
    op: Op
    ancestors: tuple[Op, ...]
    block: Block
    """The one that holds the loop."""
    definitions: Definitions
    """Of the whole function."""

    @property
    def body(self) -> Block:
        return self.op.regions[0][0]

    @property
    def lower(self) -> Value:
        return self.op.operands[0]

    @property
    def upper(self) -> Value:
        return self.op.operands[1]

    @property
    def step(self) -> int:
        """Zero unless it is a positive constant."""
        return max(integer_of(self.op.operands[2], self.definitions) or 0, 0)

    @property
    def counter(self) -> Value:
        return self.body.arguments[0]

    @cached_property
    def initial(self) -> dict[Value, Value]:
        """Each carried value's first value."""
        return dict(zip(self.body.arguments[1:], self.op.operands[BOUNDS:], strict=True))

    @cached_property
    def next(self) -> dict[Value, Value]:
        return dict(zip(self.body.arguments[1:], self.body.ops[-1].operands, strict=True))

    @cached_property
    def ops(self) -> list[Op]:
        """All that are inside, at any depth."""
        return list(self.op.walk())[1:]

    @cached_property
    def inside(self) -> set[Value]:
        arguments = (value for op in self.op.walk() for block in op.blocks() for value in block.arguments)
        return {*arguments, *(result for op in self.ops for result in op.results)}

    @cached_property
    def varying(self) -> set[Value]:
        """The values that cannot be computed once, before the loop."""
        found = set(self.inside)
        for op in self.ops:
            if found.isdisjoint(op.operands) and can_run_early(op, self.definitions):
                found.difference_update(op.results)
        return found

    def stride(self, carried: Value) -> Stride | None:
        """How each trip moves a carried integer or pointer, if that is all that the trip does to it."""
        op = self.definitions.get(self.next[carried])
        if not op or op.name not in _STRIDING or carried not in op.operands[: 1 + (op.name == "arith.addi")]:
            return None
        amount = op.operands[1 - op.operands.index(carried)]
        return Stride(op.name, amount) if amount not in self.varying and is_integer(amount) else None

    @cached_property
    def only_reads(self) -> bool:
        """Whether the body is straight-line code whose only accesses are plain loads."""
        return all(pure_spec(op) or is_plain_load(op) or op.name == ASSUME for op in self.body.ops[:-1])

    @property
    def is_innermost(self) -> bool:
        return not any(op.name in (FOR, WHILE) for op in self.ops)

    @cached_property
    def obstacle(self) -> str:
        """Why no edit can touch the loop, if none can."""
        if EXPECTED_TRIPS in self.op.attributes:
            return "the loop is the result of an edit"
        if unknown := [key for key in (*self.op.properties, *self.op.attributes) if key not in _COPYABLE]:
            return f"the loop has the attribute {unknown[0]}"
        if shaping := [key for op in self.ancestors for key in SHAPES_THE_NEST if key in op.attributes]:
            return f"a loop around it has the attribute {shaping[0]}"
        if not is_integer(self.counter):
            return f"the loop counts in {self.counter.type}"
        used = (value.type for op in self.op.walk() for value in op.operands)
        return "its tensors have layouts" if any(isinstance(t, Tensor) and t.layout for t in used) else ""


def loops_of(function: Op) -> Iterator[Loop]:
    """Outer loops come before those inside them."""
    definitions = definitions_in(function)
    nests: list[tuple[Op, ...]] = [(function,)]
    for nest in nests:
        for block in nest[-1].blocks():
            nests += [(*nest, op) for op in block.ops if op.regions]
            yield from (Loop(op, nest, block, definitions) for op in block.ops if op.name == FOR)
