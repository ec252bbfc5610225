"""The arithmetic of a dot, and the bounds of any fair way to compute it."""

import math
from dataclasses import dataclass

import numpy as np

from egg_triton.verify.interpreter import intervals
from egg_triton.verify.interpreter.numerics import F64, Array, limits, round_to, unsigned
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
    """c + a·b in f64. Rounded to c's type, it depends neither on the order along K nor on the machine.

    BLAS adds in an order of its own. Where that could show, the terms are added again in sorted order.
    """
    addend = c.astype(F64)
    total = np.asarray(_product(a, b) + addend)
    error = (_product(np.abs(a), np.abs(b)) + np.abs(addend)) * ((a.shape[-1] + 2) * 2.0**-51)
    low, high = (unsigned(round_to(x, c.dtype)) for x in (total - error, total + error))
    doubtful = ((low != high) & np.isfinite(total)) | ((total == 0) & np.signbit(addend))
    if doubtful.any():
        *batch, rows, columns = where = np.nonzero(doubtful)
        terms = a[(*batch, rows)] * np.swapaxes(b, -1, -2)[(*batch, columns)]
        # NumPy's sort takes 0.0 and -0.0 for the same number, and may give back either.
        zero = np.where(np.signbit(terms).all(-1), -0.0, 0.0)
        terms.sort()
        sums = terms.sum(-1)
        total[where] = np.where(sums == 0, zero, sums) + addend[where]
    return total


def _product(a: Array, b: Array) -> Array:
    """In strips small enough for BLAS to use one thread: more would only spin, and double the CPU time."""
    rows = math.gcd(a.shape[-2], 1 << (2**17 // (a.shape[-1] * b.shape[-1])).bit_length())
    strips = a.reshape(*a.shape[:-2], -1, rows, a.shape[-1]) @ np.ascontiguousarray(b)[..., None, :, :]
    return np.asarray(strips.reshape(*a.shape[:-1], -1))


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


def _opposing(a: Array, b: Array, addend: Array, total: Array) -> Array:
    """The terms whose sign is not the total's, summed apart: beside a far larger total they would vanish."""
    (a_up, a_down), (b_up, b_down), (up, down) = (
        (np.maximum(x, 0), np.maximum(-x, 0)) for x in (a, b, addend)
    )
    positive = _product(a_up, b_up) + _product(a_down, b_down) + up
    negative = _product(a_up, b_down) + _product(a_down, b_up) + down
    return np.asarray(np.where(total > 0, negative, positive))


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
    error += 4 * float(format_.smallest_subnormal) * (magnitude + error > 0)

    lost = _in_line(*unknown) | np.isinf(addend_slack)
    may_vanish = [(slack >= size) & (slack > 0) for size, slack in zip(sizes, slacks, strict=True)]
    lost |= _meet(np.isinf(a.values), may_vanish[1]) | _meet(may_vanish[0], np.isinf(b.values))
    # A partial sum may overflow. That settles the result only if the terms of the other sign cannot undo it.
    largest = float(format_.max)
    settled = np.isfinite(total) & (np.abs(total) - error > 2 * largest)
    if settled.any():
        settled &= _opposing(_finite(a.values), _finite(b.values), addend, total) < largest / 2
    lost |= (magnitude + error > largest) & ~settled
    certain_nan = _in_line(np.isnan(a.values) & ~unknown[0], np.isnan(b.values) & ~unknown[1])
    certain_nan |= np.isnan(c.low)
    bounds = round_to(total - error, dtype), round_to(total + error, dtype)
    return intervals.unbounded_where(lost & ~certain_nan, bounds)
