"""The two layouts of operands that `examples/kernels.py` cannot take, written as its kernels are."""

import triton
import triton.language as tl
from kernels import grouped_tile


@triton.jit
def matmul_f32_k_major(
    A, B, C, M, N, K, lda, ldb, ldc,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """`matmul_f32`, with B stored as [N, K]."""
    ti, tj = grouped_tile(tl.program_id(0), M, N, BM, BN, GROUP)
    rows = ti * BM + tl.arange(0, BM)
    cols = tj * BN + tl.arange(0, BN)
    ks = tl.arange(0, BK)
    pa = A + rows[:, None] * lda + ks[None, :]
    pb = B + ks[:, None] + cols[None, :] * ldb
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        live = k0 + ks < K
        a = tl.load(pa, mask=(rows[:, None] < M) & live[None, :], other=0.0)
        b = tl.load(pb, mask=live[:, None] & (cols[None, :] < N), other=0.0)
        acc = tl.dot(a, b, acc, input_precision=PRECISION)
        pa += BK
        pb += BK
    tl.store(C + rows[:, None] * ldc + cols[None, :], acc, mask=(rows[:, None] < M) & (cols[None, :] < N))


@triton.jit
def matmul_mx_weights(A, B, SB, C, N, K, lda, ldb, lds, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """`matmul_mx`, with unscaled bf16 activations on the left and mxfp4 weights on the right."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    groups = tl.arange(0, BK // 32)
    pa = A + rows[:, None] * lda + tl.arange(0, BK)[None, :]
    pb = B + tl.arange(0, BK // 2)[:, None] + cols[None, :] * ldb
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        sb = tl.load(SB + cols[:, None] * lds + (k0 // 32 + groups)[None, :])
        acc = tl.dot_scaled(tl.load(pa), None, "bf16", tl.load(pb), sb, "e2m1", acc)
        pa += BK
        pb += BK // 2
    tl.store(C + rows[:, None] * N + cols[None, :], acc.to(tl.bfloat16))
