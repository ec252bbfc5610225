"""`rules prove`: what it proves, what it refutes, and that it says no more than it knows."""

import re
import shlex
from pathlib import Path

import pytest
from corpus import ROOT, run_cli

from egg_triton import InputError, check
from egg_triton.verify.proof.solver import assumptions, questions
from egg_triton.verify.proof.verdicts import TIME_OUT, Proof
from egg_triton.workbench.authoring.testing import prove_rules, try_rules

RULES = ROOT / "tests/data/rules"
RIGHT, WRONG = (sorted(RULES.glob(f"{kind}/*.egg")) for kind in ("right", "wrong"))
I32 = '(= "i32" (element-of x))'
F32 = '(= "f32" (element-of x))'
LOWEST = """;; @means (low v n) (and (is-integer v) (>= (signed v) n))
(function low (Value) i64 :merge (max old new))
"""
MAX = '"arith.maxsi"'


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_solver(monkeypatch):
    for module in (assumptions, questions):
        monkeypatch.setattr(module, "has_solver", lambda: False)


def proofs(text):
    Path("mine.egg").write_text(text, encoding="utf-8")
    return [*prove_rules(["mine.egg"])]


def rewrite(old, new, *conditions):
    return f"(rule ((= v {old}) {' '.join(conditions)}) ((union v {new})))"


def is_confirmed(refutation):
    found, error = refutation.found, refutation.options.partition(" ")[2]
    options = {"arguments": found.arguments, "grid": found.grid, "max_error": float(error) if error else None}
    return check(refutation.before, refutation.after, **options).status == "different"


@pytest.mark.parametrize("path", RIGHT, ids=lambda path: path.stem)
def test_a_right_file_passes_and_is_proved(path):
    found = [*try_rules([str(path)])]
    assert all(each.passed for each in found)
    assert all(each.is_proved for each in found if isinstance(each, Proof))


MISSING = {
    "divisor-merge-product": "@means (zeros v n1)",
    "reload-as-masked": "(no-write-between first second)",
    "select-one-zero": "it needs a condition",
}


@pytest.mark.parametrize("path", WRONG, ids=lambda path: path.stem)
def test_a_wrong_file_fails_with_an_example_that_check_confirms_or_with_what_it_lacks(path):
    failed = [x for x in try_rules([str(path)]) if isinstance(x, Proof) and not x.passed]
    assert failed
    for proof in failed:
        assert MISSING[path.stem] in str(proof) if path.stem in MISSING else is_confirmed(proof.refutation)


@pytest.mark.parametrize("path", WRONG, ids=lambda path: path.stem)
def test_a_wrong_file_fails_without_the_solver_too(path, no_solver):
    assert not all(each.passed for each in prove_rules([str(path)]))


def test_each_rule_of_the_audit_fails():
    found = [*prove_rules([str(RULES / "audit.egg")])]
    assert len(found) == (RULES / "audit.egg").read_text().count(":name") > 40
    assert [each.rule for each in found if each.meets("tested")] == []


def test_samples_find_a_fault_at_a_guards_edge_where_the_solver_gives_up(monkeypatch):
    monkeypatch.setattr(questions.Script, "solve", lambda script, effort: "unknown")
    monkeypatch.setattr(assumptions, "_answers", {})
    assert next(prove_rules([str(RULES / "audit.egg")], ["two-quotients"])).status == "refuted"


def test_a_union_that_holds_one_way_asks_to_be_a_refinement():
    rule = rewrite("(arith.muli x (Bits 0 _))", "(Bits 0 v)")
    assert "put `;; @refines` above the rule" in str(proofs(rule)[0])
    assert proofs(f";; @refines\n{rule}")[0].status == "proved"


def test_induction_takes_a_proof_to_any_length_and_any_number_of_trips():
    widened = rewrite(
        f"(tt.reduce (arith.extsi x to) axis {MAX})", f"(arith.extsi (tt.reduce x axis {MAX}) to)"
    )
    doubled = "(= i (Carried l x (arith.addi i y))) (= j (Carried l x (arith.addi y j)))"
    assert proofs(widened)[0].status == "proved"
    assert proofs(f"(rule ({doubled}) ((union i j)))")[0].status == "proved"


def test_a_sum_in_another_order_needs_only_to_be_called_inexact():
    total = '(tt.reduce {} axis "arith.addf")'.format
    rule = rewrite(total("(arith.addf x y)"), f"(arith.addf {total('x')} {total('y')})")
    assert "must say @inexact" in str(proofs(rule)[0])
    assert "but for the order in which its sums add" in proofs(f";; @inexact\n{rule}")[0].detail


def test_a_rule_with_a_variable_over_ops_is_proved_for_each():
    rule = '(rewrite (f x y) (f y x) :for ((f {})) :when ((= "i32" (element-of x))) :name "swap")'.format
    (right,) = proofs(rule("commutative"))
    assert right.rule == "swap" and right.status == "proved" and "for each of" in right.detail
    assert [each.rule for each in proofs(rule("arith.addi arith.subi"))] == ["swap-subi"]


def test_the_rules_on_memory_pass():
    found = [*try_rules([str(ROOT / "examples/memory/accesses.egg")])]
    assert all(each.passed for each in found), [each for each in found if not each.passed]
    assert all(each.is_proved for each in found if isinstance(each, Proof))


def test_the_facts_of_an_imported_file_are_proved_too():
    Path("low.egg").write_text(f";; @exports low\n{LOWEST}(rule ((= v (math.absi x))) ((set (low v) 1)))")
    found = proofs(";; @imports low\n;; @refines\n" + rewrite("(math.absi x)", "x", "(>= (low x) 0)"))
    assert [each.status for each in found] == ["proved", "proved", "refuted"]


@pytest.mark.parametrize(("least", "status"), [("tested", 0), ("bounded", 0), ("proved", 1)])
def test_require_fails_a_weaker_verdict(least, status):
    done = run_cli("rules", "prove", RULES / "right/mul-reduce-to-dot.egg", "--require", least)
    assert done.returncode == status and ("--require proved asks for more" in done.stdout) == status


def test_without_the_solver_only_small_domains_are_proved(no_solver):
    rule = ";; @refines\n" + rewrite("(arith.subi (arith.addi x y) y)", "x")
    (wide,) = proofs(rule)
    assert wide.status == "tested" and "egg-triton[prove]" in wide.detail
    (narrow,) = proofs(
        rewrite("(arith.xori (arith.xori x (Bits 5 _)) (Bits 5 _))", "x", '(= "i8" (element-of x))')
    )
    assert narrow.status == "proved"


PAIRS = {
    "wrap-around": (
        rewrite('(arith.cmpi (arith.addi x (Bits 1 _)) x "ne")', "(Bits 1 v)"),
        rewrite('(arith.cmpi (arith.addi x (Bits 1 _)) x "sgt")', "(Bits 1 v)"),
    ),
    "a type that no example has": (
        rewrite(
            "(arith.shrui (arith.shli x (Bits 4 _)) (Bits 4 _))", "(arith.andi x (Bits 0xFFFFFFF x))", I32
        ),
        rewrite("(arith.shrui (arith.shli x (Bits 4 _)) (Bits 4 _))", "(arith.andi x (Bits 0xFFFFFFF x))"),
    ),
    "one constant in 2^32": (
        rewrite('(arith.cmpi (arith.xori x (Bits c _)) x "eq")', "(Bits 0 v)", "(!= c 0)"),
        rewrite(
            '(arith.cmpi (arith.muli x (Bits 0x9E3779B1 _)) (Bits 0x12345679 _) "eq")', "(Bits 0 v)", I32
        ),
    ),
    "a power of two": (
        rewrite(
            "(arith.remui x (Bits c _))", "(arith.andi x (Bits (- c 1) x))", "(> c 0) (= 0 (& c (- c 1)))"
        ),
        rewrite(
            "(arith.remsi x (Bits c _))", "(arith.andi x (Bits (- c 1) x))", "(> c 0) (= 0 (& c (- c 1)))"
        ),
    ),
    "poison": (
        rewrite(
            "(arith.andi x (arith.extsi c to))", "(arith.select c x (Bits 0 x))", '(= "i1" (element-of c))'
        ),
        rewrite("(arith.select c x (Bits 0 _))", '(arith.andi x (arith.extsi c "i32"))', I32),
    ),
    "NaN": (
        rewrite('(arith.cmpf x x "ueq")', "(Bits 1 v)"),
        rewrite('(arith.cmpf x x "oeq")', "(Bits 1 v)"),
    ),
    "signed zeros": (
        rewrite("(arith.subf x (Number 0.0 _))", "x"),
        rewrite("(arith.addf x (Number 0.0 _))", "x"),
    ),
    "flushed subnormals": (
        rewrite(
            "(arith.negf x)", "(arith.mulf x (Number -1.0 x))", F32, '(keeps-subnormals "f32" "multiply")'
        ),
        rewrite("(arith.negf x)", "(arith.mulf x (Number -1.0 x))", F32),
    ),
    "pointers": (
        rewrite("(tt.addptr (tt.addptr p a) b)", "(tt.addptr (tt.addptr p b) a)"),
        rewrite("(tt.addptr p (arith.extui a to))", "(tt.addptr p a)"),
    ),
    "indices": (
        rewrite("(tt.trans (tt.trans x a) b)", "(tt.trans x (permuted a b))"),
        rewrite("(tt.trans (tt.trans x a) b)", "(tt.trans x (permuted b a))"),
    ),
    "reductions": (
        rewrite(f"(tt.reduce (arith.extsi x to) axis {MAX})", f"(arith.extsi (tt.reduce x axis {MAX}) to)"),
        rewrite(f"(tt.reduce (arith.extui x to) axis {MAX})", f"(arith.extui (tt.reduce x axis {MAX}) to)"),
    ),
    "trips": (
        rewrite("(Final l x (Carried l x next))", "x", "(= next (Carried l x next))"),
        rewrite("(Final l x y)", "y"),
    ),
    "an address that the load does not read": (
        "(rule ((loads n x p m o) (= v (arith.select m x y))) ((union v (Reloaded n p m y))))",
        "(rule ((loads n x p m o) (= s (shape-of o)))"
        " ((union x (arith.select m (Reloaded n p (Absent) (Absent)) o))))",
    ),
    "a store's mask": (
        "(rule ((stores n e p (arith.select m x y) m)) ((union e (Stored n p x m))))",
        "(rule ((stores n e p (arith.select m x y) (Absent))) ((union e (Stored n p x m))))",
    ),
    "the order of a dot's operands": (
        ";; @inexact\n"
        + rewrite(
            "(tt.dot a b c p i)",
            "(tt.trans (tt.dot (tt.trans b o) (tt.trans a o) (tt.trans c o) p i) o)",
            "(= o (last-two-swapped (shape-of c)))",
        ),
        ";; @inexact\n"
        + rewrite("(tt.dot a b c p i)", "(tt.dot b a c p i)", "(= (shape-of a) (shape-of b))"),
    ),
    "PTX": tuple(
        rewrite(
            "(arith.xori (arith.andi x y) z)",
            f'(tt.elementwise_inline_asm/3 x y z "lop3.b32 $0, $1, $2, $3, {table};" "=r,r,r,r" 1 "i32")',
            I32,
        )
        for table in ("0x6a", "0x6b")
    ),
    "a step that its lowering defines": tuple(
        "(constructor Twice (Value) Value) (rewrite (Twice x) (arith.addi x x))\n;; @refines\n"
        + rewrite(f"(arith.shli x (Bits {n} _))", "(Twice x)")
        for n in (1, 2)
    ),
}


ONE_WAY = ("wrap-around", "one constant in 2^32", "poison", "NaN")


@pytest.mark.parametrize("name", PAIRS)
def test_a_right_rule_is_proved_and_its_wrong_twin_refuted(name):
    tag = ";; @refines\n" * (name in ONE_WAY)
    right, wrong = (proofs(tag + text)[-1] for text in PAIRS[name])
    assert right.is_proved, right
    assert wrong.refutation and is_confirmed(wrong.refutation), wrong


def test_a_transfer_function_and_its_merge_are_proved_from_the_meaning():
    rule = "(rule ((= v (arith.{} x y)) (= n (max (low x) (low y)))) ((set (low v) n)))"
    assert [each.status for each in proofs(LOWEST + rule.format("maxsi"))] == ["proved", "proved"]
    assert re.match(
        r"refuted: \(low v -?\d+\) does not hold of v = ", str(proofs(LOWEST + rule.format("minsi"))[1])
    )
    assert proofs(LOWEST.replace("(max old new)", "(+ old new)"))[0].status == "refuted"


def test_a_wrong_transfer_function_is_refuted():
    text = (RULES / "right/ranges.egg").read_text()
    assert any(each.refutation for each in proofs(text.replace("(hi v) (+ ha hb)", "(hi v) (max ha hb)")))


def test_a_refinement_may_give_any_result_that_its_step_allows():
    step = ";; @means (Sign x result) (= (< (signed x) 0) (< (signed result) 0))\n"
    step += "(constructor Sign (Value) Value)\n"
    lowering = ';; @refines\n(rewrite (Sign x) (arith.{} x (Bits 1 x)) :when ((= "i32" (element-of x))))'
    assert proofs(step + lowering.format("shrsi"))[0].status == "proved"
    assert proofs(step + lowering.format("shli"))[0].status == "refuted"


def test_a_rule_that_builds_a_step_must_meet_its_needs():
    step = ";; @means (Half x) (where (>= (signed x) 0) (arith.divsi x (Bits 2 x)))\n"
    step += "(constructor Half (Value) Value)\n"
    assert proofs(step + "(rewrite (Half x) (arith.shrui x (Bits 1 x)))")[0].status == "proved"
    assert proofs(step + "(rewrite (arith.divsi x (Bits 2 _)) (Half x))")[0].status == "refuted"


@pytest.mark.parametrize(
    ("tag", "status"), [("@inexact", "tested"), ("@inexact 0 ulps", "refuted"), ("", "refuted")]
)
def test_an_inexact_rule_is_held_to_the_ulps_that_it_states(tag, status):
    rule = rewrite("(arith.divf x (Number 3.0 _))", "(arith.mulf x (Number (/ 1.0 3.0) x))", F32)
    assert proofs(f";; x / 3 = x · (1 / 3)\n;; {tag}\n{rule}")[0].status == status


@pytest.mark.parametrize(
    ("bounds", "status"),
    [("1e-6 1e-9 1e-3", "tested"), ("1e-6 1e-9 1e-2", "refuted"), ("1e-8 1e-9 1e-3", "refuted")],
)
def test_an_approximation_is_held_to_its_error_over_its_range(bounds, status):
    assert proofs(rewrite("(math.sin x)", f"(Approx x {bounds})", F32))[0].status == status


@pytest.mark.parametrize(("guard", "status"), [("(> c 0.0)", "tested"), ("", "refuted")])
def test_a_fast_math_rule_is_held_to_the_algebra_of_reals(guard, status):
    old = "(arith.maxnumf (arith.mulf x k) (arith.mulf y k))"
    rule = rewrite(old, "(arith.mulf (arith.maxnumf x y) k)", "(is-number k c)", guard)
    assert proofs(f";; @fast-math\n{rule}")[0].status == status


def test_a_steps_numbers_are_unknown_or_else_named_as_a_bound():
    step = ";; @means (Times x k) (arith.{} x ({} k x))\n(constructor Times (Value {}) Value)\n"
    absolute = "(rewrite (Times (math.absf x) k) (math.absf (Times x k)))"
    assert proofs(step.format("mulf", "Number", "f64") + absolute)[0].status == "refuted"
    (proof,) = proofs(step.format("muli", "Bits", "i64") + "(rewrite (Times x k) (arith.muli (Bits k x) x))")
    assert str(proof) == "proved within bounds: a few values of k"


def test_bounds_and_reasons_are_stated():
    assert re.search(
        "proved within bounds: .*rank 3.*; then run with up to 2048 elements",
        str(proofs(rewrite("(tt.trans (Carried l x x) o)", "(tt.trans x o)"))[0]),
    )
    counter = "(= i (Carried l (Bits 0 _) (arith.addi i (Bits 2 _))))"
    odd = rewrite('(arith.cmpi i (Bits 1 _) "eq")', "(Bits 0 v)", counter, I32.replace("x", "i"))
    assert proofs(odd)[0].detail == "up to 3 trips; then run with up to 260 trips"
    unknown = proofs(rewrite("(math.cos (arith.negf x))", "(math.cos x)", F32))[0]
    assert str(unknown) == "only tested: the solver has no model of math.cos"
    never = proofs(rewrite("(arith.addi x (Bits c _))", "x", "(> c 5) (< c 3)"))[0]
    assert never.status == "tested" and "no types, shapes and constants on which it matches" in never.detail


def test_a_fact_that_can_never_be_derived_fails():
    rule = "(rule ((= v (arith.maxsi x (Bits c _))) (> c 5) (< c 3)) ((set (low v) c)))"
    assert str(proofs(LOWEST + rule)[1]) == "not provable: its conditions can never hold together"


def test_a_time_out_is_never_a_pass(monkeypatch):
    monkeypatch.setattr(questions.Script, "solve", lambda script, effort: "unknown")
    rule = rewrite("(arith.addi (arith.ori x y) (arith.andi y x))", "(arith.addi y x)", "{}")
    (nothing,) = proofs(rule.format('(= "i64" (element-of x))'))
    assert (nothing.status, nothing.detail, nothing.passed) == ("tested", TIME_OUT, False)
    (partly,) = proofs(rule.format(""))
    assert partly.status == "bounded" and "not 3 of its 5 cases" in partly.detail


def test_a_type_on_which_a_rule_builds_nonsense_fails_it():
    (proof,) = proofs((RULES / "right/lop3.egg").read_text().replace('(= "i32" (element-of x))', ""))
    assert not proof.passed and "x: i64" in str(proof)


@pytest.mark.parametrize(
    ("meaning", "message"),
    [
        ("(low v) true", "1:11: expected 2 names"),
        ("(lo v n) true", "1:11: unknown fact or constructor 'lo'; did you mean 'low'"),
        ("(low v n) (>= (singed v) n)", "1:25: unknown name 'singed'; did you mean 'signed'"),
        ("(low v n)\n;;  (>= (signed v) m)", "2:20: unknown variable 'm'"),
        ("(low v n) (>= (signed v) n", "1:1: expected ;; @means"),
        ("(low v n) (>= (signed v))", "1:21: >= takes 2 arguments"),
        ("(low v n) (>= v n)", r"\d+:1: .*@means"),
        ('(low v n) (>= (signed v) "a")', r"\d+:1: .*@means"),
    ],
)
def test_a_mistake_in_a_meaning_has_its_place(meaning, message):
    with pytest.raises(InputError, match=rf"^mine\.egg:{message}"):
        proofs(f";; @means {meaning}\n(function low (Value) i64 :merge (max old new))")


def test_the_command_saves_a_counter_example_for_check():
    done = run_cli(
        "rules", "prove", RULES / "wrong/understated-error.egg", RULES / "right/lop3.egg", "--save", "found"
    )
    assert done.returncode == 1 and done.stdout.endswith("1 proved, 1 refuted\n")
    confirmed = run_cli(*shlex.split(re.search("again: egg-triton (.*)", done.stdout)[1]))
    assert confirmed.returncode == 1 and "different" in confirmed.stdout
    assert run_cli("rules", "prove", "--rule", "convert-once").stdout.endswith("1 proved within bounds\n")


@pytest.mark.parametrize(("operands", "is_right"), [("a b c", True), ("a b (Bits 0 c)", False)])
def test_a_fact_about_a_dot_is_run(operands, is_right):
    text = f""";; @means (product v a b c) (= v (tt.dot a b c "ieee" 0))
    (relation product (Value Value Value Value))
    (rule ((= v (tt.dot a b c "ieee" 0))) ((product v {operands})))"""
    (proof,) = proofs(text)
    assert proof.is_proved if is_right else is_confirmed(proof.refutation)


def test_a_counter_example_shows_beside_elements_that_are_poison():
    rule = """(rule ((loads n v p mask (Absent)) (= shape (shape-of mask)) (= 1 (vec-length shape))
                     (= 4 (vec-get shape 0)))
                    ((let square (tt.trans (tt.reshape mask (vec-of 2 2)) (vec-of 1 0)))
                     (union v (Reloaded n p (arith.andi mask (tt.reshape square shape)) (Absent)))))"""
    assert is_confirmed(proofs(rule)[0].refutation)


def test_a_lowering_that_fits_no_type_fails():
    step = ";; @means (Twice x) (arith.addi x x)\n(constructor Twice (Value) Value)\n"
    (proof,) = proofs(step + "(rewrite (Twice x) (arith.addf x x))")
    assert not proof.passed and "it builds arith.addf" in str(proof)


@pytest.mark.parametrize(("highest", "is_refuted"), [("3.38e38", False), ("1e39", True)])
def test_an_approximate_dot_is_run_at_the_top_of_its_range(highest, is_refuted):
    narrow = '(tt.dot (arith.truncf a "bf16") (arith.truncf b "bf16") c "ieee" 0)'
    rule = rewrite(
        '(tt.dot a b c "tf32x3" 0)', f"(Approx {narrow} 1e-2 1e-30 {highest})", F32.replace("x", "a")
    )
    assert (proofs(rule)[0].status == "refuted") == is_refuted
