"""The rival programs of a kernel, each as the steering that makes extraction choose it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from egg_triton.driver.loops.verdicts import rivals
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.fallback import GraphsFound
from egg_triton.plugin.switching import using

if TYPE_CHECKING:
    from egg_triton.driver.engine import Search


def probe(compile_: Callable[[], object], activation: Activation) -> GraphsFound | None:
    """A kernel's e-graphs, or None if it does not go through the plug-in."""
    try:
        with using(replace(activation, probing=True)):
            compile_()
    except GraphsFound as found:
        return found
    return None


def other_programs(found: GraphsFound, limit: int, *, one_rule: bool = False) -> list[dict[str, Constraints]]:
    """Those after the cost model's choice, by its estimate. Each varies one stage, or just `one_rule`."""
    compilation = found.compilation
    others: list[tuple[float, dict[str, Constraints]]] = []
    for stage, done in compilation.stages.items():
        base = compilation.constraints_at(stage)
        rules = compilation.leading_rules(stage) - base.reference
        for search, _ in done.functions:
            others += [(cost, {stage: each}) for cost, each in _others(search, base, rules, limit, one_rule)]
        others += [(cost, {stage: each}) for cost, each in rivals(done.loops, base)]
    return [steering for _, steering in sorted(others, key=lambda each: each[0])][:limit]


def _others(
    search: "Search", base: Constraints, rules: set[str], limit: int, one_rule: bool
) -> Iterator[tuple[float, Constraints]]:
    """Each with its estimated cost over that of the first choice."""
    from egg_triton.extract.variants import variants

    best, *rest = variants(search.model, base, rules, limit + 1, one_rule=one_rule)
    yield from ((each.cost - best.cost, each.constraints) for each in rest)
