"""The constructors of pure ops and their type rules, in egglog, from the table of ops."""

import re

from egg_triton.ir.ops import PureOp

_OPERAND_PART = re.compile(r"([\w-]+)\.(shape|element)")


def signature(op: PureOp) -> list[str]:
    return ["Value"] * len(op.operands) + [field.sort for field in op.fields]


def pattern(op: PureOp) -> str:
    """The term with a variable for each argument."""
    return f"({' '.join([op.term, *op.operands, *(field.name for field in op.fields)])})"


def declaration(op: PureOp) -> str:
    return f"(constructor {op.term} ({' '.join(signature(op))}) Value)"


def type_rule(op: PureOp, ruleset: str) -> str:
    if op.element:
        return _type_rule(op, op.element, "", ruleset)
    return "\n".join(
        _type_rule(op, f"{x}.element", f" (= index {at})", ruleset) for at, x in enumerate(op.operands)
    )


def _type_rule(op: PureOp, element: str, condition: str, ruleset: str) -> str:
    parts = sorted(set(_OPERAND_PART.findall(f"{op.shape} {element}")))
    lookups = "".join(f" (= {operand}.{part} ({part}-of {operand}))" for operand, part in parts)
    return (
        f"(rule ((= v {pattern(op)}){condition}{lookups} (= v.shape {op.shape}))"
        f" ((set (shape-of v) v.shape) (set (element-of v) {element})) :ruleset {ruleset})"
    )
