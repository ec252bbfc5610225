"""Load and store rectangles through descriptors, which Hopper copies in the background (TMA).

A loop becomes two. The first runs the trips whose tiles are whole rectangles, and the original runs the rest,
such as all those of a program at a ragged edge. A store gets two versions.
"""

from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

from egg_triton.driver.loops.anatomy import CannotEditError, Loop, is_plain_load, loops_of, pure_spec
from egg_triton.driver.loops.building import I32, I64, Ahead, Builder, shaped, substitute
from egg_triton.driver.loops.parts import Parts, sink_past
from egg_triton.driver.loops.windows import trip_count, window
from egg_triton.driver.recipes.kernels import Kernel
from egg_triton.driver.recipes.rectangles import Rectangle, View
from egg_triton.extract.cost.loops import EXPECTED_TRIPS, expected_trips
from egg_triton.extract.targets.chips import triton_version
from egg_triton.ir.liveness import IF
from egg_triton.ir.nodes import Block, Op, Value, clone
from egg_triton.ir.recipes import MOST_ROWS
from egg_triton.ir.syntax import entries, split_list
from egg_triton.ir.types import Opaque, Scalar, bits_of, shape_of

_FEWEST_TRIPS = 2
"""A loop that is expected to run fewer only finishes another's work."""


class Descriptors:
    """It edits the kernel for each of the parameters that it can, and `views` has what it made."""

    def __init__(self, kernel: Kernel, parameters: Set[Value], *, by_host: bool) -> None:
        """With `by_host`, each descriptor is a further parameter. Otherwise the kernel makes it."""
        if kernel.chip.mma != "wgmma":
            raise CannotEditError("descriptors are used only on Hopper")
        texts = split_list(kernel.function.properties.get("arg_attrs", "[]")[1:-1])
        divisors = (int(entries(text[1:-1]).get("tt.divisibility", "1").split()[0]) for text in texts)
        aligned = {
            x for x, divisor in zip(kernel.entry.arguments, divisors, strict=False) if divisor % 16 == 0
        }
        self._kernel, self._by_host, self._wanted = kernel, by_host, parameters & aligned
        self._slopes: dict[tuple[Value, int], int] = {}
        for values, axis, slope, *_ in sorted(kernel.derived("slopes", "slope"), key=lambda row: abs(row[2])):
            self._slopes.update(dict.fromkeys(((value, axis) for value in values), slope))
        self._head = kernel.builder()
        self.views: dict[View, Value] = {}
        with suppress(CannotEditError):
            kernel.require_no_overwrite()
            for block in [block for op in kernel.function.walk() for block in op.blocks()]:
                for store in [op for op in block.ops if op.name == "tt.store"]:
                    self._store(store, block)
        loops = [each.op for each in loops_of(kernel.function) if each.is_innermost]
        mains = [self._split(next(x for x in loops_of(kernel.function) if x.op is op)) for op in loops]
        kernel.entry.ops[:0] = self._head.ops
        kernel.remove_unused()
        for main, block in filter(None, mains):
            sink_past(main, block, {op for op in block.ops if pure_spec(op)})

    def _rectangle(self, access: Op, before: Ahead, trips: Value) -> Rectangle | None:
        shape = shape_of(access.operands[0].type)
        if (
            len(shape) == 2
            and min(shape) > 1
            and 1 in (self._slopes.get((access.operands[0], x)) for x in (0, 1))
        ):
            with suppress(CannotEditError):
                if (found := Rectangle(access, before, self._slopes, trips)).view.parameter in self._wanted:
                    return found
        return None

    def _descriptor(self, view: View) -> Value:
        if view not in self.views:
            is_integer = isinstance(view.element, Scalar) and not view.element.is_float
            block = f"{view.block[0]}x{view.block[1]}x{'s' * is_integer}{view.element}"
            type_ = Opaque(f"!tt.tensordesc<{f'tensor<{block}>' if triton_version() < (3, 8) else block}>")
            sizes = [self._head.constant(*x) for x in ((MOST_ROWS, I32), (view.width, I32))]
            sizes += [self._head.constant(each, I64) for each in (view.width, 1)]
            made = Op("tt.make_tensor_descriptor", [view.parameter, *sizes], [Value(type_)])
            self.views[view] = (
                self._kernel.parameter("descriptor", type_)
                if self._by_host
                else self._head.append(made).result
            )
        return self.views[view]

    def _store(self, store: Op, block: Block) -> None:
        build = replace(self._kernel.builder(), location=store.location)
        if not (found := self._rectangle(store, Ahead(set(), build), build.constant(1, I64))):
            return
        test, arm = build.arith("slt", build.constant(0, I64), found.whole_trips()), build.nested()
        corner, tile = found.corner(arm, arm.constant(0, I32)), _turned(arm, store.operands[1], found)
        arm.append(Op("tt.descriptor_store", [self._descriptor(found.view), tile, *corner]))
        arms = [[Block([], [*ops, Op("scf.yield", location=store.location)])] for ops in (arm.ops, [store])]
        at = block.ops.index(store)
        build.append(Op(IF, [test], regions=arms))
        block.ops[at : at + 1] = build.ops

    def _split(self, loop: Loop) -> tuple[Op, Block] | None:
        expected, own = expected_trips(loop.op), loop.op.attributes
        bare = replace(loop.op, attributes={key: x for key, x in own.items() if key != EXPECTED_TRIPS})
        if replace(loop, op=bare).obstacle or not loop.step or bits_of(loop.counter.type) < 32:
            return None
        if expected is not None and expected < _FEWEST_TRIPS:
            return None
        parts = Parts(loop)
        build, trips = parts.build, trip_count(loop, parts.build)
        most = build.arith("minui", build.resized(trips, I64), MOST_ROWS)
        loads = {at: op for at, op in enumerate(loop.body.ops) if is_plain_load(op)}
        found = {at: each for at, op in loads.items() if (each := self._rectangle(op, parts.before, most))}
        try:
            parts.require_strides()
            ends = [window(each.comparisons, loop, each, trips)[1] for each in found.values()]
        except CannotEditError:
            return None
        if not found:
            return None
        count = reduce(partial(build.arith, "minui"), (each.whole_trips() for each in found.values()), most)
        end = reduce(partial(build.arith, "minui"), ends)
        zero = build.constant(0, trips.type)
        count = build.arith("minui", end, build.resized(count, trips.type))
        end = build.select(build.arith("eq", end, 0), zero, count)
        main = parts.build.append(parts.spanning(self._with_descriptors(loop, found), zero, end, trips))
        parts.carried = list(main.results)
        parts.stride_to(end)
        parts.add_part(clone(loop.op), end, trips, trips, 1)
        parts.put_in_place()
        return main, loop.block

    def _with_descriptors(self, loop: Loop, found: Mapping[int, Rectangle]) -> Op:
        """`found` has the rectangles by their loads' places in the body."""
        body = (main := clone(loop.op)).regions[0][0]
        for at, each in sorted(found.items(), reverse=True):
            build = Builder(loop.definitions, (load := body.ops[at]).location)
            trip = build.arith("divui", build.arith("subi", body.arguments[0], loop.lower), loop.step)
            operands = [self._descriptor(each.view), *each.corner(build, build.resized(trip, I32))]
            tile = Value(shaped(each.view.block, load.result.type))
            build.append(Op("tt.descriptor_load", operands, [tile]))
            substitute(main, {load.result: _turned(build, tile, each)})
            body.ops[at : at + 1] = build.ops
        return main


def describable(kernel: Kernel, names: Mapping[str, int]) -> list[str]:
    """Those of the parameters that descriptors could serve, before any rule has run."""
    own = replace(kernel, function=clone(kernel.function))
    values = {own.entry.arguments[at]: name for name, at in names.items()}
    try:
        views = Descriptors(own, values.keys(), by_host=True).views
    except (CannotEditError, RecursionError):
        return []
    return [*dict.fromkeys(values[each.parameter] for each in views)]


def _turned(build: Builder, tile: Value, rectangle: Rectangle) -> Value:
    type_ = shaped(shape_of(tile.type)[::-1], tile.type)
    return build.pure("tt.trans", type_, tile, fields=[(1, 0)]) if rectangle.is_transposed else tile
