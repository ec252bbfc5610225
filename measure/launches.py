"""Catch the kernel launches that a user's function makes, so that each can be compiled and run other ways."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.measure.timing import has_gpu
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.patches import Patch, Patches
from egg_triton.plugin.switching import Switch

_autotuning = ContextVar("egg_triton_autotuning", default=False)


@dataclass(frozen=True)
class Subject:
    """A kernel with its types and constants. Its functions act under whatever activation is in force."""

    name: str
    chip: str
    compile: Callable[[], Any]
    run: Callable[[], object] | None = None
    arguments: dict[str, Any] | None = None


def for_each_launch[T](
    function: Callable[[], object], activation: Activation, only: str | None, visit: Callable[[Subject], T]
) -> list[T]:
    """Call `function`, and visit each binary just before its first launch, while its arguments are alive."""
    import triton

    if isinstance(function, triton.KernelInterface) or not callable(function):
        raise InputError("expected a function that launches kernels, such as lambda: kernel[grid](a, b)")
    if not has_gpu():
        raise InputError("launching needs torch and a GPU; without them, compare file.py:kernel or TTIR")
    import torch

    results: dict[str, T] = {}
    names: set[str] = set()
    lock = threading.Lock()

    def catch(stock: Any) -> Any:
        def run(kernel: Any, *arguments: Any, warmup: bool, **options: Any) -> Any:
            launch = partial(stock, kernel, *arguments, **options)
            names.add(name := kernel.__name__)
            is_real = not (warmup or _autotuning.get() or torch.cuda.is_current_stream_capturing())
            if is_real and only in (None, name) and (compiled := launch(warmup=True)) is not None:
                target = compiled.metadata.target
                subject = Subject(
                    name,
                    f"{target.backend}:{target.arch}",
                    partial(launch, warmup=True),
                    partial(launch, warmup=False),
                    dict(zip(kernel.arg_names, arguments, strict=False)) | options,
                )
                with lock:
                    if compiled.hash not in results:
                        results[compiled.hash] = visit(subject)
            return launch(warmup=warmup)

        return run

    patches = Patches(
        [
            Patch("triton", "triton.runtime.jit.JITFunction", "run", catch),
            Patch("triton", "triton.runtime.autotuner.Autotuner", "_bench", _uncaught),
        ]
    )
    patches.install()
    try:
        with Switch(activation):
            function()
    finally:
        patches.remove()
    if not results:
        if only and names and only not in names:
            raise InputError(f"--kernel: {unknown_name('kernel', only, sorted(names))}")
        raise InputError("no kernel was launched as kernel[grid](...), so there is nothing to measure")
    return list(results.values())


def _uncaught(stock: Any) -> Any:
    """Only the configuration that the autotuner settles on is of interest."""

    def bench(*arguments: Any, **options: Any) -> Any:
        token = _autotuning.set(True)
        try:
            return stock(*arguments, **options)
        finally:
            _autotuning.reset(token)

    return bench
