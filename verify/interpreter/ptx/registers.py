"""PTX's types. A register is an array of 64-bit words, one for each run of the asm."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import ml_dtypes
import numpy as np

from egg_triton.verify.interpreter.numerics import (
    BF16,
    F16,
    F32,
    F64,
    Array,
    DType,
    UnsupportedError,
    limits,
    unsigned,
)

WORD = np.dtype(np.uint64)

_FLOATS: dict[str, DType] = {
    "f16": F16,
    "bf16": BF16,
    "f32": F32,
    "tf32": F32,
    "f64": F64,
    "e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
    "ue8m0": np.dtype(ml_dtypes.float8_e8m0fnu),
}
_INTEGER = re.compile(r"([bus])(8|16|32|64)")


@dataclass(frozen=True)
class Format:
    """A type suffix. `f16x2` is two lanes of f16."""

    name: str
    dtype: DType
    bits: int
    """Of one lane."""
    lanes: int = 1

    @property
    def is_float(self) -> bool:
        return self.name in _FLOATS

    @property
    def is_signed(self) -> bool:
        return self.name[0] == "s"

    def read(self, word: Array) -> Array:
        """The numbers in a register, with the lanes along a new first axis."""
        parts = np.stack(split(word, self.bits, self.lanes))
        return parts.astype(f"u{self.dtype.itemsize}").view(self.dtype)

    def write(self, lanes: Array) -> Array:
        """A NaN that an instruction makes has every bit set but the sign."""
        words = unsigned(lanes.astype(self.dtype)).astype(WORD)
        if self.is_float and self.name not in ("tf32", "ue8m0"):
            words = np.where(np.isnan(lanes), np.uint64((1 << self.bits - 1) - 1), words)
        return join(list(words), self.bits)

    def flushed(self, lanes: Array) -> Array:
        tiny = np.abs(lanes.astype(F64)) < float(limits(self.dtype).smallest_normal)
        return np.where(tiny, np.copysign(0.0, lanes.astype(F64)).astype(lanes.dtype), lanes)


def format_of(suffix: str) -> Format | None:
    name = suffix.removesuffix("x2")
    lanes = 1 + (name != suffix)
    if name in _FLOATS:
        return Format(name, _FLOATS[name], 4 if name == "e2m1" else 8 * _FLOATS[name].itemsize, lanes)
    if found := _INTEGER.fullmatch(name):
        bits = int(found[2])
        return Format(name, np.dtype(f"{'i' if found[1] == 's' else 'u'}{bits // 8}"), bits, lanes)
    return Format(name, np.dtype(np.uint8), 1) if suffix == "pred" else None


def split(word: Array, bits: int, count: int) -> list[Array]:
    return [(word >> np.uint64(bits * lane)) & np.uint64((1 << bits) - 1) for lane in range(count)]


def join(parts: Sequence[Array], bits: int) -> Array:
    mask = np.uint64((1 << bits) - 1)
    return reduce(np.bitwise_or, ((part & mask) << np.uint64(bits * lane) for lane, part in enumerate(parts)))


def admit(modifiers: set[str], *known: str) -> None:
    if unknown := modifiers - set(known):
        raise UnsupportedError(f"the modifier .{min(unknown)}")
