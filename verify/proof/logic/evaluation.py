"""Evaluate scalar terms on many inputs at once, with the interpreter's own meaning of each op."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import Literal
from egg_triton.ir.translation import write_op
from egg_triton.ir.types import parse_type
from egg_triton.verify.interpreter import elementwise, external
from egg_triton.verify.interpreter.machine import Limits, Machine, Trace
from egg_triton.verify.interpreter.memory import Memory
from egg_triton.verify.interpreter.numerics import (
    Array,
    DType,
    UnsupportedError,
    dtype_of,
    is_float,
    round_to,
    same_bits,
    unsigned,
    wrap,
)
from egg_triton.verify.interpreter.values import Datum, any_of
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.signatures import ASM, CALL, UnmodelledError
from egg_triton.verify.proof.logic.terms import Term

type Samples = Mapping[Term, Array]
"""For each input, its bits in each sample, as uint64."""

ARBITRARY = frozenset(
    [terms.MEMORY, terms.SUM, terms.PRODUCT, *(name + n for name in (ASM, CALL) for n in ("", "/2", "/3"))]
)
"""Samples may give these one of many possible meanings, so trying all inputs proves nothing of them."""
_MEANINGS = elementwise.MEANINGS | external.MEANINGS
_EXACT = {"arith.addi": np.add, "arith.subi": np.subtract, "arith.muli": np.multiply}
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@cache
def dtype(element: str) -> DType:
    return dtype_of(parse_type(element))


def from_bits(bits: Array, element: str) -> Array:
    kind = dtype(element)
    return bits.astype(f"u{kind.itemsize}").view(kind) if is_float(kind) else wrap(bits, kind)


def evaluate(
    roots: Sequence[Term], samples: Samples, given: Mapping[Term, Datum] | None = None
) -> list[Datum]:
    """`given` has the values of leaves that are no inputs, and so may be poison."""
    found = dict(given or {})
    size = len(next(iter([*samples.values(), *(each.data for each in found.values())]), [0]))
    machine = Machine(Module(Op("")), _MEANINGS, {}, {}, Memory(), (1, 1, 1), {}, Limits(), Trace())
    with np.errstate(all="ignore"):
        for term in terms.walk(roots):
            if term.head == terms.INPUT:
                found[term] = Datum(from_bits(samples[term], term.element))
            elif term.operands:
                found[term] = _applied(machine, term, [found[each] for each in term.operands])
            elif term not in found:
                data = from_bits(np.full(size, sum(map(int, map(str, term.fields))), np.uint64), term.element)
                found[term] = Datum(data, np.ones(size, np.bool_) if term.head == terms.POISON else None)
    return [found[root] for root in roots]


def bits_of(term: Term, samples: Samples) -> tuple[Array, Array]:
    """In each sample, the term's bits and whether it is poison."""
    (datum,) = evaluate([term], samples)
    return unsigned(datum.data).astype(np.uint64), datum.undefined


@lru_cache(maxsize=1024)
def _op(head: str, operands: tuple[str, ...], fields: tuple[Literal, ...], element: str, size: int) -> Op:
    def typed(name: str) -> Value:
        return Value(parse_type(f"tensor<{size}x{name}>"))

    return write_op(TERM_OPS[head], [*map(typed, operands)], fields, typed(element).type)


def _applied(machine: Machine, term: Term, operands: list[Datum]) -> Datum:
    arrays, shape = [each.data for each in operands], operands[0].data.shape
    poison = any_of((each.poison for each in operands), shape)
    match term.head:
        case terms.IS_POISON:
            return Datum(operands[0].undefined)
        case terms.SAME:
            return Datum(same_bits(*arrays), poison)
        case terms.CONVERTED:
            return Datum(round_to(arrays[0], dtype(term.element)), poison)
        case terms.CHECKED:
            compute = _EXACT[str(term.fields[0])]
            data = compute(*arrays)
            # Wrapping moves a result by at least 2^64, which f64's rounding cannot hide.
            overflows = np.abs(compute(*(x.astype(np.float64) for x in arrays)) - data) > 2.0**63
            return Datum(data, any_of([poison, overflows], shape))
        case terms.MEMORY | terms.SUM | terms.PRODUCT:
            state = np.full(shape, zlib.crc32(repr(term.fields).encode()), np.uint64)
            for x in (*arrays, arrays[0]):
                state = (state ^ (state >> np.uint64(29)) ^ unsigned(x).astype(np.uint64)) * _MIXER
            return Datum(from_bits(state >> np.uint64(7), term.element), poison)
    op = _op(term.head, tuple(each.element for each in term.operands), term.fields, term.element, shape[0])
    if op.name not in _MEANINGS or (op.name == ASM and external.why_unknown(op)):
        raise UnmodelledError(f"the inline asm {term.fields[0]!r}" if op.name == ASM else op.name)
    try:
        results = _MEANINGS[op.name](machine, op, *operands)
    except UnsupportedError as error:
        raise UnmodelledError(f"{op.name} ({error})") from None
    return results if isinstance(results, Datum) else results[term.fields[0] == 1 and len(results) > 1]
