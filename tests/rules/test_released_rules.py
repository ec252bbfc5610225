"""The rule files of release 0.1.0, copied here unchanged, open whole; its names and vocabulary still work."""

import pytest
from corpus import ROOT

import egg_triton
from egg_triton.driver.schedules import surveyed
from egg_triton.driver.settings import read_rule_file, resolve
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.ops import TERM_OPS
from egg_triton.rules.language import rulesets, vocabulary
from egg_triton.rules.language.sexpr import read_forms
from egg_triton.workbench.authoring.examples import examples_of

FOLDER = ROOT / "tests/data/rules-0.1.0"
BUILT_IN, EXAMPLES = sorted(FOLDER.glob("*.egg")), sorted(FOLDER.glob("examples/*.egg"))


def matched(example, settings):
    done = surveyed(read_module(example.text), settings)
    return {name for search, _ in done.functions for name in search.model.graph.matches}


@pytest.mark.parametrize("path", [*BUILT_IN, *EXAMPLES], ids=lambda path: path.stem)
def test_every_rule_of_a_released_file_still_fires_on_its_examples(path):
    rule_set = read_rule_file(str(path))
    shown = set()
    for example in examples_of(rule_set, path):
        shown.update(example.fires)
        if not example.needs_triton:
            beside = [each for each in example.settings.named_sets if each.name != rule_set.name]
            fired = matched(example, example.settings.only([*beside, rule_set]))
            assert set(example.fires) <= fired and fired.isdisjoint(example.quiet), example.place
    assert shown >= {rule.name for rule in rule_set.rules if rule.rewrites}


def test_the_released_examples_load_beside_the_built_in_sets():
    kernel = (FOLDER / "examples/clamp.egg").read_text(encoding="utf-8").split("// -----")[1]
    assert egg_triton.optimize(kernel, rule_files=EXAMPLES, force="clamp").rules_used == ["clamp"]


@pytest.mark.parametrize("path", BUILT_IN, ids=lambda path: path.stem)
def test_a_released_sets_name_still_loads_each_of_its_rules_by_name(path):
    names = {rule.name for rule in read_rule_file(str(path)).rules if rule.rewrites}
    assert resolve(rules=path.stem, force=[path.stem, *names]).constraints.forced == names


def test_each_released_word_keeps_its_sorts():
    def signatures(text):
        """A formula or a global is compared by its name and sorts, not its body."""
        forms = (form for form, _ in read_forms(text, "schema") if form.head in rulesets.DECLARING)
        return {" ".join(map(str, form.items[: 2 if form.head == "let" else 4])) for form in forms}

    today = [rulesets.builtin(name).text for name in ("schema", "prelude")]
    today += map(vocabulary.declaration, TERM_OPS.values())
    released = signatures((FOLDER / "schema.txt").read_text(encoding="utf-8"))
    assert len(released) > 150 and released <= signatures("\n".join(today))


def test_a_built_in_set_or_rule_gives_way_to_a_users_of_its_name(tmp_path):
    kernel = "tt.func @f(%x: f32) -> f32 { %y = math.absf %x : f32  tt.return %y : f32 }"
    for newer in resolve().rule_sets:
        name = next((rule.name for rule in newer.rules if rule.rewrites), "mine")
        (path := tmp_path / f"{newer.name}.egg").write_text(f'(rewrite (math.absf x) x :name "{name}")')
        assert egg_triton.optimize(kernel, rule_files=[path], force=newer.name).rules_used == [name]
