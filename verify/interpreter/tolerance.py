"""Which dots two programs compute differently, and how far apart their results may then be."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import element_of, shape_of
from egg_triton.verify.interpreter.microscaling import FORMATS
from egg_triton.verify.interpreter.numerics import dtype_of, limits

SCALED_DOTS = {
    "tt.dot_scaled": ("a_elem_type", "b_elem_type"),
    "ttng.tc_gen5_mma_scaled": ("a_type", "b_type"),
}
DOTS = ("tt.dot", "ttng.warp_group_dot", "ttng.tc_gen5_mma", *SCALED_DOTS)
# In the order of Triton's InputPrecision.
_PRECISIONS = ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6")


@dataclass(frozen=True)
class Allowance:
    """How far another way of computing an op may be from ours."""

    relative: float
    """As a part of the magnitudes of its terms: for a dot, of the sum of |a||b|."""
    floor: float = 0.0
    """A smaller operand, unless it is zero, may have the error that one of this size has."""
    ceiling: float = np.inf
    """Nothing is promised for a finite operand of this size or more."""


# Twice what the split loses: 2^-22 in the product of the rests, and 2^-23 in truncating each rest.
_STANDARD = Allowance(2.0**-20)
# At the floor the last part of a split is subnormal. At the ceiling the first part rounds to infinity.
_EMULATED = {
    "tf32x3": replace(_STANDARD, floor=2.0**-115, ceiling=(2 - 2.0**-11) * 2.0**127),
    "bf16x6": replace(_STANDARD, floor=2.0**-112, ceiling=(2 - 2.0**-8) * 2.0**127),
    "bf16x3": Allowance(2.0**-15, floor=2.0**-117, ceiling=(2 - 2.0**-8) * 2.0**127),
    "scaled": _STANDARD,
}


# Under fast math each of these may be off by so many units in the last place of the terms it works on.
_FAST_ULPS = 4
_REARRANGED = frozenset(
    {"arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.fma", "math.exp", "math.exp2", "math.log",
     "math.log2", "math.sqrt", "math.rsqrt"}
)  # fmt: skip


def fast_math_allowances(reference: Iterable[Op]) -> dict[Op, Allowance]:
    """Every dot, and all float arithmetic that may be reassociated or approximated.

    A dot's operand may also go without its last rounding, as it does when its scale is applied after the dot.
    """
    found, roundings = {}, dict[Value, float]()
    for op in reference:
        if op.name == "arith.truncf":
            roundings[op.result] = float(limits(dtype_of(op.result.type)).eps)
        elif op.name == "tt.trans" and op.operands[0] in roundings:
            roundings[op.result] = roundings[op.operands[0]]
        elif op.name in DOTS:
            own = _EMULATED.get(precision(op), _STANDARD)
            found[op] = replace(
                own, relative=own.relative + sum(roundings.get(x, 0) for x in op.operands[:2])
            )
        elif op.name in _REARRANGED:
            found[op] = Allowance(_FAST_ULPS * float(limits(dtype_of(op.result.type)).eps))
    return found


def _float_sums(ops: Iterable[Op]) -> dict[Op, int]:
    """The reductions that add floats, each with its length."""
    reductions = ((op, found) for op in ops if op.name == "tt.reduce" and (found := read_op(op)))
    return {
        op: shape_of(op.operands[0].type)[op.integer("axis")]
        for op, (_, _, fields) in reductions
        if "arith.addf" in fields and 0 <= op.integer("axis") < len(shape_of(op.operands[0].type))
    }


def sum_allowances(reference: Iterable[Op], other: Iterable[Op], *, always: bool) -> dict[Op, Allowance]:
    """The sums of floats among `reference`, if `other` has other sums, and so may add in another order."""
    ours, theirs = _float_sums(reference), _float_sums(other)
    if not always and Counter(ours.values()) == Counter(theirs.values()):
        return {}
    return {
        op: Allowance((2 * length.bit_length() + 2) * float(limits(dtype_of(op.result.type)).eps))
        for op, length in ours.items()
    }


def formats(op: Op) -> tuple[str, str]:
    """The element formats of a scaled dot's operands."""
    lhs, rhs = (FORMATS[op.integer(key)] for key in SCALED_DOTS[op.name])
    return lhs, rhs


def precision(op: Op) -> str:
    """How a dot treats its operands. Triton ignores `inputPrecision` unless they are f32."""
    if op.name in SCALED_DOTS:
        return "scaled"
    if str(element_of(op.operands[0].type)) != "f32":
        return "ieee"
    return "tf32" if op.name == "ttng.tc_gen5_mma" else _PRECISIONS[op.integer("inputPrecision", default=2)]


def _method(op: Op) -> tuple[object, ...]:
    """What decides a dot's rounding. It is the same for the transposed product, and on any MMA unit."""
    a, b, c = (value.type for value in op.operands[:3])
    operands = formats(op) if op.name in SCALED_DOTS else (str(element_of(a)), str(element_of(b)))
    return precision(op), frozenset(operands), max(shape_of(a)[-1], shape_of(b)[-2]), element_of(c)


def _scaled_from_constants(ops: list[Op]) -> int:
    """How many scaled dots add their product to a constant."""
    constants = {op.result for op in ops if op.name == "arith.constant"}
    return sum(op.name == "tt.dot_scaled" and op.operands[2] in constants for op in ops)


def allowances(
    reference: Iterable[Op],
    other: Iterable[Op],
    max_error: float | None,
    assume_range: tuple[float, float] | None,
) -> dict[Op, Allowance]:
    """The dots among `reference` that `other` computes in some other way."""
    reference, other = list(reference), list(other)
    dots = {op: _method(op) for op in reference if op.name in DOTS}
    # A sum that moves into a scaled dot's accumulator is rounded once, not twice.
    is_fused = _scaled_from_constants(other) < _scaled_from_constants(reference)
    ours, theirs = Counter(dots.values()), Counter(_method(op) for op in other if op.name in DOTS)
    # A loop whose trips are joined has a longer dot, beside the old one for the trips left over.
    new = {(kind, operands, result) for kind, operands, _, result in theirs.keys() - ours.keys()}
    found = {}
    for op, method in dots.items():
        # Exact rules merge and copy plain dots, so only their absence shows a change of method.
        is_gone = theirs[method] < (ours[method] if precision(op) in _EMULATED else 1)
        if is_gone or (is_fused and op.name in SCALED_DOTS) or (method[0], method[1], method[3]) in new:
            allowance = _EMULATED.get(precision(op), _STANDARD)
            allowance = replace(allowance, relative=max(allowance.relative, max_error or 0.0))
            if assume_range and op.name not in SCALED_DOTS:
                ceiling = min(allowance.ceiling, np.nextafter(assume_range[1], np.inf))
                allowance = replace(allowance, floor=max(allowance.floor, assume_range[0]), ceiling=ceiling)
            found[op] = allowance
    return found
