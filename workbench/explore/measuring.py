"""Compile each program of an exploration with stock Triton, and time it if a script's launch shows how."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from egg_triton.backend.binaries import kernel_of
from egg_triton.backend.builds import build_stock
from egg_triton.extract.targets.target import named_target
from egg_triton.frontends.kernel import gpu_target
from egg_triton.ir.errors import InputError
from egg_triton.launch.compare.builds import Build, built, measure
from egg_triton.launch.observer import Launches, Visit
from egg_triton.plugin.activation import activation_for
from egg_triton.plugin.switch import observe, require_triton, using
from egg_triton.workbench.explore.exploring import Exploration, explore

_WARPS = re.compile(r'"ttg\.num-(warps|ctas)" = (\d+)')


def compile_each(exploration: Exploration) -> dict[str, Build]:
    """Static figures, by the programs' letters. No GPU is needed."""
    require_triton()
    import triton

    target = exploration.target
    if not target or not re.fullmatch(r"cuda:\d+|hip:gfx\w+", target.chip):
        raise InputError(f"--measure: Triton has no back end for {target.name if target else 'this module'}")
    gpu = gpu_target(target.chip, target.lanes)
    text = next(iter(exploration.programs.values())).text
    options = {f"num_{key}": int(count) for key, count in _WARPS.findall(text)}

    def compiled_as(suffix: str) -> dict[str, Build]:
        with _written(exploration, suffix) as paths, using(None):
            return {
                at: built(partial(triton.compile, str(path), gpu, options))[0] for at, path in paths.items()
            }

    # Named .ttir, TTGIR too goes through every pass. If it is too far along, it skips those on TTGIR.
    builds = compiled_as(".ttir")
    if options and _failures(builds) and _failures(late := compiled_as(".ttgir")) < _failures(builds):
        for build in late.values():
            build.notes.append("compiled without Triton's TTGIR passes, which fail on this module")
        return late
    return builds


def _failures(builds: dict[str, Build]) -> int:
    return sum(bool(build.failure) for build in builds.values())


def explore_launch(
    script: Callable[[], object], kernel: str | None, schedules: Sequence[str], **options: Any
) -> tuple[Exploration, dict[str, Build]]:
    """Explore the first kernel that a script launches, and time each program on that launch's arguments."""
    activation = activation_for(tuning="none", **options)
    found: list[tuple[Exploration, dict[str, Build]]] = []

    def visit(at: Visit) -> None:
        if not found:
            plan = at.subject.plan
            settings = replace(plan.settings, target=plan.settings.target or named_target(plan.chip)[0])
            exploration = explore(plan.ttir, at.subject.own.src.name, settings, schedules)
            found.append((exploration, time_each(exploration, at)))

    observe(script, activation, Launches(visit, kernel))
    return found[0]


def time_each(exploration: Exploration, at: Visit) -> dict[str, Build]:
    """Each program as plain Triton compiles it, on copies of the launch's tensors."""
    plans = [replace(at.subject.plan, ttir=each.text) for each in exploration.programs.values()]
    makers = [
        partial(kernel_of, plan, plan.ttir, at.subject.own.src, partial(build_stock, plan)) for plan in plans
    ]
    return dict(zip(exploration.programs, measure(at, makers, None), strict=True))


@contextmanager
def _written(exploration: Exploration, suffix: str) -> Iterator[dict[str, Path]]:
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        paths = {letter: Path(folder, letter + suffix) for letter in exploration.programs}
        for letter, path in paths.items():
            path.write_text(exploration.programs[letter].text, encoding="utf-8")
        yield paths
