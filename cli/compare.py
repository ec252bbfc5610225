"""`egg-triton compare`."""

from functools import partial
from typing import Annotated, Any

from typer import Exit, Option

from egg_triton import InputError
from egg_triton.cli.console import out, plain
from egg_triton.cli.exec import ScriptArguments, Tuning
from egg_triton.cli.options import Input, Rules, grouped

Kernel = Annotated[str | None, Option("--kernel", metavar="NAME", help="Only this kernel of the script.")]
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
    tuning: Tuning = None,
) -> None:
    """Show stock Triton's binary beside ours.

    For TTIR or file.py:kernel it needs no GPU, and gives registers, spills, shared memory and the main loop's instructions. For a script.py it runs the script, and also checks and times each kernel that it launches; put the script's options after --.

    Exits with 1 if ours fails or gives other numbers.
    """  # noqa: E501
    from egg_triton.measure import comparing
    from egg_triton.plugin import scripts

    subject: Any
    if source.file.endswith(".py") and not (source.signature or source.constants):
        subject = partial(scripts.run_script, scripts.existing(source.file), arguments or ())
    elif arguments:
        raise InputError(f"{arguments[0]}: only a script takes arguments")
    else:
        subject = comparing.python_kernel(source.file, source.signature, source.constants or ())
        subject = subject or source.text(options.settings())
    found = comparing.compare(
        subject, kernel=kernel, tolerance=tolerance, source=source.name, tuning=tuning,
        triton_options=comparing.parse_options(triton_options or ()), **options.arguments(),
    )  # fmt: skip
    out.print(plain("\n\n".join(map(str, found))))
    if any(each.ours.failure and each.stock.failure for each in found):
        raise InputError(f"{source.name}: Triton cannot compile this, with egg-triton or without")
    raise Exit(int(any(each.ours.failure or each.ours.is_right is False for each in found)))
