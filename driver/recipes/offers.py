"""The short recipes that fit a kernel and might pay at one launch. Tuning times them, and combines them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import takewhile

from egg_triton.driver.loops.anatomy import DOTS, CannotEditError
from egg_triton.driver.recipes.descriptors import describable
from egg_triton.driver.recipes.editing import edited
from egg_triton.driver.recipes.kernels import Kernel
from egg_triton.driver.recipes.merging import merge_if
from egg_triton.driver.recipes.sharing import agreement, distances
from egg_triton.extract.targets.chips import Chip
from egg_triton.frontends.signatures import is_address
from egg_triton.ir import recipes
from egg_triton.ir.liveness import BOUNDS, FOR
from egg_triton.ir.nodes import Op, clone
from egg_triton.ir.recipes import AXES, GRID_SIZES, MisfitError, Occasion, Recipe, Step
from egg_triton.ir.types import shape_of

_MOST_PARTS, _MOST_DISTANCES = 16, 4
_MOSTLY = 0.75
_FULL = 2
"""Programs for each processor, from which on a launch keeps the chip busy."""


def offers(function: Op, names: Mapping[str, int], chip: Chip, at: Occasion) -> list[Recipe]:
    """Those that mend the tile or the number of programs come first."""
    values = {name: value for name, value in at.integers.items() if name in names}
    values |= dict(zip(GRID_SIZES, at.grid, strict=True))
    known = recipes.combined(Step(recipes.KNOWN, *item) for item in values.items())
    kernel = edited(function, known, names, chip)

    def fits(recipe: Recipe) -> bool:
        try:
            edited(function, recipe, names, chip)
            return recipe[0].kind != recipes.MERGE_IF or _mostly_agree(kernel, recipe[0])
        except (MisfitError, CannotEditError):
            return False

    def fitting(groups: Iterable[list[Recipe]]) -> list[Recipe]:
        return [recipe for group in groups if (recipe := next(filter(fits, group), None))]

    described = fitting([(*known, *steps)] for steps in _descriptors(kernel, names))
    trifles = fitting([(step,)] for step in _trifles(kernel, at))
    trims = (takewhile(fits, ((*known, step) for step in steps)) for steps in _trims(kernel))
    trimmed = [recipe for some in trims for recipe in list(some)[-1:]]
    return [*trimmed, *fitting(_regroupings(kernel, known, at)), known, *described, *trifles]


def _trims(kernel: Kernel) -> Iterator[list[Step]]:
    """For each axis of a masked tile, from the mildest on."""
    masks = (mask for op in kernel.function.walk() if op.name == "tt.store" for mask in op.operands[2:])
    for along in range(max((len(shape_of(mask.type)) for mask in masks), default=0)):
        yield [Step(recipes.TRIM, count=count, along=along) for count in (2, 4, 8, 16)]


def _descriptors(kernel: Kernel, names: Mapping[str, int]) -> list[Recipe]:
    """For all the loads, and then for each tensor, since one ragged tile keeps a loop from the others."""
    ops = list(kernel.function.walk())
    if not (any(op.name in DOTS for op in ops) and (served := describable(kernel, names))):
        return []
    loaded = kernel.flow().slice([op.operands[0] for op in ops if op.name == "tt.load"], is_address)
    groups = [[x for x in served if kernel.entry.arguments[names[x]] in loaded], *([x] for x in served)]
    return [
        *dict.fromkeys(recipes.combined(Step(recipes.TMA, x) for x in group) for group in groups if group)
    ]


def _mostly_agree(kernel: Kernel, step: Step) -> bool:
    """As far as their ids show. What they load may agree too."""
    own = replace(kernel, function=clone(kernel.function))
    keys = merge_if(own, step)
    shares = agreement(own, step, own.ids(step.axis))
    return all(shares.get(key, 1) >= _MOSTLY for key in keys)


def _regroupings(kernel: Kernel, known: Recipe, at: Occasion) -> Iterator[list[Recipe]]:
    """In groups, of which only the first that fits is wanted."""
    ops, programs = list(kernel.function.walk()), math.prod(at.grid)
    has_dot, wanted = any(op.name in DOTS for op in ops), _FULL * at.processors
    rank = max((len(shape_of(op.operands[0].type)) for op in ops if op.name == "tt.store"), default=0)
    if programs < wanted:
        parts = min(max(wanted // programs, 2), _MOST_PARTS)
        for count in dict.fromkeys((parts, max(parts // 2, 2))):
            yield [(Step(recipes.SPLIT_K, count=count),)]
    for axis, name in enumerate(AXES):
        if has_dot and programs >= at.processors and at.grid[axis] > 1:
            gaps = [each for each in distances(kernel, axis) if 2 * each <= at.grid[axis]][:_MOST_DISTANCES]
            for along in range(rank):
                steps = [Step(recipes.MERGE, name, 2, gap, along) for gap in gaps]
                tested = [(replace(step, kind=recipes.MERGE_IF),) for step in steps]
                yield [(steps[0],), *((*known, step) for step in steps), *tested]
        for count in (4, 16):
            if not has_dot and at.grid[axis] >= count and programs // count >= at.processors:
                yield [(step := Step(recipes.MERGE, name, count),), (*known, step)]
    if has_dot or programs < wanted:
        for along in range(rank):
            yield [(Step(recipes.SPLIT, count=2, along=along),)]


def _trifles(kernel: Kernel, at: Occasion) -> Iterator[Step]:
    ops = list(kernel.function.walk())
    has_dot = any(op.name in DOTS for op in ops)
    counted = kernel.flow().slice(bound for op in ops if op.name == FOR for bound in op.operands[:BOUNDS])
    for axis, name in enumerate(AXES):
        # Where later programs run longer, as under a causal mask, they had better begin first.
        if at.grid[axis] > 1 and kernel.ids(axis) & counted:
            yield Step(recipes.REVERSE, name)
    # A loop's own stages also prefetch the loads that feed no dot, such as scales.
    for count in dict.fromkeys((at.stages, at.stages + 2 * has_dot)):
        yield Step(recipes.STAGES, count=min(count, 9) or 1)
    if has_dot and at.grid[0] > _FULL * at.processors:
        yield Step(recipes.PERSIST, count=max(at.processors // math.prod(at.grid[1:]), 1))
