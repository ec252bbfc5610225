"""One kernel's winners, in the record and in this process."""

import warnings
from dataclasses import replace
from functools import cached_property

from egg_triton.backend.plans import Plan, digest
from egg_triton.frontends.parser import mlir
from egg_triton.ir.errors import InputError
from egg_triton.launch.migrations import earlier_identities
from egg_triton.launch.policy import Policy
from egg_triton.launch.record import Record, Winner, keep_winner, read_record

_said: set[str] = set()


def warn_once(text: str) -> None:
    if text not in _said:
        _said.add(text)
        warnings.warn(text, RuntimeWarning, stacklevel=1)


class Winners:
    def __init__(self, name: str, plan: Plan, policy: Policy) -> None:
        self._name, self._plan, self._policy = name, plan, policy
        self._own: dict[str, Winner] = {}

    @cached_property
    def _text(self) -> str:
        return str(mlir.parse(self._plan.ttir, mlir.new_context()).str_nodebug())

    @cached_property
    def identity(self) -> str:
        """Names the kernel and what the user asked for, wherever its source file lies."""
        from triton import __version__

        options = {
            key: value for key, value in vars(self._plan.options).items() if not isinstance(value, tuple)
        }
        return digest(self._text, repr(sorted(options.items())), __version__, self._policy.choices)

    def all(self, record: Record | None = None) -> dict[str, Winner]:
        """By scope. Other processes may have added some since the last call."""
        from triton import __version__

        try:
            path = self._policy.record
            stored = (record or (read_record(path) if path else Record({}))).winners
        except InputError:
            # A damaged record is reported when it is opened, and when we write.
            stored = {}
        versions = {
            each.triton
            for scopes in stored.values()
            for each in scopes.values()
            if (each.kernel, each.chip, each.chosen_by) == (self._name, self._plan.chip, "tuning")
        }
        if not any(each.kernel == self._name for scopes in stored.values() for each in scopes.values()):
            return dict(self._own)
        is_early = "" in versions and not self._policy.bitwise
        identities = [*(earlier_identities(self._plan, self._text) if is_early else ()), self.identity]
        found = {scope: each for key in identities for scope, each in stored.get(key, {}).items()}
        is_tuned = any(each.chosen_by == "tuning" for each in found.values())
        if versions and __version__ not in versions and not is_tuned and self._policy.budget is None:
            release = f"Triton {max(versions)}" if max(versions) else "an earlier release"
            self.report(f"it was tuned with {release}, and does not fit the kernel as it is compiled now")
        return found | self._own

    def report(self, reason: str) -> None:
        warn_once(
            f"egg-triton cannot use a winner of {self._name} in {self._policy.record}: {reason}; tune again"
        )

    def keep(self, scope: str, winner: Winner, *, replaces: bool = False) -> Winner:
        """Returns the one that stands. A trial's verdict is cheap to reach again, so losing it is no news."""
        from triton import __version__

        winner = replace(winner, triton=__version__)
        try:
            if self._policy.record:
                winner = keep_winner(self._policy.record, self.identity, scope, winner, replaces=replaces)
        except InputError as error:
            if winner.chosen_by == "tuning" and self._policy.strict:
                raise
            if winner.chosen_by == "tuning":
                warn_once(f"egg-triton keeps what it tunes for this process only: {error}")
        self._own[scope] = winner
        return winner
