"""What the facts about accesses say of memory, and what a new load or store must keep to.

Each access finds a memory of its own, of which nothing is known unless a fact ties it to another's. Any two
pointers may be equal. Two lanes of one store that write different values to one address race, and a program
that reads such an address back is taken to be undefined.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from egg_triton.ir.ops.operands import pointee, width
from egg_triton.ir.terms import BOTH, Literal
from egg_triton.verify.proof.logic import elements, terms
from egg_triton.verify.proof.logic.goals import refines
from egg_triton.verify.proof.logic.signatures import LOAD, STORE
from egg_triton.verify.proof.logic.terms import TRUE, Term, all_of, any_of, holds, is_poison, negated, same

_MOST_PAIRS = 16


class Lane(NamedTuple):
    address: Term
    is_live: Term
    element: str
    value: Term | None
    """What a store writes."""


@dataclass(frozen=True)
class Reads:
    """`new` reads no address that `old` does not, nor one of the loads that surely run too."""

    old: Term
    new: Term
    others: tuple[Term, ...] = ()

    def goals(self) -> Iterator[Term]:
        old = [*dict.fromkeys(lane for each in (self.old, *self.others) for lane in lanes(each))]
        for lane in dict.fromkeys(lanes(self.new)):
            if lane not in old and lane._replace(is_live=TRUE) not in old:
                found = (_is_at(each, lane) for each in old if width(each.element) >= width(lane.element))
                yield any_of(_faults(old), holds(any_of(negated(lane.is_live), *found)))


@dataclass(frozen=True)
class Writes:
    """The stores of `new` leave memory as `old` does. They may also do the work of its neighbours."""

    old: Term
    new: Term
    others: tuple[Term, ...] = ()

    def goals(self) -> Iterator[Term]:
        old, new = lanes(self.old), [lane for store in stores_in(self.new) for lane in lanes(store)]
        others = [lane for each in self.others for lane in lanes(each)]
        wrong = _faults([*old, *others])
        for lane in (each for each in old if each not in new):
            assert lane.value
            kept = [_writes_as(lane, each) for each in new]
            is_there = refines(lane.value, _held(lane, self.old.fields))
            yield any_of(wrong, holds(any_of(negated(lane.is_live), is_there, *kept)))
        for lane in (each for each in new if each not in (*old, *others)):
            sources = [_writes_as(each, lane._replace(is_live=TRUE)) for each in (*old, *others)]
            yield any_of(wrong, holds(any_of(negated(lane.is_live), *sources)))
        # Once they are one store, or have changed places, neither is sure to be the later.
        for lane, other in _pairs(old, others):
            yield any_of(wrong, holds(any_of(negated(_overlap(lane, other)), _writes_as(lane, other))))


def stores_in(effect: Term) -> list[Term]:
    return (
        [store for each in effect.operands for store in stores_in(each)] if effect.head == BOTH else [effect]
    )


def lanes(access: Term) -> list[Lane]:
    pointers, mask = access.operands[0], access.operands[1 if access.head == LOAD else 2]
    addresses = elements.flat(pointers)
    live = [TRUE] * len(addresses) if mask.is_absent else elements.flat(mask)
    values = elements.flat(access.operands[1]) if access.head == STORE else [None] * len(addresses)
    return [
        Lane(at, is_live, pointee(pointers.element), x)
        for at, is_live, x in zip(addresses, live, values, strict=True)
    ]


def unchanged(first: Term, second: Term) -> Iterator[Term]:
    """That `second` finds, wherever it reaches, what `first` left there."""
    written = lanes(first) if first.head == STORE else []
    _pairs(read := lanes(second), written)
    for lane in read:
        found, pairs = _held(lane, second.fields), _pairs([lane], written)
        untouched = all_of(lane.is_live, *(negated(_overlap(*pair)) for pair in pairs))
        yield _implies(untouched, same(found, _held(lane, first.fields)))
        for each in (each for each in written if each.element == lane.element):
            assert each.value
            yield _implies(all_of(lane.is_live, _is_at(each, lane)), same(found, each.value))


def apart(first: Term, second: Term) -> Iterator[Term]:
    return (terms.may_hold(negated(_overlap(*pair))) for pair in _pairs(lanes(first), lanes(second)))


def _pairs(first: Sequence[Lane], second: Sequence[Lane]) -> list[tuple[Lane, Lane]]:
    if len(first) * len(second) > _MOST_PAIRS:
        raise elements.TooLargeError
    return [*product(first, second)]


def _held(lane: Lane, memory: Sequence[Literal]) -> Term:
    return terms.make(terms.MEMORY, [lane.address], memory, lane.element)


def _implies(condition: Term, result: Term) -> Term:
    return any_of(negated(holds(condition)), holds(result))


def _is_at(lane: Lane, other: Lane) -> Term:
    return all_of(lane.is_live, same(lane.address, other.address))


def _writes_as(old: Lane, new: Lane) -> Term:
    if old.element != new.element or not (old.value and new.value):
        return terms.FALSE
    return all_of(new.is_live, _is_at(old, new), refines(old.value, new.value))


def _overlap(first: Lane, second: Lane) -> Term:
    def starts_in(lane: Lane, other: Lane) -> Term:
        distance = terms.apply("arith.subi", lane.address, other.address)
        return terms.compare("ult", distance, max(width(other.element) // 8, 1))

    return all_of(first.is_live, second.is_live, any_of(starts_in(first, second), starts_in(second, first)))


def _faults(given: Sequence[Lane]) -> Term:
    found = (any_of(is_poison(each.is_live), all_of(each.is_live, is_poison(each.address))) for each in given)
    return any_of(*dict.fromkeys(found))
