"""What Triton will see of an index or a pointer, which decides how wide it makes a load.

The library `integers` proves more, for rules to act on. A cost must follow what Triton itself can tell.
"""

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

from egg_triton.ir.layouts import Dims
from egg_triton.ir.terms import Node

_ANY = 1 << 30
_CASTS = frozenset(
    ("arith.extsi", "arith.extui", "arith.trunci", "arith.index_cast", "tt.bitcast", "ttg.convert_layout")
)
_BOUNDS = ("slt", "ult", "sge", "uge")


class Axis(NamedTuple):
    """Along one axis: the lengths of the runs that count up, and of those that repeat one value."""

    contiguity: int = 1
    constancy: int = 1
    divisibility: int = 1
    """Of the first element of each run that counts up. A pointer's is in elements."""

    def alignment(self, run: int) -> int:
        """What divides every `run`th element."""
        return self.divisibility if run >= self.contiguity else gcd(self.divisibility, run)


type Axes = tuple[Axis, ...]
"""A scalar has one."""


def unknown(shape: Dims) -> Axes:
    return (Axis(),) * max(len(shape), 1)


def uniform(shape: Dims, multiple_of: int) -> Axes:
    divisibility = gcd(multiple_of, _ANY)
    return tuple(Axis(1, size, divisibility) for size in shape or (1,))


def axes_of(node: Node, shape: Dims, operands: Sequence[Axes], divisor: int | None) -> Axes:
    """For an op that is not elementwise, or whose operands all have the result's rank.

    `divisor` is the second operand, if that is a constant.
    """
    match node.head, operands:
        case "tt.make_range", _ if shape:
            return (Axis(shape[0], 1, gcd(node.integer(0), _ANY)),)
        case "tt.splat", [(scalar, *_)]:
            return uniform(shape, scalar.divisibility)
        case "tt.expand_dims", [source] if len(source) + 1 == len(shape):
            new = Axis(1, 1, gcd(*(axis.alignment(1) for axis in source)))
            return (*source[: node.integer(0)], new, *source[node.integer(0) :])
        case "tt.trans", [source] if sorted(node.dims(0)) == list(range(len(source))):
            return tuple(source[axis] for axis in node.dims(0))
        case "arith.select", [(condition,), *choices] if len(shape) > 1:
            operands = [uniform(shape, condition.divisibility), *choices]
    if not operands or any(len(each) != max(len(shape), 1) for each in operands):
        return unknown(shape)
    if node.head in _CASTS:
        return operands[0]
    return tuple(_elementwise(node, divisor, *along) for along in zip(*operands, strict=True))


def either(x: Axes, y: Axes) -> Axes:
    """Of a value that is all of one, or all of the other."""
    if len(x) != len(y):
        return x

    def both(a: Axis, b: Axis) -> Axis:
        run = gcd(a.contiguity, b.contiguity)
        return Axis(run, gcd(a.constancy, b.constancy), gcd(a.alignment(run), b.alignment(run)))

    return tuple(map(both, x, y))


def broadcast(source: Axes, before: Dims, after: Dims) -> Axes:
    if not len(source) == len(before) == len(after):
        return unknown(after)
    sizes = zip(source, before, after, strict=True)
    return tuple(axis if old == new else Axis(1, new, axis.divisibility) for axis, old, new in sizes)


def _elementwise(node: Node, divisor: int | None, *operands: Axis) -> Axis:
    constancy = gcd(*(each.constancy for each in operands))
    x, y = operands[0], operands[-1]
    # How long x counts up without passing a multiple of y.
    within = gcd(x.contiguity, x.divisibility, y.constancy, y.alignment(1))
    match node.head:
        case "arith.addi" | "tt.addptr" | "arith.subi":
            run = gcd(x.contiguity, y.constancy)
            run = run if node.head == "arith.subi" else max(run, gcd(x.constancy, y.contiguity))
            return Axis(run, constancy, gcd(x.alignment(run), y.alignment(run)))
        case "arith.muli" | "arith.divsi" | "arith.divui" if divisor == 1:
            return x
        case "arith.muli":
            return Axis(1, constancy, min(x.alignment(1) * y.alignment(1), _ANY))
        case "arith.shli":
            return Axis(1, constancy, min(x.alignment(1) << min(max(divisor or 0, 0), 30), _ANY))
        case "arith.shrsi" | "arith.shrui" if divisor is not None and 0 <= divisor < 31:
            return Axis(1, constancy, max(x.alignment(1) >> divisor, 1))
        case "arith.divsi" | "arith.divui":
            is_exact = divisor and divisor > 0 and x.alignment(1) % divisor == 0
            return Axis(1, max(constancy, within), x.alignment(1) // divisor if divisor and is_exact else 1)
        case "arith.remsi" | "arith.remui":
            return Axis(within, constancy, gcd(x.alignment(within), y.alignment(1)))
        case "arith.cmpi" if node.fields[0] in _BOUNDS:
            return Axis(1, max(constancy, within))
        case "arith.cmpi" if node.fields[0] in ("sgt", "ugt", "sle", "ule"):
            return Axis(1, max(constancy, gcd(y.contiguity, y.divisibility, x.constancy, x.alignment(1))))
        case "arith.select":
            run = gcd(x.constancy, *(each.contiguity for each in operands[1:]))
            return Axis(run, constancy, gcd(*(each.alignment(run) for each in operands[1:])))
        case "arith.minsi" | "arith.maxsi" | "arith.minui" | "arith.maxui":
            return Axis(1, constancy, gcd(x.alignment(1), y.alignment(1)))
    return Axis(1, constancy)
