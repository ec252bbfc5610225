"""Build the value of an e-class at a point: from one that can be seen there, or from its chosen node."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from egg_triton.extract.emit.assignment import Operand, Threads, UnplaceableError, assign
from egg_triton.extract.emit.hints import give_hint
from egg_triton.extract.emit.scopes import Places, Point
from egg_triton.extract.emit.well_formed import is_well_formed
from egg_triton.ir.constants import number_to_bits
from egg_triton.ir.liveness import FOR
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import PURE_OPS, TERM_OPS, Kind
from egg_triton.ir.terms import (
    ABSENT,
    APPROX,
    BITS,
    BOTH,
    CACHED,
    CARRIED,
    FINAL,
    HOISTED,
    NUMBER,
    REFINED,
    RELOADED,
    STORED,
    Choice,
    EGraph,
    Node,
)
from egg_triton.ir.translation import write_array, write_op
from egg_triton.ir.types import I1, MemDesc, Scalar, Tensor, Type, element_of, layout_of, shape_of

_DEEPEST = 100
_ANY_LAYOUT = ("arith.constant", "tt.splat", "tt.make_range", BITS, NUMBER)
_BUFFERS = ("ttg.local_alloc", "ttg.memdesc_trans")


@dataclass(frozen=True)
class Request:
    """Where a value is needed, and the op of the input that it is needed for."""

    point: Point
    replaced: Op
    depth: int = 0


class Builder:
    def __init__(
        self, graph: EGraph, choice: Choice, places: Places, structures: list[Op], threads: Threads
    ) -> None:
        self.graph, self.choice, self.threads = graph, choice, threads
        self.places, self.structures = places, structures
        self.has_layouts = any(layout_of(value.type) for value in graph.terms.values)
        self.available: dict[int, list[Value]] = defaultdict(list)
        self.slots: dict[tuple[int, ...], tuple[Value, Value]] = {}
        """The argument and the result of each carried value, by its loop, its init and its next."""
        self.unfinished: list[tuple[int, Node, Op, Value, Op]] = []
        self.converted: dict[tuple[Value, str], list[Value]] = defaultdict(list)
        self.several: dict[tuple[object, ...], list[Op]] = defaultdict(list)
        self.source_of: dict[Value, Value] = {}
        self.new_ops: set[Op] = set()
        self.accesses: dict[int, list[Op]] = {}
        """The new loads and stores, by the e-class that they were built for."""
        self.homes: dict[Op, Point] = {}
        """Where each new store belongs. It goes there only once a whole effect has been built."""
        self.went_too_deep = False

    def exactly(self, e_class: int, request: Request, layout: str) -> Value:
        value = self.near(e_class, request, layout)
        if not isinstance(value.type, Tensor) or value.type.layout == layout:
            return value
        # Converting twice is converting once.
        while (source := self.source_of.get(value)) and self.places.dominates(source, request.point):
            value = source
        if not isinstance(value.type, Tensor) or value.type.layout == layout:
            return value
        known = self.converted[value, layout]
        if not (seen := self._seen(known, request.point)):
            op = write_op(
                PURE_OPS["ttg.convert_layout"], [value], [layout], replace(value.type, layout=layout)
            )
            known += (seen := self._place(op, request, hoist=True).results)
        return seen[0]

    def near(self, e_class: int, request: Request, hint: str) -> Value:
        node = self.choice[e_class]
        seen = self._seen(self.available[e_class], request.point)
        if fitting := [value for value in seen if not hint or layout_of(value.type) == hint]:
            # The earliest, as a later copy may belong to a part of a loop that Triton gives other warps.
            return fitting[-1]
        if seen and not (node.head in _ANY_LAYOUT and shape_of(seen[0].type)):
            return seen[0]
        try:
            if request.depth > _DEEPEST:
                self.went_too_deep = True
                raise UnplaceableError
            value = self._build(e_class, node, replace(request, depth=request.depth + 1), hint)
        except UnplaceableError as error:
            if error.blame is None and (e_class, node) not in self.graph.originals:
                error.blame = (e_class, node)
            raise
        self.available[e_class].append(value)
        return value

    def note_conversion(self, op: Op) -> None:
        if op.name == "ttg.convert_layout":
            self.source_of[op.result] = op.operands[0]

    def finish_loops(self) -> None:
        """Yield the `next` of each new carried value. It comes last so as to reuse what the body computes."""
        while self.unfinished:
            e_class, node, loop, argument, replaced = self.unfinished.pop(0)
            body = loop.regions[0][0]
            try:
                request = Request(self.places.end(body), replaced)
                value = self.exactly(node.children[1], request, layout_of(argument.type))
            except UnplaceableError as error:
                error.blame = error.blame or (e_class, node)
                raise
            body.ops[-1].operands[body.arguments.index(argument) - 1] = value

    def _seen(self, values: list[Value], point: Point) -> list[Value]:
        """The latest few, which keeps a class with thousands of equal values linear."""
        seen = (value for value in reversed(values) if self.places.dominates(value, point))
        return list(islice(seen, 16))

    def _build(self, e_class: int, node: Node, request: Request, hint: str) -> Value:
        type_ = self.graph.classes[e_class].type
        if type_ is None or not is_well_formed(node, type_):
            raise UnplaceableError
        if node.head in (APPROX, REFINED):
            return self.near(node.children[0], request, hint)
        if node.head in (CARRIED, FINAL):
            value = self._slot(e_class, node, request, hint)[node.head == FINAL]
            if not self.places.dominates(value, request.point):
                raise UnplaceableError
            return value
        if node.head in (RELOADED, HOISTED):
            self.accesses[e_class] = [self._reload(node, type_, request)]
            return self.accesses[e_class][0].result
        if node.head == CACHED:
            value = self.near(node.children[0], request, hint)
            self._hint(node)
            return value
        if node.head in (BITS, NUMBER):
            node = _constant(node, type_)
        # The input's own op that can trap stays behind its guard.
        is_guarded = bool(self.graph.classes[e_class].values) and request.depth > 1
        if node.head not in TERM_OPS or (TERM_OPS[node.head].traps and is_guarded):
            raise UnplaceableError
        return self._op(node, type_, request, hint)

    def _op(self, node: Node, type_: Type, request: Request, hint: str) -> Value:
        spec = TERM_OPS[node.head]
        present = [child for child in node.children if self.choice[child].head != ABSENT]
        operands = [self._operand(child, request) for child in present]
        if self.has_layouts:
            threads = replace(self.threads, ctas=0) if request.point.scope.own_warps else self.threads
            values, layout = assign(node, shape_of(type_), operands, hint, threads, request.replaced)
        else:
            values, layout = [operand.near("") for operand in operands], ""
        if node.head == "ttg.convert_layout" and layout_of(values[0].type) == layout:
            return values[0]
        if node.head in _BUFFERS:
            type_ = MemDesc(shape_of(type_), element_of(type_), layout)
        elif isinstance(type_, Tensor):
            type_ = replace(type_, layout=layout)
        remaining = iter(values)
        arguments = [next(remaining) if child in present else None for child in node.children]
        try:
            op = write_op(spec, arguments, node.fields, type_)
            index = next(
                (node.integer(at) for at, f in enumerate(spec.fields) if f.kind == Kind.RESULT_INDEX), 0
            )
            if spec.results == 1:
                return self._place(op, request, hoist=not spec.traps).results[index]
            # One op gives all of its results.
            known = self.several[node.head, *values, *node.fields[:-1]]
            if not (seen := self._seen([each.results[index] for each in known], request.point)):
                known.append(self._place(op, request, hoist=True))
            return seen[0] if seen else op.results[index]
        except LookupError:
            raise UnplaceableError from None

    def _operand(self, e_class: int, request: Request) -> Operand:
        if (type_ := self.graph.classes[e_class].type) is None:
            raise UnplaceableError
        is_free = self.choice[e_class].head in _ANY_LAYOUT
        return Operand(
            type_, is_free, partial(self.near, e_class, request), partial(self.exactly, e_class, request)
        )

    def _place(self, op: Op, request: Request, *, hoist: bool) -> Op:
        for each in op.walk():
            each.location, each.line = request.replaced.location, request.replaced.line
        self.places.insert(op, self.places.hoisted(request.point, op.operands) if hoist else request.point)
        self.new_ops.add(op)
        self.note_conversion(op)
        return op

    def _reload(self, node: Node, type_: Type, request: Request) -> Op:
        """A copy of a load with other operands, right before it or before its loop."""
        old = self._structure(node, "tt.load")
        loop = self.graph.terms.loop_of.get(self.graph.terms.structures[node.integer(0)])
        if node.head == HOISTED and not loop:
            raise UnplaceableError
        anchor = self.places.before[old].scope.owner if node.head == HOISTED else old
        at = replace(request, point=self.places.before[anchor], replaced=old)
        if not self.places.reaches(at.point if node.head == HOISTED else at.point.after, request.point):
            raise UnplaceableError
        operands = self._laid_alike(node, at)
        if node.head == HOISTED:
            operands[1] = self._if_it_runs(anchor, operands, at)
        if operands[2] and not operands[1]:
            raise UnplaceableError
        layout = layout_of(operands[0].type) if operands[0] else ""
        sizes = write_array([int(each is not None) for each in operands])
        op = Op(
            old.name, [each for each in operands if each],
            [Value(replace(type_, layout=layout) if isinstance(type_, Tensor) else type_)],
            old.properties | {"operandSegmentSizes": sizes}, copied_from=old.origin,
        )  # fmt: skip
        return self._place(op, at, hoist=False)

    def _laid_alike(self, access: Node, at: Request) -> list[Value | None]:
        layout = layout_of(self.near(access.children[0], at, "").type)
        return [
            None if self.choice[x].head == ABSENT else self.exactly(x, at, layout) for x in access.children
        ]

    def _if_it_runs(self, loop: Op, operands: list[Value | None], at: Request) -> Value:
        """The mask of a hoisted load."""

        def add(term: str, type_: Type, given: list[Value], *fields: str | tuple[int, ...]) -> Value:
            return self._place(write_op(PURE_OPS[term], given, fields, type_), at, hoist=True).result

        pointers, mask, _ = operands
        runs = add("arith.cmpi", I1, loop.operands[:2], "slt" if loop.get("unsignedCmp") is None else "ult")
        if pointers and isinstance(pointers.type, Tensor):
            runs = add("tt.splat", replace(pointers.type, element=I1), [runs], pointers.type.shape)
        return add("arith.andi", runs.type, [mask, runs]) if mask else runs

    def _hint(self, node: Node) -> None:
        accesses = self.accesses.get(node.children[0], [])
        if not accesses or not all(give_hint(each, str(node.fields[0])) for each in accesses):
            raise UnplaceableError

    def stores(self, e_class: int) -> list[Op]:
        """The new stores that make up an effect."""
        if e_class not in self.accesses:
            node = self.choice[e_class]
            if node.head == STORED:
                old = self._structure(node, "tt.store")
                at = Request(self.places.before[old], old)
                operands = [each for each in self._laid_alike(node, at) if each]
                self.accesses[e_class] = [
                    new := replace(
                        old, operands=operands, properties=dict(old.properties), copied_from=old.origin
                    )
                ]
                self.homes[new] = at.point
            elif node.head in (REFINED, BOTH, CACHED):
                self.accesses[e_class] = [op for child in node.children for op in self.stores(child)]
            else:
                raise UnplaceableError((e_class, node))
            if node.head == CACHED:
                self._hint(node)
        return self.accesses[e_class]

    def _structure(self, node: Node, name: str) -> Op:
        if not 0 <= node.integer(0) < len(self.structures) or self.structures[node.integer(0)].name != name:
            raise UnplaceableError
        return self.structures[node.integer(0)]

    def _slot(self, e_class: int, node: Node, request: Request, hint: str) -> tuple[Value, Value]:
        key = (node.integer(0), *node.children)
        if key not in self.slots:
            loop = self._structure(node, FOR)
            before, body = self.places.before[loop], loop.regions[0][0]
            init = self.near(node.children[0], replace(request, point=before), hint)
            argument, result = self.slots[key] = Value(init.type, location=loop.location), Value(init.type)
            loop.operands.append(init)
            loop.results.append(result)
            body.arguments.append(argument)
            body.ops[-1].operands.append(argument)
            self.places.defined |= {argument: Point(self.places.scopes[body], 0), result: before.after}
            self.unfinished.append((e_class, node, loop, argument, request.replaced))
        return self.slots[key]


def _constant(node: Node, type_: Type) -> Node:
    element, number = element_of(type_), node.fields[0]
    assert isinstance(element, Scalar) and isinstance(number, int | float)
    bits = node.integer(0) if node.head == BITS else number_to_bits(number, element)
    return Node("arith.constant", (), (bits, str(element), shape_of(type_)))
