"""`bisect` and `rules survey`."""

import sys

import pytest
from corpus import run_cli
from hypothesis import given
from hypothesis import strategies as st

from egg_triton.workbench.bisecting import fewest

RULES = """
;; @refines
(rewrite (arith.subi (arith.addi x y) y) x :name "cancel")
(rewrite (arith.divsi x (Bits 4 _)) (arith.shrsi x (Bits 2 x)) :name "quarter")
(rule ((= v (arith.muli x (Bits c _))) (> c 1000)) ((union v (arith.muli (Bits c x) x))) :name "large")
"""
KERNEL = """tt.func @f(%x: tensor<64xi32>, %y: tensor<64xi32>, %z: tensor<64xi8>) -> tensor<64xi32> {
  %c = arith.constant dense<4> : tensor<64xi32>
  %sum = arith.addi %x, %y : tensor<64xi32>
  %back = arith.subi %sum, %y : tensor<64xi32>
  %byte = arith.extui %z : tensor<64xi8> to tensor<64xi32>
  %safe = arith.divsi %byte, %c : tensor<64xi32>
  %unsafe = arith.divsi %back, %c : tensor<64xi32>
  %both = arith.xori %safe, %unsafe : tensor<64xi32>
  %result = arith.muli %both, %c : tensor<64xi32>
  tt.return %result : tensor<64xi32>
}
"""
OWN = ("--rules", "none", "--rule-file", "mine.egg")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.egg").write_text(RULES)
    (tmp_path / "k.ttir").write_text(KERNEL)


@given(st.integers(0, 40).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n)))))
def test_only_the_items_that_matter_are_left(case):
    last, needed = case
    assert [*fewest(range(last + 1), lambda some: needed <= {*some})] == sorted(needed)


def test_bisect_finds_the_rule_and_the_op(tmp_path):
    done = run_cli("bisect", "k.ttir", *OWN, "-o", "least.ttir")
    assert done.returncode == 0, done.stderr
    assert "1 of its 2 rules:\n  quarter\nrewriting only:\n  k.ttir:7: arith.divsi\n" in done.stdout
    least = (tmp_path / "least.ttir").read_text()
    assert [least.count(op) for op in ("arith.shrsi", "arith.divsi", "arith.subi")] == [1, 1, 1]


def test_bisect_runs_a_command():
    command = (sys.executable, "-c", "import sys; sys.exit('arith.subi' not in open(sys.argv[1]).read())")
    done = run_cli("bisect", "k.ttir", *OWN, "--", *command)
    assert "  cancel\nrewriting only:\n  k.ttir:4: arith.subi\n" in done.stdout


@pytest.mark.parametrize(
    ("command", "said"),
    [("true", "Nothing fails"), ("false", "with no rewrite at all"), ("no-such", "No such")],
)
def test_bisect_says_when_there_is_nothing_to_find(command, said):
    done = run_cli("bisect", "k.ttir", *OWN, "--", command)
    assert done.returncode and said in done.stdout + done.stderr and "Traceback" not in done.stderr


def test_a_survey_counts_matches_wins_and_obstacles(tmp_path):
    (tmp_path / "other.mlir").write_text(KERNEL.replace("arith.subi", "arith.ori"))
    (tmp_path / "broken.ttgir").write_text("tt.func @")
    done = run_cli("rules", "survey", ".", "mine.egg", "--rules", "none")
    assert done.returncode == 0 and "skipped broken.ttgir:1" in done.stderr
    assert "quarter: matches in 2 of 2 files, and wins in 2\n" in done.stdout
    assert "cancel: matches in 1 of 2 files, and wins in 1\n  wins in k.ttir (1)\n" in done.stdout
    assert "stopped in 2 by (> c 1000) at mine.egg:5:" in done.stdout
