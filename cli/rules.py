"""`egg-triton rules`."""

from textwrap import indent
from typing import Annotated

from rich.table import Table
from rich.text import Text
from typer import Argument, Exit, Option, Typer

from egg_triton import InputError
from egg_triton.cli.console import deliver, err, out, plain, show_table
from egg_triton.cli.options import Input, grouped
from egg_triton.driver.settings import resolve

_MARKS = {True: Text("ok  ", "green"), False: Text("FAIL", "bold red"), None: Text("skip", "yellow")}

rules = Typer(no_args_is_help=True, help="Write, test and list rewrite rules.")
Files = Annotated[list[str] | None, Argument(metavar="[FILE]...", help="Rule files.", show_default=False)]


@rules.command()
def new(name: Annotated[str, Argument(metavar="NAME", help="The rule's name, and its file's.")]) -> None:
    """Write NAME.egg here: a working rule with its examples, to start from."""
    from egg_triton.workbench.authoring.reference import new_rule_file

    path = new_rule_file(name)
    err.print(f"Wrote {path}. Edit it, and run: egg-triton rules test {path}")


@rules.command()
def test(
    files: Files = None,
    watch: Annotated[bool, Option("--watch", help="Run again whenever a file is saved.")] = False,
) -> None:
    """Run rules on their examples; with no FILE, every built-in rule. Exits with 1 if one fails."""
    if not watch:
        raise Exit(0 if _passes(files or []) else 1)
    from egg_triton.workbench.authoring.reference import saves

    for _ in saves(files or []):
        try:
            _passes(files or [])
        except InputError as error:
            err.print(plain(f"error: {error}"))
        err.print("Waiting for a save; Ctrl-C ends this.\n")


def _passes(files: list[str]) -> bool:
    from egg_triton.workbench.authoring.testing import try_rules

    passed = []
    for outcome in try_rules(files):
        detail = indent(outcome.detail, " " * 5).lstrip()
        out.print(_MARKS[outcome.passed], plain(f"{outcome.rule} ({outcome.place}): {detail}"))
        passed.append(outcome.passed)
    skipped = f", {passed.count(None)} skipped" * (None in passed)
    out.print(f"{passed.count(True)} passed, {passed.count(False)} failed{skipped}")
    return False not in passed


@rules.command("list")
def list_(
    files: Files = None,
    more: Annotated[
        list[str] | None, Option("--rule-file", metavar="F", help="The same as FILE.", show_default=False)
    ] = None,
) -> None:
    """Show each built-in rule, and each in FILE: its set, whether it is exact, and what it means."""
    from egg_triton.workbench.authoring.reference import list_rules

    table = Table("set", "rule", "numerics", "meaning", box=None, pad_edge=False)
    for rule in list_rules(resolve(rule_files=[*(files or ()), *(more or ())])):
        table.add_row(*map(plain, (rule.rule_set, rule.name, rule.exactness, rule.meaning)))
    show_table(table)


@rules.command()
@grouped
def terms(source: Input) -> None:
    """Show a kernel as the terms that a rule would match."""
    from egg_triton.workbench.authoring.reference import terms_text

    deliver(plain(terms_text(source.text(resolve()), source.name)), None)


@rules.command()
def schema() -> None:
    """Print the vocabulary that rules are written in."""
    from egg_triton.workbench.authoring.reference import schema_text

    deliver(schema_text(), None)
