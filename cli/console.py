"""Where output goes: results to standard output, and all else to standard error."""

import re
import sys

from rich.console import Console
from rich.table import Table

from egg_triton.frontends.files import write_text

# Users' text must never be read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def deliver(text: str, output: str | None) -> None:
    """Write a result to the `-o` file, or to standard output."""
    if output is None or output == "-":
        sys.stdout.write(text)
    else:
        write_text(output, text)


def plain(text: str) -> str:
    """With control characters spelled out, so that a terminal shows them rather than obeys them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def show_table(table: Table) -> None:
    """Only a terminal has a width to fit. Elsewhere a row is one line."""
    console = out if out.is_terminal else Console(markup=False, highlight=False, emoji=False, width=10_000)
    with console.capture() as captured:
        console.print(table, soft_wrap=False)
    sys.stdout.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
