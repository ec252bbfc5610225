"""Variables over ops."""

import pytest

from egg_triton import InputError
from egg_triton.ir.ops import ops_with
from egg_triton.rules.language.rulesets import read_rule_set
from egg_triton.workbench.authoring.testing import try_rules

SINK = """(rewrite (f (tt.splat x shape) ...) (tt.splat (f x ...) shape) :for ((f {})) :name "sink")\n"""
EXAMPLE = """// -----
// @{} sink
tt.func @f(%x: i32, %y: i32) -> tensor<64xi32> {{
  %a = tt.splat %x : i32 -> tensor<64xi32>
  %b = tt.splat %y : i32 -> tensor<64xi32>
  %c = arith.{} %a, %b : tensor<64xi32>
  tt.return %c : tensor<64xi32>
}}
"""


def test_a_trait_gives_one_rule_for_each_op_with_its_operands_and_fields():
    rules = {rule.name: rule for rule in read_rule_set(SINK.format("elementwise"), "mine.egg").rules}
    assert len(rules) == len(ops_with("elementwise")) and {x.family for x in rules.values()} == {"sink"}
    assert "(tt.splat (arith.cmpi x1 x2 f.predicate) shape)" in " ".join(map(str, rules["sink-cmpi"].actions))


def test_an_example_names_the_rule_and_not_its_ops(tmp_path):
    examples = EXAMPLE.format("fires", "muli") + EXAMPLE.format("quiet", "xori")
    (tmp_path / "mine.egg").write_text(SINK.format("arith.addi arith.muli") + examples)
    found = [*try_rules([str(tmp_path / "mine.egg")])]
    assert all(each.passed for each in found)
    assert [each.rule for each in found][:3] == ["sink-muli", "sink-addi", "sink"]


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ("elementwize", "did you mean 'elementwise'"),
        ("view elementwise", "no op has"),
        ("", "expected variables"),
    ],
)
def test_a_mistake_in_the_variables_has_its_place(traits, message):
    with pytest.raises(InputError, match=rf"^mine.egg:1:\d+: .*{message}"):
        read_rule_set(SINK.format(traits), "mine.egg")
