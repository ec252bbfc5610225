"""1,000 launches of each of three kernels, at random lengths and alignments. Needs torch and a GPU.

It checks every result, counts the binaries that stock and enable() compile, and times a launch on the CPU.
"""

import os
import random
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
import triton
import triton.language as tl

import egg_triton

LAUNCHES, ROUNDS, POISON = 1000, 15, 777.0


@triton.jit
def gated(X, G, Y, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(Y + i, tl.load(X + i, i < n) * tl.load(G + i, i < n), i < n)


@triton.jit
def scaled_rows(X, G, Y, stride, n):
    at, j = tl.program_id(0) * stride, tl.arange(0, 2048)
    tl.store(Y + at + j, tl.load(X + at + j, j < n) * tl.load(G + j, j < n), j < n)


@triton.jit
def biased(X, G, Y, n, inner: tl.int64):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(Y + i, tl.load(X + i, i < n) * tl.load(G + i // inner, i < n), i < n)


def drawn(kernel, draws, x, g, y):
    """A launch, and what it must leave in y. Each tensor is a view that starts at a random element."""
    x, g, out = (each[draws.choice([0, 0, 0, 8, 4, 2, 1, 3]) :] for each in (x, g, y))
    wanted = torch.full_like(y, POISON)
    own, n = wanted[len(y) - len(out) :], draws.randrange(1, 2049 if kernel is scaled_rows else 20000)
    if kernel is scaled_rows:
        rows, stride = draws.randrange(1, 9), n + draws.choice([0, 0, -n % 8])
        own.as_strided((rows, n), (stride, 1)).copy_(x.as_strided((rows, n), (stride, 1)) * g[:n])
        return partial(kernel[rows,], x, g, out, stride, n), wanted
    inner = [draws.randrange(1, 100)] * (kernel is biased)
    own[:n] = x[:n] * g[torch.arange(n, device=x.device) // (inner or [1])[0]]
    return partial(kernel[triton.cdiv(n, 1024),], x, g, out, n, *inner), wanted


def measured(everyone, turn, name):
    """The kernels compile side by side, and take turns to be timed."""
    kernel, draws = globals()[name], random.Random(0)
    x, g, y = (torch.randint(-9, 10, (20016,), device="cuda").half() for _ in range(3))
    launches = [drawn(kernel, draws, x, g, y) for _ in range(LAUNCHES)]
    sides = {"stock": egg_triton.disable, "ours": partial(egg_triton.enable, strict=True, tuning="none")}
    binaries, times, wrong, changed = {}, {side: [] for side in sides}, 0, 0
    for side, switch in sides.items():
        with tempfile.TemporaryDirectory() as cache, switch():
            os.environ["TRITON_CACHE_DIR"] = cache
            for launch, wanted in launches:
                y.fill_(POISON)
                changed += bool(getattr(launch().metadata, "egg_triton_rules", None))
                wrong += not torch.equal(y, wanted)
            binaries[side] = len([*Path(cache).rglob("*.cubin")])
    everyone.wait()
    for side in [*sides] * ROUNDS:
        with turn, sides[side]():
            # The first launch after a switch works out the key of the options, so the rounds go in pairs.
            times[side] += timeit.repeat(lambda: [launch() for launch, _ in launches], number=1, repeat=2)[1:]
            torch.cuda.synchronize()
    added = (min(times["ours"]) - min(times["stock"])) / LAUNCHES * 1e6
    return (
        wrong,
        f"| `{name}` | {wrong} | {changed} | {binaries['stock']} | {binaries['ours']} | {added:+.2f} |",
    )


def main():
    print("| kernel | wrong | ran ours | stock's binaries | binaries with enable() | microseconds a launch |")
    print("|---|--:|--:|--:|--:|--:|")
    names, context = ["gated", "scaled_rows", "biased"], get_context("spawn")
    with context.Manager() as shared, ProcessPoolExecutor(len(names), context) as pool:
        rows = list(pool.map(partial(measured, shared.Barrier(len(names)), shared.Lock()), names))
    print(*(line for _, line in rows), sep="\n")
    raise SystemExit(any(wrong for wrong, _ in rows))


if __name__ == "__main__":
    main()
