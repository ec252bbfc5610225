"""Match the sums of dots and reductions. Two that add the same things become one unknown for the solver."""

from collections import Counter
from collections.abc import Callable, Sequence

from egg_triton.verify.proof.logic import elements, terms
from egg_triton.verify.proof.logic.terms import PRODUCT, SUM, Term

_FEW = 6
"""Sums are compared by their meaning, and not only as they are written, while there are no more than this."""


def has_dot(term: Term) -> bool:
    return any(x.head.startswith("tt.dot") for x in terms.walk([term]))


def is_float_sum(term: Term) -> bool:
    return term.head == "tt.reduce" and term.fields[1] == "arith.addf"


def unordered(roots: Sequence[Term]) -> list[Term]:
    """With no order to the reductions that add floats."""

    def change(term: Term) -> Term:
        head = terms.SUM_ALONG if is_float_sum(term) else term.head
        return terms.make(head, term.operands, term.fields, term.element, term.shape)

    return terms.rewritten(roots, change)


def _addends(term: Term) -> list[Term]:
    """A product that goes straight into a sum may be fused with it, as in a dot."""
    if term.head in (SUM, "arith.addf"):
        return [part for each in term.operands for part in _addends(each)]
    if term.head == "arith.mulf":
        return [elements.scalar(PRODUCT, [*map(elements.factor, term.operands)], (), term.element)]
    return [term]


def without_sums(
    pair: Sequence[Term], equal: Callable[[Term, Term], bool], *, in_any_order: bool
) -> list[Term]:
    """`equal` says whether its second operand may stand for its first. Integers add up in any order."""
    known: dict[object, Term] = {}
    seen: list[tuple[Term, Term]] = []

    def is_free(term: Term) -> bool:
        return in_any_order or not term.is_float

    def gathered(term: Term) -> Term:
        adds = term.head in ("arith.addf", "arith.addi") and any(x.head == SUM for x in term.operands)
        if not (adds or term.head == SUM) or not is_free(term):
            return term
        parts = [part for x in term.operands for part in _addends(x)]
        zeros = (terms.constant(0, term.element), terms.number(-0.0, term.element))
        return terms.make(SUM, [x for x in parts if x not in zeros], (), term.element)

    def is_nothing(term: Term) -> bool:
        """A product of two zeros. One zero is not enough, as the other factor may be infinite."""
        sizes = (elements.scalar("math.absf", [x], (), x.element) for x in term.operands)
        return (
            term.head == PRODUCT
            and term.is_float
            and all(equal(x, terms.constant(0, x.element)) for x in sizes)
        )

    def alike(old: Term, new: Term) -> bool:
        if old is new:
            return True
        if old.head not in (SUM, PRODUCT) or new.head not in (SUM, PRODUCT):
            return old.element == new.element and equal(old, new)
        if in_any_order and (old.head, old.fields) == (SUM, new.fields) and old.head == new.head:
            kept, left_out = Counter(new.operands), Counter(old.operands) - Counter(new.operands)
            if kept <= Counter(old.operands) and all(map(is_nothing, left_out)):
                return True
        if (old.head, old.fields, len(old.operands)) != (new.head, new.fields, len(new.operands)):
            return False
        if old.head == PRODUCT:
            is_crossed = old.operands[0] is new.operands[1] or old.operands[1] is new.operands[0]
            orders = [new.operands, new.operands[::-1]][:: -1 if is_crossed else 1]
            return any(all(map(alike, old.operands, order)) for order in orders)
        first, second = Counter(old.operands), Counter(new.operands)
        if is_free(old):
            return all(map(alike, (first - second).elements(), (second - first).elements()))
        return all(map(alike, old.operands, new.operands))

    def named(term: Term) -> Term:
        if term.head != SUM:
            return (
                elements.scalar(term.head, term.operands, term.fields, term.element)
                if term.operands
                else term
            )
        key = (term.fields, frozenset(Counter(term.operands).items()) if is_free(term) else term.operands)
        if key not in known:
            earlier = (name for other, name in (seen if len(seen) <= _FEW else ()) if alike(other, term))
            known[key] = next(earlier, None) or terms.unknown(f"sum {len(known)}", term.element)
            seen.append((term, known[key]))
        return known[key]

    return terms.rewritten(terms.rewritten(pair, gathered), named)
