"""The ops on integers and pointers."""

from dataclasses import replace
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
from egg_triton.ir.ops.operands import (
    AS_WIDE,
    FLOATS,
    INTEGERS,
    NARROWER,
    POINTERS,
    WIDER,
    converts,
    is_pointer,
    one_of,
)
from egg_triton.ir.ops.operands import width as bits


def _by_zero(x: Array, y: Array) -> Any:
    return y == 0


def _by_zero_or_overflows(x: Array, y: Array) -> Any:
    return (y == 0) | ((signed(x) == -(1 << width(x) - 1)) & (signed(y) == -1))


def _shifts_too_far(x: Array, y: Array) -> Any:
    return unsigned(y) >= width(x)


def _rounded_up(x: Array, y: Array) -> Any:
    return x // y + (x % y != 0)


def _resizing(term: str, change: int, meaning: Function) -> PureOp:
    return cast(term, converts(INTEGERS, INTEGERS, change), meaning, "resize", "integer")


_PREDICATE = named("predicate", "predicate", "eq ne slt sle sgt sge ult ule ugt uge", "i64")
_NUMBERS = (*INTEGERS, *FLOATS)
_BINARY = PureOp("arith", XY, takes=one_of(INTEGERS, 2), tags="integer")

OPS = [
    *family(
        _BINARY,
        addi=as_signed(np.add, commutes=True, smt="bvadd"),
        subi=as_signed(np.subtract, smt="bvsub"),
        muli=as_signed(np.multiply, commutes=True, smt="bvmul"),
        andi=Function(np.bitwise_and, commutes=True, smt="bvand"),
        ori=Function(np.bitwise_or, commutes=True, smt="bvor"),
        xori=Function(np.bitwise_xor, commutes=True, smt="bvxor"),
        shli=as_unsigned(np.left_shift, _shifts_too_far, smt="bvshl"),
        shrsi=as_signed(np.right_shift, _shifts_too_far, smt="bvashr"),
        shrui=as_unsigned(np.right_shift, _shifts_too_far, smt="bvlshr"),
        maxsi=as_signed(np.maximum, commutes=True),
        maxui=as_unsigned(np.maximum, commutes=True),
        minsi=as_signed(np.minimum, commutes=True),
        minui=as_unsigned(np.minimum, commutes=True),
    ),
    *family(
        replace(_BINARY, cost="special", traps=True),
        divsi=as_signed(lambda x, y: (x - np.fmod(x, y)) // y, _by_zero_or_overflows, smt="bvsdiv"),
        divui=as_unsigned(np.floor_divide, _by_zero, smt="bvudiv"),
        remsi=as_signed(np.fmod, _by_zero_or_overflows, smt="bvsrem"),
        remui=as_unsigned(np.remainder, _by_zero, smt="bvurem"),
        ceildivsi=as_signed(_rounded_up, _by_zero_or_overflows),
        ceildivui=as_unsigned(_rounded_up, _by_zero),
        floordivsi=as_signed(np.floor_divide, _by_zero_or_overflows),
    ),
    *family(replace(_BINARY, fields=(INDEX,), results=2), mulsi_extended=None, mului_extended=None),
    _resizing("arith.extsi", WIDER, Function(signed, monotonic=True)),
    _resizing("arith.extui", WIDER, Function(unsigned)),
    _resizing("arith.trunci", NARROWER, Function(unsigned)),
    cast("arith.index_cast", lambda *types: "index" in types, Function(signed), "resize"),
    cast("arith.index_castui", lambda *types: "index" in types, Function(unsigned), "resize"),
    cast("arith.bitcast", converts(_NUMBERS, _NUMBERS, AS_WIDE), None, ""),
    cast("tt.bitcast", lambda x, to: is_pointer(x) == is_pointer(to) and bits(x) == bits(to), None, ""),
    cast("tt.int_to_ptr", converts(("i64",), POINTERS), Function(np.asarray), "", "integer"),
    cast("tt.ptr_to_int", converts(POINTERS, ("i64",)), Function(np.asarray), "", "integer"),
    replace(_BINARY, term="tt.addptr", takes=lambda p, offset: is_pointer(p) and offset in INTEGERS),
    replace(_BINARY, term="tt.mulhiui", meaning=as_unsigned(high_product, commutes=True)),
    *family(
        PureOp("math", X, takes=one_of(INTEGERS, 1), tags="integer"),
        absi=as_signed(np.abs), ctlz=None, cttz=None, ctpop=None,
    ),
    replace(_BINARY, term="math.ipowi", cost="special"),
    replace(_BINARY, term="arith.cmpi", fields=(_PREDICATE,), element='"i1"'),
    PureOp(
        "arith.select", ("condition", "x", "y"),
        takes=lambda condition, x, y: condition == "i1" and x == y,
        fits=lambda condition, x, y: x == y and condition in ((), x),
    ),
]  # fmt: skip
