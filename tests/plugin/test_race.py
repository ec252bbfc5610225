"""Hopper's race: finding it in machine code, the waits that end it, and the guard behind them."""

import re
import warnings
from dataclasses import replace

import pytest
import triton
from plugged import SM90, isolated, needs_plugin, rules_of  # noqa: F401
from sweep.cases import Attention, Case, Matmul

import egg_triton
from egg_triton.plugin import cubins, fallback, triton_hooks
from egg_triton.plugin.cubins import Instruction
from egg_triton.plugin.hazards import hazards, hazards_of, suspects

pytestmark = needs_plugin
has_the_race = pytest.mark.skipif(
    not triton.__version__.startswith("3.6."), reason="it is about 3.6's pipeliner"
)
PERSISTENT = Case(
    Matmul("scaled", "e2m1", "bf16", 64, 64, loop="cleared", style="indices"), 4, force="share-words"
)


class Headline(Case):
    """The README's kernel. Its forced form has the lhs in registers, whatever the costs prefer."""

    def compile(self, target):
        import kernels

        return triton.compile(kernels.source("mxfp4_bf16", BK=64), target, {"num_warps": 8})


HEADLINE = Headline(Matmul("scaled", "e2m1", "bf16"), force="share-words")


@pytest.fixture(autouse=True)
def nothing_warned_of_yet(monkeypatch):
    monkeypatch.setattr(triton_hooks, "_warned", set())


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
    monkeypatch.setattr(fallback, "cured", as_it_is)
    monkeypatch.setattr(fallback, "hazards", lambda cubin: [])
    kernel = compiled(case)
    assert any(found.split()[1].startswith(offence) for found in hazards_of(kernel))
    assert_read_as_nvdisasm_does(kernel.asm["cubin"])


# ---- The cure

GRID = [
    HEADLINE,
    PERSISTENT,
    Case(Matmul("scaled", "bf16", "e2m1", 64, 128, 128, loop="flattened"), 4, 4),
    Case(Matmul("scaled", "bf16", "e4m3", 128, 64, 32, loop="nested", order="n"), 4, 2),
    Case(Matmul("scaled", "e2m1", "e2m1", 64, 64, 64, loop="two-sums", masks="bounds", k=4000), 4),
    Case(Matmul("scaled", "e2m1", "fp16", 128, 64, 128, loop="persistent", style="descriptors")),
    Case(Matmul("scaled", "bf16", "e2m1", 32, 64, 64, loop="unrolled", style="indices", order="n"), 4),
    Case(Matmul("scaled", "e2m1", "bf16", 128, 64, loop="specialised", style="descriptors"), 4),
    Case(Matmul("plain", "f32", "f32", 128, 64, 32, precision="tf32x3", order="n")),
    Case(Matmul("plain", "f32", "f32", 64, 128, 32, precision="tf32", order="n", loop="by-trip"), 4),
    Case(Matmul("plain", "int8", "int8", 128, 128, 64, order="n")),
    Case(Matmul("quantized", "fp16", "int4", 16, 64, 128, m=16, style="indices"), 4),
    Case(Matmul("quantized", "bf16", "int4-along-n", 64, 128, 32, order="n", scales="row", zeros=True), 4),
    Case(Attention("bf16", 64, 64, causal=True), 4, 2),
]


@pytest.mark.parametrize(
    "case", GRID, ids=lambda case: "-".join(map(str, list(vars(case.program).values())[:6]))
)
def test_no_built_in_rule_leads_to_the_race(case, monkeypatch):
    """With the guard off, which would hide it. A binary that no rule changes is not ours to mend."""
    monkeypatch.setattr(fallback, "hazards", lambda cubin: [])
    kernel = compiled(case)
    assert rules_of(kernel) or case.program.family != "scaled"
    assert not (rules_of(kernel) and hazards_of(kernel))


# ---- The guard


@has_the_race
def test_a_race_that_the_cure_misses_gets_a_wait_after_each_mma(monkeypatch):
    monkeypatch.setattr(fallback, "cured", as_it_is)
    with warnings.catch_warnings(action="error"):
        kernel = compiled(PERSISTENT)
    assert rules_of(kernel)
    assert not hazards_of(kernel)
    assert "waits after each MMA" in kernel.metadata.egg_triton_notes[-1]
    assert kernel.asm["ttgir"].count("pendings = 0") > kernel.asm["ttgir"].count("warp_group_dot %")


@has_the_race
def test_a_race_that_no_wait_ends_gives_stocks_binary_and_a_warning(monkeypatch):
    monkeypatch.setattr(fallback, "cured", as_it_is)
    monkeypatch.setattr(fallback, "serialized", as_it_is)
    with pytest.warns(RuntimeWarning, match="compiled matmul_mx as stock: .* an unfinished MMA .*\\)\\.$"):
        kernel = compiled(HEADLINE)
    stock = HEADLINE.compile(SM90)
    assert rules_of(kernel) == []
    assert all(kernel.asm[form] == stock.asm[form] for form in ("ttgir", "ptx", "cubin"))
    assert kernel.metadata.shared == stock.metadata.shared


def test_a_kernel_that_no_rule_changes_is_not_inspected(monkeypatch):
    monkeypatch.setattr(fallback, "cured", None)
    monkeypatch.setattr(fallback, "hazards", None)
    with egg_triton.enable(rules="tf32x3", strict=True):
        assert rules_of(Case(Matmul("plain", "fp16", "fp16", 64, 16, 16), 4).compile(SM90)) == []


# ---- Results of opt


@has_the_race
def test_opt_warns_of_the_race_and_its_advice_holds(tmp_path):
    ttir = HEADLINE.compile(SM90).asm["ttir"]
    result = egg_triton.optimize(ttir, target="sm90", force=HEADLINE.force, num_warps=8)
    assert [note for note in result.notes if "race" in note and "num_stages=1" in note]
    (path := tmp_path / "result.ttir").write_text(result.text)
    binaries = [triton.compile(str(path), SM90, {"num_warps": 8, "num_stages": each}) for each in (3, 1)]
    assert [bool(hazards(each.asm["cubin"])) for each in binaries] == [True, False]
    assert not any("race" in note for note in egg_triton.optimize(ttir, target="sm80").notes)


# ---- Warp specialisation


def specialised(stores_by_descriptor):
    program = Matmul(
        "plain", "f32", "f32", 128, 32, 32, precision="tf32x3", style="descriptors", loop="specialised"
    )
    return Case(replace(program, stores_by_descriptor=stores_by_descriptor), 4, force="split-tf32x3")


@pytest.mark.parametrize("stores_by_descriptor", [False, True])
def test_a_kernel_that_we_change_is_not_specialised(stores_by_descriptor):
    kernel = compiled(specialised(stores_by_descriptor))
    assert (kernel.metadata.num_warps, bool(rules_of(kernel))) == (4, True)
    assert "not warp-specialised" in kernel.metadata.egg_triton_notes[-1]
