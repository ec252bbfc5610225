"""Edited loops on a real card. The operands are small integers, so every result equals stock's."""

import pytest
from loop_kernels import EDITS, IDS, operands

import egg_triton

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
SIZE = 1024
SIZES = [(0, 128), (48, 128), (400, 16), (1008, 128), (203, 128), (777, 256)]


@pytest.mark.parametrize(
    ("tile", "warps", "stages"), [((16, 64, 16), 4, 2), ((64, 64, 32), 4, 3), ((128, 64, 32), 8, 1)]
)
@pytest.mark.parametrize(("kernel", "rules"), EDITS, ids=IDS)
def test_an_edited_loop_gives_stocks_result(kernel, rules, tile, warps, stages):
    *inputs, c = (torch.from_numpy(each).cuda() for each in operands(SIZE))

    def results():
        for depth, group in SIZES * 2:
            c.zero_()
            grid = (SIZE // tile[0], min(SIZE // tile[1], tile[0]))
            binary = kernel[grid](*inputs, c, depth, group, SIZE, *tile, num_warps=warps, num_stages=stages)
            yield c.clone(), binary

    expected = [result for result, _ in results()]
    with egg_triton.enable(force=rules, strict=True, tuning="none"):
        for wanted, (got, binary) in zip(expected, results(), strict=True):
            assert set(rules.split(",")) <= set(binary.metadata.egg_triton_rules)
            torch.testing.assert_close(got, wanted, rtol=0, atol=0)
