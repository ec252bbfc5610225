"""Where the plug-in takes hold of `torch.compile`: its caches, its compile workers and its launches."""

import copy
import io
import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext, redirect_stderr
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any

from egg_triton.launch import outcomes
from egg_triton.launch.autotuning import autotuning
from egg_triton.launch.winners import warn_once
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.patches import Patch
from egg_triton.plugin.triton_hooks import Using, offer

_CACHES, _WORKERS = "torch._inductor.codecache", "torch._inductor.async_compile"
_KERNELS, _BUNDLES = "torch._inductor.runtime.triton_heuristics", "torch._inductor.triton_bundler"


def torch_patches(current: Callable[[], Activation | None], using: Using) -> list[Patch]:
    def hash_details(stock: Any) -> Any:
        # A cached graph carries its binaries, and its key is made of this object's attributes.
        @wraps(stock)
        def gather(details: Any, *arguments: Any, **options: Any) -> None:
            stock(details, *arguments, **options)
            if activation := current():
                details.egg_triton = activation.key

        return gather

    # Inductor's own launcher keeps nothing but the binary: no trial could be made, and a saved artifact
    # would go on running ours with the switch off. So it gets only binaries that are stock's.
    def can_statically_launch(stock: Any) -> Any:
        def launcher(kernel: Any, *arguments: Any, **options: Any) -> Any:
            activation = current()
            is_changed = bool(getattr(kernel.metadata, "egg_triton_rules", None))
            if activation and (is_changed or activation.takes_over(kernel)):
                return None
            if (static := stock(kernel, *arguments, **options)) and activation:
                static.egg_triton = activation.key
            return static

        return staticmethod(launcher)

    # A saved artifact is loaded by its own key. A kernel that is dropped here is compiled afresh.
    def load_autotuners(stock: Any) -> Any:
        def load(saved: Any) -> Any:
            if not (activation := current()):
                return stock(saved)
            kept = [
                each
                for each in saved or ()
                if not activation.wants(each.kernel_name)
                and all(
                    getattr(it.kernel, "egg_triton", "") == activation.key
                    for it in each.kernel.compile_results
                )
            ]
            for each in kept:
                outcomes.note(each.kernel_name, "", "", "unchanged")
            return stock(kept)

        return staticmethod(load)

    def precompile(stock: Any) -> Any:
        @wraps(stock)
        def compile_(tuner: Any, *arguments: Any, **options: Any) -> Any:
            activation = None if tuner.inductor_meta.get("store_cubin") else current()
            with using(activation.seeing) if activation else nullcontext():
                return stock(tuner, *arguments, **options)

        return compile_

    def make_launcher(stock: Any) -> Any:
        @wraps(stock)
        def make(result: Any, *arguments: Any, **options: Any) -> Any:
            # A binary that is saved for C++ is launched from there.
            activation = None if result.inductor_meta.get("store_cubin") else current()
            if activation and activation.takes_over(result.kernel):
                # Inductor reads the registers of the original, and may pickle it.
                result.kernel._init_handles()
                result = copy.copy(result)
                offer(result.kernel, activation, current)
            return stock(result, *arguments, **options)

        return make

    def bench(stock: Any) -> Any:
        @wraps(stock)
        def time(*arguments: Any, **options: Any) -> Any:
            with autotuning(), activation.aside() if (activation := current()) else nullcontext():
                return stock(*arguments, **options)

        return time

    @dataclass
    class Job:
        """Takes along what is in force when it is pickled, so it is no matter when the pool began."""

        stock: Any

        def __call__(self, *arguments: Any) -> Any:
            return self.stock(*arguments)

        def __reduce__(self) -> Any:
            activation = current()
            if activation and activation.observer:
                # It cannot be sent. A budget has the same effect there: every kernel is wanted.
                activation = replace(activation, observer=None, budget=1.0)
            return partial, (_compile_in_worker, using, activation, self.stock)

    return [
        Patch(_CACHES, f"{_CACHES}:FxGraphHashDetails", "__init__", hash_details),
        Patch(
            _KERNELS, f"{_KERNELS}:StaticTritonCompileResult", "can_statically_launch", can_statically_launch
        ),
        Patch(_KERNELS, f"{_KERNELS}:TritonCompileResult", "make_launcher", make_launcher),
        Patch(_KERNELS, f"{_KERNELS}:CachingAutotuner", "bench", bench),
        Patch(_KERNELS, f"{_KERNELS}:CachingAutotuner", "_precompile_config", precompile),
        Patch(_BUNDLES, f"{_BUNDLES}:TritonBundler", "load_autotuners", load_autotuners),
        # It lasts, because a worker that was forked while we were enabled must be told when we are not.
        Patch(_WORKERS, _WORKERS, "_worker_compile_triton", Job, lasting=True),
    ]


def forget_backend() -> None:
    """Inductor asks Triton's back end for its hash once, and writes it into the source of every kernel."""
    for name in ("triton_backend", "triton_hash_with_backend"):
        if cached := getattr(sys.modules.get("torch.utils._triton"), name, None):
            cached.cache_clear()


def _compile_in_worker(using: Using, activation: Activation | None, stock: Any, *arguments: Any) -> Any:
    outcomes.outcomes.clear()
    with (
        using(activation),
        warnings.catch_warnings(record=True) as caught,
        redirect_stderr(io.StringIO()) as log,
    ):
        result = stock(*arguments)
    ours = [str(each.message) for each in caught if str(each.message).startswith("egg-triton")]
    return _Reply(result, ours, log.getvalue(), dict(outcomes.outcomes))


@dataclass
class _Reply:
    """Unpickles as its result, and repeats in the parent what the worker said, which torch discards."""

    result: Any
    messages: list[str]
    log: str
    kernels: dict[str, dict[tuple[str, str], str]]

    def __reduce__(self) -> Any:
        return _received, (self.result, self.messages, self.log, self.kernels)


def _received(
    result: Any, messages: list[str], log: str, kernels: dict[str, dict[tuple[str, str], str]]
) -> Any:
    sys.stderr.write(log)
    for message in messages:
        warn_once(message)
    for name, found in kernels.items():
        for key, text in found.items():
            outcomes.note(name, *key, text)
    return result
