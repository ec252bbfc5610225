"""Kernels that stock Triton gets right, and that a careless rewrite turns into a wrong binary."""

from dataclasses import dataclass, field
from functools import partial

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from fuzz.machines import target_of

import egg_triton

TYPES = {
    "uint8": "u8",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
}


@dataclass
class Case:
    kernel: triton.JITFunction
    arguments: tuple
    output: int
    """Which argument must end as `want`."""
    want: np.ndarray
    grid: tuple = (1,)
    options: dict = field(default_factory=dict)
    runs: int = 1

    def source(self):
        """Specialised as a launch would do it."""
        types, constants, hints = {}, {}, {}
        for at, (parameter, value) in enumerate(zip(self.kernel.params, self.arguments, strict=True)):
            is_array = isinstance(value, np.ndarray)
            if parameter.is_constexpr:
                types[parameter.name], constants[parameter.name] = "constexpr", value
                continue
            types[parameter.name] = "*" + TYPES[value.dtype.name] if is_array else "i32"
            if is_array or value % 16 == 0:
                hints[at,] = [["tt.divisibility", 16]]
        return triton.compiler.ASTSource(self.kernel, types, constants, hints)

    def compiled(self, chip="sm90"):
        return triton.compile(self.source(), target_of(chip), self.options)

    def is_right(self, got):
        return np.allclose(
            np.asarray(got, np.float64).ravel(),
            np.asarray(self.want, np.float64).ravel(),
            rtol=2e-3,
            atol=1e-2,
        )

    def holds_interpreted(self, text):
        arguments = [
            x.copy().ravel() if isinstance(x, np.ndarray) else x
            for x, parameter in zip(self.arguments, self.kernel.params, strict=False)
            if not parameter.is_constexpr
        ]
        egg_triton.interpret(text, arguments, grid=self.grid)
        return self.is_right(arguments[self.output])

    def holds_on_gpu(self):
        import torch

        def on_card(x):
            return torch.from_numpy(x.copy().view(np.uint8)).cuda().view(getattr(torch, x.dtype.name))

        for _ in range(self.runs):
            arguments = [on_card(x) if isinstance(x, np.ndarray) else x for x in self.arguments]
            self.kernel[self.grid](*arguments, **self.options)
            if not self.is_right(arguments[self.output].float().cpu().numpy()):
                return False
        return True


F16, F32 = np.float16, np.float32


@triton.jit
def row_statistic(X, OUT, n, MAXIMA: tl.constexpr):
    r = tl.arange(0, 16)
    total = tl.zeros([16], tl.float32)
    for start in range(0, n, 256):
        c = start + tl.arange(0, 256)[None, :]
        x = tl.load(X + r[:, None] * n + c, mask=c < n)
        if MAXIMA:
            total += tl.max(tl.where(c < n, x, float("-inf")), 1)
        else:
            total -= tl.sum(tl.where(c < n, x, 0.0), 1)
    tl.store(OUT + r, total)


def statistic(maxima):
    x = np.random.default_rng(0).standard_normal((16, 1024)).astype(F32)
    return Case(
        row_statistic,
        (x, np.zeros(16, F32), 1024, maxima),
        1,
        x.reshape(16, 4, 256).max(2).sum(1) if maxima else -x.sum(1),
    )


@triton.jit
def recurrence(H, W, steps, n):
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i
    w = tl.load(W + at)
    for t in range(steps):
        h = tl.load(H + t * 4096 + at, mask=t * 4096 + at < n, other=0.0)
        tl.store(H + (t + 1) * 4096 + at, tl.dot(h, w).to(tl.float16))


def recurring():
    h = np.zeros((13, 4096), F16)
    h[0] = 1
    return Case(recurrence, (h, np.eye(64, dtype=F16), 12, 12 * 4096 + 1), 0, np.ones_like(h))


@triton.jit
def write_then_multiply(X, SCRATCH, W, C, K):
    m, n, k = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64), tl.arange(0, 32)
    for s in range(0, K, 32):
        tl.store(SCRATCH + m[:, None] * K + s + k, tl.maximum(tl.load(X + m[:, None] * K + s + k), 0.0))
    total = tl.zeros([64, 64], tl.float32)
    for s in range(0, K, 32):
        total = tl.dot(
            tl.load(SCRATCH + m[:, None] * K + s + k), tl.load(W + (s + k)[:, None] * 64 + n), total
        )
    tl.store(C + m[:, None] * 64 + n, total)


def read_back(programs=2048):
    shape = (64 * programs, 64)
    arguments = (
        np.ones(shape, F16),
        np.full(shape, np.nan, F16),
        np.ones((64, 64), F16),
        np.zeros(shape, F32),
        64,
    )
    return Case(write_then_multiply, arguments, 3, np.full(shape, 64, F32), (programs,), runs=5)


@triton.jit
def int4_matmul(A, W, OUT, K, stride):
    m, n = tl.arange(0, 16), tl.arange(0, 64)
    total = tl.zeros((16, 64), tl.float32)
    for start in range(0, K, 16):
        k = start + tl.arange(0, 16)
        q = (tl.load(W + k[:, None] // 2 * stride + n[None, :]) >> (k[:, None] % 2 * 4)) & 15
        total = tl.dot(tl.load(A + m[:, None] * K + k[None, :]), q.to(tl.float16), total)
    tl.store(OUT + m[:, None] * 64 + n[None, :], total)


def shallow_int4():
    a = np.tile(np.arange(256) % 8 >= 4, (16, 1)).astype(F16)
    return Case(
        int4_matmul, (a, np.full((128, 64), 0x11, np.uint8), np.zeros((16, 64), F32), 256, 64), 2, 128
    )


@triton.jit
def two_products(A, B, C, OUT, K, stride):
    m, n = tl.arange(0, 64), tl.arange(0, 16)
    x, y = tl.zeros((64, 16), tl.float32), tl.zeros((64, 16), tl.float32)
    for start in range(0, K, 64):
        k = start + tl.arange(0, 64)
        a = tl.load(A + m[:, None] * stride + k[None, :])
        x = tl.dot(a, tl.load(B + n[None, :] * stride + k[:, None]), x)
        y = tl.dot(a, tl.load(C + n[None, :] * stride + (k // 2)[:, None]), y)
    tl.store(OUT + m[:, None] * 16 + n[None, :], x + 2 * y)


def unset_descriptor():
    arguments = (
        np.ones((64, 256), F16),
        np.zeros((16, 256), F16),
        np.full((16, 256), 3, F16),
        np.zeros((64, 16), F32),
        256,
        256,
    )
    return Case(two_products, arguments, 3, 1536, options={"num_stages": 1})


@triton.jit
def periodic_sum(X, OUT, n):
    i = tl.arange(0, 1024)
    total = tl.zeros((1024,), tl.float32)
    for start in tl.range(-2048, n, 1024, num_stages=3):
        k = start + i
        total += tl.load(X + 16 + k % 16, mask=k < n, other=0.0)
    tl.store(OUT + i, total.to(tl.float16), mask=i < n)


def negative_remainder():
    k = np.arange(-2048, 1024).reshape(3, 1024)
    want = np.where(k < 1000, 16 + np.fmod(k, 16), 0).sum(0) * (np.arange(1024) < 1000)
    return Case(periodic_sum, (np.arange(64).astype(F16), np.zeros(1024, F16), 1000), 1, want)


@triton.jit
def biased_nibbles(X, OUT, BIAS: tl.constexpr):
    i = tl.arange(0, 1024)
    tl.store(OUT + i, ((tl.load(X + i).to(tl.int32) & 15) - BIAS).to(tl.bfloat16))


def odd_bias(bias=129):
    x = np.arange(1024).astype(np.uint8)
    return Case(biased_nibbles, (x, np.zeros(1024, ml_dtypes.bfloat16), bias), 1, (x & 15).astype(int) - bias)


@triton.jit
def whole_or_ragged(A, B, LENGTH, OUT):
    n, r = tl.load(LENGTH), tl.arange(0, 64)
    at = r[:, None] * 64 + r[None, :]
    total = tl.zeros((64, 64), tl.float32)
    if n % 64 == 0:
        for k in range(0, tl.multiple_of(n, 64), 64):
            total = tl.dot(tl.trans(tl.load(A + k * 64 + at)), tl.load(B + k * 64 + at).to(tl.float16), total)
    else:
        for k in range(0, n, 64):
            live = (k + r <= n - 1)[:, None]
            a = tl.load(A + k * 64 + at, mask=live, other=0.0)
            total = tl.dot(tl.trans(a), tl.load(B + k * 64 + at, mask=live, other=0).to(tl.float16), total)
    tl.store(OUT + at, total)


def guarded_hint():
    arguments = (
        np.ones((128, 64), F16),
        np.ones((128, 64), np.int8),
        np.array([77], np.int32),
        np.zeros((64, 64), F32),
    )
    return Case(whole_or_ragged, arguments, 3, 77)


@triton.jit
def rows_up_to_a_limit(X, OUT, n, BLOCK: tl.constexpr, TRIPS: tl.constexpr, LIMIT: tl.constexpr):
    i, total, at = tl.arange(0, BLOCK), tl.zeros([BLOCK], tl.float32), 0
    for _ in range(4):
        for t in range(TRIPS):
            total += tl.where(at + i < LIMIT, tl.load(X + at + i, mask=t * BLOCK + i < n, other=0.0), 0.0)
            at += BLOCK
    tl.store(OUT + i, total)


def loop_nest(block=64, trips=100):
    limit = 3 * block * trips + 10
    arguments = (
        np.ones(4 * block * trips, F32),
        np.zeros(block, F32),
        block * trips + 1,
        block,
        trips,
        limit,
    )
    return Case(rows_up_to_a_limit, arguments, 1, 3 * trips + (np.arange(block) < 10))


@triton.jit
def hinted(A, B, OUT, K):
    r, depth = tl.arange(0, 64), tl.max_contiguous(tl.multiple_of(tl.arange(0, 32), 32), 32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 32):
        k = start + depth
        total = tl.dot(
            tl.load(A + r[:, None] * K + k[None, :]), tl.load(B + r[None, :] * K + k[:, None]), total
        )
    tl.store(OUT + r[:, None] * 64 + r[None, :], total)


def hinted_arange():
    return Case(
        hinted, (np.ones((64, 256), F16), np.ones((64, 256), F16), np.zeros((64, 64), F32), 256), 2, 256
    )


@triton.jit
def sum_and_mean(X, OUT, n):
    r, total = tl.arange(0, 16), tl.zeros([16], tl.float32)
    for start in range(0, n, 256):
        c = start + tl.arange(0, 256)[None, :]
        total += tl.sum(tl.where(c < n, tl.load(X + r[:, None] * n + c, mask=c < n, other=0.0), 0.0), 1)
    tl.store(OUT + r, total)
    tl.store(OUT + 16 + r, total / n)


def sum_used_twice():
    return Case(
        sum_and_mean, (np.ones((16, 1040), F32), np.zeros(32, F32), 1040), 1, np.repeat([1040, 1], 16)
    )


@triton.jit
def ragged_rows(X, OUT, n, K):
    """Its promises are false: `n` is no multiple of 64, and `K` is not above 0."""
    tl.assume(K > 0)
    i, total = tl.arange(0, 1024), tl.zeros((1024,), tl.float32)
    for start in range(0, K, 1024):
        total += tl.load(X + start + i, mask=start + i < K, other=0.0)
    length = tl.multiple_of(n + tl.program_id(0), 1024)
    for start in range(0, length, 1024):
        total += tl.load(X + start + i, mask=start + i < length, other=0.0)
    tl.store(OUT + i, total)


def overstated_hints():
    return Case(
        ragged_rows, (np.ones(1040, F32), np.zeros(1024, F32), 1040, 0), 1, 1 + (np.arange(1024) < 16)
    )


@triton.jit
def few_rows(X, W, OUT, SWAPPED: tl.constexpr):
    """Once its dot is swapped it runs as a wgmma, in a loop that ptxas unrolls."""
    m, k = tl.arange(0, 16), tl.arange(0, 64)
    w = tl.load(W + k[:, None] * 64 + k)
    at = k[:, None] * 16 + m if SWAPPED else m[:, None] * 64 + k
    for step in tl.range(0, 20):
        x = tl.load(X + step * 1024 + at)
        tl.store(OUT + step * 1024 + at, ((tl.dot(w, x) if SWAPPED else tl.dot(x, w)) + 1).to(tl.float16))
        tl.debug_barrier()


def lost_mma(is_swapped=False):
    x = np.repeat(np.arange(20, dtype=F16), 1024)
    return Case(few_rows, (x, np.ones(4096, F16), np.zeros_like(x), is_swapped), 2, 64 * x + 1)


@triton.jit
def specialised_then_recurring(STATE, tiles, steps):
    at = tl.arange(0, 4096)
    for tile in tl.range(tiles, warp_specialize=True):
        tl.store(STATE + at, tl.full((4096,), 0, tl.float32) + tile)
    tl.debug_barrier()
    for step in tl.range(0, steps, num_stages=3):
        tl.store(STATE + 4096 + step * 4096 + at, tl.load(STATE + step * 4096 + at) + 1)


def recurrence_beside_specialisation():
    return Case(
        specialised_then_recurring, (np.zeros(7 * 4096, F32), 2, 6), 0, np.repeat(np.arange(1, 8), 4096)
    )


@triton.jit
def remainders_in_a_loop(X, OUT, trips, divisor):
    for trip in range(trips):
        i = trip * 1024 + tl.arange(0, 1024)
        tl.store(OUT + i, tl.load(X + (i & 4095) % (divisor & 255)))


def high_word():
    x = np.arange(16, dtype=F32)
    return Case(remainders_in_a_loop, (x, np.zeros(3072, F32), 3, 7), 1, np.arange(3072) % 7)


@triton.jit
def product_and_sum(A, B, OUT, n):
    at, product, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
    for trip in range(n):
        a = tl.load(A + trip * 4096 + at[:, None] // 2 * 64 + at)
        b = tl.load(B + trip * 4096 + at[:, None] * 64 + at)
        product, total = tl.dot(a, b, product), total + b
    tl.store(OUT + at[:, None] * 64 + at, product * total)


@triton.jit
def product_in_a_branch(A, B, OUT, n):
    at, product, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
    for trip in range(n):
        a = tl.load(A + trip * 4096 + at[:, None] * 64 + at)
        b = tl.load(B + trip * 4096 + at[:, None] * 64 + at)
        total = tl.dot(a + a, b + b, total)
        if trip != 1:
            product = tl.dot(a, b, product)
    tl.store(OUT + at[:, None] * 64 + at, product + total)


def refilled(in_a_branch):
    """Stock refills a prefetched tile before a wgmma has read it."""
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 5, 64, 64)).astype(F16)
    if in_a_branch:
        kernel, want = product_in_a_branch, 5 * (a.astype(F32) @ b).sum(0) - a[1].astype(F32) @ b[1]
    else:
        kernel, want = product_and_sum, (a[:, np.arange(64) // 2].astype(F32) @ b).sum(0) * b.sum(0)
    return Case(kernel, (a, b, np.zeros((64, 64), F32), 5), 2, want, grid=(2048,), runs=5)


@triton.jit
def flattened_products(Q, ORDER, KEY, OUT, tiles, n):
    at = tl.arange(0, 64)
    for tile in tl.range(tiles, flatten=True):
        q = tl.load(Q + tile * 4096 + at[:, None] * 64 + tl.load(ORDER + at))
        total = tl.zeros((64, 64), tl.float32)
        for trip in range(n):
            total = tl.dot(q, tl.load(KEY + trip * 4096 + at[:, None] * 64 + at), total)
        tl.store(OUT + tile * 4096 + at[:, None] * 64 + at, total)


def flattened():
    """Stock writes the outer loop's tile to shared memory, with no fence before the wgmma that reads it."""
    q, key = np.random.default_rng(0).integers(-2, 3, (2, 3, 64, 64)).astype(F16)
    arguments = (q, np.arange(64, dtype=np.int32), key, np.zeros((3, 64, 64), F32), 3, 3)
    return Case(flattened_products, arguments, 3, q.astype(F32) @ key.sum(0), runs=5)


@triton.jit
def negative_groups(Y, OUT, first, n, size):
    rows, total = (
        tl.max_contiguous(tl.multiple_of(tl.arange(0, 64) % size, 16), 16),
        tl.zeros((64, 128), tl.float32),
    )
    for start in range(first, n, 128):
        k = start + tl.arange(0, 128)
        total += tl.load(Y + rows[:, None] + (k // 32 + 16)[None, :] * 64)
    tl.store(OUT + rows[:, None] + tl.arange(0, 128) * 64, total)


def negative_quotient():
    """Triton takes 32 quotients for equal, and each thread has several. A hint widens the same load."""
    y, k = (
        np.random.default_rng(0).integers(-9, 9, (32, 64)).astype(F32),
        np.arange(-256, 256).reshape(4, 128),
    )
    want = y[np.trunc(k / 32).astype(int) + 16].sum(0)
    return Case(negative_groups, (y, np.zeros((128, 64), F32), -256, 256, 65), 1, want)


@triton.jit
def two_masks(A, B, LENGTH, OUT):
    at, columns, n = tl.arange(0, 64), tl.arange(0, 256), tl.load(LENGTH)
    if n % 64 == 0:
        n = tl.multiple_of(n, 64)
    live = at < n
    a = tl.load(A + at[:, None] * 64 + at, mask=live[None, :], other=0.0)
    b = tl.load(B + at[:, None] * 256 + columns, mask=live[:, None], other=0.0)
    tl.store(OUT + at[:, None] * 256 + columns, tl.dot(a, b))


def leaked_mask():
    """The hint leaves its branch and widens one load. That is harmless while the other mask stays right."""
    a, b = np.ones((64, 64), F16), np.random.default_rng(0).integers(1, 4, (64, 256)).astype(F16)
    arguments = (a, b, np.array([61], np.int32), np.zeros((64, 256), F32))
    return Case(two_masks, arguments, 3, a[:, :61].astype(F32) @ b[:61])


@triton.jit
def gathered_weights(A, ORDER, B, SCALES, OUT, size, n, a_stride, b_stride, scale_stride):
    m, lane = tl.arange(0, 64), tl.arange(0, 32)
    columns = tl.max_contiguous(tl.multiple_of(lane % size, 32), 32)
    total = tl.zeros((64, 32), tl.float32)
    a_at = A + m[:, None] * a_stride + lane[None, :]
    b_at = B + lane[:, None] + tl.load(ORDER + columns % 32)[None, :] * b_stride
    for start in range(0, n, 32):
        k = start + lane
        a = tl.load(a_at, mask=(k < n)[None, :], other=0.0)
        b = tl.load(b_at, mask=(k < n)[:, None], other=0)
        scales = tl.load(SCALES + (k // 128)[:, None] * scale_stride + columns, (k < n)[:, None], 0.0)
        total += tl.dot(a, ((b.to(tl.int32) - 8).to(tl.float32) * scales.to(tl.float32)).to(tl.float16))
        a_at += 32
        b_at += 32
    tl.store(OUT + m[:, None] + lane[None, :] * 64, total)


def spoiled_lane():
    """LLVM computes two layouts' indices of K in one vector, and an unused lane overflows into one."""
    random = np.random.default_rng(0)
    a, b = random.integers(-3, 4, (64, 96)).astype(F16), random.integers(0, 256, (32, 96), np.uint8)
    order, scales = random.permutation(32).astype(np.int32), random.integers(1, 3, 32).astype(F16)
    arguments = (a, order, b, scales, np.zeros((32, 64), F32), 32, 88, 96, 96, 32)
    want = (b[order, :88] - 8.0) * scales[:, None] @ a[:, :88].T
    return Case(gathered_weights, arguments, 4, want, options={"num_warps": 1, "num_stages": 1})


@triton.jit
def shifted_shorts(X, OUT, EVERY: tl.constexpr):
    at = tl.arange(0, 256)
    shifted = tl.load(X + at) + tl.full((256,), 1234, tl.int16)
    tl.store(OUT + at, (shifted > 0).to(tl.int16), mask=at % EVERY == 0)


def half_stored(every=2):
    """Stock is wrong: LLVM adds in pairs, and only ptxas sees that each pair's second is never stored."""
    x = np.arange(-2048, 2048, 16, dtype=np.int16)
    want = (x + 1234 > 0) & (np.arange(256) % every == 0)
    return Case(shifted_shorts, (x, np.zeros_like(x), every), 1, want, options={"num_warps": 1})


CASES = {
    "sum_of_maxima": partial(statistic, True),
    "minus_sums": partial(statistic, False),
    "recurrence": recurring,
    **{
        make.__name__: make
        for make in (
            read_back, shallow_int4, unset_descriptor, negative_remainder, odd_bias, guarded_hint, loop_nest,
            hinted_arange, sum_used_twice, overstated_hints, lost_mma, high_word, spoiled_lane,
        )
    },
}  # fmt: skip
