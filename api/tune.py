"""Choose among a kernel's few best programs by timing them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from egg_triton.driver.settings import PathLike
from egg_triton.ir.errors import InputError
from egg_triton.launch import device
from egg_triton.launch.check import Standard
from egg_triton.launch.compare.builds import Build, built
from egg_triton.launch.compare.tables import table_of
from egg_triton.launch.launches import Declined
from egg_triton.launch.observer import Launches, Visit
from egg_triton.launch.record import EVERY_LAUNCH, read_record, record_path
from egg_triton.launch.subjects import rules_of
from egg_triton.launch.winners import Winners
from egg_triton.plugin.activation import activation_for
from egg_triton.plugin.switch import observe, require_triton, reread_record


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
    standard = replace(activation.standard, expected=expected, tolerance=tolerance)
    if record := record_path(tuning):
        read_record(record)
    observer = Launches(partial(_tune, limit, standard, record), kernel)
    return [result for result, _ in observe(launch, activation, observer)]


def _tune(limit: int, standard: Standard, record: Path | None, at: Visit) -> Tuning:
    from egg_triton.launch.tuning.candidates import Space
    from egg_triton.launch.tuning.search import Search

    subject = at.subject
    result, is_changed = (
        Tuning(subject.own.src.name, subject.plan.chip, {}, None, record),
        bool(rules_of(at.ours)),
    )
    try:
        if subject.obstacle:
            raise Declined(subject.obstacle)
        with device.current().bench(at.launch, subject.effects) as bench:
            search = Search(subject, at.launch, bench, standard)
            winner = search.run(
                Space(subject.plan.first_choice, False, False, combines=False), limit - is_changed
            )
    except Declined as declined:
        build = built(lambda: at.ours)[0]
        return replace(
            result, builds={"1": replace(build, notes=[f"not checked: {declined}"])} if is_changed else {}
        )
    ours = [each for each in search.tried if each != search.stock and not search.standings[each].twin]
    labels = {search.stock: "stock"} | {each: str(rank) for rank, each in enumerate(ours, 1)}
    for candidate, label in labels.items() if ours else ():
        standing, kernel = search.standings[candidate], search.kernels.get(candidate)
        build = built(partial(search.kernels.get, candidate))[0] if kernel else Build(failure=standing.fault)
        is_right = not standing.fault.startswith("wrong") if standing.is_checked else None
        result.builds[label] = replace(build, ms=standing.ms, error=standing.error, is_right=is_right)
    # If stock alone is right by its own results, it may be the one that is wrong, so nothing wins.
    if not winner.code or not any(result.builds[labels[each]].is_right for each in ours):
        return result
    if record:
        policy = replace(subject.policy, record=record, strict=True)
        Winners(subject.name, subject.plan, policy).keep(EVERY_LAUNCH, winner, replaces=True)
        reread_record(record)
    return replace(result, winner=labels[search.leader])
