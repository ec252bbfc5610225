"""Hide a value from one of Triton's passes, behind two casts that LLVM removes."""

from collections import Counter, defaultdict
from dataclasses import replace

from egg_triton.driver.loops.anatomy import (
    ASSUME,
    DOTS,
    definitions_in,
    depends,
    is_integer,
    is_wgmma,
    is_zeros,
    loops_of,
)
from egg_triton.driver.loops.building import shaped
from egg_triton.extract.cost.loops import EXPECTED_TRIPS
from egg_triton.frontends.flow import LOADS
from egg_triton.ir.liveness import BOUNDS, FOR, IF
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.types import Pointer, Scalar, bits_of, element_of, shape_of

_YIELD, _STAGES, _CHAINED = "scf.yield", "tt.num_stages", 4
_FIRST_SCALE = 3


def pinned(value: Value, block: Block, user: Op) -> Value:
    """A stand-in for the value, made right before its user."""
    bits = bits_of(value.type)
    other = Scalar(f"i{bits}" if not is_integer(value) else "f8E5M2" if bits == 8 else f"f{bits}")
    there = Op("tt.bitcast", [value], [Value(shaped(shape_of(value.type), other))])
    back = Op("tt.bitcast", [there.result], [Value(value.type)])
    at = block.ops.index(user)
    block.ops[at:at] = [replace(op, location=user.location) for op in (there, back)]
    return back.result


def _pin_for(users: list[Op], op: Op, block: Block) -> None:
    """These users get a stand-in for the op's result, made right after it."""
    hidden = pinned(op.result, block, block.ops[block.ops.index(op) + 1])
    for user in users:
        user.operands = [hidden if each is op.result else each for each in user.operands]


def pin_reductions(function: Op, given: Op) -> None:
    """Triton moves a load's reduction out of its loop, if the result goes straight into a carried value.

    It does not ask whether that step is the reduction's own op, nor who else reads the carried value
    (triton-lang/triton#11836 and #11682). A rule can lay a load bare, so only what stock moves may move.
    """
    moved = {op.origin for op, _, _ in _summed_reductions(given) if _is_movable(op, given)}
    for op, user, block in _summed_reductions(function):
        if op.origin not in moved or not _is_movable(op, function):
            user.operands[user.operands.index(op.result)] = pinned(op.result, block, user)


def _users(function: Op) -> dict[Value, list[Op]]:
    users = defaultdict(list)
    for op in function.walk():
        for operand in op.operands:
            users[operand].append(op)
    return users


def _summed_reductions(function: Op) -> list[tuple[Op, Op, Block]]:
    """Each reduction whose one user is only yielded, with that user and its block."""
    reductions = [op for op in function.walk() if op.name == "tt.reduce" and len(op.operands) == 1]
    reductions = [op for op in reductions if shape_of(op.result.type) and not is_integer(op.result)]
    if not reductions:
        return []
    users, definitions, found = _users(function), definitions_in(function), []
    blocks = {inner: block for op in function.walk() for block in op.blocks() for inner in block.ops}
    for op in reductions:
        readers = [reader for user in users[op.result] for value in user.results for reader in users[value]]
        is_summed = len(users[op.result]) == 1 and [each.name for each in readers] == [_YIELD]
        if is_summed and _may_fold_to_a_load(op.operands[0], definitions):
            found.append((op, users[op.result][0], blocks[users[op.result][0]]))
    return found


def _may_fold_to_a_load(value: Value, definitions: dict[Value, Op]) -> bool:
    pending, seen = [value], {value}
    while pending:
        if op := definitions.get(pending.pop()):
            if op.name == "tt.load":
                return True
            if not op.name.startswith(("tt.dot", "math.")):
                pending += (new := [each for each in op.operands if each not in seen])
                seen.update(new)
    return False


def _is_movable(reduction: Op, function: Op) -> bool:
    """Whether it reads a bare load, and its result meets a loop's argument, with no branch around it."""
    if not any(reduction in op.regions[0][0].ops for op in function.walk() if op.name == FOR):
        return False
    definitions = definitions_in(function)
    source, [user] = definitions.get(reduction.operands[0]), _users(function)[reduction.result]
    return source is not None and source.name == "tt.load" and not definitions.keys() >= set(user.operands)


def pin_reshapes(function: Op, given: Op) -> None:
    """Triton moves a reshape of a dot's operand into shared memory, and then fails on two kinds of them.

    It finds no legal layout for a repeated tile, and its pipeliner loses a reshaped buffer that two dots
    read.
    """
    own, users, definitions = {op.origin for op in given.walk()}, _users(function), definitions_in(function)
    for block in [block for op in function.walk() for block in op.blocks()]:
        for op in [op for op in block.ops if op.name == "tt.reshape" and op.origin not in own]:
            views = [op.result, *(user.result for user in users[op.result] if user.name == "tt.trans")]
            dots = [
                dot for view in views for dot in users[view] if dot.name in DOTS and view in dot.operands[:2]
            ]
            source = definitions.get(op.operands[0])
            if len(dots) > 1 or (dots and source and source.name == "tt.broadcast"):
                _pin_for(users[op.result], op, block)


def pin_shared_loads(function: Op, *, all_of_them: bool = False) -> None:
    """Triton gives a prefetched tile a spare buffer only if wgmmas are all that read it, in one layout.

    Otherwise it refills the buffer that a wgmma is still reading, or that one in a branch has yet to read
    (triton-lang/triton#6691). Behind the casts, each wgmma reads a copy. `all_of_them` is for a kernel that
    has shown the fault: it also pins the loads that only wgmmas share.
    """
    users = _users(function)

    def readers(value: Value) -> list[Op]:
        return [x for op in users[value] for x in (readers(op.result) if op.name == "tt.trans" else [op])]

    for body in [op.regions[0][0] for op in function.walk() if op.name == FOR]:
        for load in [op for op in body.ops if op.name in LOADS]:
            own = readers(load.result)
            is_mixed = all_of_them or not all(is_wgmma(op) and op in body.ops for op in own)
            if len(own) > 1 and any(map(is_wgmma, own)) and is_mixed:
                _pin_for(users[load.result], load, body)


def pin_shared_scales(function: Op) -> None:
    """On Blackwell, Triton fails on scales in tensor memory that two MMAs read. Each use gets its own."""
    uses = Counter[Value]()
    for block in [block for op in function.walk() for block in op.blocks()]:
        for dot in [op for op in block.ops if op.name == "tt.dot_scaled"]:
            for at, scales in list(enumerate(dot.operands))[_FIRST_SCALE:]:
                for _ in range(uses[scales]):
                    dot.operands[at] = pinned(dot.operands[at], block, dot)
                uses[scales] += 1


def pin_zeros(function: Op) -> None:
    """Hide the zeros that an accumulator may start from, so that Triton does not swap them for a flag.

    It does so wrongly where two dots share the accumulator (triton-lang/triton#10821), or another op reads
    them.
    """
    definitions = definitions_in(function)
    sums = {op.result.type for op in function.walk() if op.name in DOTS}
    for block in [block for op in function.walk() for block in op.blocks()]:
        for op in [op for op in block.ops if op.name in (FOR, _YIELD, "arith.select")]:
            is_zero = [value.type in sums and is_zeros(value, definitions) for value in op.operands]
            op.operands = [
                pinned(x, block, op) if it else x for x, it in zip(op.operands, is_zero, strict=True)
            ]


def pin_trip_counts(function: Op) -> None:
    """AMD's range analysis goes round a loop once for each of its trips, and no more.

    An edited loop in a nest takes it several rounds a trip. It then finds too small a range for a carried
    index, and folds a comparison that can fail (triton-lang/triton#11313). An unknown count makes it assume
    nothing.
    """
    loops = list(loops_of(function))
    nests = {
        next(op for op in (*each.ancestors, each.op) if op.name == FOR)
        for each in loops
        if _is_edited(each.op)
    }
    for loop in loops:
        is_nested = not loop.is_innermost or any(op.name == FOR for op in loop.ancestors)
        has_index = any(is_integer(v) or isinstance(element_of(v.type), Pointer) for v in loop.initial)
        is_in_nest = not nests.isdisjoint((*loop.ancestors, loop.op))
        if is_nested and is_in_nest and has_index and bits_of(loop.upper.type) >= 16:
            loop.op.operands[1] = pinned(loop.upper, loop.block, loop.op)


def avoid_chained_schedule(function: Op, stages: int | None) -> None:
    """AMD's schedule for two chained dots at four stages fails unless each load feeds a dot directly.

    `stages` is None where the launch is not known.
    """
    for loop in loops_of(function):
        dots = [op for op in loop.ops if op.name in DOTS]
        if (
            len(dots) != 2
            or loop.op.integer(_STAGES, stages or _CHAINED) != _CHAINED
            or not loop.is_innermost
        ):
            continue
        operands = {operand for dot in dots for operand in dot.operands}
        operands.update(op.operands[0] for op in loop.ops if op.name == "tt.trans" and op.result in operands)
        is_direct = all(op.result in operands for op in loop.ops if op.name == "tt.load")
        if not is_direct and any(depends(each, dots[0], loop.definitions) for each in dots[1].operands):
            loop.op.attributes[_STAGES] = f"{_CHAINED - 1} : i32"


def _is_edited(op: Op) -> bool:
    return EXPECTED_TRIPS in op.attributes


def drop_assumptions(function: Op) -> None:
    """LLVM would delete an edit's test on the word of a `tl.assume`, as of `K > 0` where K is 0."""
    definitions, edited = definitions_in(function), [op for op in function.walk() if _is_edited(op)]
    tests = {op.operands[0] for op in function.walk() if op.name == IF and any(map(_is_edited, op.walk()))}

    def sources(*values: Value) -> set[Value]:
        found, pending = set[Value](), list(values)
        while pending:
            op = definitions.get(value := pending.pop())
            if value not in found and not (op and op.name == "arith.constant"):
                found.add(value)
                pending += op.operands if op else ()
        return found

    tested = sources(*tests, *(bound for op in edited for bound in op.operands[:BOUNDS]))
    for block in (block for op in function.walk() for block in op.blocks()) if edited else ():
        block.ops = [
            op
            for op in block.ops
            if op.name != ASSUME or op.operands[0] in tests or tested.isdisjoint(sources(op.operands[0]))
        ]
