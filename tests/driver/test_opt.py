"""`opt` and `optimize`, from text to text."""

import os
import shutil

import pytest
from corpus import CASES, KERNEL_IR, LIT, ROOT, case, kernel_ir, lit_modules, run_cli

import egg_triton
from egg_triton import InputError, optimize
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.printer import print_generic
from egg_triton.rules.language import rulesets

MXFP4 = ROOT / "examples/mxfp4_matmul.ttir"
OWN = sorted([*CASES.iterdir(), *KERNEL_IR.iterdir()])


def parsed_or_none(text):
    try:
        return read_module(text)
    except InputError:
        return None


def survives(text):
    """Whether the installed Triton parses it; if so, it must come through both ways."""
    if not (before := parsed_or_none(text)):
        return False
    same = read_module(optimize(text, rules="none").text)
    assert print_generic(same, locations=False) == print_generic(before, locations=False)
    assert read_module(optimize(text).text).verified == before.verified
    return True


@pytest.mark.parametrize("path", OWN, ids=lambda path: path.name)
def test_our_modules_come_through_unchanged_and_optimised(path):
    if not survives(path.read_text()):
        pytest.skip("the installed Triton does not parse it")


@pytest.mark.parametrize("name", sorted(path.name for path in LIT.glob("*.mlir")))
def test_upstreams_modules_come_through_unchanged_and_optimised(name):
    if not [module for module in lit_modules(name) if survives(module)]:
        pytest.skip("the installed Triton parses none of it")


def test_the_same_input_gives_the_same_bytes():
    path = KERNEL_IR / "attention_fwd_tf32x3.sm90.f32_dot_tc.mlir"
    runs = [run_cli("opt", path, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    assert runs[0].stdout == runs[1].stdout
    assert "tf32x3" not in runs[0].stdout.replace("attention_fwd_tf32x3", "")


def test_ir_goes_to_standard_output_and_the_summary_to_standard_error():
    run = run_cli("opt", "-", "--target", "h100", input=MXFP4.read_text())
    assert run.stdout == optimize(MXFP4.read_text(), "sm90").text
    assert "decompose-scaled-dot" in run.stderr
    assert "Estimated cost on sm90" in run.stderr


def test_untouched_ops_keep_their_names_and_new_ones_take_the_location_of_the_old():
    text = case("tf32x3_inf")
    dot = next(line for line in text.splitlines() if "tt.dot " in line)
    result = optimize(text.replace(dot, dot + ' loc("kernel.py":7:3)'), "sm90", force="tf32x3")
    module = read_module(result.text)
    dots = [op for op in module.root.walk() if op.name == "tt.dot"]
    assert [module.location_aliases[op.location[4:-1]] for op in dots] == ['loc("kernel.py":7:3)'] * 3
    assert "%acc = " in optimize(MXFP4.read_text(), "sm90", force="scaled-dot").text.replace(":3 =", " =")


def test_a_python_kernel_needs_no_gpu():
    kernel = f"{ROOT}/examples/kernels.py:matmul_f32"
    constants = [f"--constant={each}" for each in ("BM=64", "BN=64", "BK=32", "GROUP=8", "PRECISION=tf32x3")]
    run = run_cli(
        "opt", kernel, "--signature", "*fp32:16, " * 3 + "i32 " * 6, *constants, "--target", "mi300",
        "--rules", "tf32x3",
    )  # fmt: skip
    assert run.stdout.count("inputPrecision = tf32 ") == 3
    assert "inline_asm" not in run.stdout


@pytest.mark.parametrize("budget", [{"max_nodes": 0}, *({"max_iterations": n} for n in (0, 2, 4, 6))])
def test_a_budget_is_reported_and_leaves_a_correct_program(budget):
    text = case("scaled_byte_255")
    result = optimize(text, "sm90", **budget)
    assert any("stopped at its budget" in note for note in result.notes)
    assert egg_triton.check(text, result.text, effort=0.2)


def test_what_no_rule_can_lower_is_left_and_named():
    result = optimize(MXFP4.read_text(), "sm90", rules="cleanup", source="k.ttir")
    assert "tt.dot_scaled" in result.text
    assert any(note.startswith("k.ttir:") and "tt.dot_scaled" in note for note in result.notes)


def test_an_approximation_needs_both_its_error_and_its_range():
    def used(**tolerance):
        return optimize(case("tf32x3_inf"), "sm90", force="fp16x3", **tolerance)

    assert "fp16x3" in used(max_error=1e-6, assume_range="1e-4:1e4").rules_used
    assert "fp16x3" not in used(max_error=1e-7, assume_range=(1e-4, 1e4)).rules_used
    assert "fp16x3" not in used(max_error=1e-6, assume_range="1e-4:1e5").rules_used
    assert any("fp16x3" in note and "--assume-range" in note for note in used(max_error=1e-6).notes)


def test_more_warps_widen_a_scale_load():
    def widens(warps):
        result = optimize(MXFP4.read_text(), "sm90", force="widen-scale-load", num_warps=warps)
        return "widen-scale-load" in result.rules_used

    assert (widens(4), widens(8)) == (False, True)


def test_removing_a_rule_file_removes_its_transform(tmp_path, monkeypatch):
    shutil.copytree(rulesets.FOLDER, tmp_path, ignore=shutil.ignore_patterns("tf32x3.*"), dirs_exist_ok=True)
    assert "tf32x3 :" not in optimize(case("tf32x3_inf"), "sm90").text
    monkeypatch.setattr(rulesets, "FOLDER", tmp_path)
    assert "tf32x3 :" in optimize(case("tf32x3_inf"), "sm90").text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["missing.mlir"], "missing.mlir: No such file"),
        ([MXFP4, "--target", "sm9o"], "did you mean 'sm90'"),
        ([MXFP4, "--rules", "tf32"], "did you mean 'tf32x3'"),
        ([MXFP4, "--force", "nan-in-scales"], "did you mean 'nan-in-scale'"),
        ([MXFP4, "--rules", "cleanup", "--force", "tf32x3"], "which --rules leaves out"),
        ([MXFP4, "--assume-range", "5"], "LO:HI"),
        ([MXFP4, "--max-error", "nan"], "--max-error"),
        ([MXFP4, "--num-warps", "3"], "power of two"),
        ([f"{ROOT}/examples/kernels.py:matmul"], "did you mean 'matmul_"),
        ([f"{ROOT}/examples/kernels.py:page_chain_sum"], "--constant PAGE="),
    ],
)
def test_bad_usage_gets_one_message_and_leaves_the_output_alone(arguments, said, tmp_path):
    (output := tmp_path / "out.mlir").write_text("before")
    run = run_cli("opt", *arguments, "-o", output, cwd=tmp_path)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert said in run.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]


def test_a_native_scaled_dot_is_left_alone():
    text = kernel_ir("mxfp4_mxfp4.sm100.accelerate_matmul.mlir")
    for target in ("sm100", "gfx950", "cuda:120"):
        assert "tt.dot_scaled" in optimize(text, target, force="scaled-dot").text
    assert "tt.dot_scaled" not in optimize(text, "sm90").text
