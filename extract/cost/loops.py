"""How often each part of a function runs."""

import re
from dataclasses import dataclass

from egg_triton.ir.liveness import FOR, WHILE
from egg_triton.ir.nodes import Op, Value

UNKNOWN_TRIPS = 32
EXPECTED_TRIPS = "tt.expected_trips"
"""An attribute of the loops that the driver makes, whose bounds no longer show their share of the work."""
_MOST_TRIPS = 1e5


@dataclass(frozen=True, eq=False)
class Scope:
    """The body of one loop, or all that is outside loops."""

    depth: int = 0
    runs: float = 1.0
    """How many times one program runs it."""
    stages: int | None = None
    """The loop's own `num_stages`."""


class Loops:
    def __init__(self, function: Op) -> None:
        self.definer: dict[Value, Op] = {}
        self.outermost = Scope()
        self.around: dict[Op | Value, Scope] = {function: self.outermost}
        self.inside: dict[Op, Scope] = {}
        for op in function.walk():
            scope = outer = self.around[op]
            if op.name in (FOR, WHILE):
                runs = min(outer.runs * self.trip_count(op), _MOST_TRIPS)
                scope = Scope(outer.depth + 1, runs, op.integer("tt.num_stages") or None)
            self.inside[op] = scope
            self.definer.update(dict.fromkeys(op.results, op))
            self.around.update(dict.fromkeys(op.results, outer))
            for block in op.blocks():
                self.around.update(dict.fromkeys([*block.arguments, *block.ops], scope))

    def trip_count(self, op: Op) -> float:
        if op.name != FOR:
            return UNKNOWN_TRIPS if op.name == WHILE else 1
        if expected := re.match(r"\d+(\.\d*)?([eE][-+]?\d+)?(?= )", op.get(EXPECTED_TRIPS) or ""):
            return float(expected.group())
        bounds = [self.definer.get(value) for value in op.operands[:3]]
        numbers = [bound.integer("value") for bound in bounds if bound and bound.name == "arith.constant"]
        if len(numbers) < 3 or numbers[2] <= 0:
            return UNKNOWN_TRIPS
        return max(-((numbers[0] - numbers[1]) // numbers[2]), 1)
