"""Launch a binary that a recipe has edited, in the place of the kernel that it came from."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

from triton.compiler import CompiledKernel

from egg_triton.backend.binaries import RECIPE, VIEWS, WORKSPACE
from egg_triton.ir import recipes
from egg_triton.ir.recipes import GRID_SIZES, Point, Recipe
from egg_triton.launch import device
from egg_triton.launch.launches import Launch, address_of

_GRIDS, _ADDRESSES = 256, 1024
"""For how many a binary keeps its launches and its descriptors ready."""
_FIRST_ARGUMENT = 5
"""After the stream come the function, two kinds of metadata and two hooks."""


class Regridded(CompiledKernel):  # type: ignore[misc]
    """It takes the grid and the arguments of the kernel as it was written."""

    src: Any
    metadata: Any
    recipe: Recipe
    serves: Callable[[Point, Sequence[Any]], bool]
    """Whether a launch on this grid, with these arguments, has what the recipe takes as known."""

    def _init_handles(self) -> None:
        if self.module is not None:
            return
        source, metadata, views = self.src, self.metadata, getattr(self.metadata, VIEWS)
        layouts = getattr(metadata, "tensordesc_meta", None) or []
        own, further = (
            len(layouts) - len(views),
            [*recipes.further_types(self.recipe), *["nvTmaDesc"] * len(views)],
        )
        # Triton makes its launcher from these two, and would make each descriptor anew at every launch.
        self.src, self.metadata = (
            copy.copy(source),
            metadata._replace(tensordesc_meta=layouts[:own]) if views else metadata,
        )
        self.src.signature = source.signature | {
            f"(egg-triton {at})": each for at, each in enumerate(further)
        }
        try:
            super()._init_handles()
        finally:
            self.src, self.metadata = source, metadata
        describe = lru_cache(_ADDRESSES)(partial(_descriptor, device.current(), views, layouts[own:]))
        places = [
            (at, _FIRST_ARGUMENT + source.fn.arg_names.index(name)) for at, (name, _) in enumerate(views)
        ]
        launches = lru_cache(_GRIDS)(partial(_launches, self.recipe, getattr(metadata, WORKSPACE)))
        self._run: Callable[..., None] = partial(_run, self._run, launches, describe, places)


def launchable(kernel: Any) -> Any:
    """The same kernel. Only its own metadata says if it has a recipe, since a build may have given way."""
    if text := getattr(kernel.metadata, RECIPE, ""):
        kernel.__class__, kernel.recipe = Regridded, recipes.read_recipe(text)
        kernel.serves = _test(kernel.recipe, kernel.src.fn.arg_names, getattr(kernel.metadata, WORKSPACE))
    return kernel


def _test(recipe: Recipe, names: list[str], workspace: int) -> Callable[[Point, Sequence[Any]], bool]:
    known = recipes.known_in(recipe)
    given = [known.get(name) for name in names]
    pick = itemgetter(slice(0), *(at for at, name in enumerate(names) if name in known))
    wanted = pick(tuple(given))

    @lru_cache(_GRIDS)
    def takes(grid: Point) -> bool:
        is_known = all(known.get(name, size) == size for name, size in zip(GRID_SIZES, grid, strict=True))
        return is_known and recipes.workspace_for(recipe, grid, workspace) is not None

    return lambda grid, arguments: takes(grid) and pick(arguments) == wanted


def serves(kernel: Any, launch: Launch) -> bool:
    return not isinstance(kernel, Regridded) or kernel.serves(launch.grid, tuple(launch.arguments.values()))


def splits_sums(kernel: Any) -> bool:
    return isinstance(kernel, Regridded) and any(step.kind == recipes.SPLIT_K for step in kernel.recipe)


def weakenings(recipe: Recipe, launch: Launch) -> Iterator[Recipe]:
    """Without what the launch shows not to be known; then with tested merges; then with fewer steps."""
    values = {**launch.arguments, **dict(zip(GRID_SIZES, launch.grid, strict=True))}
    held = [step for step in recipe if step.kind != recipes.KNOWN or values.get(step.subject) == step.count]
    tested = [
        replace(step, kind=recipes.MERGE_IF) if step.kind == recipes.MERGE and step.count <= 4 else step
        for step in held
    ]
    dropped = ((recipes.MERGE,), (recipes.SPLIT_K, recipes.SPLIT), recipes.KINDS[1:], recipes.KINDS)
    fewer = ([step for step in held if step.kind not in kinds] for kinds in dropped)
    # A descriptor needs its stride known.
    both = (
        x for steps in (held, tested, *fewer) for x in (steps, [s for s in steps if s.kind != recipes.TMA])
    )
    return iter(dict.fromkeys(map(recipes.combined, both)))


def _launches(recipe: Recipe, workspace: int, grid: Point) -> tuple[int | None, list[Any]]:
    return recipes.workspace_for(recipe, grid, workspace), recipes.launches(recipe, grid)


def _descriptor(
    card: device.Device, views: Sequence[Any], layouts: Sequence[Any], at: int, address: int
) -> Any:
    return card.descriptor(address, views[at][1], layouts[at])


def _run(
    launcher: Any, launches: Any, describe: Any, places: Any, x: int, y: int, z: int, stream: int, *rest: Any
) -> None:
    size, each = launches((x, y, z))
    descriptors = places and [describe(at, address_of(rest[place])) for at, place in places]
    if not size:
        [(grid, further)] = each
        launcher(*grid, stream, *rest, *further, *descriptors)
        return
    with device.current().workspace(size, stream) as address:
        for grid, (*further, _, parts) in each:
            launcher(*grid, stream, *rest, *further, address, parts, *descriptors)
