"""Keep what a kernel stores in reach of its own later loads.

Triton does not promise that a load sees the kernel's own store. It prefetches loads past stores, and another
thread may do the load. A kernel can work all the same, thanks to a narrow mask or to two layouts that agree.
So where Triton may prefetch, such accesses stay exactly as they are. All get a barrier, since even an
access that stays as it is takes its layout from others of its shape.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from egg_triton.driver.facts import derived
from egg_triton.driver.loops.anatomy import FLATTEN, SHAPES_THE_NEST
from egg_triton.extract.targets.chips import Chip, triton_version
from egg_triton.frontends.accesses import NO_WRITE, Accesses
from egg_triton.frontends.encoding import encode
from egg_triton.ir import effects
from egg_triton.ir.liveness import FOR, IF, WHILE
from egg_triton.ir.nodes import Block, Module, Op
from egg_triton.ir.types import bits_of, size_of

_STAGES = "tt.num_stages"
_THREADS_WRITE = re.compile(r"tt\.(store|atomic_\w+)|amdg(pu)?\.buffer_(store|atomic_\w+)")
_BY_DESCRIPTOR, _COPY_BITS = ("tt.descriptor_load", "tt.descriptor_gather"), 128 * 8
_ALL_MEMORY = {"addrSpace": "31 : i32"}


@dataclass(frozen=True)
class ReadBacks:
    """Of one function. Each op stands for its copies too, by their `origin`."""

    reads: frozenset[Op] = frozenset()
    """Those that may see a write of the same program."""
    loops: frozenset[Op] = frozenset()
    """Those in which Triton may prefetch such a read past the write."""
    frozen: frozenset[Op] = frozenset()
    """The accesses that must keep their addresses and masks."""


def read_backs(function: Op, chip: Chip) -> ReadBacks:
    if not _may_follow_a_write(function):
        return ReadBacks()
    accesses = Accesses(terms := encode(function))
    if set(accesses.last_write.values()) <= {NO_WRITE} and not _is_called(function):
        return ReadBacks()
    unwritten = {(read, write) for read, write, _ in derived(terms, chip, "memory", "unwritten-since")}

    def reads_since(ops: Iterable[Op], write: int) -> list[Op]:
        return [
            op for op in ops if op in accesses.last_write and (accesses.numbers[op], write) not in unwritten
        ]

    reads = list(accesses.last_write) if _is_called(function) else reads_since(accesses.last_write, NO_WRITE)
    loops, frozen = [], []
    for loop in filter(_may_be_prefetched, function.walk()):
        writes = list(filter(effects.writes, loop.walk()))
        if writes and (own := reads_since(loop.walk(), accesses.previous_write[loop])):
            loops.append(loop)
            frozen += [*own, *writes]
    if chip.ctas > 1 and reads:
        # A barrier holds only the threads of one CTA.
        frozen += [*reads, *filter(effects.writes, function.walk())]
    return ReadBacks(*(frozenset(op.origin for op in ops) for ops in (reads, loops, frozen)))


def _may_follow_a_write(function: Op) -> bool:
    """A quick test, which spares most kernels the analysis."""
    ops = list(function.walk())
    first = next((at for at, op in enumerate(ops) if effects.writes(op)), len(ops))
    in_loops = (inner for op in ops[:first] if op.name in (FOR, WHILE) for inner in op.walk())
    return _is_called(function) or any(map(effects.reads, ops[first:])) or any(map(effects.writes, in_loops))


def _is_called(function: Op) -> bool:
    """Its caller may write before it, and read after it."""
    return function.string("sym_visibility") == "private"


def _may_be_prefetched(op: Op) -> bool:
    if op.name != FOR:
        return False
    inside = list(op.walk())[1:]
    if any(each.name in (FOR, WHILE) for each in inside):
        return any(key in op.attributes for key in SHAPES_THE_NEST)
    return _STAGES in op.attributes or any("dot" in each.name or "mma" in each.name for each in inside)


def add_barriers(function: Op, found: ReadBacks, *, is_guarded: bool) -> None:
    """`function` is a changed copy of the one that they were found in.

    A barrier ends a loop's prefetching, so a compile adds those of such loops later, in `order_writes`.
    """
    found = found if is_guarded else replace(found, loops=frozenset())
    if not found.reads and not _is_called(function):
        return
    blocks = list(function.blocks())
    is_dirty = dict.fromkeys(blocks, False) | {blocks[0]: _is_called(function)}
    for block in blocks:
        ends_dirty = _with_barriers(block, found, is_dirty[block])
        for target in block.ops[-1].successors:
            is_dirty[target] |= ends_dirty
        if ends_dirty and _is_called(function) and not block.ops[-1].successors:
            block.ops.insert(-1, barrier(block.ops[-1]))


def stop_prefetching_past_writes(function: Op, *, but: Iterable[Op]) -> None:
    """A nest that is not flattened keeps the prefetching of an inner loop that only reads."""
    spared = {op for nest in but for op in nest.walk()}
    for loop in [op for op in function.walk() if _may_be_prefetched(op) and op not in spared]:
        if any(map(effects.reads, loop.walk())) and any(map(effects.writes, loop.walk())):
            loop.attributes.pop(FLATTEN, None)
            loop.attributes[_STAGES] = "1 : i32"


def stop_prefetching_small_tiles(function: Op) -> None:
    """A descriptor copies only to a multiple of 128 bytes, and Triton packs a tile's stages with no gap."""
    for loop in [op for op in function.walk() if _may_be_prefetched(op)]:
        tiles = (op.result.type for op in loop.walk() if op.name in _BY_DESCRIPTOR)
        if any(size_of(tile) * bits_of(tile) % _COPY_BITS for tile in tiles):
            loop.attributes[_STAGES] = "1 : i32"


def order_writes(module: Module) -> bool:
    """Put a barrier after each store of pipelined TTGIR."""
    for block in [block for op in module.root.walk() for block in op.blocks()]:
        for store in [op for op in block.ops if _THREADS_WRITE.fullmatch(op.name)]:
            block.ops.insert(block.ops.index(store) + 1, barrier(store))
    return True


def _with_barriers(block: Block, found: ReadBacks, is_dirty: bool) -> bool:
    """From whether a write may have had no barrier after it as the block begins, to the same as it ends."""
    ops, block.ops = block.ops, []
    for op in ops:
        if op.name == IF:
            arms = [_with_barriers(arm, found, is_dirty) for arm in op.blocks()]
            is_dirty = any(arms) or (is_dirty and len(arms) < 2)
            block.ops.append(op)
            continue
        reads = any(inner.origin in found.reads for inner in op.walk())
        if is_dirty and reads:
            block.ops.append(barrier(op))
        is_dirty &= not reads and op.name not in effects.BARRIERS
        writes = any(map(effects.writes, op.walk()))
        if op.name in (FOR, WHILE) and reads and writes and op.origin not in found.loops:
            for body in op.blocks():
                if _with_barriers(body, found, False):
                    body.ops.insert(-1, barrier(op))
            if _may_be_prefetched(op):
                op.attributes[_STAGES] = "1 : i32"
        else:
            is_dirty |= writes
        block.ops.append(op)
    return is_dirty


def barrier(beside: Op) -> Op:
    """What `tl.debug_barrier` gives."""
    name, properties = ("ttg.barrier", _ALL_MEMORY) if triton_version() >= (3, 7) else ("gpu.barrier", {})
    return Op(name, properties=dict(properties), location=beside.location, line=beside.line)
