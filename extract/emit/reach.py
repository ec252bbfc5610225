"""The new nodes that can have no place, found before any is chosen.

Number the gaps between a function's ops in the order of its text. What a site defines can be seen from one
span of gaps, and an op can be written only where the spans of its operands meet.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Set
from typing import NamedTuple

from egg_triton.extract.emit.well_formed import is_well_formed
from egg_triton.ir.liveness import FOR
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.terms import BRANCH, CARRIED, FINAL, HOISTED, RELOADED, SITE, START, STORED, EGraph, Node
from egg_triton.ir.types import Scalar, element_of

_OP_OF = {CARRIED: FOR, FINAL: FOR, RELOADED: "tt.load", HOISTED: "tt.load", STORED: "tt.store"}


class _Span(NamedTuple):
    first: int
    last: int

    def holds(self, gap: int) -> bool:
        return self.first <= gap <= self.last


_NOWHERE = _Span(0, -1)


def unplaceable(graph: EGraph) -> frozenset[tuple[int, Node]]:
    """Each of these would fail to be emitted. A few others may too, for want of a layout or a guard."""
    nodes = [(index, node) for index, e_class in enumerate(graph.classes) for node in e_class.nodes]
    if not (new := [each for each in nodes if each not in graph.originals]):
        return frozenset()
    reach = _Reach(graph, nodes)
    return frozenset(each for each in new if not reach.has_place(*each))


class _Reach:
    def __init__(self, graph: EGraph, nodes: list[tuple[int, Node]]) -> None:
        self.graph = graph
        ops = list(graph.terms.function.walk())
        self.before = {op: gap for gap, op in enumerate(ops)}
        self.everywhere = _Span(0, len(ops))
        self.after: dict[Op, int] = {}
        for op in reversed(ops):
            inner = [block.ops[-1] for block in op.blocks() if block.ops]
            self.after[op] = self.after[inner[-1]] if inner else self.before[op] + 1
        self.seen: dict[Value | Op, _Span] = dict(each for op in ops for each in self._defined_in(op))
        """For a value, where it can be seen; for an op, where its results can."""
        self.spans: dict[int, _Span] = {}
        """For each e-class, a span that covers those of all its nodes."""
        self._spread(nodes)

    def _defined_in(self, parent: Op) -> Iterator[tuple[Value | Op, _Span]]:
        for region in parent.regions:
            for block in (block for block in region if block.ops):
                # A block may dominate any that follows it in its region, as after an early return.
                last = self.after[region[-1].ops[-1]] - 1
                yield from ((value, _Span(self.before[block.ops[0]], last)) for value in block.arguments)
                for op in block.ops:
                    yield op, (span := _Span(self.after[op], last))
                    yield from ((result, span) for result in op.results)

    def _spread(self, nodes: list[tuple[int, Node]]) -> None:
        users: dict[int, list[tuple[int, Node]]] = defaultdict(list)
        for index, node in nodes:
            for child in node.children:
                users[child].append((index, node))
        pending = deque(nodes)
        while pending:
            index, node = pending.popleft()
            if (span := self._span(index, node)).first <= span.last:
                old = self.spans.get(index)
                new = _Span(min(old.first, span.first), max(old.last, span.last)) if old else span
                if new != old:
                    self.spans[index] = new
                    pending += users[index]

    def _op_of(self, node: Node) -> Op | None:
        """The op whose number the node has, if it is of the right kind; or a hoisted load's loop."""
        structures = self.graph.terms.structures
        op = structures[node.integer(0)] if 0 <= node.integer(0) < len(structures) else None
        if not op or op.name != _OP_OF[node.head]:
            return None
        return self.graph.terms.loop_of.get(op) if node.head == HOISTED else op

    def _span(self, index: int, node: Node) -> _Span:
        if node.head == SITE:
            return self.seen.get(self.graph.terms.values[node.integer(0)], self.everywhere)
        if node.head in (BRANCH, START):
            return self.everywhere
        if node.head in _OP_OF:
            if not (op := self._op_of(node)):
                return _NOWHERE
            if node.head == HOISTED:
                return _Span(self.before[op], self.seen[op].last)
            return self.seen[op.regions[0][0].arguments[0] if node.head == CARRIED else op]
        spans = [self.everywhere, *(self.spans.get(child, _NOWHERE) for child in node.children)]
        return _Span(max(span.first for span in spans), min(span.last for span in spans))

    def has_place(self, index: int, node: Node) -> bool:
        e_class, span = self.graph.classes[index], self._span(index, node)
        if span.first > span.last or (e_class.type and not is_well_formed(node, e_class.type)):
            return False
        if not all(span.holds(self.seen[value].first) for value in e_class.values if value in self.seen):
            return False
        if node.head not in _OP_OF or not (op := self._op_of(node)):
            return True
        # A loop needs its init before it starts, and its next at the end of its body.
        gaps = (
            (self.before[op], self.after[op] - 1) if node.head in (CARRIED, FINAL) else (self.before[op],) * 3
        )
        return all(
            self.spans.get(child, _NOWHERE).holds(gap) for child, gap in zip(node.children, gaps, strict=True)
        )


READS_BACK = "a load in its loop may read what the loop stores, and Triton may prefetch it past the store"


def disturbing(graph: EGraph, frozen: Set[Op]) -> frozenset[tuple[int, Node]]:
    """The new nodes that would change the address or the mask of a frozen access."""
    if not frozen:
        return frozenset()
    terms = graph.terms
    accesses = [op for op in terms.function.walk() if op.origin in frozen]
    pending = [graph.class_of[value] for op in accesses for value in op.operands if value in graph.class_of]
    indices: set[int] = set()
    while pending:
        e_class = graph.classes[index := pending.pop()]
        element = e_class.type and element_of(e_class.type)
        if index not in indices and not (isinstance(element, Scalar) and element.is_float):
            indices.add(index)
            pending += [child for value in e_class.values for child in graph.written[value].children]
    numbers = {number for number, op in enumerate(terms.structures) if op.origin in frozen}
    nodes = (
        (index, node)
        for index, e_class in enumerate(graph.classes)
        for node in e_class.nodes
        if index in indices or (node.head in (RELOADED, HOISTED, STORED) and node.integer(0) in numbers)
    )
    return frozenset(nodes) - graph.originals
