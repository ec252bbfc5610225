"""Find the prefetches that refill a tile before a wgmma has read it (triton-lang/triton#6691).

A buffer has no spare slot if the copies before its loop fill them all. Each trip then refills the slot that
it reads, so its wgmmas must have finished by then.
"""

from collections.abc import Iterator

from egg_triton.driver.loops.anatomy import definitions_in
from egg_triton.ir.liveness import FOR
from egg_triton.ir.mma import ACCUMULATOR, WARP_GROUP_DOT
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.types import MemDesc, shape_of

REFILL = "a prefetch refills a tile before a wgmma has read it"
_COPIES = ("ttg.async_copy_global_to_local", "ttng.async_tma_copy_global_to_local")
_VIEWS = ("ttg.memdesc_index", "ttg.memdesc_trans", "ttg.memdesc_reshape", "ttg.memdesc_subslice")


def may_refill(ttgir: str) -> bool:
    return WARP_GROUP_DOT in ttgir and any(copy in ttgir for copy in _COPIES)


def early_copies(module: Module) -> Iterator[Op]:
    """In pipelined TTGIR."""
    ops, definitions = list(module.root.walk()), definitions_in(module.root)

    def buffer(value: Value) -> Value:
        op = definitions.get(value)
        return buffer(op.operands[0]) if op and op.name in _VIEWS else value

    def filled(op: Op) -> list[Value]:
        return [buffer(x) for x in op.operands if op.name in _COPIES and isinstance(x.type, MemDesc)]

    def read(op: Op) -> set[Value]:
        return {buffer(x) for x in op.operands[:ACCUMULATOR] if op.name == WARP_GROUP_DOT}

    for loop in (op for op in ops if op.name == FOR):
        inside, reading = list(loop.walk()), set[Value]()
        ahead = [each for op in ops[: ops.index(loop)] for each in filled(op)]
        for at, op in enumerate(inside):
            if op.get("isAsync") == "true":
                reading |= read(op)
            elif op.name == f"{WARP_GROUP_DOT}_wait" and not op.integer("pendings"):
                reading.clear()
            full = {each for each in filled(op) if shape_of(each.type)[0] == ahead.count(each)}
            if full and full & reading.union(*map(read, inside[at:])):
                yield op
