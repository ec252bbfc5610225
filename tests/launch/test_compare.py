"""`compare` with no GPU, and the static figures behind it."""

import pytest
import triton
from corpus import KERNEL_IR, ROOT, run_cli
from plugged import GFX942, SM90, isolated, needs_plugin, product, product_source  # noqa: F401

import egg_triton
from egg_triton.backend.assembly import main_loop
from egg_triton.backend.resource_usage import resource_usage_of
from egg_triton.launch.timer import has_gpu

import kernels  # isort: skip

SASS = """
kernel:
        /*0000*/                   S2R R0, SR_TID.X ;
.L_x_0:
        /*0010*/                   IADD3 R1, R1, 0x1, RZ ;
.L_x_1:
        /*0020*/                   HGMMA.64x8x16.F32 R4, gdesc[UR4], R4 ;
        /*0030*/              @!P0 BRA `(.L_x_3) ;
.L_x_2:
        /*0040*/                   FADD R2, R2, R3 ;
        /*0050*/                   BRA.U UP0, `(.L_x_1) ;
        /*0060*/               @P2 BRA `(.L_x_0) ;
        /*0070*/                   EXIT ;
.L_x_3:
        /*0080*/              @!P0 BRA `(.L_x_3) ;
        /*0090*/                   BRA `(.L_x_2) ;
.L_x_4:
        /*00a0*/                   BRA `(.L_x_4);
"""
AMDGCN = """
kernel:                      ; @kernel
\ts_branch .LBB0_2
.LBB0_1:                     ; in Loop
\t.loc\t1 2 3
\tv_add_f32_e32 v0, v0, v1
.LBB0_2:
\tv_mfma_f32_32x32x8_f16 a[0:15], v[2:3], v[4:5], a[0:15]
\ts_cbranch_scc1 .LBB0_1
\ts_cbranch_execnz .LBB0_4
.LBB0_3:
\ts_endpgm
.LBB0_4:
\tv_mov_b32_e32 v0, 0
\ts_branch .LBB0_3
"""


def test_the_main_loop_is_the_innermost_on_the_matrix_cores_with_its_rare_paths():
    assert main_loop(SASS) == ["HGMMA", "BRA", "FADD", "BRA", "BRA", "BRA"]


def test_a_loop_behind_a_jump_table_is_found():
    table = 'BRX R2 -0x10 (*"BRANCH_TARGETS .L_x_4,.L_x_0"*);'
    assert main_loop(SASS.replace("S2R R0, SR_TID.X ;", table)) == main_loop(SASS)


def test_a_loop_entered_in_the_middle_is_found_and_a_mere_jump_back_is_no_loop():
    assert main_loop(AMDGCN) == ["v_add_f32_e32", "v_mfma_f32_32x32x8_f16", "s_cbranch_scc1"]
    assert main_loop(AMDGCN.replace("\ts_cbranch_scc1 .LBB0_1\n", "")) == []


@needs_plugin
@pytest.mark.parametrize(("target", "products"), [(SM90, 64 * 64 * 16), (GFX942, 4 * 32 * 32 * 8)])
def test_the_main_loop_has_as_many_matrix_instructions_as_the_tile_needs(target, products):
    figures = resource_usage_of(triton.compile(kernels.source("matmul_f16", BM=64, BN=64, BK=64), target))
    assert figures.loop_matrix_instructions == 64**3 // products
    assert figures.registers > 64 * 64 // (4 * target.warp_size)
    assert figures.spills == 0


@needs_plugin
def test_spills_are_seen():
    assert (
        resource_usage_of(
            triton.compile(product_source("ieee", 32), SM90, {"num_warps": 1, "maxnreg": 24})
        ).spills
        > 0
    )


@needs_plugin
def test_stock_is_stock_even_while_the_plugin_is_on():
    stock = resource_usage_of(triton.compile(product_source(), SM90))
    with egg_triton.enable(force="round-by-integers"):
        [found] = egg_triton.compare(product_source(), force="round-by-ptx")
    assert (found.stock.figures, found.stock.rules) == (stock, [])
    assert "round-by-ptx" in found.ours.rules
    assert (found.ours.ms, found.ours.error) == (None, None)


@needs_plugin
def test_the_command_shows_ours_where_stock_refuses_the_kernel():
    kernel = f"{ROOT}/tests/plugged.py:product"
    done = run_cli(
        "compare", kernel, "--signature", "*fp32:16 " * 3, "--constant", "N=32", "--target", "mi300",
        "--option", "num_warps=1",
    )  # fmt: skip
    title, heading, stock, ours, failure, rules = done.stdout.splitlines()
    assert (done.returncode, done.stderr, title) == (0, "", "product on hip:gfx942")
    assert heading.split() == ["registers", "spills", "shared", "kernel", "loop", "matrix"]
    assert stock.split() == ["stock", *"------"]
    assert int(ours.split()[1]) > 0
    assert failure.startswith("stock: fails: input_precision must be one of")
    assert "split-" in rules


@needs_plugin
@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (product, {}, "expected a function that launches kernels"),
        ("not IR", {"source": "k.ttir"}, "k.ttir:1:"),
        ("module {}", {}, "expected one 'tt.func public'"),
        (KERNEL_IR / "mxfp4_bf16.sm90.accelerate_matmul.mlir", {}, "cannot resume from TTGIR"),
        (KERNEL_IR / "histogram.ttir", {"target": "ascend"}, "no back end for ascend"),
        (KERNEL_IR / "histogram.ttir", {"triton_options": {"num_warp": 2}}, "did you mean 'num_warps'"),
        (KERNEL_IR / "histogram.ttir", {"triton_options": {"num_warps": "x"}}, "expected a value like 4"),
        (KERNEL_IR / "histogram.ttir", {"tolerance": -1}, "--tolerance -1"),
        (KERNEL_IR / "histogram.ttir", {"kernel": "k"}, "that a script launches"),
    ],
)
def test_bad_input_is_refused(subject, options, message):
    with pytest.raises(egg_triton.InputError, match=message):
        egg_triton.compare(subject.read_text() if hasattr(subject, "read_text") else subject, **options)


@needs_plugin
@pytest.mark.parametrize("command", ["compare", "tune"])
def test_a_script_needs_a_gpu(command):
    if has_gpu():
        pytest.skip("there is one")
    done = run_cli(command, __file__)
    assert done.returncode == 2
    assert "needs torch and a GPU" in done.stderr
