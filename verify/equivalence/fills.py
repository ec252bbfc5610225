"""Seeded contents for arrays, in styles that each bring out one kind of fault."""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from egg_triton.verify.equivalence import roles
from egg_triton.verify.interpreter.microscaling import NAN_SCALE, SCALE_BIAS
from egg_triton.verify.interpreter.numerics import (
    BF16,
    F16,
    F64,
    Array,
    DType,
    is_float,
    limits,
    round_to,
    unsigned,
    wrap,
)

type Random = np.random.Generator
type Magnitudes = tuple[float, float]

# An array repeats after so many elements. Each is a prime, so that no stride falls in step with it.
_PERIODS = (8191, 32749, 131071, 524287)

_FORMAT_TYPES: dict[str, DType] = {
    "e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "e2m3": np.dtype(ml_dtypes.float6_e2m3fn),
    "e3m2": np.dtype(ml_dtypes.float6_e3m2fn),
    "e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
    "bf16": BF16,
    "fp16": F16,
}


@dataclass(frozen=True)
class Style:
    values: str = "normal"
    """A key of `_VALUES`, for most elements."""
    rare: str | None = None
    """Another, for a few."""
    density: float = 0.0
    scales: str = "near one"
    """A key of `_SCALES`, for E8M0 bytes."""
    among: tuple[float, ...] = ()
    """If given, most elements are one of these instead, so that comparisons meet with ties."""


def period(widest: int) -> int:
    """Longer than a few tiles, so that one trip of a loop does not see what the last one saw."""
    return next((length for length in _PERIODS if length > 3 * widest), _PERIODS[-1])


def _between(rng: Random, count: int, low: float, high: float) -> Array:
    """Either sign, with the exponent spread evenly."""
    return np.asarray(rng.choice([-1, 1], count) * np.exp2(rng.uniform(np.log2(low), np.log2(high), count)))


# Each takes the least and the greatest magnitude allowed, and an ordinary one.
_VALUES: dict[str, Callable[[Random, int, float, float, float], Array]] = {
    "normal": lambda rng, n, low, one, high: one * rng.standard_normal(n),
    "small": lambda rng, n, low, one, high: one / 16 * rng.standard_normal(n),
    "positive": lambda rng, n, low, one, high: one * rng.uniform(0.5, 2, n),
    "very negative": lambda rng, n, low, one, high: -min(128 * one, high / 2) * rng.uniform(1, 1.05, n),
    "wide": lambda rng, n, low, one, high: _between(
        rng, n, one * (low / one) ** 0.2, one * (high / one) ** 0.2
    ),
    "any": lambda rng, n, low, one, high: _between(rng, n, low, high),
    "huge": lambda rng, n, low, one, high: _between(rng, n, one * (high / one) ** 0.6, high),
    "largest": lambda rng, n, low, one, high: rng.choice([-high, high], n),
    "near largest": lambda rng, n, low, one, high: _between(rng, n, 0.997 * high, high),
    "tiny": lambda rng, n, low, one, high: _between(rng, n, low, one * (low / one) ** 0.8),
    "smallest": lambda rng, n, low, one, high: low * rng.integers(-3, 4, n),
    "zero": lambda rng, n, low, one, high: np.zeros(n),
    "negative zero": lambda rng, n, low, one, high: np.full(n, -0.0),
    "infinite": lambda rng, n, low, one, high: rng.choice([-np.inf, np.inf], n),
    "masked": lambda rng, n, low, one, high: np.full(n, -np.inf),
    "nan": lambda rng, n, low, one, high: rng.choice([-np.nan, np.nan], n),
}
_SCALES: dict[str, Callable[[Random, int], Array]] = {
    "near one": lambda rng, n: SCALE_BIAS + rng.integers(-3, 4, n),
    "some NaN": lambda rng, n: np.where(rng.random(n) < 1 / 16, NAN_SCALE, SCALE_BIAS),
    "zero": lambda rng, n: np.zeros(n),
    "lowest": lambda rng, n: rng.integers(0, 8, n),
    "highest": lambda rng, n: rng.integers(240, NAN_SCALE, n),
    "above f16": lambda rng, n: np.full(n, SCALE_BIAS + 16),
    "below f16": lambda rng, n: np.full(n, SCALE_BIAS - 25),
    "any": lambda rng, n: rng.integers(0, 256, n),
}


def representable(dtype: DType, assumed: Magnitudes | None) -> Magnitudes:
    """The least and greatest nonzero magnitudes of a type, within those assumed."""
    low, high = float(limits(dtype).smallest_subnormal), float(limits(dtype).max)
    if not assumed:
        return low, high
    ends = round_to(np.clip(assumed, low, high), dtype, toward_zero=True)
    least = np.asarray(unsigned(ends) + (ends.astype(F64) < assumed[0])).view(dtype)
    return float(least[0]), min(float(ends[1]), assumed[1])


def floats(rng: Random, count: int, dtype: DType, style: Style, assumed: Magnitudes | None) -> Array:
    low, high = representable(dtype, assumed)
    if not low <= high:
        return np.zeros(count, dtype)
    one = float(np.clip(1.0, min(8 * low, np.sqrt(low * high)), max(high / 4, np.sqrt(low * high))))
    one = one if assumed else 1.0
    values = _VALUES[style.values](rng, count, low, one, high)
    if style.among:
        values = np.where(rng.random(count) < 0.75, rng.choice(style.among, count), values)
    if style.rare:
        rare = rng.random(count) < style.density
        rare[rng.integers(min(count, 16))] = True
        values = np.where(rare, _VALUES[style.rare](rng, count, low, one, high), values)
    # The 4-bit and 6-bit formats have no infinity and no NaN.
    if assumed or limits(dtype).bits < 8:
        values = np.copysign(np.clip(np.abs(np.nan_to_num(values)), low, high) * (values != 0), values)
    array = values.astype(dtype)
    if dtype.itemsize > 1:
        # A GPU's own NaN has every fraction bit set, which rounding by integer addition turns into zero.
        unsigned(array)[np.isnan(values) & (rng.random(count) < 0.5)] |= (1 << 8 * dtype.itemsize - 1) - 1
    return array


def _scale_bytes(rng: Random, count: int, style: Style, assumed: Magnitudes | None) -> Array:
    codes = _SCALES[style.scales](rng, count)
    if assumed:
        low, high = np.log2(np.clip(assumed, 2.0**-SCALE_BIAS, 2.0**SCALE_BIAS)) + SCALE_BIAS
        codes = np.clip(codes, np.ceil(low), np.floor(high))
    return np.asarray(codes)


def integers(rng: Random, count: int, dtype: DType, thresholds: list[float]) -> Array:
    match rng.integers(6):
        case 0:
            return rng.integers(-8, 9, count)
        case 1:
            near = [int(x) for x in thresholds if abs(x) < 2**62] or [SCALE_BIAS]
            return np.asarray(rng.choice(near, count) + rng.integers(-1, 2, count))
        case 2 if dtype.itemsize == 1:
            return _SCALES["near one"](rng, count)
        case _:
            top = 1 << 8 * dtype.itemsize - 1
            edges = rng.choice([-top, top - 1, -1, 0], count)
            return np.asarray(np.where(rng.random(count) < 0.1, edges, rng.integers(-top, top, count)))


def is_styled(dtype: DType, uses: set[str]) -> bool:
    """Whether an array holds floats, in any encoding."""
    return is_float(dtype) or bool(uses & _FORMAT_TYPES.keys() or roles.SCALE in uses)


def fill(
    rng: Random,
    count: int,
    dtype: DType,
    uses: set[str],
    style: Style,
    thresholds: list[float],
    assumed: Magnitudes | None,
) -> Array:
    """A flat array of data, for a parameter that has these uses."""
    formats = [
        type_ for name, type_ in _FORMAT_TYPES.items() if name in uses and type_.itemsize == dtype.itemsize
    ]
    if is_float(dtype):
        return floats(rng, count, dtype, style, assumed)
    if roles.SCALE in uses:
        return wrap(_scale_bytes(rng, count, style, assumed).astype(np.int64), dtype)
    if not formats:
        return wrap(integers(rng, count, dtype, thresholds), dtype)
    codes = unsigned(floats(rng, count, formats[0], style, assumed))
    if limits(formats[0]).bits == 4:
        codes = codes | unsigned(floats(rng, count, formats[0], style, assumed)) << 4
    return codes.view(dtype)
