"""Give a program only a part of its tile: other programs do the other parts, or those are never stored."""

from dataclasses import replace

from egg_triton.driver.loops.anatomy import DOTS, CannotEditError
from egg_triton.driver.loops.building import I32, Builder, shaped
from egg_triton.driver.recipes.kernels import Kernel
from egg_triton.driver.recipes.tiles import Axis, Tiles
from egg_triton.ir.nodes import Op, Value, clone
from egg_triton.ir.recipes import Step
from egg_triton.ir.types import shape_of

_LEAST_SIDE = 16
"""Of a dot on tensor cores."""


def split(kernel: Kernel, step: Step) -> None:
    """A store that lacks the axis is done by every part."""
    kernel.require_no_overwrite()
    build = kernel.builder()
    part, program, programs = kernel.shared_out(build, step.count)
    kernel.renumber(0, build, program, programs)
    _narrow(kernel, step, part)


def trim(kernel: Kernel, step: Step) -> None:
    """The integer analysis must find every store's mask false in any part but the first."""
    others = replace(kernel, function=clone(kernel.function))
    build = others.builder()
    part = build.arith("minsi", build.arith("maxsi", others.parameter("part", I32), 1), step.count - 1)
    others.entry.ops[:0] = build.ops
    stores = _narrow(others, step, part)
    false = {mask for masks, *_ in others.derived("integers", "never") for mask in masks}
    if any(false.isdisjoint(store.operands[2:]) for store in stores):
        raise CannotEditError("it may store the rest of its tile")
    build = kernel.builder()
    part = build.constant(0, I32)
    kernel.entry.ops[:0] = build.ops
    _narrow(kernel, step, part)


def _narrow(kernel: Kernel, step: Step, part: Value) -> list[Op]:
    """Returns the stores that have the axis."""
    parts = _Parts(kernel, step.count, part)
    axes = {store: axis for store, axis in parts.axes_of_stores(step.along or 0).items() if axis is not None}
    for store, axis in axes.items():
        parts.retile(store, axis)
    parts.finish()
    kernel.remove_unused()
    return list(axes)


class _Parts(Tiles):
    def __init__(self, kernel: Kernel, count: int, part: Value) -> None:
        super().__init__(kernel, count)
        self._part = part

    def whole(self, value: Value, user: Op) -> Value:
        return value

    def size(self, extent: int) -> int:
        if extent < 2 * self.count:
            raise CannotEditError(f"an axis of {extent} is too short to split")
        return extent // self.count

    def source(self, build: Builder, op: Op, axis: Axis, size: int) -> list[Value] | None:
        if op.name in DOTS and size < _LEAST_SIDE:
            raise CannotEditError(f"a dot would have a side of under {_LEAST_SIDE}")
        if op.name == "tt.splat":
            return self.copy(build, op, op.operands, axis, size).results
        if op.name != "tt.make_range":
            return None
        start = op.integer("start")
        first = build.pure(op.name, shaped((size,), I32), fields=[start, start + size])
        return [build.arith("addi", build.filled(build.arith("muli", self._part, size), (size,)), first)]

    def operand(self, op: Op, value: Value, axis: int, size: int) -> Value:
        extent = shape_of(value.type)[axis]
        return value if extent == 1 else self.get(value, axis, self.size(extent))
