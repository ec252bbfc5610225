"""What it takes to start an MMA's sum: clearing its accumulator, or a flag that says to ignore it."""

from egg_triton.extract.cost.machine import NO_INSTRUCTION, Machine, Usage, words
from egg_triton.ir import mma
from egg_triton.ir.terms import BITS, BRANCH, CARRIED, EGraph, Node

# Measured on an H100: a flag took a kernel with 128 accumulator registers from 198 registers to 230.
_FLAG_GROWTH = 1.25


def start_usage(graph: EGraph, node: Node, machine: Machine) -> Usage:
    accumulator, flag = node.children
    type_ = graph.classes[accumulator].type
    if type_ is None:
        return {}
    structures, size = graph.terms.structures, words(type_)
    if not 0 <= node.integer(0) < len(structures):
        return {NO_INSTRUCTION: 1}
    in_registers = structures[node.integer(0)].name == mma.WARP_GROUP_DOT
    usage: Usage = {"accumulator_store": 0 if in_registers else size}
    if _constant(graph, flag) == 0:
        return usage
    if _constant(graph, flag) is None:
        return usage | {
            "accumulator_flag": size,
            "spill": machine.spilled(size * _FLAG_GROWTH) * in_registers,
        }
    carried = [each for each in graph.classes[accumulator].nodes if each.head == CARRIED]
    zero = any(_constant(graph, at) == 0 for at in (accumulator, *(each.children[0] for each in carried)))
    cleared = any(_is_cleared(graph, at) for at in (accumulator, *(each.children[1] for each in carried)))
    return usage | {"accumulator_zero": size * zero, "accumulator_cleared": size * cleared}


def _constant(graph: EGraph, e_class: int) -> int | None:
    nodes = graph.classes[e_class].nodes
    return next((node.integer(0) for node in nodes if node.head in ("arith.constant", BITS)), None)


def _is_cleared(graph: EGraph, e_class: int) -> bool:
    return any(
        node.head in (BRANCH, "arith.select") and any(_constant(graph, at) == 0 for at in node.children[1:])
        for node in graph.classes[e_class].nodes
    )
