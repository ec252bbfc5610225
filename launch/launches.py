"""Catch the kernel launches that a user's function makes, so that each can be compiled and run other ways."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.launch.effects import Effects, effects_of_kernel
from egg_triton.launch.sizes import SizeClass, describe, size_class, sizes_among
from egg_triton.launch.timer import has_gpu
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.autotuning import current_trial, trial
from egg_triton.plugin.patches import Patch, Patches
from egg_triton.plugin.switch import Switch

type Aside = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Subject:
    """A kernel with its types and constants. Its functions act under whatever activation is in force."""

    name: str
    chip: str
    compile: Callable[[], Any]
    run: Callable[[], object] | None = None
    arguments: dict[str, Any] | None = None
    sizes: str = ""
    """The launch's class of sizes, in words."""


def for_each_launch[T](
    function: Callable[[], object], activation: Activation, only: str | None, visit: Callable[[Subject], T]
) -> list[T]:
    """Call `function`, and visit each binary just before its first launch, while its arguments are alive."""
    return [result for result, _ in counted_launches(function, activation, only, visit, by_size=False)]


def require_gpu(function: Callable[[], object]) -> None:
    import triton

    if isinstance(function, triton.KernelInterface) or not callable(function):
        raise InputError("expected a function that launches kernels, such as lambda: kernel[grid](a, b)")
    if not has_gpu():
        raise InputError("launching needs torch and a GPU; without them, compare file.py:kernel or TTIR")


def counted_launches[T](
    function: Callable[[], object],
    activation: Activation,
    only: str | None,
    visit: Callable[[Subject], T],
    *,
    by_size: bool,
    aside: Aside = nullcontext,
) -> list[tuple[T, int]]:
    """The same, with how often each was launched. `by_size` visits a binary in each class of sizes.

    Visits and an autotuner's trials, which are not the program's own work, are made inside `aside`.
    """
    require_gpu(function)
    import torch

    results: dict[tuple[str, SizeClass], T] = {}
    counts: Counter[tuple[str, SizeClass]] = Counter()
    effects: dict[str, Effects] = {}
    names: set[str] = set()
    lock = threading.Lock()

    def note(kernel: Any, compiled: Any, launch: Callable[..., Any], given: dict[str, Any]) -> None:
        # A tuned kernel goes by the cost model's binary, whichever it launched last.
        own = compiled.chooser.own if hasattr(compiled, "chooser") else compiled
        arguments = {each.name: given.get(each.name, each.default) for each in kernel.params}
        grid = given["grid"](arguments) if callable(given["grid"]) else given["grid"]
        if own.hash not in effects:
            effects[own.hash] = effects_of_kernel(own)
        sizes = sizes_among(arguments, effects[own.hash])
        digits = size_class(prod(grid), [arguments[name] for name in sizes], range(len(sizes)))
        counts[key := (own.hash, digits if by_size else ())] += 1
        if key not in results:
            compile_ = partial(_as_it_would_run, launch, (*grid, 1, 1)[:3], arguments)
            chip = f"{own.metadata.target.backend}:{own.metadata.target.arch}"
            run = partial(launch, warmup=False)
            with aside():
                results[key] = visit(
                    Subject(kernel.__name__, chip, compile_, run, arguments, describe(digits, sizes))
                )

    def catch(stock: Any) -> Any:
        def run(kernel: Any, *arguments: Any, warmup: bool, **options: Any) -> Any:
            launch = partial(stock, kernel, *arguments, **options)
            names.add(name := kernel.__name__)
            is_real = not (warmup or current_trial() or torch.cuda.is_current_stream_capturing())
            if is_real and only in (None, name) and (compiled := launch(warmup=True)) is not None:
                with lock:
                    note(
                        kernel,
                        compiled,
                        launch,
                        dict(zip(kernel.arg_names, arguments, strict=False)) | options,
                    )
            return launch(warmup=warmup)

        return run

    def uncaught(stock: Any) -> Any:
        """Only the configuration that the autotuner settles on is of interest."""

        def bench(*arguments: Any, **options: Any) -> Any:
            with trial(), aside():
                return stock(*arguments, **options)

        return bench

    with Switch(activation), _patched(catch, uncaught):
        function()
    if not results:
        if only and names and only not in names:
            raise InputError(f"--kernel: {unknown_name('kernel', only, sorted(names))}")
        raise InputError("no kernel was launched as kernel[grid](...), so there is nothing to measure")
    return [(result, counts[key]) for key, result in results.items()]


@contextmanager
def _patched(run: Callable[[Any], Any], bench: Callable[[Any], Any]) -> Iterator[None]:
    patches = Patches(
        [
            Patch("triton", "triton.runtime.jit.JITFunction", "run", run),
            Patch("triton", "triton.runtime.autotuner.Autotuner", "_bench", bench),
        ]
    )
    patches.install()
    try:
        yield
    finally:
        patches.remove()


def _as_it_would_run(launch: Callable[..., Any], grid: Any, arguments: dict[str, Any], **options: Any) -> Any:
    kernel = launch(warmup=True, **options)
    return kernel.chosen_for(grid, arguments) if hasattr(kernel, "chooser") else kernel
