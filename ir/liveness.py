"""Which values a function needs, seeing through loop-carried values and the results of ifs."""

from collections.abc import Iterable, Set
from dataclasses import dataclass

from egg_triton.ir.nodes import Op, Value

FOR, IF, WHILE = "scf.for", "scf.if", "scf.while"
BOUNDS = 3
"""A loop's operands before its initial values."""


@dataclass(frozen=True)
class Slot:
    """One result of a loop or an if: the values that it defines, and those that it is made from."""

    defines: tuple[Value, ...]
    needs: tuple[Value, ...]


def slots(op: Op) -> list[Slot]:
    """For a loop, ((result, argument), (init, next)); for an if, ((result,), (then, else))."""
    yields = [block.ops[-1].operands for block in op.blocks()]
    if op.name == IF:
        return [Slot((result,), tuple(arm[at] for arm in yields)) for at, result in enumerate(op.results)]
    carried = zip(op.results, op.regions[0][0].arguments[1:], op.operands[BOUNDS:], yields[0], strict=True)
    return [Slot((result, argument), (init, next_)) for result, argument, init, next_ in carried]


def skeleton_operands(function: Op, floating: Set[Op], structures: Set[Op]) -> list[tuple[Op, list[Value]]]:
    """The ops that stay whatever is extracted, with the operands that they need."""
    skipped = {block.ops[-1] for op in structures for block in op.blocks()}
    skipped.update(inner for op in floating if op.regions for inner in op.walk())
    return [
        (op, op.operands[: BOUNDS if op.name == FOR else 1] if op in structures else op.operands)
        for op in function.walk()
        if op not in floating and op not in skipped
    ]


def live_values(
    function: Op, floating: Set[Op], structures: Set[Op], also: Iterable[Value] = ()
) -> set[Value]:
    """What the skeleton and `also` depend on. `structures` are the loops and ifs to see through."""
    needs: dict[Value, Iterable[Value]] = {
        result: [value for inner in op.walk() for value in inner.operands] if op.regions else op.operands
        for op in floating
        for result in op.results
    }
    for op in structures:
        for slot in slots(op):
            needs.update(dict.fromkeys(slot.defines, slot.needs))
    pending = [
        *also,
        *(v for _, operands in skeleton_operands(function, floating, structures) for v in operands),
    ]
    live: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in live:
            live.add(value)
            pending.extend(needs.get(value, ()))
    return live
