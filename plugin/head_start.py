"""Compile a kernel as stock on a second core while the rules look at it, since they leave most alone.

A stage's output is taken over only if its input is the same text, so the binary never depends on this.
"""

import os
import re
import sys
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from egg_triton.backend.pipeline import Cut, with_cuts
from egg_triton.frontends.parser import mlir

_REPORTING = re.compile(r"(MLIR|LLVM|NVPTX|AMDGCN|TRITON)_.*(DUMP|TIMING|DEBUG|DIAGNOSTICS|REPRODUCER)")
"""Switches that make Triton's stages print or write, which must not happen twice."""
_SWITCH_SECONDS = 0.0003
"""Triton needs the GIL dozens of times, each for a moment. By default it would wait 5 ms for every one."""


def goes_unnoticed(backend: Any, options: Any) -> bool:
    """Whether a core is likely to be free, and nobody watches or has replaced Triton's stages."""
    from triton import knobs

    kind = type(backend)
    stages = (getattr(kind, name) for name in dir(kind) if name.startswith(("make_", "add_stages")))
    return (
        threading.current_thread() is threading.main_thread()
        and len(os.sched_getaffinity(0)) > 1
        and all(getattr(stage, "__module__", "") == kind.__module__ for stage in stages)
        and not (knobs.runtime.add_stages_inspection_hook or options.instrumentation_mode)
        and not any(map(_REPORTING.match, os.environ))
    )


def _note(texts: dict[int, str], at: int, text: str, _: Any) -> None:
    texts[at] = text


class HeadStart:
    """The stages from `ttgir` on as they run if no rule fires, with a back end and a context of their own."""

    def __init__(
        self,
        ttir: str,
        backend: Any,
        options: Any,
        metadata: dict[str, Any],
        cuts: Sequence[Cut] = (),
        left_out: Collection[str] = (),
    ) -> None:
        from triton.backends.compiler import Language

        self._backend = type(backend)(backend.target)
        self._ttir = ttir
        self._at_cuts: dict[int, str] = {}
        noting = [replace(cut, stage=partial(_note, self._at_cuts, at)) for at, cut in enumerate(cuts)]
        self._backend.make_ttgir = with_cuts(type(backend).make_ttgir, noting, left_out)
        self._stages: dict[str, Any] = {}
        self._backend.add_stages(self._stages, options, Language.TRITON)
        del self._stages["ttir"]
        self._metadata = dict(metadata)
        self._module: Any = None
        self._switch_seconds = sys.getswitchinterval()
        sys.setswitchinterval(min(self._switch_seconds, _SWITCH_SECONDS))
        self._thread = ThreadPoolExecutor(1, "egg-triton")
        self._steps = {name: self._thread.submit(self._run, name) for name in self._stages}

    def _run(self, name: str) -> tuple[str, Any, dict[str, Any]]:
        """The stage's output, as text too, and what it has changed in the metadata."""
        before = dict(self._metadata)
        module, self._module = self._module, None
        if name == "ttgir":
            module = mlir.parse(self._ttir, self._new_context())
        elif module is None:
            raise RuntimeError("an earlier stage has failed")
        self._module = self._stages[name](module, self._metadata)
        changes = {key: new for key, new in self._metadata.items() if key not in before or before[key] != new}
        return str(self._module), self._module, changes

    def _new_context(self) -> Any:
        """With no other back end's dialects, which would leave attributes in the LLVM IR."""
        from triton._C.libtriton import ir

        context = ir.context()
        ir.load_dialects(context)
        self._backend.load_dialects(context)
        return context

    def take_ttgir(self, ttir: str, cuts: Sequence[Cut], context: Any, metadata: dict[str, Any]) -> Any:
        """What `ttgir` makes of that text, or None if it has not run on it, or a cut's rules change it."""
        step = self._steps["ttgir"]
        is_ready = ttir == self._ttir and not step.cancelled() and not step.exception()
        if not is_ready or any(cuts[at].stage(text, context) for at, text in self._at_cuts.items()):
            self.give_up()
            return None
        text, _, changes = step.result()
        metadata |= changes
        return mlir.parse(text, context)

    def take(self, name: str, module: Any, metadata: dict[str, Any]) -> Any:
        """What a stage after `ttgir` makes of `module`, or None if it has not run on that."""
        names = list(self._steps)
        earlier, step = self._steps[names[names.index(name) - 1]], self._steps[name]
        if step.cancelled() or earlier.exception() or earlier.result()[0] != str(module):
            self.give_up()
            return None
        _, output, changes = step.result()
        metadata |= changes
        return output

    def give_up(self) -> None:
        """The stage that is running still ends."""
        self._thread.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        """No thread of ours outlives a compile, so the program may fork."""
        sys.setswitchinterval(self._switch_seconds)
        self._thread.shutdown(cancel_futures=True)
