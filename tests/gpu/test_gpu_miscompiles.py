"""The kernels that a careless rewrite miscompiles, on a real card."""

import pytest
from miscompiles import CASES, refilled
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


@pytest.mark.parametrize("in_a_branch", [False, True])
def test_stocks_early_refill_is_cured(in_a_branch):
    with egg_triton.enable(tuning="none", strict=True, rules="none"):
        assert refilled(in_a_branch).holds_on_gpu()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:egg-triton's binary")
def test_with_the_cures_off_the_trial_alone_keeps_it_right(name, monkeypatch):
    monkeypatch.setattr(engine, "fence", lambda *arguments, **options: None)
    monkeypatch.setattr(engine, "read_backs", lambda *arguments: engine.ReadBacks())
    monkeypatch.setattr(engine.Rewritten, "is_clear_gain", True)
    monkeypatch.setattr(choosing, "refused_forms", lambda *arguments: frozenset())
    monkeypatch.setattr(builds, "cured", lambda ttgir: ttgir)
    monkeypatch.setattr(builds, "hazards", lambda asm: [])
    # Another key, so that no cured binary is found in memory.
    with egg_triton.enable(tuning="none", max_iterations=249):
        assert CASES[name]().holds_on_gpu()
