"""What the runs of an exploration say: which orders tie, and which to take."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

from egg_triton.workbench.explore.exploring import Exploration, Run

_TIE = 0.001
"""Costs that differ by less than this share are as good as each other."""

type Order = Sequence[str]


def grouped(runs: Sequence[Run]) -> list[list[Run]]:
    """Each run alone, but the orders that give one program together."""
    groups: dict[object, list[Run]] = {}
    for at, run in enumerate(runs):
        groups.setdefault(run.program if run.kind == "order" else at, []).append(run)
    return [*groups.values()]


def conclusion(found: Exploration) -> str:
    costs = {
        tuple(run.options[1].split(",")): found.programs[run.program].cost
        for run in found.runs
        if run.kind == "order"
    }
    if not costs:
        return "No rule set changes this module, so there is no order to choose."
    least, saturated = min(costs.values()), found.programs[found.runs[0].program].cost
    best = [order for order, cost in costs.items() if cost <= least * (1 + _TIE)]
    return " ".join([_advice(best, costs), *_beside_saturation(least, saturated)])


def _advice(best: Sequence[Order], costs: dict[tuple[str, ...], float]) -> str:
    if len(best[0]) == 1:
        return f"Only {best[0][0]} changes this module, so the order does not matter."
    if len(best) == len(costs):
        return "Every order costs the same, so the order does not matter."
    pairs = [pair for pair in permutations(best[0], 2) if all(_keeps(order, [pair]) for order in best)]
    if sum(_keeps(order, pairs) for order in costs) > len(best):
        pairs = _enough(best, [order for order in costs if order not in best])
    direct = [(a, b) for a, b in pairs if not any((a, x) in pairs and (x, b) in pairs for x in best[0])]
    worst = max(costs.values()) / (min(costs.values()) or 1) - 1
    price = f"costs {worst:.1%} more" if worst < math.inf else "gives a program that cannot run"
    return f"Run {', and '.join(f'{a} before {b}' for a, b in direct)}; the worst order {price}."


def _enough(best: Sequence[Order], worse: Sequence[Order]) -> list[tuple[str, str]]:
    """Where the best orders have too little in common: as little of one as rules out the worse ones."""
    pairs = [pair for pair in permutations(best[0], 2) if _keeps(best[0], [pair])]
    for pair in [*pairs]:
        fewer = [each for each in pairs if each != pair]
        pairs = pairs if any(_keeps(order, fewer) for order in worse) else fewer
    return pairs


def _keeps(order: Order, pairs: Sequence[tuple[str, str]]) -> bool:
    return all(order.index(first) < order.index(second) for first, second in pairs)


def _beside_saturation(least: float, saturated: float) -> Iterator[str]:
    if not 0 < saturated < math.inf:
        return
    if least == math.inf:
        yield "Only saturation gives a program that can run."
    elif abs(change := least / saturated - 1) <= _TIE:
        yield "Saturation, the default, does as well as the best order."
    else:
        side = "more" if change > 0 else "less"
        yield f"The best order costs {abs(change):.1%} {side} than saturation, the default."
