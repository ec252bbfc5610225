"""`egg-triton check`, as a user runs it."""

import re

import numpy as np
import pytest
from corpus import CASES, ROOT, case, run_cli
from fuzz.machines import stage_of
from miscompiles import statistic
from plugged import needs_plugin
from stock import stock

LIVE_OUT = CASES / "acc_reset_after_mma_live_out.mlir"


@pytest.fixture
def miscompiled(tmp_path):
    path = tmp_path / "stock.mlir"
    path.write_text(stock(LIVE_OUT.read_text(), "optimize_accumulator_init"))
    return path


def test_shows_tritons_miscompile_and_saves_an_input_that_repeats_it(miscompiled, tmp_path):
    saved = tmp_path / "input.npz"
    found = run_cli("check", LIVE_OUT, miscompiled, "--save", saved)
    assert found.returncode == 1
    for line in ("out[0] is 0.0 before and 64.0 after", "    n = 1\n", "    at = 0\n"):
        assert line in found.stdout
    repeated = run_cli("check", LIVE_OUT, miscompiled, "--inputs", saved)
    assert (repeated.returncode, repeated.stdout) == (1, found.stdout)


def test_takes_the_users_arguments(miscompiled, tmp_path):
    np.save(tmp_path / "x.npy", np.full(4096, 0.5, np.float16))
    given = ["--arg", f"x={tmp_path / 'x.npy'}", "--arg", "y=1", "--arg", "n=3", "--arg", "at=2"]
    assert "is 0.0 before and 96.0 after" in run_cli("check", LIVE_OUT, miscompiled, *given).stdout


def test_one_file_is_compared_with_what_opt_gives():
    finished = run_cli("check", "-", "--force", "accumulator-init", input=LIVE_OUT.read_text())
    assert finished.returncode == 0
    assert "equal, bit for bit" in finished.stdout
    assert "use-accumulator-flag" in finished.stderr


def test_split_files_are_compared_module_by_module(miscompiled, tmp_path):
    for name, last in (("before", LIVE_OUT), ("after", miscompiled)):
        (tmp_path / name).write_text(f"{case('amd_third_user')}// -----\n{last.read_text()}")
    finished = run_cli("check", tmp_path / "before", tmp_path / "after", "--split-input-file")
    assert finished.returncode == 1
    assert re.match(r"amd_third_user: equal, bit for bit, on \d+ inputs \([\d,]+ values\)\n", finished.stdout)
    assert "acc_reset_after_mma_live_out: different" in finished.stdout


def test_a_users_wrong_rule_is_a_difference(tmp_path):
    rules = (ROOT / "rules/rewrites/accumulator-init.egg").read_text()
    (tmp_path / "mine.egg").write_text(rules.replace("(Start mma raw keep)", "(Start mma raw $true)"))
    options = ["--rules", "none", "--rule-file", tmp_path / "mine.egg", "--force", "mine"]
    finished = run_cli("check", CASES / "acc_select_second_user.mlir", *options)
    assert finished.returncode == 1
    assert re.match(
        r"acc_select_second_user: different\n  \w+\[\d+\] is \S+ before and \S+ after", finished.stdout
    )


def test_storing_nothing_is_not_a_success():
    silent = "\n".join(line for line in case("acc_zero_trip").split("\n") if "tt.store" not in line)
    finished = run_cli("check", "-", "--effort", "0.05", input=silent)
    assert finished.returncode == 2
    assert finished.stdout.splitlines()[:2] == [
        "acc_zero_trip: inconclusive",
        "  no input made it store or return a value that can be compared",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.mlir"], "missing.mlir: No such file"),
        ([LIVE_OUT, "--force", "tf32x3"], "compared as it is"),
        (["--arg", "n"], "expected NAME=NUMBER"),
        (["--inputs", LIVE_OUT], "not a file of numeric arrays"),
        (["--grid", "2x2"], "--grid 2x2"),
    ],
    ids=["file", "rules", "argument", "inputs", "grid"],
)
def test_bad_input(arguments, message):
    finished = run_cli("check", LIVE_OUT, *arguments)
    assert finished.returncode == 2
    assert message in finished.stderr


@needs_plugin
@pytest.mark.parametrize("target", ["sm90", "gfx942"])
def test_compiled_checks_the_last_ttgir_of_both_sides(target, tmp_path):
    (path := tmp_path / "kernel.ttir").write_text(stage_of(statistic(True).source(), target, {}, "ttir")[0])
    done = run_cli("check", path, "--compiled", "--target", target, "--effort", "0.2", "--arg", "n=512")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"(?m)^(\w+): row_statistic: (\w+)", done.stdout) == [
        ("ours", "equal"),
        ("stock", "equal"),
    ]
