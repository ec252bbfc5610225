"""A function as an e-graph that no rule has run on, so that an edit can be priced before it is saturated."""

from egg_triton.frontends.encoding import encode
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import PURE_OPS
from egg_triton.ir.terms import SITE, EClass, EGraph, Node
from egg_triton.ir.types import I1, element_of

_VIEWS = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.trans")


def unsaturated(function: Op) -> EGraph:
    """Equal terms share a class, and a decided mask costs nothing: any compiler will see to both."""
    terms = encode(function)
    classes: list[EClass] = []
    class_of: dict[Value, int] = {}
    shared: dict[Node, int] = {}
    decided: dict[Value, int] = {}

    def node_of(value: Value, site: int) -> Node:
        if value in decided:
            return Node("arith.constant", (), (decided[value], "i1", getattr(value.type, "shape", ())))
        if not (term := terms.definitions.get(value)):
            return Node(SITE, tuple(class_of[each] for each in terms.operands.get(value, ())), (site,))
        children = tuple(class_of[each] for each in term.arguments if isinstance(each, Value))
        return Node(
            term.head, children, tuple(each for each in term.arguments if not isinstance(each, Value))
        )

    for site, value in enumerate(terms.values):
        index, term = len(classes), terms.definitions.get(value)
        operands = [each for each in term.arguments if isinstance(each, Value)] if term else []
        if term and term.head in PURE_OPS and all(each in class_of for each in operands):
            if same := _simplified(term.head, operands, decided):
                decided.update({value: decided[same]} if same in decided else {})
            elif term.head == "arith.constant" and element_of(value.type) == I1:
                decided[value] = int(term.arguments[0] == 1)
            is_bypassed = same is not None and value not in decided
            index = class_of[same] if same and is_bypassed else shared.setdefault(node_of(value, site), index)
        if index == len(classes):
            classes.append(EClass(type=None if str(value.type) == "none" else value.type))
        class_of[value] = index
        classes[index].values.append(value)
    sites = {value: site for site, value in enumerate(terms.values)}
    for each in classes:
        each.nodes.append(node_of(each.values[0], sites[each.values[0]]))
    written = {value: classes[index].nodes[0] for value, index in class_of.items()}
    return EGraph(terms, classes, class_of, written, {}, {}, {})


def _simplified(head: str, operands: list[Value], decided: dict[Value, int]) -> Value | None:
    """The operand that has the op's elements, because a mask is decided."""
    if head in _VIEWS:
        return operands[0] if operands[0] in decided else None
    if head == "arith.select" and operands[0] in decided:
        return operands[2 - decided[operands[0]]]
    for known, other in (operands, operands[::-1]) if head in ("arith.andi", "arith.ori") else ():
        if known in decided:
            return other if decided[known] == (head == "arith.andi") else known
    return None
