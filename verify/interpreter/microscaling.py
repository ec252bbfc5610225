"""The values of microscaled operands, from the formulas of the OCP MX specification, version 1.0."""

from functools import cache

import numpy as np

from egg_triton.verify.interpreter.numerics import BF16, F16, F64, Array, is_float, unsigned

# In the order of Triton's ScaleDotElemType.
FORMATS = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16")
NAN_SCALE = 255
SCALE_BIAS = 127


@cache
def code_values(format_: str) -> Array:
    """The value of each bit pattern of an element format."""
    exponent_bits, fraction_bits = int(format_[1]), int(format_[3])
    codes = np.arange(2 << exponent_bits + fraction_bits)
    fraction, exponent = codes % 2**fraction_bits, (codes >> fraction_bits) % 2**exponent_bits
    bias = 2 ** (exponent_bits - 1) - 1
    values = ((exponent > 0) + fraction / 2**fraction_bits) * 2.0 ** (np.maximum(exponent, 1) - bias)
    topmost = exponent == 2**exponent_bits - 1
    if format_ == "e5m2":
        values[topmost] = np.where(fraction[topmost] == 0, np.inf, np.nan)
    elif format_ == "e4m3":
        values[topmost & (fraction == 7)] = np.nan
    return np.asarray(np.where(codes >> exponent_bits + fraction_bits, -values, values))


def element_values(stored: Array, format_: str, packed_axis: int) -> Array:
    """An operand before scaling, as f64. Of the two e2m1 values in a byte, the low half comes first."""
    if format_ in ("bf16", "fp16"):
        return (stored if is_float(stored.dtype) else stored.view(BF16 if format_ == "bf16" else F16)).astype(
            F64
        )
    codes, values = unsigned(stored), code_values(format_)
    if format_ == "e2m1":
        halves = np.moveaxis(codes, packed_axis, -1)[..., None] >> np.array([0, 4], np.uint8)
        codes = np.moveaxis(halves.reshape(*halves.shape[:-2], -1), -1, packed_axis)
    return np.asarray(values[codes & len(values) - 1])


def scale_values(stored: Array) -> Array:
    """Scales as f64: an integer is an E8M0 byte, and a float is itself."""
    if is_float(stored.dtype):
        return stored.astype(F64)
    codes = unsigned(stored).astype(np.int64)
    return np.where(codes == NAN_SCALE, np.nan, 2.0 ** (codes - SCALE_BIAS))
