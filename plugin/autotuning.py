"""Tell the launches that `@triton.autotune` makes for itself from the program's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Trial:
    """An autotuner's timing of one configuration."""

    ran_stock: bool = False
    """Whether no rule changed the binary that it timed."""


_trial: ContextVar[Trial | None] = ContextVar("egg_triton_trial", default=None)


def current_trial() -> Trial | None:
    return _trial.get()


@contextmanager
def trial() -> Iterator[Trial]:
    token = _trial.set(own := Trial())
    try:
        yield own
    finally:
        _trial.reset(token)
