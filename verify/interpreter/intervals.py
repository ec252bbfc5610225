"""Carrying a dot's error bound through the ops that follow it.

Bounds are held in the value's own type. Rounding is monotonic, so running a monotonic op on the corners of
its operands' bounds gives its result's bounds with no slack. The type's whole range means any value, NaN too.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product

import numpy as np

from egg_triton.verify.interpreter.numerics import F64, Array, DType, is_float, limits, round_to
from egg_triton.verify.interpreter.values import Datum

type Bounds = tuple[Array, Array]


def whole_range(dtype: DType) -> Bounds:
    if dtype == np.bool_:
        return np.array(False), np.array(True)
    if not is_float(dtype):
        return np.array(np.iinfo(dtype).min, dtype), np.array(np.iinfo(dtype).max, dtype)
    top = np.array(np.inf).astype(dtype)
    top = top if np.isinf(top) else np.array(limits(dtype).max, dtype)
    return np.asarray(-top), top


def is_unbounded(x: Datum) -> Array:
    bottom, top = whole_range(x.data.dtype)
    return np.asarray((x.low == bottom) & (x.high == top))


def is_inexact(x: Datum) -> Array:
    return np.asarray(x.low < x.high)


def unbounded_where(mask: Array, bounds: Bounds) -> Bounds:
    bottom, top = whole_range(bounds[0].dtype)
    return np.where(mask, bottom, bounds[0]), np.where(mask, top, bounds[1])


def hull(samples: Sequence[Array]) -> Bounds:
    """The bounds of some values. NaN beside a number leaves nothing known."""
    bounds = np.asarray(reduce(np.minimum, samples)), np.asarray(reduce(np.maximum, samples))
    if not is_float(samples[0].dtype) or not (some_nan := np.isnan(bounds[0])).any():
        return bounds
    return unbounded_where(some_nan & ~reduce(np.logical_and, map(np.isnan, samples)), bounds)


def corners(function: Callable[..., Array], operands: Sequence[Datum]) -> Bounds:
    return hull([function(*corner) for corner in product(*(x.bounds or (x.data,) for x in operands))])


def widened(x: Datum, slack: Array) -> Datum:
    """With bounds that much further apart. An infinity stays exact, and a NaN may become anything."""
    dtype = x.data.dtype
    slack = np.where(np.isfinite(slack), slack, 0.0) + float(limits(dtype).smallest_normal) * (x.data != 0)
    bounds = round_to(x.low.astype(F64) - slack, dtype), round_to(x.high.astype(F64) + slack, dtype)
    return Datum(x.data, x.poison, unbounded_where(np.isnan(x.data), bounds))


def in_any_order(total: Datum, addends: Datum, relative: float) -> Datum:
    """A sum along the first axis. Whether one that is large enough overflows depends on the order."""
    format_, size = limits(total.data.dtype), np.abs(addends.data.astype(F64)).sum(0)
    wide = widened(total, relative * size + len(addends.data) * float(format_.smallest_subnormal))
    return Datum(
        total.data, total.poison, unbounded_where(~(size < float(format_.max) / 2), (wide.low, wide.high))
    )


def radius(x: Datum) -> Array:
    """How far each element may be from its value, as f64."""
    if not x.bounds:
        return np.zeros(x.data.shape)
    data = x.data.astype(F64)
    reach = np.maximum(x.high.astype(F64) - data, data - x.low.astype(F64))
    return np.where(is_inexact(x), np.where(np.isfinite(reach) & ~is_unbounded(x), reach, np.inf), 0.0)
