"""How a kernel's binary is to be chosen at its launches."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from egg_triton.backend.plans import digest
from egg_triton.driver.settings import Settings, names_in
from egg_triton.launch.check import Standard
from egg_triton.launch.launches import Launch

LEFT_OUT = "egg_triton_left_out"
"""Marks the metadata of a kernel that the user keeps as stock."""
_FAST_MATH = 1e-4


class Observer(Protocol):
    """It is told of every launch."""

    number: int
    """No two have the same."""

    def aside(self) -> AbstractContextManager[None]:
        """For work that is not the program's own."""

    def __call__(self, chooser: Any, sizes: tuple[int, ...], launch: Launch) -> Any:
        """The binary to launch."""


@dataclass(frozen=True)
class Policy:
    settings: Settings
    arguments: dict[str, Any] = field(default_factory=dict)
    """What `settings` was resolved from."""
    strict: bool = False
    verbose: bool = False
    record: Path | None = None
    trial: bool = True
    bitwise: bool = False
    budget: float | None = None
    """Seconds for tuning a kernel, or None to use only the winners that the record has."""
    observer: Observer | None = None
    regrid: bool = True
    """Whether tuning also tries recipes."""

    @property
    def standard(self) -> Standard:
        admitted = (self.settings.tolerance.max_error or 0.0) + _FAST_MATH * self.settings.fast_math
        return Standard(admitted, self.bitwise, is_fast_math=self.settings.fast_math)

    def aside(self) -> AbstractContextManager[None]:
        return self.observer.aside() if self.observer else nullcontext()

    @cached_property
    def choices(self) -> str:
        """Names what the user asked for, and nothing that an upgrade of egg-triton changes."""
        settings, given = self.settings, self.arguments
        is_file = os.fspath(given.get("target", "")).lower().endswith(".toml")
        return digest(
            settings.target and (settings.target.costs if is_file else settings.target.name),
            [sorted(names_in(given[key])) if given.get(key) else None for key in ("rules", "force")],
            [each.text for each in settings.rule_sets if not each.is_builtin],
            [settings.tolerance.max_error, settings.tolerance.assume_range, settings.fast_math, self.bitwise],
            [given.get("max_nodes"), given.get("max_iterations")],
        )


type InForce = Callable[[], Policy | None]
