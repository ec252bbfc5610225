"""What `explain` found, and how it reads."""

from collections.abc import Iterator
from dataclasses import dataclass

from egg_triton.ir.terms import Choice, Node
from egg_triton.workbench.explain.contrast import Writer


@dataclass(frozen=True)
class Option:
    """One way to compute an e-class."""

    node: Node
    term: str
    rules: tuple[str, ...]
    origin: str
    """The rules, or what to say if there are none."""
    verdict: str
    """What the best program that takes it costs beside the chosen one, or why there is none."""
    choice: Choice
    """That program, if there is one."""
    extra: float | None = None
    """The cycles that it would add, infinite if the target cannot run it. None if it has no price."""


@dataclass(frozen=True)
class Decision:
    e_class: int
    subject: str
    chosen: Option
    lost: list[Option]
    """The nearest rival first."""
    stake: float
    """The cycles that it saves over the input's own form or, for a new value, over the nearest rival."""


@dataclass(frozen=True)
class Change:
    """An op of the input. It is kept if it has no `rules`, although rules offered something else."""

    title: str
    place: str
    kernel_line: str
    rules: list[str]
    decisions: list[Decision]
    """The first is for the op's own value. The others are for values on the way to it, weightiest first."""
    writer: Writer
    choice: Choice
    """The whole function's program."""

    @property
    def stake(self) -> float:
        return max(decision.stake for decision in self.decisions)

    def lines(self) -> Iterator[str]:
        yield f"  built by {', '.join(self.rules)}" if self.rules else "  kept as written"
        for decision in self.decisions:
            if decision is not self.decisions[0]:
                yield f"  on the way, for {decision.subject}:"
            for word, option in (("chose", decision.chosen), *(("lost ", x) for x in decision.lost)):
                verdict = f": {option.verdict}" * bool(option.verdict)
                yield f"    {word} {option.term}  [{option.origin}]{verdict}"


@dataclass(frozen=True)
class LoopChoice:
    """A loop of the input, and what became of each edit that rules proposed for it."""

    title: str
    place: str
    kernel_line: str
    rules: list[str]
    """Those whose edits were taken."""
    verdicts: dict[str, str]
    """By rule."""
    stake: float

    def lines(self) -> Iterator[str]:
        yield f"  edited by {', '.join(self.rules)}" if self.rules else "  not edited"
        for rule, verdict in self.verdicts.items():
            yield f"    {'chose' if rule in self.rules else 'lost '} {rule}: {verdict}"


@dataclass(frozen=True)
class Explanation:
    source: str
    given: str
    before: str
    """The given text, as Triton prints it."""
    after: str
    summary: str
    entries: list[Change | LoopChoice]
    """What changed comes before what was kept, and each in the order of what it is worth."""
    used: list[str]
    fired: list[str]
    idle: list[str]
    """The rules that did not fire. A rule set stands for its rules if many or all of them did not."""
    notes: list[str]

    @property
    def changes(self) -> list[Change]:
        return [entry for entry in self.entries if isinstance(entry, Change)]

    def losses(self, rule: str) -> list[str]:
        """Each place where what a rule built or proposed lost, and to what."""
        loops = (entry for entry in self.entries if isinstance(entry, LoopChoice) and rule in entry.verdicts)
        found = [f"  {loop.place}: {loop.verdicts[rule]}" for loop in loops] + [
            f"  {change.place}: {option.term}: {option.verdict}, against {decision.chosen.origin}"
            for change in self.changes
            for decision in change.decisions
            for option in decision.lost
            if rule in option.rules
        ]
        return list(dict.fromkeys(found))

    def __str__(self) -> str:
        lines = [self.summary]
        for entry in self.entries:
            where = f"  ({entry.kernel_line})" * bool(entry.kernel_line)
            lines += ["", f"{entry.place}: {entry.title}{where}", *entry.lines()]
        if unused := [rule for rule in self.fired if rule not in self.used]:
            lines += ["", f"Also fired, on alternatives or on steps along the way: {', '.join(unused)}"]
        if self.idle:
            lines += ["", f"Did not fire (ask --why-not RULE): {', '.join(self.idle)}"]
        return "\n".join(lines) + "\n"
