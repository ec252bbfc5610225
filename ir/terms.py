"""A function as terms, and as the e-graph that saturating them gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from egg_triton.ir.layouts import Dims
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import Type

type Literal = int | float | str | Dims

SITE, ABSENT, CARRIED, FINAL, BRANCH, START = "Site", "Absent", "Carried", "Final", "Branch", "Start"
BITS, NUMBER, APPROX, REFINED, RELOADED = "Bits", "Number", "Approx", "Refined", "Reloaded"
STORED, HOISTED, BOTH, CACHED = "Stored", "Hoisted", "Both", "Cached"
CACHE_HINTS = {
    "tt.load": ("ca", "cg", "evict_first", "evict_last"),
    "tt.store": ("wb", "cg", "cs", "wt", "evict_first", "evict_last"),
}


@dataclass(frozen=True)
class Term:
    """A constructor or relation of the schema, applied to values and literals."""

    head: str
    arguments: tuple[Value | Literal, ...] = ()


@dataclass(frozen=True)
class Accumulation:
    """An MMA, the op that is handed its accumulator, and the stand-in value of its `Start` term."""

    mma: Op
    holder: Op
    start: Value


@dataclass
class Terms:
    function: Op
    values: list[Value] = field(default_factory=list)
    """Each value, at its site number. One with no definition is a result of the skeleton."""
    definitions: dict[Value, Term] = field(default_factory=dict)
    facts: list[Term] = field(default_factory=list)
    roots: list[Value] = field(default_factory=list)
    """What the skeleton needs, and what the input computes for no reason, which is not ours to drop."""
    unused: set[Value] = field(default_factory=set)
    floating: set[Op] = field(default_factory=set)
    """The pure ops, which extraction may replace."""
    structures: list[Op] = field(default_factory=list)
    """The loops, ifs, loads, stores and MMAs that terms name, at their numbers."""
    operands: dict[Value, tuple[Value, ...]] = field(default_factory=dict)
    """The children of a plain load's site, or a plain store's. They are needed only if that site is."""
    loads: set[Op] = field(default_factory=set)
    """The plain loads. Each keeps its place, and goes when nothing reads it any more."""
    loop_of: dict[Op, Op] = field(default_factory=dict)
    """For a plain load, the `scf.for` that it stands directly in."""
    stores: dict[Value, Op] = field(default_factory=dict)
    """The plain stores, each by a value that stands for its effect."""
    accumulations: list[Accumulation] = field(default_factory=list)

    def stand_ins(self) -> dict[Value, Op]:
        """The op behind each value that the IR has no name for."""
        return {each.start: each.mma for each in self.accumulations} | self.stores


class Node(NamedTuple):
    """An e-node: its children are e-classes, by index."""

    head: str
    children: tuple[int, ...] = ()
    fields: tuple[Literal, ...] = ()

    @property
    def earlier(self) -> tuple[int, ...]:
        """The children that must be computed first: all but a carried value's `next`."""
        return self.children[:1] if self.head == CARRIED else self.children

    def integer(self, index: int) -> int:
        value = self.fields[index]
        assert isinstance(value, int)
        return value

    @property
    def bounds(self) -> tuple[float, float, float]:
        """An approximation's error, and the lowest and highest magnitudes that it holds for."""
        error, low, high = (value for value in self.fields if isinstance(value, float))
        return error, low, high

    def dims(self, index: int) -> Dims:
        value = self.fields[index]
        assert isinstance(value, tuple)
        return value


type Choice = dict[int, Node]
"""A program: the node that computes each e-class that it needs."""


@dataclass
class EClass:
    nodes: list[Node] = field(default_factory=list)
    type: Type | None = None
    """Without a layout. None for what has no value of its own, or was not typed within the budget."""
    values: list[Value] = field(default_factory=list)
    """The input's values that are in this class."""


@dataclass
class EGraph:
    terms: Terms
    classes: list[EClass]
    class_of: dict[Value, int]
    written: dict[Value, Node]
    """The node that the input computes each value with."""
    built_by: dict[tuple[int, Node], list[str]]
    """The rules that put a node in a class."""
    bypassed_by: dict[tuple[int, Node], list[str]]
    """The rules that showed a node equal to a value that was there already."""
    introduced_by: dict[int, str]
    """For a new e-class that only one rule's rewrite of the input leads to, that rule."""
    iterations: int = 0
    matches: dict[str, int] = field(default_factory=dict)
    stopped: str = ""
    """The budget that ended saturation early, if one did."""

    @property
    def size(self) -> int:
        return sum(len(e_class.nodes) for e_class in self.classes)

    @cached_property
    def roots(self) -> list[int]:
        return list(dict.fromkeys(self.class_of[value] for value in self.terms.roots))

    @cached_property
    def originals(self) -> set[tuple[int, Node]]:
        """The nodes that the input has, each with its e-class."""
        return {(self.class_of[value], node) for value, node in self.written.items()}
