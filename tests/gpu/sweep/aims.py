"""Kernels for the rules that a random draw seldom meets. The sweep starts with these, at random tiles."""


def _rows(result, first="scalar", second="", *, divides=False, late=False):
    fields = {"result": result, "first": first, "second": second, "divides": divides, "late": late}
    # With one row to a tile, a row's factor is a scalar.
    return "rows", fields | {"fast_math": True} | ({"bm": 16} if "row" in (first, second) else {})


def _f32_dot(a, b, precision, **others):
    return "plain", {"a": a, "b": b, "precision": precision, **others}


# A rule, a family, and the fields that its case or its program must have.
AIMS = [
    ("narrow-dot", *_f32_dot("bf16", "bf16", "tf32")),
    ("narrow-dot", *_f32_dot("fp16", "fp16", "tf32")),
    ("narrow-dot", *_f32_dot("bf16", "bf16", "tf32", bm=32)),
    ("ieee-as-tf32x3", *_f32_dot("f32", "f32", "ieee", max_error=5e-5)),
    ("bf16x6", *_f32_dot("f32", "f32", "tf32x3", max_error=5e-5)),
    ("unbatch-dot", "plain", {"batched": True, "a": "fp16"}),
    ("carry-reshaped", "plain", {"batched": True, "a": "bf16", "loop": "by-trip"}),
    ("total-in-dot", "plain", {"halved": True, "fast_math": True, "loop": "by-offset"}),
    ("narrow-split-dot", *_f32_dot("bf16", "bf16", "tf32x3")),
    ("split-lhs-only", *_f32_dot("f32", "fp16", "tf32x3")),
    ("split-rhs-only", *_f32_dot("bf16", "f32", "tf32x3")),
    ("split-bf16x3", *_f32_dot("f32", "f32", "bf16x3")),
    ("split-bf16x6", *_f32_dot("f32", "f32", "bf16x6")),
    ("lhs-in-two-parts", *_f32_dot("f32", "bf16", "bf16x3")),
    ("rhs-in-two-parts", *_f32_dot("bf16", "f32", "bf16x3")),
    ("lhs-in-three-parts", *_f32_dot("f32", "bf16", "bf16x6")),
    ("rhs-in-three-parts", *_f32_dot("bf16", "f32", "bf16x6")),
    ("deal-depth-as-held", "attention", {"element": "f32", "linear": True}),
    ("deal-depth-as-held", "attention", {"element": "e4m3", "linear": True}),
    ("unsigned-in-pairs", "quantized", {"b": "int4", "unsigned": True, "zeros": False}),
    ("unsigned-in-pairs", "quantized", {"b": "int4-in-words", "unsigned": True, "zeros": False}),
    ("multiply-constants", *_rows("gate", "constant", "constant")),
    ("multiply-splats", *_rows("norm", "scalar", "scalar")),
    ("multiply-splat-by-constant", *_rows("softmax", "scalar", "constant")),
    ("multiply-broadcasts", *_rows("norm", "row", "row")),
    ("multiply-broadcast-by-splat", *_rows("weights", "row", "scalar")),
    ("multiply-broadcast-by-constant", *_rows("gate", "row", "constant")),
    ("scale-after-row-sum", *_rows("product", "row", "scalar", late=True)),
    ("scale-after-vector-sum", *_rows("total")),
    ("scale-after-whole-sum", *_rows("total")),
    ("scale-after-max", *_rows("peaks", "constant")),
    ("scale-after-mask", *_rows("softmax", "constant")),
    ("subtract-after-loop", *_rows("difference")),
    ("scaled-sum-after-loop", *_rows("product", "scalar", "row", late=True)),
    ("scale-after-loop", *_rows("product", "row", "scalar", late=True)),
    ("reciprocal-of-constant", *_rows("gate", "constant", divides=True)),
    ("reciprocal-of-splat", *_rows("product", divides=True)),
    ("reciprocal-of-root", *_rows("norm")),
    ("negate-the-factor", *_rows("gate")),
    ("fold-into-row", *_rows("weights")),
    ("fold-into-whole-max", *_rows("weights", late=True)),
    ("unfold-after-loop", *_rows("peaks")),
    ("compare-folded", *_rows("peaks", late=True)),
]
