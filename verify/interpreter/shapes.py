"""The ops that make tensors, or move their elements. Layouts do not affect values, so they are ignored."""

from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.types import Opaque, Pointer, Tensor, element_of, shape_of
from egg_triton.verify.interpreter.machine import Machine, Meaning
from egg_triton.verify.interpreter.numerics import F32, Array, dtype_of, unsigned
from egg_triton.verify.interpreter.values import Datum, FaultError, any_of, poisoned, rearrange, take


def _moving(move: Callable[..., Array]) -> Meaning:
    return lambda machine, op, *operands: rearrange(partial(move, op), *operands)


def _poison(machine: Machine, op: Op) -> Datum:
    type_ = op.result.type
    is_handle = isinstance(type_, Opaque) or (
        isinstance(type_, Pointer) and isinstance(type_.pointee, Tensor)
    )
    return poisoned(shape_of(type_), np.dtype(np.int64) if is_handle else dtype_of(type_))


def _checked(index: Datum, size: int) -> Array:
    positions = index.certain("the index")
    if (outside := (positions < 0) | (positions >= size)).any():
        raise FaultError(f"index {positions[outside][0]} is out of bounds of an axis of {size}")
    return positions


def _extract(machine: Machine, op: Op, source: Datum, *indices: Datum) -> Datum:
    sizes = source.data.shape
    return take(source, tuple(int(_checked(i, size)) for i, size in zip(indices, sizes, strict=False)))


def _gather(machine: Machine, op: Op, source: Datum, indices: Datum) -> Datum:
    axis = op.integer("axis")
    positions = _checked(indices, source.data.shape[axis])
    return rearrange(lambda x: np.take_along_axis(x, positions, axis), source)


def _slice(op: Op, x: Array) -> Array:
    shape = shape_of(op.result.type)
    offsets = op.integers("offsets")
    if not offsets:
        starts = [0] * len(shape)
        starts[op.integer("dim", default=-1)] = op.integer("N", default=op.integer("offset"))
        offsets = tuple(starts)
    return x[tuple(slice(start, start + size) for start, size in zip(offsets, shape, strict=True))]


def _histogram(machine: Machine, op: Op, source: Datum, mask: Datum | None = None) -> Datum:
    (bins,) = shape_of(op.result.type)
    live = mask.certain("the mask") if mask else np.array(True)
    values = source.certain("a counted value", live)
    counted = values[live & (values >= 0) & (values < bins)]
    return Datum(np.bincount(counted, minlength=bins).astype(dtype_of(op.result.type)))


def _unpack_fp4(machine: Machine, op: Op, packed: Datum) -> Datum:
    axis, shape = op.integer("axis"), shape_of(op.result.type)
    codes = unsigned(packed.certain("the packed value", ~packed.undefined))
    nibbles = np.stack([codes & 15, codes >> 4], axis + 1).reshape(shape)
    values = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(F32)
    poison = any_of([np.repeat(packed.undefined, 2, axis)], shape)
    return Datum(values.astype(dtype_of(element_of(op.result.type)))[nibbles], poison)


def _range(machine: Machine, op: Op) -> Datum:
    return Datum(np.arange(op.integer("start"), op.integer("end"), dtype=np.int32))


def _tabled(term: str, *fields: Callable[[Op], object]) -> Meaning:
    move = TERM_OPS[term].moves
    assert move
    return _moving(lambda op, *arrays: move(*arrays, *(field(op) for field in fields)))


def _shape(op: Op) -> tuple[int, ...]:
    return shape_of(op.result.type)


_RESHAPE = _tabled("tt.reshape", _shape)
_TRANSPOSE = _tabled("tt.trans", lambda op: op.integers("order"))

MEANINGS: dict[str, Meaning] = {
    "arith.constant": lambda machine, op: machine.constants[op.result],
    "ub.poison": _poison,
    "tt.make_range": _range,
    "tt.get_program_id": lambda machine, op: Datum(
        np.array(machine.program_id[op.integer("axis")], np.int32)
    ),
    "tt.get_num_programs": lambda machine, op: Datum(np.array(machine.grid[op.integer("axis")], np.int32)),
    "tt.splat": _tabled("tt.splat", _shape),
    "tt.broadcast": _tabled("tt.broadcast", _shape),
    "tt.unsplat": _tabled("tt.unsplat"),
    "tt.expand_dims": _RESHAPE,
    "tt.reshape": _RESHAPE,
    "tt.trans": _TRANSPOSE,
    "tt.cat": _moving(lambda op, x, y: np.concatenate([x, y])),
    "tt.join": _tabled("tt.join"),
    "tt.split": lambda machine, op, x: [take(x, (..., 0)), take(x, (..., 1))],
    "tt.gather": _gather,
    "tt.histogram": _histogram,
    "tensor.extract": _extract,
    "ttg.convert_layout": lambda machine, op, x: x,
    "ttg.fp4_to_fp": _unpack_fp4,
    "ttg.memdesc_trans": _TRANSPOSE,
    "ttg.memdesc_reshape": _RESHAPE,
    "ttg.memdesc_index": lambda machine, op, x, index: _RESHAPE(machine, op, _extract(machine, op, x, index)),
    "ttg.memdesc_subslice": _moving(_slice),
    "ttng.tmem_subslice": _moving(_slice),
}
