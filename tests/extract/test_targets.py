"""Target files, and how they decide."""

import random
import re

import pytest
from corpus import ROOT, case

from egg_triton import InputError, optimize
from egg_triton.extract.cost import fitting
from egg_triton.extract.targets.target import (
    FOLDER,
    builtin,
    builtin_names,
    named_target,
    read_target,
    write_target,
)

MXFP4 = (ROOT / "examples/mxfp4_matmul.ttir").read_text()


def test_targets_get_different_programs():
    rounding = {
        target: [
            rule for rule in optimize(case("tf32x3_inf"), target).rules_used if re.match("round|tf32", rule)
        ]
        for target in ("sm80", "sm90", "gfx942", "gfx950", "cuda:75")
    }
    assert rounding == {
        "sm80": ["round-by-addition"],
        "sm90": ["round-to-even"],
        "gfx942": ["round-by-integers"],
        "gfx950": ["tf32x3-as-ieee"],
        "cuda:75": ["tf32x3-as-ieee"],
    }


def test_editing_a_cost_changes_the_choice(tmp_path):
    (path := tmp_path / "mine.toml").write_text('base = "sm90"\n[costs]\nlhs_computed = 50')
    assert "transpose-scaled-dot" not in optimize(MXFP4, "sm90").rules_used
    result = optimize(MXFP4, path)
    assert ("transpose-scaled-dot" in result.rules_used, result.target) == (True, "mine")


def test_an_infinite_cost_forbids_an_instruction(tmp_path):
    (path := tmp_path / "plain.toml").write_text('base = "sm90"\n[costs]\nptx = inf\nptx_sm90 = inf')
    assert "inline_asm" not in optimize(case("tf32x3_inf"), path, force="tf32x3").text


@pytest.mark.parametrize(
    ("name", "nearest", "is_noted"),
    [
        ("h100", "sm90", False), ("cuda:90", "sm90", False), ("sm_90a", "sm90", False),
        ("MI300", "gfx942", False), ("hip:gfx950", "gfx950", False), ("sm86", "sm80", True),
        ("cuda:120", "sm80", True), ("cuda:103", "sm100", True), ("gfx90a", "gfx942", True),
        ("hip:gfx1100", "gfx942", True),
    ],
)  # fmt: skip
def test_a_chip_without_a_file_uses_the_nearest(name, nearest, is_noted):
    target, note = named_target(name)
    assert (target.name, bool(note)) == (nearest, is_noted)


def test_a_modules_unknown_target_is_no_error():
    text = case("acc_zero_trip").replace("cuda:90", "xpu:1")
    assert any("'xpu:1' is unknown" in note for note in optimize(text).notes)


@pytest.mark.parametrize("name", builtin_names())
def test_every_cost_says_where_it_comes_from(name):
    text = (FOLDER / f"{name}.toml").read_text()
    bare = [line for line in text.partition("\n[costs]\n")[2].splitlines() if "#" not in line]
    assert not bare or "every figure is a guess" in text


@pytest.mark.parametrize("name", builtin_names())
def test_a_written_target_reads_back(name):
    target = builtin(name)
    text = write_target(target, "a\nb", dict.fromkeys(target.costs, "kept"))
    assert vars(read_target(text, f"{name}.toml")) == vars(target)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "needs a [costs] table"),
        ('version = "1"', "t.toml:1: version must be a whole number"),
        ("version = 3", "t.toml:1: target format 3 is unknown"),
        ('base = "sm9"', "t.toml:1: unknown base 'sm9'; did you mean 'sm90'"),
        ("[costs]\n\nallu = 1", "t.toml:3: unknown cost 'allu'; did you mean 'alu'"),
        ("[costs]\nalu = -1", "t.toml:2: alu must be a number"),
        ("[costs]\nalu = nan", "t.toml:2: alu must be a number"),
        ("[costs]\nalu = inf", "t.toml:2: alu must be a number"),
        ("lanes = 0\n[costs]", "t.toml:1: lanes must be"),
        ('chip = "cuda"\n[costs]', "t.toml:1: chip must be"),
        ("[costs\n", "not valid TOML"),
    ],
)
def test_a_mistake_gets_its_place(text, said):
    with pytest.raises(InputError, match=re.escape(said)):
        read_target(text, "t.toml")


def test_a_mangled_target_is_read_or_refused():
    rng, text = random.Random(0), (FOLDER / "gfx950.toml").read_text()
    junk = [
        "",
        "[",
        "]",
        "=",
        '"',
        "\n",
        "1e999",
        "true",
        "[1]",
        "{a = 1}",
        "\0",
        "é",
        "1979-05-27",
        "9" * 5000,
    ]
    outcomes = set()
    for _ in range(1500):
        pieces = re.split(r"( |\n)", re.sub(r" *#.*", "", text))
        pieces[rng.randrange(len(pieces))] = rng.choice(junk + pieces)
        try:
            outcomes.add(all(cost >= 0 for cost in read_target("".join(pieces), "t.toml").costs.values()))
        except InputError as error:
            outcomes.add(str(error)[: len("t.toml")])
    assert outcomes == {True, "t.toml"}


def test_fitting_recovers_the_costs_behind_the_timings():
    rng, true = random.Random(1), {"alu": 0.03, "float": 0.008, "convert": 0.02}
    samples = []
    for group in range(400):
        for _ in range(5):
            usage = {key: rng.uniform(0, 1e4) for key in true} | {"sector": 1000}
            cycles = 250 + sum(true.get(key, 0) * amount for key, amount in usage.items())
            samples.append(fitting.Sample(str(group), group, (), usage, cycles, cycles, group >= 300))
    prior = dict.fromkeys([*true, "special"], 0.015) | {"sector": 0.25}
    fitted = fitting.fit([each for each in samples if not each.held_out], prior)
    # What no two variants differ in keeps its price, and sets the scale.
    assert fitted == pytest.approx(true, rel=0.05)
    held_out = [each for each in samples if each.held_out]
    assert fitting.score(held_out, prior | fitted).worst_loss == 1 < fitting.score(held_out, prior).worst_loss
