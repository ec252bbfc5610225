"""Recipes on the IR: each edited kernel, under its own launch, stores what the kernel did."""

import itertools
import math
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from fuzz.machines import target_of
from recipe_kernels import Case, elementwise, grouped, matmul, mixture, rows, small, triangular

import egg_triton
from egg_triton import InputError
from egg_triton.driver.recipes.editing import places_of
from egg_triton.driver.recipes.offers import offers
from egg_triton.driver.settings import find_target
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir import recipes
from egg_triton.ir.recipes import Occasion, read_recipe, write_recipe

KNOWN = "known:M=128 known:N=96 known:grid.x=12"
SQUARE, ODD = "known:M=128 known:N=128 known:grid.x=16", "known:M=96 known:N=96 known:grid.x=9"
CASES = [
    (elementwise(), "merge:x=4", "4x128"),
    (elementwise(), "merge:x=16,along=0", "2048"),
    (elementwise(), "merge:x=2,apart=4 reverse:x persist=2", "2x128"),
    (elementwise(), "split=4,along=0 known:n=1100", "32"),
    (rows(), "merge:x=4", "4x64"),
    (rows(8), "merge:x=4 known:grid.x=8", "4x64"),
    (matmul(), "merge:x=2,along=0", "64x32"),
    (matmul(), "merge:x=2,along=0 merge:y=4,along=1", "64x128"),
    (elementwise(30), "known:n=30 known:grid.x=1 trim=4,along=0", "32"),
    (matmul(16), "known:M=16 known:grid.x=1 trim=2,along=0 merge:y=2,along=1 split-k=2", "16x64"),
    (matmul(90, 9), "known:N=9 known:grid.y=1 trim=2,along=1", "32x16"),
    (matmul(), "split=2,along=0 split=2,along=1", "16x16"),
    (matmul(), "merge:y=2,along=1 split=2,along=0 split-k=2 stages=2", "16x64"),
    *((matmul(k=k), f"split-k={parts}", "32x32") for k, parts in [(150, 3), (150, 7), (32, 2), (0, 2)]),
    (matmul(128, 96, function=grouped), f"{KNOWN} merge:x=2,along=0", "64x32"),
    (matmul(128, 128, function=grouped), f"{SQUARE} merge:x=2,apart=2,along=1", "32x64"),
    (mixture(), "merge:y=2,along=1 split-k=2", "32x64"),
    (Case(triangular, (3,), [small(1024), small(384), 2]), "merge-if:x=2", "2x128"),
    (mixture(), "split=2,along=0", "16x32"),
    *((mixture(chosen), "merge-if:x=2,along=0", "64x32") for chosen in ([1, 1, 0], [1, 0, 0], [-1, 1, 1])),
    (mixture([0, 1, 0]), "merge-if:x=4,along=0 merge:y=2,along=1 split-k=2", "128x64"),
    (matmul(128, 128, function=grouped), f"{SQUARE} merge:x=2,apart=2,along=1 merge:x=2,along=0", "64x64"),
    (matmul(function=grouped), "merge-if:x=2,along=0", "64x32"),
    (matmul(function=grouped), "merge-if:x=2,apart=2,along=1", "32x64"),
]  # fmt: skip


def edited(case, recipe, **options):
    return egg_triton.optimize(case.ttir, "sm90", recipe=recipe, **options)


@pytest.mark.parametrize(("case", "recipe", "tile"), CASES, ids=[each[1] for each in CASES])
def test_an_edited_kernel_stores_the_same_under_its_own_launch(case, recipe, tile):
    text = edited(case, recipe, rules="none").text
    assert re.search(rf"tt\.store .* : tensor<{tile}x!tt", text)
    for got, wanted in zip(case.run(text, read_recipe(recipe)), case.run(case.ttir), strict=True):
        np.testing.assert_array_equal(got, wanted)


def unpacking(WORDS, Y):
    m, n = tl.arange(0, 16), tl.program_id(0) * 32 + tl.arange(0, 32)
    shifts = tl.reshape(tl.broadcast_to(tl.arange(0, 8)[None, :] * 4, (64, 8)), (16, 32))
    tl.store(Y + m[:, None] * 96 + n, (tl.load(WORDS + m[:, None] * 12 + n // 8) >> shifts) & 15)


@pytest.mark.parametrize("recipe", ["merge:x=2,along=1", "split=4,along=1", "split=2,along=0"])
def test_a_table_that_repeats_follows_its_tile(recipe):
    case = Case(unpacking, (3,), [np.arange(192, dtype=np.int32) * 9_999_991, small(16, 96)])
    got = case.run(edited(case, recipe, rules="none").text, read_recipe(recipe))
    np.testing.assert_array_equal(got[1], case.run(case.ttir)[1])
    with pytest.raises(InputError, match=r"not parallel through its tt\.reshape"):
        edited(case, "split=8,along=1")


def test_an_id_of_a_known_grid_of_two_is_no_choice_between_constants(tmp_path):
    """Short of registers, ptxas would make that choice again, from a predicate that it has reused."""
    case, path = elementwise(256), tmp_path / "known.ttir"
    path.write_text(edited(case, "known:grid.x=2").text)
    assert "ctaid.x" in (ptx := triton.compile(str(path), target_of("sm90")).asm["ptx"])
    assert not re.search(r"selp\.\w+\s+%r\d+, \d+, \d+,", ptx)


def test_merged_programs_load_what_they_share_once():
    text = edited(matmul(), "merge:x=4,along=0", rules="none").text
    assert re.findall(r"tt\.load .* : tensor<(\w+)x!tt", text) == ["128x32", "32x32"]


def test_a_program_that_the_first_of_its_group_takes_over_does_nothing():
    case = mixture([1, 1, 0])
    text, written = edited(case, "merge-if:x=2,along=0").text, []
    for program in range(3):
        arguments = [*case.arguments[:2], out := np.full((90, 70), np.nan, np.float32), *case.arguments[3:]]
        egg_triton.interpret(text, arguments, case.grid, programs=[(program, 0)])
        written.append(np.isfinite(out[:, 0]).sum())
    assert written == [64, 0, 26]


def test_the_rules_work_on_the_edited_kernel():
    result = edited(matmul(), "known:K=160 merge:x=2,along=0")
    assert {"known", "merge", "load-unmasked"} <= set(result.rules_used)


def in_place(X, n):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(X + at, tl.load(X + at) + n)


def counting(X, n):
    tl.atomic_add(X + tl.arange(0, 128), 1.0)


def overwriting(X, n):
    tl.store(X + tl.arange(0, 128), 1.0)
    tl.store(X + 64 + tl.arange(0, 128), 2.0)


def by_table(X, n):
    tl.store(
        n.to(tl.int64).to(tl.pointer_type(tl.float32)) + tl.arange(0, 128), tl.load(X + tl.arange(0, 128))
    )


def fading(X, Y, n):
    total = tl.zeros((128,), tl.float32)
    for at in range(n):
        total = total * 0.5 + tl.load(X + at * 128 + tl.arange(0, 128))
    tl.store(Y + tl.arange(0, 128), total)


def squaring(X, Y, n):
    total = tl.load(X + tl.arange(0, 128))
    for _ in range(n):
        total += total * total
    tl.store(Y + tl.arange(0, 128), total)


def of(function, tensors=1):
    return Case(function, (2,), [*[small(1024)] * tensors, 3])


@pytest.mark.parametrize(
    ("case", "recipe", "reason"),
    [
        (of(in_place), "merge:x=2", "loads from a tensor that it writes"),
        (of(counting), "split=2,along=0", "has a tt.atomic_rmw"),
        (of(overwriting), "split=2,along=0", "stores to one tensor twice"),
        (of(by_table), "merge:x=2", "comes from no parameter"),
        (of(fading, 2), "split-k=2", "no loop that only sums"),
        (of(squaring, 2), "split-k=2", "no loop that only sums"),
        (of(triangular, 2), "merge:x=2", "may not share an operand of its scf.for"),
        (rows(), "split=2,along=0", "not parallel through its tt.scan"),
        (matmul(), "merge:x=2,along=1", "may not share an operand of its tt.dot"),
        (matmul(), "split=4,along=0", "a side of under 16"),
        (matmul(128, 96, function=grouped), "merge:x=2,along=0", "may not share an operand of its tt.dot"),
        # The last group has one row, so its neighbours lie in other columns.
        (matmul(96, 96, function=grouped), f"{ODD} merge:x=2,along=0", "may not share"),
        (mixture(), "merge:x=2,along=0", "may not share an operand of its cf.cond_br"),
        (matmul(17), "known:M=17 known:grid.x=1 trim=2,along=0", "may store the rest"),
        (matmul(16), "known:grid.x=1 trim=2,along=0", "may store the rest"),
        (elementwise(33), "known:n=33 known:grid.x=1 trim=4,along=0", "may store the rest"),
        (of(triangular, 2), "trim=2,along=0", "may store the rest"),
        (rows(), "known:n=20 trim=2,along=0", "not parallel through its tt.scan"),
        (matmul(), "merge:x=8,along=0 merge:y=8,along=1", "would not fit in a processor's registers"),
        (matmul(), "known:A=1", "only an integer"),
        (matmul(), "known:k=1", "parameter 'k'"),
        (matmul(), f"known:K={1 << 32}", "an i32 cannot hold it"),
    ],
)  # fmt: skip
def test_a_step_that_could_change_a_result_is_refused(case, recipe, reason):
    with pytest.raises(InputError, match=rf"^<input>:\d+: the step \S+ does not fit: .*{reason}"):
        edited(case, recipe)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("merg:x=2", "step 'merg'"),
        ("merge:w=2", "expected a form such as merge:x=2"),
        ("split=3,along=0", "power of two"),
        ("known:M=\N{ARABIC-INDIC DIGIT ONE}", "expected a form"),
        ("split-k=2 persist=4", "split-k=2 is at odds with a later one"),
    ],
)
def test_a_bad_step_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_recipe(text)


@pytest.mark.parametrize(
    "text",
    ["merge:x=4,apart=3", "merge:x=2 split=2,along=0 reverse:x persist=3", "merge:x=2 merge:y=2,apart=2"],
)
def test_the_new_grid_does_the_work_of_each_old_program_and_is_the_one_that_is_printed(text):
    recipe = read_recipe(text)
    assert write_recipe(recipe) == text
    for grid in itertools.product(range(1, 26), (1, 5), (1,)):
        [(new, _)] = recipes.launches(recipe, grid)
        every = [sorted(itertools.product(*map(range, each))) for each in (grid, new)]
        assert list(recipes.same_work(recipe, grid, every[0])) == every
        names = dict(zip("xyz", grid, strict=True)) | {"cdiv": lambda x, y: math.ceil(x / y)}
        assert eval(recipes.launch_in_words(recipe).partition(", with")[0], names) == new


@pytest.mark.parametrize(
    ("case", "recipe", "old", "new"),
    [
        (elementwise(), "merge:x=4", "cmpi ult", "cmpi ule"),
        (matmul(), "split-k=2 known:K=64", "arith.addf", "arith.subf"),
        (matmul(128, 96, function=grouped), f"{KNOWN} merge:x=2,along=0", "arith.divui", "arith.remui"),
    ],
)
def test_check_runs_each_program_under_its_own_grid(case, recipe, old, new):
    text = edited(case, recipe, rules="none").text
    assert egg_triton.check(case.ttir, text, effort=0.3).status == "equal"
    assert old in text and egg_triton.check(case.ttir, text.replace(old, new)).status == "different"


def test_check_refuses_an_input_that_the_recipe_does_not_serve():
    text = edited(case := elementwise(), "known:n=7 known:grid.x=2").text
    with pytest.raises(InputError, match="holds only where n is 7"):
        egg_triton.check(case.ttir, text, arguments={"n": 8})
    with pytest.raises(InputError, match="holds only for the grid"):
        egg_triton.check(case.ttir, text, grid=(3,))


@pytest.mark.parametrize(
    ("case", "processors", "wanted", "unwanted"),
    [
        (elementwise(1 << 14), 4, "merge:x=16", "split"),
        (matmul(), 132, "split-k=16", "merge"),
        (elementwise(30), 4, "trim=4,along=0", "merge"),
        (elementwise(65), 4, "split=2,along=0", "trim"),
        (matmul(128, 128, function=grouped), 4, "merge:x=2,apart=2,along=1", "split-k"),
        (mixture(), 4, "merge-if:x=2,along=0", "persist"),
        (of(triangular, 2), 4, "reverse:x", "merge"),
    ],
)
def test_tuning_is_offered_the_steps_that_suit_its_launch(case, processors, wanted, unwanted):
    [function] = (module := read_module(case.ttir)).functions()
    names = places_of(module, function, None)
    integers = {name: x for name, x in zip(names, case.arguments, strict=True) if isinstance(x, int)}
    at = Occasion((*case.grid, 1, 1)[:3], integers, processors, 3)
    steps = [step for each in offers(function, names, find_target("sm90")[0].hardware, at) for step in each]
    assert wanted in map(str, steps) and unwanted not in {step.kind for step in steps}
