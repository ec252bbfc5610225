"""Get between the passes of Triton's own `make_ttgir`, without a copy of its pipeline.

A twin of that function runs with globals in which each `add_*(pm, ...)` is only noted. When it calls
`pm.run`, the noted passes run for real, in stretches, with our stages between them.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from egg_triton.frontends.parser import mlir


@dataclass(frozen=True)
class Cut:
    """Where a stage goes: before one pass if the pipeline has it, or else after the first of another."""

    after: str
    stage: Callable[[str, Any], str | None]
    """From the module's text and context to new text, or None to leave it."""
    before: str = ""


def with_cuts(make_ttgir: FunctionType, cuts: Sequence[Cut], left_out: Collection[str]) -> Callable[..., Any]:
    """A function that takes and returns what `make_ttgir` does. It serves for `make_ttir` too."""
    names = dict(make_ttgir.__globals__)
    if not (cuts or left_out) or not {"ir", "passes"} <= names.keys():
        # Without those names it is a user's own function, whose passes we cannot see.
        return make_ttgir
    names |= {name: _Noting(names[name]) for name in ("passes", "nvidia", "amd") if name in names}
    names["ir"] = _Noting(names["ir"], pass_manager=lambda context: _Passes(context, cuts, left_out))
    twin = FunctionType(make_ttgir.__code__, names, None, make_ttgir.__defaults__, make_ttgir.__closure__)
    return lambda module, *rest: twin(_Current(module), *rest).module


class _Current:
    """The module so far: `make_ttgir` goes on using its variable after a stage has replaced the module."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


class _Passes:
    """Stands in for a pass manager."""

    def __init__(self, context: Any, cuts: Sequence[Cut], left_out: Collection[str]) -> None:
        self.context, self.cuts, self.left_out = context, cuts, left_out
        self.noted: list[tuple[str, Callable[[Any], None]]] = []

    def _real(self) -> Any:
        from triton._C.libtriton import ir

        return ir.pass_manager(self.context)

    def enable_debug(self) -> Any:
        return self._real().enable_debug()

    def run(self, current: _Current, *label: str) -> None:
        names = [name for name, _ in self.noted]
        places = {
            names.index(cut.after): cut for cut in self.cuts if cut.after in names and cut.before not in names
        }
        places |= {names.index(cut.before) - 1: cut for cut in self.cuts if cut.before in names}
        manager = self._real()
        manager.enable_debug()
        for at, (name, add) in enumerate(self.noted):
            if name.removeprefix("add_") not in self.left_out:
                add(manager)
            if at in places:
                manager.run(current.module, *label)
                if (text := places[at].stage(current.module.str(), self.context)) is not None:
                    current.module = mlir.parse(text, self.context)
                manager = self._real()
                manager.enable_debug()
        manager.run(current.module, *label)


class _Noting:
    """Stands in for one of libtriton's modules."""

    def __init__(self, module: ModuleType, **own: Any) -> None:
        self.__dict__.update(own, _module=module)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._module, name)
        if isinstance(member, ModuleType):
            return _Noting(member)
        if isinstance(member, type) or not callable(member):
            return member

        def call(*arguments: Any, **options: Any) -> Any:
            if arguments and isinstance(arguments[0], _Passes):
                return arguments[0].noted.append((name, lambda real: member(real, *arguments[1:], **options)))
            return member(*(a.module if isinstance(a, _Current) else a for a in arguments), **options)

        return call
