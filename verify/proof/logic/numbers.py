"""egglog's primitives, on numbers, shapes and arrays of numbers that are known."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np


def _quotient(x: Any, y: Any) -> Any:
    if np.any(y == 0):
        raise ZeroDivisionError
    return x / y if isinstance(x, float) else (x - _remainder(x, y)) // y


def _remainder(x: Any, y: Any) -> Any:
    if np.any(y == 0):
        raise ZeroDivisionError
    return math.fmod(x, y) if isinstance(x, float) else abs(x) % abs(y) * (1 - 2 * (x < 0))


def _amount(n: Any) -> Any:
    if not np.all((n >= 0) & (n < 64)):
        raise ValueError
    return n


def _log2(x: int) -> int:
    if x <= 0:
        raise ValueError
    return x.bit_length() - 1


def _shifted_left(x: Any, amount: Any) -> Any:
    return ((x << _amount(amount)) + 2**63) % 2**64 - 2**63 if isinstance(x + amount, int) else x << amount


def _at(shape: tuple[int, ...], axis: int) -> int:
    return range(len(shape)).index(axis)


PRIMITIVES: dict[str, Callable[..., Any]] = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
    "+": lambda *xs: reduce(operator.add, xs), "-": operator.sub, "*": operator.mul,
    "/": _quotient, "%": _remainder,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "<<": _shifted_left,
    ">>": lambda x, amount: x >> _amount(amount),
    "min": lambda x, y: np.minimum(x, y) if np.ndim(x) or np.ndim(y) else min(x, y),
    "max": lambda x, y: np.maximum(x, y) if np.ndim(x) or np.ndim(y) else max(x, y),
    "abs": abs, "neg": operator.neg, "to-f64": float, "to-string": repr,
    "log2": _log2,
    "to-i64": lambda x: 0 if math.isnan(x) else int(max(-(2**63), min(x, 2**63 - 1))),
    "power-of-two": lambda x: (x > 0) & (x & x - 1 == 0),
    "vec-of": lambda *xs: xs, "vec-empty": tuple, "vec-range": lambda n: tuple(range(n)), "vec-length": len,
    "vec-get": lambda xs, i: xs[_at(xs, i)], "vec-push": lambda xs, x: (*xs, x),
    "vec-pop": lambda xs: xs[:-1],
    "vec-set": lambda xs, i, x: (*xs[: _at(xs, i)], x, *xs[i + 1 :]),
    "vec-remove": lambda xs, i: (*xs[: _at(xs, i)], *xs[i + 1 :]),
    "vec-append": lambda *xs: sum(xs, ()), "vec-contains": operator.contains,
    "with-axis": lambda xs, i, n: (*xs[: _at((*xs, 0), i)], n, *xs[i:]),
    "permuted": lambda xs, order: tuple(xs[_at(xs, i)] for i in order),
    "last-two-swapped": lambda xs: (*range(_at(xs, len(xs) - 2)), len(xs) - 1, len(xs) - 2),
}  # fmt: skip
"""Each raises `ArithmeticError` or `ValueError` where egglog gives no result."""
