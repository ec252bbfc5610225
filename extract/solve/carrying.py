"""A loop must not carry a value beside its own transpose: Triton cannot lower that to LLVM on AMD's chips."""

from egg_triton.ir.terms import APPROX, CARRIED, FINAL, REFINED, Choice, EGraph, Node


def carried_both_ways(graph: EGraph, choice: Choice) -> frozenset[tuple[int, Node]]:
    """For each such pair, one of the new nodes that it rests on."""

    def made(index: int) -> int:
        while choice[index].head in (REFINED, APPROX):
            index = choice[index].children[0]
        return index

    slots = [(index, node) for index, node in choice.items() if node.head in (CARRIED, FINAL)]
    yielding = {(node.integer(0), made(node.children[1])): (index, node) for index, node in slots}
    found: set[tuple[int, Node]] = set()
    for (loop, value), slot in yielding.items():
        node = choice[value]
        if node.head == "tt.trans" and (twin := yielding.get((loop, made(node.children[0])))):
            found.update([each for each in (twin, slot, (value, node)) if each not in graph.originals][:1])
    return frozenset(found)
