"""Keep two wgmmas from reading one address of shared memory with different swizzles.

Their descriptors then differ only in the upper word. ptxas 12.8 shares the lower one, and may go on to build
the second descriptor from a register that nothing has written.
"""

import re
from dataclasses import replace

from egg_triton.ir.liveness import FOR, WHILE
from egg_triton.ir.mma import ACCUMULATOR, WARP_GROUP_DOT
from egg_triton.ir.nodes import Block, Module, Op, Value
from egg_triton.ir.types import MemDesc, bits_of, layout_of, size_of

_ALLOC = "ttg.local_alloc"
_SWIZZLE = re.compile(r"swizzlingByteWidth = (\d+)")


def may_share_an_address(ttgir: str) -> bool:
    return ttgir.count(f"{WARP_GROUP_DOT} ") > 1 and len(set(_SWIZZLE.findall(ttgir))) > 1


def separate_buffers(module: Module) -> bool:
    """Edit pipelined TTGIR in place. False if no loop needed it."""
    return sum(_separate([loop], block) for block, loop in _outermost_loops(module.root)) > 0


def separate_all_buffers(module: Module) -> bool:
    """Outside loops the fault is rare, and a long row of dots would need much shared memory."""
    blocks = [block for function in module.functions() for block in function.blocks()]
    return sum(_separate(block.ops[:-1], block) for block in blocks) > 0


def _separate(span: list[Op], block: Block) -> bool:
    """Within a run of a block's ops."""
    ops = [inner for op in span for inner in op.walk()]
    definers, swizzles = {value: op for op in ops for value in op.results}, dict[Op, list[str]]()
    for dot in (op for op in ops if op.name == WARP_GROUP_DOT):
        for operand in dot.operands[:ACCUMULATOR]:
            if alloc := _filled_in_place(operand, definers):
                swizzles[alloc] = _SWIZZLE.findall(layout_of(operand.type))
    largest = max(swizzles, key=lambda op: size_of(op.result.type) * bits_of(op.result.type), default=None)
    others = [op for op, swizzle in swizzles.items() if largest and swizzle != swizzles[largest]]
    for alloc in others:
        _allocate_around(alloc, span, block)
    return bool(others)


def _outermost_loops(root: Op) -> list[tuple[Block, Op]]:
    return [
        found
        for block in root.blocks()
        for op in block.ops
        for found in ([(block, op)] if op.name in (FOR, WHILE) else _outermost_loops(op))
    ]


def _filled_in_place(value: Value, definers: dict[Value, Op]) -> Op | None:
    """The allocation behind an operand, if it lasts only from its value to its last reader."""
    while (op := definers.get(value)) and op.name.startswith("ttg.memdesc_"):
        value = op.operands[0]
    return op if op and op.name == _ALLOC and op.operands else None


def _allocate_around(alloc: Op, span: list[Op], block: Block) -> None:
    """A buffer that lasts for the whole span shares its address with nothing in it."""
    buffer, views = alloc.result, {alloc.result}
    for op in (inner for each in span for inner in each.walk()):
        if op.name.startswith("ttg.memdesc_") and op.operands[0] in views:
            views.add(op.result)
        elif op.name == f"{WARP_GROUP_DOT}_wait":
            views.update(new for old, new in zip(op.operands, op.results, strict=True) if old in views)
    for view in views:
        if isinstance(view.type, MemDesc) and "mutable" not in view.type.rest:
            view.type = replace(view.type, rest=(view.type.rest[0], "mutable", *view.type.rest[1:]))
    block.ops.insert(
        block.ops.index(span[-1]) + 1, Op("ttg.local_dealloc", [buffer], location=alloc.location)
    )
    block.ops.insert(block.ops.index(span[0]), replace(alloc, operands=[]))
    alloc.name, alloc.operands, alloc.results = "ttg.local_store", [*alloc.operands, buffer], []
    alloc.properties = {}
