"""One way for Triton to compile through egg-triton. It is plain data, so it can be sent to a worker."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from egg_triton import driver, extract, frontends, ir, plugin, rules
from egg_triton.driver.settings import Settings
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.plugin.record import Winner, to_json
from egg_triton.plugin.selection import Selection

KEY_MARK = "-egg-triton-"


@dataclass(frozen=True)
class Activation:
    settings: Settings
    strict: bool = False
    verbose: bool = False
    arguments: dict[str, Any] = field(default_factory=dict)
    """What `settings` was resolved from, for a reproducer's command."""
    record: Path | None = None
    winners: dict[str, Winner] = field(default_factory=dict)
    """What the record held when it was read."""
    selection: Selection = field(default_factory=Selection)
    constraints: dict[str, Constraints] | None = None
    """By stage, for every kernel: one of `tune`'s candidates."""
    probing: bool = False
    """Whether to stop once the TTGIR is built, by raising `fallback.GraphsFound`."""
    is_rival: bool = False
    """Whether tuning asked for this binary, so that it is ours even if no rule changes the kernel."""

    @cached_property
    def key(self) -> str:
        """What every cache adds to its own key."""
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
