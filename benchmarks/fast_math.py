"""What --fast-math gains over stock Triton on this GPU, and each kernel's error against float64.

python benchmarks/fast_math.py [RULE,RULE ...]     Each argument adds a column with those rules forced.
"""

import contextlib
import sys

import torch
import triton
import triton.language as tl

import egg_triton


@triton.jit
def attention(Q, K, V, Out, n, scale, KNOWN: tl.constexpr, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    head = tl.program_id(1) * n * D
    rows, columns, depth = tl.program_id(0) * M + tl.arange(0, M), tl.arange(0, N), tl.arange(0, D)
    q = tl.load(Q + head + rows[:, None] * D + depth[None, :])
    top, total = tl.full((M,), float("-inf"), tl.float32), tl.zeros((M,), tl.float32)
    acc = tl.zeros((M, D), tl.float32)
    for start in range(0, n, N):
        at = head + (start + columns)[:, None] * D + depth[None, :]
        score = tl.dot(q, tl.load(K + at).T) * (D**-0.5 if KNOWN else scale)
        higher = tl.maximum(top, tl.max(score, 1))
        weights, fade = tl.exp(score - higher[:, None]), tl.exp(top - higher)
        top, total = higher, total * fade + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), tl.load(V + at), acc * fade[:, None])
    tl.store(Out + head + rows[:, None] * D + depth[None, :], acc / total[:, None])


@triton.jit
def int4_matrix_vector(W, X, Out, k, N: tl.constexpr, K: tl.constexpr):
    rows, words = tl.program_id(0) * N + tl.arange(0, N), tl.arange(0, K // 8)
    acc = tl.zeros((N,), tl.float32)
    for start in range(0, k // 8, K // 8):
        packed = tl.load(W + rows[:, None] * (k // 8) + (start + words)[None, :])
        part = tl.zeros((N, K // 8), tl.float32)
        for nibble in tl.static_range(8):
            x = tl.load(X + nibble * (k // 8) + start + words)
            part += ((packed >> (4 * nibble)) & 15).to(tl.float32) * x[None, :]
        acc += tl.sum(part, 1)
    tl.store(Out + rows, acc)


@triton.jit
def softmax(X, Out, scale, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    x = tl.load(X + at).to(tl.float32) * scale
    weights = tl.exp(x - tl.max(x))
    tl.store(Out + at, weights / tl.sum(weights))


def normal(*shape, dtype=torch.float16):
    return torch.randn(shape, device="cuda").to(dtype)


def cases():
    """Each as its name, its launch, its output, and the right values of that output's first part."""
    for depth, known in ((64, False), (64, True), (128, False)):
        q, k, v = (normal(32, 4096, depth) for _ in range(3))
        out = torch.empty_like(q, dtype=torch.float32)
        right = torch.softmax(q[0].double() @ k[0].double().T * depth**-0.5, 1) @ v[0].double()
        arguments = (q, k, v, out, 4096, depth**-0.5, known, 128, 64, depth)
        name = f"attention, D = {depth}, scale {'a constant' if known else 'an argument'}"
        yield name, lambda a=arguments: attention[32, 32](*a, num_warps=8), out, right[None]
    for rows, width in ((16, 256), (4, 1024)):
        w = torch.randint(-(2**31), 2**31, (16384, 1024), device="cuda", dtype=torch.int32)
        x, out = normal(8, 1024, dtype=torch.float32), normal(16384, dtype=torch.float32)
        right = sum(((w[:256] >> 4 * at) & 15).double() @ x[at].double() for at in range(8))
        arguments = (w, x, out, 8192, rows, width)
        name = f"int4 matrix-vector, {rows} x {width}"
        yield name, lambda a=arguments, r=rows: int4_matrix_vector[(16384 // r,)](*a), out, right
    x, out = normal(16384, 4096), normal(16384, 4096)
    yield (
        "softmax",
        lambda: softmax[(16384,)](x, out, 0.7, 4096),
        out,
        torch.softmax(x[:64].double() * 0.7, 1),
    )


def main(forced):
    ways = {"stock": None, "fast math": {}} | {rules: {"force": rules} for rules in forced}
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}")
    print("| kernel | compiled | ms | speed-up | error | rules |\n|---|---|--:|--:|--:|---|")
    for name, launch, out, right in cases():
        stock = None
        for way, options in ways.items():
            on = options is not None
            with (
                egg_triton.enable(fast_math=True, strict=True, **options) if on else contextlib.nullcontext()
            ):
                out.zero_()
                rules = getattr(launch().metadata, "egg_triton_rules", [])
                ms = triton.testing.do_bench(launch, warmup=5, rep=40, return_mode="median")
            stock = stock or ms
            error = (out[: len(right)] - right).abs().max() / right.abs().max()
            print(
                f"| {name} | {way} | {ms:.3f} | {stock / ms:.2f} | {error:.1e} | {', '.join(rules)} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
