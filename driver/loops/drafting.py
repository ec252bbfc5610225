"""Edited copies of one function, and what each uses as it is written."""

from collections.abc import Callable, Iterable

from egg_triton.driver.loops.anatomy import CannotEditError
from egg_triton.driver.loops.editing import edited
from egg_triton.driver.loops.proposals import GROUPINGS, Plan, Proposal
from egg_triton.driver.loops.screening import unsaturated, without_decided_masks
from egg_triton.extract.cost.model import CostModel, Usage
from egg_triton.extract.emit.reach import READS_BACK
from egg_triton.ir.nodes import Op
from egg_triton.ir.terms import EGraph

type Plans = dict[Op, Plan]


class Drafts:
    def __init__(self, model: CostModel, priced: Callable[[EGraph], CostModel], loops: Iterable[Op]) -> None:
        self.terms, self.priced = model.graph.terms, priced
        self._frozen = model.frozen
        self.trips = {loop: model.analysis.loops.trip_count(loop) for loop in loops}
        self.misfits: dict[tuple[Op, str], str] = {}
        """Why a loop did not take a rule's proposal."""
        self._functions: dict[tuple[tuple[Op, Plan], ...], Op] = {(): self.terms.function}
        written = dict.fromkeys((model.graph.class_of[value], n) for value, n in model.graph.written.items())
        self._usages: dict[Op, Usage] = {self.terms.function: model.usage_of_nodes(written)}

    def function(self, plans: Plans) -> Op:
        key = tuple((loop, plan) for loop, plan in plans.items() if plan)
        if key not in self._functions:
            if any(op.origin in self._frozen for loop, _ in key for op in loop.walk()):
                raise CannotEditError(READS_BACK)
            self._functions[key] = edited(self.terms, plans, self.trips)
        return self._functions[key]

    def usage(self, loop: Op, plan: Plan) -> Usage:
        if (function := self.function({loop: plan})) not in self._usages:
            graph = unsaturated(function)
            choice = {index: e_class.nodes[0] for index, e_class in enumerate(graph.classes)}
            self._usages[function] = self.priced(graph).usage_of(without_decided_masks(graph, choice, {}))
        return self._usages[function]

    def extended(self, loop: Op, plan: Plan, more: Iterable[Proposal]) -> Plan:
        """The plan with as many more proposals as the loop takes, the earlier ones first."""
        distinct = {each.node: each for each in plan}
        new = [each for each in more if distinct.setdefault(each.node, each) is each and each not in plan]
        if sum(each.kind in GROUPINGS for each in (*plan, *new)) <= 1:
            try:
                self.function({loop: (*plan, *new)})
                return (*plan, *new)
            except CannotEditError as error:
                if len(new) == 1:
                    self.misfits[loop, new[0].rule] = str(error)
        for each in new if len(new) > 1 else ():
            plan = self.extended(loop, plan, [each])
        return plan
