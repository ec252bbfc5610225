"""What a build gives, and how it becomes one of Triton's compiled kernels."""

import hashlib
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from egg_triton.backend import cubins
from egg_triton.backend.plans import Plan, to_json

MENDS = "egg_triton_mends"
"""In a binary's metadata: the ways round its cliffs that a launch may allow."""
RECIPE, WORKSPACE, VIEWS = "egg_triton_recipe", "egg_triton_workspace", "egg_triton_views"
"""There too, if a recipe has edited it: the steps, a program's bytes of workspace, and its descriptors."""


@dataclass(frozen=True)
class Binary:
    asm: dict[str, Any]
    """The output of each stage from `ttgir` on."""
    metadata: dict[str, Any]

    @property
    def rules(self) -> list[str]:
        return list(self.metadata["egg_triton_rules"])

    def noting(self, *notes: str, failure: str = "") -> "Binary":
        notes = (*self.metadata.get("egg_triton_notes", ()), *notes)
        return Binary(self.asm, self.metadata | {"egg_triton_notes": notes, "egg_triton_failure": failure})


def code_of(kernel: Any) -> str:
    """A digest of its instructions and of how it is launched. Names and line numbers do not count."""
    # AMD's code objects are ELF files too.
    instructions = [[each.bits for each in function] for function in cubins.functions(kernel.kernel)]
    launch = tuple(kernel.packed_metadata), *filter(None, [getattr(kernel.metadata, RECIPE, "")])
    return hashlib.sha256(repr((instructions, *launch)).encode()).hexdigest()


def cache_key(plan_key: str, way: object) -> str:
    """For one way of building a plan, such as a candidate."""
    return f"{plan_key}-{to_json(way)}"


def cached(plan: Plan, way: object, source: Any) -> Any:
    """The kernel, if Triton's cache has it. It is launched with the arguments of `source`."""
    from triton import knobs

    cache, name, key = _entry(plan, way, source)
    files = {} if knobs.compilation.always_compile else cache.get_group(f"{name}.json") or {}
    return _kernel(source, files, key) if f"{name}.json" in files else None


def stored(plan: Plan, way: object, source: Any, binary: Binary) -> Any:
    """The kernel, once its files are in Triton's cache as a compile would leave them."""
    from triton import __version__

    cache, name, key = _entry(plan, way, source)
    more = {"hash": key, "triton_version": __version__, "egg_triton_candidate": True}
    metadata = json.dumps(binary.metadata | more, default=vars)
    texts = {"ttir": plan.ttir, **binary.asm, "json": metadata}
    files = {f"{name}.{suffix}": cache.put(text, f"{name}.{suffix}") for suffix, text in texts.items()}
    if not binary.metadata["egg_triton_failure"]:
        cache.put_group(f"{name}.json", files)
    return _kernel(source, files, key)


def kernel_of(plan: Plan, way: object, source: Any, make: Callable[[], Binary]) -> Any:
    return cached(plan, way, source) or stored(plan, way, source, make())


def _entry(plan: Plan, way: object, source: Any) -> tuple[Any, str, str]:
    from triton.runtime.cache import get_cache_manager

    key = hashlib.sha256(cache_key(plan.key, way).encode()).hexdigest()
    return get_cache_manager(key), source.name[:150], key


def _kernel(source: Any, files: dict[str, str], key: str) -> Any:
    """Hooks that watch the program's own compiles do not see it."""
    from triton.compiler import CompiledKernel

    kernel = object.__new__(CompiledKernel)
    inspect.unwrap(CompiledKernel.__init__)(kernel, source, files, key)
    return kernel
