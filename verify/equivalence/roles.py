"""What a program does with each parameter, which decides the values worth trying for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.types import shape_of
from egg_triton.verify.interpreter import tolerance
from egg_triton.verify.interpreter.control import CALLS, callee_name
from egg_triton.verify.interpreter.machine import RETURNS
from egg_triton.verify.interpreter.running import Program

ADDRESS, TRIPS, TESTED, SCALE = "address", "trips", "tested", "scale"

_TESTS = ("arith.cmpi", "arith.cmpf", "arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
# A pointer stands for what it points to, so these pass on their first operand and index with the rest.
_INDEXING = (
    "tt.addptr", "tt.advance", "tt.gather", "tensor.extract", "ttg.memdesc_index", "tt.descriptor_load",
)  # fmt: skip
_WINDOWS = ("tt.make_tensor_ptr", "tt.make_tensor_descriptor")


@dataclass(frozen=True)
class Roles:
    uses: list[set[str]]
    """For each parameter, what its value or its contents reach: the names above, and MX element formats."""
    thresholds: list[float]
    """The constants that take part in conditions and loop bounds."""
    widest: int
    """The longest axis of any tensor. A stride of this size keeps rows apart."""
    grid_axes: set[int]

    def is_stride(self, index: int) -> bool:
        return self.uses[index] == {ADDRESS}


def _returned(blocks: Iterable[Block]) -> Iterator[list[Value]]:
    return (block.ops[-1].operands for block in blocks if block.ops[-1].name in RETURNS)


def _flows(program: Program, op: Op) -> Iterator[tuple[Sequence[Value], Sequence[Value]]]:
    """Lists of values, each with the list that it is taken from, position by position."""
    arguments = [region[0].arguments for region in op.regions if region]
    yields = list(_returned(op.blocks()))
    if op.name == "scf.for":
        for source in (op.operands[3:], *yields):
            yield from ((arguments[0][1:], source), (op.results, source))
    elif op.name == "scf.while":
        yield from ((arguments[0], op.operands), (arguments[0], yields[1]))
        yield from ((arguments[1], yields[0][1:]), (op.results, yields[0][1:]))
    elif op.name == "scf.if":
        yield from ((op.results, source) for source in yields)
    elif op.name in CALLS:
        body = program.functions[callee_name(op)].regions[0]
        yield body[0].arguments, op.operands
        yield from ((op.results, source) for source in _returned(body))
    elif op.successors:
        targets = [value for block in op.successors for value in block.arguments]
        yield targets, op.operands[len(op.operands) - len(targets) :]
    elif op.name in (*_INDEXING, *_WINDOWS, "tt.load"):
        yield op.results, op.operands[:1]
    elif op.name in ("ttg.local_store", "ttg.async_copy_global_to_local"):
        yield op.operands[1:2], op.operands[:1]
    else:
        yield from (([result], [operand]) for result in op.results for operand in op.operands)


def _sinks(op: Op) -> Iterator[tuple[str, Sequence[Value]]]:
    if op.name in _INDEXING:
        yield ADDRESS, op.operands[1:]
    elif op.name in _WINDOWS:
        rank = (len(op.operands) - 1) // (3 if op.name == "tt.make_tensor_ptr" else 2)
        yield from ((TESTED, op.operands[1 : 1 + rank]), (ADDRESS, op.operands[1 + rank :]))
    elif op.name in _TESTS:
        yield TESTED, op.operands
    elif op.name == "scf.for":
        yield TRIPS, op.operands[:3]
    elif op.name in ("scf.condition", "cf.cond_br"):
        yield TRIPS, op.operands[:1]
    elif op.name in tolerance.SCALED_DOTS:
        yield from zip(tolerance.formats(op), ([op.operands[0]], [op.operands[1]]), strict=True)
        first = 3 if op.name == "tt.dot_scaled" else 4
        yield SCALE, [value for segment in op.segments()[first : first + 2] for value in segment]


def _uses(program: Program) -> dict[Value, set[str]]:
    sources: dict[Value, list[Value]] = defaultdict(list)
    for op in program.ops:
        for targets, origins in _flows(program, op):
            for target, origin in zip(targets, origins, strict=True):
                sources[target].append(origin)
    uses: dict[Value, set[str]] = defaultdict(set)
    pending = [(use, value) for op in program.ops for use, values in _sinks(op) for value in values]
    while pending:
        use, value = pending.pop()
        if use not in uses[value]:
            uses[value].add(use)
            pending += [(use, source) for source in sources[value]]
    return uses


def roles_in(*programs: Program) -> Roles:
    first, *others = map(_roles, programs)
    for other in others:
        first = Roles(
            [a | b for a, b in zip(first.uses, other.uses, strict=True)],
            sorted({*first.thresholds, *other.thresholds}),
            max(first.widest, other.widest),
            first.grid_axes | other.grid_axes,
        )
    return first


def _roles(program: Program) -> Roles:
    uses = _uses(program)
    thresholds = {
        float(op.integer("end") if op.name == "tt.make_range" else program.constants[op.result].data.flat[0])
        for op in program.ops
        if op.name in ("tt.make_range", "arith.constant") and uses[op.result] & {TESTED, TRIPS}
    }
    sizes = [size for op in program.ops for value in op.results for size in shape_of(value.type)]
    return Roles(
        [uses[parameter.value] for parameter in program.parameters],
        sorted(filter(np.isfinite, thresholds)),
        max(sizes, default=1),
        {op.integer("axis") for op in program.ops if op.name in ("tt.get_program_id", "tt.get_num_programs")},
    )
