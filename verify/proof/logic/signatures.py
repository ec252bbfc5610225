"""The type that an op gives, by its entry in the table of ops; and those of loads and stores."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops import TERM_OPS, PureOp
from egg_triton.ir.ops.operands import FLOATS, INTEGERS, NOTHING, POINTERS, is_pointer, pointee, width
from egg_triton.ir.terms import Literal
from egg_triton.rules.language.sexpr import Expr, read_forms
from egg_triton.verify.proof.logic.numbers import PRIMITIVES

ELEMENTS = (*INTEGERS, *FLOATS, *POINTERS)
LOAD, STORE = "tt.load", "tt.store"
ASM, CALL = "tt.elementwise_inline_asm", "tt.extern_elementwise"


class IllTypedError(Exception):
    """No op takes these operands."""


class WrongElementError(IllTypedError):
    """No op takes operands of these element types, whatever their shapes."""


class UnmodelledError(Exception):
    """The prover has no model of something, which the message names."""


def takes_one_type(head: str) -> bool:
    return head.startswith(("arith.", "math.")) and head not in ("arith.select", "math.fpowi")


@cache
def element_type(head: str, operands: tuple[str, ...], fields: tuple[Literal, ...]) -> str:
    if head in (LOAD, STORE):
        p, mask, data = operands if head == LOAD else (operands[0], operands[2], operands[1])
        if is_pointer(p) and mask in ("i1", NOTHING) and data in (pointee(p), *[NOTHING] * (head == LOAD)):
            return pointee(p) if head == LOAD else NOTHING
    elif not (op := TERM_OPS[head]).element:
        raise UnmodelledError("a reduction whose region is more than one op")
    elif "index_cast" in head:
        raise UnmodelledError("the type index")
    elif head.startswith(ASM) and NOTHING not in operands and not _fills_registers(operands, *fields[1:]):
        raise WrongElementError(f"inline asm whose constraints do not fit {', '.join(operands)}")
    elif (NOTHING not in operands or head == "tt.dot_scaled") and op.takes(*operands, *fields):
        return str(_result(op, "element", operands, fields))
    raise WrongElementError(f"{head} of {', '.join(operands)}" + "".join(f" to {x}" for x in fields[:1]))


def _fills_registers(operands: Sequence[str], constraints: Any, pack: Any, result: Any) -> bool:
    """Narrow elements share a register. A pack that is not yet known is 0."""
    count = sum(each.strip()[:1] not in ("", "~") for each in constraints.split(","))
    return not pack or count == sum(min(pack, -(-pack * width(each) // 32)) for each in (*operands, result))


def shape_type(head: str, operands: Sequence[Dims | None], fields: Sequence[Literal]) -> Dims:
    """An operand that is not there has no shape."""
    op, present = TERM_OPS.get(head), [each for each in operands if each is not None]
    is_whole = len(present) == len(operands) or head == "tt.dot_scaled"
    if is_whole and op.fits(*operands, *fields) if op and op.fits else len({*present}) <= 1:
        with suppress(ValueError, TypeError):
            shape: Dims = _result(op, "shape", operands, fields) if op else (*present, ())[0]
            if all(size > 0 for size in shape):
                return shape
    shapes = ", ".join("x".join(map(str, each)) or "a scalar" for each in present)
    raise IllTypedError(f"{head} of {shapes}" + "".join(f" with {x}" for x in fields[:1]))


def _result(op: PureOp, part: str, operands: Sequence[object], fields: Sequence[Literal]) -> Any:
    names = (*(f"{name}.{part}" for name in op.operands), *(field.name for field in op.fields))
    return _compiled(getattr(op, part))(dict(zip(names, (*operands, *fields), strict=True)))


@cache
def _compiled(formula: str) -> Callable[[Mapping[str, object]], Any]:
    def value(expr: Expr, names: Mapping[str, object]) -> Any:
        if expr.head:
            return PRIMITIVES[expr.head](*(value(each, names) for each in expr.arguments))
        return names[expr.atom] if expr.is_name else expr.string or int(expr.atom)

    [root] = read_forms(f"({formula})", "")[0][0].items
    return lambda names: value(root, names)
