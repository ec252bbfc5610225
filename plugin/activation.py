"""One way for Triton to compile through egg-triton. It is plain data, so it can be sent to a worker."""

import hashlib
import math
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from egg_triton import backend, driver, extract, frontends, ir, plugin, rules
from egg_triton.backend.binaries import MENDS
from egg_triton.backend.plans import digest
from egg_triton.driver.settings import Names, PathLike, resolve
from egg_triton.ir.errors import InputError
from egg_triton.launch.policy import LEFT_OUT, Policy
from egg_triton.launch.record import EVERY_LAUNCH, Record, read_record, record_path
from egg_triton.plugin.selection import Selection, selection_of

KEY_MARK = "-egg-triton-"
DEFAULT_BUDGET = 25.0


@dataclass(frozen=True)
class Activation(Policy):
    selection: Selection = field(default_factory=Selection)
    winners: Record = field(default_factory=lambda: Record({}))
    """Those of the record that a compile follows, as of when it was read."""
    tuned: frozenset[str] = frozenset()
    """The names of the kernels that it has winners for, by class of sizes."""
    is_screening: bool = False
    """Whether an autotuner is finding out if a configuration is worth our rules."""
    sees_launches: bool = False
    """Whether what is being compiled will be launched through us, so that its launches can test facts."""

    @cached_property
    def seeing(self) -> "Activation":
        return replace(self, sees_launches=True)

    def with_record(self, record: Record) -> "Activation":
        held = [(key, *item) for key, scopes in record.winners.items() for item in scopes.items()]
        tuned = (each.kernel for _, scope, each in held if scope and each.chosen_by == "tuning")
        winners = {key: {scope: each} for key, scope, each in held if scope == EVERY_LAUNCH}
        return replace(self, winners=Record(winners), tuned=frozenset(tuned))

    def wants(self, name: str) -> bool:
        """Whether a kernel's launches concern us even if its compile changed nothing."""
        return bool(self.observer or self.budget or self.bitwise or name in self.tuned)

    def takes_over(self, kernel: Any) -> bool:
        """Gluon's kernels never have our metadata."""
        rules = getattr(kernel.metadata, "egg_triton_rules", None)
        if rules is None or self.is_screening or hasattr(kernel.metadata, LEFT_OUT):
            return rules is not None and self.observer is not None
        return bool((rules and self.trial) or getattr(kernel.metadata, MENDS, ())) or self.wants(kernel.name)

    @cached_property
    def build_key(self) -> str:
        """Names all that any binary of ours depends on, besides its kernel."""
        return KEY_MARK + digest(_code(), self.settings.fingerprint)[:32]

    @cached_property
    def key(self) -> str:
        """For a cache of many kernels' binaries."""
        return KEY_MARK + digest(self.build_key, self.selection, self.winners, self.bitwise)[:32]

    @cached_property
    def marked(self) -> dict[str, str]:
        """Triton's keys in memory, each with `launch_key` after it."""
        return {}

    @cached_property
    def launch_key(self) -> str:
        """For the caches in memory, whose kernels we may have taken over."""
        ways = self.strict, self.trial, self.budget, self.is_screening, self.observer and self.observer.number
        return self.key + digest(ways, self.regrid, str(self.record), self.tuned)[:8]


def activation_for(
    *,
    only: Names | None = None,
    exclude: Names = (),
    trial: bool = True,
    bitwise: bool = False,
    tune: bool = False,
    tune_budget: float | None = None,
    regrid: bool = True,
    tuning: PathLike | None = None,
    strict: bool = False,
    verbose: bool = False,
    **options: Any,
) -> Activation:
    """`enable`'s arguments, checked. Triton is not imported."""
    if tune_budget is not None and not (isinstance(tune_budget, int | float) and 0 < tune_budget < math.inf):
        raise InputError(f"--tune-budget {tune_budget!r}: expected a number of seconds above zero")
    if tune_budget is not None and not tune:
        raise InputError("--tune-budget is for --tune")
    if bitwise and not trial:
        raise InputError("--bitwise needs the trial, which is what compares the bits")
    arguments: dict[str, Any] = {
        name: list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
        for name, value in options.items()
        if value is not None
    }
    record, budget = record_path(tuning), (tune_budget or DEFAULT_BUDGET) if tune else None
    activation = Activation(
        resolve(**arguments), anchored(arguments), strict, verbose, record, trial, bitwise, budget,
        regrid=regrid, selection=selection_of(only, exclude),
    )  # fmt: skip
    try:
        if record and tuning is not None and not tune and not os.path.exists(record):
            raise InputError(f"{record}: there is no such tuning record; tune writes it")
        return activation.with_record(read_record(record)) if record else activation
    except InputError as error:
        if strict:
            raise
        warnings.warn(f"egg-triton goes on without its record: {error}", RuntimeWarning, stacklevel=3)
    return activation


def anchored(arguments: dict[str, Any]) -> dict[str, Any]:
    """With absolute paths, for use from another folder."""
    files, target = arguments.get("rule_files", []), os.fspath(arguments.get("target") or "")
    paths = [os.path.abspath(each) for each in (files if isinstance(files, list | tuple) else [files])]
    costs = {"target": os.path.abspath(target)} if target.lower().endswith(".toml") else {}
    return arguments | {"rule_files": paths} | costs


@cache
def _code() -> str:
    """Installs from git share a version number."""
    found = hashlib.sha256()
    for package in (backend, driver, extract, frontends, ir, plugin, rules):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            found.update(path.read_bytes())
    return found.hexdigest()
