"""Launch two of the example kernels, as a script for `egg-triton exec`, `compare` and `tune`. Needs a GPU."""

import sys

import torch
import triton
from kernels import layer_norm, matmul_f32

DEVICE = triton.runtime.driver.active.get_active_torch_device()


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, device=a.device)
    grid = (triton.cdiv(m, 64) * triton.cdiv(n, 64),)
    matmul_f32[grid](a, b, c, m, n, k, k, n, n, BM=64, BN=64, BK=32, GROUP=8, PRECISION="tf32x3")
    return c


def normalized(x):
    rows, n = x.shape
    y, mean, rstd = x.new_empty(rows, n, dtype=torch.float16), x.new_empty(rows), x.new_empty(rows)
    layer_norm[rows,](x, x.new_ones(n), x.new_zeros(n), y, mean, rstd, n, n, 1e-5, triton.next_power_of_2(n))
    return y


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 2048
    a, b = torch.randn(2, size, size, device=DEVICE)
    c, exact = matmul(a, b), a.double() @ b.double()
    normalized(c)
    print(f"relative error {(c - exact).norm() / exact.norm():.1e}")
