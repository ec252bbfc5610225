"""flash-linear-attention's gated delta rule, forward and backward, beside stock Triton. It needs a GPU.

    pip install fla-core
    egg-triton exec --tune benchmarks/gated_delta_rule.py

The library runs unchanged. Both sides are checked against its own step-by-step reference, in f32.
"""

import argparse
import time
from functools import partial
from statistics import median

import torch
from fla.ops.gated_delta_rule import chunk_gated_delta_rule, naive_recurrent_gated_delta_rule
from triton.testing import do_bench

import egg_triton

ROUNDS = 5
NAMES = ("o", "dq", "dk", "dv", "dg", "dbeta")


def inputs(batch, length, heads, width=128):
    torch.manual_seed(0)
    q, k, v, gradient = torch.randn(4, batch, length, heads, width, device="cuda")
    q, k = (torch.nn.functional.normalize(each, dim=-1) for each in (q, k))
    g, beta = torch.randn(2, batch, length, heads, device="cuda")
    tensors = (q.bfloat16(), k.bfloat16(), v.bfloat16(), torch.nn.functional.logsigmoid(g) / 16)
    return [*tensors, beta.sigmoid().bfloat16()], gradient.bfloat16()


def step(operator, tensors, gradient):
    """The output, and the gradient of each input."""
    q, k, v, g, beta = leaves = [each.detach().requires_grad_() for each in tensors]
    output, _ = operator(q=q, k=k, v=v, g=g, beta=beta)
    return [output, *torch.autograd.grad(output, leaves, gradient.to(output.dtype))]


def errors(found, reference, part=...):
    pairs = zip(NAMES, found, reference, strict=True)
    return {name: float((a[part].float() - b.float()).norm() / b.float().norm()) for name, a, b in pairs}


def show(label, found):
    print(f"{label:24}", "  ".join(f"{name} {error:.1e}" for name, error in found.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("batch", 4), ("length", 4096), ("heads", 32)):
        parser.add_argument(f"--{name}", type=int, default=default)
    tensors, gradient = inputs(**vars(parser.parse_args()))
    ours = partial(step, chunk_gated_delta_rule, tensors, gradient)

    def stock():
        with egg_triton.disable():
            return ours()

    results = {}
    for label, run in (("stock", stock), ("ours", ours)):
        started = time.perf_counter()
        run()
        torch.cuda.synchronize()
        print(f"{label}: the first step takes {time.perf_counter() - started:.1f} s")
        results[label] = run()

    # Sequences and heads are independent, so the slow reference needs only a few.
    part = (slice(0, 1), slice(None), slice(0, 2))
    reference = step(
        naive_recurrent_gated_delta_rule, [each[part].float() for each in tensors], gradient[part]
    )
    found = {label: errors(result, reference, part) for label, result in results.items()}
    for label, each in found.items():
        show(f"{label} to the reference", each)
    show("ours to stock", apart := errors(results["ours"], results["stock"]))

    times = {"stock": [], "ours": []}
    for _ in range(ROUNDS):
        with egg_triton.disable():
            times["stock"].append(do_bench(ours, return_mode="median"))
        times["ours"].append(do_bench(ours, return_mode="median"))
    before, after = map(median, times.values())
    print(f"forward and backward: {before:.3f} ms as stock, {after:.3f} ms as ours ({before / after:.2f}x)")
    bounds = {name: 1.1 * error + 1e-5 for name, error in found["stock"].items()}
    if not all(found["ours"][name] <= bound and apart[name] <= 2 * bound for name, bound in bounds.items()):
        raise SystemExit("ours is further from the reference than stock is")


if __name__ == "__main__":
    main()
