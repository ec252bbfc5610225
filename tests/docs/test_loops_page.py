"""The commands on the page about loops print what it says."""

from doctest import ELLIPSIS, OutputChecker

from corpus import ROOT
from test_workbench_docs import commands_of, without_figures


def test_the_page_prints_what_it_shows(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    outputs = [map(without_figures, pair) for pair in commands_of("loops.md", tmp_path)]
    assert len(outputs) == 2
    for printed, shown in outputs:
        assert OutputChecker().check_output(shown, printed, ELLIPSIS), printed
