"""The edits that rules proposed: the nodes in the e-class of each `(Loop n)`."""

from collections.abc import Iterator
from dataclasses import dataclass

from egg_triton.ir.liveness import FOR
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.terms import EGraph, Node

LOOP = "Loop"
SPLIT, JOINED, UNROLLED = "Split", "Joined", "Unrolled"
VERSIONED, AT_LEAST, UNIFORM = "Versioned", "AtLeast", "Uniform"
GROUPINGS = (JOINED, UNROLLED)
CHANCES = {AT_LEAST: 0.99, UNIFORM: 0.8, VERSIONED: 0.8}
"""How often each kind of version's test is taken to pass, the likeliest first."""
VERSIONS = tuple(CHANCES)


@dataclass(frozen=True)
class Proposal:
    rule: str
    node: Node
    """Its first field is the loop's number."""
    operands: tuple[tuple[Value, ...], ...]
    """For each of the node's children, the input's values that are in that e-class."""

    @property
    def kind(self) -> str:
        return self.node.head

    @property
    def number(self) -> int:
        """A grouping's count of trips, or a version's constant."""
        return self.node.integer(1)

    @property
    def cuts_late_trips(self) -> bool:
        """Whether it is a split that leaves the last trips to the original loop, as a grouping does."""
        if self.kind != SPLIT:
            return False
        return (self.node.integer(2) > self.node.integer(3)) == (self.node.fields[1] in ("slt", "sle"))


type Plan = tuple[Proposal, ...]
"""Edits of one loop that are made together: any splits, at most one grouping, and any versions."""


def proposals_in(graph: EGraph) -> dict[Op, list[Proposal]]:
    found: dict[Op, list[Proposal]] = {}
    for loop, proposal in _proposals(graph):
        found.setdefault(loop, []).append(proposal)
    return {op: sorted(found[op], key=_order) for op in graph.terms.structures if op in found}


def _order(proposal: Proposal) -> tuple[str, int, str]:
    return proposal.kind, proposal.number if proposal.kind in GROUPINGS else 0, proposal.rule


def _proposals(graph: EGraph) -> Iterator[tuple[Op, Proposal]]:
    structures = graph.terms.structures
    for (index, node), rules in graph.built_by.items():
        if node.head not in (SPLIT, *GROUPINGS, *VERSIONS):
            continue
        number = node.integer(0)
        is_loop = 0 <= number < len(structures) and structures[number].name == FOR
        if is_loop and Node(LOOP, (), (number,)) in graph.classes[index].nodes:
            operands = tuple(tuple(graph.classes[child].values) for child in node.children)
            yield from ((structures[number], Proposal(rule, node, operands)) for rule in rules)
