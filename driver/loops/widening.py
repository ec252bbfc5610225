"""Join several trips into one: compute each dot's operands for all of them, side by side along K.

    acc = dot(a0, b0, acc)
    acc = dot(a1, b1, acc)      becomes      acc = dot([a0 a1], [b0; b1], acc)

The wide operands are built from the leaves up, so that a load becomes one wide load, whose addresses Triton
can still see through.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cache

from egg_triton.driver.loops.anatomy import (
    DOTS,
    CannotEditError,
    Loop,
    Stride,
    is_plain_load,
    is_zeros,
    pure_spec,
)
from egg_triton.driver.loops.building import I32, I64, MOST_ELEMENTS, Builder, Shape, shaped
from egg_triton.driver.loops.linear import Linear, Linearizer
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.translation import write_array
from egg_triton.ir.types import bits_of, shape_of

_K_FROM_THE_END = (1, 2, 0, 1, 1)
"""Where K is in a dot's operands: a, b, the accumulator (which has none), and the two scales."""


@dataclass(frozen=True)
class Spread:
    """Where the trips lie in a wide value. Each has an equal run of the axis, and one element fills a run."""

    axis: int
    size: int
    is_new: bool = False
    """Whether the axis is put in, as opposed to lengthened."""
    is_address: bool = False
    """Whether it leads to a load's operands, where a reshape would hide the alignment from Triton."""

    def shape(self, narrow: Shape) -> Shape:
        return (*narrow[: self.axis], self.size, *narrow[self.axis + (not self.is_new) :])

    def extent(self, narrow: Shape) -> int:
        """How many elements one trip has along the axis."""
        return 1 if self.is_new else narrow[self.axis]


class Widener:
    """Builds a joined loop's body, which stands for `factor` trips of the original from `trip` on."""

    def __init__(
        self, loop: Loop, linear: Linearizer, factor: int, start: Value, trip: Value, body: Builder
    ) -> None:
        self.linear, self.loop, self.before = linear, loop, linear.build
        self.factor, self.start, self.trip, self.body = factor, start, trip, body
        self.decided: dict[Value, bool] = {}
        self.pointers: list[tuple[Value, Value, Value]] = []
        """The wide pointers to carry: each one's first value, its argument and its next value."""
        self.wide = cache(self._wide)
        self._loaded = cache(self._depends_on_a_load)

    def summed(self, carried: Value, argument: Value) -> Value:
        """The next value of an accumulator, to which each trip only adds products."""
        total = self._onto(self.loop.next[carried], carried, argument)
        if not total:
            raise CannotEditError("the loop carries a value that is neither a sum of dots nor a stride")
        return total

    def _onto(self, value: Value, start: Value, instead: Value) -> Value | None:
        """`value` is `start` plus products: this is `instead` plus the products of all the trips."""
        op = self.loop.definitions.get(value) if value in self.loop.inside else None
        if value is start or not op:
            return instead if value is start else None
        if op.name in DOTS and (total := self._onto(op.operands[2], start, instead)):
            pairs = zip(op.operands, _K_FROM_THE_END, strict=False)
            return self.body.copy(op, [self._along_k(x, back) if back else total for x, back in pairs]).result
        for rest, product in (op.operands, op.operands[::-1]) if op.name == "arith.addf" else ():
            dot = self.loop.definitions.get(product)
            if dot and dot.name in DOTS and is_zeros(dot.operands[2], self.loop.definitions):
                zeros = self.linear.before.first(dot.operands[2])
                total, products = (
                    self._onto(rest, start, instead),
                    self._onto(product, dot.operands[2], zeros),
                )
                if total and products:
                    return self.body.copy(op, [total, products]).result
        return None

    def _along_k(self, operand: Value, back: int) -> Value:
        shape = shape_of(operand.type)
        return self.wide(operand, Spread(len(shape) - back, shape[-back] * self.factor))

    def _wide(self, value: Value, spread: Spread) -> Value:
        narrow, varies = shape_of(value.type), value in self.loop.varying
        shape, build = spread.shape(narrow), self.body if varies else self.before
        if math.prod(shape) > MOST_ELEMENTS:
            raise CannotEditError("a joined tensor would be larger than Triton allows")
        if (known := self.decided.get(value, build.known(value))) is not None:
            return self.before.constant(int(known), shaped(shape, value.type))
        if not varies and spread.extent(narrow) == 1:
            first = self.linear.before.first(value)
            return build.filled(
                build.expanded(first, spread.axis) if spread.is_new and narrow else first, shape
            )
        if (form := self.linear.form(value)) and (line := self._line(form, narrow, spread, build)):
            return build.laid(line, spread.axis, shape)
        if value in self.loop.initial:
            return self._strided(value, spread)
        op = self.loop.definitions.get(value)
        if op and (wide := self._of_op(op, spread, shape, build)):
            return wide[op.results.index(value)]
        if varies:
            raise CannotEditError(f"the trips of {op.name if op else 'an argument'} cannot be joined")
        return self._repeated(self.linear.before.first(value), spread.axis, spread.axis, shape, build)

    def _of_op(self, op: Op, spread: Spread, shape: Shape, build: Builder) -> list[Value] | None:
        if is_plain_load(op) and op.result in self.loop.inside:
            if not spread.is_address:
                return [self.wide(op.result, replace(spread, is_address=True))]
            return self._elementwise(op, spread, shape, build)
        if not (spec := pure_spec(op)):
            return None
        if op.name == "arith.constant":
            return build.copy(op, [], shape).results
        is_packed = op.integer("packed_element", 1) > 1 and spread.extent(shape_of(op.result.type)) == 1
        if is_packed or not op.operands:
            return None
        is_beside_the_pair = spread.axis < len(shape) - 1
        if spec.elementwise or op.name == "tt.split" or (op.name == "tt.join" and is_beside_the_pair):
            return self._elementwise(op, spread, shape, build)
        wide = self._rearranged(op, spread, shape, build)
        return [wide] if wide else None

    def _elementwise(self, op: Op, spread: Spread, shape: Shape, build: Builder) -> list[Value]:
        narrow, operands = shape_of(op.result.type), []
        for operand in op.operands:
            if shape_of(operand.type) or not narrow:
                operands.append(self.wide(operand, spread))
            else:
                operands.append(self._splat(operand, spread, shape, build))
        wide = build.copy(op, operands, shape)
        wide.attributes = dict(_hints(op, spread))
        return wide.results

    def _splat(self, scalar: Value, spread: Spread, shape: Shape, build: Builder) -> Value:
        if scalar not in self.loop.varying:
            return build.filled(self.linear.before.first(scalar), shape)
        return build.laid(self.wide(scalar, replace(spread, axis=0, is_new=True)), spread.axis, shape)

    def _rearranged(self, op: Op, spread: Spread, shape: Shape, build: Builder) -> Value | None:
        x, axis = op.operands[0], spread.axis
        source, extent = shape_of(x.type), spread.extent(shape_of(op.result.type))
        match op.name:
            case "tt.splat":
                return self._splat(x, spread, shape, build)
            case "tt.expand_dims":
                added = op.integer("axis")
                if axis == added and not spread.is_new:
                    return self.wide(x, replace(spread, is_new=True))
                inner = self.wide(x, replace(spread, axis=axis - (axis > added)))
                return build.expanded(inner, added + (spread.is_new and axis <= added))
            case "tt.broadcast" if (
                extent > spread.extent(source) and not spread.is_address and self._loaded(x)
            ):
                # Load one row for each trip, and repeat it in registers.
                rows = self.wide(x, replace(spread, size=self.factor))
                return self._repeated(rows, axis, axis + 1, shape, build)
            case "tt.broadcast":
                return build.filled(self.wide(x, spread), shape)
            case "tt.trans":
                order = list(op.integers("order"))
                inner = self.wide(x, replace(spread, axis=0 if spread.is_new else order[axis]))
                if spread.is_new:
                    order = [each + 1 for each in order]
                    order.insert(axis, 0)
                wide = build.copy(op, [inner], shape)
                wide.properties["order"] = write_array(order)
                return wide.result
            case "tt.reshape":
                # The trips keep their place in row-major order, if an axis of the source begins there.
                starts = [
                    at for at in range(len(source) + 1) if math.prod(source[:at]) == math.prod(shape[:axis])
                ]
                if starts and extent > 1:
                    inside = replace(spread, axis=starts[-1], size=source[starts[-1]] * self.factor)
                elif starts:
                    inside = replace(spread, axis=starts[0], is_new=len(starts) == 1)
                return build.reshaped(self.wide(x, inside), shape) if starts else None
        return None

    def _line(self, form: Linear, narrow: Shape, spread: Spread, build: Builder) -> Value | None:
        """A linear value's elements along the axis, if it is the same along all others."""
        slopes = [slope * (extent > 1) for slope, extent in zip(form.per_index, narrow, strict=True)]
        slope = 0 if spread.is_new else slopes.pop(spread.axis)
        if any(slopes) or (form.per_trip and build is self.before):
            return None
        before, run = self.before, spread.size // self.factor
        index = before.resized(before.range(spread.size), form.base.type, signed=True)
        if form.per_trip == slope * run:
            offsets = before.arith("muli", index, slope)
        else:
            trips, within = (
                before.resized(
                    before.arith(name, before.range(spread.size), run), form.base.type, signed=True
                )
                for name in ("divui", "remui")
            )
            offsets = before.arith(
                "addi", before.arith("muli", trips, form.per_trip), before.arith("muli", within, slope)
            )
        base = form.base
        if form.per_trip:
            base = build.arith(
                "addi", base, build.arith("muli", build.resized(self.trip, base.type), form.per_trip)
            )
        return build.arith("addi", build.filled(base, (spread.size,)), offsets)

    def _strided(self, carried: Value, spread: Spread) -> Value:
        """A carried value to which each trip adds the same."""
        if not (narrow := self.loop.stride(carried)):
            raise CannotEditError("a dot's operand depends on a sum that the loop carries")
        before, first = self.before, self.wide(self.loop.initial[carried], spread)
        shape, stride = shape_of(first.type), replace(narrow, amount=self.wide(narrow.amount, spread))
        trips = before.arith("divui", before.range(spread.size), spread.size // self.factor)
        first = advanced(before, first, stride, before.laid(trips, spread.axis, shape), self.factor)
        argument = Value(first.type)
        following = advanced(self.body, argument, stride, before.constant(self.factor, I32))
        self.pointers.append((advanced(before, first, stride, self.start), argument, following))
        return argument

    def _repeated(self, value: Value, axis: int, at: int, shape: Shape, build: Builder) -> Value:
        """Lengthen an axis with copies: of all of it if `at` is that axis, or of each element if the next."""
        own = shape_of(value.type)
        parted = [*shape[:axis], own[axis], *shape[axis + 1 :]]
        parted.insert(at, shape[axis] // own[axis])
        return build.reshaped(build.filled(build.expanded(value, at), tuple(parted)), shape)

    def _depends_on_a_load(self, value: Value) -> bool:
        op = self.loop.definitions.get(value) if value in self.loop.varying else None
        return op is not None and (op.name == "tt.load" or any(map(self._loaded, op.operands)))


def advanced(build: Builder, value: Value, stride: Stride, trips: Value, most: int | None = None) -> Value:
    """An integer or a pointer after that many trips, of which there are at `most` so many."""
    if (count := build.known(trips)) == 0:
        return value
    amount, most = stride.amount, count if count and count > 0 else most
    known = build.known(amount)
    fits = known is not None and most is not None and not abs(known * most) >> bits_of(amount.type) - 1
    if stride.name == "tt.addptr" and not fits:
        # A pointer takes each trip's stride by itself, so the sum of several must not wrap.
        amount = build.resized(amount, I64, signed=True)
    times = build.filled(build.resized(trips, amount.type), shape_of(amount.type))
    return build.pure(stride.name, value.type, value, build.arith("muli", times, amount))


def _hints(op: Op, spread: Spread) -> list[tuple[str, str]]:
    """The op's hints that still hold. A run of contiguous or equal values ends with its trip."""
    narrow, kept = shape_of(op.result.type), []
    for key, text in op.attributes.items():
        listed = re.fullmatch(r"dense<\[?([\d, ]+)\]?> : tensor<\d+xi32>", text)
        entries = [int(entry) for entry in listed[1].split(",")] if listed else []
        if not narrow and len(entries) == 1 and key == "tt.divisibility":
            kept.append((key, text))
        elif entries and spread.extent(narrow) > 1:
            entries *= len(narrow) // len(entries)
            if key != "tt.divisibility":
                entries[spread.axis] = math.gcd(entries[spread.axis], narrow[spread.axis])
            kept.append((key, f"dense<{entries}> : tensor<{len(entries)}xi32>"))
    return kept
