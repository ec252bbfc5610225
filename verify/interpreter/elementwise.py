"""The ops that work on each element alone: arith, math and casts."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.ops import PURE_OPS
from egg_triton.ir.ops.functions import Function, as_signed, as_unsigned, width
from egg_triton.verify.interpreter import intervals
from egg_triton.verify.interpreter.machine import Machine, Meaning
from egg_triton.verify.interpreter.numerics import (
    F64,
    Array,
    DType,
    UnsupportedError,
    dtype_of,
    is_float,
    round_to,
    wrap,
)
from egg_triton.verify.interpreter.values import Datum, any_of, are_plain, choose


def apply(function: Function, dtype: DType, operands: Sequence[Datum]) -> Datum:
    def compute(*arrays: Array) -> Array:
        result = np.asarray(function.compute(*arrays))
        if result.dtype == dtype:
            return result
        return round_to(result, dtype) if is_float(dtype) else wrap(result, dtype)

    arrays = [x.data for x in operands]
    data = compute(*arrays)
    if not function.undefined and are_plain(operands):
        return Datum(data)
    undefined = np.asarray(function.undefined(*arrays)) if function.undefined else None
    poison = any_of([undefined, *(x.poison for x in operands)], data.shape)
    if not (bounded := [x for x in operands if x.bounds]):
        return Datum(data, poison)
    lost = [(intervals.is_unbounded if function.monotonic else intervals.is_inexact)(x) for x in bounded]
    if function.pole is not None and (x := operands[function.pole]).bounds:
        lost.append((x.low <= 0) & (x.high >= 0))
    bounds = intervals.corners(compute, operands) if function.monotonic else (data, data)
    return Datum(data, poison, intervals.unbounded_where(reduce(np.logical_or, lost), bounds))


FUNCTIONS = {op.name: op.meaning for op in PURE_OPS.values() if op.meaning}
FUNCTIONS["tt.approx_divf"] = FUNCTIONS["arith.divf"]

# In the order of MLIR's predicates; the last four of `_INTEGER_TESTS` are unsigned.
_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)
_INTEGER_TESTS = (np.equal, np.not_equal, *_ORDERINGS, *_ORDERINGS)
_FLOAT_TESTS: tuple[Callable[..., Any], ...] = (
    lambda x, y: np.zeros(np.broadcast(x, y).shape, np.bool_),
    np.equal, np.greater, np.greater_equal, np.less, np.less_equal,
    lambda x, y: (x < y) | (x > y),
    lambda x, y: ~(np.isnan(x) | np.isnan(y)),
)  # fmt: skip
_FLOAT_EQUALITIES = (1, 6, 8, 13)
_ROUND_TOWARD_ZERO = 0


def _result(op: Op, function: Function, operands: Sequence[Datum]) -> Datum:
    return apply(function, dtype_of(op.result.type), operands)


def _tabled(machine: Machine, op: Op, *operands: Datum) -> Datum:
    if op.get("roundingmode") not in (None, "0 : i32"):
        raise UnsupportedError("the interpreter does not know this rounding mode")
    result = _result(op, FUNCTIONS[op.name], operands)
    if allowance := machine.allowances.get(op):
        machine.spend(30_000 + 10 * result.data.size)
        return intervals.widened(result, allowance.relative * _magnitude(op, result, operands))
    return result


def _magnitude(op: Op, result: Datum, operands: Sequence[Datum]) -> Array:
    """What an op's error is relative to, once its terms may be regrouped."""
    size, first, *rest = (np.abs(x.data.astype(F64)) for x in (result, *operands))
    match op.name:
        case "arith.addf" | "arith.subf":
            return np.asarray(first + rest[0])
        case "math.fma":
            return np.asarray(first * rest[0] + rest[1])
        case "math.exp" | "math.exp2":
            return np.asarray(size * (1 + first))
        case _:
            return np.asarray(size + (op.name in ("math.log", "math.log2")))


def _compare_integers(machine: Machine, op: Op, x: Datum, y: Datum) -> Datum:
    predicate = op.integer("predicate")
    return _result(op, (as_unsigned if predicate >= 6 else as_signed)(_INTEGER_TESTS[predicate]), [x, y])


def _compare_floats(machine: Machine, op: Op, x: Datum, y: Datum) -> Datum:
    predicate = op.integer("predicate")

    def test(x: Array, y: Array) -> Any:
        if predicate < 8:
            return _FLOAT_TESTS[predicate](x, y)
        return ~_FLOAT_TESTS[7](x, y) | _FLOAT_TESTS[{14: 0, 15: 7}.get(predicate, predicate - 7)](x, y)

    result = _result(op, Function(test, monotonic=True), [x, y])
    if result.bounds and predicate in _FLOAT_EQUALITIES:
        may_meet = (x.low <= y.high) & (y.low <= x.high) & (intervals.is_inexact(x) | intervals.is_inexact(y))
        result = Datum(result.data, result.poison, intervals.unbounded_where(may_meet, result.bounds))
    return result


def _and_or(machine: Machine, op: Op, x: Datum, y: Datum) -> Datum:
    """A mask that is false stays false whatever it is and-ed with, as `(i < n) & (masked_load > 0)` needs."""
    is_or = op.name == "arith.ori"
    result = _result(op, FUNCTIONS[op.name], [x, y])
    if result.data.dtype != np.bool_ or (result.poison is None and not result.bounds):
        return result
    decided = reduce(np.logical_or, ((v.low == is_or) & (v.high == is_or) & ~v.undefined for v in (x, y)))
    return choose(decided, Datum(np.array(is_or)), result)


def _select(machine: Machine, op: Op, condition: Datum, x: Datum, y: Datum) -> Datum:
    if not condition.data.shape and condition.poison is None and not condition.bounds:
        return x if machine.decide(op, condition) else y
    if x.cells:
        return x if machine.decide(op, condition) else y
    result = choose(condition.data, x, y)
    bounds = intervals.corners(np.where, [condition, x, y]) if condition.bounds else result.bounds
    return Datum(result.data, any_of([condition.poison, result.poison], result.data.shape), bounds)


def _absolute(machine: Machine, op: Op, x: Datum) -> Datum:
    result = _result(op, Function(np.abs, monotonic=True), [x])
    if not result.bounds:
        return result
    spans_zero = (x.low < 0) & (x.high > 0) & ~intervals.is_unbounded(x)
    return Datum(
        result.data, result.poison, (np.where(spans_zero, np.zeros_like(x.low), result.low), result.high)
    )


def _clamp(machine: Machine, op: Op, x: Datum, low: Datum, high: Datum) -> Datum:
    names = ("maximumf", "minimumf") if op.integer("propagateNan") else ("maxnumf", "minnumf")
    at_least, at_most = (FUNCTIONS[f"arith.{name}"] for name in names)
    return _result(op, at_most, [_result(op, at_least, [x, low]), high])


def _float_to_integer(machine: Machine, op: Op, x: Datum) -> Datum:
    dtype, is_signed = dtype_of(op.result.type), op.name == "arith.fptosi"
    span = 2.0 ** width(np.zeros((), dtype))
    low, end = (-span / 2, span / 2) if is_signed else (0.0, span)

    def out_of_range(x: Array) -> Any:
        whole = np.trunc(x.astype(F64))
        return ~((low <= whole) & (whole < end))

    def convert(x: Array) -> Array:
        inside = np.clip(np.nan_to_num(x.astype(F64)), low, np.nextafter(end, 0))
        return np.asarray(inside).astype(np.int64 if is_signed else np.uint64)

    return apply(Function(convert, is_signed, out_of_range), dtype, [x])


def _float_to_float(machine: Machine, op: Op, x: Datum) -> Datum:
    """Triton converts to fp8 with `satfinite`."""
    dtype = dtype_of(op.result.type)
    toward_zero = op.integer("rounding", default=1) == _ROUND_TOWARD_ZERO
    convert = Function(
        lambda x: round_to(x, dtype, toward_zero=toward_zero, saturate=dtype.itemsize == 1), True
    )
    return apply(convert, dtype, [x])


def _bitcast(machine: Machine, op: Op, x: Datum) -> Datum:
    dtype = dtype_of(op.result.type)
    return apply(Function(lambda x: x.view(dtype)), dtype, [x])


MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(FUNCTIONS, _tabled),
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.andi": _and_or,
    "arith.ori": _and_or,
    "arith.select": _select,
    "arith.fptosi": _float_to_integer,
    "arith.fptoui": _float_to_integer,
    "arith.bitcast": _bitcast,
    "math.absf": _absolute,
    "tt.bitcast": _bitcast,
    "tt.clampf": _clamp,
    "tt.fp_to_fp": _float_to_float,
}
