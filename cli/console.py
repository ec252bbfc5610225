"""Where output goes: results to standard output, and all else to standard error."""

import sys

from rich.console import Console

from egg_triton.files import write_text

# Users' text must never be read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def deliver(text: str, output: str | None) -> None:
    """Write a result to the `-o` file, or to standard output."""
    if output is None or output == "-":
        sys.stdout.write(text)
    else:
        write_text(output, text)
