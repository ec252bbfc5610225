"""`egg-triton exec`."""

import json
import os
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

from typer import Argument, Option

from egg_triton.cli.options import Rules, grouped
from egg_triton.ir.errors import InputError

ScriptArguments = Annotated[
    list[str] | None, Argument(metavar="ARGS", help="The script's own arguments.", show_default=False)
]
Tune = Annotated[
    bool, Option("--tune", help="Time other binaries at each kernel's first launch, and keep the fastest.")
]
TuneBudget = Annotated[
    float | None,
    Option("--tune-budget", metavar="SECONDS", help="The time for tuning a kernel.", show_default="25"),
]
Tuning = Annotated[
    str | None,
    Option(
        "--tuning",
        metavar="FILE",
        help="The tuning record, or none.",
        show_default="~/.egg-triton/tuning.json",
    ),
]


@grouped
def exec_(
    script: Annotated[str, Argument(metavar="SCRIPT", help="A Python script, or a command on the PATH.")],
    arguments: ScriptArguments = None,
    *,
    options: Rules,
    is_module: Annotated[bool, Option("-m", help="SCRIPT names a module, as with python -m.")] = False,
    only: Annotated[
        list[str] | None,
        Option("--only", metavar="GLOB", help="Leave as stock each kernel whose name matches none of these."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option("--exclude", metavar="GLOB", help="Leave as stock each kernel whose name matches."),
    ] = None,
    trial: Annotated[
        bool, Option("--trial/--no-trial", help="Try each changed kernel against stock at its first launch.")
    ] = True,
    bitwise: Annotated[
        bool, Option("--bitwise", help="Keep a binary only if it gives stock's bits.")
    ] = False,
    tune: Tune = False,
    tune_budget: TuneBudget = None,
    regrid: Annotated[
        bool, Option("--regrid/--no-regrid", help="Let --tune change the grid, and take arguments as known.")
    ] = True,
    tuning: Tuning = None,
    strict: Annotated[bool, Option("--strict", help="Raise instead of falling back to stock.")] = False,
    verbose: Annotated[bool, Option("-v", "--verbose", help="Say what is done to each kernel.")] = False,
    report: Annotated[bool, Option("--report", help="At the end, say what became of each kernel.")] = False,
) -> None:
    """Run a script or a command, and the Python processes it starts, with the plug-in on.

    Options go before SCRIPT; whatever follows it is the script's.
    """
    _become(
        script, arguments or (), is_module, report, only=only, exclude=exclude or (), trial=trial,
        bitwise=bitwise, tune=tune, regrid=regrid,
        tune_budget=tune_budget, tuning=tuning, strict=strict, verbose=verbose, **options.arguments(),
    )  # fmt: skip


def _become(script: str, arguments: Sequence[str], is_module: bool, report: bool, **options: Any) -> NoReturn:
    """Become the program, under `enable(**options)`. Its Python children are enabled too."""
    from egg_triton.cli.scripts import existing
    from egg_triton.plugin.activation import activation_for, anchored

    is_script = is_module or script.endswith(".py") or (os.path.isfile(script) and _is_python(script))
    if is_script or not (program := shutil.which(script)):
        program = sys.executable
        start = [program, "-m", script] if is_module else [program, "--", existing(script)]
    else:
        start = [script]
    with warnings.catch_warnings(action="ignore"):
        # The script's own process gives the warnings.
        activation = activation_for(**options)
    # Its children may start in other folders.
    options = anchored(options) | {
        "tuning": options.get("tuning") and str(activation.record or "none"),
        "report": report,
    }
    path = [str(Path(__file__).with_name("startup")), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "EGG_TRITON_EXEC": json.dumps(options)}
    try:
        os.execve(program, [*start, *arguments], environment)
    except OSError as error:
        raise InputError(f"{script}: {error.strerror}") from None


def _is_python(path: str) -> bool:
    """Such a file runs on this Python, whichever its first line names."""
    if not os.access(path, os.X_OK | os.R_OK):
        return True
    with open(path, "rb") as file:
        first = file.readline(256)
    return b"python" in first or not first.startswith((b"#!", b"\x7fELF"))
