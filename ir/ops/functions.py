"""What an elementwise op computes, on NumPy arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]

F64 = np.dtype(np.float64)


@dataclass(frozen=True)
class Function:
    """An op's arithmetic. Its result is rounded, or wrapped, to the op's type."""

    compute: Callable[..., Any]
    monotonic: bool = False
    """Whether its extremes over bounded operands lie at the corners."""
    undefined: Callable[..., Any] | None = None
    """Where the result is poison."""
    pole: int | None = None
    """The operand at whose zero the function jumps."""
    commutes: bool = False
    smt: str = ""
    """The same function in SMT-LIB, if that has it under one name. A test holds the two to agree."""


def unsigned(x: Array) -> Array:
    """The same bits, as unsigned integers."""
    return x.view(f"u{x.itemsize}")


def signed(x: Array) -> Array:
    """An integer as signed, where i1's true is -1."""
    return np.asarray(-x.astype(np.int8)) if x.dtype == np.bool_ else x


def in_f64(
    compute: Callable[..., Any], smt: str = "", *, monotonic: bool = True, pole: int | None = None
) -> Function:
    """A function computed in f64, so that it is rounded once."""
    return Function(lambda *xs: compute(*(x.astype(F64) for x in xs)), monotonic, pole=pole, smt=smt)


def as_signed(
    compute: Callable[..., Any], undefined: Callable[..., Any] | None = None, **more: Any
) -> Function:
    return Function(lambda *xs: compute(*map(signed, xs)), undefined=undefined, **more)


def as_unsigned(
    compute: Callable[..., Any], undefined: Callable[..., Any] | None = None, **more: Any
) -> Function:
    return Function(lambda *xs: compute(*map(unsigned, xs)), undefined=undefined, **more)


def width(x: Array) -> int:
    return 1 if x.dtype == np.bool_ else 8 * x.itemsize


def fused_multiply_add(x: Array, y: Array, z: Array) -> Array:
    """For types up to f32 the product is exact in f64, and a sum rounded to odd is not rounded twice."""
    if x.dtype == F64:
        return np.asarray(x.astype(np.longdouble) * y + z).astype(F64)
    product, addend = x.astype(F64) * y.astype(F64), z.astype(F64)
    total = np.asarray(product + addend)
    part = total - product
    lost = (product - (total - part)) + (addend - part)
    nudge = np.isfinite(total) & (lost != 0) & (unsigned(total) % 2 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, lost)), total)


def high_product(x: Array, y: Array) -> Array:
    """The upper half of a product of integers."""
    wide = object if x.itemsize == 8 else f"{x.dtype.kind}8"
    return np.asarray(x.astype(wide) * y.astype(wide) >> 8 * x.itemsize).astype(x.dtype)


def broadcast(x: Array, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to`, without most of its overhead."""
    if x.shape == shape:
        return x
    if x.dtype == object or not x.flags.c_contiguous or x.ndim not in (0, len(shape)):
        return np.broadcast_to(x, shape)
    strides = [0 if size == 1 else stride for size, stride in zip(x.shape, x.strides, strict=True)]
    return np.ndarray(shape, f"u{x.itemsize}", unsigned(x), 0, strides or [0] * len(shape)).view(x.dtype)
