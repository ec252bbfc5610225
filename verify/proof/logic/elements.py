"""Take a tensor's term apart into a scalar term for each element, by tracking where each index goes."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from egg_triton.ir.ops import TERM_OPS, ops_with
from egg_triton.ir.ops.dots import STORED_AS
from egg_triton.ir.ops.operands import is_pointer, pointee, width
from egg_triton.ir.terms import Literal
from egg_triton.verify.interpreter.microscaling import NAN_SCALE
from egg_triton.verify.interpreter.numerics import Array
from egg_triton.verify.proof.logic import evaluation, ptx, terms
from egg_triton.verify.proof.logic.signatures import ASM, LOAD, UnmodelledError
from egg_triton.verify.proof.logic.terms import FALSE, TRUE, Term, apply, constant, converted, make, select

_WIDENINGS = ("arith.extsi", terms.CONVERTED)
_COMMUTATIVE = {*ops_with("commutative"), terms.SAME, terms.PRODUCT}
MAX_ELEMENTS = 1 << 14


class TooLargeError(Exception):
    """A tensor or a dot has too many elements to follow each."""


def of(term: Term) -> Array:
    """An array of scalar terms, in the term's shape."""
    if term.elements is None:
        if math.prod(term.shape) > MAX_ELEMENTS:
            raise TooLargeError
        is_taken_apart = term.head in (terms.SUM, terms.PRODUCT)
        found = np.asarray(term if is_taken_apart else _elements(term, *map(of, term.operands)), object)
        term.elements = found if found.shape == term.shape else np.broadcast_to(found, term.shape)
    elements: Array = term.elements
    return elements


def flat(term: Term) -> list[Term]:
    return list(of(term).flat)


def scalar(head: str, operands: Sequence[Term], fields: Sequence[Literal], element: str) -> Term:
    """`make`, but what is already decided is worked out."""
    first = operands[0]
    if head in ("arith.extf", "arith.truncf") or (head == "tt.fp_to_fp" and fields[1] == "exact"):
        head, fields = terms.CONVERTED, fields[:1]
    if head == "arith.select" and first.head == terms.CONSTANT:
        return operands[2 - first.bits]
    if head == terms.IS_POISON and first.head in (terms.CONSTANT, terms.INPUT):
        return FALSE
    if element == "i1" and head in ("arith.andi", "arith.ori"):
        decides, idle = (FALSE, TRUE) if head == "arith.andi" else (TRUE, FALSE)
        if decides in operands or idle in operands:
            return decides if decides in operands else operands[first is idle]
    if head == "tt.bitcast" and first.head == head and first.operands[0].element == element:
        return first.operands[0]
    if head in _COMMUTATIVE and operands[0].serial > operands[1].serial:
        operands = operands[::-1]
    term = make(head, operands, fields, element)
    is_known = head not in evaluation.ARBITRARY and all(each.head == terms.CONSTANT for each in operands)
    return _folded(term) if is_known else term


@lru_cache(maxsize=1 << 14)
def _folded(term: Term) -> Term:
    (bits,), (is_poison,) = evaluation.bits_of(term, {})
    return make(terms.POISON, (), (), term.element) if is_poison else constant(int(bits), term.element)


def _each(function: Callable[..., Term], *arrays: Any) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _through(template: Callable[..., Term], *arrays: Any) -> Array:
    """For a function that builds a term of several ops."""
    return _each(lambda *xs: of(template(*xs)).item(), *arrays)


def _elements(term: Term, *operands: Array) -> Any:
    head, fields, shape, x = term.head, term.fields, term.shape, (*operands, np.array(0))[0]
    numbers: list[Any] = list(fields)
    if is_pointer(term.element) or head == "tt.ptr_to_int":
        # An element that is a pointer is just its address.
        if head == "tt.addptr":
            size = constant(max(width(pointee(term.element)).bit_length() - 4, 0))
            return _through(lambda p, steps: _advanced(p, steps, size), *operands)
        if head in ("tt.bitcast", "tt.ptr_to_int", "tt.int_to_ptr"):
            return x
        term = make(head, term.operands, fields, "i64", shape)
    match head.partition("/")[0]:
        case terms.INPUT if shape:
            positions = np.arange(math.prod(shape)).reshape(shape)
            return _each(lambda at: make(head, (), (fields[0], int(at)), term.element), positions)
        case _ if not operands and head != terms.TABLE:
            return make(head, (), fields, term.element)
        case terms.TABLE:
            return _each(lambda n: constant(n, term.element), np.array(fields, object).reshape(shape))
        case terms.TAKE:
            return x.ravel()[numbers].reshape(shape)
        case terms.RANGE:
            return [scalar("arith.addi", [x.item(), constant(n, "i32")], (), "i32") for n in range(shape[0])]
        case terms.UNIFORM:
            return x
        case _ if head in TERM_OPS and (move := TERM_OPS[head].moves):
            return move(*operands, *fields)
        case "tt.reduce":
            return _reduced(np.moveaxis(x, numbers[0], 0), str(fields[1]), term.element)
        case terms.SUM_ALONG:
            lines = np.moveaxis(x, numbers[0], -1).reshape(-1, x.shape[numbers[0]])
            return np.array([make(terms.SUM, [*line], (), term.element) for line in lines], object).reshape(
                shape
            )
        case "tt.scan":
            order = slice(None, None, -1 if fields[2] == "reverse" else 1)
            scanned = _scanned(np.moveaxis(x, numbers[0], 0)[order], str(fields[1]), term.element)
            return np.moveaxis(scanned[order], 0, numbers[0])
        case "tt.gather":
            found = np.array(make(terms.POISON, (), (), term.element))
            for at in range(x.shape[numbers[0]]):
                asked = _through(lambda index, at=at: terms.compare("eq", index, at), operands[1])
                found = _through(select, asked, np.take(x, [at], numbers[0]), found)
            return found
        case "ttg.fp4_to_fp":
            return _through(lambda value: converted(value, term.element), _unpacked(x, numbers[0]))
        case "tt.dot":
            a, b = (_each(lambda value: factor(value, str(fields[0])), side) for side in operands[:2])
            is_split = term.operands[0].element == "f32" and fields[0] not in ("tf32", "ieee")
            summing = fields[1:] if term.operands[0].element.startswith("f8") else ()
            return _dot(a, b, operands[2], fields[:1] if is_split else (), summing)
        case "tt.dot_scaled":
            return _scaled_dot(term, *operands)
        case "tt.clampf":
            raise_, lower = ("maximumf", "minimumf") if fields[0] == "all" else ("maxnumf", "minnumf")
            return _through(
                lambda x, y, z: apply(f"arith.{lower}", apply(f"arith.{raise_}", x, y), z), *operands
            )
        case name if name == LOAD:
            return _through(lambda *xs: _loaded(term, *xs), *operands)
        case name if name == ASM and (translated := ptx.translate(term, operands)) is not None:
            return _through(lambda value: value, translated)
        case name if name == ASM and fields[2] != 1:
            raise UnmodelledError(f"the inline asm {fields[0]!r}")
        case _ if head in TERM_OPS and not TERM_OPS[head].elementwise:
            raise UnmodelledError(head)
    if not shape:
        return scalar(head, [each.item() for each in operands], fields, term.element)
    return _each(lambda *xs: scalar(head, xs, fields, term.element), *operands)


def _combined(x: Array, y: Array, combiner: str, element: str) -> Array:
    return _each(lambda *pair: scalar(combiner, pair, (), element), x, y)


def _reduced(x: Array, combiner: str, element: str) -> Any:
    """In the interpreter's order."""
    while (size := len(x)) > 1:
        pairs = _combined(x[: size - size % 2 : 2], x[1::2], combiner, element)
        x = np.concatenate([pairs, x[2 * len(pairs) :]])
    return x[0]


def _scanned(x: Array, combiner: str, element: str) -> Array:
    reach = 1
    while reach < len(x):
        x, reach = np.concatenate([x[:reach], _combined(x[:-reach], x[reach:], combiner, element)]), 2 * reach
    return x


def _advanced(pointer: Term, steps: Term, size: Term) -> Term:
    offset = apply("arith.shli", terms.resized(steps, "i64", signed=True), size)
    return apply("arith.addi", pointer, offset)


def _loaded(load: Term, pointer: Term, mask: Term, other: Term) -> Term:
    found = make(terms.MEMORY, [pointer], load.fields, load.element)
    other = make(terms.POISON, (), (), load.element) if other.is_absent else other
    return found if mask.is_absent else select(mask, found, other)


def e2m1(nibble: Term) -> Term:
    """The f16 that the low four bits of an i16 encode: s e e m moves to s 0 0 0 e e m 0..., over 2^-14."""
    magnitude, sign = (
        apply("arith.shli", apply("arith.andi", nibble, constant(mask, "i16")), constant(shift, "i16"))
        for mask, shift in ((7, 9), (8, 12))
    )
    return apply(
        "arith.mulf", terms.resized(apply("arith.ori", sign, magnitude), "f16"), terms.number(2**14, "f16")
    )


def _unpacked(x: Array, axis: int) -> Array:
    def half(byte: Term, shift: int) -> Term:
        return e2m1(apply("arith.shrui", terms.resized(byte, "i16"), constant(shift, "i16")))

    axis %= x.ndim
    halves = [_through(lambda byte, shift=shift: half(byte, shift), x) for shift in (0, 4)]
    return np.stack(halves, axis + 1).reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])


def factor(x: Term, precision: str = "ieee") -> Term:
    """What the multiplier sees. It is the same number in any type that holds it."""
    while x.head in _WIDENINGS and width(x.element) > width(x.operands[0].element):
        x = x.operands[0]
    if x.element != "f32" or precision != "tf32":
        return x
    kept = apply("arith.andi", terms.as_bits(x), constant(0xFFFFE000, "i32"))
    found: Term = of(terms.resized(kept, "f32")).item()
    return found


def _dot(a: Array, b: Array, c: Array, method: Sequence[Literal], summing: Sequence[Literal]) -> Array:
    if c.size * a.shape[-1] > 4 * MAX_ELEMENTS:
        raise TooLargeError
    element = c.flat[0].element
    rows, columns = a[..., :, None, :], np.swapaxes(b, -1, -2)[..., None, :, :]
    products = _each(lambda x, y: scalar(terms.PRODUCT, (x, y), method, element), rows, columns)
    sums = [make(terms.SUM, [c.item(at), *products[at]], summing, element) for at in np.ndindex(c.shape)]
    return np.array(sums, object).reshape(c.shape)


def _scaled_dot(term: Term, a: Array, b: Array, c: Array, *scales: Array) -> Array:
    sides = []
    for side, stored in enumerate((a, np.swapaxes(b, -1, -2))):
        format_, packing = str(term.fields[side]), term.fields[2 + side]
        if format_ == "e2m1":
            values = _unpacked(stored, -1 if packing == "k" else -2)
        else:
            values = _through(lambda x, format_=format_: terms.resized(x, STORED_AS[format_][0]), stored)
        if not term.operands[3 + side].is_absent:
            spread = np.repeat(scales[side], values.shape[-1] // scales[side].shape[-1], -1)
            values = _each(
                lambda x, s: make(terms.PRODUCT, (x, s), (NAN_SCALE, term.fields[4]), "f64"), values, spread
            )
        sides.append(values)
    return _dot(sides[0], np.swapaxes(sides[1], -1, -2), c, sorted(map(str, term.fields[:2])), ())
