"""What each chip can do, apart from what it costs. The descriptions are in `hardware/chips.toml`."""

import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from egg_triton.ir.terms import Term

FILE = Path(__file__).parent / "hardware" / "chips.toml"

FEATURES = (
    "tf32", "fp8", "convert_e4m3", "fp4_to_fp", "memdesc_trans", "ptx", "prmt", "lop3", "f16x2",
    "fma.bf16x2", "bf16x2", "cvt.rna.tf32.f32", "cvt.rn.tf32.f32", "cvt.f16x2.e4m3x2", "cvt.f16x2.e2m1x2",
)  # fmt: skip
"""What a chip has or lacks. `rules/schema/chip.egg` says what each means."""
ARITHMETIC = tuple(map(" ".join, product(("f16", "bf16", "f32"), ("multiply", "dot"))))
"""What may flush subnormals."""


@dataclass(frozen=True)
class Chip:
    """Sets are sorted tuples, so that a chip's `repr` can be part of a cache key."""

    name: str = ""
    """What Triton calls it in `ttg.target`."""
    costs: str = ""
    """The built-in target whose costs are nearest."""
    mma: str = "none"
    features: tuple[str, ...] = ()
    flushes: tuple[str, ...] = ()
    scaled: tuple[str, ...] = ()
    lanes: int = 32
    registers: int = 255
    shared_memory: int | None = None
    """The bytes that one program may use; None if that is not known."""
    tensor_memory_columns: int = 0

    def has(self, feature: str) -> bool:
        return feature in self.features

    def without(self, *features: str) -> "Chip":
        return replace(self, features=tuple(each for each in self.features if each not in features))

    def facts(self) -> list[Term]:
        """As `rules/schema/chip.egg` declares them."""
        return [
            Term("chip-mma", (self.mma,)),
            Term("chip-lanes", (self.lanes,)),
            *(Term("chip-has" if self.has(each) else "lacks", (each,)) for each in FEATURES),
            *(
                Term("flushes-subnormals" if each in self.flushes else "keeps-subnormals", (*each.split(),))
                for each in ARITHMETIC
            ),
        ]


def chip_named(name: str) -> Chip:
    """The chip of a `ttg.target`. A suffix such as `-strict` or `:xnack-` names a mode of the same chip."""
    bare = re.sub(r"^(hip:gfx\w+)[-:].*", r"\1", name)
    found = next(key for key, entry in _entries().items() if re.fullmatch(entry["names"], bare, re.DOTALL))
    return replace(_described(found), name=name)


@cache
def _entries() -> dict[str, dict[str, Any]]:
    return tomllib.loads(FILE.read_text(encoding="utf-8"))


@cache
def _described(key: str) -> Chip:
    entry = dict(_entries()[key])
    del entry["names"]
    like = _described(entry.pop("like")) if "like" in entry else Chip()
    entry["features"] = tuple(sorted({*like.features, *entry.pop("adds", ())} - {*entry.pop("drops", ())}))
    entry["flushes"] = tuple(entry.get("flushes", like.flushes))
    if "shared_kib" in entry:
        entry["shared_memory"] = entry.pop("shared_kib") * 1024
    if "scaled" in entry:
        entry["scaled"] = tuple(entry["scaled"][0]["formats"])
    return replace(like, **entry)
