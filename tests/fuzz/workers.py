"""Run trials in processes that are replaced when a kernel breaks or hangs them, which a pool's are not."""

import multiprocessing
import os
import time
from multiprocessing.connection import wait

from fuzz.drafts import Choices
from fuzz.grammar import kernel_of
from fuzz.machines import Card, Compiler, Interpreter, source_of
from fuzz.trials import Outcome, trial

_LONGEST_SECONDS = 90
_FATAL = ("crashes", "hangs")


class Workers:
    """A job is a kernel's choices, the kind of machine, and its chip."""

    def __init__(self, count):
        self.count, self.idle, self.busy = count, [], {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in [*self.idle, *self.busy.values()]:
            worker.stop()

    def outcomes(self, jobs):
        """Each job with its outcome, as they end."""
        jobs = iter(jobs)
        while True:
            while len(self.busy) < self.count and (job := next(jobs, None)):
                worker = self.idle.pop() if self.idle else _Worker()
                self.busy[worker.begin(job)] = worker
            if not self.busy:
                return
            late = [pipe for pipe, worker in self.busy.items() if worker.seconds > _LONGEST_SECONDS]
            for worker in map(self.busy.pop, {*wait(list(self.busy), timeout=1), *late}):
                if (outcome := worker.outcome()).verdict in _FATAL:
                    worker.stop()
                else:
                    self.idle.append(worker)
                if worker.crash:
                    is_ours = outcome.verdict == "unchanged"
                    # LLVM can take minutes over a tile that a recipe has merged many times.
                    is_large = worker.job[0].get("recipe") or worker.seconds > _LONGEST_SECONDS / 10
                    if worker.crash.verdict == "hangs" and is_large:
                        yield worker.job, Outcome("skipped", "too slow")
                        continue
                    yield (
                        worker.job,
                        worker.crash if is_ours else Outcome("skipped", f"stock {outcome.verdict} too"),
                    )
                elif outcome.verdict in _FATAL:
                    # A kernel that ends or hangs stock's process too is none of our business.
                    stock = _Worker()
                    self.busy[stock.begin(worker.job, outcome)] = stock
                else:
                    yield worker.job, outcome


class _Worker:
    def __init__(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch", "fuzz.trials", "egg_triton.driver.engine"])
        self.pipe, other = context.Pipe()
        self.process = context.Process(target=_serve, args=(other,), daemon=True)
        self.process.start()
        other.close()

    def begin(self, job, crash=None):
        """After a `crash` of ours, the job is done as stock."""
        self.job, self.crash, self.began = job, crash, time.monotonic()
        self.pipe.send((*job, bool(crash)))
        return self.pipe

    @property
    def seconds(self):
        return time.monotonic() - self.began

    def outcome(self):
        if not self.pipe.poll():
            return Outcome("hangs", f"it takes over {_LONGEST_SECONDS} s")
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return Outcome("crashes", f"its process ended with status {self.process.exitcode}")

    def stop(self):
        self.process.kill()
        self.process.join()


def machine_of(kind, chip):
    return Card() if kind == "card" else {"interpreter": Interpreter, "compiler": Compiler}[kind](chip)


def _serve(pipe):
    # A pass that fails prints its whole module.
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    while True:
        choices, kind, chip, as_stock = pipe.recv()
        try:
            kernel, machine = kernel_of(Choices(None, choices)), machine_of(kind, chip)
            pipe.send(_as_stock(kernel, machine) if as_stock else trial(kernel, machine))
        except Exception as error:
            pipe.send(Outcome("crashes", repr(error)[:400]))


def _as_stock(kernel, machine):
    with source_of(kernel) as source:
        binary = machine.compile(source, kernel.options)[0]
    if machine.runs:
        machine.run(kernel, binary)
    return Outcome("unchanged")
