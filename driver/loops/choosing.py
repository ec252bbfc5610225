"""Choose among the proposed edits by their costs.

Each plan is first priced as it is written, which is quick. Only the most promising are optimised in full.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from egg_triton.driver.loops.anatomy import CannotEditError
from egg_triton.driver.loops.editing import edited
from egg_triton.driver.loops.proposals import GROUPINGS, SPLIT, VERSIONS, Plan, Proposal, proposals_in
from egg_triton.driver.loops.screening import unsaturated
from egg_triton.extract.cost.margin import is_clearly_better
from egg_triton.extract.cost.model import CostModel, Usage
from egg_triton.extract.extraction import Extraction
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.nodes import Op
from egg_triton.ir.terms import EGraph

type Plans = dict[Op, Plan]

_FEWEST_TRIPS = 8
"""A shorter loop would not repay a second copy of itself."""
_OVERFLOW = "shared_overflow"


@dataclass(frozen=True)
class LoopVerdict:
    """What became of one rule's proposals for one loop."""

    loop: Op
    rule: str
    is_taken: bool
    reason: str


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
        return unedited, []
    chooser = _Chooser(model, unedited, constraints, optimiser, proposals)
    return chooser.best(), list(chooser.verdicts())


class _Chooser:
    def __init__(
        self,
        model: CostModel,
        unedited: Extraction,
        constraints: Constraints,
        optimiser: Optimiser,
        proposals: dict[Op, list[Proposal]],
    ) -> None:
        self.model, self.unedited, self.constraints = model, unedited, constraints
        self.optimiser, self.proposals = optimiser, proposals
        self.trips = {loop: model.analysis.loops.trip_count(loop) for loop in proposals}
        self.reasons: dict[tuple[Op, str], str] = {}
        self.taken: Plans = {}
        self._functions: dict[tuple[tuple[Op, Plan], ...], Op] = {(): model.graph.terms.function}
        self._usages: dict[Op, Usage] = {}

    def best(self) -> Extraction:
        required = {loop: self._required(loop) for loop in self.proposals}
        screened = {loop: self._screened(loop, plan) for loop, plan in required.items()}
        # What a version gains shows only once other rules have used what its test tells them.
        versioned = {
            loop: self._fitting(loop, plan, self._optional(loop, VERSIONS)) for loop, plan in screened.items()
        }
        self.taken, tried = required, [required]
        best = self._optimised(required) if any(required.values()) else self.unedited
        for plans in (screened, versioned):
            if plans in tried:
                continue
            tried.append(plans)
            rival = self._optimised(plans)
            objection = self._objection(rival.usage, best.usage)
            if len(rival.unrunnable) > len(best.unrunnable):
                objection = "the target could not run the result"
            for loop, plan in plans.items():
                self._give(loop, [each for each in plan if each not in self.taken[loop]], objection)
            if not objection:
                self.taken, best = plans, rival
        if best is self.unedited:
            return best
        rules = {*best.rules_used, *(each.rule for plan in self.taken.values() for each in plan)}
        return replace(
            self.unedited, function=best.function, cost=best.cost, usage=best.usage, rules_used=sorted(rules)
        )

    def verdicts(self) -> Iterator[LoopVerdict]:
        for loop, proposals in self.proposals.items():
            for rule in dict.fromkeys(each.rule for each in proposals):
                if any(each.rule == rule for each in self.taken[loop]):
                    yield LoopVerdict(
                        loop, rule, True, "forced" if self._is_forced(rule) else "it costs less"
                    )
                else:
                    yield LoopVerdict(
                        loop, rule, False, self.reasons.get((loop, rule)) or "another edit is taken"
                    )

    def _give(self, loop: Op, proposals: list[Proposal], reason: str) -> None:
        self.reasons.update({(loop, each.rule): reason for each in proposals})

    def _is_forced(self, rule: str) -> bool:
        return rule in self.constraints.forced or rule in self.constraints.reference

    def _required(self, loop: Op) -> Plan:
        """A rule that is forced by name comes before one that its set brings along."""
        forced = [each for each in self.proposals[loop] if self._is_forced(each.rule)]
        plan = self._fitting(
            loop, (), sorted(forced, key=lambda each: each.rule not in self.constraints.forced)
        )
        is_grouped = any(each.kind in GROUPINGS for each in plan)
        return self._fitting(loop, plan, self._free_splits(loop)) if is_grouped else plan

    def _optional(self, loop: Op, kinds: tuple[str, ...]) -> list[Proposal]:
        proposals = [each for each in self.proposals[loop] if each.kind in kinds]
        if self.trips[loop] < _FEWEST_TRIPS:
            self._give(
                loop, [p for p in proposals if not self._is_forced(p.rule)], "the loop has too few trips"
            )
            return []
        self._give(
            loop, [each for each in proposals if each.rule in self.constraints.avoided], "it is set aside"
        )
        return [each for each in proposals if each.rule not in self.constraints.avoided]

    def _free_splits(self, loop: Op) -> list[Proposal]:
        """A grouping leaves trips to the original loop anyway, so these add no loop of their own."""
        splits = [each for each in self.proposals[loop] if each.cuts_late_trips]
        return [each for each in splits if each.rule not in self.constraints.avoided]

    def _screened(self, loop: Op, plan: Plan) -> Plan:
        """The plan with whichever splits and grouping promise most."""
        splits = [each for each in self._optional(loop, (SPLIT,)) if self._is_still_computed(each)]
        for _, together in groupby(splits, lambda each: each.rule):
            plan = self._cheaper(loop, plan, self._fitting(loop, plan, list(together)))
        if any(each.kind in GROUPINGS for each in plan) or not (groupings := self._optional(loop, GROUPINGS)):
            return plan
        start = self._fitting(loop, plan, self._free_splits(loop))
        for kind in GROUPINGS:
            factors = (each for each in groupings if each.kind == kind)
            for proposal in factors:
                rival = self._fitting(loop, start, [proposal])
                if rival == start:
                    continue
                plan = self._cheaper(loop, plan, rival)
                if plan != rival:
                    self._give(loop, list(factors), "a smaller factor does not pay")
        return plan

    def _is_still_computed(self, split: Proposal) -> bool:
        """False if other rules do without the comparison on every trip."""
        return any(
            node.head == "arith.cmpi" and node.children == split.node.children
            for node in self.unedited.choice.values()
        )

    def _cheaper(self, loop: Op, plan: Plan, rival: Plan) -> Plan:
        if rival == plan:
            return plan
        objection = self._objection(self._as_written(loop, rival), self._as_written(loop, plan))
        self._give(loop, [each for each in rival if each not in plan], objection)
        return plan if objection else rival

    def _fitting(self, loop: Op, plan: Plan, more: list[Proposal]) -> Plan:
        """The plan with as many more proposals as the loop takes."""
        new: list[Proposal] = []
        for each in more:
            if each not in plan and all(each.node != other.node for other in new):
                new.append(each)
        if sum(each.kind in GROUPINGS for each in (*plan, *new)) <= 1:
            try:
                self._function({loop: (*plan, *new)})
                return (*plan, *new)
            except CannotEditError as error:
                if len(new) == 1:
                    self._give(loop, new, str(error))
        for each in new if len(new) > 1 else ():
            plan = self._fitting(loop, plan, [each])
        return plan

    def _function(self, plans: Plans) -> Op:
        key = tuple((loop, plan) for loop, plan in plans.items() if plan)
        if key not in self._functions:
            self._functions[key] = edited(self.model.graph.terms, plans, self.trips)
        return self._functions[key]

    def _as_written(self, loop: Op, plan: Plan) -> Usage:
        if (function := self._function({loop: plan})) not in self._usages:
            graph = unsaturated(function)
            choice = {index: e_class.nodes[0] for index, e_class in enumerate(graph.classes)}
            self._usages[function] = self.optimiser.priced(graph).usage_of(choice)
        return self._usages[function]

    def _optimised(self, plans: Plans) -> Extraction:
        return self.optimiser.optimised(self._function(plans))

    def _objection(self, new: Usage, old: Usage) -> str:
        """Why the new program is not to replace the old, if it is not."""
        if new.get(_OVERFLOW, 0) > old.get(_OVERFLOW, 0):
            return "it would not fit in shared memory"
        if is_clearly_better(self.model.target, new, old):
            return ""
        change = self.model.price(new) / (self.model.price(old) or 1) - 1
        return f"it would change the estimated cost by {change:+.0%}, which is no clear gain"
