"""How far apart two results are, worked out on the device."""

import math
from dataclasses import replace
from typing import Any

import torch

from egg_triton.launch.launches import Distance

UNWRITTEN = 0xFF
"""A byte that makes a NaN of most floats."""
_ACCUMULATION = 1e-5
"""How far apart two orders of summing in f32 may come out, with room to spare."""
_CHUNK = 1 << 22
"""Elements compared at a time, so that a comparison needs little memory."""
_SAME_WIDTH = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def bits_of(dtype: Any) -> Any:
    return _SAME_WIDTH.get(dtype.itemsize, torch.uint8)


def is_rounded(dtype: Any) -> bool:
    """Integers, and packed floats that torch cannot convert, are compared bit for bit."""
    return bool(dtype.is_floating_point) and "float4" not in str(dtype)


def rounding(dtype: Any) -> float | None:
    return max(float(torch.finfo(dtype).eps), _ACCUMULATION) if is_rounded(dtype) else None


def storage_distance(got: Any, wanted: Any, before: Any | None, dtype: Any) -> Distance:
    """Between two states of a storage, given as bytes, over the elements that either has changed.

    `before` is None if it began as `UNWRITTEN`.
    """
    bits = bits_of(dtype)
    length, step = len(got) - len(got) % bits.itemsize, _CHUNK * bits.itemsize
    sums = []
    for start in range(0, length, step):
        part = slice(start, min(start + step, length))
        own, right = got[part].view(bits), wanted[part].view(bits)
        first = torch.full_like(got[part], UNWRITTEN) if before is None else before[part]
        changed = (own != right) | (right != first.view(bits))
        own, right = own * changed, right * changed
        sums.append(
            _sums(own.view(dtype), right.view(dtype)) if is_rounded(dtype) else _counts(own, right, changed)
        )
    return replace(_distance(sums, is_rounded(dtype)), has_same_bits=torch.equal(got, wanted))


def tensor_distance(got: Any, wanted: Any) -> Distance:
    wanted = wanted.detach().to(got.device)
    if is_rounded(got.dtype):
        return _distance([_sums(got, wanted)], True)
    return _distance([_counts(got, wanted, torch.ones_like(got, dtype=torch.bool))], False)


def _sums(tensor: Any, reference: Any) -> Any:
    """The squared norms and the peaks of the difference and of the reference, still on the device."""
    got, wanted = tensor.double(), reference.double()
    same, finite = (got == wanted) | (got.isnan() & wanted.isnan()), wanted.isfinite()
    difference = torch.where(same, 0, (got - wanted).abs().nan_to_num(math.inf, math.inf))
    size = torch.where(finite, wanted.abs(), 0)
    return torch.stack([difference.square().sum(), size.square().sum(), difference.max(), size.max()])


def _counts(got: Any, wanted: Any, changed: Any) -> Any:
    """The same for integers: how many differ, of how many. No one of them is further off than another."""
    differing = (got != wanted).sum()
    return torch.stack([differing, changed.sum(), differing * 0, (wanted != 0).any().long()])


def _distance(sums: list[Any], are_squares: bool) -> Distance:
    def ratio(part: float, whole: float) -> float:
        return part / whole if whole and part < math.inf else math.inf if part else 0.0

    rows = torch.stack(sums).tolist() if sums else [[0.0] * 4]
    differences, sizes, peaks, largest = zip(*rows, strict=True)
    share = ratio(sum(differences), sum(sizes))
    return Distance(
        math.sqrt(share) if are_squares else share, ratio(max(peaks), max(largest)), not max(largest)
    )
