"""`egg-triton rules`."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from textwrap import indent
from typing import Annotated, Literal

from rich.table import Table
from rich.text import Text
from typer import Argument, Exit, Option, Typer

from egg_triton import InputError
from egg_triton.cli.console import deliver, err, out, plain, show_table
from egg_triton.cli.options import Input, Launch, Rules, grouped
from egg_triton.driver.settings import resolve
from egg_triton.verify.proof.verdicts import WORDS, Proof, Refutation, Status

_MARKS = {True: Text("ok  ", "green"), False: Text("FAIL", "bold red"), None: Text("skip", "yellow")}
_FEW = 3

rules = Typer(no_args_is_help=True, help="Write, test, prove and list rewrite rules.")
Files = Annotated[list[str] | None, Argument(metavar="[FILE]...", help="Rule files.", show_default=False)]
Require = Annotated[
    Literal["proved", "bounded", "tested"] | None,
    Option("--require", help="Fail on any weaker verdict than this.", show_default=False),
]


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
    require: Require = None,
) -> None:
    """Run rules on their examples, and prove them; with no FILE, every built-in rule.

    Exits with 1 if one fails.
    """
    if require and not proves:
        raise InputError("--require needs a proof, so leave out --no-prove")
    if not watch:
        raise Exit(0 if _passes(files or [], show, proves, require) else 1)
    from egg_triton.workbench.authoring.reference import saves

    for _ in saves(files or []):
        try:
            _passes(files or [], show, proves, require)
        except InputError as error:
            err.print(plain(f"error: {error}"))
        err.print("Waiting for a save; Ctrl-C ends this.\n")


def _report(passed: bool | None, rule: str, place: str, detail: str) -> None:
    out.print(_MARKS[passed], plain(f"{rule} ({place}): {indent(detail, ' ' * 5).lstrip()}"))


def _report_proof(proof: Proof, require: Status | None) -> None:
    is_weak = proof.passed and not proof.meets(require)
    remark = f"; --require {require} asks for more" * is_weak
    _report(proof.meets(require), proof.rule, proof.place, f"{proof}{remark}")


def _tally(proofs: list[Proof]) -> str:
    statuses = [proof.status for proof in proofs]
    return ", ".join(
        f"{statuses.count(status)} {word}" for status, word in WORDS.items() if status in statuses
    )


def _passes(files: list[str], show: bool, proves: bool, require: Status | None) -> bool:
    from egg_triton.workbench.authoring.testing import try_rules

    passed, proofs = list[bool | None](), list[Proof]()
    for each in try_rules(files, proves=proves):
        if isinstance(each, Proof):
            _report_proof(each, require)
            passed += [] if each.meets(require) else [False]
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
    require: Require = None,
) -> None:
    """Prove each rule, or give a counter-example; with no FILE, every built-in rule.

    Exits with 1 if a rule is refuted, lacks a meaning, or times out with nothing proved.
    """
    from egg_triton.workbench.authoring.testing import prove_rules

    proofs = []
    for proof in prove_rules(files or [], only or []):
        _report_proof(proof, require)
        if save is not None and proof.refutation and proof.refutation.found:
            out.print(plain(f"     to see it again: {_saved(proof.rule, proof.refutation, save)}"))
        proofs.append(proof)
    out.print(_tally(proofs))
    raise Exit(0 if all(proof.meets(require) for proof in proofs) else 1)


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


@rules.command()
@grouped
def survey(
    folder: Annotated[str, Argument(metavar="FOLDER", help="Searched for .ttir, .ttgir and .mlir files.")],
    files: Files = None,
    *,
    options: Rules,
    launch: Launch,
    only: Annotated[
        list[str] | None, Option("--rule", metavar="NAME", help="Only this rule or set.", show_default=False)
    ] = None,
) -> None:
    """Show where each rule matches, where it wins, and which condition stops it most.

    With FILE, only its rules are shown, beside the built-in ones that they compete with.
    """
    from egg_triton.workbench import surveying

    settings = replace(options, rule_files=[*(files or ()), *(options.rule_files or ())]).settings()
    found = surveying.survey(folder, launch.applied(settings), only or ())
    for problem in found.problems:
        err.print(plain(f"skipped {problem}"), style="yellow")
    if not found.files:
        raise InputError(f"{folder}: none of its files could be read")
    most = None if len(found.tallies) <= _FEW else _FEW
    for name, tally in sorted(found.tallies.items(), key=lambda x: (-len(x[1].won), -len(x[1].matched))):
        lines = [
            f"{name}: matches in {len(tally.matched)} of {found.files} files, and wins in {len(tally.won)}"
        ]
        for verb, places in (
            ("wins", tally.won),
            ("loses", [x for x in tally.matched if x not in tally.won]),
        ):
            shown = [f"{x} ({tally.matched[x]})" for x in places[:most]]
            rest = [f"and {len(places) - len(shown)} more"] * (len(places) > len(shown))
            lines += [f"  {verb} in {', '.join(shown + rest)}"] * bool(places)
        lines += [
            f"  stopped in {count} by {what}" for what, count in tally.stops.most_common(1 if most else _FEW)
        ]
        out.print(plain("\n".join(lines)))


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
