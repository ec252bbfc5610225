"""Make the edits of a plan, in a copy of the function.

Every plan has one shape. A main loop runs the trips that it can, and the original runs those that are left:

    the original, up to the window       only for masks that open as the loop goes on
    the main loop                        masks decided, trips grouped; in two versions if a test decides
    the original, from the window's end  only if trips can be left
"""

from collections.abc import Mapping
from dataclasses import replace

from egg_triton.driver.loops.anatomy import (
    CannotEditError,
    Loop,
    definitions_in,
    loops_of,
    pure_spec,
)
from egg_triton.driver.loops.building import Builder, substitute
from egg_triton.driver.loops.dead_regions import remove_dead_regions
from egg_triton.driver.loops.linear import Linearizer
from egg_triton.driver.loops.parts import Parts, expecting, sink_past
from egg_triton.driver.loops.proposals import GROUPINGS, JOINED, SPLIT, VERSIONS, Plan
from egg_triton.driver.loops.versions import copy_with, guess, versioned
from egg_triton.driver.loops.widening import Widener
from egg_triton.driver.loops.windows import comparison, trip_count, window
from egg_triton.extract.emit.pruning import prune
from egg_triton.ir.liveness import FOR, IF
from egg_triton.ir.nodes import Block, Op, Value, clone
from egg_triton.ir.terms import Terms
from egg_triton.ir.types import bits_of

MOST_TRIPS_GROUPED = 16
_PARTIAL_TILES = 1.0
"""How many trips a mask is taken to cut."""


def edited(terms: Terms, plans: Mapping[Op, Plan], trips: Mapping[Op, float]) -> Op:
    """`trips` has each loop's expected count. Raises `CannotEditError` if a plan does not fit its loop."""
    function = clone(terms.function)
    pairs = list(zip(terms.function.walk(), function.walk(), strict=True))
    twins = {a: b for old, new in pairs for a, b in zip(old.defined(), new.defined(), strict=True)}
    structures = set(terms.structures)
    seen_through = {new for old, new in pairs if old in structures and old.name in (FOR, IF)}
    existing = {new for _, new in pairs}
    mains = []
    for old, new in reversed(pairs):
        if plans.get(old):
            loop = next(each for each in loops_of(function) if each.op is new)
            try:
                mains.append((loop.block, _Edit(loop, plans[old], twins, trips[old]).make()))
            except RecursionError:
                raise CannotEditError("its values are computed by too long a chain of ops") from None
    remove_dead_regions(function)
    ops = list(function.walk())
    floating = {op for op in ops if pure_spec(op)}
    floating -= {inner for op in floating for block in op.blocks() for inner in block.ops}
    made = {op for op in ops if op.name in (FOR, IF) and op not in existing and _is_plain(op)}
    defined = definitions_in(function)
    unused = [twins[value] for value in terms.unused if twins.get(value) in defined]
    prune(function, floating, seen_through.intersection(ops) | made, unused)
    for block, main in mains:
        sink_past(main, block, floating)
    return function


def _is_plain(op: Op) -> bool:
    """Whether no attribute names a carried value by its position, so that unused ones can go."""
    return not any("_arg" in key for key in op.attributes)


class _Edit(Parts):
    def __init__(self, loop: Loop, plan: Plan, twins: dict[Value, Value], expected: float) -> None:
        if loop.obstacle:
            raise CannotEditError(loop.obstacle)
        super().__init__(loop)
        self.twins, self.expected = twins, expected
        self.linear = Linearizer(self.before)
        self.versions = [each for each in plan if each.kind in VERSIONS]
        self.grouping = next((each for each in plan if each.kind in GROUPINGS), None)
        self.factor = self.grouping.number if self.grouping else 1
        splits = [comparison(each, loop, twins) for each in plan if each.kind == SPLIT]
        self.comparisons = [each for each in splits if each]
        self.outcomes = {value: it for each in self.comparisons for value, it in each.outcomes.items()}
        if splits and not self.comparisons:
            raise CannotEditError("the loop does not have the comparison")
        if self.grouping and not 2 <= self.factor <= MOST_TRIPS_GROUPED:
            raise CannotEditError(f"trips are grouped by 2 to {MOST_TRIPS_GROUPED}, not by {self.factor}")
        if (splits or self.grouping) and (not loop.step or bits_of(loop.counter.type) < 8):
            raise CannotEditError("the loop's step is not a positive constant")
        for each in self.versions:
            # A copy of the loop has values of its own, which what is known of these would miss.
            own = [twins[x] for x in each.operands[0] if twins.get(x) in loop.inside - loop.varying]
            substitute(loop.op, {value: self.before.first(value) for value in own})

    def make(self) -> Op:
        """Put the new loops in the original's place, and return the main one."""
        loop = self.loop
        if self.comparisons or self.grouping:
            main = self._in_parts()
        else:
            main = self._add_main(clone(loop.op), self.expected)
            self.carried = list(main.results)
        results = self.put_in_place()
        self.twins.update({old: results[new] for old, new in self.twins.items() if new in results})
        return main

    def _in_parts(self) -> Op:
        build, factor = self.build, self.factor
        self.require_strides()
        trips = trip_count(self.loop, build)
        start, end = window(self.comparisons, self.loop, self.linear, trips)
        closes = any(each.closing > 0 for each in self.comparisons)
        if self.comparisons and not closes and not self.grouping:
            # Only wrap-around could end the window early. That does not deserve a third loop.
            start, end = build.select(build.arith("ult", end, trips), trips, start), trips
        groups = build.arith("divui", build.arith("subi", end, start), factor)
        if self.grouping:
            end = build.arith("addi", start, build.arith("muli", groups, factor))
        if build.known(groups) == 0:
            raise CannotEditError("the new loop would never run")

        # Sizes are often round, so half as many trips are left over as chance would leave.
        early = self._expect(start, _PARTIAL_TILES)
        late = self._expect(build.arith("subi", trips, end), _PARTIAL_TILES * closes + (factor - 1) / 4)
        late *= end is not trips
        if early:
            self.add_part(clone(self.loop.op), build.constant(0, trips.type), start, trips, early)
            self.stride_to(start)
        expected = self._expect(groups, max(self.expected - early - late, 0) / factor)
        if not self.grouping:
            main = self._add_main(self.spanning(self._decided_copy(), start, end, trips), expected)
            self.carried = list(main.results)
        elif self.grouping.kind == JOINED:
            main = self._join(start, groups, expected)
        else:
            main = self._unroll(start, groups, expected)
        self.stride_to(end)
        if late:
            self.add_part(clone(self.loop.op), end, trips, trips, late)
        return main

    def _expect(self, count: Value, otherwise: float) -> float:
        known = self.build.known(count)
        return otherwise if known is None else known % (1 << bits_of(count.type))

    def _add_main(self, op: Op, expected: float) -> Op:
        if not self.versions:
            return self.build.append(expecting(op, expected))
        guessed = guess(self.versions, self.before, self.twins)
        branch, (passed, failed) = versioned(op, guessed, self.build)
        expecting(passed, expected * guessed.chance)
        expecting(failed, expected * (1 - guessed.chance))
        return self.build.append(branch)

    def _decided_copy(self) -> Op:
        known = {value: self.build.constant(int(it), value.type) for value, it in self.outcomes.items()}
        return copy_with(self.loop.op, known)

    def _counted(self, groups: Value, arguments: list[Value], initial: list[Value], body: Builder) -> Op:
        """A loop from zero up to `groups`, with the original's attributes."""
        bounds = [self.build.constant(0, groups.type), groups, self.build.constant(1, groups.type)]
        return replace(
            self.loop.op,
            operands=[*bounds, *initial],
            results=[Value(value.type) for value in initial],
            properties=dict(self.loop.op.properties),
            attributes=dict(self.loop.op.attributes),
            regions=[[Block(arguments, body.ops)]],
        )

    def _first_trip(self, start: Value, body: Builder) -> tuple[Value, Value]:
        """A new counter of groups, and the number of its group's first trip."""
        group = Value(start.type)
        return group, body.arith("addi", start, body.arith("muli", group, self.factor))

    def _unroll(self, start: Value, groups: Value, expected: float) -> Op:
        body = self.build.nested()
        group, trip = self._first_trip(start, body)
        first = self.counter_at(trip, body)
        values = arguments = [replace(value) for value in self.loop.initial]
        for offset in range(self.factor):
            copied = self._decided_copy()
            block = copied.regions[0][0]
            counter = body.arith("addi", first, offset * self.loop.step)
            substitute(copied, dict(zip(block.arguments, [counter, *values], strict=True)))
            for op in block.ops[:-1]:
                body.append(op)
            values = block.ops[-1].operands
        body.append(Op("scf.yield", list(values)))
        main = self._add_main(self._counted(groups, [group, *arguments], self.carried, body), expected)
        self.carried = list(main.results)
        return main

    def _join(self, start: Value, groups: Value, expected: float) -> Op:
        loop, body = self.loop, self.build.nested()
        if not loop.only_reads:
            raise CannotEditError("the loop does more than load and compute, so its loads cannot move")
        if self.factor.bit_count() != 1:
            raise CannotEditError(f"a tensor's sizes are powers of two, so {self.factor} trips cannot join")
        group, trip = self._first_trip(start, body)
        widener = Widener(loop, self.linear, self.factor, start, trip, body)
        widener.decided = self.outcomes
        current = dict(zip(loop.initial, self.carried, strict=True))
        sums = {value: replace(value) for value in loop.initial if not loop.stride(value)}
        slots = [
            (current[value], argument, widener.summed(value, argument)) for value, argument in sums.items()
        ]
        if not slots:
            raise CannotEditError("the loop sums no dots")
        initial, arguments, following = map(list, zip(*slots, *widener.pointers, strict=True))
        body.append(Op("scf.yield", following))
        main = self._add_main(self._counted(groups, [group, *arguments], initial, body), expected)
        current.update(zip(sums, main.results, strict=False))
        self.carried = list(current.values())
        return main
