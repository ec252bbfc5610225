"""`egg-triton opt`."""

from typing import Annotated

from typer import Option

from egg_triton.cli.console import deliver, err
from egg_triton.cli.options import Input, Launch, Output, Rules, Split, grouped
from egg_triton.driver.optimizing import optimize_text
from egg_triton.driver.results import Result
from egg_triton.frontends.files import joined


@grouped
def opt(
    source: Input,
    options: Rules,
    launch: Launch,
    output: Output = None,
    split: Split = False,
    schedule: Annotated[
        str | None,
        Option("--schedule", metavar="A,B+C", help="Run these stages in turn, or triton for its own order."),
    ] = None,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Leave out the summary.")] = False,
) -> None:
    """Print the best program for a target."""
    settings = launch.applied(options.settings())
    results = [optimize_text(text, source.name, settings, schedule) for text in source.texts(settings, split)]
    deliver(joined(result.text for result in results), output)
    for result in results:
        report(result, quiet)


def report(result: Result, quiet: bool) -> None:
    for note in result.notes:
        err.print(f"note: {note}", style="yellow")
    if quiet:
        return
    if not result.rules_used:
        err.print("No rule gave a better program.")
        return
    err.print(f"Rules: {', '.join(result.rules_used)}")
    err.print(
        f"Estimated cost on {result.target}: {result.cost_before:,.0f} -> {result.cost_after:,.0f} cycles"
    )
