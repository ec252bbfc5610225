"""`tune` and `compare` on a pretended GPU."""

import numpy as np
import pytest
import triton
from plugged import SM80, SM90, isolated, needs_plugin, product, rules_of  # noqa: F401
from pretended import array, card  # noqa: F401

import egg_triton
from egg_triton.launch.record import read_record, record_path

pytestmark = needs_plugin


@pytest.fixture
def gpu(card):  # noqa: F811
    def compute(metadata, a, b, c, *constants):
        c[:] = card.result(metadata.egg_triton_rules)

    card.compute, card.result = compute, lambda rules: 1
    card.ms = lambda metadata, programs: 1.0 if "round-by-ptx" in metadata.egg_triton_rules else 2.0
    return card


def launch(**options):
    return triton.jit(product.fn)[1,](array([1]), array([1]), array([0]), N=16, **options)


def test_the_fastest_right_program_is_kept_and_serves_a_bare_compile_at_once(gpu):
    with egg_triton.enable(strict=True):
        source = launch().src
        assert "round-by-ptx" not in rules_of(triton.compile(source, SM80))
        [found] = egg_triton.tune(launch)
        kernel = triton.compile(source, SM80)
    assert list(found.builds)[:3] == ["stock", "1", "2"] and f"The winner is {found.winner}" in str(found)
    assert "round-by-ptx" in rules_of(kernel) and rules_of(kernel) == found.builds[found.winner].rules
    assert kernel.metadata.egg_triton_notes == ["chosen by the tuning record"]
    for options, target, given in [
        ({"tuning": "none"}, SM80, {}),
        ({"max_error": 1e-9}, SM80, {}),
        ({}, SM90, {}),
        ({}, SM80, {"num_warps": 2}),
    ]:
        with egg_triton.enable(**options):
            assert not triton.compile(source, target, given).metadata.egg_triton_notes


def test_expected_tensors_overrule_stock(gpu):
    gpu.result = lambda rules: 1 if not rules or "round-by-ptx" in rules else 2
    [found] = egg_triton.tune(launch, expected={"C": np.array([2.0])}, tuning="none")
    wrong = [build for build in found.builds.values() if build.is_right is False]
    assert found.builds["stock"] in wrong and len(wrong) > 1
    assert found.builds[found.winner].is_right


def test_nothing_is_kept_that_is_unchecked_or_that_no_rule_changes(gpu):
    [unchanged] = egg_triton.tune(lambda: launch(PRECISION="ieee"))
    gpu.result = lambda rules: 0
    [unchecked] = egg_triton.tune(launch)
    assert "no rule changes this kernel" in str(unchanged) and "not checked" in str(unchecked)
    assert not read_record(record_path(None)).winners


def test_what_is_forced_is_not_varied(gpu):
    assert list(egg_triton.tune(launch, force="tf32x3")[0].builds) == ["stock", "1"]


def test_compare_counts_launches_and_times_both_sides(gpu):
    gpu.ms = lambda metadata, programs: 1.0 if metadata.egg_triton_rules else 3.0
    [found] = egg_triton.compare(lambda: [launch(), launch()])
    assert (found.launches, found.speed_up, found.ours.is_right, found.sizes) == (2, 3, True, "programs 1-3")
    with pytest.raises(egg_triton.InputError, match="did you mean 'product'"):
        egg_triton.compare(launch, kernel="prodcut")
