"""Which binaries to try next, given how those tried so far have done. Nothing here compiles or runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

from egg_triton.extract.solve.constraints import Constraints
from egg_triton.launch.verdicts import NOISE

type Steering = tuple[tuple[str, Constraints], ...]
"""By stage. The empty one is the cost model's own choice."""

_NEAR = 1.15
"""A program within this ratio of the leader may pass it with other warps or stages."""
_MOST_WARPS, _MOST_STAGES = 16, 8
_FOLLOWED, _CROSSED, _MIXED = 2, 3, 4
_HEAVY_SPILLS = 1024


@dataclass(frozen=True)
class Rival:
    steering: Steering | None
    """None for the program as its author wrote it."""
    warps: int
    stages: int
    is_stock: bool = False
    """Whether it is the binary that Triton gives without us."""

    def steered(self, steering: Steering | None) -> "Rival":
        return Rival(steering, self.warps, self.stages)


@dataclass
class Standing:
    """What is known of a rival that has been compiled."""

    rules: Sequence[str] = ()
    ms: float | None = None
    spills: int = 0
    fault: str = ""
    """Why it cannot win, whatever its time."""
    is_checked: bool = False
    """Whether its numbers were found right. One that is plainly slow is dropped unchecked."""
    twin: Rival | None = None
    """An earlier rival with the same machine code."""
    is_too_large: bool = False
    seconds: float = 0.0
    """How long a worker took to compile it."""


type Standings = Mapping[Rival, Standing]


@dataclass(frozen=True)
class Field:
    """What may be varied."""

    launched: Rival
    """The cost model's choice, with the launch's own warps and stages."""
    varies_warps: bool
    varies_stages: bool
    programs: Sequence[Steering] = ()
    """Those that differ from the cost model's choice in one rule, the most promising first."""


def ranking(standings: Standings) -> list[Rival]:
    """The rivals that could win, fastest first. One takes the lead only from a rival clearly slower."""
    times = {
        rival: each.ms for rival, each in standings.items() if each.ms and each.is_checked and not each.fault
    }
    if not times:
        return []
    leader = next(rival for rival, ms in times.items() if ms <= NOISE * min(times.values()))
    return sorted(times, key=lambda rival: (rival != leader, times[rival]))


def opening(field: Field, is_changed: bool) -> list[Rival]:
    """What is worth compiling before anything has been timed."""
    starts = [field.launched] * is_changed + [field.launched.steered(None)]
    return [rival for start in starts for rival in _neighbours(start, field)]


def proposals(field: Field, standings: Standings) -> list[Rival]:
    """The rivals not yet tried that could take the lead, the most promising first."""
    found = dict.fromkeys(_proposals(field, standings))
    return [rival for rival in found if rival not in standings and not _is_hopeless(rival, standings)]


def _proposals(field: Field, standings: Standings) -> Iterator[Rival]:
    yield from map(field.launched.steered, field.programs)
    if not (ranked := ranking(standings)):
        return
    leader = ranked[0]
    best_of_each: dict[Steering | None, Rival] = {}
    for rival in ranked:
        best_of_each.setdefault(rival.steering, rival)
    helping, harmless = _helping(field, standings)
    yield from _neighbours(leader, field)
    mixes = [reduce(_combined, helping[::-1])] if helping else []
    mixes += [_combined(b, a) for a, b in combinations(helping[:_CROSSED], 2)]
    mixes += [_combined(leader.steering, each) for each in (helping + harmless)[:_MIXED] if leader.steering]
    tried = Counter(rival.steering for rival in standings)
    yield from (leader.steered(each) for each in mixes if not tried[each])
    # A program and a shape that each gained alone.
    yield from (leader.steered(each) for each in [*helping, *best_of_each][:_CROSSED] if tried[each] == 1)
    for rival in list(best_of_each.values())[1:_FOLLOWED]:
        if _time(rival, standings) <= _NEAR * _time(leader, standings):
            yield from _neighbours(rival, field)


def _has_shape_of(rival: Rival, other: Rival) -> bool:
    return (rival.warps, rival.stages) == (other.warps, other.stages)


def _time(rival: Rival, standings: Standings) -> float:
    """Infinite for one that is not timed or cannot win."""
    standing = standings.get(rival, Standing())
    if standing.twin:
        return _time(standing.twin, standings)
    return standing.ms if standing.ms and not standing.fault else float("inf")


def _helping(field: Field, standings: Standings) -> tuple[list[Steering], list[Steering]]:
    """The programs that beat the cost model's choice at the launch's own shape, and those about as fast."""
    usual = _time(field.launched, standings)
    times = {each: _time(field.launched.steered(each), standings) for each in field.programs}
    ordered = sorted(times, key=times.__getitem__)
    helping = [each for each in ordered if times[each] * NOISE < usual]
    near = [each for each in ordered if usual <= times[each] * NOISE and times[each] < usual * _NEAR]
    return helping, [each for each in near if not standings[field.launched.steered(each)].twin]


def _combined(first: Steering, second: Steering) -> Steering:
    """The rules that either takes or avoids. Where they disagree, `second` holds."""
    stages = dict(first)
    for stage, own in second:
        other = stages.get(stage, own)
        forced, avoided = other.forced - own.avoided | own.forced, other.avoided - own.forced | own.avoided
        stages[stage] = replace(own, forced=forced, avoided=avoided)
    return tuple(sorted(stages.items(), key=lambda item: item[0]))


def _neighbours(rival: Rival, field: Field) -> Iterator[Rival]:
    stages = max(rival.stages, 1)
    if field.varies_stages:
        for count in (stages + 1, stages + 2, stages - 1):
            if 1 <= count <= _MOST_STAGES:
                yield Rival(rival.steering, rival.warps, count)
    if field.varies_warps:
        for count in (rival.warps * 2, rival.warps // 2):
            if 1 <= count <= _MOST_WARPS:
                yield Rival(rival.steering, count, rival.stages)


def _is_hopeless(rival: Rival, standings: Standings) -> bool:
    """By the static figures of the same program: stages only add shared memory, and fewer warps spills."""
    for other, standing in standings.items():
        if other.steering != rival.steering:
            continue
        if other.is_stock and _has_shape_of(rival, other) and not standing.fault:
            return True
        if standing.is_too_large and rival.warps == other.warps and rival.stages > other.stages:
            return True
        if standing.spills > _HEAVY_SPILLS and rival.warps < other.warps:
            return True
    return False
