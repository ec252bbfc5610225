"""Global memory. A pointer is a byte address, whose high bits number its buffer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from egg_triton.verify.interpreter.intervals import is_inexact
from egg_triton.verify.interpreter.numerics import Array, DType
from egg_triton.verify.interpreter.values import AbandonedError, Datum, FaultError

# Far enough apart that no 32-bit offset leads from one buffer into the next.
_SPACING_BITS = 44
MAX_GROWTH = 1 << 22


@dataclass(eq=False)
class Buffer:
    name: str
    data: Array
    """Flat, and changed in place."""
    source: Callable[[int], Array] | None = None
    """Gives the first so many initial elements. A buffer that has one grows to fit each access."""
    bounds: tuple[Array, Array] | None = None
    extent: int = 0
    """One past the last element accessed."""
    written: Array | None = None

    def reach(self, first: int, end: int) -> None:
        """Admit an access to these bytes."""
        size = self.data.itemsize
        needed = -(-end // size)
        if first >= 0 and self.source and self.data.size < needed <= MAX_GROWTH:
            tail = self.source(2 * needed)[self.data.size :]
            self.data = np.concatenate([self.data, tail])
            if self.bounds:
                self.bounds = np.concatenate([self.bounds[0], tail]), np.concatenate([self.bounds[1], tail])
            if self.written is not None:
                self.written = np.pad(self.written, (0, tail.size))
        if first < 0 or needed > self.data.size:
            index = first // size if first < 0 else needed - 1
            length = "" if self.source else f", which has {self.data.size} elements"
            raise FaultError(f"element {index} is out of bounds of {self.name}{length}")
        self.extent = max(self.extent, needed)

    def viewed(self, dtype: DType) -> Array:
        if dtype == self.data.dtype:
            return self.data
        if self.bounds:
            raise AbandonedError(f"{self.name} holds a dot's result and is accessed as another type")
        raw = self.data.view(np.uint8)
        return raw[: raw.size - raw.size % dtype.itemsize].view(dtype)

    def write(self, index: Array, value: Datum) -> None:
        if not self.data.flags.writeable:
            raise FaultError(f"{self.name} is a read-only array")
        dtype = value.data.dtype
        if value.bounds and not self.bounds and (dtype == self.data.dtype or is_inexact(value).any()):
            self.bounds = self.data.copy(), self.data.copy()
        self.viewed(dtype)[index] = value.data
        if self.bounds:
            self.bounds[0][index], self.bounds[1][index] = value.low, value.high
        if self.written is None:
            self.written = np.zeros(self.data.size, np.bool_)
        self.written[index * dtype.itemsize // self.data.itemsize] = True


@dataclass
class Memory:
    buffers: list[Buffer] = field(default_factory=list)

    def add(self, buffer: Buffer) -> int:
        """Give a buffer its address."""
        self.buffers.append(buffer)
        return len(self.buffers) << _SPACING_BITS

    def load(self, addresses: Array, dtype: DType) -> Datum:
        """Read at a flat list of addresses."""
        parts = list(self._resolve(addresses, dtype))
        data = np.empty(addresses.size, dtype)
        for buffer, lanes, index in parts:
            data[lanes] = buffer.viewed(dtype)[index]
        if not any(buffer.bounds for buffer, _, _ in parts):
            return Datum(data)
        low, high = data.copy(), data.copy()
        for buffer, lanes, index in parts:
            if buffer.bounds:
                low[lanes], high[lanes] = buffer.bounds[0][index], buffer.bounds[1][index]
        return Datum(data, bounds=(low, high))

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
        numbers = (addresses + (1 << _SPACING_BITS - 1)) >> _SPACING_BITS
        single = numbers.min() == numbers.max()
        for number in [int(numbers[0])] if single else np.unique(numbers).tolist():
            if not 1 <= number <= len(self.buffers):
                raise FaultError("the address is out of bounds of every argument")
            buffer = self.buffers[number - 1]
            lanes = slice(None) if single else numbers == number
            offsets = addresses[lanes] - (number << _SPACING_BITS)
            if np.bitwise_or.reduce(offsets) % dtype.itemsize:
                raise FaultError(f"an address in {buffer.name} is not aligned to {dtype.itemsize} bytes")
            buffer.reach(int(offsets.min()), int(offsets.max()) + dtype.itemsize)
            yield buffer, lanes, offsets >> dtype.itemsize.bit_length() - 1
