"""IR text in, the best program out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from egg_triton.frontends import worker
from egg_triton.frontends.text import normalized, read_module, write_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module
from egg_triton.settings import Names, PathLike, Range, Settings, resolve, with_warps

_OTHER_CHIP = re.compile(r'ttg\.target"? *= *"(?!cuda:|hip:)')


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


def optimize(
    text: str,
    target: PathLike | None = None,
    rules: Names | None = None,
    force: Names = (),
    rule_files: Iterable[PathLike] = (),
    *,
    max_error: float | None = None,
    assume_range: Range | None = None,
    max_nodes: int | None = None,
    max_iterations: int | None = None,
    schedule: str | None = None,
    num_warps: int = 4,
    source: str = "<input>",
) -> Result:
    """The best program for a target that equals the TTIR or TTGIR in `text`.

    The arguments take the values of `egg-triton opt`'s options, and `source` names the text in messages.
    Raises `InputError` for bad IR or a bad argument.
    """
    settings = resolve(target, rules, force, rule_files, max_error, assume_range, max_nodes, max_iterations)
    return optimize_text(text, source, with_warps(settings, num_warps), schedule)


def optimize_text(text: str, source: str, settings: Settings, schedule: str | None = None) -> Result:
    if schedule is not None:
        from egg_triton.schedules import optimize_in_stages

        return optimize_in_stages(text, source, settings, schedule)
    if _cannot_change(text, settings):
        # Ask again of the text as Triton prints it, which is how `@needs` spells things.
        plain = normalized(text, source)
        if _cannot_change(plain, settings):
            return Result(
                plain, target=settings.target.name if settings.target else "", notes=[*settings.notes]
            )
    worker.start()
    # Importing egglog takes about as long as the worker takes to import Triton.
    from egg_triton.engine import rewrite

    module = read_module(text, source)
    done = rewrite(module, settings)
    before = sum(found.cost_before() for found, _ in done.functions)
    return Result(
        verified_text(module, done.rules_used),
        done.rules_used,
        before,
        done.cost if done.changed else before,
        done.target.name if done.target else "",
        done.notes,
    )


def _cannot_change(text: str, settings: Settings) -> bool:
    erases_addresses = settings.target.erases_addresses if settings.target else _OTHER_CHIP.search(text)
    if settings.use_analysis or (settings.use_analysis is None and erases_addresses):
        return False
    return '"tt.dot"' not in text and not any(rule_set.may_match(text) for rule_set in settings.rule_sets)


def verified_text(module: Module, rules_used: list[str]) -> str:
    try:
        return write_module(module)
    except worker.RejectedError as error:
        blame = f"the rules {', '.join(rules_used)} built" if rules_used else "egg-triton wrote"
        raise InputError(f"{module.source}: {blame} IR that Triton rejects: {error}") from None
