"""The manual's commands and programs run and print what it shows, and its links lead somewhere."""

import re
import tomllib

import pytest
from corpus import ROOT
from manual import BLOCK, PAGES, is_as_shown, mismatches, steps_of
from plugged import IS_TOO_OLD, isolated  # noqa: F401
from stock import needs_reference

from egg_triton.driver.settings import resolve


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps_of(page))], ids=lambda page: page.name)
def test_a_pages_commands_print_what_it_shows(page, tmp_path):
    if IS_TOO_OLD and re.search(r"enable\(|egg-triton compare|--compiled", page.read_text(encoding="utf-8")):
        pytest.skip("the plug-in needs Triton 3.6")
    if found := "\n".join(mismatches(steps_of(page), tmp_path)):
        pytest.fail(found, pytrace=False)
    # No command loads this one.
    resolve(rule_files=tmp_path.glob("my-combine.egg"))


@needs_reference
def test_a_changed_figure_is_a_mismatch():
    assert is_as_shown("cost: 12 -> 10 cycles\nand more\n", "cost: 12 -> 10 cycles\n...\n")
    assert not is_as_shown("cost: 1 -> 999,999 cycles\nand more\n", "cost: 12 -> 10 cycles\n...\n")


def test_the_dependencies_to_install_by_hand_are_the_projects():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    command = "pip install " + " ".join(f"'{each}'" for each in needed if each != "triton")
    assert command in (ROOT / "docs/deploying.md").read_text(encoding="utf-8")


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
