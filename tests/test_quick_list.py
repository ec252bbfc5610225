"""A test that is renamed must not drop out of the quick subset unseen."""

import re
from fnmatch import filter as matching

from conftest import QUICK, TESTS


def test_every_pattern_of_the_quick_subset_names_a_test():
    for pattern in QUICK:
        file, _, name = pattern.partition("::")
        assert matching(re.findall(r"^def (test_\w+)", (TESTS / file).read_text(), re.MULTILINE), name), (
            pattern
        )
