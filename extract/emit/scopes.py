"""Places in a function where new ops can go, and which values can be seen from each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from egg_triton.ir.liveness import FOR
from egg_triton.ir.nodes import Block, Op, Region, Value


@dataclass(eq=False)
class Scope:
    block: Block
    owner: Op
    outer: Point | None
    """Where it sees out from. None in a region that may be isolated from what is around it."""
    own_warps: bool
    """Whether it may run on other warps than the module says."""
    inserted: dict[int, list[Op]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class Point:
    """The gap before the op at `index`."""

    scope: Scope
    index: int

    def outwards(self) -> Iterator[Point]:
        point: Point | None = self
        while point:
            yield point
            point = point.scope.outer

    @property
    def after(self) -> Point:
        return Point(self.scope, self.index + 1)


def _dominators(region: Region) -> dict[Block, Block | None]:
    """For each block, an earlier one on every path to it. That is the entry, if a later block leads to it."""
    position = {block: index for index, block in enumerate(region)}
    sources: dict[Block, set[Block]] = defaultdict(set)
    for block in region:
        for successor in block.ops[-1].successors if block.ops else ():
            sources[successor].add(block)
    found: dict[Block, Block | None] = dict.fromkeys(region[:1])
    for block in region[1:]:
        paths = sources[block] if sources[block] and sources[block] <= found.keys() else {region[0]}
        while len(paths) > 1:
            latest = max(paths, key=position.__getitem__)
            paths = paths - {latest} | {found[latest] or region[0]}
        (found[block],) = paths
    return found


class Places:
    def __init__(self, function: Op) -> None:
        self.scopes: dict[Block, Scope] = {}
        self.before: dict[Op, Point] = {}
        self.defined: dict[Value, Point] = {}
        for op in function.walk():
            at = self.before.get(op)
            own_warps = bool(at and at.scope.own_warps) or op.name == "ttg.warp_specialize.partitions"
            for region in op.regions:
                outer = at if op.name.startswith("scf.") else None
                for block, dominator in _dominators(region).items():
                    self._enter(Scope(block, op, self.end(dominator) if dominator else outer, own_warps))

    def _enter(self, scope: Scope) -> None:
        self.scopes[scope.block] = scope
        self.defined.update(dict.fromkeys(scope.block.arguments, Point(scope, 0)))
        for index, op in enumerate(scope.block.ops):
            self.before[op] = Point(scope, index)
            self.defined.update(dict.fromkeys(op.results, Point(scope, index + 1)))

    def end(self, block: Block) -> Point:
        """Just before the terminator."""
        return Point(self.scopes[block], len(block.ops) - 1)

    def dominates(self, value: Value, point: Point) -> bool:
        return self.reaches(self.defined[value], point)

    def reaches(self, home: Point, point: Point) -> bool:
        return any(at.scope is home.scope and at.index >= home.index for at in point.outwards())

    def hoisted(self, point: Point, operands: list[Value]) -> Point:
        """The point before the outermost loop that the operands are invariant in."""
        while point.scope.owner.name == FOR and (outer := point.scope.outer):
            if not all(self.dominates(operand, outer) for operand in operands):
                break
            point = outer
        return point

    def insert(self, op: Op, point: Point) -> None:
        point.scope.inserted[point.index].append(op)
        self.defined.update(dict.fromkeys(op.results, point))

    def commit(self) -> None:
        """Put the inserted ops into their blocks."""
        for scope in self.scopes.values():
            if scope.inserted:
                numbered = enumerate(scope.block.ops)
                scope.block.ops = [each for index, op in numbered for each in (*scope.inserted[index], op)]
