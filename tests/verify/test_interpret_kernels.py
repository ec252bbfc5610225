"""The interpreter against NumPy, on the IR of the example kernels at every stage that we have."""

import ml_dtypes
import numpy as np
import pytest
from corpus import KERNEL_IR
from numpy.testing import assert_allclose, assert_array_equal

from egg_triton import interpret

F16, F32, BF16 = np.float16, np.float32, ml_dtypes.bfloat16


def stages(*kernels):
    paths = sorted(path for path in KERNEL_IR.iterdir() if path.name.split(".")[0] in kernels)
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda dtype, *shape: rng.standard_normal(shape).astype(dtype)


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


@stages("matmul_tf32x3", "matmul_f16", "persistent_reset_after", "persistent_reset_before")
def test_matmul_with_ragged_edges(path, normal):
    m, n, k = 144, 80, 112
    dtype, programs = (F32, 6) if "tf32x3" in path.name else (F16, 1 if "persistent" in path.name else 2)
    a, b, c = normal(dtype, m, k), normal(dtype, k, n), np.zeros((m, n), dtype)
    interpret(path.read_text(), [a, b, c, m, n, k, k, n, n], grid=(programs,))
    assert_allclose(c, np.matmul(*wide(a, b)), rtol=np.finfo(dtype).eps, atol=1e-5)


@stages("attention_fwd_tf32x3")
def test_attention_forward(path, normal):
    q, k, v, out = (normal(F32, 2, 80, 64) for _ in range(4))
    lse = np.zeros((2, 80), F32)
    interpret(path.read_text(), [q, k, v, out, lse, 0.125, 80], grid=(2, 2))
    weights = np.exp(np.einsum("hqd,hkd->hqk", *wide(q, k)) * 0.125)
    assert_allclose(out, weights @ v / weights.sum(-1, keepdims=True), atol=1e-6)
    assert_allclose(lse, np.log2(weights.sum(-1)), rtol=1e-6)


@stages("attention_bwd")
def test_attention_backward(path, normal):
    q, k, v, do, dk, dv = (normal(F16, 128, 64) for _ in range(6))
    weights = np.exp(np.einsum("kd,qd->kq", *wide(k, q)) * 0.125)
    lse, delta, p = np.log2(weights.sum(0)).astype(F32), normal(F32, 128), weights / weights.sum(0)
    interpret(path.read_text(), [q, k, v, do, dk, dv, lse, delta, 0.125, 128])
    assert_allclose(dv, p @ do, atol=2e-3)
    assert_allclose(dk, 0.125 * (p * (np.matmul(*wide(v, do.T)) - delta)) @ q, atol=2e-3)


def microscaled(rng, format_, rows, k):
    """Stored elements with K last, their scale bytes, and the values that they stand for."""
    scales = rng.integers(123, 131, (rows, k // 32), np.uint8)
    factors = np.repeat(scales.view(ml_dtypes.float8_e8m0fnu).astype(np.float64), 32, 1)
    dtype = {"mxfp4": ml_dtypes.float4_e2m1fn, "mxfp8": ml_dtypes.float8_e4m3fn, "bf16": BF16}[format_]
    elements = (2 * rng.standard_normal((rows, k))).astype(dtype)
    if format_ == "bf16":
        return elements, scales, elements.astype(np.float64)
    codes = elements.view(np.uint8)
    stored = codes[:, ::2] | codes[:, 1::2] << 4 if format_ == "mxfp4" else codes
    return stored, scales, elements.astype(np.float64) * factors


@stages("mxfp4_bf16", "mxfp4_mxfp4", "mxfp8_mxfp8")
def test_microscaled_matmul(path):
    rng, k = np.random.default_rng(0), 256
    formats = path.name.split(".")[0].split("_")
    (a, sa, lhs), (b, sb, rhs) = (microscaled(rng, format_, 128, k) for format_ in formats)
    c = np.zeros((128, 128), BF16)
    interpret(path.read_text(), [a, sa, b, sb, c, 128, k, a.shape[1], b.shape[1], k // 32])
    assert_allclose(c.astype(np.float64), lhs @ rhs.T, rtol=2**-8, atol=1e-3)


@stages("embedding_bag")
def test_embedding_bag(path, normal):
    table, weights, out = normal(F16, 10, 144), normal(F32, 25), normal(F32, 3, 144)
    ids, starts = np.arange(25) * 7 % 10, np.array([0, 20, 20, 25], np.int32)
    interpret(path.read_text(), [table, ids, starts, weights, out, 144], grid=(3, 2))
    rows = table[ids] * weights[:, None]
    assert_allclose(out, [rows[:20].mean(0), np.zeros(144), rows[20:].mean(0)], atol=1e-6)


@stages("histogram")
def test_histogram(path, normal):
    x, counts = normal(F32, 1500), np.zeros(8, np.int32)
    interpret(path.read_text(), [x, counts, 1500, -2.0, 2.0, 8], grid=(2,))
    assert_array_equal(counts, np.histogram(x, 8, (-2, 2))[0])


@stages("layer_norm")
def test_layer_norm(path, normal):
    x, y, gain, bias = normal(F16, 3, 80), normal(F16, 3, 80), normal(F16, 80), normal(F16, 80)
    mean, rstd = np.zeros(3, F32), np.zeros(3, F32)
    interpret(path.read_text(), [x, gain, bias, y, mean, rstd, 80, 80, 1e-5], grid=(3,))
    (x,) = wide(x)
    assert_allclose(mean, x.mean(1), atol=1e-7)
    assert_allclose(rstd, (x.var(1) + 1e-5) ** -0.5, rtol=1e-6)
    assert_allclose(y, (x - mean[:, None]) * rstd[:, None] * gain + bias, rtol=1e-3, atol=1e-6)


@stages("page_chain_sum")
def test_page_chain(path, normal):
    pages, out = normal(F32, 4, 256), normal(F32, 3, 256)
    links, heads = np.array([3, -1, -1, 1], np.int32), np.array([0, -1, 2], np.int32)
    interpret(path.read_text(), [pages, links, heads, out], grid=(3,))
    assert_array_equal(out, [pages[0] + pages[3] + pages[1], np.zeros(256), pages[2]])
