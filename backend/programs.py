"""A kernel's other programs, each as the constraints that make extraction choose it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from egg_triton.backend.plans import Plan, Program
from egg_triton.backend.stages import Compilation, new_context, stages_of
from egg_triton.frontends.parser import mlir
from egg_triton.ir.recipes import Occasion, Recipe

# As parts of the first choice's estimated cost.
_HOPELESS, _UNPRICED, _TRIFLING = 1.0, 0.1, 0.002


@dataclass(frozen=True)
class _Other:
    program: Program
    extra: float
    """Its estimated cost over the first choice's, as a part of it. Infinite if it was not priced."""
    edits_loops: bool = False

    @property
    def place(self) -> float:
        """One that hardly differs in cost seldom differs in anything else, so it comes last."""
        if self.edits_loops:
            return self.extra if math.isfinite(self.extra) else _UNPRICED
        return _HOPELESS if abs(self.extra) < _TRIFLING else self.extra


def searched(plan: Plan, program: Program = ()) -> Compilation:
    """With the e-graphs of every stage, and no binary."""
    backend, compilation = plan.backend(), Compilation(plan, program, is_thorough=True)
    module = mlir.parse(plan.ttir, new_context(backend))
    compilation.make_ttgir(backend, stages_of(backend, plan.options), module, {**vars(plan.options)})
    return compilation


def programs(plan: Plan, limit: int) -> list[Program]:
    """Those that differ from the first choice in one rule, the most promising first.

    They begin with the cost model's best, if that was set aside as too small a gain.
    """
    compilation = searched(plan)
    others = sorted(_others(compilation, 2 * limit), key=lambda each: each.place)
    found = [each.program for each in others if each.place <= _HOPELESS]
    changed = [stage for stage, done in compilation.stages.items() if done.rules_used]
    if changed and not compilation.rules_used:
        found.insert(0, tuple((stage, compilation.constraints_at(stage)) for stage in sorted(changed)))
    return found[:limit]


def _others(compilation: Compilation, limit: int) -> Iterator[_Other]:
    """At most `limit` from each e-graph, and the other ways to edit its loops."""
    from egg_triton.driver.loops.verdicts import rivals
    from egg_triton.extract.variants import variants

    for stage, done in compilation.stages.items():
        base, whole = compilation.constraints_at(stage), done.cost or 1.0
        rules = compilation.leading_rules(stage) - base.reference
        for search, _ in done.functions:
            best, *rest = variants(search.model, base, rules, limit + 1, one_rule=True)
            yield from (
                _Other(((stage, each.constraints),), (each.cost - best.cost) / whole) for each in rest
            )
        for extra, constraints in rivals(done.loops, base):
            yield _Other(((stage, constraints),), extra / whole, edits_loops=True)


def recipes_for(plan: Plan, at: Occasion) -> list[Recipe]:
    """The short recipes that are worth timing at one launch."""
    from egg_triton.driver.recipes.editing import places_of
    from egg_triton.driver.recipes.offers import offers

    module = plan.module()
    [function] = [each for each in module.functions() if each.string("sym_visibility") != "private"]
    return offers(function, places_of(module, function, plan.settings.sight), plan.target.hardware, at)
