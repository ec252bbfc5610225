"""A rule file runs in a compile where its header says, and stands in for the passes that it names."""

import pytest
import triton
import triton.language as tl
from plugged import SM80, SM90, isolated, needs_plugin, rules_of, source_of  # noqa: F401
from triton.backends.compiler import GPUTarget

import egg_triton
from egg_triton.backend.stages import Compilation

pytestmark = needs_plugin
GFX942 = GPUTarget("hip", "gfx942", 64)
ADD_INTO_DOT = """
(rewrite (arith.addf (tt.dot a b (Bits 0 _) precision imprecise) c) (tt.dot a b c precision imprecise)
         :name "add-into-dot")
"""
TWICE = '(rewrite (math.absf (math.exp2 x)) (math.exp2 x) :name "positive")'


@triton.jit
def dot_then_add(A, C):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    a = tl.load(A + at)
    tl.store(C + at, tl.dot(a, a) + tl.load(C + at))


@triton.jit
def positive(X):
    at = X + tl.arange(0, 128)
    tl.store(at, tl.abs(tl.exp2(tl.load(at))))


@pytest.fixture
def compiled(tmp_path):
    def run(rules, source, target=SM80):
        (path := tmp_path / "mine.egg").write_text(rules)
        with egg_triton.enable(rules="none", rule_files=[path], force="mine", strict=True):
            return triton.compile(source, target)

    return run


def test_a_rule_stands_in_for_a_pattern_of_tritons_ttir_passes(compiled):
    source = source_of(dot_then_add, ["*fp16", "*fp32"])
    assert rules_of(compiled(ADD_INTO_DOT, source)) == []
    ours = compiled(f";; @runs source\n;; @replaces combine\n{ADD_INTO_DOT}", source)
    assert rules_of(ours) == ["add-into-dot"] and "arith.addf" not in ours.asm["ttgir"]
    assert "arith.addf" in compiled(f";; @runs source\n;; @replaces combine\n{TWICE}", source).asm["ttgir"]
    assert rules_of(compiled(f";; @replaces combine\n{ADD_INTO_DOT}", source)) == ["add-into-dot"]
    assert "arith.addf" not in compiled(f";; @runs source\n{TWICE}", source).asm["ttgir"]


@pytest.mark.parametrize(
    ("place", "target", "runs"),
    [
        ("ttir", SM80, True),
        ("accumulators", SM80, True),
        ("operands", GFX942, True),
        ("operands", SM80, False),
    ],
)
def test_a_file_runs_at_the_place_that_it_names_and_no_other(place, target, runs, compiled, monkeypatch):
    changed, run = [], Compilation.run

    def watched(self, stage, *rest):
        changed.extend([stage] if (text := run(self, stage, *rest)) else [])
        return text

    monkeypatch.setattr(Compilation, "run", watched)
    kernel = compiled(
        f";; @runs {place}\n;; @needs no.such.op\n{TWICE}", source_of(positive, ["*fp32"]), target
    )
    assert changed == [place] * runs
    assert ("math.absf" in kernel.asm["ttgir"]) != runs


@triton.jit
def needless_mask(A, C):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    a = tl.load(A + at)
    tl.store(C + at, tl.dot(a, a), mask=at < 4096)


def test_a_gain_within_the_estimates_error_leaves_a_kernel_as_stock_unless_it_is_forced():
    source = source_of(needless_mask, ["*fp16", "*fp32"])
    stock = triton.compile(source, SM90)
    assert "store-unmasked" in egg_triton.optimize(stock.asm["ttir"], "sm90").rules_used
    with egg_triton.enable(rules="loads", strict=True):
        assert rules_of(triton.compile(source, SM90)) == []
    with egg_triton.enable(rules="loads", force="store-unmasked", strict=True):
        assert "store-unmasked" in rules_of(triton.compile(source, SM90))


def test_a_set_is_tried_only_where_it_says_that_it_pays_unless_it_is_forced(tmp_path):
    source = source_of(positive, ["*fp32"])
    for word, force, used in (("math.exp2", (), True), ("scf.for", (), False), ("scf.for", "mine", True)):
        (path := tmp_path / "mine.egg").write_text(f";; @pays {word}\n{TWICE.replace('positive', 'p')}")
        with egg_triton.enable(rules="none", rule_files=[path], force=force, strict=True):
            assert rules_of(triton.compile(source, SM80)) == ["p"] * used


def test_a_misspelt_pass_is_refused(compiled):
    with pytest.raises(egg_triton.InputError, match=r"mine\.egg:1:14: .*did you mean 'combine'"):
        compiled(f";; @replaces combin\n{TWICE}", source_of(positive, ["*fp32"]))
