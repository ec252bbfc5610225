"""Where the plug-in takes hold of Triton: its back ends, its caches in memory, and each finished kernel.

Triton's own stages hook has room for one owner and is missing from 3.6's cache keys, so it is left to users.
"""

import json
import re
import sys
import warnings
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial, wraps
from typing import Any

from egg_triton.plugin.activation import KEY_MARK, Activation
from egg_triton.plugin.autotuning import trial
from egg_triton.plugin.fallback import Guard, Stages
from egg_triton.plugin.patches import Patch
from egg_triton.plugin.selection import overridden_stage

type Current = Callable[[], Activation | None]
type Using = Callable[[Activation | None], AbstractContextManager[None]]

_LEFT_OUT = "egg_triton_left_out"
_warned: set[tuple[str, str]] = set()


def triton_patches(current: Current, using: Using) -> list[Patch]:
    def make_backend(stock: Any) -> Any:
        return wraps(stock)(lambda target: _adapted(stock(target), current()))

    def compute_cache_key(stock: Any) -> Any:
        def key(known: Any, specialization: Any, options: Any) -> Any:
            own = stock(known, specialization, options)
            if not (activation := current()):
                return own
            # Kept, since a string that is built anew must be hashed anew.
            pair = (own, activation.launch_key)
            return known.get(pair) or known.setdefault(pair, own + activation.launch_key)

        return key

    # A back end is not told what it compiles, nor a kernel its options. This is where the three meet.
    def get_cache_key(stock: Any) -> Any:
        def key(source: Any, backend: Any, options: Any, *arguments: Any, **rest: Any) -> Any:
            # Triton keeps its back ends, and a source may hold a whole module.
            backend.egg_triton_source, source.egg_triton_options = weakref.ref(source), options
            return stock(source, backend, options, *arguments, **rest)

        return key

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
            kernel = stock(
                function, key.partition(KEY_MARK)[0] + activation.launch_key, *arguments, **options
            )
            if future := getattr(kernel, "future", None):
                future.add_done_callback(lambda done: done.exception() or offer(done.result(), activation))
            elif kernel is not None:
                offer(kernel, activation)
            return kernel

        return compile_

    # A configuration counts for the better of its two binaries, so that stock's best is always in the race.
    def bench(stock: Any) -> Any:
        @wraps(stock)
        def time(*arguments: Any, **options: Any) -> Any:
            with trial() as ours:
                times = stock(*arguments, **options)
            if (activation := current()) and activation.tunes and not ours.ran_stock:
                # Stock may refuse what our rules lower.
                with using(None), trial(), suppress(Exception):
                    return min(times, stock(*arguments, **options))
            return times

        return time

    def finish_kernel(stock: Any) -> Any:
        @wraps(stock)
        def finish(kernel: Any, *arguments: Any, **options: Any) -> None:
            stock(kernel, *arguments, **options)
            if (activation := current()) and hasattr(kernel.metadata, "egg_triton_rules"):
                _announce(kernel.metadata, activation)

        return finish

    # The best tile for stock's program need not be the best for ours, so each activation has its own.
    def best_configs(tuner: Any) -> Any:
        activation = current()
        return tuner.__dict__.setdefault(activation.autotuning_key if activation else "cache", {})

    def set_best_configs(tuner: Any, configs: Any) -> None:
        activation = current()
        tuner.__dict__.setdefault("cache", {})
        tuner.__dict__[activation.autotuning_key if activation else "cache"] = configs

    configs = property(best_configs, set_best_configs)
    return [
        Patch("triton", "triton.compiler.compiler", "make_backend", make_backend),
        Patch("triton", "triton.compiler.compiler.CompiledKernel", "__init__", finish_kernel),
        Patch("triton", "triton.runtime.jit", "compute_cache_key", compute_cache_key),
        Patch("triton", "triton.compiler.compiler", "get_cache_key", get_cache_key),
        Patch("triton", "triton.runtime.jit", "serialize_specialization_data", serialize),
        Patch("triton", "triton.runtime.jit.JITFunction", "_do_compile", do_compile),
        Patch("triton", "triton.runtime.autotuner.Autotuner", "cache", lambda _: configs, adds=True),
        Patch("triton", "triton.runtime.autotuner.Autotuner", "_bench", bench),
    ]


def offer(kernel: Any, activation: Activation) -> bool:
    """Whether the tuner takes it over. Gluon's kernels, and those that are left out, are not offered."""
    is_ours = hasattr(kernel.metadata, "egg_triton_rules") and not hasattr(kernel.metadata, _LEFT_OUT)
    if not (is_ours and activation.tuner and activation.tuner.wants(kernel.name)):
        return False
    activation.tuner.adopt(kernel, activation)
    return True


def _adapted(backend: Any, activation: Activation | None) -> Any:
    """Each compile makes its own back end, so its key and stages agree whatever other threads switch."""
    if activation is None or backend.target.backend not in ("cuda", "hip"):
        return backend
    stock_hash, stock_options, stock_stages = backend.hash, backend.parse_options, backend.add_stages

    def parse_options(given: dict[str, Any]) -> Any:
        options = stock_options(given)
        allowed = options.allowed_dot_input_precisions
        lowered = {precision for each in activation.settings.rule_sets for precision in each.header.accepts}
        more = sorted(lowered.difference(allowed))
        return replace(options, allowed_dot_input_precisions=(*allowed, *more)) if more else options

    def add_stages(stages: Stages, options: Any, language: Any) -> None:
        stock_stages(stages, options, language)
        # Gluon has no TTIR: its author chose the layouts.
        if {"ttir", "ttgir"} <= stages.keys():
            stages |= _selected(activation, backend, options, stages)

    backend.hash = lambda: stock_hash() + activation.key
    backend.parse_options, backend.add_stages = parse_options, add_stages
    return backend


def _selected(activation: Activation, backend: Any, options: Any, stages: Stages) -> Stages:
    """The stages from `ttgir` on: ours, or stock's if the kernel turns out to be left out."""
    stock, ours = dict(stages), Guard(activation, backend, options, stages).stages()
    source, taken = getattr(backend, "egg_triton_source", lambda: None)(), dict(ours)

    def make_ttgir(module: Any, metadata: dict[str, Any]) -> Any:
        name = module.get_entry_func_name()
        reason = activation.selection.why_not(name, source.name.removeprefix("@") if source else name)
        if source and (stage := overridden_stage(source, options, ours)):
            reason = f"its {stage} is overridden by a file"
        if reason:
            _refuse_as_stock(module, backend, reason)
            taken.update(stock)
            metadata[_LEFT_OUT] = True
            notes = [f"left as stock: {reason}"]
            metadata |= {"egg_triton_rules": [], "egg_triton_notes": notes, "egg_triton_failure": ""}
        return taken["ttgir"](module, metadata)

    def later(name: str, module: Any, metadata: dict[str, Any]) -> Any:
        return taken[name](module, metadata)

    return {name: partial(later, name) for name in ours} | {"ttgir": make_ttgir}


def _refuse_as_stock(module: Any, backend: Any, reason: str) -> None:
    """The front end has let through the precisions that only our rules lower."""
    allowed = type(backend).parse_options(backend, {}).allowed_dot_input_precisions
    for precision in re.findall(r"inputPrecision = (\w+)", module.str_nodebug()):
        if precision not in allowed:
            raise ValueError(
                f"input_precision must be one of {allowed}. Got {precision}; egg-triton would lower it, "
                f"but leaves this kernel as stock: {reason}"
            )


def _announce(metadata: Any, activation: Activation) -> None:
    """From the metadata, so that a kernel from the cache on disk says the same as a new one."""
    way = "with only the plainest rules" if metadata.egg_triton_rules else "as stock"
    warning = metadata.egg_triton_failure and f"{metadata.egg_triton_failure}. It is compiled {way}."
    if warning and (once := (metadata.name, activation.key)) not in _warned:
        _warned.add(once)
        warnings.warn(warning, RuntimeWarning, stacklevel=1)
    if activation.verbose:
        parts = [", ".join(metadata.egg_triton_rules) or "as stock", *metadata.egg_triton_notes]
        sys.stderr.write(f"egg-triton: {metadata.name}: {'; '.join(parts)}\n")
