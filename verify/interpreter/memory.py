"""Global memory. A pointer is a byte address, whose high bits number its buffer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from egg_triton.verify.interpreter.intervals import is_inexact
from egg_triton.verify.interpreter.numerics import Array, DType
from egg_triton.verify.interpreter.values import AbandonedError, Datum, FaultError

# Far enough apart that no 32-bit offset leads from one buffer into the next.
_SPACING_BITS = 44
_PAGE = 16
_MOST_PAGES = 1 << 20


@dataclass(frozen=True)
class Repeating:
    """An array that repeats a pattern, and so takes no room however long it is."""

    pattern: Array
    shape: tuple[int, ...] | None = None
    """None if it has no end."""

    def dense(self) -> Array:
        return np.resize(self.pattern, self.shape or self.pattern.shape)


@dataclass(eq=False)
class Buffer:
    name: str
    data: Array
    """Flat, and changed in place."""
    length: int | None
    """In elements."""
    bounds: tuple[Array, Array] | None = None
    written: Array | None = None
    extent: int = 0
    """One past the last element accessed."""

    def reach(self, first: int, end: int) -> None:
        """Admit an access to these bytes."""
        size = self.data.itemsize
        needed = -(-end // size)
        if first < 0 or (self.length is not None and needed > self.length):
            index = first // size if first < 0 else needed - 1
            length = "" if self.length is None else f", which has {self.length} elements"
            raise FaultError(f"element {index} is out of bounds of {self.name}{length}")
        self.extent = max(self.extent, needed)

    def stored(self) -> Array:
        """The indices of the elements that were written."""
        return np.flatnonzero(False if self.written is None else self.written)

    def read(self, index: Array, dtype: DType) -> Datum:
        """The elements at these indices, which count in units of `dtype`."""
        places = self._places(index, dtype)
        bounds = (self.bounds[0][places], self.bounds[1][places]) if self.bounds else None
        return Datum(self._viewed(dtype)[places], bounds=bounds)

    def write(self, index: Array, value: Datum) -> None:
        if not self.data.flags.writeable:
            raise FaultError(f"{self.name} is a read-only array")
        dtype, size = value.data.dtype, self.data.itemsize
        places = self._places(index, dtype)
        if value.bounds and not self.bounds and (dtype == self.data.dtype or is_inexact(value).any()):
            self.bounds = self.data.copy(), self.data.copy()
        self._viewed(dtype)[places] = value.data
        if self.bounds:
            self.bounds[0][places], self.bounds[1][places] = value.low, value.high
        if self.written is None:
            self.written = np.zeros(self.data.size, np.bool_)
        for part in range(max(1, dtype.itemsize // size)):
            self.written[places * dtype.itemsize // size + part] = True

    def _places(self, index: Array, dtype: DType) -> Array:
        """Where these elements lie in `data`."""
        return index

    def _viewed(self, dtype: DType) -> Array:
        if dtype == self.data.dtype:
            return self.data
        if self.bounds:
            raise AbandonedError(f"{self.name} holds a dot's result and is accessed as another type")
        raw = self.data.view(np.uint8)
        return raw[: raw.size - raw.size % dtype.itemsize].view(dtype)


class PagedBuffer(Buffer):
    """The memory of a `Repeating`. `data` holds only the pages that were needed, in the order of need."""

    def __init__(self, name: str, array: Repeating) -> None:
        pattern = array.pattern.ravel() if array.pattern.size else np.zeros(1, array.pattern.dtype)
        super().__init__(name, pattern[:0].copy(), None if array.shape is None else math.prod(array.shape))
        self.pattern, self.pages = pattern, np.zeros(0, np.int64)

    def stored(self) -> Array:
        places = super().stored()
        return np.asarray(self.pages[places // _PAGE] * _PAGE + places % _PAGE)

    def read(self, index: Array, dtype: DType) -> Datum:
        is_pristine = self.written is None and dtype == self.pattern.dtype
        return Datum(self._initial(index)) if is_pristine else super().read(index, dtype)

    def _initial(self, index: Array) -> Array:
        # NumPy divides by a scalar several times as fast as it takes a remainder.
        return np.asarray(self.pattern.take(index - index // self.pattern.size * self.pattern.size))

    def _places(self, index: Array, dtype: DType) -> Array:
        per_page = _PAGE * self.data.itemsize // dtype.itemsize
        pages = index // per_page
        starts = np.flatnonzero(np.diff(pages, prepend=-1))
        self._hold(np.setdiff1d(pages[starts], self.pages))
        order = np.argsort(self.pages, kind="stable")
        slots = order[np.searchsorted(self.pages, pages[starts], sorter=order)]
        return np.asarray(
            index + np.repeat((slots - pages[starts]) * per_page, np.diff(starts, append=index.size))
        )

    def _hold(self, pages: Array) -> None:
        if not pages.size:
            return
        if self.pages.size + pages.size > _MOST_PAGES:
            raise AbandonedError(f"it uses too much of {self.name}")
        tail = self._initial((pages[:, None] * _PAGE + np.arange(_PAGE)).ravel())
        self.pages, self.data = np.concatenate([self.pages, pages]), np.concatenate([self.data, tail])
        if self.bounds:
            self.bounds = np.concatenate([self.bounds[0], tail]), np.concatenate([self.bounds[1], tail])
        if self.written is not None:
            self.written = np.concatenate([self.written, np.zeros(tail.size, np.bool_)])


@dataclass
class Memory:
    buffers: list[Buffer] = field(default_factory=list)

    def add(self, buffer: Buffer) -> int:
        """Give a buffer its address."""
        self.buffers.append(buffer)
        return len(self.buffers) << _SPACING_BITS

    def load(self, addresses: Array, dtype: DType) -> Datum:
        """Read at a flat list of addresses."""
        parts = [
            (lanes, buffer.read(index, dtype)) for buffer, lanes, index in self._resolve(addresses, dtype)
        ]
        if len(parts) == 1:
            return parts[0][1]
        data, low, high = np.empty((3, addresses.size), dtype)
        for lanes, part in parts:
            data[lanes], low[lanes], high[lanes] = part.data, part.low, part.high
        return Datum(data, bounds=(low, high) if any(part.bounds for _, part in parts) else None)

    def store(self, addresses: Array, value: Datum) -> None:
        """Write at a flat list of addresses. Of two lanes with one address, the later wins."""
        if value.poison is not None and value.poison.any():
            raise FaultError("it stores an undefined value (poison, or uninitialised memory)")
        for buffer, lanes, index in self._resolve(addresses, value.data.dtype):
            bounds = (value.low[lanes], value.high[lanes]) if value.bounds else None
            buffer.write(index, Datum(value.data[lanes], bounds=bounds))

    def _resolve(self, addresses: Array, dtype: DType) -> Iterator[tuple[Buffer, Array | slice, Array]]:
        """Each buffer addressed, with the lanes that address it and their indices."""
        if not addresses.size:
            return
        first, last = int(addresses.min()), int(addresses.max())
        is_single = _number(first) == _number(last)
        for number in [_number(first)] if is_single else np.unique(_number(addresses)).tolist():
            if not 1 <= number <= len(self.buffers):
                raise FaultError("the address is out of bounds of every argument")
            buffer, base = self.buffers[number - 1], number << _SPACING_BITS
            lanes = slice(None) if is_single else _number(addresses) == number
            offsets = addresses[lanes] - base
            if dtype.itemsize > 1 and np.bitwise_or.reduce(offsets) % dtype.itemsize:
                raise FaultError(f"an address in {buffer.name} is not aligned to {dtype.itemsize} bytes")
            low, high = (first - base, last - base) if is_single else (int(offsets.min()), int(offsets.max()))
            buffer.reach(low, high + dtype.itemsize)
            yield buffer, lanes, offsets >> dtype.itemsize.bit_length() - 1


def _number[T: (int, Array)](address: T) -> T:
    number: T = (address + (1 << _SPACING_BITS - 1)) >> _SPACING_BITS
    return number
