"""`egg-triton compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from egg_triton import InputError
from egg_triton.cli.console import out, plain
from egg_triton.cli.exec import ScriptArguments, Tune, TuneBudget, Tuning
from egg_triton.cli.options import Input, Rules, grouped

Kernel = Annotated[str | None, Option("--kernel", metavar="NAME", help="Only the kernel of this name.")]
Tolerance = Annotated[
    float | None,
    Option("--tolerance", metavar="E", help="The relative error beyond which a result is wrong."),
]


@grouped
def compare(
    source: Input,
    arguments: ScriptArguments = None,
    *,
    options: Rules,
    triton_options: Annotated[
        list[str] | None, Option("--option", metavar="NAME=VALUE", help="One of Triton's, as num_warps=8.")
    ] = None,
    kernel: Kernel = None,
    tolerance: Tolerance = None,
    tune: Tune = False,
    tune_budget: TuneBudget = None,
    tuning: Tuning = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Show stock Triton's binary beside ours.

    For TTIR, file.py:kernel, or a folder such as Triton's cache, it needs no GPU, and gives registers, spills, shared memory and instructions. For a script.py it runs the script, checks and times each kernel that it launches, and ranks them by their share of GPU time; put the script's options after --.

    Exits with 1 if ours fails or gives other numbers.
    """  # noqa: E501
    from egg_triton.api import compare as comparing
    from egg_triton.cli import scripts
    from egg_triton.launch.compare import reports

    subject: Any
    is_folder = source.file != "-" and Path(source.file).is_dir()
    if source.file.endswith(".py") and not (source.signature or source.constants or is_folder):
        subject = partial(scripts.run_script, scripts.existing(source.file), arguments or ())
    elif arguments:
        raise InputError(f"{arguments[0]}: only a script takes arguments")
    elif is_folder:
        subject = Path(source.file)
    else:
        subject = comparing.python_kernel(source.file, source.signature, source.constants or ())
        subject = subject or source.text(options.settings())
    found = comparing.compare(
        subject, kernel=kernel, tolerance=tolerance, source=source.name, profile=True, tune=tune,
        tune_budget=tune_budget, tuning=tuning, triton_options=comparing.parse_options(triton_options or ()),
        **options.arguments(),
    )  # fmt: skip
    out.print(reports.json_of(found) if as_json else plain(reports.report_of(found, is_folder=is_folder)))
    if (all if is_folder else any)(each.ours.failure and each.stock.failure for each in found):
        raise InputError(f"{source.name}: Triton cannot compile this, with egg-triton or without")
    faults = (each.ours.is_right is False or (each.ours.failure and not each.stock.failure) for each in found)
    raise Exit(int(any(faults)))
