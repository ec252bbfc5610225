"""Recipes on a real card: in graphs, on several streams, and under torch.compile."""

import pytest
import triton
from plugged import isolated, needs_plugin  # noqa: F401
from recipe_kernels import product

import egg_triton
from egg_triton.ir.recipes import read_recipe
from egg_triton.launch import chooser
from egg_triton.launch.record import Winner

torch = pytest.importorskip("torch")
pytestmark = [needs_plugin, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]


@pytest.fixture
def winning(monkeypatch):
    """Turns the plug-in on, with tuning that finds this recipe fastest."""

    def switch(recipe):
        def tuned(subject, *_, **__):
            kernel = subject.kernel(subject.plan.first_choice.taking(*read_recipe(recipe)))
            return Winner(
                subject.name, subject.plan.chip, [], 1.0, {}, code=subject.code(kernel), recipe=recipe
            )

        monkeypatch.setattr(chooser, "tuned", tuned)
        return egg_triton.enable(tune=True, strict=True)

    return switch


def problem(rows=90):
    a, b = (torch.randint(-3, 4, shape, device="cuda").float() for shape in ((rows, 4096), (4096, 72)))
    return a, b, torch.zeros(rows, 72, device="cuda"), (a.double() @ b.double() + 1).clamp(min=0).float()


def multiply(kernel, a, b, c):
    return kernel[triton.cdiv(len(a), 32), 3](a, b, c, len(a), 72, 4096)


@pytest.mark.parametrize(
    "recipe",
    [
        "merge:x=2,along=0 merge:y=2,along=1",
        "merge-if:x=2,along=0",
        "split=2,along=1 persist=2",
        "split-k=8",
        "known:K=4096 known:N=72 merge:x=2,along=0 split-k=2 tma:A tma:B tma:C",
    ],
)
def test_one_binary_serves_other_sizes_streams_and_graphs(winning, recipe):
    kernel, problems = triton.jit(product), [problem(rows) for rows in (90, 65, 130)]
    with winning(recipe):
        assert multiply(kernel, *problem()[:3]).metadata.egg_triton_recipe == recipe
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            assert multiply(kernel, *problems[0][:3]).metadata.egg_triton_recipe == recipe
        streams = [torch.cuda.Stream() for _ in problems[1:]]
        torch.cuda.synchronize()
        for _ in range(50):
            graph.replay()
            for stream, (a, b, c, _) in zip(streams, problems[1:], strict=True):
                with torch.cuda.stream(stream):
                    multiply(kernel, a, b, c)
    torch.cuda.synchronize()
    assert all(torch.equal(c, wanted) for _, _, c, wanted in problems)


def test_a_launch_that_breaks_a_condition_gets_another_binary(winning):
    kernel, (a, b, c, wanted) = triton.jit(product), problem(128)
    with winning("known:K=4096 merge:x=2,along=0 tma:A"):
        # The later launches take the quick way.
        assert all("tma:A" in multiply(kernel, a, b, c).metadata.egg_triton_recipe for _ in range(5))
        both = torch.cat([a.flatten(), c.flatten()])
        inside = both[a.numel() :].view_as(c)
        assert not getattr(
            multiply(kernel, both[: a.numel()].view_as(a), b, inside).metadata, "egg_triton_recipe", ""
        )
        assert torch.equal(c, wanted) and torch.equal(inside, wanted)
        a, b = torch.cat([a, a], 1), torch.cat([b, -b])
        assert kernel[4, 3](a, b, c, 128, 72, 8192).metadata.egg_triton_recipe == "merge:x=2,along=0"
    assert (c == 1).all()


def test_inductors_kernels_are_merged(winning):
    torch.compiler.reset()
    with winning("merge:x=4"), torch._inductor.config.patch(force_disable_caches=True):
        compiled = torch.compile(lambda x: x * 3 + 1, dynamic=True)
        for size in (1 << 20, (1 << 20) + 4096):
            x = torch.randint(-9, 9, (size,), device="cuda").float()
            assert torch.equal(compiled(x), x * 3 + 1)
    assert "merging 4 programs" in egg_triton.report()
