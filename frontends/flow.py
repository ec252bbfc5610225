"""Which values each value of a module is made from."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator

from egg_triton.frontends.signatures import is_address
from egg_triton.ir.liveness import BOUNDS, FOR, IF, WHILE, slots
from egg_triton.ir.nodes import Module, Op, Value

LOADS = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather")
STORES = ("tt.store", "tt.descriptor_store", "tt.descriptor_scatter")
ATOMICS = ("tt.atomic_rmw", "tt.atomic_cas", "tt.atomic_load", "tt.atomic_store", "tt.descriptor_reduce")
PASSES_ON = re.compile(
    r"(scf|cf|arith)\.\w+|tt\.(call|return|(un)?splat|addptr|advance|bitcast|broadcast|expand_dims|reshape|"
    r"trans|join|split|cat|make_tensor_ptr|make_tensor_descriptor)"
)
_SCALES = (
    "arith.muli",
    "arith.shli",
    "arith.remsi",
    "arith.remui",
    "arith.andi",
    "arith.cmpi",
    "arith.minsi",
)
_SUMS = ("tt.dot", "tt.dot_scaled", "tt.reduce", "tt.scan")


class Flow:
    """What each value is made from, through loops, branches and calls."""

    def __init__(self, module: Module) -> None:
        self._functions = {op.string("sym_name"): op for op in module.functions()}
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        self.fetched: dict[Value, Op] = {}
        """The values that come out of memory."""
        self.sums = {value for op in module.root.walk() if op.name in _SUMS for value in op.results}
        self.scaled = {value for op in module.root.walk() if op.name in _SCALES for value in op.results}
        self.made: set[Value] = set()
        """The pointers that come from no parameter."""
        for op in module.root.walk():
            if not PASSES_ON.fullmatch(op.name):
                self.made.update(filter(is_address, op.results))
            if op.name in (*LOADS, *ATOMICS):
                self.fetched |= dict.fromkeys(op.results, op)
            for values, sources in self._edges(op):
                for value in values:
                    self._sources[value] += sources

    def _edges(self, op: Op) -> Iterator[tuple[Iterable[Value], Iterable[Value]]]:
        if op.name == FOR:
            yield op.regions[0][0].arguments[:1], op.operands[:BOUNDS]
        if op.name == IF:
            yield op.results, op.operands
        if op.name in (FOR, IF):
            yield from ((slot.defines, slot.needs) for slot in slots(op))
        elif op.name == WHILE:
            before, after = op.blocks()
            for argument, *sources in zip(before.arguments, op.operands, after.ops[-1].operands, strict=True):
                yield [argument], sources
            for *values, source in zip(op.results, after.arguments, before.ops[-1].operands[1:], strict=True):
                yield values, [source]
        elif op.name == "tt.call" and (
            callee := self._functions.get((op.get("callee") or "")[1:].strip('"'))
        ):
            for argument, operand in zip(callee.regions[0][0].arguments, op.operands, strict=True):
                yield [argument], [operand]
            yield op.results, [v for end in callee.walk() if end.name == "tt.return" for v in end.operands]
        else:
            inner = [argument for block in (*op.blocks(), *op.successors) for argument in block.arguments]
            yield [*op.results, *inner], op.operands

    def slice(
        self, roots: Iterable[Value], enters: Callable[[Value], bool] = bool, stops_at: Container[Value] = ()
    ) -> set[Value]:
        """The backward slice of `roots`, through the values that `enters` accepts."""
        found: set[Value] = set()
        pending = list(roots)
        while pending:
            if (value := pending.pop()) not in found and enters(value):
                found.add(value)
                pending += [] if value in stops_at else self._sources[value]
        return found

    def reach(self, source: Value, stops_at: Container[Value] = ()) -> set[Value]:
        """The forward slice of a value, without those of `stops_at` and what only they lead to."""
        users: dict[Value, list[Value]] = defaultdict(list)
        for value, sources in self._sources.items():
            for each in sources:
                users[each].append(value)
        found, pending = {source}, [source]
        while pending:
            pending += (new := [x for x in users[pending.pop()] if x not in found and x not in stops_at])
            found.update(new)
        return found
