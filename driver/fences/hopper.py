"""What keeps the wgmmas of some IR right under plain Triton."""

from collections.abc import Iterator

from egg_triton.driver.fences.memory import stop_prefetching_past_writes
from egg_triton.driver.fences.pins import pinned
from egg_triton.driver.loops.anatomy import (
    DOTS,
    FLATTEN,
    WARP_SPECIALIZE,
    Definitions,
    definitions_in,
    depends,
    is_plain_load,
    is_wgmma,
    pure_spec,
)
from egg_triton.driver.loops.building import substitute
from egg_triton.ir.liveness import BOUNDS, FOR, IF, WHILE
from egg_triton.ir.mma import ACCUMULATOR, WARP_GROUP_DOT
from egg_triton.ir.nodes import Block, Module, Op, Value
from egg_triton.ir.ops import REARRANGING
from egg_triton.ir.types import bits_of, shape_of

NOT_SPECIALISED = "not warp-specialised, since Triton's pass for Hopper gives wrong results on some kernels"
"""It moves pointers twice that share an offset with a descriptor, and some tiles change from run to run."""

_LOADS = ("tt.load", "tt.descriptor_load")
_WIDEST_SWIZZLE = 1024
_ANNOTATION = "llvm.loop_annotation"
_ROLLED = "#llvm.loop_annotation<unroll = <disable = true>{}>"
_IN_BF16 = (3, 4)
"""Triton's numbers for the precisions bf16x3 and bf16x6."""


def wait_for_sums(function: Op) -> None:
    """Triton leaves a wgmma running into the next trip, and ptxas then reuses the registers of its lhs.

    That is triton-lang/triton#9433. Any other use of the sum makes Triton wait for it in full.
    """
    definitions = definitions_in(function)
    for loop in [op for op in function.walk() if op.name == FOR]:
        running = _left_running(next(loop.blocks()), definitions)
        for dot in [dot for dot in running if _may_race(dot, loop, definitions)]:
            block = next(block for op in loop.walk() for block in op.blocks() if dot in block.ops)
            finished = pinned(dot.result, block, block.ops[block.ops.index(dot) + 1])
            for user in block.ops[block.ops.index(dot) + 3 :]:
                substitute(user, {dot.result: finished})


def without_specialisation(module: Module) -> bool:
    """Whether a loop asked for it.

    That is only a hint. But where it stands, Triton prefetches nothing in the whole function, except what the
    loop's own descriptors load.
    """
    asking = [op for op in module.root.walk() if WARP_SPECIALIZE in op.attributes]
    for op in asking:
        del op.attributes[WARP_SPECIALIZE]
    for function in (each for each in module.functions() if not set(asking).isdisjoint(each.walk())):
        stop_prefetching_past_writes(function, but=filter(_reads_only_descriptors, asking))
    return bool(asking)


def _reads_only_descriptors(nest: Op) -> bool:
    """Only the loads of its innermost loops can be prefetched."""
    loops = (op for op in nest.walk() if op.name == FOR and sum(x.name == FOR for x in op.walk()) == 1)
    return not any(op.name == "tt.load" for loop in loops for op in loop.walk())


def keep_nested(function: Op) -> None:
    """A flattened nest makes its outer loop's tiles in a branch, where Triton leaves out their fence."""
    definitions = definitions_in(function)
    for nest in [op for op in function.walk() if FLATTEN in op.attributes]:
        inner = {op for loop in list(nest.walk())[1:] if loop.name == FOR for op in loop.walk()}
        outer = {value for op in nest.walk() if op not in inner for value in op.results}
        tiles = [tile for dot in inner if is_wgmma(dot) for tile in dot.operands[:ACCUMULATOR]]
        if any(_untransposed(tile, definitions) in outer for tile in tiles):
            del nest.attributes[FLATTEN]


def _untransposed(value: Value, definitions: Definitions) -> Value:
    while (op := definitions.get(value)) and op.name == "tt.trans":
        value = op.operands[0]
    return value


def keep_rolled(function: Op) -> bool:
    """ptxas unrolls a loop whose bounds it knows, and may then reuse one trip's wgmma for the next.

    It sees the same addresses and the same accumulator, and not that shared memory has changed between them.
    """
    definitions = definitions_in(function)
    loops = [
        loop
        for loop in function.walk()
        if loop.name == FOR
        and all(_is_constant(bound, definitions) for bound in loop.operands[:BOUNDS])
        and any(op.name == WARP_GROUP_DOT or is_wgmma(op) for op in loop.walk())
    ]
    for loop in loops:
        # `disable_licm` is the only other annotation that Triton's language can give.
        is_licm_off = "licm" in loop.attributes.get(_ANNOTATION, "")
        loop.attributes[_ANNOTATION] = _ROLLED.format(", licm = <disable = true>" * is_licm_off)
    return bool(loops)


def _is_constant(value: Value, definitions: Definitions) -> bool:
    pending, seen = [value], {value}
    while pending:
        if not (op := definitions.get(pending.pop())) or not pure_spec(op) or op.name.startswith("tt.get_"):
            return False
        pending += (new := [each for each in op.operands if each not in seen])
        seen.update(new)
    return True


def gather_operands(function: Op) -> None:
    """Compute the operands of a block's dots before its first dot, so that each gets an address of its own.

    ptxas 12.8 may miscompile two wgmmas that read one address with different swizzles.
    """
    for body in (block for op in function.walk() for block in op.blocks()):
        if not _may_differ_in_swizzle(dots := [op for op in body.ops if is_wgmma(op)]):
            continue
        first, last = body.ops.index(dots[0]), body.ops.index(dots[-1])
        early, late, waiting, may_load = [], [], set[Value](), True
        for op in body.ops[first:last]:
            can_move = (pure_spec(op) and not op.regions) or (is_plain_load(op) and may_load)
            if can_move and op not in dots and waiting.isdisjoint(op.operands):
                early.append(op)
            else:
                late.append(op)
                waiting.update(op.results)
                may_load &= pure_spec(op) is not None or is_plain_load(op)
        body.ops[first:last] = [*early, *late]


def may_share_an_address(function: Op) -> bool:
    """Whether `gather_operands` could not keep apart the wgmmas of a loop, or those outside all loops."""
    definitions, everyone = definitions_in(function), [op for op in function.walk() if is_wgmma(op)]
    groups = [[*filter(is_wgmma, op.walk())] for op in function.walk() if op.name in (FOR, WHILE)]
    straight = [dot for dot in everyone if not any(dot in group for group in groups)]
    for dots in filter(_may_differ_in_swizzle, [*groups, straight]):
        body = next(block.ops for op in function.walk() for block in op.blocks() if dots[0] in block.ops)
        if any(dot not in body for dot in dots):
            return True
        later = {value for op in body[body.index(dots[0]) :] for value in op.results}
        # An lhs that is made from a sum stays in registers.
        sides = [dot.operands[any(depends(dot.operands[0], d, definitions) for d in dots) :] for dot in dots]
        if any(not later.isdisjoint(operands[:-1]) for operands in sides):
            return True
    return False


def _may_differ_in_swizzle(dots: list[Op]) -> bool:
    """A tile's swizzle is its width in bits, along whichever axis Triton makes contiguous."""
    widths = set()
    for dot, tile in ((op, operand.type) for op in dots for operand in op.operands[:ACCUMULATOR]):
        bits = 16 if dot.integer("inputPrecision") in _IN_BF16 else bits_of(tile)
        widths |= {min(length * bits, _WIDEST_SWIZZLE) for length in shape_of(tile)[-2:]}
    return len(dots) > 1 and len(widths) > 1


def _left_running(body: Block, definitions: Definitions) -> Iterator[Op]:
    """The dots whose sums reach the next trip with no arithmetic on the way."""
    inside = {inner for op in body.ops for inner in op.walk()}
    pending, seen = list(body.ops[-1].operands), set()
    while pending:
        if (op := definitions.get(pending.pop())) not in inside or not op or op in seen:
            continue
        seen.add(op)
        if op.name in DOTS:
            yield op
        elif op.name == IF:
            pending += [value for block in op.blocks() for value in block.ops[-1].operands]
        elif op.name in REARRANGING or (op.name == "arith.select" and not shape_of(op.operands[0].type)):
            pending += op.operands


def _may_race(last: Op, loop: Op, definitions: Definitions) -> bool:
    """`last` ends a chain of dots, each of which adds to the one before."""
    chain, dots = [last], [op for op in loop.walk() if op.name in DOTS]
    while (earlier := definitions.get(chain[-1].operands[ACCUMULATOR])) in dots and earlier:
        chain.append(earlier)
    in_registers = [dot for dot in chain if _is_computed(dot, definitions)]
    if not (is_wgmma(last) and in_registers):
        return False
    # In attention, a trip waits in full for its first dot before it computes any lhs.
    first = dots[0]
    waits_first = first not in chain and not _is_computed(first, definitions)
    is_straight = not any(op.name == IF for op in loop.walk())
    follows = all(depends(dot.operands[0], first, definitions) for dot in in_registers)
    has_same_rows = shape_of(first.result.type)[:-1] == shape_of(last.result.type)[:-1]
    return not (waits_first and is_straight and follows and has_same_rows)


def _is_computed(dot: Op, definitions: Definitions) -> bool:
    """A loaded lhs stays in shared memory, unless it is reshaped or decoded on the way."""
    op = definitions.get(_untransposed(dot.operands[0], definitions))
    return dot.name == "tt.dot_scaled" or (op is not None and op.name not in _LOADS)
