"""`egg-triton explain`: what built each op, what lost, why a rule did not fire, and the page."""

import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from corpus import KERNEL_IR, ROOT, kernel_ir, run_cli

import egg_triton
from egg_triton.driver.settings import resolve
from egg_triton.frontends.files import modules_in
from egg_triton.workbench.explain.explaining import explain
from egg_triton.workbench.explain.page import page_of
from egg_triton.workbench.explain.why_not import why_not

ATTENTION = ["attention_fwd_tf32x3.sm90.f32_dot_tc.mlir", "attention_bwd.gfx942.optimize_dot_operands.mlir"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HALVED = """tt.func @f(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %two = arith.constant dense<2.0> : tensor<1024xf32>
  %half = arith.divf %x, %two : tensor<1024xf32>
  tt.return %half : tensor<1024xf32>
}"""
RIVALS = """(rewrite (arith.divf x (Number 2.0 _)) (arith.mulf x (Number 0.5 x)) :name "times-half")
(rewrite (arith.divf x (Number 2.0 _)) (tt.precise_divf (arith.addf x x) (Number 4.0 x)) :name "detour")
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def settings(rules, **options):
        (tmp_path / "mine.egg").write_text(rules, encoding="utf-8")
        return resolve("sm90", "none", rule_files=["mine.egg"], **options)

    return settings


def cycles(option):
    return float(re.match(r"[\d,]+", option.verdict)[0].replace(",", ""))


def test_what_lost_costs_what_opt_gives_when_it_is_forced(own):
    (change,) = explain(HALVED, "k.ttir", own(RIVALS)).changes
    assert (change.place, change.title, change.rules) == ("k.ttir:3", "%half = arith.divf", ["times-half"])
    lost = {option.origin: cycles(option) for option in change.decisions[0].lost}
    forced = egg_triton.optimize(HALVED, "sm90", "none", "detour", ["mine.egg"])
    assert lost == {"as written": round(forced.cost_before), "detour": round(forced.cost_after)}


def test_a_cheaper_term_that_was_not_forced_and_an_op_that_stayed_are_explained(own):
    assert "but --force sets it aside" in str(explain(HALVED, "k.ttir", own(RIVALS, force="detour")))
    assert "kept as written" in str(explain(HALVED, "k.ttir", own(RIVALS.splitlines()[1])))


def test_each_dot_of_attention_has_its_source_line_and_a_reason_for_the_written_form():
    text = kernel_ir(ATTENTION[0])
    found, result = explain(text, "k.mlir", resolve()), egg_triton.optimize(text)
    assert found.after == result.text
    assert sorted({rule for change in found.changes for rule in change.rules}) == result.rules_used
    dots = [change for change in found.changes if change.title.endswith("tt.dot")]
    lines = [number for number, line in enumerate(text.splitlines(), 1) if " tt.dot " in line]
    assert [(c.place, c.kernel_line) for c in dots] == [
        (f"k.mlir:{line}", f"kernels.py:{source}") for line, source in zip(lines, (53, 60), strict=True)
    ]
    for change in dots:
        verdicts = {option.origin: option.verdict for option in change.decisions[0].lost}
        assert verdicts["as written"] == "sm90 cannot run it"


def test_why_not_names_the_two_kwidths():
    examples = (ROOT / "rules/rewrites/shared-operand.test.mlir").read_text()
    said = why_not(
        next(modules_in(examples, "k.mlir", "2", split=False)), "k.mlir", resolve(), "share-buffer"
    )
    assert re.search(r"k\.mlir:\d+: kWidth is 8 and other-kWidth is 4\n.*direct = %direct \(line \d+\)", said)
    line, column = map(int, re.search(r"shared-operand\.egg:(\d+):(\d+)", said).groups())
    rule_lines = (ROOT / "rules/rewrites/shared-operand.egg").read_text(encoding="utf-8").splitlines()
    assert rule_lines[line - 1][column - 1 :].startswith("(= kWidth other-kWidth)")


@pytest.mark.parametrize(
    ("rules", "answer"),
    [
        ('(rewrite (math.exp x) x :name "r")', "mine.egg:1:10:\n    (math.exp x)\n  Nothing here meets it"),
        (
            '(rewrite (arith.divf x (math.sqrt y)) x :name "r")',
            "k.ttir:3: arith.divf's y is %two (the constant 2.0",
        ),
        ('(rewrite (arith.divf x x) x :name "r")', "and x is %x (an argument of tt.func, line 1)"),
        (
            '(rewrite (arith.divf x y) x :when ((= "f16" (element-of x))) :name "r")',
            '(element-of x) is "f32"',
        ),
        (
            '(rewrite (arith.divf x y) x :when ((> n 3.0) (is-number y n)) :name "r")',
            "(> n 3.0)\n  k.ttir:3: n is 2.0",
        ),
        ('(rewrite (arith.divf x y) x :when ((= (shape-of x) (vec-of 8))) :name "r")', "is (vec-of 1024)"),
        (
            "(relation big (Value))\n(rule ((is-number v n) (> n 9.0)) ((big v)))\n"
            '(rewrite (arith.divf x y) x :when ((big y)) :name "r")',
            "from a rule that fails at mine.egg:2:24:\n    (> n 9.0)\n  k.ttir:2: n is 2.0",
        ),
        ('(rewrite (arith.divf x y) x :name "r")', "r fired, and is used at k.ttir:3."),
        (RIVALS.replace("detour", "r"), "r fired, but what it built lost"),
        (
            '(rewrite (arith.divf x y) (Approx x 0.5 1.0 2.0) :name "r")',
            "needs --max-error 0.5 --assume-range 1:2",
        ),
    ],
)
def test_why_not_gives_the_reason(own, rules, answer):
    assert answer in why_not(HALVED, "k.ttir", own(rules), "r")


def test_why_not_knows_of_budgets_options_and_misspelt_names(own):
    assert "budget of 0 iterations" in why_not(HALVED, "k.ttir", own(RIVALS, max_iterations=0), "detour")
    assert "--rules leaves out tf32x3" in why_not(HALVED, "k.ttir", own(RIVALS), "split-tf32x3")
    with pytest.raises(egg_triton.InputError, match="did you mean 'times-half'"):
        why_not(HALVED, "k.ttir", own(RIVALS), "time-half")


@pytest.mark.parametrize("name", [rule_set.name for rule_set in resolve().named_sets])
def test_why_not_has_an_answer_for_every_built_in_rule(name):
    said = why_not(
        kernel_ir("matmul_f16.sm90.optimize_accumulator_init.mlir"),
        "k",
        resolve(rules=name, fast_math=True),
        name,
    )
    assert "fire" in said
    assert said.count("did not fire.") == said.count("The first condition that fails")


NEAR_TWINS = """
(rewrite (arith.divf x y) (math.absf (arith.negf (arith.negf (arith.mulf x x)))) :name "a")
(rewrite (arith.divf x (Number 2.0 _)) (math.absf (arith.negf (arith.negf (math.exp x)))) :name "b")
"""
LONG_ASM = "mov.b32 $0, $1; /* a remark that is long enough to be cut */ {}.f32 $0, $0;"


def test_rivals_are_written_out_down_to_where_they_differ(own):
    (change,) = explain(HALVED, "k.ttir", own(NEAR_TWINS)).changes
    terms = {x.origin: x.term for x in (change.decisions[0].chosen, *change.decisions[0].lost)}
    assert terms["a"] == "(math.absf (arith.negf (arith.negf (arith.mulf %x %x))))"
    assert terms["b"] == "(math.absf (arith.negf (arith.negf (math.exp %x))))"


def test_a_long_field_is_shown_whole_where_rivals_differ_in_it(own):
    texts = [LONG_ASM.format(name) for name in ("neg", "abs")]
    rules = (f'(rewrite (arith.divf x y) (tt.elementwise_inline_asm x "{x}" "=r,r" 1 "f32"))' for x in texts)
    said = str(explain(HALVED, "k.ttir", own("\n".join(rules))))
    assert all(text in said for text in texts)


def test_the_decision_that_is_worth_most_comes_first(own):
    text = """tt.func @f(%s: tensor<128xf32>, %x: tensor<4096xf32>) -> (tensor<128xf32>, tensor<4096xf32>) {
      %a = arith.constant dense<2.0> : tensor<128xf32>
      %b = arith.constant dense<2.0> : tensor<4096xf32>
      %kept = math.exp %x : tensor<4096xf32>
      %small = arith.divf %s, %a : tensor<128xf32>
      %large = arith.divf %kept, %b : tensor<4096xf32>
      tt.return %small, %large : tensor<128xf32>, tensor<4096xf32>
    }"""
    found = explain(text, "k.ttir", own(RIVALS + "(rewrite (math.exp x) (math.exp2 (tt.precise_sqrt x)))"))
    assert [change.title.split()[0] for change in found.changes] == ["%large", "%small", "%kept"]


LATER = """tt.func @f(%p: tensor<1024x!tt.ptr<f32>>, %x: tensor<1024xf32>) -> tensor<1024xf32> {
  %e = math.exp %x : tensor<1024xf32>
  tt.store %p, %e : tensor<1024x!tt.ptr<f32>>
  %y = tt.load %p : tensor<1024x!tt.ptr<f32>>
  %r = math.log %y : tensor<1024xf32>
  tt.return %r : tensor<1024xf32>
}"""
FROM_THE_FUTURE = '(rule ((= e (math.exp x)) (= r (math.log y))) ((union e (math.exp y))) :name "r")'


def test_a_term_that_cannot_be_placed_is_no_tie(own):
    said = why_not(LATER, "k.ttir", own(FROM_THE_FUTURE), "r")
    assert "cannot be used even with --force: what it builds cannot be placed" in said
    assert "k.ttir:2: (math.exp %y): could not be placed" in said and "cycles" not in said


@pytest.mark.parametrize(
    ("text", "rules", "reason"),
    [
        (LATER, FROM_THE_FUTURE, "what it builds cannot be placed: its math.exp has no"),
        (HALVED, '(rewrite (math.exp x) x :name "r")', "it matches nothing here; `explain --why-not r`"),
        (HALVED, '(rewrite (arith.divf x y) (Approx x 0.5 1.0 2.0) :name "r")', "it needs --max-error 0.5"),
    ],
)
def test_forcing_a_rule_in_vain_says_why(own, text, rules, reason):
    own(rules)
    result = egg_triton.optimize(text, "sm90", "none", "r", ["mine.egg"])
    assert not result.rules_used
    assert [note for note in result.notes if note.startswith(f"--force r had no effect: {reason}")]


def test_forcing_a_set_says_so_only_if_none_of_it_is_used(own):
    own(RIVALS)
    notes = egg_triton.optimize(HALVED, "sm90", None, ["mine", "tf32x3"], ["mine.egg"]).notes
    assert [note.partition(":")[0] for note in notes] == ["--force tf32x3 had no effect"]


def test_the_page_says_which_extra_it_needs(own, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(egg_triton.InputError, match=r"pip install 'egg-triton\[draw\]'"):
        page_of(explain(HALVED, "k.ttir", own(RIVALS)))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


# The page forbids scripts, so another page frames it and measures it.
MEASURE = """<iframe src="page.html" style="width: 1400px; height: 900px" onload="
  const page = this.contentDocument, all = (query, root = page) => [...root.querySelectorAll(query)];
  all('details').forEach(each => each.open = true);
  const box = each => each.getBoundingClientRect();
  const meet = (a, b) =>
    a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const nodes = all('g.node').map(box);
  document.title = [
    page.documentElement.scrollWidth - page.documentElement.clientWidth,
    Math.min(...all('g.node text').map(text => text.getScreenCTM().a * text.getAttribute('font-size'))),
    nodes.filter((a, at) => nodes.slice(at + 1).some(b => meet(a, b))).length,
    all('.node.chosen path').filter(each => getComputedStyle(each).fill == 'rgb(218, 251, 225)').length,
    all('.node.lost').length, all('tr.added').length, all('tr.removed').length,
  ].join(' ')"></iframe>"""


def in_chromium(path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={path.parent / 'profile'}", path.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@needs_chromium
@pytest.mark.parametrize("name", ATTENTION)
def test_the_page_for_attention_is_readable_in_a_browser(name, tmp_path):
    # The page must have a winner to mark, and the costs do not choose the shared buffer here.
    forced = ("--force", "shared-operand") if "gfx942" in name else ()
    done = run_cli("explain", KERNEL_IR / name, *forced, "--html", tmp_path / "page.html")
    assert done.returncode == 0 and "built by" in done.stdout
    (tmp_path / "frame.html").write_text(MEASURE)
    title = re.search(r"<title>(.*?)</title>", in_chromium(tmp_path / "frame.html"))[1]
    sideways, smallest_font, overlaps, *marked = map(float, title.split())
    assert (sideways, overlaps) == (0, 0)
    assert smallest_font >= 9
    assert all(count >= 2 for count in marked)


@needs_chromium
def test_the_page_loads_nothing_and_names_stay_text(own, tmp_path):
    markup = "<img src=x onerror=alert(1)></svg></style><script>alert(1)</script>&lt;"
    text = HALVED.replace("@f", f'@"{markup}"').replace(
        "%two : tensor<1024xf32>", f'%two : tensor<1024xf32> loc("{markup}":1:1)'
    )
    rules = f"""(constructor <b> (Value) Value) (rule ((= v (<b> x))) ((typed-like v x)))
        (rewrite (arith.divf x y) (math.absf (<b> x)) :name "{markup} \\\\N")
        (rewrite (<b> x) (math.absf x) :name "<i>")
        (rewrite (<b> x) (tt.elementwise_inline_asm x "<u>" "=r,r" 1 "f32"))"""
    (path := tmp_path / "page.html").write_text(page_of(explain(text, markup, own(rules))), encoding="utf-8")
    page = Page(in_chromium(path))
    assert {tag for tag, _ in page.elements}.isdisjoint({"img", "script", "b", "i", "u", "link", "iframe"})
    targets = [
        value for _, each in page.elements for key, value in each.items() if re.search("src|href|^on", key)
    ]
    assert all(target.startswith("#") for target in targets)
    drawing = Page(re.search(r"(?s)<figure>.*</figure>", path.read_text(encoding="utf-8"))[0])
    assert f"{markup} \\N" in drawing.text and "(<b> %x)" in drawing.text
    assert f"{markup}:1" in page.text


def test_control_characters_from_the_input_do_not_reach_the_terminal(own):
    own(RIVALS)
    text = HALVED.replace("%two : tensor<1024xf32>", '%two : tensor<1024xf32> loc("\\1B[2J[red].py":1:1)')
    done = run_cli("explain", "-", "--rule-file", "mine.egg", input=text)
    assert "(\\x1b[2J[red].py:1)" in done.stdout and "\x1b" not in done.stdout


def test_a_rival_and_a_loops_edit_are_priced_beside_the_final_cost():
    done = run_cli("explain", ROOT / "examples/tf32x3_matmul.ttir", "--force", "join-2-trips")
    final = int(re.search(r"-> ([\d,]+) cycles", done.stdout)[1].replace(",", ""))
    prices = re.findall(r"([\d,]+) cycles \(([-+][\d,.]+)\)", done.stdout.replace(", ", "; "))
    assert prices and "it is forced; without it" in done.stdout
    for cost, extra in prices:
        assert float(cost.replace(",", "")) - float(extra.replace(",", "")) == pytest.approx(final, abs=2)
