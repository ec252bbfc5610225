"""`egg-triton opt`."""

from typing import Annotated

from typer import Option

from egg_triton.cli.console import deliver, err
from egg_triton.cli.options import Input, Output, Rules, grouped
from egg_triton.optimizing import Result, optimize_text


@grouped
def opt(
    source: Input,
    options: Rules,
    output: Output = None,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Leave out the summary.")] = False,
) -> None:
    """Print the best program for a target."""
    settings = options.settings()
    result = optimize_text(source.text(settings), source.name, settings)
    deliver(result.text, output)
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
