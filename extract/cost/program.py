"""What a whole program uses beyond the sum of its nodes: it spills, and it shares a multiprocessor."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from egg_triton.extract.cost.loops import Scope
from egg_triton.extract.cost.machine import Machine, Usage, Work, added, times
from egg_triton.extract.targets.prices import WAITS

_MOST_RESIDENT, _USUALLY_RESIDENT = 4, 2
"""Programs on one multiprocessor hide each other's waits. More may fit, but a grid may be small."""
_EXPOSED = 0.5
"""A program that is alone takes this much longer over its work, as its units cannot work side by side."""
_KEPT_FOR_LATER = 28
"""The registers of a thread that stay taken, through a loop, by what another loop will need."""


def usage_alone(work: Work) -> Usage:
    """What a node is taken to use while the rest of its program is not known."""
    return _beside_others(work.usage, _USUALLY_RESIDENT)


def _beside_others(usage: Usage, resident: float) -> Usage:
    """The unit is the time that work takes with the usual number of programs."""
    slower = (1 + _EXPOSED / resident) / (1 + _EXPOSED / _USUALLY_RESIDENT)
    # Timings show that twice the programs hide less than half of a wait.
    waited = 1 / math.sqrt(resident * _USUALLY_RESIDENT)
    return {key: amount * (waited if key in WAITS else slower) for key, amount in usage.items()}


def room(works: Mapping[Scope, Sequence[Work]], machine: Machine) -> dict[Scope, tuple[float, float]]:
    """The words of registers and of shared memory that each part of the program needs at its peak."""
    has_sibling = sum(scope.depth == 1 for scope in works) > 1
    later = _KEPT_FOR_LATER * machine.threads * has_sibling
    return {
        scope: (
            max(work.registers for work in found)
            + (sum(work.held for work in found) + later) * bool(scope.depth),
            (sum if scope.depth else max)([work.shared for work in found]),
        )
        for scope, found in works.items()
    }


def _as_pipelined(scope: Scope, works: Sequence[Work]) -> list[Work]:
    """Triton prefetches only the loads that feed a dot, unless the loop has a `num_stages` of its own."""
    fed = frozenset[int]().union(*(work.reads for work in works))
    return [
        work
        if work.prefetches is None or work.prefetches in fed or scope.stages
        else replace(work, usage=work.usage | {"narrow_load": 1, "shared_store": 0}, shared=0)
        for work in works
    ]


def _shared(works: Sequence[Work]) -> Iterator[Usage]:
    """What to take off again, for each operand that an earlier dot has already put in place."""
    seen: set[tuple[int, int]] = set()
    for work in works:
        for side, (operand, usage) in enumerate(zip(work.placed, work.placing, strict=False)):
            if (side, operand) in seen:
                yield times(usage, -1)
            seen.add((side, operand))


def program_usage(works: Mapping[Scope, Sequence[Work]], machine: Machine) -> Usage:
    works = {scope: _as_pipelined(scope, found) for scope, found in works.items()}
    needs = room(works, machine)
    # Without a dot, little is known of the room that a program needs.
    is_known = any(work.reads for found in works.values() for work in found)
    # Narrow accesses take far fewer registers than estimated, which must not excuse a larger fast version.
    fitting = (machine.resident(own * (not at.is_unlikely), shared) for at, (own, shared) in needs.items())
    resident = min([_MOST_RESIDENT, *fitting]) if is_known else _USUALLY_RESIDENT
    limit = (machine.chip.shared_memory or math.inf) / 4
    total: Usage = {}
    for scope, found in works.items():
        registers, shared = needs[scope]
        # What a trip costs is the wait for its prefetched operands. The branch itself is next to free.
        is_pipelined = bool(scope.depth) and any(work.reads for work in found)
        usage = added({"trip": is_pipelined}, *(work.usage for work in found), *_shared(found))
        usage["shared_overflow"] = max(shared - limit, 0)
        usage["spill"] = machine.spilled(registers) if registers else usage.get("spill", 0)
        total = added(total, times(_beside_others(usage, resident), scope.runs))
    return total
