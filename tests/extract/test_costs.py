"""The estimate follows from what the chosen program does, and a user can price an op or a step."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import egg_triton
from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import resolve
from egg_triton.extract.cost.margin import is_clearly_better
from egg_triton.extract.targets.target import builtin, read_target
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form

EXAMPLES = Path(__file__).parents[2] / "examples"
T = "tensor<1024xf32>"


def extraction(text, *, warps=4, stages=3, target="sm90", **options):
    module = from_generic_form(mlir.generic_form(text, mlir.new_context()), "test")
    ((_, found),) = rewrite(module, replace(resolve(target, **options), warps=warps, stages=stages)).functions
    return found


@pytest.fixture
def written(tmp_path):
    """The usage of a function as it is written."""
    (path := tmp_path / "idle.egg").write_text('(rule ((= v (Site n))) ((union v v)) :name "idle")')
    return lambda text, **options: extraction(text, rules="idle", rule_files=[path], **options).usage


def unary(*lines):
    return f"tt.func @f(%x: {T}, %y: {T}) -> {T} {{\n{chr(10).join(lines)}\ntt.return %r : {T}\n}}"


def tile(name, rows, columns, element, by_rows):
    """Pointers to a tile of an aligned matrix, and their load."""
    p, whole = f"!tt.ptr<{element}>", f"{rows}x{columns}"
    parts = []
    for axis, (size, shape) in enumerate(((rows, f"{rows}x1"), (columns, f"1x{columns}"))):
        v, stride = f"%{name}{axis}", 1 if axis == by_rows else 4096
        parts.append(f"""
        {v}r = tt.make_range {{start = 0 : i32, end = {size} : i32}} : tensor<{size}xi32>
        {v}e = tt.expand_dims {v}r {{axis = {1 - axis} : i32}} : tensor<{size}xi32> -> tensor<{shape}xi32>
        {v}s = arith.constant dense<{stride}> : tensor<{shape}xi32>
        {v}m = arith.muli {v}e, {v}s : tensor<{shape}xi32>
        {v} = tt.broadcast {v}m : tensor<{shape}xi32> -> tensor<{whole}xi32>""")
    return f"""{"".join(parts)}
        %{name}o = arith.addi %{name}0, %{name}1 : tensor<{whole}xi32>
        %{name}s = tt.splat %{name}p : {p} -> tensor<{whole}x{p}>
        %{name}at = tt.addptr %{name}s, %{name}o : tensor<{whole}x{p}>, tensor<{whole}xi32>
        %{name} = tt.load %{name}at : tensor<{whole}x{p}>"""


def matmul(element="f32", b_by_rows=True, aligned=16, m=128, n=128, k=32):
    c = f"tensor<{m}x{n}x{'i32' if element == 'i8' else 'f32'}>"
    pointer = f"!tt.ptr<{element}> {{tt.divisibility = {aligned} : i32}}"
    return f"""tt.func @f(%ap: {pointer}, %bp: {pointer}, %n: i32, %step: i32, %c: {c}) -> {c} {{
      %r = scf.for %i = %step to %n step %step iter_args(%sum = %c) -> ({c}) : i32 {{
        {tile("a", m, k, element, True)} {tile("b", k, n, element, b_by_rows)}
        %d = tt.dot %a, %b, %sum, inputPrecision = tf32
          : tensor<{m}x{k}x{element}> * tensor<{k}x{n}x{element}> -> {c}
        scf.yield %d : {c}
      }}
      tt.return %r : {c}
    }}"""


def test_only_a_wide_operand_across_k_meets_bank_conflicts(written):
    assert written(matmul(), warps=8)["bank_conflict"] > 0
    assert "bank_conflict" not in written(matmul(b_by_rows=False), warps=8)
    assert "bank_conflict" not in written(matmul("f16"), warps=8)


@pytest.mark.parametrize(("element", "k"), [("f32", 32), ("i8", 128)])
def test_dealing_the_columns_removes_the_conflicts_and_is_chosen_only_there(written, element, k):
    stock = written(matmul(element, k=k), warps=8)
    dealt = extraction(matmul(element, k=k), warps=8, rules="dots,cleanup", force="deal-columns")
    assert dealt.usage.get("bank_conflict", 0) <= stock["bank_conflict"] / 4
    assert extraction(matmul(element, k=k), warps=8, rules="dots,cleanup").rules_used
    assert not extraction(matmul(element, False, k=k), warps=8, rules="dots,cleanup").rules_used


def test_a_load_is_as_wide_as_its_alignment_and_a_narrow_one_is_not_prefetched(written):
    wide, narrow = (written(matmul("f16", aligned=each), warps=8) for each in (16, 2))
    assert narrow["global_access"] > 7 * wide["global_access"]
    assert "narrow_load" in narrow
    assert "narrow_load" not in wide
    assert "narrow_load" in written(matmul("f16"), warps=8, stages=1)


def test_registers_and_shared_memory_run_out(written):
    assert "spill" not in written(matmul("f16"))
    assert written(matmul("f16", m=256, n=256))["spill"] > 0
    assert "shared_overflow" not in written(matmul("f16", k=128))
    assert written(matmul("f16", k=128), stages=5)["shared_overflow"] > 0


def test_exp_costs_more_than_exp2(written):
    exp, exp2 = (written(unary(f"%r = math.{name} %x : {T}")) for name in ("exp", "exp2"))
    assert exp == exp2 | {"float": exp["float"]}


def test_a_sum_that_fuses_into_an_fma_is_free(written):
    product = written(unary(f"%r = arith.mulf %x, %y : {T}"))
    assert written(unary(f"%p = arith.mulf %x, %y : {T}", f"%r = arith.addf %p, %y : {T}")) == product
    assert written(unary(f"%p = arith.subf %x, %y : {T}", f"%r = arith.addf %p, %y : {T}")) != product


IDENTITIES = {
    "broadcast": "(tt.broadcast X shape)",
    "reshape": "(tt.reshape X shape)",
    "transpose": "(tt.trans X (vec-of 0 1))",
    "there and back": "(tt.trans (tt.trans X (vec-of 1 0)) (vec-of 1 0))",
    "through rank 3": "(tt.reshape (tt.trans (tt.expand_dims X 0) (vec-of 1 0 2)) shape)",
    "a copy dropped": "(tt.split (tt.broadcast (tt.expand_dims X 2) (vec-push shape 2)) 0)",
}
PLACES = {
    "dot lhs": "((= v (tt.dot a b c p n)) (written v) (= x a) ASK) ((union v (tt.dot NEW b c p n)))",
    "dot rhs": "((= v (tt.dot a b c p n)) (written v) (= x b) ASK) ((union v (tt.dot a NEW c p n)))",
    "scaled lhs": "((= v (tt.dot_scaled x b c sa sb fa fb pa pb m)) (written v) ASK)"
    " ((union v (tt.dot_scaled NEW b c sa sb fa fb pa pb m)))",
    "pointers": "((loads n v x mask other) ASK) ((union v (Reloaded n NEW mask other)))",
}


@pytest.mark.parametrize("identity", IDENTITIES)
@pytest.mark.parametrize(
    ("text", "places"),
    [
        pytest.param(matmul(), ("dot lhs", "dot rhs", "pointers"), id="tf32"),
        pytest.param((EXAMPLES / "mxfp4_matmul.ttir").read_text(), ("scaled lhs",), id="mxfp4"),
    ],
)
def test_an_identity_never_lowers_an_estimate(tmp_path, identity, text, places):
    ask = "(written x) (= shape (shape-of x)) (= 2 (vec-length shape))"
    new = IDENTITIES[identity].replace("X", "x")
    rules = [f'(rule {PLACES[at]} :name "same-{n}")'.replace("ASK", ask) for n, at in enumerate(places)]
    (path := tmp_path / "same.egg").write_text("\n".join(rules).replace("NEW", new))
    plain = extraction(text, rules="scaled-dot" if "scaled" in text else "dots")
    beside = extraction(text, rules=f"{'scaled-dot' if 'scaled' in text else 'dots'},same", rule_files=[path])
    assert beside.cost == pytest.approx(plain.cost)
    assert beside.rules_used == plain.rules_used
    assert "share-words" in beside.rules_used or "scaled" not in text


def test_a_gain_must_exceed_the_error_of_what_changed():
    target = replace(builtin("sm90"), costs={"alu": 1.0, "shuffle": 1.0, "sector": 1.0})
    old = {"alu": 100, "sector": 100}
    assert is_clearly_better(target, {"alu": 80, "sector": 100}, old)
    assert not is_clearly_better(target, {"alu": 98, "sector": 100}, old)
    assert not is_clearly_better(target, {"shuffle": 80, "sector": 100}, old)


SWAP = """
(constructor Quick (Value) Value)
(rule ((= v (Quick x))) ((typed-like v x)))
(rule ((= v (math.exp2 x)) (written v)) ((union v (Quick x))) :name "to-quick")
(rewrite (Quick x) (math.exp (arith.mulf x (Number 0.6931471805599453 x))) :name "quick-by-exp")
"""


@pytest.mark.parametrize(
    ("header", "table", "is_taken"),
    [
        ("", "", False),
        ("", '"math.exp2" = 9', True),
        ("", "math.exp2 = 9", True),
        ("", '"math.exp2:f32" = 9', True),
        ("", '"math.exp2:f16" = 9', False),
        ("", "Quick = 0.001", True),
        (";; @cost Quick 0.001", "", True),
        (";; @cost math.exp2 9", "", True),
        (";; @cost Quick 0.001", "Quick = 9", False),
    ],
)
def test_a_user_prices_an_op_or_a_constructor(tmp_path, header, table, is_taken):
    (rules := tmp_path / "mine.egg").write_text(f"{header}\n{SWAP}")
    (target := tmp_path / "t.toml").write_text(f'version = 2\nbase = "sm90"\n[ops]\n{table}\n')
    result = egg_triton.optimize(unary(f"%r = math.exp2 %x : {T}"), target, "mine", rule_files=[rules])
    assert ("math.exp2" not in result.text) == is_taken


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[ops]\n"math.exq" = 1', "t.toml:3: unknown op 'math.exq'"),
        ('[ops]\n"math.exp" = -1', "t.toml:3: math.exp must be a number"),
        ('[ops]\n"tt.dot" = 1', "t.toml:3: tt.dot is priced by the dot_ keys"),
        ("version = 2\n[costs]\nlhs_bytewise = 1", "t.toml:4: lhs_bytewise belongs to version 1"),
    ],
)
def test_a_price_that_would_never_apply_is_refused(text, message):
    with pytest.raises(egg_triton.InputError, match=re.escape(message)):
        read_target(f'base = "sm90"\n{text}', "t.toml")


@pytest.mark.parametrize(
    ("old", "new", "ratio"),
    [
        ("transposed_reduction", "reduction_across_warps", 1),
        ("lhs_repeated", "operand_repeated", 1),
        ("lhs_across_k", "operand_across_k", 1),
        ("lhs_bytewise", "shared_access", 1),
        ("rhs_across_k", "bank_conflict", 1 / 15),
        ("convert", "convert_integer", 1),
    ],
)
@pytest.mark.parametrize("head", ["", 'version = 1\nbase = "sm90"'])
def test_a_retired_cost_prices_the_same_work_under_its_new_name(head, old, new, ratio):
    assert read_target(f"{head}\n[costs]\n{old} = 3", "t.toml").costs[new] == pytest.approx(3 * ratio)
