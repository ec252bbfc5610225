"""Compile each program of an exploration with stock Triton, and time it if a script's launch shows how."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from egg_triton.extract.targets.target import named_target
from egg_triton.frontends.kernel import gpu_target
from egg_triton.ir.errors import InputError
from egg_triton.launch.compare.builds import Build, Standard, measure
from egg_triton.launch.launches import Subject, for_each_launch
from egg_triton.launch.timer import time_in_turn
from egg_triton.plugin.switch import activation_for, require_triton, using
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
        with _written(exploration, suffix) as paths:
            return {
                at: _built(at, partial(triton.compile, str(path), gpu, options)) for at, path in paths.items()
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

    def visit(subject: Subject) -> None:
        if not found:
            target = activation.settings.target or named_target(subject.chip)[0]
            settings = replace(activation.settings, target=target)
            exploration = explore(subject.compile().asm["ttir"], subject.name, settings, schedules)
            found.append((exploration, time_each(exploration, subject)))

    for_each_launch(script, activation, kernel, visit)
    return found[0]


def time_each(exploration: Exploration, subject: Subject) -> dict[str, Build]:
    """Triton's `ir_override` puts each program in the kernel's place. The tensors are left as they were."""
    from egg_triton.launch.outputs import Memory

    assert subject.run
    # Both pass their keywords on to the launch.
    compile_: Callable[..., Any] = subject.compile
    run: Callable[..., object] = subject.run

    def loaded(path: Path) -> Any:
        kernel = compile_(ir_override=str(path))
        # This loads the binary, which fails if the GPU has too little memory for it.
        kernel[1, 1, 1]
        return kernel

    memory = Memory(subject.arguments or {})
    with _written(exploration, ".ttir") as paths, using(None):
        builds = {letter: _built(letter, partial(loaded, path)) for letter, path in paths.items()}
        working = [letter for letter, build in builds.items() if not build.failure]
        try:
            times = time_in_turn([partial(run, ir_override=str(paths[letter])) for letter in working])
        finally:
            memory.restore()
    for letter, ms in zip(working, times, strict=True):
        builds[letter].ms = ms
    return builds


def _built(letter: str, compile_: Callable[[], Any]) -> Build:
    return measure(Subject(f"program {letter}", "", compile_), [None], Standard())[0]


@contextmanager
def _written(exploration: Exploration, suffix: str) -> Iterator[dict[str, Path]]:
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        paths = {letter: Path(folder, letter + suffix) for letter in exploration.programs}
        for letter, path in paths.items():
            path.write_text(exploration.programs[letter].text, encoding="utf-8")
        yield paths
