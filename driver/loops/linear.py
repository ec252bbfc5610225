"""Integer tensors as a scalar plus constant slopes, from which their extremes and their next trips follow."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from operator import and_, floordiv, mod, rshift
from typing import Any

import numpy as np

from egg_triton.driver.loops.anatomy import is_integer, pure_spec
from egg_triton.driver.loops.building import Ahead, Builder, Preheader, shaped
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import SPREADING
from egg_triton.ir.types import bits_of, element_of, shape_of

_STEPPING = {
    "arith.divui": floordiv, "arith.divsi": floordiv, "arith.remui": mod, "arith.remsi": mod,
    "arith.shrui": rshift, "arith.shrsi": rshift, "arith.andi": and_,
}  # fmt: skip


@dataclass(frozen=True)
class Linear:
    """On trip t, element i is `base + per_trip * t + sum(per_index * i)`, wrapped to the type."""

    base: Value
    per_trip: int = 0
    per_index: tuple[Any, ...] = ()
    """`Stepped` may give an array for a slope: how far each element lies from the one before it."""


class Linearizer:
    def __init__(self, before: Ahead) -> None:
        self.before, self.build = before, before.build
        self.form = cache(self._form)

    def _form(self, value: Value) -> Linear | None:
        loop, shape = self.before.loop if isinstance(self.before, Preheader) else None, shape_of(value.type)
        if not is_integer(value) or bits_of(value.type) == 1:
            return None
        if (known := self.known(value)) is not None:
            return Linear(self.build.constant(known, element_of(value.type)), 0, (0,) * len(shape))
        if loop and value is loop.counter:
            return Linear(loop.lower, loop.step)
        if loop and value in loop.initial:
            start, stride = self.form(loop.initial[value]), loop.stride(value)
            if not start or not stride or (step := self.known(stride.amount)) is None:
                return None
            return replace(start, per_trip=-step if stride.name == "arith.subi" else step)
        op = self.build.definitions.get(value)
        if not shape and not (loop and value in loop.varying):
            return Linear(self.before.first(value))
        # A hint may tell Triton more than the form does, but not of a range.
        is_plain = op and pure_spec(op) and (not op.attributes or op.name == "tt.make_range")
        return self._of_op(op, shape) if op and is_plain else None

    def _of_op(self, op: Op, shape: tuple[int, ...]) -> Linear | None:
        build = self.build
        if op.name == "tt.make_range":
            return Linear(build.constant(op.integer("start"), element_of(op.result.type)), 0, (1,))
        if op.name not in (*SPREADING, "arith.addi", "arith.subi", "arith.muli", "arith.extsi"):
            return None
        forms = [form for operand in op.operands if (form := self.form(operand))]
        if len(forms) < len(op.operands):
            return None
        x, y = forms[0], forms[-1]
        if op.name in SPREADING:
            return self.spread(op, x)
        match op.name:
            case "arith.extsi":
                base, (least, most) = build.known(x.base), reach(x, shape)
                limit = 1 << bits_of(x.base.type) - 1
                if x.per_trip or base is None or not -limit <= base + least <= base + most < limit:
                    return None
                return replace(x, base=build.constant(base, element_of(op.result.type)))
            case "arith.muli":
                for form, other in ((x, op.operands[1]), (y, op.operands[0])):
                    if (factor := self.known(other)) is not None:
                        slopes = tuple(slope * factor for slope in form.per_index)
                        return Linear(build.arith("muli", form.base, factor), form.per_trip * factor, slopes)
                return None
        return self.summed(op.name.removeprefix("arith."), x, y)

    def known(self, value: Value) -> int | None:
        return self.build.known(value)

    @staticmethod
    def spread(op: Op, x: Linear) -> Linear:
        if op.name == "tt.splat":
            return replace(x, per_index=(0,) * len(shape_of(op.result.type)))
        if op.name == "tt.expand_dims":
            axis = op.integer("axis")
            return replace(x, per_index=(*x.per_index[:axis], 0, *x.per_index[axis:]))
        extents = zip(x.per_index, shape_of(op.operands[0].type), strict=True)
        return replace(x, per_index=tuple(slope if extent > 1 else 0 for slope, extent in extents))

    def summed(self, name: str, x: Linear, y: Linear) -> Linear:
        sign = 1 if name == "addi" else -1
        return Linear(
            self.build.arith(name, x.base, y.base),
            x.per_trip + sign * y.per_trip,
            tuple(a + sign * b for a, b in zip(x.per_index, y.per_index, strict=True)),
        )

    def bound(self, value: Value, *, upper: bool) -> Value:
        """A scalar that no element passes on the first trip, as signed numbers."""
        build, form = self.build, self.form(value)
        if not form and (op := build.definitions.get(value)) and op.name in (*SPREADING, "arith.extsi"):
            return build.resized(self.bound(op.operands[0], upper=upper), value.type, signed=True)
        least, most = reach(form, shape_of(value.type)) if form else (0, 0)
        largest = (1 << bits_of(value.type) - 1) - 1
        if not form or most - least > largest:
            return extreme(build, self.before.first(value), upper=upper)
        lowest = build.arith("addi", form.base, least)
        if most == least:
            return lowest
        fits = build.arith("sle", lowest, largest - (most - least))
        if upper:
            return build.select(fits, build.arith("addi", lowest, most - least), largest)
        return build.select(fits, lowest, -largest - 1)


class Stepped(Linearizer):
    """It also knows a range's quotients and remainders, which joined trips add up to a line again."""

    def _of_op(self, op: Op, shape: tuple[int, ...]) -> Linear | None:
        if op.name not in _STEPPING or len(shape) != 1 or not (x := self.form(op.operands[0])):
            return super()._of_op(op, shape)
        first, amount = self.build.known(x.base), self.build.known(op.operands[1])
        if first is None or x.per_trip or not amount or amount < 0:
            return None
        line = first + np.cumsum([0, *np.broadcast_to(x.per_index[0], shape[0] - 1)], dtype=object)
        if not 0 <= min(line) <= max(line) < 1 << bits_of(op.result.type) - 1:
            return None
        line = _STEPPING[op.name](line, amount)
        return Linear(self.build.constant(line[0], x.base.type), 0, (np.diff(line),))


def reach(form: Linear, shape: tuple[int, ...]) -> tuple[int, int]:
    """How far below and above the base the elements lie."""
    spans = [
        [0, *accumulate(slope)] if np.ndim(slope) else [0, slope * (extent - 1)]
        for slope, extent in zip(form.per_index, shape, strict=True)
    ]
    return sum(map(min, spans)), sum(map(max, spans))


def extreme(build: Builder, value: Value, *, upper: bool) -> Value:
    """The largest or the smallest element, found at run time."""
    return combined(build, value, "arith.maxsi" if upper else "arith.minsi")


def combined(build: Builder, value: Value, combiner: str) -> Value:
    """All of its elements, by an op to which repeats make no difference."""
    while (op := build.definitions.get(value)) and op.name in SPREADING:
        value = op.operands[0]
    while shape := shape_of(value.type):
        value = build.pure(
            "tt.reduce", shaped(shape[:-1], value.type), value, fields=[len(shape) - 1, combiner]
        )
    return value
