"""What two programs do with each parameter, which decides the values worth trying for it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import shape_of
from egg_triton.verify.equivalence import flows
from egg_triton.verify.interpreter import tolerance
from egg_triton.verify.interpreter.machine import promised_multiple
from egg_triton.verify.interpreter.numerics import is_float
from egg_triton.verify.interpreter.running import Program

ADDRESS, TRIPS, TESTED, DIVISOR, SCALE = "address", "trips", "tested", "divisor", "scale"
STEERING = frozenset({ADDRESS, TRIPS, TESTED})

EXTREMA = ("arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui")
DIVISIONS = tuple(
    f"arith.{x}" for x in ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui")
)
RIGHT_SHIFTS = ("arith.shrsi", "arith.shrui")


@dataclass(frozen=True)
class Roles:
    uses: list[set[str]]
    """For each parameter, what its value or its contents reach: the names above, and MX element formats."""
    thresholds: list[float] = field(default_factory=list)
    """The integer constants that take part in conditions and loop bounds."""
    floats: list[float] = field(default_factory=list)
    """The float constants that are compared with."""
    multiples: list[int] = field(default_factory=list)
    """What `tl.multiple_of` promises of scalars."""
    widths: list[int] = field(default_factory=lambda: [1])
    """The lengths of the tensors' axes."""
    grid_axes: set[int] = field(default_factory=set)

    @property
    def widest(self) -> int:
        """A stride of this size keeps rows apart."""
        return self.widths[-1]

    def is_stride(self, index: int) -> bool:
        return self.uses[index] == {ADDRESS}


def assumed_only(program: Program) -> set[Value]:
    """The conditions that `tl.assume` states, and nothing else uses."""
    used = {value for op in program.ops if op.name != "llvm.intr.assume" for value in op.operands}
    return {op.operands[0] for op in program.ops if op.name == "llvm.intr.assume"} - used


def _sinks(op: Op) -> Iterator[tuple[str, Sequence[Value]]]:
    if op.name in flows.INDEXING:
        yield ADDRESS, op.operands[1:]
    elif op.name in flows.WINDOWS:
        rank = (len(op.operands) - 1) // (3 if op.name == "tt.make_tensor_ptr" else 2)
        yield from ((TESTED, op.operands[1 : 1 + rank]), (ADDRESS, op.operands[1 + rank :]))
    elif op.name in ("arith.cmpi", "arith.cmpf", *DIVISIONS, *EXTREMA):
        yield from ((TESTED, op.operands), (DIVISOR, op.operands[1:] if op.name in DIVISIONS else ()))
    elif op.name == "scf.for":
        yield TRIPS, op.operands[:3]
    elif op.name in ("scf.condition", "cf.cond_br"):
        yield TRIPS if op.name == "scf.condition" else TESTED, op.operands[:1]
    elif op.name in tolerance.SCALED_DOTS:
        yield from zip(tolerance.formats(op), ([op.operands[0]], [op.operands[1]]), strict=True)
        first = 3 if op.name == "tt.dot_scaled" else 4
        yield SCALE, [value for segment in op.segments()[first : first + 2] for value in segment]


def uses_in(program: Program) -> dict[Value, set[str]]:
    graph, assumed = flows.sources(program, contents=True), assumed_only(program)
    sinks: dict[str, list[Value]] = defaultdict(list)
    for op in program.ops:
        for use, values in _sinks(op):
            sinks[use] += values if assumed.isdisjoint(op.results) else ()
    uses: dict[Value, set[str]] = defaultdict(set)
    for use, roots in sinks.items():
        for value in flows.reachable(graph, roots):
            uses[value].add(use)
    return uses


def roles_in(*programs: Program) -> Roles:
    """What either program does. A constant that only the second compares with may guard a new branch."""
    uses: list[set[str]] = [set() for _ in programs[0].parameters]
    whole, floats = set[float](), set[float]()
    for program in programs:
        found = uses_in(program)
        for own, parameter in zip(uses, program.parameters, strict=True):
            own |= found[parameter.value]
        for op in program.ops:
            if op.name == "tt.make_range" and found[op.result] & {TESTED, TRIPS}:
                whole.add(float(op.integer("end")))
            elif op.name == "arith.constant" and found[op.result] & {TESTED, TRIPS}:
                constant = program.constants[op.result].data
                (floats if is_float(constant.dtype) else whole).add(float(constant.flat[0]))
            elif op.name in RIGHT_SHIFTS and found[op.result] and op.operands[1] in program.constants:
                whole.add(2.0 ** (int(program.constants[op.operands[1]].data.flat[0]) % 64))
    ops = [op for program in programs for op in program.ops]
    return Roles(
        uses,
        sorted(whole),
        sorted(filter(math.isfinite, floats)),
        sorted({promised_multiple(op) for op in ops if op.attributes} - {1}),
        sorted({1, *(size for op in ops for value in op.results for size in shape_of(value.type))}),
        {op.integer("axis") for op in ops if op.name in ("tt.get_program_id", "tt.get_num_programs")},
    )
