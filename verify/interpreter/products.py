"""The arithmetic of a dot, and the bounds of any fair way to compute it."""

from dataclasses import dataclass

import numpy as np

from egg_triton.verify.interpreter import intervals
from egg_triton.verify.interpreter.numerics import F64, Array, limits, round_to
from egg_triton.verify.interpreter.tolerance import Allowance
from egg_triton.verify.interpreter.values import Datum


@dataclass(frozen=True)
class Factor:
    """An operand of a dot as the multiplier sees it, in f64."""

    values: Array
    slack: Array | None = None
    """How far off each element may be; infinite where nothing is known."""


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0.0)


def sum_of_products(a: Array, b: Array, c: Array) -> Array:
    """c + a·b in f64, added in the order of K.

    BLAS would be faster, but its order depends on the machine and on which operand is the lhs.
    """
    total = np.array(c, F64, order="C")
    term = np.empty_like(total)
    for column, row in zip(np.moveaxis(a, -1, 0).copy(), np.moveaxis(b, -2, 0).copy(), strict=True):
        total += np.multiply(column[..., None], row[..., None, :], out=term)
    return total


def _product(a: Array, b: Array) -> Array:
    """In strips small enough for BLAS to use one thread: more would only spin, and double the CPU time."""
    strips = min(a.shape[-2], 1 + a.shape[-2] * a.shape[-1] * b.shape[-1] // 2**17)
    return np.concatenate([strip @ b for strip in np.array_split(a, strips, -2)], -2)


def _in_line(rows: Array, columns: Array) -> Array:
    """The results that any marked element of the lhs, or of the rhs, takes part in."""
    return np.asarray(rows.any(-1)[..., None] | columns.any(-2)[..., None, :])


def poison_of_product(a: Array, b: Array, c: Array) -> Array:
    return np.asarray(_in_line(a, b) | c)


def _meet(lhs: Array, rhs: Array) -> Array:
    """The results in which a marked element of the lhs multiplies one of the rhs."""
    if not (lhs.any() and rhs.any()):
        return np.array(False)
    return np.asarray(_product(lhs.astype(np.float32), rhs.astype(np.float32)) > 0)


def bounds_of_product(a: Factor, b: Factor, c: Datum, total: Array, allowance: Allowance) -> intervals.Bounds:
    """Bounds around `total`, the sum that we computed."""
    dtype = c.data.dtype
    format_ = limits(dtype)
    sizes, slacks, unknown = [], [], []
    for factor in (a, b):
        size = np.abs(_finite(factor.values))
        slack = np.zeros(size.shape) if factor.slack is None else factor.slack
        unknown.append(np.isinf(slack) | (size + slack >= allowance.ceiling))
        underflow = allowance.relative * np.maximum(allowance.floor - size, 0) * (size + slack > 0)
        sizes.append(size)
        slacks.append(_finite(slack) + underflow)
    addend, addend_slack = _finite(c.data.astype(F64)), intervals.radius(c)
    products = _product(sizes[0], sizes[1])
    error = allowance.relative * products + _finite(addend_slack)
    if slacks[0].any() or slacks[1].any():
        inherited = _product(slacks[0], sizes[1] + slacks[1]) + _product(sizes[0], slacks[1])
        error += (1 + allowance.relative) * inherited
    # The other program may round the running sum several times, subnormal or not.
    magnitude = products + np.abs(addend)
    error += 2 * float(format_.eps) * np.abs(addend) + float(format_.eps) / 2 * products
    error += 4 * float(format_.smallest_subnormal)

    lost = _in_line(*unknown) | np.isinf(addend_slack)
    may_vanish = [(slack >= size) & (slack > 0) for size, slack in zip(sizes, slacks, strict=True)]
    lost |= _meet(np.isinf(a.values), may_vanish[1]) | _meet(may_vanish[0], np.isinf(b.values))
    # A partial sum may overflow. That settles the result only if the terms of the other sign cannot undo it.
    largest = float(format_.max)
    opposing = (magnitude - np.abs(total)) / 2
    settled = np.isfinite(total) & (opposing < largest / 2) & (np.abs(total) - error > 2 * largest)
    lost |= (magnitude + error > largest) & ~settled
    certain_nan = _in_line(np.isnan(a.values) & ~unknown[0], np.isnan(b.values) & ~unknown[1])
    certain_nan |= np.isnan(c.low)
    bounds = round_to(total - error, dtype), round_to(total + error, dtype)
    return intervals.unbounded_where(lost & ~certain_nan, bounds)
