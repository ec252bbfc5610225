"""`egg-triton opt`."""

from typing import Annotated

from typer import Option

from egg_triton.cli.console import deliver, err
from egg_triton.cli.options import Input, Launch, Output, Rules, Split, Steps, grouped
from egg_triton.driver.optimizing import optimize_text
from egg_triton.driver.results import Result
from egg_triton.driver.settings import Settings
from egg_triton.frontends.files import joined


@grouped
def opt(
    source: Input,
    options: Rules,
    launch: Launch,
    output: Output = None,
    split: Split = False,
    recipe: Steps = None,
    schedule: Annotated[
        str | None,
        Option("--schedule", metavar="A,B+C", help="Run these stages in turn, or triton for its own order."),
    ] = None,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Leave out the summary.")] = False,
) -> None:
    """Print the best program for a target."""
    settings = launch.applied(options.settings(), recipe)
    texts = source.texts(settings, split)
    results = [(text, optimize_text(text, source.name, settings, schedule)) for text in texts]
    deliver(joined(result.text for _, result in results), output)
    for text, result in results:
        report(result, quiet, not quiet and _only_seems_better(text, result, settings))


def _only_seems_better(text: str, result: Result, settings: Settings) -> bool:
    if not result.rules_used or result.cost_after >= result.cost_before:
        return False
    from egg_triton.backend.sameness import compiles_alike

    return compiles_alike(text, result.text, settings)


def report(result: Result, quiet: bool, is_same_binary: bool = False) -> None:
    for note in result.notes:
        err.print(f"note: {note}", style="yellow")
    if quiet:
        return
    if not result.rules_used:
        err.print("No rule gave a better program.")
        return
    err.print(f"Rules: {', '.join(result.rules_used)}")
    if not result.cost_after:
        return
    if is_same_binary:
        err.print(f"No gain on {result.target}: Triton compiles both programs to the same machine code.")
        return
    err.print(
        f"Estimated cost on {result.target}: {result.cost_before:,.0f} -> {result.cost_after:,.0f} cycles"
    )
