"""Run a loop's trips in several loops, one after another."""

from dataclasses import replace

from egg_triton.driver.loops.anatomy import CannotEditError, Loop
from egg_triton.driver.loops.building import Builder, Preheader, substitute
from egg_triton.driver.loops.definedness import may_be_undefined
from egg_triton.driver.loops.widening import advanced
from egg_triton.extract.cost.loops import EXPECTED_TRIPS
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.types import Pointer, Tensor


class Parts:
    def __init__(self, loop: Loop) -> None:
        self.loop, self.build = loop, Builder(loop.definitions, loop.op.location)
        self.before = Preheader(loop, self.build)
        self.carried = list(loop.initial.values())
        """What the next loop in the sequence starts from."""

    def require_strides(self) -> None:
        if any(_is_pointer_tensor(value) and not self.loop.stride(value) for value in self.loop.initial):
            raise CannotEditError("the loop carries a tensor of pointers that has no fixed stride")

    def put_in_place(self) -> dict[Value, Value]:
        """Returns what now stands for each of the original's results."""
        loop, at = self.loop, self.loop.block.ops.index(self.loop.op)
        loop.block.ops[at : at + 1] = self.build.ops
        substitute(loop.ancestors[0], results := dict(zip(loop.op.results, self.carried, strict=True)))
        return results

    def counter_at(self, trip: Value, build: Builder) -> Value:
        return build.arith("addi", self.loop.lower, build.arith("muli", trip, self.loop.step))

    def spanning(self, op: Op, start: Value, end: Value, trips: Value) -> Op:
        """Bound a copy of the loop to the trips from start up to end.

        The counter may wrap after the last trip, so its value there is never an upper bound. The lower bound
        stays a plain sum, in which Triton sees the counter's alignment.
        """
        build, loop = self.build, self.loop
        lower, upper = self.counter_at(start, build), self.counter_at(end, build)
        if loop.step > 1:
            upper = (
                loop.upper
                if end is trips
                else build.select(build.arith("ult", end, trips), upper, loop.upper)
            )
            if build.known(start) != 0:
                upper = build.select(build.arith("ult", start, end), upper, lower)
        op.operands = [lower, upper, op.operands[2], *self.carried]
        return op

    def add_part(self, op: Op, start: Value, end: Value, trips: Value, expected: float) -> None:
        self.build.append(expecting(self.spanning(op, start, end, trips), expected))
        self.carried = list(op.results)

    def stride_to(self, trip: Value) -> None:
        """Work out the values that only stride, as they are on that trip.

        Handed from one loop to the next, a tensor of pointers would lose its layout in Triton, and spill.
        """
        for at, (value, first) in enumerate(self.loop.initial.items()):
            if stride := self.loop.stride(value):
                stride = replace(stride, amount=self.before.first(stride.amount))
                self.carried[at] = advanced(self.build, first, stride, trip)
                if may_be_undefined(stride.amount, self.loop):
                    self.carried[at] = self.build.select(
                        self.build.arith("eq", trip, 0), first, self.carried[at]
                    )


def expecting(loop: Op, trips: float) -> Op:
    loop.attributes[EXPECTED_TRIPS] = f"{trips:e} : f32"
    return loop


def sink_past(main: Op, block: Block, floating: set[Op]) -> None:
    """Move what only later ops use behind the main loop, so that it holds no registers meanwhile."""
    if main not in block.ops:
        return
    at = block.ops.index(main)
    needed: set[Value] = set()
    kept, sunk = [], []
    for op in reversed(block.ops[: at + 1]):
        if op in floating and op.operands and needed.isdisjoint(op.results):
            sunk.append(op)
        else:
            kept.append(op)
            needed.update(operand for inner in op.walk() for operand in inner.operands)
    block.ops[: at + 1] = [*reversed(kept), *reversed(sunk)]


def _is_pointer_tensor(value: Value) -> bool:
    return isinstance(value.type, Tensor) and isinstance(value.type.element, Pointer)
