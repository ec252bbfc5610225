"""Rule sets describe themselves, share analyses, and run on one schedule."""

import ast
import shutil
from dataclasses import replace

import pytest
import triton
import triton.language as tl
from corpus import ROOT
from plugged import SM80, isolated, needs_plugin, rules_of, source_of  # noqa: F401

import egg_triton
from egg_triton import InputError
from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import resolve
from egg_triton.frontends.parser.text import read_module
from egg_triton.rules.language import rulesets
from egg_triton.rules.runner import session
from egg_triton.workbench.authoring.examples import examples_of
from egg_triton.workbench.authoring.testing import try_rules
from egg_triton.workbench.explore.exploring import explore

T = "tensor<128xf32>"


def chain(*ops):
    lines = [f"%v{at + 1} = {op} %v{at} : {T}" for at, op in enumerate(ops)]
    return f"tt.func @f(%v0: {T}) -> {T} {{\n{'\n'.join(lines)}\ntt.return %v{len(ops)} : {T}\n}}\n"


TWICE = chain("math.floor", "math.floor")
FLOOR_ONCE = '(rewrite (math.floor (math.floor x)) (math.floor x) :name "floor-once")\n'
WHOLE = """;; @exports whole $step
(let $step 1.0)
(relation whole (Value))
(relation hidden (Value))
(rule ((= v (math.floor x))) ((whole v)))
(rule ((= v (arith.negf x)) (whole x)) ((whole v)))
"""
DROP_CEIL = '(rule ((= v (math.ceil x)) (whole x) (> $step 0.0)) ((union v x)) :name "drop-ceil")\n'


@pytest.fixture
def files(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.egg").write_text(text)
        return [tmp_path / f"{name}.egg" for name in texts]

    return write


@pytest.fixture
def built_in(tmp_path, monkeypatch):
    """Adds a file to a copy of the built-in folder."""
    folder = shutil.copytree(rulesets.FOLDER, tmp_path / "rules", ignore=shutil.ignore_patterns("*.py*"))
    monkeypatch.setattr(rulesets, "FOLDER", folder)
    yield lambda path, text: (folder / path).write_text(text) and folder / path
    rulesets.builtin.cache_clear()


@triton.jit
def floors(X):
    at = X + tl.arange(0, 128)
    x = tl.load(at)
    # A built-in set must save 5% of the kernel.
    for _ in range(100_000):
        x = tl.floor(tl.floor(x * 1.5))
    tl.store(at, x)


@needs_plugin
def test_a_new_built_in_set_is_one_file_and_runs_everywhere(built_in):
    path = built_in("rewrites/floors.egg", f"{FLOOR_ONCE}// -----\n// @fires floor-once\n{TWICE}")
    assert egg_triton.optimize(TWICE).rules_used == ["floor-once"]
    runs = explore(TWICE, "k.ttir", resolve("sm90")).runs
    assert any(run.kind == "order" and "floors" in " ".join(run.options) for run in runs)
    with egg_triton.enable(strict=True):
        assert rules_of(triton.compile(source_of(floors, ["*fp32"]), SM80)) == ["floor-once"]
    assert "floors" in rulesets.builtin_names() and all(each.passed for each in try_rules([str(path)]))


def test_a_built_in_analysis_serves_built_in_sets_and_users_files(built_in, files):
    built_in("analyses/wholes.egg", WHOLE)
    kernel = chain("math.floor", "arith.negf", "math.ceil")
    mine = files(mine=f";; @imports wholes\n{DROP_CEIL}")
    assert egg_triton.optimize(kernel, rules="none", rule_files=mine).rules_used == ["drop-ceil"]
    built_in("rewrites/ceilings.egg", f";; @imports wholes\n{DROP_CEIL}")
    assert egg_triton.optimize(kernel, rules="ceilings").rules_used == ["drop-ceil"]


@pytest.mark.parametrize("given", [slice(0, 1), slice(0, 2), slice(None, None, -1)])
def test_one_file_uses_anothers_analysis(given, files):
    paths = files(mine=f";; @imports wholes\n{DROP_CEIL}", wholes=WHOLE)[given]
    kernel = chain("math.floor", "arith.negf", "math.ceil", "math.sin", "math.ceil")
    result = egg_triton.optimize(kernel, rule_files=paths)
    assert result.rules_used == ["drop-ceil"] and result.text.count("math.ceil") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (";; @imports wholes\n(rule ((hidden v)) ())", r"2:9: .*wholes\.egg keeps 'hidden' to itself"),
        (";; @imports whoels", r"1:13: unknown rule file 'whoels'"),
        (";; @imports ../wholes", r"1:13: unknown rule file"),
        (";; @imports back", "a cycle is not allowed"),
        (";; @exports nothing", r"1:13: unknown declaration 'nothing'"),
        (";; @runs ttgir", r"1:10: unknown place 'ttgir'"),
        (";; @import wholes", "did you mean 'imports'"),
        (";; @runs", "is followed by one name or more"),
        (";; @cost math.exp cheap", "expected a name and its cycles"),
        (";; @cost math.epx 1", "1:10: .*did you mean 'math.exp'"),
        ("(rule ((> (lowest v) 0)) ())", "add the line ;; @imports"),
    ],
)
def test_a_faulty_header_is_refused_with_its_place(text, message, files):
    mine, *_ = files(mine=text, wholes=WHOLE, back=";; @imports mine")
    with pytest.raises(InputError, match=message):
        resolve(rule_files=[mine])


@pytest.mark.parametrize("needs", ["", "math.ceil", "math.floor", "no.such.op"])
def test_needs_never_changes_a_result(needs, files):
    first = '(rewrite (math.trunc (math.floor x)) (math.floor (math.floor x)) :name "truncate")'
    paths = files(first=f";; @needs math.trunc\n{first}", second=f";; @needs {needs}\n{FLOOR_ONCE}")
    result = egg_triton.optimize(chain("math.floor", "math.trunc"), rules="none", rule_files=paths)
    assert result.text.count("math.") == 1


def test_tritons_schedule_runs_the_sets_that_stand_for_its_passes_in_its_order(files):
    first = '(rewrite (math.trunc x) (math.floor x) :name "truncate")'
    kernel = chain("math.floor", "math.trunc")
    for early, late, left in (("combine", "cse", 1), ("reorder_broadcast", "combine", 2)):
        paths = files(second=f";; @preempts {late}\n{FLOOR_ONCE}", first=f"  ;; @replaces {early}\r\n{first}")
        result = egg_triton.optimize(kernel, rules="none", rule_files=paths, schedule="triton")
        assert result.text.count("math.floor") == left


def test_an_analysis_finishes_before_the_first_rewrite_and_again_after_it(files):
    kernel = chain("math.floor", *["arith.negf"] * 60, "math.ceil")
    paths = files(mine=f";; @imports wholes\n{DROP_CEIL}", wholes=WHOLE)
    assert egg_triton.optimize(kernel, rule_files=paths, max_iterations=1).rules_used == ["drop-ceil"]
    paths += files(other="(rewrite (math.trunc x) (math.floor x))")
    later = egg_triton.optimize(
        kernel.replace("math.floor", "math.trunc"), rule_files=paths, max_iterations=2
    )
    assert "math.ceil" not in later.text


def test_an_analysis_that_never_settles_stops_at_a_budget(files):
    counting = "(function n () i64 :merge (max old new))\n(rule () ((set (n) 0)))\n"
    paths = files(mine=f"{counting}(rule ((= k (n))) ((set (n) (+ k 1))))")
    assert any("steps of analysis" in note for note in egg_triton.optimize(TWICE, rule_files=paths).notes)


def test_a_rule_that_matches_too_often_leaves_the_budget_to_the_others(files):
    doubling = """(constructor Tree (i64) Value)
      (rule ((= v (math.floor x))) ((Tree 1)))
      (rule ((= t (Tree n)) (< n 1000000)) ((Tree (* 2 n)) (Tree (+ 1 (* 2 n)))))"""
    slow = """(constructor Step (i64 Value) Value)
      (rewrite (math.floor (math.floor x)) (Step 0 x))
      (rewrite (Step n x) (Step (+ n 1) x) :when ((< n 18)))
      (rewrite (Step 18 x) (math.floor x) :name "at-last")"""
    result = egg_triton.optimize(TWICE, rules="none", rule_files=files(doubling=doubling, slow=slow))
    assert "at-last" in result.rules_used and "nodes" in result.notes[-1]


@pytest.mark.parametrize(("option", "fired"), [("", {"first", "second"}), (":subsume", {"first"})])
def test_no_rule_matches_a_term_once_it_is_subsumed(option, fired, files):
    rules = f"""(rewrite (math.ceil x) (math.trunc x) {option} :name "first")
      (rule ((= v (math.trunc x)) (= v (math.ceil x))) ((union v x)) :name "second")"""
    settings = resolve(rules="none", rule_files=files(mine=rules))
    for _ in range(2):
        [(search, _)] = rewrite(read_module(chain("math.ceil")), settings).functions
        assert set(search.model.graph.matches) >= fired
        assert ("second" in search.model.graph.matches) == ("second" in fired)


def test_a_result_does_not_depend_on_what_was_optimised_before():
    texts = [(ROOT / f"examples/{name}_matmul.ttir").read_text() for name in ("mxfp4", "tf32x3")]

    def graph(text, settings):
        [(search, _)] = rewrite(read_module(text), settings).functions
        return [(each.nodes, each.type) for each in search.model.graph.classes], search.model.graph.built_by

    session._idle.cache_clear()
    first = graph(texts[0], resolve("sm90"))
    graph(texts[1], resolve("gfx942", max_error=1e-6, fast_math=True))
    assert graph(texts[0], resolve("sm90")) == first


@pytest.mark.parametrize("name", rulesets.builtin_names())
def test_leaving_out_the_rules_that_cannot_matter_changes_no_result(name):
    rule_set = rulesets.builtin(name)
    examples = examples_of(rule_set, rulesets.builtin_path(name))
    if not (example := next((each for each in examples if each.fires and not each.needs_triton), None)):
        pytest.skip("no example of its own that this Triton reads")
    settings = replace(example.settings, rule_sets=resolve().rule_sets)
    pruned, whole = (
        [found.cost for _, found in rewrite(read_module(example.text), each).functions]
        for each in (settings, replace(settings, prunes=False))
    )
    assert pruned and pruned == pytest.approx(whole)


def test_no_python_names_a_rule_or_a_rule_set():
    # These are also a dot's precisions, a relation of the schema, and a flag.
    names = {name for s in resolve().rule_sets for name in (*[s.name] * s.leads, *(r.name for r in s.rules))}
    names -= {"tf32x3", "bf16x3", "bf16x6", "loads", "fast-math"}
    for folder in (ROOT / "src/egg_triton").iterdir():
        for path in folder.resolve().rglob("*.py"):
            tree = ast.parse(path.read_text(encoding="utf-8"))
            assert not names & {n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)}, path
