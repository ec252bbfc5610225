"""A compiled kernel that launches, for each set of facts and class of sizes, the binary that was chosen."""

from collections.abc import Set
from typing import Any

from triton import knobs
from triton.compiler import CompiledKernel

from egg_triton.ir.recipes import known_in
from egg_triton.launch.chooser import Chooser
from egg_triton.launch.keys import Choice, Key, Keys
from egg_triton.launch.launches import Launch, size_class
from egg_triton.launch.policy import InForce, Policy
from egg_triton.launch.regridding import Regridded, serves
from egg_triton.launch.subjects import Subject
from egg_triton.launch.variants import Variants

_HOOKS = knobs.runtime


def adopt(kernel: Any, policy: Policy, in_force: InForce) -> None:
    """Make it a `Dispatcher` in place, since Triton's caches and other threads may hold it already."""
    if isinstance(kernel, Dispatcher):
        return
    # Inductor's pickling leaves this attribute, which would hide our method.
    vars(kernel).pop("run", None)
    own = object.__new__(type(kernel))
    vars(own).update(vars(kernel))
    subject = Subject(own, policy)
    variants = Variants(Chooser(subject, policy, in_force), policy, in_force)
    vars(kernel).update(_subject=subject, _variants=variants, _keys=None, _shown=own)
    kernel.__class__ = Dispatcher


class Dispatcher(CompiledKernel):  # type: ignore[misc]
    """Its attributes are those of the binary that it launched last."""

    _subject: Subject
    _variants: Variants
    _keys: Keys | None
    _shown: Any

    def run(
        self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, told: Any, enter: Any,
        leave: Any, *arguments: Any,
    ) -> None:  # fmt: skip
        """Takes what Triton's launcher does."""
        keys = self._keys or self._new_keys(arguments)
        try:
            key = keys.of(x, y, z, arguments)
        except AttributeError:
            key = (keys := self._new_keys(arguments, keys.known, are_tensors=False)).of(x, y, z, arguments)
        kernel, send = keys.kept.get(key) or self._choose(keys, key, (x, y, z), stream, arguments)
        if kernel is not self._shown:
            self._show(kernel)
            told = told and kernel.launch_metadata((x, y, z), stream, *arguments)
        if not (getattr(enter, "calls", True) or getattr(leave, "calls", True)):
            # Triton would call each chain of hooks, although it is empty.
            enter = leave = None
        if send:
            send(stream, told, enter, leave, arguments)
        else:
            kernel._run(
                x, y, z, stream, kernel.function, kernel.packed_metadata, told, enter, leave, *arguments
            )

    def launch_metadata(self, grid: Any, stream: int, *arguments: Any) -> Any:
        """Triton builds it even when no hook listens. Sparing that pays for much of our choice."""
        if self.module is None:
            self._show(self._shown)
        if getattr(_HOOKS.launch_enter_hook, "calls", True) or getattr(
            _HOOKS.launch_exit_hook, "calls", True
        ):
            return self._shown.launch_metadata(grid, stream, *arguments)
        return None

    def _choose(
        self, keys: Keys, key: Key, grid: tuple[int, int, int], stream: int, arguments: tuple[Any, ...]
    ) -> Choice:
        chooser = self._variants.chooser(grid, arguments)
        sizes = size_class(grid[0] * grid[1] * grid[2], arguments, keys.sizes)
        if kernel := chooser.chosen.get(sizes):
            return keys.keep(key, (kernel, None))
        launch, kernel = self._launch(grid, stream, arguments), (earlier := chooser.reshaped.get(sizes))
        # Other warps, stages or programs could reorder a load and a store of one tensor.
        is_apart = bool(earlier) and not self._subject.is_aliased(launch)
        if not (is_apart and serves(kernel, launch)):
            if (kernel := chooser.choose(sizes, launch)) is self._shown:
                # Its notes may have changed.
                self._show(kernel)
            if earlier and earlier is not chooser.reshaped.get(sizes):
                self._new_keys(arguments, are_tensors=keys.are_tensors)
            return kernel, None
        known = known_in(getattr(kernel, "recipe", ())).keys() & launch.arguments.keys()
        if keys.known is None or not known <= keys.known:
            self._new_keys(arguments, known.union(keys.known or ()), are_tensors=keys.are_tensors)
            return kernel, None
        return keys.keep(key, (kernel, kernel.sender(grid) if isinstance(kernel, Regridded) else None))

    def _launch(self, grid: tuple[int, int, int], stream: int, arguments: tuple[Any, ...]) -> Launch:
        names = self._subject.own.src.fn.arg_names
        return Launch(grid, stream, dict(zip(names, arguments, strict=True)))

    def _new_keys(
        self, arguments: tuple[Any, ...], known: Set[str] | None = None, *, are_tensors: bool = True
    ) -> Keys:
        launch = self._launch((0, 0, 0), 0, arguments)
        self._keys = keys = Keys(self._subject, self._variants, launch, known, are_tensors=are_tensors)
        return keys

    def _show(self, kernel: Any) -> None:
        if kernel.module is None:
            kernel._init_handles()
        (own := self.__dict__).update(kernel.__dict__)
        own["_shown"] = kernel

    def _init_handles(self) -> None:
        if self.module is None:
            self._show(self._shown)

    def __del__(self) -> None:
        """The binaries are not its own to unload."""
