"""`egg-triton rules`: it passes the rules that are right, and names those that are not."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from corpus import ROOT, kernel_ir, run_cli
from plugged import IS_TOO_OLD

from egg_triton import InputError
from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import resolve
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.ops import TERM_OPS
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.sexpr import read_forms
from egg_triton.rules.runner.database import Database
from egg_triton.rules.runner.diagnosis import admit
from egg_triton.verify.proof import record
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.workbench.authoring.reference import list_rules, new_rule_file, schema_text, terms_text
from egg_triton.workbench.authoring.testing import files_of, try_file, try_rules

EXAMPLES = sorted((ROOT / "examples/rules").glob("*.egg"))
SUM = """tt.func @f(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %zero = arith.constant dense<0.0> : tensor<8xf32>
  %sum = arith.addf %x, %zero : tensor<8xf32>
  %z = arith.divf %sum, %y : tensor<8xf32>
  tt.return %z : tensor<8xf32>
}
"""
DOT = """tt.func @f(%a: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %d = tt.dot %a, %a, %a, inputPrecision = tf32x3 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}
"""
COMMUTE = '(rewrite (arith.addf x y) (arith.addf y x) :name "commute")'
ADD_ZERO = '(rewrite (arith.addf x (Number 0.0 _)) x :name "add-zero")'


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def results(rules, directives, example=SUM):
    Path("mine.egg").write_text(f"{rules}\n// -----\n{directives}\n{example}", encoding="utf-8")
    return [*try_file(*files_of(["mine.egg"])[0], proves=False, variants=0)]


def outcomes(*file):
    return {each.rule: ("ok: " if each.passed else "FAIL: ") + each.detail for each in results(*file)}


def examples_only(path):
    return [*try_file(*files_of([path])[0], proves=False, variants=0)]


@pytest.mark.parametrize("name", rulesets.importable_names())
def test_every_built_in_rule_passes_its_examples(name):
    rule_set = rulesets.builtin(name)
    known = Vocabulary(rule_set)
    proved = {rule.name for rule in rule_set.rules if record.recorded(rule, known) in ("proved", "bounded")}
    path = str(rulesets.builtin_path(name))
    found = [*try_file(rule_set, path, proves=False, variants=1, settled=proved)]
    assert not [each for each in found if each.passed is False]
    tested = {each.rule for each in found if each.detail.startswith("fires, verifies, and is equal")}
    tested |= {rule.family for rule in rule_set.rules if rule.name in tested}
    skipped = {each.rule for each in found if each.passed is None} if IS_TOO_OLD else set()
    assert {rule.written_name for rule in rule_set.rules if rule.rewrites} - tested <= skipped


@pytest.mark.parametrize("name", rulesets.builtin_names())
def test_a_built_in_set_can_be_copied_as_a_users_file(name):
    builtin = rulesets.builtin(name)
    assert [rule.name for rule in admit(builtin.text, builtin.source).rules] == [
        r.name for r in builtin.rules
    ]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short_and_passes(path):
    assert len(path.read_text(encoding="utf-8").splitlines()) < 20
    assert all(each.passed for each in try_rules([str(path)]))


def test_a_new_file_passes_and_is_never_overwritten():
    assert new_rule_file("my-rule.egg") == "my-rule.egg"
    assert [(each.rule, each.passed) for each in examples_only("my-rule.egg")] == [("my-rule", True)] * 2
    Path("my-rule.egg").write_text("edited")
    with pytest.raises(InputError, match="File exists"):
        new_rule_file("my-rule")
    assert Path("my-rule.egg").read_text() == "edited"


@pytest.mark.parametrize(
    "name", ["", "../up", 'a"b', "a b", "-x", "cleanup", "convert-once", "all", "x" * 300]
)
def test_a_name_that_would_not_work_is_refused(name):
    with pytest.raises(InputError):
        new_rule_file(name)
    assert not list(Path().iterdir())


def test_only_the_unsound_rule_is_blamed_and_with_an_input():
    found = outcomes(COMMUTE + ADD_ZERO, "// @fires commute add-zero")
    assert found["commute"].startswith("ok: fires")
    assert re.match(r"(?s)FAIL: unsound: .*on this input:.*x = .*-0\.0", found["add-zero"])


@pytest.mark.parametrize(
    ("rule", "report"),
    [
        ('(rewrite (arith.subf x y) x :name "r")', "never fires on this example"),
        ('(rewrite (arith.addf x y) (arith.addi x y) :name "r")', "builds IR that Triton rejects"),
        ('(rewrite (arith.addf x y) (arith.addf (math.absf x) y) :name "r")', "grows without end"),
        ('(rewrite (arith.addf x y) (Approx x 1e-3 0.0 inf) :name "r")', "builds nothing new"),
        ('(rewrite (arith.addf x y) (arith.extsi x "i64") :name "r")', "unites values of different"),
    ],
)
def test_a_faulty_rule_is_reported(rule, report):
    assert re.match(f"FAIL: .*{report}", outcomes(rule, "// @fires r")["r"])


def test_a_rule_with_no_example_and_one_that_fires_on_a_counter_example_fail():
    found = outcomes(COMMUTE + ADD_ZERO, "// @quiet commute\n// @fires commute")
    assert found["commute"] == "FAIL: fires on its counter-example"
    assert found["add-zero"] == "FAIL: never fires: no example says // @fires add-zero"


def test_two_rules_that_grow_only_together_are_reported():
    rules = """(rewrite (arith.addf x y) (arith.subf x (arith.negf y)) :name "a")
        (rewrite (arith.subf x y) (arith.addf x (arith.negf y)) :name "b")"""
    assert any("grows without end" in detail for detail in outcomes(rules, "// @fires a b").values())


def test_a_tolerance_excuses_only_a_rule_that_says_it_is_inexact():
    directives = "// @fires r\n// @max-error 1e-6\n// @assume-range 1e-9:1e9"
    rule = """(rewrite (arith.divf x y) (arith.mulf x (arith.divf (Number 1.0 y) y))
        :when ((written x)) :name "r")"""
    assert outcomes(rule, directives)["r"].startswith("FAIL: unsound")
    assert (
        "ok: fires, verifies, and is equal within 1e-06" in outcomes(f";; @inexact\n{rule}", directives)["r"]
    )


def test_a_rule_that_changes_how_a_dot_rounds_must_say_so():
    rule = '(rewrite (tt.dot a b c "tf32x3" n) (tt.dot a b c "ieee" n) :name "r")'
    assert "must say @inexact" in outcomes(rule, "// @fires r", DOT)["r"]
    assert outcomes(f";; @inexact\n{rule}", "// @fires r", DOT)["r"].startswith("ok")


def test_an_example_that_shows_no_values_does_not_pass():
    example = "tt.func @f(%x: f32, %y: f32) {\n %z = arith.addf %x, %y : f32\n tt.return\n}"
    assert outcomes(COMMUTE, "// @fires commute", example)["commute"].startswith("FAIL")


def test_an_example_for_a_newer_triton_is_skipped():
    Path("mine.egg").write_text(f"{COMMUTE}\n// -----\n// @fires commute\n// @triton 99.0\nsyntax to come")
    assert [(each.passed, each.detail) for each in examples_only("mine.egg")] == [(None, "needs Triton 99.0")]


def test_examples_may_stand_beside_the_file_and_name_a_target():
    Path("mine.egg").write_text(COMMUTE.replace(":name", ':when ((lacks "tf32")) :name'))
    parts = [
        f"// @{word} commute\n// @target {target}\n{SUM}"
        for word, target in (("fires", "gfx950"), ("quiet", "h100"))
    ]
    Path("mine.test.mlir").write_text("// -----\n".join(parts))
    found = [(each.place, each.passed) for each in examples_only("mine.egg")]
    assert found == [("mine.test.mlir:1", True), ("mine.test.mlir:10", True)]


@pytest.mark.parametrize(
    ("directives", "example", "message"),
    [
        ("// @fires comute", SUM, r"3:4: unknown rule 'comute'; did you mean 'commute'"),
        ("// @fire commute", SUM, r"3:4: unknown directive 'fire'; did you mean 'fires'"),
        ("// @fires commute\n// @target sm9O", SUM, r"4:4: unknown target"),
        ("// @fires commute\n// @max-error tiny", SUM, r"4:4: .*'tiny'"),
        ("// @target /etc/target.toml", SUM, r"3:4: a rule file reads no other file"),
        ("// a sum", SUM, r"3:1: say what this example shows"),
        ("// @fires commute", SUM.replace("%x, %zero", "%x, %nothing"), r"6:\d+: use of undeclared"),
    ],
)
def test_a_mistake_in_an_example_has_its_place(directives, example, message):
    with pytest.raises(InputError, match=rf"^mine\.egg:{message}"):
        outcomes(COMMUTE, directives, example)


def test_an_example_can_say_what_the_output_has_and_lacks():
    found = outcomes(COMMUTE, "// @fires commute\n// @contains arith.addf %zero, %x\n// @lacks arith.mulf")
    assert found["commute"].startswith("ok")
    found = outcomes(COMMUTE, "// @fires commute\n// @contains math.exp\n// @lacks arith.divf")
    assert "FAIL: the rewritten IR lacks 'math.exp' and contains 'arith.divf'" in found["commute"]


def test_an_example_can_say_that_the_costs_pick_a_rule():
    example = SUM.replace("dense<0.0>", "dense<-0.0>")
    cheaper = '(rewrite (arith.addf x (Bits 0x80000000 _)) x :name "r")'
    assert outcomes(cheaper, "// @picks r", example)["r"].endswith("the costs pick it")
    dearer = "(rewrite (arith.divf x y) (arith.divf (arith.mulf x (Number 1.0 x)) y)"
    dearer += ' :when ((written x)) :name "r")'
    assert "FAIL: fires, but the costs of sm90 do not pick it" in outcomes(dearer, "// @picks r")["r"]


def test_show_prints_the_rewritten_ir():
    results(COMMUTE, "// @fires commute")
    shown, plain = (run_cli("rules", "test", "mine.egg", *flags).stdout for flags in (["--show"], []))
    assert "arith.addf %zero, %x" in shown and "arith.addf" not in plain
    assert plain.endswith("1 passed, 0 failed; 1 proved\n")


@pytest.mark.parametrize(
    ("name", "change"),
    [("any-mask", "for the constant on line"), ("any-reciprocal", "3.0 for the constant")],
)
def test_variants_of_an_example_catch_a_wrong_guard_with_no_proof(name, change):
    found = [*try_rules([str(ROOT / f"tests/data/rules/wrong/{name}.egg")], proves=False)]
    assert [each.passed for each in found] == [True, False]
    assert "unsound on a variant" in found[1].detail and change in found[1].detail


@pytest.mark.parametrize(
    ("rule", "operation", "change"),
    [
        (
            "(rewrite (arith.shrui x (Bits 7 _)) (arith.andi (arith.shrsi x (Bits 7 x)) (Bits 0x1FFFFFF x))",
            "shrui",
            "i8 for i32",
        ),
        (
            "(rewrite (arith.remui (tt.make_range a b) (Bits 7 _)) (tt.make_range a b)",
            "remui",
            "the size 4 doubled",
        ),
    ],
)
def test_variants_have_other_types_and_shapes(rule, operation, change):
    first = "%x" if operation == "shrui" else "%i"
    lines = ["%i = tt.make_range {start = 0 : i32, end = 4 : i32} : !t"] * (first == "%i")
    lines += [
        "%c = arith.constant dense<7> : !t",
        f"%y = arith.{operation} {first}, %c : !t",
        "tt.return %y : !t",
    ]
    results(
        f'{rule} :name "r")',
        "// @fires r",
        "!t = tensor<4xi32>\ntt.func @f(%x: !t) -> !t {\n" + "\n".join(lines) + "\n}",
    )
    assert (
        f"unsound on a variant of its example, with {change}"
        in [*try_rules(["mine.egg"], proves=False)][-1].detail
    )


def test_watch_runs_again_on_a_save_and_outlives_a_mistake():
    path = Path(new_rule_file("watched"))
    command = [Path(sys.executable).with_name("egg-triton"), "rules", "test", path, "--watch"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A job in the background is started with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:

        def next_report():
            lines = []
            while (line := process.stdout.readline()) and "Waiting" not in line:
                lines.append(line)
            return "".join(lines)

        def save(text):
            Path("draft").write_text(text)
            Path("draft").replace(path)

        try:
            good = path.read_text()
            assert "2 passed, 0 failed" in next_report()
            save(good.replace("arith.subi (", "arith.sub ("))
            assert "error: watched.egg:7:" in next_report()
            save(good.replace("y) y) x", "y) y) y"))
            assert "unsound" in next_report()
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.stdout.read()
        finally:
            process.kill()


def test_the_list_has_each_rules_set_numerics_and_meaning():
    done = run_cli("rules", "list", ROOT / "examples/rules/rsqrt.egg")
    assert re.search(r"^cleanup +convert-once +exact +.+ proved within bounds$", done.stdout, re.MULTILINE)
    assert re.search(r"^tf32x3 +split-tf32x3 +inexact +\w", done.stdout, re.MULTILINE)
    assert re.search(
        r"^rsqrt +divide-by-rsqrt +approximate +x / sqrt.* only tested$", done.stdout, re.MULTILINE
    )
    assert all(rule.meaning for rule in list_rules(resolve()))


def test_the_schema_is_a_program_that_declares_every_op():
    database = Database()
    database.run(schema_text())
    assert TERM_OPS.keys() <= database.snapshot().tables.keys()


@pytest.mark.parametrize("name", ["layer_norm.ttir", "matmul_f16.sm90.optimize_accumulator_init.mlir"])
def test_the_terms_that_are_shown_match_when_pasted_into_a_rule(name):
    text = kernel_ir(name)
    shown = [form for form, _ in read_forms(terms_text(text, name), name)]
    assert len(shown) > 50
    Path("pasted.egg").write_text(
        ";; @imports integers\n"
        + "\n".join(f'(rule ({form}) () :name "{at}")' for at, form in enumerate(shown))
    )
    ((search, _),) = rewrite(read_module(text), resolve(rules="none", rule_files=["pasted.egg"])).functions
    assert set(search.model.graph.matches) >= {str(at) for at in range(len(shown))}
