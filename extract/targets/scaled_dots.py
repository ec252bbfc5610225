"""Scaled dots as a chip tells them apart: by format, packing, scale type, rank and shape."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from egg_triton.ir.terms import Literal, Term
from egg_triton.ir.types import Type, element_of, shape_of

NO_SCALE = "none"


@dataclass(frozen=True)
class ScaledDot:
    """An operand is named by its format, its packing and its scale's type, as in "e2m1 k i8"."""

    lhs: str
    rhs: str
    rows: int
    columns: int
    depth: int
    """The values along K, once they are unpacked."""
    rank: int = 2


def scaled_dot(fields: Sequence[Literal], operands: Sequence[Type | None]) -> ScaledDot:
    """Of a `tt.dot_scaled` term's fields and its five operands' types. An absent scale has no type."""
    a_format, b_format, a_packing, b_packing, _ = fields
    a, _, c, *scales = operands
    a_scale, b_scale = (element_of(scale) if scale else NO_SCALE for scale in scales)
    result = shape_of(c) if c else ()
    stored = shape_of(a)[-1] if a and shape_of(a) else 0
    *_, rows, columns = (0, 0, *result)
    depth = stored * (2 if (a_format, a_packing) == ("e2m1", "k") else 1)
    lhs, rhs = f"{a_format} {a_packing} {a_scale}", f"{b_format} {b_packing} {b_scale}"
    return ScaledDot(lhs, rhs, rows, columns, depth, len(result))


@dataclass(frozen=True)
class Family:
    """The scaled dots of any of these operands that are at least this large, within these launches."""

    lhs: tuple[str, ...]
    rhs: tuple[str, ...]
    rows: int = 1
    """For each CTA."""
    columns: int = 1
    depth: int = 1
    ranks: tuple[int, ...] = (2,)
    warps: tuple[int, ...] = (1, 2, 4, 8, 16, 32)
    ctas: tuple[int, ...] = (1,)

    def has(self, dot: ScaledDot, ctas: int) -> bool:
        is_large = dot.rows >= self.rows * ctas and dot.columns >= self.columns and dot.depth >= self.depth
        return is_large and dot.lhs in self.lhs and dot.rhs in self.rhs and dot.rank in self.ranks

    def facts(self, number: int, ctas: int) -> list[Term]:
        least = (self.rows * ctas, self.columns, self.depth)
        return [
            *(Term("native-lhs", (number, operand)) for operand in self.lhs),
            *(Term("native-rhs", (number, operand)) for operand in self.rhs),
            *(Term("native-size", (number, rank, *least)) for rank in self.ranks),
        ]


def of_formats(families: Iterable[Family], formats: Collection[str]) -> tuple[Family, ...]:
    """The families, cut down to their operands of these formats."""

    def kept(operands: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(each for each in operands if format_of(each) in formats)

    cut = (replace(each, lhs=kept(each.lhs), rhs=kept(each.rhs)) for each in families)
    return tuple(each for each in cut if each.lhs and each.rhs)


def format_of(operand: str) -> str:
    return operand.split()[0]


def scale_of(operand: str) -> str:
    return operand.split()[2]
