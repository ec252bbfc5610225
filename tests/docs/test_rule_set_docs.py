"""The commands on the pages about rule sets and fast math print what the pages say."""

from doctest import ELLIPSIS, OutputChecker

import pytest
from corpus import ROOT
from test_workbench_docs import commands_of

from egg_triton.driver.settings import resolve


@pytest.mark.parametrize("page", ["rule-sets.md", "fast-math.md"])
def test_a_page_prints_what_it_shows_and_its_rule_files_load(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    outputs = list(commands_of(page, tmp_path))
    assert outputs
    for printed, shown in outputs:
        assert OutputChecker().check_output(shown, printed, ELLIPSIS), printed
    resolve(rule_files=sorted(tmp_path.glob("*.egg")))
