"""Everyday kernels under the plug-in. benchmarks/compile_matrix.py has every kernel on every target."""

import numpy as np
import pytest
import triton
from plugged import (
    GFX942,
    GFX950,
    SM80,
    SM90,
    SM100,
    cleared_after,
    isolated,  # noqa: F401
    needs_plugin,
    rules_of,
    source_of,
)

import egg_triton
from egg_triton.backend.resource_usage import resource_usage_of
from egg_triton.extract.targets.chips import triton_version

import kernels  # isort: skip

pytestmark = needs_plugin
SMALL = {"BM": 64, "BN": 64, "BK": 64}


def both(source, target, **options):
    stock = triton.compile(source, target, options)
    with egg_triton.enable(strict=True):
        return stock, triton.compile(source, target, options)


@pytest.mark.parametrize(
    ("name", "target", "tile", "rule"),
    [
        ("mxfp4_bf16", SM80, SMALL, "decompose-scaled-dot"),
        ("matmul_tf32x3", GFX950, {"BM": 32, "BN": 32}, "tf32x3-as-ieee"),
        ("persistent_reset_before", SM90, SMALL, "use-accumulator-flag"),
    ],
)
def test_a_kernel_compiles_through_its_rules(name, target, tile, rule):
    with egg_triton.enable(strict=True):
        kernel = triton.compile(kernels.source(name, **tile), target)
    assert rule in rules_of(kernel)
    assert resource_usage_of(kernel).loop_matrix_instructions > 0


@pytest.mark.parametrize(
    ("name", "target", "tile"),
    [
        ("layer_norm", SM100, {}),
        ("attention_bwd", GFX942, {"BN": 64}),
        ("matmul_f16", SM80, SMALL),
        ("matmul_f16", SM90, SMALL),
    ],
)
def test_a_kernel_that_no_rule_changes_has_stocks_assembly(name, target, tile):
    stock, ours = both(kernels.source(name, **tile), target)
    form = "ptx" if target.backend == "cuda" else "amdgcn"
    assert rules_of(ours) == []
    assert ours.asm[form] == stock.asm[form]


@pytest.mark.parametrize("name", ["mxfp4_bf16", "mxfp8_mxfp8"])
def test_a_scaled_dot_that_gfx950_runs_well_is_not_lowered(name):
    with egg_triton.enable(strict=True):
        assert "decompose-scaled-dot" not in rules_of(triton.compile(kernels.source(name, **SMALL), GFX950))


@pytest.mark.parametrize("name", ["mxfp8_mxfp8", "mxfp4_mxfp4"])
def test_a_microscaled_pair_compiles_for_gfx942_whether_or_not_stock_can(name):
    with egg_triton.enable(strict=True):
        kernel = triton.compile(kernels.source(name, **SMALL), GFX942)
    assert ("decompose-scaled-dot" in rules_of(kernel)) == (triton_version() < (3, 9))
    assert resource_usage_of(kernel).loop_matrix_instructions > 0


@pytest.mark.parametrize(
    ("name", "tile", "rule_set", "rule"),
    [
        ("mxfp4_bf16", SMALL, "scaled-dot", "decompose-scaled-dot"),
        ("attention_bwd", {}, "shared-operand", "share-buffer"),
    ],
)
def test_what_is_left_to_amds_back_end_can_be_forced(name, tile, rule_set, rule):
    with egg_triton.enable(force=rule_set, strict=True):
        assert rule in rules_of(triton.compile(kernels.source(name, **tile), GFX942))


def test_our_accumulator_init_does_as_well_as_tritons_on_sm100():
    stock, ours = both(kernels.source("matmul_f16", **SMALL), SM100)
    assert "use-accumulator-flag" in rules_of(ours)
    assert resource_usage_of(ours) == resource_usage_of(stock)


def test_a_clear_that_the_loops_result_sees_is_kept_on_sm100():
    source = source_of(cleared_after, ["*fp16", "*fp16", "*fp32", "i32", "i32"])
    stock, ours = both(source, SM100, num_stages=1)

    def stored(kernel, steps):
        ones, result = np.ones((steps, 64, 64), np.float16), np.full((64, 64), np.nan, np.float32)
        egg_triton.interpret(kernel.asm["ttgir"], [ones, ones, result, steps, 2])
        return set(result.flat)

    assert "use-accumulator-flag" in rules_of(ours)
    assert [stored(ours, steps) for steps in range(5)] == [{0}, {64}, {0}, {64}, {0}]
    assert stored(stock, 2) == {128}


def test_no_mma_reads_registers_across_a_back_edge():
    with egg_triton.enable(strict=True):
        binary = triton.compile(kernels.source("mxfp4_bf16", BM=128, BN=128, BK=64), SM90, {"num_warps": 8})
    lines = binary.asm["ttgir"].splitlines()
    last = lines[next(at for at, line in enumerate(lines) if "scf.yield" in line) - 1]
    assert "warp_group_dot_wait" in last and "pendings = 0" in last
