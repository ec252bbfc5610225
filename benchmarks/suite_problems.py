"""The suite's problems: for each, a kernel, its operands, the tiles to try, and the exact answer."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import kernels
import suite_kernels

SIZE = 4096


@dataclass(frozen=True)
class Operands:
    kernel: object
    arguments: tuple
    output: torch.Tensor
    grid: Callable
    """From BM and BN."""
    exact: Callable
    limit: Callable | None = None
    """What cuBLAS does for the same products on the same tensor cores."""


@dataclass(frozen=True)
class Problem:
    make: Callable[[], Operands]
    tiles: list
    """Each is BM, BN, BK, warps and stages. BK is None for a kernel that has none."""
    constants: dict
    control: bool = False


def randn(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda").to(dtype)


def microscaled(rows, depth, form):
    """The stored operand, its scales, and a function for the numbers that they stand for."""
    scales = torch.randint(123, 131, (rows, depth // 32), device="cuda", dtype=torch.uint8)

    def scaled(values):
        return values.double() * (2.0 ** (scales.double() - 127)).repeat_interleave(32, 1)

    if form == "bf16":
        data = randn(rows, depth, dtype=torch.bfloat16)
        return data, scales, data.double
    if form == "e4m3":
        data = randn(rows, depth, dtype=torch.float8_e4m3fn)
        return data.view(torch.uint8), scales, lambda: scaled(data)
    data = torch.randint(256, (rows, depth // 2), device="cuda", dtype=torch.uint8)
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device="cuda")
    table = torch.cat([magnitudes, -magnitudes])
    return data, scales, lambda: scaled(table[torch.stack([data & 15, data >> 4], -1).flatten(1).long()])


def cublas(m, n, k, dtype, products=1):
    torch.backends.cuda.matmul.allow_tf32 = True
    a, b = randn(m, k, dtype=dtype), randn(n, k, dtype=dtype)
    return lambda: [a @ b.T for _ in range(products)]


def scaled_dot(a_form, b_form):
    (a, sa, a_values), (b, sb, b_values) = (microscaled(SIZE, SIZE, form) for form in (a_form, b_form))
    c = randn(SIZE, SIZE, dtype=torch.bfloat16)
    return Operands(
        kernels.matmul_mx, (a, sa, b, sb, c, SIZE, SIZE, a.stride(0), b.stride(0), SIZE // 32), c,
        lambda bm, bn: (SIZE // bm, SIZE // bn), lambda: a_values() @ b_values().T,
        cublas(SIZE, SIZE, SIZE, torch.bfloat16),
    )  # fmt: skip


def weights(m, n=8192):
    a, (b, sb, b_values) = randn(m, n, dtype=torch.bfloat16), microscaled(n, n, "e2m1")
    c = randn(m, n, dtype=torch.bfloat16)
    return Operands(
        suite_kernels.matmul_mx_weights, (a, b, sb, c, n, n, n, n // 2, n // 32), c,
        lambda bm, bn: (m // bm, n // bn), lambda: a.double() @ b_values().T, cublas(m, n, n, torch.bfloat16),
    )  # fmt: skip


def matmul(kernel, dtype, k_major=False, persistent=False):
    a, b, c = (randn(SIZE, SIZE, dtype=dtype) for _ in range(3))
    processors = torch.cuda.get_device_properties(0).multi_processor_count
    return Operands(
        kernel, (a, b, c, *[SIZE] * 6), c,
        lambda bm, bn: (processors if persistent else (SIZE // bm) * (SIZE // bn),),
        lambda: a.double() @ (b.T if k_major else b).double(),
        cublas(SIZE, SIZE, SIZE, dtype, 3 if dtype == torch.float32 else 1),
    )  # fmt: skip


HEADS, LENGTH, WIDTH = 32, 2048, 64


def attention_forward():
    q, k, v, out = (randn(HEADS, LENGTH, WIDTH) for _ in range(4))
    return Operands(
        kernels.attention_fwd_f32, (q, k, v, out, randn(HEADS, LENGTH), WIDTH**-0.5, LENGTH), out,
        lambda bm, bn: (LENGTH // bm, HEADS),
        lambda: (q.double() @ k.double().mT * WIDTH**-0.5).softmax(-1) @ v.double(),
    )  # fmt: skip


def attention_backward():
    q, k, v, do, dk, dv = (randn(HEADS, LENGTH, WIDTH, dtype=torch.float16) for _ in range(6))
    scores = q.float() @ k.float().mT * WIDTH**-0.5
    lse = scores.logsumexp(-1) * 1.44269504
    return Operands(
        kernels.attention_bwd_dkdv, (q, k, v, do, dk, dv, lse, randn(HEADS, LENGTH), WIDTH**-0.5, LENGTH), dv,
        lambda bm, bn: (LENGTH // bn, HEADS), lambda: scores.double().softmax(-1).mT @ do.double(),
    )  # fmt: skip


def layer_norm(rows=16384):
    x, y = (randn(rows, SIZE, dtype=torch.float16) for _ in range(2))
    gain, bias = (randn(SIZE, dtype=torch.float16) for _ in range(2))
    return Operands(
        kernels.layer_norm, (x, gain, bias, y, randn(rows), randn(rows), SIZE, SIZE, 1e-5), y,
        lambda bm, bn: (rows,),
        lambda: torch.nn.functional.layer_norm(x.double(), (SIZE,), gain.double(), bias.double()),
    )  # fmt: skip


SCALED = [
    (128, 256, 128, 8, 3), (128, 256, 64, 8, 3), (128, 256, 256, 8, 2), (256, 128, 128, 8, 3),
    (256, 128, 64, 8, 3), (128, 128, 128, 8, 3), (128, 128, 256, 8, 3), (128, 128, 128, 4, 3),
    (128, 128, 64, 4, 3), (128, 64, 128, 4, 3), (64, 128, 128, 4, 3), (64, 256, 128, 4, 2),
    (256, 64, 128, 8, 2), (256, 128, 128, 16, 3), (256, 128, 256, 16, 2),
]  # fmt: skip
DECODING = [
    (16, 64, 256, 4, 3), (16, 64, 512, 4, 3), (16, 64, 256, 4, 5), (16, 64, 128, 4, 5), (16, 32, 256, 2, 4),
    (16, 32, 512, 4, 3), (16, 32, 256, 4, 4), (16, 16, 512, 1, 3), (16, 128, 256, 8, 4), (16, 64, 512, 8, 3),
]  # fmt: skip
F32 = [
    (128, 128, 32, 8, 3), (128, 128, 64, 8, 2), (128, 128, 32, 8, 4), (128, 64, 32, 4, 3),
    (128, 64, 32, 8, 3), (128, 64, 64, 8, 3), (64, 64, 32, 4, 3), (64, 64, 64, 4, 3), (64, 128, 32, 4, 3),
    (128, 64, 64, 4, 2), (64, 128, 64, 8, 3), (256, 64, 32, 8, 3), (64, 256, 32, 8, 3),
    (64, 128, 64, 4, 2), (128, 256, 32, 8, 3),
]  # fmt: skip
F16 = [
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
    (256, 128, 64, 8, 4),
    (128, 128, 64, 4, 4),
    (128, 128, 128, 8, 3),
]
FORWARD = [
    (128, 64, None, 8, 2), (128, 64, None, 8, 3), (128, 32, None, 8, 3), (128, 32, None, 4, 2),
    (64, 64, None, 4, 2), (64, 32, None, 4, 2), (64, 32, None, 4, 3), (128, 128, None, 8, 1),
    (64, 64, None, 4, 1), (256, 32, None, 8, 2),
]  # fmt: skip
BACKWARD = [(32, 128, None, 4, 3), (64, 128, None, 8, 3), (64, 64, None, 4, 3)]
_TF32X3 = {"GROUP": 8, "PRECISION": "tf32x3"}
_NAMES = {"e2m1": "mxfp4", "e4m3": "mxfp8", "bf16": "bf16"}

PROBLEMS = {
    **{
        f"{_NAMES[a]} x {_NAMES[b]}": Problem(
            partial(scaled_dot, a, b), SCALED, {"A_FMT": a, "B_FMT": b, "FAST": False}
        )
        for a, b in (("e2m1", "bf16"), ("e4m3", "e4m3"), ("e2m1", "e2m1"))
    },
    **{
        f"bf16 x mxfp4, M = {m}": Problem(partial(weights, m), DECODING if m == 16 else SCALED, {})
        for m in (16, 256, 4096)
    },
    "tf32x3, B row-major": Problem(partial(matmul, kernels.matmul_f32, torch.float32), F32, _TF32X3),
    "tf32x3, B K-major": Problem(
        partial(matmul, suite_kernels.matmul_f32_k_major, torch.float32, k_major=True), F32, _TF32X3
    ),
    "tf32x3 attention": Problem(attention_forward, FORWARD, {"D": WIDTH, "PRECISION": "tf32x3"}),
    **{
        f"persistent, cleared {when}": Problem(
            partial(matmul, kernels.matmul_persistent, torch.float16, persistent=True),
            F16, {"GROUP": 8, "RESET_FIRST": when == "before"},
        )
        for when in ("before", "after")
    },
    "f16 matmul": Problem(partial(matmul, kernels.matmul_f16, torch.float16), F16, {"GROUP": 8}, True),
    "attention backward": Problem(attention_backward, BACKWARD, {"D": WIDTH}, True),
    "layer norm": Problem(layer_norm, [(None, None, None, w, 3) for w in (4, 8)], {"BLOCK": SIZE}, True),
}  # fmt: skip
