"""Launch one binary on one grid, at the least cost to the CPU."""

from collections.abc import Callable
from typing import Any

from egg_triton.extract.targets.chips import triton_version
from egg_triton.ir.recipes import Point

type Sender = Callable[[int, Any, Any, Any, tuple[Any, ...]], None]
"""It takes a stream, the launch's metadata, the hooks before and after it, and the kernel's arguments."""


def sender(launcher: Any, function: int, packed: Any, grid: Point, further: tuple[Any, ...] = ()) -> Sender:
    """`further` arguments follow those of each launch.

    The Python part of NVIDIA's launcher takes over a microsecond, and only allocates scratch memory. So a
    binary that needs none goes straight to the part in C.
    """
    x, y, z = grid
    if type(launcher).__name__ != "CudaLauncher" or _needs_scratch(launcher):
        return lambda stream, told, enter, leave, arguments: launcher(
            x, y, z, stream, function, packed, told, enter, leave, *arguments, *further
        )
    launch, is_cooperative, pdl = launcher.launch, launcher.launch_cooperative_grid, launcher.launch_pdl
    if triton_version() < (3, 7):
        return lambda stream, told, enter, leave, arguments: launch(
            x, y, z, stream, function, is_cooperative, pdl, None, None, packed, told, enter, leave,
            *arguments, *further,
        )  # fmt: skip
    annotations, signature = launcher.arg_annotations, launcher.kernel_signature
    return lambda stream, told, enter, leave, arguments: launch(
        x, y, z, stream, function, is_cooperative, pdl, packed, told, enter, leave, None, None,
        annotations, signature, arguments + further,
    )  # fmt: skip


def _needs_scratch(launcher: Any) -> bool:
    is_sanitized = getattr(launcher, "gsan_enabled", False)
    return bool(launcher.global_scratch_size or launcher.profile_scratch_size or is_sanitized)
