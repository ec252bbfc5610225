"""Code from outside the IR: inline asm, and calls of libdevice and OCML."""

import re
import zlib
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.ops.functions import Function, in_f64
from egg_triton.ir.types import element_of, shape_of
from egg_triton.verify.interpreter import intervals
from egg_triton.verify.interpreter.elementwise import FUNCTIONS, apply
from egg_triton.verify.interpreter.machine import Machine, Meaning
from egg_triton.verify.interpreter.numerics import (
    F64,
    Array,
    DType,
    UnsupportedError,
    dtype_of,
    high_product,
    is_float,
    same_bits,
    unsigned,
)
from egg_triton.verify.interpreter.ptx.conversions import clamped
from egg_triton.verify.interpreter.ptx.instructions import SYNCHRONISING, permute_bytes
from egg_triton.verify.interpreter.ptx.packs import run_asm
from egg_triton.verify.interpreter.ptx.syntax import Asm, read_asm
from egg_triton.verify.interpreter.values import Datum, any_of, poisoned

ASM, CALL = "tt.elementwise_inline_asm", "tt.extern_elementwise"

# A symbol is a library's prefix, a name, perhaps a letter for its type, and perhaps "to nearest".
_SYMBOL = re.compile(
    r"(?:__nv_|__ocml_|__triton_hip_|llvm\.(?:amdgcn\.)?)(?:fast_|native_)?(\w+?)(?:_rn)?(?:[_.]f\d+)?"
)
_ALIASES = {
    "pow": "math.powf", "rint": "math.roundeven", "nearbyint": "math.roundeven", "finite": "math.isfinite",
    "abs": "math.absi", "fmax": "arith.maxnumf", "fmin": "arith.minnumf", "fmod": "arith.remf",
    "fadd": "arith.addf", "fsub": "arith.subf", "fmul": "arith.mulf", "fdiv": "arith.divf",
    "fdivide": "arith.divf", "fsqrt": "math.sqrt", "frsqrt": "math.rsqrt", "umulhi": "tt.mulhiui",
}  # fmt: skip
_LIBRARY = {
    **{name.removeprefix("math."): FUNCTIONS[name] for name in FUNCTIONS if name.startswith("math.")},
    **{alias: FUNCTIONS[name] for alias, name in _ALIASES.items()},
    **dict.fromkeys(("frcp", "rcp"), in_f64(np.reciprocal, pole=0)),
    "exp10": in_f64(lambda x: 10.0**x),
    "hypot": in_f64(np.hypot, monotonic=False),
    "fabs": Function(np.abs),
    "signbit": Function(np.signbit),
    "saturate": Function(lambda x: clamped(x, {"sat"}), monotonic=True),
    "mulhi": Function(high_product),
    "popc": Function(lambda x: np.bitwise_count(unsigned(x))),
    "byte_perm": Function(lambda x, y, selector: permute_bytes(x, y, selector & 0x7777)),
}
_MONOTONIC_OPCODES = {"cvt", "mov", "ex2", "lg2", "sqrt", "tanh"}
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def _library_function(op: Op) -> Function | None:
    found = _SYMBOL.fullmatch(op.string("symbol"))
    names = (found[1], found[1].removesuffix("f"), found[1].removesuffix("d")) if found else ()
    return next((_LIBRARY[name] for name in names if name in _LIBRARY), None)


def _dtypes(op: Op) -> list[DType]:
    return [dtype_of(result.type) for result in op.results]


def why_unknown(op: Op) -> str | None:
    """What the interpreter does not know of a piece of asm or a call, if anything."""
    if op.name == CALL:
        return None if _library_function(op) else f"the function {op.string('symbol')}"
    zeros = [np.zeros((), dtype_of(operand.type)) for operand in op.operands]
    try:
        with np.errstate(all="ignore"):
            run_asm(read_asm(op), zeros, _dtypes(op), ())
    except UnsupportedError as error:
        return f"{error} in the inline asm {' '.join(op.string('asm_string').split())[:80]!r}"
    return None


def identity(op: Op) -> str:
    """Two pure ops with the same identity compute the same function."""
    text = op.string("symbol") or " ".join(op.string("asm_string").split())
    types = [str(element_of(value.type)) for value in (*op.operands, *op.results)]
    return " ".join([text, op.string("constraints"), str(op.integer("packed_element")), *types])


def _scrambled(seed: int, dtype: DType, *arrays: Array) -> Array:
    """An arbitrary function of the operands' bits: an ordinary float, or an integer that is not negative."""
    state = np.array([seed], np.uint64)
    for x in arrays:
        bits = np.where(np.isnan(x), 1, unsigned(x)) if is_float(x.dtype) else unsigned(x)
        for _ in range(2):
            state = (state ^ (state >> np.uint64(29)) ^ bits.astype(np.uint64)) * _MIXER
    state = state.reshape(np.broadcast_shapes(*(x.shape for x in arrays)))
    if is_float(dtype):
        return np.asarray((state >> np.uint64(11)).astype(F64) * 2.0**-51 - 2)
    return np.asarray(state >> np.uint64(33))


def _opaque(op: Op, operands: Sequence[Datum]) -> Sequence[Datum]:
    seed, shape = zlib.crc32(identity(op).encode()), shape_of(op.result.type)
    operands = operands or [Datum(np.zeros(shape, np.int8))]
    return [
        apply(Function(partial(_scrambled, seed + position, dtype)), dtype, operands)
        for position, dtype in enumerate(_dtypes(op))
    ]


def _reach(
    asm: Asm, op: Op, operands: Sequence[Datum], marks: Sequence[Array], results: list[Array]
) -> list[Array]:
    """The elements of each result that depend on marked elements: their own, or others of their pack."""
    own = np.broadcast_to(reduce(np.logical_or, marks), results[0].shape)
    if asm.pack == 1 or not own.any():
        return [own] * len(results)
    flipped = [
        np.where(mark, ~unsigned(x.data), unsigned(x.data)).view(x.data.dtype)
        for x, mark in zip(operands, marks, strict=True)
    ]
    others = run_asm(asm, flipped, _dtypes(op), own.shape)
    return [own if y is None else own | ~same_bits(x, y) for x, y in zip(results, others, strict=True)]


def _inline_asm(machine: Machine, op: Op, *operands: Datum) -> Sequence[Datum]:
    if op in machine.opaque:
        return _opaque(op, operands)
    asm, dtypes, shape = read_asm(op), _dtypes(op), shape_of(op.result.type)
    machine.spend(len(asm.instructions) * (20_000 + 8 * int(np.prod(shape)) // asm.pack))
    machine.printed += [
        (x.name, Datum(np.zeros(0, np.int8))) for x in asm.instructions if x.opcode in SYNCHRONISING
    ]

    def run(arrays: Sequence[Array]) -> list[Array | None]:
        return run_asm(asm, arrays, dtypes, shape)

    written = run([x.data for x in operands])
    results = [np.zeros(shape, dtype) if x is None else x for x, dtype in zip(written, dtypes, strict=True)]
    poisons: Sequence[Array | None] = [None] * len(results)
    if any(x.poison is not None for x in operands):
        poisons = _reach(asm, op, operands, [x.undefined for x in operands], results)
    bounds: Sequence[intervals.Bounds | None] = [None] * len(results)
    if any(x.bounds for x in operands):
        only_floats = all(map(is_float, (*dtypes, *(x.data.dtype for x in operands))))
        is_monotonic = len(operands) == 1 and only_floats and all(
            x.opcode in _MONOTONIC_OPCODES and not x.guard for x in asm.instructions
        )  # fmt: skip
        marks = [(intervals.is_unbounded if is_monotonic else intervals.is_inexact)(x) for x in operands]
        ends = [run([end]) for end in (operands[0].low, operands[0].high)] if is_monotonic else []
        bounds = [
            intervals.unbounded_where(
                lost, intervals.hull([x, *(y for end in ends if (y := end[i]) is not None)])
            )
            for i, (x, lost) in enumerate(
                zip(results, _reach(asm, op, operands, marks, results), strict=True)
            )
        ]
    return [
        poisoned(shape, x.dtype) if found is None else Datum(x, any_of([poison], shape), bound)
        for found, x, poison, bound in zip(written, results, poisons, bounds, strict=True)
    ]


def _call(machine: Machine, op: Op, *operands: Datum) -> Datum | Sequence[Datum]:
    function = _library_function(op)
    return apply(function, dtype_of(op.result.type), operands) if function else _opaque(op, operands)


MEANINGS: dict[str, Meaning] = {ASM: _inline_asm, CALL: _call}
