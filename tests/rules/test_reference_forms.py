"""A forced rule set gives the form of Triton's own pass, but for the faults that it mends."""

import re
from collections import Counter

import pytest
from corpus import KERNEL_IR, case, kernel_ir, lit_modules
from stock import needs_reference, stock

from egg_triton import optimize
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.types import element_of, shape_of

pytestmark = needs_reference
_TRANSPARENT = ("ttg.convert_layout", "tt.splat", "arith.constant")


def ops(text):
    return list(read_module(text).root.walk())


def dataflow(text):
    """Each dot as a tree down to what it is computed from, without layouts or constants' types."""
    everything = ops(text)
    definer = {value: op for op in everything for value in op.results}

    def tree(value):
        op = definer.get(value)
        if op is None or op.name == "tt.load" or op.regions:
            return f"input{shape_of(value.type)}{element_of(value.type)}"
        if op.name in _TRANSPARENT:
            return tree(op.operands[0]) if op.operands else "constant"
        return f"{op.name}({', '.join(map(tree, op.operands))})"

    return [[tree(value) for value in op.operands] for op in everything if op.name == "tt.dot"]


def census(text):
    return Counter(op.name for op in ops(text) if op.name not in _TRANSPARENT)


def tf32x3_inputs():
    own = [path.read_text() for path in sorted(KERNEL_IR.glob("*f32_dot_tc.mlir"))]
    return own + lit_modules("tf32x3-matmul.mlir")


@pytest.mark.parametrize("text", tf32x3_inputs(), ids=range(len(tf32x3_inputs())))
def test_tf32x3_differs_only_in_dropping_infinite_corrections_too(text):
    ours, theirs = optimize(text, rules="tf32x3", force="tf32x3").text, stock(text, "f32_dot_tc", True)
    dots = text.count("inputPrecision = tf32x3")
    assert census(ours) == census(theirs) + Counter({"math.absf": dots})
    # Up to the first mend, the dots are the same trees.
    assert dataflow(ours)[:2] == dataflow(theirs)[:2]
    assert dataflow(ours)[2][:2] == dataflow(theirs)[2][:2]


def scaled_inputs():
    own = [path.read_text() for path in sorted(KERNEL_IR.glob("mx*.sm[89]0.accelerate_matmul.mlir"))]
    upstream = [each for each in lit_modules("accelerate-matmul.mlir") if "tt.dot_scaled" in each]
    return own + [each for each in upstream if '"cuda:90"' in each and "CTAOrder" not in each]


@pytest.mark.parametrize("text", scaled_inputs(), ids=range(len(scaled_inputs())))
def test_scaled_dot_differs_only_in_byte_zero_and_the_rhs_scales_axis(text):
    ours = optimize(text, "sm90", rules="scaled-dot", force="scaled-dot").text
    theirs = stock(re.sub(r'"cuda:\d+"', '"cuda:75"', text), "accelerate_matmul")
    dots = [op for op in ops(text) if op.name == "tt.dot_scaled"]
    scales = sum(len(op.operands) - 3 for op in dots)
    # Triton broadcasts an rhs scale and its mask along a last axis and transposes each; rank 3 asserts.
    detours = sum(len(op.segments()[4]) * (1 + (op.get("fastMath") == "false")) for op in dots)
    # With no tensor cores it then widens each dot's operands, which is no part of the decomposition.
    theirs_alone = Counter({"tt.trans": detours, "arith.extf": 2 * len(dots)})
    assert census(ours) + theirs_alone == census(theirs) + Counter({"arith.maxui": scales})


def flagged(text):
    """The functions in which an MMA has a flag that is not just true."""
    names = set()
    for function in read_module(text).functions():
        true = {op.result for op in function.walk() if op.properties.get("value") == "true"}
        for op in function.walk():
            if op.name == "ttng.warp_group_dot" and set(op.operands[3:]) - true:
                names.add(function.string("sym_name"))
    return names


def test_accumulator_init_flags_the_functions_that_upstream_does():
    for text in lit_modules("accumulator-init.mlir") or pytest.skip("upstream's tests are absent"):
        ours = flagged(optimize(text, force="accumulator-init").text)
        assert ours == flagged(stock(text, "optimize_accumulator_init"))
        assert len(ours) == 13


def test_sm90_takes_the_flag_only_where_the_loop_clears():
    assert flagged(optimize(kernel_ir("persistent_reset_after.sm90.optimize_accumulator_init.mlir")).text)
    plain = kernel_ir("matmul_f16.sm90.optimize_accumulator_init.mlir")
    assert not flagged(optimize(plain).text)
    assert flagged(optimize(plain, force="accumulator-init").text)


def test_sm90_keeps_the_zeros_where_a_flag_would_spill():
    text = kernel_ir("persistent_reset_after.sm90.optimize_accumulator_init.mlir")
    larger = text.replace("128", "256").replace("swizzlingByteWidth = 256", "swizzlingByteWidth = 128")
    assert flagged(optimize(larger, force="accumulator-init").text)
    assert not flagged(optimize(larger).text)


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_shared_operand_gives_upstreams_three_results(target):
    modules = lit_modules("amd-optimize-dot-operands.mlir") or pytest.skip("upstream's tests are absent")
    shared, *refused = (optimize(text, target, force="shared-operand").text for text in modules)
    assert "swizzled_shared<{vec = 8, perPhase = 2, maxPhase = 8, order = [0, 1]}>" in shared
    buffered = "ttg.local_load(ttg.local_alloc(input(64, 16)f16))"
    assert [rhs for _, rhs, _ in dataflow(shared)] == [buffered, f"tt.trans({buffered})"]
    assert census(shared)["ttg.local_alloc"] == 1
    assert ["local_alloc" in text for text in refused] == [False, False]


def test_shared_operand_fires_on_attention_backward():
    result = optimize(kernel_ir("attention_bwd.gfx942.optimize_dot_operands.mlir"), force="shared-operand")
    assert "share-buffer" in result.rules_used
    assert census(result.text)["ttg.local_alloc"] == 2


def test_e5m2_never_goes_straight_to_bf16():
    """On an H100, Triton's conversion makes 65536 of infinity."""
    text = case("scaled_fp8_as_bytes").replace("= e4m3", "= e5m2")
    for force in ("scaled-dot", "convert-fp8", ()):
        conversions = [op for op in ops(optimize(text, "sm90", force=force).text) if op.name == "tt.fp_to_fp"]
        assert {str(element_of(op.result.type)) for op in conversions} == {"f16"}


def test_a_forced_set_keeps_its_form_however_cheap_another_is(tmp_path):
    (path := tmp_path / "flipping.toml").write_text('base = "sm90"\n[costs]\nrhs_computed = 5')
    text = kernel_ir("attention_fwd_tf32x3.sm90.f32_dot_tc.mlir")
    assert "transpose-tf32x3" in optimize(text, path, rules="tf32x3").rules_used
    forced = optimize(text, path, rules="tf32x3", force="tf32x3")
    assert forced.rules_used == ["round-by-ptx", "split-tf32x3", "zero-non-finite"]
