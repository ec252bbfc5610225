"""Tuning at first launch on a real GPU: it must leave the program as one launch would."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
import triton
import triton.language as tl
from corpus import ROOT
from plugged import isolated, needs_plugin, product  # noqa: F401

import egg_triton
from egg_triton.launch.record import read_record, record_path
from egg_triton.launch.timer import has_gpu

torch = pytest.importorskip("torch")
pytestmark = [needs_plugin, pytest.mark.skipif(not has_gpu(), reason="needs a GPU")]
SIZE, BLOCK = 1 << 16, tl.constexpr(256)
GRID = (SIZE // 256,)
EXEC = ("exec", "--strict", "--verbose")


def tuning(**options):
    return egg_triton.enable(**{"tune": True, "tune_budget": 4, "strict": True, "verbose": True} | options)


def winners():
    held = read_record(record_path(None)).winners.values()
    return [each for scopes in held for each in scopes.values() if each.chosen_by == "tuning"]


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(SIZE, device="cuda")


def fresh(kernel):
    """With nothing in its caches in memory."""
    return triton.jit(kernel.fn)


@triton.jit
def offsets():
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def affine(X, Y):
    tl.store(Y + offsets(), tl.load(X + offsets()) * 3 + 1)


@triton.jit
def in_place(X):
    tl.store(X + offsets(), tl.load(X + offsets()) * 3 + 1)


@triton.jit
def total(X, Sum, Count):
    tl.atomic_add(Sum, tl.sum(tl.load(X + offsets())))
    tl.atomic_add(Count, 1)


@triton.jit
def append(Next, Y):
    tl.store(Y + tl.atomic_add(Next, 1), 7.0)


def test_a_kernel_that_works_in_place_ends_as_after_one_launch(x, capsys):
    expected = x * 3 + 1
    with tuning():
        fresh(in_place)[GRID](x)
    torch.testing.assert_close(x, expected)
    assert len(winners()) == 1
    assert "warps and stages are left alone: it loads from a tensor that it writes" in capsys.readouterr().err


def test_aliased_arguments_end_as_after_one_launch(x, capsys):
    expected = x * 3 + 1
    with tuning():
        fresh(affine)[GRID](x, x.view(256, -1))
    torch.testing.assert_close(x, expected)
    assert "it loads from a tensor that it writes" in capsys.readouterr().err


def test_what_lies_beside_and_beyond_an_output_is_kept(x):
    whole = torch.full((3, SIZE), 5.0, device="cuda", requires_grad=True)
    with tuning():
        fresh(affine)[GRID](x, whole[1, :1])
    torch.testing.assert_close(whole[1], x * 3 + 1)
    assert bool((whole[::2] == 5).all())
    assert (whole._version, len(winners())) == (0, 1)


def test_atomics_count_once(x):
    sum_, count = torch.full((1,), 10.0, device="cuda"), torch.zeros(1, dtype=torch.int32, device="cuda")
    with tuning(), torch.inference_mode():
        fresh(total)[GRID](x, sum_, count)
    assert sum_.item() == pytest.approx(10 + x.sum().item(), abs=1e-2)
    assert (count.item(), len(winners())) == (GRID[0], 1)


def test_a_counter_that_indexes_memory_never_runs_past_its_end():
    next_ = torch.zeros(1, dtype=torch.int32, device="cuda")
    first, *others = [torch.zeros(128, device="cuda") for _ in range(64)]
    with tuning():
        fresh(append)[128,](next_, first)
    assert (next_.item(), first.sum().item(), len(winners())) == (128, 7 * 128, 1)
    assert not torch.stack(others).any()


@triton.jit
def through_table(Table):
    in_place(tl.load(Table).to(tl.pointer_type(tl.float32)))


@triton.jit
def locked(X, Lock):
    while tl.atomic_cas(Lock, 0, 1) == 1:
        pass
    in_place(X)
    tl.debug_barrier()
    tl.atomic_xchg(Lock, 0)


@triton.jit
def signals(X, Flag):
    in_place(X)
    tl.atomic_add(Flag, 1, scope="sys")


@triton.jit
def prints(X):
    in_place(X)
    if tl.program_id(0) == 0:
        tl.device_print("said once", 1)


@triton.jit
def fenced(X):
    in_place(X)
    tl.inline_asm_elementwise("membar.gl; mov.u32 $0, 0;", "=r", [], tl.int32, is_pure=False, pack=1)


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (through_table, "through stored pointers"),
        (locked, "wait on other programs"),
        (signals, "for other GPUs"),
        (prints, "it prints"),
        (fenced, "assembly or an external call with effects"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_kernel_with_other_effects_runs_just_once(kernel, reason, x, capsys):
    expected, flag = x * 3 + 1, torch.zeros(1, dtype=torch.int32, device="cuda")
    given = {"Table": torch.tensor([x.data_ptr()], device="cuda"), "X": x, "Lock": flag, "Flag": flag}
    with tuning():
        kernel[GRID](*(given[name] for name in kernel.arg_names))
    torch.testing.assert_close(x, expected)
    said = capsys.readouterr().err
    assert "runs stock untried" in said
    assert reason in said
    assert not winners()


def test_nothing_is_tuned_during_a_capture_and_the_next_launch_is(x, capsys):
    kernel, y, graph = fresh(affine), torch.zeros_like(x), torch.cuda.CUDAGraph()
    with tuning():
        with torch.cuda.graph(graph):
            kernel[GRID](x, y)
        assert "a CUDA graph is being captured" in capsys.readouterr().err
        assert not winners()
        kernel[GRID](x, torch.empty_like(x))
    assert len(winners()) == 1
    graph.replay()
    torch.testing.assert_close(y, x * 3 + 1)


@contextmanager
def room_for(extra):
    torch.cuda.empty_cache()
    whole = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + extra) / whole)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_nothing_is_tuned_without_room_for_a_copy(capsys):
    large = torch.ones(1 << 28, device="cuda")
    with tuning(), room_for(1 << 29):
        fresh(in_place)[GRID](large)
    assert (large[SIZE - 1].item(), large[SIZE].item()) == (4, 1)
    assert "no room to copy what it writes" in capsys.readouterr().err
    assert not winners()


@triton.jit
def counts_warps(Y):
    tl.store(Y + offsets(), tl.extra.cuda.num_warps())


@triton.jit
def names_threads(Y):
    thread = tl.inline_asm_elementwise("mov.u32 $0, %tid.x;", "=r,r", [offsets()], tl.int32, True, 1)
    tl.store(Y + offsets(), thread)


@pytest.mark.parametrize("kernel", [counts_warps, names_threads], ids=lambda each: each.__name__)
def test_the_warps_stay_where_a_kernel_depends_on_them(kernel, x, capsys):
    kernel[GRID](expected := torch.empty_like(x), num_warps=2)
    with tuning():
        assert kernel[GRID](x, num_warps=2).metadata.num_warps == 2
    assert torch.equal(x, expected)
    assert "its warps are left alone" in capsys.readouterr().err


@pytest.mark.parametrize("kind", [KeyboardInterrupt, ZeroDivisionError])
def test_ctrl_c_or_an_error_leaves_the_tensors_alone(kind, x, monkeypatch):
    from egg_triton.launch import gpu

    def interrupted(launches, *rest):
        launches[0]()
        raise kind

    before, y = x.clone(), torch.full_like(x, 2.0)
    monkeypatch.setattr(gpu, "time_runs", interrupted)
    for kernel, arguments in ((in_place, [x]), (affine, [x, y])):
        with tuning(), pytest.raises(kind):
            fresh(kernel)[GRID](*arguments)
    assert torch.equal(x, before)
    assert bool((y == 2).all())
    if kind is ZeroDivisionError:
        with tuning(strict=False), pytest.warns(RuntimeWarning, match="could not tune in_place"):
            fresh(in_place)[GRID](x)
        torch.testing.assert_close(x, before * 3 + 1)


def test_a_candidate_that_is_fast_but_wrong_loses(x, tmp_path, capsys):
    (path := tmp_path / "wrong.egg").write_text('(rewrite (arith.mulf a b) a :name "drop-factor")')
    with tuning(rule_files=[path], force="drop-factor"):
        fresh(affine)[GRID](x, y := torch.empty_like(x))
    torch.testing.assert_close(y, x * 3 + 1)
    assert "wrong: Y is off by" in capsys.readouterr().err


def test_zeros_are_replaced_by_random_data_in_the_copies():
    a, b, c = (torch.zeros(64, 64, device="cuda") for _ in range(3))
    with tuning(tune_budget=2):
        fresh(product)[1,](a, b, c, N=64, PRECISION="tf32")
    assert (torch.stack([a, b, c]).any().item(), len(winners())) == (False, 1)


def test_only_the_autotuners_choice_is_tuned():
    a, b, c = (torch.randn(64, 64, device="cuda") for _ in range(3))
    kernel = triton.autotune([triton.Config({}, num_warps=warps) for warps in (2, 4)], key=[])(fresh(product))
    with tuning(tune_budget=6):
        launched = kernel[1,](a, b, c, N=64)
    torch.testing.assert_close(c.double(), a.double() @ b.double(), atol=1e-4, rtol=0)
    assert "chosen by timing" in launched.metadata.egg_triton_notes
    assert len(winners()) == 1


def start(*arguments):
    command = [sys.executable, "-c", "from egg_triton.cli.main import main; main()"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *map(str, arguments)], **pipes)


def finish(process):
    out, err = process.communicate()
    print(out, err)
    assert process.returncode == 0
    return out, err


def test_ranks_share_one_record_and_each_kernel_is_tuned_once():
    script = ("--only", "matmul_f32", ROOT / "examples/launch.py", 1024)
    ranks = [start(*EXEC, "--tune", "--tune-budget", 8, *script) for _ in range(2)]
    done = [finish(rank) for rank in ranks]
    assert sum(err.count(": tuning for ") for _, err in done) == len(winners()) == 1
    assert sum("chosen by the tuning record" in err for _, err in done) == 1
    assert done[0][0] == done[1][0]
    assert float(done[0][0].split()[-1]) < 1e-6


COMPILES = """
import json, torch
x = torch.randn(2048, 4096, device="cuda")
def norm(x):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True))
def grow(x):
    x.mul_(2).add_(1)
expected, compiled = norm(x), torch.compile(norm)
errors = [(compiled(x) - expected).abs().max().item() for _ in range(3)]
expected = x * 2 + 1
torch.compile(grow)(x)
print(json.dumps([*errors, (x - expected).abs().max().item()]))
"""


def test_the_kernels_of_torch_compile_are_tuned(tmp_path, monkeypatch):
    (script := tmp_path / "compiles.py").write_text(COMPILES)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "2")
    out, _ = finish(start(*EXEC, "--tune", script))
    assert max(json.loads(out.splitlines()[-1])) < 1e-5
    assert sorted(each.kernel[:10] for each in winners()) == ["triton_poi", "triton_red"]
    # Now from Inductor's cache, and from the record alone.
    out, err = finish(start(*EXEC, script))
    assert max(json.loads(out.splitlines()[-1])) < 1e-5
    assert (err.count("chosen by the tuning record"), err.count(": tuning for ")) == (2, 0)


LAUNCHES = f"""
import sys, torch
sys.path.insert(0, {str(ROOT / "examples")!r})
from launch import matmul, normalized
large, small = torch.randn(1024, 1024, device="cuda"), torch.randn(128, 128, device="cuda")
for _ in range(5):
    normalized(matmul(large, large))
matmul(small, small)
large @ large
"""


def test_compare_ranks_a_scripts_kernels_among_all_its_gpu_work(tmp_path):
    (script := tmp_path / "launches.py").write_text(LAUNCHES)
    report = json.loads(finish(start("compare", "--json", script))[0])
    found = [(each["kernel"], each["launches"]) for each in report["kernels"]]
    assert found[0] == ("matmul_f32", 5)
    assert sorted(found[1:]) == [("layer_norm", 5), ("matmul_f32", 1)]
    # The rest is cuBLAS's product, and none of it is compare's own timing.
    assert 0.3 < sum(each["share"] for each in report["kernels"]) < 0.99
    assert report["speed_up"] > 0


def test_compare_shows_what_tuning_would_choose():
    a, b, c = (torch.randn(64, 64, device="cuda") for _ in range(3))
    [found] = egg_triton.compare(lambda: product[1,](a, b, c, N=64), tune=True, tune_budget=5)
    [winner] = winners()
    assert (found.ours.rules, found.ours.is_right, found.share) == (winner.rules, True, 1)
    assert "chosen by timing" in found.ours.notes
