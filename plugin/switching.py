"""Switch Triton between compiling through egg-triton and compiling as stock."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

from egg_triton.driver.settings import Names, PathLike, Range, resolve
from egg_triton.extract.targets.back_ends import triton_version
from egg_triton.ir.errors import InputError
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.patches import Patches
from egg_triton.plugin.record import Winner, read_record, record_path
from egg_triton.plugin.torch_hooks import forget_backend, torch_patches
from egg_triton.plugin.triton_hooks import triton_patches

_OLDEST, _NEWEST = (3, 6), (3, 9)

_lock = threading.RLock()
_switches: list["Switch"] = []
"""The last is in force."""
_active: Activation | None = None
_pinned: ContextVar[Activation | None] = ContextVar("egg_triton_activation")
_pins = 0


class Switch:
    """What `enable` and `disable` return. It is already in force; a `with` block undoes it on leaving."""

    def __init__(self, activation: Activation | None) -> None:
        self._activation, self._thread = activation, threading.current_thread()
        with _changing():
            _switches.append(self)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        with _changing():
            if self in _switches:
                at = _switches.index(self)
                # Other threads' blocks may have begun since, and may end later.
                _switches[at:] = [each for each in _switches[at:] if each._thread is not self._thread]


def enable(
    target: PathLike | None = None,
    rules: Names | None = None,
    force: Names = (),
    rule_files: Iterable[PathLike] = (),
    *,
    max_error: float | None = None,
    assume_range: Range | None = None,
    max_nodes: int | None = None,
    max_iterations: int | None = None,
    tuning: PathLike | None = None,
    strict: bool = False,
    verbose: bool = False,
) -> Switch:
    """Compile Triton kernels through egg-triton from now on, or for the length of a `with` block.

    It holds for the whole process, `@triton.autotune` and `torch.compile` included. A kernel that has
    already run is compiled again at its next launch; stock binaries and ours are cached apart. A function
    that `torch.compile` has already compiled keeps its kernels until `torch.compiler.reset()`.

    If egg-triton fails on a kernel, it saves a reproducer, warns once, and compiles the kernel as stock.
    Each compiled kernel's `metadata.egg_triton_rules` lists the rules that built it.

    Args:
        target: The costs to choose by, as a name or a `.toml` file. By default, those of the kernel's GPU.
        rules: Only these rule sets.
        force: Take these rules, or these rule sets' reference forms, whatever they cost.
        rule_files: Also load these `.egg` files.
        max_error: Admit approximations within this relative error.
        assume_range: Promise that nonzero magnitudes lie within `(low, high)`.
        max_nodes: Stop saturating a function past this size.
        max_iterations: Stop saturating after this many iterations.
        tuning: The record that `tune` wrote, or "none". By default, the one that `tune` writes by default.
        strict: Raise `RuntimeError` instead of falling back to stock, and `InputError` for a bad record.
        verbose: Say on standard error what was done to each kernel.

    Raises:
        InputError: For a bad argument, or a Triton other than 3.6 to 3.9.
    """
    require_triton()
    return Switch(
        activation_for(
            target=target, rules=rules, force=force, rule_files=rule_files, max_error=max_error,
            assume_range=assume_range, max_nodes=max_nodes, max_iterations=max_iterations, tuning=tuning,
            strict=strict, verbose=verbose,
        )
    )  # fmt: skip


def disable() -> Switch:
    """Compile as stock Triton from now on, or for the length of a `with` block.

    Triton is left as it was before `enable`, and each kernel goes back to its stock binary.
    """
    return Switch(None)


def require_triton() -> None:
    if not _OLDEST <= triton_version() <= _NEWEST:
        oldest, newest, own = (".".join(map(str, each)) for each in (_OLDEST, _NEWEST, triton_version()))
        raise InputError(
            f"compiling through egg-triton needs Triton {oldest} to {newest}, and this is {own}; "
            "the commands that read IR text, such as opt, work with 3.5 too"
        )


def activation_for(
    *, tuning: PathLike | None = None, strict: bool = False, verbose: bool = False, **options: Any
) -> Activation:
    """`enable`'s arguments, checked. Triton is not imported."""
    arguments: dict[str, Any] = {
        name: list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
        for name, value in options.items()
        if value is not None
    }
    settings, record = resolve(**arguments), record_path(tuning)
    winners: dict[str, Winner] = {}
    try:
        if record and tuning is not None and not os.path.exists(record):
            raise InputError(f"{record}: there is no such tuning record; tune writes it")
        winners = read_record(record) if record else {}
    except InputError as error:
        if strict:
            raise
        warnings.warn(f"egg-triton goes on without tuning: {error}", RuntimeWarning, stacklevel=3)
    return Activation(settings, strict, verbose, arguments, record, winners)


def reread_record(record: Path) -> None:
    """Let what `tune` has just kept take effect in this process."""
    with _changing():
        for switch in _switches:
            if switch._activation and switch._activation.record == record:
                switch._activation = replace(switch._activation, winners=read_record(record))


def current() -> Activation | None:
    return _pinned.get(_active)


@contextmanager
def using(activation: Activation | None) -> Iterator[None]:
    """Compile this way in this thread alone, whatever is in force elsewhere. None is stock."""
    global _pins
    with _changing():
        _pins += 1
    token = _pinned.set(activation)
    try:
        yield
    finally:
        _pinned.reset(token)
        with _changing():
            _pins -= 1


@contextmanager
def _changing() -> Iterator[None]:
    global _active
    with _lock:
        yield
        _active = _switches[-1]._activation if _switches else None
        if _active or _pins:
            _patches.install()
        else:
            _patches.remove()
        forget_backend()


_patches = Patches([*triton_patches(current), *torch_patches(current, using)])
