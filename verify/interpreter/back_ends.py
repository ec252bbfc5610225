"""The ops that only a back end's last TTGIR has: AMD's buffer accesses and upcasts, and NVIDIA's TMA."""

from collections.abc import Sequence

import numpy as np

from egg_triton.ir.layouts import parse_layout
from egg_triton.ir.nodes import Op
from egg_triton.ir.types import Type, layout_of, shape_of
from egg_triton.verify.interpreter import accesses, microscaling, on_chip
from egg_triton.verify.interpreter.accesses import Window
from egg_triton.verify.interpreter.machine import Machine, Meaning
from egg_triton.verify.interpreter.memory import Buffer
from egg_triton.verify.interpreter.numerics import F64, Array, UnsupportedError, dtype_of, is_float
from egg_triton.verify.interpreter.values import Datum, FaultError, any_of, rearrange


def _addresses(type_: Type, base: Datum, offsets: Datum, mask: Datum | None) -> Datum:
    """A buffer op's offsets are unsigned, so the hardware drops a lane that lies before its base."""
    live = np.broadcast_to(mask.certain("the mask") if mask else True, offsets.data.shape)
    steps = offsets.certain("an offset", live).astype(np.int64)
    if (steps[live] < 0).any():
        raise FaultError("an offset is negative")
    return Datum(base.certain("the base") + steps * accesses.pointee_dtype(type_).itemsize)


def _fetched(
    machine: Machine, type_: Type, base: Datum, offsets: Datum, mask: Datum | None, other: Datum | None
) -> Datum:
    dtype = accesses.pointee_dtype(type_)
    addresses = _addresses(type_, base, offsets, mask)
    return accesses.load(machine, dtype, addresses, mask, other or Datum(np.zeros((), dtype)))


def _buffer_load(machine: Machine, op: Op, base: Datum, offsets: Datum, *_: Datum) -> Datum:
    return _fetched(machine, op.operands[0].type, base, offsets, *machine.segments(op)[3:])


def _buffer_copy(machine: Machine, op: Op, memdesc: Datum, base: Datum, offsets: Datum, *_: Datum) -> Datum:
    on_chip.write(memdesc, _fetched(machine, op.operands[1].type, base, offsets, *machine.segments(op)[3:5]))
    return on_chip.TOKEN


def _buffer_store(
    machine: Machine, op: Op, value: Datum, base: Datum, offsets: Datum, *_: Datum
) -> Sequence[Datum]:
    mask = machine.segments(op)[-1]
    return accesses.store(machine, _addresses(op.operands[1].type, base, offsets, mask), value, mask)


def _buffer_atomic(machine: Machine, op: Op, base: Datum, offsets: Datum, value: Datum, *_: Datum) -> Datum:
    mask = machine.segments(op)[-1]
    return accesses.atomic(machine, op, _addresses(op.operands[0].type, base, offsets, mask), value, mask)


def _buffer_swap(machine: Machine, op: Op, base: Datum, offsets: Datum, *rest: Datum) -> Datum:
    return accesses.swap(machine, op, _addresses(op.operands[0].type, base, offsets, None), *rest[:2])


def _upcast(op: Op, x: Datum, format_: str, axis: int, scale: Datum) -> Datum:
    """Each element of `scale` covers a run along the axis."""
    shape = shape_of(op.result.type)

    def spread(part: Array) -> Array:
        return np.repeat(part, shape[axis] // part.shape[axis], axis)

    values = microscaling.element_values(x.data, format_, axis) if format_ else x.data.astype(F64)
    product = values * spread(microscaling.scale_values(scale.data))
    poison = any_of([spread(x.undefined), spread(scale.undefined)], shape)
    return Datum(product.astype(dtype_of(op.result.type)), poison)


def _scaled_upcast(machine: Machine, op: Op, x: Datum, scale: Datum) -> Datum:
    return _upcast(op, x, "" if is_float(x.data.dtype) else "e2m1", op.integer("axis"), scale)


def _upcast_mxfp(machine: Machine, op: Op, x: Datum, scale: Datum) -> Datum:
    is_rhs = parse_layout(layout_of(op.result.type)).integer("opIdx") == 1
    scale = rearrange(lambda each: np.swapaxes(each, -1, -2), scale) if is_rhs else scale
    return _upcast(op, x, microscaling.FORMATS[op.integer("fp_type")], x.data.ndim - 1 - is_rhs, scale)


def _scratch(machine: Machine, op: Op) -> Datum:
    size = op.integer("nbytes")
    return Datum(np.array(machine.memory.add(Buffer("scratch memory", np.zeros(size, np.uint8), size))))


def _write_map(machine: Machine, op: Op, place: Datum, base: Datum, *_: Datum) -> Sequence[Datum]:
    """Its sizes start with the innermost axis, and its strides are in bytes."""
    shape, strides = ([int(machine.values[x].data) for x in part[::-1]] for part in op.segments()[3:5])
    size = accesses.pointee_dtype(op.operands[1].type).itemsize
    elements = (*(stride // size for stride in strides), 1)
    window = Window(int(base.data), op.integer("fill_mode") == 1, tuple(shape), elements, (0,) * len(shape))
    machine.tensor_maps[int(place.data)] = window.packed()
    return []


def _read_map(machine: Machine, op: Op, place: Datum) -> Datum:
    if (descriptor := machine.tensor_maps.get(int(place.certain("the address")))) is None:
        raise UnsupportedError("the interpreter does not know a tensor map that the kernel has not made")
    return descriptor


def _copy_in(machine: Machine, op: Op, descriptor: Datum, *rest: Datum) -> Sequence[Datum]:
    *indices, _, memdesc, predicate = rest
    if machine.decide(op, predicate):
        block = accesses.load_block(machine, op.operands[0].type, descriptor, indices, op.operands[-2].type)
        on_chip.write(memdesc, block)
    return []


def _copy_out(machine: Machine, op: Op, descriptor: Datum, *rest: Datum) -> Sequence[Datum]:
    return accesses.store_block(machine, op, descriptor, on_chip.read(rest[-1]), *rest[:-1])


_ORDERING = (
    "ttng.tensormap_fenceproxy_acquire", "ttng.async_tma_store_wait", "rocdl.s.setprio", "rocdl.s.barrier",
    "rocdl.sched.barrier", "rocdl.sched.group.barrier", "rocdl.iglp.opt", "rocdl.s.waitcnt",
    "amdg.async_wait", "amdg.cond_barrier", "amdg.memory_counter_wait", "amdg.instruction_sched_hint",
)  # fmt: skip

MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(_ORDERING, lambda machine, op, *operands: on_chip.tokens(op.results)),
    # Only the barriers of a ping-pong schedule ask which thread they are in.
    "rocdl.workitem.id.x": lambda machine, op: Datum(np.zeros((), np.int32)),
    "amdg.buffer_load": _buffer_load,
    "amdg.buffer_load_to_local": _buffer_copy,
    "amdg.buffer_store": _buffer_store,
    "amdg.buffer_atomic_rmw": _buffer_atomic,
    "amdg.buffer_atomic_cas": _buffer_swap,
    "amdg.in_thread_transpose": lambda machine, op, x: x,
    "amdg.scaled_upcast_fp4": _scaled_upcast,
    "amdg.scaled_upcast_fp8": _scaled_upcast,
    "amdg.upcast_mxfp": _upcast_mxfp,
    "ttg.global_scratch_alloc": _scratch,
    "ttng.tensormap_create": _write_map,
    "ttng.reinterpret_tensor_descriptor": _read_map,
    "ttng.async_tma_copy_global_to_local": _copy_in,
    "ttng.async_tma_copy_local_to_global": _copy_out,
}
