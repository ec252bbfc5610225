"""Make Triton compile through egg-triton."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from egg_triton.settings import Names, PathLike, Range, Settings, resolve
from egg_triton.stages import Compilation


@dataclass(frozen=True)
class _Active:
    settings: Settings
    strict: bool


_active: _Active | None = None
_installed = False


class Enabled:
    """What `enable` returns. As a context manager, it puts back on leaving what was in force before."""

    def __init__(self, before: _Active | None) -> None:
        self._before = before

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        global _active
        _active = self._before


def enable(
    target: PathLike | None = None,
    rules: Names | None = None,
    force: Names = (),
    rule_files: Iterable[PathLike] = (),
    *,
    max_error: float | None = None,
    assume_range: Range | None = None,
    strict: bool = False,
) -> Enabled:
    """Compile every Triton kernel from now on through egg-triton. The arguments are `optimize`'s."""
    return activate(resolve(target, rules, force, rule_files, max_error, assume_range), strict)


def activate(settings: Settings, strict: bool) -> Enabled:
    global _active
    _install()
    before, _active = _active, _Active(settings, strict)
    return Enabled(before)


def disable() -> None:
    """Compile as stock Triton does again."""
    global _active
    _active = None


def _key() -> str:
    return f"-egg-triton-{_active.settings.fingerprint}" if _active else ""


def _install() -> None:
    global _installed
    if _installed:
        return
    _installed = True
    from triton.backends import backends
    from triton.runtime import jit

    stock_key = jit.compute_cache_key
    jit.compute_cache_key = lambda *arguments: stock_key(*arguments) + _key()
    for name in {"nvidia", "amd"} & backends.keys():
        _wrap(backends[name].compiler)


def _wrap(backend: Any) -> None:
    stock_hash, stock_stages = backend.hash, backend.add_stages

    def add_stages(self: Any, stages: dict[str, Any], options: Any, *rest: Any) -> None:
        stock_stages(self, stages, options, *rest)
        if _active and "ttir" in stages:
            stages["ttgir"] = partial(_make_ttgir, _active, self, options, stages["ttgir"])

    backend.hash, backend.add_stages = lambda self: stock_hash(self) + _key(), add_stages


def _make_ttgir(active: _Active, backend: Any, options: Any, stock: Any, module: Any, metadata: Any) -> Any:
    compilation = Compilation(active.settings, backend, options)
    try:
        result = compilation.make_ttgir(stock, module, metadata)
    except Exception as error:
        if active.strict:
            raise
        warnings.warn(f"egg-triton failed, so this kernel is compiled as stock: {error}", stacklevel=1)
        return stock(module, metadata)
    metadata["egg_triton_rules"] = [rule for done in compilation.stages.values() for rule in done.rules_used]
    return result
