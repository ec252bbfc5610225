"""Run jobs in processes of their own, so that they use every core, can be stopped, and may crash.

One server has imported the compiler, and forks for each job. `multiprocessing` cannot do this for us: its
children run the user's main module again, and a daemon, such as an inference server's worker, may have none.
"""

import atexit
import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import Any

_MOST_WORKERS = 16
_PATIENCE_SECONDS = 1.0
_ALLOCATIONS_A_COLLECTION = 200_000
_SWITCHES = ("EGG_TRITON", "EGG_TRITON_EXEC")


class Failure(str):
    """What a job gives instead of a result: why it has none."""


def worker_count() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def stock_compiler() -> None:
    """A server's warm-up: what each job that compiles would otherwise do for itself."""
    import_module("triton.runtime.cache").triton_key()


def compiler() -> None:
    """The same, for jobs that run our rules."""
    stock_compiler()
    for name in ("driver.engine", "driver.recipes.offers", "extract.variants", "backend.builds"):
        import_module(f"egg_triton.{name}")


class Workers[Key]:
    """The jobs of one caller. Leaving a `with` block stops those that still run."""

    def __init__(self, warm_up: Callable[[], object]) -> None:
        """The server calls `warm_up` once. That must start no thread, as a fork keeps none."""
        self._server, self._socket = _server(warm_up, os.getpid())
        self._running: dict[Connection, Key] = {}

    def __enter__(self) -> "Workers[Key]":
        return self

    def __exit__(self, *error: object) -> None:
        self.stop(self.running)

    @property
    def running(self) -> list[Key]:
        return list(self._running.values())

    def start(self, key: Key, job: Callable[[], object]) -> None:
        ours, theirs = socket.socketpair()
        self._running[Connection(ours.detach())] = key
        # In a file, so that we need not wait for a worker to read it. A dead server is found out later.
        with theirs, tempfile.TemporaryFile() as file, suppress(ConnectionError):
            pickle.dump((dict(os.environ), job), file)
            file.seek(0)
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), file.fileno()])

    def finished(self, seconds: float) -> list[tuple[Key, Any]]:
        """Wait this long for a job to end. Gives each that has ended, with its result or a `Failure`."""
        results = []
        ready = wait(list(self._running), max(seconds, 0))
        for line in [each for each in self._running if each in ready]:
            with line:
                key = self._running.pop(line)
                try:
                    results.append((key, line.recv()))
                except (EOFError, ConnectionError):
                    results.append((key, Failure("the compiler crashed")))
        if (status := self._server.poll()) is not None:
            _server.cache_clear()
            raise RuntimeError(f"the process that compiles candidates ended with status {status}")
        return results

    def each(self, jobs: Mapping[Key, Callable[[], object]]) -> Iterator[tuple[Key, Any]]:
        """Run them all, and give each one's result as it ends."""
        waiting = list(jobs.items())[::-1]
        while waiting or self._running:
            while waiting and len(self._running) < worker_count():
                self.start(*waiting.pop())
            yield from self.finished(_PATIENCE_SECONDS)

    def stop(self, keys: Iterable[Key]) -> None:
        stopped = list(keys)
        for line in [line for line, key in self._running.items() if key in stopped]:
            del self._running[line]
            line.close()


@cache
def _server(warm_up: Callable[[], object], parent: int) -> tuple["subprocess.Popen[bytes]", socket.socket]:
    """One for each `parent`, as a forked child cannot watch its parent's. It exits when its socket closes."""
    ours, theirs = socket.socketpair()
    environment = {name: value for name, value in os.environ.items() if name not in _SWITCHES}
    environment |= {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    program = (
        f"from {__name__} import _serve; from {warm_up.__module__} import {warm_up.__name__} as warm_up; "
        f"warm_up(); _serve({theirs.fileno()})"
    )
    with theirs:
        # In a session of its own, so that Ctrl-C reaches only the user's program.
        server = subprocess.Popen(
            [sys.executable, "-P", "-c", program], env=environment, pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            start_new_session=True,
        )  # fmt: skip
    atexit.register(_close, server, ours, parent)
    return server, ours


def _close(server: "subprocess.Popen[bytes]", control: socket.socket, parent: int) -> None:
    control.close()
    if os.getpid() == parent:
        server.kill()
        server.wait()


def _serve(descriptor: int) -> None:
    control = socket.socket(fileno=descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # A collection would copy every page that a job shares with the server. A job is short, and needs few.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    while received := socket.recv_fds(control, 1, 2)[1]:
        if not os.fork():
            try:
                control.close()
                _work(Connection(received[0]), received[1])
            finally:
                os._exit(0)
        for each in received:
            os.close(each)


def _work(line: Connection, file: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setpgid(0, 0)
    with open(file, "rb") as saved:
        environment, job = pickle.load(saved)
    os.environ.clear()
    os.environ.update(environment)
    threading.Thread(target=_end_when_closed, args=[line], daemon=True).start()
    try:
        result = job()
    except Exception as error:
        result = Failure(str(error).strip().rpartition("\n")[2][:300] or type(error).__name__)
    line.send(result)


def _end_when_closed(line: Connection) -> None:
    line.poll(None)
    # The group is this job's own: it and its assembler.
    os.killpg(os.getpid(), signal.SIGKILL)
