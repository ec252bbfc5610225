"""Constants as bit patterns, which keep -0.0 and every NaN apart."""

import re
from typing import Any

import ml_dtypes
import numpy as np

from egg_triton.ir.types import Scalar, Tensor, Type, element_of

FLOAT_DTYPES: dict[str, Any] = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}
_UNIFORM = re.compile(r"(?:dense<)?(true|false|0x[0-9A-Fa-f]+|-?\d[\d.]*(?:[eE][+-]?\d+)?)>?(?: : .*)?")


def is_supported(element: Type) -> bool:
    if not isinstance(element, Scalar):
        return False
    return element.name in FLOAT_DTYPES or (not element.is_float and 0 < element.bits <= 64)


def wrapped(bits: int, element: Scalar) -> int:
    """The pattern as egglog's i64 holds it: unsigned, unless it is 64 bits wide."""
    bits %= 1 << element.bits
    return bits - (1 << 64) if bits >> 63 else bits


def number_to_bits(number: float, element: Scalar) -> int:
    if not element.is_float:
        return wrapped(int(number), element)
    with np.errstate(over="ignore"):
        data = np.array(number).astype(FLOAT_DTYPES[element.name]).tobytes()
    return wrapped(int.from_bytes(data, "little"), element)


def bits_to_number(bits: int, element: Scalar) -> float | int:
    bits %= 1 << element.bits
    if element.is_float:
        data = bits.to_bytes(element.bits // 8, "little")
        return float(np.frombuffer(data, FLOAT_DTYPES[element.name])[0])
    return bits - (1 << element.bits) if element.bits > 1 and bits >> (element.bits - 1) else bits


def read_constant(text: str, type_: Type) -> int | None:
    """The bits of a constant's `value`, if all its elements are the same."""
    element, found = element_of(type_), _UNIFORM.fullmatch(text)
    if not found or not isinstance(element, Scalar) or not is_supported(element):
        return None
    literal = found.group(1)
    if literal in ("true", "false"):
        return int(literal == "true")
    if literal.startswith("0x") or not element.is_float:
        return wrapped(int(literal, 0), element)
    return number_to_bits(float(literal), element)


def write_constant(bits: int, type_: Type) -> str:
    element = element_of(type_)
    assert isinstance(element, Scalar)
    if element.is_float:
        literal = f"0x{bits % (1 << element.bits):0{element.bits // 4}X}"
    elif element.name == "i1":
        literal = "true" if bits & 1 else "false"
    else:
        literal = str(bits_to_number(bits, element))
    if isinstance(type_, Tensor):
        return f"dense<{literal}> : {type_}"
    return literal if element.name == "i1" else f"{literal} : {type_}"
