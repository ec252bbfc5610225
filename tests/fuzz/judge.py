"""What a kernel must compute. Its source runs as plain Python, on a `tl` that is made of NumPy.

Nothing of egg-triton or of Triton is used. Floats are held in float64, and integers in int64.
"""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import ml_dtypes
import numpy as np

from fuzz.drafts import HEADER, TYPES

_FP4 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float64)


class Tile(np.ndarray):
    """Its integers divide as C's do."""

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return array.view(Tile)

    def __mod__(self, other):
        return np.fmod(self, other)

    def __floordiv__(self, other):
        return np.floor_divide(self - self % other, other)

    def __iadd__(self, other):
        return self + other

    def to(self, dtype):
        return _tile(np.asarray(self).astype(dtype))


@dataclass(frozen=True)
class Address:
    """A pointer as a number of bytes."""

    memory: np.ndarray
    bytes: np.ndarray

    def __add__(self, more):
        return Address(self.memory, self.bytes + more)

    def to(self, _):
        return Pointers(self.memory, self.bytes // self.memory.itemsize)


def _tile(values):
    values = np.asarray(values)
    wide = {"i": np.int64, "u": np.int64, "b": np.bool_}.get(values.dtype.kind, np.float64)
    return values.astype(wide).view(Tile)


@dataclass(frozen=True)
class Pointers:
    memory: np.ndarray
    offsets: np.ndarray

    def __add__(self, offsets):
        return Pointers(self.memory, self.offsets + offsets)

    def to(self, _):
        return Address(self.memory, self.offsets * self.memory.itemsize)

    @property
    def dtype(self):
        return self.memory.dtype

    def lanes(self, mask):
        offsets, live = np.broadcast_arrays(np.asarray(self.offsets), np.asarray(mask))
        if not ((offsets[live] >= 0) & (offsets[live] < self.memory.size)).all():
            raise IndexError("the grammar has made a kernel that leaves its tensor")
        return offsets[live], live


def _load(pointers, mask=True, other=np.nan):
    offsets, live = pointers.lanes(mask)
    values = _tile(pointers.memory[offsets])
    loaded = np.full(live.shape, other if values.dtype.kind == "f" else np.nan_to_num(other), values.dtype)
    loaded[live] = values
    return _tile(loaded)


def _store(pointers, values, mask=True):
    offsets, live = pointers.lanes(mask)
    pointers.memory[offsets] = np.broadcast_to(np.asarray(values), live.shape)[live].astype(
        pointers.memory.dtype
    )


def _descriptor(base, shape, strides, tile):
    def load(corner):
        rows, columns = (int(start) + np.arange(size) for start, size in zip(corner, tile, strict=True))
        inside = (rows < shape[0])[:, None] & (columns < shape[1])
        return _load(base + (rows[:, None] * strides[0] + columns), inside, 0)

    return SimpleNamespace(load=load)


def _dot(a, b, total=0, **_):
    product = np.asarray(a, np.float64) @ np.asarray(b, np.float64)
    return _tile(product.astype(a.dtype)) + total


def _decoded(x, scales, form):
    """K is the last axis."""
    if form == "e2m1":
        x = _FP4[np.stack([x & 15, x >> 4], -1).reshape(len(x), -1)]
    return _tile(x if scales is None else x * np.repeat(2.0 ** (scales - 127), 32, 1))


def _dot_scaled(a, a_scales, a_form, b, b_scales, b_form, total=0):
    return _dot(_decoded(a, a_scales, a_form), _decoded(b.T, b_scales, b_form).T, total)


def _language(program, programs):
    return SimpleNamespace(
        **{name: dtype for dtype, name in TYPES.values()},
        **{name: partial(_lifted, getattr(np, name)) for name in ("where", "maximum", "minimum", "exp")},
        **{
            name: partial(_lifted, getattr(np, name))
            for name in ("sum", "max", "min", "arange", "full", "zeros")
        },
        program_id=lambda axis: _tile(program * (axis == 0)),
        num_programs=lambda axis: _tile(programs if axis == 0 else 1),
        range=lambda *bounds, **_: map(_tile, range(*map(int, bounds))),
        cdiv=lambda x, y: (x + y - 1) // y,
        multiple_of=lambda x, _: x,
        max_contiguous=lambda x, _: x,
        assume=lambda _: None,
        debug_barrier=lambda: None,
        trans=np.transpose,
        reshape=np.reshape,
        load=_load,
        store=_store,
        make_tensor_descriptor=_descriptor,
        dot=_dot,
        dot_scaled=_dot_scaled,
    )


def _lifted(function, *arguments):
    return _tile(function(*arguments))


def expected(kernel):
    """What each of the kernel's buffers must hold in the end."""
    memory = {id(buffer): buffer.data.copy() for buffer in kernel.buffers}
    for program in range(kernel.programs):
        names = {"tl": _language(program, kernel.programs)}
        exec(kernel.source.removeprefix(HEADER), names)
        pointers = (Pointers(memory[id(buffer)], _tile(0)) for buffer in kernel.pointers.values())
        with np.errstate(all="ignore"):
            names["kernel"](*pointers, *map(_tile, kernel.scalars.values()))
    return list(memory.values())


def difference(kernel, results, wanted):
    """In words, or "". A result may hold several copies of its buffer."""
    for buffer, result, want in zip(kernel.buffers, results, wanted, strict=True):
        got, want = result.astype(np.float64).reshape(-1, want.size), want.astype(np.float64)
        allowed = buffer.tolerance * np.abs(want[np.isfinite(want)]).max(initial=1)
        if (wrong := np.argwhere(~np.isclose(got, want, rtol=0, atol=allowed, equal_nan=True))).size:
            (copy, at), name = (
                wrong[0],
                next(name for name, each in kernel.pointers.items() if each is buffer),
            )
            return f"{name}[{at}] is {got[copy, at]}, not {want[at]}; {len(wrong)} of {got.size} are wrong"
    return ""
