"""A lowering refines its step, so an op that a kernel wrote itself is never swapped for another lowering."""

import pytest
from corpus import ROOT

from egg_triton import optimize
from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import resolve
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.terms import REFINED
from egg_triton.rules.language.rulesets import builtin, builtin_names

ROUNDED = (ROOT / "tests/data/compiles/own_rounding.mlir").read_text()
DECODED = """
!x = tensor<32x32xf8E4M3FN>
!h = tensor<32x32xbf16>
!c = tensor<32x32xf32>
tt.func @f(%a: !x, %b: !h, %c: !c) -> (!c, !h) {
  %d = tt.dot_scaled %a, %b, %c lhs = e4m3 rhs = bf16 {fastMath = false} : !x * !h -> !c
  %own = tt.fp_to_fp %a : !x -> !h
  tt.return %d, %own : !c, !h
}
"""
MULTIPLIED = """
!h = tensor<32x32xbf16>
!c = tensor<32x32xf32>
tt.func @f(%a: !h, %b: !h, %c: !c) -> (!c, !c) {
  %d = tt.dot_scaled %a, %b, %c lhs = bf16 rhs = bf16 {fastMath = false} : !h * !h -> !c
  %own = tt.dot %a, %b, %c : !h * !h -> !c
  tt.return %d, %own : !c, !c
}
"""
IN_FULL = """
!t = tensor<32x32xf32>
tt.func @f(%a: !t, %b: !t, %c: !t) -> (!t, !t) {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
  %own = tt.dot %a, %b, %c, inputPrecision = ieee : !t * !t -> !t
  tt.return %d, %own : !t, !t
}
"""


@pytest.mark.parametrize(
    ("text", "target"),
    [(ROUNDED, "sm90"), (DECODED, "sm90"), (MULTIPLIED, "sm90"), (IN_FULL, "gfx950")],
    ids=["rounding", "conversion", "plain dot", "ieee dot"],
)
def test_a_kernels_own_op_is_a_lowering_and_gains_no_rival(text, target):
    module = read_module(text, "own")
    own = list(module.functions()[0].walk())[-1].operands[1]
    ((search, _),) = rewrite(module, resolve(target, "tf32x3,scaled-dot", max_error=1e-3)).functions
    graph = search.model.graph
    nodes = [node for e_class in graph.classes for node in e_class.nodes]
    assert any(node.head == REFINED and node.children == (graph.class_of[own],) for node in nodes)
    rivals = [node.head for node in graph.classes[graph.class_of[own]].nodes if node != graph.written[own]]
    assert rivals == []


@pytest.mark.parametrize(
    ("text", "force", "kept"),
    [(ROUNDED, "round-to-even", "cvt.rna.tf32"), (DECODED, "e4m3-by-shifts", "tt.fp_to_fp")],
    ids=["rounding", "conversion"],
)
def test_forcing_another_lowering_leaves_it_alone(text, force, kept):
    result = optimize(text, "sm90", force=force)
    assert force in result.rules_used
    assert kept in result.text


# Each equates two dots of one precision, either of which may take its sum in any order.
REARRANGEMENTS = {
    "transpose-tf32x3", "permute-k", "unbatch-dot", "accumulate-scaled-dot", "transpose-dot", "deal-columns",
    "deal-depth-for-stores", "deal-depth-as-held", "deal-depth-in-words",
    "join-2-trips", "join-4-trips", "join-8-trips", "slice-dot", "trim-depth",
}  # fmt: skip


def test_a_built_in_rule_that_may_round_otherwise_refines_or_only_rearranges_a_dot():
    """`peel-row` unites only a wish with its cliff, and no rule reads either as a value."""
    rules = [rule for name in builtin_names() for rule in builtin(name).rules if rule.rewrites]
    inexact = [rule for rule in rules if rule.exactness == "inexact"]
    assert len(inexact) > len(REARRANGEMENTS)
    assert {rule.name for rule in inexact if "refines" not in rule.tags} <= REARRANGEMENTS | {"peel-row"}
