"""Add the waits that Triton's pipeliner leaves out of a Hopper loop whose MMAs read their lhs from registers.

It leaves such MMAs in flight across the back edge, and ptxas then gives their lhs registers to the next trip
(triton-lang/triton#9433). The wait goes at the very end of the body, where the next tiles' copies are already
under way, so it costs far less than making the pipeliner's own last wait a full one. Triton 3.6 also lets an
`scf.if` in the loop, such as a persistent kernel's store, read their accumulator before they have finished.
"""

import re
from collections.abc import Callable
from typing import Any

from egg_triton.backend.buffers import may_share_an_address, separate_all_buffers, separate_buffers
from egg_triton.backend.proxies import add_missing_fences, may_be_unfenced
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.liveness import FOR, WHILE
from egg_triton.ir.mma import ACCUMULATOR, WARP_GROUP_DOT
from egg_triton.ir.nodes import Block, Module, Op, Value
from egg_triton.ir.ops import REARRANGING
from egg_triton.ir.printer import print_generic
from egg_triton.ir.types import Tensor

_WAIT, _YIELD = "ttng.warp_group_dot_wait", "scf.yield"
_READS_REGISTERS = re.compile(rf"{WARP_GROUP_DOT} .*isAsync = true.*\}} : tensor<")


def cured(ttgir: Any) -> Any:
    """Triton's pipelined module, with the waits, fences and buffers that it lacks; itself if none."""
    text = ttgir.str()
    edits = [add_missing_waits] * bool(_READS_REGISTERS.search(text))
    edits += [add_missing_fences] * may_be_unfenced(text)
    return _edited(ttgir, *edits, *[separate_buffers] * may_share_an_address(text))


def ordered(ttgir: Any) -> Any:
    """For a kernel with a prefetched loop that may read back its own stores."""
    from egg_triton.driver.fences.memory import order_writes

    return _edited(ttgir, order_writes)


def with_copies(ttir: Any) -> Any:
    """Triton's module before it is pipelined, in which no wgmma reads a prefetched tile that is shared."""
    from egg_triton.driver.fences.pins import pin_shared_loads

    def pin(module: Module) -> bool:
        for function in module.functions():
            pin_shared_loads(function, all_of_them=True)
        return True

    return _edited(ttir, pin)


def serialized(ttgir: Any) -> Any:
    """The slow and certain way: nothing at all runs beside an MMA."""
    return _edited(ttgir, _wait_after_each, add_missing_fences, separate_all_buffers, _keep_rolled)


def _keep_rolled(module: Module) -> bool:
    from egg_triton.driver.fences.hopper import keep_rolled

    return any([*map(keep_rolled, module.functions())])


def mended(ttgir: Any) -> Any:
    """`cured`, for a kernel that no rule has changed, and so has no fences."""
    return _edited(cured(ttgir), _keep_rolled)


def _edited(ttgir: Any, *edits: Callable[[Module], bool]) -> Any:
    if not edits:
        return ttgir
    module = from_generic_form(mlir.generic_form(ttgir.str(), ttgir.context), "<ttgir>")
    are_edited = [edit(module) for edit in edits]
    return mlir.parse(print_generic(module), ttgir.context) if any(are_edited) else ttgir


def add_missing_waits(module: Module) -> bool:
    """Edit pipelined TTGIR in place. False if no loop needed it."""
    before = sum(op.name == _WAIT for op in module.root.walk())
    # Inner loops first: their waits may leave nothing in flight for the loops around them.
    for loop in [op for op in module.root.walk() if op.name in (FOR, WHILE)][::-1]:
        for body in loop.blocks():
            is_drained = _waits_before_any_lhs(body)
            unfinished = _wait_before_uses(body, set())
            if not is_drained and _leaves_lhs_in_use(body):
                end = body.ops[-1]
                carried = [value for value in end.operands if value in unfinished]
                _wait_before(end, body, carried or _last_sum(body))
    return sum(op.name == _WAIT for op in module.root.walk()) > before


def _waits_before_any_lhs(body: Block) -> bool:
    """Whether a trip has a full wait before it computes an lhs, as attention's has.

    Then ptxas has no call to reuse the last trip's lhs registers, and the overlap is worth keeping.
    """
    own = {value for op in body.ops for value in op.results}.union(body.arguments)
    for op in body.ops:
        if _is_full_wait(op):
            return True
        dots = (inner for inner in op.walk() if inner.name == WARP_GROUP_DOT)
        if any(
            isinstance(dot.operands[0].type, Tensor) and (dot is not op or dot.operands[0] in own)
            for dot in dots
        ):
            return False
    return False


def _wait_before_uses(block: Block, unfinished: set[Value]) -> set[Value]:
    """From the sums that MMAs may still be writing as the block begins, to those as it ends."""
    unfinished = set(unfinished)
    for op in list(block.ops):
        used = [value for value in op.operands if value in unfinished]
        if op.name == WARP_GROUP_DOT:
            used = [value for value in op.operands[:ACCUMULATOR] if value in unfinished]
        if used and op.name not in (_WAIT, _YIELD, *REARRANGING):
            _wait_before(op, block, [value for value in _used_from(op, block) if value in unfinished])
            unfinished.clear()
        if _is_full_wait(op):
            unfinished.clear()
        elif op.name == WARP_GROUP_DOT and op.get("isAsync") == "true":
            unfinished.add(op.result)
        elif op.name in (_WAIT, *REARRANGING):
            unfinished.update(new for old, new in zip(op.operands, op.results, strict=True) if old in used)
        for inner in op.blocks():
            left = _wait_before_uses(inner, unfinished)
            if inner.ops[-1].name == _YIELD and op.name != WHILE:
                yielded = zip(inner.ops[-1].operands, op.results, strict=True)
                unfinished.update(result for value, result in yielded if value in left)
    return unfinished


def _used_from(first: Op, block: Block) -> list[Value]:
    return [
        value for op in block.ops[block.ops.index(first) :] for inner in op.walk() for value in inner.operands
    ]


def _wait_before(first: Op, block: Block, sums: list[Value]) -> None:
    """What follows takes the sums from the wait, so that no later pass can move it above."""
    at = block.ops.index(first)
    finished = {value: Value(value.type) for value in sums}
    for inner in (inner for op in block.ops[at:] for inner in op.walk()):
        inner.operands = [finished.get(value, value) for value in inner.operands]
    wait = Op(
        _WAIT, list(finished), list(finished.values()), {"pendings": "0 : i32"}, location=first.location
    )
    block.ops.insert(at, wait)


def _last_sum(body: Block) -> list[Value]:
    """A wait needs an operand."""
    sources = [op for op in body.ops if any(inner.name in (WARP_GROUP_DOT, _WAIT) for inner in op.walk())]
    return [value for op in sources for value in op.results if "nvidia_mma" in str(value.type)][-1:]


def _is_full_wait(op: Op) -> bool:
    return op.name == _WAIT and op.integer("pendings") == 0


def _leaves_lhs_in_use(block: Block) -> bool:
    """Whether, on some path, an MMA may still be reading registers when the block ends."""
    in_use = False
    for op in block.ops:
        if op.name == WARP_GROUP_DOT:
            in_use = op.get("isAsync") == "true" and (in_use or isinstance(op.operands[0].type, Tensor))
        else:
            in_use = not _is_full_wait(op) and (in_use or any(map(_leaves_lhs_in_use, op.blocks())))
    return in_use


def _wait_after_each(module: Module) -> bool:
    for block in [block for op in module.root.walk() for block in op.blocks()]:
        for dot in [op for op in block.ops if op.name == WARP_GROUP_DOT and op.get("isAsync") == "true"]:
            _wait_before(block.ops[block.ops.index(dot) + 1], block, dot.results)
    return True
