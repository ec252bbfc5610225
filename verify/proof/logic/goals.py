"""What it takes for one element to stand for another: exactly, or within an error. No goal is ever poison."""

from collections.abc import Collection, Sequence

from egg_triton.verify.interpreter.numerics import limits
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.evaluation import dtype
from egg_triton.verify.proof.logic.signatures import width
from egg_triton.verify.proof.logic.terms import (
    Term,
    all_of,
    any_of,
    apply,
    compare,
    holds,
    is_poison,
    same,
    select,
)

_FLUSHING = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.fma")
_HUGE = 4096.0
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


def equal_as_reals(old: Term, new: Term, error: float) -> Term:
    """Both are computed in f64, so that only a mistake in the algebra shows, even where terms cancel."""
    if not any(x.head.startswith(("tt.bitcast", "tt.e", "tt.fp_to_fp")) for x in terms.walk([old, new])):
        old, new = terms.rewritten([old, new], _unrounded)
    if not old.is_float:
        return refines(old, new)
    x, y = (terms.converted(each, "f64") for each in (old, new))
    size = apply("math.absf", x)
    allowed = apply("arith.mulf", apply("arith.maximumf", size, terms.number(1.0)), terms.number(error))
    is_near = compare("ole", apply("math.absf", apply("arith.subf", x, y)), allowed)
    return any_of(terms.may_hold(compare("ugt", size, _HUGE)), holds(is_near))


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
