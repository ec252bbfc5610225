"""The few best distinct programs of one e-graph, told apart by the rules that build them."""

import heapq
from collections.abc import Set
from dataclasses import dataclass, replace

from egg_triton.extract.cost.model import CostModel
from egg_triton.extract.extraction import choose, unconstrained
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.terms import Choice


@dataclass(frozen=True)
class Variant:
    constraints: Constraints
    """Extracting with this gives the variant again."""
    rules: frozenset[str]
    """Those that it takes, of the rules that have a rival."""
    choice: Choice
    cost: float


def variants(
    model: CostModel,
    base: Constraints,
    rules: Set[str],
    limit: int,
    *,
    broad: bool = False,
    one_rule: bool = False,
) -> list[Variant]:
    """Cheapest first, starting with `base`'s own program. Only `rules` are varied, one at a time.

    With `broad`, all that differ from the first in one rule come next, however dear they are. With
    `one_rule`, those are all.
    """
    graph = model.graph
    _, problem = unconstrained(model)
    contested = {
        rule
        for index, rivals in problem.candidates.items()
        for candidate in rivals
        for rule in graph.built_by.get((index, candidate.node), ())
        if len(rivals) > 1 and rule in rules
    }
    found: list[Variant] = []
    seen: set[frozenset[str]] = set()
    heap: list[tuple[bool, float, int, Variant]] = []

    def offer(constraints: Constraints) -> None:
        choice = choose(model, constraints)
        new = (item for item in choice.items() if item not in graph.originals)
        used = frozenset(
            contested.intersection(rule for item in new for rule in graph.built_by.get(item, ()))
        )
        if used not in seen:
            seen.add(used)
            cost = model.estimate(choice)
            heapq.heappush(
                heap, (broad and len(found) > 1, cost, len(seen), Variant(constraints, used, choice, cost))
            )

    offer(base)
    while heap:
        found.append(best := heapq.heappop(heap)[-1])
        if len(found) >= limit:
            break
        if one_rule and len(found) > 1:
            continue
        forced, avoided = best.constraints.forced, best.constraints.avoided
        for rule in sorted(contested - forced - avoided):
            if rule in best.rules:
                offer(replace(best.constraints, avoided=avoided | {rule}))
            else:
                offer(replace(best.constraints, forced=forced | {rule}))
    return found
