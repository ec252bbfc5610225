"""Packed products on a real card: each word loaded once gives what stock gives."""

import pytest
from packed import SPELLINGS, launcher

import egg_triton

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("tile", [(16, 64, 128), (64, 128, 32), (128, 64, 64)], ids=str)
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_packed_product_keeps_its_values(name, tile):
    torch.manual_seed(0)
    # A masked kernel gets edges that cut a word, a group and a tile.
    size = (256, 1000, 1021) if SPELLINGS[name].MASKED else (256, 1024, 1024)
    launch = launcher(torch, SPELLINGS[name], size, tile)
    stock = launch()[0].clone()
    rules, force = ("loads,loops", "loads,version-sign") if name.endswith("-first") else ("loads", "loads")
    with egg_triton.enable(rules=f"{rules},cleanup", force=force, strict=True, tuning="none"):
        for _ in range(3):
            ours, kernel = launch()
            torch.testing.assert_close(ours, stock, rtol=0, atol=1e-5 * stock.abs().max().item())
            ours.zero_()
    assert any(rule.startswith("load-once") for rule in kernel.metadata.egg_triton_rules)
