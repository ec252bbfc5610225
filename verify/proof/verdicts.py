"""What the prover says of a rule."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from egg_triton.verify.equivalence.verdicts import Counterexample

type Status = Literal["proved", "bounded", "tested", "refuted"]

WORDS = {"proved": "proved", "bounded": "proved within bounds", "tested": "only tested", "refuted": "refuted"}
TIME_OUT = "the solver ran out of time, even on narrow inputs"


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
    warning: str = ""
    """Where the rule matches, but builds a term that has no type."""

    @property
    def is_proved(self) -> bool:
        return self.status in ("proved", "bounded")

    @property
    def passed(self) -> bool:
        return self.status != "refuted" and self.detail != TIME_OUT

    def __str__(self) -> str:
        said = f"{WORDS[self.status]}: {self.refutation or self.detail}"
        return f"{said}\nwarning: {self.warning}" if self.warning else said
