"""One race: compile rivals in workers, check and time each as it arrives, and settle on a winner."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any

from triton.runtime.errors import OutOfResources

from egg_triton.backend.workers import Failure, Workers, compiler, worker_count
from egg_triton.launch.check import RUNS, Referee, is_clearly_faster
from egg_triton.launch.effects import Effects
from egg_triton.launch.racing.device import Bench
from egg_triton.launch.racing.recipes import Binary, Recipe, build_apart
from egg_triton.launch.tuning.candidates import Field, Rival, Standing, opening, proposals, ranking
from egg_triton.launch.verdicts import CardLost, Declined, admitted_error

type Job = Rival | None
"""A rival to compile, or None for listing the programs."""

_MOST_RIVALS = 96
_FINALISTS = 3
_PLAINLY_SLOW, _JITTER_MS = 1.5, 0.02
"""One run this many times the leader's time, and that much longer, drops a rival."""
_HEAT, _FINAL = (10.0, 3, 15), (50.0, 5, 51)
"""The milliseconds to spend on each rival, and the fewest and the most runs."""
_STRAGGLER, _PATIENCE_SECONDS = 3, 4.0
"""A compile is given up after this many times the usual length, and no sooner than that."""
_TICK_SECONDS = 0.25
_HAZARD = "its machine code has the register race"


@dataclass(frozen=True)
class Outcome:
    winner: Rival
    kernel: Any
    ms: float
    stock_ms: float | None
    standings: dict[Rival, Standing]
    notes: list[str]


class Race:
    def __init__(self, own: Any, recipe: Recipe, effects: Effects, bench: Bench, deadline: float) -> None:
        """`own` is the cost model's binary. No compile goes on past `deadline`, on `time.monotonic`."""
        self._own, self._recipe, self._effects, self._bench = own, recipe, effects, bench
        self._deadline = deadline
        self._stock = replace(recipe.launched, steering=None, is_stock=True)
        self._standings: dict[Rival, Standing] = {}
        self._kernels: dict[Rival, Any] = {}
        self._codes: dict[str, Rival] = {}
        self._started: dict[Rival, float] = {}
        self._notes: list[str] = []
        self._stock_fault = recipe.why_stock_is_wrong() if own.metadata.egg_triton_rules else ""

    def run(self, report: Callable[[int, float], None]) -> Outcome:
        """`report` is told how many rivals have been tried, and the leader's speed-up."""
        with Workers[Job](compiler) as workers:
            field = self._field()
            is_changed = bool(self._own.metadata.egg_triton_rules)
            workers.start(None, partial(self._recipe.programs, with_first=not is_changed))
            waiting = opening(field, is_changed)
            self._start(workers, waiting)
            self._seat_stock_and_ours()
            while (left := self._deadline - time.monotonic()) > 0:
                self._start(workers, [*proposals(field, self._standings), *waiting])
                if not workers.running:
                    break
                for rival, result in workers.finished(min(left, _TICK_SECONDS)):
                    if rival is None:
                        field = self._with_programs(field, result)
                    elif time.monotonic() < self._deadline:
                        self._arrive(rival, result)
                self._give_up_stragglers(workers)
                report(len(self._standings), self._speed_up())
            if workers.running or left <= 0:
                self._notes.append("the time budget ran out")
        return self._final()

    def _field(self) -> Field:
        # Triton orders one thread's accesses only, and its pipeliner moves loads past stores.
        rereads = "it loads from a tensor that it writes" * self._bench.reads_its_output
        options = self._recipe.options
        fixed = "its launch fixes registers or clusters" * bool(
            options.get("maxnreg") or options["num_ctas"] > 1
        )
        reason = self._effects.knows_threads or rereads or fixed
        reason = reason or "its source depends on num_warps" * self._recipe.reads_warps(self._own.src)
        if reason:
            self._notes.append(f"its warps{' and stages' * bool(rereads)} are left alone: {reason}")
        return Field(self._recipe.launched, not reason, self._effects.has_loop and not rereads)

    def _with_programs(self, field: Field, found: Any) -> Field:
        if isinstance(found, Failure):
            self._notes.append(f"no other programs could be listed: {found}")
            return field
        return replace(field, programs=found)

    def _start(self, workers: Workers[Job], rivals: list[Rival]) -> None:
        for rival in rivals:
            if len(workers.running) >= max(worker_count(), 2) or len(self._started) > _MOST_RIVALS:
                return
            if rival not in self._started and rival not in self._standings:
                workers.start(rival, partial(build_apart, self._recipe, rival))
                self._started[rival] = time.monotonic()

    def _give_up_stragglers(self, workers: Workers[Job]) -> None:
        """A rival that is far slower to compile than the others has nearly always spilled its registers."""
        for rival in filter(None, workers.running):
            alike = [
                standing.seconds
                for other, standing in self._standings.items()
                if standing.seconds and (other.steering is None) == (rival.steering is None)
            ]
            allowed = max(_STRAGGLER * median(alike), _PATIENCE_SECONDS) if alike else math.inf
            if time.monotonic() - self._started[rival] > allowed:
                workers.stop([rival])
                self._standings[rival] = Standing(fault="it takes too long to compile")

    def _seat_stock_and_ours(self) -> None:
        """Stock gives the right numbers and the pace, unless it cannot run or is known to be wrong."""
        entrants = {self._recipe.launched: self._own}
        try:
            entrants = {self._stock: self._recipe.stock(self._own.src)} | entrants
        except Exception as error:
            self._standings[self._stock] = Standing(fault=f"fails: {type(error).__name__}")
        seated = [rival for rival, each in entrants.items() if self._seat(rival, each, Binary.of(each))]
        if not seated and not self._kernels:
            raise Declined("it cannot be launched")
        self._pacer = (seated or list(self._kernels))[0]
        allowance = admitted_error(self._recipe.settings) + self._effects.sensitivity
        reference = self._kernels[self._pacer]
        self._referee = Referee(self._bench, reference, allowance, bool(self._effects.updated))
        started = time.monotonic()
        [[self._pace]] = self._bench.time([reference], 1)
        self._run_ms = max(self._pace, (time.monotonic() - started) * 1e3 / 4)
        self._pace = median(self._bench.time([reference], self._runs(_HEAT))[0])
        self._standings[self._pacer].ms, self._standings[self._pacer].is_checked = self._pace, True
        for rival in seated[1:]:
            self._try(rival)

    def _arrive(self, rival: Rival, result: Binary | Failure) -> None:
        seconds = time.monotonic() - self._started[rival]
        if isinstance(result, Failure):
            self._standings[rival] = Standing(fault=f"fails: {result}")
        elif self._seat(rival, result.kernel(self._own.src), result):
            self._try(rival)
        self._standings[rival].seconds = seconds

    def _seat(self, rival: Rival, kernel: Any, binary: Binary) -> bool:
        """Whether it is worth running, by its static figures."""
        standing = self._standings[rival] = Standing(getattr(kernel.metadata, "egg_triton_rules", []))
        if (first := self._codes.setdefault(binary.code, rival)) != rival:
            standing.twin = first
            return False
        try:
            kernel._init_handles()
        except (OutOfResources, RuntimeError) as error:
            standing.is_too_large = isinstance(error, OutOfResources)
            standing.fault = f"needs too much {error.name}" if standing.is_too_large else f"fails: {error}"  # type: ignore[union-attr]
            return False
        self._kernels[rival], standing.spills = kernel, 4 * kernel.n_spills
        standing.fault = _HAZARD * binary.has_hazard or self._stock_fault * (not standing.rules)
        return not standing.fault

    def _try(self, rival: Rival) -> None:
        standing, kernel = self._standings[rival], self._kernels[rival]
        best = min(self._standings[each].ms or 0.0 for each in ranking(self._standings) or [self._pacer])
        try:
            standing.ms = min(self._bench.time([kernel], 2)[0])
            if standing.ms > _PLAINLY_SLOW * best + _JITTER_MS:
                return
            standing.fault, standing.is_checked = self._referee.fault(kernel), True
            if not standing.fault:
                own, pace = self._bench.time([kernel, self._kernels[self._pacer]], self._runs(_HEAT))
                standing.ms = self._pace * median(own) / median(pace)
        except Exception as error:
            if not self._bench.survives(error):
                raise CardLost(f"a rival faulted on the GPU ({describe(rival, standing)})") from error
            standing.fault = f"fails: {str(error).strip().partition('\n')[0]}"

    def _runs(self, allowed: tuple[float, int, int]) -> int:
        ms, fewest, most = allowed
        return min(max(int(ms / self._run_ms), fewest), most)

    def _speed_up(self) -> float:
        return self._pace / (self._standings[(ranking(self._standings) or [self._pacer])[0]].ms or self._pace)

    def _final(self) -> Outcome:
        """The heats flatter whoever was lucky, so the best few run again, and then the best against stock."""
        pacer, runs, bench = self._pacer, self._runs(_FINAL), self._bench
        finalists = [rival for rival in ranking(self._standings) if rival != pacer][:_FINALISTS]
        if len(finalists) > 1:
            times = bench.time([self._kernels[rival] for rival in finalists], runs)
            finalists = [
                rival
                for _, rival in sorted(
                    zip(map(median, times), finalists, strict=True), key=lambda each: each[0]
                )
            ]
        winner, ms, pace = pacer, self._pace, self._pace
        for rival in finalists:
            own, paces = bench.time([self._kernels[rival], self._kernels[pacer]], runs)
            # Any right rival is better than a pacer with the race.
            if not (is_clearly_faster(own, paces) or self._standings[pacer].fault):
                break
            self._standings[rival].fault = self._referee.fault(self._kernels[rival], 2 * RUNS)
            if not self._standings[rival].fault:
                winner, ms, pace = rival, median(own), median(paces)
                break
        stock_ms = pace if pacer.is_stock else None
        return Outcome(winner, self._kernels[winner], ms, stock_ms, self._standings, self._notes)


def describe(rival: Rival, standing: Standing) -> str:
    if rival.is_stock:
        return "stock"
    return f"num_warps={rival.warps}, num_stages={rival.stages}, {', '.join(standing.rules) or 'no rules'}"
