"""`egg-triton calibrate`."""

from typing import Annotated

from typer import Option

from egg_triton.cli.console import deliver, err
from egg_triton.cli.options import Output


def calibrate(
    target: Annotated[
        str | None, Option("--target", metavar="T", help="The costs to start from; by default, this GPU's.")
    ] = None,
    output: Output = None,
    samples: Annotated[
        str | None, Option("--samples", metavar="FILE", help="Also write the timings, as JSON.")
    ] = None,
) -> None:
    """Fit a target file to this machine's GPU. It takes a few minutes."""
    from rich.progress import Progress

    from egg_triton.workbench.calibration import fit

    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("Compiling and timing", total=None)
        result = fit.calibrate(target, lambda done, total: bar.update(task, completed=done, total=total))
    err.print(result.report)
    deliver(result.text, output)
    if samples:
        deliver(result.samples_json(), samples)
