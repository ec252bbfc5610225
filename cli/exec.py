"""`egg-triton exec`."""

from typing import Annotated

from typer import Argument, Option

from egg_triton.cli.options import Rules, grouped

ScriptArguments = Annotated[
    list[str] | None, Argument(metavar="ARGS", help="The script's own arguments.", show_default=False)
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
    tuning: Tuning = None,
    strict: Annotated[bool, Option("--strict", help="Raise instead of falling back to stock.")] = False,
    verbose: Annotated[bool, Option("-v", "--verbose", help="Say what is done to each kernel.")] = False,
) -> None:
    """Run a script, and the Python processes it starts, with the plug-in on.

    Options go before SCRIPT; whatever follows it is the script's.
    """
    from egg_triton.plugin.scripts import exec_script

    exec_script(
        script,
        arguments or (),
        is_module,
        tuning=tuning,
        strict=strict,
        verbose=verbose,
        **options.arguments(),
    )
