"""The plug-in, `exec`, `compare` and `tune` on a real GPU."""

import json
import os
import subprocess
import sys

import pytest
import triton
import triton.language as tl
from corpus import ROOT
from manual import PAGES, mismatches, steps_of
from plugged import isolated, needs_plugin, product, rules_of  # noqa: F401

import egg_triton
from egg_triton.launch.record import read_record, record_path
from egg_triton.launch.timer import has_gpu

torch = pytest.importorskip("torch")
pytestmark = [needs_plugin, pytest.mark.skipif(not has_gpu(), reason="needs a GPU")]


@pytest.fixture
def marked(tmp_path):
    """Options under which a product becomes a sum, so that a result shows whose binary ran."""
    (path := tmp_path / "mark.egg").write_text('(rewrite (arith.mulf a b) (arith.addf a b) :name "mark")')
    return {"rule_files": [str(path)], "force": ["mark"]}


@pytest.fixture
def operands():
    torch.manual_seed(0)
    return torch.randn(3, 64, 64, device=triton.runtime.driver.active.get_active_torch_device())


def separate(operands):
    return [each.clone() for each in operands]


@triton.jit
def scale_in_place(X, factor):
    at = tl.arange(0, 64)
    tl.store(X + at, tl.load(X + at) * factor)


def command(*arguments, **environment):
    start = [sys.executable, "-c", "from egg_triton.cli.main import main; main()"]
    done = subprocess.run(
        [*start, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | environment,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return done


def test_a_kernel_and_its_autotuner_switch_between_stock_and_ours(marked, operands):
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    kernel = triton.autotune(configs, key=[], restore_value=["X"])(scale_in_place)

    def result():
        kernel[1,](x := operands.new_full((64,), 3.0), 5.0)
        return x[0].item()

    for _ in range(2):
        assert result() == 15
        with egg_triton.enable(**marked, strict=True, trial=False):
            assert result() == 8
            assert len(kernel.cache) == 1


def test_compare_checks_and_times_only_the_autotuners_choice(operands):
    a, b, c = separate(operands)
    kernel = triton.autotune([triton.Config({}, num_warps=warps) for warps in (4, 8)], key=[])(product)
    [found] = egg_triton.compare(lambda: kernel[1,](a, b, c, N=64), expected={"C": a.double() @ b.double()})
    print(found)
    assert found.ours.rules
    for build in (found.stock, found.ours):
        assert build.is_right
        assert 0 < build.error < 1e-6
        assert build.ms > 0
    assert torch.allclose(c.double(), a.double() @ b.double(), atol=1e-4)


def test_compare_finds_a_wrong_binary_and_leaves_the_tensors_to_the_real_launch(marked, operands):
    x = operands.new_full((64,), 3.0)
    with pytest.warns(RuntimeWarning, match="disagrees"):
        [found] = egg_triton.compare(lambda: scale_in_place[1,](x, 5.0), **marked)
    assert (found.stock.is_right, found.ours.is_right) == (True, False)
    assert found.ours.error == pytest.approx(7 / 15)
    assert x[0].item() == 15


def test_tune_keeps_nothing_that_is_wrong_or_unchecked(marked, operands):
    x = operands.new_full((64,), 3.0)
    [wrong] = egg_triton.tune(lambda: scale_in_place[1,](x, 5.0), **marked)
    a, b, c = separate(operands * float("nan"))
    a[0, 0] = b[0, 0] = 1
    [unchecked] = egg_triton.tune(lambda: product[1,](a, b, c, N=64), limit=1)
    print(wrong, unchecked, sep="\n")
    assert (wrong.winner, unchecked.winner) == (None, None)
    assert "not checked" in str(unchecked)
    assert not read_record(record_path(None)).winners


def test_tune_keeps_a_winner_that_is_used_at_once(operands):
    a, b, c = separate(operands)
    with egg_triton.enable(strict=True):
        # The output already holds the result, which must not hide it from the check.
        product[1,](a, b, c, N=64)
        [found] = egg_triton.tune(lambda: product[1,](a, b, c, N=64), limit=3)
        kernel = product[1,](a, b, c, N=64)
    print(found)
    assert [build.is_right for build in found.builds.values()] == [True] * len(found.builds)
    assert "chosen by the tuning record" in kernel.metadata.egg_triton_notes
    assert rules_of(kernel) == found.builds[found.winner].rules


def test_the_manuals_commands_for_a_gpu_run(tmp_path):
    steps = (step for page in PAGES for step in steps_of(page, on_gpu=True))
    assert not [*mismatches(steps, tmp_path)]


def test_a_script_is_tuned_from_the_command_line_and_exec_uses_the_winner():
    script = ROOT / "examples/launch.py"
    tuned = command("tune", "--limit", 2, script, 1024).stdout
    assert "The winner is" in tuned
    assert "no rule changes this kernel" in tuned
    done = command("exec", "--strict", "--verbose", script, 1024)
    assert "chosen by the tuning record" in done.stderr
    assert float(done.stdout.split()[-1]) < 1e-6
    assert "speed-up" in command("compare", "--kernel", "matmul_f32", script, 1024).stdout


COMPILES = """
import json, sys, torch, egg_triton
from torch._dynamo.utils import counters
from torch._inductor.async_compile import AsyncCompile

def result():
    torch.compiler.reset()
    x, y = torch.full((256,), 3.0, device="cuda"), torch.full((256,), 5.0, device="cuda")
    return torch.compile(lambda x, y: x * y)(x, y)[0].item()

AsyncCompile.wait_pool_ready()
results = [result()]
egg_triton.disable()
results.append(result())
# The workers began under exec's options, and have never seen these.
with egg_triton.enable(rule_files=[sys.argv[1]], force="mark", verbose=True, trial=False):
    results += [result(), result()]
results.append(result())
saturated = "egg_triton.driver.engine" in sys.modules
print(json.dumps([results, counters["inductor"]["fxgraph_cache_hit"], saturated]))
"""


def test_torch_compile_follows_the_switch_in_its_workers_and_its_caches(marked, tmp_path):
    (script := tmp_path / "compiles.py").write_text(COMPILES)
    (other := tmp_path / "other.egg").write_text(
        '(rewrite (arith.mulf a b) (arith.maxnumf a b) :name "mark")'
    )
    done = command(
        "exec", "--no-trial", "--rule-file", *marked["rule_files"], "--force", "mark", script, other,
        TORCHINDUCTOR_CACHE_DIR=str(tmp_path / "inductor"), TORCHINDUCTOR_COMPILE_THREADS="2",
    )  # fmt: skip
    results, cache_hits, optimised_in_parent = json.loads(done.stdout.splitlines()[-1])
    assert results == [8, 15, 5, 5, 15]
    assert cache_hits == 2
    assert not optimised_in_parent
    assert ": mark" in done.stderr
