"""How often each part of a function runs."""

import re
from dataclasses import dataclass, replace

from egg_triton.ir.liveness import FOR, IF, WHILE
from egg_triton.ir.nodes import Op, Value

UNKNOWN_TRIPS = 32
EXPECTED_TRIPS = "tt.expected_trips"
"""An attribute of the loops that the driver makes, whose bounds no longer show their share of the work.

On a test that it makes, this is the chance that the test passes."""
_MOST_TRIPS = 1e5


@dataclass(frozen=True, eq=False)
class Scope:
    """The body of one loop, one version of some code, or all that is outside those."""

    depth: int = 0
    runs: float = 1.0
    """How many times one program runs it."""
    stages: int | None = None
    """The loop's own `num_stages`."""
    level: int = 0
    """How many loops and versions it is inside."""
    is_unlikely: bool = False
    """Whether it runs only where the test for a version fails."""


class Loops:
    def __init__(self, function: Op) -> None:
        self.definer: dict[Value, Op] = {}
        self.outermost = Scope()
        self.around: dict[Op | Value, Scope] = {function: self.outermost}
        self.inside: dict[Op, Scope] = {}
        self.version: dict[Op | Value, Scope] = {}
        """For what is inside a version, the innermost one."""
        self.conditional: set[Op] = set()
        """The ops that a branch inside their loop may skip."""
        for op in function.walk():
            scope = outer = self.around[op]
            if op.name in (FOR, WHILE):
                runs = min(outer.runs * self.trip_count(op), _MOST_TRIPS)
                stages = op.integer("tt.num_stages") or None
                scope = Scope(outer.depth + 1, runs, stages, outer.level + 1, outer.is_unlikely)
            self.inside[op] = scope
            self.definer.update(dict.fromkeys(op.results, op))
            self.around.update(dict.fromkeys(op.results, outer))
            if op in self.version:
                self.version.update(dict.fromkeys(op.results, self.version[op]))
            for at, block in enumerate(op.blocks()):
                if op.name == IF and (chance := expected_trips(op)) is not None:
                    runs = outer.runs * (1 - chance if at else chance)
                    scope = replace(outer, runs=runs, level=outer.level + 1, is_unlikely=bool(at))
                    self.version.update(dict.fromkeys(block.ops, scope))
                elif op in self.version:
                    self.version.update(dict.fromkeys(block.ops, self.version[op]))
                if op.name == IF:
                    self.conditional.update(block.ops)
                self.around.update(dict.fromkeys([*block.arguments, *block.ops], scope))

    def trip_count(self, op: Op) -> float:
        if op.name != FOR:
            return UNKNOWN_TRIPS if op.name == WHILE else 1
        if (expected := expected_trips(op)) is not None:
            return expected
        bounds = [self.definer.get(value) for value in op.operands[:3]]
        numbers = [bound.integer("value") for bound in bounds if bound and bound.name == "arith.constant"]
        if len(numbers) < 3 or numbers[2] <= 0:
            return UNKNOWN_TRIPS
        return max(-((numbers[0] - numbers[1]) // numbers[2]), 1)


def expected_trips(op: Op) -> float | None:
    found = re.match(r"\d+(\.\d*)?([eE][-+]?\d+)?(?= )", op.get(EXPECTED_TRIPS) or "")
    return float(found.group()) if found else None
