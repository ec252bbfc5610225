"""Wrap attributes of another library as soon as it is imported, and put them back."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from egg_triton.plugin.imports import AfterImport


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
    def __init__(self, patches: Iterable[Patch]) -> None:
        self._patches = list(patches)
        self._applied: dict[Patch, tuple[Any, Any, Any]] = {}
        self._hook = AfterImport({patch.after for patch in self._patches}, self._apply)

    def install(self) -> None:
        self._hook.install()

    def remove(self) -> None:
        self._hook.remove()
        for patch, (owner, original, ours) in list(self._applied.items()):
            # If someone has wrapped ours since, putting the original back would drop theirs.
            if patch.lasting or vars(owner).get(patch.name) is not ours:
                continue
            if patch.adds:
                delattr(owner, patch.name)
            else:
                setattr(owner, patch.name, original)
            del self._applied[patch]

    def _apply(self, module: str) -> None:
        for patch in self._patches:
            if patch.after != module or patch in self._applied:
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
            # A static or class method is put back as one.
            original = vars(owner).get(patch.name, stock)
            setattr(owner, patch.name, ours := patch.wrap(stock))
            self._applied[patch] = owner, original, ours
