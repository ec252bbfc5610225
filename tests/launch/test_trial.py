"""The trial on a pretended GPU: real compiles, dispatch and records, with made-up numbers and times."""

import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from plugged import SM80, isolated, needs_plugin, product, rules_of, source_of  # noqa: F401
from pretended import array, card  # noqa: F401

import egg_triton
from egg_triton.launch import subjects
from egg_triton.launch.launches import CardLost

pytestmark = needs_plugin


def tripled(X, Y):
    at = tl.arange(0, 256)
    tl.store(Y + at, tl.load(X + at) * 3)


def noisy(X, Y):
    tl.device_print("x", tl.load(X) * 3)


@pytest.fixture
def gpu(card):  # noqa: F811
    """Our binary is twice as fast, and is off by `card.error` of its result."""

    def compute(metadata, x, y):
        y += 3 * x * (1 + card.error * bool(metadata.egg_triton_rules))

    card.compute, card.error = compute, 0
    card.ms = lambda metadata, programs: 1.0 if metadata.egg_triton_rules else 2.0
    return card


@pytest.fixture
def enabled(tmp_path):
    (rules := tmp_path / "mark.egg").write_text('(rewrite (arith.mulf a b) (arith.addf a b) :name "mark")')
    return lambda **options: egg_triton.enable(rule_files=[rules], force="mark", **options)


def is_ours(kernel, programs=1, x=1):
    """`compute` adds, so a run on the program's own tensor would show."""
    launched = kernel[programs,](array([x]), y := array([10]))
    assert np.asarray(y) == pytest.approx(10 + 3 * x)
    return bool(rules_of(launched))


def test_ours_is_kept_and_later_launches_and_processes_try_nothing(gpu, enabled, monkeypatch):
    with enabled(strict=True):
        assert is_ours(kernel := triton.jit(tripled))
        assert egg_triton.report() == "tripled: changed by mark, 2.00x stock in its trial"
        gpu.launched.clear()
        monkeypatch.delattr(subjects, "kernel_of")
        assert is_ours(kernel) and is_ours(triton.jit(tripled))
    assert len(gpu.launched) == 2


@pytest.mark.parametrize("warm_up", [1, 0], ids=["data", "zeros"])
def test_a_wrong_binary_never_gives_a_launch_its_numbers(warm_up, gpu, enabled):
    gpu.error, kernel = 0.5, triton.jit(tripled)
    with enabled(), pytest.warns(RuntimeWarning, match="disagrees with stock's .*Y is off by") as caught:
        assert not any(is_ours(kernel, x=x) for x in (warm_up, 1, 1, 1))
        gpu.launched.clear()
        assert not is_ours(kernel, 1000)
    assert len(caught) == len(gpu.launched) == 1
    folder = Path(re.search(r"a reproducer is in (.+)\)", str(caught[0].message))[1])
    report = (folder / "report.txt").read_text()
    assert shlex.split(report.splitlines()[0])[1:3] == ["check", "--compiled"]
    assert "grid (1, 1, 1)" in report and "arith.addf" in (folder / "kernel.ttgir").read_text()
    with enabled(strict=True), pytest.raises(RuntimeError, match="disagrees with stock's"):
        is_ours(triton.jit(tripled))


def test_zeros_are_replaced_so_that_a_warm_up_counts(gpu, enabled):
    with enabled():
        assert is_ours(triton.jit(tripled), x=0)


def test_only_a_clear_loss_condemns_it_and_only_in_that_class_of_sizes(gpu, enabled):
    gpu.ms = lambda metadata, programs: {1: 1.01, 100: 1.5}[programs] if metadata.egg_triton_rules else 1
    with warnings.catch_warnings(action="error"), enabled():
        kernel = triton.jit(tripled)
        assert [is_ours(kernel, programs) for programs in (100, 1, 100)] == [False, True, False]
    assert "unchanged, since ours ran at 0.67x stock" in egg_triton.report()


def test_what_cannot_be_tried_runs_as_stock_until_it_can_be(gpu, enabled):
    gpu.busy, kernel = "a CUDA graph is being captured", triton.jit(tripled)
    with enabled():
        assert not is_ours(kernel) and not is_ours(triton.jit(noisy))
        assert "runs stock untried: it prints" in egg_triton.report() and len(gpu.launched) == 2
        gpu.busy = ""
        assert is_ours(kernel)
        gpu.busy = "a CUDA graph is being captured"
        assert is_ours(triton.jit(tripled))


def test_with_no_trial_ours_runs_at_once(gpu, enabled):
    with enabled(trial=False):
        assert is_ours(triton.jit(tripled))
    assert len(gpu.launched) == 1 and egg_triton.report() == "tripled: changed by mark, and not tried"


@pytest.mark.parametrize(("error", "is_kept"), [(0, True), (2e-7, False)])
def test_bitwise_keeps_only_stocks_bits_and_a_bare_compile_is_stock(error, is_kept, gpu, enabled):
    gpu.error = error
    with enabled():
        assert is_ours(triton.jit(tripled))
    with warnings.catch_warnings(action="error"), enabled(bitwise=True):
        assert is_ours(triton.jit(tripled)) == is_kept
        assert rules_of(triton.compile(source_of(triton.jit(tripled), ["*fp32"] * 2), SM80)) == []
    with pytest.raises(egg_triton.InputError, match="needs the trial"):
        enabled(bitwise=True, trial=False)


def test_where_stock_is_wrong_our_plainest_form_is_the_reference_and_the_fallback(card):  # noqa: F811
    def launched(**values):
        """Each form's result."""

        def compute(metadata, a, b, c, *constants):
            rules = metadata.egg_triton_rules
            c[:] = values["plainest" if "round-by-ptx" in rules else "ours" if rules else "stock"]

        card.compute = compute
        with egg_triton.enable(tuning="none"):
            triton.jit(product.fn)[1,](array([1]), array([1]), c := array([0]), N=16)
        return np.asarray(c).item(), card.launched[-1].egg_triton_rules

    card.ms = lambda metadata, programs: 1 + len(metadata.egg_triton_rules)
    value, rules = launched(stock=1, plainest=2, ours=2)
    assert value == 2 and rules and "round-by-ptx" not in rules
    with pytest.warns(RuntimeWarning, match="only the plainest rules"):
        assert launched(stock=1, plainest=2, ours=3)[0] == 2
    card.busy = "a CUDA graph is being captured"
    assert launched(stock=1, plainest=2, ours=3)[0] == 3


def test_a_binary_that_faults_is_not_run_by_the_next_process(gpu, enabled):
    def compute(metadata, x, y):
        gpu.is_alive = not metadata.egg_triton_rules
        y += 3 * x
        assert gpu.is_alive

    gpu.compute = compute
    with enabled(), pytest.raises(CardLost):
        is_ours(triton.jit(tripled))
    with enabled(), pytest.warns(RuntimeWarning, match="faulted"):
        assert not is_ours(triton.jit(tripled))


def test_a_record_that_cannot_be_written_costs_nothing(gpu, enabled, tmp_path):
    (tmp_path / "home").write_text("")
    with warnings.catch_warnings(action="error"), enabled(strict=True):
        assert is_ours(triton.jit(tripled))


def test_an_autotuners_hopeless_configurations_never_meet_the_rules(gpu, enabled):
    def bench(run, quantiles):
        run()
        return [gpu.ms(gpu.launched[-1], 1)] * 3

    times = {4: 1.0, 1: 10.0, 2: 1.5, 8: 9.0}
    gpu.ms = lambda own, programs: (
        times[own.num_warps] / ({2: 4}.get(own.num_warps, 2) if own.egg_triton_rules else 1)
    )
    configs = [triton.Config({}, num_warps=warps) for warps in (2, 4, 1, 8)]
    with enabled():
        launched = triton.autotune(configs, key=[], do_bench=bench)(triton.jit(tripled))[1,](
            array([1]), array([1])
        )
    assert (launched.metadata.num_warps, rules_of(launched)) == (2, ["mark"])
    assert {each.num_warps for each in gpu.launched if each.egg_triton_rules} == {2, 4}


def test_a_cache_of_binaries_alone_still_gives_a_trial(gpu, enabled, monkeypatch):
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    gpu.error = 0.5
    with enabled(), pytest.warns(RuntimeWarning, match="disagrees"):
        assert not is_ours(triton.jit(tripled))


def test_compare_runs_once_what_must_not_be_repeated(gpu, tmp_path):
    gpu.compute = lambda *arguments: None
    [found] = egg_triton.compare(lambda: triton.jit(noisy)[1,](array([1]), array([1])))
    assert (len(gpu.launched), found.ours.ms, found.ours.notes) == (1, None, ["not run: it prints"])
