"""Compile one kernel in several ways and, if it can be launched, check and time each binary."""

import io
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rich.console import Console
from rich.progress import Progress, TextColumn

from egg_triton.backend.binaries import code_of
from egg_triton.backend.hazards import HOPPER, hazards_of
from egg_triton.backend.resource_usage import ResourceUsage, resource_usage_of
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.launch.effects import Effects, effects_of_kernel
from egg_triton.launch.launches import Subject
from egg_triton.launch.timer import ROUNDS, time_from_the_start
from egg_triton.launch.verdicts import Declined, admitted_error
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.switch import using

_WORSE_THAN_BEST = 1.1


@dataclass
class Build:
    """One binary of a kernel. What could not be measured is None."""

    rules: list[str] = field(default_factory=list)
    """The rules that built it."""
    figures: ResourceUsage | None = None
    ms: float | None = None
    error: float | None = None
    """Relative, in the Frobenius norm, in its worst output: against what was expected, or else stock."""
    is_right: bool | None = None
    """Whether that error is within the tolerance."""
    failure: str = ""
    """Why it does not compile or launch."""
    notes: list[str] = field(default_factory=list)
    hazards: list[str] | None = None
    """Its instructions that race with an unfinished MMA. None on a chip that has no such race."""
    code: str = ""
    """A digest of its machine code."""


@dataclass(frozen=True)
class Standard:
    """What a binary's numbers are held to."""

    expected: Mapping[str, Any] | None = None
    tolerance: float | None = None
    max_error: float = 0.0

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise InputError(f"--tolerance {self.tolerance}: expected a relative error of zero or more")


def standard_for(
    activation: Activation, expected: Mapping[str, Any] | None, tolerance: float | None
) -> Standard:
    return Standard(expected, tolerance, admitted_error(activation.settings))


@contextmanager
def progress_bar(title: str, steps: int) -> Iterator[Callable[[], object]]:
    """On a terminal only. It gives the function to call after each step."""
    console = Console(stderr=True, markup=False)
    bar = Progress(
        TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:], console=console,
        transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False,
        disable=not console.is_terminal,
    )  # fmt: skip
    with bar:
        yield partial(bar.update, bar.add_task(title, total=steps), advance=1, refresh=True)


def measure(subject: Subject, ways: Sequence[Activation | None], standard: Standard) -> list[Build]:
    """A build for each way; None is stock. The launch's tensors are left as they were."""
    with progress_bar(subject.name, len(ways) + ROUNDS * bool(subject.run)) as tick:
        builds, launches, effects = [], [], Effects()
        for way in ways:
            builds.append(build := Build())
            with using(way), noting_failure(build):
                kernel = subject.compile()
                build.rules = getattr(kernel.metadata, "egg_triton_rules", [])
                build.notes = list(getattr(kernel.metadata, "egg_triton_notes", []))
                build.figures, build.code = resource_usage_of(kernel), code_of(kernel)
                build.hazards = hazards_of(kernel) if kernel.metadata.arch == HOPPER else None
                if subject.run:
                    # This loads the binary, which fails if the GPU has too little memory for it.
                    kernel[1, 1, 1]
                    launches.append((build, partial(_launch, subject.run, way)))
                    effects = effects if launches[1:] else effects_of_kernel(kernel)
            tick()
        if launches:
            _run(subject, launches, effects, standard, tick)
    return builds


def _launch(run: Callable[[], object], way: Activation | None) -> None:
    with using(way):
        run()


@contextmanager
def noting_failure(build: Build) -> Iterator[None]:
    """Triton's passes write their error to descriptor 2, with a whole module, and raise a bare one."""
    sys.stderr.flush()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        real, failure = os.dup(2), None
        os.dup2(log.fileno(), 2)
        try:
            with redirect_stdout(io.StringIO()):
                yield
        except Exception as error:
            failure = error
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            os.close(real)
        log.seek(0)
        if failure is None:
            sys.stderr.write(log.read())
        elif not str(failure).startswith("egg-triton") and (said := re.search(r"error: (.+)", log.read())):
            build.failure = said[1][:300]
        else:
            build.failure = str(failure).strip().rpartition("\n")[2] or type(failure).__name__


def _run(
    subject: Subject,
    launches: Sequence[tuple[Build, Callable[[], None]]],
    effects: Effects,
    standard: Standard,
    tick: Callable[[], object],
) -> None:
    from egg_triton.launch.outputs import Memory, errors, rounding, says_something

    try:
        memory = Memory(subject.arguments or {}, None if effects.obstacle else effects)
    except Declined:
        memory = Memory(subject.arguments or {})
    try:
        reference = _expected(standard.expected or {}, memory.tensors)
        is_given = bool(reference)
        found: list[dict[str, float]] = []
        for _, launch in launches:
            outputs = memory.outputs_of(launch)
            if is_given:
                outputs = {name: tensor for name, tensor in outputs.items() if name in reference}
            elif not found:
                reference = outputs
            found.append(errors(outputs, reference))
        is_stock = not launches[0][0].rules
        for (build, _), own in zip(launches, found, strict=True):
            if not says_something(reference):
                build.notes.append("not checked: its tensors receive only zeros or NaNs, or nothing")
            elif not is_given and not is_stock:
                build.notes.append("not checked: stock gives nothing to compare with; pass expected tensors")
            else:
                build.error = max(own.values())
                build.is_right = all(
                    error < math.inf
                    and error
                    <= _bound(name, found, rounding(memory.tensors[name]) + effects.sensitivity, standard)
                    for name, error in own.items()
                )
        memory.restore()
        # Builds with the same machine code have the same time, whatever the noise.
        distinct = {build.code: launch for build, launch in launches[::-1]}
        times = time_from_the_start(list(distinct.values()), memory.rewind, tick)
    finally:
        memory.restore()
    for build, _ in launches:
        build.ms = times[list(distinct).index(build.code)]


def _expected(expected: Mapping[str, Any], tensors: Mapping[str, Any]) -> dict[str, Any]:
    for name, tensor in expected.items():
        if name not in tensors:
            problem = unknown_name("tensor parameter", name, list(tensors))
            raise InputError(f"expected: {problem}; if several kernels are launched, name one")
        if getattr(tensor, "shape", None) != tensors[name].shape or not hasattr(tensor, "double"):
            raise InputError(f"expected: {name} must be a torch tensor of shape {tuple(tensors[name].shape)}")
    return dict(expected)


def _bound(name: str, found: list[dict[str, float]], rounding: float, standard: Standard) -> float:
    if standard.tolerance is not None:
        return standard.tolerance
    # Against stock the best error is 0. Against expected tensors it is what the kernel's arithmetic costs.
    best = min(each.get(name, math.inf) for each in found)
    return _WORSE_THAN_BEST * best + rounding + standard.max_error
