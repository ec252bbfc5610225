"""Tuning at first launch on a pretended GPU: real compiles, dispatch and records, with made-up times."""

import json
import os
import shutil
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import triton
import triton.language as tl
from corpus import ROOT
from plugged import isolated, needs_plugin  # noqa: F401
from pretended import array, card  # noqa: F401
from stock import IS_REFERENCE

import egg_triton
from egg_triton.backend.workers import Failure, Workers, compiler
from egg_triton.launch.launches import CardLost
from egg_triton.launch.record import read_record, record_path
from egg_triton.launch.tuning import search

pytestmark = needs_plugin


def tripled(X, Y):
    at = tl.arange(0, 256)
    tl.store(Y + at, tl.load(X + at) * 3)


def by_warps(X, Y):
    tl.store(Y, tl.load(X) * tl.extra.cuda.num_warps())


def noisy(X, Y):
    tl.device_print("x", tl.load(X))


@pytest.fixture
def gpu(card):  # noqa: F811
    def compute(metadata, x, y):
        y += 3 * x

    card.compute = compute
    return card


def tuning(**options):
    """With no recipes, since this card's `compute` knows of none. `test_regridding.py` has those."""
    return egg_triton.enable(**{"tune": True, "tune_budget": 300, "regrid": False, "strict": True} | options)


def launch(kernel, programs=1, **options):
    """The binary's warps. `compute` adds, so a launch too many would show."""
    y = array([10])
    compiled = kernel[programs,](array([1]), y, **options)
    assert np.asarray(y) == 13
    return compiled.metadata.num_warps


def winners():
    held = read_record(record_path(None)).winners.values()
    return [item for scopes in held for item in scopes.items() if item[1].chosen_by == "tuning"]


def test_each_class_of_sizes_gets_its_winner_and_later_launches_and_processes_pay_nothing(gpu, monkeypatch):
    gpu.ms = lambda metadata, programs: 1 / min(metadata.num_warps, 8) if programs < 64 else 1.0
    kernel = triton.jit(tripled)
    with tuning():
        assert [launch(kernel, programs) for programs in (16, 1024)] == [8, 4]
        gpu.launched.clear()
        assert [launch(kernel, programs) for programs in (63, 2000, 16)] == [8, 4, 8]
    assert [each.num_warps for each in gpu.launched] == [8, 4, 8]
    assert [(sizes, each.options and each.options.num_warps) for sizes, each in winners()] == [
        ("Pretended: programs 1024-4095", None),
        ("Pretended: programs 16-63", 8),
    ]
    assert launch(kernel, 16) == 4
    monkeypatch.delattr(search.Search, "run")
    for switch in (tuning, partial(egg_triton.enable, strict=True)):
        with switch():
            compiled = triton.jit(tripled)[16,](array([1]), array([1]))
            assert compiled.metadata.num_warps == 8
            assert compiled.metadata.egg_triton_notes == ["chosen by the tuning record"]
    with egg_triton.enable():
        assert launch(kernel, 4) == 4
    gpu.name = lambda: "Another card"
    with egg_triton.enable():
        assert launch(triton.jit(tripled), 16) == 4


def test_a_candidate_that_is_fast_but_wrong_loses_even_if_it_is_seldom_wrong(gpu, capsys):
    def compute(metadata, x, y):
        is_unlucky = sum(each.num_warps == 8 for each in gpu.launched) == 6
        y += 3 * x + (metadata.num_warps == 8 and is_unlucky)

    gpu.compute, gpu.ms = compute, lambda metadata, programs: {8: 0.1, 2: 0.14}.get(metadata.num_warps, 1)
    with tuning(verbose=True):
        assert launch(triton.jit(tripled)) == 2
    assert "num_warps=8, num_stages=3, no rules (wrong: Y is off by" in capsys.readouterr().err


def test_a_winner_with_other_warps_never_serves_a_launch_whose_arguments_alias(gpu):
    gpu.ms, kernel = lambda metadata, programs: 1 / min(metadata.num_warps, 8), triton.jit(tripled)
    with tuning():
        assert launch(kernel) == 8
        assert kernel[1,](x := array([1]), x).metadata.num_warps == 4
        assert launch(kernel) == 8
    with egg_triton.enable():
        assert triton.jit(tripled)[1,](x, x).metadata.num_warps == 4


@pytest.mark.skipif(not IS_REFERENCE, reason="a winner holds for one Triton")
@pytest.mark.parametrize("options", [{}, {"fast_math": True, "max_error": 1e-6, "rules": "loads,dots"}])
def test_a_winner_of_release_0_1_is_tried_once_and_then_serves(options, gpu, tmp_path):
    shutil.copy(ROOT / "tests/data/tuning/version-2.json", path := tmp_path / "tuning.json")
    for is_tried in (True, False):
        gpu.launched.clear()
        with warnings.catch_warnings(action="error"), egg_triton.enable(tuning=path, **options):
            assert launch(triton.jit(tripled), 16) == 8
        assert (len(gpu.launched) > 1) == is_tried


def test_a_winner_that_cannot_be_used_is_reported(gpu, tmp_path):
    shutil.copy(ROOT / "tests/data/tuning/version-2.json", path := tmp_path / "tuning.json")
    with pytest.warns(RuntimeWarning, match="cannot use a winner of tripled"), egg_triton.enable(tuning=path):
        assert launch(triton.jit(tripled), 16, num_stages=2) == 4


def test_the_autotuners_choice_alone_is_tuned_and_stocks_best_is_among_the_candidates(gpu, tmp_path):
    def ms(metadata, programs=1):
        return {(False, 1): 1.0, (True, 1): 5.0, (True, 16): 2.0}.get(
            (bool(getattr(metadata, "egg_triton_rules", ())), metadata.num_warps), 9.0
        )

    def bench(run, quantiles):
        run()
        return [ms(gpu.launched[-1])] * 3

    (rules := tmp_path / "own.egg").write_text('(rewrite (arith.mulf a b) (arith.addf a b) :name "mark")')
    configs = [triton.Config({}, num_warps=warps) for warps in (16, 1)]
    kernel, gpu.ms = triton.autotune(configs, key=[], do_bench=bench)(triton.jit(tripled)), ms
    with tuning(rule_files=[rules], force="mark"):
        compiled = kernel[1,](array([1]), array([1]))
    assert (compiled.metadata.num_warps, compiled.metadata.egg_triton_rules, len(winners())) == (1, [], 1)


def test_the_warps_stay_where_the_source_reads_them(gpu, capsys):
    gpu.ms = lambda metadata, programs: 1 / metadata.num_warps
    with tuning(verbose=True):
        assert launch(triton.jit(by_warps)) == 4
    assert "its warps are left alone: its source depends on num_warps" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("function", "options", "said"),
    [(noisy, {}, "runs stock untried: it prints"), (tripled, {"exclude": "trip*"}, "left as stock")],
)
def test_what_must_not_be_tuned_runs_once(function, options, said, gpu, capsys):
    with tuning(verbose=True, **options):
        launch(triton.jit(function))
    assert (len(gpu.launched), winners()) == (1, [])
    assert said in capsys.readouterr().err


def test_tuning_waits_out_a_capture_and_inputs_that_prove_nothing(gpu, capsys):
    kernel, gpu.busy = triton.jit(tripled), "a CUDA graph is being captured"
    with tuning(verbose=True, tune_budget=1e-3):
        launch(kernel)
        assert len(gpu.launched) == 1
        gpu.busy, compute, gpu.compute = "", gpu.compute, lambda *arguments: None
        kernel[1,](array([0]), array([0]))
        assert not winners()
        gpu.compute = compute
        for _ in range(6):
            launch(kernel)
    said = capsys.readouterr().err
    assert all(text in said for text in ("being captured", "only zeros", "the time budget ran out"))
    assert len(winners()) == 1


@pytest.mark.parametrize("kind", [KeyboardInterrupt, ZeroDivisionError])
def test_ctrl_c_stops_the_launch_and_an_error_stops_only_the_tuning(kind, gpu):
    def ms(metadata, programs):
        raise kind

    gpu.ms, kernel = ms, triton.jit(tripled)
    with tuning(strict=False):
        if kind is KeyboardInterrupt:
            with pytest.raises(kind):
                kernel[1,](array([1]), array([1]))
            gpu.ms = lambda metadata, programs: 1.0
            launch(kernel)
        else:
            with pytest.warns(RuntimeWarning, match="could not tune tripled"):
                launch(kernel)
    assert len(winners()) == (kind is KeyboardInterrupt)


def test_a_candidate_that_faults_is_not_tried_by_the_next_process(gpu):
    def compute(metadata, x, y):
        gpu.is_alive = metadata.num_warps != 8
        y += 3 * x
        assert gpu.is_alive

    gpu.compute = compute
    with tuning(strict=False), pytest.raises(CardLost, match="num_warps=8"):
        launch(triton.jit(tripled))
    with tuning():
        assert launch(triton.jit(tripled)) == 4


def test_a_kernel_compiled_in_the_background_is_tuned_too(gpu):
    kernel = triton.jit(tripled)
    with tuning(tune_budget=1e-3):
        with ThreadPoolExecutor(1) as pool, triton.AsyncCompileMode(pool):
            kernel.warmup(array([1]), array([1]), grid=(1,))
        launch(kernel)
    assert len(winners()) == 1


def test_a_damaged_record_is_left_alone_and_the_winner_serves_this_process(gpu, tmp_path):
    (path := tmp_path / "tuning.json").write_text(json.dumps({"version": 2}))
    with pytest.warns(RuntimeWarning) as caught, tuning(tuning=path, strict=False, tune_budget=1e-3):
        launch(triton.jit(tripled))
    assert "for this process only" in str(caught[-1].message)
    assert json.loads(path.read_text()) == {"version": 2}


@pytest.mark.parametrize("options", [{"tune_budget": 5}, {"tune": True, "tune_budget": 0}])
def test_a_bad_budget_is_refused(options):
    with pytest.raises(egg_triton.InputError, match="--tune-budget"):
        egg_triton.enable(**options)


def test_a_job_may_fail_crash_or_be_stopped_and_the_others_go_on():
    jobs = {"sum": partial(sum, [1, 2]), "fails": partial(int, "x")}
    with Workers(compiler) as workers:
        workers.start("hangs", partial(time.sleep, 1000))
        workers.stop(["hangs"])
        results = dict(
            workers.each(jobs | {"crashes": partial(signal.raise_signal, signal.SIGKILL), "pid": os.getpid})
        )
    assert (results["sum"], results["crashes"]) == (3, "the compiler crashed")
    assert isinstance(results["fails"], Failure)
    assert results["pid"] != os.getpid()


def test_a_launch_hook_sees_the_programs_launches_alone_and_the_binary_that_runs(gpu, monkeypatch):
    def launcher(source, metadata):
        def launch(x, y, z, stream, function, packed, told, enter, leave, *arguments):
            if enter:
                enter(told)
            stock(source, metadata)(x, y, z, stream, function, packed, told, enter, leave, *arguments)

        return launch

    stock, seen = gpu.launcher_cls, []
    gpu.launcher_cls, gpu.ms = launcher, lambda metadata, programs: 1 / min(metadata.num_warps, 8)
    monkeypatch.setattr(
        triton.knobs.runtime.launch_enter_hook, "calls", [lambda told: seen.append(told.get())]
    )
    kernel = triton.jit(launch_metadata=lambda grid, metadata, _: {"warps": metadata.num_warps})(tripled)
    with tuning():
        assert [launch(kernel), launch(kernel)] == [8, 8]
    assert [each["warps"] for each in seen] == [8, 8]
