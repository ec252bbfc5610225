"""The dot ops. Each sums exact products in f64 and rounds once, to its accumulator's type."""

from collections.abc import Sequence

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.ops.functions import Function
from egg_triton.ir.types import shape_of
from egg_triton.verify.interpreter import intervals, microscaling, on_chip, tolerance
from egg_triton.verify.interpreter.elementwise import apply
from egg_triton.verify.interpreter.machine import Machine, Meaning
from egg_triton.verify.interpreter.numerics import (
    BF16,
    F16,
    F32,
    F64,
    Array,
    UnsupportedError,
    dtype_of,
    is_float,
    round_to,
    truncate_to_tf32,
    unsigned,
)
from egg_triton.verify.interpreter.products import (
    Factor,
    bounds_of_product,
    poison_of_product,
    sum_of_products,
)
from egg_triton.verify.interpreter.values import Datum, any_of, rearrange


def _two_bf16_parts(x: Array) -> Array:
    high = x.astype(BF16).astype(F32)
    return np.where(np.isfinite(high), high + (x - high).astype(BF16).astype(F32), x)


# What each precision keeps of an f32 operand. The others keep it all.
_KEPT = {
    "tf32": Function(truncate_to_tf32, monotonic=True),
    "bf16x3": Function(_two_bf16_parts, monotonic=True),
}


def _accumulate(machine: Machine, op: Op, a: Factor, b: Factor, c: Datum, poison: Array | None) -> Datum:
    total = sum_of_products(a.values, b.values, c.data)
    machine.spend(30_000 + total.size * (8 + a.values.shape[-1] // 16))
    data, bounds = round_to(total, c.data.dtype), None
    if op in machine.allowances or c.bounds or a.slack is not None or b.slack is not None:
        bounds = bounds_of_product(a, b, c, total, machine.allowances.get(op, tolerance.Allowance(0.0)))
        machine.spend(40 * total.size)
    return Datum(data, poison, bounds)


def _poison(a: Datum, b: Datum, c: Datum) -> Array | None:
    if a.poison is None and b.poison is None:
        return c.poison
    return any_of([poison_of_product(a.undefined, b.undefined, c.undefined)], c.data.shape)


def _plain(machine: Machine, op: Op, a: Datum, b: Datum, c: Datum) -> Datum:
    poison = _poison(a, b, c)
    if not is_float(c.data.dtype):
        rows, columns = (x.data if op.get("is_unsigned") is None else unsigned(x.data) for x in (a, b))
        data = (rows.astype(np.int64) @ columns.astype(np.int64) + c.data).astype(c.data.dtype)
        machine.spend(data.size * rows.shape[-1] // 2)
        lost = poison_of_product(*map(intervals.is_inexact, (a, b, c)))
        return Datum(data, poison, intervals.unbounded_where(lost, (data, data)) if lost.any() else None)
    if kept := _KEPT.get(tolerance.precision(op)):
        a, b = apply(kept, F32, [a]), apply(kept, F32, [b])
    lhs, rhs = (Factor(x.data.astype(F64), intervals.radius(x) if x.bounds else None) for x in (a, b))
    return _accumulate(machine, op, lhs, rhs, c, poison)


def _scaled_factor(
    machine: Machine, op: Op, side: int, operand: Datum, scale: Datum | None, rows: int
) -> tuple[Factor, Array]:
    """One operand of a scaled dot with K as its last axis, and which of its elements are undefined."""
    formats = tolerance.formats(op)
    packed_axis = -1 if operand.data.shape[-2] == rows else -2
    elements = microscaling.element_values(operand.data, formats[side], packed_axis)

    def spread(x: Array) -> Array:
        """Give each element the entry of its byte, or of its group."""
        if x.ndim != elements.ndim or np.remainder(elements.shape, x.shape).any():
            raise UnsupportedError("the interpreter does not know this arrangement of scales")
        for axis, count in enumerate(np.floor_divide(elements.shape, x.shape)):
            x = x if count == 1 else np.repeat(x, count, axis)
        return x

    scale = scale or Datum(np.ones((1,) * elements.ndim))
    scales = spread(microscaling.scale_values(scale.data))
    values, slack = elements * scales, None
    if operand.bounds or scale.bounds:
        reach = spread(intervals.radius(operand)) * np.abs(np.nan_to_num(scales))
        lost = spread(intervals.is_inexact(scale)) | np.isnan(reach)
        slack = np.where(lost | ((reach > 0) & (not is_float(operand.data.dtype))), np.inf, reach)
    if op in machine.allowances:
        # A lowering holds the element, and then its scaled value, in a 16-bit type.
        compute = F16 if "fp16" in formats and formats[side] != "bf16" else BF16
        loss = np.abs((elements * scales).astype(F32).astype(compute).astype(F64) - values)
        loss = np.where(np.isfinite(values), np.where(np.isnan(loss), np.inf, loss), 0.0)
        if op.get("fastMath") == "true":
            loss[np.isnan(scales)] = np.inf
        slack = loss if slack is None else loss + slack * (1 + 2.0**-7) + np.abs(_rounding(values, slack))
    return Factor(values, slack), spread(operand.undefined) | spread(scale.undefined)


def _rounding(values: Array, slack: Array) -> Array:
    """What narrowing may add to an operand that is already uncertain."""
    return np.where(np.isfinite(values) & (slack > 0), values * 2.0**-8, 0.0)


def _transposed(x: Array) -> Array:
    return np.swapaxes(x, -1, -2)


def _scaled(machine: Machine, op: Op, a: Datum, b: Datum, c: Datum, scales: Sequence[Datum | None]) -> Datum:
    rows, columns = c.data.shape[-2:]
    lhs, lhs_undefined = _scaled_factor(machine, op, 0, a, scales[0], rows)
    rhs, rhs_undefined = _scaled_factor(machine, op, 1, rearrange(_transposed, b), scales[1], columns)
    machine.spend(20 * (lhs.values.size + rhs.values.size))
    rhs = Factor(_transposed(rhs.values), None if rhs.slack is None else _transposed(rhs.slack))
    if lhs.values.shape[-1] != rhs.values.shape[-2]:
        raise UnsupportedError("its operands differ in K once they are unpacked")
    poison = any_of([poison_of_product(lhs_undefined, _transposed(rhs_undefined), c.undefined)], c.data.shape)
    return _accumulate(machine, op, lhs, rhs, c, poison)


def _zeros(op: Op) -> Datum:
    accumulator = op.operands[2].type
    return Datum(np.zeros(shape_of(accumulator), dtype_of(accumulator)))


def _dot_scaled(machine: Machine, op: Op, a: Datum, b: Datum, c: Datum, *_: Datum) -> Datum:
    return _scaled(machine, op, a, b, c, machine.segments(op)[3:])


def _warp_group_dot(machine: Machine, op: Op, a: Datum, b: Datum, c: Datum, *flag: Datum) -> Datum:
    c = c if not flag or machine.decide(op, flag[0]) else _zeros(op)
    return _plain(machine, op, on_chip.read(a) if a.cells else a, on_chip.read(b), c)


def _tensor_core_mma(machine: Machine, op: Op, a: Datum, b: Datum, d: Datum, *_: Datum) -> Sequence[Datum]:
    if op.get("two_ctas") is not None and shape_of(op.operands[1].type)[-1] != d.data.shape[-1]:
        raise UnsupportedError("the interpreter does not know an MMA that is split between two CTAs")
    *scales, use_accumulator, predicate = (machine.values[values[0]] for values in op.segments()[4:-2])
    if predicate.certain("the predicate"):
        c = on_chip.read(d) if machine.decide(op, use_accumulator) else _zeros(op)
        operands = machine, op, on_chip.read(a), on_chip.read(b), c
        on_chip.write(
            d, _scaled(*operands, [on_chip.read(x) for x in scales]) if scales else _plain(*operands)
        )
    return on_chip.tokens(op.results)


MEANINGS: dict[str, Meaning] = {
    "tt.dot": _plain,
    "tt.dot_scaled": _dot_scaled,
    "ttng.warp_group_dot": _warp_group_dot,
    "ttng.tc_gen5_mma": _tensor_core_mma,
    "ttng.tc_gen5_mma_scaled": _tensor_core_mma,
}
