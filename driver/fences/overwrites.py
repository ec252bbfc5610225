"""Keep a store behind the accesses of the same tensor that come before it.

Triton orders the accesses of one thread only. As a kernel is written, two accesses through the same pointers
mostly have one layout, so one thread does both. That can end once either is wider, or has another shape.
"""

from egg_triton.driver.fences.memory import barrier
from egg_triton.driver.loops.anatomy import Definitions, definitions_in, depends
from egg_triton.frontends.signatures import is_address
from egg_triton.ir import effects
from egg_triton.ir.liveness import IF
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.types import shape_of


def order_overwrites(function: Op) -> None:
    """A barrier goes before a store that could overtake another thread's access through the same argument.

    A store of what a load gave cannot overtake that load.
    """
    definitions = definitions_in(function)
    for block in function.blocks():
        _order(block, [], definitions)


def _order(block: Block, earlier: list[Op], definitions: Definitions) -> list[Op]:
    """From the accesses that have had no barrier after them as the block begins, to those as it ends."""
    ops, block.ops = block.ops, []
    for op in ops:
        if op.name in effects.BARRIERS:
            earlier = []
        elif op.name == IF:
            arms = [_order(arm, earlier, definitions) for arm in op.blocks()]
            earlier = list(dict.fromkeys([*earlier, *(each for arm in arms for each in arm)]))
        elif accesses := [each for each in op.walk() if _is_access(each)]:
            stores = (each for each in accesses if each.name == "tt.store")
            if any(_may_overtake(store, each, definitions) for store in stores for each in earlier):
                block.ops.append(barrier(op))
                earlier = []
            for body in op.blocks():
                _order(body, [], definitions)
            earlier = [*earlier, *accesses]
        block.ops.append(op)
    return earlier


def _is_access(op: Op) -> bool:
    return op.name in ("tt.load", "tt.store") and bool(shape_of(op.operands[0].type))


def _may_overtake(store: Op, access: Op, definitions: Definitions) -> bool:
    if _base(store.operands[0], definitions) is not _base(access.operands[0], definitions):
        return False
    if access.name == "tt.load":
        return not depends(store.operands[1], access, definitions)
    # The parts of one store share no address, and two stores that keep their shapes are laid out alike.
    shapes = [[shape_of(each.operands[0].type) for each in (op, op.origin)] for op in (store, access)]
    return store.origin is not access.origin and any(new != old for new, old in shapes)


def _base(pointers: Value, definitions: Definitions) -> Value:
    while (op := definitions.get(pointers)) and op.name != IF and op.operands and is_address(op.operands[0]):
        if op.name == "tt.load":
            break
        pointers = op.operands[0]
    return pointers
