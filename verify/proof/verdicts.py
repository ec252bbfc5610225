"""What the prover says of a rule."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from egg_triton.verify.equivalence.verdicts import Counterexample

type Status = Literal["proved", "bounded", "tested", "unproved", "refuted"]

WORDS: dict[Status, str] = {
    "proved": "proved",
    "bounded": "proved within bounds",
    "tested": "only tested",
    "unproved": "not provable",
    "refuted": "refuted",
}
"""From the strongest verdict to the weakest."""
TIME_OUT = "the solver ran out of time; samples show no fault, which --require tested accepts"
NO_MATCH = "the prover found no types, shapes and constants on which it matches"
PROPOSAL = (
    "it proposes an edit of a loop or wishes for a fact, which the driver makes or tests and no term states"
)
_MOST_FAILURES = 3


@dataclass(frozen=True)
class Refutation:
    summary: str
    inputs: tuple[str, ...] = ()
    before: str = ""
    after: str = ""
    """IR. A fact that does not hold has only the first."""
    options: str = ""
    """What `check` must be told, besides the inputs, to see the difference."""
    found: "Counterexample | None" = None
    """`check`'s counter-example."""

    def __str__(self) -> str:
        programs = [("before:" if self.after else "in:", self.before), ("after:", self.after)]
        listed = [f"{title}\n  {text.strip().replace('\n', '\n  ')}" for title, text in programs if text]
        return "\n".join([self.summary, *self.inputs, *listed])


@dataclass(frozen=True)
class Proof:
    rule: str
    place: str
    status: Status
    detail: str
    """What was covered, the bounds, or why there is no proof."""
    refutation: Refutation | None = None
    family: str = ""
    """The rule with variables over ops that this one was made from."""

    @property
    def is_proved(self) -> bool:
        return self.status in ("proved", "bounded")

    @property
    def passed(self) -> bool:
        return self.meets("tested") and self.detail != TIME_OUT

    def meets(self, least: Status | None) -> bool:
        """With no `least`, whether it has `passed`."""
        if least is None:
            return self.passed
        return [*WORDS].index(self.status) <= [*WORDS].index(least)

    def __str__(self) -> str:
        return f"{WORDS[self.status]}: {self.refutation or self.detail}"


def by_family(proofs: Iterable[Proof]) -> Iterator[Proof]:
    """One verdict for a rule with variables over ops: its weakest op's. Each that fails keeps its own."""
    for family, group in groupby(proofs, lambda proof: proof.family):
        if not family:
            yield from group
            continue
        members = [*group]
        members = [each for each in members if each.detail != NO_MATCH] or members[:1]
        if failed := [each for each in members if not each.passed]:
            yield from failed[:_MOST_FAILURES]
            continue
        weakest = max(members, key=lambda proof: [*WORDS].index(proof.status))
        detail = f"for each of {len(members)} ops; as for {weakest.rule}, {weakest.detail}"
        yield replace(weakest, rule=family, detail=detail)
