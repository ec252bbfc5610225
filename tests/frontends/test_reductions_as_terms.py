"""Reductions with no axis, or over several tensors, are terms that rules match and build."""

import pytest
import triton
import triton.language as tl
from plugged import SM80, isolated, source_of  # noqa: F401

import egg_triton

DOUBLED = "(arith.mulf x (Number 2.0 _))"
RULES = f"""
(rewrite (tt.reduce (tt.reshape/unordered {DOUBLED} flat) 0 "arith.maxnumf")
         (Twice (tt.reduce (tt.reshape/unordered x flat) 0 "arith.maxnumf"))
         :name "no-axis")
(constructor Twice (Value) Value)
(rewrite (Twice x) (arith.addf x x) :name "twice")
(rewrite (tt.reduce/2 {DOUBLED} at axis region index) (tt.reduce/2 x at axis region index)
         :when ((= index 1)) :name "two-tensors")
(rewrite (tt.reduce/3 (math.absf (math.absf x)) y z axis region index)
         (tt.reduce/3 (math.absf x) y z axis region index)
         :name "three-tensors")
"""


@triton.jit
def peak(X, Y):
    tl.store(Y, tl.max(tl.load(X + tl.arange(0, 4)[:, None] * 64 + tl.arange(0, 64)[None, :]) * 2.0))


@triton.jit
def peak_index(X, Y):
    tl.store(Y, tl.argmax(tl.load(X + tl.arange(0, 256)) * 2.0, 0).to(tl.float32))


@triton.jit
def with_constants(x0, y0, z0, x1, y1, z1):
    return tl.maximum(tl.maximum(x0, x1), 0.25), tl.minimum(y0, y1), tl.maximum(z0, z1)


@triton.jit
def three(X, Y):
    x = tl.load(X + tl.arange(0, 256))
    a, b, c = tl.reduce((tl.abs(tl.abs(x)), x, x), 0, with_constants)
    tl.store(Y, a + b + c)


@pytest.mark.parametrize(
    ("kernel", "rule"), [(peak, "no-axis"), (peak_index, "two-tensors"), (three, "three-tensors")]
)
def test_a_rule_rebuilds_the_reduction_as_one_op_with_the_same_values(kernel, rule, tmp_path):
    (path := tmp_path / "mine.egg").write_text(RULES)
    text = triton.compile(source_of(kernel, ["*fp32", "*fp32"]), SM80).asm["ttir"]
    result = egg_triton.optimize(text, rules="none", rule_files=[path], force=rule)
    assert rule in result.rules_used and result.text.count('"tt.reduce"') == 1
    assert egg_triton.check(text, result.text, assume_range=(1e-20, 1e20), effort=0.2)


@pytest.mark.parametrize(
    "region", ["", "(arith.addf a0 b0)", "(arith.addf a0 c0) a1", "(tt.load a0) a1", "(("]
)
def test_a_region_that_is_not_one_expression_for_each_tensor_is_never_written(region, tmp_path):
    (path := tmp_path / "mine.egg").write_text(
        f'(rewrite (tt.reduce/2 x y axis region index) (tt.reduce/2 x y axis "{region}" index))'
    )
    text = triton.compile(source_of(peak_index, ["*fp32", "*fp32"]), SM80).asm["ttir"]
    assert egg_triton.optimize(text, rules="none", rule_files=[path], force="mine").rules_used == []
