"""Copies of the tensors that a launch may write. The program's own are only ever read."""

import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import torch

from egg_triton.launch.distances import UNWRITTEN, bits_of, is_rounded
from egg_triton.launch.effects import Effects
from egg_triton.launch.launches import Declined, Launch, tensors_in

_SAMPLES = 1 << 16
_MILD_BYTES = (112, 124)
"""Whether read as scales, as fp8 or as packed integers, these are finite and of modest size."""


class Copies:
    """Whole storages are copied, as a kernel may write outside the view that it is given."""

    def __init__(self, launch: Launch, effects: Effects, device: Any) -> None:
        self._given, self._effects, self._device = launch, effects, device
        self._tensors = {each: dict(tensors_in(each, value)) for each, value in launch.arguments.items()}
        self._refuse_what_a_copy_cannot_stand_for()
        self._live = {_place(each): torch.empty_like(_whole(each)) for each in self._of(effects.written)}
        read = {_place(each): each for each in self._of(effects.read)}
        self._real = {place: _whole(read[place]).clone() for place in self._live if place in read}
        self._saved = self._real
        """What the written storages hold at the start. The others are only stored to, and are filled."""
        self.launch = self._on(self._live)
        moved = (tensors_in(name, self.launch.arguments[name]) for name in sorted(effects.written))
        self.outputs = {name: tensor for each in moved for name, tensor in each}

    def _of(self, parameters: frozenset[str]) -> list[Any]:
        return [tensor for each in sorted(parameters) for tensor in self._tensors.get(each, {}).values()]

    def _refuse_what_a_copy_cannot_stand_for(self) -> None:
        effects, places = self._effects, {_place(each) for each in self._of(frozenset(self._tensors))}
        for name in sorted(effects.written):
            if not self._tensors[name] or any(map(_hides_an_address, _leaves(self._given.arguments[name]))):
                raise Declined(f"it writes through {name}, which is not a torch tensor")
            for tensor in self._tensors[name].values():
                start, end = own = _place(tensor)
                if tensor.device != self._device:
                    raise Declined(f"it writes to {name}, which is not in this GPU's memory")
                if start % 16 or any(start < high and low < end for low, high in places - {own}):
                    raise Declined(f"it writes to {name}, whose memory torch does not own")
        # An offset this large may be the distance to another tensor, which a copy does not keep.
        room = max((len(_whole(each)) // each.itemsize for each in self._of(effects.written)), default=0)
        for name in sorted(effects.offsets):
            values = [each for each in _leaves(self._given.arguments[name]) if isinstance(each, Integral)]
            tables = (t for t in self._tensors[name].values() if t.numel() and not t.is_floating_point())
            if any(abs(int(each)) > room for each in [*values, *(t.long().abs().max() for t in tables)]):
                raise Declined(f"{name} may lead it to write to another tensor", for_now=True)

    def _on(self, storages: dict[tuple[int, int], Any]) -> Launch:
        arguments = {name: _moved(value, storages) for name, value in self._given.arguments.items()}
        return replace(self._given, arguments=arguments)

    def rewind(self) -> None:
        """Put back what the kernel reads. A kernel that runs on its own output may index out of bounds."""
        for place, saved in self._saved.items():
            self._live[place].copy_(saved)

    def start(self) -> None:
        """Rewind, and fill what it only stores to, where an old result would hide a missing store."""
        for place in self._live.keys() - self._saved.keys():
            self._live[place].fill_(UNWRITTEN)
        self.rewind()

    def states(self, output: str) -> tuple[Any, Any | None]:
        """An output's bytes, and what they hold at the start, or None if they are filled.

        They are its whole storage, unless that also holds an output of another type.
        """
        tensor = self.outputs[output]
        [place] = [place for place, live in self._live.items() if _place(live) == _place(tensor)][:1]
        others = (each for each in self.outputs.values() if _place(each) == _place(tensor))
        part = slice(None) if all(each.dtype == tensor.dtype for each in others) else _span(tensor)
        return self._live[place][part], self._saved[place][part] if place in self._saved else None

    def make_up_data(self, which: str) -> bool:
        controlling = {_place(each) for each in self._of(self._effects.read - self._effects.data)}
        generator, made = torch.Generator(self._device).manual_seed(0), dict[tuple[int, int], Any]()
        for tensor in self._of(self._effects.data) if which != "none" else ():
            if (
                (place := _place(tensor)) in controlling
                or tensor.device != self._device
                or not tensor.numel()
            ):
                continue
            sample = _whole(tensor)[_span(tensor)].view(bits_of(tensor.dtype))
            sample = sample[:: len(sample) // _SAMPLES | 1]
            is_constant = bool((sample == sample[0]).all()) and (len(sample) > 1 or not sample[0])
            if is_constant or which == "all":
                if place not in made:
                    made[place] = _whole(tensor).clone()
                _randomise(made[place][_span(tensor)].view(tensor.dtype), is_constant, generator)
        self._saved = self._real | {place: each for place, each in made.items() if place in self._live}
        self.launch = self._on(made | self._live)
        return bool(made)


def _moved(value: Any, storages: dict[tuple[int, int], Any]) -> Any:
    if isinstance(value, torch.Tensor):
        return _like(value, storages[_place(value)]) if _place(value) in storages else value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_moved(each, storages) for each in value)
    if isinstance(getattr(value, "base", None), torch.Tensor):
        value = copy.copy(value)
        value.base = _moved(value.base, storages)
    return value


def _randomise(values: Any, is_constant: bool, generator: Any) -> None:
    """Floats keep their size and sign, since a kernel may take a root or a logarithm of a scale."""
    if not is_rounded(values.dtype):
        low, high = (
            (0, 2) if values.dtype == torch.bool else _MILD_BYTES if values.itemsize == 1 else (0, 256)
        )
        values.view(torch.uint8).random_(low, high, generator=generator)
        return
    for part in values.split(1 << 24):
        noise = torch.rand(len(part), generator=generator, dtype=torch.float32, device=part.device)
        old = part.float().nan_to_num(0, 0, 0)
        part.copy_(torch.where(old == 0, (2 * noise - 1) * is_constant, old * (1 - noise / 2)))


def _leaves(value: Any) -> list[Any]:
    return [leaf for each in value for leaf in _leaves(each)] if isinstance(value, tuple) else [value]


def _hides_an_address(value: Any) -> bool:
    return hasattr(value, "data_ptr") and not any(tensors_in("", value))


def _place(tensor: Any) -> tuple[int, int]:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def _whole(tensor: Any) -> Any:
    """All of its storage, as bytes."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def _span(tensor: Any) -> slice:
    """The bytes of its storage from its first element to its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    start = tensor.storage_offset() * tensor.itemsize
    return slice(start, start + (last + 1) * tensor.itemsize * bool(tensor.numel()))


def _like(tensor: Any, whole: Any) -> Any:
    empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return empty.set_(whole.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
