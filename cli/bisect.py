"""`egg-triton bisect`."""

import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from egg_triton import InputError
from egg_triton.cli.check import Search
from egg_triton.cli.console import deliver, out, plain
from egg_triton.cli.options import Input, Launch, Rules, grouped


@grouped
def bisect(
    source: Input,
    command: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND]", help="Fails on bad IR, whose file is {}.", show_default=False),
    ] = None,
    *,
    options: Rules,
    launch: Launch,
    search: Search,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the least failing IR here.")
    ] = None,
) -> None:
    """Find the fewest rewrites that still make `check`, or COMMAND, fail.

    Exits with 1 if nothing fails.
    """
    from egg_triton.workbench import bisecting

    settings = launch.applied(options.settings())
    text, checked = source.text(settings), search.checker(options)

    def difference(other: str) -> str:
        verdict = checked(text, other, sources=(source.name, "<optimised>"))
        if verdict.status == "inconclusive":
            raise InputError(f"the check shows nothing either way: {verdict}")
        search.keep(verdict, is_quiet=True)
        return str(verdict) if verdict.status == "different" else ""

    test = partial(_complaint, command, ".ttgir" if "#ttg." in text else ".ttir") if command else difference
    if not (found := bisecting.bisect(text, source.name, settings, test)):
        out.print("Nothing fails: what `opt` gives passes.")
        raise Exit(1)
    rules = found.result.rules_used
    lines = [
        f"After {found.tests} tests, it still fails with {len(rules)} of its {found.rules_before} rules:",
        *(f"  {rule}" for rule in rules),
        "rewriting only:" if found.places else "with no op rewritten but for the edit of a loop",
        *(f"  {place}" for place in found.places),
        found.failure,
    ]
    out.print(plain("\n".join(lines)))
    if output is not None:
        deliver(found.result.text, output)


def _complaint(command: Sequence[str], suffix: str, text: str) -> str:
    """The file goes where `{}` stands, or else last."""
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        (path := Path(folder, f"kernel{suffix}")).write_text(text, encoding="utf-8")
        words = command if any("{}" in word for word in command) else [*command, "{}"]
        try:
            done = subprocess.run(
                [word.replace("{}", str(path)) for word in words], stdin=subprocess.DEVNULL,
                capture_output=True, text=True, errors="replace", check=False,
            )  # fmt: skip
        except OSError as error:
            raise InputError(f"{command[0]}: {error.strerror}") from None
    said = (done.stderr.strip() or done.stdout.strip()).splitlines()[-1:]
    return ": ".join([f"{command[0]} exits with {done.returncode}", *said]) if done.returncode else ""
