"""--fast-math: never unasked, taken where it pays, and safe for the ways that kernels mask scores."""

import numpy as np
import pytest
import triton
import triton.language as tl
from plugged import SM90, isolated, needs_plugin, rules_of, source_of  # noqa: F401

import egg_triton
from egg_triton.driver.settings import resolve

FAST = {rule.name for s in resolve().rule_sets for rule in s.rules if rule.exactness == "fast-math"}


@triton.jit
def log_sum_exp(X, Keep, Out, n, scale, MASK: tl.constexpr, KNOWN: tl.constexpr):
    top, total = tl.full((4,), MASK, tl.float32), tl.zeros((4,), tl.float32)
    for start in range(0, n, 256):
        at = tl.arange(0, 4)[:, None] * n + start + tl.arange(0, 256)[None, :]
        score = tl.where(tl.load(Keep + at) > 0, tl.load(X + at) * (0.3 if KNOWN else scale), MASK)
        higher = tl.maximum(top, tl.max(score, 1))
        level = tl.where(higher > float("-inf"), higher, 0.0)
        total = total * tl.exp(top - level) + tl.sum(tl.exp(score - level[:, None]), 1)
        top = higher
    tl.store(Out + tl.arange(0, 4), top)
    tl.store(Out + 4 + tl.arange(0, 4), total)


@triton.jit
def matrix_vector(W, X, Out, n):
    acc = tl.zeros((16,), tl.float32)
    for start in range(0, n, 128):
        at = start + tl.arange(0, 128)
        acc += tl.sum(tl.load(W + tl.arange(0, 16)[:, None] * n + at[None, :]) * tl.load(X + at)[None, :], 1)
    tl.store(Out + tl.arange(0, 16), acc)


def scores(mask, known=False):
    return source_of(log_sum_exp, ["*fp32", "*fp32", "*fp32", "i32", "fp32"], MASK=mask, KNOWN=known)


@pytest.mark.parametrize(
    ("mask", "known", "folds"),
    [(-np.inf, False, True), (-np.inf, True, True), (-1e30, False, True), (-3.4e38, False, False)],
)
def test_masked_rows_and_negative_scales_keep_their_softmax(mask, known, folds):
    text = triton.compile(scores(mask, known), SM90).asm["ttir"]
    fast = egg_triton.optimize(text, "sm90", "fast-math", ["exp-as-exp2", "fold-exponent"], fast_math=True)
    assert "math.exp " not in fast.text and ("fold-into-carried" in fast.rules_used) == folds
    rng = np.random.default_rng(0)
    x, keep = rng.normal(0, 20, (4, 768)).astype(np.float32), rng.normal(size=(4, 768)).astype(np.float32)
    keep[0], keep[1, :512] = -1, -1
    for scale in (0.125, -2.0, 0.0):
        before, after = np.zeros((2, 8), np.float32)
        egg_triton.interpret(text, [x, keep, before, 768, scale])
        egg_triton.interpret(fast.text, [x, keep, after, 768, scale])
        np.testing.assert_allclose(after, before, rtol=2e-5, equal_nan=False)


@needs_plugin
@pytest.mark.parametrize(
    ("source", "rule"),
    [
        (scores(-np.inf), "fold-into-scale"),
        (source_of(matrix_vector, ["*fp32"] * 3 + ["i32"]), "sum-after-loop"),
    ],
    ids=["softmax", "matrix-vector"],
)
def test_the_costs_take_it_in_a_compile_but_only_on_request(source, rule):
    with egg_triton.enable(strict=True):
        assert FAST.isdisjoint(rules_of(triton.compile(source, SM90)))
    with egg_triton.enable(fast_math=True, strict=True):
        assert rule in rules_of(triton.compile(source, SM90))


def test_naming_it_without_the_flag_changes_nothing_and_says_why():
    text = "tt.func @f(%x: f32) -> f32 { %y = math.exp %x : f32  tt.return %y : f32 }"
    for options in ({"rules": "fast-math"}, {"force": "fast-math"}, {"force": "exp-as-exp2"}):
        result = egg_triton.optimize(text, max_error=1.0, **options)
        assert not result.rules_used and any("only with --fast-math" in note for note in result.notes)


def test_every_rewrite_of_the_set_is_behind_the_flag():
    assert resolve(rules="fast-math").named_sets[0].is_fast_math
