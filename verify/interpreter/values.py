"""What an SSA value holds while a program runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from egg_triton.verify.interpreter.numerics import Array, DType


class FaultError(Exception):
    """The program did something undefined. The machine adds the place."""


class AbandonedError(Exception):
    """A run that says nothing about the program: it is too long, or rounding decides its path."""


@dataclass(slots=True)
class Datum:
    """A scalar or a tensor. Neither it nor any array in it is ever changed."""

    data: Array
    poison: Array | None = None
    """Which elements are undefined."""
    bounds: tuple[Array, Array] | None = None
    """The least and greatest value that a program with differently computed dots may have here."""
    cells: Cells | None = None
    """For a memdesc, its buffer; `data` is then each element's position in it."""

    @property
    def low(self) -> Array:
        return self.bounds[0] if self.bounds else self.data

    @property
    def high(self) -> Array:
        return self.bounds[1] if self.bounds else self.data

    @property
    def undefined(self) -> Array:
        return np.broadcast_to(False, self.data.shape) if self.poison is None else self.poison

    def certain(self, what: str, where: Array | None = None) -> Array:
        """The data, for a use that steers the program: an address, a mask or a condition."""
        live = True if where is None else where
        if self.poison is not None and (self.poison & live).any():
            raise FaultError(f"{what} is undefined (poison, or uninitialised memory)")
        if self.bounds and ((self.low != self.high) & live).any():
            raise AbandonedError(f"{what} depends on how a dot rounds")
        return self.data


@dataclass(eq=False, slots=True)
class Cells:
    """An allocation in shared or tensor memory, flat."""

    content: Datum
    written: bool = False


def poisoned(shape: tuple[int, ...], dtype: DType) -> Datum:
    return Datum(np.zeros(shape, dtype), np.ones(shape, np.bool_))


def any_of(masks: Iterable[Array | None], shape: tuple[int, ...]) -> Array | None:
    """The union of some masks, or None if it is empty."""
    present = [mask for mask in masks if mask is not None and mask.any()]
    return np.broadcast_to(reduce(np.logical_or, present), shape) if present else None


def are_plain(operands: Iterable[Datum]) -> bool:
    """Whether every element is defined and exact."""
    for x in operands:  # noqa: SIM110 - a generator would double the time, and this runs for every op
        if x.poison is not None or x.bounds:
            return False
    return True


def rearrange(move: Callable[..., Array], *operands: Datum) -> Datum:
    """Apply a function that only moves elements, so that what is known of each moves with it."""
    data = np.asarray(move(*[x.data for x in operands]))
    if are_plain(operands):
        return Datum(data, None, None, operands[0].cells)
    poison = bounds = None
    if any(x.poison is not None for x in operands):
        poison = any_of([np.asarray(move(*(x.undefined for x in operands)))], data.shape)
    if any(x.bounds for x in operands):
        bounds = np.asarray(move(*(x.low for x in operands))), np.asarray(move(*(x.high for x in operands)))
    return Datum(data, poison, bounds, operands[0].cells)


def choose(mask: Array, chosen: Datum, other: Datum) -> Datum:
    return rearrange(lambda x, y: np.asarray(np.where(mask, x, y)), chosen, other)


def take(source: Datum, index: object) -> Datum:
    return rearrange(lambda x: x[index], source)
