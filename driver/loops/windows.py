"""The window of trips in which a split's comparisons hold, as code that finds it at run time.

Trips are numbered from zero, and counted in unsigned numbers of the counter's width. The distance between two
signed numbers always fits there, so nothing here can overflow unnoticed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from egg_triton.driver.loops.anatomy import CannotEditError, Loop, is_integer
from egg_triton.driver.loops.building import Builder
from egg_triton.driver.loops.definedness import surely_defined
from egg_triton.driver.loops.linear import Linearizer
from egg_triton.driver.loops.proposals import Proposal
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import bits_of

_NEGATION = {"slt": "sge", "sle": "sgt", "sgt": "sle", "sge": "slt"}


@dataclass(frozen=True)
class Comparison:
    """`low < high`, or `low <= high`, whose sides grow by a constant on each trip."""

    low: Value
    high: Value
    is_strict: bool
    low_growth: int
    high_growth: int
    outcomes: dict[Value, bool]
    """The loop's comparisons that it decides."""

    @property
    def closing(self) -> int:
        """How much nearer the sides come on each trip. If negative, the late trips are the whole ones."""
        return self.low_growth - self.high_growth


def comparisons_of(proposal: Proposal, loop: Loop, twins: dict[Value, Value]) -> Iterator[tuple[Op, bool]]:
    """The ops of the loop that a split decides, each with its outcome."""
    xs, ys = ({twins.get(value) for value in values} for values in proposal.operands)
    predicate = proposal.node.fields[1]
    for op in loop.ops:
        term = read_op(op) if op.name == "arith.cmpi" else None
        written = str(term[2][0]) if term and op.operands[0] in xs and op.operands[1] in ys else ""
        if written and predicate in (written, _NEGATION.get(written)):
            yield op, predicate == written


def comparison(proposal: Proposal, loop: Loop, twins: dict[Value, Value]) -> Comparison | None:
    """None if only a rule built the comparison, and the loop does not have it."""
    if (predicate := str(proposal.node.fields[1])) not in _NEGATION:
        raise CannotEditError(f"a split needs one of the predicates {', '.join(_NEGATION)}")
    if not (decided := dict(comparisons_of(proposal, loop, twins))):
        return None
    sides = list(zip(next(iter(decided)).operands, map(proposal.node.integer, (2, 3)), strict=True))
    (low, low_growth), (high, high_growth) = sides if predicate in ("slt", "sle") else sides[::-1]
    if low_growth == high_growth:
        raise CannotEditError("both sides of the comparison grow alike")
    if not is_integer(low) or abs(low_growth) + abs(high_growth) >> bits_of(low.type) - 1:
        raise CannotEditError(f"the comparison's sides grow too fast for {low.type}")
    outcomes = {op.result: outcome for op, outcome in decided.items()}
    return Comparison(low, high, predicate in ("slt", "sgt"), low_growth, high_growth, outcomes)


def trip_count(loop: Loop, build: Builder) -> Value:
    if loop.step == 1:
        return build.arith("subi", build.arith("maxsi", loop.upper, loop.lower), loop.lower)
    distance = build.arith("subi", build.arith("subi", loop.upper, loop.lower), 1)
    count = build.arith("addi", build.arith("divui", distance, loop.step), 1)
    return build.select(build.arith("slt", loop.lower, loop.upper), count, 0)


def window(
    comparisons: list[Comparison], loop: Loop, linear: Linearizer, trips: Value
) -> tuple[Value, Value]:
    """`start <= end <= trips`, such that every comparison holds for every element from start up to end."""
    build = linear.build

    def at_most_trips(count: Value) -> Value:
        wider = max(count.type, trips.type, key=bits_of)
        least = build.arith("minui", build.resized(count, wider), build.resized(trips, wider))
        return build.resized(least, trips.type)

    def lasting(smaller: Value, larger: Value, strict: bool, rate: int) -> Value:
        """How many trips keep two numbers in order, when each brings them nearer by `rate`."""
        room = build.arith("subi", build.arith("subi", larger, smaller), int(strict))
        count = build.arith("addi", build.arith("divui", room, rate), 1)
        return build.select(build.arith("slt" if strict else "sle", smaller, larger), count, 0)

    start, end = build.constant(0, trips.type), trips
    for each in comparisons:
        low, high = linear.bound(each.low, upper=True), linear.bound(each.high, upper=False)
        ends = []
        if each.closing > 0:
            ends.append(lasting(low, high, each.is_strict, each.closing))
        else:
            lack = build.arith("subi", build.arith("subi", low, high), int(not each.is_strict))
            last_failing = at_most_trips(build.arith("divui", lack, -each.closing))
            first = build.select(
                build.arith("ult", last_failing, trips), build.arith("addi", last_failing, 1), trips
            )
            fails = build.arith("sle" if each.is_strict else "slt", high, low)
            start = build.arith("maxui", start, build.select(fails, first, 0))
        # A side that moves towards the other stays between them. One that moves away could wrap.
        limit = 1 << bits_of(low.type) - 1
        if each.low_growth < 0:
            lowest = linear.bound(each.low, upper=False)
            ends.append(lasting(build.constant(-limit, low.type), lowest, False, -each.low_growth))
        if each.high_growth > 0:
            highest = linear.bound(each.high, upper=True)
            ends.append(lasting(highest, build.constant(limit - 1, low.type), False, each.high_growth))
        for count in map(at_most_trips, ends):
            end = count if end is trips else build.arith("minui", end, count)
    is_defined = surely_defined([start, end], loop, build)
    start, end = build.select(is_defined, start, 0), build.select(is_defined, end, 0)
    return start, build.arith("maxui", start, end)
