"""Choose a kernel's binary for a class of sizes: from the record, by a race, or as the cost model did."""

import threading
import time
import warnings
from collections import namedtuple
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from triton import knobs

from egg_triton.ir.errors import InputError
from egg_triton.launch.effects import Effects, effects_of_kernel
from egg_triton.launch.racing.device import Device, Launch
from egg_triton.launch.racing.recipes import Recipe
from egg_triton.launch.sizes import SizeClass, describe, sizes_among
from egg_triton.launch.tuning import progress
from egg_triton.launch.tuning.candidates import Rival
from egg_triton.launch.tuning.search import Outcome, Race
from egg_triton.launch.verdicts import CardLost, Declined
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.record import LaunchWinner, Shape, keep_launch_winner, read_record, turn_to_tune
from egg_triton.plugin.switch import current

_MOST_RACES = 32
"""For one kernel in one process, however many classes of sizes it meets."""
_BACK_OFF = 4

_one_at_a_time = threading.RLock()


def current_device() -> Device:
    from egg_triton.launch.racing.gpu import Gpu

    return Gpu()


@dataclass
class _Wait:
    launches: int = 0
    next_try: int = 1


class Chooser:
    """For one compiled kernel, `own`, which the cost model chose."""

    def __init__(self, own: Any, activation: Activation) -> None:
        self.own, self._activation = own, activation
        self.chosen: dict[SizeClass, Any] = {}
        """The classes that are settled."""
        self._waiting: dict[SizeClass, _Wait] = {}
        self._races = 0
        self._said: set[str] = set()

    @cached_property
    def effects(self) -> Effects:
        try:
            return effects_of_kernel(self.own)
        except Exception as error:
            return Effects(obstacle=f"its TTIR could not be read ({type(error).__name__}: {error})")

    @cached_property
    def _recipe(self) -> Recipe:
        return Recipe.of(self.own, self._activation.settings)

    @cached_property
    def _identity(self) -> str:
        return self._recipe.identity()

    def choose(self, sizes: SizeClass, launch: Launch) -> Any:
        """The binary for this launch. If it is for all of its class, it is in `chosen` from then on."""
        if kernel := self.chosen.get(sizes):
            return kernel
        waiting = self._waiting.setdefault(sizes, _Wait())
        waiting.launches += 1
        if waiting.launches < waiting.next_try:
            return self.own
        with _one_at_a_time:
            try:
                if sizes not in self.chosen:
                    self.chosen[sizes] = self._settle(sizes, launch)
            except _Busy as busy:
                self._say_once(f"not tuned for now, so the cost model chooses: {busy}")
            except Declined as declined:
                self._say_once(
                    f"not tuned{' for now' * declined.for_now}, so the cost model chooses: {declined}"
                )
                waiting.next_try = waiting.launches * _BACK_OFF
                if not declined.for_now:
                    self.chosen[sizes] = self.own
            except CardLost:
                raise
            except Exception as error:
                if self._activation.strict:
                    raise
                self.chosen[sizes] = self.own
                _warn(f"could not tune {self.own.name} ({type(error).__name__}: {error})")
        return self.chosen.get(sizes, self.own)

    def _settle(self, sizes: SizeClass, launch: Launch) -> Any:
        activation, device = self._activation, current_device()
        assert activation.tuner
        budget = activation.tuner.budget
        if obstacle := self._obstacle():
            raise Declined(obstacle)
        label = f"{device.name()}: {describe(sizes, sizes_among(launch.arguments, self.effects))}"
        if winner := activation.launches.get(self._identity, {}).get(label):
            return self._recorded(winner)
        if budget is None or not sizes[0]:
            return self.own
        if not (now := current()) or not now.tunes:
            raise _Busy("tuning has been switched off")
        if winner := self._kept_since(label):
            return self._recorded(winner)
        if reason := device.why_busy(launch):
            raise _Busy(reason)
        if self._races >= _MOST_RACES:
            raise Declined(f"it has been tuned for {_MOST_RACES} classes of sizes already")
        if not activation.record:
            return self._race(label, launch, device, budget)
        with turn_to_tune(activation.record, self._identity + label, 2 * budget):
            winner = self._kept_since(label)
            return self._recorded(winner) if winner else self._race(label, launch, device, budget)

    def _obstacle(self) -> str:
        if self.effects.obstacle:
            return self.effects.obstacle
        if self._recipe.options.get("launch_cooperative_grid"):
            return "it may wait on other programs"
        if self._recipe.options.get("instrumentation_mode") or knobs.runtime.add_stages_inspection_hook:
            return "it is instrumented, or a hook changes how it is compiled"
        return ""

    def _kept_since(self, label: str) -> LaunchWinner | None:
        """By another process, or by this one since `enable`. A damaged record is reported when we write."""
        try:
            record = self._activation.record
            return read_record(record).launches.get(self._identity, {}).get(label) if record else None
        except InputError:
            return None

    def _race(self, label: str, launch: Launch, device: Device, budget: float) -> Any:
        started, name = time.monotonic(), self.own.name
        try:
            with (
                device.bench(launch, self.effects) as bench,
                progress.progress_line(name, label.rpartition(": ")[2], budget) as report,
            ):
                outcome = Race(self.own, self._recipe, self.effects, bench, started + budget).run(report)
        except CardLost as error:
            self._keep(label, LaunchWinner(name, self._chip, [], 0.0, None, None, None))
            raise CardLost(
                f"egg-triton: {name}: {error}. The record now keeps stock for it; run again"
            ) from error
        self._races += 1
        progress.say(name, progress.summary(outcome, time.monotonic() - started))
        for line in [*outcome.notes, *progress.results(outcome)] if self._is_verbose else ():
            progress.say(name, line)
        winner = self._entry(outcome)
        kept = self._keep(label, winner)
        return _noted(outcome.kernel, "chosen by timing") if kept == winner else self._recorded(kept)

    @property
    def _chip(self) -> str:
        return f"{self._recipe.target.backend}:{self._recipe.target.arch}"

    def _entry(self, outcome: Outcome) -> LaunchWinner:
        rival = outcome.winner
        return LaunchWinner(
            self.own.name, self._chip, list(outcome.standings[rival].rules), round(outcome.ms, 5),
            None if rival.steering is None else dict(rival.steering),
            outcome.stock_ms and round(outcome.stock_ms, 5),
            None if rival.is_stock else Shape(rival.warps, rival.stages),  # type: ignore[arg-type]
        )  # fmt: skip

    def _keep(self, label: str, winner: LaunchWinner) -> LaunchWinner:
        try:
            record = self._activation.record
            return keep_launch_winner(record, self._identity, label, winner) if record else winner
        except InputError as error:
            if self._activation.strict:
                raise
            _warn(f"keeps what it tunes for this process only: {error}")
            return winner

    def _recorded(self, winner: LaunchWinner) -> Any:
        recipe, source = self._recipe, self.own.src
        if winner.options is None:
            kernel = recipe.stock(source)
        else:
            steering = None if winner.steering is None else tuple(sorted(winner.steering.items()))
            rival = Rival(steering, winner.options.num_warps, winner.options.num_stages)
            if rival == recipe.launched:
                kernel = self.own
            elif (binary := recipe.build(rival)).has_hazard:
                raise Declined("the record's winner now has the register race")
            else:
                kernel = binary.kernel(source)
        kernel._init_handles()
        rules = ", ".join(winner.rules) or "no rules"
        shape = (
            winner.options and f"num_warps={winner.options.num_warps}, num_stages={winner.options.num_stages}"
        )
        self._say_once(f"chosen by the tuning record: {f'{shape}, {rules}' if shape else 'stock'}")
        return _noted(kernel, "chosen by the tuning record")

    @property
    def _is_verbose(self) -> bool:
        return (current() or self._activation).verbose

    def _say_once(self, text: str) -> None:
        if self._is_verbose and text not in self._said:
            self._said.add(text)
            progress.say(self.own.name, text)


class _Busy(Exception):
    """The very next launch may be tuned."""


def _warn(text: str) -> None:
    warnings.warn(f"egg-triton {text}", RuntimeWarning, stacklevel=1)


def _noted(kernel: Any, note: str) -> Any:
    """Even stock's binary then has our fields in its metadata."""
    fields = {"egg_triton_rules": [], "egg_triton_notes": []} | kernel.metadata._asdict()
    fields["egg_triton_notes"] = list(dict.fromkeys([*fields["egg_triton_notes"], note]))
    kernel.metadata = namedtuple("KernelMetadata", fields)(**fields)
    return kernel
