"""One way for Triton to compile through egg-triton. It is plain data, so it can be sent to a worker."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

from egg_triton import driver, extract, frontends, ir, plugin, rules
from egg_triton.driver.settings import Settings
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.plugin.record import LaunchWinner, Winner, to_json
from egg_triton.plugin.selection import Selection

KEY_MARK = "-egg-triton-"


class Tuner(Protocol):
    """Chooses among a kernel's binaries as it is launched. That takes measuring, so it is handed in."""

    @property
    def budget(self) -> float | None:
        """Seconds for tuning a kernel, or None to use only the winners that the record has."""

    def wants(self, name: str) -> bool:
        """Whether there may be a better binary for a kernel of this name."""

    def adopt(self, kernel: Any, activation: "Activation") -> None:
        """Take over the launches of a compiled kernel."""


@dataclass(frozen=True)
class Activation:
    settings: Settings
    strict: bool = False
    verbose: bool = False
    arguments: dict[str, Any] = field(default_factory=dict)
    """What `settings` was resolved from, for a reproducer's command."""
    record: Path | None = None
    winners: dict[str, Winner] = field(default_factory=dict)
    launches: dict[str, dict[str, LaunchWinner]] = field(default_factory=dict)
    """Both are what the record held when it was read."""
    selection: Selection = field(default_factory=Selection)
    constraints: dict[str, Constraints] | None = None
    """By stage, for every kernel: one of `tune`'s candidates."""
    probing: bool = False
    """Whether to stop once the TTGIR is built, by raising `fallback.GraphsFound`."""
    is_rival: bool = False
    """Whether tuning asked for this binary, so that it is ours even if no rule changes the kernel."""
    tuner: Tuner | None = None

    @property
    def tunes(self) -> bool:
        return self.tuner is not None and self.tuner.budget is not None

    @cached_property
    def autotuning_key(self) -> str:
        """For an autotuner's best configurations, which it times differently while we tune."""
        return f"cache{self.key}{'-tuned' * self.tunes}"

    @cached_property
    def launch_key(self) -> str:
        """For the caches in memory, whose kernels a tuner may have taken over."""
        if self.tuner is None:
            return self.key
        parts = [self.tuner.budget, str(self.record)] if self.tunes else self.launches
        return self.key + hashlib.sha256(to_json(parts).encode()).hexdigest()[:8]

    @cached_property
    def key(self) -> str:
        """What a cache of binaries adds to its own key."""
        winners = {identity: winner.steering for identity, winner in self.winners.items()}
        parts = [_code(), self.settings.fingerprint, self.strict, winners, self.constraints, self.probing]
        parts += [self.selection, self.is_rival]
        return f"{KEY_MARK}{hashlib.sha256(to_json(parts).encode()).hexdigest()[:32]}"


@cache
def _code() -> str:
    """Installs from git share a version number."""
    digest = hashlib.sha256()
    for package in (driver, extract, frontends, ir, plugin, rules):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
