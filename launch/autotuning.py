"""Tell the launches that an autotuner makes for itself from the program's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Timing:
    """An autotuner's timing of one configuration."""

    could_be_stock: bool = False
    """Whether the rules changed its binary, and stock's is safe to compile and to run."""


_timing: ContextVar[Timing | None] = ContextVar("egg_triton_autotuning", default=None)
current_timing = _timing.get


@contextmanager
def autotuning() -> Iterator[Timing]:
    token = _timing.set(own := Timing())
    try:
        yield own
    finally:
        _timing.reset(token)
