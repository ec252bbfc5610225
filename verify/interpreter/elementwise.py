"""The ops that work on each element alone: arith, math, casts, libdevice calls and inline asm."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.types import element_of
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
    round_to_even_tf32,
    round_to_tf32,
    signed,
    unsigned,
    wrap,
)
from egg_triton.verify.interpreter.values import Datum, any_of, choose


@dataclass(frozen=True)
class Function:
    """An op's arithmetic. Its result is rounded, or wrapped, to the op's type."""

    compute: Callable[..., Any]
    monotonic: bool = False
    """Whether its extremes over bounded operands lie at the corners."""
    undefined: Callable[..., Any] | None = None
    """Where the result is poison."""
    pole: int | None = None
    """The operand at whose zero the function jumps."""


def apply(function: Function, dtype: DType, operands: Sequence[Datum]) -> Datum:
    def compute(*arrays: Array) -> Array:
        result = np.asarray(function.compute(*arrays))
        if result.dtype == dtype:
            return result
        return round_to(result, dtype) if is_float(dtype) else wrap(result, dtype)

    arrays = [x.data for x in operands]
    data = compute(*arrays)
    undefined = np.asarray(function.undefined(*arrays)) if function.undefined else None
    poison = any_of([undefined, *(x.poison for x in operands)], data.shape)
    if not (bounded := [x for x in operands if x.bounds]):
        return Datum(data, poison)
    lost = [(intervals.is_unbounded if function.monotonic else intervals.is_inexact)(x) for x in bounded]
    if function.pole is not None and (x := operands[function.pole]).bounds:
        lost.append((x.low <= 0) & (x.high >= 0))
    bounds = intervals.corners(compute, operands) if function.monotonic else (data, data)
    return Datum(data, poison, intervals.unbounded_where(reduce(np.logical_or, lost), bounds))


def _wide(compute: Callable[..., Any], *, monotonic: bool = True, pole: int | None = None) -> Function:
    """A function computed in f64, so that it is rounded once."""
    return Function(lambda *xs: compute(*(x.astype(F64) for x in xs)), monotonic, pole=pole)


def _signed(compute: Callable[..., Any], undefined: Callable[..., Any] | None = None) -> Function:
    return Function(lambda *xs: compute(*map(signed, xs)), undefined=undefined)


def _unsigned(compute: Callable[..., Any], undefined: Callable[..., Any] | None = None) -> Function:
    return Function(lambda *xs: compute(*map(unsigned, xs)), undefined=undefined)


def _width(x: Array) -> int:
    return 1 if x.dtype == np.bool_ else 8 * x.itemsize


def _by_zero(x: Array, y: Array) -> Any:
    return y == 0


def _by_zero_or_overflows(x: Array, y: Array) -> Any:
    return (y == 0) | ((signed(x) == -(1 << _width(x) - 1)) & (signed(y) == -1))


def _shifts_too_far(x: Array, y: Array) -> Any:
    return unsigned(y) >= _width(x)


def _high_product(x: Array, y: Array) -> Array:
    return np.asarray(x.astype(object) * y.astype(object) >> _width(x)).astype(x.dtype)


def _ordering_zeros(pick: Callable[..., Any], merge_signs: Callable[..., Any]) -> Function:
    """A minimum or maximum under which -0.0 is less than 0.0; NumPy leaves that open."""

    def compute(x: Array, y: Array) -> Array:
        tied = np.asarray(merge_signs(unsigned(x), unsigned(y))).view(x.dtype)
        return np.where(x == y, tied, pick(x, y))

    return Function(compute, monotonic=True)


def _round_half_away(x: Array) -> Any:
    return np.copysign(np.trunc(x) + np.sign(x) * (np.abs(x - np.trunc(x)) >= 0.5), x)


def _fused_multiply_add(x: Array, y: Array, z: Array) -> Array:
    """For types up to f32 the product is exact in f64, and a sum rounded to odd is not rounded twice."""
    if x.dtype == F64:
        return np.asarray(x.astype(np.longdouble) * y + z).astype(F64)
    product, addend = x.astype(F64) * y.astype(F64), z.astype(F64)
    total = np.asarray(product + addend)
    part = total - product
    lost = (product - (total - part)) + (addend - part)
    nudge = np.isfinite(total) & (lost != 0) & (unsigned(total) % 2 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, lost)), total)


_MATH = {
    **{
        name: _wide(getattr(np, name))
        for name in (
            "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt",
            "floor", "ceil", "trunc", "tanh", "sinh", "asin", "acos", "atan", "asinh", "acosh", "atanh",
        )
    },
    **{name: _wide(getattr(np, name), monotonic=False) for name in ("sin", "cos", "tan", "cosh", "atan2")},
    "rsqrt": _wide(lambda x: 1 / np.sqrt(x)),
    "erf": _wide(np.vectorize(math.erf, otypes=[float])),
    "erfc": _wide(np.vectorize(math.erfc, otypes=[float])),
    "round": _wide(_round_half_away),
    "roundeven": _wide(np.rint),
    "powf": _wide(np.power, monotonic=False),
    "copysign": Function(np.copysign),
    "fma": Function(_fused_multiply_add, monotonic=True),
    "absi": _signed(np.abs),
    "isnan": Function(np.isnan, monotonic=True),
    "isinf": Function(np.isinf, monotonic=True),
    "isfinite": Function(np.isfinite, monotonic=True),
}  # fmt: skip

_DIVIDE = Function(np.divide, monotonic=True, pole=1)
FUNCTIONS = {
    **{f"math.{name}": function for name, function in _MATH.items()},
    "arith.addf": Function(np.add, monotonic=True),
    "arith.subf": Function(np.subtract, monotonic=True),
    "arith.mulf": Function(np.multiply, monotonic=True),
    "arith.negf": Function(np.negative, monotonic=True),
    "arith.divf": _DIVIDE,
    "arith.remf": _wide(np.fmod, monotonic=False),
    "arith.maximumf": _ordering_zeros(np.maximum, np.bitwise_and),
    "arith.minimumf": _ordering_zeros(np.minimum, np.bitwise_or),
    "arith.maxnumf": _ordering_zeros(np.fmax, np.bitwise_and),
    "arith.minnumf": _ordering_zeros(np.fmin, np.bitwise_or),
    "arith.addi": _signed(np.add),
    "arith.subi": _signed(np.subtract),
    "arith.muli": _signed(np.multiply),
    "arith.divsi": _signed(lambda x, y: (x - np.fmod(x, y)) // y, _by_zero_or_overflows),
    "arith.remsi": _signed(np.fmod, _by_zero),
    "arith.floordivsi": _signed(np.floor_divide, _by_zero_or_overflows),
    "arith.ceildivsi": _signed(lambda x, y: x // y + (x % y != 0), _by_zero_or_overflows),
    "arith.divui": _unsigned(np.floor_divide, _by_zero),
    "arith.remui": _unsigned(np.remainder, _by_zero),
    "arith.ceildivui": _unsigned(lambda x, y: x // y + (x % y != 0), _by_zero),
    "arith.maxsi": _signed(np.maximum),
    "arith.minsi": _signed(np.minimum),
    "arith.maxui": _unsigned(np.maximum),
    "arith.minui": _unsigned(np.minimum),
    "arith.xori": Function(np.bitwise_xor),
    "arith.shli": _unsigned(np.left_shift, _shifts_too_far),
    "arith.shrui": _unsigned(np.right_shift, _shifts_too_far),
    "arith.shrsi": _signed(np.right_shift, _shifts_too_far),
    "arith.extsi": Function(signed, monotonic=True),
    "arith.extui": Function(unsigned),
    "arith.trunci": Function(unsigned),
    "arith.index_cast": Function(signed),
    "arith.index_castui": Function(unsigned),
    "arith.sitofp": Function(signed, monotonic=True),
    "arith.uitofp": Function(unsigned),
    "arith.extf": Function(np.asarray, monotonic=True),
    "arith.truncf": Function(np.asarray, monotonic=True),
    "tt.precise_sqrt": _MATH["sqrt"],
    "tt.precise_divf": _DIVIDE,
    "tt.approx_divf": _DIVIDE,
    "tt.mulhiui": _unsigned(_high_product),
    "tt.ptr_to_int": Function(np.asarray),
    "tt.int_to_ptr": Function(np.asarray),
}


def _permute_bytes(word: Array, selector: Array) -> Array:
    """PTX's prmt, with zero for its second word. A selector's top bit spreads the byte's sign."""
    source, result = word.astype(np.int64) & 0xFFFFFFFF, np.int64(0)
    for place in range(4):
        chosen = selector.astype(np.int64) >> (4 * place)
        byte = (source >> (8 * (chosen & 7))) & 0xFF
        result |= np.where(chosen & 8, (byte >> 7) * 0xFF, byte) << (8 * place)
    return np.asarray(result)


# By its text, then its operands' and its result's types.
_INLINE_ASM: dict[tuple[str, ...], Function] = {
    ("cvt.rna.tf32.f32 $0, $1;", "f32", "f32"): Function(round_to_tf32, monotonic=True),
    ("cvt.rn.tf32.f32 $0, $1;", "f32", "f32"): Function(round_to_even_tf32, monotonic=True),
    ("prmt.b32 $0, $1, 0, $2;", "i32", "i32", "i32"): Function(_permute_bytes),
}
_LIBRARY_SYMBOL = re.compile(r"__nv_(?:fast_)?(\w+?)[fd]?|__ocml_(\w+)_f\d+")
_LIBRARY_NAMES = {"pow": "powf", "rint": "roundeven", "nearbyint": "roundeven", "finite": "isfinite"}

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
    return _result(op, FUNCTIONS[op.name], operands)


def external_function(op: Op) -> Function:
    """What a piece of inline asm, or a call of libdevice or OCML, computes."""
    if op.name == "tt.elementwise_inline_asm":
        text = " ".join(op.string("asm_string").split())
        key = (text, *(str(element_of(value.type)) for value in (*op.operands, *op.results)))
        if key not in _INLINE_ASM or op.integer("packed_element") != 1:
            raise UnsupportedError(f"the interpreter does not know the inline asm {text!r} on these types")
        return _INLINE_ASM[key]
    symbol = op.string("symbol")
    found = _LIBRARY_SYMBOL.fullmatch(symbol)
    stem = (found.group(1) or found.group(2)) if found else ""
    # erf and round end in the letters that mark a symbol's type.
    for name in (_LIBRARY_NAMES.get(stem, stem), symbol.removeprefix("__nv_")):
        if name in _MATH:
            return _MATH[name]
    raise UnsupportedError(f"the interpreter does not know the function {symbol}")


def _compare_integers(machine: Machine, op: Op, x: Datum, y: Datum) -> Datum:
    predicate = op.integer("predicate")
    result = _result(op, (_unsigned if predicate >= 6 else _signed)(_INTEGER_TESTS[predicate]), [x, y])
    if not result.data.shape:
        machine.trace.distances.add(int(x.data) - int(y.data))
    return _noted(machine, op, result)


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
    return _noted(machine, op, result)


def _noted(machine: Machine, op: Op, condition: Datum) -> Datum:
    mixed = condition.data.any() and not condition.data.all()
    machine.trace.note(op, "mixed" if mixed else bool(condition.data.any()))
    return condition


def _and_or(machine: Machine, op: Op, x: Datum, y: Datum) -> Datum:
    """A mask that is false stays false whatever it is and-ed with, as `(i < n) & (masked_load > 0)` needs."""
    is_or = op.name == "arith.ori"
    result = _result(op, Function(np.bitwise_or if is_or else np.bitwise_and), [x, y])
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
    span = 2.0 ** _width(np.zeros((), dtype))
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


def _external(machine: Machine, op: Op, *operands: Datum) -> Datum:
    return _result(op, external_function(op), operands)


EXTERNAL = ("tt.elementwise_inline_asm", "tt.extern_elementwise")
MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(FUNCTIONS, _tabled),
    **dict.fromkeys(EXTERNAL, _external),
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
