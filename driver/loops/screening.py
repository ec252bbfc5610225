"""Programs that can be priced without running any rule."""

from collections.abc import Mapping

from egg_triton.extract.solve.problem import needed
from egg_triton.frontends.encoding import encode
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import PURE_OPS, VIEWS
from egg_triton.ir.terms import REFINED, SITE, Choice, EClass, EGraph, Node, Terms
from egg_triton.ir.types import I1, element_of, shape_of


def unsaturated(function: Op) -> EGraph:
    return as_graph(encode(function))


def as_graph(terms: Terms) -> EGraph:
    """With one node in each class. Equal terms share a class."""
    classes: list[EClass] = []
    class_of: dict[Value, int] = {}
    shared: dict[Node, int] = {}

    def node_of(value: Value, site: int) -> Node:
        if not (term := terms.definitions.get(value)):
            return Node(SITE, tuple(class_of[each] for each in terms.operands.get(value, ())), (site,))
        children = tuple(class_of[each] for each in term.arguments if isinstance(each, Value))
        return Node(term.head, children, tuple(a for a in term.arguments if not isinstance(a, Value)))

    for site, value in enumerate(terms.values):
        index, term = len(classes), terms.definitions.get(value)
        if (
            term
            and term.head in PURE_OPS
            and all(a in class_of for a in term.arguments if isinstance(a, Value))
        ):
            index = shared.setdefault(node_of(value, site), index)
        if index == len(classes):
            classes.append(EClass(type=None if str(value.type) == "none" else value.type))
        class_of[value] = index
        classes[index].values.append(value)
    written = {value: node_of(value, site) for site, value in enumerate(terms.values)}
    for each in classes:
        each.nodes.append(written[each.values[0]])
    return EGraph(terms, classes, class_of, written, {}, {}, {})


def without_decided_masks(graph: EGraph, choice: Choice, outcomes: Mapping[int, bool]) -> Choice:
    """What is left to pay for once constant masks, and those with these outcomes, are folded away.

    This is only for an estimate. The folding itself is done by the rules of `loads`, or else by Triton.
    """
    decided, left = dict(outcomes), dict(choice)
    masks = {at: type_ for at in choice if (type_ := graph.classes[at].type) and element_of(type_) == I1}
    decided |= {at: choice[at].fields[0] == 1 for at in masks if choice[at].head == "arith.constant"}
    pending = [at for at, node in choice.items() if at in masks or node.head == "arith.select"]
    while same := {at: it for at in pending if (it := _same_as(choice[at], decided)) is not None}:
        left |= {at: Node(REFINED, (it,)) for at, it in same.items()}
        new = {at: decided[it] for at, it in same.items() if it in decided and at not in decided}
        if not new:
            break
        decided |= new
    for at in decided.keys() & masks.keys():
        left[at] = Node("arith.constant", (), (int(decided[at]), "i1", shape_of(masks[at])))
    return needed(left, graph.roots)


def _same_as(node: Node, decided: Mapping[int, bool]) -> int | None:
    """The child that has the node's elements, because a mask is decided."""
    children = node.children
    if node.head in (*VIEWS, REFINED) and children[0] in decided:
        return children[0]
    if node.head == "arith.select" and children[0] in decided:
        return children[2 - decided[children[0]]]
    for known, other in (children, children[::-1]) if node.head in ("arith.andi", "arith.ori") else ():
        if known in decided:
            return other if decided[known] == (node.head == "arith.andi") else known
    return None
