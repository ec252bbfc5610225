"""Builds of one kernel, side by side as text."""

from collections.abc import Mapping
from dataclasses import astuple

from egg_triton.measure.builds import Build

_STATIC = ("registers", "spills", "shared", "loop", "matrix")
_MEASURED = ("ms", "speed-up", "error")


def table_of(title: str, builds: Mapping[str, Build]) -> str:
    """A row for each, and then its rules and notes. The first is the baseline."""
    baseline = next(iter(builds.values())).ms
    is_timed = any(build.ms for build in builds.values())
    rows = [["", *_STATIC, *(_MEASURED if is_timed else ())]]
    remarks = []
    for label, build in builds.items():
        row = [label, *(map(str, astuple(build.figures)) if build.figures else "-" * len(_STATIC))]
        if is_timed:
            row.append(f"{build.ms:.4f}" if build.ms else "-")
            row.append(f"{baseline / build.ms:.2f}x" if baseline and build.ms else "-")
            row.append("-" if build.error is None else f"{build.error:.1e}")
        rows.append(row)
        said = [", ".join(build.rules), *build.notes, build.failure and f"fails: {build.failure}"]
        said.append("WRONG: its error is beyond the tolerance" * (build.is_right is False))
        remarks += [f"{label}: {text}" for text in said if text]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return "\n".join([title, *lines, *remarks])
