"""`egg-triton tune`."""

from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from egg_triton.cli.compare import Kernel, Tolerance
from egg_triton.cli.console import out, plain
from egg_triton.cli.exec import ScriptArguments, Tuning
from egg_triton.cli.options import Rules, grouped


@grouped
def tune(
    script: Annotated[str, Argument(metavar="SCRIPT", help="A Python script that launches kernels.")],
    arguments: ScriptArguments = None,
    *,
    options: Rules,
    kernel: Kernel = None,
    limit: Annotated[int, Option("--limit", metavar="N", help="Try this many programs of each kernel.")] = 6,
    tolerance: Tolerance = None,
    tuning: Tuning = None,
) -> None:
    """Time each kernel's few best programs, and keep the fastest right one.

    It runs the script to get the kernels' arguments. enable() and exec then use the winners.

    Put the script's options after --.

    Exits with 1 if, for some kernel, none of our programs was found right.
    """
    from egg_triton.api import tune as tuner
    from egg_triton.cli import scripts

    found = tuner.tune(
        partial(scripts.run_script, scripts.existing(script), arguments or ()), kernel=kernel, limit=limit,
        tolerance=tolerance, tuning=tuning, **options.arguments(),
    )  # fmt: skip
    out.print(plain("\n\n".join(map(str, found))))
    raise Exit(int(any(each.builds and not each.winner for each in found)))
