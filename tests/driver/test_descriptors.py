"""The step `tma`: whole rectangles go through descriptors, and every other tile goes as it did."""

from unittest import mock

import numpy as np
import pytest
import triton
import triton.language as tl
from fuzz.machines import target_of
from recipe_kernels import Case, grouped, matmul, mixture, small

import egg_triton
from egg_triton import InputError
from egg_triton.ir.recipes import read_recipe
from egg_triton.verify.interpreter.accesses import Window


def copies(case, recipe, **options):
    """How many tiles go through a descriptor. The results must be right."""
    text = egg_triton.optimize(case.ttir, "sm90", recipe=recipe, **{"rules": "none"} | options).text
    with mock.patch.object(Window, "lanes", autospec=True, side_effect=Window.lanes) as lanes:
        results = case.run(text, read_recipe(recipe))
    for got, wanted in zip(results, case.run(case.ttir), strict=True):
        np.testing.assert_array_equal(got, wanted)
    return lanes.call_count


@pytest.mark.parametrize(
    ("case", "recipe", "wanted"),
    [
        (matmul(64, 64, 96), "known:K=96 known:N=64 tma:A tma:B", 4 * 3 * 2),
        (matmul(64, 64, 96), "known:N=64 tma:C", 4),
        # The last row of programs wraps around, and so does the last column.
        (matmul(90, 64, 96), "known:K=96 tma:A", 4 * 3),
        (matmul(64, 72, 96), "known:N=72 tma:B tma:C", 4 * 3 + 4),
        # The last trip is masked.
        (matmul(32, 32, 100), "known:K=100 known:N=32 tma:A tma:B", 3 * 2),
        (matmul(32, 32, 0), "known:N=32 tma:B", 0),
        (matmul(96, 32, 64), "known:K=64 merge:x=2,along=0 tma:A", 2),
        (matmul(64, 64, 128), "known:K=128 split=2,along=0 split-k=2 tma:A", 8 * 4),
        (matmul(128, 64, 64, grouped), "known:K=64 merge-if:x=2,along=0 tma:A", 4 * 2),
        (matmul(96, 32, 64), "known:K=64 persist=2 tma:A", 3 * 2),
    ],
)
def test_only_whole_tiles_go_through_descriptors(case, recipe, wanted):
    assert copies(case, recipe) == wanted


def test_descriptors_load_the_tiles_that_the_rules_have_joined():
    assert copies(matmul(32, 32, 288), "known:K=288 tma:A", rules=None, force="join-4-trips") == 2


def columns(X, Y, start, step, trips):
    m, n = tl.arange(0, 16), tl.arange(0, 32)
    total = tl.zeros((32, 16), tl.float32)
    for trip in range(trips):
        total += tl.load(X + (start + trip * step + m[None, :] * 64 + n[:, None]))
    tl.store(Y + n[:, None] * 16 + m, total)


@pytest.mark.parametrize(
    ("start", "step", "wanted"),
    [
        (0, 1024, 3),
        (32, 64, 3),
        # Its third tile would reach over the end of the view's rows, and then its first.
        (16, 16, 2),
        (48, 64, 0),
        # No multiple of 16 bytes.
        (2, 64, 0),
    ],
)
def test_a_tile_must_lie_aligned_within_the_rows(start, step, wanted):
    case = Case(columns, (1,), [small(4096), small(512), start, step, 3])
    assert copies(case, f"known:step={step} tma:X") == wanted


def wrapping(X, Y, far, back, trips):
    m, n = tl.arange(0, 16), tl.arange(0, 32)
    total = tl.zeros((16, 32), tl.float32)
    for trip in range(trips):
        at = (far + trip * 512 + m[:, None] * 32 + n).to(tl.int16)
        total += tl.load(X + back + at)
    tl.store(Y + m[:, None] * 32 + n, total)


@pytest.mark.parametrize(("far", "wanted"), [(32768 - 1536, 3), (32768 - 1024, 0)])
def test_offsets_that_wrap_around_are_no_rectangle(far, wanted):
    assert copies(Case(wrapping, (1,), [small(1 << 17), small(512), far, 32768, 3]), "tma:X") == wanted


@pytest.mark.parametrize(
    ("case", "chip", "recipe", "reason"),
    [
        (matmul(), "sm90", "tma:A", "no aligned rectangle"),
        (matmul(), "sm90", "known:K=150 tma:A", "no aligned rectangle"),
        (mixture(), "sm90", "tma:CHOSEN", "no aligned rectangle"),
        (matmul(), "sm90", "tma:D", "parameter 'D'"),
        (matmul(k=64), "sm80", "known:K=64 tma:A", "only on Hopper"),
    ],
)
def test_it_is_refused_where_no_tile_can_take_it(case, chip, recipe, reason):
    with pytest.raises(InputError, match=rf"the step tma:\w+ does not fit: .*{reason}"):
        egg_triton.optimize(case.ttir, chip, recipe=recipe)


def test_plain_triton_compiles_the_result_and_check_finds_it_equal(tmp_path):
    ttir = matmul().ttir
    result = egg_triton.optimize(ttir, "sm90", recipe="known:K=128 known:N=64 tma:A tma:B tma:C")
    (path := tmp_path / "described.ttir").write_text(result.text)
    assert "cp.async.bulk.tensor" in triton.compile(str(path), target_of("sm90")).asm["ptx"]
    assert "set_allocator" in "".join(result.notes)
    assert egg_triton.check(ttir, result.text, effort=0.3).status == "equal"
