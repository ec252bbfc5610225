"""What each chip can do, apart from what it costs. The descriptions are in `hardware/chips.toml`."""

import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from egg_triton.extract.targets.scaled_dots import Family, ScaledDot, format_of, of_formats, scale_of
from egg_triton.ir.ops import FORMATS
from egg_triton.ir.terms import Term

FILE = Path(__file__).parent / "hardware" / "chips.toml"

FEATURES = (
    "tf32", "fp8", "convert_e4m3", "fp4_to_fp", "memdesc_trans", "ptx", "prmt", "lop3", "f16x2",
    "fma.bf16x2", "bf16x2", "cvt.rna.tf32.f32", "cvt.rn.tf32.f32", "cvt.f16x2.e4m3x2", "cvt.f16x2.e2m1x2",
)  # fmt: skip
"""What a chip has or lacks. `rules/schema/chip.egg` says what each means."""
ARITHMETIC = tuple(map(" ".join, product(("f16", "bf16", "f32"), ("multiply", "dot"))))
"""What may flush subnormals."""
_CONDITIONS = ("names", "since", "before")
"""The keys that say when an entry or a family applies."""


def loses_smallest_scale() -> bool:
    """Whether Triton's own arithmetic reads the scale byte 0 as 0."""
    return triton_version() < (3, 9)


@dataclass(frozen=True)
class Chip:
    """A chip as one launch sees it. Sets are sorted tuples, so that its `repr` can be part of a cache key."""

    name: str = ""
    """What Triton calls it in `ttg.target`."""
    costs: str = ""
    """The built-in target whose costs are nearest."""
    mma: str = "none"
    features: tuple[str, ...] = ()
    pipeline_lacks: tuple[str, ...] = ()
    """The features that finished TTGIR may use, but that a pass after our stages fails on."""
    flushes: tuple[str, ...] = ()
    native: tuple[Family, ...] = ()
    """The scaled dots that Triton gives to the chip's own scaled MMA."""
    decoded: tuple[Family, ...] = ()
    """Those that the back end decodes in the matrix cores' own layout, which no rule on TTIR can match."""
    lanes: int = 32
    registers: int = 255
    shared_memory: int | None = None
    """The bytes that one program may use; None if that is not known."""
    tensor_memory_columns: int = 0
    warps: int = 4
    ctas: int = 1

    def has(self, feature: str) -> bool:
        return feature in self.features

    def without(self, *features: str) -> "Chip":
        return replace(self, features=tuple(each for each in self.features if each not in features))

    @property
    def loses_fp8_subnormals(self) -> bool:
        """Before the scaled MMAs, Triton's AMD back end widens fp8 to bf16 with an f32 product."""
        return "f32 multiply" in self.flushes and not self.native

    def runs_natively(self, dot: ScaledDot) -> bool:
        return any(family.has(dot, self.ctas) for family in self._launchable(self.native))

    def decodes(self, dot: ScaledDot) -> bool:
        """Rightly, that is. Only the chips with scaled MMAs have an instruction that reads a scale byte."""
        if not self.native and loses_smallest_scale() and "i8" in (scale_of(dot.lhs), scale_of(dot.rhs)):
            return False
        return any(family.has(dot, self.ctas) for family in self._launchable(self.decoded))

    def _launchable(self, families: tuple[Family, ...]) -> list[Family]:
        return [each for each in families if self.warps in each.warps and self.ctas in each.ctas]

    @property
    def native_pairs(self) -> set[tuple[str, str]]:
        """The pairs of formats of which some scaled dot is native."""
        return {(format_of(a), format_of(b)) for each in self.native for a in each.lhs for b in each.rhs}

    @property
    def native_formats(self) -> list[str]:
        return sorted({name for pair in self.native_pairs for name in pair})

    def with_native_formats(self, formats: Collection[str]) -> "Chip":
        """Only these are native. If the description does not know one to be, any dot of them is."""
        if set(formats) <= set(self.native_formats):
            return replace(self, native=of_formats(self.native, formats))
        operands = tuple(map(" ".join, product(sorted(formats), ("k", "mn"), ("none", "i8", "f8E4M3FN"))))
        return replace(self, native=(Family(operands, operands, ranks=(2, 3)),))

    def facts(self) -> list[Term]:
        """As `rules/schema/chip.egg` declares them."""
        native = self.native_pairs
        return [
            Term("chip-mma", (self.mma,)),
            Term("chip-lanes", (self.lanes,)),
            Term("chip-ctas", (self.ctas,)),
            *(Term("chip-has" if self.has(each) else "lacks", (each,)) for each in FEATURES),
            *(Term("lacks", (f"{a} x {b}",)) for a, b in product(FORMATS, FORMATS) if (a, b) not in native),
            *(
                Term("flushes-subnormals" if each in self.flushes else "keeps-subnormals", (*each.split(),))
                for each in ARITHMETIC
            ),
            *(
                fact
                for number, family in enumerate(self._launchable(self.native))
                for fact in family.facts(number, self.ctas)
            ),
        ]


def chip_named(name: str) -> Chip:
    """The chip of a `ttg.target`. A suffix such as `-strict` or `:xnack-` names a mode of the same chip."""
    bare = re.sub(r"^(hip:gfx\w+)[-:].*", r"\1", name)
    found = next(
        key
        for key, entry in _tables()["chips"].items()
        if re.fullmatch(entry["names"], bare, re.DOTALL) and _is_current(entry)
    )
    return replace(_described(found), name=name)


@cache
def triton_version() -> tuple[int, ...]:
    from triton import __version__

    return tuple(map(int, __version__.split(".")[:2]))


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(FILE.read_text(encoding="utf-8"))


@cache
def _described(key: str) -> Chip:
    entry = {name: value for name, value in _tables()["chips"][key].items() if name not in _CONDITIONS}
    like = _described(entry.pop("like")) if "like" in entry else Chip()
    features = {*like.features, *entry.pop("adds", ())}.difference(entry.pop("drops", ()))
    entry["features"] = tuple(sorted(features))
    entry |= {key: tuple(entry[key]) for key in {"flushes", "pipeline_lacks"} & entry.keys()}
    if "shared_kib" in entry:
        entry["shared_memory"] = entry.pop("shared_kib") * 1024 or None
    for kind in {"native", "decoded"} & entry.keys():
        entry[kind] = tuple(_family(each) for each in entry[kind] if _is_current(each))
    return replace(like, **entry)


def _is_current(entry: dict[str, Any]) -> bool:
    since, before = entry.get("since"), entry.get("before")
    return (not since or triton_version() >= (*since,)) and (not before or triton_version() < (*before,))


def _family(entry: dict[str, Any]) -> Family:
    operands = _tables()["operands"]
    fields: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in entry.items()
        if key not in _CONDITIONS
    }
    for side in ("lhs", "rhs"):
        fields[side] = tuple(operand for name in entry[side].split() for operand in operands[name])
    return Family(**fields)
