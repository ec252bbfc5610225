"""What a launch is, its class of sizes, and what trying a binary on it can find."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

type SizeClass = tuple[int, ...]


class Declined(Exception):
    """No binary can be tried on this launch. The message says why."""

    def __init__(self, reason: str, *, for_now: bool = False) -> None:
        super().__init__(reason)
        self.for_now = for_now
        """Whether a later launch may do better."""


class CardLost(RuntimeError):
    """A binary faulted, after which the process can no longer use its GPU."""


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, int, int]
    stream: int
    arguments: Mapping[str, Any]
    """Every parameter's, in order."""

    def run(self, kernel: Any) -> None:
        """Without Triton's launch hooks, so that a profiler built on them sees only the program's launch."""
        loaded = (kernel.run, kernel.function, kernel.packed_metadata)
        loaded[0](*self.grid, self.stream, *loaded[1:], None, None, None, *self.arguments.values())


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """An argument may be a tensor, a descriptor or a wrapper of one, or a tuple of those."""
    if hasattr(value, "untyped_storage"):
        yield name, value
    elif isinstance(value, tuple):
        for index, each in enumerate(value):
            yield from tensors_in(f"{name}[{index}]", each)
    elif hasattr(base := getattr(value, "base", None), "untyped_storage"):
        yield name, base


def address_of(pointer: Any) -> int:
    """Triton's launcher takes a tensor, a number or None."""
    return int(pointer.data_ptr() if hasattr(pointer, "data_ptr") else pointer or 0)


def is_aliased(written: Sequence[Any], others: Sequence[Any]) -> bool:
    """Whether the storage of an argument that is written may overlap any other's."""
    earlier = _spans(others)
    for start, end in _spans(written):
        if any(start < high and low < end for low, high in earlier):
            return True
        earlier.append((start, end))
    return False


def _spans(values: Sequence[Any]) -> list[tuple[int, int]]:
    """The addresses of their storages. A pointer that is no tensor may reach anywhere."""
    spans: list[tuple[int, int]] = []
    for value in values:
        if hasattr(value, "untyped_storage"):
            storage = value.untyped_storage()
            spans.append((start := storage.data_ptr(), start + storage.nbytes()))
        elif isinstance(value, tuple):
            spans += _spans(value)
        elif hasattr(value, "base") or hasattr(value, "data_ptr"):
            spans += _spans([tensor for _, tensor in tensors_in("", value)]) or [(0, 1 << 64)]
    return spans


def size_class(programs: int, arguments: Sequence[Any], places: Iterable[int]) -> SizeClass:
    """The number of programs, and the arguments at `places`, each as its number of digits in base 4."""
    digits: SizeClass = ((int(programs).bit_length() + 1) >> 1,)
    for place in places:
        digits += ((int(arguments[place]).bit_length() + 1) >> 1,)
    return digits


def describe(digits: SizeClass, names: Sequence[str]) -> str:
    """As "programs 64-255, K 4096-16383"."""
    ranges = (f"{4 ** (count - 1)}-{4**count - 1}" if count else "0" for count in digits)
    return ", ".join(f"{name} {each}" for name, each in zip(("programs", *names), ranges, strict=True))


@dataclass(frozen=True)
class Distance:
    """How far an output is from its reference. For integers, `norm` is the share of elements that differ."""

    norm: float
    """Relative, in the Frobenius norm."""
    peak: float
    """The largest difference over the largest element, which shows a few wrong elements among many."""
    is_empty: bool = False
    """Whether the reference holds only zeros and NaNs, which a wrong binary gives too."""
    has_same_bits: bool = False
