"""PTX's `cvt`."""

import numpy as np

from egg_triton.verify.interpreter.numerics import (
    F32,
    F64,
    Array,
    UnsupportedError,
    limits,
    round_to,
    round_to_even_tf32,
    round_to_tf32,
    truncate_to_tf32,
    unsigned,
)
from egg_triton.verify.interpreter.ptx.registers import Format, admit

_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_TO_TF32 = {"rna": round_to_tf32, "rn": round_to_even_tf32, "rz": truncate_to_tf32}


def clamped(x: Array, modifiers: set[str]) -> Array:
    """`.sat` keeps a float within [0, 1], and turns NaN into 0. `.relu` turns what is negative into 0."""
    zero, one = np.zeros((), x.dtype), np.ones((), x.dtype)
    if "sat" in modifiers:
        return np.where(x > zero, np.minimum(x, one), zero)
    return np.where(x <= zero, zero, x) if "relu" in modifiers else x


def _to_integer(x: Array, to: Format, source: Format, modifiers: set[str]) -> Array:
    least, most = int(np.iinfo(to.dtype).min), int(np.iinfo(to.dtype).max)
    if not source.is_float:
        admit(modifiers, "sat")
        own = np.iinfo(x.dtype)
        return np.clip(x, max(least, own.min), min(most, own.max)) if modifiers else x
    if len(roundings := modifiers & _TO_WHOLE.keys()) != 1:
        raise UnsupportedError("a conversion to an integer with no rounding")
    admit(modifiers, "sat", "ftz", *roundings)
    whole = np.nan_to_num(_TO_WHOLE[roundings.pop()](x.astype(F64)))
    inside = np.clip(whole, least, np.nextafter(float(most + 1), 0)).astype(to.dtype)
    result = np.where(whole >= float(most + 1), np.array(most, to.dtype), inside)
    # NaN gives 0, unless either type has 64 bits.
    of_nan = (least or (most + 1) // 2) if 64 in (to.bits, source.bits) else 0
    return np.where(np.isnan(x.astype(F64)), np.array(of_nan, to.dtype), result)


def _to_tf32(x: Array, modifiers: set[str]) -> Array:
    if len(roundings := modifiers & _TO_TF32.keys()) != 1 or x.dtype != F32:
        raise UnsupportedError("this conversion to tf32")
    admit(modifiers, "satfinite", "relu", *roundings)
    rounded, top = _TO_TF32[roundings.pop()](x), truncate_to_tf32(np.array(limits(F32).max))
    return clamped(np.clip(rounded, -top, top) if "satfinite" in modifiers else rounded, modifiers)


def _to_float(x: Array, to: Format, modifiers: set[str]) -> Array:
    admit(modifiers, "rn", "rz", "rm", "rp", "ftz", "sat", "satfinite", "relu", *_TO_WHOLE)
    if to.name == "ue8m0":
        raise UnsupportedError("a conversion to ue8m0")
    wide = x.astype(F64)
    for rounding in modifiers & _TO_WHOLE.keys():
        wide = _TO_WHOLE[rounding](wide)
    if to.name == "e2m1":
        wide = np.where(np.isnan(wide), np.inf, wide)
    is_directed = bool(modifiers & {"rz", "rm", "rp"})
    result = round_to(wide, to.dtype, toward_zero=is_directed, saturate="satfinite" in modifiers)
    if modifiers & {"rm", "rp"}:
        away = result.astype(F64) > wide if "rm" in modifiers else result.astype(F64) < wide
        result = np.asarray(unsigned(result) + away).view(to.dtype)
    return clamped(to.flushed(result) if "ftz" in modifiers and to.dtype == F32 else result, modifiers)


def convert(to: Format, source: Format, modifiers: set[str], words: list[Array]) -> Array:
    """With two sources, the first goes to the upper half."""
    x = np.concatenate([source.read(word) for word in reversed(words)])
    if len(x) != to.lanes:
        raise UnsupportedError("this number of operands")
    if "ftz" in modifiers and source.dtype == F32:
        x = source.flushed(x)
    if to.name == "tf32":
        return to.write(_to_tf32(x, modifiers))
    if to.is_float:
        return to.write(_to_float(x, to, modifiers))
    # A register that is wider than the type is filled as the type's sign says.
    return np.asarray(_to_integer(x, to, source, modifiers).astype(to.dtype)[0]).astype(np.uint64)
