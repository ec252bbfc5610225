"""Take one kernel from TTIR to a binary through egg-triton, or as stock if that goes wrong."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from egg_triton.plugin.activation import Activation
from egg_triton.plugin.reproducers import save_reproducer
from egg_triton.plugin.stages import Compilation

type Metadata = dict[str, Any]
type Stages = dict[str, Callable[[Any, Metadata], Any]]

# For one program, in KiB: the CUDA C++ Programming Guide's table of limits, and AMD's LDS sizes.
_SHARED_MEMORY = {
    "cuda:70": 96, "cuda:75": 64, "cuda:80": 163, "cuda:86": 99, "cuda:87": 163, "cuda:89": 99,
    "cuda:90": 227, "cuda:100": 227, "cuda:103": 227, "cuda:120": 99, "cuda:121": 99,
    "hip:gfx90a": 64, "hip:gfx942": 64, "hip:gfx950": 160,
}  # fmt: skip
_TENSOR_MEMORY_COLUMNS = 512


class GraphsFound(Exception):
    """Carries a kernel's e-graphs out of Triton's `compile`, which then builds and caches no binary."""

    def __init__(self, compilation: Compilation, identity: str) -> None:
        self.compilation, self.identity = compilation, identity


class Guard:
    """Stands in for the stages from `ttgir` on, and keeps the TTIR so that stock can start again."""

    def __init__(self, activation: Activation, backend: Any, options: Any, stages: Stages) -> None:
        self._activation = activation
        self._compilation = Compilation(activation.settings, backend, options)
        names = list(stages)
        self._stock = {name: stages[name] for name in names[names.index("ttgir") :]}
        self._ttir: Any = None
        """Untouched, for as long as the later stages work on IR that we changed."""
        self._latest: Any = None
        self._text = ""
        self._metadata: Metadata = {}

    def stages(self) -> Stages:
        return {name: partial(self._later, name) for name in self._stock} | {"ttgir": self._make_ttgir}

    def _make_ttgir(self, module: Any, metadata: Metadata) -> Any:
        activation, compilation, stock = self._activation, self._compilation, self._stock["ttgir"]
        metadata |= {"egg_triton_rules": [], "egg_triton_notes": [], "egg_triton_failure": ""}
        self._text = module.str()
        applies = compilation.applies(self._text)
        if activation.probing:
            identity = compilation.identity(module)
            compilation.make_ttgir(stock, module, metadata)
            raise GraphsFound(compilation, identity)
        constraints = activation.constraints or {}
        if (
            applies
            and activation.winners
            and (winner := activation.winners.get(compilation.identity(module)))
        ):
            metadata["egg_triton_notes"] = ["chosen by the tuning record"]
            applies, constraints = winner.steering is not None, winner.steering or {}
        if not applies:
            return stock(module, metadata)
        compilation.constraints = constraints
        self._ttir, self._metadata = module, dict(metadata)
        result = self._attempt("ttgir", partial(compilation.make_ttgir, stock, module, metadata), metadata)
        if self._ttir is not None:
            metadata["egg_triton_rules"] = compilation.rules_used
            metadata["egg_triton_notes"] = [*metadata["egg_triton_notes"], *compilation.notes]
        if not compilation.rules_used:
            self._ttir = None
        return result

    def _later(self, name: str, module: Any, metadata: Metadata) -> Any:
        if module is not self._latest:
            # The user has overridden the last stage's output with a file.
            self._ttir = None
        if self._ttir is None:
            return self._stock[name](module, metadata)
        result = self._attempt(name, partial(self._stock[name], module, metadata), metadata)
        is_chosen = self._compilation.constraints or self._activation.settings.constraints
        if name == "llir" and self._ttir is not None and not is_chosen and not self._fits(metadata):
            # Where stock does not compile, ours stands, and Triton says at launch what it lacks.
            with suppress(Exception):
                result = self._as_stock(name, metadata)
                metadata["egg_triton_notes"] = [
                    "left as stock: the rules' form needs too much on-chip memory"
                ]
        return result

    def _fits(self, metadata: Metadata) -> bool:
        limit = _SHARED_MEMORY.get(self._compilation.chip, math.inf) * 1024
        return bool(
            metadata["shared"] <= limit and (metadata.get("tmem_size") or 0) <= _TENSOR_MEMORY_COLUMNS
        )

    def _attempt(self, name: str, ours: Callable[[], Any], metadata: Metadata) -> Any:
        try:
            self._latest = ours()
            return self._latest
        except BaseException as error:
            # A panic in egglog is no Exception.
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            failure = error
        # Outside the handler: if stock fails too, the error is its own, with nothing of ours attached.
        kernel = self._ttir.get_entry_func_name()
        result = self._as_stock(name, metadata)
        saved = save_reproducer(kernel, self._text, self._activation, self._compilation, failure)
        cause = f"{type(failure).__name__}: {str(failure).strip().partition('\n')[0][:200]}"
        metadata["egg_triton_failure"] = (
            f"egg-triton failed on {kernel} while making its {name} ({cause}); {saved}"
        )
        if self._activation.strict:
            raise RuntimeError(metadata["egg_triton_failure"]) from failure
        return result

    def _as_stock(self, last: str, metadata: Metadata) -> Any:
        """Run stock's stages up to `last`. Only if they succeed is what ours left behind replaced."""
        module, self._ttir = self._ttir, None
        own, earlier = dict(self._metadata), {}
        for name, stage in self._stock.items():
            module = stage(module, own)
            if name == last:
                break
            earlier[name] = module if isinstance(module, bytes) else str(module)
        _replace_cached(metadata["hash"], earlier)
        metadata.clear()
        metadata |= own
        return module


def _replace_cached(key: str, outputs: dict[str, str | bytes]) -> None:
    """Triton has already stored our output of those stages, and shows it as `kernel.asm`."""
    from triton.runtime.cache import get_cache_manager

    cache = get_cache_manager(key)
    for name, output in outputs.items() if hasattr(cache, "cache_dir") else ():
        for path in Path(cache.cache_dir).glob(f"*.{name}"):
            cache.put(output, path.name)
