"""Exact extraction of DAG cost by integer programming, on each part of the graph that has a real choice."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from functools import partial
from graphlib import CycleError, TopologicalSorter

from egg_triton.extract.solve.problem import Candidate, Problem, Rank, needed
from egg_triton.ir.terms import Choice

# Limits are counts, never seconds, so that results repeat. Past one, the greedy choice stands.
MOST_CANDIDATES, _MOST_BRANCHES, _MOST_ROUNDS = 2000, 200, 20
_MOST_FRACTIONS, _MOST_WITH_FRACTIONS = 150, 1500

type Cycle = tuple[int, ...]
type Solved = dict[Hashable, Choice]
"""The parts that were solved before. Most are the same from one choice of an e-graph to the next."""


def improve(problem: Problem, start: Choice, solved: Solved | None = None) -> Choice:
    """`problem` and `start` are what `greedy` returned. Cycles are forbidden only once they turn up."""
    candidates = {
        index: [c for c in found if c.rank == Rank.WANTED or c.node == start[index]]
        for index, found in problem.candidates.items()
    }
    problem = Problem(candidates, problem.roots)
    certain = problem.certain
    cycles = _short_cycles(problem)
    solved = {} if solved is None else solved
    first = {index: node for each in reversed(solved.values()) for index, node in each.items()}
    for _ in range(_MOST_ROUNDS):
        choice = dict(start)
        for part, cuts in _parts(problem, certain, cycles):
            key = (*((index, index in certain, *candidates[index]) for index in part), *cuts)
            if key not in solved:
                solved[key] = _solve({index: candidates[index] for index in part}, certain, cuts, first)
            choice |= solved[key]
        choice = needed(choice, problem.roots)
        if not (found := _cycles(choice)):
            return choice
        cycles += found
    return needed(start, problem.roots)


def _short_cycles(problem: Problem) -> list[Cycle]:
    """Two e-classes that are each other's transpose are common enough to forbid from the start."""
    edges = {
        (at, child) for at, found in problem.candidates.items() for c in found for child in c.node.earlier
    }
    return sorted((a, b) for a, b in edges if a < b and (b, a) in edges)


def _cycles(choice: Choice) -> list[Cycle]:
    edges = {index: node.earlier for index, node in choice.items()}
    found: list[Cycle] = []
    while len(found) < _MOST_ROUNDS:
        try:
            TopologicalSorter(edges).prepare()
            break
        except CycleError as error:
            found.append(tuple(reversed(error.args[1][1:])))
            edges.update(dict.fromkeys(found[-1], ()))
    return found


def _parts(problem: Problem, certain: set[int], cycles: list[Cycle]) -> list[tuple[list[int], list[Cycle]]]:
    """Choices touch only through an e-class that one program needs and another does not, or a cycle."""
    leader = {index: index for index in problem.candidates}

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = index = leader[leader[index]]
        return index

    def join(members: Iterable[int]) -> None:
        first, *others = map(find, members)
        for other in others:
            leader[find(other)] = find(first)

    for index, found in problem.candidates.items():
        join([index, *(child for c in found for child in c.node.children if child not in certain)])
    for cycle in cycles:
        join(cycle)
    members: dict[int, list[int]] = defaultdict(list)
    cuts: dict[int, list[Cycle]] = defaultdict(list)
    for index in problem.candidates:
        members[find(index)].append(index)
    for cycle in cycles:
        cuts[find(cycle[0])].append(cycle)
    sizes = {key: sum(len(problem.candidates[index]) for index in part) for key, part in members.items()}
    return [(part, cuts[key]) for key, part in members.items() if len(part) < sizes[key] <= MOST_CANDIDATES]


def _solve(
    part: dict[int, list[Candidate]], certain: set[int], cycles: list[Cycle], before: Choice
) -> Choice:
    if len(part) == 1:
        return {index: min(found, key=lambda candidate: candidate.cost).node for index, found in part.items()}
    columns = [(index, candidate) for index, found in part.items() for candidate in found]
    of_class: dict[int, list[int]] = defaultdict(list)
    using: dict[tuple[int, int], list[int]] = defaultdict(list)
    for column, (index, candidate) in enumerate(columns):
        of_class[index].append(column)
        for child in dict.fromkeys(candidate.node.children):
            if child not in certain and child != index:
                using[index, child].append(column)

    rows = [(float(index in certain), 1.0, dict.fromkeys(found, 1.0)) for index, found in of_class.items()]
    for (_, child), users in using.items():
        rows.append((0.0, 1.0, dict.fromkeys(of_class[child], 1.0) | dict.fromkeys(users, -1.0)))
    for cycle in cycles:
        edges = zip(cycle, (*cycle[1:], cycle[0]), strict=True)
        along = [at for a, b in edges for at in of_class[a] if b in columns[at][1].node.earlier]
        rows.append((0.0, len(cycle) - 1.0, dict.fromkeys(along, 1.0)))
    kept = {index for index, candidate in columns if before.get(index) == candidate.node}
    lost = {at for at, (index, each) in enumerate(columns) if index in kept and before[index] != each.node}
    taken = _apart(partial(_binary_minimum, [candidate.cost for _, candidate in columns], rows, lost))
    return {columns[column][0]: columns[column][1].node for column in taken}


def _apart(solve: Callable[[], list[int]]) -> list[int]:
    """HiGHS keeps a pool of workers for each thread that calls it, and a forked child waits for ever for the
    pool that it inherits. A thread of our own has no part in the pool of the user's own calls."""
    result = Future[list[int]]()

    def run() -> None:
        try:
            result.set_result(solve())
        except BaseException as error:
            result.set_exception(error)

    try:
        (thread := threading.Thread(target=run)).start()
    except RuntimeError:
        # Python is shutting down, and starts no more threads.
        return solve()
    thread.join()
    return result.result()


def _binary_minimum(
    costs: list[float], rows: list[tuple[float, float, dict[int, float]]], lost: set[int]
) -> list[int]:
    """The columns that are 1 at the least cost, or none if no solution was found within the limit."""
    import highspy  # Slow to import, and most kernels have no choice to make.

    model = highspy.HighsLp()
    model.num_col_, model.num_row_ = len(costs), len(rows)
    model.col_cost_, model.col_lower_, model.col_upper_ = costs, [0.0] * len(costs), [1.0] * len(costs)
    model.row_lower_, model.row_upper_ = [row[0] for row in rows], [row[1] for row in rows]
    starts = [0]
    for *_, entries in rows:
        starts.append(starts[-1] + len(entries))
    matrix = model.a_matrix_
    matrix.format_, matrix.start_ = highspy.MatrixFormat.kRowwise, starts
    matrix.index_ = [column for *_, entries in rows for column in entries]
    matrix.value_ = [value for *_, entries in rows for value in entries.values()]
    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "mip_max_nodes": _MOST_BRANCHES}
    for name, value in (options | {"mip_heuristic_run_feasibility_jump": False}).items():
        solver.setOptionValue(name, value)
    solver.passModel(model)
    # First without asking for whole numbers, which is quick and often gives them.
    solver.run()
    if fractions := [at for at, x in enumerate(solver.getSolution().col_value) if 1e-6 < x < 1 - 1e-6]:
        if len(fractions) > _MOST_FRACTIONS and len(costs) > _MOST_WITH_FRACTIONS:
            return []
        for column in range(len(costs)):
            solver.changeColIntegrality(column, highspy.HighsVarType.kInteger)
        # With many fractions the search takes seconds, so what lost such a search before is not tried again.
        for column in lost.intersection(fractions) if len(fractions) > _MOST_FRACTIONS else ():
            solver.changeColBounds(column, 0.0, 0.0)
        solver.run()
    solution = solver.getSolution()
    return [column for column, x in enumerate(solution.col_value) if x > 0.5] if solution.value_valid else []
