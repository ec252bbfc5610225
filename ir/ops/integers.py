"""The ops on integers and pointers."""

from typing import Any

import numpy as np

from egg_triton.ir.ops.entry import INDEX, XY, PureOp, X, cast, family, named
from egg_triton.ir.ops.functions import (
    Array,
    Function,
    as_signed,
    as_unsigned,
    high_product,
    signed,
    unsigned,
    width,
)


def _by_zero(x: Array, y: Array) -> Any:
    return y == 0


def _by_zero_or_overflows(x: Array, y: Array) -> Any:
    return (y == 0) | ((signed(x) == -(1 << width(x) - 1)) & (signed(y) == -1))


def _shifts_too_far(x: Array, y: Array) -> Any:
    return unsigned(y) >= width(x)


def _rounded_up(x: Array, y: Array) -> Any:
    return x // y + (x % y != 0)


_PREDICATE = named("predicate", "predicate", "eq ne slt sle sgt sge ult ule ugt uge", "i64")

OPS = [
    *family(
        PureOp("arith", XY),
        addi=as_signed(np.add),
        subi=as_signed(np.subtract),
        muli=as_signed(np.multiply),
        andi=Function(np.bitwise_and),
        ori=Function(np.bitwise_or),
        xori=Function(np.bitwise_xor),
        shli=as_unsigned(np.left_shift, _shifts_too_far),
        shrsi=as_signed(np.right_shift, _shifts_too_far),
        shrui=as_unsigned(np.right_shift, _shifts_too_far),
        maxsi=as_signed(np.maximum),
        maxui=as_unsigned(np.maximum),
        minsi=as_signed(np.minimum),
        minui=as_unsigned(np.minimum),
    ),
    *family(
        PureOp("arith", XY, cost="special", traps=True),
        divsi=as_signed(lambda x, y: (x - np.fmod(x, y)) // y, _by_zero_or_overflows),
        divui=as_unsigned(np.floor_divide, _by_zero),
        remsi=as_signed(np.fmod, _by_zero_or_overflows),
        remui=as_unsigned(np.remainder, _by_zero),
        ceildivsi=as_signed(_rounded_up, _by_zero_or_overflows),
        ceildivui=as_unsigned(_rounded_up, _by_zero),
        floordivsi=as_signed(np.floor_divide, _by_zero_or_overflows),
    ),
    *family(PureOp("arith", XY, (INDEX,), results=2), mulsi_extended=None, mului_extended=None),
    *family(
        cast("arith", "resize"),
        extsi=Function(signed, monotonic=True),
        extui=Function(unsigned),
        trunci=Function(unsigned),
        index_cast=Function(signed),
        index_castui=Function(unsigned),
    ),
    *family(cast("arith", ""), bitcast=None),
    *family(cast("tt", ""), bitcast=None, int_to_ptr=Function(np.asarray), ptr_to_int=Function(np.asarray)),
    *family(PureOp("tt", XY), addptr=None, mulhiui=as_unsigned(high_product)),
    *family(PureOp("math", X), absi=as_signed(np.abs), ctlz=None, cttz=None, ctpop=None),
    PureOp("math.ipowi", XY, cost="special"),
    PureOp("arith.cmpi", XY, (_PREDICATE,), element='"i1"'),
    PureOp("arith.select", ("condition", "x", "y")),
]
