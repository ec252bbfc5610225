"""What a compile and a launch tell each other about cliffs. It is all plain data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from egg_triton.frontends.signatures import Leaves

CLIFF = "cliff at"
GRID = tuple(f"program_id({axis})" for axis in range(3))
WORTH_A_VERSION = 0.1
"""The share of a kernel's estimated time that a second version, or a second binary, must save."""


@dataclass(frozen=True, order=True)
class Fact:
    """Of an argument, or of one of `GRID`: that it is a multiple, or else that it lies in a range."""

    subject: str
    multiple: int = 0
    low: int = 0
    high: int = 0
    rule: str = ""

    def __str__(self) -> str:
        if self.multiple:
            return f"{self.subject} % {self.multiple} == 0"
        is_one = self.low == self.high
        return f"{self.subject} == {self.low}" if is_one else f"{self.low} <= {self.subject} <= {self.high}"

    def holds(self, value: int) -> bool:
        """For a program id, give the greatest."""
        return value % self.multiple == 0 if self.multiple else self.low <= value <= self.high


@dataclass(frozen=True)
class Sight:
    """What a compile knows of launches that will go through the plug-in."""

    leaves: Leaves
    watched: frozenset[str]
    """The arguments whose facts may choose a binary. The kernel itself never tests these."""
    facts: tuple[Fact, ...] | None = None
    """Those of every launch that will run this binary. With None, the compile only lists the mends."""
    unwatched: frozenset[str] = frozenset()
    """Those that the author asks not to specialise. A launch tests them only for a recipe."""


@dataclass(frozen=True)
class Cliff:
    """As an author is told of it."""

    place: str
    cause: str
    advice: str
    gain: float
    """An estimate, as a share of the kernel's time."""
    outcome: str = "removed, for"

    def __str__(self) -> str:
        advice = f"; by hand: {self.advice}" * bool(self.advice)
        gain = f"{self.outcome} an estimated {self.gain:.0%} of the time"
        return f"{CLIFF} {self.place}: {self.cause} ({gain}){advice}"


def merged(cliffs: Iterable[Cliff]) -> list[Cliff]:
    """One for each cause, at its costliest place. The greatest gain comes first."""
    found: dict[tuple[str, str], Cliff] = {}
    for each in sorted(cliffs, key=lambda each: -each.gain):
        first = found.setdefault(key := (each.cause, each.outcome), each)
        found[key] = first if first is each else replace(first, gain=first.gain + each.gain)
    return sorted(found.values(), key=lambda each: -each.gain)


@dataclass(frozen=True)
class Mend:
    """One way to make one access wide, or one division fast."""

    number: int
    """Other ways to mend the same op have the same."""
    cliff: Cliff
    facts: tuple[Fact, ...]
    is_tested: bool
    """Whether it also needs a test in the kernel."""
    before: int = 1
    after: int = 2
    """How many elements an instruction moves without it, and with it."""

    @staticmethod
    def from_json(row: dict[str, Any]) -> "Mend":
        facts = tuple(Fact(**each) for each in row["facts"])
        return replace(Mend(**row), cliff=Cliff(**row["cliff"]), facts=facts)

    def at(self, values: Mapping[str, int]) -> "Mend | None":
        """As far as a launch bears it out: a multiple of 4, where 8 was wished, gives half of the width."""
        if not all(each.holds(values[each.subject]) for each in self.facts if not each.multiple):
            return None
        multiples = [
            (each.multiple, values[each.subject] | each.multiple) for each in self.facts if each.multiple
        ]
        short = max((wished // (value & -value) for wished, value in multiples), default=1)
        if (after := self.after // short) <= self.before:
            return None
        share = (1 / self.before - 1 / after) / (1 / self.before - 1 / self.after)
        facts = (
            replace(each, multiple=each.multiple // short) for each in self.facts if each.multiple != short
        )
        outcome = self.cliff.outcome if short == 1 else f"widened to {after}, which the launch allows, for"
        cliff = replace(self.cliff, gain=self.cliff.gain * share, outcome=outcome)
        return replace(self, cliff=cliff, facts=tuple(facts), after=after)


def borne_out(mends: Iterable[Mend], values: Mapping[str, int]) -> tuple[list[Mend], list[Cliff]]:
    """The best way that a launch allows for each op, and the cliffs for which it allows none."""
    best, left = [], []
    for _, group in groupby(mends, lambda each: each.number):
        ways = list(group)
        if held := [way for each in ways if (way := each.at(values))]:
            best.append(max(held, key=lambda way: (way.after, not way.is_tested, len(way.facts))))
        else:
            left.append(replace(ways[0].cliff, outcome="left, as the launch is not so, though worth"))
    return best, left


def strongest(facts: Iterable[Fact]) -> tuple[Fact, ...]:
    """Without those that others imply."""
    ordered = sorted(facts, key=lambda each: (each.multiple, each.low, -each.high))
    return tuple(sorted({(each.subject, bool(each.multiple)): each for each in ordered}.values()))
