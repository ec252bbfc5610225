"""`egg-triton rules`."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import Annotated

from rich.table import Table
from rich.text import Text
from typer import Argument, Exit, Option, Typer

from egg_triton import InputError
from egg_triton.cli.console import deliver, err, out, plain, show_table
from egg_triton.cli.options import Input, grouped
from egg_triton.driver.settings import resolve
from egg_triton.verify.proof.verdicts import WORDS, Proof, Refutation

_MARKS = {True: Text("ok  ", "green"), False: Text("FAIL", "bold red"), None: Text("skip", "yellow")}

rules = Typer(no_args_is_help=True, help="Write, test, prove and list rewrite rules.")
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
    show: Annotated[bool, Option("--show", help="Print each example's IR after its rule.")] = False,
    proves: Annotated[bool, Option("--prove/--no-prove", help="Whether to prove the rules too.")] = True,
) -> None:
    """Run rules on their examples, and prove them; with no FILE, every built-in rule.

    Exits with 1 if one fails.
    """
    if not watch:
        raise Exit(0 if _passes(files or [], show, proves) else 1)
    from egg_triton.workbench.authoring.reference import saves

    for _ in saves(files or []):
        try:
            _passes(files or [], show, proves)
        except InputError as error:
            err.print(plain(f"error: {error}"))
        err.print("Waiting for a save; Ctrl-C ends this.\n")


def _report(passed: bool | None, rule: str, place: str, detail: str) -> None:
    out.print(_MARKS[passed], plain(f"{rule} ({place}): {indent(detail, ' ' * 5).lstrip()}"))


def _tally(proofs: list[Proof]) -> str:
    statuses = [proof.status for proof in proofs]
    return ", ".join(
        f"{statuses.count(status)} {word}" for status, word in WORDS.items() if status in statuses
    )


def _passes(files: list[str], show: bool, proves: bool) -> bool:
    from egg_triton.workbench.authoring.testing import try_rules

    passed, proofs = list[bool | None](), list[Proof]()
    for each in try_rules(files, proves=proves):
        if isinstance(each, Proof):
            _report(each.passed, each.rule, each.place, str(each))
            passed += [] if each.passed else [False]
            proofs.append(each)
        else:
            _report(each.passed, each.rule, each.place, f"{each.detail}\n{each.rewritten * show}".rstrip())
            passed.append(each.passed)
    skipped = f", {passed.count(None)} skipped" * (None in passed)
    verdicts = f"; {_tally(proofs)}" * bool(proofs)
    out.print(f"{passed.count(True)} passed, {passed.count(False)} failed{skipped}{verdicts}")
    return False not in passed


@rules.command()
def prove(
    files: Files = None,
    only: Annotated[
        list[str] | None, Option("--rule", metavar="NAME", help="Prove only this rule.", show_default=False)
    ] = None,
    save: Annotated[
        str | None, Option("--save", metavar="FOLDER", help="Write each counter-example there, for `check`.")
    ] = None,
) -> None:
    """Prove each rule, or give a counter-example; with no FILE, every built-in rule.

    Exits with 1 if a rule is refuted, or if the solver runs out of time with nothing proved.
    """
    from egg_triton.workbench.authoring.testing import prove_rules

    proofs = []
    for proof in prove_rules(files or [], only or []):
        _report(proof.passed, proof.rule, proof.place, str(proof))
        if save is not None and proof.refutation and proof.refutation.found:
            out.print(plain(f"     to see it again: {_saved(proof.rule, proof.refutation, save)}"))
        proofs.append(proof)
    out.print(_tally(proofs))
    raise Exit(0 if all(proof.passed for proof in proofs) else 1)


def _saved(rule: str, refutation: Refutation, folder: str) -> str:
    """The command that confirms a counter-example, whose files are now in the folder."""
    from egg_triton.api.checking import save_inputs

    stem = Path(folder, re.sub(r"[^\w-]", "_", rule))
    before, after, inputs = (f"{stem}.{ending}" for ending in ("before.mlir", "after.mlir", "npz"))
    with suppress(OSError):
        stem.parent.mkdir(parents=True)
    deliver(refutation.before, before)
    deliver(refutation.after, after)
    assert refutation.found
    save_inputs(inputs, refutation.found)
    return shlex.join(["egg-triton", "check", before, after, "--inputs", inputs, *refutation.options.split()])


@rules.command("list")
def list_(
    files: Files = None,
    more: Annotated[
        list[str] | None, Option("--rule-file", metavar="F", help="The same as FILE.", show_default=False)
    ] = None,
) -> None:
    """Show each built-in rule, and each in FILE: its set, its numerics, its verdict and what it means."""
    from egg_triton.workbench.authoring.reference import list_rules

    table = Table("set", "rule", "numerics", "meaning", "verdict", box=None, pad_edge=False)
    for rule in list_rules(resolve(rule_files=[*(files or ()), *(more or ())])):
        table.add_row(*map(plain, (rule.rule_set, rule.name, rule.exactness, rule.meaning, rule.verdict)))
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
