"""Hypothesis's profiles, the `quick` marker, and skipping what the installed Triton cannot parse."""

from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import settings
from stock import IS_REFERENCE

from egg_triton import InputError

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.register_profile("thorough", database=None, deadline=None, max_examples=200, print_blob=True)
settings.load_profile("seeded")


OF_ANOTHER_TRITON = ("another Triton version", "Block pointers have been removed")
TESTS = Path(__file__).parent
QUICK = [line for line in (TESTS / "quick.txt").read_text().splitlines() if not line.startswith("#")]


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: part of the subset for everyday work; see tests/quick.txt")


def pytest_ignore_collect(collection_path, config):
    """Importing the other test files would take a good part of the minute."""
    if config.option.markexpr == "quick" and collection_path.match("test_*.py"):
        name = collection_path.relative_to(TESTS).as_posix()
        return not any(pattern.startswith(f"{name}::") for pattern in QUICK) or None
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(fnmatchcase(item.nodeid, f"*{pattern}") for pattern in QUICK):
            item.add_marker(pytest.mark.quick)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The tests' IR is written for Triton 3.6. On another, a test skips if its input is not parsed."""
    try:
        return (yield)
    except InputError as error:
        if IS_REFERENCE or not any(words in str(error) for words in OF_ANOTHER_TRITON):
            raise
        pytest.skip("the installed Triton does not parse this input")
