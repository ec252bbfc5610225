"""Find the wgmmas that read a prefetched tile while it may be refilled. The interpreter shows no race."""

from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.liveness import FOR
from egg_triton.ir.mma import ACCUMULATOR, WARP_GROUP_DOT

_COPIES = ("ttg.async_copy_global_to_local", "ttng.async_tma_copy_global_to_local")
_VIEWS = ("ttg.memdesc_index", "ttg.memdesc_trans", "ttg.memdesc_reshape", "ttg.memdesc_subslice")


def refills(ttgir):
    """A buffer has no spare slot if the copies before its loop fill them all."""
    if WARP_GROUP_DOT not in ttgir:
        return []
    ops, found = list(read_module(ttgir).root.walk()), []
    definitions = {value: op for op in ops for value in op.results}

    def buffer(value):
        op = definitions.get(value)
        return buffer(op.operands[0]) if op and op.name in _VIEWS else value

    def filled(op):
        return [buffer(x) for x in op.operands if op.name in _COPIES and "memdesc" in str(x.type)]

    for loop in (op for op in ops if op.name == FOR):
        inside, reading = list(loop.walk()), set()
        ahead = [each for op in ops[: ops.index(loop)] for each in filled(op)]
        for op in inside:
            if op.name == WARP_GROUP_DOT and op.get("isAsync") == "true":
                reading.update(map(buffer, op.operands[:ACCUMULATOR]))
            elif op.name == f"{WARP_GROUP_DOT}_wait" and not op.integer("pendings"):
                reading.clear()
            for each in reading.intersection(filled(op)):
                if str(each.type).startswith(f"!ttg.memdesc<{ahead.count(each)}x"):
                    found.append(f"line {op.line} refills a tile that a wgmma is reading")
    return found
