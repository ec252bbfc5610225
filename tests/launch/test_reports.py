"""What `compare` says of many kernels, and of a rule that gains nothing."""

import json
from dataclasses import replace

import pytest
import triton
from corpus import ROOT, run_cli
from plugged import SM80, isolated, needs_plugin, product_source  # noqa: F401

import egg_triton
from egg_triton.launch.compare import builds
from egg_triton.launch.compare.builds import Build
from egg_triton.launch.compare.comparisons import Comparison, with_shares
from egg_triton.launch.compare.folders import kernels_in, origin_of
from egg_triton.launch.compare.reports import json_of, report_of, total_speed_up

STOCK = Build(ms=1.0, code="stock's")
ABSORBS = """
tt.func public @absorbs(%p: !tt.ptr<i32> {tt.divisibility = 16 : i32}) {
  %at = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %base = tt.splat %p : !tt.ptr<i32> -> tensor<1024x!tt.ptr<i32>>
  %ps = tt.addptr %base, %at : tensor<1024x!tt.ptr<i32>>, tensor<1024xi32>
  %x = tt.load %ps : tensor<1024x!tt.ptr<i32>>
  %a = arith.ori %x, %at : tensor<1024xi32>
  %b = arith.andi %a, %x : tensor<1024xi32>
  %c = arith.addi %b, %at : tensor<1024xi32>
  tt.store %ps, %c : tensor<1024x!tt.ptr<i32>>
  tt.return
}"""


def launched(name, launches, **ours):
    return Comparison(name, "cuda:90", STOCK, replace(STOCK, **ours), sizes="programs 1-3", launches=launches)


def test_kernels_are_ranked_by_their_share_each_with_its_gain_or_the_reason_for_none():
    found = [
        launched("plain", 10),
        launched("twin", 5, rules=["a"]),
        launched("gains", 40, rules=["a"], code="ours", ms=0.5),
        launched("loses", 4, rules=["a"], code="ours", ms=1.25),
        launched("level", 3, rules=["a"], code="ours", ms=0.995),
        launched("wrong", 2, rules=["a"], code="ours", ms=0.1, is_right=False, error=float("inf")),
        launched("large", 1, notes=["left as stock: too large"]),
    ]
    found = with_shares(found, other_ms=35)
    assert total_speed_up(found) == pytest.approx(100 / (100 - 20 + 1 - 0.015))
    rows = [" ".join(line.split()) for line in report_of(found).split("\n\n")[-1].splitlines()]
    assert rows == [
        "kernel share launches stock ms speed-up",
        "gains 40.0% 40 1.0000 2.00x a",
        "plain 10.0% 10 1.0000 1.00x no rule changes this kernel",
        "twin 5.0% 5 1.0000 1.00x a: the machine code is stock's all the same, so there is no gain",
        "loses 4.0% 4 1.0000 0.80x slower, so its trial keeps stock: a",
        "level 3.0% 3 1.0000 1.01x no faster: a",
        "wrong 2.0% 2 1.0000 - ours is WRONG: a",
        "large 1.0% 1 1.0000 1.00x left as stock: too large",
        "all else 35.0% - - - not a Triton kernel, replayed by a graph, or not asked for",
        "total 100.0% 1.23x",
    ]
    kernels = json.loads(json_of(found), parse_constant=pytest.fail)["kernels"]
    assert [each["speed_up"] for each in kernels[:3]] == [2, 1, 1]


@needs_plugin
def test_the_race_is_shown_for_both_sides(monkeypatch):
    monkeypatch.setattr(
        builds,
        "hazards_of",
        lambda kernel: ["0e80: MOV R94, R9"] * (1 + hasattr(kernel.metadata, "egg_triton_rules")),
    )
    [found] = egg_triton.compare(ABSORBS)
    _, heading, stock, ours, warning, *_ = str(found).splitlines()
    assert [line.split()[-1] for line in (heading, stock, ours)] == ["hazards", "1", "2"]
    assert warning.startswith("stock: HAZARD")
    assert "0e80: MOV R94, R9" in warning


@needs_plugin
def test_a_rule_that_leaves_the_binary_as_stocks_is_no_gain(tmp_path):
    (kernel := tmp_path / "k.ttir").write_text(ABSORBS)
    (rules := tmp_path / "own.egg").write_text('(rewrite (arith.andi (arith.ori x y) x) x :name "absorb")')
    [found] = egg_triton.compare(kernel, rule_files=[rules], force="absorb")
    assert (found.ours.rules, found.is_changed) == (["absorb"], False)
    assert found.ours.figures.instructions > found.ours.figures.loop_instructions == 0
    assert str(found).endswith("the machine code is stock's all the same, so there is no gain")
    said = run_cli("opt", kernel, "--rule-file", rules, "--force", "absorb").stderr
    assert "Triton compiles both programs to the same machine code" in said
    assert "Estimated" not in said
    rules.write_text('(rewrite (arith.addi x y) x :name "absorb")')
    assert "Estimated" in run_cli("opt", kernel, "--rule-file", rules, "--force", "absorb").stderr


@needs_plugin
def test_tritons_cache_is_compared_with_each_kernels_own_chip_and_options(tmp_path):
    cache = tmp_path / "cache"
    stock = triton.compile(product_source(), SM80, {"num_warps": 2})
    with egg_triton.enable(exclude="*"):
        triton.compile(product_source(), SM80, {"num_warps": 2})
    (cache / "cut short.ttir").write_text("module {")
    before = sorted(cache.rglob("*"))
    done = run_cli("compare", cache, "--json", "--force", "round-by-integers")
    changed, broken = json.loads(done.stdout)["kernels"]
    assert (done.returncode, sorted(cache.rglob("*"))) == (0, before)
    assert (changed["kernel"], changed["chip"], changed["is_changed"]) == ("product", "cuda:80", True)
    assert changed["stock"]["code"] == builds.code_of(stock)
    assert "cut short.ttir:1:" in broken["verdict"]


def test_a_first_line_gives_launch_options_and_a_folder_must_hold_kernels(tmp_path):
    assert origin_of(tmp_path / "k.ttir", "// num_warps=8 num_stages=2\nmodule").options == {
        "num_warps": 8,
        "num_stages": 2,
    }
    with pytest.raises(egg_triton.InputError, match=r"there is no \.ttir file"):
        kernels_in(tmp_path, None)
    assert list(kernels_in(ROOT / "examples", "matmul_mx").values()) == ["matmul_mx"]
    with pytest.raises(egg_triton.InputError, match="did you mean 'matmul_mx'"):
        kernels_in(ROOT / "examples", "matmul_m")
