"""What the cost model knows of a value beyond its type. It follows from the nodes that a program chose."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import gcd, prod

from egg_triton.extract.cost import axes, tiles
from egg_triton.extract.cost.axes import Axes, Axis
from egg_triton.extract.cost.loops import Loops, Scope
from egg_triton.extract.cost.machine import WIDEST_ACCESS, Machine
from egg_triton.extract.cost.matrices import result_tile
from egg_triton.extract.cost.tiles import Tile
from egg_triton.ir.layouts import Dims, parse_layout
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import (
    APPROX,
    BITS,
    BRANCH,
    CACHED,
    CARRIED,
    FINAL,
    HOISTED,
    NUMBER,
    REFINED,
    RELOADED,
    SITE,
    START,
    STORED,
    EGraph,
    Node,
)
from egg_triton.ir.types import Pointer, Type, bits_of, element_of, layout_of, shape_of, size_of

_AT_AN_OP = (CARRIED, FINAL, BRANCH, START, RELOADED, STORED)
_REARRANGING = frozenset(
    ("tt.trans", "tt.reshape", "tt.expand_dims", "tt.broadcast", "tt.split", "tt.join")
) | {"tt.bitcast", "arith.bitcast", "ttg.convert_layout"}
_MOST_TILES = 4


@dataclass(frozen=True, eq=False)
class Traits:
    scope: Scope
    """Where it is computed, once what is invariant has left its loops."""
    axes: Axes = (Axis(),)
    constant: int | None = None
    """The bits of every element, if they are all the same."""
    tiles: tuple[Tile, ...] = ()
    """The loads and dots that it is made from, largest first."""
    computed: bool = True
    """False for what was only loaded and rearranged."""
    is_product: bool = False
    """A sum with it is part of the same fma."""
    is_pinned: bool = True
    """Whether it is made from more than loads and constants. Triton moves a change of layout up to several
    loads only if it is not, so a pinned operand is computed in one layout and then converted to the dot's."""
    is_carried: bool = False
    """Whether it can stay in the registers of a loop's argument."""
    is_bytes: bool = False
    """Whether it only puts loaded bytes side by side, which takes one `prmt` however it is spelled."""


@dataclass(frozen=True)
class Access:
    """How Triton will load or store through a tensor of pointers."""

    order: tuple[int, ...]
    """The axes, from the one along which addresses are closest."""
    run: int
    """How many elements are neighbours in memory."""
    share: int
    """How many neighbours a thread has."""
    vector: int
    """How many of those one instruction moves."""


def access(type_: Type, pointers: Axes, mask: Axes | None, threads: int) -> Access:
    shape = shape_of(type_)
    pointers = pointers if len(pointers) == len(shape) else axes.unknown(shape)
    order = sorted(range(len(shape)), key=lambda axis: (-pointers[axis].contiguity, -axis))
    along = pointers[order[0]]
    widest = min(max(WIDEST_ACCESS // bits_of(type_), 1), max(size_of(type_) // threads, 1))
    share = gcd(along.contiguity, along.divisibility, widest)
    unmasked = mask[order[0]].constancy if mask and len(mask) == len(shape) else share
    return Access(tuple(order), along.contiguity, share, gcd(share, unmasked))


class Analysis:
    def __init__(self, graph: EGraph, machine: Machine) -> None:
        self.graph, self.machine = graph, machine
        self.loops = Loops(graph.terms.function)
        self.definer, self.trip_count = self.loops.definer, self.loops.trip_count
        self._has_dot = any(op.name.startswith("tt.dot") for op in graph.terms.floating)
        self.nothing = Traits(self.loops.outermost)
        self._promises: dict[Value, dict[str, tuple[object, ...]]] = defaultdict(dict)
        for fact in graph.terms.facts:
            if fact.head in ("counts", "declared-multiple", "hinted") and isinstance(
                fact.arguments[0], Value
            ):
                self._promises[fact.arguments[0]][fact.head] = fact.arguments[1:]
        self._known: dict[tuple[int, Node, tuple[Traits, ...]], Traits] = {}
        self._distinct: dict[tuple[object, ...], Traits] = {}
        self.written: dict[int, Traits] = {}
        """Those of the input's values, as the input computes them."""
        for value, node in graph.written.items():
            if (index := graph.class_of[value]) not in self.written:
                self.written[index] = self.traits(index, node, self.operands(node, self.written))

    def operands(self, node: Node, known: Mapping[int, Traits]) -> tuple[Traits, ...]:
        return tuple([known.get(child, self.nothing) for child in node.earlier])

    def traits(self, index: int, node: Node, operands: tuple[Traits, ...]) -> Traits:
        if (found := self._known.get(key := (index, node, operands))) is None:
            # Equal traits are one object, so that what follows from them is worked out once.
            found = self._derive(index, node, operands)
            found = self._known[key] = self._distinct.setdefault(tuple(vars(found).values()), found)
        return found

    def op_at(self, node: Node) -> Op | None:
        """The op that a site is a result of. None for an argument, and for any other node."""
        if node.head != SITE:
            return None
        value = self.graph.terms.values[node.integer(0)]
        return self.definer.get(value) or self.graph.terms.stores.get(value)

    def is_load(self, node: Node) -> bool:
        """Whether it loads through a tensor of pointers, which is its first child."""
        return node.head in (RELOADED, HOISTED) or (
            node.head == SITE and self.op_at(node) in self.graph.terms.loads and bool(node.children)
        )

    def is_identity(self, index: int, node: Node) -> bool:
        """Whether the node only hands on its first child. Triton folds such an op away."""
        if node.head == "tt.trans":
            return node.dims(0) == tuple(range(len(node.dims(0))))
        if node.head in ("tt.reshape", "tt.broadcast"):
            return self.graph.classes[index].type == self.graph.classes[node.children[0]].type
        return node.head in (APPROX, REFINED, CACHED)

    def _scope(self, node: Node, operands: Sequence[Traits]) -> Scope:
        terms, loops = self.graph.terms, self.loops
        if node.head == SITE:
            value = terms.values[node.integer(0)]
            return loops.around.get(terms.stores.get(value, value), loops.outermost)
        if node.head == HOISTED and 0 <= node.integer(0) < len(terms.structures):
            load = terms.structures[node.integer(0)]
            return loops.around[terms.loop_of.get(load, load)]
        if node.head in _AT_AN_OP and 0 <= node.integer(0) < len(terms.structures):
            return (loops.inside if node.head == CARRIED else loops.around)[terms.structures[node.integer(0)]]
        return max((each.scope for each in operands), key=lambda scope: scope.depth, default=loops.outermost)

    def _derive(self, index: int, node: Node, operands: tuple[Traits, ...]) -> Traits:
        if self.is_identity(index, node):
            return operands[0]
        scope, type_ = self._scope(node, operands), self.graph.classes[index].type
        if type_ is None:
            return Traits(scope)
        shape = shape_of(type_)
        if self.is_load(node):
            return self._loaded(index, type_, scope, node, operands)
        if node.head == SITE:
            return self._site(index, type_, scope, node)
        if node.head in ("arith.constant", BITS, NUMBER):
            bits = None if node.head == NUMBER else node.integer(0)
            return Traits(
                self.loops.outermost, axes.uniform(shape, 1 if bits is None else bits), bits, is_pinned=False
            )
        if node.head == CARRIED:
            if _is_index(type_):
                return Traits(scope, operands[0].axes, is_carried=True)
            # Its next value is not known yet. A matrix of floats that is carried beside a dot is a dot's sum.
            held = result_tile(index, shape, self.machine) if self._has_dot else ()
            return Traits(scope, axes.unknown(shape), tiles=held, is_carried=True)
        if node.head == FINAL:
            return Traits(scope, axes.unknown(shape), tiles=operands[1].tiles)
        if node.head in ("tt.dot", "tt.dot_scaled"):
            return Traits(
                scope,
                axes.unknown(shape),
                tiles=result_tile(index, shape, self.machine),
                is_carried=operands[2].is_carried,
            )
        if node.head not in TERM_OPS:
            return Traits(scope, axes.unknown(shape))
        return self._op(shape, scope, node, operands)

    def _op(self, shape: Dims, scope: Scope, node: Node, operands: tuple[Traits, ...]) -> Traits:
        types = [self.graph.classes[child].type for child in node.children]
        shapes = [shape_of(each) if each else () for each in types]
        if node.head == "tt.broadcast":
            along = axes.broadcast(operands[0].axes, shapes[0], shape)
        elif node.head in ("tt.reshape", "tt.split", "tt.join", "tt.scan", "tt.gather"):
            along = axes.unknown(shape)
        else:
            divisor = operands[1].constant if len(operands) > 1 else None
            along = axes.axes_of(node, shape, [each.axes for each in operands], divisor)
        found: dict[int, Tile] = {}
        for each, before in zip(operands, shapes, strict=True) if tiles.is_regular(shape) else ():
            for tile in tiles.moved(each.tiles, node, before, shape) if each.tiles else ():
                found.setdefault(tile.origin, tile)
        largest = sorted(found.values(), key=lambda tile: (-len(tile.places), tile.is_loaded))
        is_view = node.head in _REARRANGING and not any(each.computed for each in operands)
        constant = operands[0].constant if node.head in ("tt.splat", "tt.broadcast") else None
        # Triton changes the layout at a join, and from there it can move the change up to a single load.
        is_pinned = not operands or any(each.is_pinned for each in operands)
        is_pinned &= not (node.head == "tt.join" and len(largest) == 1)
        kept = tuple(largest[:_MOST_TILES])
        sizes = zip(operands, map(prod, shapes), strict=True)
        is_carried = any(each.is_carried and size == prod(shape) for each, size in sizes)
        return Traits(
            scope,
            along,
            constant,
            kept,
            not is_view,
            node.head == "arith.mulf",
            is_pinned,
            is_carried,
            _moves_bytes(node, operands),
        )

    def _loaded(
        self, index: int, type_: Type, scope: Scope, node: Node, operands: Sequence[Traits]
    ) -> Traits:
        shape = shape_of(type_)
        if not tiles.is_regular(shape):
            return Traits(scope, axes.unknown(shape), computed=False)
        how = self.access(type_, node, operands)
        tile = tiles.coalesced(
            index, shape, how.order, bits_of(type_), how.run, how.share, self.machine.warps
        )
        along = tuple(Axis(1, axis.constancy) for axis in operands[0].axes)
        return Traits(
            scope,
            along if len(along) == len(shape) else axes.unknown(shape),
            None,
            (tile,),
            False,
            is_pinned=False,
        )

    def access(self, type_: Type, node: Node, operands: Sequence[Traits], mask_at: int = 1) -> Access:
        is_masked = self.graph.classes[node.children[mask_at]].type is not None
        return access(
            type_, operands[0].axes, operands[mask_at].axes if is_masked else None, self.machine.threads
        )

    def _site(self, index: int, type_: Type, scope: Scope, node: Node) -> Traits:
        value, op, shape = self.graph.terms.values[node.integer(0)], self.op_at(node), shape_of(type_)
        promises = self._promises.get(value, {})
        known = {
            head: [
                self.written.get(self.graph.class_of[v], self.nothing) for v in row if isinstance(v, Value)
            ]
            for head, row in promises.items()
        }
        if op and "hinted" in known:
            return replace(known["hinted"][0], scope=scope, axes=_hinted(op, known["hinted"][0].axes, type_))
        if not shape:
            multiple = next((n for n in promises.get("declared-multiple", ()) if isinstance(n, int)), 1)
            multiple = max(multiple // _pointee_bytes(type_), 1)
            if "counts" in known:
                multiple = gcd(*(each.axes[0].divisibility for each in known["counts"][::2]))
            along = axes.uniform((), multiple)
            return Traits(scope, _hinted(op, along, type_) if op else along)
        if (op and "load" not in op.name) or not tiles.is_regular(shape):
            return Traits(scope, axes.unknown(shape))
        # An argument, or a load through a descriptor, lies by rows unless its layout says otherwise.
        order = parse_layout(layout_of(value.type)).dims("order")
        order = order if sorted(order) == list(range(len(shape))) else tuple(reversed(range(len(shape))))
        run, bits = shape[order[0]], bits_of(type_)
        vector = min(run, max(WIDEST_ACCESS // bits, 1), max(size_of(type_) // self.machine.threads, 1))
        tile = tiles.coalesced(index, shape, order, bits, run, vector, self.machine.warps)
        return Traits(scope, axes.unknown(shape), None, (tile,), False, is_pinned=False)


def _moves_bytes(node: Node, operands: Sequence[Traits]) -> bool:
    sources = [each.is_bytes or not each.computed for each in operands]
    if node.head == "arith.shli":
        return sources[0] and (operands[1].constant or 1) % 8 == 0
    if node.head == "arith.ori":
        return all(each.is_bytes for each in operands)
    return (node.head == "arith.extui" or node.head in _REARRANGING) and all(sources)


def _is_index(type_: Type) -> bool:
    return isinstance(element_of(type_), Pointer) or str(element_of(type_)).startswith("i")


def _pointee_bytes(type_: Type) -> int:
    element = element_of(type_)
    return max(bits_of(element.pointee) // 8, 1) if isinstance(element, Pointer) else 1


def _hinted(op: Op, along: Axes, type_: Type) -> Axes:
    """With what `tl.max_contiguous`, `tl.max_constancy` and `tl.multiple_of` say."""
    for name in Axis._fields:
        numbers = [int(n) for n in re.findall(r"\d+", (op.get(f"tt.{name}") or "").partition(":")[0])]
        unit = _pointee_bytes(type_) if name == "divisibility" else 1
        if numbers:
            numbers *= len(along)
            along = tuple(
                a._replace(**{name: max(n // unit, 1)}) for a, n in zip(along, numbers, strict=False)
            )
    return along
