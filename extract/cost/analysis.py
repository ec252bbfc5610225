"""What the cost model knows of a value beyond its type. It follows from the nodes that a program chose."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from egg_triton.ir.types import I1, Pointer, Type, bits_of, element_of, layout_of, shape_of, size_of

_AT_AN_OP = (CARRIED, FINAL, BRANCH, START, RELOADED, STORED)
_REARRANGING = frozenset(
    ("tt.trans", "tt.reshape", "tt.expand_dims", "tt.broadcast", "tt.split", "tt.join")
) | {"tt.bitcast", "arith.bitcast", "ttg.convert_layout"}
_SAME_NUMBERS = ("tt.splat", "tt.broadcast", "tt.expand_dims", "arith.extui")
_RESIZES = ("arith.extsi", "arith.trunci")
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


type Assumed = Mapping[int, Callable[[Traits], Traits]]
"""What to make of the traits of some e-classes."""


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


def widest(type_: Type, threads: int) -> int:
    """The most elements that one instruction could move."""
    return min(max(WIDEST_ACCESS // bits_of(type_), 1), max(size_of(type_) // threads, 1))


def access(type_: Type, pointers: Axes, mask: Axes | None, threads: int) -> Access:
    shape = shape_of(type_)
    pointers = pointers if len(pointers) == len(shape) else axes.unknown(shape)
    order = sorted(range(len(shape)), key=lambda axis: (-pointers[axis].contiguity, -axis))
    along = pointers[order[0]]
    share = gcd(along.contiguity, along.divisibility, widest(type_, threads))
    unmasked = mask[order[0]].constancy if mask and len(mask) == len(shape) else share
    return Access(tuple(order), along.contiguity, share, gcd(share, unmasked))


class Analysis:
    def __init__(self, graph: EGraph, machine: Machine) -> None:
        self.graph, self.machine = graph, machine
        self.loops = Loops(graph.terms.function)
        self.definer, self.trip_count = self.loops.definer, self.loops.trip_count
        self._has_dot = any(op.name.startswith("tt.dot") for op in graph.terms.floating)
        self.nothing = Traits(self.loops.outermost)
        self._multiples: dict[object, int] = {}
        self._sources: dict[int, tuple[int, ...]] = {}
        """For a counter, its first value and its step; and for a hinted value, the same without hints."""
        for fact in graph.terms.facts:
            value, *rest = fact.arguments or (None,)
            if fact.head == "declared-multiple" and isinstance(rest[0], int):
                self._multiples[value] = rest[0]
            elif fact.head in ("counts", "hinted") and isinstance(value, Value):
                sources = (graph.class_of[each] for each in rest[::2] if isinstance(each, Value))
                self._sources[graph.class_of[value]] = tuple(sources)
        self._known: dict[tuple[int, Node, tuple[Traits, ...]], Traits] = {}
        self._distinct: dict[tuple[object, ...], Traits] = {}
        self.nodes: dict[int, Node] = {}
        """The first way in which the input computes each of its e-classes."""
        for value, node in graph.written.items():
            self.nodes.setdefault(graph.class_of[value], node)
        self._indices = [
            (index, node.children[1])
            for index, node in self.nodes.items()
            if node.head == CARRIED and (type_ := graph.classes[index].type) and _is_index(type_)
        ]
        self.written: dict[int, Traits] = {}
        """Those of the input's values, as the input computes them."""
        self.written = self.assuming({})

    def assuming(
        self, assumed: Assumed, among: Sequence[int] = (), *, believes_hints: bool = True
    ) -> dict[int, Traits]:
        """The traits of the input's values, or of those that `behind` gave, if some had others."""
        following: dict[int, Traits] = {}
        earlier: list[dict[int, Traits]] = []
        while True:
            found: dict[int, Traits] = {}
            for index in among or self.nodes:
                node = self.nodes[index]
                sources = node.earlier or self._sources.get(index, ())
                operands = tuple([found.get(each, self.nothing) for each in sources])
                if node.head == CARRIED:
                    operands += (following.get(index, operands[0]),)
                is_doubted = not believes_hints and len(self._sources.get(index, ())) == 1
                own = operands[0] if is_doubted else self.traits(index, node, operands)
                found[index] = self._shared(assumed[index](own)) if index in assumed else own
            # A carried index keeps only what its steps keep.
            kept = {
                at: axes.either(found[at].axes, found[to].axes) for at, to in self._indices if at in found
            }
            weaker = {at: along for at, along in kept.items() if along != found[at].axes}
            earlier.append(following)
            following = following | {at: self._shared(replace(found[at], axes=x)) for at, x in weaker.items()}
            # What is assumed of a carried index returns in each round, although its steps do not keep it.
            if following in earlier:
                return found

    def behind(self, roots: Iterable[int]) -> list[int]:
        """These e-classes, and the indices and pointers that the input makes them from, in its order."""
        found, pending = set[int](), list(roots)
        while pending:
            if (index := pending.pop()) not in found:
                found.add(index)
                if (type_ := self.graph.classes[index].type) and _is_index(type_):
                    pending += self.nodes[index].children or self._sources.get(index, ())
        return [index for index in self.nodes if index in found]

    def _shared(self, traits: Traits) -> Traits:
        """Equal traits are one object, so that what follows from them is worked out once."""
        return self._distinct.setdefault(tuple(vars(traits).values()), traits)

    def operands(self, node: Node, known: Mapping[int, Traits]) -> tuple[Traits, ...]:
        return tuple([known.get(child, self.nothing) for child in node.earlier])

    def traits(self, index: int, node: Node, operands: tuple[Traits, ...]) -> Traits:
        if (found := self._known.get(key := (index, node, operands))) is None:
            found = self._known[key] = self._shared(self._derive(index, node, operands))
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

    def is_conditional(self, node: Node) -> bool:
        """Whether a load stands in a branch, from which Triton does not prefetch."""
        if node.head == RELOADED:
            return not self.loops.conditional.isdisjoint(self.graph.terms.structures[node.integer(0) :][:1])
        return self.op_at(node) in self.loops.conditional

    def is_identity(self, index: int, node: Node) -> bool:
        """Whether the node only hands on its first child. Triton folds such an op away."""
        if node.head == "tt.trans":
            return node.dims(0) == tuple(range(len(node.dims(0))))
        if node.head in ("tt.reshape", "tt.broadcast"):
            return self.graph.classes[index].type == self.graph.classes[node.children[0]].type
        return node.head in (APPROX, REFINED, CACHED)

    def _scope(self, index: int, node: Node, operands: Sequence[Traits]) -> Scope:
        terms, loops = self.graph.terms, self.loops
        if node.head == SITE:
            value = terms.values[node.integer(0)]
            return loops.around.get(terms.stores.get(value, value), loops.outermost)
        if node.head == HOISTED and 0 <= node.integer(0) < len(terms.structures):
            load = terms.structures[node.integer(0)]
            return loops.around[terms.loop_of.get(load, load)]
        if node.head in _AT_AN_OP and 0 <= node.integer(0) < len(terms.structures):
            return (loops.inside if node.head == CARRIED else loops.around)[terms.structures[node.integer(0)]]
        scopes = [loops.outermost, *(each.scope for each in operands)]
        # Nothing leaves a version.
        homes = set(map(loops.version.get, self.graph.classes[index].values if loops.version else ()))
        scopes += filter(None, homes if len(homes) == 1 else ())
        return max(scopes, key=lambda scope: scope.level)

    def _derive(self, index: int, node: Node, operands: tuple[Traits, ...]) -> Traits:
        if self.is_identity(index, node):
            return operands[0]
        scope, type_ = self._scope(index, node, operands), self.graph.classes[index].type
        if type_ is None:
            return Traits(scope)
        shape = shape_of(type_)
        if self.is_load(node):
            return self._loaded(index, type_, scope, node, operands)
        if node.head == SITE:
            return self._site(index, type_, scope, node, operands)
        if node.head in ("arith.constant", BITS, NUMBER):
            bits = None if node.head == NUMBER else node.integer(0)
            return Traits(
                self.loops.outermost, axes.uniform(shape, 1 if bits is None else bits), bits, is_pinned=False
            )
        if node.head == CARRIED:
            if _is_index(type_):
                later = operands[1] if operands[1:] else self.written.get(index, operands[0])
                return Traits(scope, axes.either(operands[0].axes, later.axes), is_carried=True)
            # Its next value is not known yet. A matrix of floats that is carried beside a dot is a dot's sum.
            held = result_tile(index, shape, self.machine) if self._has_dot else ()
            return Traits(scope, axes.unknown(shape), tiles=held, is_carried=True)
        if node.head in (FINAL, BRANCH) and _is_index(type_):
            along = axes.either(operands[-2].axes, operands[-1].axes)
            return Traits(scope, along, tiles=operands[1].tiles if node.head == FINAL else ())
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
            sides = operands[:: -1 if node.head == "arith.muli" and operands[0].constant == 1 else 1]
            divisor = sides[1].constant if len(sides) > 1 else None
            along = axes.axes_of(node, shape, [each.axes for each in sides], divisor)
        found: dict[int, Tile] = {}
        for each, before in zip(operands, shapes, strict=True) if tiles.is_regular(shape) else ():
            for tile in tiles.moved(each.tiles, node, before, shape) if each.tiles else ():
                found.setdefault(tile.origin, tile)
        largest = sorted(found.values(), key=lambda tile: (-len(tile.places), tile.is_loaded))
        is_view = node.head in _REARRANGING and not any(each.computed for each in operands)
        is_one = node.head in _RESIZES and operands[0].constant == 1 and element_of(types[0] or I1) != I1
        constant = operands[0].constant if is_one or node.head in _SAME_NUMBERS else None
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

    def _site(self, index: int, type_: Type, scope: Scope, node: Node, sources: Sequence[Traits]) -> Traits:
        value, op, shape = self.graph.terms.values[node.integer(0)], self.op_at(node), shape_of(type_)
        sources = sources or [self.written.get(each, self.nothing) for each in self._sources.get(index, ())]
        if op and sources:
            return replace(sources[0], scope=scope, axes=_hinted(op, sources[0].axes, type_))
        if not shape:
            multiple = max(self._multiples.get(value, 1) // pointee_bytes(type_), 1)
            if sources:
                multiple = gcd(*(each.axes[0].divisibility for each in sources))
            along = axes.uniform((), multiple)
            return Traits(scope, _hinted(op, along, type_) if op else along)
        if (op and "load" not in op.name) or not tiles.is_regular(shape):
            return Traits(scope, axes.unknown(shape))
        # An argument, or a load through a descriptor, lies by rows unless its layout says otherwise.
        order = parse_layout(layout_of(value.type)).dims("order")
        order = order if sorted(order) == list(range(len(shape))) else tuple(reversed(range(len(shape))))
        run, bits = shape[order[0]], bits_of(type_)
        vector = min(run, widest(type_, self.machine.threads))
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


def pointee_bytes(type_: Type) -> int:
    element = element_of(type_)
    return max(bits_of(element.pointee) // 8, 1) if isinstance(element, Pointer) else 1


def _hinted(op: Op, along: Axes, type_: Type) -> Axes:
    """With what `tl.max_contiguous`, `tl.max_constancy` and `tl.multiple_of` say."""
    for name in Axis._fields:
        numbers = [int(n) for n in re.findall(r"\d+", (op.get(f"tt.{name}") or "").partition(":")[0])]
        unit = pointee_bytes(type_) if name == "divisibility" else 1
        if numbers:
            numbers *= len(along)
            along = tuple(
                a._replace(**{name: max(n // unit, 1)}) for a, n in zip(along, numbers, strict=False)
            )
    return along
