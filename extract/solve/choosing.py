"""Choose a program: solve with each node priced alone, then judge by the whole program's estimate."""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

from egg_triton.extract.cost.margin import is_clearly_better
from egg_triton.extract.cost.model import CostModel
from egg_triton.extract.solve.checker import validate
from egg_triton.extract.solve.constraints import Constraints, constrain
from egg_triton.extract.solve.errors import exceeding
from egg_triton.extract.solve.greedy import greedy
from egg_triton.extract.solve.ilp import Solved, improve
from egg_triton.extract.solve.problem import (
    Candidate,
    Problem,
    Rank,
    build_problem,
    needed,
    repriced,
    tie_break,
)
from egg_triton.extract.solve.refusals import refused_forms
from egg_triton.ir.terms import FINAL, RELOADED, Choice, EGraph, Node

_MOST_TRIALS = 12
_LAID_OUT_ANEW = ("tt.dot", RELOADED)

_starts: WeakKeyDictionary[CostModel, tuple[Choice, Problem]] = WeakKeyDictionary()
_solved: WeakKeyDictionary[CostModel, Solved] = WeakKeyDictionary()


def unconstrained(model: CostModel) -> tuple[Choice, Problem]:
    """Every choice from one model starts here."""
    if model not in _starts:
        _starts[model] = greedy(build_problem(model.graph, model, frozenset()))
    return _starts[model]


def choose(
    model: CostModel, constraints: Constraints, banned: frozenset[tuple[int, Node]] = frozenset()
) -> Choice:
    while True:
        choice = _cheapest(model, constraints, banned)
        if not (refused := exceeding(model, choice) or refused_forms(model, choice)):
            return choice
        banned |= refused


def _cheapest(model: CostModel, constraints: Constraints, banned: frozenset[tuple[int, Node]]) -> Choice:
    graph = model.graph
    start, problem = greedy(build_problem(graph, model, banned)) if banned else unconstrained(model)
    if all(len(found) == 1 for found in problem.candidates.values()):
        return needed(start, graph.roots)
    if constraints:
        start, problem = greedy(constrain(problem, graph, constraints))
    choice = _without_doubtful_forms(model, problem, _solve(model, problem, start))
    is_changed = not graph.originals.issuperset(choice.items())
    if is_changed and not constraints and (written := _as_written(graph, problem)):
        choice = min(choice, written, key=_judge(model))
    validate(graph, choice)
    return choice


def _judge(model: CostModel) -> Callable[[Choice], float]:
    return lambda choice: (
        model.estimate(choice) + sum(tie_break(model.graph, *each) for each in choice.items())
    )


def _solve(model: CostModel, problem: Problem, start: Choice) -> Choice:
    """A node's cost assumes how its operands are made. Solve again if the choice made them otherwise."""
    solved = _solved.setdefault(model, {})
    solve = improve if model.is_exact else lambda problem, start, _: needed(start, problem.roots)
    first = solve(problem, start, solved)
    choices = [needed(start, problem.roots), first]
    if not model.graph.originals.issuperset(first.items()):
        again = repriced(problem, model.graph, model.costs_beside(start | first))
        if any(found != problem.candidates[at] for at, found in again.candidates.items() if len(found) > 1):
            start, again = greedy(again)
            choices.append(solve(again, start, solved))
    return first if all(each == first for each in choices) else min(choices, key=_judge(model))


def _without_doubtful_forms(model: CostModel, problem: Problem, choice: Choice) -> Choice:
    """A new form of a dot or a load stays only if its gain over the plain one exceeds the model's error."""
    settled: set[int] = set()
    for trials_left in reversed(range(_MOST_TRIALS)):
        doubted = {
            index: plain
            for index in _reformed(model.graph, choice)
            if index not in settled
            and (plain := _plain(model, index, problem.candidates[index]))
            and all(candidate.node != choice[index] for candidate in plain)
        }
        if not doubted:
            break
        # All at once first, as most kernels with many dots gain too little from any of them.
        is_one_by_one = 0 < trials_left < _MOST_TRIALS - 1
        pinned = dict(list(doubted.items())[: 1 if is_one_by_one else None])
        settled.update(pinned if len(pinned) == 1 else ())
        if any(candidate.node.head == FINAL for plain in pinned.values() for candidate in plain):
            # A loop that carries the new form no longer computes the input's dot at all.
            gone = (at for at in _dots(model.graph) if at in problem.candidates and at not in choice)
            pinned |= {at: _plain(model, at, problem.candidates[at]) for at in gone}
            if not all(pinned.values()):
                continue
        start, trial = greedy(replace(problem, candidates=problem.candidates | pinned))
        if all(root in start for root in problem.roots):
            rival = _solve(model, trial, start)
            if not is_clearly_better(model.target, model.usage_of(choice), model.usage_of(rival)):
                choice, problem = rival, trial
    return choice


def _dots(graph: EGraph) -> list[int]:
    return [graph.class_of[value] for value, node in graph.written.items() if node.head.startswith("tt.dot")]


def _reformed(graph: EGraph, choice: Choice) -> list[int]:
    """The input's values that now come from a new dot or a load of another shape."""

    def is_reformed(top: int) -> bool:
        pending, seen = [top], {top}
        while pending:
            node = choice[index := pending.pop()]
            # A load that only lost its mask is in the class of the input's own.
            if node.head in _LAID_OUT_ANEW and (index, node.head) != (top, RELOADED):
                return True
            new = [child for child in node.earlier if child not in seen]
            seen.update(new)
            pending += [child for child in new if not graph.classes[child].values]
        return False

    changed = (
        at for at, node in choice.items() if graph.classes[at].values and (at, node) not in graph.originals
    )
    return sorted(filter(is_reformed, changed))


def _plain(model: CostModel, index: int, candidates: list[Candidate]) -> list[Candidate]:
    """The input's own node, or what Triton would make of it. None if a constraint has set those aside."""
    graph = model.graph
    own = [c for c in candidates if (index, c.node) in graph.originals and c.rank != Rank.UNRUNNABLE]
    lowered = [c for c in candidates if model.is_reference(index, c.node)]
    return [candidate for candidate in own or lowered if candidate.rank == Rank.WANTED]


def _as_written(graph: EGraph, problem: Problem) -> Choice | None:
    """The input itself, if it can run: past the ILP's limits, the greedy choice can be dearer."""
    own = {
        index: [c for c in found if (index, c.node) in graph.originals and c.rank == Rank.WANTED]
        for index, found in problem.candidates.items()
    }
    choice, _ = greedy(Problem(own, problem.roots))
    return needed(choice, graph.roots) if all(root in choice for root in graph.roots) else None
