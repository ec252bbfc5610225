"""What tuning says on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from egg_triton.launch.tuning.search import Outcome, describe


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


def summary(outcome: Outcome, seconds: float) -> str:
    spent = f"tried {len(outcome.standings)} binaries in {seconds:.1f} s"
    if outcome.winner.is_stock:
        return f"{spent}, and none beats stock"
    speed = f"{outcome.stock_ms / outcome.ms:.2f}x stock" if outcome.stock_ms else f"{outcome.ms:.4f} ms"
    return f"{spent}; {speed} with {describe(outcome.winner, outcome.standings[outcome.winner])}"


def results(outcome: Outcome) -> Iterator[str]:
    """A line for each rival, fastest first."""
    for rival, standing in sorted(outcome.standings.items(), key=lambda item: item[1].ms or float("inf")):
        remark = standing.fault or ("" if standing.is_checked else "dropped early")
        if standing.twin:
            remark = "the same code as " + ("stock" if standing.twin.is_stock else "another")
        time = f"{standing.ms:.4f} ms" if standing.ms else "-"
        built = f"built in {standing.seconds:.1f} s" if standing.seconds else ""
        yield f"{time:>12}  {built:15}  {describe(rival, standing)}{f' ({remark})' * bool(remark)}"
