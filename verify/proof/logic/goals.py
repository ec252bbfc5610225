"""What it takes for one element to stand for another: exactly, or within an error. No goal is ever poison."""

import math
from collections.abc import Collection, Sequence

from egg_triton.ir.ops.operands import width
from egg_triton.verify.interpreter.numerics import limits
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.evaluation import dtype
from egg_triton.verify.proof.logic.terms import (
    Term,
    all_of,
    any_of,
    apply,
    compare,
    holds,
    is_poison,
    negated,
    same,
    select,
)

_FLUSHING = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.fma")
_CANCELLING = ("arith.addf", "arith.subf", "math.fma", "math.log")
_STRICT = {"arith.andi": "arith.minui", "arith.ori": "arith.maxui"}
_MILD, _HUGE = 16.0, 4096.0
_CANCELLED = 1e-14
"""The share of a product that is lost in f64 if it cancels."""
MAY_FLUSH = ("f32", "bf16")
"""Some chips and options read and write a subnormal of these types as zero."""


def refines(old: Term, new: Term) -> Term:
    """Anything may stand for poison."""
    return terms.TRUE if old is new else any_of(is_poison(old), holds(same(old, new)))


def where_flushed(roots: Sequence[Term], kept: Collection[str]) -> list[Term]:
    def change(term: Term) -> Term:
        if term.head not in _FLUSHING or term.element not in MAY_FLUSH or term.element in kept:
            return term
        return terms.flushed(apply(term.head, *map(terms.flushed, term.operands)))

    return terms.rewritten(roots, change)


def as_defined(old: Term, new: Term) -> Term:
    """What a union needs besides, since the old term may then stand for the new one."""
    return terms.TRUE if old is new else any_of(negated(is_poison(old)), is_poison(new))


def strict(roots: Sequence[Term]) -> list[Term]:
    """With an `and` and an `or` of i1 that pass on all poison, as LLVM's do."""

    def change(term: Term) -> Term:
        head = _STRICT.get(term.head, term.head) if term.element == "i1" else term.head
        return terms.make(head, term.operands, term.fields, term.element, term.shape)

    return terms.rewritten(roots, change)


def reordered(roots: Sequence[Term]) -> list[Term]:
    """With another order from each reshape that may give any."""

    def change(term: Term) -> Term:
        if not term.head.endswith("/unordered"):
            return term
        order = [*range(1, math.prod(term.shape)), 0]
        order[:2] = order[1::-1] if len(order) > 2 else order
        return terms.make(terms.TAKE, term.operands, order, term.element, term.shape)

    return terms.rewritten(roots, change)


def within_ulps(old: Term, new: Term, ulps: int) -> Term:
    """An infinity is one step past the largest number."""
    if not old.is_float:
        return refines(old, new)

    def ordinal(x: Term) -> Term:
        sign = terms.constant(1 << width(x.element) - 1)
        bits = terms.resized(x, "i64")
        return select(compare("uge", bits, sign), apply("arith.subi", sign, bits), bits)

    steps = apply("math.absi", apply("arith.subi", ordinal(old), ordinal(new)))
    wide = [terms.converted(x, "f64") for x in (old, new)]
    return any_of(refines(old, new), holds(all_of(compare("ord", *wide), compare("ule", steps, ulps))))


def within_error(old: Term, new: Term, error: float) -> Term:
    """The error is relative. Below the normal numbers it stays that of the least of them."""
    if not old.is_float:
        return refines(old, new)
    format_ = limits(dtype(old.element))
    largest, least = (terms.number(float(x)) for x in (format_.max, format_.smallest_normal))
    x, y = (
        apply(
            "tt.clampf", terms.converted(each, "f64"), apply("arith.negf", largest), largest, fields=("all",)
        )
        for each in (old, new)
    )
    size = apply("arith.maximumf", apply("math.absf", x), least)
    allowed = apply("arith.mulf", size, terms.number(error))
    return any_of(
        refines(old, new), holds(compare("ole", apply("math.absf", apply("arith.subf", x, y)), allowed))
    )


def equal_as_reals(old: Term, new: Term, error: float, largest: float) -> Term:
    """Both are computed in f64, so that only a mistake in the algebra shows, even where terms cancel.

    `largest` is the greatest magnitude of an input.
    """
    is_unrounded = not any(
        x.head.startswith(("tt.bitcast", "tt.e", "tt.fp_to_fp")) for x in terms.walk([old, new])
    )
    if largest > _HUGE and not is_unrounded:
        return terms.TRUE
    old, new = terms.rewritten([old, new], _unrounded) if is_unrounded else (old, new)
    if not old.is_float:
        return refines(old, new)
    x, y = (terms.converted(each, "f64") for each in (old, new))
    cancels = any(each.head.startswith(_CANCELLING) for each in terms.walk([old, new]))
    floor = max(min(largest, 1.0), max(largest * largest, cancels) * _CANCELLED / error)
    size, least = apply("math.absf", x), terms.number(floor)
    allowed = apply("arith.mulf", apply("arith.maximumf", size, least), terms.number(error))
    is_near = compare("olt", apply("math.absf", apply("arith.subf", x, y)), allowed)
    # Even f64 loses a power that is far from 1.
    powers = (each for each in terms.walk([old, new]) if each.head.startswith(("math.exp", "math.pow")))
    is_lost = [negated(in_range(each, 1e-100, 1e100, or_zero=False)) for each in powers if largest > _MILD]
    is_huge = compare("ugt", size, _HUGE * max(largest / _MILD, 1))
    # An infinity that the rule names is no overflow, so it must keep its sign.
    leaves = (each for each in terms.walk([old]) if each.is_float and not each.operands)
    is_named = any_of(
        *(compare("oeq", apply("math.absf", terms.converted(each, "f64")), math.inf) for each in leaves)
    )
    is_huge = all_of(is_huge, negated(all_of(is_named, compare("oeq", apply("arith.mulf", x, y), -math.inf))))
    return any_of(*map(terms.may_hold, (is_huge, *is_lost)), holds(is_near))


def _unrounded(term: Term) -> Term:
    if not term.is_float:
        return term
    if term.head == terms.CONVERTED:
        return term.operands[0]
    if not any(x.is_float for x in term.operands):
        return terms.cast(terms.CONVERTED, term, "f64")
    return terms.make(term.head, term.operands, term.fields, "f64")


def in_range(x: Term, low: float, high: float, *, or_zero: bool = True) -> Term:
    """That a float's magnitude is in the range."""
    size = apply("math.absf", terms.converted(x, "f64"))
    inside = all_of(compare("oge", size, low), compare("ole", size, high))
    return any_of(inside, compare("oeq", size, 0.0)) if or_zero else inside
