"""Time whole programs under torch.compile(dynamic=True), with enable() and without. Needs torch and a GPU.

    python benchmarks/dynamic_programs.py [NAME ...]

Each is compiled at one size and timed at two others. The time is that of all its work on the GPU, and the
time on the clock is given beside it.
"""

import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

import egg_triton

ROUNDS, CALLS = 5, 10
# In torch 2.11 this analysis fails an assertion on GPT-2, with or without us.
os.environ["TORCHINDUCTOR_COALESCE_TILING_ANALYSIS"] = "0"


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.first, self.second = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width))

    def forward(self, x):
        q, k, v = self.qkv(self.first(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        at = torch.arange(x.shape[1], device=x.device)
        scores = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(at[:, None] < at, -torch.inf)
        x = x + self.out((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))
        return x + self.mlp(self.second(x))


class Gpt2(nn.Module):
    """Two layers, and the loss over 50,257 tokens."""

    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(50257, 768), nn.Linear(768, 50257, bias=False)
        self.layers = nn.Sequential(Block(768, 12), Block(768, 12), nn.LayerNorm(768))

    def forward(self, tokens):
        logits = self.head(self.layers(self.embedding(tokens[:, :-1])))
        return F.cross_entropy(logits.flatten(0, 1).float(), tokens[:, 1:].flatten())


class Decoder(nn.Module):
    """A step of an image decoder: it normalises, scales each channel, doubles the size and adds a skip."""

    def __init__(self):
        super().__init__()
        self.norm, self.last = nn.GroupNorm(32, 128), nn.GroupNorm(32, 128)
        self.gate = nn.Linear(128, 128)

    def forward(self, x):
        y = F.silu(self.norm(x))
        y = y * torch.sigmoid(self.gate(y.mean((2, 3))))[:, :, None, None]
        return F.silu(self.last(F.interpolate(x + y, scale_factor=2.0)))


PROGRAMS = {
    "gpt2": (
        Gpt2,
        lambda *shape: torch.randint(50257, shape, device="cuda"),
        [(5, 601), (8, 778), (6, 1001)],
    ),
    "decoder": (
        Decoder,
        lambda n, *shape: torch.randn(n, 128, *shape, device="cuda", dtype=torch.bfloat16),
        [(3, 70, 90), (8, 104, 152), (8, 135, 180)],
    ),
}
SIDES = {"stock": nullcontext, "ours": partial(egg_triton.enable, strict=True, tuning="none")}


def compiled(name, side):
    """A function from the program's input to its result. GPT-2 also runs backward."""
    torch.manual_seed(0)
    make, inputs, shapes = PROGRAMS[name]
    model = make().cuda().bfloat16()
    # A function of its own for each side, so that neither is handed the other's graph.
    forward = torch.compile(eval("lambda x: model(x)", {"model": model}), dynamic=True)

    def run(x):
        with torch.set_grad_enabled(name == "gpt2"):
            if (result := forward(x)).requires_grad:
                result.backward()
        return result

    with SIDES[side]():
        run(inputs(*shapes[0]))
    return run


def precompile(name, side):
    run = compiled(name, side)
    with SIDES[side]():
        for shape in PROGRAMS[name][2]:
            run(PROGRAMS[name][1](*shape))


def timed(run):
    """Milliseconds a call: on the GPU, and on the clock."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run()
        torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        run()
    torch.cuda.synchronize()
    on_gpu = sum(each.device_time_total for each in profile.key_averages()) / 1e3
    return on_gpu, (time.perf_counter() - start) / CALLS * 1e3


def main(names):
    jobs = [(name, side) for name in names for side in SIDES]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(precompile, *zip(*jobs, strict=True)))
    print(
        "| program | input | stock, ms | on the GPU | on the clock | difference |\n|---|---|--:|--:|--:|--:|"
    )
    for name in names:
        runs = {side: compiled(name, side) for side in SIDES}
        for shape in PROGRAMS[name][2][1:]:
            x, times, results = PROGRAMS[name][1](*shape), {side: [] for side in SIDES}, {}
            for turn in range(ROUNDS):
                for side in sorted(SIDES, reverse=turn % 2):
                    with SIDES[side]():
                        results[side] = runs[side](x).detach().float()
                        times[side].append(timed(partial(runs[side], x)))
            stock, ours = ([*map(statistics.median, zip(*times[side], strict=True))] for side in SIDES)
            difference = (results["ours"] - results["stock"]).norm() / results["stock"].norm()
            ratios = " | ".join(f"{a / b:.2f}x" for a, b in zip(stock, ours, strict=True))
            print(f"| {name} | {shape} | {stock[0]:.2f} | {ratios} | {difference:.0e} |", flush=True)
    print(f"\n{egg_triton.report()}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(PROGRAMS))
