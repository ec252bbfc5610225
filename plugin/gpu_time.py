"""How long a program keeps the GPU busy, by the names of its kernels and copies."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from egg_triton.plugin.patches import Patch, Patches


class GpuTime:
    """Counts for the length of a `with` block, through torch's profiler."""

    def __init__(self) -> None:
        self.ms: dict[str, float] = defaultdict(float)
        """Empty if nothing could be counted."""
        self._profile: Any = None
        self._patches = Patches(
            [Patch("torch", "torch.autograd.profiler:profile", "_prepare_trace", self._give_way)]
        )

    def __enter__(self) -> "GpuTime":
        if torch.profiler.ProfilerActivity.CUDA in torch.profiler.supported_activities():
            self._profile = torch.autograd.profiler.profile(use_cpu=False, use_device="cuda", use_kineto=True)
            self._profile.__enter__()
        self._patches.install()
        return self

    def __exit__(self, *error: object) -> None:
        self._patches.remove()
        if profile := self._stop():
            for event in profile.kineto_results.events():
                if event.device_type() == torch.autograd.DeviceType.CUDA and not event.is_user_annotation():
                    self.ms[event.name()] += event.duration_ns() / 1e6
        if not self.ms and not any(error):
            message = (
                "egg-triton could not profile the GPU, so shares are of the time in Triton's kernels alone"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _stop(self) -> Any:
        profile, self._profile = self._profile, None
        if profile:
            profile.__exit__(None, None, None)
        return profile

    def _give_way(self, stock: Any) -> Any:
        """There is room for one profiler, and the program's own comes first."""

        def prepare(*arguments: Any) -> Any:
            self._stop()
            return stock(*arguments)

        return prepare

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._collect(False)
        try:
            yield
        finally:
            self._collect(True)

    def _collect(self, is_on: bool) -> None:
        if self._profile:
            torch.cuda.synchronize()
            self._profile.toggle_collection_dynamic(is_on, [torch.profiler.ProfilerActivity.CUDA])
