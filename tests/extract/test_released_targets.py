"""The target files of release 0.1.0 open whole."""

import math
import tomllib

import pytest
from corpus import ROOT

from egg_triton import optimize
from egg_triton.extract.targets.prices import COSTS
from egg_triton.extract.targets.target import read_target, write_target

FILES = sorted((ROOT / "tests/data/targets-0.1.0").glob("*.toml"))
MXFP4 = (ROOT / "examples/mxfp4_matmul.ttir").read_text()


def read(text):
    return read_target(text, "old.toml")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_setting_survives(path):
    written, target = tomllib.loads(path.read_text()), read(path.read_text())
    for key in written.keys() & {"chip", "calibrated", "lanes", "registers", "erases_addresses"}:
        assert getattr(target, key) == written[key]
    assert list(target.aliases) == written["aliases"]
    assert target.hardware.native_formats == sorted(written.get("native_scaled", []))
    assert not any(map(target.hardware.has, written.get("lacks", [])))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_cost_is_kept_or_moves_another(path):
    text = path.read_text()
    costs = read(text).costs
    for key, cost in tomllib.loads(text)["costs"].items():
        if key in COSTS:
            assert costs.get(key, math.inf) == cost
        else:
            assert read(text.replace(f"\n{key} = ", f"\n{key} = 77 # ")).costs != costs, key


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_can_be_written_in_the_new_format(path):
    old = read(path.read_text())
    new = read(write_target(old, "", dict.fromkeys(old.costs, "")))
    assert (new.hardware, new.costs) == (old.hardware, pytest.approx(old.costs, rel=1e-5))


def test_it_still_lowers_a_kernel():
    result = optimize(MXFP4, ROOT / "tests/data/targets-0.1.0/sm90.toml")
    assert "decompose-scaled-dot" in result.rules_used


def test_a_file_with_no_chip_has_what_it_prices():
    chip = read("[costs]\ndot_tf32 = 1\nptx = 1").hardware
    assert [chip.has(each) for each in ("tf32", "prmt", "cvt.rna.tf32.f32")] == [True] * 3
    assert not chip.has("cvt.rn.tf32.f32")


def test_native_scaled_narrows_a_chip_or_widens_it():
    narrowed = read('base = "sm100"\nnative_scaled = ["e4m3"]').hardware
    assert narrowed.native_pairs == {("e4m3", "e4m3")}
    assert {family.rows for family in narrowed.native} == {128}
    assert read('base = "sm90"\nnative_scaled = ["e2m1"]').hardware.native_pairs == {("e2m1", "e2m1")}
