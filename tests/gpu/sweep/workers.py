"""Run trials in processes that are replaced when a kernel breaks or hangs them, which a pool's are not."""

import math
import multiprocessing
import os
import time
from functools import partial
from multiprocessing.connection import wait

from sweep.trials import Outcome, trial

_LONGEST_SECONDS = 100


def outcomes(next_case, processes, seconds, **options):
    """Each case with its outcome, until `next_case` gives None or the time is up.

    The processes share the card's memory, so a case that runs out of it is tried again at the end, alone.
    """
    crowded = []
    for case, outcome in _side_by_side(next_case, processes, seconds, options):
        if "out of memory" in outcome.faults.get("crashes", ""):
            crowded.append(case)
        else:
            yield case, outcome
    yield from _side_by_side(partial(next, iter(crowded), None), 1, math.inf, options)


def _side_by_side(next_case, processes, seconds, options):
    deadline, idle, busy = time.monotonic() + seconds, [], {}
    try:
        while time.monotonic() < deadline:
            while len(busy) < processes and (case := next_case()):
                worker = idle.pop() if idle else _Worker(options)
                worker.begin(case)
                busy[worker.pipe] = worker
            if not busy:
                return
            ready = wait(list(busy), timeout=1)
            late = [
                pipe for pipe, worker in busy.items() if time.monotonic() - worker.began > _LONGEST_SECONDS
            ]
            for worker in map(busy.pop, {*ready, *late}):
                outcome = worker.outcome()
                if "crashes" in outcome.faults:
                    worker.stop()
                else:
                    idle.append(worker)
                yield worker.case, outcome
    finally:
        for worker in [*idle, *busy.values()]:
            worker.stop()


class _Worker:
    def __init__(self, options):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch", "sweep.trials", "egg_triton.driver.engine"])
        self.pipe, other = context.Pipe()
        self.process = context.Process(target=_serve, args=(other, options), daemon=True)
        self.process.start()
        other.close()

    def begin(self, case):
        self.case, self.began = case, time.monotonic()
        self.pipe.send(case)

    def outcome(self):
        if not self.pipe.poll():
            return Outcome(faults={"crashes": f"it took more than {_LONGEST_SECONDS} seconds"})
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return Outcome(faults={"crashes": f"its process ended with status {self.process.exitcode}"})

    def stop(self):
        self.process.kill()
        self.process.join()


def _serve(pipe, options):
    # A pass that fails prints its whole module. `--case` shows that.
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    while True:
        case = pipe.recv()
        try:
            pipe.send(trial(case, **options))
        except Exception as error:
            pipe.send(Outcome(faults={"crashes": repr(error)[:400]}))
