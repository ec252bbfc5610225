"""What a rule may say that egglog cannot: `_` in a pattern, constants as patterns, and types in actions."""

from dataclasses import replace
from itertools import count

from egg_triton.ir.terms import BITS, NUMBER
from egg_triton.rules.language.sexpr import Expr, call

type Exprs = tuple[Expr, ...]

_HOLDS = {BITS: "is-bits", NUMBER: "is-number"}
_TYPE_PARTS = ("shape-of", "element-of")


def spelled_out(query: Exprs, actions: Exprs) -> tuple[Exprs, Exprs]:
    numbers = count()
    conditions: list[Expr] = []
    local = {action.items[1].atom for action in actions if action.head == "let" and action.arguments}

    def fresh(at: int) -> Expr:
        return Expr(f"%any{next(numbers)}", at=at)

    def in_pattern(part: Expr) -> Expr:
        # Provenance repeats a pattern in an action, where `_` cannot stand.
        if part.atom == "_":
            return fresh(part.at)
        if part.head not in _HOLDS or len(part.arguments) != 2:
            return part
        (value, like), constant = part.arguments, fresh(part.at)
        conditions.append(call(_HOLDS[part.head], constant, value, at=part.at))
        for of in () if like.atom.startswith("%any") else _TYPE_PARTS:
            sides = (call(of, each, at=like.at) for each in (constant, like))
            conditions.append(call("=", *sides, at=part.at))
        return constant

    def in_action(part: Expr) -> Expr:
        if part.head not in _TYPE_PARTS or not local.isdisjoint(part.variables()):
            return part
        conditions.append(call("=", found := fresh(part.at), part, at=part.at))
        return found

    patterns = tuple(fact.mapped(in_pattern) for fact in query)
    built = []
    for action in actions:
        kept = 2 if action.head == "set" else 1
        rest = (part.mapped(in_action) for part in action.items[kept:])
        built.append(replace(action, items=(*action.items[:kept], *rest)))
    return (*patterns, *conditions), tuple(built)
