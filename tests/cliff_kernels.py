"""Performance cliffs that people have reported. Each case is a slow kernel, and the same mended by hand."""

from collections import namedtuple

import triton
import triton.language as tl

Launch = namedtuple("Launch", "kernel grid args options out clear", defaults=[False])
CASES = {}


def case(report, **enable):
    def register(fn):
        CASES[fn.__name__] = (fn, report, enable)

    return register


# A size that is a multiple of 8 but not of 16: Triton then knows nothing of it.
@triton.jit
def _product(A, W, C, K, lda, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, N: tl.constexpr):
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    acc = tl.zeros([BM, BN], tl.float32)
    for s in range(0, K, BK):
        a = tl.load(A + m[:, None] * lda + (s + k), mask=s + k[None, :] < K, other=0.0)
        w = tl.load(W + n[None, :] * lda + (s + k)[:, None], mask=s + k[:, None] < K, other=0.0)
        acc = tl.dot(a, w, acc)
    tl.store(C + m[:, None] * N + n, acc.to(C.dtype.element_ty))


@triton.jit
def depth8_slow(A, W, C, K, N: tl.constexpr):
    _product(A, W, C, K, K, 128, 128, 64, N)


@triton.jit
def depth8_fast(A, W, C, K, N: tl.constexpr):
    _product(A, W, C, K // 8 * 8, K // 8 * 8, 128, 128, 64, N)


@case("facebookexperimental/triton#3535: matmul whose K is no multiple of 16")
def depth8(t):
    M, K = 4096, 4104
    a, w = t.randn(M * K, "bfloat16"), t.randn(M * K, "bfloat16")
    return [
        Launch(k, (M // 128, M // 128), (a, w, c, K, M), {"num_warps": 8}, c)
        for k in (depth8_slow, depth8_fast)
        for c in [t.zeros(M * M, "bfloat16")]
    ]


# An offset that is loaded from memory, as in grouped and ragged batches.
@triton.jit
def offset_slow(A, W, C, STARTS, K, N: tl.constexpr):
    _product(A, W + tl.load(STARTS + tl.program_id(0)), C, K, K, 128, 128, 64, N)


@triton.jit
def offset_fast(A, W, C, STARTS, K, N: tl.constexpr):
    _product(A, W + tl.multiple_of(tl.load(STARTS + tl.program_id(0)), 16), C, K, K, 128, 128, 64, N)


@case("triton#1784 (its kind): a base address whose alignment is lost")
def offset(t):
    M, K = 4096, 4096
    a, w = t.randn(M * K, "bfloat16"), t.randn(2 * M * K, "bfloat16")
    starts = t.ints([(i + 1) % 2 * M * K for i in range(M // 128)])
    return [
        Launch(k, (M // 128, M // 128), (a, w, c, starts, K, M), {"num_warps": 8}, c)
        for k in (offset_slow, offset_fast)
        for c in [t.zeros(M * M, "bfloat16")]
    ]


# A branch that every trip takes alike, with the loads inside it.
@triton.jit
def flag_slow(A, W, C, K, flag, N: tl.constexpr):
    m, n, k = (
        tl.program_id(0) * 128 + tl.arange(0, 128),
        tl.program_id(1) * 128 + tl.arange(0, 128),
        tl.arange(0, 64),
    )
    acc = tl.zeros([128, 128], tl.float32)
    for s in range(0, K, 64):
        if flag == 3:
            a, w = tl.load(A + m[:, None] * K + (s + k)), tl.load(W + n[None, :] * K + (s + k)[:, None])
        else:
            a, w = tl.load(W + m[:, None] * K + (s + k)), tl.load(A + n[None, :] * K + (s + k)[:, None])
        acc = tl.dot(a, w, acc)
    tl.store(C + m[:, None] * N + n, acc.to(C.dtype.element_ty))


@triton.jit
def flag_fast(A, W, C, K, flag, N: tl.constexpr):
    if flag != 3:
        A, W = W, A
    _product(A, W, C, K, K, 128, 128, 64, N)


@case("triton#11222: an invariant branch keeps the loads from being prefetched")
def flag(t):
    M = 4096
    a, w = t.randn(M * M, "bfloat16"), t.randn(M * M, "bfloat16")
    return [
        Launch(k, (M // 128, M // 128), (a, w, c, M, 3, M), {"num_warps": 8}, c)
        for k in (flag_slow, flag_fast)
        for c in [t.zeros(M * M, "bfloat16")]
    ]


# Heads of 72 values.
@triton.jit
def _heads(Q, KK, V, OUT, n, row, head, SPLIT: tl.constexpr):
    m, j = tl.program_id(0) * 128 + tl.arange(0, 128), tl.arange(0, 64)
    d, e = tl.arange(0, 64 if SPLIT else 128), 64 + tl.arange(0, 16)
    here = tl.program_id(1) * head
    q = tl.load(Q + here + m[:, None] * row + d, mask=d[None, :] < 72, other=0.0)
    q2 = tl.load(Q + here + m[:, None] * row + e, mask=e[None, :] < 72, other=0.0)
    top, total = tl.full([128], -1e30, tl.float32), tl.zeros([128], tl.float32)
    acc, acc2 = tl.zeros([128, 64 if SPLIT else 128], tl.float32), tl.zeros([128, 16], tl.float32)
    for s in range(0, n, 64):
        at = here + (s + j) * row
        x = tl.dot(q, tl.load(KK + at[None, :] + d[:, None], mask=d[:, None] < 72, other=0.0))
        if SPLIT:
            x = tl.dot(q2, tl.load(KK + at[None, :] + e[:, None], mask=e[:, None] < 72, other=0.0), x)
        x *= 0.17
        new = tl.maximum(top, tl.max(x, 1))
        p, fade = tl.exp2(x - new[:, None]), tl.exp2(top - new)
        top, total = new, total * fade + tl.sum(p, 1)
        p = p.to(q.dtype)
        acc = tl.dot(p, tl.load(V + at[:, None] + d, mask=d[None, :] < 72, other=0.0), acc * fade[:, None])
        if SPLIT:
            acc2 = tl.dot(
                p, tl.load(V + at[:, None] + e, mask=e[None, :] < 72, other=0.0), acc2 * fade[:, None]
            )
    tl.store(OUT + here + m[:, None] * row + d, acc / total[:, None], mask=d[None, :] < 72)
    if SPLIT:
        tl.store(OUT + here + m[:, None] * row + e, acc2 / total[:, None], mask=e[None, :] < 72)


@triton.jit
def heads_unaligned(Q, KK, V, OUT, n, row, head):
    _heads(Q, KK, V, OUT, n, row, head, False)


@triton.jit
def heads_aligned(Q, KK, V, OUT, n, row, head):
    _heads(Q, KK, V, OUT, n, row, head // 8 * 8, False)


@triton.jit
def heads_split(Q, KK, V, OUT, n, row, head):
    _heads(Q, KK, V, OUT, n, row, head // 8 * 8, True)


def heads(t, kernels):
    n, H = 4096, 16
    q, k, v = (t.randn(n * H * 72, "float16") for _ in range(3))
    return [
        Launch(f, (n // 128, H), (q, k, v, o, n, H * 72, 72), {"num_warps": 8}, o)
        for f in kernels
        for o in [t.zeros(n * H * 72, "float16")]
    ]


@case("aiter#3424: attention whose head stride is 72")
def stride72(t):
    return heads(t, (heads_unaligned, heads_aligned))


@case("ROCm/vllm#1000: a head of 72 padded to 128, not cut into 64 + 16")
def padded72(t):
    return heads(t, (heads_aligned, heads_split))


# A stride of 1 that Triton does not specialise, because the parameter has a type.
@triton.jit
def _shrink(X, Y, row, column):
    r, c = tl.program_id(0) * 32 + tl.arange(0, 32), tl.program_id(1) * 128 + tl.arange(0, 128)
    at = r[:, None] * row + c[None, :] * column
    x = tl.load(X + at).to(tl.float32)
    tl.store(Y + at, (x * (100.0 / tl.max(tl.abs(x), 1))[:, None]).to(tl.int8))


@triton.jit
def unit_slow(X, Y, row: tl.int64, column: tl.int64):
    _shrink(X, Y, row, column)


@triton.jit
def unit_fast(X, Y, row: tl.int64, column):
    _shrink(X, Y, row, column)


@case("pytorch/ao#2911: a typed stride of 1")
def unit(t):
    M = 8192
    x = t.randn(M * M, "bfloat16")
    return [
        Launch(k, (M // 32, M // 128), (x, y, M, 1), {}, y)
        for k in (unit_slow, unit_fast)
        for y in [t.zeros(M * M, "int8")]
    ]


# Even and odd elements, loaded and stored apart.
@triton.jit
def pairs_slow(X, COS, SIN, Y):
    token, i = tl.program_id(0), tl.arange(0, 64)
    at = (token * 24 + tl.program_id(1) * 8 + tl.arange(0, 8))[:, None] * 128 + 2 * i
    c, s = tl.load(COS + token * 64 + i)[None, :], tl.load(SIN + token * 64 + i)[None, :]
    even, odd = tl.load(X + at).to(tl.float32), tl.load(X + at + 1).to(tl.float32)
    tl.store(Y + at, even * c - odd * s)
    tl.store(Y + at + 1, odd * c + even * s)


@triton.jit
def pairs_fast(X, COS, SIN, Y):
    token, i = tl.program_id(0), tl.arange(0, 64)
    at = (token * 24 + tl.program_id(1) * 8 + tl.arange(0, 8))[:, None] * 128 + tl.arange(0, 128)
    c, s = tl.load(COS + token * 64 + i)[None, :], tl.load(SIN + token * 64 + i)[None, :]
    even, odd = tl.split(tl.load(X + at).to(tl.float32).reshape(8, 64, 2))
    tl.store(Y + at, tl.interleave(even * c - odd * s, odd * c + even * s))


@case("sglang#28147: rotary embedding by loads of stride 2")
def pairs(t):
    T = 27000
    x, c, s = t.randn(T * 3072, "bfloat16"), t.randn(T * 64, "float32"), t.randn(T * 64, "float32")
    return [
        Launch(k, (T, 3), (x, c, s, y), {}, y)
        for k in (pairs_slow, pairs_fast)
        for y in [t.zeros(T * 3072, "bfloat16")]
    ]


# Division by sizes that are arguments, in 64 bits.
@triton.jit
def _bias(X, B, Y, n, inner, channels):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(Y + i, tl.load(X + i, mask=i < n) + tl.load(B + i // inner % channels, mask=i < n), mask=i < n)


@triton.jit
def divide_slow(X, B, Y, n, inner: tl.int64, channels: tl.int64):
    _bias(X, B, Y, n, inner, channels)


@triton.jit
def divide_fast(X, B, Y, n, inner: tl.int64, channels: tl.int64):
    _bias(X, B, Y, n, inner.to(tl.int32), channels.to(tl.int32))


@case("torchdynamo#1293, pytorch#103475: index arithmetic in 64 bits where 32 do")
def divide(t):
    n = 1024 * 96 * 729
    x, b = t.randn(n, "float16"), t.randn(96, "float16")
    return [
        Launch(k, (triton.cdiv(n, 1024),), (x, b, y, n, 729, 96), {}, y)
        for k in (divide_slow, divide_fast)
        for y in [t.zeros(n, "float16")]
    ]


# A matrix product written as a sum of products.
@triton.jit
def summed_slow(A, W, C, N: tl.constexpr):
    m, n, k = (
        tl.program_id(0) * 32 + tl.arange(0, 32),
        tl.program_id(1) * 32 + tl.arange(0, 32),
        tl.arange(0, 16),
    )
    acc = tl.zeros([32, 32], tl.float32)
    for s in range(0, N, 16):
        a = tl.load(A + m[:, None, None] * N + (s + k)[None, None, :])
        w = tl.load(W + n[None, :, None] + (s + k)[None, None, :] * N)
        acc += tl.sum(a * w, 2)
    tl.store(C + m[:, None] * N + n, acc)


@triton.jit
def summed_fast(A, W, C, N: tl.constexpr):
    m, n, k = (
        tl.program_id(0) * 32 + tl.arange(0, 32),
        tl.program_id(1) * 32 + tl.arange(0, 32),
        tl.arange(0, 16),
    )
    acc = tl.zeros([32, 32], tl.float32)
    for s in range(0, N, 16):
        acc = tl.dot(
            tl.load(A + m[:, None] * N + (s + k)),
            tl.load(W + (s + k)[:, None] * N + n),
            acc,
            input_precision="ieee",
        )
    tl.store(C + m[:, None] * N + n, acc)


@case("triton#1182: sum(a * b) that is a dot", fast_math=True)
def summed(t):
    N = 1536
    a, w = t.randn(N * N, "float32"), t.randn(N * N, "float32")
    return [
        Launch(k, (N // 32, N // 32), (a, w, c, N), {}, c)
        for k in (summed_slow, summed_fast)
        for c in [t.zeros(N * N, "float32")]
    ]


# An int8 cache whose one scale is applied to every key and value.
@triton.jit
def _cached(Q, KK, V, OUT, n, key_scale, value_scale, FOLD: tl.constexpr):
    m, j, d = tl.program_id(0) * 16 + tl.arange(0, 16), tl.arange(0, 64), tl.arange(0, 128)
    q = tl.load(Q + m[:, None] * 128 + d)
    top, total, acc = (
        tl.full([16], -1e30, tl.float32),
        tl.zeros([16], tl.float32),
        tl.zeros([16, 128], tl.float32),
    )
    for s in range(0, n, 64):
        at = (tl.program_id(0) * n + s + j) * 128
        k, v = tl.load(KK + at[None, :] + d[:, None]), tl.load(V + at[:, None] + d)
        if FOLD:
            x, v = tl.dot(q, k.to(tl.float16)) * key_scale, v.to(tl.float16)
        else:
            x, v = (
                tl.dot(q, (k.to(tl.float32) * key_scale).to(tl.float16)),
                (v.to(tl.float32) * value_scale).to(tl.float16),
            )
        new = tl.maximum(top, tl.max(x, 1))
        p, fade = tl.exp2(x - new[:, None]), tl.exp2(top - new)
        top, total, acc = new, total * fade + tl.sum(p, 1), tl.dot(p.to(tl.float16), v, acc * fade[:, None])
    tl.store(OUT + m[:, None] * 128 + d, acc * (value_scale if FOLD else 1.0) / total[:, None])


@triton.jit
def cache_slow(Q, KK, V, OUT, n, key_scale, value_scale):
    _cached(Q, KK, V, OUT, n, key_scale, value_scale, False)


@triton.jit
def cache_fast(Q, KK, V, OUT, n, key_scale, value_scale):
    _cached(Q, KK, V, OUT, n, key_scale, value_scale, True)


@case("vllm#41954, sglang#18882: a cache's scale, taken past the dot", fast_math=True)
def cache(t):
    B, n = 264, 4096
    q, k, v = t.randn(B * 2048, "float16"), t.randn(B * n * 128, "int8"), t.randn(B * n * 128, "int8")
    return [
        Launch(f, (B,), (q, k, v, o, n, 0.003, 0.02), {}, o)
        for f in (cache_slow, cache_fast)
        for o in [t.zeros(B * 2048, "float32")]
    ]


# An elementwise kernel whose length is no multiple of 16, so that its mask hides the alignment.
@triton.jit
def _gate(X, G, Y, i, mask):
    g = tl.load(G + i, mask=mask).to(tl.float32)
    tl.store(Y + i, tl.load(X + i, mask=mask) * g * tl.sigmoid(g), mask=mask)


@triton.jit
def tail_slow(X, G, Y, n):
    i = tl.program_id(0) * 2048 + tl.arange(0, 2048)
    _gate(X, G, Y, i, i < n)


@triton.jit
def tail_fast(X, G, Y, n):
    i = tl.program_id(0) * 2048 + tl.arange(0, 2048)
    if tl.program_id(0) < n // 2048:
        _gate(X, G, Y, i, None)
    else:
        _gate(X, G, Y, i, i < n)


@case("a length that is no multiple of 16")
def tail(t):
    n = 2**26 + 3
    x, g = t.randn(n, "bfloat16"), t.randn(n, "bfloat16")
    return [
        Launch(k, (triton.cdiv(n, 2048),), (x, g, y, n), {}, y)
        for k in (tail_slow, tail_fast)
        for y in [t.zeros(n, "bfloat16")]
    ]


# Rows of an odd length, so that each starts at another alignment.
@triton.jit
def _squares(X, start, stop):
    i, total = tl.arange(0, 4096), tl.zeros([4096], tl.float32)
    for s in range(start, stop, 4096):
        x = tl.load(X + s + i, mask=s + i < stop, other=0.0).to(tl.float32)
        total += x * x
    return tl.sum(total)


@triton.jit
def vocabulary_slow(X, Y, V):
    tl.store(Y + tl.program_id(0), _squares(X + tl.program_id(0) * V, 0, V))


@triton.jit
def vocabulary_fast(X, Y, V):
    first, last, j = tl.program_id(0) * V, (tl.program_id(0) + 1) * V, tl.arange(0, 8)
    start, stop = tl.cdiv(first, 8) * 8, last // 8 * 8
    head = tl.load(X + first + j, mask=first + j < start, other=0.0).to(tl.float32)
    rest = tl.load(X + stop + j, mask=stop + j < last, other=0.0).to(tl.float32)
    tl.store(Y + tl.program_id(0), _squares(X, start, stop) + tl.sum(head * head + rest * rest))


@case("a reduction over rows of 50,257, which is GPT-2's vocabulary")
def vocabulary(t):
    rows, V = 4096, 50257
    x = t.randn(rows * V, "bfloat16")
    return [
        Launch(k, (rows,), (x, y, V), {"num_warps": 8}, y)
        for k in (vocabulary_slow, vocabulary_fast)
        for y in [t.zeros(rows, "float32")]
    ]


# Split K. Neither change keeps the meaning in general: one alters the grid, the other the memory order.
@triton.jit
def _sliced(A, W, C, K, N: tl.constexpr, PARTS: tl.constexpr, ORDER: tl.constexpr):
    m, n, k = (
        tl.program_id(0) * 64 + tl.arange(0, 64),
        tl.program_id(1) * 64 + tl.arange(0, 64),
        tl.arange(0, 64),
    )
    acc = tl.zeros([64, 64], tl.float32)
    for s in range(tl.program_id(2) * 64, K, 64 * PARTS):
        acc = tl.dot(tl.load(A + m[:, None] * K + (s + k)), tl.load(W + (s + k)[:, None] * N + n), acc)
    if PARTS == 1:
        tl.store(C + m[:, None] * N + n, acc)
    else:
        tl.atomic_add(C + m[:, None] * N + n, acc, sem=ORDER)


@triton.jit
def sliced(A, W, C, K, N: tl.constexpr, PARTS: tl.constexpr, ORDER: tl.constexpr):
    _sliced(A, W, C, K, N, PARTS, ORDER)


def slices(t, forms):
    N, K = 256, 32768
    a, w = t.randn(N * K, "float16"), t.randn(N * K, "float16")
    return [
        Launch(sliced, (N // 64, N // 64, parts), (a, w, c, K, N, parts, order), {}, c, True)
        for parts, order in forms
        for c in [t.zeros(N * N, "float32")]
    ]


@case("triton#4067: few tiles and a long K, not split")
def splitk(t):
    return slices(t, [(1, "relaxed"), (16, "relaxed")])


@case("triton-lang/kernels#17: atomic adds with the default ordering")
def relaxed(t):
    return slices(t, [(16, "acq_rel"), (16, "relaxed")])


class Tensors:
    """What a case makes its arguments with, on a GPU."""

    def __init__(self, torch):
        self.torch = torch

    def zeros(self, n, kind):
        return self.torch.zeros(n, dtype=getattr(self.torch, kind), device="cuda")

    def ints(self, values):
        return self.torch.tensor(values, dtype=self.torch.int32, device="cuda")

    def randn(self, n, kind):
        if kind == "int8":
            return self.torch.randint(-100, 100, (n,), dtype=self.torch.int8, device="cuda")
        return self.torch.randn(n, dtype=getattr(self.torch, kind), device="cuda")
