"""The ops on global memory: pointers, loads, stores, atomics, block pointers and tensor descriptors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.ops.functions import Function, broadcast
from egg_triton.ir.types import Opaque, Pointer, Tensor, Type, element_of, parse_type, shape_of
from egg_triton.verify.interpreter.elementwise import FUNCTIONS, apply
from egg_triton.verify.interpreter.machine import Machine, Meaning
from egg_triton.verify.interpreter.numerics import (
    Array,
    DType,
    UnsupportedError,
    dtype_of,
    is_float,
    signed,
    unsigned,
)
from egg_triton.verify.interpreter.values import Datum, poisoned, rearrange, take

_PAD_NAN = 2
_DESCRIPTOR = re.compile(r"!tt\.tensordesc<(?:tensor<)?((?:\d+x)+)[su]?(\w+)")
_AND, _OR = Function(np.bitwise_and), Function(np.bitwise_or)

# Triton's RMWOp, as the function of the old and the new value.
_ATOMICS = {
    1: _AND,
    2: _OR,
    3: FUNCTIONS["arith.xori"],
    4: FUNCTIONS["arith.addi"],
    5: FUNCTIONS["arith.addf"],
    6: FUNCTIONS["arith.maxsi"],
    7: FUNCTIONS["arith.minsi"],
    8: FUNCTIONS["arith.maxui"],
    9: FUNCTIONS["arith.minui"],
    10: Function(lambda old, new: new, monotonic=True),
}
_COMPARE_AND_SWAP = Function(
    lambda old, expected, new: np.where(unsigned(old) == unsigned(expected), new, old)
)


@dataclass(frozen=True)
class Window:
    """A block pointer or a tensor descriptor: a block's place in a strided tensor."""

    base: int
    pads_with_nan: bool
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offsets: tuple[int, ...]

    def packed(self) -> Datum:
        return Datum(np.array([self.base, self.pads_with_nan, *self.shape, *self.strides, *self.offsets]))

    @staticmethod
    def of(packed: Datum) -> "Window":
        fields = packed.certain("the block pointer or descriptor")
        shape, strides, offsets = (tuple(part) for part in fields[2:].reshape(3, -1).tolist())
        return Window(int(fields[0]), bool(fields[1]), shape, strides, offsets)

    def moved(self, steps: Sequence[Datum]) -> "Window":
        return replace(
            self, offsets=tuple(a + b for a, b in zip(self.offsets, _integers(steps), strict=True))
        )

    def lanes(self, block: Tensor, checked: Sequence[int]) -> tuple[Datum, Datum]:
        """Each element's address, and whether it is inside the tensor along the checked axes."""
        addresses, inside = np.full(block.shape, self.base), np.ones(block.shape, np.bool_)
        for axis, steps in enumerate(np.indices(block.shape, sparse=True)):
            index = steps + self.offsets[axis]
            addresses += index * self.strides[axis] * dtype_of(block).itemsize
            if axis in checked:
                inside &= (index >= 0) & (index < self.shape[axis])
        return Datum(addresses), Datum(inside)


def block_of(type_: Type) -> Tensor | None:
    """The block that a block pointer or a descriptor stands for."""
    if isinstance(type_, Pointer) and isinstance(type_.pointee, Tensor):
        return type_.pointee
    if isinstance(type_, Opaque) and (found := _DESCRIPTOR.match(type_.text)):
        return Tensor(tuple(map(int, found.group(1).split("x")[:-1])), parse_type(found.group(2)))
    return None


def pointee_dtype(type_: Type) -> DType:
    pointer = element_of(type_)
    return dtype_of(pointer.pointee if isinstance(pointer, Pointer) else pointer)


def _integers(scalars: Sequence[Datum]) -> tuple[int, ...]:
    return tuple(int(x.certain("a size or an offset")) for x in scalars)


def _live(pointers: Datum, mask: Datum | None) -> tuple[Array, Array]:
    """Which lanes take part, and their addresses."""
    live = broadcast(mask.certain("the mask") if mask else np.array(True), pointers.data.shape)
    addresses = pointers.certain("an address", live)
    return live, addresses.ravel() if live.all() else addresses[live]


def _spread(values: Datum, live: Array, other: Datum | None) -> Datum:
    """Put the live lanes' values in their places. The rest are `other`, or undefined."""
    if values.data.size == live.size:
        return rearrange(lambda x: x.reshape(live.shape), values)

    def fill(x: Array, rest: Array) -> Array:
        filled = broadcast(rest, live.shape).copy()
        filled[live] = x
        return filled

    return rearrange(fill, values, other or poisoned((), values.data.dtype))


def load(machine: Machine, dtype: DType, pointers: Datum, mask: Datum | None, other: Datum | None) -> Datum:
    live, addresses = _live(pointers, mask)
    machine.spend(10_000 + 3 * addresses.size)
    return _spread(machine.memory.load(addresses, dtype), live, other)


def store(machine: Machine, pointers: Datum, value: Datum, mask: Datum | None) -> Sequence[Datum]:
    live, addresses = _live(pointers, mask)
    machine.spend(50_000 + 8 * addresses.size)
    machine.memory.store(addresses, take(value, live))
    return []


def _padding(dtype: DType, nan: bool) -> Datum:
    return Datum(np.array(np.nan if nan and is_float(dtype) else 0).astype(dtype))


def _load_op(machine: Machine, op: Op, pointers: Datum, *rest: Datum) -> Datum:
    dtype = dtype_of(op.result.type)
    if block := block_of(op.operands[0].type):
        lanes, inside = Window.of(pointers).lanes(block, op.integers("boundaryCheck"))
        padding = _padding(dtype, op.integer("padding") == _PAD_NAN) if op.get("padding") else None
        return load(machine, dtype, lanes, inside, padding)
    mask, other, *_ = (*rest, None, None)
    return load(machine, dtype, pointers, mask, other)


def _store_op(machine: Machine, op: Op, pointers: Datum, value: Datum, *rest: Datum) -> Sequence[Datum]:
    mask = rest[0] if rest else None
    if block := block_of(op.operands[0].type):
        pointers, mask = Window.of(pointers).lanes(block, op.integers("boundaryCheck"))
    return store(machine, pointers, value, mask)


def _add_pointer(machine: Machine, op: Op, pointers: Datum, offsets: Datum) -> Datum:
    size = pointee_dtype(op.result.type).itemsize
    advance = Function(lambda base, steps: base + np.multiply(signed(steps), size, dtype=np.int64))
    return apply(advance, pointers.data.dtype, [pointers, offsets])


def _update(
    machine: Machine, function: Function, pointers: Datum, operands: Sequence[Datum], mask: Datum | None
) -> Datum:
    """Read, modify and write each lane in order, and give the old values."""
    live, addresses = _live(pointers, mask)
    dtype, lanes = operands[0].data.dtype, [take(x, live) for x in operands]
    # Lanes that share an address take turns; each turn is one vector operation.
    order = np.argsort(addresses, kind="stable")
    turn = np.empty(addresses.size, np.int64)
    turn[order] = np.arange(addresses.size) - np.searchsorted(addresses[order], addresses[order])
    olds = Datum(np.zeros(addresses.size, dtype))
    for number in range(turn.max(initial=-1) + 1):
        now = turn == number
        old = machine.memory.load(addresses[now], dtype)
        machine.memory.store(addresses[now], apply(function, dtype, [old, *(take(x, now) for x in lanes)]))
        olds = _spread(old, now, olds)
        machine.spend(60_000)
    return _spread(olds, live, None)


def atomic(machine: Machine, op: Op, pointers: Datum, value: Datum, mask: Datum | None = None) -> Datum:
    return _update(machine, _ATOMICS[op.integer("atomic_rmw_op")], pointers, [value], mask)


def swap(machine: Machine, op: Op, pointers: Datum, *values: Datum) -> Datum:
    return _update(machine, _COMPARE_AND_SWAP, pointers, values, None)


def _make_window(machine: Machine, op: Op, base: Datum, *sizes: Datum) -> Datum:
    is_descriptor = op.name == "tt.make_tensor_descriptor"
    rank, numbers = len(sizes) // (2 if is_descriptor else 3), _integers(sizes)
    shape, strides, offsets = numbers[:rank], numbers[rank : 2 * rank], numbers[2 * rank :] or (0,) * rank
    return Window(_integers([base])[0], op.integer("padding") == _PAD_NAN, shape, strides, offsets).packed()


def _described(type_: Type, descriptor: Datum, indices: Sequence[Datum]) -> tuple[Datum, Datum]:
    if not (block := block_of(type_)):
        raise UnsupportedError(f"the interpreter does not know the type {type_}")
    return Window.of(descriptor).moved(indices).lanes(block, range(len(block.shape)))


def load_block(
    machine: Machine, type_: Type, descriptor: Datum, indices: Sequence[Datum], result: Type
) -> Datum:
    dtype = dtype_of(result)
    lanes, inside = _described(type_, descriptor, indices)
    block = load(machine, dtype, lanes, inside, _padding(dtype, Window.of(descriptor).pads_with_nan))
    return rearrange(lambda x: x.reshape(shape_of(result)), block)


def _descriptor_load(machine: Machine, op: Op, descriptor: Datum, *indices: Datum) -> Datum:
    return load_block(machine, op.operands[0].type, descriptor, indices, op.result.type)


def store_block(machine: Machine, op: Op, descriptor: Datum, value: Datum, *at: Datum) -> Sequence[Datum]:
    lanes, inside = _described(op.operands[0].type, descriptor, at)
    return store(machine, lanes, rearrange(lambda x: x.reshape(lanes.data.shape), value), inside)


MEANINGS: dict[str, Meaning] = {
    "tt.addptr": _add_pointer,
    "tt.load": _load_op,
    "tt.store": _store_op,
    "tt.atomic_load": _load_op,
    "tt.atomic_store": _store_op,
    "tt.atomic_rmw": atomic,
    "tt.atomic_cas": swap,
    "tt.make_tensor_ptr": _make_window,
    "tt.advance": lambda machine, op, window, *steps: Window.of(window).moved(steps).packed(),
    "tt.make_tensor_descriptor": _make_window,
    "tt.descriptor_load": _descriptor_load,
    "tt.descriptor_store": store_block,
}
