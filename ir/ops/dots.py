"""The matrix products, and the decoding of their fp4 operands."""

from collections.abc import Sequence
from typing import Any

from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops.entry import AXIS, TO, Field, Kind, Laid, PureOp, X, named, switch
from egg_triton.ir.ops.operands import FLOATS, NOTHING

FORMATS = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16")
"""What a scaled dot's operands may hold."""
_FORMATS = " ".join(FORMATS)
STORED_AS = {
    "e2m1": ("i8",),
    "e4m3": ("f8E4M3FN", "i8"),
    "e5m2": ("f8E5M2", "i8"),
    "bf16": ("bf16", "i16"),
    "fp16": ("f16", "i16"),
}
SCALES = frozenset({"i8", "f8E4M3FN", NOTHING})


def holds_format(element: str, format_: str) -> bool:
    return element in STORED_AS.get(format_, ())


def _unpacked(shape: Dims, format_: str, axis: int) -> Dims:
    return tuple(size << (format_ == "e2m1" and at == axis) for at, size in enumerate(shape, -len(shape)))


def factors(a: Dims, b: Dims, fields: Sequence[Any]) -> tuple[Dims, Dims] | None:
    """The shapes of a dot's operands once they are unpacked, if they can be multiplied."""
    if len(fields) > 2:
        a_format, b_format, a_packing, b_packing, _ = fields
        if ("mn", False) in ((a_packing, a_format == "e2m1"), (b_packing, b_format == "e2m1")):
            return None
        a, b = (
            _unpacked(a, a_format, -1 - (a_packing != "k")),
            _unpacked(b, b_format, -1 - (b_packing == "k")),
        )
    return (a, b) if len(a) == len(b) in (2, 3) and (*a[:-2], a[-1]) == b[:-1] else None


def _fits(a: Dims, b: Dims, c: Dims, *rest: Any) -> bool:
    """`rest` has a scaled dot's scales, each of which covers its rows in groups, and then the fields."""
    scales, fields = (rest[:2], rest[2:]) if len(rest) > 2 else ((None, None), rest)
    if not (pair := factors(a, b, fields)) or (*pair[0][:-1], pair[1][-1]) != c:
        return False
    rows = zip(scales, (c[:-1], (*c[:-2], c[-1])), strict=True)
    return all(s is None or (s and s[:-1] == each and pair[0][-1] % s[-1] == 0) for s, each in rows)


def _takes(a: str, b: str, c: str, *_: Any) -> bool:
    sums = ("i32",) if a == "i8" else ("f64",) if a == "f64" else ("f32", "f16")[: 1 + (a == "f16")]
    return c in sums and (a == b or a[:2] == b[:2] == "f8") and a in ("i8", *FLOATS)


def _takes_scaled(a: str, b: str, c: str, a_scale: str, b_scale: str, *fields: Any) -> bool:
    return all(map(holds_format, (a, b), fields)) and c == "f32" and {a_scale, b_scale} <= SCALES


OPS = [
    PureOp(
        "tt.dot", ("a", "b", "c"),
        (
            named("precision", "inputPrecision", "tf32 tf32x3 ieee bf16x3 bf16x6"),
            Field("imprecise", Kind.I32, "maxNumImpreciseAcc"),
        ),
        "c.shape", "c.element", "dot", elementwise=False, laid=Laid.FOR_DOT, takes=_takes, fits=_fits,
    ),
    PureOp(
        "tt.dot_scaled", ("a", "b", "c", "a-scale", "b-scale"),
        (
            named("a-format", "a_elem_type", _FORMATS),
            named("b-format", "b_elem_type", _FORMATS),
            switch("a-packing", "lhs_k_pack", "mn", "k"),
            switch("b-packing", "rhs_k_pack", "mn", "k"),
            switch("math", "fastMath", "strict", "fast"),
        ),
        "c.shape", "c.element", "dot_scaled", elementwise=False, laid=Laid.AS_ACCUMULATOR,
        takes=_takes_scaled, fits=_fits,
    ),
    PureOp(
        "ttg.fp4_to_fp", X, (AXIS, TO), "(vec-set x.shape axis (* 2 (vec-get x.shape axis)))", "element",
        "fp4_to_fp", elementwise=False, laid=Laid.DOUBLED,
        takes=lambda x, axis, to: x == "i8" and to in ("bf16", "f16"),
    ),
]  # fmt: skip
