"""Fence the tiles that threads write to shared memory in a branch, before an MMA reads them.

An MMA reads through the asynchronous proxy, and may see old bytes unless a fence lies between. Triton looks
for such writes by following each operand back, but not into an `scf.if`. Flattening a nest puts them there.
"""

import re

from egg_triton.ir.liveness import IF
from egg_triton.ir.mma import MMAS
from egg_triton.ir.nodes import Block, Module, Op
from egg_triton.ir.types import MemDesc

UNFENCED = "an MMA reads a tile that a branch has written, with no fence between them"
_FENCE = "ttng.fence_async_shared"
_YIELDS_A_TILE = re.compile(rf"{IF} .*memdesc<")


def may_be_unfenced(ttgir: str) -> bool:
    return any(name in ttgir for name in MMAS) and bool(_YIELDS_A_TILE.search(ttgir))


def unfenced(module: Module) -> list[Block]:
    """The branches that fill a tile and yield it, if an MMA follows before any fence."""
    ops, found = list(module.root.walk()), []
    for branch in (op for op in ops if op.name == IF):
        if any(isinstance(value.type, MemDesc) for value in branch.results):
            for block in branch.blocks():
                for fill in [op for op in block.ops if op.name == "ttg.local_alloc" and op.operands][-1:]:
                    later = (op.name for op in ops[ops.index(fill) :] if op.name in (*MMAS, _FENCE))
                    found += [block] * (next(later, _FENCE) != _FENCE)
    return found


def add_missing_fences(module: Module) -> bool:
    """Edit TTGIR in place. False if no branch needed it."""
    for block in (blocks := unfenced(module)):
        block.ops.insert(-1, Op(_FENCE, properties={"bCluster": "false"}, location=block.ops[-1].location))
    return bool(blocks)
