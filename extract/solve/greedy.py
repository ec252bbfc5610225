"""Greedy extraction: settle the cheapest e-class first, as Dijkstra's algorithm does. It makes no cycle."""

import heapq
from collections import defaultdict
from itertools import count

from egg_triton.extract.solve.problem import Candidate, Problem
from egg_triton.ir.terms import Choice

_LARGEST = 1e300


def greedy(problem: Problem) -> tuple[Choice, Problem]:
    """A node for every e-class that can have one, and the problem without the candidates that cannot work."""
    while True:
        choice = _settle(problem)
        possible = {
            index: [c for c in problem.candidates[index] if all(child in choice for child in c.node.children)]
            for index in choice
        }
        problem = Problem(possible, problem.roots)
        # A carried value is settled before its `next`, which may then turn out to have no node.
        if all(child in choice for node in choice.values() for child in node.children):
            return choice, problem


def _settle(problem: Problem) -> Choice:
    """What every program needs is paid for once: it delays its users, but is not summed into their costs."""
    certain = problem.certain
    choice: Choice = {}
    delay: dict[int, float] = {}
    own: dict[int, float] = {}
    heap: list[tuple[int, float, int, float, int, Candidate]] = []
    waiting: dict[int, list[tuple[int, Candidate]]] = defaultdict(list)
    serial = count()

    def offer(index: int, candidate: Candidate) -> None:
        children = dict.fromkeys(candidate.node.earlier)
        if missing := [child for child in children if child not in choice]:
            waiting[missing[0]].append((index, candidate))
            return
        start = max((delay[child] for child in children), default=0.0)
        cost = min(candidate.cost + sum(own[child] for child in children), _LARGEST)
        heapq.heappush(heap, (candidate.rank, start + cost, next(serial), cost, index, candidate))

    for index, candidates in problem.candidates.items():
        for candidate in candidates:
            offer(index, candidate)
    while heap:
        _, total, _, cost, index, candidate = heapq.heappop(heap)
        if index not in choice:
            choice[index] = candidate.node
            delay[index], own[index] = (total, 0.0) if index in certain else (total - cost, cost)
            for user in waiting.pop(index, ()):
                offer(*user)
    return choice
