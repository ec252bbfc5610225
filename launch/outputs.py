"""Run rival binaries from the same memory, and measure how far apart their results are."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from egg_triton.launch.effects import Effects
from egg_triton.launch.verdicts import Declined, Distance

type Outputs = dict[str, Any]

UNWRITTEN = 0xFF
"""A byte that makes a NaN of most floats."""
_ACCUMULATION = 1e-5
"""How far apart two orders of summing in f32 may come out, with room to spare."""
_CHUNK = 1 << 23
"""Elements compared at a time, so that a comparison needs little memory."""
_SAME_WIDTH = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Memory:
    """The tensors that a launch may write, and a copy of what they held. Without `effects`, that is all."""

    def __init__(self, arguments: Mapping[str, Any], effects: Effects | None = None) -> None:
        found = {parameter: dict(_tensors(parameter, value)) for parameter, value in arguments.items()}
        effects = effects or Effects(updated=frozenset(name for name in found if found[name]))

        def tensors_of(parameters: frozenset[str]) -> Outputs:
            return {name: t for each in sorted(parameters) for name, t in found.get(each, {}).items()}

        if unknown := [name for name in sorted(effects.written) if not found.get(name)]:
            raise Declined(f"it writes through {unknown[0]}, which is not a torch tensor")
        self.tensors = {name: tensor for each in found.values() for name, tensor in each.items()}
        self.written, read = tensors_of(effects.written), tensors_of(effects.read).values()
        self.reads_its_output = any(
            _overlap(_extent(a), _extent(b))
            for a in self.written.values()
            for b in tensors_of(effects.loaded).values()
        )
        """Whether it loads, other than by an atomic, from a tensor that it writes."""
        # Whole storages, as a kernel may write outside the view that it is given.
        live = {_extent(whole := storage_of(tensor)): whole for tensor in self.written.values()}
        self._saved = [(whole, whole.clone()) for whole in live.values()]
        self._reread = [
            (whole, saved)
            for whole, saved in self._saved
            if any(_overlap(_extent(whole), _extent(storage_of(tensor))) for tensor in read)
            or not all(map(found.get, effects.read))
        ]

    def restore(self) -> None:
        """Put everything back, even if Ctrl-C is pressed meanwhile."""
        try:
            _copy_back(self._saved)
        except KeyboardInterrupt:
            self.restore()
            raise

    def rewind(self) -> None:
        """Put back what the kernel reads. A kernel that runs on its own output may index out of bounds."""
        _copy_back(self._reread)

    def start(self, fill: int = 0) -> None:
        """Rewind, and fill what it only stores to, where an old result would hide a missing store."""
        for whole, _ in self._saved:
            whole.fill_(fill)
        self.rewind()

    def before(self, whole: Any) -> Any | None:
        """What a storage holds at the start, or None if it is filled."""
        return next((saved for live, saved in self._reread if _extent(live) == _extent(whole)), None)

    def outputs_of(self, run: Callable[[], object]) -> Outputs:
        """Copies of the tensors that a launch changes."""
        self.start()
        before = {name: _bytes(tensor).clone() for name, tensor in self.written.items()}
        run()
        return {
            name: tensor.clone()
            for name, tensor in self.written.items()
            if not torch.equal(_bytes(tensor), before[name])
        }


def _copy_back(pairs: list[tuple[Any, Any]]) -> None:
    for live, saved in pairs:
        live.copy_(saved)


def _tensors(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        # A new tensor on the same storage, so that autograd and inference mode do not see our writes.
        empty = torch.empty(0, dtype=value.dtype, device=value.device)
        yield name, empty.set_(value.untyped_storage(), value.storage_offset(), value.shape, value.stride())
    elif isinstance(value, tuple):
        for index, each in enumerate(value):
            yield from _tensors(f"{name}[{index}]", each)
    elif isinstance(base := getattr(value, "base", None), torch.Tensor):
        yield from _tensors(name, base)


def storage_of(tensor: Any) -> Any:
    """All of its storage, as bytes."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def _extent(tensor: Any) -> tuple[int, int]:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size() * bool(tensor.numel())


def _overlap(a: tuple[int, int], b: tuple[int, int]) -> bool:
    return a[0] < b[1] and b[0] < a[1]


def _bytes(tensor: Any) -> Any:
    return tensor.unsqueeze(-1).view(torch.uint8)


def says_something(outputs: Outputs) -> bool:
    """Whether agreeing with these is any evidence: zeros and NaNs come out of a wrong binary too."""
    return any(bool(tensor.double().nan_to_num(0, 0, 0).any()) for tensor in outputs.values())


def errors(outputs: Outputs, reference: Outputs) -> dict[str, float]:
    """Each tensor's relative error in the Frobenius norm; infinite if only one side wrote it."""

    def error(name: str) -> float:
        if name not in outputs or name not in reference:
            return math.inf
        return _distance([_sums(outputs[name], reference[name].to(outputs[name].device))]).norm

    return {name: error(name) for name in outputs.keys() | reference.keys()}


def storage_distance(got: Any, wanted: Any, before: Any | None, dtype: Any) -> Distance:
    """Between two states of a storage, given as bytes, over the elements that either has changed.

    `before` is None if it began as `UNWRITTEN`.
    """
    bits = _SAME_WIDTH.get(dtype.itemsize, torch.uint8)
    length, step = len(got) - len(got) % bits.itemsize, _CHUNK * bits.itemsize
    sums = []
    for start in range(0, length, step):
        part = slice(start, min(start + step, length))
        own, right = got[part].view(bits), wanted[part].view(bits)
        first = torch.full_like(got[part], UNWRITTEN) if before is None else before[part]
        changed = (own != right) | (right != first.view(bits))
        own, right = own * changed, right * changed
        if is_rounded(dtype):
            sums.append(_sums(own.view(dtype), right.view(dtype)))
        else:
            sums.append(_sums(torch.where(own == right, right.double(), math.nan), right))
    return _distance(sums)


def _sums(tensor: Any, reference: Any) -> Any:
    """The squared norms and the peaks of the difference and of the reference, still on the device."""
    got, wanted = tensor.double(), reference.double()
    same, finite = (got == wanted) | (got.isnan() & wanted.isnan()), wanted.isfinite()
    difference = torch.where(same, 0, (got - wanted).abs().nan_to_num(math.inf, math.inf))
    size = torch.where(finite, wanted.abs(), 0)
    return torch.stack([difference.square().sum(), size.square().sum(), difference.max(), size.max()])


def _distance(sums: list[Any]) -> Distance:
    def ratio(part: float, whole: float) -> float:
        return part / whole if whole and part < math.inf else math.inf if part else 0.0

    rows = torch.stack(sums).tolist() if sums else [[0.0] * 4]
    differences, sizes, peaks, largest = zip(*rows, strict=True)
    norm = math.sqrt(ratio(sum(differences), sum(sizes)))
    return Distance(norm, ratio(max(peaks), max(largest)), is_empty=not max(largest))


def is_rounded(dtype: Any) -> bool:
    """Integers, and packed floats that torch cannot convert, must agree bit for bit."""
    return bool(dtype.is_floating_point) and "float4" not in str(dtype)


def rounding(tensor: Any) -> float:
    """The error that two right binaries may show between them in this output."""
    return max(float(torch.finfo(tensor.dtype).eps) if is_rounded(tensor.dtype) else 0.0, _ACCUMULATION)
