"""`--max-error` bounds a result, so the errors of the approximations that lead to it add up."""

import pytest

import egg_triton

RULES = """
(rewrite (arith.divf x y) (Approx (arith.subf x y) 1e-6 0.0 inf) :name "near")
(rewrite (tt.dot a b c "ieee" n) (Approx (tt.dot a b c "tf32" n) 1e-6 0.0 inf) :name "near-dot")
"""
T = "tensor<16x16xf32>"
LOOP = f"%r = scf.for %i = %n to %m step %m iter_args(%s = %x) -> ({T}) : i32 {{ BODY scf.yield %t : {T} }}"


def op(result, name, *operands):
    type_ = f"{T} * {T} -> {T}" if name == "tt.dot" else T
    return f"%{result} = {name} {', '.join(f'%{each}' for each in operands)} : {type_}\n"


def div(result, *operands):
    return op(result, "arith.divf", *operands)


def exact_ops_left(body, max_error, tmp_path, rules=RULES):
    (path := tmp_path / "mine.egg").write_text(rules)
    text = f"tt.func @f(%x: {T}, %y: {T}, %z: {T}, %n: i32, %m: i32) -> {T} {{\n{body}\ntt.return %r : {T} }}"
    result = egg_triton.optimize(text, "sm90", "none", "mine", [path], max_error=max_error).text
    return result.count("arith.divf") + result.count("tt.dot") - result.count("inputPrecision = tf32")


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (div("a", "x", "y") + div("b", "a", "z") + div("r", "b", "y"), [3, 2, 1, 0]),
        (div("a", "x", "y") + div("b", "x", "z") + op("r", "arith.addf", "a", "b"), [2, 0, 0, 0]),
        (div("a", "x", "y") + div("b", "x", "z") + op("r", "arith.mulf", "a", "b"), [2, 1, 0, 0]),
        (div("a", "x", "y") + op("r", "arith.mulf", "a", "a"), [1, 1, 0, 0]),
        (LOOP.replace("BODY", div("t", "s", "y")), [1, 1, 1, 1]),
        (LOOP.replace("BODY", div("a", "z", "y") + op("t", "arith.addf", "s", "a")), [1, 0, 0, 0]),
        (LOOP.replace("BODY", div("a", "z", "y") + op("t", "arith.mulf", "s", "a")), [1, 1, 1, 1]),
        (LOOP.replace("BODY", op("t", "tt.dot", "y", "z", "s")), [1, 0, 0, 0]),
        (LOOP.replace("BODY", op("t", "tt.dot", "s", "z", "y")), [1, 1, 1, 1]),
        (op("a", "tt.dot", "x", "y", "z") + op("r", "tt.dot", "a", "y", "z"), [2, 1, 0, 0]),
        (div("a", "x", "y") + f"%b = math.absf %a {{kept}} : {T}\n" + div("r", "b", "z"), [2, 1, 0, 0]),
    ],
    ids=[
        "chain", "sum", "product", "square", "carried round", "summed by a loop", "multiplied by a loop",
        "accumulated dot", "dot of its own result", "chained dots", "through an op that is no term",
    ],
)  # fmt: skip
def test_only_as_many_approximations_are_taken_as_the_bound_has_room_for(body, left, tmp_path):
    assert [exact_ops_left(body, bound, tmp_path) for bound in (5e-7, 1e-6, 2e-6, 3e-6)] == left


def test_a_loops_counter_has_no_error_to_pass_to_its_masked_loads(tmp_path):
    pointers = "tensor<16x16x!tt.ptr<f32>>"
    body = f"""%some = arith.cmpi slt, %i, %m : i32
      %mask = tt.splat %some : i1 -> tensor<16x16xi1>
      %a = tt.load %p, %mask, %y : {pointers}
      {op("t", "tt.dot", "a", "z", "s")}"""
    start = "%at = arith.extsi %n : i32 to i64\n%base = tt.int_to_ptr %at : i64 -> !tt.ptr<f32>\n"
    start += f"%p = tt.splat %base : !tt.ptr<f32> -> {pointers}\n"
    assert exact_ops_left(start + LOOP.replace("BODY", body), 1e-6, tmp_path) == 0


@pytest.mark.parametrize("near", ["(Approx x 1e-6 0.0 inf)", "(math.absf (Approx x 1e-6 0.0 inf))"])
def test_two_values_near_one_term_stay_different(near, tmp_path):
    (path := tmp_path / "mine.egg").write_text(
        f"(rewrite (math.sin x) {near})\n(rewrite (math.tan x) {near})"
    )
    text = f"""tt.func @f(%x: {T}) -> ({T}, {T}) {{
      {op("a", "math.sin", "x")} {op("b", "math.tan", "x")} tt.return %a, %b : {T}, {T} }}"""
    exact = egg_triton.optimize(text, rules="none", rule_files=[path]).text
    assert "math.sin" in exact and "math.tan" in exact
    loose = egg_triton.optimize(text, rules="none", rule_files=[path], max_error=1e-6).text
    assert "math.sin" not in loose and "math.tan" not in loose
