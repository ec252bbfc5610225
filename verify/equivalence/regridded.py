"""Run a program that a recipe has edited, in the place of a launch of the one that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from egg_triton.ir import recipes
from egg_triton.ir.errors import InputError
from egg_triton.ir.recipes import Point, Recipe
from egg_triton.verify.interpreter.machine import Limits, Trace
from egg_triton.verify.interpreter.running import Program, Run, run
from egg_triton.verify.interpreter.values import AbandonedError

_MOST_PROGRAMS = 4096
"""Along the axis that a persistent program walks."""


@dataclass(frozen=True)
class Regridded:
    program: Program
    recipe: Recipe

    @property
    def alike(self) -> Program:
        """With only the parameters that it had before."""
        count = len(self.program.parameters) - len(recipes.further_types(self.recipe))
        return replace(self.program, parameters=self.program.parameters[:count])

    @property
    def reorders(self) -> bool:
        return recipes.splits_sums(self.recipe)

    def known_launch(self, grid: Sequence[int] | None) -> tuple[Point, list[Point]] | None:
        """A grid with the sizes that are known, and its first, middle and last programs."""
        known = recipes.known_in(self.recipe)
        given = (*(grid or (2, 2, 2)), 1, 1)[:3]
        sizes = tuple(known.get(name, size) for name, size in zip(recipes.GRID_SIZES, given, strict=True))
        if grid and sizes != given:
            raise InputError(f"{self.program.module.source}: its recipe holds only for the grid {sizes}")
        places = [tuple((size - 1) * half // 2 for size in sizes) for half in range(3)]
        return None if grid or known.keys().isdisjoint(recipes.GRID_SIZES) else (sizes, sorted(set(places)))

    def _workspace(self, grid: Point) -> int:
        size = recipes.workspace_for(
            self.recipe, grid, self.program.function.integer(recipes.WORKSPACE_BYTES)
        )
        is_walked = any(step.kind == recipes.PERSIST for step in self.recipe)
        if size is None or (is_walked and grid[0] > _MOST_PROGRAMS):
            raise AbandonedError("its grid is too large for the recipe")
        return size

    def closure(self, grid: Point, programs: Sequence[Point] | None) -> list[Point] | None:
        """The old programs to run, so that no new one does the work of any other."""
        self._workspace(grid)
        return recipes.same_work(self.recipe, grid, programs)[0] if programs else None

    def run(
        self,
        arguments: Sequence[Any],
        grid: Point,
        programs: Sequence[Point] | None,
        limits: Limits,
        trace: Trace,
    ) -> Run:
        """The last launch repeats any store of the first, other than to the workspace."""
        workspace = np.zeros(self._workspace(grid) // 4, np.float32)
        last, new = (
            recipes.grids(self.recipe, grid)[-1],
            programs and recipes.same_work(self.recipe, grid, programs)[1],
        )
        for sizes, further in recipes.launches(self.recipe, grid):
            parts = sizes[0] // max(last[0], 1)
            own = [(x * parts + part, *rest) for (x, *rest), part in product(new or (), range(parts))]
            values = [*arguments, *(workspace if each == recipes.WORKSPACE else each for each in further)]
            finished = run(self.program, values, sizes, programs=own, limits=limits, trace=trace)
        return finished


def regridded(before: Program, after: Program) -> Regridded | None:
    old, new = (each.function.string(recipes.ATTRIBUTE) for each in (before, after))
    try:
        return Regridded(after, recipes.read_recipe(new)) if new and not old else None
    except InputError as error:
        raise InputError(f"{after.module.place(after.function)}: {error}") from None
