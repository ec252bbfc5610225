"""The memory facts, and the barriers and frozen loops that follow from them."""

import pytest

import egg_triton
from egg_triton.driver.fences.memory import read_backs
from egg_triton.extract.targets.target import builtin
from egg_triton.frontends.parser.text import read_module

P, V = "tensor<16x!tt.ptr<f32>>", "tensor<16xf32>"
SPARE = """%all = arith.cmpi slt, %lane, %far : tensor<16xi32>
%spare = tt.load %first, %all, %zeros : tensor<16x!tt.ptr<f32>>"""


def kernel(body, visibility="public"):
    """%first and %second are two runs of %p, and %other is one of %q. A rule drops %spare's mask."""
    return f"""tt.func {visibility} @f(%p: !tt.ptr<f32>, %q: !tt.ptr<f32>, %n: i32, %flag: i1) {{
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %zeros = arith.constant dense<0.0> : {V}
      %far = arith.constant dense<16> : tensor<16xi32>
      %lane = tt.make_range {{start = 0 : i32, end = 16 : i32}} : tensor<16xi32>
      %ps = tt.splat %p : !tt.ptr<f32> -> {P}
      %qs = tt.splat %q : !tt.ptr<f32> -> {P}
      %first = tt.addptr %ps, %lane : {P}, tensor<16xi32>
      %second = tt.addptr %first, %far : {P}, tensor<16xi32>
      %other = tt.addptr %qs, %lane : {P}, tensor<16xi32>
      {SPARE}
      {body}
      tt.return
    }}"""


@pytest.fixture
def only_read_backs(monkeypatch):
    """Stores have barriers of their own, which tests/driver/test_cliffs.py counts."""
    monkeypatch.setattr("egg_triton.driver.fences.fencing.order_overwrites", lambda function: None)


def copy(source, target, name="%x"):
    return f"{name} = tt.load %{source} : {P}\ntt.store %{target}, {name} : {P}\n"


def put(target):
    return f"tt.store %{target}, %spare : {P}\n"


def loop(body, attributes=""):
    return f"scf.for %i = %c0 to %n step %c1 : i32 {{\n{body}}} {attributes}\n"


@pytest.mark.parametrize(
    ("body", "barriers"),
    [
        (copy("second", "other") + put("first"), 0),
        (put("first") + copy("first", "other"), 1),
        (put("other") + copy("first", "second"), 1),
        (put("first") + copy("second", "other"), 0),
        (put("first") + put("other") + copy("second", "other"), 1),
        (put("first") + copy("first", "other") + copy("other", "second", "%y"), 2),
        (loop(copy("first", "other")) + put("first"), 1),
        (loop(copy("first", "second")) + put("first"), 0),
        (f"scf.if %flag {{\n{put('first')}}}\n" + copy("first", "other"), 1),
        (f"cf.cond_br %flag, ^a, ^b\n^a:\n{put('first')}tt.return\n^b:\n" + copy("first", "other"), 0),
    ],
    ids=[
        "loads come first", "the same place", "two arguments may alias", "apart in one argument",
        "a later write may overlap", "twice", "from an earlier trip", "apart in a loop", "in a branch",
        "before an early return",
    ],
)  # fmt: skip
def test_a_changed_kernel_has_a_barrier_wherever_it_may_read_back(only_read_backs, body, barriers):
    result = egg_triton.optimize(kernel(body), "sm90", force="load-unmasked")
    assert result.rules_used
    assert result.text.count(".barrier") == barriers


def test_a_kernel_that_no_rule_changes_gets_no_barrier():
    assert (
        ".barrier"
        not in egg_triton.optimize(kernel(put("first") + copy("first", "other")), rules="dots").text
    )


def test_a_called_function_may_follow_a_write_and_precede_a_read():
    assert (
        egg_triton.optimize(kernel(put("other"), "private"), force="load-unmasked").text.count(".barrier")
        == 2
    )


@pytest.mark.parametrize(("target", "frozen"), [("other", 2), ("second", 0)])
def test_a_prefetched_loop_that_may_read_back_keeps_its_accesses(only_read_backs, target, frozen):
    body = f"%x = tt.load %first, %all, %zeros : {P}\ntt.store %{target}, %x : {P}\n"
    text = kernel(loop(body, "{tt.num_stages = 3 : i32}") + put("other"))
    assert len(read_backs(read_module(text).functions()[0], builtin("sm90").hardware).frozen) == frozen
    result = egg_triton.optimize(text, "sm90", force="load-unmasked,unroll-2-trips")
    assert ("arith.cmpi" in result.text) == bool(frozen)
    assert (".barrier" in result.text) == bool(frozen)
