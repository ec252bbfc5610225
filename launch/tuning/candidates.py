"""Which binaries to try next, given how those tried so far have done. Nothing here compiles or runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

from egg_triton.backend.plans import Candidate, Program
from egg_triton.ir.recipes import (
    KNOWN,
    MAXNREG,
    MERGE,
    MERGE_IF,
    PERSIST,
    SPLIT,
    SPLIT_K,
    Occasion,
    Recipe,
    Step,
)
from egg_triton.launch.timer import NOISE

_NEAR = 1.15
"""A program within this ratio of the leader may pass it with other warps or stages."""
_MOST_WARPS, _MOST_STAGES = 16, 8
_FOLLOWED, _CROSSED, _MIXED = 2, 3, 4
_TILING = (MERGE, MERGE_IF, SPLIT, SPLIT_K)
_TILES_FOLLOWED, _IN_REACH = 3, 1.3
_HEAVY_SPILLS = 1024
_MOST_OF = {MERGE: 64, MERGE_IF: 4, SPLIT: 8, SPLIT_K: 32, PERSIST: 2048}
_REGISTERS_A_LANE, _FEWEST_REGISTERS = 65536 // 32, 64


@dataclass
class Standing:
    """What is known of a candidate that has been compiled."""

    rules: Sequence[str] = ()
    ms: float | None = None
    spills: int = 0
    registers: int = 0
    fault: str = ""
    """Why it cannot win, whatever its time."""
    is_checked: bool = False
    """Whether its numbers were found right. One that is plainly slow is dropped unchecked."""
    twin: Candidate | None = None
    """An earlier candidate with the same machine code."""
    error: float | None = None
    is_too_large: bool = False
    seconds: float = 0.0
    """How long a worker took to compile it."""


type Standings = Mapping[Candidate, Standing]


@dataclass(frozen=True)
class Space:
    """What may be varied."""

    launched: Candidate
    """The cost model's choice, with the launch's own warps and stages."""
    varies_warps: bool
    varies_stages: bool
    programs: Sequence[Program] = ()
    """Those that differ from the cost model's choice in one rule, the most promising first."""
    combines: bool = True
    """Whether to go on to mixes of those."""
    occasion: Occasion | None = None
    """The launch, if recipes are to be tried."""
    recipes: Sequence[Recipe] = ()
    """The short ones that fit it."""
    limits_registers: bool = False


def ranking(standings: Standings) -> list[Candidate]:
    """The candidates that could win, fastest first. One takes the lead only if it is clearly faster."""
    times = {
        candidate: each.ms
        for candidate, each in standings.items()
        if each.ms and each.is_checked and not each.fault
    }
    if not times:
        return []
    leader = next(candidate for candidate, ms in times.items() if ms <= NOISE * min(times.values()))
    return sorted(times, key=lambda candidate: (candidate != leader, times[candidate]))


def opening(space: Space, is_changed: bool) -> list[Candidate]:
    """What is worth compiling before anything has been timed."""
    starts = [space.launched] * is_changed + [space.launched.running(None)]
    return [candidate for start in starts for candidate in _neighbours(start, space)]


def proposals(space: Space, standings: Standings) -> list[Candidate]:
    """The candidates not yet tried that could take the lead, the most promising first."""
    found = dict.fromkeys(_proposals(space, standings))
    return [
        candidate
        for candidate in found
        if candidate not in standings and not _is_hopeless(candidate, standings)
    ]


def _proposals(space: Space, standings: Standings) -> Iterator[Candidate]:
    for recipe in space.recipes:
        yield from _with_recipe(space.launched, recipe, space, standings)
    yield from map(space.launched.running, space.programs)
    if not (space.combines and (ranked := ranking(standings))):
        return
    leader = ranked[0]
    best_of_each: dict[Program | None, Candidate] = {}
    for candidate in ranked:
        best_of_each.setdefault(candidate.program, candidate)
    helping, harmless = _helping(space, standings)
    yield from _further_steps(leader, space, standings)
    yield from _neighbours(leader, space)
    mixes = [reduce(_combined, helping[::-1])] if helping else []
    mixes += [_combined(b, a) for a, b in combinations(helping[:_CROSSED], 2)]
    mixes += [_combined(leader.program, each) for each in (helping + harmless)[:_MIXED] if leader.program]
    tried = Counter(candidate.program for candidate in standings)
    yield from (leader.running(each) for each in mixes if not tried[each])
    # A program and a shape that each gained alone.
    yield from (leader.running(each) for each in [*helping, *best_of_each][:_CROSSED] if tried[each] == 1)
    for candidate in list(best_of_each.values())[1:_FOLLOWED]:
        if _time(candidate, standings) <= _NEAR * _time(leader, standings):
            yield from _neighbours(candidate, space)
    if space.occasion:
        yield from _rivals_of(leader, ranked, space, standings)
        # A rule or a step that lost at the launch's own tile may win at the leader's.
        yield from map(leader.running, [(), *space.programs] * bool(leader.recipe))
        for recipe in space.recipes:
            yield from _with_recipe(leader, recipe, space, standings)


def _rivals_of(
    leader: Candidate, ranked: list[Candidate], space: Space, standings: Standings
) -> Iterator[Candidate]:
    """A tile shows its worth only with its own warps and stages, so the next best tiles are followed too."""
    best_of_each: dict[Recipe, Candidate] = {}
    for candidate in ranked:
        best_of_each.setdefault(tuple(step for step in candidate.recipe if step.kind in _TILING), candidate)
    for rival in list(best_of_each.values())[1:_TILES_FOLLOWED]:
        if _time(rival, standings) <= _IN_REACH * _time(leader, standings):
            yield rival.running(leader.program or ()).taking(*(x for x in leader.recipe if x.kind == KNOWN))
            yield from _neighbours(rival, space)
            yield from _resized(rival, space, standings)


def _with_recipe(
    candidate: Candidate, recipe: Recipe, space: Space, standings: Standings
) -> Iterator[Candidate]:
    """A tile of another size may want as many warps for each element as before, and may need fewer stages."""
    kinds = {step.kind for step in recipe if step.along is not None and step not in candidate.recipe}
    counts = [
        candidate.warps,
        candidate.warps * (1 + bool(kinds & {MERGE, MERGE_IF})) // (1 + (SPLIT in kinds)),
    ]
    for warps in (each for each in counts[: 1 + space.varies_warps] if 1 <= each <= _MOST_WARPS):
        yield (taken := replace(candidate.taking(*recipe), warps=warps))
        while space.varies_stages and taken.stages > 2 and standings.get(taken, Standing()).is_too_large:
            yield (taken := replace(taken, stages=taken.stages - 1))


def _resized(candidate: Candidate, space: Space, standings: Standings) -> Iterator[Candidate]:
    for step in (step for step in candidate.recipe if step.kind in _MOST_OF):
        for count in (step.count * 2, step.count // 2):
            if 2 <= count <= _MOST_OF[step.kind]:
                yield from _with_recipe(candidate, (replace(step, count=count),), space, standings)


def _further_steps(leader: Candidate, space: Space, standings: Standings) -> Iterator[Candidate]:
    """The leader with the recipes that did no harm alone, and with more or less of its own steps."""
    if not space.occasion:
        return
    alone = {
        recipe: min(_time(each, standings) for each in _with_recipe(space.launched, recipe, space, standings))
        for recipe in space.recipes
    }
    usual, ordered = _time(space.launched, standings), sorted(alone, key=alone.__getitem__)
    steps = [step for recipe in ordered[::-1] if alone[recipe] * NOISE < usual for step in recipe]
    yield leader.taking(*(step for step in steps if step.kind not in _TILING))
    yield from _resized(leader, space, standings)
    for recipe in (each for each in ordered if alone[each] < usual * _NEAR):
        yield from _with_recipe(leader, recipe, space, standings)
    for kind in dict.fromkeys(step.kind for step in leader.recipe):
        yield replace(leader, recipe=tuple(step for step in leader.recipe if step.kind != kind))
    if space.limits_registers and (registers := standings[leader].registers):
        # So few that one or two more programs fit on a processor.
        for_each_lane = _REGISTERS_A_LANE // leader.warps
        for more in (1, 2):
            fewer = for_each_lane // (for_each_lane // registers + more) // 8 * 8
            if fewer >= max(registers // 2, _FEWEST_REGISTERS):
                yield leader.taking(Step(MAXNREG, count=fewer))


def _time(candidate: Candidate, standings: Standings) -> float:
    """Infinite for one that is not timed or cannot win."""
    standing = standings.get(candidate, Standing())
    if standing.twin:
        return _time(standing.twin, standings)
    return standing.ms if standing.ms and not standing.fault else float("inf")


def _helping(space: Space, standings: Standings) -> tuple[list[Program], list[Program]]:
    """The programs that beat the cost model's choice at the launch's own shape, and those about as fast."""
    usual = _time(space.launched, standings)
    times = {each: _time(space.launched.running(each), standings) for each in space.programs}
    ordered = sorted(times, key=times.__getitem__)
    helping = [each for each in ordered if times[each] * NOISE < usual]
    near = [each for each in ordered if usual <= times[each] * NOISE and times[each] < usual * _NEAR]
    return helping, [each for each in near if not standings[space.launched.running(each)].twin]


def _combined(first: Program, second: Program) -> Program:
    """The rules that either takes or avoids. Where they disagree, `second` holds."""
    stages = dict(first)
    for stage, own in second:
        other = stages.get(stage, own)
        forced, avoided = other.forced - own.avoided | own.forced, other.avoided - own.forced | own.avoided
        stages[stage] = replace(own, forced=forced, avoided=avoided)
    return tuple(sorted(stages.items(), key=lambda item: item[0]))


def _neighbours(candidate: Candidate, space: Space) -> Iterator[Candidate]:
    stages = max(candidate.stages, 1)
    if space.varies_stages:
        for count in (stages + 1, stages + 2, stages - 1):
            if 1 <= count <= _MOST_STAGES:
                yield replace(candidate, stages=count)
    if space.varies_warps:
        for count in (candidate.warps * 2, candidate.warps // 2):
            if 1 <= count <= _MOST_WARPS:
                yield replace(candidate, warps=count)


def _is_hopeless(candidate: Candidate, standings: Standings) -> bool:
    """By the static figures of the same program: stages only add shared memory, and fewer warps spills."""
    for other, standing in standings.items():
        if (other.program, other.recipe) != (candidate.program, candidate.recipe):
            continue
        if standing.is_too_large and candidate.warps == other.warps and candidate.stages > other.stages:
            return True
        if standing.spills > _HEAVY_SPILLS and candidate.warps < other.warps:
            return True
    return False
