"""Steer extraction to the nodes that certain rules built, whatever they cost."""

from collections import defaultdict
from dataclasses import dataclass, replace

from egg_triton.extract.problem import Candidate, Problem, Rank
from egg_triton.ir.terms import CARRIED, FINAL, EGraph


@dataclass(frozen=True)
class Steering:
    """Rules, by name."""

    forced: frozenset[str] = frozenset()
    reference: frozenset[str] = frozenset()
    """Those that make up a forced rule set's own form. A forced rule comes before them."""
    avoided: frozenset[str] = frozenset()
    """Those taken only where nothing else will do."""

    def __bool__(self) -> bool:
        return bool(self.forced or self.reference or self.avoided)


def steer(problem: Problem, graph: EGraph, steering: Steering) -> Problem:
    """In each e-class, set aside all but the candidates that go furthest towards what is forced."""
    avoided = steering.avoided - steering.forced
    built = [(index, rule) for (index, _), rules in graph.built_by.items() for rule in rules]
    introduced = [item for item in graph.introduced_by.items() if item[1] in avoided]
    # What a loop's body is forced to do is no reason to rewrite the loop.
    reached = _spread(problem, graph, [item for item in built if item[1] in steering.forced], loops=False)
    tainted = _spread(problem, graph, introduced, loops=True)

    def score(index: int, candidate: Candidate) -> tuple[int, ...]:
        key = (index, candidate.node)
        rules = set(graph.built_by.get(key, ()))
        bypassing = set(graph.bypassed_by.get(key, ()))
        below = [reached[child] for child in candidate.node.children]
        return (
            candidate.rank != Rank.UNRUNNABLE,
            bypassing.isdisjoint(steering.forced | steering.reference),
            len((rules & steering.forced).union(*below)),
            len(rules & steering.forced),
            not any(tainted[child] for child in candidate.node.children),
            key in graph.originals or not rules & avoided or bool(rules & steering.reference),
            bool(rules & steering.reference),
        )

    candidates = {}
    for index, found in problem.candidates.items():
        scores = [score(index, candidate) for candidate in found]
        candidates[index] = [
            candidate if own == max(scores) else replace(candidate, rank=max(candidate.rank, Rank.SET_ASIDE))
            for candidate, own in zip(found, scores, strict=True)
        ]
    return Problem(candidates, problem.roots)


def _spread(problem: Problem, graph: EGraph, marks: list[tuple[int, str]], *, loops: bool) -> dict[int, set[str]]:
    """For each e-class that the input does not have, the marks on those that using it could bring in."""
    new = {index for index in problem.candidates if not graph.classes[index].values}
    users: dict[int, list[int]] = defaultdict(list)
    for index in new:
        for candidate in problem.candidates[index]:
            for child in candidate.node.children if loops or candidate.node.head not in (CARRIED, FINAL) else ():
                users[child].append(index)
    pending = [mark for mark in marks if mark[0] in new]
    reached: dict[int, set[str]] = defaultdict(set)
    while pending:
        index, rule = pending.pop()
        if rule not in reached[index]:
            reached[index].add(rule)
            pending += [(user, rule) for user in users[index]]
    return reached
