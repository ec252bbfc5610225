"""Copying and comparing tensors. These need torch, but no GPU."""

import math
from collections import namedtuple
from dataclasses import replace

import pytest
from triton.tools.tensor_descriptor import TensorDescriptor

from egg_triton.launch.effects import Effects
from egg_triton.launch.launches import Declined, Launch

torch = pytest.importorskip("torch")
from egg_triton.launch.copies import Copies  # noqa: E402
from egg_triton.launch.distances import UNWRITTEN, storage_distance, tensor_distance  # noqa: E402

X_TO_Y = Effects(loaded=frozenset("X"), stored=frozenset("Y"), data=frozenset("X"))


def copies(effects=X_TO_Y, **arguments):
    made = Copies(Launch((1, 1, 1), 0, arguments), effects, torch.device("cpu"))
    made.start()
    return made


def test_an_output_is_a_copy_of_its_whole_storage_and_starts_unwritten():
    x, whole = torch.ones(4), torch.arange(8.0).requires_grad_()
    given = copies(X=x, Y=whole[2:4], N=4).launch.arguments
    assert given["X"] is x and given["Y"].isnan().all()
    assert (given["Y"].storage_offset(), given["Y"].untyped_storage().nbytes()) == (2, 32)
    assert (whole.tolist(), whole._version) == (list(range(8)), 0)


def test_arguments_that_share_a_storage_share_its_copy_whatever_wraps_them():
    whole, pair = torch.arange(64.0), namedtuple("Pair", "a b")
    made = copies(X=TensorDescriptor.from_tensor(whole, [16]), Y=pair(whole[4:], 1))
    made.launch.arguments["Y"].a.add_(1)
    assert (made.launch.arguments["X"].base[4], whole[4]) == (5, 4)
    made.rewind()
    assert made.outputs["Y[0]"][0] == 4


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"Y": 4096}, "writes through Y, which is not a torch tensor"),
        ({"Y": torch.ones(4, device="meta")}, "not in this GPU's memory"),
        ({"N": -(2**20)}, "N may lead it to write to another tensor"),
        ({"N": torch.tensor([0, 2**20])}, "N may lead it to write to another tensor"),
        ({"X": (x := torch.ones(64)), "Y": torch.from_dlpack(x[16:])}, "whose memory torch does not own"),
    ],
)
def test_what_a_copy_cannot_stand_for_is_declined(arguments, reason):
    with pytest.raises(Declined, match=reason):
        copies(
            replace(X_TO_Y, offsets=frozenset("N")),
            **{"X": torch.ones(4), "Y": torch.ones(4), "N": 2} | arguments,
        )


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.uint8, torch.int32]
)
@pytest.mark.parametrize("value", [0, 1])
def test_constant_data_is_made_up_in_a_copy_and_indices_never_are(dtype, value):
    x, state = torch.full((64, 64), value).to(dtype), torch.get_rng_state()
    made = copies(X=x, Y=torch.ones(4))
    assert made.make_up_data("constant") and made.launch.arguments["X"].float().std() > 0
    assert x.float().std() == 0 and torch.equal(state, torch.get_rng_state())
    assert not made.make_up_data("none") and made.launch.arguments["X"] is x
    assert not copies(replace(X_TO_Y, data=frozenset()), X=x, Y=torch.ones(4)).make_up_data("all")
    assert not copies(X=torch.arange(64).to(dtype), Y=torch.ones(4)).make_up_data("constant")


def distance(got, wanted, before=None):
    raw = [each if each is None else each.view(torch.uint8) for each in (got, wanted, before)]
    return storage_distance(*raw, got.dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn])
def test_only_what_a_kernel_changed_is_compared(dtype):
    before, wanted, got = (torch.tensor([448, 448, last]).to(dtype) for last in (0, 2, 3))
    found = distance(got, wanted, before)
    assert (found.norm, found.peak, found.is_empty, found.has_same_bits) == (0.5, 0.5, False, False)
    assert distance(before, before, before).is_empty


def test_a_missing_store_and_a_new_nan_are_infinitely_wrong_and_integers_are_counted():
    unwritten = torch.full((8,), UNWRITTEN, dtype=torch.uint8).view(torch.float32)
    assert distance(unwritten, torch.zeros(2)).norm == math.inf
    assert distance(torch.tensor([1, math.nan]), torch.ones(2)).norm == math.inf
    assert distance(*[torch.tensor([1, math.nan, -math.inf])] * 2).norm == 0
    assert distance(torch.tensor([2**60 + 1, 3]), torch.tensor([2**60, 3])).norm == 0.5
    assert tensor_distance(torch.tensor([3.0, 5.0]), torch.tensor([3.0, 4.0])).norm == pytest.approx(0.2)
