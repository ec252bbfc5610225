"""What a race needs of a GPU. `gpu.py` has the real one, and tests put a fake in its place."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from egg_triton.launch.effects import Effects
from egg_triton.launch.verdicts import Distance


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, int, int]
    stream: int
    arguments: Mapping[str, Any]
    """Every parameter's, in order."""

    def run(self, kernel: Any) -> None:
        """Without Triton's launch hooks, so that a profiler built on them sees only the program's launch."""
        loaded = (kernel.run, kernel.function, kernel.packed_metadata)
        loaded[0](*self.grid, self.stream, *loaded[1:], None, None, None, *self.arguments.values())


class Bench(Protocol):
    """One launch, which any binary may repeat from the same memory."""

    reads_its_output: bool

    def keep_reference(self, kernel: Any) -> None:
        """Run it, and keep what it writes."""

    def distances(self, kernel: Any) -> dict[str, Distance]:
        """Run it, and compare each output with the reference."""

    def rounding(self, output: str) -> float:
        """The error that two right binaries may show between them."""

    def time(self, kernels: Sequence[Any], runs: int) -> list[list[float]]:
        """Each one's milliseconds in each run. They take turns, as a GPU's clock drifts."""

    def survives(self, error: Exception) -> bool:
        """Whether the GPU can still be used. Raises `Declined` if the error was a lack of memory."""


class Device(Protocol):
    def name(self) -> str: ...

    def why_busy(self, launch: Launch) -> str:
        """Why nothing may be timed just now, or ""."""

    def bench(self, launch: Launch, effects: Effects) -> AbstractContextManager[Bench]:
        """However the block ends, the launch's tensors are then as they were. May raise `Declined`."""
