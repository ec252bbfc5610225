"""What trying binaries on a launch needs of a GPU."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from egg_triton.launch.effects import Effects
from egg_triton.launch.launches import Distance, Launch


class Bench(Protocol):
    """Copies of one launch's tensors, on which any binary may repeat it."""

    def keep_reference(self, kernel: Any, expected: Mapping[str, Any] | None) -> None:
        """Run it, and keep what it writes; or keep the expected tensors."""

    def distances(self, kernel: Any) -> dict[str, Distance]:
        """Run it, and compare each output with the reference."""

    def rounding(self, output: str) -> float | None:
        """The error that two right binaries may show between them. None for integers."""

    def make_up_data(self, which: str) -> bool:
        """Put random values in place of "constant" data, "all" data or "none". False if none are."""

    def time(self, kernels: Sequence[Any], runs: int) -> list[list[float]]:
        """Each one's milliseconds in each run. They take turns, as a GPU's clock drifts."""

    def survives(self, error: Exception) -> bool:
        """Whether the GPU can still be used. Raises `Declined` if the error was a lack of memory."""


class Device(Protocol):
    """`gpu.py` has the real one, and tests put a fake in its place."""

    def name(self) -> str: ...

    def why_busy(self, launch: Launch) -> str:
        """Why nothing may be tried just now, or ""."""

    def bench(self, launch: Launch, effects: Effects) -> AbstractContextManager[Bench]:
        """May raise `Declined`."""

    def processors(self) -> int: ...

    def workspace(self, size: int, stream: int) -> AbstractContextManager[Any]:
        """A pointer to so many bytes, for the launches that go to the stream within the block."""

    def descriptor(self, width: int, layout: Mapping[str, Any], address: int) -> Any:
        """Of the matrix there, whose rows are so wide. `layout` is an entry of `tensordesc_meta`."""


def current() -> Device:
    from egg_triton.launch.gpu import Gpu

    return Gpu()
