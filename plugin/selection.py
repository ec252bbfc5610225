"""Which kernels go through egg-triton. The others are compiled as stock."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from egg_triton.driver.settings import Names
from egg_triton.ir.errors import InputError
from egg_triton.launch.winners import warn_once

_STAGES = ("ttgir", "llir", "ptx", "cubin", "amdgcn", "hsaco")
_OLDEST_TORCH, _NEWEST_TORCH = (2, 10), (2, 15)


@dataclass(frozen=True)
class Selection:
    """Glob patterns of kernel names."""

    only: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()

    def why_not(self, *names: str) -> str:
        """Why a kernel is left out, or "". `names` are its function's and its binary's, which may differ."""

        def matches(pattern: str) -> bool:
            return any(fnmatchcase(name, pattern) for name in names)

        if self.only is not None and not any(map(matches, self.only)):
            return "its name matches no pattern of `only`"
        return next((f"`exclude` has {pattern!r}" for pattern in self.exclude if matches(pattern)), "")


def selection_of(only: Names | None, exclude: Names) -> Selection:
    return Selection(None if only is None else _patterns("only", only), _patterns("exclude", exclude))


def _patterns(option: str, given: Names) -> tuple[str, ...]:
    entries = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for entry in entries:
        if not isinstance(entry, str):
            raise InputError(f"--{option} {entry!r}: expected a pattern of kernel names, such as 'matmul_*'")
    return tuple(pattern for entry in entries for part in entry.split(",") if (pattern := part.strip()))


def why_left_out(selection: Selection, source: Any, options: Any, names: list[str], strict: bool) -> str:
    if reason := selection.why_not(*names):
        return reason
    if stage := _overridden_stage(source, options):
        return f"its {stage} is overridden by a file"
    is_inductors = getattr(getattr(source, "fn", None), "__module__", "").startswith("torch._inductor.")
    if is_inductors and (reason := why_torch_is_unknown()):
        if strict:
            raise InputError(reason)
        warn_once(f"egg-triton leaves the kernels of torch.compile as stock: {reason}")
    return reason


def why_torch_is_unknown() -> str:
    own = str(getattr(sys.modules.get("torch"), "__version__", ""))
    if not own or _OLDEST_TORCH <= tuple(map(int, own.split(".")[:2])) <= _NEWEST_TORCH:
        return ""
    return "it knows torch {}.{} to {}.{}, and this is {}".format(*_OLDEST_TORCH, *_NEWEST_TORCH, own)


def _overridden_stage(source: Any, options: Any) -> str:
    """The first stage from `ttgir` on whose output the user replaces with a file, or "".

    Such a file was made from stock's IR, and needs the shared memory and descriptors that stock reports.
    """
    from triton import knobs
    from triton.runtime.cache import get_override_manager

    if knobs.compilation.use_ir_loc in _STAGES:
        return str(knobs.compilation.use_ir_loc)
    if knobs.compilation.override:
        files = get_override_manager(source.hash())
        return next((stage for stage in _STAGES if files.get_file(f"{source.name[:150]}.{stage}")), "")
    file = getattr(options, "ir_override", None) or ""
    return next((stage for stage in _STAGES if file.endswith(f".{stage}")), "")
