"""The manual's blocks of code, and running them.

A block with `title="NAME"` is a file to write, and one with `needs="gpu"` runs only on a GPU. In a `console`
block, a line with `$` is a command and the rest is its output, in which `...` stands for anything.
"""

import os
import re
import subprocess
import sys
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE, OutputChecker
from pathlib import Path

from corpus import ROOT
from stock import IS_REFERENCE

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?( needs="gpu")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
_ELSEWHERE = ("make ", "python benchmarks/", "benchmarks/")
"""These take minutes, or are what runs the tests."""


def steps_of(page, *, on_gpu=False):
    """Each is a file's name and text, or a command and the output shown for it, which may be None."""
    for language, title, needs_gpu, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            yield title, body
        elif bool(needs_gpu) != on_gpu:
            continue
        elif language == "python":
            yield [sys.executable, "-c", body], None
        elif language == "sh":
            lines = (line for line in body.splitlines() if not line.startswith(_ELSEWHERE))
            yield from ((["bash", "-c", line], None) for line in lines)
        elif language == "console":
            entries = (each.partition("\n") for each in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:])
            yield from ((["bash", "-c", command], shown) for command, _, shown in entries)


def mismatches(steps, folder):
    """Run the steps, and describe each that fails or prints something else than the page shows."""
    for name in ("examples", "rules", "tests"):
        (folder / name).symlink_to(ROOT / name)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for step, text in steps:
        if isinstance(step, str):
            (folder / step).write_text(text, encoding="utf-8")
            continue
        done = subprocess.run(
            step, cwd=folder, env=environment, text=True, check=False, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )  # fmt: skip
        # Graphviz's font library may complain of the machine's own settings.
        printed = re.sub(r"Fontconfig \w+: .*\n", "", done.stdout)
        if done.returncode or not (text is None or is_as_shown(printed, text)):
            yield f"$ {step[-1]}\n{printed}"


def is_as_shown(printed, shown):
    """The manual's figures are those of Triton 3.6."""
    if not IS_REFERENCE:
        printed, shown = (re.sub(r"-?\d+(?:[.,]\d+)*", "N", each) for each in (printed, shown))
    return OutputChecker().check_output(shown, printed, ELLIPSIS | NORMALIZE_WHITESPACE)
