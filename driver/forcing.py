"""Say why a rule that was forced is not behind the result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from egg_triton.driver.settings import Settings, constraints_for
from egg_triton.ir.terms import APPROX, Node
from egg_triton.rules.language.sexpr import as_written

if TYPE_CHECKING:
    from egg_triton.driver.engine import Rewritten, Search

UNMATCHED = "it matches nothing here"


def unplaced(nodes: Iterable[tuple[int, Node]]) -> str:
    """What to say of new nodes that the emitter refused."""
    heads = " or ".join(sorted({as_written(node.head) for _, node in nodes})) or "loop-carried value"
    return f"its {heads} has no valid type or layout, or no point in the function at which its operands exist"


def obstacle(search: Search, rules: frozenset[str]) -> str:
    """Why forcing these rules does not bring them into a function's program; empty if it does."""
    # These load the solver, which `opt` spares itself where nothing can match.
    from egg_triton.extract.emit.emission import emit
    from egg_triton.extract.emit.reach import READS_BACK
    from egg_triton.extract.extraction import choose, credits
    from egg_triton.extract.solve.constraints import Constraints

    model, graph = search.model, search.model.graph
    if rules.isdisjoint(graph.matches):
        return f"saturation stopped at its budget of {graph.stopped}" if graph.stopped else UNMATCHED
    choice = choose(model, Constraints(rules))
    emitted = emit(graph, choice, search.threads)
    if emitted.failed or not emitted.function:
        return f"what it builds cannot be placed: {unplaced(emitted.failed)}"
    if any(rules.intersection(used) for used in credits(graph, choice, emitted.replaced).values()):
        return ""
    built = [key for key, names in graph.built_by.items() if rules.intersection(names)]
    if any(choice.get(index) == node and (index, node) not in graph.originals for index, node in built):
        return "what it builds is written out as the op that is there already"
    if model.disturbing.intersection(built):
        return READS_BACK
    if placeless := model.unplaceable.intersection(built):
        return f"what it builds cannot be placed: {unplaced(placeless)}"
    for _, node in built:
        if node.head == APPROX and not model.tolerance.admits(*node.bounds):
            return "it needs --max-error {:g} --assume-range {:g}:{:g}".format(*node.bounds)
    if any(index in choice and (index, node) not in graph.originals for index, node in built):
        return f"what it builds needs its own result, or something that {model.target.name} cannot run"
    return "it matches only what is already in that form, or what the result does not compute"


def _asked(settings: Settings) -> Iterator[tuple[str, frozenset[str]]]:
    """Each name that was forced, with the rules that it stands for."""
    constraints = settings.constraints
    forced = [rule for each in settings.rule_sets for rule in each.rules if rule.name in constraints.forced]
    for name in sorted({rule.written_name for rule in forced}):
        rules = frozenset(rule.name for rule in forced if rule.written_name == name)
        yield (name if len(rules) > 1 else min(rules)), rules
    for rule_set in settings.named_sets if constraints.reference else ():
        form = constraints_for([rule_set.name], settings.rule_sets).reference
        if form and form <= constraints.reference:
            yield rule_set.name, form


def force_notes(settings: Settings, done: Rewritten | None) -> Iterator[str]:
    """`done` is None if the rules were not run, since none could match."""
    for name, rules in _asked(settings):
        if done and not rules.isdisjoint(done.rules_used):
            continue
        reasons = [verdict.reason for verdict in done.loops if verdict.rule in rules] if done else []
        if done and not reasons:
            reasons = [obstacle(search, rules) or "another forced rule wins" for search, _ in done.functions]
        reason = next((each for each in reasons if each != UNMATCHED), None)
        advice = f"{UNMATCHED}; `explain --why-not {name}` names the condition that fails"
        yield f"--force {name} had no effect: {reason or advice}"
