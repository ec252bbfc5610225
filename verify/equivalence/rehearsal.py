"""Run only the ops that steer a program, to learn cheaply what an input would cover."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from egg_triton.ir.nodes import Op, Region, Value
from egg_triton.ir.types import I1, MemDesc, Scalar, element_of, shape_of, size_of
from egg_triton.verify.equivalence import flows, roles
from egg_triton.verify.interpreter.accesses import Window, block_of
from egg_triton.verify.interpreter.control import CALLS, callee_name
from egg_triton.verify.interpreter.machine import OP_OVERHEAD, Trace, promised_multiple
from egg_triton.verify.interpreter.numerics import Array
from egg_triton.verify.interpreter.running import Program
from egg_triton.verify.interpreter.tolerance import DOTS
from egg_triton.verify.interpreter.values import Datum

type Feature = tuple[object, ...]

COMPARISONS = ("arith.cmpi", *roles.EXTREMA)
_MASK_POSITIONS = {
    "tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2, "tt.atomic_cas": 3, "ttg.async_copy_global_to_local": 2,
    "tt.descriptor_load": 0, "tt.descriptor_store": 0,
}  # fmt: skip
WRITE_SCORE = 12
_CONNECTIVES = ("arith.andi", "arith.ori")
_WRITES = ("tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_store")
_DECIDING = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1, "llvm.intr.assume": 1}
"""How many of its first operands decide where an op sends the run."""


@dataclass(frozen=True)
class Script:
    """Which ops of a program a rehearsal leaves out, and which it looks at."""

    program: Program
    skipped: set[Op]
    observed: dict[Op, list[int]]
    """The positions of the operands that matter."""
    needed: set[Value]
    """The values that are computed."""
    costs: dict[Op, int]
    """The work of a full run of a loop's body, or of the function, without the loops inside."""


def _outer_ops(program: Program, regions: Iterable[Region], *, in_loops: bool) -> Iterator[Op]:
    """The ops of some regions and of the functions that they call, but for those inside reductions."""
    pending, seen = list(regions), set()
    while pending:
        for op in (op for block in pending.pop() for op in block.ops):
            yield op
            if op.name in CALLS and (callee := callee_name(op)) not in seen:
                seen.add(callee)
                pending += program.functions[callee].regions
            elif op.name in flows.CONTROL and (in_loops or op.name != "scf.for"):
                pending += op.regions


def _cost(program: Program, holder: Op) -> int:
    weights = {**dict.fromkeys(DOTS, 16), **dict.fromkeys(_MASK_POSITIONS, 4)}
    return sum(
        OP_OVERHEAD * (30 if op.regions else 1)
        + weights.get(op.name, 1) * sum(size_of(value.type) for value in op.results)
        for op in _outer_ops(program, holder.regions, in_loops=False)
    )


def _is_windowed(op: Op) -> bool:
    return op.name in _MASK_POSITIONS and block_of(op.operands[0].type) is not None


def _telling(op: Op, is_steering: bool) -> Iterable[int]:
    """The positions of the operands that say what an op covers."""
    if _is_windowed(op):
        first_index = {"tt.descriptor_load": 1, "tt.descriptor_store": 2}.get(op.name, len(op.operands))
        return 0, *range(first_index, len(op.operands))
    if op.name in _MASK_POSITIONS:
        return range(len(op.operands))[_MASK_POSITIONS[op.name] :][:1]
    if op.name in (*COMPARISONS, *roles.DIVISIONS, *roles.RIGHT_SHIFTS):
        return (0, 1) if is_steering and element_of(op.operands[0].type) != I1 else ()
    if op.name in _CONNECTIVES:
        return (0, 1) if is_steering and element_of(op.result.type) == I1 else ()
    is_flagged = op.name == "arith.select" or op.name.startswith("ttng.")
    return [position for position, value in enumerate(op.operands) if is_flagged and value.type == I1][:1]


def script_for(program: Program, movable: Iterable[Value], addresses: bool = False) -> Script:
    """A rehearsal of the conditions, masks and divisions, or of the addresses. `movable` is what can vary."""
    graph, uses, assumed = (
        flows.sources(program, contents=False),
        roles.uses_in(program),
        roles.assumed_only(program),
    )
    users, ops = (
        flows.reversed_graph(graph),
        list(_outer_ops(program, program.function.regions, in_loops=True)),
    )
    values = [value for op in program.ops for value in (*op.operands, *op.results)]
    on_chip = flows.reachable(users, (value for value in values if isinstance(value.type, MemDesc)))
    costly = on_chip | flows.reachable(users, (x for op in ops if op.name in DOTS for x in op.results))
    floats = (x for x in values if isinstance(type_ := element_of(x.type), Scalar) and type_.is_float)
    of_floats = flows.reachable(users, floats)
    ids = (op.result for op in ops if op.name in ("tt.get_program_id", "tt.get_num_programs"))
    varying = flows.reachable(users, (*movable, *ids))

    observed = {}
    for op in ops:
        if addresses:
            is_offset = (
                op.name in ("arith.addi", "arith.muli", "arith.shli") and roles.ADDRESS in uses[op.result]
            )
            positions = [0, 1] if is_offset else [1] if op.name == "tt.addptr" else []
        else:
            result = op.results[0] if op.results else None
            is_steering = result in varying and result not in of_floats and result not in assumed
            is_index = result and (
                uses[result] or op.name in ("arith.cmpi", *_CONNECTIVES) or not shape_of(result.type)
            )
            is_tested = op.name == "arith.cmpi" and result in varying and result not in assumed and any(
                x not in of_floats and x not in program.constants for x in op.operands
            )  # fmt: skip
            positions = list(_telling(op, bool(is_steering and is_index) or is_tested))
        if costly.isdisjoint(op.operands[i] for i in positions) and (positions or op.name in _MASK_POSITIONS):
            observed[op] = positions
        elif op.name in _MASK_POSITIONS:
            observed[op] = []
    roots = [op.operands[position] for op, positions in observed.items() for position in positions]
    roots += [value for op in program.ops for value in op.operands[: _DECIDING.get(op.name, 0)]]
    roots += [
        op.result for op in ops if op.attributes and promised_multiple(op) > 1 and op.result not in costly
    ]
    needed = flows.reachable(graph, roots)
    # What a reduction calls is needed with it, but the graph does not lead there.
    is_tangled = not on_chip.isdisjoint(needed) or any(
        inner.name in CALLS for op in ops if op.name not in flows.CONTROL for inner in op.walk()
        if not needed.isdisjoint(op.results)
    )  # fmt: skip
    needed = set(values) if is_tangled else needed
    kept = (*flows.CONTROL, "llvm.intr.assume")
    skipped = {op for op in ops if op.name not in kept and needed.isdisjoint(op.results) and not is_tangled}
    holders = [program.function, *(op for op in ops if op.name == "scf.for")]
    return Script(program, skipped, observed, needed, {op: _cost(program, op) for op in holders})


def _compact(x: Array) -> Array:
    """Without the copies that a broadcast stands for."""
    return x[tuple(slice(None if stride else 1) for stride in x.strides)] if 0 in x.strides else x


def _comparison_features(gaps: Array) -> Iterator[object]:
    least, most = int(gaps.min()), int(gaps.max())
    yield "below" if most < 0 else "above" if least > 0 else "across" if least < 0 < most else "touching"
    for gap in (-1, 0, 1):
        if gap in (least, most) or (least < gap < most and (gaps == gap).any()):
            yield gap


def _division_features(x: Array, y: Array) -> Iterator[object]:
    for top, bottom in {(int(x.flat[i]), int(y.flat[i])) for i in (0, -1)}:
        if top < 0 or bottom <= 0:
            yield "negative", top < 0, bottom < 0
            continue
        quotient, rest = divmod(top, bottom)
        yield "quotient", min(quotient, 2)
        yield "rest", "none" if not rest else "most" if rest == bottom - 1 else "one" if rest == 1 else "some"
        if quotient and rest:
            yield "both"
    if x.size > 1 and y.flat[0] and x.flat[0] // y.flat[0] != x.flat[-1] // y.flat[0]:
        yield "across"


@dataclass
class Rehearsal:
    """One run of a script. It is the machine's director."""

    script: Script
    trace: Trace = field(default_factory=Trace)
    seen: dict[Op, list[list[Datum]]] = field(default_factory=lambda: defaultdict(list))
    """The operands of each watched op, each time it was reached."""
    cost: int = 0
    """What its loops would take in a full run."""
    repeats: float = 1.0

    def __post_init__(self) -> None:
        self.skipped, self.watched = self.script.skipped, set(self.script.observed)

    def watch(self, op: Op, operands: list[Datum]) -> None:
        self.seen[op].append(observed := [operands[position] for position in self.script.observed[op]])
        for operand in observed if op.name.startswith("tt.") and _is_windowed(op) else ():
            operand.certain("a size or an offset")

    def trips(self, loop: Op, indices: range) -> Iterator[int]:
        """Only a loop's ends, if no trip depends on the one before."""
        is_independent = self.script.needed.isdisjoint(loop.regions[0][0].arguments[1:])
        taken = [*indices[:2], *indices[-2:]] if is_independent and indices[4:] else indices
        outer, count = self.repeats, (indices.stop - indices.start + indices.step - 1) // indices.step
        self.cost += int(outer * max(count, 0) * self.script.costs.get(loop, 0))
        self.repeats *= count / 4 if taken is not indices else 1
        yield from taken
        self.repeats = outer

    def _window_gaps(self, op: Op, operands: Sequence[Datum]) -> list[Array]:
        """Along each axis, how far a block's ends are past the tensor's end."""
        window, block = Window.of(operands[0]), block_of(op.operands[0].type)
        window = window.moved(operands[1:]) if operands[1:] else window
        ends = zip(window.offsets, block.shape if block else (), window.shape, strict=True)
        return [np.array([start - size, start + length - 1 - size]) for start, length, size in ends]

    def coverage(self) -> Coverage:
        found = Coverage(cost=self.cost + self.script.costs[self.script.program.function])
        outcomes = dict(self.trace.outcomes)
        for op, visits in self.seen.items():
            ends = visits[:1] + visits[1:][-1:]
            if _is_windowed(op) and visits[0]:
                gaps = [self._window_gaps(op, operands) for operands in ends]
                found.access(op, [all(gap[0] < 0 for gap in each) for each in gaps])
                for axis, gap in (pair for each in gaps for pair in enumerate(each)):
                    found.compare(op, gap, axis)
            elif op.name in _MASK_POSITIONS:
                masks = [_compact(operands[0].data) for operands in ends if operands]
                found.access(op, [bool(mask.any()) for mask in masks])
                found.features |= {(op, "full", bool(mask.all())) for mask in masks}
                found.features |= {
                    (op, "few") for mask in masks if 0 < 16 * np.count_nonzero(mask) < mask.size
                }
                found.digests[op] = [len(visits), *(np.count_nonzero(mask) / mask.size for mask in masks)]
            elif op.name in _CONNECTIVES:
                x, y = (_compact(each.data) for each in visits[-1])
                found.features |= {(op, "alone", side) for side, z in enumerate((x > y, y > x)) if z.any()}
            elif len(visits[0]) == 1:
                outcomes[op] = [bool(operands[0].data) for operands in visits]
            else:
                for x, y in (
                    [_compact(each.data).astype(np.int64) for each in operands] for operands in ends
                ):
                    if op.name in COMPARISONS:
                        found.compare(op, np.asarray(x - y))
                    else:
                        found.divide(op, x, np.asarray(1 << y % 63) if op.name in roles.RIGHT_SHIFTS else y)
        for op, history in outcomes.items():
            found.decide(op, history)
        return found

    def magnitudes(self) -> Iterator[tuple[Value, float]]:
        """How large each watched offset gets, for a rehearsal of the addresses."""
        for op, visits in self.seen.items():
            for operands in visits[:1] + visits[1:][-1:] if self.script.observed[op] else ():
                sizes = [float(np.abs(_compact(x.data).astype(np.float64)).max()) for x in operands]
                if op.name == "tt.addptr":
                    yield op.operands[1], sizes[0]
                elif op.name == "arith.shli":
                    yield op.result, sizes[0] * 2 ** min(sizes[1], 64)
                else:
                    yield op.result, math.prod(sizes) if op.name == "arith.muli" else sum(sizes)


@dataclass
class Coverage:
    """What a full run of an input would reach."""

    cost: int
    features: set[Feature] = field(default_factory=set)
    gaps: dict[Op, list[int]] = field(default_factory=dict)
    """How far some elements of each comparison were from a tie, or of a division from coming out even."""
    digests: dict[Op, list[float]] = field(default_factory=dict)
    """A few numbers that sum up what each watched op saw."""
    turns: set[tuple[Op, bool]] = field(default_factory=set)
    """Which way each branch goes, and whether each loop is entered."""
    score: int = 0
    """How likely a fault is to show: accesses that are not masked off, loops that repeat, and so on."""

    @property
    def path(self) -> frozenset[tuple[Op, bool]]:
        """Which early exits are taken. What one path covers says nothing of another."""
        return frozenset(turn for turn in self.turns if turn[0].name == "cf.cond_br")

    def access(self, op: Op, are_live: list[bool]) -> None:
        if not are_live or any(are_live):
            self.features.add((op, "live"))
            self.score += WRITE_SCORE if op.name in _WRITES else 4
        if not all(are_live):
            self.features.add((op, "masked off"))

    def compare(self, op: Op, gaps: Array, axis: int = 0) -> None:
        self.features.update((op, axis, feature) for feature in _comparison_features(gaps))
        self.digests.setdefault(op, []).append(int(gaps.sum()))
        self.gaps.setdefault(op, []).extend(int(gaps.flat[i]) for i in (0, gaps.size // 2, -1))

    def divide(self, op: Op, x: Array, y: Array) -> None:
        self.features.update((op, feature) for feature in _division_features(x, y))
        top, bottom = int(x.flat[0]), int(y.flat[0]) or 1
        # While a quotient is zero, faults in what is computed from it do not show.
        self.score += op.name == "arith.divsi" and not x.shape and top >= bottom > 0 and op not in self.gaps
        self.digests.setdefault(op, []).extend((top, bottom))
        self.gaps.setdefault(op, []).extend((top % bottom, top % bottom - bottom, top - bottom))

    def decide(self, op: Op, history: list[object]) -> None:
        """A condition's first and last values count: clears go wrong at a loop's ends."""
        if op.name in ("scf.for", "scf.while", "scf.if", "cf.cond_br"):
            self.turns.update((op, bool(outcome)) for outcome in history)
        if op.name in ("scf.for", "scf.while"):
            counts = {min(trips, 3) for trips in history if isinstance(trips, int)}
            self.features.update((op, count) for count in counts)
            self.score += min(max(counts), 2)
            self.digests[op] = [trips for trips in history if isinstance(trips, int)]
        else:
            self.score += 3 * (op.name == "scf.if" and not op.regions[1] and any(history))
            self.features.add((op, history[0], history[-1], frozenset(history), min(len(history), 3)))
