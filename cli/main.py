"""The `egg-triton` command's start and end: however it ends, it says one true thing and has the right status.

It imports little, so that it is in charge before the slow imports begin.
"""

import gc
import io
import os
import signal
import sys
from typing import Any, NoReturn, TextIO

from egg_triton.ir.errors import InputError

_BAD_INPUT = 2


class _OutputLost(BaseException):
    """No OSError, since typer and rich would end with status 1, which means that a check failed."""

    def __init__(self, error: OSError) -> None:
        self.error = error


class _Descriptor(io.FileIO):
    """Standard output or error. Once a write has failed, the rest is dropped."""

    has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.has_failed else super().write(data)
        except OSError as error:
            self.has_failed = True
            if self.fileno() == 1:
                raise _OutputLost(error) from None
            return len(data)


def main() -> NoReturn:
    interrupts: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    sys.stdout, sys.stderr = _watched(sys.stdout, 1), _watched(sys.stderr, 2)
    try:
        _run()
    except BaseException as error:
        # A library that is being imported turns Ctrl-C into an error of its own.
        sys.exit(_ending(KeyboardInterrupt() if interrupts else error))
    sys.exit(0)


def _watched(stream: TextIO | None, number: int) -> TextIO:
    if stream is None:
        # It is closed. One that refuses writes keeps its number from going to the next file that we open.
        os.dup2(os.open(os.devnull, os.O_RDONLY), number)
    elif not isinstance(stream, io.TextIOWrapper) or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Descriptor(number, "w", closefd=False)),
        stream.encoding if stream else None,
        "backslashreplace" if not stream or stream.errors == "strict" else stream.errors,
        line_buffering=not stream or stream.line_buffering or stream.write_through,
    )


def _run() -> None:
    # Importing egglog and building e-graphs make many objects and little garbage.
    gc.set_threshold(50_000)
    from egg_triton.cli.commands import app

    try:
        app()
    finally:
        sys.stdout.flush()


def _ending(error: BaseException) -> int | str | None:
    """Say why the command ends, and give its status."""
    if isinstance(error, SystemExit):
        return error.code
    if isinstance(error, KeyboardInterrupt):
        return 128 + signal.SIGINT
    if isinstance(error, _OutputLost):
        if isinstance(error.error, BrokenPipeError):
            # The reader has seen enough, as `head` has.
            return 128 + signal.SIGPIPE
        error = InputError(f"cannot write to standard output: {error.error.strerror}")
    if isinstance(error, InputError):
        from egg_triton.cli.console import err, plain

        err.print(plain(f"error: {error}"))
        return _BAD_INPUT
    sys.excepthook(type(error), error, error.__traceback__)
    return os.EX_SOFTWARE
