"""The ways of carrying a value round a loop that Triton cannot compile."""

from collections.abc import Iterator

from egg_triton.extract.cost.matrices import arrangement
from egg_triton.extract.cost.model import CostModel
from egg_triton.ir.terms import APPROX, CARRIED, FINAL, REFINED, Choice, EGraph, Node
from egg_triton.ir.types import shape_of

type Chosen = tuple[int, Node]

_VIEWS = ("tt.trans", "tt.reshape")


def refused_slots(model: CostModel, choice: Choice) -> frozenset[Chosen]:
    """For each such slot, one of the new nodes that it rests on."""
    graph, found = model.graph, set[Chosen]()
    slots = [(index, node) for index, node in choice.items() if node.head in (CARRIED, FINAL)]
    for nodes in (*_carried_both_ways(slots, choice), *_sums_through_views(model, slots, choice)):
        found.update([each for each in nodes if each not in graph.originals][:1])
    return frozenset(found)


def _made(choice: Choice, index: int) -> int:
    while choice[index].head in (REFINED, APPROX):
        index = choice[index].children[0]
    return index


def _carried_both_ways(slots: list[Chosen], choice: Choice) -> Iterator[list[Chosen]]:
    """Triton cannot lower a loop that carries a value beside its own transpose, on AMD's chips."""
    yielding = {(node.integer(0), _made(choice, node.children[1])): (index, node) for index, node in slots}
    for (loop, value), slot in yielding.items():
        node = choice[value]
        if node.head == "tt.trans" and (twin := yielding.get((loop, _made(choice, node.children[0])))):
            yield [twin, slot, (value, node)]


def _sums_through_views(model: CostModel, slots: list[Chosen], choice: Choice) -> Iterator[list[Chosen]]:
    """Triton's pipeliner fails on a wgmma whose sum goes round the loop in another shape or order."""
    graph = model.graph
    for index, slot in slots if model.machine.chip.mma == "wgmma" else ():
        views, dot = _behind_views(choice, slot.children[1])
        if (
            not views
            or choice[dot].head != "tt.dot"
            or _behind_views(choice, choice[dot].children[2])[1] != index
        ):
            continue
        shape = _shape(graph, dot)
        cancel = shape == _shape(graph, index) and all(node.head == "tt.reshape" for _, node in views)
        if len(shape) == 2 and arrangement(shape, model.machine).is_warp_group and not cancel:
            yield views


def _behind_views(choice: Choice, index: int) -> tuple[list[Chosen], int]:
    views = []
    while choice[index := _made(choice, index)].head in _VIEWS:
        views.append((index, choice[index]))
        index = choice[index].children[0]
    return views, index


def _shape(graph: EGraph, index: int) -> tuple[int, ...]:
    type_ = graph.classes[index].type
    return shape_of(type_) if type_ else ()
