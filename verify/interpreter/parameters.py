"""A function's parameters, and binding Python values to them."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.syntax import STRING, entries, split_list, unquote
from egg_triton.ir.types import MemDesc, Pointer, Tensor, element_of, shape_of
from egg_triton.verify.interpreter import on_chip
from egg_triton.verify.interpreter.accesses import Window, block_of, pointee_dtype
from egg_triton.verify.interpreter.memory import Buffer, Memory, PagedBuffer, Repeating
from egg_triton.verify.interpreter.numerics import (
    Array,
    DType,
    UnsupportedError,
    dtype_of,
    is_float,
    round_to,
    wrap,
)
from egg_triton.verify.interpreter.values import Datum

type Kind = Literal["scalar", "tensor", "memdesc", "pointer", "pointers", "descriptor"]

_NAMED_LOCATION = re.compile(rf"loc\(({STRING})[()]")


@dataclass(frozen=True)
class Parameter:
    value: Value
    name: str
    kind: Kind
    dtype: DType
    """Of the number, or of the elements held or pointed to."""
    shape: tuple[int, ...]
    multiple_of: int
    """What `tt.divisibility` promises of an integer."""


def parameters_of(module: Module, function: Op) -> list[Parameter]:
    values = function.regions[0][0].arguments
    names = [_name(module, value, index) for index, value in enumerate(values)]
    repeats = Counter(names)
    hints = [entries(text[1:-1]) for text in split_list((function.get("arg_attrs") or "[]")[1:-1])]
    found = []
    for index, (value, name) in enumerate(zip(values, names, strict=True)):
        hint = re.match(r"\d+", hints[index].get("tt.divisibility", "")) if hints else None
        try:
            kind, dtype, shape = _form(value)
        except UnsupportedError as error:
            raise InputError(f"{module.place(function)}: parameter {name}: {error}") from None
        unique = name if repeats[name] == 1 else f"{name}.{index}"
        found.append(Parameter(value, unique, kind, dtype, shape, max(1, int(hint.group())) if hint else 1))
    return found


def _name(module: Module, value: Value, index: int) -> str:
    named = _NAMED_LOCATION.match(module.location_aliases.get(value.location[4:-1], value.location))
    return unquote(named.group(1)) if named else f"arg{index}"


def _form(value: Value) -> tuple[Kind, DType, tuple[int, ...]]:
    type_ = value.type
    if block := block_of(type_):
        return "descriptor", dtype_of(block), block.shape
    if isinstance(element_of(type_), Pointer):
        return "pointers" if isinstance(type_, Tensor) else "pointer", pointee_dtype(type_), shape_of(type_)
    kind: Kind = (
        "tensor" if isinstance(type_, Tensor) else "memdesc" if isinstance(type_, MemDesc) else "scalar"
    )
    return kind, dtype_of(type_), shape_of(type_)


def as_scalar(parameter: Parameter, number: Any) -> Array:
    """A number in a parameter's type. An integer may be given as signed or as unsigned."""
    dtype = parameter.dtype
    number = number.item() if isinstance(number, np.generic | np.ndarray) and not number.shape else number
    if not isinstance(number, int | float):
        raise InputError(f"{parameter.name} takes a number, not {type(number).__name__}")
    if is_float(dtype) and (isinstance(number, float) or number.bit_length() < 1024):
        with np.errstate(all="ignore"):
            return round_to(np.array(float(number)), dtype)
    bits = 1 if dtype == np.bool_ else 8 * dtype.itemsize
    if not (-(2 ** (bits - 1)) <= number < 2**bits and number == int(number)):
        raise InputError(f"{parameter.name} holds {dtype}, and {number} is not one")
    return wrap(np.array(int(number) % 2**64, np.uint64), dtype)


def as_array(parameter: Parameter, array: Any) -> Array:
    """A view of an array in a parameter's type. An integer type may be signed or unsigned."""
    dtype = parameter.dtype
    if not isinstance(array, np.ndarray):
        raise InputError(f"{parameter.name} takes a NumPy array of {dtype}, not {type(array).__name__}")
    both_integers = array.dtype.kind in "iub" and array.dtype.isnative and not is_float(dtype)
    if array.dtype != dtype and not (both_integers and array.itemsize == dtype.itemsize):
        raise InputError(f"{parameter.name} takes an array of {dtype}, not of {array.dtype}")
    if parameter.kind == "descriptor" and array.ndim != len(parameter.shape):
        raise InputError(f"{parameter.name} takes an array of rank {len(parameter.shape)}, not {array.ndim}")
    if parameter.kind not in ("pointer", "descriptor") and array.shape != parameter.shape:
        raise InputError(f"{parameter.name} takes an array of shape {parameter.shape}, not {array.shape}")
    return array.view(dtype)


def _underlying(parameter: Parameter, array: Array) -> Array:
    """The memory from an array's first element to its last, which is what a kernel sees of it."""
    if array.flags.c_contiguous:
        return array.reshape(-1)
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        raise InputError(f"{parameter.name} has strides {array.strides}; pass a copy of it")
    span = sum((size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True))
    raw = array.view(f"u{array.itemsize}")
    return as_strided(raw, (span // array.itemsize + 1,), (array.itemsize,)).view(array.dtype)


def bind(parameter: Parameter, argument: Any, memory: Memory) -> tuple[Datum, Buffer | None]:
    """The value that a parameter starts with, and the global buffer behind it."""
    if parameter.kind == "scalar":
        return Datum(as_scalar(parameter, argument)), None
    if parameter.kind in ("tensor", "memdesc"):
        content = Datum(as_array(parameter, argument).copy())
        return content if parameter.kind == "tensor" else on_chip.allocate(content), None
    buffer: Buffer
    if isinstance(argument, Repeating):
        buffer = PagedBuffer(
            parameter.name, replace(argument, pattern=argument.pattern.view(parameter.dtype))
        )
        shape = (argument.shape or ()) if parameter.kind == "descriptor" else parameter.shape
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    else:
        array = as_array(parameter, argument)
        flat = _underlying(parameter, array)
        buffer, shape = Buffer(parameter.name, flat, flat.size), array.shape
        strides = tuple(stride // array.itemsize for stride in array.strides)
    base = memory.add(buffer)
    if parameter.kind == "descriptor":
        return Window(base, False, shape, strides, (0,) * len(shape)).packed(), buffer
    if parameter.kind == "pointer":
        return Datum(np.array(base)), buffer
    return Datum(base + parameter.dtype.itemsize * np.tensordot(strides, np.indices(shape), 1)), buffer
