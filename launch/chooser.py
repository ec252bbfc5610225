"""Choose a kernel's binary for a class of sizes: from the record, by tuning, or by a trial."""

import threading
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from egg_triton.backend.builds import is_failure
from egg_triton.ir.errors import InputError
from egg_triton.ir.recipes import MisfitError, read_recipe, write_recipe
from egg_triton.launch import device, outcomes
from egg_triton.launch.autotuning import current_timing
from egg_triton.launch.check import OTHER_BITS
from egg_triton.launch.launches import CardLost, Declined, Launch, SizeClass, describe
from egg_triton.launch.policy import LEFT_OUT, InForce, Policy
from egg_triton.launch.record import Winner, turn_to_tune
from egg_triton.launch.regridding import Regridded, serves, weakenings
from egg_triton.launch.subjects import Subject, noted, rules_of
from egg_triton.launch.trial import trial
from egg_triton.launch.tuning.progress import say
from egg_triton.launch.tuning.search import tuned
from egg_triton.launch.winners import warn_once

_MOST_TUNINGS = 32
"""For one kernel in one process, however many classes of sizes it meets."""
_BACK_OFF = 4

one_at_a_time = threading.RLock()


class _Busy(Declined):
    """The very next launch may do better."""


@dataclass
class _Case:
    """Launches that get the same binary."""

    kernel: Any = None
    proposed: Any = None
    """The binary before any trial of it."""
    launches: int = 0
    next_try: int = 1


class Chooser:
    def __init__(
        self, subject: Subject, policy: Policy, in_force: InForce, general: "Chooser | None" = None
    ) -> None:
        """For a subject that needs facts of its launches, `general` has the binaries that need none."""
        self.subject, self._policy, self._in_force, self._general = subject, policy, in_force, general
        self.chosen: dict[SizeClass, Any] = {}
        """The classes that are settled."""
        self.reshaped: dict[SizeClass, Any] = {}
        """Those whose binary has a recipe, or other warps or stages, and so serves no aliased launch."""
        self._cases: dict[tuple[SizeClass, bool, bool], _Case] = {}
        self._tunings = 0
        self._said: set[str] = set()

    def choose(self, sizes: SizeClass, launch: Launch) -> Any:
        observer = None if current_timing() else self._policy.observer
        return observer(self, sizes, launch) if observer else self.decide(sizes, launch)[0]

    def decide(self, sizes: SizeClass, launch: Launch) -> tuple[Any, Any]:
        """The binary for this launch, and the one that was proposed for it."""
        subject, policy, timing = self.subject, self._policy, current_timing()
        if hasattr(subject.own.metadata, LEFT_OUT) or not sizes[0]:
            return subject.own, subject.own
        if timing:
            timing.could_be_stock = bool(rules_of(subject.own)) and not subject.stands_in
        is_aliased = subject.is_aliased(launch)
        case = self._cases.setdefault(key := (sizes, bool(timing), is_aliased), _Case())
        case.launches += 1
        if not serves(case.kernel, launch) or (not case.kernel and case.launches >= case.next_try):
            with one_at_a_time:
                if not serves((case := self._cases[key]).kernel, launch):
                    self.reshaped.pop(sizes, None)
                    case = self._cases[key] = _Case()
                if not case.kernel:
                    self._try_to_settle(case, describe(sizes, subject.sizes(launch)), launch, is_aliased)
        if not serves(kernel := case.kernel, launch):
            # Another thread has settled it meanwhile, for a launch that is unlike this one.
            return self.decide(sizes, launch)
        if kernel and not policy.observer and not (timing and policy.budget):
            shape, own = (
                (each.metadata.num_warps, each.metadata.num_stages) for each in (kernel, subject.own)
            )
            if (shape != own or isinstance(kernel, Regridded)) and not is_aliased:
                self.reshaped[sizes] = kernel
            elif sizes not in self.reshaped:
                self.chosen[sizes] = kernel
        proposed = case.proposed if serves(case.proposed, launch) else None
        return kernel or subject.untried, proposed or subject.first_choice

    def _try_to_settle(self, case: _Case, sizes: str, launch: Launch, is_aliased: bool) -> None:
        subject = self.subject
        try:
            case.kernel = self._settle(case, sizes, launch, is_aliased)
        except Declined as declined:
            which = "ours" if rules_of(subject.untried) else "stock"
            self._tell(sizes, f"runs {which} untried{' for now' * declined.for_now}: {declined}")
            case.next_try = 0 if isinstance(declined, _Busy) else case.launches * _BACK_OFF
            case.kernel = None if declined.for_now else subject.untried
        except Exception as error:
            if self._policy.strict or isinstance(error, CardLost) or not is_failure(error):
                raise
            verb = "tune" if self._policy.budget else "try"
            warn_once(f"egg-triton could not {verb} {subject.name} ({type(error).__name__}: {error})")
            case.kernel = subject.untried

    def _settle(self, case: _Case, sizes: str, launch: Launch, is_aliased: bool) -> Any:
        subject, anyhow = self.subject, f"{device.current().name()}: {sizes}"
        scope = ", ".join([anyhow, *map(str, subject.facts)])
        winner, how = subject.winners.all().get(scope), "the tuning record"
        if not winner and not self._policy.budget and (earlier := subject.winners.all().get(anyhow)):
            # It was tuned without these facts. Its warps, stages and rules are tried with them.
            winner = replace(earlier, constraints=earlier.constraints or {}, ms=0.0, code="")
        if not winner and self._policy.budget and not current_timing():
            winner, how = self._tuned(scope, launch)
        kernel = None
        if winner and not (winner.needs_own_tensors and is_aliased):
            winner, kernel = self._fitted(winner, scope, launch)
        case.proposed = kernel or subject.first_choice
        if winner and kernel:
            noted(kernel, f"chosen by {how}")
            if how != "timing":
                self._say(f"chosen by {how}: {outcomes.in_words(winner)}")
            subject.tell(sizes, outcomes.in_words(winner))
            if winner.code == subject.code(kernel) or (winner.constraints is None and not winner.options):
                return kernel
        elif not rules_of(case.proposed):
            return subject.own
        if not self._policy.trial:
            if self._general:
                self._tell(sizes, f"changed by {outcomes.some_of(rules_of(case.proposed))}, and not tried")
            return case.proposed
        kernel = self._tried(case.proposed, scope, sizes, launch)
        if kernel is not case.proposed and self._general and rules_of(self._general.subject.own):
            return self._general._settle(_Case(), sizes, launch, is_aliased)
        return kernel

    def _fitted(self, winner: Winner, scope: str, launch: Launch) -> tuple[Winner, Any]:
        """With as much of its recipe as the launch allows. What has once varied stays general."""
        kernel = None
        for steps in weakenings(read_recipe(winner.recipe), launch):
            fitted = replace(winner, recipe=write_recipe(steps))
            with suppress(MisfitError):
                if serves(kernel := self._built(fitted), launch):
                    break
        if isinstance(kernel, Regridded):
            # No other thread may find it half loaded.
            kernel._init_handles()
        if kernel and steps != read_recipe(winner.recipe):
            fitted = replace(fitted, rules=rules_of(kernel), ms=0.0, code="")
            self.subject.winners.keep(scope, fitted, replaces=True)
        return fitted, kernel

    def _built(self, winner: Winner) -> Any:
        subject = self.subject
        try:
            candidate = winner.candidate(subject.plan)
        except InputError as error:
            subject.winners.report(str(error))
            return None
        if candidate == subject.plan.as_written:
            return subject.stock
        is_plain = winner.constraints == {} and not winner.needs_own_tensors
        if is_plain and winner.rules == rules_of(subject.first_choice):
            return subject.first_choice
        return subject.kernel(candidate)

    def _require_bench(self, launch: Launch) -> device.Device:
        if self.subject.obstacle:
            raise Declined(self.subject.obstacle)
        if reason := (card := device.current()).why_busy(launch):
            raise _Busy(reason, for_now=True)
        return card

    def _tuned(self, scope: str, launch: Launch) -> tuple[Winner | None, str]:
        subject, policy = self.subject, self._policy
        assert policy.budget
        if not (now := self._in_force()) or not now.budget or self._tunings >= _MOST_TUNINGS:
            return None, ""
        card, record = self._require_bench(launch), policy.record
        turn = (
            turn_to_tune(record, subject.winners.identity + scope, 2 * policy.budget)
            if record
            else nullcontext()
        )
        with turn:
            if winner := subject.winners.all().get(scope):
                return winner, "the tuning record"
            try:
                with card.bench(launch, subject.effects) as bench:
                    winner = tuned(subject, bench, scope, launch, is_verbose=self._is_verbose)
            except CardLost as error:
                subject.winners.keep(scope, Winner(subject.name, subject.plan.chip, [], 0.0, None))
                raise self._lost(error) from error
            self._tunings += 1
            return subject.winners.keep(scope, winner), "timing"

    def _tried(self, kernel: Any, scope: str, sizes: str, launch: Launch) -> Any:
        """A binary that was wrong once is wrong at all sizes."""
        subject, policy = self.subject, self._policy
        anywhere = f"trial of {subject.code(kernel)}"
        here, known = f"{scope}; {anywhere}", subject.winners.all()
        if not (verdict := known.get(anywhere) or known.get(here)):
            card = self._require_bench(launch)
            kernel._init_handles()
            try:
                with card.bench(launch, subject.effects) as bench:
                    verdict = trial(subject, kernel, bench, launch)
            except CardLost as error:
                lost = Winner(
                    subject.name, subject.plan.chip, [], 0.0, None, chosen_by="trial", reason=str(error)
                )
                subject.winners.keep(anywhere, lost)
                raise self._lost(error) from error
            verdict = subject.winners.keep(here if verdict.reason in ("", "slower") else anywhere, verdict)
        self._tell(sizes, outcomes.in_words(verdict))
        if not verdict.reason:
            return kernel
        if verdict.reason not in ("slower", OTHER_BITS):
            message = f"egg-triton's binary of {subject.name} disagrees with stock's ({verdict.reason})"
            if policy.strict:
                raise RuntimeError(message)
            warn_once(
                f"{message}. It runs {'with only the plainest rules' if subject.stock_fault else 'as stock'}."
            )
        return noted(subject.fallback, f"left as stock: its trial found ours {verdict.reason}")

    def _lost(self, error: CardLost) -> CardLost:
        return CardLost(
            f"egg-triton: {self.subject.name}: {error}. The record now keeps stock for it; run again"
        )

    @property
    def _is_verbose(self) -> bool:
        return (self._in_force() or self._policy).verbose

    def _tell(self, sizes: str, text: str) -> None:
        self.subject.tell(sizes, text)
        self._say(text)

    def _say(self, text: str) -> None:
        if self._is_verbose and text not in self._said:
            self._said.add(text)
            say(self.subject.name, text)
