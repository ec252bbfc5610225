"""The one check of a binary's numbers, against another binary's or against expected tensors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from egg_triton.ir.errors import InputError
from egg_triton.launch.device import Bench
from egg_triton.launch.effects import Effects
from egg_triton.launch.launches import Declined, Distance

type Run = dict[str, Distance]

RUNS = 3
OTHER_BITS = "its low bits differ from stock's"
_PEAK = 4
"""How much further than the whole an output's worst element may be."""
_SPREAD, _WIDEST_SPREAD = 4, 1e-2
_WORSE_THAN_BEST = 1.1
_ROUNDED_OTHERWISE = 1 / 16
"""A sum that changes in its last bits rounds to another narrow value only now and then."""
_REORDERED = 2.0**-12
"""Tensor cores truncate each addition, so a long sum drifts further than its parts do."""
_TIPPED = 1e-3
"""The share of integers that such a sum may tip."""


@dataclass(frozen=True)
class Standard:
    """What a binary's numbers are held to."""

    max_error: float = 0.0
    """What the user admits beyond rounding."""
    is_bitwise: bool = False
    expected: Mapping[str, Any] | None = None
    tolerance: float | None = None
    is_fast_math: bool = False

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise InputError(f"--tolerance {self.tolerance}: expected a relative error of zero or more")


class Check:
    """It holds for as long as the bench keeps its data and this reference."""

    def __init__(self, bench: Bench, reference: Any, effects: Effects, standard: Standard) -> None:
        self._bench, self._effects, self._standard = bench, effects, standard
        self._best: dict[str, float] = {}
        """Each output's least error so far. Against expected tensors, it is what the arithmetic costs."""
        bench.keep_reference(reference, standard.expected)
        runs = self.runs(reference, RUNS - 1)
        self.is_telling = not all(distance.is_empty for distance in runs[0].values())
        self._spread = {
            name: 0.0 if standard.expected else max(r[name].norm for r in runs) for name in runs[0]
        }
        if max(self._spread.values(), default=0) > _WIDEST_SPREAD:
            raise Declined("its own results differ from run to run, so no other binary's can be checked")
        self._is_steady = not effects.updated and not any(self._spread.values()) and runs[0] == runs[-1]
        self._rounding = {name: bench.rounding(name) for name in runs[0]}

    def runs(self, kernel: Any, count: int = RUNS) -> list[Run]:
        runs = [self._bench.distances(kernel) for _ in range(count)]
        self._best = {name: min(self._best.get(name, math.inf), each.norm) for name, each in runs[0].items()}
        return runs

    def fault(self, runs: list[Run], *, splits_sums: bool = False) -> str:
        """What is wrong with those results, or ""."""
        for name, distance in (item for run in runs for item in run.items()):
            if not self._admits(name, distance, _REORDERED * splits_sums):
                if self._rounding[name] is None:
                    return f"wrong: {distance.norm:.2%} of {name} differs"
                return f"wrong: {name} is off by {distance.norm:.1e}, and by {distance.peak:.1e} at worst"
        # A hazard's harm can be far smaller than rounding, on the day.
        if self._is_steady and any(run != runs[0] for run in runs):
            return "wrong: its results differ from run to run"
        has_other_bits = not all(each.has_same_bits for run in runs for each in run.values())
        return OTHER_BITS * (self._standard.is_bitwise and has_other_bits)

    def _admits(self, name: str, distance: Distance, reordered: float) -> bool:
        standard, effects, rounding = self._standard, self._effects, self._rounding[name]
        if standard.tolerance is not None:
            return distance.norm <= standard.tolerance
        bound = _SPREAD * self._spread[name] + (
            _WORSE_THAN_BEST * self._best[name] if standard.expected else 0
        )
        if rounding is None:
            return distance.norm <= bound + _TIPPED * (effects.decides_by_sums or standard.max_error > 0)
        bound += rounding + standard.max_error + effects.rounds_sums * _ROUNDED_OTHERWISE
        bound += effects.rounds_operands * standard.is_fast_math + reordered
        is_even = bool(standard.expected) or distance.peak <= _PEAK * bound + effects.rounds_sums
        return distance.norm <= bound < math.inf and is_even
