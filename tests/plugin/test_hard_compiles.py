"""Kernels and chips at the edges of what the plug-in handles. Each must compile, and be right."""

import multiprocessing
import re

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from corpus import ROOT
from drawn import Drawn
from plugged import isolated, needs_plugin, rules_of, source_of  # noqa: F401
from triton.backends.compiler import GPUTarget

import egg_triton
from egg_triton.backend.hazards import hazards_of
from egg_triton.extract.targets.chips import triton_version

pytestmark = needs_plugin
DATA = ROOT / "tests/data/compiles"


def source(name, **tile):
    import kernels

    return kernels.source(name, **tile)


def gpu(chip):
    if chip.startswith("sm"):
        return GPUTarget("cuda", int(chip[2:]), 32)
    return GPUTarget("hip", chip, 64 if chip.startswith("gfx9") else 32)


def ours(kernel, chip, options=None, **settings):
    with egg_triton.enable(strict=True, tuning="none", **settings):
        return triton.compile(kernel, gpu(chip), options)


@triton.jit
def one_scaled_dot(
    X, XS, W, WS, OUT, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, GROUP: tl.constexpr,
    FORMAT: tl.constexpr, ALONG_K: tl.constexpr,
):  # fmt: skip
    PACK: tl.constexpr = 2 if FORMAT == "e2m1" else 1
    ROWS: tl.constexpr = K // PACK if ALONG_K else K
    COLUMNS: tl.constexpr = N if ALONG_K else N // PACK
    m, n, groups = tl.arange(0, M)[:, None], tl.arange(0, N), tl.arange(0, K // GROUP)[None, :]
    x = tl.load(X + m * (K // PACK) + tl.arange(0, K // PACK)[None, :])
    w = tl.load(W + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :])
    xs, ws = tl.load(XS + m * (K // GROUP) + groups), tl.load(WS + n[:, None] * (K // GROUP) + groups)
    tl.store(OUT + m * N + n[None, :], tl.dot_scaled(x, xs, FORMAT, w, ws, FORMAT, rhs_k_pack=ALONG_K))


def scaled(m, n, k, form="e2m1", scale="u8", group=32, along_k=True):
    operand = ["*u8" if form == "e2m1" else "*fp8e4nv", f"*{scale}"]
    constants = {"M": m, "N": n, "K": k, "GROUP": group, "FORMAT": form, "ALONG_K": along_k}
    return source_of(one_scaled_dot, [*operand, *operand, "*fp32"], **constants)


def test_the_rules_apply_to_mxfp4_and_leave_no_race():
    kernel = ours(source("mxfp4_bf16", BK=64), "sm90", {"num_warps": 8})
    assert rules_of(kernel)
    assert not hazards_of(kernel)
    assert not any("waits after each" in note for note in kernel.metadata.egg_triton_notes)


def test_a_kernels_own_rounding_is_kept():
    text = (DATA / "own_rounding.mlir").read_text()
    assert egg_triton.check(text, egg_triton.optimize(text, target="sm90").text)


@pytest.mark.parametrize(("chip", "options"), [("gfx1100", {}), ("gfx90a", {"allow_flush_denorm": True})])
def test_no_subnormal_is_multiplied_where_that_flushes_it(chip, options):
    """A multiplication by 2^126 or 2^120 would turn fp4's 0.5 into 0. Forced, or stock would hide it."""
    kernel = ours(source("mxfp4_bf16", BM=32, BN=32, BK=64), chip, options, force="decompose-scaled-dot")
    flushing = "" if "float_denorm_mode_32 0" in kernel.asm["amdgcn"] else "v_dot2_bf16_bf16 .*"
    assert rules_of(kernel)
    assert not re.search(rf"{flushing}0x7[eb]80(0000)?\b", kernel.asm["amdgcn"])


def test_a_kernel_that_fits_as_stock_still_fits():
    kernel, options = source("mxfp4_bf16", BM=128, BN=64, BK=256), {"num_warps": 8}
    stock = triton.compile(kernel, gpu("gfx1201"), options)
    assert ours(kernel, "gfx1201", options).metadata.shared <= max(stock.metadata.shared, 65536)


def test_another_chips_costs_keep_this_chips_instructions():
    assert "block_scale" in ours(source("mxfp8_mxfp8"), "sm100", target="h100").asm["ptx"]


def test_scale_byte_zero_is_two_to_the_minus_127_where_a_dot_is_too_small_to_be_native():
    ones, out = np.ones(32 * 32, ml_dtypes.float8_e4m3fn), np.zeros(32 * 32, np.float32)
    arguments = [ones, np.zeros(32, np.uint8), ones.copy(), np.full(32, 254, np.uint8), out]
    egg_triton.interpret(ours(scaled(32, 32, 32, "e4m3"), "sm100").asm["ttgir"], arguments)
    assert (out == 32).all()


COMPILES = {
    "short nvfp4": lambda: ours(scaled(64, 128, 128, scale="fp8e4nv", group=16), "sm100"),
    "fp4 along N": lambda: ours(scaled(64, 64, 64, along_k=False), "sm120"),
    "f32 scales": lambda: ours(scaled(32, 32, 32, "e4m3", "fp32"), "sm90"),
    "batched": lambda: ours(str(DATA / "batched_scaled_dot.ttir"), "sm120"),
    "carried transposed": lambda: ours(str(DATA / "carried_transposed.ttir"), "gfx942"),
    "two CTAs": lambda: ours(source("mxfp4_bf16", BK=64), "sm90", {"num_ctas": 2}),
}


@pytest.mark.parametrize("name", COMPILES)
def test_it_compiles_with_no_error_on_the_terminal(name, capfd):
    if name == "two CTAs" and triton_version() >= (3, 9):
        pytest.skip("this Triton cannot compile the kernel itself")
    assert COMPILES[name]().kernel
    assert "error" not in capfd.readouterr().err.lower()


def test_a_users_ptx_is_launched_with_the_shared_memory_that_it_needs(tmp_path):
    stock = triton.compile(kernel := source("mxfp4_bf16"), gpu("sm100"))
    (own := tmp_path / "own.ptx").write_text(stock.asm["ptx"])
    assert ours(kernel, "sm100", {"ir_override": str(own)}).metadata.shared == stock.metadata.shared


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_compiles_after_its_parent_has():
    ours(source("matmul_tf32x3", BM=64), "sm90")
    child = multiprocessing.get_context("fork").Process(
        target=ours, args=(source("matmul_tf32x3", BM=128), "sm90")
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


SHORT = Drawn("f32", 32, 64, 64, a__stored_as="bf16", b__stored_as="bf16", b__order="columns")
ALONG_N = Drawn("f32", 64, 64, 32)
BATCHED = Drawn("plain", 64, 64, element="bf16", batched=True)


@pytest.mark.parametrize(
    ("case", "settings", "rule"),
    [
        (SHORT, {}, "carry-transposed"),
        (SHORT, {"rules": "dots", "force": "narrow-dot,transpose-dot"}, "narrow-dot"),
        (ALONG_N, {"force": "deal-by-transposing"}, "deal-after-loop"),
        (BATCHED, {"force": "unbatch-dot"}, "carry-reshaped"),
    ],
)
def test_a_wgmmas_sum_goes_round_its_loop_with_no_view_on_the_way(case, settings, rule):
    with egg_triton.enable(strict=True, tuning="none", **settings):
        assert rule in rules_of(case.compile(gpu("sm90")))
