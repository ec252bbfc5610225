"""Tuning: compile candidates in workers, check and time each as it arrives, and settle on a winner."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from statistics import median
from typing import Any

from triton import knobs
from triton.runtime.errors import OutOfResources

from egg_triton.backend.binaries import RECIPE, Binary, cached, stored
from egg_triton.backend.builds import is_failure
from egg_triton.backend.plans import Candidate
from egg_triton.backend.programs import programs, recipes_for
from egg_triton.backend.workers import Failure, Workers, compiler, worker_count
from egg_triton.ir.recipes import Occasion
from egg_triton.launch import device
from egg_triton.launch.check import RUNS, Run, Standard
from egg_triton.launch.device import Bench
from egg_triton.launch.launches import CardLost, Declined, Launch
from egg_triton.launch.record import Shape, Winner
from egg_triton.launch.regridding import launchable, serves, splits_sums
from egg_triton.launch.subjects import Subject, build_apart, rules_of
from egg_triton.launch.timer import is_clearly_faster, runs_within
from egg_triton.launch.trial import examine
from egg_triton.launch.tuning import progress
from egg_triton.launch.tuning.candidates import HEAVY_SPILLS, Space, Standing, opening, proposals, ranking

type Job = Candidate | str
"""A candidate to compile, or the field of a `Space` to list."""

_MOST_PROGRAMS, _MOST_CANDIDATES = 16, 256
_FINALISTS = 3
_PLAINLY_SLOW, _JITTER_MS = 1.5, 0.02
"""One run this many times the leader's time, and that much longer, drops a candidate."""
_HEAT, _FINAL = (10.0, 3, 15), (50.0, 5, 51)
"""The milliseconds to spend on each candidate, and the fewest and the most runs."""
_STRAGGLER, _PATIENCE_SECONDS = 3, 4.0
"""A compile is given up after this many times the usual length, and no sooner than that."""
_TICK_SECONDS = 0.25


def tuned(subject: Subject, bench: Bench, scope: str, launch: Launch, *, is_verbose: bool) -> Winner:
    """Search programs, warps and stages within the policy's budget, and say on standard error how it goes."""
    started, budget, notes = time.monotonic(), subject.policy.budget or 0.0, []
    options, effects = subject.plan.options, subject.effects
    is_aliased = subject.is_aliased(launch)
    # Triton orders one thread's accesses only, and its pipeliner moves loads past stores.
    rereads = "it loads from a tensor that it writes" * bool(is_aliased or effects.loaded & effects.written)
    fixed = "its launch fixes registers or clusters" * bool(
        getattr(options, "maxnreg", 0) or options.num_ctas > 1
    )
    reason = (
        effects.knows_threads or rereads or fixed or "its source depends on num_warps" * subject.reads_warps()
    )
    if reason:
        notes.append(f"its warps{' and stages' * bool(rereads)} are left alone: {reason}")
    space = Space(subject.plan.first_choice, not reason, effects.has_loop and not rereads)
    # With no sight, as under `bitwise`, no launch could test what a recipe takes as known.
    # With `launch_pdl`, a split sum's second launch would not wait for the writes of its first.
    is_bound = is_aliased or fixed or effects.knows_threads or getattr(options, "launch_pdl", False)
    if subject.policy.regrid and subject.plan.settings.sight and not is_bound:
        integers = {name: int(x) for name, x in launch.arguments.items() if isinstance(x, Integral)}
        at = Occasion(launch.grid, integers, device.current().processors(), options.num_stages)
        space = replace(space, occasion=at, limits_registers=hasattr(options, "maxnreg"))
    search = Search(subject, launch, bench, subject.policy.standard, started + budget)
    with progress.progress_line(subject.name, scope.rpartition(": ")[2], budget) as report:
        winner = search.run(space, _MOST_PROGRAMS, report)
    progress.say(subject.name, progress.summary(winner, len(search.standings), time.monotonic() - started))
    for line in [*notes, *search.notes, *progress.results(search.standings, search.stock)] * is_verbose:
        progress.say(subject.name, line)
    return winner


class Search:
    def __init__(
        self, subject: Subject, launch: Launch, bench: Bench, standard: Standard, deadline: float = math.inf
    ) -> None:
        """No compile goes on past `deadline`, on `time.monotonic`. With none, no candidate is cut short."""
        self._subject, self._bench, self._standard, self._deadline = subject, bench, standard, deadline
        self._launch, self.stock = launch, subject.plan.as_written
        self.standings: dict[Candidate, Standing] = {}
        self.kernels: dict[Candidate, Any] = {}
        self.notes: list[str] = []
        self.leader = self.stock
        self._codes: dict[str, Candidate] = {}
        self._started: dict[Candidate, float] = {}
        self._runs: dict[Candidate, list[Run]] = {}

    @property
    def tried(self) -> list[Candidate]:
        """In the order in which they were proposed."""
        return [
            each for each in dict.fromkeys([*[*self.standings][:2], *self._started]) if each in self.standings
        ]

    def run(self, space: Space, limit: int, report: Callable[[int, float], object] = max) -> Winner:
        """`limit` is of other programs. `report` is told the number tried, and the leader's speed-up."""
        if knobs.runtime.add_stages_inspection_hook:
            raise Declined("a hook changes how it is compiled, which our workers would not follow")
        with Workers[Job](compiler) as workers:
            workers.start("programs", partial(programs, self._subject.plan, limit))
            if space.occasion:
                workers.start("recipes", partial(recipes_for, self._subject.plan, space.occasion))
            waiting = opening(space, bool(rules_of(self._subject.first_choice)))
            ready = self._start(workers, waiting)
            self._enter_stock_and_ours()
            while (left := self._deadline - time.monotonic()) > 0:
                if len(workers.running) < max(worker_count(), 2):
                    ready += self._start(
                        workers, [*proposals(space, self.standings, self._started), *waiting]
                    )
                if not (workers.running or ready):
                    break
                for job, result in [*ready, *workers.finished(0 if ready else min(left, _TICK_SECONDS))]:
                    if isinstance(job, str) and isinstance(result, Failure):
                        self.notes.append(f"no other {job} could be listed: {result}")
                    elif isinstance(job, str):
                        space = replace(space, **{job: result})
                    elif time.monotonic() < self._deadline:
                        self._arrive(job, result)
                ready = []
                self._give_up_stragglers(workers)
                report(len(self.standings), self._pace / (self._best_ms() or self._pace))
            if workers.running or left <= 0:
                self.notes.append("the time budget ran out")
        return self._final()

    def _start(self, workers: Workers[Job], candidates: list[Candidate]) -> list[tuple[Job, Any]]:
        """Returns those that Triton's cache has already."""
        subject, ready = self._subject, list[tuple[Job, Any]]()
        for candidate in candidates:
            if len(workers.running) >= max(worker_count(), 2) or len(self._started) > _MOST_CANDIDATES:
                break
            if candidate not in self._started and candidate not in self.standings:
                self._started[candidate] = time.monotonic()
                if kernel := cached(subject.plan, candidate, subject.own.src):
                    ready.append((candidate, kernel))
                else:
                    workers.start(candidate, partial(build_apart, subject.plan, candidate))
        return ready

    def _give_up_stragglers(self, workers: Workers[Job]) -> None:
        """One that is far slower to compile than the others has nearly always spilled its registers."""
        running = workers.running if self._deadline < math.inf else ()
        for candidate in [job for job in running if isinstance(job, Candidate)]:
            alike = [
                standing.seconds
                for other, standing in self.standings.items()
                if standing.seconds and (other.program is None) == (candidate.program is None)
            ]
            allowed = max(_STRAGGLER * median(alike), _PATIENCE_SECONDS) if alike else math.inf
            if time.monotonic() - self._started[candidate] > allowed:
                workers.stop([candidate])
                self.standings[candidate] = Standing(fault="it takes too long to compile")

    def _enter_stock_and_ours(self) -> None:
        """The baseline is stock, unless that cannot run or is known to be wrong."""
        subject, ours = self._subject, self._subject.plan.first_choice
        self.standings[self.stock] = Standing(fault="fails to compile or to load")
        entrants = {self.stock: subject.stock, ours: subject.first_choice}
        entered = [each for each, kernel in entrants.items() if kernel and self._enter(each, kernel)]
        if not self.kernels:
            raise Declined("it cannot be launched")
        self._check, _ = examine(subject, self.kernels[[*self.kernels][-1]], self._bench, self._standard)
        self.leader = baseline = (entered or list(self.kernels))[0]
        started = time.monotonic()
        [[self._pace]] = self._bench.time([self.kernels[baseline]], 1)
        self._run_ms = max(self._pace, (time.monotonic() - started) * 1e3 / 4)
        self._pace = median(self._bench.time([self.kernels[baseline]], self._count(_HEAT))[0])
        for each in self.kernels:
            self._try(each)

    def _arrive(self, candidate: Candidate, result: Any) -> None:
        subject, is_built = self._subject, isinstance(result, Binary)
        if isinstance(result, Failure):
            self.standings[candidate] = Standing(fault=f"fails: {result}")
        elif self._enter(
            candidate, stored(subject.plan, candidate, subject.own.src, result) if is_built else result
        ):
            # Such a one cannot win, and a fault of ptxas's in it would cost the program its GPU.
            if self.standings[candidate].spills > max(HEAVY_SPILLS, 2 * self.standings[self.leader].spills):
                self.standings[candidate].fault = "it spills too many registers"
            else:
                self._try(candidate)
        self.standings[candidate].seconds = (time.monotonic() - self._started[candidate]) * is_built

    def _enter(self, candidate: Candidate, kernel: Any) -> bool:
        """Whether it could win, by its static figures."""
        standing = self.standings[candidate] = Standing(rules_of(launchable(kernel)))
        if not serves(kernel, self._launch):
            standing.fault = "needs too large a workspace"
            return False
        if (first := self._codes.setdefault(self._subject.code(kernel), candidate)) != candidate:
            standing.twin = first
            return False
        try:
            kernel._init_handles()
        except (OutOfResources, RuntimeError) as error:
            standing.is_too_large = isinstance(error, OutOfResources)
            standing.fault = f"needs too much {error.name}" if standing.is_too_large else f"fails: {error}"  # type: ignore[union-attr]
            return False
        self.kernels[candidate], standing.spills = kernel, 4 * kernel.n_spills
        standing.registers = kernel.n_regs
        standing.fault = self._subject.stock_fault * (not standing.rules)
        return not standing.fault

    def _best_ms(self) -> float:
        return min((self.standings[each].ms or 0.0 for each in ranking(self.standings)), default=self._pace)

    def _try(self, candidate: Candidate) -> None:
        standing, kernel, best = self.standings[candidate], self.kernels[candidate], self._best_ms()
        try:
            # A first launch may allocate or make descriptors, and the GPU would wait for that.
            standing.ms = min(self._bench.time([kernel], 1)[0] + self._bench.time([kernel], 2)[0])
            is_slow = standing.ms > _PLAINLY_SLOW * best + _JITTER_MS
            if is_slow and self._deadline < math.inf and candidate != self.leader:
                return
            self._judge(candidate, self._check.runs(kernel))
            own, pace = self._bench.time([kernel, self.kernels[self.leader]], self._count(_HEAT))
            standing.ms = self._pace * (1 if candidate == self.leader else median(own) / median(pace))
        except Exception as error:
            if isinstance(error, Declined) or not is_failure(error):
                raise
            if not self._bench.survives(error):
                raise CardLost(
                    f"a candidate faulted on the GPU ({progress.describe(candidate, standing)})"
                ) from error
            standing.fault = f"fails: {str(error).strip().partition('\n')[0]}"

    def _judge(self, candidate: Candidate, runs: list[Run]) -> None:
        standing, self._runs[candidate] = self.standings[candidate], runs
        fault = self._check.fault(runs, splits_sums=splits_sums(self.kernels[candidate]))
        standing.fault, standing.is_checked = fault or standing.fault, True
        standing.error = max((each.norm for run in runs for each in run.values()), default=0.0)

    def _count(self, allowed: tuple[float, int, int]) -> int:
        return runs_within(allowed[0], self._run_ms, *allowed[1:])

    def _final(self) -> Winner:
        """The heats flatter whoever was lucky, so the best few run again, and then against the baseline."""
        baseline, count, bench = self.leader, self._count(_FINAL), self._bench
        # Against expected tensors, a later candidate may have shown how small the error can be.
        for candidate, runs in self._runs.items():
            self._judge(candidate, runs)
        finalists = [each for each in ranking(self.standings) if each != baseline][:_FINALISTS]
        if len(finalists) > 1:
            times = dict(
                zip(finalists, bench.time([self.kernels[each] for each in finalists], count), strict=True)
            )
            finalists.sort(key=lambda each: median(times[each]))
        ms = pace = self._pace
        for candidate in finalists:
            own, paces = bench.time([self.kernels[candidate], self.kernels[baseline]], count)
            # If the baseline has a fault, any correct candidate wins.
            if not (is_clearly_faster(own, paces) or self.standings[baseline].fault):
                break
            self._judge(candidate, self._check.runs(self.kernels[candidate], 2 * RUNS))
            if not self.standings[candidate].fault:
                self.leader, ms, pace = candidate, median(own), median(paces)
                break
        subject, leader, stock_ms = self._subject, self.leader, self.standings[self.stock].ms
        is_reshaped = leader.running(None) != self.stock
        return Winner(
            subject.name, subject.plan.chip, list(self.standings[leader].rules), round(ms, 5),
            None if leader.program is None else dict(leader.program),
            round(stock_ms * pace / self._pace, 5) if stock_ms else None,
            Shape(leader.warps, leader.stages) if is_reshaped else None,  # type: ignore[arg-type]
            code="" if self.standings[leader].fault else subject.code(self.kernels[leader]),
            recipe=getattr(self.kernels[leader].metadata, RECIPE, ""),
        )  # fmt: skip
