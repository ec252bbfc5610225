"""Shared and tensor memory. Every op completes at once, so barriers and waits do nothing."""

from collections.abc import Sequence

import numpy as np

from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import shape_of
from egg_triton.verify.interpreter import accesses
from egg_triton.verify.interpreter.machine import Machine, Meaning
from egg_triton.verify.interpreter.numerics import Array, UnsupportedError, dtype_of
from egg_triton.verify.interpreter.values import Cells, Datum, FaultError, poisoned, rearrange, take

TOKEN = Datum(np.array(0))


def allocate(content: Datum) -> Datum:
    """A memdesc of a new buffer."""
    positions = np.arange(content.data.size).reshape(content.data.shape)
    return Datum(positions, cells=Cells(rearrange(np.ravel, content)))


def _cells(memdesc: Datum) -> Cells:
    if not memdesc.cells:
        raise FaultError("the memdesc is undefined")
    return memdesc.cells


def read(memdesc: Datum) -> Datum:
    return take(_cells(memdesc).content, memdesc.data)


def write(memdesc: Datum, value: Datum) -> None:
    def scatter(old: Array, new: Array) -> Array:
        merged = old.copy()
        merged[memdesc.data] = new
        return merged

    cells = _cells(memdesc)
    cells.content, cells.written = rearrange(scatter, cells.content, value), True


def tokens(results: Sequence[Value]) -> list[Datum]:
    return [TOKEN] * len(results)


def _alloc(machine: Machine, op: Op, content: Datum | None = None) -> Sequence[Datum]:
    type_ = op.result.type
    return [allocate(content or poisoned(shape_of(type_), dtype_of(type_))), *tokens(op.results[1:])]


def _dealloc(machine: Machine, op: Op, memdesc: Datum) -> Sequence[Datum]:
    write(memdesc, poisoned((), _cells(memdesc).content.data.dtype))
    return []


def _load(machine: Machine, op: Op, memdesc: Datum, *token: Datum) -> Sequence[Datum]:
    if op.get("redOp"):
        raise UnsupportedError("the interpreter does not know a load that also reduces")
    return [read(memdesc), *tokens(op.results[1:])]


def _local_store(machine: Machine, op: Op, value: Datum, memdesc: Datum) -> Sequence[Datum]:
    write(memdesc, value)
    return []


def _tmem_store(machine: Machine, op: Op, memdesc: Datum, *rest: Datum) -> Sequence[Datum]:
    *_, value, predicate = rest
    if machine.decide(op, predicate):
        write(memdesc, value)
    return tokens(op.results)


def _async_copy(machine: Machine, op: Op, pointers: Datum, memdesc: Datum, *rest: Datum) -> Datum:
    """`cp.async` fills the lanes that are masked off with zeros."""
    dtype = dtype_of(op.operands[1].type)
    mask, other, *_ = (*rest, None, None)
    write(memdesc, accesses.load(machine, dtype, pointers, mask, other or Datum(np.zeros((), dtype))))
    return TOKEN


_SYNCHRONISATION = (
    "gpu.barrier", "ttg.barrier", "ttg.local_barrier", "ttg.async_commit_group", "ttg.async_wait",
    "ttng.fence_async_shared", "ttng.init_barrier", "ttng.inval_barrier", "ttng.wait_barrier",
    "ttng.arrive_barrier", "ttng.barrier_expect", "ttng.tc_gen5_commit",
)  # fmt: skip

MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(_SYNCHRONISATION, lambda machine, op, *operands: tokens(op.results)),
    "ttg.local_alloc": _alloc,
    "ttg.local_dealloc": _dealloc,
    "ttg.local_load": _load,
    "ttg.local_store": _local_store,
    "ttg.async_copy_global_to_local": _async_copy,
    "ttng.tmem_alloc": _alloc,
    "ttng.tmem_load": _load,
    "ttng.tmem_store": _tmem_store,
    "ttng.warp_group_dot_wait": lambda machine, op, *operands: operands,
}
