"""Call Triton's parser in a process of its own, since bad IR can abort it."""

import atexit
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Literal

from egg_triton.frontends import mlir

_DIAGNOSTIC = re.compile(r'^(?:(?:loc\(.*?")?(.*?)"?:(\d+):(\d+)\)*: |loc\(.*\): )?error: (.*)', re.MULTILINE)


class RejectedError(Exception):
    """Triton refused the text. `line` and `column` are 0 unless it named a place in that text."""

    def __init__(self, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.line, self.column = line, column


class _Worker:
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="egg-triton-")
        self.log = os.path.join(self.folder.name, "log")
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", mlir.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "TMPDIR": self.folder.name, "PYTHONPATH": os.pathsep.join(sys.path)},
                text=True,
            )

    def ask(self, form: str, text: str) -> str:
        assert self.process.stdin and self.process.stdout
        logged = os.path.getsize(self.log)
        with suppress(BrokenPipeError):
            print(json.dumps([form, text]), file=self.process.stdin, flush=True)
        if reply := self.process.stdout.readline():
            return str(json.loads(reply))
        self.process.wait()
        with open(self.log, encoding="utf-8", errors="replace") as log:
            log.seek(logged)
            raise self.rejection(log.read())

    def rejection(self, log: str) -> RejectedError:
        if found := _DIAGNOSTIC.search(log):
            file, line, column, message = found.groups()
            in_text = file is not None and self.folder.name in file
            return RejectedError(message, *((int(line), int(column)) if in_text else ()))
        cause = re.search(r"Assertion .*|LLVM ERROR.*|\w+Error: .*", log)
        detail = cause.group()[:200] if cause else f"exit status {self.process.returncode}"
        return RejectedError(f"Triton's parser aborted on this IR ({detail})")

    def stop(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass
        self.folder.cleanup()


_lock = threading.Lock()
_workers: dict[int, _Worker] = {}
"""By process id: a forked child must not share its parent's pipes."""


def _current() -> _Worker:
    if os.getpid() not in _workers:
        _workers[os.getpid()] = _Worker()
    return _workers[os.getpid()]


def start() -> None:
    """Let the worker import Triton while this process does something else."""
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
