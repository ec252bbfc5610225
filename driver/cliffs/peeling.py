"""Cut a row at its first and its last aligned address, so that the loop between them has wide accesses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from egg_triton.driver.cliffs.granting import without_unused
from egg_triton.driver.cliffs.rows import IDENTITIES, Row
from egg_triton.driver.loops.anatomy import CannotEditError, can_run_early, loops_of, pure_spec
from egg_triton.driver.loops.building import I64, Builder, shaped, substitute
from egg_triton.driver.loops.versions import arm_end
from egg_triton.extract.cost.analysis import pointee_bytes
from egg_triton.extract.cost.loops import EXPECTED_TRIPS
from egg_triton.extract.targets.chips import Chip
from egg_triton.ir.constants import number_to_bits
from egg_triton.ir.liveness import IF
from egg_triton.ir.nodes import Block, Op, Value, clone
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import Scalar, bits_of, element_of, shape_of, size_of

_ALIGNED, _CHANCE = 16, 0.95


def peeled(function: Op, accesses: Mapping[Value, Sequence[Op]], chip: Chip) -> Op:
    """`accesses` are those to align, by their loop's counter. Raises `CannotEditError` if it walks no row."""
    copy = clone(function)
    ops = dict(zip(function.walk(), copy.walk(), strict=True))
    for counter, own in accesses.items():
        [op] = [ops[each.op] for each in loops_of(function) if each.counter is counter]
        [loop] = [each for each in loops_of(copy) if each.op is op]
        row, build = Row(loop, chip), Builder(loop.definitions, op.location)
        branch = _versions(row, [ops[each].operands[0] for each in own], build)
        at = loop.block.ops.index(op)
        loop.block.ops[at : at + 1] = build.ops
        substitute(copy, dict(zip(op.results, branch.results, strict=True)))
    return without_unused(copy)


def _versions(row: Row, pointers: list[Value], build: Builder) -> Op:
    """The original runs where the rows are not all aligned alike, or an index could wrap around."""
    loop, size = row.loop, min(pointee_bytes(each.type) for each in pointers)
    if any(row.slope(each).per_lane != 1 for each in pointers) or loop.step % (lanes := _ALIGNED // size):
        raise CannotEditError("the addresses are not consecutive")

    def misalignment(pointer: Value, counter: Value) -> Value:
        first = _Trip(row, build, 1, counter, loop.upper).value(pointer)
        address = build.pure(
            "tt.ptr_to_int", I64, build.pure("tt.unsplat", element_of(first.type), first), fields=["i64"]
        )
        return build.resized(build.arith("andi", address, _ALIGNED - 1), counter.type)

    past = misalignment(next(each for each in pointers if pointee_bytes(each.type) == size), loop.lower)
    ahead = build.arith("andi", build.arith("subi", build.constant(0, past.type), past), _ALIGNED - 1)
    aligned = build.arith("addi", loop.lower, build.arith("divui", ahead, size))
    start = build.arith("minsi", aligned, loop.upper)
    stop = build.arith("addi", start, build.arith("andi", build.arith("subi", loop.upper, start), -lanes))
    limit = build.constant((1 << min(bits_of(start.type), 32) - 1) - 1 - 2 * loop.step, start.type)
    order = (build.constant(0, start.type), loop.lower, loop.upper, limit)
    test = build.arith("eq", misalignment(pointers[0], aligned), 0)
    for low, high in pairwise(order):
        test = build.arith("andi", test, build.arith("sle", low, high))
    for each in pointers[1:]:
        test = build.arith("andi", test, build.arith("eq", misalignment(each, aligned), 0))

    arm = build.nested()
    results = _in_three(row, arm, pointers, lanes, start, stop)
    arm.append(arm_end(test))
    original = clone(loop.op)
    arms = [[*arm.ops, Op("scf.yield", results)], [original, Op("scf.yield", list(original.results))]]
    return build.append(
        Op(
            IF, [test], [Value(each.type) for each in results],
            attributes={EXPECTED_TRIPS: f"{_CHANCE:e} : f32"},
            regions=[[Block([], each)] for each in arms], line=loop.op.line,
        )
    )  # fmt: skip


def _in_three(
    row: Row, build: Builder, pointers: list[Value], lanes: int, start: Value, stop: Value
) -> list[Value]:
    """A loop that stores keeps its order. One that carries does both ends first, and goes on from those."""
    loop, edges = row.loop, [(row.loop.lower, start), (stop, row.loop.upper)]
    carried = [
        first if size_of(first.type) == 1 else _identity(build, row.combiners[value], _resized(first, lanes))
        for value, first in loop.initial.items()
    ]
    for counter, bound in edges[: 1 if row.stores else 2]:
        carried = _Trip(row, build, lanes, counter, bound).run(carried)
    pairs = zip(loop.initial.items(), carried, strict=True)
    initial = [_added_to(build, first, ends, row.combiners[value]) for (value, first), ends in pairs]

    body, arguments = build.nested(), [replace(each) for each in loop.body.arguments]
    trip = _Trip(row, body, loop.step, arguments[0], stop)
    body.append(Op("scf.yield", trip.run(arguments[1:])))
    hints = [(each, "tt.divisibility", _ALIGNED) for each in pointers]
    for value, hint, n in [*hints, *((op.result, "tt.constancy", lanes) for op in row.bounds)]:
        numbers = [n if size > 1 else 1 for size in shape_of(value.type)]
        body.definitions[trip.value(value)].attributes[hint] = (
            f"dense<{numbers}> : tensor<{len(numbers)}xi32>"
        )
    results = [Value(each.type) for each in initial]
    operands, regions = [start, stop, loop.op.operands[2], *initial], [[Block(arguments, body.ops)]]
    build.append(
        replace(
            loop.op,
            operands=operands,
            results=results,
            regions=regions,
            attributes={},
            copied_from=loop.op.origin,
        )
    )
    if row.stores:
        _Trip(row, build, lanes, *edges[1]).run([])
    return results


def _resized(value: Value, lanes: int) -> Value:
    return Value(shaped(tuple(lanes if size > 1 else 1 for size in shape_of(value.type)), value.type))


def _identity(build: Builder, combiner: str, like: Value) -> Value:
    element = element_of(like.type)
    assert isinstance(element, Scalar)
    return build.constant(number_to_bits(IDENTITIES[combiner], element), like.type)


def _added_to(build: Builder, first: Value, ends: Value, combiner: str) -> Value:
    """A carried value's start, with what the ends of the row gave in its first lane."""
    if (size := size_of(first.type)) == 1:
        return ends
    flat, shape = build.reshaped(ends, (size_of(ends.type),)), shape_of(first.type)
    total = build.pure("tt.reduce", element_of(first.type), flat, fields=[0, combiner])
    lane = build.range(size)
    for axis in (axis for axis, extent in enumerate(shape) if extent == 1):
        lane = build.expanded(lane, axis)
    both = build.pure(combiner, first.type, first, build.filled(total, shape))
    return build.select(build.arith("eq", lane, 0), both, first)


class _Trip:
    """A copy of one trip, with other lanes, another counter and another bound."""

    def __init__(self, row: Row, build: Builder, lanes: int, counter: Value, bound: Value) -> None:
        self.row, self.build, self.lanes, self.bound = row, build, lanes, bound
        self.values, self.is_whole = {row.loop.counter: counter}, False

    def run(self, carried: list[Value]) -> list[Value]:
        """From the carried values to their next ones."""
        loop, self.is_whole = self.row.loop, True
        self.values.update(zip(loop.initial, carried, strict=True))
        for op in loop.body.ops[:-1]:
            if not pure_spec(op):
                self._copy(op)
        return [self.value(each) for each in loop.next.values()]

    def value(self, value: Value) -> Value:
        loop = self.row.loop
        if value not in self.values and (value in loop.inside or size_of(value.type) > 1):
            op = loop.definitions[value]
            if not (self.is_whole or can_run_early(op, loop.definitions)):
                raise CannotEditError(f"an address needs {op.name}, which cannot run before the loop")
            self._copy(op)
        return self.values.get(value, value)

    def _copy(self, op: Op) -> None:
        build, types = self.build, [_resized(each, self.lanes).type for each in op.results]
        operands = [self.value(each) for each in op.operands]
        if op in self.row.bounds:
            operands[1] = build.filled(self.bound, shape_of(types[0]))
        if op.name == "tt.make_range" and size_of(op.result.type) > 1:
            first = op.integer("start")
            results = [build.pure(op.name, types[0], fields=[first, first + self.lanes])]
        elif op.name == "arith.constant" and (term := read_op(op)):
            results = [build.pure(op.name, types[0], fields=[*term[2][:2], shape_of(types[0])])]
        else:
            new = build.copy(op, operands)
            # The hints that it will get are not the input's.
            new.copied_from = None if pure_spec(op) and not op.regions else new.copied_from
            results = new.results
            for result, type_ in zip(results, types, strict=True):
                result.type = type_
        self.values.update(zip(op.results, results, strict=True))
