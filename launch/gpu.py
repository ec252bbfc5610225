"""The current GPU, through torch."""

import contextvars
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any, Concatenate

import torch
from triton.runtime import driver

from egg_triton.extract.targets.chips import triton_version
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.recipes import MOST_ROWS
from egg_triton.launch import distances
from egg_triton.launch.copies import Copies
from egg_triton.launch.effects import Effects
from egg_triton.launch.launches import Declined, Distance, Launch
from egg_triton.launch.timer import time_runs

_NO_ROOM = "there is no room to copy what it writes"
_NOWHERE = 128
"""An empty tensor's address is zero, which no descriptor may have."""


class Gpu:
    def name(self) -> str:
        return str(torch.cuda.get_device_name())

    def why_busy(self, launch: Launch) -> str:
        if torch.cuda.is_current_stream_capturing():
            return "a CUDA graph is being captured"
        if launch.stream != driver.active.get_current_stream(driver.active.get_current_device()):
            return "it is not launched on torch's current stream"
        return ""

    def processors(self) -> int:
        return int(torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count)

    @contextmanager
    def workspace(self, size: int, stream: int) -> Iterator[int]:
        """torch reuses freed memory only on the same stream, and keeps a graph's for that graph."""
        address = torch.cuda.caching_allocator_alloc(size, stream=stream)
        try:
            yield address
        finally:
            torch.cuda.caching_allocator_delete(address)

    def descriptor(self, width: int, layout: Mapping[str, Any], address: int) -> Any:
        from triton.backends.nvidia.driver import make_tensordesc_arg

        matrix = SimpleNamespace(
            base=SimpleNamespace(data_ptr=lambda: address or _NOWHERE), shape=[MOST_ROWS, width],
            strides=[width, 1], padding="zero", round_f32_to_tf32=False,
        )  # fmt: skip
        return make_tensordesc_arg(matrix, layout, *[None] * (triton_version() >= (3, 8)))[0]

    @contextmanager
    def bench(self, launch: Launch, effects: Effects) -> Iterator["_Bench"]:
        stream, reserved = torch.cuda.current_stream(), torch.cuda.memory_reserved()
        with ThreadPoolExecutor(1, "egg-triton", torch.cuda.set_stream, (stream,)) as thread:
            bench = _Bench(thread)
            try:
                bench.open(launch, effects, stream.device)
                yield bench
            except torch.OutOfMemoryError:
                raise Declined(_NO_ROOM, for_now=True) from None
            finally:
                # A traceback may keep the bench for a long time.
                vars(bench).clear()
        if torch.cuda.memory_reserved() > reserved:
            torch.cuda.empty_cache()


def _unseen[**P, T](method: Callable[Concatenate["_Bench", P], T]) -> Callable[Concatenate["_Bench", P], T]:
    """Run it on the bench's thread, while the caller waits.

    Dispatch modes, autograd, autocast, hooks and a CUDA graph's memory pool all belong to a thread.
    """

    @wraps(method)
    def call(bench: "_Bench", /, *arguments: P.args, **options: P.kwargs) -> T:
        # Triton keeps its allocator of scratch memory in a context variable.
        work = partial(contextvars.copy_context().run, partial(method, bench, *arguments, **options))
        try:
            future = bench.thread.submit(work)
        except RuntimeError as error:
            raise Declined(f"it needs a thread ({error})", for_now=True) from None
        return future.result()

    return call


class _Bench:
    def __init__(self, thread: ThreadPoolExecutor) -> None:
        self.thread = thread
        self._reference: dict[str, Any] = {}
        self._is_expected = False
        self._cache: Any = None

    @_unseen
    def open(self, launch: Launch, effects: Effects, device: Any) -> None:
        self._copies = Copies(launch, effects, device)

    def _run(self, kernel: Any) -> None:
        self._copies.start()
        self._copies.launch.run(kernel)

    @_unseen
    def keep_reference(self, kernel: Any, expected: Mapping[str, Any] | None) -> None:
        outputs = self._copies.outputs
        for name, tensor in (expected or {}).items():
            if name not in outputs:
                problem = unknown_name("output parameter", name, list(outputs))
                raise InputError(f"expected: {problem}; if several kernels are launched, name one")
            if not isinstance(tensor, torch.Tensor) or tensor.shape != outputs[name].shape:
                raise InputError(
                    f"expected: {name} must be a torch tensor of shape {tuple(outputs[name].shape)}"
                )
        self._reference, self._is_expected = dict(expected or {}), bool(expected)
        if not expected:
            self._run(kernel)
            self._reference = {name: self._copies.states(name)[0].clone() for name in outputs}

    @_unseen
    def distances(self, kernel: Any) -> dict[str, Distance]:
        self._run(kernel)
        return {name: self._distance(name, wanted) for name, wanted in self._reference.items()}

    def _distance(self, name: str, wanted: Any) -> Distance:
        output, (got, before) = self._copies.outputs[name], self._copies.states(name)
        if self._is_expected:
            return distances.tensor_distance(output, wanted)
        return distances.storage_distance(got, wanted, before, output.dtype)

    @_unseen
    def rounding(self, output: str) -> float | None:
        return distances.rounding(self._copies.outputs[output].dtype)

    @_unseen
    def make_up_data(self, which: str) -> bool:
        return self._copies.make_up_data(which)

    @_unseen
    def time(self, kernels: Sequence[Any], runs: int) -> list[list[float]]:
        if self._cache is None:
            self._cache = driver.active.get_empty_cache_for_benchmark()
        launches = [partial(self._copies.launch.run, kernel) for kernel in kernels]
        return time_runs(launches, runs, self._copies.rewind, self._cache)

    def survives(self, error: Exception) -> bool:
        if isinstance(error, torch.OutOfMemoryError):
            raise Declined(_NO_ROOM, for_now=True) from None
        try:
            torch.cuda.current_stream().synchronize()
        except RuntimeError:
            return False
        return True
