"""A compiled kernel that launches, for each class of sizes, the binary that was chosen for it."""

from typing import Any

from triton import knobs
from triton.compiler import CompiledKernel
from triton.runtime import driver

from egg_triton.launch.chooser import Chooser
from egg_triton.launch.racing.device import Launch
from egg_triton.launch.sizes import size_class, sizes_among
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.autotuning import current_trial


def adopt(kernel: Any, activation: Activation) -> None:
    """Make it a `TunedKernel` in place, since Triton's caches and other threads may hold it already."""
    if isinstance(kernel, TunedKernel):
        return
    own = object.__new__(type(kernel))
    vars(own).update(vars(kernel))
    chooser = Chooser(own, activation)
    vars(kernel).update(chooser=chooser, _chosen=chooser.chosen, _places=(), _shown=own)
    kernel.__class__ = TunedKernel


class TunedKernel(CompiledKernel):  # type: ignore[misc]
    """Its attributes are those of the binary that it launched last."""

    chooser: Chooser
    _chosen: dict[tuple[int, ...], Any]
    _places: tuple[int, ...]
    """Which arguments are sizes. It is found at the first launch, before any class is settled."""
    _shown: Any

    def run(
        self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, told: Any, *rest: Any
    ) -> None:
        """Takes what Triton's launcher does: after `told` come two hooks, and then the kernel's arguments."""
        sizes = size_class(x * y * z, rest, self._places)
        kernel = self._chosen.get(sizes) or self._choose((x, y, z), stream, rest)
        if kernel is not self._shown:
            self._show(kernel)
            told = told and kernel.launch_metadata((x, y, z), stream, *rest[2:])
        kernel.run(x, y, z, stream, kernel.function, kernel.packed_metadata, told, *rest)

    def launch_metadata(self, grid: Any, stream: int, *arguments: Any) -> Any:
        """Triton builds it even when no hook listens. Sparing that pays for much of our choice."""
        if self.module is None:
            self._show(self._shown)
        hooks = knobs.runtime
        if getattr(hooks.launch_enter_hook, "calls", True) or getattr(hooks.launch_exit_hook, "calls", True):
            return self._shown.launch_metadata(grid, stream, *arguments)
        return None

    def _choose(self, grid: tuple[int, int, int], stream: int, rest: tuple[Any, ...]) -> Any:
        chooser = self.chooser
        if trial := current_trial():
            trial.ran_stock = not chooser.own.metadata.egg_triton_rules
            return chooser.own
        names = chooser.own.src.fn.arg_names
        arguments = dict(zip(names, rest[2:], strict=True))
        self._places = tuple(2 + names.index(name) for name in sizes_among(arguments, chooser.effects))
        sizes = size_class(grid[0] * grid[1] * grid[2], rest, self._places)
        kernel = chooser.choose(sizes, Launch(grid, stream, arguments))
        if kernel is self._shown:
            # Its notes have changed.
            self._show(kernel)
        return kernel

    def chosen_for(self, grid: tuple[int, int, int], arguments: dict[str, Any]) -> Any:
        """The binary that such a launch would run. That may take a race, but makes no launch of its own."""
        stream = driver.active.get_current_stream(driver.active.get_current_device())
        return self._choose(grid, stream, (None, None, *arguments.values()))

    def _show(self, kernel: Any) -> None:
        kernel._init_handles()
        self.__dict__.update(vars(kernel), _shown=kernel)

    def _init_handles(self) -> None:
        if self.module is None:
            self._show(self._shown)

    def __del__(self) -> None:
        """The binaries are not its own to unload."""
