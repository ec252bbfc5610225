"""Run rule sets as a pass pipeline does: one stage after another, extracting a program after each."""

import math
import re
from dataclasses import dataclass, replace

from egg_triton.driver.engine import Rewritten, rewrite
from egg_triton.driver.fences.unguarded import make_safe_unguarded
from egg_triton.driver.results import Result, verified_text
from egg_triton.driver.settings import Settings, constraints_for
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.extract.targets.target import Target
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.nodes import Module
from egg_triton.rules.language.rulesets import USE_ANALYSIS, read_rule_set, set_names

type Schedule = list[Settings]

TRITON, ALL = "triton", "all"
_TRITON_PASSES = (
    ("canonicalizer", ".*"),
    ("combine", ".*"),
    ("reorder_broadcast", ".*"),
    ("loop_unroll", ".*"),
    ("f32_dot_tc", ".*"),
    ("accelerate_matmul", ".*"),
    ("remove_layout_conversions", ".*"),
    ("optimize_accumulator_init", r"cuda:\d{3}"),
    ("optimize_dot_operands", ".*"),
    ("remove_layout_conversions", ".*"),
)
"""Triton's passes in its order, each with the chips that it runs for. Any other comes last."""
_NO_RULES = read_rule_set("", "pricing")
"""It needs nothing, so the engine passes over no function."""


def read_schedule(text: str, settings: Settings, target: Target | None) -> Schedule:
    """Commas part the stages, and `+` joins the rule sets of one."""
    loaded = [rule_set.name for rule_set in settings.named_sets]
    stages: Schedule = []
    for entry in text.split(","):
        names = [name.strip() for name in entry.split("+")]
        if names == [TRITON]:
            stages += _tritons_order(settings, target)
            continue
        for name in names:
            if name == USE_ANALYSIS:
                raise InputError(f"--schedule: {name} is not a stage; name it in --rules, and it runs last")
            if name in set_names() and name not in loaded:
                raise InputError(f"--schedule: --rules leaves out the rule set {name!r}")
            if name not in (*loaded, ALL):
                raise InputError(f"--schedule: {unknown_name('rule set', name, [*loaded, ALL, TRITON])}")
        stages.append(stage_of(settings, *(loaded if ALL in names else names)))
    return stages


def stage_of(settings: Settings, *names: str) -> Settings:
    return replace(settings.only(s for s in settings.rule_sets if s.name in names), use_analysis=False)


def _tritons_order(settings: Settings, target: Target | None) -> Schedule:
    """A pass has no cost model: it gives its one form wherever it applies."""
    jobs = {each: (*each.header.replaces, *each.header.preempts) for each in settings.rule_sets}
    others = dict.fromkeys(
        name for names in jobs.values() for name in names if name not in dict(_TRITON_PASSES)
    )
    return [
        replace(stage_of(settings, each.name), constraints=constraints_for([each.name], settings.rule_sets))
        for name, chips in (*_TRITON_PASSES, *((name, ".*") for name in others))
        if re.fullmatch(chips, target.chip if target else "")
        for each, names in jobs.items()
        if name in names
    ]


@dataclass(frozen=True)
class Estimate:
    cost: float
    """Infinite if the target cannot run the program."""
    target: Target | None
    notes: list[str]


def estimate(module: Module, settings: Settings) -> Estimate:
    """The cost of a module as it is written, so that every schedule's result is priced in one way."""
    done = surveyed(module, replace(settings, rule_sets=(), constraints=Constraints()))
    runs = not any(extraction.unrunnable for _, extraction in done.functions)
    return Estimate(done.cost if runs else math.inf, done.target, done.notes)


def surveyed(module: Module, settings: Settings) -> Rewritten:
    """What rewriting a copy finds, in every function and not only in those that a rule could match."""
    rule_sets = (*settings.rule_sets, _NO_RULES)
    return rewrite(module.copy(), replace(settings, rule_sets=rule_sets, use_analysis=False))


def finish(module: Module, settings: Settings) -> None:
    """Run what follows every schedule: the use analysis, where it is asked for."""
    rewrite(module, replace(settings, rule_sets=(), recipe=()))


def optimize_in_stages(text: str, source: str, settings: Settings, schedule: str) -> Result:
    module = read_module(text, source)
    start = surveyed(module, settings)
    stages = [rewrite(module, stage) for stage in read_schedule(schedule, settings, start.target)]
    rules = sorted({rule for done in stages for rule in done.rules_used})
    end = estimate(module, settings)
    cures = make_safe_unguarded(module, end.target, is_changed=bool(rules))
    finish(module, settings)
    # That an op cannot run is news only after the last stage.
    budgets = [note for done in stages for note in done.notes if "budget" in note]
    return Result(
        verified_text(module, rules),
        rules,
        sum(search.cost_before() for search, _ in start.functions),
        end.cost,
        end.target.name if end.target else "",
        list(dict.fromkeys([*end.notes, *budgets, *cures])),
    )
