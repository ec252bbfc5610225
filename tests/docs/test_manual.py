"""The commands and programs in the manual run as written, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from corpus import ROOT
from plugged import isolated, needs_plugin  # noqa: F401
from test_workbench_docs import BLOCK

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a GPU, take minutes, or are what runs this test.
ELSEWHERE = ("make ", "egg-triton calibrate", "python benchmarks/")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param("README.md", marks=needs_plugin),
        *(
            f"docs/{name}.md"
            for name in (
                "commands",
                "api",
                "transforms",
                "targets",
                "checking",
                "input",
                "use-analysis",
                "costs",
                "analyses",
            )
        ),
    ],
)
def test_a_pages_commands_run(page, tmp_path):
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    commands = []
    for language, title, body in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if title:
            (tmp_path / title).write_text(body, encoding="utf-8")
        elif language == "python":
            commands.append([sys.executable, "-c", body])
        elif language == "sh":
            commands += [["bash", "-c", line] for line in body.splitlines() if not line.startswith(ELSEWHERE)]
    assert commands
    for command in commands:
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, text=True, capture_output=True, check=False
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
