"""What else an e-class could have been computed with, and what the best such program would cost."""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

from egg_triton.extract.cost.model import CostModel
from egg_triton.extract.extraction import unconstrained
from egg_triton.extract.solve.checker import price
from egg_triton.extract.solve.constraints import Constraints, constrain
from egg_triton.extract.solve.greedy import greedy
from egg_triton.extract.solve.ilp import improve
from egg_triton.extract.solve.problem import Problem, Rank
from egg_triton.ir.terms import Choice, Node


@dataclass
class Alternatives:
    model: CostModel
    constraints: Constraints
    choice: Choice

    @cached_property
    def _problem(self) -> Problem:
        _, problem = unconstrained(self.model)
        return constrain(problem, self.model.graph, self.constraints) if self.constraints else problem

    @cached_property
    def _user(self) -> dict[int, int | None]:
        """For each chosen e-class, the next on its shortest way to a root."""
        user: dict[int, int | None] = dict.fromkeys(self.model.graph.roots)
        pending = deque(user)
        while pending:
            for child in self.choice[index := pending.popleft()].children:
                if child not in user:
                    user[child] = index
                    pending.append(child)
        return user

    def is_candidate(self, index: int, node: Node) -> bool:
        """Whether the target can run the node, and some way to compute each of its operands."""
        return any(
            c.node == node and c.rank != Rank.UNRUNNABLE for c in self._problem.candidates.get(index, ())
        )

    def taking(self, index: int, node: Node) -> Choice | None:
        """The best program that computes the e-class with this node, or None if that is circular."""
        pinned, at = {index: node}, self._user.get(index)
        while at is not None:
            pinned[at], at = self.choice[at], self._user[at]
        candidates = dict(self._problem.candidates)
        for at, wanted in pinned.items():
            candidates[at] = [replace(c, rank=Rank.WANTED) for c in candidates[at] if c.node == wanted]
        start, problem = greedy(Problem(dict(candidates), self._problem.roots))
        if not all(root in start for root in problem.roots):
            return None
        # The solver prices each node alone, so keeping every other choice as it is can come out cheaper.
        rivals = [improve(problem, start)]
        for at, chosen in self.choice.items():
            if at not in pinned and (kept := [c for c in problem.candidates.get(at, ()) if c.node == chosen]):
                candidates[at] = kept
        start, problem = greedy(Problem(candidates, self._problem.roots))
        if all(root in start for root in problem.roots):
            rivals.append(improve(problem, start))
        return min(rivals, key=self.extra_cost)

    @cached_property
    def cost(self) -> float:
        return self.model.estimate(self.choice)

    def extra_cost(self, other: Choice) -> float:
        """Infinite if it adds something that the target cannot run. What neither can run is left out."""
        is_runnable = price(self.model, other.items() - self.choice.items()) < math.inf
        return self.model.estimate(other) - self.cost if is_runnable else math.inf
