"""Number formats: their NumPy types, their literals, and rounding between them."""

import re
from typing import Any

import ml_dtypes
import numpy as np

from egg_triton.ir.ops.functions import Array as Array
from egg_triton.ir.ops.functions import fused_multiply_add as fused_multiply_add
from egg_triton.ir.ops.functions import high_product as high_product
from egg_triton.ir.ops.functions import signed as signed
from egg_triton.ir.ops.functions import unsigned as unsigned
from egg_triton.ir.types import Pointer, Scalar, Type, element_of, shape_of

type DType = np.dtype[Any]

BF16 = np.dtype(ml_dtypes.bfloat16)
F16, F32, F64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)

_DTYPES: dict[str, DType] = {
    "i1": np.dtype(np.bool_),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "index": np.dtype(np.int64),
    "f16": F16,
    "bf16": BF16,
    "f32": F32,
    "f64": F64,
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "f8E4M3FNUZ": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "f8E5M2FNUZ": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "f8E4M3B11FNUZ": np.dtype(ml_dtypes.float8_e4m3b11fnuz),
}
_FLOATS = frozenset(dtype for name, dtype in _DTYPES.items() if name[0] != "i")
_TF32_BITS = np.uint32(0xFFFFE000)


class UnsupportedError(Exception):
    """IR that the interpreter has no meaning for. The machine adds the place."""


def dtype_of(type_: Type) -> DType:
    """How one element is held. A pointer is its address."""
    element = element_of(type_)
    if isinstance(element, Scalar) and (known := _DTYPES.get(element.name)) is not None:
        return known
    if isinstance(element, Pointer):
        return _DTYPES["i64"]
    raise UnsupportedError(f"the interpreter does not know the type {element}")


def is_float(dtype: DType) -> bool:
    return dtype in _FLOATS


def limits(dtype: DType) -> Any:
    """`finfo`, for NumPy's floats and ml_dtypes' alike."""
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def wrap(x: Array, dtype: DType) -> Array:
    """Keep the low bits of an integer."""
    return np.asarray(x.astype(np.int8) & 1 if dtype == np.bool_ else x).astype(dtype, copy=False)


def same_bits(x: Array, y: Array) -> Array:
    """Equality that tells -0.0 from 0.0, and holds between any two NaNs."""
    same = np.asarray(unsigned(x) == unsigned(y))
    return same | (np.isnan(x) & np.isnan(y)) if is_float(x.dtype) and not same.all() else same


def round_to(x: Array, dtype: DType, *, toward_zero: bool = False, saturate: bool = False) -> Array:
    """Convert to a float type, rounding once: to nearest even unless told otherwise."""
    if x.dtype == dtype:
        return x
    if not (toward_zero or saturate) and is_float(x.dtype) and (x.dtype == F32 or dtype in (F32, F64)):
        return x.astype(dtype)
    wide = x.astype(F64)
    if saturate:
        wide = np.asarray(np.clip(wide, -float(limits(dtype).max), float(limits(dtype).max)))
    if dtype in (F16, F32, F64):
        rounded = wide.astype(dtype)
    else:
        # ml_dtypes goes through f32. Rounding to odd on the way keeps that from rounding twice.
        near = round_to(wide, F32, toward_zero=True)
        inexact = (near != wide) & np.isfinite(wide)
        rounded = np.asarray(unsigned(near) | inexact).view(F32).astype(dtype)
    if toward_zero:
        return np.asarray(unsigned(rounded) - (np.abs(rounded.astype(F64)) > np.abs(wide))).view(dtype)
    return rounded


def truncate_to_tf32(x: Array) -> Array:
    """What a tensor core reads of an f32: it ignores the low 13 bits."""
    return np.asarray(unsigned(x) & _TF32_BITS).view(F32)


def round_to_tf32(x: Array) -> Array:
    """Round an f32 to ten fraction bits, ties away from zero."""
    return truncate_to_tf32(np.where(np.isfinite(x), unsigned(x) + np.uint32(0x1000), unsigned(x)))


def round_to_even_tf32(x: Array) -> Array:
    """Round an f32 to ten fraction bits, ties to even."""
    half = np.uint32(0xFFF) + ((unsigned(x) >> np.uint32(13)) & np.uint32(1))
    return truncate_to_tf32(np.where(np.isfinite(x), unsigned(x) + half, unsigned(x)))


def parse_constant(text: str, type_: Type) -> Array:
    """The value of a constant's attribute, such as `dense<0xFF800000> : tensor<4xf32>`."""
    dtype, shape = dtype_of(type_), shape_of(type_)
    literal = text.partition(" : ")[0].removeprefix("dense<").removesuffix(">")
    if literal.startswith('"0x'):
        raw = np.frombuffer(bytes.fromhex(literal[3:-1]), np.uint8)
        packed = dtype == np.bool_ and raw.size < np.prod(shape)
        bits = np.unpackbits(raw, count=int(np.prod(shape)), bitorder="little") if packed else raw
        flat: Array = bits.view(dtype)
    else:
        flat = np.array([_number(word, dtype) for word in re.findall(r"[^\s,\[\]]+", literal)], dtype)
    return np.broadcast_to(flat.reshape(()), shape) if flat.size == 1 else flat.reshape(shape)


def _number(word: str, dtype: DType) -> Array:
    try:
        if is_float(dtype) and not word.startswith("0x"):
            return round_to(np.array(float(word)), dtype)
        bits = int(word == "true") if word in ("true", "false") else int(word, 0)
    except ValueError:
        raise UnsupportedError(f"the interpreter cannot read the constant {word[:40]}") from None
    pattern = np.array(bits % 2**64, np.uint64)
    return pattern.astype(f"u{dtype.itemsize}").view(dtype) if is_float(dtype) else wrap(pattern, dtype)
