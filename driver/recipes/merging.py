"""Merge several programs into one, which has their tiles side by side and loads once what they share."""

import math
from collections.abc import Callable
from functools import partial, reduce

from egg_triton.driver.loops.anatomy import ASSUME, DOTS, CannotEditError, is_plain_load, pure_spec
from egg_triton.driver.loops.building import I32, Builder, Shape, shaped, substitute
from egg_triton.driver.recipes.agreement import Rehearsal, deciding
from egg_triton.driver.recipes.kernels import PROGRAM_ID, Kernel
from egg_triton.driver.recipes.sharing import differing
from egg_triton.driver.recipes.tiles import Axis, Tiles, resized
from egg_triton.ir.liveness import BOUNDS, FOR, IF, WHILE
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.recipes import MERGE, Step
from egg_triton.ir.translation import write_array
from egg_triton.ir.types import I1, shape_of

type Test = Callable[[Builder, Value, Value], Value]
"""From each element's turn in the group and its program's id, to whether that program's work is done."""

_DECIDING = {
    FOR: BOUNDS, IF: 1, "cf.cond_br": 1, "scf.condition": 1, "tt.descriptor_store": None,
    "tt.descriptor_scatter": None,
}  # fmt: skip
"""The ops that run once for a whole group, each with how many of its operands must be the same in all."""
_LARGEST_SUM = 256 * 128
"""Half of a processor's registers. A larger one always spills, takes minutes to compile, and has faulted."""
_WITH_AN_AXIS = ("tt.expand_dims", "tt.reduce", "tt.scan", "tt.gather")
_WITH_ANY_RANK = ("tt.broadcast", "tt.reshape", "tt.join", "tt.split", "tt.trans", *_WITH_AN_AXIS)


def merge(kernel: Kernel, step: Step) -> None:
    """In a group that runs past the grid's end, the missing programs repeat the first, and store nothing."""
    build, size = kernel.builder(), kernel.grid[step.axis]
    programs = kernel.parameter(f"programs_{step.subject}", I32)
    programs = programs if size is None else build.constant(size, I32)
    own = build.pure(PROGRAM_ID, I32, fields=[step.axis])
    first = build.arith("muli", build.arith("divui", own, step.apart), step.apart * step.count)
    if step.apart > 1:
        first = build.arith("addi", first, build.arith("remui", own, step.apart))
    kernel.renumber(step.axis, build, first, programs)

    def is_inside(build: Builder, turns: Value, ids: Value) -> Value:
        return build.arith("ult", ids, build.filled(programs, shape_of(ids.type)))

    is_ragged = size is None or size % (step.apart * step.count)
    group = _Group(kernel, step, first, first, is_inside if is_ragged else None)
    group.retile_all()
    kernel.remove_unused()


def merge_if(kernel: Kernel, step: Step) -> list[Value]:
    """The grid stays. A group's first program takes over those that agree with it, and they end at once.

    Any other does only its own work, on the larger tile. Returns the values on which they must agree.
    """
    build = kernel.builder()
    own, programs = build.pure(PROGRAM_ID, I32, fields=[step.axis]), kernel.size(build, step.axis)
    turn = build.arith("remui", build.arith("divui", own, step.apart), step.count)
    first = build.arith("subi", own, build.arith("muli", turn, step.apart))
    # The kernel gets an id that only it uses, and what the test decides stands in until there is a test.
    program, takes = build.pure("arith.maxsi", I32, own, first), [Value(I1) for _ in range(step.count)]
    kernel.renumber(step.axis, build, program, programs)

    def is_taken(build: Builder, turns: Value, ids: Value) -> Value:
        shape = shape_of(ids.type)
        each = (
            build.arith("andi", build.arith("eq", turns, at), build.filled(x, shape))
            for at, x in enumerate(takes)
        )
        return reduce(partial(build.arith, "ori"), each)

    group = _Group(kernel, step, program, first, is_taken)
    group.retile_all()
    keys, test = group.keys, kernel.builder()
    ids = [test.arith("addi", first, at * step.apart) for at in range(step.count)]
    inside = [test.arith("ult", each, programs) for each in ids]
    fixed = {value: value for op in build.ops for value in op.results}
    others = (
        Rehearsal(kernel, test, fixed | {program: test.select(*pair, first)})
        for pair in zip(inside, ids, strict=True)
    )
    seen = [[other.seen(key) for key in keys] for other in others]
    is_first, ends, values = test.arith("eq", turn, 0), test.constant(0, I1), {}
    for at, theirs in enumerate(seen):
        agrees = reduce(
            partial(test.arith, "andi"), map(partial(test.arith, "eq"), theirs, seen[0]), inside[at]
        )
        is_own = test.arith("eq", turn, at)
        values[takes[at]] = test.arith("ori", is_own, test.arith("andi", is_first, agrees))
        ends = test.arith("ori", ends, test.arith("andi", is_own, agrees)) if at else ends
    substitute(kernel.function, values)
    head = len(build.ops)
    kernel.branch(
        kernel.entry, [*kernel.entry.ops[:head], *test.ops], ends, [Op("tt.return")], kernel.entry.ops[head:]
    )
    kernel.remove_unused()
    return keys


class _Group(Tiles):
    """Each program has an equal run of a merged axis. One element of its own may fill that run."""

    def __init__(
        self, kernel: Kernel, step: Step, program: Value, first: Value, is_live: Test | None
    ) -> None:
        """The kernel runs as `program`, in a group that begins with `first`."""
        super().__init__(kernel, step.count)
        self.differing = differing(kernel, step, program)
        self.keys: list[Value] = []
        """What a test at run time must find equal, since they do not share it for certain."""
        self._wholes: list[Value] = []
        self._step, self._program, self._first, self._is_live = step, program, first, is_live

    def retile_all(self) -> None:
        for op in self.kernel.function.walk():
            for value in op.operands[: _DECIDING[op.name]] if op.name in _DECIDING else ():
                self.whole(value, op)
            if op.name not in (FOR, IF, WHILE) and not self.differing.isdisjoint(_captured(op)):
                raise CannotEditError(f"the programs may combine in different ways in its {op.name}")
            for block in op.blocks():
                block.ops = [x for x in block.ops if x.name != ASSUME or x.operands[0] not in self.differing]
        self._agree()
        along = self._step.along
        axes = dict.fromkeys(self.stores) if along is None else self.axes_of_stores(along)
        for store, axis in axes.items():
            self.retile(store, axis)
        self.finish()
        self._agree()

    def whole(self, value: Value, user: Op) -> Value:
        if value in self.differing:
            if self._step.kind == MERGE:
                raise CannotEditError(f"the programs may not share an operand of its {user.name}")
            self._wholes.append(value)
        return value

    def _agree(self) -> None:
        if self._wholes:
            self.keys += deciding(self.kernel, self._wholes, self.differing)
            self.differing, self._wholes = differing(self.kernel, self._step, self._program, self.keys), []

    def size(self, extent: int) -> int:
        return extent * self.count

    def retile(self, store: Op, axis: Axis) -> None:
        if shape_of(store.operands[0].type) != shape_of(store.operands[1].type):
            raise CannotEditError("it stores through a block pointer")
        super().retile(store, axis)
        if self._is_live:
            store.operands[2:] = [self.beside(store, lambda build: self._mask(build, store, axis or 0))]

    def _mask(self, build: Builder, store: Op, axis: int) -> Value:
        shape = shape_of(store.operands[0].type)
        mask = build.laid(self._ids(build, shape[axis])[1], axis, shape)
        return build.arith("andi", store.operands[2], mask) if store.operands[2:] else mask

    def _ids(self, build: Builder, size: int) -> tuple[Value, Value]:
        """For each element, its program's id, and whether that program's work is to be done."""
        turns = build.arith("divui", build.range(size), size // self.count)
        ids = build.arith(
            "addi", build.filled(self._first, (size,)), build.arith("muli", turns, self._step.apart)
        )
        return ids, self._is_live(build, turns, ids) if self._is_live else build.constant(
            1, shaped((size,), I1)
        )

    def operand(self, op: Op, value: Value, axis: int, size: int) -> Value:
        if (extent := shape_of(value.type)[axis]) > 1:
            return self.get(value, axis, self.size(extent))
        is_filled = op.name == "tt.broadcast" and value not in self.differing
        return value if is_filled else self.get(value, axis, size)

    def get(self, value: Value, axis: Axis, size: int) -> Value:
        """A value that they share is repeated, where a program has one element along the axis."""
        if value in self.differing or (axis is not None and shape_of(value.type)[axis] > 1):
            return super().get(value, axis, size)

        def repeated(build: Builder) -> Value:
            is_new = axis is None and shape_of(value.type)
            return build.filled(build.expanded(value, 0) if is_new else value, resized(value, axis, size))

        return self.beside(value, repeated)

    def source(self, build: Builder, op: Op, axis: Axis, size: int) -> list[Value] | None:
        if op.name in DOTS and math.prod(resized(op.result, axis, size)) > _LARGEST_SUM:
            raise CannotEditError("a dot's sum would not fit in a processor's registers")
        if op.result is self._program:
            ids, is_live = self._ids(build, size)
            return [build.select(is_live, ids, build.filled(self._program, (size,)))]
        if op.name == "tt.make_range":
            within = build.arith("remui", build.range(size), size // self.count)
            return [build.arith("addi", within, op.integer("start"))]
        if op.name == "tt.splat":
            return [self._spread(build, op.operands[0], axis or 0, resized(op.result, axis, size))]
        if op.name == "tt.expand_dims" and axis == op.integer("axis"):
            stacked, rank = self.get(op.operands[0], None, size), len(shape_of(op.result.type))
            order, type_ = (*range(1, axis + 1), 0, *range(axis + 1, rank)), op.result.type
            moved = shaped(resized(op.result, axis, size), type_)
            return [build.pure("tt.trans", moved, stacked, fields=[order]) if axis else stacked]
        return self._stacked(build, op, size) if axis is None else None

    def _spread(self, build: Builder, scalar: Value, axis: int, shape: Shape) -> Value:
        if scalar not in self.differing:
            return build.filled(scalar, shape)
        return build.laid(self.get(scalar, None, shape[axis]), axis, shape)

    def _stacked(self, build: Builder, op: Op, size: int) -> list[Value] | None:
        spec, shape = pure_spec(op), resized(op.result, None, size)
        is_elementwise = spec and spec.elementwise and op.operands and op.integer("packed_element") <= 1
        if not (is_elementwise or is_plain_load(op) or op.name in _WITH_ANY_RANK):
            return None
        operands = [
            self.get(x, None, size) if shape_of(x.type) else self._spread(build, x, 0, shape)
            for x in op.operands
        ]
        copy = self.copy(build, op, operands, None, size)
        # Each program's elements must stay its own.
        copy.properties.pop("allow_reorder", None)
        if op.name in _WITH_AN_AXIS:
            copy.properties["axis"] = f"{op.integer('axis') + 1} : i32"
        if op.name == "tt.trans":
            copy.properties["order"] = write_array([0, *(each + 1 for each in op.integers("order"))])
        return copy.results


def _captured(op: Op) -> set[Value]:
    """What its regions use from outside."""
    inner = list(op.walk())[1:]
    return {x for each in inner for x in each.operands} - {x for each in op.walk() for x in each.defined()}
