"""Hold a program to `--max-error`: the errors of the approximations that lead to a result add up.

This is the first-order account. A product has the sum of its factors' errors. A sum has the largest of its
terms' errors, relative to their magnitudes; so a loop may add up approximate terms on any number of trips,
but may not approximate again what it has carried round. Any other op passes on its operands' largest error.
"""

from graphlib import TopologicalSorter
from typing import NamedTuple

from egg_triton.extract.cost.model import CostModel
from egg_triton.ir.liveness import FOR
from egg_triton.ir.terms import APPROX, CARRIED, SITE, Choice, EGraph, Node
from egg_triton.ir.types import shape_of

_PRODUCTS = ("arith.mulf", "arith.divf", "tt.precise_divf")
_DOTS = ("tt.dot", "tt.dot_scaled")
_MOST_TRIPS = 16
"""An error that still grows after this many passes over the program grows with the trip count."""
_SLACK = 1 + 1e-9
"""So that 1e-7 + 2e-7 is within 3e-7."""


class _Error(NamedTuple):
    fresh: float = 0.0
    carried: float = 0.0
    """Of what earlier trips of a loop have summed. A dot's approximation leaves its accumulator alone."""

    def plus(self, more: float) -> "_Error":
        return _Error(self.fresh + more, self.carried and self.carried + more)


def exceeding(model: CostModel, choice: Choice) -> frozenset[tuple[int, Node]]:
    """The approximations to give up, so that every result is within the bound: those that save least."""
    graph, bound = model.graph, (model.tolerance.max_error or 0.0) * _SLACK
    chosen = [index for index, node in choice.items() if node.head == APPROX and node.bounds[0] > 0]
    if not chosen:
        return frozenset()
    account = _Account(graph, choice)
    if account.holds(set(chosen), bound):
        return frozenset()

    def worth(index: int) -> tuple[float, int]:
        exact = (model.cost(index, node) for node in graph.classes[index].nodes if node.head != APPROX)
        return -max(exact, default=0.0) / choice[index].bounds[0], index

    kept: set[int] = set()
    for index in sorted(chosen, key=worth):
        if account.holds(kept | {index}, bound):
            kept.add(index)
    return frozenset((index, choice[index]) for index in chosen if index not in kept)


class _Account:
    def __init__(self, graph: EGraph, choice: Choice) -> None:
        self.graph, self.choice = graph, choice
        self.order = list(TopologicalSorter({at: node.earlier for at, node in choice.items()}).static_order())
        self.inputs = self._skeleton_inputs()

    def _skeleton_inputs(self) -> dict[int, list[int]]:
        """What goes into an op that is no term, or is handed on inside it, may come out of it."""
        graph, inputs = self.graph, dict[int, list[int]]()
        for op in graph.terms.function.walk():
            if op is graph.terms.function or op in graph.terms.floating:
                continue
            used = [*op.operands, *(v for b in op.blocks() for end in b.ops[-1:] for v in end.operands)]
            arguments = [v for block in op.blocks() for v in block.arguments]
            # A loop's counter comes from its bounds alone.
            for value in (*op.results, *arguments[op.name == FOR :]):
                if value in graph.written and graph.written[value].head == SITE:
                    inputs[graph.class_of[value]] = [graph.class_of[v] for v in used if v in graph.class_of]
        return inputs

    def holds(self, approximated: set[int], bound: float) -> bool:
        errors = dict.fromkeys(self.order, _Error())
        for _ in range(_MOST_TRIPS + len(self.inputs)):
            before = dict(errors)
            for index in self.order:
                errors[index] = self._of(index, errors, index in approximated)
                if max(errors[index]) > bound:
                    return False
            if errors == before:
                return True
        return False

    def _of(self, index: int, errors: dict[int, _Error], is_approximated: bool) -> _Error:
        node, e_class = self.choice[index], self.graph.classes[index]
        sources = self.inputs.get(index, ()) if node.head == SITE else node.children
        parts = [errors.get(source, _Error()) for source in sources]
        if is_approximated:
            is_dot = any(each.head in _DOTS for each in e_class.nodes)
            more = parts[0].plus(node.bounds[0])
            return _Error(more.fresh, parts[0].carried) if is_dot else more
        if node.head == CARRIED:
            return _Error(0.0, max(*parts[0], *parts[1]))
        if node.head in _DOTS:
            return _largest([_Error(max(parts[0]) + max(parts[1])), *parts[2:]])
        if node.head in (*_PRODUCTS, "math.fma"):
            return _largest([parts[0].plus(max(parts[1])), parts[1].plus(max(parts[0])), *parts[2:]])
        if node.head in ("tt.reduce", "tt.scan") and node.fields[1] in _PRODUCTS:
            type_ = self.graph.classes[node.children[0]].type
            return _Error(max(parts[0]) * (shape_of(type_)[node.integer(0)] if type_ else 1))
        return _largest(parts)


def _largest(errors: list[_Error]) -> _Error:
    return _Error(*map(max, zip(*errors, strict=True)))
