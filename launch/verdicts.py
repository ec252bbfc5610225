"""What measuring a kernel can find. These need no torch."""

from dataclasses import dataclass

from egg_triton.driver.settings import Settings

NOISE = 1.02
"""Times that are closer than this ratio count as equal."""
_FAST_MATH = 1e-4


class Declined(Exception):
    """The kernel cannot be measured on this launch. The message says why."""

    def __init__(self, reason: str, *, for_now: bool = False) -> None:
        super().__init__(reason)
        self.for_now = for_now
        """Whether a later launch may do better."""


class CardLost(RuntimeError):
    """A binary faulted, after which the process can no longer use its GPU."""


@dataclass(frozen=True)
class Distance:
    """How far an output is from its reference."""

    norm: float
    """Relative, in the Frobenius norm."""
    peak: float
    """The largest difference over the largest element, which shows a few wrong elements among many."""
    is_empty: bool = False
    """Whether the reference holds only zeros and NaNs, which a wrong binary gives too."""


def admitted_error(settings: Settings) -> float:
    """The relative error that the user allows beyond rounding."""
    return (settings.tolerance.max_error or 0.0) + _FAST_MATH * settings.fast_math
