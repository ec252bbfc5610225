"""The kernels whose timings the prices are fitted to.

Each takes two operands, their scales and a result, then the sizes, then its tile.
"""
# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

import triton
import triton.language as tl


@triton.jit
def tile_of(M, N, BM: tl.constexpr, BN: tl.constexpr):
    """The rows and columns of this program, in an order that keeps neighbours in the L2 cache."""
    down, across = M // BM, N // BN
    i, j = tl.swizzle2d(tl.program_id(0) // across, tl.program_id(0) % across, down, across, 8)
    return i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN)


@triton.jit
def plain(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
    PRECISION: tl.constexpr, BY_ROWS: tl.constexpr,
):  # fmt: skip
    """A 16-bit lhs beside an f32 rhs is cast up."""
    rows, columns = tile_of(M, N, BM, BN)
    depth = tl.arange(0, BK)
    a_at = A + rows[:, None] * K + depth[None, :]
    b_at = B + (depth[:, None] * N + columns[None, :] if BY_ROWS else depth[:, None] + columns[None, :] * K)
    total = tl.zeros((BM, BN), tl.int32 if B.dtype.element_ty == tl.int8 else tl.float32)
    for k in range(0, K, BK):
        a = tl.load(a_at, depth[None, :] < K - k, 0.0)
        b = tl.load(b_at, depth[:, None] < K - k, 0.0)
        total = tl.dot(a.to(b.dtype), b, total, input_precision=PRECISION, out_dtype=total.dtype)
        a_at += BK
        b_at += BK * N if BY_ROWS else BK
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def microscaled(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
    FA: tl.constexpr, FB: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    PA: tl.constexpr = 2 if FA == "e2m1" else 1
    PB: tl.constexpr = 2 if FB == "e2m1" else 1
    rows, columns = tile_of(M, N, BM, BN)
    groups = tl.arange(0, BK // 32)
    a_at = A + rows[:, None] * (DEPTH // PA) + tl.arange(0, BK // PA)[None, :]
    b_at = B + tl.arange(0, BK // PB)[:, None] + columns[None, :] * (DEPTH // PB)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, DEPTH, BK):
        sa, sb = None, None
        if FA != "bf16":
            sa = tl.load(SA + rows[:, None] * (DEPTH // 32) + k // 32 + groups[None, :])
        if FB != "bf16":
            sb = tl.load(SB + columns[:, None] * (DEPTH // 32) + k // 32 + groups[None, :])
        total = tl.dot_scaled(tl.load(a_at), sa, FA, tl.load(b_at), sb, FB, total)
        a_at += BK // PA
        b_at += BK // PB
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def nibbles_along_k(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, DEPTH: tl.constexpr
):
    """Two weights to a byte, found by dividing the index."""
    rows, columns = tile_of(M, N, BM, BN)
    depth = tl.arange(0, BK)
    a_at = A + rows[:, None] * DEPTH + depth[None, :]
    b_at = B + depth[:, None] // 2 + columns[None, :] * (DEPTH // 2)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(DEPTH // BK):
        a = tl.load(a_at)
        weights = (tl.load(b_at) >> (depth[:, None] % 2 * 4)) & 15
        scales = tl.load(SB + columns[None, :] * (DEPTH // 128) + (k * BK + depth[:, None]) // 128)
        total = tl.dot(a, ((weights.to(tl.float32) - 8) * scales.to(tl.float32)).to(a.dtype), total)
        a_at += BK
        b_at += BK // 2
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def nibbles_along_n(A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Eight weights to a word, spread by interleaving, with one row of scales a trip."""
    rows, columns = tile_of(M, N, BM, BN)
    packed = tl.min(columns) // 8 + tl.arange(0, BN // 8)
    packed = tl.max_contiguous(tl.multiple_of(packed, BN // 8), BN // 8)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        depth = k * BK + tl.arange(0, BK)
        a = tl.load(A + rows[:, None] * K + depth[None, :], depth[None, :] < K, 0.0)
        b = tl.load(B + depth[:, None] * (N // 16 * 2) + packed[None, :], depth[:, None] < K, 0)
        for _ in tl.static_range(3):
            b = tl.interleave(b, b)
        weights = (b >> (tl.arange(0, BN) % 8 * 4)[None, :]) & 15
        scales = tl.load(SB + k * BK // 128 * N + columns)
        total = tl.dot(a, (weights - 8).to(a.dtype) * scales[None, :], total)
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def byte_weights(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, BY_ROWS: tl.constexpr
):
    rows, columns = tile_of(M, N, BM, BN)
    depth = tl.arange(0, BK)
    a_at = A + rows[:, None] * K + depth[None, :]
    b_at = B + (depth[:, None] * N + columns[None, :] if BY_ROWS else depth[:, None] + columns[None, :] * K)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        a = tl.load(a_at, depth[None, :] < K - k, 0.0)
        total = tl.dot(a, tl.load(b_at, depth[:, None] < K - k, 0).to(a.dtype), total)
        a_at += BK
        b_at += BK * N if BY_ROWS else BK
    tl.store(C + rows[:, None] * N + columns[None, :], total * tl.load(SB + columns)[None, :])


@triton.jit
def attention(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
    PRECISION: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    """Heads of N rows, BK wide. B holds the keys, and A the queries and the values."""
    head, first = tl.program_id(0) * BM // N * N, tl.program_id(0) * BM % N
    rows, depth = first + tl.arange(0, BM), tl.arange(0, BK)
    q = tl.load(A + (head + rows)[:, None] * BK + depth[None, :])
    peak, weight = tl.full((BM,), -1e9, tl.float32), tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, BK), tl.float32)
    for n in range(0, first + BM if CAUSAL else N, BN):
        keys = n + tl.arange(0, BN)
        at = (head + keys)[:, None] * BK + depth[None, :]
        score = tl.dot(q, tl.trans(tl.load(B + at)), input_precision=PRECISION) * 0.1
        if CAUSAL:
            score = tl.where(rows[:, None] >= keys[None, :], score, -1e9)
        top = tl.maximum(peak, tl.max(score, 1))
        share, fade = tl.exp2(score - top[:, None]), tl.exp2(peak - top)
        peak, weight = top, weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(q.dtype), tl.load(A + at), total * fade[:, None], input_precision=PRECISION)
    tl.store(C + (head + rows)[:, None] * BK + depth[None, :], total / weight[:, None])


@triton.jit
def powers(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr
):
    """A series of one small square matrix: each dot waits for the one before, and there is no loop."""
    at = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * BK + tl.arange(0, BK)[None, :]
    power = tl.load(A + at) * (0.5 / BM)
    total = tl.load(B + at)
    for _ in tl.static_range(3):
        total = tl.dot(total, power, total, input_precision=PRECISION)
        power = tl.dot(power, power, input_precision=PRECISION)
    tl.store(C + at, total + power)


@triton.jit
def clearing(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FIRST: tl.constexpr
):
    """One loop over four tiles, which clears its accumulator between them."""
    steps = K // BK
    total = tl.zeros((BM, BN), tl.float32)
    for at in range(4 * steps):
        tile, step = tl.program_id(0) * 4 + at // steps, at % steps
        i, j = tl.swizzle2d(tile // (N // BN), tile % (N // BN), M // BM, N // BN, 8)
        rows, columns = i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN)
        depth = step * BK + tl.arange(0, BK)
        a = tl.load(A + rows[:, None] * K + depth[None, :])
        b = tl.load(B + depth[:, None] * N + columns[None, :])
        if FIRST and step == 0:
            total = tl.zeros((BM, BN), tl.float32)
        total = tl.dot(a, b, total)
        if step == steps - 1:
            tl.store(C + rows[:, None] * N + columns[None, :], total)
            if not FIRST:
                total = tl.zeros((BM, BN), tl.float32)
