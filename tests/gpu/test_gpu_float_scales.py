"""Scaled dots whose scales are floats, which stock Triton 3.6 cannot compile, on a real card."""

import pytest
import triton
import triton.language as tl

import egg_triton

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
SIZE = 2048
FP4 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


@triton.jit
def matmul(
    A, SA, B, SB, C, SIZE: tl.constexpr, FORMAT: tl.constexpr, GROUP: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    PACK: tl.constexpr = 2 if FORMAT == "e2m1" else 1
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, SIZE, BK):
        k, groups = start // PACK + tl.arange(0, BK // PACK), start // GROUP + tl.arange(0, BK // GROUP)
        a = tl.load(A + rows[:, None] * (SIZE // PACK) + k[None, :])
        b = tl.load(B + columns[None, :] * (SIZE // PACK) + k[:, None])
        sa = tl.load(SA + rows[:, None] * (SIZE // GROUP) + groups[None, :])
        sb = tl.load(SB + columns[:, None] * (SIZE // GROUP) + groups[None, :])
        total = tl.dot_scaled(a, sa, FORMAT, b, sb, FORMAT, total)
    tl.store(C + rows[:, None] * SIZE + columns[None, :], total)


def operand(form, scale_type, group):
    """The stored values, their scales, and the scaled values as the lowering holds them: in bf16."""
    if form == "e2m1":
        stored = torch.randint(256, (SIZE, SIZE // 2), device="cuda", dtype=torch.uint8)
        table = torch.tensor([*FP4, *(-each for each in FP4)], device="cuda")
        values = table[torch.stack([stored & 15, stored >> 4], -1).flatten(1).long()]
    else:
        stored = torch.randn(SIZE, SIZE, device="cuda").to(torch.float8_e4m3fn)
        values = stored.float()
    scales = (torch.rand(SIZE, SIZE // group, device="cuda") + 0.25).to(scale_type)
    return stored, scales, (values * scales.float().repeat_interleave(group, 1)).bfloat16().double()


@pytest.mark.parametrize(("tile", "warps"), [((128, 128, 64), 8), ((64, 128, 128), 4), ((32, 64, 64), 4)])
@pytest.mark.parametrize(
    ("form", "scale_type", "group"),
    [
        ("e4m3", "float32", 32),
        ("e2m1", "float32", 32),
        ("e2m1", "float16", 32),
        ("e2m1", "float8_e4m3fn", 16),
    ],
)
def test_float_scales_give_the_right_values_on_every_run(form, scale_type, group, tile, warps):
    torch.manual_seed(0)
    (a, sa, x), (b, sb, y) = (operand(form, getattr(torch, scale_type), group) for _ in "ab")
    exact, bound = x @ y.T, 2e-5 * (x.abs() @ y.abs().T)
    with egg_triton.enable(strict=True, tuning="none"):
        for _ in range(5):
            c = torch.empty(SIZE, SIZE, device="cuda")
            matmul[SIZE // tile[0], SIZE // tile[1]](
                a, sa, b, sb, c, SIZE, form, group, *tile, num_warps=warps
            )
            assert ((c - exact).abs() <= bound).all()
