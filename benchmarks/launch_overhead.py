"""What the plug-in adds to a launch on the CPU: as stock, unchanged, tried, and tuned.

With no GPU, a pretended one takes the launches, so the driver's own time is left out of all three.
"""

import sys
import timeit
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import triton
import triton.language as tl

import egg_triton
from egg_triton.launch.timer import has_gpu

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import pretended

CALLS, ROUNDS = 200, 40


def weighted(X, W, Y, M, N, K, xm, xk, wk, wn, ym, yn, BLOCK: tl.constexpr):
    """As many arguments as a matmul has, two of them loop bounds, and hardly any work."""
    at = tl.arange(0, BLOCK)
    for n in range(N):
        total = tl.zeros((BLOCK,), tl.float32)
        for k in range(K):
            total += tl.load(X + at * xm + k * xk, at < M) * tl.load(W + k * wk + n * wn)
        tl.store(Y + at * ym + n * yn, total, at < M)


def main():
    if has_gpu():
        import torch

        card, tensors = nullcontext(), [torch.ones(64, device="cuda") for _ in range(3)]
    else:
        card, tensors = (
            pretended.installed(pretended.Card(compute=lambda metadata, x, w, y, *rest: y.fill(1))),
            [pretended.array([1]) for _ in range(3)],
        )
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    autotuned = triton.autotune(configs, key=["N"], do_bench=lambda launch, quantiles: [1.0])
    switches = {
        "stock": egg_triton.disable,
        "unchanged": partial(egg_triton.enable, tuning="none"),
        "tried": partial(egg_triton.enable, tuning="none", force="unroll-2-trips"),
        "tuned": partial(egg_triton.enable, tune=True, tune_budget=2, tuning="none", strict=True),
    }
    with card as card:
        for name, kernel in (("jit", triton.jit(weighted)), ("autotune", autotuned(triton.jit(weighted)))):
            launch = partial(kernel[1,], *tensors, 8, 2, 2, 2, 1, 2, 1, 2, 1, BLOCK=32)
            times = {label: [] for label in switches}
            for _ in range(ROUNDS):
                for label, switch in switches.items():
                    with switch():
                        notes = getattr(launch().metadata, "egg_triton_notes", [])
                        getattr(card, "launched", []).clear()
                        assert ("chosen by timing" in notes) == (label == "tuned")
                        times[label].append(timeit.timeit(launch, number=CALLS) / CALLS * 1e6)
            stock = min(times.pop("stock"))
            added = ", ".join(f"{min(own) - stock:+.2f} us {label}" for label, own in times.items())
            print(f"@triton.{name}: {stock:.2f} us as stock, {added}")


if __name__ == "__main__":
    main()
