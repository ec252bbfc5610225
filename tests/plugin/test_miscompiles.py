"""Each kind of wrong binary that rules can lead to, as far as it shows with no GPU."""

import re
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
import triton
import triton.language as tl
from corpus import ROOT
from drawn import Drawn
from fuzz import machines, trials
from fuzz.drafts import Choices
from fuzz.grammar import kernel_of
from fuzz.machines import stage_of, target_of
from miscompiles import (
    CASES,
    Case,
    flattened,
    half_stored,
    leaked_mask,
    lost_mma,
    negative_quotient,
    odd_bias,
    read_back,
    recurrence_beside_specialisation,
    refilled,
)
from plugged import SM90, cleared_after, isolated, needs_plugin, rules_of, source_of  # noqa: F401
from stock import IS_REFERENCE, needs_reference

import egg_triton
from egg_triton.backend import builds, cubins
from egg_triton.backend.hazards import hazards_of, shared_races
from egg_triton.backend.lanes import loses_a_constant, with_wrapping_lanes
from egg_triton.backend.proxies import UNFENCED, may_be_unfenced
from egg_triton.backend.refills import REFILL
from egg_triton.driver.fences import beliefs, fencing, hopper, unguarded
from egg_triton.driver.settings import find_target, resolve
from egg_triton.extract.cost.machine import Machine
from egg_triton.frontends.parser.text import normalized, read_module
from egg_triton.ir.printer import print_generic
from egg_triton.workbench.explain.explaining import explain
from egg_triton.workbench.explore.exploring import explore

pytestmark = needs_plugin
SMALL = CASES | {"read_back": partial(read_back, 2)}
ours = partial(egg_triton.enable, tuning="none", strict=True)


def last_ttgir(case, chip, route, tmp_path):
    if route == "enable":
        with ours():
            return stage_of(case.source(), chip, case.options, "ttgir")[0]
    ttir = stage_of(case.source(), chip, case.options, "ttir")[0]
    (path := tmp_path / "optimised.ttir").write_text(egg_triton.optimize(ttir, chip).text)
    return stage_of(str(path), chip, case.options, "ttgir")[0]


@pytest.mark.parametrize("route", ["enable", "opt"])
@pytest.mark.parametrize("chip", ["sm90", "gfx942"])
@pytest.mark.parametrize("name", sorted(SMALL.keys() - {"overstated_hints"}))
def test_the_last_ttgir_gives_the_right_values(name, chip, route, tmp_path):
    assert (case := SMALL[name]()).holds_interpreted(last_ttgir(case, chip, route, tmp_path))


@pytest.mark.parametrize("bias", [127, 128, 129, 131, 255])
def test_a_bias_is_exact_in_bf16(bias, tmp_path):
    case = odd_bias(bias)
    text = egg_triton.optimize(
        stage_of(case.source(), "sm80", {}, "ttir")[0], "sm80", force="integers-by-bits"
    )
    assert case.holds_interpreted(text.text)


@pytest.mark.parametrize("route", ["enable", "opt"])
@pytest.mark.parametrize("chip", ["sm80", "sm90"])
def test_no_operand_spans_more_than_its_dots_depth(chip, route, tmp_path):
    ttgir = last_ttgir(CASES["shallow_int4"](), chip, route, tmp_path)
    dots = re.findall(r"tt\.dot .*? : tensor<\d+x(\d+)x\w+, #ttg.dot_op<.*?kWidth = (\d+)", ttgir)
    assert dots and all(int(depth) >= 4 * int(width) for depth, width in dots)


@pytest.mark.parametrize("route", ["enable", "opt"])
def test_dropping_warp_specialisation_starts_no_prefetch_past_a_store(route, tmp_path):
    assert (case := recurrence_beside_specialisation()).holds_interpreted(
        last_ttgir(case, "sm90", route, tmp_path)
    )


@needs_reference
def test_ptxas_deletes_no_trips_wgmma(tmp_path):
    swapped = lost_mma(is_swapped=True).source()
    assert "gdesc[URZ]" in hazards_of(triton.compile(swapped, SM90))[0]
    with ours(rules="none"):
        assert not hazards_of(mended := triton.compile(swapped, SM90))
    assert mended.metadata.egg_triton_notes[0].startswith("is mended")
    ttir = stage_of(lost_mma().source(), "sm90", {}, "ttir")[0]
    (path := tmp_path / "swapped.ttir").write_text(
        egg_triton.optimize(ttir, "sm90", force="transpose-dot").text
    )
    assert "wgmma" in (result := triton.compile(str(path), SM90)).asm["ptx"] and not hazards_of(result)


@needs_reference
def test_a_group_that_ptxas_commits_twice_is_no_hazard():
    operand = {"stride": "constant", "staged": True, "rows of the copy": 16, "columns of the copy": 64}
    choices = {f"0.dot 0.a.{key}": value for key, value in (operand | {"where": True}).items()}
    choices |= {"tiles": 2, "walk": "persistent", "0.family": "f32", "0.precision": "bf16x3", "0.m": 64}
    choices |= {"0.k": 128, "0.loop.trips": 1, "0.loop.n": "constant", "0.loop.short by": 8}
    kernel = kernel_of(Choices(None, choices))
    with machines.source_of(kernel) as source, ours():
        binary = triton.compile(source, SM90, kernel.options)
    assert "gdesc[URZ]" in cubins.listing(binary.asm["cubin"])
    assert not hazards_of(binary) and not binary.metadata.egg_triton_notes
    # With one MMA more in its PTX, one would be lost.
    assert builds.hazards({"cubin": binary.asm["cubin"], "ptx": binary.asm["ptx"] + "wgmma.mma_async"})


@needs_reference
@pytest.mark.parametrize("route", ["enable", "opt"])
def test_two_scaled_dots_that_share_their_scales_compile_once_they_are_swapped(route):
    choices = {
        "0.family": "scaled",
        "0.formats": "e4m3 e4m3",
        "0.m": 32,
        "0.n": 128,
        "0.dots": 2,
        "route": route,
    }
    outcome = trials.trial(kernel_of(Choices(None, choices)), machines.Interpreter("sm100"))
    assert outcome.verdict == "right" and "transpose-scaled-dot" in outcome.rules


def test_two_wgmmas_never_read_one_address_with_two_swizzles(monkeypatch, tmp_path):
    case, guard = CASES["unset_descriptor"](), builds.hazards
    monkeypatch.setattr(builds, "hazards", lambda asm: [])
    with ours():
        kernel = case.compiled()
    assert rules_of(kernel) and not guard(kernel.asm)
    (path := tmp_path / "optimised.ttir").write_text(egg_triton.optimize(kernel.asm["ttir"]).text)
    assert not hazards_of(triton.compile(str(path), SM90, case.options))


@needs_reference
@pytest.mark.parametrize("route", ["enable", "opt"])
def test_nor_do_two_that_stand_in_no_loop(route):
    own = {"family": "quantized", "m": 64, "n": 32, "k": 32, "m.edge": "wrapped", "dots": 2, "shared side": 1}
    own |= {"loop.trips": 1, "loop.n": "constant", "dot 0.a.order": "columns", "dot 1.same sum": True}
    kernel = kernel_of(Choices(None, {f"0.{key}": x for key, x in own.items()} | {"route": route}))
    kernel.steps = ("known:stride=336 known:grid.x=5 merge:x=4,along=0 merge:y=8,along=1",)
    assert trials.trial(kernel, machines.Compiler("sm90")).verdict == "compiled"


@pytest.mark.parametrize("route", ["enable", "opt"])
def test_a_reduction_stays_in_its_loop_once_the_branch_around_it_is_gone(route):
    own = {"rows": 32, "columns": 512, "loop.trips": 9, "loop.short by": 8, "reducer": "max", "where": False}
    own |= {"update": "tl.minimum({x}, {t})", "flag": True}
    choices = {f"0.{key}": x for key, x in own.items()} | {"first part": "reductions", "route": route}
    kernel = kernel_of(Choices(None, choices | {"force": "version-flag"}))
    assert trials.trial(kernel, machines.Interpreter("sm90")).verdict == "right"


@pytest.mark.parametrize("route", ["enable", "opt"])
def test_a_prefetched_tile_is_not_refilled_before_a_wgmma_in_a_branch_reads_it(route):
    """One dot takes the rhs as it is loaded, and a rule deals it out for the other."""
    own = {"element": "bf16", "m": 64, "n": 64, "k": 64, "loop.trips": 5, "shared side": 1, "dots": 2}
    own |= {"dot 0.b.order": "columns", "dot 0.flag": True, "dot 1.a.index 0": "half"}
    own |= {"dot 1.a.order": "columns", "dot 1.sum": "after"}
    choices = {f"0.{key}": x for key, x in own.items()} | {"route": route, "force": "deal-depth-in-words"}
    outcome = trials.trial(kernel_of(Choices(None, choices)), machines.Interpreter("sm90"))
    assert outcome.verdict == "right" and "deal-depth-in-words" in outcome.rules


def test_nor_while_a_wgmma_is_reading_it(monkeypatch):
    def last():
        with ours(force="load-once"):
            return stage_of(case.source(), "sm90", {}, "ttgir")[0]

    case = refilled(in_a_branch=False)
    assert not shared_races(last())
    monkeypatch.setattr(fencing, "pin_shared_loads", lambda function: None)
    assert shared_races(last())


@pytest.mark.parametrize("in_a_branch", [False, True])
def test_a_kernel_that_no_rule_changes_is_cured_of_an_early_refill_too(in_a_branch):
    """Tuning may also prefetch a loop that the author's options do not."""
    case = replace(refilled(in_a_branch), grid=(1,))
    assert REFILL in hazards_of(stock := case.compiled())
    # The interpreter shows no race, but it does show a tile that is refilled first.
    assert case.holds_interpreted(stock.asm["ttgir"]) != in_a_branch
    with ours(rules="none"):
        assert not hazards_of(mended := case.compiled())
        assert not replace(case, options={"num_stages": 1}).compiled().metadata.egg_triton_notes
    assert REFILL in mended.metadata.egg_triton_notes[0] and case.holds_interpreted(mended.asm["ttgir"])


def test_a_tile_that_a_flattened_nest_writes_is_fenced(tmp_path):
    assert hazards_of((case := flattened()).compiled()) == [UNFENCED]
    with ours(rules="none"):
        assert not hazards_of(mended := case.compiled()) and "fence.proxy.async" in mended.asm["ptx"]
    assert case.holds_interpreted(mended.asm["ttgir"]) and may_be_unfenced(mended.asm["ttgir"])
    assert "fence_async_shared" in (text := last_ttgir(case, "sm90", "opt", tmp_path))
    assert not shared_races(text)


@pytest.mark.parametrize(("make", "name"), [(negative_quotient, "divsi"), (leaked_mask, "cmpi slt")])
def test_no_thread_skips_an_element_on_a_doubtful_belief(make, name):
    """The interpreter computes every element, so this reads the hint. The loads stay as wide as they were."""
    module = read_module(stage_of(make().source(), "sm90", {}, "ttir")[0])
    [function], machine = module.functions(), Machine(find_target("sm90")[0].hardware, 4, 3)
    widths = list(beliefs._widths(function, machine).values())
    beliefs.drop_doubtful_beliefs(function, function, machine)
    lines = [line for line in normalized(print_generic(module), "").splitlines() if f"arith.{name}" in line]
    assert sum("tt.constancy = dense<1>" in line for line in lines) == 1
    assert list(beliefs._widths(function, machine).values()) == widths and max(widths) > 1


def test_no_quotient_is_the_high_word_of_a_product():
    """In a loop, ptxas would multiply that word's factor instead of the word."""
    with ours(force="remainder-by-multiplying"):
        kernel = CASES["high_word"]().compiled()
    assert "remainder-by-multiplying" in rules_of(kernel)
    assert not re.search(r"mov\.b64\s+\{_,", kernel.asm["ptx"])


@needs_reference
@pytest.mark.parametrize("is_cured", [True, False])
@pytest.mark.parametrize("route", ["enable", "opt"])
def test_no_unused_lane_overflows_into_its_neighbour(route, is_cured, tmp_path, monkeypatch):
    """The unused lane is the thread's index times 2 ** 28. A wide product keeps what overflows."""
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    if not is_cured:
        monkeypatch.setattr(builds, "with_lanes_apart", lambda stages: stages)
        monkeypatch.setattr(unguarded, "keep_scalar", lambda function: None)
    case = CASES["spoiled_lane"]()
    if route == "enable":
        with ours():
            kernel = case.compiled()
    else:
        result = egg_triton.optimize(stage_of(case.source(), "sm90", {}, "ttir")[0], "sm90")
        (path := tmp_path / "optimised.ttir").write_text(result.text)
        kernel = triton.compile(str(path), SM90, case.options)
    assert bool(re.search(rf"mul\.wide\.u32 .*, {2**28};", kernel.asm["ptx"])) != is_cured


@pytest.mark.parametrize("chip", ["sm90", "sm100"])
def test_a_packed_sum_with_an_unused_half_keeps_its_constant(chip, tmp_path):
    stock = (case := half_stored()).compiled(chip)
    assert loses_a_constant(stock.asm["cubin"]) or not IS_REFERENCE
    result = egg_triton.optimize(stock.asm["ttir"], chip, recipe="reverse:x")
    (path := tmp_path / "changed.ttir").write_text(result.text)
    with ours(rules="none"):
        mended = case.compiled(chip)
    plain = triton.compile(str(path), target_of(chip), case.options)
    assert "noimplicitfloat" in plain.asm["llir"]
    for kernel in (mended, plain):
        listing = cubins.listing(kernel.asm["cubin"])
        assert not loses_a_constant(kernel.asm["cubin"]) and re.search(r"(ADD|MAD).*0x4d2", listing)


@needs_reference
def test_a_packed_sum_whose_halves_are_both_used_stays_as_stock():
    case = half_stored(every=1)
    stock = case.compiled()
    with ours(rules="none"):
        assert case.compiled().asm["sass"] == stock.asm["sass"] and "VIADD.16x2" in stock.asm["sass"]


@pytest.mark.parametrize(
    ("op", "is_kept"),
    [
        ("shl nuw nsw <2 x i32> %a, <i32 28, i32 4>", False),
        ("mul nuw <16 x i16> %a, %b", False),
        ("trunc nuw <2 x i64> %a to <2 x i32>", False),
        ("shl nuw nsw i32 %a, 4", True),
        ('call i32 asm "%b = shl nuw <2 x i32>", "=r"()', True),
    ],
)
def test_only_vectors_lose_their_promise_not_to_wrap(op, is_kept):
    line = f"  %.1 = {op}\n"
    assert with_wrapping_lanes(line) == (line if is_kept else line.replace(" nuw", ""))


@pytest.mark.skipif(not triton.__version__.startswith("3.6."), reason="it is about 3.6's ptxas")
def test_the_guard_sees_a_descriptor_that_is_built_from_nothing(monkeypatch):
    monkeypatch.setattr(builds, "hazards", lambda asm: [])
    monkeypatch.setattr(builds, "cured", lambda ttgir: ttgir)
    with ours():
        assert "UIADD3" in hazards_of(CASES["unset_descriptor"]().compiled())[0]


@pytest.mark.parametrize("chip", ["sm80", "sm90", "sm100", "gfx942"])
@pytest.mark.parametrize("route", ["enable", "opt"])
def test_a_loop_that_reads_back_has_a_barrier_after_its_store_once_anything_changes(chip, route, tmp_path):
    """Its load takes its layout from other accesses of its shape, so the layouts need not agree any more."""
    source, settings = source_of(stepping, ["*fp16", "*fp16", "i32"]), {"force": "load-unmasked"}
    if route == "enable":
        with egg_triton.enable(strict=True, **settings):
            kernel = triton.compile(source, target_of(chip))
    else:
        result = egg_triton.optimize(stage_of(source, chip, {}, "ttir")[0], chip, **settings)
        (path := tmp_path / "optimised.ttir").write_text(result.text)
        kernel = triton.compile(str(path), target_of(chip))
    assert re.search(r"[._]store .*\n *\w+\.barrier", kernel.asm["ttgir"])


@triton.jit
def stepping(STATE, W, steps):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)
    w = tl.load(W + at, mask=at < 1024)
    for step in range(steps):
        state = tl.load(STATE + step * 1024 + at, mask=at < steps, other=0.0)
        tl.store(STATE + (step + 1) * 1024 + at, tl.dot(state, w).to(tl.float16))


@triton.jit
def two_products(A, B, C, OUT, tiles, depth):
    rows, k, few = tl.arange(0, 64)[:, None], tl.arange(0, 64), tl.arange(0, 16)[None, :]
    for tile in range(tiles):
        wide, narrow = tl.zeros((64, 64), tl.float32), tl.zeros((64, 16), tl.float32)
        for start in range(0, depth, 64):
            a = tl.load(A + rows * depth + start + k[None, :]).to(tl.float32)
            wide = tl.dot(a, tl.load(B + (start + rows) * 64 + k[None, :]).to(tl.float32), wide)
        for start in range(0, depth, 64):
            a = tl.load(A + rows * depth + start + k[None, :])
            narrow = tl.dot(a, tl.load(C + (start + rows) * 16 + few), narrow)
        tl.store(OUT + (tile * 64 + rows) * 16 + few, narrow + tl.sum(wide))


def test_opt_leaves_alone_the_wgmmas_that_no_text_can_keep_apart():
    source = source_of(two_products, ["*fp16"] * 3 + ["*fp32", "i32", "i32"])
    with ours():
        kernel = triton.compile(source, SM90)
    assert rules_of(kernel) and not hazards_of(kernel)
    result = egg_triton.optimize(kernel.asm["ttir"], "sm90")
    assert not result.rules_used and "left as written" in result.notes[0]
    assert egg_triton.optimize(kernel.asm["ttir"], "sm80").rules_used
    with_recipe = egg_triton.optimize(kernel.asm["ttir"], "sm90", recipe="known:depth=4096")
    assert with_recipe.text == result.text and "keep the kernel's own grid" in with_recipe.notes[1]


@pytest.mark.parametrize("is_refused", [False, True])
def test_explore_and_explain_give_the_same_safe_text_as_opt(is_refused):
    text, settings = (ROOT / "examples/mxfp4_matmul.ttir").read_text(), resolve("sm90", "scaled-dot")
    with mock.patch.object(hopper, "may_share_an_address", lambda function: is_refused):
        wanted = egg_triton.optimize(text, "sm90", "scaled-dot")
        explored, explained = explore(text, "<input>", settings), explain(text, "<input>", settings)
    assert bool(wanted.rules_used) == ("noimplicitfloat" in wanted.text) != is_refused
    assert explored.programs["A"].text == explained.after == wanted.text
    for found in (explored, explained):
        assert any("left as written" in note for note in found.notes) == is_refused


@triton.jit
def from_an_offset(X, OUT, offset, n):
    i, total = tl.arange(0, 1024), tl.zeros((1024,), tl.float32)
    base = X + tl.multiple_of(offset + tl.program_id(0), 16)
    for start in tl.range(0, n, 1024, num_stages=3):
        total += tl.load(base + start + i, mask=start + i < n, other=0.0)
    tl.store(OUT + i, total.to(tl.float16), mask=i < n)


def overstated_alignment():
    return Case(from_an_offset, (np.ones(9, np.float16), np.ones(9, np.float16), 3, 1001), 1, 0)


@pytest.mark.parametrize("make", [CASES["negative_remainder"], overstated_alignment])
def test_a_belief_that_stock_did_not_act_on_widens_no_load(make):
    wide = r"ld\.global\S*\.(v\d|b32|b64)|cp\.async\.c"
    assert not re.search(wide, make().compiled().asm["ptx"])
    with ours(force="split-whole-tiles"):
        assert rules_of(kernel := make().compiled()) and not re.search(wide, kernel.asm["ptx"])


def test_no_mask_and_no_test_goes_on_a_hints_word():
    ttir = stage_of(CASES["overstated_hints"]().source(), "sm90", {}, "ttir")[0]
    result = egg_triton.optimize(ttir, force="loads,split-whole-tiles")
    assert "split-whole-tiles" in result.rules_used
    assert "llvm.intr.assume" not in result.text
    assert CASES["overstated_hints"]().holds_interpreted(result.text)


@pytest.mark.parametrize("route", ["enable", "opt"])
def test_a_barrier_stands_between_a_store_and_the_load_that_reads_it_back(route, tmp_path):
    ttgir = last_ttgir(read_back(2), "sm90", route, tmp_path)
    assert "tt.expected_trips" in ttgir
    after_store = ttgir[ttgir.index("tt.store") :]
    assert re.search(r"(gpu|ttg)\.barrier|tt\.load|async_copy", after_store)[0].endswith("barrier")


@triton.jit
def scaled(A, SCALES, B, C):
    m, k = tl.arange(0, 128), tl.arange(0, 64)
    a, scales = (
        tl.load(A + m[:, None] * 32 + tl.arange(0, 32)),
        tl.load(SCALES + m[:, None] * 2 + tl.arange(0, 2)),
    )
    b = tl.load(B + k[:, None] * 128 + m)
    tl.store(C + m[:, None] * 128 + m, tl.dot_scaled(a, scales, "e2m1", b, None, "bf16"))


@pytest.mark.parametrize(
    ("chip", "options"), [("sm80", {}), ("sm90", {"num_ctas": 2}), ("sm100", {}), ("gfx942", {})], ids=str
)
def test_the_smallest_scale_is_never_read_as_zero(chip, options):
    if options and triton.__version__ >= "3.9":
        pytest.skip("stock Triton cannot compile this on two CTAs either")
    with ours():
        kernel = triton.compile(source_of(scaled, ["*u8", "*u8", "*bf16", "*fp32"]), target_of(chip), options)
    b, c = (
        np.full(64 * 128, 2.0**120, CASES["odd_bias"]().arguments[1].dtype),
        np.zeros(128 * 128, np.float32),
    )
    egg_triton.interpret(
        kernel.asm["ttgir"], [np.full(128 * 32, 0x66, np.uint8), np.zeros(256, np.uint8), b, c]
    )
    assert (c == 2).all()
    assert rules_of(kernel) or triton.__version__ >= "3.9"


def test_a_loop_of_dots_is_not_unrolled_on_blackwell():
    ttir = Drawn("plain", 128, 64, 32).compile(SM90).asm["ttir"]
    used = [egg_triton.optimize(ttir, chip, force="unroll-2-trips").rules_used for chip in ("sm90", "sm100")]
    assert ["unroll-2-trips" in each for each in used] == [True, False]


@pytest.mark.parametrize("route", ["enable", "opt"])
def test_an_accumulator_that_is_cleared_last_stays_cleared_on_blackwell(route, tmp_path):
    ones = np.ones(4 * 4096, np.float16)
    case = Case(cleared_after, (ones, ones, np.ones(4096, np.float32), 4, 2), 2, 0)
    assert case.holds_interpreted(last_ttgir(case, "sm100", route, tmp_path))
