"""Nodes that can have no place are known before the choice, so that one emission is enough."""

import pytest

import egg_triton
from egg_triton.extract import extraction

POINTERS, FLOATS = "tensor<64x!tt.ptr<f32>>", "tensor<64xf32>"


def kernel(*lines):
    head = f"tt.func @f(%p: {POINTERS}, %q: {POINTERS}, %m: tensor<64xi1>, %n: i32) -> {FLOATS} {{"
    return "\n".join([head, *lines, f"tt.return %r : {FLOATS}", "}"])


FIRST, SECOND = f"%x = tt.load %p, %m : {POINTERS}", f"%y = tt.load %q : {POINTERS}"
SELECT = f"%r = arith.select %m, %x, %y : tensor<64xi1>, {FLOATS}"


@pytest.fixture
def emissions(monkeypatch):
    made, emit = [], extraction.emit
    monkeypatch.setattr(extraction, "emit", lambda *given: made.append(emit(*given)) or made[-1])
    return made


@pytest.mark.parametrize(("loads", "is_folded"), [((SECOND, FIRST), True), ((FIRST, SECOND), False)])
def test_a_load_takes_as_other_only_what_exists_before_it(emissions, loads, is_folded):
    result = egg_triton.optimize(kernel(*loads, SELECT), rules="loads", force="select-as-other")
    assert ("select-as-other" in result.rules_used) == is_folded
    assert [each.failed for each in emissions] == [set()]


def test_a_loops_own_value_is_not_offered_after_it(emissions, tmp_path):
    rule = '(rule ((= v (Final loop init next))) ((union v (arith.negf (arith.negf next)))) :name "escape")'
    (path := tmp_path / "escape.egg").write_text(rule)
    text = kernel(
        "%c0 = arith.constant 0 : i32",
        "%c1 = arith.constant 1 : i32",
        SECOND,
        f"%r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %y) -> ({FLOATS}) : i32 {{",
        f"%next = arith.addf %sum, %y : {FLOATS}",
        f"scf.yield %next : {FLOATS}",
        "}",
    )
    assert not egg_triton.optimize(text, rules=[], rule_files=[path], force="escape").rules_used
    assert [each.failed for each in emissions] == [set()]


def test_a_value_can_be_seen_after_each_early_return_that_follows_it(emissions):
    text = kernel(
        "%zero = arith.constant 0 : i32",
        "%empty = arith.cmpi eq, %n, %zero : i32",
        "cf.cond_br %empty, ^out, ^second",
        "^out:",
        f"%nothing = arith.constant dense<0.0> : {FLOATS}",
        f"tt.return %nothing : {FLOATS}",
        "^second:",
        SECOND,
        "cf.cond_br %empty, ^left, ^right",
        "^left:",
        "cf.br ^last",
        "^right:",
        "cf.br ^last",
        "^last:",
        FIRST,
        SELECT,
    )
    result = egg_triton.optimize(text, rules="loads", force="select-as-other")
    assert result.rules_used == ["select-as-other"] and egg_triton.check(text, result.text, effort=0.1)
    assert [each.failed for each in emissions] == [set()]
