"""Element types by their MLIR names, and the tests of operands that entries of the table share."""

from collections.abc import Callable
from functools import cache
from typing import Any

from egg_triton.ir.constants import FLOAT_DTYPES
from egg_triton.ir.types import bits_of, parse_type

type Test = Callable[..., object]
"""It is given one thing for each operand, and then the op's fields."""

INTEGERS = ("i32", "i64", "i16", "i8", "i1")
WIDE_FLOATS = ("f32", "f16", "bf16", "f64")
FLOATS = (*WIDE_FLOATS, *(name for name in FLOAT_DTYPES if name not in WIDE_FLOATS))
POINTERS = tuple(f"!tt.ptr<{name}>" for name in ("f32", "i8", "f16", "i32", "i64"))
"""One for each size of pointee, and both kinds."""
NOTHING = "absent"
"""The element type of an optional operand that is not there, and of a store."""
NARROWER, AS_WIDE, WIDER = -1, 0, 1


@cache
def width(element: str) -> int:
    return bits_of(parse_type(element))


def is_pointer(element: str) -> bool:
    return element.startswith("!tt.ptr<")


def pointee(element: str) -> str:
    return element[len("!tt.ptr<") : -1].partition(",")[0]


def anything(*_: Any) -> bool:
    return True


def one_of(kinds: tuple[str, ...], count: int) -> Test:
    """That many operands, all of one type."""
    return lambda *given: given[0] in kinds and len({*given[:count]}) == 1


def converts(sources: tuple[str, ...], targets: tuple[str, ...], *changes: int) -> Test:
    """With no `changes`, the result may be of any width."""

    def test(x: str, to: str, *_: Any) -> bool:
        source, target = (POINTERS[0] if is_pointer(each) else each for each in (x, to))
        if source not in sources or target not in targets:
            return False
        return not changes or (width(to) > width(x)) - (width(to) < width(x)) in changes

    return test
