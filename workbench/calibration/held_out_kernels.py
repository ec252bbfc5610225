"""The kernels that a fit is judged by. None of their timings enters it."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

import triton
import triton.language as tl

from egg_triton.workbench.calibration.fitted_kernels import tile_of


@triton.jit
def words_along_k(A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Eight weights to a word along K, in rows along N, with a zero point for each group."""
    rows, columns = tile_of(M, N, BM, BN)
    depth = tl.arange(0, BK)
    a_at = A + rows[:, None] * K + depth[None, :]
    b_at = B + (depth[:, None] >> 3) * N + columns[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(K // BK):
        group = k * BK // 128 * N + columns[None, :]
        weights = (tl.load(b_at) >> ((depth[:, None] & 7) << 2)) & 15
        zero = tl.load(SA + group).to(tl.int32) & 15
        total += tl.dot(tl.load(a_at), (weights - zero).to(tl.float16) * tl.load(SB + group))
        a_at += BK
        b_at += BK // 8 * N
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def gated(A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Two products of one lhs with byte weights, of which the first gates the second."""
    rows, columns = tile_of(M, N, BM, BN)
    gate, up = tl.zeros((BM, BN), tl.float32), tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        depth = k + tl.arange(0, BK)
        a = tl.load(A + rows[:, None] * K + depth[None, :])
        at = B + columns[:, None] * K + depth[None, :]
        gate = tl.dot(a, tl.load(at).to(a.dtype).T, gate)
        up = tl.dot(a, tl.load(at + N * K).to(a.dtype).T, up)
    tl.store(C + rows[:, None] * N + columns[None, :], tl.sigmoid(gate * 1e-4) * up)


@triton.jit
def gradient(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr
):
    """Aᵀ·B, so that neither operand lies along K."""
    rows, columns = tile_of(M, N, BM, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        depth = (k + tl.arange(0, BK))[:, None]
        a, b = tl.load(A + depth * M + rows[None, :]), tl.load(B + depth * N + columns[None, :])
        total += tl.dot(a.T, b, input_precision=PRECISION)
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def block_scaled(A, SA, B, SB, C, M, N, K, GROUP, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """fp8 operands whose product is scaled on every trip, by groups whose size is an argument."""
    rows, columns = tile_of(M, N, BM, BN)
    depth = tl.arange(0, BK)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        a = tl.load(A + rows[:, None] * K + k + depth[None, :], depth[None, :] < K - k, 0.0)
        b = tl.load(B + columns[None, :] * K + k + depth[:, None], depth[:, None] < K - k, 0.0)
        sa = tl.load(SA + rows * (K // 128) + k // GROUP)
        sb = tl.load(SB + columns // GROUP * (K // 128) + k // GROUP)
        total += tl.dot(a, b) * sa[:, None] * sb[None, :]
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def masked_mxfp4(A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """mxfp4 weights as a library writes them: masks, a transposed load, and a sum outside the dot."""
    rows, columns = tile_of(M, N, BM, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        depth, packed = k * BK + tl.arange(0, BK), k * (BK // 2) + tl.arange(0, BK // 2)
        groups = k * (BK // 32) + tl.arange(0, BK // 32)
        a = tl.load(A + rows[:, None] * K + depth[None, :], rows[:, None] < M, 0.0)
        b = tl.load(B + columns[:, None] * K + packed[None, :], columns[:, None] < N, 0)
        scales = tl.load(SB + columns[:, None] * N + groups[None, :])
        total += tl.dot_scaled(a, None, "bf16", b.T, scales, "e2m1")
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit
def recurrence(
    A, SA, B, SB, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr
):
    """Linear attention by chunks of BN rows: a state of BK by BK, which each chunk reads and adds to."""
    depth = tl.arange(0, BK)
    state = tl.zeros((BK, BK), tl.float32)
    for n in range(0, BM, BN):
        at = (tl.program_id(0) * BM + n + tl.arange(0, BN))[:, None] * BK + depth[None, :]
        keys, values = tl.load(A + at).to(tl.float32), tl.load(B + at).to(tl.float32)
        read = tl.dot(keys, state, input_precision=PRECISION)
        tl.store(C + at, read)
        state = tl.dot(keys.T, (values - read) * 0.002, state * 0.9, input_precision=PRECISION)
