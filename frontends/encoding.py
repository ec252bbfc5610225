"""Encode a function as terms: pure ops float, and everything else is a numbered site of the skeleton."""

import math
from collections import defaultdict
from dataclasses import replace

from egg_triton.frontends.promises import HINTS, promises
from egg_triton.ir import mma
from egg_triton.ir.constants import bits_to_number
from egg_triton.ir.layouts import parse_layout
from egg_triton.ir.liveness import FOR, IF, WHILE, live_values, skeleton_operands, slots
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.terms import ABSENT, BRANCH, CARRIED, FINAL, START, Accumulation, Literal, Term, Terms
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import I1, Opaque, Scalar, Tensor, element_of, layout_of


def encode(function: Op) -> Terms:
    return _Encoder(function).terms


def _is_annotated(op: Op) -> bool:
    """Whether the op has a stage or a partition that new ops would lack, or hints on arguments by number."""
    return not all(key.startswith("tt.") and "_arg" not in key for key in op.attributes)


def _is_plain_access(op: Op) -> bool:
    """Whether it is a load or a store through a tensor of pointers, with nothing more to it."""
    if op.name not in ("tt.load", "tt.store") or op.attributes or op.get("isVolatile") == "true":
        return False
    return isinstance(op.operands[0].type, Tensor) and (op.name == "tt.store" or len(op.segments()) == 3)


class _Encoder:
    def __init__(self, function: Op) -> None:
        self.terms = Terms(function)
        self.transparent: set[Op] = set()
        self.constants: dict[Value, Op] = {}
        self.home: dict[Value, Block] = {}
        self.absent = self.stand_in(Term(ABSENT))
        self.true = self.stand_in(Term("arith.constant", (1, "i1", ())))
        self.true.type = I1
        for block in function.blocks():
            self.block(block, None)
        self.layout_facts()
        self.terms.facts += promises(function, self.terms.floating)
        self.roots()

    def stand_in(self, term: Term | None) -> Value:
        """A value for a term, or an effect, that the IR leaves unsaid."""
        value = Value(Opaque("none"))
        self.terms.values.append(value)
        if term:
            self.terms.definitions[value] = term
        return value

    def state(self, relation: str, *arguments: Value | Literal) -> None:
        self.terms.facts.append(Term(relation, arguments))

    def number(self, op: Op) -> int:
        self.terms.structures.append(op)
        return len(self.terms.structures) - 1

    def declare(self, values: list[Value], block: Block) -> None:
        self.terms.values += values
        self.home.update(dict.fromkeys(values, block))

    def block(self, block: Block, loop: int | None) -> None:
        self.declare(block.arguments, block)
        for op in block.ops:
            if op.name in (FOR, IF, WHILE):
                self.control_flow(op)
            elif not self.pure(op):
                for result in op.results:
                    self.state("defined-by", result, op.name)
                if _is_plain_access(op):
                    self.access(op)
                    if loop is not None and op.name == "tt.load":
                        self.terms.loop_of[op] = self.terms.structures[loop]
                elif op.attributes and HINTS.issuperset(op.attributes):
                    self.hinted(op)
            self.declare(op.results, block)
        if any(op.name in mma.MMAS for op in block.ops):
            self.accumulations(block, loop)

    def access(self, op: Op) -> None:
        if op.name == "tt.load":
            value, relation = op.result, "loads"
            operands = tuple(next(iter(each), self.absent) for each in op.segments())
            self.terms.loads.add(op)
        else:
            value, relation = self.stand_in(None), "stores"
            operands = (*op.operands, self.absent)[:3]
            self.terms.stores[value] = op
        self.terms.operands[value] = operands
        self.state(relation, self.number(op), value, *operands)

    def hinted(self, op: Op) -> None:
        """The op keeps its place and its hints. A term beside it says what it computes."""
        if len(op.results) == 1 and (found := read_op(replace(op, attributes={}))):
            spec, operands, fields = found
            bare = self.stand_in(Term(spec.term, (*(v or self.absent for v in operands), *fields)))
            bare.type = op.result.type
            self.state("hinted", op.result, bare)

    def pure(self, op: Op) -> bool:
        if not (found := read_op(op, self.constants)):
            return False
        spec, operands, fields = found
        self.terms.floating.add(op)
        for index, result in enumerate(op.results):
            arguments = (*(v or self.absent for v in operands), *fields)
            arguments = (*arguments[:-1], index) if index else arguments
            self.terms.definitions[result] = Term(spec.term, arguments)
        if op.name == "arith.constant":
            self.constants[op.result] = op
        element = element_of(op.result.type)
        if op.name == "arith.constant" and isinstance(element, Scalar) and isinstance(fields[0], int):
            number = bits_to_number(fields[0], element)
            # egglog's f64 cannot tell -0.0 from 0.0, nor one NaN from another, nor hold every i64.
            if not math.isnan(number) and (number != 0 or fields[0] == 0) and float(number) == number:
                self.state("is-number", op.result, float(number))
        return True

    def control_flow(self, op: Op) -> None:
        number = None if op.name == WHILE or _is_annotated(op) else self.number(op)
        for block in op.blocks():
            self.block(block, number if op.name == FOR else None)
        if number is None:
            return
        self.transparent.add(op)
        if op.name == FOR:
            self.state("counter-of", number, op.regions[0][0].arguments[0])
        for slot in slots(op):
            if op.name == FOR:
                for value, head in zip(slot.defines, (FINAL, CARRIED), strict=True):
                    self.terms.definitions[value] = Term(head, (number, *slot.needs))
                continue
            self.terms.definitions[slot.defines[0]] = Term(BRANCH, (number, op.operands[0], *slot.needs))
            if not any(self.home.get(value) in list(op.blocks()) for value in slot.needs):
                self.state("chooses", slot.defines[0], op.operands[0], *slot.needs)

    def accumulations(self, block: Block, loop: int | None) -> None:
        """Give a `Start` to each MMA that is handed its accumulator, or is the first to touch its buffer."""
        uses: dict[Value, list[Op]] = defaultdict(list)
        for op in (inner for outer in block.ops for inner in outer.walk()):
            for operand in op.operands:
                uses[operand].append(op)
        buffers = {op.result: op for op in block.ops if op.name == mma.TMEM_ALLOC and op.operands}
        for op in block.ops:
            if op.name not in mma.MMAS or _is_annotated(op):
                continue
            accumulator = op.operands[mma.ACCUMULATOR]
            if op.name == mma.WARP_GROUP_DOT:
                holder, number = op, self.number(op)
                self.state("warp-group-dot", number, op.operands[0], op.integer("maxNumImpreciseAcc"))
            elif (
                accumulator in buffers and uses[accumulator][0] is op and op.operands.count(accumulator) == 1
            ):
                holder, number = buffers[accumulator], self.number(op)
                accumulator = holder.operands[0]
                self.state("tensor-memory-mma", number, mma.predicate(op))
            else:
                continue
            flag = next(iter(op.operands[mma.flag_index(op) :]), self.true)
            start = self.stand_in(Term(START, (number, accumulator, flag)))
            self.terms.accumulations.append(Accumulation(op, holder, start))
            if loop is not None:
                self.state("in-loop", number, loop)

    def layout_facts(self) -> None:
        tensors = [value for value in self.terms.values if isinstance(value.type, Tensor)]
        for value in tensors:
            self.state("has-layout", value, layout_of(value.type) or "none")
        self.state("unassigned", "none")
        self.state("stage", "ttgir" if any(layout_of(value.type) for value in tensors) else "ttir")
        for text in dict.fromkeys(layout_of(value.type) for value in tensors):
            layout = parse_layout(text)
            parent = parse_layout(layout.parent)
            if layout.kind in ("ttg.blocked", "ttg.linear"):
                self.state("unassigned", text)
            if layout.kind == "ttg.blocked":
                self.state("fastest-axis", text, layout.integer("order"))
            if layout.kind == "ttg.dot_op":
                index, width = layout.integer("opIdx"), layout.integer("kWidth")
                self.state("dot-operand", text, index, width, f"{{{parent.cta_parameters}}}")
                if parent.kind == "ttg.amd_mfma":
                    self.state("mfma-operand", text, parent.integer("version"), parent.integer("instrShape"))

    def roots(self) -> None:
        terms = self.terms
        handed: dict[Op, list[int]] = defaultdict(list)
        for site in terms.accumulations:
            handed[site.holder].append(mma.ACCUMULATOR if site.holder is site.mma else 0)
            handed[site.mma].append(mma.flag_index(site.mma))
        chosen = terms.floating | terms.loads | set(terms.stores.values())
        for op, operands in skeleton_operands(terms.function, chosen, self.transparent):
            terms.roots += [
                v for at, v in enumerate(operands) if v in self.home and at not in handed.get(op, ())
            ]
        terms.roots += terms.stores
        live = live_values(terms.function, terms.floating, self.transparent)
        groups = [tuple(op.results) for op in terms.floating | terms.loads]
        groups += [slot.defines for op in self.transparent for slot in slots(op)]
        terms.unused = {group[0] for group in groups if live.isdisjoint(group)}
        terms.roots += [value for value in terms.values if value in terms.unused]
        terms.roots += [site.start for site in terms.accumulations]
