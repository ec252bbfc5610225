"""Test, as a program begins, whether another program would see the same values as it does."""

from collections.abc import Iterable

from egg_triton.driver.loops.anatomy import CannotEditError, is_integer, is_plain_load, pure_spec
from egg_triton.driver.loops.building import Builder
from egg_triton.driver.recipes.kernels import Kernel
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.types import I1, shape_of


def deciding(kernel: Kernel, wholes: Iterable[Value], differing: set[Value]) -> list[Value]:
    """The last integers outside any loop on which these values depend, and which therefore decide them."""
    early = _early(kernel)
    found = kernel.flow().slice(wholes, differing.__contains__, stops_at=early)
    return [value for value in early if value in found]


def _early(kernel: Kernel) -> dict[Value, None]:
    """The integers that `Rehearsal` can compute, in order."""
    scalars = dict.fromkeys(kernel.entry.arguments)
    for op in (op for block in kernel.function.blocks() for op in block.ops):
        is_plain = (pure_spec(op) and not op.regions) or is_plain_load(op)
        if is_plain and scalars.keys() >= set(op.operands) and not shape_of(op.result.type):
            scalars[op.result] = None
    return dict.fromkeys(filter(is_integer, scalars))


class Rehearsal:
    """One program's scalars, computed ahead. It loads and divides only where that program would."""

    def __init__(self, kernel: Kernel, build: Builder, given: dict[Value, Value]) -> None:
        self._build, self._blocks = build, list(kernel.function.blocks())
        self._homes = {value: block for block in self._blocks for op in block.ops for value in op.results}
        self._values = {value: value for value in kernel.entry.arguments} | given
        self._reached = {kernel.entry: build.constant(1, I1)}

    def seen(self, value: Value) -> Value:
        """Zero if the program does not get that far."""
        return self._build.select(self._reaches(self._homes[value]), self._value(value), 0)

    def _value(self, value: Value) -> Value:
        if value not in self._values:
            op = self._build.definitions.get(value) if value in self._homes else None
            if not op or shape_of(value.type) or op.regions or not (pure_spec(op) or is_plain_load(op)):
                raise CannotEditError("it branches on a value that cannot be computed ahead")
            self._values[value] = self._copy(
                op, [self._value(x) for x in op.operands], self._reaches(self._homes[value])
            )
        return self._values[value]

    def _copy(self, op: Op, operands: list[Value], is_reached: Value) -> Value:
        build, spec = self._build, pure_spec(op)
        if op.name == "tt.load" and not build.known(is_reached):
            operands[1:2] = [build.arith("andi", is_reached, operands[1]) if operands[1:] else is_reached]
        elif spec and spec.traps and op.name.startswith("arith."):
            operands[1] = build.select(is_reached, operands[1], 1)
        copy = build.copy(op, operands)
        copy.attributes.clear()
        if op.name == "tt.load":
            copy.properties["operandSegmentSizes"] = (
                f"array<i32: 1, {int(len(operands) > 1)}, {int(len(operands) > 2)}>"
            )
        return copy.result

    def _reaches(self, block: Block) -> Value:
        if block not in self._reached:
            build, total = self._build, self._build.constant(0, I1)
            for source in self._blocks:
                jump = source.ops[-1]
                for way in (at for at, each in enumerate(jump.successors) if each is block):
                    taken = self._value(jump.operands[0]) if jump.successors[1:] else build.constant(1, I1)
                    taken = build.arith("eq", taken, 0) if way else taken
                    total = build.arith("ori", total, build.select(self._reaches(source), taken, 0))
            self._reached[block] = total
        return self._reached[block]
