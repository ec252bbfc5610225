"""Finish a Hopper loop's MMAs before its next trip, if they read their lhs from registers.

Triton's pipeliner leaves such MMAs in flight across the back edge, and ptxas then gives their lhs registers
to the next trip (triton-lang/triton#9433). The wait goes at the very end of the body, where the next tiles'
copies are already under way, so it costs far less than making the pipeliner's own last wait a full one.
"""

from egg_triton.ir.liveness import FOR, WHILE
from egg_triton.ir.mma import WARP_GROUP_DOT
from egg_triton.ir.nodes import Block, Module, Op, Value
from egg_triton.ir.types import Tensor

WAIT = "ttng.warp_group_dot_wait"


def wait_at_loop_ends(module: Module) -> bool:
    """Edit pipelined TTGIR in place. False if no loop needed it."""
    # Inner loops first: their waits may leave nothing in flight for the loops around them.
    loops = [op for op in module.root.walk() if op.name in (FOR, WHILE)][::-1]
    return any([_finish(block) for loop in loops for block in loop.blocks()])  # noqa: C419


def _finish(body: Block) -> bool:
    if not _leaves_in_flight(body):
        return False
    end = body.ops[-1]
    sources = [op for op in body.ops if any(inner.name in (WARP_GROUP_DOT, WAIT) for inner in op.walk())]
    accumulators = [value for op in sources for value in op.results if "nvidia_mma" in str(value.type)]
    waited = [value for value in accumulators if value in end.operands] or accumulators[-1:]
    finished = {value: Value(value.type) for value in waited}
    wait = Op(WAIT, waited, list(finished.values()), {"pendings": "0 : i32"}, location=end.location)
    end.operands = [finished.get(value, value) for value in end.operands]
    body.ops.insert(-1, wait)
    return True


def _leaves_in_flight(block: Block) -> bool:
    """Whether, on some path, an MMA may still be reading registers when the block ends."""
    in_flight = False
    for op in block.ops:
        if op.name == WARP_GROUP_DOT:
            is_async = op.get("isAsync") == "true"
            in_flight = is_async and (in_flight or isinstance(op.operands[0].type, Tensor))
        elif op.name == WAIT:
            in_flight &= op.integer("pendings") > 0
        else:
            in_flight |= any(_leaves_in_flight(inner) for inner in op.blocks())
    return in_flight
