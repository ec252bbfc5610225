"""Remove what emission left unused: pure ops, loop-carried values, and the results of ifs."""

from collections.abc import Iterable, Set

from egg_triton.ir.liveness import BOUNDS, FOR, IF, live_values, slots
from egg_triton.ir.nodes import Op, Value


def prune(function: Op, floating: Set[Op], structures: Set[Op], kept: Iterable[Value]) -> None:
    kept = list(kept)
    emptied: set[Op] = set()
    while True:
        live = live_values(function, floating, structures, kept)
        for op in structures:
            if _drop_slots(op, live) and op.name == IF:
                emptied.add(op)
        hollow = {op for op in emptied if not op.results and all(len(b.ops) == 1 for b in op.blocks())}
        removed = False
        for op in function.walk():
            for block in op.blocks():
                dead = {inner for inner in block.ops if inner in floating and live.isdisjoint(inner.results)}
                dead |= hollow.intersection(block.ops)
                block.ops = [inner for inner in block.ops if inner not in dead]
                removed |= bool(dead)
        # Removing an if frees its condition, and removing an if's ops can leave it hollow.
        if not (removed and emptied):
            return


def _drop_slots(op: Op, live: set[Value]) -> bool:
    keep = [not live.isdisjoint(slot.defines) for slot in slots(op)]

    def trimmed(values: list[Value], fixed: int = 0) -> list[Value]:
        return values[:fixed] + [value for value, wanted in zip(values[fixed:], keep, strict=True) if wanted]

    op.results = trimmed(op.results)
    for block in op.blocks():
        block.ops[-1].operands = trimmed(block.ops[-1].operands)
        if op.name == FOR:
            op.operands, block.arguments = trimmed(op.operands, BOUNDS), trimmed(block.arguments, 1)
    return not all(keep)
