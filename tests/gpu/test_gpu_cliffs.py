"""The reported cliffs on a real card: ours is kept by its trial, and gives what stock gives."""

import pytest
from cliff_kernels import CASES, Tensors

import egg_triton

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"splitk", "relaxed", "summed"}))
def test_a_cliff_is_removed_and_its_values_stay(name):
    make, _, options = CASES[name]
    launch, results = make(Tensors(torch))[0], []
    for switch in (egg_triton.disable, lambda: egg_triton.enable(strict=True, tuning="none", **options)):
        with switch():
            launch.out.zero_()
            binary = launch.kernel[launch.grid](*launch.args, **launch.options)
        results.append(launch.out.float().clone())
    assert binary.metadata.egg_triton_rules
    assert (results[1] - results[0]).norm() <= (1e-3 if options else 1e-4) * results[0].norm()
