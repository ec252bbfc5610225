"""Wrap attributes of another library as soon as it is imported, and put them back."""

import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class Patch:
    after: str
    """The module whose import it waits for."""
    owner: str
    name: str
    wrap: Callable[[Any], Any]
    """From the attribute to its stand-in, which must be harmless if someone keeps hold of it."""
    adds: bool = False
    """Whether the owner has no such attribute of its own."""
    lasting: bool = False
    """Whether it stays once applied."""


class Patches:
    """While installed, this is also an import hook, so that nothing is imported only to be patched."""

    def __init__(self, patches: Iterable[Patch]) -> None:
        self._patches = list(patches)
        self._applied: dict[Patch, tuple[Any, Any, Any]] = {}

    def install(self) -> None:
        if self in sys.meta_path:
            return
        sys.meta_path = [self, *sys.meta_path]
        for name in {patch.after for patch in self._patches if sys.modules.get(patch.after)}:
            self._apply(import_module(name))

    def remove(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        for patch, (owner, stock, ours) in list(self._applied.items()):
            # If someone has wrapped ours since, putting the original back would drop theirs.
            if patch.lasting or vars(owner).get(patch.name) is not ours:
                continue
            if patch.adds:
                delattr(owner, patch.name)
            else:
                setattr(owner, patch.name, stock)
            del self._applied[patch]

    def _apply(self, module: ModuleType) -> None:
        for patch in self._patches:
            if patch.after != module.__name__ or patch in self._applied:
                continue
            try:
                owner = resolve_name(patch.owner)
                stock = None if patch.adds else getattr(owner, patch.name)
            except (ImportError, AttributeError):
                warnings.warn(
                    f"egg-triton does not know this version of {patch.owner.split('.')[0]}, which has no "
                    f"{patch.owner}.{patch.name}; some kernels may not go through it",
                    stacklevel=1,
                )
                continue
            setattr(owner, patch.name, ours := patch.wrap(stock))
            self._applied[patch] = owner, stock, ours

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if all(patch.after != name for patch in self._patches):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                if self in sys.meta_path:
                    self._apply(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
