"""Builds of one kernel, side by side as text."""

from collections.abc import Mapping, Sequence

from egg_triton.launch.compare.builds import Build

_STATIC = {
    "registers": "registers", "spills": "spills", "shared": "shared", "kernel": "instructions",
    "loop": "loop_instructions", "matrix": "loop_matrix_instructions",
}  # fmt: skip
_MEASURED = ("ms", "speed-up", "error")


def table_of(title: str, builds: Mapping[str, Build]) -> str:
    """A row for each, and then its rules and notes. The first is the baseline."""
    baseline = next(iter(builds.values())).ms
    is_timed = any(build.ms for build in builds.values())
    has_hazards = any(build.hazards is not None for build in builds.values())
    rows = [["", *_STATIC, *["hazards"] * has_hazards, *(_MEASURED if is_timed else ())]]
    remarks = []
    for label, build in builds.items():
        row = [label, *(str(getattr(build.figures, name, "-")) for name in _STATIC.values())]
        if has_hazards:
            row.append("-" if build.hazards is None else str(len(build.hazards)))
        if is_timed:
            row.append(f"{build.ms:.4f}" if build.ms else "-")
            row.append(f"{baseline / build.ms:.2f}x" if baseline and build.ms else "-")
            row.append("-" if build.error is None else f"{build.error:.1e}")
        rows.append(row)
        said = [", ".join(build.rules), *build.notes, build.failure and f"fails: {build.failure}"]
        said.append("WRONG: its error is beyond the tolerance" * (build.is_right is False))
        said += [
            f"HAZARD: it may give wrong numbers, as a register that an unfinished MMA reads is overwritten "
            f"at {first} (triton-lang/triton#9433)"
            for first in (build.hazards or [])[:1]
        ]
        remarks += [f"{label}: {text}" for text in said if text]
    return "\n".join([title, *aligned(rows), *remarks])


def aligned(rows: Sequence[Sequence[str]], *, ends_in_text: bool = False) -> list[str]:
    """The first column is of names, and those after it are of figures."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    widths[-1] *= not ends_in_text
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows]
