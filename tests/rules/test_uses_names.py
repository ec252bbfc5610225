"""`uses` keeps the names of the input's values, and `--why` takes one."""

import re

import pytest
from corpus import kernel_ir, run_cli

from egg_triton import InputError, analyze_uses, check

TEXT = """tt.func @f(%p: !tt.ptr<i32>,
           %n: i32) {
  %c0 = arith.constant 0 : i32
  %7 = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %base = tt.splat %p : !tt.ptr<i32> -> tensor<16x!tt.ptr<i32>>
  %offsets, %unused = scf.for %i = %c0 to %n step %n iter_args(%at = %7, %k = %n) -> (tensor<16xi32>, i32) : i32 {
    %3 = arith.addi %at, %7 : tensor<16xi32>
    scf.yield %3, %k : tensor<16xi32>, i32
  }
  %41 = arith.muli %offsets, %7 : tensor<16xi32>
  %sum = "tt.reduce"(%41) <{axis = 0 : i32}> ({
  ^bb0(%left: i32, %right: i32):
    %3 = arith.addi %left, %right : i32
    tt.reduce.return %3 : i32
  }) : (tensor<16xi32>) -> i32
  tt.print "%0 is " {hex = false, isSigned = array<i32: 1>} : %sum : i32
  %5 = tt.addptr %base, %41 : tensor<16x!tt.ptr<i32>>, tensor<16xi32>
  tt.store %5, %41 : tensor<16x!tt.ptr<i32>>
  tt.return
}"""  # noqa: E501


def names_in(text):
    return set(re.findall(r"%[\w$.\-]+", text))


def test_every_value_keeps_its_name_and_a_clone_is_named_after_its_original():
    text = analyze_uses(TEXT).text
    assert names_in(TEXT) <= names_in(text)
    assert all(name.endswith("_clone") for name in names_in(text) - names_in(TEXT))
    assert "%5 = tt.addptr %base, %v41_clone" in text and "tt.store %5, %41" in text
    assert "%offsets, %unused = scf.for %i = %c0" in text and '"%0 is "' in text
    assert check(TEXT, text, effort=0.1).status == "equal"


@pytest.mark.parametrize("name", ["page_chain_sum.ttir", "embedding_bag.ttir"])
@pytest.mark.parametrize("erase", [False, True])
def test_what_triton_named_by_locations_keeps_its_names_too(name, erase):
    given = kernel_ir(name)
    text = analyze_uses(given, erase=erase).text
    ops, kept = (set(re.findall(r"(%\S+) = ([a-z]+\.\w+)", x)) for x in (given, text))
    assert {(x, op) for x, op in kept if "_clone" not in x and op != "ub.poison"} <= ops
    assert erase or ops <= kept
    assert analyze_uses(text).ops


def test_why_takes_a_name():
    found = analyze_uses(TEXT)
    assert found.why("%41") == found.why(10) == found.why("10")
    assert found.why("base") == found.why(5)
    assert found.why("%3") == found.why(7) + found.why(13)
    assert found.why("%at").startswith(
        "line 6: %at is an argument of scf.for, which has no tag of its own\n  used"
    )
    with pytest.raises(InputError, match="unknown value '%ofsets'; did you mean '%offsets'"):
        found.why("ofsets")


def test_why_takes_a_name_on_the_command_line():
    done = run_cli("uses", "-", "--why", "%base", input=TEXT)
    assert (done.returncode, done.stdout) == (0, analyze_uses(TEXT).why(5))
