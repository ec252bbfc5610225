"""The subcommands of `egg-triton`. Each lives in a module of its own."""

import sys
from typing import Annotated

import typer

from egg_triton import __version__
from egg_triton.cli.bisect import bisect
from egg_triton.cli.calibrate import calibrate
from egg_triton.cli.check import check
from egg_triton.cli.compare import compare
from egg_triton.cli.exec import exec_
from egg_triton.cli.explain import explain
from egg_triton.cli.explore import explore
from egg_triton.cli.opt import opt
from egg_triton.cli.rules import rules
from egg_triton.cli.tune import tune
from egg_triton.cli.uses import uses

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich" if sys.stdout.isatty() else None,
)
app.command()(opt)
app.command()(uses)
app.command()(check)
app.command()(bisect)
app.command()(explain)
app.command()(explore)
app.command()(compare)
app.command()(tune)
app.command()(calibrate)
app.command("exec", context_settings={"allow_interspersed_args": False})(exec_)
app.add_typer(rules, name="rules")


def _version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        from triton import __version__ as triton_version

        print(f"egg-triton {__version__} (Triton {triton_version}, egglog {version('egglog')})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """An equality-saturation optimiser for Triton IR."""
