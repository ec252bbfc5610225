"""What the plug-in does when it, or Triton, fails on a kernel."""

import re
import shlex
import signal
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
import triton
from corpus import run_cli
from drawn import Drawn
from plugged import GFX942, SM80, is_split, isolated, narrowed_source, needs_plugin, product_source, rules_of  # noqa: F401
from triton.backends.nvidia.compiler import CUDABackend

import egg_triton
from egg_triton.backend import plans, stages
from egg_triton.driver import engine

pytestmark = needs_plugin
FORMS = ("ttgir", "llir", "ptx", "cubin")


def fail(*arguments):
    raise ValueError("out of order")


def break_the_optimiser(monkeypatch):
    monkeypatch.setattr(engine, "rewrite", fail)


def break_a_pass_of_ours(monkeypatch):
    """By now half of Triton's passes have run on the module."""
    run = stages.Compilation.run
    monkeypatch.setattr(
        stages.Compilation,
        "run",
        lambda self, stage, *rest: (run if stage == "ttir" else fail)(self, stage, *rest),
    )


def break_ptxas_for_our_ir(monkeypatch):
    make_cubin = CUDABackend.make_cubin

    def picky(backend, ptx, metadata, *rest):
        return (fail if metadata.get("egg_triton_rules") else make_cubin)(backend, ptx, metadata, *rest)

    monkeypatch.setattr(CUDABackend, "make_cubin", picky)


@pytest.mark.parametrize("damage", [break_the_optimiser, break_a_pass_of_ours, break_ptxas_for_our_ir])
def test_a_failure_warns_once_and_gives_stocks_kernel(damage, monkeypatch):
    stock = triton.compile(narrowed_source(), SM80)
    damage(monkeypatch)
    with (
        egg_triton.enable(),
        pytest.warns(RuntimeWarning, match="failed on cast_up .*out of order") as caught,
    ):
        kernels = [triton.compile(narrowed_source(), SM80) for _ in range(2)]
    assert len(caught) == 1
    for kernel in kernels:
        assert rules_of(kernel) == []
        assert kernel.metadata.shared == stock.metadata.shared
        assert [kernel.asm[form] for form in FORMS] == [stock.asm[form] for form in FORMS]


def test_a_failure_is_not_cached(monkeypatch):
    with egg_triton.enable():
        with monkeypatch.context() as patch, pytest.warns(RuntimeWarning):
            break_the_optimiser(patch)
            assert not rules_of(triton.compile(narrowed_source(), SM80))
        assert rules_of(triton.compile(narrowed_source(), SM80))
        break_the_optimiser(monkeypatch)
        assert rules_of(triton.compile(narrowed_source(), SM80))


def test_what_the_programs_signal_handler_raises_reaches_the_program(monkeypatch):
    def expire(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGUSR1, expire)
    monkeypatch.setattr(engine, "rewrite", lambda *_: signal.raise_signal(signal.SIGUSR1))
    with egg_triton.enable(), pytest.raises(TimeoutError):
        triton.compile(narrowed_source(), SM80)
    signal.signal(signal.SIGUSR1, before)


def test_strict_raises_with_a_reproducer_that_fails_again(tmp_path):
    rules = tmp_path / "it's wrong.egg"
    rules.write_text(
        '(rule ((= v (tt.dot a b c "tf32" n)))'
        ' ((union v (tt.elementwise_inline_asm a "no.such.instruction $0, $1;" "=r,r" 1 "f32"))) :name "bad")'
    )
    options = {"rule_files": [rules], "force": ["bad"], "assume_range": (1, 2), "strict": True}
    with egg_triton.enable(**options), pytest.raises(RuntimeError, match="making its cubin") as raised:
        triton.compile(product_source("tf32"), SM80, {"num_warps": 2})
    assert type(raised.value.__cause__).__name__ == "PTXASError"
    folder = Path(re.search(r"a reproducer is in (.+)", str(raised.value))[1])
    command = shlex.split((folder / "report.txt").read_text().splitlines()[0])
    assert "num_warps=2" in command
    repeated = run_cli(*command[1:])
    assert repeated.returncode == 1
    assert "ours: fails: egg-triton failed on product while making its cubin" in repeated.stdout


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("stage", ["make_ttgir", "make_llir"])
def test_an_error_that_stock_has_too_is_tritons_own(stage, strict, monkeypatch, tmp_path):
    monkeypatch.setattr(CUDABackend, stage, staticmethod(fail))
    with egg_triton.enable(strict=strict), warnings.catch_warnings(action="error"):  # noqa: SIM117
        with pytest.raises(ValueError, match=r"^out of order$") as raised:
            triton.compile(product_source(), SM80)
    assert raised.value.__context__ is None
    assert not (tmp_path / "home").exists()


def test_a_fault_in_a_users_override_is_not_papered_over(tmp_path):
    (override := tmp_path / "own.ptx").write_text("this is not PTX")
    with egg_triton.enable(), pytest.raises(triton.runtime.errors.PTXASError):
        triton.compile(product_source(), SM80, {"ir_override": str(override)})


def test_tf32x3_still_compiles_for_amd_if_we_fail(monkeypatch):
    break_the_optimiser(monkeypatch)
    with egg_triton.enable(), pytest.warns(RuntimeWarning):
        assembly = triton.compile(product_source(size=32), GFX942).asm["amdgcn"]
    assert set(re.findall(r"v_mfma_f32_\w+_(\w+)", assembly)) == {"f32"}


def test_a_home_that_cannot_be_written_costs_only_the_reproducer(monkeypatch, tmp_path):
    (tmp_path / "home").write_text("")
    break_the_optimiser(monkeypatch)
    with egg_triton.enable(), pytest.warns(RuntimeWarning, match="no reproducer could be saved"):
        assert rules_of(triton.compile(narrowed_source(), SM80)) == []


def test_a_form_too_large_for_the_chip_gives_way_to_stock_unless_it_is_forced(monkeypatch):
    stock = triton.compile(narrowed_source(), SM80)
    as_compiled = plans.as_compiled

    def without_memory(*arguments):
        target = as_compiled(*arguments)
        return replace(target, hardware=replace(target.hardware, shared_memory=0))

    monkeypatch.setattr(plans, "as_compiled", without_memory)
    with egg_triton.enable(strict=True):
        ours = triton.compile(narrowed_source(), SM80)
    assert ours.asm["ptx"] == stock.asm["ptx"]
    assert "too much on-chip memory" in ours.metadata.egg_triton_notes[0]
    with egg_triton.enable(force="narrow-dot"):
        assert rules_of(triton.compile(narrowed_source(), SM80))
    with egg_triton.enable(strict=True):
        assert is_split(plain := triton.compile(product_source(), SM80))
    assert plain.metadata.num_stages == 1


def test_where_stock_is_wrong_a_failure_gives_the_plainest_rules(tmp_path):
    (rules := tmp_path / "broken.egg").write_text(
        '(rule ((= v (tt.dot a b c p n))) ((union v (tt.get_program_id 0))) :name "broken")'
    )
    with egg_triton.enable(rule_files=[rules]), pytest.warns(RuntimeWarning, match="only the plainest rules"):
        assert is_split(triton.compile(product_source(), SM80))


def test_with_no_rules_at_all_a_tf32x3_dot_runs_in_full_f32(monkeypatch):
    break_the_optimiser(monkeypatch)
    with egg_triton.enable(), pytest.warns(RuntimeWarning, match="out of order"):
        assert "mma" not in triton.compile(product_source(), SM80).asm["ptx"].replace("pragma", "")


def test_with_no_rules_at_all_a_scaled_dot_that_stock_gets_wrong_is_an_error(monkeypatch):
    break_the_optimiser(monkeypatch)
    with egg_triton.enable(), pytest.raises(RuntimeError, match="Stock cannot stand in"):
        Drawn("scaled", 32, 32, 32, formats="bf16 fp16").compile(SM80)


@pytest.mark.parametrize("stage", ["make_ttgir", "make_llir"])
def test_a_pass_that_fails_at_random_is_tried_again(stage, monkeypatch):
    with egg_triton.enable(force="tf32x3", tuning="none"):
        steady = triton.compile(product_source(), SM80)
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    own, failures = getattr(stages.Compilation if stage == "make_ttgir" else CUDABackend, stage), [1]

    def flaky(*arguments):
        result = own(*arguments)
        if failures and failures.pop():
            raise RuntimeError("PassManager::run failed")
        return result

    monkeypatch.setattr(stages.Compilation if stage == "make_ttgir" else CUDABackend, stage, flaky)
    with egg_triton.enable(force="tf32x3", strict=True):
        kernel = triton.compile(product_source(), SM80)
    assert not failures
    assert rules_of(kernel) == rules_of(steady)
    assert [kernel.asm[form] for form in FORMS] == [steady.asm[form] for form in FORMS]


def test_a_failure_under_warp_specialisation_says_that_stock_may_fail_too(monkeypatch):
    def failing(*arguments):
        raise RuntimeError("PassManager::run failed")

    monkeypatch.setattr(stages.Compilation, "make_ttgir", failing)
    case = Drawn("plain", 16, 16, 16, walk="specialised")
    with egg_triton.enable(), pytest.warns(RuntimeWarning, match="fails at random, so stock may fail too"):
        assert rules_of(case.compile(SM80)) == []
