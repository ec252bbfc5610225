"""Launch a binary that a recipe has edited, in the place of the kernel that it came from."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from triton.compiler import CompiledKernel

from egg_triton.backend.binaries import RECIPE, VIEWS, WORKSPACE
from egg_triton.ir import recipes
from egg_triton.ir.recipes import GRID_SIZES, Point, Recipe
from egg_triton.launch import device
from egg_triton.launch.launches import Launch, address_of
from egg_triton.launch.senders import Sender, sender

_GRIDS, _ADDRESSES = 256, 1024
"""For how many a binary keeps its launches and its descriptors ready."""


class Regridded(CompiledKernel):  # type: ignore[misc]
    """It takes the grid and the arguments of the kernel as it was written."""

    src: Any
    metadata: Any
    recipe: Recipe
    sender: Callable[[Point], Sender]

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
        card, names = device.current(), source.fn.arg_names
        describers = [
            (names.index(name), lru_cache(_ADDRESSES)(partial(card.descriptor, width, layout)))
            for (name, width), layout in zip(views, layouts[own:], strict=True)
        ]
        self.sender = lru_cache(_GRIDS)(partial(self._sender, card, self._run, describers))
        self._run: Callable[..., None] = self._send

    def _send(
        self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, told: Any, enter: Any,
        leave: Any, *arguments: Any,
    ) -> None:  # fmt: skip
        self.sender((x, y, z))(stream, told, enter, leave, arguments)

    def _sender(self, card: device.Device, launcher: Any, describers: list[Any], grid: Point) -> Sender:
        on = partial(sender, launcher, self.function, self.packed_metadata)
        (first, further), *_ = each = recipes.launches(self.recipe, grid)
        size = recipes.workspace_for(self.recipe, grid, getattr(self.metadata, WORKSPACE))
        if not (size or describers):
            return on(first, tuple(further))
        sends = [(on(own), more) for own, more in each]

        def send(stream: int, told: Any, enter: Any, leave: Any, arguments: tuple[Any, ...]) -> None:
            descriptors = [describe(address_of(arguments[at])) for at, describe in describers]
            if not size:
                sends[0][0](stream, told, enter, leave, (*arguments, *further, *descriptors))
                return
            with card.workspace(size, stream) as address:
                for one, (*more, _, parts) in sends:
                    one(stream, told, enter, leave, (*arguments, *more, address, parts, *descriptors))

        return send


def launchable(kernel: Any) -> Any:
    """The same kernel. Only its own metadata says if it has a recipe, since a build may have given way."""
    if text := getattr(kernel.metadata, RECIPE, ""):
        kernel.__class__, kernel.recipe = Regridded, recipes.read_recipe(text)
    return kernel


def serves(kernel: Any, launch: Launch) -> bool:
    """Whether the launch has what the binary's recipe takes as known, and its workspace is not too large."""
    if not isinstance(kernel, Regridded):
        return True
    size = recipes.workspace_for(kernel.recipe, launch.grid, getattr(kernel.metadata, WORKSPACE))
    return size is not None and recipes.known_in(kernel.recipe).items() <= _values(launch).items()


def _values(launch: Launch) -> dict[str, Any]:
    return {**launch.arguments, **dict(zip(GRID_SIZES, launch.grid, strict=True))}


def splits_sums(kernel: Any) -> bool:
    return isinstance(kernel, Regridded) and recipes.splits_sums(kernel.recipe)


def weakenings(recipe: Recipe, launch: Launch) -> Iterator[Recipe]:
    """Without what the launch shows not to be known; then with tested merges; then with fewer steps."""
    values = _values(launch)
    held = [step for step in recipe if step.kind != recipes.KNOWN or values.get(step.subject) == step.count]
    tested = [
        replace(step, kind=recipes.MERGE_IF) if step.kind == recipes.MERGE and step.count <= 4 else step
        for step in held
    ]
    dropped = ((recipes.MERGE,), (recipes.SPLIT_K, recipes.SPLIT), recipes.KINDS[1:], recipes.KINDS)
    fewer = ([step for step in held if step.kind not in kinds] for kinds in dropped)
    # These rest on something known.
    resting = ((), (recipes.TRIM,), (recipes.TMA,), (recipes.TRIM, recipes.TMA))
    each = (
        [s for s in steps if s.kind not in kinds] for steps in (held, tested, *fewer) for kinds in resting
    )
    return iter(dict.fromkeys(map(recipes.combined, each)))
