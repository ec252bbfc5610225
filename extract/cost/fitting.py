"""Fit a target's costs to timings, and judge how well a set of costs picks the fastest variant."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from egg_triton.extract.cost.model import Usage

NEAR = 1.02
"""Timings repeat to about this ratio, so a pick this close to the fastest counts as the fastest."""
_PULL = 0.04
"""How much moving a cost by a factor of e must take off the sum of squared errors."""
_NOISE = 0.05
"""Errors larger than this count by their size, not by its square."""
_FURTHEST = 4
"""No cost moves by more than this factor. Further, it would stand in for something that the model lacks."""
_UNIT, _STEPS = 1e-3, 60
_GIVEN = ("dot_f64", "dot_f32", "dot_tf32", "dot_16bit", "dot_8bit", "dot_scaled", "shared_overflow")
"""The matrix rates come from a data sheet, and set the scale. An overflow cannot be timed."""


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
    """The costs that make the estimates of each group's variants stand to each other as their times do.

    This is least squares on logarithms, by Gauss-Newton steps. Outliers count less, and so do slow variants,
    which nobody would choose. A cost that the samples say little about stays near its prior.
    """
    groups = _groups(samples)
    keys = [key for key in prior if key not in _GIVEN and any(_differ(group, key) for group in groups)]
    if not keys:
        return {}
    flat = [each for group in groups for each in group]
    group_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    start = np.array([prior[key] or _UNIT for key in keys])
    amounts = np.array([[each.usage.get(key, 0.0) for key in keys] for each in flat])
    fixed = np.array([_estimate(each, {k: v for k, v in prior.items() if k not in keys}) for each in flat])
    times = np.log([each.ms for each in flat])
    fastest = np.log([min(each.ms for each in group) for group in groups])[group_of]
    weights = worth = 1 / (1 + 2 * (times - fastest))

    def centred(rows: NDArray[np.float64]) -> NDArray[np.float64]:
        sums = np.zeros((len(groups), rows.shape[1]))
        np.add.at(sums, group_of, rows * weights[:, None])
        return np.asarray(rows - (sums / np.bincount(group_of, weights)[:, None])[group_of])

    moved = np.zeros(len(keys))
    for _ in range(_STEPS):
        parts = amounts * start * np.exp(moved)
        estimates = (parts.sum(axis=1) + fixed)[:, None]
        errors, slopes = centred(times[:, None] - np.log(estimates))[:, 0], centred(parts / estimates)
        weights = worth / np.hypot(1, errors / _NOISE)
        curvature = slopes.T @ (slopes * weights[:, None]) + _PULL * np.eye(len(keys))
        moved += np.linalg.solve(curvature, slopes.T @ (weights * errors) - _PULL * moved) / 2
        moved = moved.clip(-np.log(_FURTHEST), np.log(_FURTHEST))
    return {key: float(f"{cost:.3g}") for key, cost in zip(keys, start * np.exp(moved), strict=True)}


def _differ(group: Sequence[Sample], key: str) -> bool:
    return len({round(each.usage.get(key, 0.0), 6) for each in group}) > 1
