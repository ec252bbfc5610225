"""Choose among a kernel's few best programs by timing them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from egg_triton.driver.settings import PathLike
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.errors import InputError
from egg_triton.launch.compare.builds import Build, Standard, measure, standard_for
from egg_triton.launch.compare.tables import table_of
from egg_triton.launch.launches import Subject, for_each_launch
from egg_triton.launch.programs import other_programs, probe
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.record import Winner, keep_winner, read_record, record_path
from egg_triton.plugin.switch import activation_for, require_triton, reread_record

_NOISE = 1.01
"""The cost model's choice stands unless another is this much faster."""


@dataclass(frozen=True)
class Tuning:
    """What `tune` returns for one kernel. It prints as a table."""

    kernel: str
    chip: str
    builds: dict[str, Build]
    """"stock", then "1" for the cost model's choice, and so on in its order. Empty if there is no choice."""
    winner: str | None
    """The key of the fastest right build, or None if nothing could be kept."""
    record: Path | None

    def __str__(self) -> str:
        title = f"{self.kernel} on {self.chip}"
        if not self.builds:
            return f"{title}: no rule changes this kernel"
        if self.winner is None:
            return f"{table_of(title, self.builds)}\nNothing is kept: none of our programs was found right."
        kept = f", and is kept in {self.record}" if self.record else ""
        return f"{table_of(title, self.builds)}\nThe winner is {self.winner}{kept}."


def tune(
    launch: Callable[[], object],
    *,
    kernel: str | None = None,
    limit: int = 6,
    expected: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    tuning: PathLike | None = None,
    **options: Any,
) -> list[Tuning]:
    """Time stock and the few best programs of each kernel, and keep the fastest right one for `enable`.

    A winner holds for the same kernel, types, constants, launch options and GPU, under `enable(**options)`.

    Args:
        launch: A function that launches kernels, such as `lambda: matmul(a, b)`. Each binary is tuned on
            the arguments of its first launch.
        kernel: Only the launches of the kernel of this name.
        limit: How many of our programs to try.
        expected: The right values of output tensors, by parameter name. By default, stock's.
        tolerance: The relative error beyond which a result is wrong. By default, what rounding explains.
        tuning: The record to add to, or "none". By default, the one that `enable` reads by default.

    Raises:
        InputError: For a bad argument, a damaged record, or if there is no GPU.
    """
    require_triton()
    if limit < 1:
        raise InputError(f"--limit {limit}: expected one or more")
    activation = activation_for(tuning="none", **options)
    standard = standard_for(activation, expected, tolerance)
    if record := record_path(tuning):
        read_record(record)
    return for_each_launch(
        launch, activation, kernel, lambda subject: _tune(subject, activation, limit, standard, record)
    )


def _tune(
    subject: Subject, activation: Activation, limit: int, standard: Standard, record: Path | None
) -> Tuning:
    identity, steerings = candidates(subject, activation, limit)
    if not steerings:
        return Tuning(subject.name, subject.chip, {}, None, record)
    ways = {"stock": None} | {
        str(rank): replace(activation, strict=True, verbose=False, constraints=constraints, is_rival=True)
        for rank, constraints in enumerate(steerings, 1)
    }
    builds = dict(zip(ways, measure(subject, list(ways.values()), standard), strict=True))
    winner = fastest(builds)
    if winner and record:
        way, build = ways[winner], builds[winner]
        keep_winner(
            record, identity,
            Winner(subject.name, subject.chip, build.rules, build.ms or 0.0,
                   way.constraints if way else None),
        )  # fmt: skip
        reread_record(record)
    return Tuning(subject.name, subject.chip, builds, winner, record)


def candidates(
    subject: Subject, activation: Activation, limit: int
) -> tuple[str, list[dict[str, Constraints]]]:
    """The kernel's identity, and how to steer to its best programs. Each varies one stage from the best."""
    try:
        found = probe(subject.compile, activation)
    except Exception as error:
        raise InputError(f"{subject.name}: egg-triton fails on this kernel: {error}; see compare") from error
    if not found:
        return "", []
    ordered = sorted(other_programs(found, limit), key=lambda each: each.extra)
    others = [{each.stage: each.constraints} for each in ordered]
    return found.identity, [{}, *others][:limit] if others or found.compilation.rules_used else []


def fastest(builds: Mapping[str, Build]) -> str | None:
    """If stock alone is right by its own results, it may be the one that is wrong, so nothing wins."""
    right = {label: build.ms for label, build in builds.items() if build.is_right and build.ms}
    if right.keys() <= {"stock"}:
        return None
    right = {label: ms for label, ms in right.items() if not builds[label].hazards} or right
    return min(right, key=lambda label: right[label] / (_NOISE if label == "1" else 1))
