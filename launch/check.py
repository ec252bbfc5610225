"""Judge a rival: whether its numbers are right, and whether its lead is more than noise."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Any

from egg_triton.launch.racing.device import Bench
from egg_triton.launch.verdicts import NOISE, Declined

RUNS = 3
_PEAK = 4
"""How much further than the whole an output's worst element may be."""
_SPREAD, _WIDEST_SPREAD = 4, 1e-2
_CHANCE = 0.04


class Referee:
    def __init__(self, bench: Bench, reference: Any, allowance: float, has_atomics: bool) -> None:
        """`allowance` is the error that the user admits beyond rounding."""
        bench.keep_reference(reference)
        runs = [bench.distances(reference) for _ in range(RUNS)]
        if all(distance.is_empty for distance in runs[0].values()):
            reason = "it writes only zeros or NaNs, or nothing, so no rival's numbers can be checked"
            raise Declined(reason, for_now=True)
        spread = {name: max(run[name].norm for run in runs) for name in runs[0]}
        if max(spread.values()) > _WIDEST_SPREAD:
            raise Declined("its own results differ from run to run, so no rival's numbers can be checked")
        self._bench = bench
        self._bounds = {name: bench.rounding(name) + allowance + _SPREAD * spread[name] for name in spread}
        self._is_steady = not has_atomics and not any(spread.values())

    def fault(self, kernel: Any, count: int = RUNS) -> str:
        """What is wrong with its results over `count` runs, or ""."""
        runs = []
        for _ in range(count):
            runs.append(run := self._bench.distances(kernel))
            for name, distance in run.items():
                if not (distance.norm <= self._bounds[name] and distance.peak <= _PEAK * self._bounds[name]):
                    return f"wrong: {name} is off by {distance.norm:.1e}, and by {distance.peak:.1e} at worst"
        # A race in a binary can be far smaller than rounding, on the day.
        if self._is_steady and any(run != runs[0] for run in runs):
            return "wrong: its results differ from run to run"
        return ""


def is_clearly_faster(own: Sequence[float], other: Sequence[float]) -> bool:
    """From times taken in pairs: by more than the noise, and in more pairs than chance explains."""
    wins = sum(a < b for a, b in zip(own, other, strict=True))
    chance = sum(math.comb(len(own), count) for count in range(wins, len(own) + 1)) / 2 ** len(own)
    return bool(median(own) * NOISE <= median(other) and chance <= _CHANCE)
