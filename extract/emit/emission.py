"""Write a choice as a function: a copy of the input in which only what was chosen otherwise is replaced."""

from dataclasses import dataclass

from egg_triton.extract.emit.assignment import Threads, UnplaceableError
from egg_triton.extract.emit.building import Builder, Request
from egg_triton.extract.emit.pruning import prune
from egg_triton.extract.emit.scopes import Places
from egg_triton.ir import mma
from egg_triton.ir.liveness import FOR, IF
from egg_triton.ir.nodes import Op, Value, clone
from egg_triton.ir.terms import ABSENT, CARRIED, FINAL, SITE, Accumulation, Choice, EGraph, Node
from egg_triton.ir.types import layout_of


@dataclass(frozen=True)
class Emitted:
    function: Op | None
    """None if a carried value could not be finished. Otherwise it is correct, even with failures."""
    replaced: list[Value]
    """The input's values that are now computed another way."""
    failed: set[tuple[int, Node]]
    """New nodes that could not be placed; the input's op stands in for each."""
    is_too_deep: bool = False
    """Whether a chain of new nodes was too long to build, which is the fault of none of them."""


def emit(graph: EGraph, choice: Choice, threads: Threads) -> Emitted:
    loaded = {op.result for op in graph.terms.loads}
    stale = [
        value
        for value, node in graph.written.items()
        if (chosen := choice.get(graph.class_of[value], node)) != node
        and (node.head != SITE or chosen.head != SITE or (value in loaded and chosen.fields < node.fields))
    ]
    if not stale:
        return Emitted(graph.terms.function, [], set())
    return _Emitter(graph, choice, threads).run(stale)


class _Emitter:
    def __init__(self, graph: EGraph, choice: Choice, threads: Threads) -> None:
        self.graph, self.choice = graph, choice
        self.function = clone(graph.terms.function)
        self.ops = dict(zip(graph.terms.function.walk(), self.function.walk(), strict=True))
        self.values: dict[Value, Value] = {}
        self.owner: dict[Value, Op] = {}
        for old, new in self.ops.items():
            self.values.update(zip(old.defined(), new.defined(), strict=True))
            self.owner.update(dict.fromkeys(old.defined(), old))
        self.places = Places(self.function)
        self.structures = [self.ops[op] for op in graph.terms.structures]
        self.builder = Builder(graph, choice, self.places, self.structures, threads)
        self.renamed: dict[Value, Value] = {}
        self.stores: dict[Op, None] = {}
        self.dropped: set[Op] = set()

    def run(self, stale: list[Value]) -> Emitted:
        self._offer_what_stays(set(stale))
        starts = {site.start: site for site in self.graph.terms.accumulations}
        replaced: list[Value] = []
        failed: set[tuple[int, Node]] = set()
        for value in stale:
            try:
                if value in starts:
                    self._restart(starts[value])
                elif value in self.graph.terms.stores:
                    self._store_again(value)
                elif value not in self.values or not self._replace(value):
                    continue
                replaced.append(value)
            except UnplaceableError as error:
                failed |= {error.blame} if error.blame else set()
                if value in self.values:
                    self.builder.available[self.graph.class_of[value]].append(self.values[value])
        try:
            self.builder.finish_loops()
        except UnplaceableError as error:
            return Emitted(None, [], failed | ({error.blame} if error.blame else set()))
        self._tidy()
        return Emitted(self.function, replaced, failed, self.builder.went_too_deep)

    def _offer_what_stays(self, stale: set[Value]) -> None:
        for op in self.graph.terms.floating:
            self.builder.note_conversion(self.ops[op])
        for value, node in self.graph.written.items():
            if value in self.values and value not in stale:
                self.builder.available[self.graph.class_of[value]].append(self.values[value])
            if node.head == CARRIED:
                loop = self.owner[value]
                result = loop.results[loop.regions[0][0].arguments.index(value) - 1]
                if stale.isdisjoint((value, result)):
                    self.builder.slots[node.integer(0), *node.children] = (
                        self.values[value],
                        self.values[result],
                    )

    def _replace(self, value: Value) -> bool:
        """False if the choice comes to the same op, as it does for a conversion that is still needed."""
        old, twin = self.owner[value], self.values[value]
        point = self.places.defined[twin]
        # Inside a region that may be isolated, what the old op read is all that is known to be in reach.
        for operand in old.operands if self.graph.written[value].head not in (CARRIED, FINAL) else ():
            if operand in self.values and not self.places.dominates(self.values[operand], point):
                alias = Value(operand.type)
                self.places.defined[alias], self.renamed[alias] = point, self.values[operand]
                self.builder.available[self.graph.class_of[operand]].append(alias)
        e_class, layout = self.graph.class_of[value], layout_of(value.type)
        request = Request(point, self.ops[old])
        if old.name == "ttg.convert_layout" and old.operands[0] in self.values:
            near = self.builder.near(e_class, request, layout)
            if layout_of(near.type) != layout and near is self.values[old.operands[0]]:
                self.builder.available[e_class].append(twin)
                return False
        self.renamed[twin] = self.builder.exactly(e_class, request, layout)
        return True

    def _restart(self, site: Accumulation) -> None:
        """Hand an MMA the accumulator and the flag of its chosen `Start`."""
        chosen = self.choice[self.graph.class_of[site.start]]
        accumulator, flag = chosen.children
        op, holder = self.ops[site.mma], self.ops[site.holder]
        at = mma.ACCUMULATOR if holder is op else 0
        new_flag = self.builder.near(flag, Request(self.places.before[op], op), "")
        if self.choice[accumulator].head != ABSENT:
            request = Request(self.places.before[holder], holder)
            holder.operands[at] = self.builder.exactly(
                accumulator, request, layout_of(holder.operands[at].type)
            )
        elif holder is op:
            raise UnplaceableError
        else:
            holder.operands.clear()
        op.operands[mma.flag_index(op) : mma.flag_index(op) + 1] = [new_flag]

    def _store_again(self, effect: Value) -> None:
        """Put the stores of the effect's chosen node in place of its own. Two effects may share one."""
        e_class = self.graph.class_of[effect]
        try:
            self.stores |= dict.fromkeys(self.builder.stores(e_class))
        except UnplaceableError as error:
            error.blame = error.blame or (e_class, self.choice[e_class])
            raise
        self.dropped.add(self.ops[self.graph.terms.stores[effect]])

    def _tidy(self) -> None:
        def current(value: Value) -> Value:
            while value in self.renamed:
                value = self.renamed[value]
            return value

        for store in self.stores:
            self.places.insert(store, self.builder.homes[store])
        self.places.commit()
        for block in (block for op in self.function.walk() for block in op.blocks()) if self.dropped else ():
            block.ops = [op for op in block.ops if op not in self.dropped]
        for op in self.function.walk():
            op.operands = [current(value) for value in op.operands]
        terms = self.graph.terms
        floating = {self.ops[op] for op in terms.floating | terms.loads} | self.builder.new_ops
        kept = [current(self.values[value]) for value in terms.unused]
        prune(self.function, floating, {op for op in self.structures if op.name in (FOR, IF)}, kept)
