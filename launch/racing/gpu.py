"""The current GPU, through torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from triton.runtime import driver

from egg_triton.launch.effects import Effects
from egg_triton.launch.outputs import UNWRITTEN, Memory, rounding, storage_distance, storage_of
from egg_triton.launch.racing.device import Launch
from egg_triton.launch.timer import time_runs
from egg_triton.launch.verdicts import CardLost, Declined, Distance

_NO_ROOM = "there is no room to copy what it writes"


class Gpu:
    def name(self) -> str:
        return str(torch.cuda.get_device_name())

    def why_busy(self, launch: Launch) -> str:
        if torch.cuda.is_current_stream_capturing():
            return "a CUDA graph is being captured"
        if launch.stream != driver.active.get_current_stream(driver.active.get_current_device()):
            return "it is not launched on torch's current stream"
        return ""

    @contextmanager
    def bench(self, launch: Launch, effects: Effects) -> Iterator["_Bench"]:
        # Other streams may be writing to the same storages.
        torch.cuda.synchronize()
        try:
            memory = Memory(launch.arguments, effects)
            here = torch.device("cuda", torch.cuda.current_device())
            if elsewhere := [name for name, tensor in memory.written.items() if tensor.device != here]:
                raise Declined(f"it writes to {elsewhere[0]}, which is not in this GPU's memory")
            try:
                yield _Bench(launch, memory)
            except CardLost:
                raise
            except BaseException:
                memory.restore()
                raise
            memory.restore()
        except torch.OutOfMemoryError:
            raise Declined(_NO_ROOM, for_now=True) from None
        torch.cuda.synchronize()


class _Bench:
    def __init__(self, launch: Launch, memory: Memory) -> None:
        self._launch, self._memory = launch, memory
        self.reads_its_output = memory.reads_its_output
        self._live = {name: storage_of(tensor) for name, tensor in memory.written.items()}
        storages = {whole.data_ptr(): whole for whole in self._live.values()}
        self._reference = {address: torch.empty_like(whole) for address, whole in storages.items()}
        self._cache = driver.active.get_empty_cache_for_benchmark()

    def keep_reference(self, kernel: Any) -> None:
        self._memory.start(UNWRITTEN)
        self._launch.run(kernel)
        for whole in self._live.values():
            self._reference[whole.data_ptr()].copy_(whole)

    def distances(self, kernel: Any) -> dict[str, Distance]:
        memory = self._memory
        memory.start(UNWRITTEN)
        self._launch.run(kernel)
        return {
            name: storage_distance(
                whole, self._reference[whole.data_ptr()], memory.before(whole),
                memory.written[name].dtype,
            )
            for name, whole in self._live.items()
        }  # fmt: skip

    def rounding(self, output: str) -> float:
        return rounding(self._memory.written[output])

    def time(self, kernels: Sequence[Any], runs: int) -> list[list[float]]:
        launches = [partial(self._launch.run, kernel) for kernel in kernels]
        return time_runs(launches, runs, self._memory.rewind, self._cache)

    def survives(self, error: Exception) -> bool:
        if isinstance(error, torch.OutOfMemoryError):
            raise Declined(_NO_ROOM, for_now=True) from None
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return False
        return True
