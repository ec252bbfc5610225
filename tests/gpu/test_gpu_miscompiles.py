"""The kernels that a careless rewrite miscompiles, on a real card."""

import pytest
from miscompiles import CASES

import egg_triton

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("name", CASES)
def test_it_is_right_under_enable(name):
    with egg_triton.enable(tuning="none", strict=True):
        assert CASES[name]().holds_on_gpu()
