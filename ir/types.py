"""MLIR types. Each prints as MLIR writes it; a layout is its text, with aliases expanded."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from egg_triton.ir.syntax import split_list


@dataclass(frozen=True)
class Scalar:
    """An integer, a float or `index`, by its MLIR name."""

    name: str

    @property
    def is_float(self) -> bool:
        return self.name[0] != "i"

    @cached_property
    def bits(self) -> int:
        width = re.search(r"\d+", self.name)
        return int(width.group()) if width else 64

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Pointer:
    pointee: Type
    address_space: str = ""

    def __str__(self) -> str:
        return f"!tt.ptr<{_joined(str(self.pointee), self.address_space)}>"


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    element: Type
    layout: str = ""

    def __str__(self) -> str:
        return f"tensor<{_joined(_shaped(self.shape, self.element), self.layout)}>"


@dataclass(frozen=True)
class MemDesc:
    """A buffer in shared or tensor memory. `rest` is its memory space and what follows that."""

    shape: tuple[int, ...]
    element: Type
    layout: str
    rest: tuple[str, ...] = ("#ttg.shared_memory",)

    def __str__(self) -> str:
        return f"!ttg.memdesc<{_joined(_shaped(self.shape, self.element), self.layout, *self.rest)}>"


@dataclass(frozen=True)
class Opaque:
    """Any other type."""

    text: str

    def __str__(self) -> str:
        return self.text


type Type = Scalar | Pointer | Tensor | MemDesc | Opaque

I1 = Scalar("i1")

_SCALAR = re.compile(r"i\d{1,4}|index|bf16|f\d{1,3}(E\d+M\d+\w*)?")
_SHAPED = re.compile(r"((?:\d{1,18}x)*)([a-z!].*)", re.DOTALL)
_DEEPEST = 16


def _joined(*parts: str) -> str:
    return ", ".join(part for part in parts if part)


def _shaped(shape: tuple[int, ...], element: Type) -> str:
    return "".join(f"{size}x" for size in shape) + str(element)


@lru_cache(maxsize=4096)
def parse_type(text: str, depth: int = 0) -> Type:
    """Read a type. One that we do not know is kept as its text."""
    if _SCALAR.fullmatch(text):
        return Scalar(text)
    head, _, body = text.partition("<")
    parts = split_list(body[:-1]) if body.endswith(">") and depth < _DEEPEST else []
    if not parts or not all(parts):
        return Opaque(text)
    if head == "!tt.ptr" and len(parts) <= 2:
        return Pointer(parse_type(parts[0], depth + 1), *parts[1:])
    if shaped := _SHAPED.fullmatch(parts[0]):
        shape = tuple(int(size) for size in shaped.group(1).split("x")[:-1])
        if head == "tensor" and len(parts) <= 2:
            return Tensor(shape, parse_type(shaped.group(2), depth + 1), *parts[1:])
        if head == "!ttg.memdesc" and len(parts) >= 3:
            return MemDesc(shape, parse_type(shaped.group(2), depth + 1), parts[1], tuple(parts[2:]))
    return Opaque(text)


def shape_of(type_: Type) -> tuple[int, ...]:
    return type_.shape if isinstance(type_, Tensor | MemDesc) else ()


def element_of(type_: Type) -> Type:
    return type_.element if isinstance(type_, Tensor | MemDesc) else type_


def layout_of(type_: Type) -> str:
    return type_.layout if isinstance(type_, Tensor | MemDesc) else ""


def size_of(type_: Type) -> int:
    return math.prod(shape_of(type_))


def bits_of(type_: Type) -> int:
    """The width of one element; pointers and unknown types count as 64."""
    element = element_of(type_)
    return element.bits if isinstance(element, Scalar) else 64
