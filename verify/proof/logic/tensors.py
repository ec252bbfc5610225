"""Evaluate terms as whole tensors, which reaches sizes at which no element could have a term of its own.

A value has a row for each sample, with the tensor's elements in order.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from egg_triton.ir.ops import TERM_OPS
from egg_triton.verify.interpreter.numerics import Array
from egg_triton.verify.interpreter.values import Datum, rearrange
from egg_triton.verify.proof.logic import elements, evaluation, terms
from egg_triton.verify.proof.logic.signatures import ASM, UnmodelledError
from egg_triton.verify.proof.logic.terms import Term

_HOLE = "hole"


def evaluate(roots: Sequence[Term], inputs: Mapping[Term, Array], count: int) -> list[Datum]:
    """`inputs` has each one's bits, for `count` samples: for each element, or one for all of them."""
    found: dict[Term, Datum] = {}
    for term in terms.walk(roots):
        operands = [found[each] for each in term.operands if not each.is_absent]
        if not term.is_absent:
            value = _value(term, operands, inputs)
            found[term] = rearrange(partial(np.broadcast_to, shape=(count, math.prod(term.shape))), value)
    return [found[root] for root in roots]


def _value(term: Term, operands: list[Datum], inputs: Mapping[Term, Array]) -> Datum:
    op, fields = TERM_OPS.get(term.head), term.fields
    if term.head == terms.INPUT:
        return Datum(evaluation.from_bits(inputs[term], term.element))
    if term.head == terms.TABLE:
        return Datum(evaluation.from_bits(np.array(fields, np.int64).view(np.uint64), term.element))
    if not operands:
        return evaluation.evaluate([terms.make(term.head, (), fields, term.element)], {})[0]
    if term.head == terms.UNIFORM:
        return operands[0]
    if term.head == terms.RANGE:
        return Datum(operands[0].data + np.arange(term.shape[0], dtype=np.int32))
    if term.head == terms.TAKE:
        return _taken(operands, np.array(fields))
    if op and op.moves:
        return _taken(operands, op.moves(*_positions(term.operands), *fields))
    if term.head in ("tt.reduce", "tt.scan"):
        return _folded(term, operands[0])
    if (op and not op.elementwise) or (term.head.startswith(ASM) and fields[2] != 1):
        raise UnmodelledError(f"{term.head} on large tensors")
    return _elementwise(term, operands)


def _positions(operands: Sequence[Term]) -> list[Array]:
    """Of each one's elements, once they stand one after another."""
    ends = np.cumsum([0, *(math.prod(each.shape) for each in operands)])
    return [np.arange(*ends[at : at + 2]).reshape(each.shape) for at, each in enumerate(operands)]


def _taken(operands: Sequence[Datum], positions: Array) -> Datum:
    return rearrange(lambda *rows: np.concatenate(rows, 1)[:, positions.ravel()], *operands)


def _elementwise(term: Term, operands: Sequence[Datum]) -> Datum:
    shape = (len(operands[0].data), max(each.data.shape[1] for each in operands))
    holes = [
        x if x.is_absent else terms.make(_HOLE, (), (at,), x.element) for at, x in enumerate(term.operands)
    ]
    given = {
        elements.flat(hole)[0]: rearrange(lambda x: np.broadcast_to(x, shape).ravel(), value)
        for hole, value in zip((each for each in holes if not each.is_absent), operands, strict=True)
    }
    scalar = elements.flat(terms.make(term.head, holes, term.fields, term.element))
    return rearrange(lambda x: x.reshape(shape), evaluation.evaluate(scalar, {}, given)[0])


def _folded(term: Term, x: Datum) -> Datum:
    """A reduction or a scan, in the interpreter's order."""
    axis, combiner = int(str(term.fields[0])), str(term.fields[1])
    step = terms.make(combiner, term.operands * 2, (), term.element)
    lines = np.moveaxis(_positions(term.operands)[0], axis, 0)[:: -1 if "reverse" in term.fields else 1]
    x, at, reach = _taken([x], lines), np.arange(lines.size).reshape(len(lines), -1), 1
    while term.head == "tt.reduce" and len(at) > 1:
        if len(at) % 2:
            raise UnmodelledError("a large reduction of an odd length")
        x, at = _elementwise(step, [_taken([x], at[::2]), _taken([x], at[1::2])]), at[: len(at) // 2]
    while reach < len(at):
        later = _elementwise(step, [_taken([x], at[:-reach]), _taken([x], at[reach:])])
        x, reach = _taken([_taken([x], at[:reach]), later], at), 2 * reach
    return x if term.head == "tt.reduce" else _taken([x], np.argsort(lines.ravel()))
