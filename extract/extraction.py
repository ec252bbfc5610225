"""From a saturated e-graph to its best function: choose, check the choice, and emit it."""

import math
from dataclasses import dataclass

from egg_triton.extract.cost.model import CostModel, Usage
from egg_triton.extract.emit.assignment import Threads
from egg_triton.extract.emit.emission import emit
from egg_triton.extract.solve.choosing import choose as choose
from egg_triton.extract.solve.choosing import unconstrained as unconstrained
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.terms import Choice, EGraph, Node

_ATTEMPTS = 7


@dataclass(frozen=True)
class Extraction:
    function: Op
    choice: Choice
    cost: float
    """Of what the target can run."""
    replaced: list[Value]
    rules_used: list[str]
    unrunnable: list[Value]
    """The input's values that the target cannot compute as written, and that no rule could lower."""
    usage: Usage


def extract(
    model: CostModel, constraints: Constraints, threads: Threads, kept: frozenset[int] = frozenset()
) -> Extraction:
    """A node that turns out to have no place, or no layout, is banned and the choice is made again.

    If that does not help, only the forms of Triton's own passes are left, and at last only the input.
    The ops on the lines that are `kept` stay as they are written.
    """
    graph = model.graph
    banned = _changes_at(model, kept)
    for attempt in range(_ATTEMPTS + 1):
        if attempt == _ATTEMPTS:
            everything = {
                (index, node) for index, e_class in enumerate(graph.classes) for node in e_class.nodes
            }
            banned = frozenset(everything - graph.originals)
        choice = choose(model, constraints, banned)
        emitted = emit(graph, choice, threads)
        if emitted.function and not emitted.failed:
            break
        banned |= emitted.failed
        if emitted.is_too_deep or attempt == _ATTEMPTS - 2:
            banned |= _alternatives(model)
    stuck = {index for index, node in choice.items() if model.cost(index, node) == math.inf}
    return Extraction(
        emitted.function or graph.terms.function,
        choice,
        model.price(usage := model.usage_of(choice)),
        emitted.replaced,
        sorted({rule for rules in credits(graph, choice, emitted.replaced).values() for rule in rules}),
        [value for index in sorted(stuck) for value in graph.classes[index].values],
        usage,
    )


def _changes_at(model: CostModel, lines: frozenset[int]) -> frozenset[tuple[int, Node]]:
    if not lines:
        return frozenset()
    graph = model.graph
    owners = {x: op for op in graph.terms.function.walk() for x in op.defined()} | graph.terms.stand_ins()
    kept = {
        index
        for index, e_class in enumerate(graph.classes)
        if e_class.values and all(x in owners and owners[x].origin.line in lines for x in e_class.values)
    }
    return frozenset(
        {(index, node) for index in kept for node in graph.classes[index].nodes} - graph.originals
    )


def _alternatives(model: CostModel) -> set[tuple[int, Node]]:
    """The new ways to compute the input's values, but for those that Triton's own passes would take."""
    graph = model.graph
    nodes = (
        (at, node) for at, e_class in enumerate(graph.classes) if e_class.values for node in e_class.nodes
    )
    return {x for x in nodes if x not in graph.originals and not model.is_reference(*x)}


def credits(graph: EGraph, choice: Choice, replaced: list[Value]) -> dict[Value, list[str]]:
    """The rules behind each replaced value. A new e-class that two of them share counts for the first."""
    found: dict[Value, list[str]] = {}
    seen: set[int] = set()
    for value in replaced:
        pending = [graph.class_of[value]]
        rules = list(graph.bypassed_by.get((pending[0], graph.written[value]), ()))
        while pending:
            node = choice[index := pending.pop()]
            rules += graph.built_by.get((index, node), ())
            new = [c for c in dict.fromkeys(node.children) if c not in seen and not graph.classes[c].values]
            seen.update(new)
            pending += new
        found[value] = list(dict.fromkeys(rules))
    return found
