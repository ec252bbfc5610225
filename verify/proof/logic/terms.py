"""Typed terms over unknown inputs. Two terms that are written alike are one object."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from egg_triton.ir.constants import number_to_bits
from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops.operands import FLOATS, INTEGERS, NOTHING, is_pointer, width
from egg_triton.ir.terms import Literal
from egg_triton.ir.types import Scalar
from egg_triton.verify.proof.logic.signatures import element_type, shape_type

# Beside the IR's ops, a term may be one of these.
INPUT = "input"
"""Its fields are its name and its position in a tensor, which is -1 for a whole tensor or a constant."""
CONSTANT = "constant"
"""A scalar, whose field is its bits, unsigned."""
TABLE = "table"
"""A tensor of known i64, which are its fields."""
TAKE = "take"
"""The elements of its operand at the flat positions that are its fields."""
RANGE = "range"
"""Its operand, and the numbers that follow."""
UNIFORM = "uniform"
"""A constant tensor, whose elements all are its operand."""
POISON, IS_POISON = "poison", "is-poison"
SAME = "same"
"""Whether two elements have the same bits, or are both NaN."""
CONVERTED = "converted"
"""A float, rounded to any other float type."""
CHECKED = "checked"
"""The signed op that its field names, which is poison where it overflows."""
MEMORY = "memory"
"""What an address holds, at the moment that its fields name."""
SUM_ALONG = "sum-along"
"""A reduction that adds floats in any order."""
SUM, PRODUCT = "sum", "product"
"""The parts of a dot. Nothing is known of them but that equal operands give equal results."""

_TERMS: WeakValueDictionary[tuple[object, ...], Term] = WeakValueDictionary()
_SERIALS = count()

type Model = dict[Term, Any]
"""The bits of each input. One that is a whole tensor has an array of them."""


class Term:
    """Build one with `make`, or with `build`, which works out its type."""

    __slots__ = ("__weakref__", "element", "elements", "fields", "head", "operands", "serial", "shape")
    head: str
    operands: tuple[Term, ...]
    fields: tuple[Literal, ...]
    element: str
    shape: Dims
    serial: int
    """Greater than its operands'."""
    elements: Any
    """Its scalar terms, once `elements.of` has worked them out."""

    def __hash__(self) -> int:
        return self.serial

    def __repr__(self) -> str:
        return f"({' '.join([self.head, *map(repr, (*self.operands, *self.fields))])})"

    @property
    def bits(self) -> int:
        """A constant's."""
        assert self.head == CONSTANT and isinstance(self.fields[0], int)
        return self.fields[0]

    @property
    def is_float(self) -> bool:
        return self.element in FLOATS

    @property
    def is_absent(self) -> bool:
        return self.head == NOTHING


def make(
    head: str, operands: Sequence[Term], fields: Sequence[Literal], element: str, shape: Dims = ()
) -> Term:
    operands, fields = tuple(operands), tuple(fields)
    key = (head, tuple([each.serial for each in operands]), fields, element, shape)
    if (term := _TERMS.get(key)) is None:
        term = _TERMS[key] = Term()
        term.head, term.operands, term.fields, term.element, term.shape = (
            head,
            operands,
            fields,
            element,
            shape,
        )
        term.serial, term.elements = next(_SERIALS), None
    return term


def build(head: str, operands: Sequence[Term], *fields: Literal) -> Term:
    """An op of the IR. Raises `IllTypedError` if it does not take these operands."""
    element = element_type(head, tuple(each.element for each in operands), fields)
    shape = shape_type(head, [None if each.is_absent else each.shape for each in operands], fields)
    return make(head, operands, fields, element, shape)


def apply(head: str, *operands: Term, element: str = "", fields: Sequence[Literal] = ()) -> Term:
    """An elementwise op, unchecked, which by default has its last operand's type. Scalars are spread."""
    shape = max((each.shape for each in operands), key=len)
    spread = [splat(each, shape) for each in operands]
    return make(head, spread, fields, element or operands[-1].element, shape)


def splat(x: Term, shape: Dims) -> Term:
    if x.shape == shape:
        return x
    return make(UNIFORM, [x], (), x.element, shape) if x.head == CONSTANT else build("tt.splat", [x], shape)


def unknown(name: str, element: str, shape: Dims = ()) -> Term:
    return make(INPUT, (), (name, -1), element, shape)


def is_constant(x: Term) -> bool:
    """Whether an input stands for a number of the rule's, and not for a value of the program's."""
    return str(x.fields[0]).startswith("#")


def constant(bits: int, element: str = "i64") -> Term:
    return make(CONSTANT, (), (bits % (1 << width(element)),), element)


def number(value: float, element: str = "f64") -> Term:
    return constant(number_to_bits(value, Scalar(element)), element)


ABSENT = make(NOTHING, (), (), NOTHING)
FALSE, TRUE = constant(0, "i1"), constant(1, "i1")


def cast(head: str, x: Term, element: str) -> Term:
    return x if x.element == element else apply(head, x, element=element, fields=(element,))


def as_bits(x: Term) -> Term:
    """The integer with an element's bits."""
    return cast("tt.ptr_to_int" if is_pointer(x.element) else "tt.bitcast", x, f"i{width(x.element)}")


def resized(x: Term, element: str, *, signed: bool = False) -> Term:
    """An element's bits, cut short or extended, as another type."""
    x, integer = as_bits(x), f"i{width(element)}"
    if x.head in ("arith.extsi", "arith.extui") and x.operands[0].element == integer:
        x = x.operands[0]
    grows = width(element) > width(x.element)
    x = cast(("arith.extsi" if signed else "arith.extui") if grows else "arith.trunci", x, integer)
    return cast("tt.int_to_ptr" if is_pointer(element) else "tt.bitcast", x, element)


def converted(x: Term, element: str) -> Term:
    if x.head == CONVERTED and x.element == "f64":
        x = x.operands[0]
    return cast(CONVERTED, x, element)


def compare(predicate: str, x: Term, y: Term | float) -> Term:
    if not isinstance(y, Term):
        y = number(y, x.element) if x.is_float else constant(int(y), x.element)
    head = "arith.cmpi" if x.element in INTEGERS else "arith.cmpf"
    return apply(head, x, y, element="i1", fields=(predicate,))


def select(condition: Term, x: Term, y: Term) -> Term:
    return apply("arith.select", condition, x, y)


def same(x: Term, y: Term) -> Term:
    return apply(SAME, x, y, element="i1")


def is_poison(x: Term) -> Term:
    return apply(IS_POISON, x, element="i1")


def negated(x: Term) -> Term:
    return apply("arith.xori", x, TRUE)


def _balanced(head: str, parts: Sequence[Term]) -> Term:
    if len(parts) <= 2:
        return reduce(lambda x, y: apply(head, x, y), parts)
    return apply(head, _balanced(head, parts[: len(parts) // 2]), _balanced(head, parts[len(parts) // 2 :]))


def all_of(*conditions: Term) -> Term:
    return _balanced("arith.andi", conditions or [TRUE])


def any_of(*conditions: Term) -> Term:
    return _balanced("arith.ori", conditions or [FALSE])


def holds(condition: Term) -> Term:
    """True, and not poison."""
    return all_of(negated(is_poison(condition)), condition)


def may_hold(condition: Term) -> Term:
    """True, or poison."""
    return any_of(is_poison(condition), condition)


def walk(roots: Iterable[Term]) -> Iterator[Term]:
    """Each term once, after its operands."""
    seen: set[int] = set()
    pending = [(root, False) for root in reversed([*roots])]
    while pending:
        term, is_ready = pending.pop()
        if is_ready:
            yield term
        elif term.serial not in seen:
            seen.add(term.serial)
            pending.append((term, True))
            pending += [(each, False) for each in reversed(term.operands)]


def inputs_of(roots: Iterable[Term]) -> list[Term]:
    return [term for term in walk(roots) if term.head == INPUT]


def rewritten(roots: Sequence[Term], change: Callable[[Term], Term]) -> list[Term]:
    """With `change` applied to each part, innermost first."""
    new: dict[Term, Term] = {}
    for term in walk(roots):
        new[term] = change(
            make(term.head, [new[x] for x in term.operands], term.fields, term.element, term.shape)
        )
    return [new[root] for root in roots]


def replaced(roots: Sequence[Term], changes: Mapping[Term, Term]) -> list[Term]:
    return rewritten(roots, lambda term: changes.get(term, term))


def flushed(x: Term) -> Term:
    """Zero in place of a subnormal."""
    least = 2.0**-14 if x.element == "f16" else 2.0**-1022 if x.element == "f64" else 2.0**-126
    zero = apply("math.copysign", constant(0, x.element), x)
    return select(compare("olt", apply("math.absf", x), least), zero, x)
