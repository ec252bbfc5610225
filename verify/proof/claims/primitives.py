"""egglog's primitives, on numbers that are known and on terms that stand for those that are not."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.numbers import PRIMITIVES
from egg_triton.verify.proof.logic.signatures import UnmodelledError
from egg_triton.verify.proof.logic.terms import Term, apply, compare, constant, select

type Datum = Any
"""A bool, an int, a float, a str, a tuple for `Dims`, an array of an int for each position, or a `Term`."""


class NoResultError(Exception):
    """A primitive has no result for these arguments, so a rule that asks for it does not match."""


class NotKnownError(Exception):
    """This term must be a known number, since a shape or a position depends on it."""

    def __init__(self, term: Term) -> None:
        super().__init__()
        self.term = term


_ORDERINGS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_CHECKED = {"+": "arith.addi", "-": "arith.subi", "*": "arith.muli"}
_ON_INTEGERS = {
    "/": "divsi", "%": "remsi", "&": "andi", "|": "ori", "^": "xori", "<<": "shli", ">>": "shrsi",
    "min": "minsi", "max": "maxsi",
}  # fmt: skip
_ON_FLOATS = {
    "+": "addf",
    "-": "subf",
    "*": "mulf",
    "/": "divf",
    "%": "remf",
    "min": "minnumf",
    "max": "maxnumf",
}


def is_primitive(name: str) -> bool:
    return name in PRIMITIVES


def as_term(x: Datum) -> Term:
    if isinstance(x, Term):
        return x
    if isinstance(x, np.ndarray):
        return terms.make(terms.TABLE, (), [*map(int, x.flat)], "i1" if x.dtype == bool else "i64", x.shape)
    if isinstance(x, bool | np.bool_):
        return terms.TRUE if x else terms.FALSE
    return terms.number(x) if isinstance(x, float) else constant(x)


def known(x: Datum) -> Datum:
    if isinstance(x, Term):
        raise NotKnownError(x)
    return x


def call(name: str, arguments: Sequence[Datum], *, exactly: bool = False) -> Datum:
    """Where a term has no result it is poison. `exactly` lets a sum that overflows compare rightly."""
    if not any(isinstance(each, Term) for each in arguments):
        try:
            result = PRIMITIVES[name](*arguments)
        except (ArithmeticError, ValueError):
            raise NoResultError from None
        if type(result) is int and not -(2**63) <= result < 2**63 and not exactly:
            raise NoResultError
        return result
    if name.startswith("vec-") or name in ("with-axis", "permuted", "to-string"):
        return call(name, [*map(known, arguments)])
    x, y = as_term(arguments[0]), as_term(arguments[-1])
    if x.is_float:
        return _on_floats(name, x, y)
    match name:
        case _ if name in _ORDERINGS:
            return _ordered(name, x, y) if exactly else _compared(name, x, y)
        case _ if name in _CHECKED:
            return apply(terms.CHECKED, x, y, fields=(_CHECKED[name],))
        case "/" | "%" if exactly and y.head == terms.CONSTANT and y.bits == 1:
            return x if name == "/" else 0
        case _ if name in _ON_INTEGERS:
            return apply(f"arith.{_ON_INTEGERS[name]}", x, y)
        case "abs":
            return select(compare("slt", x, 0), call("-", [0, x]), x)
        case "to-f64":
            return terms.cast("arith.sitofp", x, "f64")
        case "power-of-two":
            return terms.all_of(
                compare("sgt", x, 0), compare("eq", call("&", [x, apply("arith.subi", x, constant(1))]), 0)
            )
        case "log2":
            found = _unless(compare("sle", x, 0), constant(0))
            for step in (32, 16, 8, 4, 2, 1):
                is_above = compare("uge", x, 1 << step)
                found = apply("arith.ori", found, select(is_above, constant(step), constant(0)))
                x = select(is_above, apply("arith.shrui", x, constant(step)), x)
            return found
    raise UnmodelledError(name)


def _unless(fails: Term, x: Term) -> Term:
    return select(fails, terms.make(terms.POISON, (), (), x.element), x)


def _compared(name: str, x: Term, y: Term) -> Term:
    return compare("s" * (name not in ("=", "!=")) + _ORDERINGS[name], x, y)


def _ordered(name: str, x: Term, y: Term) -> Term:
    found = _compared(name, x, y)
    for side, sign in ((x, 1), (y, -1)):
        if side.head == terms.CHECKED:
            first, second = side.operands
            leading = apply("arith.xori", first, second) if side.fields[0] == "arith.muli" else first
            beyond = select(compare("slt", leading, 0), constant(-sign), constant(sign))
            found = select(terms.is_poison(side), _compared(name, beyond, constant(0)), found)
    return found


def _on_floats(name: str, x: Term, y: Term) -> Term:
    """egglog orders NaN above all numbers."""
    match name:
        case "=" | "!=":
            equal = terms.any_of(compare("oeq", x, y), terms.same(x, y))
            return equal if name == "=" else terms.negated(equal)
        case "<" | ">":
            low, high = (x, y) if name == "<" else (y, x)
            return terms.all_of(compare("ult", low, high), compare("ord", low, low))
        case "<=" | ">=":
            return terms.negated(_on_floats(">" if name == "<=" else "<", x, y))
        case _ if name in _ON_FLOATS:
            result = apply(f"arith.{_ON_FLOATS[name]}", x, y)
            return _unless(compare("oeq", y, 0.0), result) if name in "/%" else result
        case "abs" | "neg":
            return apply("math.absf" if name == "abs" else "arith.negf", x)
        case "to-i64":
            return to_integer(x)
    raise UnmodelledError(name)


def to_integer(x: Term) -> Term:
    """As Rust casts an f64: towards zero, stopping at the ends of i64."""
    if x.head == "arith.sitofp" and x.operands[0].element != "i64":
        return terms.resized(x.operands[0], "i64", signed=True)
    ends = select(
        compare("ogt", x, 0.0),
        constant(2**63 - 1),
        select(compare("olt", x, 0.0), constant(2**63), constant(0)),
    )
    return select(compare("olt", apply("math.absf", x), 2.0**63), terms.cast("arith.fptosi", x, "i64"), ends)
