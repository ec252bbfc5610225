"""The order in which inputs are tried on two versions of a function, and what each stage may spend."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, cycle, islice

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.types import shape_of
from egg_triton.verify.equivalence import extremes
from egg_triton.verify.equivalence.inputs import ORDINARY, Proposer
from egg_triton.verify.equivalence.steering import Candidate, Steering
from egg_triton.verify.equivalence.trials import Input, Pair, Trial, attempt
from egg_triton.verify.interpreter.machine import Limits

# Budgets are counted in elements computed, not in seconds, so that a verdict repeats exactly.
_REHEARSING_WORK = 230_000_000
_COVERING_WORK = 350_000_000
_STYLING_WORK = 70_000_000
_EXTREMES_WORK = 45_000_000
_RUN_WORK = 10_000_000_000
_PATIENCE = 120
_ROUNDS = 3
_MOST_STAGES = 4
_LEAST_COVERING = 12
"""So many inputs are run however costly they are."""
_CHANCE_INPUTS = 40
_SMALL_GRID = 12
_TRIP_LIMITS = (40, 512, 8192)
_ENOUGH_VARIETY = 100


def _rank(trial: Trial) -> tuple[int, int, int]:
    """Other data is best tried where loops run and results vary, and then where it costs least."""
    loops = (trips for op, trips in trial.trace.outcomes.items() if op.name in ("scf.for", "scf.while"))
    return -sum(map(any, loops)), -min(trial.variety, _ENOUGH_VARIETY), trial.trace.work


@dataclass
class Search:
    pair: Pair
    proposer: Proposer
    effort: float
    limits: Limits = field(default_factory=Limits)
    work: int = 0
    inputs: int = 0
    values: int = 0
    outcomes: dict[Op, set[object]] = field(default_factory=dict)
    turns: set[tuple[Op, bool]] = field(default_factory=set)
    rejections: Counter[str] = field(default_factory=Counter)
    passed: list[tuple[int, Trial]] = field(default_factory=list)
    """The runs of ordinary data that went through, each with its input's score."""
    apart: set[int] = field(default_factory=set)
    """The ids of those on which the two programs' masks or trips differ."""

    def trials(self) -> Iterator[Trial]:
        steering = Steering(self.pair, self.proposer)
        for trips in _TRIP_LIMITS if self.proposer.free else (np.inf,):
            self.limits = steering.limits = Limits(trips, _RUN_WORK * max(self.effort, 1))
            # Until something is stored there is no verdict, so that is worth more effort.
            for stretch in (1, 4):
                yield from self._cover(steering, self.effort * stretch)
                if self.inputs:
                    break
            entered = all(any(self.outcomes.get(loop, ())) for loop in steering.cut_loops)
            if not steering.cut_loops or (self.inputs and entered):
                break
        # Other data will not shorten a run that has already used up the budget.
        if self.passed or self.work < self.limits.work:
            yield from self._vary(steering)

    def _run(self, input_: Input) -> Trial:
        trial = attempt(self.pair, input_, self.limits)
        self.work += trial.trace.work
        if trial.rejection:
            self.rejections[trial.rejection] += 1
            return trial
        self.inputs, self.values = self.inputs + bool(trial.compared), self.values + trial.compared
        for op, outcomes in trial.trace.outcomes.items():
            self.outcomes.setdefault(op, set()).update(outcomes)
            self.turns.update((op, bool(outcome)) for outcome in outcomes)
        return trial

    def _within(self, work: float, inputs: Iterable[Input]) -> Iterator[Trial]:
        end = self.work + work * self.effort
        for input_ in inputs:
            if self.work > end:
                return
            yield self._run(input_)

    def _cover(self, steering: Steering, effort: float) -> Iterator[Trial]:
        """Ordinary data, under integers that take every path and meet every edge they can."""
        proposer, styles = self.proposer, cycle(ORDINARY)
        needed = steering.scripts[0].needed
        kept = {index for index, x in enumerate(self.pair.before.parameters) if x.value in needed}

        def run(candidate: Candidate) -> Trial:
            trial = self._run(proposer.with_data(candidate.input, next(styles), kept))
            candidate.went_through = not trial.rejection
            if candidate.went_through:
                self.passed.append((candidate.coverage.score, trial))
                self.apart.update([id(trial)] * candidate.is_apart)
            return trial

        # A short first round, since most differences show on nearly any input.
        stages = [(0.1, 1, 2), (0.9, int(_ROUNDS * max(effort, 1)), _LEAST_COVERING)]
        for share, rounds, least in stages:
            steering.explore(_REHEARSING_WORK * effort * share, _PATIENCE * effort * share)
            steering.pass_groups()
            steering.turn_branches()
            end = self.work + _COVERING_WORK * effort * share
            # Past the budget a little is spared for short paths, such as early exits.
            spare, passed_over = _EXTREMES_WORK * effort * share, 0
            for count, candidate in enumerate(steering.covering(rounds)):
                if self.work <= end or (count < least * min(effort, 1) and self.work < self.limits.work):
                    yield run(candidate)
                elif candidate.coverage.cost < spare / 8:
                    spare -= 3 * candidate.coverage.cost
                    yield run(candidate)
                elif (passed_over := passed_over + 1) > _LEAST_COVERING:
                    break
                if len(stages) < _MOST_STAGES and steering.forget_if_doomed(candidate.input.family):
                    stages.append((0.6, rounds, least))
                    break
        # Whatever the budget, each branch that can be reached is taken both ways.
        missed = Counter[tuple[Op, bool]]()
        for candidate in sorted(steering.candidates, key=lambda x: (-x.coverage.score, x.coverage.cost)):
            new = [x for x in candidate.coverage.turns if x not in self.turns and missed[x] < 3]
            if new and candidate.went_through is None and self.work < self.limits.work:
                missed.update(new)
                yield run(candidate)
        # A rehearsal leaves out stores, so it can fail where a full run does not.
        if not self.inputs:
            for trial in self._within(_EXTREMES_WORK, steering.failures[-20:]):
                self.passed += [] if trial.rejection else [(0, trial)]
                yield trial

    def _vary(self, steering: Steering) -> Iterator[Trial]:
        """Other grids, extreme integers and odd data, on the cheapest inputs that reach the most."""
        proposer = self.proposer
        useful = [(score, trial) for score, trial in self.passed if trial.compared]
        top = max((score for score, _ in useful), default=0)
        useful.sort(key=lambda x: (-min(x[0], top - 2), *_rank(x[1])))
        bases = [trial.input for _, trial in useful[:3]] or [proposer.fresh()]

        steering.try_assumed_edges(bases[0])
        yield from self._within(_EXTREMES_WORK, reversed(steering.suspects))
        if proposer.axes:
            small = [x.input for _, x in useful if 1 < np.prod(x.input.grid, dtype=float) <= _SMALL_GRID]
            grids = (extremes.several_programs(x, _SMALL_GRID) for x in (*small[:1], *bases, *small[1:3]))
            yield from self._within(_EXTREMES_WORK, grids)
        # Scalars that steer nothing have no features, so chance has to vary them.
        count = int(_CHANCE_INPUTS * self.effort) * bool(proposer.steering)
        yield from self._within(_EXTREMES_WORK / 2, (proposer.fresh() for _ in range(count)))
        always, optional = proposer.themes()
        yield from map(self._run, map(proposer.restyled, cycle(bases), always))
        # Where the programs go apart and yet agree on ordinary data, only odd data can tell them apart.
        if apart := next((trial.input for _, trial in useful if id(trial) in self.apart), None):
            yield from self._within(_STYLING_WORK, (proposer.restyled(apart, x) for x in always[::-1]))
        yield from map(self._run, islice(far := extremes.far_offsets(steering, bases[0]), 2))
        more_far = (x for base in bases[1:] for x in extremes.far_offsets(steering, base))
        yield from self._within(_EXTREMES_WORK, chain(far, more_far))
        longest = 3 * _EXTREMES_WORK * self.effort
        yield from self._within(_EXTREMES_WORK, extremes.long_loops(steering, bases[0], longest))
        yield from self._within(_EXTREMES_WORK, islice(extremes.odd_integers(steering, bases[0]), 200))
        more = map(proposer.restyled, cycle(bases), optional + always * int(self.effort - 1))
        yield from self._within(_STYLING_WORK, chain(proposer.odd_floats(bases[0]), more))

    def unreached(self) -> Iterator[str]:
        for parameter in self.proposer.outside_range():
            yield f"{parameter.name} was always zero, as {parameter.dtype} has no value in the assumed range"
        notes: dict[Op, str] = {}
        for program in (self.pair.before, self.pair.after):
            # The second program's gaps are news only if the first has none.
            for op in [] if notes else program.ops:
                seen, place = self.outcomes.get(op, set()), program.module.place(op)
                if op.name in ("scf.for", "scf.while") and not any(seen):
                    notes[op] = f"{place}: no input entered this loop"
                elif op.name in ("scf.if", "cf.cond_br", "arith.select") and len(seen) == 1:
                    condition = op.operands[0]
                    if condition not in program.constants and not shape_of(condition.type):
                        notes[op] = f"{place}: this condition was always {str(*seen).lower()}"
        yield from notes.values()

    def why_inconclusive(self) -> tuple[str, ...]:
        if self.passed:
            cause = "no input made it store or return a value that can be compared"
        else:
            cause = "the first program ran to its end on no input"
        commonest = [f"most often: {reason}" for reason, _ in self.rejections.most_common(1)]
        return cause, *commonest, "give it the arguments that it needs"
