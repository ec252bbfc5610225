"""What tuning says on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from egg_triton.backend.plans import Candidate
from egg_triton.ir.recipes import besides
from egg_triton.launch.outcomes import in_words
from egg_triton.launch.record import Winner
from egg_triton.launch.tuning.candidates import Standing, Standings


def say(kernel: str, text: str) -> None:
    sys.stderr.write(f"egg-triton: {kernel}: {text}\n")


@contextmanager
def progress_line(kernel: str, sizes: str, seconds: float) -> Iterator[Callable[[int, float], None]]:
    """A terminal gets one line that changes and then goes. A log gets it once."""
    opening = f"tuning for {sizes}, for up to {seconds:g} s"
    if not (console := Console(stderr=True)).is_terminal:
        say(kernel, opening)
        yield lambda tried, speed_up: None
        return

    def line(text: str) -> Text:
        return Text(f"egg-triton: {kernel}: {text}", no_wrap=True, overflow="ellipsis")

    with Live(
        line(opening), console=console, transient=True, auto_refresh=False, redirect_stdout=False,
        redirect_stderr=False,
    ) as live:  # fmt: skip
        yield lambda tried, speed_up: live.update(
            line(f"tuning: {tried} tried, best {speed_up:.2f}x; {sizes}"), refresh=True
        )


def summary(winner: Winner, tried: int, seconds: float) -> str:
    return f"tried {tried} binaries in {seconds:.1f} s; {in_words(winner)}"


def describe(candidate: Candidate, standing: Standing) -> str:
    rules = ", ".join([*map(str, candidate.recipe), *besides(candidate.recipe, standing.rules)]) or "no rules"
    return f"num_warps={candidate.warps}, num_stages={candidate.stages}, {rules}"


def results(standings: Standings, stock: Candidate) -> Iterator[str]:
    """A line for each candidate, fastest first."""
    for candidate, standing in sorted(standings.items(), key=lambda item: item[1].ms or float("inf")):
        remark = standing.fault or ("" if standing.is_checked else "dropped early")
        if standing.twin:
            remark = "the same code as " + ("stock" if standing.twin == stock else "another")
        time = f"{standing.ms:.4f} ms" if standing.ms else "-"
        built = f"built in {standing.seconds:.1f} s" if standing.seconds else ""
        what = "stock" if candidate == stock else describe(candidate, standing)
        yield f"{time:>12}  {built:15}  {what}{f' ({remark})' * bool(remark)}"
