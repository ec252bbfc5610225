"""Which binaries to try next, given how those tried so far have done. Nothing here compiles or runs."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce

from egg_triton.backend.plans import Candidate, Program
from egg_triton.ir.recipes import (
    MAXNREG,
    MERGE,
    MERGE_IF,
    PERSIST,
    SPLIT,
    SPLIT_K,
    STAGES,
    Occasion,
    Recipe,
    Step,
    combined,
    splits_sums,
)
from egg_triton.launch.timer import NOISE

_NEAR = 1.15
"""A program within this ratio of the leader may pass it with other warps or stages."""
_MOST_WARPS, _MOST_STAGES = 16, 8
_FOLLOWED = 3
_TILING = (MERGE, MERGE_IF, SPLIT, SPLIT_K)
_TWO_LAUNCHES_MS = 0.03
"""What a split sum takes on the CPU. It would slow down a program whose kernel is quicker than that."""
HEAVY_SPILLS = 1024
"""Bytes for each thread: as many as all its registers hold."""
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
type Move = Callable[[Candidate], Iterator[Candidate]]
"""It gives a candidate one more rule or recipe, in one way or several."""

_UNTRIED = Standing()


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
    if _is_quick(standings):
        times = {candidate: ms for candidate, ms in times.items() if not splits_sums(candidate.recipe)}
    if not times:
        return []
    leader = next(candidate for candidate, ms in times.items() if ms <= NOISE * min(times.values()))
    return sorted(times, key=lambda candidate: (candidate != leader, times[candidate]))


def _is_quick(standings: Standings) -> bool:
    right = (candidate for candidate, each in standings.items() if each.is_checked)
    return any(_time(each, standings) < _TWO_LAUNCHES_MS and not splits_sums(each.recipe) for each in right)


def opening(space: Space, is_changed: bool) -> list[Candidate]:
    """What is worth compiling before anything has been timed."""
    starts = [space.launched] * is_changed + [space.launched.running(None)]
    return [candidate for start in starts for candidate in _neighbours(start, space)]


def proposals(space: Space, standings: Standings, begun: Collection[Candidate] = ()) -> list[Candidate]:
    """The candidates not yet tried that could take the lead, the most promising first.

    Those that are `begun` may still be compiling.
    """
    tried = {*standings, *begun}
    found = dict.fromkeys(_proposals(space, standings, tried))
    if _is_quick(standings):
        tried.update(each for each in found if splits_sums(each.recipe))
    return [each for each in found if each not in tried and not _is_hopeless(each, standings)]


def _proposals(space: Space, standings: Standings, tried: Set[Candidate]) -> Iterator[Candidate]:
    """Each move is first tried on whichever candidate leads at the time, and one that gains is kept."""
    if not (space.combines and (ranked := ranking(standings))):
        yield from map(space.launched.running, space.programs)
        return
    leader = ranked[0]
    # Stock takes no recipe and no rule, so they are tried at its warps and stages.
    base = leader if leader.program is not None else leader.running(())
    moves: list[Move] = [partial(_with_recipe, recipe, space, standings) for recipe in space.recipes]
    moves += [partial(_with_program, program) for program in space.programs]
    parents = [each for each in standings if each.program is not None and _time(each, standings) < math.inf]
    ratios = {move: _ratio(move, parents, standings, tried) for move in moves}
    known = {move: ratio for move, ratio in ratios.items() if ratio}
    harmless = sorted((move for move in known if known[move] < _NEAR), key=known.__getitem__)
    gaining = [move for move in harmless if known[move] * NOISE < 1]

    # Two changes of the tile seldom add up, so they are not taken blindly.
    keeping = [move for move in gaining if _tiling(next(move(base))) == _tiling(base)]
    yield reduce(lambda candidate, move: next(move(candidate)), keeping[::-1], base)
    yield from _resized(leader, space, standings)
    yield from (each for move in gaining for each in move(base))
    yield from _neighbours(leader, space)
    yield from (each for move in moves if move not in known for each in move(base))
    yield from _with_fewer_registers(leader, space, standings)
    for rival in (rivals := _rivals(ranked, standings)):
        yield from _resized(rival, space, standings)
        yield from _neighbours(rival, space)
    yield from (each for move in harmless for each in move(base))
    for kind in dict.fromkeys(step.kind for step in leader.recipe):
        yield replace(leader, recipe=tuple(step for step in leader.recipe if step.kind != kind))
    # What lost at the launch's own tile may win at another, and so may the cost model's own choice.
    yield base.running(())
    for tiled in filter(_tiling, [base, *rivals]):
        yield from (each for move in moves for each in move(tiled))


def _ratio(move: Move, parents: list[Candidate], standings: Standings, tried: Set[Candidate]) -> float | None:
    """The best that it has done to any candidate's time, or None if it has never been tried."""
    pairs = ((old, new) for old in parents for new in move(old) if new != old and new in tried)
    ratios = (
        math.inf
        if standings.get(new, _UNTRIED).twin == old
        else _time(new, standings) / _time(old, standings)
        for old, new in pairs
    )
    return min(ratios, default=None)


def _tiling(candidate: Candidate) -> Recipe:
    return tuple(step for step in candidate.recipe if step.kind in _TILING)


def _rivals(ranked: list[Candidate], standings: Standings) -> list[Candidate]:
    """A program or a tile shows its worth only with its own warps and stages, so we follow the next best."""
    limit, best_of_each = _NEAR * _time(ranked[0], standings), dict[object, Candidate]()
    for candidate in ranked:
        best_of_each.setdefault(_tiling(candidate) or candidate.program, candidate)
    return [each for each in list(best_of_each.values())[1:_FOLLOWED] if _time(each, standings) <= limit]


def _with_program(program: Program, candidate: Candidate) -> Iterator[Candidate]:
    yield candidate.running(_combined(candidate.program or (), program))


def _with_recipe(
    recipe: Recipe, space: Space, standings: Standings, candidate: Candidate
) -> Iterator[Candidate]:
    """A tile of another size may want as many warps for each element as before, and may need fewer stages."""
    kinds = {step.kind for step in recipe if step.along is not None and step not in candidate.recipe}
    scaled = candidate.warps * (1 + bool(kinds & {MERGE, MERGE_IF})) // (1 + (SPLIT in kinds))
    for warps in dict.fromkeys(
        [candidate.warps, *[scaled] * (space.varies_warps and 1 <= scaled <= _MOST_WARPS)]
    ):
        yield (
            taken := Candidate(
                candidate.program or (), warps, candidate.stages, _joined(candidate.recipe, recipe)
            )
        )
        while space.varies_stages and _stages(taken) > 2 and standings.get(taken, _UNTRIED).is_too_large:
            yield (taken := _with_stages(taken, _stages(taken) - 1))


@lru_cache(maxsize=4096)
def _joined(first: Recipe, second: Recipe) -> Recipe:
    return combined([*first, *second])


def _resized(candidate: Candidate, space: Space, standings: Standings) -> Iterator[Candidate]:
    for step in (step for step in candidate.recipe if step.kind in _MOST_OF):
        for count in (step.count * 2, step.count // 2):
            if 2 <= count <= _MOST_OF[step.kind]:
                yield from _with_recipe((replace(step, count=count),), space, standings, candidate)


def _with_fewer_registers(leader: Candidate, space: Space, standings: Standings) -> Iterator[Candidate]:
    """So few that a seventh more programs fit on a processor, or two fifths more; at least one, or two."""
    registers, for_each_lane = standings[leader].registers, _REGISTERS_A_LANE // leader.warps
    for least, share in ((1, 1 / 7), (2, 2 / 5)) if space.limits_registers and registers else ():
        programs = for_each_lane // registers
        fewer = for_each_lane // (programs + max(least, math.ceil(share * programs))) // 8 * 8
        if fewer >= max(registers * 5 // 8, _FEWEST_REGISTERS):
            yield leader.taking(Step(MAXNREG, count=fewer))


def _time(candidate: Candidate, standings: Standings) -> float:
    """Infinite for one that is not timed or cannot win."""
    standing = standings.get(candidate, _UNTRIED)
    if standing.twin:
        return _time(standing.twin, standings)
    return standing.ms if standing.ms and not standing.fault else math.inf


@lru_cache(maxsize=4096)
def _combined(first: Program, second: Program) -> Program:
    """The rules that either takes or avoids. Where they disagree, `second` holds."""
    stages = dict(first)
    for stage, own in second:
        other = stages.get(stage, own)
        forced, avoided = other.forced - own.avoided | own.forced, other.avoided - own.forced | own.avoided
        stages[stage] = replace(own, forced=forced, avoided=avoided)
    return tuple(sorted(stages.items(), key=lambda item: item[0]))


def _stages(candidate: Candidate) -> int:
    """A loop's own take the place of the launch's."""
    return next((step.count for step in candidate.recipe if step.kind == STAGES), max(candidate.stages, 1))


def _with_stages(candidate: Candidate, count: int) -> Candidate:
    if any(step.kind == STAGES for step in candidate.recipe):
        return candidate.taking(Step(STAGES, count=count))
    return replace(candidate, stages=count)


def _neighbours(candidate: Candidate, space: Space) -> Iterator[Candidate]:
    stages = _stages(candidate)
    if space.varies_stages:
        for count in (stages + 1, stages + 2, stages - 1):
            if 1 <= count <= _MOST_STAGES:
                yield _with_stages(candidate, count)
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
        if standing.spills > HEAVY_SPILLS and candidate.warps < other.warps:
            return True
    return False
