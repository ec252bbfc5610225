"""What each PTX instruction computes. Those that the hardware approximates are rounded correctly here."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from egg_triton.verify.interpreter.numerics import (
    F64,
    Array,
    UnsupportedError,
    fused_multiply_add,
    high_product,
    round_to,
    unsigned,
)
from egg_triton.verify.interpreter.ptx.conversions import clamped, convert
from egg_triton.verify.interpreter.ptx.registers import WORD, Format, admit, format_of, split
from egg_triton.verify.interpreter.ptx.syntax import Instruction

type Rule = Callable[..., Any]

SYNCHRONISING = frozenset({"griddepcontrol", "fence", "membar", "bar", "barrier", "nanosleep"})
"""These order or delay threads, and change no value."""


def _ones(count: Array) -> Array:
    return ~(~np.uint64(0) << count)


def _look_up(a: Array, b: Array, c: Array, table: Array) -> Array:
    """Each bit of the result is the bit of the table that the bits of a, b and c number."""
    result = np.zeros_like(a)
    for row in range(8):
        if int(table.flat[0]) >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def permute_bytes(a: Array, b: Array, selector: Array) -> Array:
    """Each nibble of the selector picks one of the eight bytes. Its top bit spreads that byte's sign."""
    source, result = unsigned(a).astype(WORD) | unsigned(b).astype(WORD) << 32, np.zeros((), WORD)
    for place, nibble in enumerate(split(unsigned(selector).astype(WORD), 4, 4)):
        byte = (source >> 8 * (nibble & 7)) & 0xFF
        result = result | np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * place
    return result


def _extract_field(a: Array, start: Array, length: Array) -> Array:
    width, start, length = 8 * a.itemsize, start.astype(WORD) & 0xFF, length.astype(WORD) & 0xFF
    # Widening repeats the sign of a signed type, which is what bits past the top read as.
    wide = a.astype(np.int64 if a.dtype.kind == "i" else WORD)
    field = unsigned(wide >> start.astype(wide.dtype)) & _ones(length)
    is_negative = (a.dtype.kind == "i") & (length > 0) & (field >> np.minimum(length, width) - 1 & 1 == 1)
    return np.where(is_negative, field | ~_ones(length), field)


def _insert_field(field: Array, into: Array, start: Array, length: Array) -> Array:
    start = start.astype(WORD) & 0xFF
    mask = _ones(length.astype(WORD) & 0xFF) << start
    return np.asarray(into & ~mask | field.astype(WORD) << start & mask)


def _amount(x: Array, amount: Array) -> Array:
    """A shift by more than the width is one by the width."""
    return np.asarray(np.minimum(unsigned(amount), 8 * x.itemsize).astype(x.dtype))


def _funnel(left: bool, wraps: bool) -> Rule:
    def shift(low: Array, high: Array, amount: Array) -> Array:
        both, steps = low | high.astype(WORD) << 32, amount & 31 if wraps else np.minimum(amount, 32)
        return np.asarray(both << steps >> 32 if left else both >> steps)

    return shift


def _widened(x: Array) -> Array:
    return x.astype(np.int64).view(WORD) if x.dtype.kind == "i" else x.astype(WORD)


# By the opcode and its modifiers.
_INTEGER: dict[str, Rule] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "not": lambda a: ~a,
    "lop3": _look_up,
    "prmt": permute_bytes,
    "shl": lambda a, amount: a << _amount(a, amount),
    "shr": lambda a, amount: a >> _amount(a, amount),
    **{f"shf.{x}.{mode}": _funnel(x == "l", mode == "wrap") for x in "lr" for mode in ("wrap", "clamp")},
    "bfe": _extract_field,
    "bfi": _insert_field,
    "popc": lambda a: np.bitwise_count(unsigned(a)),
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "neg": lambda a: -a,
    "abs": lambda a: np.where(a < 0, -a, a),
    "min": lambda a, b: np.where(a < b, a, b),
    "max": lambda a, b: np.where(a > b, a, b),
    "mul.lo": lambda a, b: a * b,
    "mul.hi": high_product,
    "mad.lo": lambda a, b, c: a * b + c,
    "mad.hi": lambda a, b, c: high_product(a, b) + c,
}  # fmt: skip


def _extreme(is_max: bool) -> Rule:
    """It prefers a number to NaN, and holds -0.0 to be less than 0.0."""

    def pick(a: Array, b: Array) -> Array:
        first = np.where(a == b, np.signbit(a) != is_max, (a > b) == is_max)
        return np.where(np.isnan(b) | (first & ~np.isnan(a)), a, b)

    return pick


_FLOAT: dict[str, Rule] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "fma": fused_multiply_add,
    "mad": fused_multiply_add,
    "neg": lambda a: -a,
    "abs": lambda a: np.copysign(a, 1.0),
    "copysign": lambda sign, size: np.copysign(size, sign),
    "min": _extreme(is_max=False),
    "max": _extreme(is_max=True),
    "rcp": lambda a: 1 / a,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
}
_ORDERINGS: dict[str, Rule] = {
    "eq": np.equal, "ne": lambda a, b: (a < b) | (a > b),
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
}  # fmt: skip
_UNSIGNED_ORDERINGS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def _call(rule: Rule | None, operands: list[Array]) -> Array:
    if rule is None:
        raise UnsupportedError("this instruction")
    if len(operands) != (rule.nin if isinstance(rule, np.ufunc) else len(inspect.signature(rule).parameters)):
        raise UnsupportedError("this number of operands")
    return np.asarray(rule(*operands))


def _compare(format_: Format, modifiers: set[str], words: list[Array]) -> Array:
    if len(tests := modifiers - {"ftz"}) != 1 or len(words) != 2 or format_.lanes > 1:
        raise UnsupportedError("this form of comparison")
    test, (a, b) = tests.pop(), (format_.read(word)[0] for word in words)
    a, b = (format_.flushed(x) if "ftz" in modifiers else x for x in (a, b))
    unordered = np.isnan(a) | np.isnan(b)
    if test in ("nan", "num"):
        return np.asarray(unordered == (test == "nan")).astype(WORD)
    holds = _call(_ORDERINGS.get(_UNSIGNED_ORDERINGS.get(test, test.removesuffix("u"))), [a, b])
    return np.asarray(holds | (unordered & test.endswith("u"))).astype(WORD)


def _float(opcode: str, format_: Format, modifiers: set[str], words: list[Array]) -> Array:
    admit(modifiers, "rn", "approx", "full", "ftz", "sat", "relu", "NaN")

    def flush(x: Array) -> Array:
        return format_.flushed(x) if "ftz" in modifiers else x

    operands = [flush(format_.read(word)) for word in words]
    # f64 has over twice the digits of the other types, so rounding there first changes nothing.
    wide = operands if _FLOAT.get(opcode) is fused_multiply_add else [x.astype(F64) for x in operands]
    result = _call(_FLOAT.get(opcode), wide)
    if "NaN" in modifiers:
        result = np.where(np.isnan(np.asarray(wide)).any(0), np.nan, result)
    return format_.write(clamped(flush(round_to(result, format_.dtype)), modifiers))


def formats_of(instruction: Instruction) -> list[Format]:
    """The destination's type first; the last is that of the sources."""
    if not (formats := [found for suffix in instruction.suffixes if (found := format_of(suffix))]):
        raise UnsupportedError("this instruction")
    return formats


def compute(instruction: Instruction, words: list[Array]) -> Array:
    """The destination register, from the sources."""
    opcode, formats = instruction.opcode, formats_of(instruction)
    modifiers = [suffix for suffix in instruction.suffixes if not format_of(suffix)]
    if len(formats) != 1 + (opcode == "cvt") or not words:
        raise UnsupportedError("this instruction")
    format_, key = formats[0], ".".join((opcode, *modifiers))
    if opcode == "cvt":
        return convert(format_, formats[1], set(modifiers), words)
    if opcode == "setp":
        return _compare(format_, set(modifiers), words)
    if key == "mov":
        return _call(lambda a: split(a, format_.bits * format_.lanes, 1)[0], words)
    if key == "selp":
        return _call(lambda a, b, holds: np.where(holds, a, b), words)
    if format_.is_float:
        return _float(opcode, format_, set(modifiers), words)
    # A shift's amount is a u32, whatever the instruction's type.
    typed = 1 if opcode in ("shl", "shr") else len(words)
    operands = [format_.read(word) for word in words[:typed]] + [x.astype(np.uint32) for x in words[typed:]]
    if key == "mul.wide":
        return np.asarray(_call(lambda a, b: _widened(a) * _widened(b), operands)[0])
    return format_.write(_call(_INTEGER.get(key), operands))
