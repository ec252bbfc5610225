"""Binaries for the facts of a launch, on a pretended GPU: real compiles, and made-up numbers and times."""

import json
import random
import re
from types import SimpleNamespace
from unittest import mock

import pytest
import triton
import triton.language as tl
from cliff_kernels import CASES
from plugged import SM90, isolated, needs_plugin, rules_of  # noqa: F401
from pretended import array, card  # noqa: F401

import egg_triton
from egg_triton.launch.variants import MOST_VARIANTS
from egg_triton.rules.runner.database import Database

pytestmark = needs_plugin


def rows(X, Y, stride, n):
    at, j = tl.program_id(0) * stride, tl.arange(0, 1024)
    tl.store(Y + at + j, tl.load(X + at + j, j < n) * 3, j < n)


class Pointer:
    def __init__(self, kind="float16", address=0):
        self.dtype, self.address = getattr(tl, kind), address

    def data_ptr(self):
        return self.address


def multiples(kernel):
    """What the binary takes each argument to be a multiple of."""
    header = re.search(r"tt\.func public .*", kernel.asm["ttgir"])[0]
    found = re.findall(r"%(\w+): [^%]*?(?:tt\.divisibility = (\d+)[^%]*?)?loc", header)
    return {name: int(n or 1) for name, n in found}


def widest_load(kernel):
    """In bits."""
    loads = re.findall(r"ld\.global\S*?(?:\.v(\d))?\.b(\d+)", kernel.asm["ptx"])
    return max(int(count or 1) * int(bits) for count, bits in loads)


@pytest.fixture
def untried(card):  # noqa: F811
    with egg_triton.enable(strict=True, trial=False):
        yield


def test_each_launch_gets_the_widest_binary_that_its_facts_allow(untried):
    kernel, x = triton.jit(rows), Pointer()
    for size, bits in [(1000, 128), (1001, 16), (1004, 64), (1008, 128), (1000, 128), (1002, 32)]:
        assert widest_load(kernel[4,](x, x, size, size)) == bits
    assert widest_load(kernel[4,](Pointer(address=8), x, 1008, 1008)) == 64


def test_no_launch_runs_a_binary_whose_facts_it_breaks_and_the_binaries_are_few(untried, tmp_path):
    kernel, draws, specialisations = triton.jit(rows), random.Random(0), set()
    for _ in range(300):
        given = {"X": draws.choice([0, 0, 8, 4, 2]), "Y": 0, "stride": draws.randrange(2, 99), "n": 1000}
        binary = kernel[4,](Pointer(address=given["X"]), Pointer(), given["stride"], given["n"])
        assert all(given[name] % multiple == 0 for name, multiple in multiples(binary).items())
        specialisations.add((given["X"] == 0, given["stride"] % 16 == 0))
    assert len([*tmp_path.rglob("*.cubin")]) == len(specialisations) + MOST_VARIANTS


def test_an_argument_that_is_not_to_be_specialised_is_tested_by_the_kernel(untried, tmp_path):
    kernel, x = triton.jit(rows, do_not_specialize=["stride", "n"]), Pointer()
    binaries = {kernel[4,](x, x, size, size).asm["ttgir"] for size in (1001, 1000, 1, 1024)}
    assert len(binaries) == 1 and "scf.if" in binaries.pop()
    assert len([*tmp_path.rglob("*.cubin")]) == 2


def test_a_compile_with_no_launch_tests_its_arguments_itself():
    types = {"X": "*fp16", "Y": "*fp16", "stride": "i32", "n": "i32"}
    with egg_triton.enable(strict=True):
        binary = triton.compile(triton.compiler.ASTSource(triton.jit(rows), types), SM90)
    assert widest_load(binary) == 128 and set(multiples(binary).values()) == {1}


def test_a_grid_or_a_divisor_too_large_for_32_bits_runs_the_general_binary(untried):
    [launch, _] = CASES["divide"][0](
        SimpleNamespace(randn=lambda n, kind: Pointer(kind), zeros=lambda n, kind: Pointer(kind))
    )
    kernel = triton.jit(launch.kernel.fn)
    assert "wish-32-bits" in rules_of(kernel[launch.grid](*launch.args))
    assert not rules_of(kernel[2**21 + 1,](*launch.args))
    assert not rules_of(kernel[launch.grid](*launch.args[:-2], 2**31 + 1, 96))


@pytest.fixture
def gpu(card):  # noqa: F811
    def compute(metadata, x, y, *sizes):
        y += 3 * x

    card.compute, card.ms = compute, lambda metadata, programs: 1.0 if metadata.egg_triton_rules else 2.0
    return card


def test_the_trial_keeps_a_verdict_for_each_set_of_facts_and_the_report_names_the_cliff(gpu, tmp_path):
    kernel = triton.jit(rows)
    with egg_triton.enable(strict=True):
        kernel[4,](array([1]), array([0]), 1004, 1004)
        kernel[4,](array([1]), array([0]), 1001, 1001)
    [scopes] = json.loads((tmp_path / "home/tuning.json").read_text())["winners"].values()
    assert [scope.partition(";")[0] for scope in scopes] == [
        "Pretended: programs 4-15, n % 4 == 0, stride % 4 == 0"
    ]
    line = rows.__code__.co_firstlineno + 2
    said = f"cliff at {__file__}:{line}: it moves 1 element at a time, not 4, since Triton cannot see that"
    [report] = egg_triton.report().splitlines()
    assert report.startswith("rows: changed by wish-multiple, 2.00x stock in its trial | " + said)
    assert "(removed, for an estimated" in report and "(left, as the launch is not so" in report
    assert "by hand: round stride with // 4 * 4" in report


def test_a_binary_for_facts_that_loses_its_trial_is_not_run(gpu):
    gpu.ms = lambda metadata, programs: 2.0 if metadata.egg_triton_rules else 1.0
    with egg_triton.enable(strict=True):
        assert not rules_of(triton.jit(rows)[4,](array([1]), array([0]), 1004, 1004))


@pytest.mark.parametrize(("size", "warps", "runs"), [(1008, 4, False), (1001, 32, False), (1001, 4, True)])
def test_no_rule_runs_on_a_kernel_with_no_cliff(untried, size, warps, runs):
    with mock.patch.object(Database, "run", autospec=True, side_effect=Database.run) as run:
        triton.jit(rows)[4,](Pointer(), Pointer(), size, size, num_warps=warps)
    assert run.called == runs


def broken_runs(X, Y, size, HOW: tl.constexpr):
    m, k = tl.program_id(0) * 1024 + tl.arange(0, 1024), tl.arange(0, 16)
    wrapped = m % size
    tl.store(Y + m, tl.load(X + wrapped))
    row = wrapped % 16 if HOW == "remainder" else wrapped + m if HOW == "sum" else 4096 - wrapped
    if HOW == "minimum":
        row = tl.minimum(wrapped, 64)
    if HOW == "select":
        row = tl.where(m < 64, wrapped, 64)
    if HOW == "branch":
        row = wrapped if tl.program_id(0) > 0 else tl.zeros((1024,), tl.int32)
    if HOW == "quotient":
        row = wrapped // 2 + (wrapped >> 1) * 3 + (wrapped & 48)
    tl.store(Y + 4096 + m, tl.max(tl.load(X + row[:, None] * 1028 + k), 1))


@pytest.mark.parametrize("how", ["remainder", "sum", "difference", "minimum", "select", "branch", "quotient"])
def test_a_fact_does_not_align_rows_that_are_found_from_broken_runs(untried, how):
    """The rows start at multiples of 4 bytes, and the plain load is of 8 bytes a thread."""
    binary = triton.jit(broken_runs)[2,](Pointer("int8"), Pointer("int8"), 248, how)
    assert "wish-multiple" in rules_of(binary) and widest_load(binary) <= 64


def small_tiles(A, B, Y, n, flag, ROWS: tl.constexpr):
    i, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    tiles = tl.make_tensor_descriptor(B, [n, 64], [64, 1], [ROWS, 64])
    for k in range(0, n, 64):
        a, scale = tl.load(A + i[:, None] * n + k + i), tl.max(tiles.load([k, 0]), 0)
        if flag > 0:
            total = tl.dot(a, a * scale.to(tl.float16), total)
    tl.store(Y + i[:, None] * 64 + i, total)


@pytest.mark.parametrize(("count", "is_prefetched"), [(1, False), (2, True)])
def test_a_descriptors_tile_of_under_128_bytes_is_not_prefetched(card, monkeypatch, count, is_prefetched):  # noqa: F811
    monkeypatch.setattr(type(card), "get_current_target", lambda _: SM90)
    with egg_triton.enable(strict=True, trial=False, force="version-flag"):
        binary = triton.jit(small_tiles)[1,](Pointer(), Pointer("int8"), Pointer("float32"), 1024, 3, count)
    assert bool(re.search(rf"memdesc<[2-9]x{count}x64xi8", binary.asm["ttgir"])) == is_prefetched


NARROW = {"divide": 8, "tail": 48, "offset": 32, "vocabulary": 18}
"""The 16-bit accesses that remain: a gather, the edges of a row, or the version for a test that fails."""
RULES = {
    "depth8": "wish-multiple", "stride72": "wish-multiple", "offset": "wish-multiple",
    "unit": "wish-unit-stride", "tail": "wish-whole-tile", "vocabulary": "peel-row",
    "divide": "divide-by-multiplying", "pairs": "merge-stored-pairs", "flag": "version-flag",
    "padded72": "trim-depth", "cache": "rhs-scale-after-dot",
}  # fmt: skip


@pytest.mark.parametrize(("name", "rule"), RULES.items())
def test_a_reported_cliff_is_removed_and_named(card, monkeypatch, name, rule):  # noqa: F811
    make, _, options = CASES[name]
    monkeypatch.setattr(type(card), "get_current_target", lambda _: SM90)
    tensors = dict.fromkeys(("randn", "zeros"), lambda n, kind: Pointer(kind))
    [launch, _] = make(SimpleNamespace(**tensors, ints=lambda values: Pointer("int32")))
    with egg_triton.enable(strict=True, trial=False, **options):
        binary = triton.jit(launch.kernel.fn)[launch.grid](*launch.args, **launch.options)
    assert rule in rules_of(binary) and not re.search(r"(div|rem)\.[su]64", binary.asm["ptx"])
    assert len(re.findall(r"(ld|st)\.global\.b16", binary.asm["ptx"])) <= NARROW.get(name, 0)
    assert re.search(
        r"cliff at \S+cliff_kernels.py:\d+: .* \(removed, for .*\); by hand: ", egg_triton.report()
    )
