"""One kernel's binaries, each with its static figures and, if it can be launched, its error and its time."""

import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from egg_triton.backend.binaries import code_of
from egg_triton.backend.hazards import HOPPER, hazards_of
from egg_triton.backend.resource_usage import ResourceUsage, resource_usage_of
from egg_triton.launch import device
from egg_triton.launch.check import Check, Standard
from egg_triton.launch.device import Bench
from egg_triton.launch.launches import Declined
from egg_triton.launch.observer import Visit
from egg_triton.launch.regridding import splits_sums
from egg_triton.launch.subjects import rules_of
from egg_triton.launch.timer import runs_within

_TIMING = (125.0, 5, 125)
"""The milliseconds to spend on each binary, and the fewest and the most runs."""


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
    """How it misuses an MMA's registers or tiles. None on a chip that has no such hazard."""
    code: str = ""
    """A digest of its machine code."""


def built(make: Callable[[], Any], *, loads: bool = False) -> tuple[Build, Any]:
    """With the kernel, or None if it fails. Loading fails if the GPU has too little memory for it."""
    with noting_failure(build := Build()):
        kernel = make()
        if failure := getattr(kernel.metadata, "egg_triton_failure", ""):
            raise RuntimeError(failure)
        build.rules, build.notes = rules_of(kernel), list(getattr(kernel.metadata, "egg_triton_notes", []))
        build.figures, build.code = resource_usage_of(kernel), code_of(kernel)
        build.hazards = hazards_of(kernel) if kernel.metadata.arch == HOPPER else None
        if loads:
            kernel._init_handles()
    return build, None if build.failure else kernel


def measure(visit: Visit, makers: Sequence[Callable[[], Any]], standard: Standard | None) -> list[Build]:
    """The first binary is stock's. With no standard, numbers are not checked."""
    found = [built(make, loads=True) for make in makers]
    working = [(build, kernel) for build, kernel in found if kernel]
    try:
        if visit.subject.obstacle:
            raise Declined(visit.subject.obstacle)
        with device.current().bench(visit.launch, visit.subject.effects) as bench:
            if standard and working:
                _check(bench, visit, working, standard, has_stock=bool(found[0][1]))
            # Builds with the same machine code have the same time, whatever the noise.
            distinct = {build.code: kernel for build, kernel in working}
            slowest = max((each[0] for each in bench.time([*distinct.values()], 1)), default=0.0)
            times = bench.time([*distinct.values()], runs_within(_TIMING[0], slowest, *_TIMING[1:]))
        for build, _ in working:
            build.ms = median(times[[*distinct].index(build.code)])
    except Declined as declined:
        for build, _ in working:
            build.notes.append(f"not run: {declined}")
    return [build for build, _ in found]


def _check(
    bench: Bench, visit: Visit, working: list[tuple[Build, Any]], standard: Standard, has_stock: bool
) -> None:
    try:
        if not (has_stock or standard.expected):
            raise Declined("stock gives nothing to compare with; pass expected tensors")
        check = Check(bench, working[0][1], visit.subject.effects, standard)
        if not check.is_telling and not standard.expected and bench.make_up_data("constant"):
            check = Check(bench, working[0][1], visit.subject.effects, standard)
        if not check.is_telling:
            raise Declined("its tensors receive only zeros or NaNs, or nothing")
    except Declined as declined:
        for build, _ in working:
            build.notes.append(f"not checked: {declined}")
        return
    for build, kernel, runs in [(build, kernel, check.runs(kernel)) for build, kernel in working]:
        build.error = max(each.norm for run in runs for each in run.values())
        build.is_right = not check.fault(runs, splits_sums=splits_sums(kernel))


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
