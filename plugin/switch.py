"""Switch Triton between compiling through egg-triton and compiling as stock."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from egg_triton.extract.targets.chips import triton_version
from egg_triton.ir.errors import InputError
from egg_triton.launch.observer import Launches
from egg_triton.launch.record import read_record
from egg_triton.launch.timer import has_gpu
from egg_triton.launch.winners import warn_once
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.patches import Patches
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


def switched_on(activation: Activation) -> Switch:
    """It stays off under `EGG_TRITON=0`, and on a Triton that we do not know."""
    if os.environ.get("EGG_TRITON") == "0":
        return Switch(None)
    try:
        require_triton()
    except InputError as error:
        if activation.strict:
            raise
        warn_once(f"egg-triton stays off: {error}")
        return Switch(None)
    return Switch(activation)


def observe[T](
    function: Callable[[], object], activation: Activation, observer: Launches[T]
) -> list[tuple[T, int]]:
    """Call a function that launches kernels, and give what the observer made of them."""
    import triton

    if isinstance(function, triton.KernelInterface) or not callable(function):
        raise InputError("expected a function that launches kernels, such as lambda: kernel[grid](a, b)")
    if not has_gpu():
        raise InputError("launching needs torch and a GPU; without them, compare file.py:kernel or TTIR")
    with Switch(replace(activation, observer=observer)):
        function()
    return observer.results()


def reread_record(record: Path) -> None:
    """Let what `tune` has just kept take effect in this process."""
    with _changing():
        for switch in _switches:
            if switch._activation and switch._activation.record == record:
                switch._activation = switch._activation.with_record(read_record(record))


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
