"""Steer extraction to the nodes that certain rules built, whatever they cost."""

from collections import defaultdict
from dataclasses import dataclass, replace

from egg_triton.extract.solve.problem import Candidate, Problem, Rank
from egg_triton.ir.terms import FINAL, EGraph, Node


@dataclass(frozen=True)
class Constraints:
    """Rules, by name."""

    forced: frozenset[str] = frozenset()
    reference: frozenset[str] = frozenset()
    """Those that make up a forced rule set's own form. A forced rule comes before them."""
    avoided: frozenset[str] = frozenset()
    """Those taken only where nothing else will do."""

    def __bool__(self) -> bool:
        return bool(self.forced or self.reference or self.avoided)


def constrain(problem: Problem, graph: EGraph, constraints: Constraints) -> Problem:
    """In each e-class, set aside all but the candidates that go furthest towards what is forced."""
    avoided = constraints.avoided - constraints.forced
    built = [(index, rule) for (index, _), rules in graph.built_by.items() for rule in rules]
    introduced = [item for item in graph.introduced_by.items() if item[1] in avoided]
    reached = _spread(problem, graph, [item for item in built if item[1] in constraints.forced])
    tainted = _spread(problem, graph, introduced)

    def brings(index: int, node: Node) -> set[str]:
        own = constraints.forced.intersection(graph.built_by.get((index, node), ()))
        return set(own).union(*(reached[child] for child in node.children))

    def score(index: int, candidate: Candidate) -> tuple[int, ...]:
        key = (index, candidate.node)
        rules = set(graph.built_by.get(key, ())) - {graph.introduced_by.get(index)}
        bypassing = set(graph.bypassed_by.get(key, ()))
        brought = brings(*key)
        if candidate.node.head == FINAL:
            # The input's loop brings in whatever its body is forced to take, just as a rewritten one does.
            body = candidate.node.children[1]
            brought.update(*(brings(body, each.node) for each in problem.candidates[body]))
        return (
            candidate.rank != Rank.UNRUNNABLE,
            bypassing.isdisjoint(constraints.forced | constraints.reference),
            len(brought),
            len(rules & constraints.forced),
            not any(tainted[child] for child in candidate.node.children),
            key in graph.originals or not rules & avoided,
            bool(rules & constraints.reference),
        )

    candidates = {}
    for index, found in problem.candidates.items():
        scores = [score(index, candidate) if len(found) > 1 else () for candidate in found]
        candidates[index] = [
            candidate if own == max(scores) else replace(candidate, rank=max(candidate.rank, Rank.SET_ASIDE))
            for candidate, own in zip(found, scores, strict=True)
        ]
    return Problem(candidates, problem.roots)


def _spread(problem: Problem, graph: EGraph, marks: list[tuple[int, str]]) -> dict[int, set[str]]:
    """For each e-class that the input does not have, the marks on those that using it could bring in."""
    new = {index for index in problem.candidates if not graph.classes[index].values}
    users: dict[int, list[int]] = defaultdict(list)
    for index in new:
        for candidate in problem.candidates[index]:
            for child in candidate.node.earlier:
                users[child].append(index)
    pending = [mark for mark in marks if mark[0] in new]
    reached: dict[int, set[str]] = defaultdict(set)
    while pending:
        index, rule = pending.pop()
        if rule not in reached[index]:
            reached[index].add(rule)
            pending += [(user, rule) for user in users[index]]
    return reached
