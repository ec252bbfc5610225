"""The matrix products, and the decoding of their fp4 operands."""

from egg_triton.ir.ops.entry import AXIS, TO, Field, Kind, Laid, PureOp, X, named, switch

FORMATS = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16")
"""What a scaled dot's operands may hold."""
_FORMATS = " ".join(FORMATS)

OPS = [
    PureOp(
        "tt.dot", ("a", "b", "c"),
        (
            named("precision", "inputPrecision", "tf32 tf32x3 ieee bf16x3 bf16x6"),
            Field("imprecise", Kind.I32, "maxNumImpreciseAcc"),
        ),
        "c.shape", "c.element", "dot", elementwise=False, laid=Laid.FOR_DOT,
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
    ),
    PureOp(
        "ttg.fp4_to_fp", X, (AXIS, TO), "(vec-set x.shape axis (* 2 (vec-get x.shape axis)))", "element",
        "fp4_to_fp", elementwise=False, laid=Laid.DOUBLED,
    ),
]  # fmt: skip
