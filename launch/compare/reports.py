"""Many kernels' comparisons as one ranking, for people or as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from egg_triton.launch.compare.comparisons import Comparison
from egg_triton.launch.compare.tables import aligned

JSON_VERSION = 1


def total_speed_up(found: Sequence[Comparison]) -> float | None:
    """Of all the GPU time that the shares are of. A kernel that fails or is wrong counts as stock."""
    shares = [(each.share, each.speed_up or 1.0) for each in found if each.share is not None]
    return 1 / (1 - sum(share * (1 - 1 / speed_up) for share, speed_up in shares)) if shares else None


def ranked(found: Sequence[Comparison]) -> list[Comparison]:
    """By share of GPU time, or else those that we change first."""
    return sorted(found, key=lambda each: (-(each.share or 0), not each.is_changed, each.kernel))


def report_of(found: Sequence[Comparison], *, is_folder: bool = False) -> str:
    """The table of each kernel that has something to show, and then the ranking."""
    total = total_speed_up(found)
    if total is None and len(found) == 1 and not is_folder:
        return str(found[0])
    shown = [each for each in ranked(found) if each.is_changed or each.is_alarming or len(found) == 1]
    ranking = _unlaunched(found) if total is None else _launched(found, total)
    return "\n\n".join([*map(str, shown), "\n".join(ranking)])


def _launched(found: Sequence[Comparison], total: float) -> list[str]:
    rows = [["kernel", "share", "launches", "stock ms", "speed-up", ""]]
    names = [each.kernel for each in found]
    for each in ranked(found):
        name = f"{each.kernel} ({each.sizes})" if names.count(each.kernel) > 1 else each.kernel
        share, ms = "-" if each.share is None else f"{each.share:.1%}", each.stock.ms
        speed_up = f"{each.speed_up:.2f}x" if each.speed_up else "-"
        rows.append([name, share, str(each.launches), f"{ms:.4f}" if ms else "-", speed_up, each.verdict])
    if (rest := 1 - sum(each.share or 0 for each in found)) > 5e-4:
        rows.append(
            [
                "all else",
                f"{rest:.1%}",
                "-",
                "-",
                "-",
                "not a Triton kernel, replayed by a graph, or not asked for",
            ]
        )
    rows.append(["total", "100.0%", "", "", f"{total:.2f}x", ""])
    return aligned(rows, ends_in_text=True)


def _unlaunched(found: Sequence[Comparison]) -> list[str]:
    def figures(each: Comparison, name: str) -> str:
        stock, ours = (getattr(build.figures, name, "-") for build in (each.stock, each.ours))
        return f"{stock} -> {ours}" if each.is_changed else str(stock)

    rows = [["kernel", "instructions", "in its loop", ""]]
    for each in ranked(found):
        rows.append(
            [each.kernel, figures(each, "instructions"), figures(each, "loop_instructions"), each.verdict]
        )
    changed = sum(each.is_changed for each in found)
    ending = (
        f"We change {changed} of {len(found)} binaries. Only timing tells a gain: compare a script on a GPU."
    )
    return [*aligned(rows, ends_in_text=True), ending]


def json_of(found: Sequence[Comparison]) -> str:
    """A figure that was not measured, or is infinite, is null."""

    def finite(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in pairs}

    kernels = [
        asdict(each, dict_factory=finite)
        | {"is_changed": each.is_changed, "speed_up": each.speed_up, "verdict": each.verdict}
        for each in ranked(found)
    ]
    return json.dumps(
        {"version": JSON_VERSION, "kernels": kernels, "speed_up": total_speed_up(found)}, indent=1
    )
