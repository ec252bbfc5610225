"""egg-triton: an equality-saturation optimiser for Triton IR."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from egg_triton.driver.version import __version__ as __version__

if TYPE_CHECKING:
    from egg_triton.api.checking import check as check
    from egg_triton.api.compare import compare as compare
    from egg_triton.api.interpreting import interpret as interpret
    from egg_triton.api.optimizing import optimize as optimize
    from egg_triton.api.switch import disable as disable
    from egg_triton.api.switch import enable as enable
    from egg_triton.api.tune import tune as tune
    from egg_triton.api.uses import analyze_uses as analyze_uses
    from egg_triton.ir.errors import InputError as InputError
    from egg_triton.launch.outcomes import report as report
    from egg_triton.verify.interpreter.machine import ExecutionError as ExecutionError

# Loaded on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "ExecutionError": "verify.interpreter.machine",
    "InputError": "ir.errors",
    "analyze_uses": "api.uses",
    "check": "api.checking",
    "compare": "api.compare",
    "disable": "api.switch",
    "enable": "api.switch",
    "interpret": "api.interpreting",
    "optimize": "api.optimizing",
    "report": "launch.outcomes",
    "tune": "api.tune",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'egg_triton' has no attribute {name!r}")
    return getattr(import_module(f"egg_triton.{_HOMES[name]}"), name)
