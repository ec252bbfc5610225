"""Run rival binaries from the same memory, and measure how far apart their results are."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any

import torch

type Outputs = dict[str, Any]

_ACCUMULATION = 1e-5
"""How far apart two orders of summing in f32 may come out, with room to spare."""


class Memory:
    """The tensors that a launch is given, and a copy of what they held."""

    def __init__(self, arguments: Mapping[str, Any], only_stored_to: Set[str]) -> None:
        self.tensors = dict(found for name, value in arguments.items() for found in _tensors(name, value))
        storages = {name: tensor.untyped_storage() for name, tensor in self.tensors.items()}
        owners = Counter(storage.data_ptr() for storage in storages.values())
        # Whole storages, as a kernel may write outside the view that it is given.
        whole = {
            storage.data_ptr(): torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
            for storage in storages.values()
        }
        self._saved = [(live, live.clone()) for live in whole.values()]
        # An output often holds the right result already, which would hide a binary that stores nothing.
        self._cleared = [
            self.tensors[name]
            for name in only_stored_to & storages.keys()
            if owners[storages[name].data_ptr()] == 1
        ]

    def restore(self) -> None:
        for live, saved in self._saved:
            live.copy_(saved)

    def _start(self) -> None:
        self.restore()
        for tensor in self._cleared:
            tensor.zero_()

    def outputs_of(self, run: Callable[[], object]) -> Outputs:
        """Copies of the tensors that a launch changes."""
        self._start()
        before = {name: _bytes(tensor).clone() for name, tensor in self.tensors.items()}
        run()
        return {
            name: tensor.clone()
            for name, tensor in self.tensors.items()
            if not torch.equal(_bytes(tensor), before[name])
        }


def _tensors(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        # Through `.data`, autograd does not see our writes.
        yield name, value.data
    elif isinstance(value, tuple):
        for index, each in enumerate(value):
            yield from _tensors(f"{name}[{index}]", each)
    elif isinstance(base := getattr(value, "base", None), torch.Tensor):
        yield name, base.data


def _bytes(tensor: Any) -> Any:
    return tensor.unsqueeze(-1).view(torch.uint8)


def says_something(outputs: Outputs) -> bool:
    """Whether agreeing with these is any evidence: zeros and NaNs come out of a wrong binary too."""
    return any(bool(tensor.double().nan_to_num(0, 0, 0).any()) for tensor in outputs.values())


def errors(outputs: Outputs, reference: Outputs) -> dict[str, float]:
    """Each tensor's relative error in the Frobenius norm; infinite if only one side wrote it."""
    return {
        name: _error(outputs[name], reference[name]) if name in outputs and name in reference else math.inf
        for name in outputs.keys() | reference.keys()
    }


def _error(tensor: Any, reference: Any) -> float:
    got, wanted = tensor.double(), reference.to(tensor.device).double()
    finite = wanted.isfinite()
    same = (got == wanted) | (got.isnan() & wanted.isnan())
    if not bool(torch.where(finite, got.isfinite(), same).all()):
        return math.inf
    difference, size = (float(torch.where(finite, each, 0).norm()) for each in (got - wanted, wanted))
    return difference / size if size else math.inf if difference else 0.0


def rounding(tensor: Any) -> float:
    """The error that two right binaries may show between them in this output."""
    return max(float(torch.finfo(tensor.dtype).eps) if tensor.is_floating_point() else 0.0, _ACCUMULATION)
