"""Validate and price a choice. It shares no code with the extractors, whose work it judges."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from egg_triton.extract.cost.model import CostModel
from egg_triton.ir.terms import Choice, EGraph, Node


def validate(graph: EGraph, choice: Choice) -> None:
    """Raise ValueError unless the choice is a whole program of this graph, cyclic only through `next`."""
    for index in (*graph.roots, *(child for node in choice.values() for child in node.children)):
        if index not in choice:
            raise ValueError(f"e-class {index} is needed, but has no node")
    for index, node in choice.items():
        if node not in graph.classes[index].nodes:
            raise ValueError(f"{node} is not in e-class {index}")
    TopologicalSorter({index: node.earlier for index, node in choice.items()}).prepare()


def price(model: CostModel, nodes: Iterable[tuple[int, Node]]) -> float:
    return sum(model.cost(index, node) for index, node in nodes)
