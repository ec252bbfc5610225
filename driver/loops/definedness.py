"""Whether a value can decide a branch or a bound, where the original loop might never have looked at it.

A quotient by zero, or a lane that a mask left unloaded, is harmless only while nothing depends on it.
"""

from egg_triton.driver.loops.anatomy import CannotEditError, Loop, integer_of, pure_spec
from egg_triton.driver.loops.building import Builder
from egg_triton.ir.liveness import FOR, IF, slots
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import I1, bits_of, shape_of

_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui")
_PARTIAL = ("ub.poison", "arith.fptosi", "arith.fptoui")


def surely_defined(values: list[Value], loop: Loop, build: Builder) -> Value:
    """A condition under which the values are defined: that the divisors on the way to them are positive."""
    condition = build.constant(1, I1)
    # The earliest divisor is tested outermost, since a later one may itself be a quotient.
    for divisor in reversed(_divisors(values, loop)):
        is_positive = build.arith("slt", build.constant(0, divisor.type), divisor)
        condition = is_positive if build.known(condition) else build.select(is_positive, condition, 0)
    return condition


def may_be_undefined(value: Value, loop: Loop) -> bool:
    try:
        return bool(_divisors([value], loop))
    except CannotEditError:
        return True


def _divisors(values: list[Value], loop: Loop) -> list[Value]:
    """Raises `CannotEditError` for a risk that no test of a scalar before the loop rules out."""
    carried = {
        v: slot.needs for op in loop.ancestors if op.name == FOR for slot in slots(op) for v in slot.defines
    }
    found: dict[Value, None] = {}
    seen = {(bound, is_in_reach) for bound in (loop.lower, loop.upper) for is_in_reach in (True, False)}

    def visit(value: Value, is_in_reach: bool) -> None:
        if (value, is_in_reach) in seen:
            return
        seen.add((value, is_in_reach))
        op = loop.definitions.get(value)
        if not op or not pure_spec(op):
            for source in _sources(value, op) if op else carried.get(value, ()):
                visit(source, False)
            return
        for operand in op.operands:
            visit(operand, is_in_reach)
        if divisor := _divisor(op, loop):
            if not is_in_reach or shape_of(divisor.type):
                raise CannotEditError("it would depend on a quotient whose divisor may be zero")
            found[divisor] = None

    for each in values:
        visit(each, True)
    return list(found)


def _divisor(op: Op, loop: Loop) -> Value | None:
    """What a pure op divides by, if that may be zero."""
    spec, amount = pure_spec(op), integer_of(op.operands[-1], loop.definitions) if op.operands else None
    if op.name in _PARTIAL or (op.name in _SHIFTS and amount not in range(bits_of(op.result.type))):
        raise CannotEditError(f"it would depend on {op.name}, which is not always defined")
    if not (spec and spec.traps and op.name.startswith("arith.")) or amount not in (None, 0, -1):
        return None
    source = loop.definitions.get(op.operands[1])
    return source.operands[0] if source and source.name == "tt.splat" else op.operands[1]


def _sources(value: Value, op: Op) -> list[Value]:
    """What the result of an op that is not pure is made from."""
    if op.name in _PARTIAL or (op.name == "tt.load" and len(op.operands) == 2):
        raise CannotEditError(f"it would depend on {op.name}, which may leave elements undefined")
    if op.name == IF:
        return list(slots(op)[op.results.index(value)].needs)
    return op.operands[2:] if op.name == "tt.load" else [v for inner in op.walk() for v in inner.operands]
