"""Where the plug-in takes hold of Triton: its back ends, its caches in memory, and each finished kernel.

Triton's own stages hook has room for one owner and is missing from 3.6's cache keys, so it is left to users.
"""

import json
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

from egg_triton.launch.autotuning import autotuning
from egg_triton.plugin.activation import KEY_MARK, Activation
from egg_triton.plugin.compiles import Compile, announce, unstored
from egg_triton.plugin.patches import Patch

type Current = Callable[[], Activation | None]
type Using = Callable[[Activation | None], AbstractContextManager[None]]

_LEAST_HOPE, _SLACK = 1.5, 1.15
"""The gain that our rules may bring a configuration, and how far it may exceed the largest yet seen."""


@dataclass
class _Round:
    """One autotuner's search for one key."""

    arguments: int
    seen: set[int] = field(default_factory=set)
    best: float = math.inf
    hope: float = 0.0
    """0 until the rules have changed a configuration."""


def triton_patches(current: Current, using: Using) -> list[Patch]:
    def make_backend(stock: Any) -> Any:
        @wraps(stock)
        def make(target: Any) -> Any:
            backend = stock(target)
            if (activation := current()) and target.backend in ("cuda", "hip"):
                Compile(backend, activation)
            return backend

        return make

    def compute_cache_key(stock: Any) -> Any:
        def key(known: Any, specialization: Any, options: Any) -> Any:
            own = stock(known, specialization, options)
            if not (activation := current()):
                return own
            # Kept, since a string that is built anew must be hashed anew.
            return activation.marked.get(own) or activation.marked.setdefault(
                own, own + activation.launch_key
            )

        return key

    # A back end is not told what it compiles. This is where the two meet.
    def get_cache_key(stock: Any) -> Any:
        def key(source: Any, backend: Any, options: Any, *rest: Any, **more: Any) -> Any:
            if own := getattr(backend, "egg_triton", None):
                return own.key(stock, source, options, *rest, **more)
            return stock(source, backend, options, *rest, **more)

        return key

    def get_cache_manager(stock: Any) -> Any:
        def manager(key: str) -> Any:
            put_group = (cache := stock(key)).put_group
            cache.put_group = lambda *group: None if key in unstored else put_group(*group)
            return cache

        return manager

    # What `preload` is given holds a key. It is saved as stock's, and marked by whatever is in force later.
    def serialize(stock: Any) -> Any:
        def data(*arguments: Any, **options: Any) -> str:
            saved = json.loads(stock(*arguments, **options))
            return json.dumps(saved | {"key": saved["key"].partition(KEY_MARK)[0]})

        return data

    def do_compile(stock: Any) -> Any:
        @wraps(stock)
        def compile_(function: Any, key: str, *arguments: Any, **options: Any) -> Any:
            if not (activation := current()):
                return stock(function, key, *arguments, **options)
            with using(activation.seeing):
                kernel = stock(
                    function, key.partition(KEY_MARK)[0] + activation.launch_key, *arguments, **options
                )
            if future := getattr(kernel, "future", None):
                future.add_done_callback(
                    lambda done: None if done.exception() else offer(done.result(), activation, current)
                )
            elif kernel is not None:
                offer(kernel, activation, current)
            return kernel

        return compile_

    # Once the rules change a kernel, they and the trial are spent only on configurations that could win.
    def bench(stock: Any) -> Any:
        @wraps(stock)
        def time(tuner: Any, *arguments: Any, config: Any, **options: Any) -> Any:
            def timed(way: Activation) -> tuple[Any, bool]:
                with using(way), way.aside(), autotuning() as timing:
                    return stock(tuner, *arguments, config=config, **options), timing.could_be_stock

            if not (activation := current()):
                return stock(tuner, *arguments, config=config, **options)
            own = getattr(tuner, "egg_triton_round", None)
            if not own or own.arguments != id(tuner.nargs) or id(config) in own.seen:
                own = tuner.egg_triton_round = _Round(id(tuner.nargs))
            own.seen.add(id(config))
            screening = replace(activation, is_screening=True)
            plain = timed(screening)[0] if own.hope else None
            if plain and math.inf > plain[0] > own.hope * own.best:
                return plain
            ours, could_be_stock = timed(activation)
            own.best = min(own.best, ours[0])
            if could_be_stock:
                gain = (plain or timed(screening)[0])[0] / (ours[0] or math.inf)
                own.hope = max(own.hope, _LEAST_HOPE, _SLACK * gain if math.isfinite(gain) else 0)
            return ours

        return time

    def finish_kernel(stock: Any) -> Any:
        @wraps(stock)
        def finish(kernel: Any, *arguments: Any, **options: Any) -> None:
            stock(kernel, *arguments, **options)
            activation = current()
            if activation and not activation.is_screening and hasattr(kernel.metadata, "egg_triton_rules"):
                announce(kernel, activation)

        return finish

    # The best tile for stock's program need not be the best for ours, so each activation has its own.
    def best_configs(tuner: Any) -> Any:
        activation = current()
        return tuner.__dict__.setdefault(activation.key if activation else "cache", {})

    def set_best_configs(tuner: Any, configs: Any) -> None:
        activation = current()
        tuner.__dict__.setdefault("cache", {})
        tuner.__dict__[activation.key if activation else "cache"] = configs

    configs = property(best_configs, set_best_configs)
    return [
        Patch("triton", "triton.compiler.compiler", "make_backend", make_backend),
        Patch("triton", "triton.compiler.compiler.CompiledKernel", "__init__", finish_kernel),
        Patch("triton", "triton.runtime.jit", "compute_cache_key", compute_cache_key),
        Patch("triton", "triton.compiler.compiler", "get_cache_key", get_cache_key),
        Patch("triton", "triton.compiler.compiler", "get_cache_manager", get_cache_manager),
        Patch("triton", "triton.runtime.jit", "serialize_specialization_data", serialize),
        Patch("triton", "triton.runtime.jit.JITFunction", "_do_compile", do_compile),
        Patch("triton", "triton.runtime.autotuner.Autotuner", "cache", lambda _: configs, adds=True),
        Patch("triton", "triton.runtime.autotuner.Autotuner", "_bench", bench),
    ]


def offer(kernel: Any, activation: Activation, current: Current) -> None:
    if activation.takes_over(kernel):
        from egg_triton.launch.dispatch import adopt

        adopt(kernel, activation, current)
