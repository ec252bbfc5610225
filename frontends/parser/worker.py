"""Call Triton's parser in a process of its own, since bad IR can abort it."""

import atexit
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Literal

from egg_triton.frontends.parser import mlir
from egg_triton.ir.errors import InputError

_POSITION = re.compile(rf'{mlir.TEXT_FILE}\d+"?:(\d+):(\d+)')
_LONGEST_MESSAGE = 400
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGXCPU)
"""Signals that say nothing against the IR."""


class RejectedError(Exception):
    """Triton refused the text. `line` and `column` are 0 unless it named a place in that text."""

    def __init__(self, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.line, self.column = line, column


class _Worker:
    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", mlir.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            text=True,
            # Ctrl-C is for the parent to act on. The worker ends when it is killed or its input closes.
            process_group=0,
        )

    def ask(self, form: str, text: str) -> str:
        assert self.process.stdin and self.process.stdout
        self.log.truncate(0)
        with suppress(BrokenPipeError):
            print(json.dumps([form, text]), file=self.process.stdin, flush=True)
        if (reply := self.process.stdout.readline()).endswith("\n"):
            return str(json.loads(reply))
        if -self.process.wait() in _FROM_OUTSIDE:
            name = signal.Signals(-self.process.returncode).name
            cause = ", perhaps because the machine is out of memory" * (name == "SIGKILL")
            raise InputError(f"the process that runs Triton's parser was killed by {name}{cause}; try again")
        self.log.seek(0)
        raise _rejection(self.log.read(1 << 24), self.process.returncode)

    def stop(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.log, self.process:
            pass


def _rejection(log: str, status: int) -> RejectedError:
    for line in log.split("\n"):
        place, found, message = line.partition("error: ")
        if found and (not place or place.endswith(": ")):
            position = _POSITION.search(place)
            message = "".join(c if c.isprintable() else "?" for c in message[:_LONGEST_MESSAGE].strip())
            return RejectedError(message, *map(int, position.groups() if position else ()))
    if status == -signal.SIGALRM:
        return RejectedError(f"Triton's parser took more than {mlir.MAX_SECONDS} seconds; split the module")
    if re.search(r"MemoryError|bad_alloc|out of memory", log):
        return RejectedError(f"Triton's parser needs more than {mlir.MAX_MEMORY >> 30} GiB; split the module")
    cause = re.search(r"(?:Assertion |LLVM ERROR|\b\w+Error: )[ -~]{0,200}", log)
    return RejectedError(f"Triton's parser aborted on this IR ({cause[0] if cause else f'status {status}'})")


_lock = threading.Lock()
_workers: dict[int, _Worker] = {}
"""By process id: a forked child must not use its parent's pipes."""


def _unlock_in_child() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_unlock_in_child)


def _current() -> _Worker:
    if (worker := _workers.get(os.getpid())) and worker.process.poll() is not None:
        stop()
    if os.getpid() not in _workers:
        _workers[os.getpid()] = _Worker()
    return _workers[os.getpid()]


def start() -> None:
    """Let the worker load Triton while this process does something else."""
    with _lock:
        _current()


@atexit.register
def stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        worker.stop()


def reprint(text: str, form: Literal["generic", "custom"]) -> str:
    """The text as Triton prints it, once Triton has verified it."""
    with _lock:
        try:
            return _current().ask(form, text)
        except BaseException:
            stop()
            raise
