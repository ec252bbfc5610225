"""Act on a module as soon as it has been imported, without importing it ourselves."""

import sys
from collections.abc import Callable, Collection
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class AfterImport:
    """An import hook. While installed, it calls `act` with each of the names once that module has run."""

    def __init__(self, names: Collection[str], act: Callable[[str], None]) -> None:
        self._names, self._act = names, act

    def install(self) -> None:
        if self in sys.meta_path:
            return
        # A new list, as another thread may be going through the old one.
        sys.meta_path = [self, *sys.meta_path]
        for name in filter(sys.modules.get, self._names):
            # This waits if another thread is still importing it.
            import_module(name)
            self._act(name)

    def remove(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._names or self not in (finders := sys.meta_path):
            return None
        later = finders[finders.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name and self in sys.meta_path:
                    self._act(name)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
