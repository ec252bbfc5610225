"""`egg-triton explain`."""

from typing import Annotated

from typer import Option

from egg_triton import InputError
from egg_triton.cli.console import deliver, err, plain
from egg_triton.cli.options import Input, Launch, Output, Rules, Steps, grouped


@grouped
def explain(
    source: Input,
    options: Rules,
    launch: Launch,
    output: Output = None,
    recipe: Steps = None,
    why_not: Annotated[
        str | None, Option("--why-not", metavar="RULE", help="Say why this rule, or rule set, was not used.")
    ] = None,
    html: Annotated[
        str | None, Option("--html", metavar="PAGE", help="Also write the diff and the e-graph as a page.")
    ] = None,
) -> None:
    """Show which rules built each changed op, and what lost at what estimated cost."""
    if why_not is not None and html is not None:
        raise InputError("--why-not answers in text, so leave out --html")
    if html is not None:
        from egg_triton.workbench.explain import drawing

        drawing.graphviz()
    settings = launch.applied(options.settings(), recipe)
    text = source.text(settings)
    if why_not is not None:
        from egg_triton.workbench.explain import why_not as reasons

        deliver(plain(reasons.why_not(text, source.name, settings, why_not)), output)
        return
    from egg_triton.workbench.explain import explaining

    explanation = explaining.explain(text, source.name, settings)
    if html is not None:
        from egg_triton.workbench.explain.page import page_of

        deliver(page_of(explanation), html)
    if html != "-":
        deliver(plain(str(explanation)), output)
    for note in explanation.notes:
        err.print(plain(f"note: {note}"), style="yellow")
