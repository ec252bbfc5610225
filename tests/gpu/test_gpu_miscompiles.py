"""The kernels that a careless rewrite miscompiles, on a real card."""

from dataclasses import replace
from functools import partial

import pytest
import triton
from miscompiles import CASES, flattened, half_stored, leaked_mask, negative_quotient, refilled
from plugged import isolated  # noqa: F401

import egg_triton
from egg_triton.backend import builds
from egg_triton.driver import engine
from egg_triton.extract.solve import choosing

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("name", CASES)
def test_it_is_right_under_enable(name):
    with egg_triton.enable(tuning="none", strict=True):
        assert CASES[name]().holds_on_gpu()


@pytest.mark.parametrize("make", [partial(refilled, False), partial(refilled, True), flattened, half_stored])
def test_stocks_own_faults_are_cured(make):
    with egg_triton.enable(tuning="none", strict=True, rules="none"):
        assert make().holds_on_gpu()


@pytest.mark.parametrize("make", [negative_quotient, leaked_mask])
def test_a_changed_kernel_computes_each_element(make, tmp_path):
    case = make()
    result = egg_triton.optimize(case.compiled().asm["ttir"], "sm90", recipe="reverse:x")
    (path := tmp_path / "changed.ttir").write_text(result.text)
    assert replace(case, kernel=triton.compile(str(path)), grid=(1, 1, 1)).holds_on_gpu()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:egg-triton's binary")
def test_with_the_cures_off_the_trial_alone_keeps_it_right(name, monkeypatch):
    monkeypatch.setattr(engine, "fence", lambda *arguments, **options: None)
    monkeypatch.setattr(engine, "read_backs", lambda *arguments: engine.ReadBacks())
    monkeypatch.setattr(engine.Rewritten, "is_clear_gain", True)
    monkeypatch.setattr(choosing, "refused_forms", lambda *arguments: frozenset())
    monkeypatch.setattr(builds, "cured", lambda ttgir: ttgir)
    monkeypatch.setattr(builds, "with_lanes_apart", lambda stages: stages)
    monkeypatch.setattr(builds, "hazards", lambda asm: [])
    # Another key, so that no cured binary is found in memory.
    with egg_triton.enable(tuning="none", max_iterations=249):
        assert CASES[name]().holds_on_gpu()
