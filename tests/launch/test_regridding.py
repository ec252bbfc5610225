"""Recipes at a launch, on a pretended GPU that interprets each binary. Only the times are made up."""

from types import SimpleNamespace

import numpy as np
import pytest
import triton
from plugged import SM90, isolated, needs_plugin  # noqa: F401
from pretended import InterpretingCard, array, installed
from recipe_kernels import product, scaled, small
from triton.compiler import CompiledKernel

import egg_triton
from egg_triton.ir import recipes
from egg_triton.launch.keys import surely_apart
from egg_triton.launch.launches import Launch, is_aliased
from egg_triton.launch.record import read_record, record_path
from egg_triton.launch.regridding import weakenings
from egg_triton.launch.tuning import search

pytestmark = needs_plugin


def recipe_of(metadata):
    return getattr(metadata, "egg_triton_recipe", "")


@pytest.fixture
def gpu(monkeypatch):
    """Each of the words of `gpu.gains` that a recipe has halves the time."""
    monkeypatch.setattr(search, "_MOST_PROGRAMS", 0)
    monkeypatch.setattr(search, "_PATIENCE_SECONDS", 300)
    with installed(card := InterpretingCard()):
        card.ms = lambda metadata, programs: 0.5 ** sum(each in recipe_of(metadata) for each in card.gains)
        yield card


def tuning(**options):
    return egg_triton.enable(**{"tune": True, "tune_budget": 300, "strict": True} | options)


def launch(gpu, kernel, n, *, is_in_place=False):
    """The recipe and the grid that it ran with."""
    x = array(small(n))
    y, wanted = x if is_in_place else array(np.zeros(n)), 3 * np.asarray(x)
    kernel[triton.cdiv(n, 128),](x, y, n)
    np.testing.assert_array_equal(np.asarray(y), wanted)
    metadata, grid = gpu.launched[-1]
    return recipe_of(metadata), grid[0]


def stored():
    winners = read_record(record_path(None)).winners.values()
    return [each.recipe for scopes in winners for each in scopes.values() if each.chosen_by == "tuning"]


def test_tuning_combines_steps_and_a_winner_serves_only_the_launches_that_it_is_right_for(gpu):
    gpu.gains, kernel = ["known:n", "merge:x", "merge:x=8"], triton.jit(scaled)
    whole = "known:grid.x=17 known:grid.y=1 known:grid.z=1 known:n=2176 merge:x=8"
    with tuning():
        assert launch(gpu, kernel, 2176) == launch(gpu, kernel, 2176) == (whole, 3)
        assert launch(gpu, kernel, 2176, is_in_place=True) == ("", 17)
        assert stored() == [whole]
        assert "n = 2176 as known, merging 8 programs of grid axis x" in egg_triton.report()
        # What has varied stays general, here and for later processes.
        assert (
            launch(gpu, kernel, 2160) == launch(gpu, kernel, 2176) == (whole.replace(" known:n=2176", ""), 3)
        )
        general = "known:grid.y=1 known:grid.z=1 merge:x=8"
        assert launch(gpu, kernel, 5120) == (general, 5) and stored() == [general]
    with egg_triton.enable(strict=True):
        assert launch(gpu, triton.jit(scaled), 3216) == (general, 4)


def test_tuning_can_be_told_to_keep_the_grid(gpu):
    gpu.gains = ["merge"]
    with tuning(regrid=False):
        assert launch(gpu, triton.jit(scaled), 2176) == ("", 17)


def test_an_argument_that_is_not_to_be_specialised_is_known_only_until_it_varies(gpu):
    gpu.gains, kernel = ["known:n"], triton.jit(scaled, do_not_specialize=["n"])
    with tuning():
        assert "known:n=1024" in launch(gpu, kernel, 1024)[0]
        assert not any("known:n" in launch(gpu, kernel, n)[0] for n in (1000, 1001, 1024))


def test_a_trimmed_tile_is_whole_again_once_its_size_varies(gpu):
    gpu.gains, kernel = ["trim"], triton.jit(scaled)
    with tuning():
        # The later launches take the quick way.
        assert all("trim=4" in launch(gpu, kernel, 32)[0] for _ in range(5))
        assert launch(gpu, kernel, 32, is_in_place=True) == ("", 1)
        assert "trim=4" in launch(gpu, kernel, 32)[0]
        assert not any("trim" in launch(gpu, kernel, n)[0] for n in (96, 32))


def multiply(gpu, kernel, rows):
    a, b, c = small(rows, 128), small(128, 32), array(np.zeros(rows * 32))
    gpu.launched.clear()
    kernel[rows // 32, 1](array(a.ravel()), array(b.ravel()), c, rows, 32, 128, num_stages=1)
    np.testing.assert_array_equal(np.asarray(c), np.maximum(a @ b + 1, 0).ravel())
    return [(recipe_of(metadata), grid[0]) for metadata, grid in gpu.launched[-2:]]


def test_a_split_sum_is_two_launches_and_its_workspace_is_bounded(gpu, monkeypatch):
    gpu.gains, kernel = ["split-k=4"], triton.jit(product)
    monkeypatch.setattr(search, "_MOST_CANDIDATES", 7)
    monkeypatch.setattr(recipes, "MOST_WORKSPACE", 2 * 4 * 32 * 32 * 4)
    with tuning():
        assert multiply(gpu, kernel, 64) == [("split-k=4", 8), ("split-k=4", 2)]
        assert multiply(gpu, kernel, 32) == [("split-k=4", 4), ("split-k=4", 1)]
        assert multiply(gpu, kernel, 96)[-1] == ("", 3)


def test_the_host_makes_each_descriptor_once_for_an_address(gpu, monkeypatch):
    made, handed, kernel = [], [], triton.jit(product)
    gpu.gains, gpu.get_current_target = ["tma:A tma:B"], lambda: SM90
    gpu.descriptor = lambda width, layout, address: made.append(width) or (width, layout["block_size"])

    def launcher_cls(source, metadata):
        kinds = list(source.signature.values())

        def launch(x, y, z, stream, function, packed, told, enter, leave, *arguments):
            handed[:] = [x for kind, x in zip(kinds, arguments, strict=True) if kind == "nvTmaDesc"]
            assert not metadata.tensordesc_meta
            np.asarray(arguments[2])[:] = 1

        return launch

    gpu.launcher_cls = launcher_cls
    monkeypatch.setattr(search, "_MOST_CANDIDATES", 14)
    with tuning():
        for _ in range(2):
            made.clear()
            kernel[1, 2](*(array(np.ones(4096)) for _ in range(3)), 32, 64, 32 * 5, num_stages=1)
    assert sorted(width for width, _ in handed) == [64, 160] and not made


def test_a_candidate_that_spills_heavily_is_never_launched(gpu, monkeypatch):
    def loaded(kernel, stock=CompiledKernel._init_handles):
        stock(kernel)
        kernel.n_spills = 1000 * ("merge" in recipe_of(kernel.metadata))

    gpu.gains = ["merge", "known"]
    monkeypatch.setattr(CompiledKernel, "_init_handles", loaded)
    with tuning():
        assert "known" in launch(gpu, triton.jit(scaled), 2176)[0]
    assert not any("merge" in recipe_of(metadata) for metadata, _ in gpu.launched)


def test_bitwise_takes_no_recipe(gpu):
    gpu.gains = ["merge", "known"]
    with tuning(bitwise=True):
        assert launch(gpu, triton.jit(scaled), 2176) == ("", 17)


def test_it_works_under_an_autotuner(gpu):
    gpu.gains, configs = ["merge:x=4"], [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    kernel = triton.autotune(configs, key=[], do_bench=lambda run, quantiles: [1.0])(triton.jit(scaled))
    with tuning():
        assert [launch(gpu, kernel, n) for n in (2176, 4096)] == [("merge:x=4", 5), ("merge:x=4", 8)]


def test_a_merge_that_rested_on_a_known_size_goes_behind_a_test():
    recipe = recipes.read_recipe("known:M=128 known:N=96 merge:x=2,along=0")
    first, second, *_, last = weakenings(recipe, Launch((9, 1, 1), 0, {"M": 96, "N": 96}))
    assert recipes.write_recipe(first) == "known:N=96 merge:x=2,along=0"
    assert recipes.write_recipe(second) == "known:N=96 merge-if:x=2,along=0" and not last


def stored_at(start, size=16):
    return SimpleNamespace(
        untyped_storage=lambda: SimpleNamespace(data_ptr=lambda: start, nbytes=lambda: size)
    )


def allocated(start, size=16, is_torchs=True):
    storage = SimpleNamespace(data_ptr=lambda: start, nbytes=lambda: size, resizable=lambda: is_torchs)
    return SimpleNamespace(untyped_storage=lambda: storage, data_ptr=lambda: start)


@pytest.mark.parametrize(("address", "wanted"), [(99, True), (100, False), (115, False), (116, True)])
def test_what_overlaps_an_allocation_of_torchs_begins_inside_it(address, wanted):
    tensors = {"w": allocated(100), "x": allocated(address, 1), "y": allocated(300), "z": allocated(400)}
    for written, others in [("w", "x"), ("w", "yx"), ("yw", "xz"), ("wy", "zx"), ("xyw", "")]:
        assert eval(surely_apart([*written], [*others]), tensors) is wanted
    assert not eval(surely_apart(["w"], ["y"]), tensors | {"w": allocated(100, is_torchs=False)})


@pytest.mark.parametrize(
    ("other", "wanted"),
    [
        (stored_at(116), False),
        (stored_at(108), True),
        (stored_at(0, 101), True),
        ((7, SimpleNamespace(base=stored_at(100))), True),
        ((7, None, SimpleNamespace(base=stored_at(200))), False),
        (SimpleNamespace(data_ptr=lambda: 4096), True),
    ],
)
def test_storages_that_overlap_and_pointers_of_unknown_reach_count_as_aliased(other, wanted):
    assert is_aliased([stored_at(100)], [other]) == is_aliased([stored_at(100), other], []) == wanted
