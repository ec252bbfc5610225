"""What an optimisation hands back."""

from dataclasses import dataclass, field

from egg_triton.frontends.parser import worker
from egg_triton.frontends.parser.text import write_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module


@dataclass(frozen=True)
class Result:
    """What `optimize` returns."""

    text: str
    """IR that Triton verifies."""
    rules_used: list[str] = field(default_factory=list)
    """The names of the rules that built it."""
    cost_before: float = 0.0
    cost_after: float = 0.0
    """The cost model's estimates, in cycles for each program, over the functions that a rule could match."""
    target: str = ""
    notes: list[str] = field(default_factory=list)
    """What the user should know: a budget that was reached, a stand-in target, an op that cannot run."""


def verified_text(module: Module, rules_used: list[str]) -> str:
    try:
        return write_module(module)
    except worker.RejectedError as error:
        blame = f"the rules {', '.join(rules_used)} built" if rules_used else "egg-triton wrote"
        raise InputError(f"{module.source}: {blame} IR that Triton rejects: {error}") from None
