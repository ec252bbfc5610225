"""What the cost model knows of each e-class beyond its type: how often it is computed, and how it lies."""

from collections import defaultdict, deque
from dataclasses import dataclass

from egg_triton.ir.layouts import parse_layout
from egg_triton.ir.liveness import FOR, WHILE
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.terms import BRANCH, CARRIED, FINAL, REFINED, RELOADED, SITE, START, EGraph, Node
from egg_triton.ir.types import bits_of, layout_of, shape_of, size_of

UNKNOWN_TRIPS = 32
_MOST_TRIPS = 1e5
_AT_AN_OP = (CARRIED, FINAL, BRANCH, START, RELOADED)
_VIEWS = (REFINED, "tt.trans", "ttg.convert_layout", "tt.bitcast", "arith.bitcast")


@dataclass(frozen=True)
class Traits:
    trips: float = 1.0
    """How many times one program computes it, once what is invariant has left its loops."""
    fastest: int | None = None
    """The axis along which its elements, or the addresses they came from, are neighbours."""
    computed: bool = True
    """False for what comes straight from memory, which can reach a tensor core without a register."""
    bytes_in_order: int = 0
    """How many loaded bytes it is made from, if nothing has regrouped them into words."""


class Analysis:
    def __init__(self, graph: EGraph) -> None:
        self.graph = graph
        self.traits: dict[int, Traits] = {}
        self.definer: dict[Value, Op] = {}
        self.around: dict[Op | Value, float] = {graph.terms.function: 1.0}
        self.inside: dict[Op, float] = {}
        for op in graph.terms.function.walk():
            trips = self.inside[op] = min(self.around[op] * self._trip_count(op), _MOST_TRIPS)
            self.definer.update(dict.fromkeys(op.results, op))
            self.around.update(dict.fromkeys(op.results, self.around[op]))
            for block in op.blocks():
                self.around.update(dict.fromkeys([*block.arguments, *block.ops], trips))
        for value, node in graph.written.items():
            if graph.class_of[value] not in self.traits:
                self._record(graph.class_of[value], node)
        self._new_classes()
        self.reduced = self._reduced()
        """The dots whose results are reduced, and all that lies between."""

    def __getitem__(self, e_class: int) -> Traits:
        return self.traits.get(e_class) or Traits()

    def op_at(self, node: Node) -> Op | None:
        """The op that a site is a result of. None for an argument, and for any other node."""
        return self.definer.get(self.graph.terms.values[node.integer(0)]) if node.head == SITE else None

    def trips(self, node: Node) -> float:
        terms = self.graph.terms
        if node.head == SITE:
            return self.around.get(terms.values[node.integer(0)], 1.0)
        if node.head in _AT_AN_OP and 0 <= node.integer(0) < len(terms.structures):
            return (self.inside if node.head == CARRIED else self.around)[terms.structures[node.integer(0)]]
        return max((self[child].trips for child in node.children), default=1.0)

    def _reduced(self) -> set[int]:
        graph, found = self.graph, set[int]()
        pending = [op.operands[0] for op in graph.terms.function.walk() if op.name == "tt.reduce"]
        while pending:
            if (value := pending.pop()) in graph.class_of and graph.class_of[value] not in found:
                found.add(graph.class_of[value])
                op = self.definer.get(value)
                pending += op.operands if op in graph.terms.floating and op and "dot" not in op.name else ()
        return found

    def _trip_count(self, op: Op) -> float:
        if op.name != FOR:
            return UNKNOWN_TRIPS if op.name == WHILE else 1
        bounds = [self.definer.get(value) for value in op.operands[:3]]
        numbers = [bound.integer("value") for bound in bounds if bound and bound.name == "arith.constant"]
        if len(numbers) < 3 or numbers[2] <= 0:
            return UNKNOWN_TRIPS
        return max(-((numbers[0] - numbers[1]) // numbers[2]), 1)

    def _new_classes(self) -> None:
        waiting: dict[int, list[tuple[int, Node]]] = defaultdict(list)
        ready = deque(
            (index, node)
            for index, e_class in enumerate(self.graph.classes)
            if index not in self.traits
            for node in e_class.nodes
        )
        while ready:
            index, node = ready.popleft()
            if missing := [child for child in node.earlier if child not in self.traits]:
                waiting[missing[0]].append((index, node))
            elif index not in self.traits:
                self._record(index, node)
                ready += waiting.pop(index, ())

    def _record(self, index: int, node: Node) -> None:
        if node.head == SITE:
            op = self.op_at(node)
            computed = op is not None and "load" not in op.name
        elif node.head == RELOADED:
            computed = False
        else:
            computed = node.head not in _VIEWS or self[node.children[0]].computed
        type_ = self.graph.classes[index].type
        if node.head == SITE or not node.children:
            in_order = size_of(type_) if type_ and bits_of(type_) == 8 else 0
        else:
            regroups = node.head == "tt.broadcast" or (node.head == "tt.trans" and len(node.dims(0)) > 3)
            source = node.children[-1 if node.head == "arith.select" else 0]
            in_order = 0 if regroups else self[source].bytes_in_order
        self.traits[index] = Traits(self.trips(node), self._fastest(index, node), computed, in_order)

    def _fastest(self, index: int, node: Node) -> int | None:
        type_ = self.graph.classes[index].type
        last = len(shape_of(type_)) - 1 if type_ else -1
        if node.head == SITE:
            value = self.graph.terms.values[node.integer(0)]
            op = self.definer.get(value)
            if order := parse_layout(layout_of(value.type)).dims("order"):
                return order[0]
            if op and op.name == "tt.load":
                return self[self.graph.class_of[op.operands[0]]].fastest
            return last if last > 0 else None
        if node.head in ("tt.make_range", "tt.dot", "tt.dot_scaled"):
            return last
        axis = next((found for child in node.earlier if (found := self[child].fastest) is not None), None)
        if axis is None or node.head in ("arith.muli", "arith.shli", "tt.reduce", "tt.reshape"):
            return None
        if node.head == "tt.trans":
            return node.dims(0).index(axis) if axis in node.dims(0) else None
        if node.head == "tt.expand_dims":
            return axis + (node.integer(0) <= axis)
        return axis if axis <= last else None
