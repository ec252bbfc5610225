"""The tests' IR is written for Triton 3.6. On another, a test skips if that Triton cannot parse its input."""

import pytest
from hypothesis import settings
from stock import IS_REFERENCE

from egg_triton import InputError

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.register_profile("thorough", database=None, deadline=None, max_examples=200, print_blob=True)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except InputError as error:
        if IS_REFERENCE or "another Triton version" not in str(error):
            raise
        pytest.skip("the installed Triton does not parse this input")
