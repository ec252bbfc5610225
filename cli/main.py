"""The `egg-triton` command: each subcommand lives in a module of its own."""

import sys

import typer

from egg_triton import InputError
from egg_triton.cli.check import check
from egg_triton.cli.console import err, plain
from egg_triton.cli.opt import opt
from egg_triton.cli.rules import rules
from egg_triton.cli.uses import uses

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(opt)
app.command()(uses)
app.command()(check)
app.add_typer(rules, name="rules")


@app.callback()
def _root() -> None:
    """An equality-saturation optimiser for Triton IR."""


def main() -> None:
    try:
        app()
    except InputError as error:
        err.print(plain(f"error: {error}"))
        sys.exit(2)
