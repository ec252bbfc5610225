"""Vary an example's constants, element types and shapes. The caller skips what is not valid IR."""

import math
import random
import re
from collections.abc import Iterator
from itertools import chain, zip_longest

from egg_triton.ir.constants import (
    FLOAT_DTYPES,
    bits_to_number,
    number_to_bits,
    read_constant,
    write_constant,
)
from egg_triton.ir.types import Scalar

type Variant = tuple[str, str]
"""What was changed, and the example's new text."""

_CONSTANT = re.compile(r"arith\.constant\s+(?:dense<)?([-+\w.]+)>?\s*:\s*(\S+)")
_ALIAS = re.compile(r"^(![\w.]+)\s*=\s*(.*)", re.MULTILINE)
_ELEMENT = re.compile(r"(?<![A-Za-wyz_%@.])(i\d+|bf16|f\d+(?:E\dM\d[A-Z]*)?)\b")
_OTHERS = {
    "f32": ("f16", "bf16", "f64"), "f16": ("bf16", "f32"), "bf16": ("f16", "f32"), "f64": ("f32",),
    "i32": ("i8", "i64", "i16"), "i64": ("i32",), "i16": ("i32", "i8"), "i8": ("i32", "i16"),
    "f8E4M3FN": ("f8E5M2",), "f8E5M2": ("f8E4M3FN",),
}  # fmt: skip
_ATTRIBUTE = r"\w+ = -?\d+ : i\d+|array<i\d+"
_SIZE = re.compile(r"(?:(?<=tensor<)|(?<=\dx))\d+(?=x)|(?<=end = )\d+")


def variants(text: str, *, types: bool = True) -> Iterator[Variant]:
    """The three kinds take turns."""
    kinds = [_constants(text), _shapes(text), _types(text) if types else ()]
    return filter(None, chain.from_iterable(zip_longest(*kinds)))


def _constants(text: str) -> list[Variant]:
    aliases, rng = dict(_ALIAS.findall(text)), random.Random(0)
    each: list[list[Variant]] = []
    for found in _CONSTANT.finditer(text):
        name = _ELEMENT.search(aliases.get(found[2]) or found[2])
        if not name or name[1] == "i1" or (name[1][0] != "i" and name[1] not in FLOAT_DTYPES):
            continue
        if (bits := read_constant(found[1], element := Scalar(name[1]))) is None:
            continue
        x, line = bits_to_number(bits, element), text.count("\n", 0, found.start()) + 1
        if element.is_float:
            numbers = [3.0, -x, 0.1, x * 2, 0.0, 1e-30, 1e30, math.inf]
        else:
            numbers = [-1, x - 1, x + 1, 2 ** (element.bits - 1) - 1, 0, x * 2, x // 2, 3]
        each.append([])
        for number in [*numbers[:2], *rng.sample(numbers[2:], len(numbers) - 2)]:
            if (other := number_to_bits(number, element)) != bits:
                literal = write_constant(other, element).partition(" ")[0]
                changed = text[: found.start(1)] + literal + text[found.end(1) :]
                each[-1].append((f"{number} for the constant on line {line}", changed))
    return [*filter(None, chain.from_iterable(zip_longest(*each)))]


def _types(text: str) -> Iterator[Variant]:
    present = dict.fromkeys(_ELEMENT.findall(text))
    for turn in zip_longest(*([(old, new) for new in _OTHERS.get(old, ())] for old in present)):
        for old, new in filter(None, turn):

            def changed(found: re.Match[str], old: str = old, new: str = new) -> str:
                return new if found[1] == old else found[0]

            yield f"{new} for {old}", re.sub(f"{_ATTRIBUTE}|{_ELEMENT.pattern}", changed, text)


def _shapes(text: str) -> Iterator[Variant]:
    sizes = sorted({int(size) for size in _SIZE.findall(text)} - {0, 1})

    def scaled(chosen: list[int], factor: float) -> str:
        return _SIZE.sub(
            lambda size: str(int(int(size[0]) * factor)) if int(size[0]) in chosen else size[0], text
        )

    for factor, word in ((2, "doubled"), (0.5, "halved")):
        for chosen in ([sizes] if len(sizes) > 1 else []) + [[size] for size in reversed(sizes)]:
            yield (
                f"the size{'s' * (len(chosen) > 1)} {', '.join(map(str, chosen))} {word}",
                scaled(chosen, factor),
            )
