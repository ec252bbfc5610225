"""Modules, ops, blocks and values. They compare by identity, as MLIR's do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from egg_triton.ir.syntax import unquote
from egg_triton.ir.types import Type

FUNCTIONS = ("tt.func", "func.func")


@dataclass(eq=False, slots=True)
class Value:
    """An op's result or a block's argument. Only arguments have a location of their own."""

    type: Type
    name: str = ""
    location: str = ""


@dataclass(eq=False, slots=True)
class Block:
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)


type Region = list[Block]


@dataclass(eq=False, slots=True)
class Op:
    """One operation. Properties and attributes are MLIR text; a unit attribute has the empty value."""

    name: str
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    location: str = ""
    line: int = 0
    """The line of the input text that holds the op, or 0."""
    copied_from: Op | None = field(default=None, repr=False)

    @property
    def origin(self) -> Op:
        """The op of the input that this one is, or is a copy of."""
        return self.copied_from or self

    def defined(self) -> list[Value]:
        """Its results, and the arguments of its blocks."""
        return [*self.results, *(argument for block in self.blocks() for argument in block.arguments)]

    @property
    def result(self) -> Value:
        return self.results[0]

    def get(self, key: str) -> str | None:
        """A property or attribute, as text."""
        return self.properties.get(key, self.attributes.get(key))

    def integer(self, key: str, default: int = 0) -> int:
        found = re.match(r"-?\d+", self.get(key) or "")
        return int(found.group()) if found else default

    def integers(self, key: str) -> tuple[int, ...]:
        """The entries of an `array<i32: 1, 0>`."""
        return tuple(int(entry) for entry in re.findall(r"-?\d+", (self.get(key) or "").partition(":")[2]))

    def string(self, key: str) -> str:
        return unquote(self.get(key) or '""')

    def segments(self) -> list[list[Value]]:
        """The operands, grouped as `operandSegmentSizes` says."""
        operands = iter(self.operands)
        return [[next(operands) for _ in range(size)] for size in self.integers("operandSegmentSizes")]

    def blocks(self) -> Iterator[Block]:
        return (block for region in self.regions for block in region)

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in the order of the text."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            if op.regions:
                pending.extend(reversed([inner for block in op.blocks() for inner in block.ops]))


@dataclass(eq=False, slots=True)
class Module:
    root: Op
    source: str = "<input>"
    """The name that messages give the input."""
    location_aliases: dict[str, str] = field(default_factory=dict)
    has_locations: bool = True
    """Whether the input had locations. If not, they only carry the values' names, and are not printed."""
    verified: bool = True
    """False when the module holds ops of a dialect that the installed Triton does not have."""

    def functions(self) -> list[Op]:
        return [op for op in self.root.walk() if op.name in FUNCTIONS and op.regions and op.regions[0]]

    def place(self, op: Op) -> str:
        """Where an op is, for a message."""
        return f"{self.source}:{op.line}" if op.line else self.source

    def copy(self) -> Module:
        return replace(self, root=clone(self.root), location_aliases=dict(self.location_aliases))


def clone(root: Op) -> Op:
    """A deep copy of an op. Values defined outside it are shared."""
    values: dict[Value, Value] = {}
    blocks: dict[Block, Block] = {}

    def fresh(old: list[Value]) -> list[Value]:
        new = [Value(value.type, value.name, value.location) for value in old]
        values.update(zip(old, new, strict=True))
        return new

    def copy(op: Op) -> Op:
        for block in op.blocks():
            blocks[block] = Block(fresh(block.arguments), [copy(inner) for inner in block.ops])
        regions = [[blocks[block] for block in region] for region in op.regions]
        return Op(
            op.name, op.operands, fresh(op.results), dict(op.properties), dict(op.attributes),
            regions, op.successors, op.location, op.line, op.origin,
        )  # fmt: skip

    copied = copy(root)
    for op in copied.walk():
        op.operands = [values.get(value, value) for value in op.operands]
        op.successors = [blocks.get(block, block) for block in op.successors]
    return copied
