"""When an estimated gain is larger than the estimate's own error."""

from egg_triton.extract.cost.machine import Usage
from egg_triton.extract.cost.nodes import CYCLES
from egg_triton.extract.targets.target import Target

_PRICE_ERROR, _UNFITTED_PRICE_ERROR = 0.1, 0.25
"""How far off a price may be. It matters only for the amounts in which two programs differ."""
_UNEXPLAINED = 0.03
"""The share of a kernel's time that moves, either way, whenever Triton lays it out anew."""


def is_clearly_better(target: Target, new: Usage, old: Usage) -> bool:
    prices = target.costs | {CYCLES: 1.0}
    changes = [prices.get(key, 0.0) * (old.get(key, 0.0) - new.get(key, 0.0)) for key in sorted({*new, *old})]
    whole = sum(prices.get(key, 0.0) * amount for key, amount in old.items())
    error = _PRICE_ERROR if target.calibrated else _UNFITTED_PRICE_ERROR
    return sum(changes) > error * sum(map(abs, changes)) + _UNEXPLAINED * whole
