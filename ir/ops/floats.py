"""The ops on floats, and the calls of PTX and of libraries."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from egg_triton.ir.ops.entry import TO, XY, XYZ, Field, Kind, PureOp, X, cast, family, named
from egg_triton.ir.ops.functions import Array, Function, fused_multiply_add, in_f64, signed, unsigned
from egg_triton.ir.ops.operands import FLOATS, INTEGERS, NARROWER, WIDE_FLOATS, WIDER, converts, one_of
from egg_triton.ir.ops.operands import width as bits


def _ignoring_nan(pick: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's fmax gives NaN for a signalling NaN, and only in some positions of an array."""
    return lambda x, y: np.where(np.isnan(x), y, np.where(np.isnan(y), x, pick(x, y)))


def _ordering_zeros(pick: Callable[..., Any], merge_signs: Callable[..., Any]) -> Function:
    """A minimum or maximum under which -0.0 is less than 0.0; NumPy leaves that open."""

    def compute(x: Array, y: Array) -> Array:
        tied = np.asarray(merge_signs(unsigned(x), unsigned(y))).view(x.dtype)
        return np.where(x == y, tied, pick(x, y))

    return Function(compute, monotonic=True, commutes=True)


def _round_half_away(x: Array) -> Any:
    return np.copysign(np.trunc(x) + np.sign(x) * (np.abs(x - np.trunc(x)) >= 0.5), x)


def _power(x: Array, y: Array) -> Any:
    """NumPy takes a square root for one exponent of 0.5, which differs at -0.0 and at minus infinity."""
    return np.power(np.where((y == 0.5) & ((x == 0) | np.isinf(x)), np.abs(x), x), y)


def _as_numpy(names: str, *, monotonic: bool = True) -> dict[str, Function]:
    return {name: in_f64(getattr(np, name), monotonic=monotonic) for name in names.split()}


def _converts_floats(x: str, to: str, rounding: str) -> object:
    """Only a conversion that widens is exact."""
    return converts(FLOATS, FLOATS, NARROWER, WIDER)(x, to) and (rounding == "exact") == (bits(to) > bits(x))


_UNARY, _BINARY, _TERNARY = (
    PureOp("math", each, takes=one_of(WIDE_FLOATS, len(each)), tags="float") for each in (X, XY, XYZ)
)
_DIVIDE = Function(np.divide, monotonic=True, pole=1, smt="fp.div RNE")
_ROOT = in_f64(np.sqrt, "fp.sqrt RNE")
_PREDICATE = named(
    "predicate", "predicate", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true", "i64"
)
_ROUNDING = Field("rounding", Kind.TEXT, "rounding", (("exact", ""), ("rtz", "0 : i32"), ("rtne", "1 : i32")))
_NAN = Field("nan", Kind.TEXT, "propagateNan", (("none", "0 : i32"), ("all", "65535 : i32")))
_ASM = (
    Field("asm", Kind.TEXT, "asm_string"),
    Field("constraints", Kind.TEXT, "constraints"),
    Field("pack", Kind.I32, "packed_element"),
    TO,
)
_EXTERN = (*(Field(key, Kind.TEXT, key) for key in ("symbol", "libname", "libpath")), TO)
_IS_PURE = (("pure", "true"),)

OPS = [
    *family(
        replace(_BINARY, term="arith", cost="float"),
        addf=Function(np.add, monotonic=True, commutes=True, smt="fp.add RNE"),
        subf=Function(np.subtract, monotonic=True, smt="fp.sub RNE"),
        mulf=Function(np.multiply, monotonic=True, commutes=True, smt="fp.mul RNE"),
        maximumf=_ordering_zeros(np.maximum, np.bitwise_and),
        minimumf=_ordering_zeros(np.minimum, np.bitwise_or),
        maxnumf=_ordering_zeros(_ignoring_nan(np.maximum), np.bitwise_and),
        minnumf=_ordering_zeros(_ignoring_nan(np.minimum), np.bitwise_or),
    ),
    *family(
        replace(_BINARY, term="arith", cost="special"), divf=_DIVIDE, remf=in_f64(np.fmod, monotonic=False)
    ),
    cast(
        "arith.extf",
        converts(WIDE_FLOATS, WIDE_FLOATS, WIDER),
        Function(np.asarray, True),
        "convert",
        "float",
    ),
    cast(
        "arith.truncf",
        converts(WIDE_FLOATS, WIDE_FLOATS, NARROWER),
        Function(np.asarray, True),
        "convert",
        "float",
    ),
    cast("arith.sitofp", converts(INTEGERS, WIDE_FLOATS), Function(signed, monotonic=True), "convert"),
    cast("arith.uitofp", converts(INTEGERS, WIDE_FLOATS), Function(unsigned), "convert"),
    cast("arith.fptosi", converts(WIDE_FLOATS, INTEGERS), None, "convert", "float"),
    cast("arith.fptoui", converts(WIDE_FLOATS, INTEGERS), None, "convert", "float"),
    *family(
        _UNARY,
        ceil=in_f64(np.ceil, "fp.roundToIntegral RTP"),
        floor=in_f64(np.floor, "fp.roundToIntegral RTN"),
        trunc=in_f64(np.trunc, "fp.roundToIntegral RTZ"),
        round=in_f64(_round_half_away, "fp.roundToIntegral RNA"),
        roundeven=in_f64(np.rint, "fp.roundToIntegral RNE"),
    ),
    *family(
        replace(_UNARY, cost="special"),
        **_as_numpy("acos acosh asin asinh atan atanh cbrt exp exp2 expm1 log log10 log1p log2 sinh tanh"),
        **_as_numpy("cos cosh sin tan", monotonic=False),
        sqrt=_ROOT,
        erf=in_f64(np.vectorize(math.erf, otypes=[float])),
        erfc=in_f64(np.vectorize(math.erfc, otypes=[float])),
        rsqrt=in_f64(lambda x: 1 / np.sqrt(x)),
    ),
    *family(
        replace(_UNARY, element='"i1"'),
        isfinite=Function(np.isfinite, monotonic=True),
        isinf=Function(np.isinf, monotonic=True),
        isnan=Function(np.isnan, monotonic=True),
        isnormal=None,
    ),
    *family(
        replace(_BINARY, cost="special"),
        atan2=in_f64(np.atan2, monotonic=False),
        powf=in_f64(_power, monotonic=False),
    ),
    PureOp("math.fpowi", XY, cost="special", takes=lambda x, power: x in WIDE_FLOATS and power in INTEGERS),
    replace(_UNARY, term="arith.negf", cost="", meaning=Function(np.negative, monotonic=True, smt="fp.neg")),
    replace(_BINARY, term="arith.cmpf", fields=(_PREDICATE,), element='"i1"'),
    replace(_UNARY, term="math.absf", cost="", meaning=Function(np.abs, smt="fp.abs")),
    replace(_BINARY, term="math.copysign", meaning=Function(np.copysign)),
    replace(
        _TERNARY, term="math.fma", cost="float", meaning=Function(fused_multiply_add, True, smt="fp.fma RNE")
    ),
    replace(_UNARY, term="tt.precise_sqrt", cost="special", meaning=_ROOT),
    replace(_BINARY, term="tt.precise_divf", cost="special", meaning=_DIVIDE),
    replace(_TERNARY, term="tt.clampf", fields=(_NAN,)),
    replace(cast("tt.fp_to_fp", _converts_floats, None, "convert", "float"), fields=(TO, _ROUNDING)),
    *(
        PureOp(name + suffix, operands, fields, element="element", cost=cost, traps=traps, fixed=_IS_PURE)
        for name, fields, cost, traps in (
            ("tt.elementwise_inline_asm", _ASM, "ptx", False),
            ("tt.extern_elementwise", _EXTERN, "special", True),
        )
        for suffix, operands in (("", X), ("/2", XY), ("/3", XYZ))
    ),
]
