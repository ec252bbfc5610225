"""Keep a narrow load coalesced, where a version of some code has wide accesses of the same shape.

Triton gives each thread of a load as many neighbours as the widest access of that shape has, wherever it
stands. A load that must still fetch them one by one then reads 32 scattered elements at a time.
"""

from collections import defaultdict

from egg_triton.driver.cliffs.finding import accesses_of
from egg_triton.driver.loops.anatomy import DOTS
from egg_triton.driver.loops.building import Builder, substitute
from egg_triton.driver.loops.screening import unsaturated
from egg_triton.extract.cost.analysis import Analysis
from egg_triton.extract.cost.loops import Loops
from egg_triton.extract.cost.machine import Machine
from egg_triton.ir.nodes import Op
from egg_triton.ir.types import shape_of


def set_narrow_loads_apart(function: Op, given: Op, machine: Machine) -> None:
    """Each gets one more axis. A dot's operands go through shared memory, and are left as they are."""
    loops = Loops(function)
    if not loops.version or any(op.name in DOTS for op in function.walk()):
        return
    shares, widest = _shares(function, machine), defaultdict[object, int](int)
    for op, share in _shares(given, machine).items():
        widest[shape_of(op.operands[0].type)] = max(share, widest[shape_of(op.operands[0].type)])
    for block in [block for op in function.walk() for block in op.blocks()]:
        for load in [op for op in block.ops if op.name == "tt.load" and op in shares]:
            shape = shape_of(load.result.type)
            alike = (op for op in shares if shape_of(op.operands[0].type) == shape)
            wider = [op for op in alike if shares[op] > widest[shape]]
            if wider and all(loops.around[op] is not loops.around[load] for op in wider):
                build = Builder({}, load.location)
                taller = build.copy(load, [build.expanded(each, 0) for each in load.operands], (1, *shape))
                substitute(function, {load.result: build.reshaped(taller.result, shape)})
                at = block.ops.index(load)
                block.ops[at : at + 1] = build.ops


def _shares(function: Op, machine: Machine) -> dict[Op, int]:
    """How many neighbours each access would give a thread, were it alone."""
    analysis = Analysis(unsaturated(function), machine)
    return {each.op: each.manner(analysis, analysis.written).share for each in accesses_of(analysis)}
