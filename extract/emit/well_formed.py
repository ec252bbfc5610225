"""Whether a node's fields can be written as IR. A rule may put any number or text in them."""

import math
import re

from egg_triton.ir.constants import is_supported
from egg_triton.ir.ops import PURE_OPS, TERM_OPS, Kind
from egg_triton.ir.syntax import closing
from egg_triton.ir.terms import BITS, NUMBER, Literal, Node
from egg_triton.ir.types import Scalar, Type, element_of

_ELEMENT = re.compile(r"\w+|!tt\.ptr<\w+(, \d+)?>")
_LAYOUT = re.compile(r"#[\w.]+(<[\w\s.,=#<>{}\[\]()+:-]*>)?")


def is_well_formed(node: Node, type_: Type) -> bool:
    if node.head in (BITS, NUMBER, "arith.constant"):
        element, number = element_of(type_), node.fields[0]
        is_whole = not isinstance(number, float) or math.isfinite(number)
        return isinstance(element, Scalar) and is_supported(element) and (element.is_float or is_whole)
    fields = TERM_OPS[node.head].fields if node.head in TERM_OPS else ()
    return all(_fits(field.kind, value) for field, value in zip(fields, node.fields, strict=False))


def _fits(kind: Kind, value: Literal) -> bool:
    """Text that is not quoted in IR must be one type, one layout or one name, and nothing more."""
    text = str(value)
    match kind:
        case Kind.DIMS:
            return isinstance(value, tuple) and sorted(value) == list(range(len(value)))
        case Kind.RESULT_INDEX:
            return isinstance(value, int) and value >= 0
        case Kind.COMBINER:
            return text in PURE_OPS
        case Kind.RESULT_ELEMENT:
            return bool(_ELEMENT.fullmatch(text))
        case Kind.RESULT_LAYOUT:
            found = _LAYOUT.fullmatch(text)
            return bool(found) and ("<" not in text or closing(text, text.index("<")) == len(text))
    return True
