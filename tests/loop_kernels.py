"""Loops as different libraries spell them. All take the same arguments, and are exact on small integers."""

import numpy as np
import triton
import triton.language as tl

from egg_triton.frontends.kernel import gpu_target, kernel_ttir


@triton.jit
def _tile(BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    return rows[:, None], columns[None, :], tl.arange(0, BK), tl.zeros((BM, BN), tl.float32)


@triton.jit
def carried_pointers(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    a, b = A + (m * LD + ks[None, :]), B + (ks[:, None] * LD + n)
    for k in range(tl.cdiv(K, BK)):
        x = tl.load(a, mask=ks[None, :] < K - k * BK, other=0.0)
        acc += tl.dot(x, tl.load(b, mask=ks[:, None] < K - k * BK, other=0.0))
        a += BK
        b += BK * LD
    tl.store(C + m * LD + n, acc)


@triton.jit
def transposed_from_an_offset(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    for start in tl.range(G, K, BK, num_stages=2):
        k = (tl.multiple_of(start, 16) + ks)[None, :]
        y = tl.load(B + tl.trans(n) * LD + k, mask=~(k >= K), other=0.0)
        acc = tl.dot(tl.load(A + m * LD + k, mask=K > k, other=0.0), y.T, acc)  # noqa: SIM300
    tl.store(C + m * LD + n, acc)


@triton.jit
def block_pointers(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, _, acc = _tile(BM, BN, BK)
    a = tl.make_block_ptr(A, (LD, K), (LD, 1), (tl.program_id(0) * BM, 0), (BM, BK), (1, 0))
    b = tl.make_block_ptr(B, (K, LD), (LD, 1), (0, tl.program_id(1) * BN), (BK, BN), (1, 0))
    for _ in range(0, K, BK):
        x = tl.load(a, boundary_check=(1,), padding_option="zero")
        acc += tl.dot(x, tl.load(b, boundary_check=(0,), padding_option="zero"))
        a, b = tl.advance(a, (0, BK)), tl.advance(b, (BK, 0))
    tl.store(C + m * LD + n, acc)


@triton.jit
def grouped_nibbles(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    for trip in range(K // BK):
        words = tl.load(W + (trip * (BK // 2) + tl.arange(0, BK // 2))[:, None] * LD + n)
        nibbles = tl.join(words & 3, words >> 4 & 3).permute(0, 2, 1).reshape(BK, BN)
        scales = tl.load(B + trip * BK // G * LD + tl.reshape(n, (BN,)))
        x = tl.load(A + m * LD + trip * BK + ks[None, :])
        acc = tl.dot(x, nibbles.to(tl.float16) * scales[None, :], acc)
    tl.store(C + m * LD + n, acc)


@triton.jit
def paged(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    table, k = W, ks
    for _ in range(tl.cdiv(K, BK)):
        page = tl.load(table) & 1
        y = tl.load(B + (page * BK + ks[:, None]) * LD + n)
        acc = tl.dot(tl.load(A + m * LD + k[None, :], mask=k[None, :] < K, other=0.0), y, acc)
        table += 1
        k += BK
    tl.store(C + m * LD + n, acc)


@triton.jit
def gate_and_up(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, gate = _tile(BM, BN, BK)
    up, fixed = gate, tl.load(A + ks[:, None] * LD + n)
    for start in range(0, K, 2 * BK):
        k = start + ks
        x = tl.load(A + m * LD + k[None, :], mask=k[None, :] < K, other=1.0)
        gate = tl.dot(x, tl.load(B + k[:, None] * LD + n, mask=k[:, None] < K, other=0.0), gate)
        up = tl.dot(x, fixed, up)
    tl.store(C + m * LD + n, gate - 2 * up)


@triton.jit
def nested_and_backwards(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, zeros = _tile(BM, BN, BK)
    for turn in range(G // 64):
        acc = zeros
        for trip in range(K // BK - 1, turn - 1, -1):
            k = trip * BK + ks
            acc = tl.dot(tl.load(A + m * LD + k[None, :]), tl.load(B + k[:, None] * LD + n), acc)
        tl.atomic_add(C + m * LD + n, acc)


@triton.jit
def causal_window(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    queries = tl.load(A + m * LD + tl.arange(0, 16)[None, :])
    position = K - BM + m // 2
    for start in range(0, K, BK):
        k = start + ks[None, :]
        scores = tl.dot(queries, tl.load(B + tl.arange(0, 16)[:, None] * LD + k, mask=k < K, other=0.0))
        scores = tl.where((k > position) | (position - k >= G), 0.0, scores)
        values = tl.load(B + (start + ks[:, None]) * LD + n, mask=start + ks[:, None] < K, other=0.0)
        acc = tl.dot(scores.to(tl.float16), values, acc)
    tl.store(C + m * LD + n, acc)


@triton.jit
def biased_scores(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    for start in range(0, K, BK):
        k = start + ks[None, :]
        x = tl.load(A + m * LD + k) * ((k < K) * (k < 2 * G)).to(tl.float16)
        x += tl.where((k <= m + K // 2) | (G < 64), 0.0, -1.0).to(tl.float16)
        acc = tl.dot(x, tl.load(B + (start + ks[:, None]) * LD + n), acc)
    tl.store(C + m * LD + n, acc)


@triton.jit
def block_scales(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    a, b, scales = A + m * LD + ks[None, :], B + ks[:, None] * LD + n, W + n % LD // G * LD
    for k in range(tl.cdiv(K, BK)):
        x = tl.load(a, mask=ks[None, :] < K - k * BK, other=0.0)
        y = tl.load(b, mask=ks[:, None] < K - k * BK, other=0.0)
        acc += tl.dot(x, y) * (tl.load(scales + k * BK // G) & 3)
        a += BK
        b += BK * LD
    tl.store(C + m * LD + n, acc)


@triton.jit
def branching_on_the_group(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, _, acc = _tile(BM, BN, BK)
    for k in range(0, K, BK):
        if G // 32 - 2 > 0 and G % 3 != 0:
            acc += tl.load(A + m * LD + k // G)
        else:
            acc -= tl.load(B + m * LD + n)
    tl.store(C + m * LD + n, acc)


@triton.jit
def counting_down(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, ks, acc = _tile(BM, BN, BK)
    left = K
    for trip in range(tl.cdiv(K, BK)):
        k = (trip * BK + ks).to(tl.int64)
        x = tl.load(A + m * LD + k[None, :], mask=ks[None, :] < left, other=0.0)
        acc += tl.dot(x, tl.load(B + k[:, None] * LD + n, mask=k[:, None] < K, other=0.0))
        left -= BK
    tl.store(C + m * LD + n, acc)


@triton.jit
def scaled(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n, _, acc = _tile(BM, BN, BK)
    ks, bytes_ = tl.arange(0, 32), W.to(tl.pointer_type(tl.uint8))
    for trip in range(K // 32):
        x = tl.load(A + m * LD + trip * 32 + ks[None, :])
        nibbles = tl.load(bytes_ + n * LD + trip * 16 + tl.arange(0, 16)[:, None])
        exponents = 126 + (tl.load(bytes_ + tl.trans(n) * LD + LD + trip) & 3)
        acc = tl.dot_scaled(x, None, "fp16", nibbles, exponents, "e2m1", acc)
    tl.store(C + m * LD + n, acc)


@triton.jit(noinline=True)
def _count(C, amount):
    tl.atomic_add(C, amount)


@triton.jit
def running_sum(A, B, W, C, K, G, LD, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Each trip reads what the one before it stored."""
    row, ks = (tl.program_id(0) * BM + tl.program_id(1)) * LD, tl.arange(0, BK)
    for start in range(BK, K, BK):
        at, inside = row + start + ks, start + ks < K
        earlier = tl.load(C + at - BK)
        if G > 64:
            earlier += 1
        tl.store(C + at, earlier + tl.load(A + at, mask=inside), mask=inside)
        _count(C + row + LD - 1, 1.0)
        tl.debug_barrier()


JOINS = ("join-2-trips", "join-4-trips")
SPLIT, LEADING, UNROLL = "split-whole-tiles", "split-leading-tiles", "unroll-2-trips"
VERSIONS = "version-divisor,version-uniform-index"
EDITS = [
    *((kernel, join) for kernel in (carried_pointers, grouped_nibbles) for join in JOINS),
    (carried_pointers, SPLIT),
    (carried_pointers, "unroll-4-trips"),
    (transposed_from_an_offset, f"{JOINS[0]},{SPLIT}"),
    (transposed_from_an_offset, SPLIT),
    (block_pointers, f"{JOINS[0]},{SPLIT}"),
    (grouped_nibbles, f"{JOINS[1]},version-divisor"),
    (paged, f"{JOINS[1]},{SPLIT}"),
    (gate_and_up, JOINS[0]),
    (counting_down, JOINS[0]),
    (counting_down, f"{JOINS[1]},{SPLIT}"),
    (scaled, JOINS[0]),
    (nested_and_backwards, JOINS[0]),
    (biased_scores, SPLIT),
    (causal_window, SPLIT),
    (causal_window, LEADING),
    (causal_window, f"{SPLIT},{LEADING},{UNROLL}"),
    (branching_on_the_group, "version-divisor"),
    (block_scales, VERSIONS),
    (block_scales, f"{VERSIONS},{SPLIT},{UNROLL}"),
    (running_sum, f"{SPLIT},{UNROLL}"),
    (running_sum, "version-flag"),
]
"""Kernels, each with the rules to force on it."""
IDS = [f"{kernel.__name__}:{rules}" for kernel, rules in EDITS]


def source_of(kernel, tile):
    types = ["*fp16", "*fp16", "*i32", "*fp32", "i32", "i32", "i32", *["constexpr"] * 3]
    aligned = {(at,): [["tt.divisibility", 16]] for at in (0, 1, 2, 3, 5, 6)}
    constants = dict(zip(("BM", "BN", "BK"), tile, strict=True))
    return triton.compiler.ASTSource(
        kernel, dict(zip(kernel.arg_names, types, strict=True)), constants, aligned
    )


def ttir_of(kernel, tile=(16, 16, 16)):
    return kernel_ttir(source_of(kernel, tile), gpu_target("cuda:90", 32), kernel.__name__)


def operands(size):
    """A, B, W and C, each `size` square."""
    random = np.random.default_rng(0)
    a, b = random.integers(-2, 3, (2, size, size)).astype(np.float16)
    return [a, b, random.integers(256, size=(size, size), dtype=np.int32), np.zeros((size, size), np.float32)]
