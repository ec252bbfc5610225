"""The trial on a real GPU: a wrong binary never gives a launch its numbers, and the program sees nothing."""

import json
import subprocess
import sys
import textwrap

import pytest
import triton
import triton.language as tl
from plugged import isolated, needs_plugin, rules_of  # noqa: F401
from triton.tools.tensor_descriptor import TensorDescriptor

import egg_triton
from egg_triton.launch.timer import has_gpu

torch = pytest.importorskip("torch")
pytestmark = [needs_plugin, pytest.mark.skipif(not has_gpu(), reason="needs a GPU")]


@pytest.fixture
def rules(tmp_path):
    """Options under which each product is changed, rightly or wrongly."""

    def options(is_right):
        result = "(arith.mulf b a)" if is_right else "(arith.addf a b)"
        (path := tmp_path / f"{is_right}.egg").write_text(f'(rewrite (arith.mulf a b) {result} :name "mark")')
        return {"rule_files": [str(path)], "force": ["mark"]}

    return options


def tripled(X, Y):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(Y + at, tl.load(X + at) * 3)


def both(Q, K):
    if tl.program_id(0) == 1:
        Q = K
    at = tl.arange(0, 1024)
    tl.store(Q + at, tl.load(Q + at) * 3)


def by_distance(Q, K):
    at = Q + tl.program_id(0) * (K.to(tl.int64) - Q.to(tl.int64)) // 4 + tl.arange(0, 1024)
    tl.store(at, tl.load(at) * 3)


def by_offset(Q, offset):
    at = Q + tl.arange(0, 1024)
    if tl.program_id(0) == 1:
        at += offset
    tl.store(at, tl.load(at) * 3)


def described(X, Y):
    Y.store([0, 0], X.load([0, 0]) * 3)


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize(
    "function", [both, by_distance, by_offset, described], ids=lambda each: each.__name__
)
@pytest.mark.filterwarnings("ignore:egg-triton's binary")
def test_each_tensor_ends_as_after_one_launch_of_stock(function, is_right, rules):
    q, spacer, k = (torch.randn(32, 32, device="cuda") for _ in range(3))
    wanted = [q, q * 3] if function is described else [q * 3, k * 3]
    arguments = (
        [TensorDescriptor.from_tensor(each, [32, 32]) for each in (q, k)] if function is described else [q, k]
    )
    arguments[1:] = [(k.data_ptr() - q.data_ptr()) // 4] if function is by_offset else arguments[1:]
    with egg_triton.enable(**rules(is_right)):
        launched = triton.jit(function)[2,](*arguments)
    assert torch.equal(torch.stack([q, k]), torch.stack(wanted)) and spacer.any()
    assert bool(rules_of(launched)) == (is_right and function is not by_offset)


def test_the_programs_modes_random_state_and_memory_see_nothing(rules):
    class Recording(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    seen, (x, y) = [], torch.zeros(2, 1 << 20, device="cuda").unbind()
    torch.cuda.empty_cache()
    before = torch.cuda.get_rng_state().tolist(), torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    with egg_triton.enable(**rules(True), strict=True), Recording():
        assert rules_of(triton.jit(tripled)[1024,](x, y))
    after = torch.cuda.get_rng_state().tolist(), torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    assert (seen, after) == ([], before)


def test_a_graph_gets_stock_before_a_trial_and_ours_after_one(rules):
    x, y, kernel = torch.randn(1024, device="cuda"), torch.empty(1024, device="cuda"), triton.jit(tripled)
    with egg_triton.enable(**rules(True), strict=True):
        for is_tried in (False, True):
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                assert bool(rules_of(kernel[1,](x, y))) == is_tried
            y.zero_()
            graph.replay()
            assert torch.equal(y, x * 3)
            kernel[1,](x, y)


def run(tmp_path, monkeypatch, program, *arguments):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    (script := tmp_path / "program.py").write_text(textwrap.dedent(program))
    done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, check=False)
    print(done.stdout, done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def test_torch_compile_is_tried_too_under_its_cuda_graphs(rules, tmp_path, monkeypatch):
    program = """
        import json, sys, torch, egg_triton
        found = []
        for options in map(json.loads, sys.argv[1:]):
            torch.compiler.reset()
            x, y = torch.randn(2, 4096, device="cuda")
            with egg_triton.enable(**options):
                step = torch.compile(lambda x, y: x * y, mode="reduce-overhead")
                found.append(all(torch.equal(step(x, y), x * y) for _ in range(4)))
        print(json.dumps([found, egg_triton.report()]))
    """
    found, report = run(tmp_path, monkeypatch, program, *(json.dumps(rules(each)) for each in (True, False)))
    assert found == [True, True] and "changed by mark, " in report and "unchanged: wrong" in report


def test_a_saved_artifact_follows_the_switch_both_ways(rules, tmp_path, monkeypatch):
    program = """
        import json, sys, torch, egg_triton
        from torch._inductor import CompiledArtifact, standalone_compile
        from torch.fx.experimental.proxy_tensor import make_fx
        x, y = torch.full((256,), 3.0, device="cuda"), torch.full((256,), 5.0, device="cuda")
        found = []
        for side, step in zip(sys.argv[3::2], sys.argv[4::2]):
            options = json.loads(sys.argv[2])
            with egg_triton.enable(**options, trial=False) if side == "on" else egg_triton.disable():
                if step == "save":
                    graph = make_fx(lambda x, y: [x * y])(x, y)
                    compiled = standalone_compile(graph, [x, y], dynamic_shapes="from_example_inputs")
                    compiled.save(path=f"{sys.argv[1]}/{side}")
                else:
                    compiled = CompiledArtifact.load(path=f"{sys.argv[1]}/{step}")
                found.append(compiled(x, y)[0][0].item())
        print(json.dumps(found))
    """
    given = tmp_path, monkeypatch, program, tmp_path, json.dumps(rules(False))
    assert run(*given, "off", "save", "on", "save") == [15, 8]
    assert run(*given, "on", "off", "off", "on") == [8, 15]
