"""A compiled kernel that launches, for each set of facts and class of sizes, the binary that was chosen."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from triton import knobs
from triton.compiler import CompiledKernel

from egg_triton.launch.chooser import Chooser
from egg_triton.launch.launches import Launch, SizeClass, is_aliased, size_class
from egg_triton.launch.policy import InForce, Policy
from egg_triton.launch.regridding import Regridded
from egg_triton.launch.subjects import Subject
from egg_triton.launch.variants import Observer, Variants

type Key = tuple[Any, ...]

_HOOKS = knobs.runtime
_MOST_RECENT = 4096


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
    vars(kernel).update(
        _subject=subject, _variants=variants, _observe=None, _recent={}, _classes={}, _shown=own
    )
    kernel.__class__ = Dispatcher


class Dispatcher(CompiledKernel):  # type: ignore[misc]
    """Its attributes are those of the binary that it launched last."""

    _subject: Subject
    _variants: Variants
    _observe: Observer | None
    """It gives a launch's key: the number of programs, the sizes themselves, and the facts."""
    _recent: dict[Key, Any]
    _classes: dict[Key, tuple[Chooser, SizeClass]]
    """For the binaries that must look at each launch."""
    _shown: Any

    def run(
        self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, told: Any, *rest: Any
    ) -> None:
        """Takes what Triton's launcher does: after `told` come two hooks, and then the kernel's arguments."""
        try:
            key = (self._observe or self._begin(rest, are_tensors=True))(x, y, z, rest)
        except AttributeError:
            key = self._begin(rest, are_tensors=False)(x, y, z, rest)
        kernel = self._recent.get(key) or self._choose(key, (x, y, z), stream, rest)
        if kernel is not self._shown:
            self._show(kernel)
            told = told and kernel.launch_metadata((x, y, z), stream, *rest[2:])
        kernel._run(x, y, z, stream, kernel.function, kernel.packed_metadata, told, *rest)

    def launch_metadata(self, grid: Any, stream: int, *arguments: Any) -> Any:
        """Triton builds it even when no hook listens. Sparing that pays for much of our choice."""
        if self.module is None:
            self._show(self._shown)
        if getattr(_HOOKS.launch_enter_hook, "calls", True) or getattr(
            _HOOKS.launch_exit_hook, "calls", True
        ):
            return self._shown.launch_metadata(grid, stream, *arguments)
        return None

    def _choose(self, key: Key, grid: tuple[int, int, int], stream: int, rest: tuple[Any, ...]) -> Any:
        if not (found := self._classes.get(key)):
            found = self._variants.chooser(grid, rest), size_class(key[0], rest, self._places)
            if len(self._classes) < _MOST_RECENT:
                self._classes[key] = found
        chooser, sizes = found
        kernel = chooser.reshaped.get(sizes)
        is_served = kernel and (not isinstance(kernel, Regridded) or kernel.serves(grid, rest[2:]))
        # Other warps, stages or programs could reorder a load and a store of one tensor.
        if is_served and not is_aliased(self._written(rest), self._read(rest)):
            return kernel
        if not (kernel := chooser.chosen.get(sizes)):
            arguments = dict(zip(chooser.subject.own.src.fn.arg_names, rest[2:], strict=True))
            if (kernel := chooser.choose(sizes, Launch(grid, stream, arguments))) is self._shown:
                # Its notes may have changed.
                self._show(kernel)
        if sizes in chooser.chosen and len(self._recent) < _MOST_RECENT:
            self._recent[key] = chooser.chosen[sizes]
        return kernel

    def _begin(self, rest: tuple[Any, ...], *, are_tensors: bool) -> Observer:
        subject = self._subject
        names, effects = subject.own.src.fn.arg_names, subject.effects
        sizes = subject.sizes(Launch((0, 0, 0), 0, dict(zip(names, rest[2:], strict=True))))
        written, read, self._places = (
            tuple(2 + names.index(name) for name in some)
            for some in (effects.written, effects.read - effects.written, sizes)
        )
        self._written, self._read = _picking(written), _picking(read)
        given = ["x * y * z", *(f"rest[{at}]" for at in self._places)]
        self._observe = self._variants.observer(given, are_tensors=are_tensors)
        return self._observe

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


def _picking(places: tuple[int, ...]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """`itemgetter` gives a tuple only for several places, or for a slice."""
    return itemgetter(*places) if places[1:] else itemgetter(slice(sum(places), sum(places) + len(places)))
