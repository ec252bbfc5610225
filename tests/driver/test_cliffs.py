"""Cliffs that the kernel itself tests for: the fast version is right where it runs, and so is the other."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from fuzz.drafts import Choices
from fuzz.grammar import kernel_of
from fuzz.machines import Interpreter, stage_of
from fuzz.trials import trial
from hypothesis import given
from hypothesis import strategies as st
from plugged import needs_plugin
from properties import costly

import egg_triton

pytestmark = needs_plugin
LARGEST = 2**31 - 1


def optimised(kernel, signature, **options):
    """Its TTIR, and what `optimize` makes of that. A type with a colon is a multiple of 16."""
    types = dict(zip(kernel.arg_names, signature.split(), strict=True))
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(types.values()) if kind[-1] == ":"}
    source = triton.compiler.ASTSource(
        kernel, {k: kind.rstrip(":") for k, kind in types.items()}, {}, aligned
    )
    text = stage_of(source, "sm90", {}, "ttir")[0]
    return text, egg_triton.optimize(text, "sm90", **options)


def agree(before, after, arguments, program=0):
    results = []
    for text in (before, after.text):
        own = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
        egg_triton.interpret(text, own, (program + 1,), programs=[(program,)])
        results.append([each.tobytes() for each in own if isinstance(each, np.ndarray)])
    return results[0] == results[1]


def whole_numbers(count, dtype=np.float16):
    return np.random.default_rng(0).integers(-9, 10, count).astype(dtype)


@triton.jit
def copied(X, Y, STARTS, step, n):
    j = tl.arange(0, 1024)
    i = tl.program_id(0) * 1024 + j
    tl.store(Y + j, tl.load(X + tl.load(STARTS) + j * step, i < n, 0.0))


@triton.jit
def taken_apart(Y, inner, outer):
    j = tl.arange(0, 1024)
    i = tl.program_id(0) * 1024 + j
    tl.store(Y + j, i % inner)
    tl.store(Y + 1024 + j, i // inner % outer)


@triton.jit
def summed(X, Y, start, n):
    total = tl.full([1024], 2.0, tl.float32)
    for s in range(0, n, 1024):
        i = s + tl.arange(0, 1024)
        total += tl.load(X + start + i, i < n, 0.0).to(tl.float32)
    tl.store(Y, tl.sum(total))


@triton.jit
def doubled(X, Y, start, n):
    for s in range(0, n, 1024):
        i = s + tl.arange(0, 1024)
        tl.store(Y + start + i, tl.load(X + start + i, i < n) * 2, i < n)


@pytest.fixture(scope="module")
def results():
    return {
        "copied": optimised(copied, "*fp16: *fp16: *i32: i64 i32"),
        "taken_apart": optimised(taken_apart, "*i64: i64 i64"),
        "summed": optimised(summed, "*fp16: *fp32: i32 i32"),
        "doubled": optimised(doubled, "*fp16: *fp16: i32 i32"),
    }


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("copied", {"wish-multiple", "wish-unit-stride", "wish-whole-tile"}),
        ("taken_apart", {"wish-32-bits", "divide-by-multiplying", "remainder-by-multiplying"}),
        ("summed", {"peel-row"}),
        ("doubled", {"peel-row"}),
    ],
)
def test_a_cliff_gets_a_fast_version_once(results, name, rules):
    result = results[name][1]
    assert rules <= set(result.rules_used) and result.cost_after < 0.85 * result.cost_before
    assert egg_triton.optimize(result.text, "sm90").text.count("scf.if") == result.text.count("scf.if") == 1


@costly(40)
@given(
    st.sampled_from([0, 8, 16, 4, 1]),
    st.sampled_from([1, 1, 2, 0]),
    st.sampled_from([0, 1, 2**21 - 1, 2**21]),
    st.sampled_from([-1, 0, 1, 1023, 1024, 1025, 2047, 2048, LARGEST]),
)
def test_both_versions_of_an_access_are_right(results, start, step, program, n):
    arguments = [whole_numbers(4096), whole_numbers(1024), np.int32([start]), step, n]
    assert agree(*results["copied"], arguments, program)


DIVISORS = st.sampled_from([1, 2, 3, 7, 729, 2**16 + 1, 2**30, LARGEST - 127, LARGEST, 2**32 + 1, -3])


@costly(60)
@given(DIVISORS | st.integers(1, LARGEST), DIVISORS, st.sampled_from([0, 5, 2**20 - 1, 2**20, 2**21]))
def test_both_versions_of_a_division_are_right(results, inner, outer, program):
    assert agree(*results["taken_apart"], [np.zeros(2048, np.int64), inner, outer], program)


@costly(40)
@given(st.integers(0, 16), st.integers(-1, 20) | st.integers(1015, 1035) | st.just(3001))
def test_a_peeled_row_touches_only_its_own_elements(results, start, n):
    """The interpreter refuses an access past the end of an array."""
    row = whole_numbers(start + max(n, 1))
    assert agree(*results["summed"], [row, np.zeros(1, np.float32), start, n])
    assert agree(*results["doubled"], [row, -row, start, n])


@triton.jit
def walked(X, Y, n, HOW: tl.constexpr):
    total, lane = tl.zeros([1024], tl.float32), tl.arange(0, 1024)
    for s in range(0, n, 1024):
        x = tl.load(X + 3 + s + lane, s + lane < n, 1.0 if HOW == "padded with ones" else 0.0).to(tl.float32)
        x = x * lane if HOW == "weighted by lane" else x * s if HOW == "weighted by trip" else x
        total = total * 0.5 + x if HOW == "fading" else total + x
    if HOW == "kept by lane":
        tl.store(Y + lane, total)
    else:
        tl.store(Y, tl.max(total) if HOW == "greatest lane" else tl.sum(total))


@pytest.mark.parametrize(
    "how",
    [
        "plain",
        "padded with ones",
        "weighted by lane",
        "weighted by trip",
        "fading",
        "kept by lane",
        "greatest lane",
    ],
)
def test_a_row_is_peeled_only_if_its_lanes_and_trips_are_alike(how):
    aligned = {(at,): [["tt.divisibility", 16]] for at in (0, 1)}
    types = {"X": "*fp16", "Y": "*fp32", "n": "i32", "HOW": "constexpr"}
    text = stage_of(triton.compiler.ASTSource(walked, types, {"HOW": how}, aligned), "sm90", {}, "ttir")[0]
    assert ("peel-row" in egg_triton.optimize(text, "sm90", force="peel-row").rules_used) == (how == "plain")


def test_a_load_that_stays_narrow_keeps_its_lanes_on_neighbouring_addresses(results, tmp_path):
    (path := tmp_path / "kernel.ttir").write_text(results["doubled"][1].text)
    ttgir = stage_of(str(path), "sm90", {}, "ttgir")[0]
    layouts = dict(re.findall(r"(#\w+) = #ttg.blocked<{sizePerThread = \[([\d, ]+)\]", ttgir))
    loads = re.findall(r"tt.load .*tensor<([\dx]*1024)x!tt.ptr<f16>, (#\w+)>", ttgir)
    assert sorted((shape, layouts[name]) for shape, name in loads) == [("1024", "8"), ("1x1024", "1, 1")]


@triton.jit
def cleared(X, Y):
    j = tl.arange(0, 512)
    tl.store(Y + j, tl.load(X + 2 * j) + tl.load(X + 2 * j + 1))
    tl.store(X + 2 * j, 0)


@triton.jit
def swapped(X, Y):
    j = tl.arange(0, 512)
    even, odd = tl.load(X + 2 * j), tl.load(X + 2 * j + 1)
    tl.store(X + 2 * j, odd)
    tl.store(X + 2 * j + 1, even)


@pytest.mark.parametrize(("kernel", "barriers"), [(cleared, 1), (swapped, 0)], ids=["cleared", "swapped"])
def test_a_store_waits_for_other_threads_loads_unless_it_needs_their_values(kernel, barriers):
    result = optimised(kernel, "*i32: *i32:", force="merge-loaded-pairs")[1]
    assert "merge-loaded-pairs" in result.rules_used and result.text.count(".barrier") == barriers


@triton.jit
def wrapped(X, Y, first, n):
    j = tl.arange(0, 1024)
    tl.store(Y + j, tl.load(X + 4096 + (first * 1024 + j) % n))


def test_a_remainder_is_taken_for_consecutive_only_behind_a_test_of_its_sign():
    """Triton's belief is wrong for negative numbers, and stock never acts on it here."""
    result = optimised(wrapped, "*fp16: *fp16: i32 i32")[1]
    assert {"wish-multiple", "wish-32-bits"} <= set(result.rules_used)
    fast, other = result.text.split("} else {")
    assert "arith.maxsi" in fast and "tt.contiguity" not in fast and "tt.contiguity = dense<1>" in other


def test_pricing_ends_although_a_loop_breaks_what_is_wished_of_its_pointers():
    own = {
        "family": "quantized",
        "m": 32,
        "n": 32,
        "k": 32,
        "n.edge": "wrapped",
        "n.short by": 4,
        "n.size": "constant",
    }
    own |= {
        "loop.short by": 8,
        "dot 0.b.packing": "signed bytes",
        "dot 0.b.group": 32,
        "dot 0.b.scaling": "narrow",
    }
    own |= {"dot 0.b.scales.order": "columns", "dot 0.b.scales.style": "pointers"}
    kernel = kernel_of(Choices(None, {f"0.{key}": x for key, x in own.items()} | {"route": "launch"}))
    assert trial(kernel, Interpreter("sm90")).verdict in ("right", "unchanged")


def test_nothing_is_wished_of_a_value_that_only_the_terms_have():
    own = {
        "family": "quantized",
        "loop.promise": "multiple",
        "loop.hints": "loop_unroll_factor=2",
        "decoded side": 0,
    }
    own |= {"dot 0.a.group is an argument": True, "dot 0.a.scaling": "narrow"}
    kernel = kernel_of(Choices(None, {f"0.{key}": x for key, x in own.items()} | {"route": "launch"}))
    assert trial(kernel, Interpreter("sm90")).verdict in ("right", "unchanged")
