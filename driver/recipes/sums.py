"""Split-K: share out the trips of a loop that only sums, among several programs.

The edited kernel is launched twice. First each part sums its trips into a workspace. Then one program for
each tile skips the loop, adds the parts in a fixed order, and goes on as the kernel did. The stream orders
the two launches, so no atomic and no counter is needed.
"""

import math
from collections import Counter
from dataclasses import replace

from egg_triton.driver.loops.anatomy import CannotEditError, Loop, is_zeros, loops_of
from egg_triton.driver.loops.building import I32, Builder, Preheader, shaped, substitute
from egg_triton.driver.loops.widening import advanced
from egg_triton.driver.recipes.kernels import PROGRAM_ID, Kernel
from egg_triton.ir import effects
from egg_triton.ir.liveness import BOUNDS
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.recipes import WORKSPACE, WORKSPACE_BYTES, Step
from egg_triton.ir.types import Pointer, Scalar, Type, element_of, shape_of, size_of

_F32 = Scalar("f32")
_ADDS: dict[Type, str] = {_F32: "arith.addf", I32: "arith.addi"}
_ALIGNED = 4
"""Elements in 16 bytes."""


def split_sums(kernel: Kernel, step: Step) -> None:
    loop, sums = _summing_loop(kernel)
    workspace = kernel.parameter(WORKSPACE, Pointer(_F32), "{tt.divisibility = 16 : i32}")
    parts, head = kernel.parameter("parts", I32), kernel.builder()
    part, program, programs = kernel.shared_out(head, parts)
    y, z = (head.pure(PROGRAM_ID, I32, fields=[axis]) for axis in (1, 2))
    row = head.arith("addi", y, head.arith("muli", z, kernel.size(head, 1)))
    tile, is_last = head.arith("addi", program, head.arith("muli", row, programs)), head.arith("eq", parts, 1)
    kernel.renumber(0, head, program, programs)

    before, storing, adding = (Builder(head.definitions, loop.op.location) for _ in range(3))
    starts = dict(loop.initial)
    _share_trips(loop, sums, before, part, step.count, is_last)
    lengths = [-(-size_of(each.type) // _ALIGNED) * _ALIGNED for each in sums]
    kernel.function.attributes[WORKSPACE_BYTES] = f"{4 * sum(lengths)} : i32"

    def pointers(build: Builder, at: int, which: Value | int) -> Value:
        slot = build.arith("addi", build.arith("muli", tile, step.count), which)
        start = build.arith("addi", build.arith("muli", slot, sum(lengths)), sum(lengths[:at]))
        return _row_major(build, build.pure("tt.addptr", workspace.type, workspace, start), sums[at])

    results, totals = dict(zip(starts, loop.op.results, strict=True)), {}
    for at, each in enumerate(sums):
        storing.append(Op("tt.store", [pointers(storing, at, part), _cast(storing, results[each], _F32)]))
        element = element_of(each.type)
        terms = [_cast(adding, _load(adding, pointers(adding, at, n)), element) for n in range(step.count)]
        total, *rest = [*[starts[each]] * (not is_zeros(starts[each], head.definitions)), *terms]
        for term in rest:
            total = adding.pure(_ADDS[element], each.type, total, term)
        totals[results[each]] = total
    substitute(kernel.function, totals)
    storing.append(Op("tt.return"))
    ops, at = loop.block.ops, loop.block.ops.index(loop.op)
    kernel.branch(
        loop.block, [*ops[:at], *before.ops, loop.op], is_last, [*adding.ops, *ops[at + 1 :]], storing.ops
    )
    kernel.remove_unused()


def _summing_loop(kernel: Kernel) -> tuple[Loop, list[Value]]:
    """The first at the top level that carries only sums, and values with a fixed stride that end with it."""
    added = {
        (v, total)
        for values, sums, *_ in kernel.derived("parallel", "only-added-to")
        for v in values
        for total in sums
    }
    uses = Counter(value for op in kernel.function.walk() for value in op.operands)
    users = {value: op for op in kernel.function.walk() for value in op.operands}

    def is_sum(loop: Loop, carried: Value) -> bool:
        """Nothing but the next addition sees a sum that is not finished."""
        value = carried
        while uses[value] == 1 and (value, carried) in added and users[value].results:
            value = users[value].result
        is_whole = value is loop.next[carried] and uses[value] == 1 and (value, carried) in added
        return is_whole and element_of(carried.type) in _ADDS

    for loop in loops_of(kernel.function):
        if loop.ancestors[1:] or loop.obstacle or not loop.step or any(map(effects.writes, loop.ops)):
            continue
        sums = [each for each in loop.initial if is_sum(loop, each)]
        others = [(x, end) for x, end in zip(loop.initial, loop.op.results, strict=True) if x not in sums]
        if sums and all(loop.stride(each) and not uses[end] for each, end in others):
            return loop, sums
    raise CannotEditError("it has no loop that only sums, in 32 bits")


def _share_trips(
    loop: Loop, sums: list[Value], build: Builder, part: Value, count: int, is_last: Value
) -> None:
    """Each part gets a run of the trips, and the last launch gets none. The counts are unsigned."""

    def quotient(number: Value, divisor: int, is_zero: Value) -> Value:
        rounded = build.arith("addi", build.arith("divui", build.arith("subi", number, 1), divisor), 1)
        return build.select(is_zero, build.constant(0, number.type), rounded)

    lower, upper, ahead = loop.lower, loop.upper, Preheader(loop, build)
    is_empty = build.arith("ori", build.arith("sle", upper, lower), is_last)
    trips = quotient(build.arith("subi", upper, lower), loop.step, is_empty)
    share = quotient(trips, count, is_empty)
    first = build.arith("minui", build.arith("muli", build.resized(part, lower.type), share), trips)
    left = build.arith("subi", trips, first)
    start = build.arith("addi", lower, build.arith("muli", first, loop.step))
    end = build.arith("addi", start, build.arith("muli", share, loop.step))
    end = build.select(
        build.arith("eq", left, 0), start, build.select(build.arith("ult", share, left), end, upper)
    )
    values = []
    for carried, value in loop.initial.items():
        if carried in sums:
            values.append(build.constant(0, carried.type))
        elif stride := loop.stride(carried):
            values.append(advanced(build, value, replace(stride, amount=ahead.first(stride.amount)), first))
    loop.op.operands = [start, end, *loop.op.operands[2:BOUNDS], *values]


def _row_major(build: Builder, start: Value, like: Value) -> Value:
    shape = shape_of(like.type)
    pointers = build.filled(start, shape)
    for axis, extent in enumerate(shape):
        line = build.arith("muli", build.range(extent), math.prod(shape[axis + 1 :]))
        pointers = build.pure("tt.addptr", pointers.type, pointers, build.laid(line, axis, shape))
    return pointers


def _load(build: Builder, pointers: Value) -> Value:
    type_, segments = shaped(shape_of(pointers.type), _F32), {"operandSegmentSizes": "array<i32: 1, 0, 0>"}
    return build.append(Op("tt.load", [pointers], [Value(type_)], segments)).result


def _cast(build: Builder, value: Value, element: Type) -> Value:
    type_ = shaped(shape_of(value.type), element)
    return value if type_ == value.type else build.pure("tt.bitcast", type_, value, fields=[str(element)])
