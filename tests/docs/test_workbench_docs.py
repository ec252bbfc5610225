"""The commands in the workbench's pages run, and print what the pages say.

A block with `title="NAME"` is a file to write. In a `console` block, a line with `$` is a command and the
rest is its output, in which `...` stands for anything. ResourceUsage and spacing may differ.
"""

import os
import re
import subprocess
import sys
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

import pytest
from corpus import ROOT
from plugged import isolated, needs_plugin  # noqa: F401

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def commands_of(page, folder):
    """Each command's output, and the page's."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, title, body in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if title:
            (folder / title).write_text(body, encoding="utf-8")
        for entry in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, _, shown = entry.partition("\n")
            done = subprocess.run(
                ["bash", "-c", command], cwd=folder, env=environment, text=True, check=False,
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            )  # fmt: skip
            assert done.returncode == 0, f"{command}\n{done.stdout}"
            yield done.stdout, shown


def without_figures(text):
    kept = r"(exit status \d|\d+ passed, \d+ failed)"
    return " ".join(re.sub(rf"{kept}|-?\d+(?:[.,]\d+)*", lambda found: found[1] or "N", text).split())


@pytest.mark.parametrize("page", [pytest.param("tutorial.md", marks=needs_plugin), "writing-rules.md"])
def test_a_page_prints_what_it_shows(page, tmp_path):
    outputs = list(commands_of(page, tmp_path))
    assert outputs
    for printed, shown in outputs:
        assert OutputChecker().check_output(without_figures(shown), without_figures(printed), ELLIPSIS), (
            printed
        )


def test_the_commands_that_explain_and_explore_print_what_the_page_shows(tmp_path):
    for name in ("examples", "rules"):
        (tmp_path / name).symlink_to(ROOT / name)
    for output, shown in commands_of("explain-and-explore.md", tmp_path):
        # Graphviz's font library may complain of the machine's own settings.
        printed = re.sub(r"Fontconfig \w+: .*\n", "", output)
        assert OutputChecker().check_output(without_figures(shown), without_figures(printed), ELLIPSIS), (
            printed
        )
    assert {"page.html", "runs.json", "programs", "staged.mlir"} <= {path.name for path in tmp_path.iterdir()}
