"""What comparing one kernel found, and what that means for its user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from egg_triton.launch.compare.builds import Build
from egg_triton.launch.compare.tables import table_of
from egg_triton.launch.outcomes import some_of
from egg_triton.launch.timer import NOISE


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns for one kernel. It prints as a table."""

    kernel: str
    chip: str
    stock: Build
    ours: Build
    source: str = ""
    """Its file, for a kernel of a folder."""
    sizes: str = ""
    """The class of sizes that it was launched with."""
    launches: int = 0
    share: float | None = None
    """Of the program's GPU time under stock Triton, from 0 to 1."""

    @property
    def is_changed(self) -> bool:
        """Whether our machine code differs from stock's."""
        return bool(self.ours.code) and self.ours.code != self.stock.code

    @property
    def is_alarming(self) -> bool:
        fails = self.ours.failure and not self.stock.failure
        return bool(fails or self.ours.is_right is False or self.stock.hazards or self.ours.hazards)

    @property
    def speed_up(self) -> float | None:
        """None unless both were timed and ours was not found wrong."""
        stock, ours = self.stock.ms, self.ours.ms
        return stock / ours if stock and ours and self.ours.is_right is not False else None

    @property
    def verdict(self) -> str:
        """What we gain, or why we gain nothing."""
        ours, rules = self.ours, some_of(self.ours.rules) or "other warps or stages"
        hazard = "; stock's binary has a hazard" * bool(self.stock.hazards)
        if ours.failure:
            return f"{'both fail' if self.stock.failure else 'ours fails'}: {ours.failure}"
        if ours.is_right is False:
            return f"ours is WRONG: {rules}"
        if not self.is_changed:
            return self._why_unchanged + hazard
        if self.stock.failure:
            return f"only ours compiles: {rules}"
        if self.speed_up and self.speed_up < NOISE:
            outcome = "slower, so its trial keeps stock" if self.speed_up < 1 / NOISE else "no faster"
            return f"{outcome}: {rules}{hazard}"
        return rules + hazard

    @property
    def _why_unchanged(self) -> str:
        if self.ours.rules:
            return (
                f"{some_of(self.ours.rules)}: the machine code is stock's all the same, so there is no gain"
            )
        if any(note.startswith("chosen by") for note in self.ours.notes):
            return "no candidate beat stock when it was tuned"
        left = (note for note in self.ours.notes if note.startswith("left as stock"))
        return next(left, "no rule changes this kernel")

    def __str__(self) -> str:
        place = self.source or self.sizes
        title = f"{self.kernel} on {self.chip}{f' ({place})' * bool(place)}"
        table = table_of(title, {"stock": self.stock, "ours": self.ours})
        is_said = self.is_changed or self.ours.failure or self._why_unchanged in self.ours.notes
        return table if is_said else f"{table}\nours: {self._why_unchanged}"


def with_shares(found: Sequence[Comparison], other_ms: float) -> list[Comparison]:
    times = [each.launches * (each.stock.ms or each.ours.ms or 0.0) for each in found]
    total = sum(times) + other_ms
    return [replace(each, share=ms / total if ms else None) for each, ms in zip(found, times, strict=True)]
