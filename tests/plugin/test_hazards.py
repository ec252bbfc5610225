"""Hopper's race: finding it in machine code, the waits that end it, and the guard behind them."""

import re
import warnings
from contextlib import nullcontext
from unittest import mock

import pytest
import triton
from drawn import Drawn
from plugged import SM90, isolated, needs_plugin, rules_of  # noqa: F401

import egg_triton
from egg_triton.backend import builds, cubins
from egg_triton.backend.cubins import Instruction
from egg_triton.backend.hazards import hazards_of, suspects
from egg_triton.driver.fences import hopper, unguarded

pytestmark = needs_plugin
has_the_race = pytest.mark.skipif(
    not triton.__version__.startswith("3.6."), reason="it is about 3.6's pipeliner"
)
PERSISTENT = Drawn("scaled", 64, 64, walk="flattened", force="share-words")


class Headline(Drawn):
    """The README's kernel. Its forced form has the lhs in registers, whatever the costs prefer."""

    def compile(self, target):
        import kernels

        return triton.compile(kernels.source("mxfp4_bf16", BK=64), target, {"num_warps": 8})


HEADLINE = Headline("scaled", force="share-words")


def compiled(case):
    with egg_triton.enable(**case.settings()):
        return case.compile(SM90)


def as_it_is(ttgir):
    return ttgir


# ---- Instructions as `nvdisasm -hex` shows them, with their registers and distances left open


def word(low, high=0, guard=7):
    return Instruction(high << 64 | low | guard << 12)


def mma(lhs=100, commits=True):
    """64 x 128 x 16, into R24 to R87."""
    return word(0x01E0000800180DF0 | lhs << 24, 0x08001818 if commits else 0x08701818)


def wait(pending, guard=7):
    return word(0x00008000000009C5, 0x10000 | pending << 8, guard)


def move(to, source=2):
    return word(0x0202 | to << 16 | source << 32, 0xF00)


def jump(distance, guard=7, opcode=0x947):
    words = (distance - 1) * 4 % (1 << 56)
    return word(opcode | (words & 255) << 16 | words >> 8 << 34, 0x03800000, guard)


def maybe_jump(distance):
    return jump(distance, guard=0)


EXIT, RETURN = word(0x094D, 0x03800000), word(0x0950, 0x03800000)
PATHS = {
    "a write before the wait": ([mma(), move(101), wait(0)], {1}),
    "a write after the wait": ([mma(), wait(0), move(101)], set()),
    "a write beside the lhs": ([mma(), move(99), move(104), wait(0)], set()),
    "a read of the lhs": ([mma(), move(2, 100), wait(0)], set()),
    "a read of the sum": ([mma(), move(2, 87), move(2, 88), wait(0)], {1}),
    "a write to the sum": ([mma(), move(24), wait(0)], {1}),
    "a wait that leaves one group": ([mma(100), mma(104), wait(1), move(100), move(104)], {4}),
    "one group of two MMAs": ([mma(100, commits=False), mma(104), wait(1), move(100)], {3}),
    "an MMA in no group yet": ([mma(commits=False), wait(0), move(100)], {2}),
    "the next trip": ([move(100), mma(), wait(1), maybe_jump(-3), wait(0)], {0}),
    "a branch around the wait": ([mma(), maybe_jump(2), wait(0), move(100)], {3}),
    "a branch around a later MMA": ([mma(100), maybe_jump(2), mma(104), wait(1), move(100)], {4}),
    "a wait under a predicate": ([mma(), wait(0, guard=0), move(100)], {2}),
    "a jump over the write": ([mma(), jump(2), move(100), wait(0)], set()),
    "a rare path after the exit": (
        [mma(), maybe_jump(3), wait(0), EXIT, move(100), jump(-3), move(101)],
        {4},
    ),
    "a called function": (
        [mma(), jump(4, opcode=0x944), move(101), wait(0), EXIT, move(100), RETURN],
        {2, 5},
    ),
}


@pytest.mark.parametrize(("code", "racing"), PATHS.values(), ids=PATHS)
def test_every_path_is_followed_until_a_wait_ends_the_mma(code, racing):
    assert {at for at, _, _ in suspects(code)} == racing


def assert_read_as_nvdisasm_does(cubin):
    [code], listing = cubins.functions(cubin), cubins.listing(cubin)
    labels = {
        label: int(at, 16) // 16 for label, at in re.findall(r"(\.L\w+):\s+(?=(?:\S+:\s+)*/\*(\w+))", listing)
    }
    for address, text in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?([^;]*);", listing):
        own = code[at := int(address, 16) // 16]
        registers = [int(number) for number in re.findall(r"\bR(\d+)\b", text)]
        if shape := re.match(r"\wGMMA.64x(\d+)x\d+(.F16)?\S* R\d+, (R?)", text):
            assert own.accumulator == range(
                registers[0], registers[0] + int(shape[1]) // (4 if shape[2] else 2)
            )
            assert list(own.lhs[:1]) == registers[1:2] * bool(shape[3])
        else:
            assert set(registers) <= set(own.registers) or text.startswith(("RET", "WARPSYNC")), text
        assert own.commits == bool(re.match(r"\wGMMA.*gsb0", text))
        assert own.pending == (int(text.split()[-1], 16) if text.startswith("WARPGROUP.DEPBAR") else None)
        if target := re.match(r"BRA.*`\((\.L\w+)", text):
            assert labels[target[1]] in own.successors(at, len(code))


@has_the_race
@pytest.mark.parametrize(
    ("case", "offence"), [(HEADLINE, ""), (PERSISTENT, "ST")], ids=["lhs", "accumulator"]
)
def test_without_the_cure_and_the_guard_the_race_is_found(case, offence, monkeypatch):
    monkeypatch.setattr(builds, "cured", as_it_is)
    monkeypatch.setattr(builds, "hazards", lambda asm: [])
    kernel = compiled(case)
    assert any(found.split()[1].startswith(offence) for found in hazards_of(kernel))
    assert_read_as_nvdisasm_does(kernel.asm["cubin"])


# ---- The cure

GRID = [
    HEADLINE,
    PERSISTENT,
    Drawn("scaled", 64, 128, formats="bf16 e2m1", walk="flattened", stages=4),
    Drawn("scaled", 128, 64, 32, formats="e5m2 bf16", loop__style="nested", loop__masked=True, stages=2),
    Drawn("scaled", 64, 64, formats="e2m1 e2m1", dots=2, loop__masked=True),
    Drawn("scaled", 128, 64, formats="fp16 e2m1", walk="persistent", a__values__style="descriptor", warps=8),
    Drawn("scaled", 32, 64, formats="bf16 e2m1", loop__hints="loop_unroll_factor=2"),
    Drawn("scaled", 128, 64, walk="specialised", b__values__style="descriptor"),
    Drawn("f32", 128, 64, 32, precision="tf32x3", warps=8),
    Drawn("f32", 64, 128, 32, loop__style="trips"),
    Drawn("plain", element="i8", warps=8),
    Drawn("quantized", 16, 64, 128),
    Drawn("quantized", 64, 128, 32, element="bf16", b__packing="words", b__packed_along=1, b__bias="zeros"),
    Drawn("attention", 64, 64, element="bf16", d=64, softmax=True, stages=2),
]


@pytest.mark.parametrize("case", GRID, ids=lambda case: case.name)
def test_no_built_in_rule_leads_to_the_race(case, monkeypatch):
    """With the guard off, which would hide it."""
    monkeypatch.setattr(builds, "hazards", lambda asm: [])
    kernel = compiled(case)
    assert rules_of(kernel) or not case.name.startswith("scaled")
    assert not (rules_of(kernel) and hazards_of(kernel))


# ---- The guard


@has_the_race
def test_a_race_that_the_cure_misses_gets_a_wait_after_each_mma(monkeypatch):
    monkeypatch.setattr(builds, "cured", as_it_is)
    with warnings.catch_warnings(action="error"):
        kernel = compiled(PERSISTENT)
    assert rules_of(kernel)
    assert not hazards_of(kernel)
    assert "waits after each MMA" in kernel.metadata.egg_triton_notes[-1]
    assert kernel.asm["ttgir"].count("pendings = 0") > kernel.asm["ttgir"].count("warp_group_dot %")


@has_the_race
def test_a_race_that_no_wait_ends_never_reaches_the_card(monkeypatch):
    monkeypatch.setattr(builds, "cured", as_it_is)
    monkeypatch.setattr(builds, "serialized", as_it_is)
    kernel = compiled(HEADLINE)
    assert not hazards_of(kernel) and "only the plainest rules" in kernel.metadata.egg_triton_notes[0]
    monkeypatch.setattr(builds, "hazards", lambda asm: ["0010: anything"])
    with pytest.raises(RuntimeError, match=r"every binary of kernel would misuse an MMA"):
        compiled(Drawn("plain", 64, 16, 16))


@has_the_race
def test_a_kernel_that_no_rule_changes_is_cured_too(tmp_path):
    (path := tmp_path / "racing.ttir").write_text(racing_ttir())
    assert hazards_of(triton.compile(str(path), SM90, {"num_warps": 8}))
    with egg_triton.enable(rules="none", strict=True):
        kernel = triton.compile(str(path), SM90, {"num_warps": 8})
    assert (rules_of(kernel), hazards_of(kernel)) == ([], [])
    assert "is mended" in kernel.metadata.egg_triton_notes[-1]


def vectorised():
    """Scalar code happens to get other registers, which can hide a race."""
    return mock.patch.object(unguarded, "keep_scalar", lambda function: None)


def racing_ttir():
    """What the rules make of the README's kernel, without the casts that make Triton wait."""
    with mock.patch.object(hopper, "wait_for_sums", lambda function: None), vectorised():
        return egg_triton.optimize(HEADLINE.compile(SM90).asm["ttir"], force="share-words", num_warps=8).text


# ---- Results of opt


@pytest.mark.parametrize("case", [HEADLINE, PERSISTENT, *GRID[4:6], GRID[-2]], ids=lambda case: case.name)
@pytest.mark.parametrize("way", [nullcontext, vectorised])
def test_plain_triton_compiles_a_result_of_opt_with_no_race(case, way, tmp_path):
    with way():
        result = egg_triton.optimize(case.compile(SM90).asm["ttir"], "sm90", **case.kernel.settings)
    assert result.rules_used and not result.notes
    (path := tmp_path / "result.ttir").write_text(result.text)
    for warps, stages in ((4, 2), (8, 4)):
        assert not hazards_of(triton.compile(str(path), SM90, {"num_warps": warps, "num_stages": stages}))


# ---- Warp specialisation


@pytest.mark.parametrize("rules", ["none", None])
def test_no_kernel_is_specialised_on_hopper(rules):
    case = Drawn("f32", 128, 32, 32, precision="tf32x3", a__style="descriptor", walk="specialised")
    with egg_triton.enable(strict=True, rules=rules):
        kernel = case.compile(SM90)
    assert (kernel.metadata.num_warps, bool(rules_of(kernel))) == (4, rules is None)
    assert "not warp-specialised" in kernel.metadata.egg_triton_notes[0]
    assert "warp_specialize" not in egg_triton.optimize(kernel.asm["ttir"], "sm90").text
