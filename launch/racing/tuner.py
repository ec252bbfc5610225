"""What the plug-in calls for each kernel that may have a winner, or is to get one."""

import math
from dataclasses import dataclass, replace
from typing import Any

from egg_triton.ir.errors import InputError
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.switch import activation_for

DEFAULT_BUDGET = 15.0


@dataclass(frozen=True)
class Tuner:
    budget: float | None
    """Seconds for a race, or None to use only the winners that the record has."""
    kernels: frozenset[str]
    """The names of those that it has winners for."""

    def wants(self, name: str) -> bool:
        return self.budget is not None or name in self.kernels

    def adopt(self, kernel: Any, activation: Activation) -> None:
        from egg_triton.launch.dispatch import adopt

        adopt(kernel, activation)


def activation_of(*, tune: bool = False, tune_budget: float | None = None, **options: Any) -> Activation:
    """`enable`'s arguments, checked. Triton is not imported."""
    budget = tune_budget
    if budget is not None and not (isinstance(budget, int | float) and 0 < budget < math.inf):
        raise InputError(f"--tune-budget {budget!r}: expected a number of seconds above zero")
    if budget is not None and not tune:
        raise InputError("--tune-budget is for --tune")
    activation = activation_for(adds_to_record=tune, **options)
    kernels = frozenset(each.kernel for classes in activation.launches.values() for each in classes.values())
    if not tune and not kernels:
        return activation
    return replace(activation, tuner=Tuner((budget or DEFAULT_BUDGET) if tune else None, kernels))
