"""Choose among the proposed edits by their costs.

A plan passes three tests, each dearer than the last: the most that it could save, its cost as it is written,
and its cost once every rule has run on it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from egg_triton.driver.loops.ceilings import decided_by, least_usage
from egg_triton.driver.loops.dead_regions import has_control_flow, remove_dead_regions
from egg_triton.driver.loops.drafting import Drafts, Plans
from egg_triton.driver.loops.proposals import (
    GROUPINGS,
    JOINED,
    SPLIT,
    UNROLLED,
    VERSIONS,
    Plan,
    Proposal,
    proposals_in,
)
from egg_triton.driver.loops.verdicts import LoopVerdict as LoopVerdict
from egg_triton.extract.cost.machine import added, times
from egg_triton.extract.cost.margin import is_clearly_better
from egg_triton.extract.cost.model import CostModel, Usage
from egg_triton.extract.extraction import Extraction
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.nodes import Op, clone
from egg_triton.ir.terms import EGraph

_FEWEST_TRIPS = 8
"""A shorter loop would not repay a second copy of itself."""
_MOST_LOOPS = 8
"""Each loop's edits are priced in the whole function, so a long one has only its busiest tried."""
_LARGEST_GROUP = {JOINED: 4, UNROLLED: 3}
"""Larger groups run out of registers sooner than the costs foresee, so only forcing or timing takes them."""
_STILL_AS_WRITTEN = 0.7
"""Once other rules bring the cost below this share, a price as written says little about an edit."""
_NEAR_MISS = 0.05
"""A join that adds no more than this share of the cost may still pay with more trips."""
_OVERFLOW = "shared_overflow"


@dataclass(frozen=True)
class Optimiser:
    """The engine, set up for one function and its edited copies."""

    priced: Callable[[EGraph], CostModel]
    optimised: Callable[[Op], Extraction]


def with_best_loops(
    model: CostModel, unedited: Extraction, constraints: Constraints, optimiser: Optimiser
) -> tuple[Extraction, list[LoopVerdict]]:
    """The extraction with the edited function, its cost and its rules. Its choice stays that of `model`."""
    if not (proposals := proposals_in(model.graph)):
        return _runnable(unedited, model), []
    chooser = _Chooser(model, unedited, constraints, Drafts(model, optimiser.priced, proposals), proposals)
    best = chooser.best(optimiser.optimised)
    verdicts = list(chooser.verdicts(unedited.cost - best.cost))
    if best is unedited:
        return _runnable(best, model), verdicts
    rules = sorted({*best.rules_used, *(each.rule for each in verdicts if each.is_taken)})
    changes = replace(unedited, function=best.function, cost=best.cost, usage=best.usage, rules_used=rules)
    return _runnable(changes, model), verdicts


def _runnable(extraction: Extraction, model: CostModel) -> Extraction:
    """Without the regions that rules have shown never to run. An input that has such a region keeps all."""
    given = model.graph.terms.function
    if extraction.function is given or not has_control_flow(given):
        return extraction
    function = clone(extraction.function)
    if remove_dead_regions(function) and not remove_dead_regions(clone(given)):
        return replace(extraction, function=function)
    return extraction


class _Chooser:
    def __init__(
        self,
        model: CostModel,
        unedited: Extraction,
        constraints: Constraints,
        drafts: Drafts,
        proposals: dict[Op, list[Proposal]],
    ) -> None:
        self.model, self.unedited, self.constraints = model, unedited, constraints
        self.drafts, self.proposals = drafts, proposals
        inside = model.analysis.loops.inside
        work = {loop: inside[loop].runs * len(list(loop.walk())) for loop in proposals}
        self.busiest = sorted(work, key=work.__getitem__, reverse=True)[:_MOST_LOOPS]
        written = model.price(drafts.usage(next(iter(proposals)), ()))
        self.can_screen = unedited.cost > written * _STILL_AS_WRITTEN
        self.required = {loop: self._required(loop) for loop in proposals}
        self.taken = self.required
        self.losses: dict[tuple[Op, str], tuple[str, float | None]] = {}
        """Why a rule's edit of a loop lost, and the cycles that it would add."""

    def best(self, optimised: Callable[[Op], Extraction]) -> Extraction:
        best = optimised(self.drafts.function(self.taken)) if any(self.taken.values()) else self.unedited
        tried = [self.taken]
        for plans in self._candidates():
            if plans in tried:
                continue
            tried.append(plans)
            rival = optimised(self.drafts.function(plans))
            objection, extra = self._objection(rival.usage, best.usage)
            if rival.unrunnable and not best.unrunnable:
                objection, extra = "the target could not run the result", None
            if not objection:
                self.taken, best = plans, rival
            for loop, plan in plans.items():
                new = [each for each in plan if each not in self.taken[loop]]
                self._lose(loop, [each for each in new if each.kind != SPLIT] or new, objection, extra)
        return best

    def _candidates(self) -> Iterator[Plans]:
        """Each builds on the best so far.

        A loop's versions share one test, which a doubtful guess would spoil for the likelier ones. So those
        come first, and the doubtful one must be worth that risk.
        """
        yield {loop: self._screened(loop, plan) for loop, plan in self.taken.items()}
        start = self.taken
        for count in () if self.can_screen else range(2, _LARGEST_GROUP[JOINED] + 1):
            yield {loop: self._unscreened_join(loop, plan, count) for loop, plan in start.items()}
        for count in range(1, len(VERSIONS) + 1):
            yield {loop: self._versioned(loop, plan, VERSIONS[:count]) for loop, plan in self.taken.items()}

    def verdicts(self, gain: float) -> Iterator[LoopVerdict]:
        for loop, proposals in self.proposals.items():
            taken = {each.rule for each in self.taken[loop]}
            for rule, kind in {each.rule: each.kind for each in proposals}.items():
                loss = self.losses.get((loop, rule), ("another edit of the loop is taken", math.inf))
                if rule in taken and self._is_forced(rule):
                    loss = "it is forced", None
                elif any(each.rule == rule for each in self.required[loop]):
                    loss = "it is free, since the forced join already needs a remainder loop", None
                elif rule in taken:
                    loss = "it lowers the cost", gain
                elif misfit := self.drafts.misfits.get((loop, rule)):
                    loss = misfit, None
                yield LoopVerdict(loop, rule, kind, rule in taken, *loss)

    def _is_forced(self, rule: str) -> bool:
        return rule in self.constraints.forced or rule in self.constraints.reference

    def _lose(
        self, loop: Op, losers: Iterable[Proposal], reason: str, extra: float | None = math.inf
    ) -> None:
        self.losses.update({(loop, each.rule): (reason, extra) for each in losers})

    def _required(self, loop: Op) -> Plan:
        """A rule that is forced by name comes before one that its set brings along."""
        forced = [each for each in self.proposals[loop] if self._is_forced(each.rule)]
        forced.sort(key=lambda each: each.rule not in self.constraints.forced)
        plan = self.drafts.extended(loop, (), forced)
        is_grouped = any(each.kind in GROUPINGS for each in plan)
        return self.drafts.extended(loop, plan, self._free_splits(loop)) if is_grouped else plan

    def _free_splits(self, loop: Op) -> list[Proposal]:
        """A grouping leaves the last trips to the original loop anyway, so these add no loop of their own."""
        splits = (each for each in self.proposals[loop] if each.cuts_late_trips)
        return [each for each in splits if each.rule not in self.constraints.avoided]

    def _optional(self, loop: Op, kinds: tuple[str, ...]) -> list[Proposal]:
        proposals = [each for each in self.proposals[loop] if each.kind in kinds]
        if self.drafts.trips[loop] < _FEWEST_TRIPS:
            self._lose(loop, proposals, "the loop has too few trips")
            return []
        if loop not in self.busiest:
            self._lose(loop, proposals, "other loops of the function do more of its work")
            return []
        large = [
            each for each in proposals if each.kind in GROUPINGS and each.number > _LARGEST_GROUP[each.kind]
        ]
        self._lose(loop, large, "so large a group is left to --force and to tuning")
        proposals, avoided = [each for each in proposals if each not in large], self.constraints.avoided
        self._lose(loop, (each for each in proposals if each.rule in avoided), "it is set aside")
        return [each for each in proposals if each.rule not in avoided]

    def _screened(self, loop: Op, plan: Plan) -> Plan:
        """The plan with whichever splits and grouping promise most."""
        splits = self._optional(loop, (SPLIT,))
        self._lose(loop, splits, "other rules do without the comparison", None)
        splits = [each for each in splits if decided_by(each, self.unedited)]
        for rule in dict.fromkeys(each.rule for each in splits):
            together = [each for each in splits if each.rule == rule]
            if self._could_pay(loop, plan, together):
                plan = self._cheaper(loop, plan, self.drafts.extended(loop, plan, together), together)
        if any(each.kind in GROUPINGS for each in plan):
            return plan
        groupings = self._optional(loop, GROUPINGS)
        if not self.can_screen and any(each.kind == JOINED for each in groupings):
            self._lose(loop, groupings, "joining would save more")
            return plan
        for kind in GROUPINGS:
            factors = [each for each in groupings if each.kind == kind]
            best = self._grouped(loop, plan, factors)
            if any((loop, each.rule) not in self.drafts.misfits for each in factors):
                # Unrolling needs as much memory as joining, and saves less.
                self._lose(loop, groupings[len(factors) :] * (kind == JOINED), "joining would save more")
                return best
        return plan

    def _grouped(self, loop: Op, start: Plan, factors: list[Proposal]) -> Plan:
        """Take more trips together for as long as that pays."""
        plan, splits = start, self._free_splits(loop)
        for at, proposal in enumerate(factors):
            self._lose(loop, factors[at + 1 :], "a smaller group of trips does not pay")
            if not self._could_pay(loop, start, [proposal], splits):
                break
            if proposal not in (rival := self.drafts.extended(loop, start, [proposal, *splits])):
                continue
            if self._cheaper(loop, plan, rival, [proposal]) is plan:
                break
            self._lose(loop, [proposal], "a larger group of trips costs less", 0.0)
            plan = rival
        return plan

    def _unscreened_join(self, loop: Op, plan: Plan, count: int) -> Plan:
        joins = [each for each in self._optional(loop, (JOINED,)) if each.number == count][:1]
        smaller = (each for each in self.proposals[loop] if each.kind == JOINED and each.number < count)
        extras = [self.losses.get((loop, each.rule), ("", 0.0))[1] for each in smaller]
        if any(extra is None or math.inf > extra > _NEAR_MISS * self.unedited.cost for extra in extras):
            self._lose(loop, joins, "a smaller group of trips does not pay")
            return plan
        splits = self._free_splits(loop)
        if any(each.kind in GROUPINGS for each in plan) or not self._could_pay(loop, plan, joins, splits):
            return plan
        rival = self.drafts.extended(loop, plan, [*joins, *splits])
        return rival if joins[0] in rival else plan

    def _versioned(self, loop: Op, plan: Plan, kinds: tuple[str, ...]) -> Plan:
        """What a version gains shows only once other rules have used its test, so it is not screened."""
        versions = self._optional(loop, kinds)
        return self.drafts.extended(loop, plan, versions) if self._could_pay(loop, (), versions) else plan

    def _could_pay(self, loop: Op, plan: Plan, more: list[Proposal], beside: Iterable[Proposal] = ()) -> bool:
        if not more:
            return False
        old = least_usage(self.model, self.unedited, plan)
        new = least_usage(self.model, self.unedited, (*plan, *more, *beside))
        if not (pays := is_clearly_better(self.model.target, new, old)):
            saved = 1 - self.model.price(new) / (self.model.price(old) or 1)
            self._lose(loop, more, f"it could save at most {saved:.0%} of the estimated cost", 0.0)
        return pays

    def _cheaper(self, loop: Op, plan: Plan, rival: Plan, new: list[Proposal]) -> Plan:
        if rival == plan:
            return plan
        objection, extra = self._objection(self._expected(loop, rival), self._expected(loop, plan))
        if objection:
            self._lose(loop, new, objection, extra)
        return plan if objection else rival

    def _expected(self, loop: Op, plan: Plan) -> Usage:
        """What the optimised program would use, if the plan changed it as it changes the written one."""
        return added(
            self.unedited.usage, self.drafts.usage(loop, plan), times(self.drafts.usage(loop, ()), -1)
        )

    def _objection(self, new: Usage, old: Usage) -> tuple[str, float | None]:
        """Why the new program is not to replace the old, if it is not; and the cycles that it adds."""
        if new.get(_OVERFLOW, 0) > old.get(_OVERFLOW, 0):
            return "it would not fit in shared memory", None
        extra = self.model.price(new) - self.model.price(old)
        if is_clearly_better(self.model.target, new, old):
            return "", extra
        change = extra / (self.model.price(old) or 1)
        return f"it would change the estimated cost by {change:+.0%}, which is no clear gain", extra
