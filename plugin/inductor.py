"""Offer the kernels of `torch.compile` to the tuner.

Inductor launches them without Triton's runtime. So at a kernel's first launch, once Inductor has chosen its
configuration, that one is loaded again with Triton's own launcher, which the tuner can take over.
"""

import warnings
from collections.abc import Callable
from typing import Any

from egg_triton.backend.binaries import code_of
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.triton_hooks import offer

OFFERED = "egg_triton_offered"
_STATIC_LAUNCHER = ("use_static_cuda_launcher", "use_static_triton_launcher")
"""The setting's names before and from torch 2.11."""


def first_launch(
    autotuner: Any, activation: Activation, launch: Callable[[], object], arguments: tuple[Any, ...]
) -> object:
    """`autotuner` is Inductor's object for one kernel, and `launch` its own way to make this launch."""
    if not autotuner.launchers:
        autotuner.precompile()
    if len(autotuner.launchers) > 1:
        autotuner.autotune_to_one_config(*arguments)
    [own], meta = autotuner.launchers, autotuner.inductor_meta
    if meta.get("coordinate_descent_tuning") and not getattr(own.config, "found_by_coordesc", False):
        # It is still to search, which it does inside this launch. The next one is ours.
        return launch()
    setattr(autotuner, OFFERED, True)
    # A binary that is saved for C++ is launched from there.
    kernel = None if own.store_cubin or meta.get("deterministic") else _taken_over(autotuner, activation)
    if kernel is None:
        return launch()
    code = code_of(kernel)
    result = launch()
    if not kernel.metadata.egg_triton_rules and code_of(kernel) == code:
        # Nothing was gained, and Inductor's launcher is quicker than Triton's.
        autotuner.launchers = [own]
    return result


def _taken_over(autotuner: Any, activation: Activation) -> Any:
    from torch._inductor import config

    try:
        if autotuner.fn.fn is None:
            # It came from a worker or a cache, without its source.
            autotuner.fn = autotuner._reload_kernel().fn
        with config.patch({name: False for name in _STATIC_LAUNCHER if hasattr(config, name)}):
            compiled = autotuner._precompile_config(autotuner.launchers[0].config)
        if not offer(compiled.kernel, activation):
            return None
        autotuner.launchers = [compiled.make_launcher()]
    except Exception as error:
        if activation.strict:
            raise
        message = (
            f"egg-triton cannot tune the kernels of this torch.compile ({type(error).__name__}: {error})"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return None
    return compiled.kernel
