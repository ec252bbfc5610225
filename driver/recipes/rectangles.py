"""Show, by scalars that a program computes for itself, that a tile of pointers is a rectangle of a matrix.

A parameter is viewed as rows of a fixed width. A tile's offsets from it are taken apart into a first element
and slopes. Whatever that rests on is tested at run time: that no narrow sum wraps, and that an index such as
`rows % M` grows as the library `slopes` has guessed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from egg_triton.driver.loops.anatomy import CannotEditError, is_integer, pure_spec
from egg_triton.driver.loops.building import I32, I64, Ahead, Builder, Preheader
from egg_triton.driver.loops.linear import Linear, Linearizer, Stepped, combined, reach
from egg_triton.driver.loops.windows import Comparison
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import SPREADING
from egg_triton.ir.recipes import MOST_ROWS
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import Pointer, Type, bits_of, element_of, shape_of

type Slopes = Mapping[tuple[Value, int], int]

_ALIGNED_BITS, _LEAST_ROW_BITS, _LEAST_ROWS = 128, 256, 16
_CASTS = ("arith.extsi", "arith.extui", "arith.trunci")
_ORDERS = {"slt": (0, True), "sle": (0, False), "sgt": (1, True), "sge": (1, False)}
"""Which operand is the smaller, and whether strictly."""


@dataclass(frozen=True)
class View:
    parameter: Value
    width: int
    block: tuple[int, ...]
    element: Type


class Rectangle(Linearizer):
    """The tile of one load or store. It raises `CannotEditError` if that cannot be one."""

    def __init__(self, access: Op, before: Ahead, slopes: Slopes, trips: Value) -> None:
        """`trips` has 64 bits, and is under 2³¹."""
        super().__init__(before)
        self._slopes, self._trips, self._exact = slopes, trips, Stepped(before)
        self._loop = before.loop if isinstance(before, Preheader) else None
        self._tests: list[Value] = []
        self.comparisons: list[Comparison] = []
        """Those of its mask that change from trip to trip."""
        pointers, is_load = access.operands[0], access.name == "tt.load"
        for mask in access.operands[2 - is_load :][:1]:
            self._require(mask)
        parameter, form = self._address(pointers)
        shape, element = shape_of(pointers.type), element_of((access.results or access.operands[1:])[0].type)
        if any(np.ptp(each) for each in form.per_index):
            raise CannotEditError("its indices do not grow evenly")
        steps = [int(np.max(each)) for each in form.per_index]
        self.is_transposed = steps[-1] != 1
        order = -1 if self.is_transposed else 1
        (width, unit), (height, length), bits = steps[::order], shape[::order], bits_of(element)
        self._rows, self._columns = divmod(form.per_trip, width or 1)
        is_aligned = not (width * bits % _ALIGNED_BITS or self._columns * bits % _ALIGNED_BITS)
        if unit != 1 or not (length <= width <= MOST_ROWS and 0 <= self._rows <= MOST_ROWS and is_aligned):
            raise CannotEditError("its rows are not consecutive and aligned")
        if height < _LEAST_ROWS or length * bits < _LEAST_ROW_BITS or bits < 8:
            raise CannotEditError("its tile is too small")
        self.view = View(parameter, width, (height, length), element)
        self._row, self._column = (self.build.arith(name, form.base, width) for name in ("divui", "remui"))

    def whole_trips(self) -> Value:
        """How many of the first trips have this rectangle, if its `comparisons` hold."""
        build, (height, length), count = self.build, self.view.block, self._trips
        room = build.arith("subi", build.constant(self.view.width - length, I64), self._column)
        skew = build.arith("remui", self._column, _ALIGNED_BITS // bits_of(self.view.element))
        last = build.arith("addi", self._row, build.arith("muli", count, self._rows))
        tests = [build.arith("ult", each, MOST_ROWS - height) for each in (self._row, last)]
        tests += [build.arith("eq", skew, 0), build.arith("sle", build.constant(0, I64), room)]
        if self._columns:
            count = build.arith("addi", build.arith("divui", room, self._columns), 1)
        # An address may be undefined where its mask is off, and the masks' tests come first.
        return reduce(lambda n, test: build.select(test, n, 0), reversed([*self._tests, *tests]), count)

    def corner(self, build: Builder, trip: Value) -> list[Value]:
        starts = (self.build.resized(each, I32) for each in (self._row, self._column))
        moves = (build.arith("muli", trip, each) for each in (self._rows, self._columns))
        return [*map(partial(build.arith, "addi"), starts, moves)]

    def _varies(self, value: Value) -> bool:
        return bool(self._loop and value in self._loop.varying)

    def _require(self, mask: Value) -> None:
        build, op = self.build, self.build.definitions.get(mask)
        term = read_op(op) if op and op.name == "arith.cmpi" else None
        if op and op.name in (*SPREADING, "arith.andi"):
            for each in op.operands:
                self._require(each)
        elif op and term and (order := _ORDERS.get(str(term[2][0]))):
            self._require_order(op.operands[order[0]], op.operands[1 - order[0]], is_strict=order[1])
        elif self._varies(mask):
            raise CannotEditError("its mask is no rectangle")
        else:
            self._tests.append(combined(build, self.before.first(mask), "arith.andi"))

    def _require_order(self, low: Value, high: Value, *, is_strict: bool) -> None:
        growths = [self._needed(each).per_trip if self._varies(each) else 0 for each in (low, high)]
        if not any(growths):
            bounds = self._exact.bound(low, upper=True), self._exact.bound(high, upper=False)
            self._tests.append(self.build.arith("slt" if is_strict else "sle", *bounds))
        elif growths[0] <= growths[1] or sum(map(abs, growths)) >> min(bits_of(low.type), 32) - 1:
            raise CannotEditError("its mask does not close as the loop goes on")
        else:
            self.comparisons.append(Comparison(low, high, is_strict, growths[0], growths[1], {}))

    def _needed(self, value: Value) -> Linear:
        if not (form := self.form(value)):
            raise CannotEditError("its indices do not grow evenly")
        return form

    def _address(self, pointers: Value) -> tuple[Value, Linear]:
        """The parameter that they come from, and their offsets from it, in 64 bits."""
        op, loop, shape = self.build.definitions.get(pointers), self._loop, shape_of(pointers.type)
        if loop and pointers in loop.initial and (stride := loop.stride(pointers)):
            parameter, form = self._address(loop.initial[pointers])
            if (step := self.known(stride.amount)) is not None:
                return parameter, replace(form, per_trip=step)
        elif op and op.name in SPREADING:
            parameter, form = self._address(op.operands[0])
            return parameter, self.spread(op, form)
        elif op and op.name == "tt.addptr":
            parameter, form = self._address(op.operands[0])
            return parameter, self.summed("addi", form, self._widened(op.operands[1], I64, is_signed=True))
        elif not op and not shape and isinstance(pointers.type, Pointer):
            return pointers, Linear(self.build.constant(0, I64))
        raise CannotEditError("its pointers do not move evenly from a parameter")

    def _widened(self, value: Value, element: Type, *, is_signed: bool) -> Linear:
        build, form, bits = self.build, self._needed(value), bits_of(value.type)
        (least, most), base = reach(form, shape_of(value.type)), build.resized(form.base, I64, signed=True)
        if not (least or most or form.per_trip):
            return replace(form, base=build.resized(form.base, element, signed=is_signed))
        if bits < bits_of(element):
            if (most - least + abs(form.per_trip)) >> bits - 1:
                raise CannotEditError("its offsets wrap around")
            moved = build.arith("muli", build.arith("subi", self._trips, 1), form.per_trip)
            ends = [base, build.arith("addi", base, moved)][:: -1 if form.per_trip < 0 else 1]
            lowest = build.constant(-(is_signed << bits - 1) - least, I64)
            self._tests.append(build.arith("sle", lowest, ends[0]))
            self._tests.append(build.arith("slt", ends[1], (1 << bits - 1) - most))
        return replace(form, base=build.resized(base, element))

    def _form(self, value: Value) -> Linear | None:
        op, shape = self.build.definitions.get(value), shape_of(value.type)
        if not is_integer(value) or bits_of(value.type) == 1:
            return None
        if not op or self.known(value) is not None or not (shape or self._varies(value)):
            return super()._form(value)
        if len(shape) == 1 and not self._varies(value) and (exact := self._exact.form(value)):
            return exact
        if op.name in _CASTS and bits_of(op.operands[0].type) > 1:
            if not self.form(op.operands[0]):
                return None
            return self._widened(op.operands[0], element_of(value.type), is_signed=op.name != "arith.extui")
        if len(shape) == 1 and not self._varies(value):
            return self._guessed(value)
        return self._of_op(op, shape) if pure_spec(op) else None

    def known(self, value: Value) -> int | None:
        return self._slopes.get((value, -1))

    def _guessed(self, line: Value) -> Linear | None:
        if (slope := self._slopes.get((line, 0))) is None or abs(slope) >> bits_of(line.type) - 1:
            return None
        build, own = self.build, self.before.first(line)
        steps = build.arith("muli", build.resized(build.range(shape_of(line.type)[0]), line.type), slope)
        first = self._first_of(own)
        wanted = build.arith("addi", build.filled(first, shape_of(line.type)), steps)
        self._tests.append(combined(build, build.arith("eq", own, wanted), "arith.andi"))
        return Linear(first, 0, (slope,))

    def _first_of(self, value: Value) -> Value:
        """Its first element, computed as a scalar."""
        build, op = self.build, self.build.definitions.get(value)
        if not shape_of(value.type):
            return value
        if (known := build.known(value)) is not None:
            return build.constant(known, element_of(value.type))
        if op and op.name == "tt.make_range":
            return build.constant(op.integer("start"), I32)
        if op and op.name in (*SPREADING, "tt.reshape", "tt.trans"):
            return self._first_of(op.operands[0])
        if not op or not op.name.startswith("arith.") or not op.operands:
            raise CannotEditError("its indices are loaded")
        copy = build.copy(op, [self._first_of(each) for each in op.operands], ())
        copy.attributes.clear()
        return copy.result
