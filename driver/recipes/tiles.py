"""Compute a kernel's stores on longer or shorter tiles, along the axes that Datalog has found parallel.

Each op that a store needs gets a copy of the new shape beside it. Where it is needed whole, as a dot's rhs is
when its rows change, it serves as it is.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable

from egg_triton.driver.loops.anatomy import CannotEditError, definitions_in, pure_spec
from egg_triton.driver.loops.building import MOST_ELEMENTS, Builder, Shape, shaped
from egg_triton.driver.recipes.kernels import Kernel
from egg_triton.frontends.promises import HINTS
from egg_triton.ir.liveness import FOR, IF, Slot, slots
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.types import shape_of, size_of

type Axis = int | None
"""One of a value's own, or None for a new one before them."""


class Tiles:
    """What merging and splitting share."""

    def __init__(self, kernel: Kernel, count: int) -> None:
        self.kernel, self.count, self.definitions = kernel, count, definitions_in(kernel.function)
        self.stores = [op for op in kernel.function.walk() if op.name == "tt.store"]
        self._parallel: dict[tuple[Value, int], dict[int, int]] = defaultdict(dict)
        for values, axis, operand, operands_axis, *_ in kernel.derived("parallel", "parallel-with"):
            for value in values:
                self._parallel[value, axis][operand] = operands_axis
        has_reshape = any(op.name == "tt.reshape" for op in kernel.function.walk())
        self._periodic = kernel.derived("parallel", "periodic") if has_reshape else []
        structures = [op for op in kernel.function.walk() if op.name in (FOR, IF)]
        self._slots = {value: (op, slot) for op in structures for slot in slots(op) for value in slot.defines}
        self._made: dict[tuple[Value, Axis, int], Value] = {}
        self._beside: dict[Value | Op, list[Op]] = defaultdict(list)
        self._unfed: list[tuple[list[Value], int, Value, Axis, int]] = []

    def whole(self, value: Value, user: Op) -> Value:
        raise NotImplementedError

    def size(self, extent: int) -> int:
        """What becomes of an axis of this length."""
        raise NotImplementedError

    def source(self, build: Builder, op: Op, axis: Axis, size: int) -> list[Value] | None:
        """The results of an op that needs more than a copy, such as a range."""
        raise NotImplementedError

    def operand(self, op: Op, value: Value, axis: int, size: int) -> Value:
        """For an op whose result has `size` elements along its own axis."""
        raise NotImplementedError

    def axes_of_stores(self, along: int) -> dict[Op, Axis]:
        """`along` is an axis of the largest. Any choice is right, but one of its length shares work."""
        shapes = {op: shape_of(op.operands[0].type) for op in self.stores}
        largest = max((op.operands[0].type for op in self.stores), key=size_of, default=None)
        if not largest or (shape_of(largest)[along : along + 1] or (1,))[0] == 1:
            raise CannotEditError(f"it stores no tile that has an axis {along}")
        extent = shape_of(largest)[along]
        return {
            op: along
            if shape[along : along + 1] == (extent,)
            else shape.index(extent)
            if extent in shape
            else None
            for op, shape in shapes.items()
        }

    def retile(self, store: Op, axis: Axis) -> None:
        size = self.size(1 if axis is None else shape_of(store.operands[0].type)[axis])
        store.operands = [self.get(value, axis, size) for value in store.operands]

    def get(self, value: Value, axis: Axis, size: int) -> Value:
        """The value with `size` elements along the axis."""
        if (value, axis, size) not in self._made:
            if math.prod(resized(value, axis, size)) > MOST_ELEMENTS:
                raise CannotEditError("a tensor would be larger than Triton allows")
            if value in self._slots:
                self._add_slot(*self._slots[value], axis, size)
            elif op := self.definitions.get(value):
                results = self.beside(op.result, lambda build: self._results(build, op, axis, size))
                self._made.update(
                    ((old, axis, size), new) for old, new in zip(op.results, results, strict=True)
                )
            else:
                raise CannotEditError("a tile is passed through a while loop or a jump")
        return self._made[value, axis, size]

    def beside[T](self, place: Value | Op, make: Callable[[Builder], T]) -> T:
        """What `make` builds goes right after a value is defined, or right before an op."""
        op = place if isinstance(place, Op) else self.definitions.get(place)
        made = make(build := Builder(self.definitions, (op or self.kernel.function).location))
        self._beside[place] += build.ops
        return made

    def finish(self) -> None:
        while self._unfed:
            operands, at, value, axis, size = self._unfed.pop()
            operands[at] = self.get(value, axis, size)
        for block in [block for op in self.kernel.function.walk() for block in op.blocks()]:
            self._fill(block)

    def _fill(self, block: Block) -> None:
        ops, block.ops = block.ops, [new for value in block.arguments for new in self._beside[value]]
        for op in ops:
            block.ops += [
                *self._beside[op],
                op,
                *(new for value in op.results for new in self._beside[value]),
            ]

    def _add_slot(self, op: Op, slot: Slot, axis: Axis, size: int) -> None:
        """What feeds it comes last, since a loop's next value depends on it."""
        new = [Value(shaped(resized(value, axis, size), value.type)) for value in slot.defines]
        self._made.update(((old, axis, size), own) for old, own in zip(slot.defines, new, strict=True))
        op.results.append(new[0])
        op.regions[0][0].arguments += new[1:]
        fed = [*[op.operands] * (op.name == FOR), *(block.ops[-1].operands for block in op.blocks())]
        for operands, value in zip(fed, slot.needs, strict=True):
            self._unfed.append((operands, len(operands), value, axis, size))
            operands.append(value)

    def _results(self, build: Builder, op: Op, axis: Axis, size: int) -> list[Value]:
        shape = resized(op.result, axis, size)
        if op.name == "arith.constant" and pure_spec(op):
            constant = build.copy(op, [], shape)
            constant.attributes.clear()
            return constant.results
        if results := self.source(build, op, axis, size):
            return results
        if op.name == "tt.reshape" and axis is not None and (op.result, axis) not in self._parallel:
            return [self._repeated(build, op, shape)]
        if (
            axis is None
            or not (axes := self._parallel.get((op.result, axis)))
            or op.integer("packed_element") > 1
        ):
            raise CannotEditError(f"that axis is not parallel through its {op.name}")
        places = [at for at, some in enumerate(op.segments()) if some] or range(len(op.operands))
        operands = [
            self.operand(op, value, axes[at], size)
            if at in axes and shape_of(value.type)
            else self.whole(value, op)
            for at, value in zip(places, op.operands, strict=True)
        ]
        return self.copy(build, op, operands, axis, size).results

    def _repeated(self, build: Builder, op: Op, shape: Shape) -> Value:
        source = self.definitions.get(op.operands[0])
        for values, rows, period, *_ in self._periodic:
            if source and op.result in values and source.operands[0] in rows and shape[-1] >= period:
                row = self.whole(source.operands[0], op)
                return build.reshaped(build.filled(row, (math.prod(shape) // period, period)), shape)
        raise CannotEditError(f"that axis is not parallel through its {op.name}")

    def copy(self, build: Builder, op: Op, operands: list[Value], axis: Axis, size: int) -> Op:
        copy = build.copy(op, operands, resized(op.result, axis, size))
        copy.attributes = _hints(op, axis, size)
        return copy


def resized(value: Value, axis: Axis, size: int) -> Shape:
    shape = shape_of(value.type)
    return (size, *shape) if axis is None else (*shape[:axis], size, *shape[axis + 1 :])


def _hints(op: Op, axis: Axis, size: int) -> dict[str, str]:
    """Those that still hold. A tensor's divisor speaks of its runs, so it needs their length beside it."""
    shape, kept = shape_of(op.result.type), {}
    keys = {"tt.divisibility"} if not shape else HINTS if "tt.contiguity" in op.attributes else set()
    for key in sorted(keys & op.attributes.keys()):
        entries = [int(each) for each in re.findall(r"\d+", op.attributes[key].partition(" : ")[0])]
        entries *= max(len(shape), 1) // len(entries)
        if axis is not None:
            entries[axis] = math.gcd(entries[axis], shape[axis], size)
        elif shape:
            entries.insert(0, 1)
        kept[key] = f"dense<{entries}> : tensor<{len(entries)}xi32>"
    return kept
