"""The lowerings on a real card, with the values that they get wrong most easily."""

import pytest
import triton
import triton.language as tl

import egg_triton

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
N = 128


@triton.jit
def f32_dot(A, B, C, N: tl.constexpr):
    i, k = tl.arange(0, N), tl.arange(0, 32)
    total = tl.zeros((N, N), tl.float32)
    for start in range(0, N, 32):
        a = tl.load(A + i[:, None] * N + start + k[None, :])
        b = tl.load(B + (start + k[:, None]) * N + i[None, :])
        total = tl.dot(a, b, total, input_precision="tf32x3")
    tl.store(C + i[:, None] * N + i[None, :], total)


@triton.jit
def scaled_dot(A, SA, B, SB, C, rows, FA: tl.constexpr, FB: tl.constexpr, N: tl.constexpr):
    KA: tl.constexpr = N // 2 if FA == "e2m1" else N
    KB: tl.constexpr = N // 2 if FB == "e2m1" else N
    i, groups = tl.arange(0, N), tl.arange(0, N // 32)
    a = tl.load(A + i[:, None] * KA + tl.arange(0, KA)[None, :])
    b = tl.load(B + tl.arange(0, KB)[:, None] + i[None, :] * KB)
    sa = tl.load(SA + i[:, None] * (N // 32) + groups[None, :], mask=i[:, None] < rows, other=127)
    sb = tl.load(SB + i[:, None] * (N // 32) + groups[None, :])
    tl.store(C + i[:, None] * N + i[None, :], tl.dot_scaled(a, sa, FA, b, sb, FB))


def assert_same(got, a, b, error):
    """Infinities and NaNs in the same places, and the rest within a part of the sum of magnitudes."""
    exact = (a[:, :, None] * b[None]).sum(1)
    finite = exact.float().isfinite()
    assert not finite.all()
    torch.testing.assert_close(got[~finite], exact.float()[~finite], equal_nan=True)
    assert ((got - exact).abs() <= error * (a.abs()[:, :, None] * b.abs()[None]).sum(1))[finite].all()


@pytest.mark.parametrize("force", ["", "tf32x3", "transpose-tf32x3", "reorder-tf32x3,round-by-integers"])
def test_tf32x3_keeps_infinities_nans_and_the_sign_of_an_overflow(force):
    torch.manual_seed(0)
    a, b, c = torch.randn(3, N, N, device="cuda")
    a[0, 5], a[1, 40], a[2, 3], b[70, 9] = float("inf"), float("nan"), -float("inf"), float("inf")
    a[3, 100], b[100, 4] = 1e30, 1e30
    with egg_triton.enable(force=force, strict=True, tuning="none"):
        assert f32_dot[1,](a, b, c, N, num_warps=8).metadata.egg_triton_rules
    assert_same(c, a.double(), b.double(), 1e-6)


def microscaled(form):
    """Bytes, scales that include 0 and 255, and a function from the scales to the values."""
    data = torch.randint(256, (N, N // 2 if form == "e2m1" else N), device="cuda", dtype=torch.uint8)
    if form == "e2m1":
        table = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device="cuda")
        values = torch.cat([table, -table])[torch.stack([data & 15, data >> 4], -1).flatten(1).long()]
    else:
        data[8:] &= 0xBF
        values = data.view(torch.float8_e4m3fn if form == "e4m3" else torch.float8_e5m2)
    scales = torch.randint(120, 135, (N, N // 32), device="cuda", dtype=torch.uint8)
    scales[9, 1], scales[10, 2] = 255, 0

    def scaled(scales):
        powers = torch.where(scales == 255, torch.nan, 2.0 ** (scales.double() - 127))
        return values.double() * powers.repeat_interleave(32, 1)

    return data, scales, scaled


@pytest.mark.parametrize(
    ("forms", "force"),
    [
        (("e2m1", "e2m1"), "permute-k,widen-scale-load"),
        (("e2m1", "e4m3"), "share-words"),
        (("e5m2", "e2m1"), "transpose-scaled-dot,permute-k"),
        (("e5m2", "e4m3"), "scaled-dot"),
        (("e4m3", "e5m2"), "e4m3-by-shifts"),
    ],
)
def test_scaled_dots_keep_special_values_and_masked_scales(forms, force):
    torch.manual_seed(0)
    (a, sa, a_values), (b, sb, b_values) = map(microscaled, forms)
    c = torch.empty(N, N, device="cuda")
    with egg_triton.enable(force=force, strict=True, tuning="none"):
        kernel = scaled_dot[1,](a, sa, b, sb, c, 100, *forms, N, num_warps=8)
    assert set(force.split(",")) - {"scaled-dot"} <= set(kernel.metadata.egg_triton_rules)
    sa[100:] = 127
    assert_same(c, a_values(sa), b_values(sb).T, 1e-5)
