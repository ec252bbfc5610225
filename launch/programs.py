"""The rival programs of a kernel, each as the steering that makes extraction choose it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from egg_triton.driver.loops.verdicts import rivals
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.fallback import GraphsFound
from egg_triton.plugin.switch import using


@dataclass(frozen=True)
class OtherProgram:
    """It differs from the cost model's choice at one stage."""

    stage: str
    constraints: Constraints
    extra: float
    """Its estimated cost over that choice's, as a part of it. Infinite if it was not priced."""
    edits_loops: bool = False


def probe(compile_: Callable[[], object], activation: Activation) -> GraphsFound | None:
    """A kernel's e-graphs, or None if it does not go through the plug-in."""
    try:
        with using(replace(activation, probing=True)):
            compile_()
    except GraphsFound as found:
        return found
    return None


def other_programs(found: GraphsFound, limit: int, *, one_rule: bool = False) -> Iterator[OtherProgram]:
    """At most `limit` from each e-graph, and the other ways to edit its loops."""
    from egg_triton.extract.variants import variants

    compilation = found.compilation
    for stage, done in compilation.stages.items():
        base, whole = compilation.constraints_at(stage), done.cost or 1.0
        rules = compilation.leading_rules(stage) - base.reference
        for search, _ in done.functions:
            best, *rest = variants(search.model, base, rules, limit + 1, one_rule=one_rule)
            yield from (
                OtherProgram(stage, each.constraints, (each.cost - best.cost) / whole) for each in rest
            )
        for extra, constraints in rivals(done.loops, base):
            yield OtherProgram(stage, constraints, extra / whole, edits_loops=True)
