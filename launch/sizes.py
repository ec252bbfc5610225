"""Classes of launches that are about the same size, and so share a winner."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from egg_triton.launch.effects import Effects

type SizeClass = tuple[int, ...]


def sizes_among(arguments: Mapping[str, Any], effects: Effects) -> list[str]:
    """The names of the integer arguments that say how long the kernel's loops run."""
    return [name for name in effects.sizes if isinstance(arguments.get(name), Integral)]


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
