"""Each small module of tests/data/cases gives the values in its header, before and after optimising."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest
from corpus import CASES, case
from numpy.testing import assert_allclose, assert_array_equal

from egg_triton import check, interpret, optimize

F16, F32, BF16, BYTE = np.float16, np.float32, ml_dtypes.bfloat16, np.uint8
RULE_SETS = {"acc": "accumulator-init", "amd": "shared-operand", "scaled": "scaled-dot", "tf32x3": "tf32x3"}
NAMES = sorted(path.stem for path in CASES.iterdir() if path.stem.split("_")[0] in RULE_SETS)
TARGETS = ["sm80", "sm90", "sm100", "gfx942", "gfx950", "ascend"]
# `tl.dot_scaled` defines its emulation so: each operand is scaled alone, and this one is then beyond f32.
LIMITS = {"scaled_opposite_scales": lambda text: "tt.dot_scaled" not in text}


def accumulates(*runs, x=1.0):
    """Each run is the scalars, and then what every element of out, and of side, must be."""

    def verify(text):
        for scalars, *expected in runs:
            outputs = [np.full(64 * 64, 7, F32) for _ in expected]
            interpret(text, [np.full(64 * 64, x, F16), np.ones(64 * 64, F16), *outputs, *scalars])
            for found, value in zip(outputs, expected, strict=True):
                assert_array_equal(found, value)
                assert_array_equal(np.signbit(found), np.signbit(value))

    return verify


def shares(expected, copies=False):
    def verify(text):
        q, k = np.random.default_rng(0).integers(-4, 5, (2, 32, 32)).astype(F16)
        out, copy = np.zeros((32, 32), F32), np.zeros((32, 32), F16)
        interpret(text, [q.copy(), k.copy(), out, *[copy] * copies])
        assert_array_equal(out, expected(q.astype(F32), k.astype(F32)))
        assert_array_equal(copy, k * copies)

    return verify


def scales(operands, expected, batch=()):
    def verify(text):
        out = np.zeros((*batch, 32, 32), F32)
        interpret(text, [*operands, out])
        assert_array_equal(out, np.broadcast_to(expected, out.shape))

    return verify


def splits(*runs):
    """Each run is x[0][0], y[0][0], and what row 0 of out must start with."""

    def verify(text):
        for first, second, expected in runs:
            x, y, c, out = np.zeros((4, 32, 32), F32)
            x[0, 0], y[0, 0] = first, second
            interpret(text, [x, y, c, out])
            assert_allclose(out[0, : len(expected)], expected, rtol=1e-6)

    return verify


def packed(byte, shape=(32, 32)):
    return np.full(shape, byte, BYTE)


def scale(byte):
    return np.full((32, 2), byte, BYTE)


def rhs(value, dtype=BF16):
    return np.full((64, 32), value, dtype)


def e4m3(value):
    return np.full((32, 4), value, ml_dtypes.float8_e4m3fn)


ROW_3 = np.arange(32)[:, None] == 3
BATCHED_SCALES = (127 + np.arange(2)[:, None, None] + np.zeros((32, 1)) + np.arange(2)).astype(BYTE)
HEADERS = {
    "acc_block_arg_second_user": accumulates(((3, 1), 64, 0)),
    "acc_elementwise_select": accumulates(((2, 5), np.where(np.arange(4096) < 5, 64, 129))),
    "acc_if_second_user": accumulates(((3, 2), 64, 0)),
    "acc_negative_zero": accumulates(((0,), -0.0), ((1,), -0.0), x=-0.0),
    "acc_outer_loop_arg": accumulates(((1,), 65)),
    "acc_reset_after_mma_live_out": accumulates(((3, 2), 0)),
    "acc_select_outside_loop": accumulates(((2, 0), 64), ((2, 1), 65)),
    "acc_select_second_user": accumulates(((3, 2), 64, 0)),
    "acc_tmem_predicated_mma": accumulates(((2, 0), 64), ((1, 0), 0)),
    "acc_tmem_reset_live_out": accumulates(((3, 2), 0)),
    "acc_tmem_two_mmas": accumulates(((1,), 128)),
    "acc_zero_trip": accumulates(((0,), 0), ((2,), 128)),
    "amd_load_is_lhs": shares(lambda q, k: k @ q + q @ k.T),
    "amd_reload_after_store": shares(lambda q, k: q @ k + q @ q.T),
    "amd_third_user": shares(lambda q, k: q @ k + q @ k.T, copies=True),
    "amd_trans_of_load": shares(lambda q, k: q @ k + q @ k.T),
    "scaled_batched": scales(
        [np.ones((2, 32, 64), BF16), packed(0x22, (2, 32, 32)), BATCHED_SCALES], [[[96]], [[192]]], batch=(2,)
    ),
    "scaled_byte_255": scales(
        [packed(0x22), np.where(ROW_3 & [False, True], 255, scale(127)), rhs(1)], np.where(ROW_3, np.nan, 64)
    ),
    "scaled_byte_zero": scales([packed(0x66), scale(0), rhs(2.0**120)], 2),
    "scaled_e4m3_group16": scales([packed(0x22), e4m3(1.5), packed(0x22), e4m3(2)], 192),
    "scaled_fp16_large_scale": scales([packed(0x01), scale(143), rhs(2**-10, F16)], 1024),
    "scaled_fp16_with_bf16": scales([np.full((32, 64), 2**20, BF16), scale(127), rhs(2**-10, F16)], 65536),
    "scaled_fp8_as_bytes": scales([packed(0x38, (32, 64)), scale(128), rhs(1)], 128),
    "scaled_n_packed_fp4": scales(
        [np.ones((32, 64), BF16), packed(0x42, (64, 16)), scale(127)], [64, 128] * 16
    ),
    "scaled_opposite_scales": scales([packed(0x66), scale(254), packed(0x66), scale(1)], 2048),
    "tf32x3_inf": splits((np.inf, 1, [np.inf]), (np.nan, 1, [np.nan])),
    "tf32x3_near_flt_max": splits((3.4028235e38, 0.5, [1.7014117e38] + [0] * 31)),
    "tf32x3_overflow_sign": splits((1e30, 1e30, [np.inf])),
}


def targets(name):
    """Matrix layouts and MMAs tie a module to its own target. The others have none yet."""
    return [None] if name.startswith(("acc", "amd")) else TARGETS


@cache
def optimised(name, target, forced):
    return optimize(case(name), target, force=[RULE_SETS[name.split("_")[0]]] * forced).text


@pytest.mark.parametrize("name", NAMES)
def test_header_holds_before_optimising(name):
    HEADERS[name](case(name))


@pytest.mark.parametrize("forced", [False, True], ids=["unforced", "forced"])
@pytest.mark.parametrize(("name", "target"), [(name, target) for name in NAMES for target in targets(name)])
def test_header_holds_after_optimising(name, target, forced):
    after = optimised(name, target, forced)
    if name in LIMITS and LIMITS[name](after):
        with pytest.raises(AssertionError, match="inf"):
            HEADERS[name](after)
    else:
        HEADERS[name](after)


@pytest.mark.parametrize("name", NAMES)
def test_check_passes(name):
    for after in {optimised(name, target, forced) for target in targets(name) for forced in (False, True)}:
        verdict = check(case(name), after, effort=0.2)
        assert verdict, f"{verdict}\n{after}"
