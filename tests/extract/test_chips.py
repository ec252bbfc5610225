"""Each chip's description, against what Triton does and as the rules read it."""

import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import triton
from corpus import ROOT, case
from plugged import GFX942, isolated, needs_plugin  # noqa: F401

from egg_triton import check, enable, optimize
from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import resolve, with_warps
from egg_triton.extract.targets.back_ends import as_compiled
from egg_triton.extract.targets.chips import chip_named, triton_version
from egg_triton.extract.targets.scaled_dots import ScaledDot
from egg_triton.extract.targets.stock import stock_is_wrong
from egg_triton.extract.targets.target import builtin, named_target, read_target
from egg_triton.frontends.parser.text import read_module

sys.path.insert(0, str(ROOT / "benchmarks"))
import chip_matrix

MXFP8, MXFP4, NVFP4 = "e4m3 k i8", "e2m1 k i8", "e2m1 k f8E4M3FN"


def in_a_new_process(code):
    """The matrix forks, which a process with threads should not."""
    command = [sys.executable, "-c", f"from chip_matrix import *\n{code}"]
    return subprocess.run(command, cwd=ROOT / "benchmarks", capture_output=True, text=True, check=True).stdout


@needs_plugin
def test_the_descriptions_agree_with_triton():
    said = in_a_new_process(
        "for chip in CHIPS.split(','): run(('mma', chip)), run(('native-quickly', chip))\n"
        "run(('features', 'sm89'))"
    )
    assert [line for line in said.splitlines() if not line.endswith(" agrees")] == []
    assert said.count("agrees") == 2 * 14 + 1


@needs_plugin
def test_a_wrong_description_would_be_noticed():
    said = in_a_new_process(
        "wrong = replace(named_target('sm100')[0].hardware, name='cuda:90')\n"
        "print(*check_mma(wrong), next(check_native(wrong, thorough=False)), sep='\\n')"
    )
    assert re.fullmatch(r"its MMA is wgmma, not tcgen05\nCase\(.*\) is not native\n", said)


@pytest.mark.parametrize(
    ("chip", "dot", "warps", "is_native"),
    [
        ("sm100", ScaledDot(MXFP8, MXFP4, 128, 16, 32), 4, True),
        ("sm100", ScaledDot(MXFP8, MXFP4, 128, 16, 32), 2, False),
        ("sm100", ScaledDot(MXFP8, MXFP8, 64, 16, 32), 4, False),
        ("sm100", ScaledDot(MXFP4, MXFP4, 128, 16, 32), 4, False),
        ("sm100", ScaledDot(NVFP4, NVFP4, 128, 16, 64), 8, True),
        ("sm100", ScaledDot(MXFP8, "e4m3 k none", 128, 16, 32), 4, False),
        ("sm100", ScaledDot(MXFP8, MXFP8, 128, 16, 32, rank=3), 4, False),
        ("sm120", ScaledDot(MXFP8, MXFP8, 16, 16, 32), 1, True),
        ("sm120", ScaledDot(MXFP8, MXFP4, 16, 16, 64), 4, False),
        ("sm120", ScaledDot(MXFP4, "e2m1 mn i8", 16, 16, 64), 4, False),
        ("gfx950", ScaledDot("e2m1 mn i8", "e5m2 k none", 32, 32, 64), 4, True),
        ("gfx950", ScaledDot(MXFP8, MXFP8, 16, 32, 64), 4, False),
        ("gfx950", ScaledDot(MXFP8, MXFP8, 16, 32, 128), 4, True),
        ("gfx950", ScaledDot(NVFP4, NVFP4, 32, 32, 64), 4, False),
        ("gfx1201", ScaledDot("e2m1 mn f32", "bf16 k i8", 16, 16, 32), 4, False),
    ],
)
def test_a_scaled_dot_is_lowered_exactly_when_it_is_not_native(chip, dot, warps, is_native):
    module = read_module(chip_matrix.scaled_kernel(dot), "dot")
    done = rewrite(module, with_warps(resolve(chip, "scaled-dot", force="scaled-dot"), warps))
    assert named_target(chip)[0].launched_with(warps, 1).hardware.runs_natively(dot) == is_native
    assert any(op.name == "tt.dot_scaled" for op in module.root.walk()) == is_native
    assert not [note for note in done.notes if "no rule" in note]


@pytest.mark.parametrize("scale", ["f32", "f16", "bf16", "f8E5M2"])
def test_any_float_can_be_a_scale(scale):
    text = chip_matrix.scaled_kernel(ScaledDot(f"e2m1 k {scale}", "e4m3 k i8", 16, 16, 32))
    after = optimize(text, "sm90").text
    assert "dot_scaled" not in after
    assert check(text, after, effort=0.2)


def test_costs_come_from_the_target_and_instructions_from_the_chip():
    on_ampere, on_blackwell = (as_compiled(builtin("sm90"), chip) for chip in ("cuda:80", "cuda:100"))
    assert on_ampere.costs["alu"] == on_blackwell.costs["alu"] == builtin("sm90").costs["alu"]
    assert not {"ptx_sm90", "convert_e4m3"} & on_ampere.costs.keys()
    assert (on_ampere.hardware, on_ampere.calibrated) == (chip_named("cuda:80"), False)
    assert on_blackwell.hardware.native and on_blackwell.costs["dot_scaled"] > 0
    assert "ptx" not in as_compiled(builtin("sm90"), "hip:gfx942").costs
    assert as_compiled(builtin("sm90"), "cuda:90").calibrated


def test_an_instruction_that_a_file_forbids_stays_forbidden_on_another_chip():
    target = read_target('base = "sm90"\n[costs]\nptx = inf', "mine.toml")
    assert "ptx" not in as_compiled(target, "cuda:100").costs


def test_a_file_can_take_a_scaled_mma_from_the_real_chip_but_not_give_it_one():
    def native(text, chip):
        facts = as_compiled(read_target(text, "mine.toml"), chip).facts()
        return {fact.arguments[1].split()[0] for fact in facts if fact.head == "native-lhs"}

    assert native('base = "sm100"\nnative_scaled = ["e4m3"]', "cuda:100") == {"e4m3"}
    assert not native('base = "sm100"\n[costs]\ndot_scaled = inf', "cuda:100")
    assert not native('base = "sm90"\nnative_scaled = ["e4m3"]\n[costs]\ndot_scaled = 1', "cuda:90")


@needs_plugin
def test_a_dot_too_small_for_gfx942s_own_decoding_compiles(tmp_path):
    (path := tmp_path / "k.ttir").write_text(
        chip_matrix.scaled_kernel(ScaledDot(MXFP4, "bf16 k none", 16, 16, 32))
    )
    with enable(strict=True, tuning="none"):
        assert "v_mfma" in triton.compile(str(path), GFX942).asm["amdgcn"]


@needs_plugin
def test_fp8_keeps_its_subnormals_where_f32_products_flush(tmp_path):
    """Triton's own conversion multiplies by 2^120, which is 0x7b800000."""
    (path := tmp_path / "k.ttir").write_text(
        chip_matrix.scaled_kernel(ScaledDot(MXFP8, "bf16 k none", 32, 32, 64))
    )
    options = {"allow_flush_denorm": True}
    assert "0x7b800000" in triton.compile(str(path), GFX942, options).asm["amdgcn"] or triton_version() > (
        3,
        6,
    )
    with enable(strict=True, tuning="none"):
        assert "0x7b800000" not in triton.compile(str(path), GFX942, options).asm["amdgcn"]


def test_an_option_can_make_a_chip_flush():
    options = SimpleNamespace(allow_flush_denorm=True, num_warps=4, num_ctas=1)
    assert "bf16 multiply" in as_compiled(builtin("gfx942"), "hip:gfx942", options).hardware.flushes
    assert not as_compiled(builtin("gfx942"), "hip:gfx942").hardware.flushes


@pytest.mark.parametrize(("chip", "is_offered"), [("gfx942", True), ("gfx90a", False)])
def test_fp16x3_needs_a_dot_that_keeps_subnormals(chip, is_offered):
    result = optimize(case("tf32x3_inf"), chip, force="fp16x3", max_error=1e-6, assume_range=(1e-4, 1e4))
    assert ("fp16x3" in result.rules_used) == is_offered


@pytest.mark.parametrize(("smallest", "is_offered"), [(1e-30, True), (1e-35, False)])
def test_bf16x3_has_less_range_where_subnormals_flush(smallest, is_offered):
    result = optimize(
        case("tf32x3_inf"), "gfx90a", force="bf16x3", max_error=1e-4, assume_range=(smallest, 1)
    )
    assert ("bf16x3" in result.rules_used) == is_offered


@pytest.mark.parametrize("name", ["gfx1250-strict", "hip:gfx1250-strict", "gfx942:sramecc+:xnack-"])
def test_a_mode_of_a_chip_is_that_chip(name):
    plain = named_target(re.search(r"gfx\w+", name)[0])[0].hardware
    assert replace(named_target(name)[0].hardware, name=plain.name) == plain


@pytest.mark.parametrize(
    ("name", "kib"), [("hip:gfx1201", 64), ("cuda:86", 99), ("hip:gfx1300", None), ("cuda:130", None)]
)
def test_shared_memory_is_never_guessed(name, kib):
    assert chip_named(name).shared_memory == (kib and kib * 1024)


@pytest.mark.parametrize(
    ("chip", "lhs", "rhs", "is_wrong"),
    [
        ("sm120", MXFP8, MXFP8, False),
        ("sm100", MXFP8, MXFP8, triton_version() < (3, 9)),
        ("sm80", MXFP4, "bf16 k none", triton_version() < (3, 9)),
        ("sm80", "e2m1 k none", "bf16 k none", False),
        ("sm80", "fp16 k none", "bf16 k none", True),
        ("gfx942", "bf16 k i8", "e2m1 k none", True),
        ("sm120", "e4m3 k f8E4M3FN", "e4m3 k f8E4M3FN", True),
        ("sm120", "e2m1 mn i8", "e2m1 mn i8", True),
    ],
)
def test_where_stock_is_wrong(chip, lhs, rhs, is_wrong):
    module = read_module(chip_matrix.scaled_kernel(ScaledDot(lhs, rhs, 32, 32, 64)), "dot")
    assert bool(stock_is_wrong(module, named_target(chip)[0])) == is_wrong
