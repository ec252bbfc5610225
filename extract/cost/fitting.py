"""Fit a target's costs to timings, and judge how well a set of costs picks the fastest variant."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from egg_triton.extract.cost.model import Usage

NEAR = 1.02
"""Timings repeat to about this ratio, so a pick this close to the fastest counts as the fastest."""
_PULL = 0.05
"""What moving a cost by its own size must gain, in relative error summed over the samples."""
_FLOOR, _SCALE, _CLEAR_LOSS = 0.4, 0.05, 0.1


@dataclass(frozen=True)
class Sample:
    """One variant of one kernel, timed."""

    problem: str
    group: int
    """Variants of the same problem on the same tile share this number."""
    rules: tuple[str, ...]
    usage: Usage
    ms: float
    cycles: float
    """Of one multiprocessor, for each program."""
    held_out: bool


@dataclass(frozen=True)
class Score:
    groups: int
    fastest: int
    """In how many groups the cheapest variant was the fastest."""
    mean_loss: float
    worst_loss: float
    """The time of the cheapest variant over that of the fastest."""


def _groups(samples: Sequence[Sample]) -> list[list[Sample]]:
    found: dict[int, list[Sample]] = defaultdict(list)
    for each in samples:
        found[each.group].append(each)
    return [group for group in found.values() if len(group) > 1]


def _estimate(sample: Sample, costs: Mapping[str, float]) -> float:
    return sum(costs.get(key, 0.0) * amount for key, amount in sample.usage.items())


def score(samples: Sequence[Sample], costs: Mapping[str, float]) -> Score:
    losses = [
        min(group, key=lambda each: _estimate(each, costs)).ms / min(each.ms for each in group)
        for group in _groups(samples)
    ]
    mean = sum(losses) / len(losses) if losses else 1.0
    return Score(len(losses), sum(loss <= NEAR for loss in losses), mean, max(losses, default=1.0))


def fit(samples: Sequence[Sample], prior: Mapping[str, float]) -> dict[str, float]:
    """The costs that some variants differ in, fitted to each variant's time over its group's fastest.

    Loads and stores are the same in every variant, so only differences are fitted. What counts most is that
    no slower variant looks cheaper than the fastest; the sizes of the gaps only set the scale.
    """
    import highspy

    groups = _groups(samples)
    pairs = [(min(group, key=lambda each: each.ms), each) for group in groups for each in group]
    differences = [
        {key: gap for key in prior if abs(gap := each.usage.get(key, 0) - best.usage.get(key, 0)) > 1e-6}
        for best, each in pairs
    ]
    quickest: dict[str, float] = {}
    for each in samples:
        quickest[each.problem] = min(each.ms, quickest.get(each.problem, each.ms))

    def weight(group: list[Sample]) -> float:
        """Tiles that nobody would choose matter less."""
        return (quickest[group[0].problem] / min(each.ms for each in group)) ** 2

    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    solver.silent()
    units = {key: prior[key] or 1e-3 for key in prior if any(key in row for row in differences)}
    factors = {key: solver.addVariable(lb=_FLOOR if prior[key] else 0) for key in units}

    def penalise(expression: highspy.highs.highs_linear_expression, weight: float) -> None:
        size = solver.addVariable(obj=weight)
        solver.addConstrs(expression - size <= 0, expression + size >= 0)

    for key, factor in factors.items():
        penalise(factor - prior[key] / units[key], _PULL)
    regrets = {group[0].group: solver.addVariable(obj=weight(group)) for group in groups}
    for (best, each), row in zip(pairs, differences, strict=True):
        if row:
            estimate = solver.qsum(
                factors[key] * (units[key] * gap / best.cycles) for key, gap in row.items()
            )
            loss = each.cycles / best.cycles - 1
            solver.addConstr(regrets[each.group] + estimate >= min(loss, _CLEAR_LOSS))
            penalise(estimate - loss, _SCALE * weight([best]) / (1 + loss))
    solver.run()
    return {key: float(f"{solver.val(factor) * units[key]:.3g}") for key, factor in factors.items()}
