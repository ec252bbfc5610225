"""The forms that Triton cannot compile, or compiles wrongly."""

from collections.abc import Iterator

from egg_triton.extract.cost.matrices import arrangement
from egg_triton.extract.cost.model import CostModel
from egg_triton.ir.ops import REARRANGING
from egg_triton.ir.terms import APPROX, CARRIED, FINAL, HOISTED, REFINED, RELOADED, SITE, Choice, EGraph, Node
from egg_triton.ir.types import bits_of, shape_of

type Chosen = tuple[int, Node]

_DEEPEST_SPAN = 32


def refused_forms(model: CostModel, choice: Choice) -> frozenset[Chosen]:
    """For each such form, one of the new nodes that it rests on."""
    graph, found = model.graph, set[Chosen]()
    slots = [(index, node) for index, node in choice.items() if node.head in (CARRIED, FINAL)]
    carried = (*_carried_both_ways(slots, choice), *_sums_through_views(model, slots, choice))
    for nodes in (*carried, *_shallow_dots(model, choice)):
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


def _shallow_dots(model: CostModel, choice: Choice) -> Iterator[list[Chosen]]:
    """mma.sync operands that span more than the dot's K. Triton counts half of K twice, and drops half.

    Four threads share K, and each takes 32 bits of the narrowest load behind the operand, or 64 behind a
    join.
    """
    graph = model.graph
    dots = [(index, node) for index, node in choice.items() if node.head == "tt.dot"]
    for index, dot in dots if model.machine.chip.has("ptx") else ():
        depth = _shape(graph, dot.children[0])[-1]
        if depth >= _DEEPEST_SPAN or (dot.fields[0] == "ieee" and _bits(graph, dot.children[0]) >= 32):
            continue
        behind = _behind_operands(choice, dot)
        joins = [(at, node) for at, node in behind if node.head == "tt.join"]
        loads = [
            (at, node) for at, node in behind if node.head in (SITE, RELOADED, HOISTED) and _shape(graph, at)
        ]
        narrowest = min((max(_bits(graph, at), 8) for at, _ in loads), default=32)
        if depth < 4 * (64 if joins else 32) // narrowest:
            yield [*joins, (index, dot), *behind]


def _behind_operands(choice: Choice, dot: Node) -> list[Chosen]:
    """What Triton looks through for the narrowest load: all but loops, reductions and other dots."""
    found = list(dict.fromkeys(dot.children[:2]))
    for index in found:
        if choice[index].head not in (CARRIED, FINAL) and not choice[index].head.startswith(
            ("tt.dot", "tt.reduce")
        ):
            found += [child for child in dict.fromkeys(choice[index].children) if child not in found]
    return [(index, choice[index]) for index in found]


def _bits(graph: EGraph, index: int) -> int:
    type_ = graph.classes[index].type
    return bits_of(type_) if type_ else 0


def _behind_views(choice: Choice, index: int) -> tuple[list[Chosen], int]:
    views = []
    while choice[index := _made(choice, index)].head in REARRANGING:
        views.append((index, choice[index]))
        index = choice[index].children[0]
    return views, index


def _shape(graph: EGraph, index: int) -> tuple[int, ...]:
    type_ = graph.classes[index].type
    return shape_of(type_) if type_ else ()
