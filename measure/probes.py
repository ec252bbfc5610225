"""The kernels that `calibrate` times, and the problems and tiles that it times them on."""

from dataclasses import dataclass, replace
from typing import Any

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def _product(
    A: tl.tensor,
    SA: tl.tensor,
    B: tl.tensor,
    SB: tl.tensor,
    C: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    FA: tl.constexpr,
    FB: tl.constexpr,
    B_BY_ROWS: tl.constexpr,
) -> None:
    PA: tl.constexpr = 2 if FA == "e2m1" else 1
    PB: tl.constexpr = 2 if FB == "e2m1" else 1
    j, i = tl.program_id(0) // (M // BM), tl.program_id(0) % (M // BM)
    if FA == "f32":
        j, i = tl.swizzle2d(j, i, N // BN, M // BM, 8)
    rows, columns, groups = i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN), tl.arange(0, BK // 32)
    a_at = A + rows[:, None] * (K // PA) + tl.arange(0, BK // PA)[None, :]
    if B_BY_ROWS:
        b_at = B + tl.arange(0, BK)[:, None] * N + columns[None, :]
    else:
        b_at = B + tl.arange(0, BK // PB)[:, None] + columns[None, :] * (K // PB)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        a, b = tl.load(a_at), tl.load(b_at)
        if FA == "f32":
            total = tl.dot(a, b, total, input_precision="tf32x3")
        else:
            sa, sb = None, None
            if FA != "bf16":
                sa = tl.load(SA + rows[:, None] * (K // 32) + k // 32 + groups[None, :])
            if FB != "bf16":
                sb = tl.load(SB + columns[:, None] * (K // 32) + k // 32 + groups[None, :])
            total = tl.dot_scaled(a, sa, FA, b, sb, FB, total)
        a_at += BK // PA
        b_at += BK * N if B_BY_ROWS else BK // PB
    tl.store(C + rows[:, None] * N + columns[None, :], total)


@triton.jit  # type: ignore[untyped-decorator]
def _chained(
    A: tl.tensor,
    SA: tl.tensor,
    B: tl.tensor,
    SB: tl.tensor,
    C: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    """Two dots, the second reading the first through a row reduction, as attention does. K is BK."""
    rows, depth = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, BK)
    a = tl.load(A + rows[:, None] * BK + depth[None, :]) * 0.1
    total = tl.zeros((BM, BK), tl.float32)
    for n in range(0, N, BN):
        at = (n + tl.arange(0, BN))[:, None] * BK + depth[None, :]
        score = tl.dot(a, tl.trans(tl.load(B + at)), input_precision="tf32x3")
        peak = tl.max(score, 1)[:, None]
        weights = tl.exp2(score - peak)
        kept = tl.exp2(-tl.sum(weights, 1))[:, None]
        total = tl.dot(weights, tl.load(A + at), total * kept, input_precision="tf32x3")
    tl.store(C + rows[:, None] * BK + depth[None, :], total)


@triton.jit  # type: ignore[untyped-decorator]
def _clearing(
    A: tl.tensor,
    SA: tl.tensor,
    B: tl.tensor,
    SB: tl.tensor,
    C: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    FIRST: tl.constexpr,
) -> None:
    """One loop over four tiles, which clears its accumulator between them."""
    steps: tl.constexpr = K // BK
    total = tl.zeros((BM, BN), tl.float32)
    for at in range(4 * steps):
        tile, step = tl.program_id(0) * 4 + at // steps, at % steps
        i, j = tl.swizzle2d(tile // (N // BN), tile % (N // BN), M // BM, N // BN, 8)
        rows, columns, depth = (
            i * BM + tl.arange(0, BM),
            j * BN + tl.arange(0, BN),
            step * BK + tl.arange(0, BK),
        )
        a = tl.load(A + rows[:, None] * K + depth[None, :])
        b = tl.load(B + depth[:, None] * N + columns[None, :])
        if FIRST and step == 0:
            total = tl.zeros((BM, BN), tl.float32)
        total = tl.dot(a, b, total)
        if step == steps - 1:
            tl.store(C + rows[:, None] * N + columns[None, :], total)
            if not FIRST:
                total = tl.zeros((BM, BN), tl.float32)


_KERNELS = {"product": _product, "chained": _chained, "clearing": _clearing}
_POINTERS = {"f32": "*fp32", "bf16": "*bf16", "e2m1": "*u8", "e4m3": "*u8"}


@dataclass(frozen=True)
class Probe:
    kernel: str
    formats: tuple[str, str]
    shape: tuple[int, int, int]
    tile: tuple[int, int, int, int] = (0, 0, 0, 0)
    """BM, BN, BK and the warps."""
    switch: bool = False
    """B is stored by rows, or the accumulator is cleared before the dot."""
    max_error: float | None = None
    held_out: bool = False

    @property
    def programs(self) -> int:
        down, across = self.shape[0] // self.tile[0], self.shape[1] // self.tile[1]
        return {"product": down * across, "chained": down, "clearing": down * across // 4}[self.kernel]

    def source(self) -> Any:
        kernel = _KERNELS[self.kernel]
        a, b = (_POINTERS[each] for each in self.formats)
        values = (
            *self.shape,
            *self.tile[:3],
            *(self.formats if self.kernel == "product" else ()),
            self.switch,
        )
        constants = dict(zip(kernel.arg_names[5:], values, strict=False))
        signature = dict(
            zip(kernel.arg_names, (a, "*u8", b, "*u8", "*fp32" if a == "*fp32" else "*bf16"), strict=False)
        )
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(5)}
        return triton.compiler.ASTSource(
            kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
        )

    def arguments(self) -> list[Any]:
        """Random operands on the GPU, and last the output."""
        import torch

        m, n, k = self.shape
        torch.manual_seed(0)

        def operand(count: int, form: str) -> list[Any]:
            numbers = torch.randn(count * k, device="cuda")
            data = {
                "f32": lambda: numbers,
                "bf16": numbers.bfloat16,
                "e4m3": lambda: numbers.to(torch.float8_e4m3fn).view(torch.uint8),
                "e2m1": lambda: torch.randint(256, (count * k // 2,), device="cuda", dtype=torch.uint8),
            }[form]()
            return [data, torch.randint(124, 130, (count * k // 32,), device="cuda", dtype=torch.uint8)]

        output = torch.zeros(m * (k if self.kernel == "chained" else n), device="cuda")
        output = output if self.formats[0] == "f32" else output.bfloat16()
        return [*operand(m, self.formats[0]), *operand(n, self.formats[1]), output]


type Tiles = list[tuple[int, int, int, int]]

# For each kind of problem, the tiles to fit to, and those to judge the fit by.
_F32: tuple[Tiles, Tiles] = (
    [(128, 128, 32, 8), (64, 64, 32, 4), (128, 64, 32, 4), (256, 64, 32, 8), (64, 128, 32, 4),
     (128, 64, 64, 8)],
    [(64, 64, 64, 4), (64, 128, 64, 8), (128, 32, 64, 4)],
)  # fmt: skip
_SCALED: tuple[Tiles, Tiles] = (
    [(128, 256, 128, 8), (128, 128, 128, 4), (256, 128, 128, 8), (128, 64, 128, 4), (128, 128, 256, 8)],
    [(64, 128, 128, 4), (128, 128, 64, 4), (256, 64, 128, 8)],
)
_SHORT: tuple[Tiles, Tiles] = (
    [(16, 64, 256, 4), (16, 32, 256, 2), (16, 32, 512, 4), (16, 16, 512, 1)],
    [(32, 64, 256, 4), (32, 32, 256, 4)],
)
_CHAINED: tuple[Tiles, Tiles] = (
    [(128, 64, 64, 8), (64, 32, 64, 4), (64, 64, 64, 4), (128, 32, 64, 4)],
    [(128, 32, 64, 8), (64, 64, 32, 4)],
)
_CLEARING: tuple[Tiles, Tiles] = ([(128, 128, 64, 4), (128, 256, 64, 8)], [(256, 128, 64, 8)])


def probes() -> list[Probe]:
    """Each problem at one shape to fit to, and at another shape, on other tiles, held out."""
    f32, bf16, fp4, fp8 = ("f32", "f32"), "bf16", "e2m1", "e4m3"
    cube, deep, other = (4096, 4096, 4096), (2048, 4096, 8192), (5120, 3072, 6144)
    problems = [
        *((Probe("product", f32, cube, switch=rows), other, _F32) for rows in (False, True)),
        (Probe("product", f32, cube, switch=True, max_error=1e-4), other, (_F32[0][:3], _F32[1][:1])),
        *((Probe("product", pair, cube), other, _SCALED) for pair in ((fp4, bf16), (fp8, fp8), (fp4, fp4))),
        *((Probe("product", pair, deep), other, _SCALED) for pair in ((bf16, fp4), (bf16, fp8))),
        (Probe("product", (bf16, fp4), (16, 8192, 8192)), (32, 12288, 4096), _SHORT),
        (Probe("chained", f32, (33792, 2048, 0)), (16896, 4096, 0), _CHAINED),
        *((Probe("clearing", (bf16, bf16), (8448, 4096, 2048), switch=first), (8448, 2048, 4096), _CLEARING)
          for first in (False, True)),
    ]  # fmt: skip
    return [
        replace(probe, shape=(m, n, k or tile[2]), tile=tile, held_out=held_out)
        for held_out in (False, True)
        for probe, other_shape, tiles in problems
        for m, n, k in [other_shape if held_out else probe.shape]
        for tile in tiles[held_out]
    ]
