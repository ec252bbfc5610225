"""The rules on the page about proving get the verdicts that it shows."""

import test_workbench_docs as pages


def test_the_page_prints_what_it_shows(tmp_path):
    pages.test_a_page_prints_what_it_shows("proving.md", tmp_path)
