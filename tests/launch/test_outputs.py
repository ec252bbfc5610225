"""Saving, restoring and comparing tensors. These need torch, but no GPU."""

import math

import pytest

from egg_triton.launch.effects import Effects
from egg_triton.launch.verdicts import Declined

torch = pytest.importorskip("torch")
from egg_triton.launch.copies import UNWRITTEN, Memory, errors, storage_distance, storage_of  # noqa: E402

COPIES = Effects(loaded=frozenset("X"), stored=frozenset("Y"))


def test_an_output_starts_unwritten_and_all_of_its_storage_comes_back():
    x, whole = torch.ones(4), torch.arange(8.0).requires_grad_()
    memory = Memory({"X": x, "Y": whole[2:4], "N": 4}, COPIES)
    memory.start(UNWRITTEN)
    assert (whole.isnan().all(), x.sum(), memory.reads_its_output) == (True, 4, False)
    memory.restore()
    assert (whole.tolist(), whole._version) == (list(range(8)), 0)


@pytest.mark.parametrize(("start", "overlaps"), [(2, True), (4, False)])
def test_an_output_that_shares_its_storage_with_an_input_keeps_its_contents(start, overlaps):
    whole = torch.arange(8.0)
    memory = Memory({"X": whole[:4], "Y": (whole[start:],)}, COPIES)
    whole += 1
    memory.start(UNWRITTEN)
    assert (whole.tolist(), memory.reads_its_output) == (list(range(8)), overlaps)


def test_a_pointer_that_is_no_tensor_is_declined():
    with pytest.raises(Declined, match="writes through Y, which is not a torch tensor"):
        Memory({"X": torch.ones(1), "Y": object()}, COPIES)


def distance(got, wanted, before=None):
    return storage_distance(storage_of(got), storage_of(wanted), before and storage_of(before[0]), got.dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn])
def test_only_what_a_kernel_changed_is_compared(dtype):
    before, wanted, got = (torch.tensor([448, 448, last]).to(dtype) for last in (0, 2, 3))
    found = distance(got, wanted, [before])
    assert (found.norm, found.peak, found.is_empty) == (0.5, 0.5, False)
    assert distance(before, before, [before]).is_empty


def test_a_missing_store_a_new_nan_and_another_integer_are_infinitely_wrong():
    unwritten = torch.full((8,), UNWRITTEN, dtype=torch.uint8).view(torch.float32)
    assert distance(unwritten, torch.zeros(2)).norm == math.inf
    assert distance(torch.tensor([1, math.nan]), torch.ones(2)).norm == math.inf
    assert distance(*[torch.tensor([1, math.nan, -math.inf])] * 2).norm == 0
    assert distance(torch.tensor([2**60 + 1]), torch.tensor([2**60])).norm == math.inf
    assert distance(*[torch.tensor([2**60 + 1])] * 2).norm == 0


def test_errors_are_relative_and_infinite_for_what_one_side_never_wrote():
    found = errors({"a": torch.tensor([3.0, 5.0]), "b": torch.ones(1)}, {"a": torch.tensor([3.0, 4.0])})
    assert found == {"a": pytest.approx(0.2), "b": math.inf}
