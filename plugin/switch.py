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

from egg_triton.driver.settings import Names, PathLike, resolve
from egg_triton.extract.targets.chips import triton_version
from egg_triton.ir.errors import InputError
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.patches import Patches
from egg_triton.plugin.record import Record, read_record, record_path
from egg_triton.plugin.selection import selection_of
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


def require_triton() -> None:
    if not _OLDEST <= triton_version() <= _NEWEST:
        oldest, newest, own = (".".join(map(str, each)) for each in (_OLDEST, _NEWEST, triton_version()))
        raise InputError(
            f"compiling through egg-triton needs Triton {oldest} to {newest}, and this is {own}; "
            "the commands that read IR text, such as opt, work with 3.5 too"
        )


def activation_for(
    *,
    only: Names | None = None,
    exclude: Names = (),
    tuning: PathLike | None = None,
    adds_to_record: bool = False,
    strict: bool = False,
    verbose: bool = False,
    **options: Any,
) -> Activation:
    """`enable`'s arguments, checked. Triton is not imported."""
    arguments: dict[str, Any] = {
        name: list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
        for name, value in options.items()
        if value is not None
    }
    settings, record = resolve(**arguments), record_path(tuning)
    held = Record({})
    try:
        if record and tuning is not None and not adds_to_record and not os.path.exists(record):
            raise InputError(f"{record}: there is no such tuning record; tune writes it")
        held = read_record(record) if record else held
    except InputError as error:
        if strict:
            raise
        warnings.warn(f"egg-triton goes on without its record: {error}", RuntimeWarning, stacklevel=4)
    return Activation(
        settings, strict, verbose, arguments, record, held.kernels, held.launches, selection_of(only, exclude)
    )


def reread_record(record: Path) -> None:
    """Let what `tune` has just kept take effect in this process."""
    with _changing():
        for switch in _switches:
            if switch._activation and switch._activation.record == record:
                switch._activation = replace(switch._activation, winners=read_record(record).kernels)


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


_patches = Patches([*triton_patches(current, using), *torch_patches(current, using)])
