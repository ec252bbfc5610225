"""`egg-triton exec`."""

import json
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

from typer import Argument, Option

from egg_triton.cli.options import Rules, grouped

ScriptArguments = Annotated[
    list[str] | None, Argument(metavar="ARGS", help="The script's own arguments.", show_default=False)
]
Tune = Annotated[
    bool, Option("--tune", help="Time rival binaries at each kernel's first launch, and keep the fastest.")
]
TuneBudget = Annotated[
    float | None,
    Option("--tune-budget", metavar="SECONDS", help="The time for tuning a kernel.", show_default="15"),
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
    script: Annotated[str, Argument(metavar="SCRIPT", help="A Python script.")],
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
    tune: Tune = False,
    tune_budget: TuneBudget = None,
    tuning: Tuning = None,
    strict: Annotated[bool, Option("--strict", help="Raise instead of falling back to stock.")] = False,
    verbose: Annotated[bool, Option("-v", "--verbose", help="Say what is done to each kernel.")] = False,
) -> None:
    """Run a script, and the Python processes it starts, with the plug-in on.

    Options go before SCRIPT; whatever follows it is the script's.
    """
    _become(
        script, arguments or (), is_module, only=only, exclude=exclude or (), tune=tune,
        tune_budget=tune_budget, tuning=tuning, strict=strict, verbose=verbose, **options.arguments(),
    )  # fmt: skip


def _become(script: str, arguments: Sequence[str], is_module: bool, **options: Any) -> NoReturn:
    """Become `python script arguments`, under `enable(**options)`. Its Python children are enabled too."""
    from egg_triton.launch.racing.tuner import activation_of
    from egg_triton.plugin.scripts import existing
    from egg_triton.plugin.switch import require_triton

    if not is_module:
        existing(script)
    require_triton()
    with warnings.catch_warnings(action="ignore"):
        # The script's own process gives the warnings.
        activation = activation_of(**options)
    # Its children may start in other folders.
    options["tuning"] = options.get("tuning") and str(activation.record or "none")
    options["rule_files"] = [os.path.abspath(path) for path in options.get("rule_files", ())]
    if options.get("target", "").lower().endswith(".toml"):
        options["target"] = os.path.abspath(options["target"])
    path = [str(Path(__file__).with_name("startup")), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "EGG_TRITON_EXEC": json.dumps(options)}
    os.execve(sys.executable, [sys.executable, "-m" if is_module else "--", script, *arguments], environment)
