"""Which operands each op accepts, and the type that it then gives. Element types are their MLIR names."""

import math
import re
from collections.abc import Sequence
from functools import cache

from egg_triton.ir.constants import FLOAT_DTYPES
from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import Literal
from egg_triton.ir.types import bits_of, parse_type

INTEGERS = ("i32", "i64", "i16", "i8", "i1")
WIDE_FLOATS = ("f32", "f16", "bf16", "f64")
FLOATS = (*WIDE_FLOATS, *(name for name in FLOAT_DTYPES if name not in WIDE_FLOATS))
POINTERS = tuple(f"!tt.ptr<{name}>" for name in ("f32", "i8", "f16", "i32", "i64"))
"""One for each size of pointee, and both kinds."""
ELEMENTS = (*INTEGERS, *FLOATS, *POINTERS)
NOTHING = "absent"
"""The element type of an optional operand that is not there, and of a store."""
SCALES = frozenset({"i8", "f8E4M3FN", NOTHING})
LOAD, STORE = "tt.load", "tt.store"
ASM, CALL = "tt.elementwise_inline_asm", "tt.extern_elementwise"

_ON_INTEGERS = re.compile(r"arith\.(\w+i|mul[su]i_extended)|math\.(absi|ctlz|cttz|ctpop|ipowi)|tt\.mulhiui")
_CASTS = {
    "arith.extsi": (INTEGERS, INTEGERS, {1}),
    "arith.extui": (INTEGERS, INTEGERS, {1}),
    "arith.trunci": (INTEGERS, INTEGERS, {-1}),
    "arith.extf": (WIDE_FLOATS, WIDE_FLOATS, {1}),
    "arith.truncf": (WIDE_FLOATS, WIDE_FLOATS, {-1}),
    "arith.sitofp": (INTEGERS, WIDE_FLOATS, {-1, 0, 1}),
    "arith.uitofp": (INTEGERS, WIDE_FLOATS, {-1, 0, 1}),
    "arith.fptosi": (WIDE_FLOATS, INTEGERS, {-1, 0, 1}),
    "arith.fptoui": (WIDE_FLOATS, INTEGERS, {-1, 0, 1}),
    "arith.bitcast": ((*INTEGERS, *FLOATS), (*INTEGERS, *FLOATS), {0}),
    "tt.fp_to_fp": (FLOATS, FLOATS, {-1, 1}),
    "tt.ptr_to_int": (POINTERS, ("i64",), {0}),
    "tt.int_to_ptr": (("i64",), POINTERS, {0}),
}
"""From which types, to which, and whether the result may be narrower, as wide, or wider."""
_STORED_AS = {
    "e2m1": ("i8",),
    "e4m3": ("f8E4M3FN", "i8"),
    "e5m2": ("f8E5M2", "i8"),
    "bf16": ("bf16", "i16"),
    "fp16": ("f16", "i16"),
}


class IllTypedError(Exception):
    """No op takes these operands."""


class WrongElementError(IllTypedError):
    """No op takes operands of these element types, whatever their shapes."""


class UnmodelledError(Exception):
    """The prover has no model of something, which the message names."""


@cache
def width(element: str) -> int:
    return bits_of(parse_type(element))


def is_pointer(element: str) -> bool:
    return element.startswith("!tt.ptr<")


def pointee(element: str) -> str:
    return element[len("!tt.ptr<") : -1].partition(",")[0]


def takes_one_type(head: str) -> bool:
    return head.startswith(("arith.", "math.")) and head not in ("arith.select", "math.fpowi")


def holds_format(element: str, format_: Literal) -> bool:
    return element in _STORED_AS.get(str(format_), ())


def float_of(format_: str) -> str:
    """The float type that holds a scaled dot's format."""
    return _STORED_AS[format_][0]


@cache
def element_type(head: str, operands: tuple[str, ...], fields: tuple[Literal, ...]) -> str:
    if (element := _element(head, operands, fields)) is None:
        raise WrongElementError(f"{head} of {', '.join(operands)}" + "".join(f" to {x}" for x in fields[:1]))
    return element


def _element(head: str, operands: tuple[str, ...], fields: tuple[Literal, ...]) -> str | None:
    def given(holds: bool, element: Literal) -> str | None:
        return str(element) if holds else None

    x, alike = (*operands, "")[0], len(set(operands)) == 1
    if head.startswith("tt.reduce/"):
        raise UnmodelledError("a reduction whose region is more than one op")
    match head.partition("/")[0], operands, fields:
        case "tt.load", (p, mask, other), _:
            return given(
                is_pointer(p) and mask in ("i1", NOTHING) and other in (pointee(p), NOTHING), pointee(p)
            )
        case "tt.store", (p, value, mask), _:
            return given(is_pointer(p) and value == pointee(p) and mask in ("i1", NOTHING), NOTHING)
        case "tt.dot_scaled", (a, b, c, *scales), (a_format, b_format, *_):
            fits = holds_format(a, a_format) and holds_format(b, b_format)
            return given(fits and c == "f32" and SCALES.issuperset(scales), c)
        case _ if NOTHING in operands:
            return None
        case "arith.constant", _, (_, element, _):
            return given(element in (*INTEGERS, *FLOATS), element)
        case "tt.make_range" | "tt.get_program_id" | "tt.get_num_programs", _, _:
            return "i32"
        case "arith.select", (condition, x, y), _:
            return given(condition == "i1" and x == y, x)
        case "arith.cmpi", _, _:
            return given(alike and x in INTEGERS, "i1")
        case "arith.cmpf" | "math.isfinite" | "math.isinf" | "math.isnan" | "math.isnormal", _, _:
            return given(alike and x in WIDE_FLOATS, "i1")
        case "tt.addptr", (p, offset), _:
            return given(is_pointer(p) and offset in INTEGERS, p)
        case "tt.bitcast", _, (str(to),):
            return given(is_pointer(x) == is_pointer(to) and width(x) == width(to), to)
        case "tt.fp_to_fp", _, (str(to), rounding) if (rounding == "exact") != (width(to) > width(x)):
            return None
        case name, _, (str(to), *_) if name in _CASTS:
            sources, targets, changes = _CASTS[name]
            change = (width(to) > width(x)) - (width(to) < width(x))
            x, kind = (POINTERS[0] if is_pointer(each) else each for each in (x, to))
            return given(x in sources and kind in targets and change in changes, to)
        case "arith.index_cast" | "arith.index_castui", _, _:
            raise UnmodelledError("the type index")
        case "tt.elementwise_inline_asm" | "tt.extern_elementwise", _, _:
            return str(fields[-1])
        case "tt.reduce" | "tt.scan", _, (_, str(combiner), *_):
            return given(_element(combiner, (x, x), ()) == x, x)
        case "tt.gather", (_, at), _:
            return given(at in INTEGERS[:-1], x)
        case "tt.histogram", _, _:
            return given(x in INTEGERS[:-1], "i32")
        case "tt.dot", (a, b, c), _:
            sums = ("i32",) if a == "i8" else ("f64",) if a == "f64" else ("f32", "f16")[: 1 + (a == "f16")]
            return given(c in sums and (a == b or a[:2] == b[:2] == "f8") and a in ("i8", *FLOATS), c)
        case "ttg.fp4_to_fp", _, (_, to):
            return given(x == "i8" and to in ("bf16", "f16"), to)
        case "math.fpowi", (_, power), _:
            return given(x in WIDE_FLOATS and power in INTEGERS, x)
        case _ if not TERM_OPS[head].elementwise:
            return given(alike, x)
    return given(alike and x in (INTEGERS if _ON_INTEGERS.fullmatch(head) else WIDE_FLOATS), x)


def shape_type(head: str, operands: Sequence[Dims | None], fields: Sequence[Literal]) -> Dims:
    """An operand that is not there has no shape."""
    shape = _shape(head, operands, fields)
    if shape is None or not all(size > 0 for size in shape):
        shapes = ", ".join("x".join(map(str, each)) or "a scalar" for each in operands if each is not None)
        raise IllTypedError(f"{head} of {shapes}" + "".join(f" with {x}" for x in fields[:1]))
    return shape


def unpacked(shape: Dims, format_: Literal, axis: int) -> Dims:
    return _with(shape, axis % len(shape), 2 * shape[axis]) if format_ == "e2m1" else shape


def _with(shape: Dims, axis: int, *sizes: int) -> Dims:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _factors(a: Dims, b: Dims, fields: Sequence[Literal]) -> tuple[Dims, Dims]:
    """The shapes of a dot's operands, once they are unpacked."""
    if len(a) == len(b) in (2, 3) and len(fields) > 2:
        a_format, b_format, a_packing, b_packing, _ = fields
        if ("mn", False) in ((a_packing, a_format == "e2m1"), (b_packing, b_format == "e2m1")):
            raise IllTypedError("a scaled dot that packs another format than e2m1")
        a, b = unpacked(a, a_format, -1 - (a_packing != "k")), unpacked(b, b_format, -1 - (b_packing == "k"))
    if not (len(a) == len(b) in (2, 3) and (*a[:-2], a[-1]) == b[:-1]):
        raise IllTypedError(f"a dot of {a} and {b}")
    return a, b


def product_shape(a: Dims, b: Dims, fields: Sequence[Literal]) -> Dims:
    a, b = _factors(a, b, fields)
    return (*a[:-1], b[-1])


def _shape(head: str, operands: Sequence[Dims | None], fields: Sequence[Literal]) -> Dims | None:
    def given(holds: object, shape: Dims) -> Dims | None:
        return shape if holds else None

    present = [each for each in operands if each is not None]
    x = present[0] if present else ()
    match head.partition("/")[0], operands, fields:
        case "arith.constant", _, (_, _, tuple(shape)):
            return shape
        case "tt.make_range", _, (int(start), int(end)):
            return (end - start,)
        case "arith.select", (condition, tuple(y), z), _:
            return given(y == z and condition in ((), y), y)
        case "tt.splat", _, (tuple(shape),):
            return given(not x and shape, shape)
        case "tt.unsplat", _, _:
            return given(x and math.prod(x) == 1, ())
        case "tt.broadcast", _, (tuple(shape),):
            return given(len(x) == len(shape) > 0 and all(map(lambda a, b: a in (1, b), x, shape)), shape)
        case "tt.reshape", _, (tuple(shape),):
            return given(x and shape and math.prod(x) == math.prod(shape), shape)
        case "tt.histogram", _, (tuple(shape),):
            return given(len(x) == len(shape) == 1, shape)
        case "tt.expand_dims", _, (int(axis),):
            return given(x and 0 <= axis <= len(x), (*x[:axis], 1, *x[axis:]))
        case "tt.trans" | "ttg.memdesc_trans", _, (tuple(order),):
            return tuple(x[axis] for axis in order) if x and sorted(order) == [*range(len(x))] else None
        case "tt.join", (_, y), _:
            return given(x == y, (*x, 2))
        case "tt.split", _, (index,):
            return given(x[-1:] == (2,) and index in (0, 1), x[:-1])
        case "tt.reduce" | "tt.scan" | "tt.gather" | "ttg.fp4_to_fp", _, (int(axis), *_) if (
            not 0 <= axis < len(x)
        ):
            return None
        case "tt.reduce", _, (int(axis), _):
            return _with(x, axis)
        case "tt.gather", (_, tuple(at)), (int(axis),):
            return given(len(at) == len(x) and _with(at, axis) == _with(x, axis), at)
        case "ttg.fp4_to_fp", _, (int(axis), _):
            return unpacked(x, "e2m1", axis)
        case "tt.dot", (tuple(a), tuple(b), tuple(c)), _:
            return given(product_shape(a, b, fields) == c, c)
        case "tt.dot_scaled", (tuple(a), tuple(b), tuple(c), *scales), _:
            depth = _factors(a, b, fields)[0][-1]
            rows = (c[:-1], (*c[:-2], *c[-1:]))
            covered = all(
                s is None or (s and s[:-1] == r and depth % s[-1] == 0)
                for s, r in zip(scales, rows, strict=True)
            )
            return given(product_shape(a, b, fields) == c and covered, c)
        case _ if head.startswith("ttg."):
            return given(x and len(set(present)) == 1, x)
    return given(len(set(present)) <= 1, x)
