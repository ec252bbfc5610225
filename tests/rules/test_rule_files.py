"""Rule files: mistakes have a place, nothing reaches outside, and a file's names are its own."""

import re

import pytest
from corpus import kernel_ir, run_cli

import egg_triton
from egg_triton import InputError
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.admission import PRIMITIVES
from egg_triton.rules.runner.diagnosis import admit

KERNEL = """tt.func @f(%x: tensor<8xf32>, %n: tensor<8xi32>) -> (tensor<8xf32>, tensor<8xi32>) {
  %one = arith.constant dense<1.0> : tensor<8xf32>
  %y = arith.mulf %x, %one : tensor<8xf32>
  %m = arith.subi %n, %n : tensor<8xi32>
  tt.return %y, %m : tensor<8xf32>, tensor<8xi32>
}"""
TIMES_ONE = ';; x · 1 = x\n(rewrite (arith.mulf x (Number 1.0 _)) x\n         :name "times-one")\n'


@pytest.fixture
def optimize(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*texts, kernel=KERNEL, **options):
        names = ["mine.egg", "other.egg"][: len(texts)]
        for name, text in zip(names, texts, strict=True):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return egg_triton.optimize(kernel, rule_files=names, **options)

    return run


# The ‸ marks the place that the message must name.
MISTAKES = [
    ("(rewrite (‸arith.adf x y) x)", "did you mean 'arith.addf'?"),
    ("(‸rewrit (arith.addf x y) x)", "did you mean 'rewrite'?"),
    ("(rewrite ‸(arith.addf x) x)", "expected (arith.addf x y), but this has 1"),
    ("(rewrite (arith.addf left y) ‸lefft)", "unknown variable 'lefft'; did you mean 'left'?"),
    ('(rewrite (arith.cmpi x y ‸"lt") x)', "unknown predicate 'lt'; did you mean"),
    ('(rewrite (arith.extf x ‸"fp32") x)', "did you mean 'f32'?"),
    ('(rewrite (math.absf x) x :when ((= ‸"bfloat16" (element-of x))))', "did you mean 'bf16'?"),
    ('(rewrite (tt.reduce x 0 ‸"arith.maxf") x)', "unknown combiner"),
    ("(rewrite (‸tt.load p) p)", 'ask of any other (defined-by v "tt.load")'),
    ("(rewrite (arith.select ‸$ture x y) x)", "did you mean '$true'?"),
    ("(rule ((= v (math.absf x)) (‸is-numbr x 1.0)) ((union v x)))", "did you mean 'is-number'?"),
    ("(rule ((= v (math.absf x))) ((‸unoin v x)))", "did you mean 'union'?"),
    ("(rule ((= v (math.absf x)) ‸(union v x)) ())", "is an action"),
    ("(rule ((= v (math.absf x))) (‸(union v)))", "expected (let name value), (union a b)"),
    ("‸(rule (= v (math.absf x)) ((union v x)))", "expected (rule ((condition) ...) ((action) ...))"),
    ("(rewrite (math.absf x)\n  (arith.mulf x (Number ‸2 x)))", "as in 2.0"),
    ('(rewrite (math.absf x)\n  (tt.expand_dims x ‸"1"))', "of sort String, where i64 is expected"),
    ("‸(rewrite (math.absf x) x :when ((> n 0)))", "a term or a relation must give its value"),
    ("(rewrite (math.absf x) x :when ‸(> n 0))", "a list of conditions"),
    ("(rewrite (math.absf x) x ‸:nme \"a\")", "did you mean ':name'?"),
    ("(rewrite (math.absf x) x ‸:name)", ":name needs a value"),
    ("(rewrite (math.absf x) x :name ‸a)", "a name is a string"),
    ("(rewrite (math.absf x) (Bits ‸0xZZ x))", "neither a number nor a variable"),
    ("(relation seen (‸Valu))", "did you mean 'Value'?"),
    ("(relation seen (Value))\n‸(relation seen (i64))", "seen is already declared"),
    ("‸(function size (Value) i64)", ":merge"),
    ("‸(let limit 4)", "(let $name value)"),
    ("‸(relation)", "(relation name (Sort ...))"),
    ("‸()", "expected a name after '('"),
    (";; ‸@inexcat\n(rewrite (math.absf x) x)", "did you mean 'inexact'?"),
    (";; @approximate\n‸(rewrite (math.absf x) x)", "(Approx value error low high)"),
    (";; egg-triton rules ‸2\n", "rule format 2 is unknown"),
    ("‸(rewrite (math.absf x) x", "never closed"),
    ("(rewrite (math.absf x) x)‸)", "closes nothing"),
    ('(rewrite (math.absf x) x :name ‸"a\\q")', "its escapes are"),
    ("‸# a comment\n", "expected '(' or ';'"),
    (f'{TIMES_ONE}‸(rewrite (math.absf x) x :name "times-one")', "already has a rule 'times-one'"),
    # These fail only when they run.
    (f'{TIMES_ONE}‸(rewrite (arith.subi x x) (arith.extsi x "i64") :name "w")',
     "'w' unites values of different element types"),
    ("‸(rewrite (arith.subi x x) (tt.join x x))\n" + TIMES_ONE, "'mine:1' unites values of different shapes"),
    ('‸(rewrite (arith.subi x x) (Bits (/ 1 0) x) :name "d")', "'d' calls / on arguments for which"),
]  # fmt: skip


@pytest.mark.parametrize(("marked", "message"), MISTAKES)
def test_a_mistake_is_given_its_line_and_column(optimize, marked, message):
    before = marked[: marked.index("‸")].split("\n")
    with pytest.raises(InputError) as error:
        optimize(marked.replace("‸", ""))
    assert str(error.value).startswith(f"mine.egg:{len(before)}:{len(before[-1]) + 1}: ")
    assert message in str(error.value)
    assert "%" not in str(error.value) and "\n" not in str(error.value)


WRITE = "(py-exec \"open('written', 'w')\" (py-dict) (py-dict))"
ESCAPES = [
    '(include "secret.egg")',
    '(relation r (String)) (input r "secret.egg")',
    '(output "written" (Absent))',
    '(print-function Site 9 :file "written")',
    '(print-stats :file "written")',
    '(fail (output "written" (Absent)))',
    '(with-ruleset r (include "secret.egg"))',
    '(relation output (String Value)) (fail (output "written" (Absent)))',
    '(run-schedule (output "written" (Absent)))',
    '(ruleset r) (sort Code (UnstableFn (String) String))',
    f"(let $x {WRITE})",
    f"(rule () ((let x {WRITE})))",
    f"(rule ((= x {WRITE})) ())",
    f"(rewrite (arith.subi x x) x :when ((= y {WRITE})))",
    f"(primitive p () String (py-to-string {WRITE}))",
    f"(function f () String :merge (py-to-string {WRITE}))",
    f"(lacks (py-to-string {WRITE}))",
    '(let $f (unstable-fn "py-exec"))',
    '(relation r (PyObject))',
    '(rule () ((output "written" (Absent))))',
]  # fmt: skip


@pytest.mark.parametrize("text", ESCAPES)
def test_a_rule_file_cannot_reach_files_or_python(optimize, tmp_path, text):
    (tmp_path / "secret.egg").write_text("hidden-words")
    with pytest.raises(InputError, match=r"^mine\.egg:1:\d+: ") as error:
        optimize(text)
    assert "hidden-words" not in str(error.value)
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    "text",
    [
        '(relation output (String Value)) (output "written" (Absent))',
        '(relation include (String)) (include "written")',
        '(relation r (String)) (r "a\\") (output \\"written\\" (Absent)) (r \\"b")',
        '(ruleset r (output "written" (Absent)))',
        '(rule () () :ruleset (output "written" (Absent)))',
    ],
)
def test_what_only_looks_like_a_command_does_nothing(optimize, tmp_path, text):
    assert optimize(text + TIMES_ONE).rules_used == ["times-one"]
    assert not (tmp_path / "written").exists()


def test_every_listed_primitive_is_one_of_egglogs():
    for name in set(PRIMITIVES) - {"="}:
        with pytest.raises(InputError) as error:
            admit(f"(rule ((= v (math.absf x)) (= y ({name} v 1 2.0))) ())", "p.egg")
        assert "not declared" not in str(error.value), name


def test_text_in_a_rule_stays_text_in_the_result(optimize):
    name, asm = 'naïve \\"<b>\\" (rule)', '\\") ; \\\\ é\\n$0'
    rule = f'(rewrite (arith.subi x x) (tt.elementwise_inline_asm x "{asm}" "=r,r" 1 "i32") :name "{name}")'
    result = optimize(rule, force="mine")
    assert result.rules_used == ['naïve "<b>" (rule)']
    assert '"\\22) ; \\\\ \\C3\\A9\\0A$0"' in result.text
    back = f'(rewrite (tt.elementwise_inline_asm x "{asm}" c 1 e) (Bits 0 x) :name "back")'
    assert optimize(back, kernel=result.text).rules_used == ["back"]


@pytest.mark.parametrize(
    "term",
    [
        "(tt.trans x (vec-of 0 0))",
        '(arith.sitofp (Number inf (arith.fptosi x "i32")) "f32")',
        '(arith.extf (arith.constant 1 "!tt.ptr<f32>" (shape-of x)) "f32")',
        '(ttg.convert_layout x "#b>) -> () tt.return <")',
        '(arith.extf (arith.truncf x (+ "f16>" " // ")) "f32")',
        "(Site 999)",
    ],
)
def test_a_term_that_is_no_op_is_never_written(optimize, term):
    layout = "sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]"
    kernel = f"""!t = tensor<8x8xf32, #ttg.blocked<{{{layout}}}>>
      module attributes {{"ttg.num-warps" = 4 : i32}} {{
      tt.func @f(%x: !t) -> !t {{ %y = math.exp %x : !t  tt.return %y : !t }} }}"""
    result = optimize(f"(rewrite (math.exp x) {term})", kernel=kernel, force="mine")
    assert result.rules_used == [] and "math.exp" in result.text


def test_a_files_names_clash_with_no_other_files(optimize):
    builtin = {
        form.items[1].atom
        for name in rulesets.builtin_names()
        for form in rulesets.builtin(name).declarations
        if form.head == "relation"
    }
    declared, variable = sorted(builtin)[:2]
    mine = f"""(relation {declared} (Value Value)) (relation written (i64)) (let $unit 1.0)
        (rule ((= v (arith.mulf {variable} lacks)) (is-number lacks $unit)) (({declared} v {variable})))
        (rule (({declared} v x)) ((union v x)) :name "first")"""
    other = f"""(function {declared} (Value) i64 :merge (max old new)) (let $unit 0)
        (primitive twice (i64) i64 (* 2 _0))
        (rule ((= v (arith.subi x x))) ((set ({declared} v) (twice $unit))))
        (rule ((= n ({declared} v))) ((union v (Bits n v))) :name "second")"""
    assert optimize(mine, other).rules_used == ["first", "second"]


def test_a_file_named_as_a_built_in_set_takes_its_place(tmp_path):
    (path := tmp_path / "cleanup.egg").write_text(TIMES_ONE, encoding="utf-8")
    assert egg_triton.optimize(KERNEL, rule_files=[path]).rules_used == ["times-one"]


def test_a_constant_pattern_matches_only_that_constant(optimize):
    assert optimize(TIMES_ONE).rules_used == ["times-one"]
    assert optimize(TIMES_ONE.replace("(Number 1.0 _)", "(Bits 0x3F800000 x)")).rules_used == ["times-one"]
    assert optimize(TIMES_ONE.replace("1.0", "2.0")).rules_used == []


def test_a_type_can_be_asked_for_in_a_pattern_and_in_an_action(optimize):
    rule = """(rule ((= c (arith.constant bits "f32" (shape-of x))) (= v (arith.mulf x c)))
        ((union c (tt.splat (arith.constant bits (element-of x) (vec-empty)) (shape-of x)))) :name "splat")"""
    assert re.search(r"tt\.splat .* f32 -> tensor<8xf32>", optimize(rule, force="splat").text)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + TIMES_ONE.encode(),
        TIMES_ONE.replace("\n", "\r\n").encode(),
        TIMES_ONE.replace("\n", "\r").encode(),
        TIMES_ONE.replace(" ", "\t").encode(),
        TIMES_ONE.replace(" ", "\u00a0").encode(),
        TIMES_ONE.replace("\n", "  \n\n").rstrip().encode(),
    ],
    ids=["BOM", "CRLF", "CR", "tabs", "no-break spaces", "blank lines"],
)
def test_a_file_is_read_as_editors_save_it(optimize, saved):
    assert optimize(saved).rules_used == ["times-one"]


def test_another_encoding_is_named(optimize):
    with pytest.raises(InputError, match=r"mine\.egg: this is not UTF-8"):
        optimize(TIMES_ONE.encode("utf-16"))


def test_facts_that_double_for_ever_stop_at_the_budget(optimize):
    rule = "(relation n (i64)) (n 1) (rule ((n k)) ((n (* 2 k)) (n (+ 1 (* 2 k)))))"
    assert any("budget of 100 nodes" in note for note in optimize(rule, max_nodes=100).notes)


def test_the_command_reports_a_mistake_although_no_rule_could_match(tmp_path):
    (tmp_path / "mine.egg").write_text(";; @needs nothing\n(rewrite (math.absf x)\n  (math.abs x))")
    done = run_cli("opt", "-", "--rule-file", "mine.egg", input=kernel_ir("histogram.ttir"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: mine.egg:3:4: unknown name 'math.abs'; did you mean 'math.abs")


CANCEL = '(rewrite (arith.subf (arith.addf x y) y) x {}:name "cancel")'


@pytest.mark.parametrize(
    "text",
    [
        ";; @fast-math\n\n" + CANCEL.format(""),
        ";; @fast-math\n\n;; (x + y) - y = x\n" + CANCEL.format(""),
        ";; @fast-math\n(let $unused 1)\n" + CANCEL.format(""),
        CANCEL.format("\n;; @fast-math\n"),
        CANCEL.format("") + " ;; @fast-math\n",
    ],
    ids=[
        "before a blank line",
        "before a comment",
        "before a declaration",
        "inside",
        "at the end of the line",
    ],
)
def test_a_tag_is_never_lost(text, tmp_path):
    (path := tmp_path / "cancel.egg").write_text(text)
    kernel = (
        "tt.func @f(%x: f32, %y: f32) -> f32 {\n"
        "%s = arith.addf %x, %y : f32\n%d = arith.subf %s, %y : f32\ntt.return %d : f32\n}"
    )
    used = [egg_triton.optimize(kernel, rule_files=[path], fast_math=it).rules_used for it in (False, True)]
    assert used == [[], ["cancel"]]
