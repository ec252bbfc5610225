"""Where the plug-in takes hold of `torch.compile`: its caches, its compile workers and its launches."""

import io
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any

from egg_triton.plugin.activation import Activation
from egg_triton.plugin.inductor import OFFERED, first_launch
from egg_triton.plugin.patches import Patch
from egg_triton.plugin.triton_hooks import Using

_CACHES, _WORKERS = "torch._inductor.codecache", "torch._inductor.async_compile"
_KERNELS = "torch._inductor.runtime.triton_heuristics"


def torch_patches(current: Callable[[], Activation | None], using: Using) -> list[Patch]:
    def hash_details(stock: Any) -> Any:
        # A cached graph carries its binaries, and its key is made of this object's attributes.
        @wraps(stock)
        def gather(details: Any, *arguments: Any, **options: Any) -> None:
            stock(details, *arguments, **options)
            if activation := current():
                details.egg_triton = activation.key

        return gather

    def launching(stock: Any) -> Any:
        @wraps(stock)
        def run(autotuner: Any, *arguments: Any, **options: Any) -> Any:
            if not hasattr(autotuner, OFFERED) and (activation := current()) and activation.tuner:
                is_plain = options.keys() == {"stream"} and not autotuner.triton_interpret
                if is_plain and activation.tuner.wants(autotuner.fn.__name__):
                    launch = partial(stock, autotuner, *arguments, **options)
                    return first_launch(autotuner, activation, launch, arguments)
            return stock(autotuner, *arguments, **options)

        return run

    @dataclass
    class Job:
        """Takes along what is in force when it is pickled, so it is no matter when the pool began."""

        stock: Any

        def __call__(self, *arguments: Any) -> Any:
            return self.stock(*arguments)

        def __reduce__(self) -> Any:
            activation = current()
            if activation and activation.tuner:
                activation = replace(activation, launches={}, tuner=None)
            return partial, (_compile_in_worker, using, activation, self.stock)

    return [
        Patch(_CACHES, f"{_CACHES}:FxGraphHashDetails", "__init__", hash_details),
        Patch(_KERNELS, f"{_KERNELS}:CachingAutotuner", "run", launching),
        # It lasts, because a worker that was forked while we were enabled must be told when we are not.
        Patch(_WORKERS, _WORKERS, "_worker_compile_triton", Job, lasting=True),
    ]


def forget_backend() -> None:
    """Inductor asks Triton's back end for its hash once, and writes it into the source of every kernel."""
    for name in ("triton_backend", "triton_hash_with_backend"):
        if cached := getattr(sys.modules.get("torch.utils._triton"), name, None):
            cached.cache_clear()


def _compile_in_worker(using: Using, activation: Activation | None, stock: Any, *arguments: Any) -> Any:
    with (
        using(activation),
        warnings.catch_warnings(record=True) as caught,
        redirect_stderr(io.StringIO()) as log,
    ):
        result = stock(*arguments)
    ours = [str(each.message) for each in caught if str(each.message).startswith("egg-triton")]
    return _Reply(result, ours, log.getvalue())


@dataclass
class _Reply:
    """Unpickles as its result, and repeats in the parent what the worker said, which torch discards."""

    result: Any
    messages: list[str]
    log: str

    def __reduce__(self) -> Any:
        return _received, (self.result, self.messages, self.log)


def _received(result: Any, messages: list[str], log: str) -> Any:
    sys.stderr.write(log)
    for message in messages:
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    return result
