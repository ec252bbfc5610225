"""What an entry of the table of ops says, and the parts that entries share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from egg_triton.ir.ops.functions import Array, Function
from egg_triton.ir.ops.operands import Test, anything

TRAITS = {
    "elementwise": "each element of its result comes from that element of each operand",
    "integer": "it is elementwise, and takes and gives only integers or pointers",
    "float": "it is elementwise, and takes only floats",
    "cast": "it converts its operand to another element type",
    "commutative": "its two operands may be swapped",
    "view": "each element of its result is an element of its one operand",
    "spreading": "a view that adds axes or fills them: tt.splat, tt.expand_dims and tt.broadcast",
    "rearranging": "a view that keeps each element once: tt.trans and tt.reshape",
}


class Kind(Enum):
    """Where a term's field lives in the op."""

    I32 = auto()
    TEXT = auto()
    DIMS = auto()
    BITS = auto()
    COMBINER = auto()
    REGION = auto()
    RESULT_INDEX = auto()
    RESULT_ELEMENT = auto()
    RESULT_SHAPE = auto()
    RESULT_LAYOUT = auto()


class Laid(Enum):
    """How a new op's operands and result get their layouts in TTGIR."""

    ALIKE = auto()
    """Its tensors share one layout."""
    ANYHOW = auto()
    """It can make its result in any layout."""
    AS_NAMED = auto()
    """A field names the result's layout."""
    AS_LAST_OPERAND = auto()
    AS_ACCUMULATOR = auto()
    FOR_DOT = auto()
    BLOCKED = auto()
    RESPREAD = auto()
    """Operand and result are both dealt out in row-major order."""
    TRANSPOSED = auto()
    SWIZZLE_TRANSPOSED = auto()
    EXPANDED = auto()
    SLICED = auto()
    JOINED = auto()
    SPLIT = auto()
    DOUBLED = auto()


@dataclass(frozen=True)
class Field:
    """A part of a term that is not an operand. With `choices` it is a name, which stands for that text."""

    name: str
    kind: Kind
    key: str = ""
    choices: tuple[tuple[str, str], ...] = ()

    @property
    def sort(self) -> str:
        if self.kind in (Kind.DIMS, Kind.RESULT_SHAPE):
            return "Dims"
        is_number = self.kind in (Kind.I32, Kind.BITS, Kind.RESULT_INDEX)
        return "i64" if is_number else "String"


@dataclass(frozen=True)
class PureOp:
    """One term constructor: operands first, then fields.

    `shape` and `element` are egglog expressions over the fields and, for an operand `x`, `x.shape` and
    `x.element`; an empty `element` gives each result that of its own operand. `cost` names an entry of a
    target's `[costs]`, or is empty for an op that is free.
    """

    term: str
    operands: tuple[str, ...]
    fields: tuple[Field, ...] = ()
    shape: str = "x.shape"
    element: str = "x.element"
    cost: str = "alu"
    elementwise: bool = True
    traps: bool = False
    results: int = 1
    fixed: tuple[tuple[str, str], ...] = ()
    """Properties that must have this text for the op to be this term."""
    laid: Laid = Laid.ALIKE
    meaning: Function | None = None
    """None for an op that its fields or the interpreter's state decide, such as a comparison or a dot."""
    moves: Callable[..., Array] | None = None
    """The meaning of an op that only moves elements, from its operands as arrays and then its fields."""
    takes: Test = anything
    """Whether it accepts operands of these element types."""
    fits: Test | None = None
    """The same for their shapes. By default they must all be equal."""
    tags: str = ""
    """Those of `TRAITS` that no other part of the entry implies."""

    @property
    def traits(self) -> set[str]:
        implied = {
            "elementwise": self.elementwise and self.operands and not self.fixed,
            "commutative": self.meaning and self.meaning.commutes,
            "view": "spreading" in self.tags or "rearranging" in self.tags,
        }
        return {*self.tags.split(), *(trait for trait, holds in implied.items() if holds)}

    @property
    def name(self) -> str:
        """The op's MLIR name. An op may have several terms, such as `name/2` for two operands."""
        return self.term.partition("/")[0]


X, XY, XYZ = ("x",), ("x", "y"), ("x", "y", "z")
TO = Field("element", Kind.RESULT_ELEMENT)
SHAPE = Field("shape", Kind.RESULT_SHAPE)
LAYOUT = Field("layout", Kind.RESULT_LAYOUT)
INDEX = Field("index", Kind.RESULT_INDEX)
AXIS = Field("axis", Kind.I32, "axis")
ORDER = Field("order", Kind.DIMS, "order")
SCALAR = "(vec-empty)"


def named(name: str, key: str, choices: str, width: str = "i32") -> Field:
    return Field(name, Kind.TEXT, key, tuple((c, f"{i} : {width}") for i, c in enumerate(choices.split())))


def switch(name: str, key: str, off: str, on: str) -> Field:
    return Field(name, Kind.TEXT, key, ((off, "false"), (on, "true")))


def family(model: PureOp, **meanings: Function | None) -> list[PureOp]:
    """Ops that differ from a model, whose term is their dialect, only in name and meaning."""
    return [replace(model, term=f"{model.term}.{name}", meaning=each) for name, each in meanings.items()]


def cast(term: str, takes: Test, meaning: Function | None, cost: str, tags: str = "") -> PureOp:
    return PureOp(
        term, X, (TO,), element="element", cost=cost, meaning=meaning, takes=takes, tags=f"cast {tags}"
    )


def shaping(
    term: str, operands: tuple[str, ...], *fields: Field, shape: str, laid: Laid, cost: str = "", **more: Any
) -> PureOp:
    return PureOp(term, operands, fields, shape, cost=cost, elementwise=False, laid=laid, **more)
