"""The ops on floats, and the calls of PTX and of libraries."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from egg_triton.ir.ops.entry import TO, XY, XYZ, Field, Kind, PureOp, X, cast, family, named
from egg_triton.ir.ops.functions import Array, Function, fused_multiply_add, in_f64, signed, unsigned


def _ignoring_nan(pick: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's fmax gives NaN for a signalling NaN, and only in some positions of an array."""
    return lambda x, y: np.where(np.isnan(x), y, np.where(np.isnan(y), x, pick(x, y)))


def _ordering_zeros(pick: Callable[..., Any], merge_signs: Callable[..., Any]) -> Function:
    """A minimum or maximum under which -0.0 is less than 0.0; NumPy leaves that open."""

    def compute(x: Array, y: Array) -> Array:
        tied = np.asarray(merge_signs(unsigned(x), unsigned(y))).view(x.dtype)
        return np.where(x == y, tied, pick(x, y))

    return Function(compute, monotonic=True)


def _round_half_away(x: Array) -> Any:
    return np.copysign(np.trunc(x) + np.sign(x) * (np.abs(x - np.trunc(x)) >= 0.5), x)


def _as_numpy(names: str, *, monotonic: bool = True) -> dict[str, Function]:
    return {name: in_f64(getattr(np, name), monotonic=monotonic) for name in names.split()}


_DIVIDE = Function(np.divide, monotonic=True, pole=1)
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
        PureOp("arith", XY, cost="float"),
        addf=Function(np.add, monotonic=True),
        subf=Function(np.subtract, monotonic=True),
        mulf=Function(np.multiply, monotonic=True),
        maximumf=_ordering_zeros(np.maximum, np.bitwise_and),
        minimumf=_ordering_zeros(np.minimum, np.bitwise_or),
        maxnumf=_ordering_zeros(_ignoring_nan(np.maximum), np.bitwise_and),
        minnumf=_ordering_zeros(_ignoring_nan(np.minimum), np.bitwise_or),
    ),
    *family(PureOp("arith", XY, cost="special"), divf=_DIVIDE, remf=in_f64(np.fmod, monotonic=False)),
    *family(
        cast("arith", "convert"),
        extf=Function(np.asarray, monotonic=True),
        truncf=Function(np.asarray, monotonic=True),
        sitofp=Function(signed, monotonic=True),
        uitofp=Function(unsigned),
        fptosi=None,
        fptoui=None,
    ),
    *family(
        PureOp("math", X),
        **_as_numpy("ceil floor trunc"),
        round=in_f64(_round_half_away),
        roundeven=in_f64(np.rint),
    ),
    *family(
        PureOp("math", X, cost="special"),
        **_as_numpy(
            "acos acosh asin asinh atan atanh cbrt exp exp2 expm1 log log10 log1p log2 sinh sqrt tanh"
        ),
        **_as_numpy("cos cosh sin tan", monotonic=False),
        erf=in_f64(np.vectorize(math.erf, otypes=[float])),
        erfc=in_f64(np.vectorize(math.erfc, otypes=[float])),
        rsqrt=in_f64(lambda x: 1 / np.sqrt(x)),
    ),
    *family(
        PureOp("math", X, element='"i1"'),
        isfinite=Function(np.isfinite, monotonic=True),
        isinf=Function(np.isinf, monotonic=True),
        isnan=Function(np.isnan, monotonic=True),
        isnormal=None,
    ),
    *family(
        PureOp("math", XY, cost="special"),
        atan2=in_f64(np.atan2, monotonic=False),
        powf=in_f64(np.power, monotonic=False),
        fpowi=None,
    ),
    PureOp("arith.negf", X, cost="", meaning=Function(np.negative, monotonic=True)),
    PureOp("arith.cmpf", XY, (_PREDICATE,), element='"i1"'),
    PureOp("math.absf", X, cost=""),
    PureOp("math.copysign", XY, meaning=Function(np.copysign)),
    PureOp("math.fma", XYZ, cost="float", meaning=Function(fused_multiply_add, monotonic=True)),
    PureOp("tt.precise_sqrt", X, cost="special", meaning=in_f64(np.sqrt)),
    PureOp("tt.precise_divf", XY, cost="special", meaning=_DIVIDE),
    PureOp("tt.clampf", XYZ, (_NAN,)),
    PureOp("tt.fp_to_fp", X, (TO, _ROUNDING), element="element", cost="convert"),
    *(
        PureOp(name + suffix, operands, fields, element="element", cost=cost, traps=traps, fixed=_IS_PURE)
        for name, fields, cost, traps in (
            ("tt.elementwise_inline_asm", _ASM, "ptx", False),
            ("tt.extern_elementwise", _EXTERN, "special", True),
        )
        for suffix, operands in (("", X), ("/2", XY), ("/3", XYZ))
    ),
]
