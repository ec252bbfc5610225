"""An extraction problem: each e-class's candidate nodes, with their costs. Both extractors read this."""

import math
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from egg_triton.extract.cost.model import CostModel
from egg_triton.ir.terms import BRANCH, Choice, EGraph, Node

# Added to every cost, so that of two programs that cost the same, the input's or the shorter one wins.
_KEPT, _NEW = 1e-3, 1.5e-3


class Rank(IntEnum):
    """A candidate is taken only where none of a better rank can be."""

    WANTED = 0
    SET_ASIDE = 1
    UNRUNNABLE = 2


@dataclass(frozen=True)
class Candidate:
    node: Node
    cost: float
    rank: Rank = Rank.WANTED


@dataclass(frozen=True)
class Problem:
    candidates: dict[int, list[Candidate]]
    roots: list[int]

    @cached_property
    def certain(self) -> set[int]:
        """The e-classes that every program needs."""
        found, pending = set(self.roots), list(self.roots)
        while pending:
            children = [set(candidate.node.children) for candidate in self.candidates.get(pending.pop(), ())]
            new = set.intersection(*children) - found if children else set()
            found |= new
            pending += new
        return found


def build_problem(graph: EGraph, model: CostModel, banned: Set[tuple[int, Node]]) -> Problem:
    """What the target cannot run is left out, unless the input has it: then it is the last resort."""
    candidates: dict[int, list[Candidate]] = {}
    pending, banned = list(graph.roots), banned | model.unplaceable | model.disturbing
    while pending:
        if (index := pending.pop()) in candidates:
            continue
        found = candidates[index] = []
        for node in graph.classes[index].nodes:
            cost = model.cost(index, node)
            if (index, node) in graph.originals:
                runs = cost < math.inf
                found.append(Candidate(node, cost + _KEPT) if runs else Candidate(node, 0, Rank.UNRUNNABLE))
            elif cost < math.inf and node.head != BRANCH and (index, node) not in banned:
                found.append(Candidate(node, cost + _NEW))
        found[:] = [candidate for candidate in found if index not in candidate.node.earlier]
        pending += [child for candidate in found for child in candidate.node.children]
    return Problem(candidates, graph.roots)


def tie_break(graph: EGraph, index: int, node: Node) -> float:
    return _KEPT if (index, node) in graph.originals else _NEW


def repriced(problem: Problem, graph: EGraph, cost: Callable[[int, Node], float]) -> Problem:
    def again(index: int, old: Candidate) -> Candidate:
        new = cost(index, old.node)
        return (
            old if new == math.inf else Candidate(old.node, new + tie_break(graph, index, old.node), old.rank)
        )

    candidates = {index: [again(index, c) for c in found] for index, found in problem.candidates.items()}
    return Problem(candidates, problem.roots)


def needed(choice: Choice, roots: Iterable[int]) -> Choice:
    """The part of a choice that the roots depend on."""
    found: Choice = {}
    pending = list(roots)
    while pending:
        if (index := pending.pop()) not in found:
            found[index] = choice[index]
            pending += choice[index].children
    return found
