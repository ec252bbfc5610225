"""Keep the unused lane of a packed pair from spoiling the other, below TTGIR on NVIDIA.

LLVM's vectoriser may compute a lane that nothing reads, and that overflows in spite of the op's `nuw`. Triton
3.6's LLVM packs two lanes into one register, and on that flag's word lets the overflow run into the other.

ptxas adds zero in place of a constant, if one half of a 16-bit pair is unused (triton-lang/triton#11581).
"""

import re
from typing import Any

from egg_triton.backend import cubins
from egg_triton.backend.stages import Metadata, Stages
from egg_triton.extract.targets.chips import triton_version

_NO_WRAP = re.compile(r"^( +%\S+ = \w+) nuw(?=( nsw)? <\d+ x i)", re.MULTILINE)
_PACKED_SUM = re.compile(r"^\tadd\.[su]16x2\s+(%\w+), (%\w+), (%\w+);", re.MULTILINE)
_BY_HALVES = (
    r"\t{ .reg .b16 half<4>; mov.b32 {half0, half1}, \2; mov.b32 {half2, half3}, \3; "
    r"add.s16 half0, half0, half2; add.s16 half1, half1, half3; mov.b32 \1, {half0, half1}; }"
)
_ADDS_ZERO = re.compile(r"VIADD\.16x2 \S+, \S+, (0x0|RZ)\b")


def with_lanes_apart(stages: Stages) -> Stages:
    def make_llir(ttgir: Any, metadata: Metadata) -> str:
        llir: str = stages["llir"](ttgir, metadata)
        return with_wrapping_lanes(llir) if triton_version() < (3, 7) else llir

    def make_cubin(ptx: str, metadata: Metadata) -> Any:
        cubin = stages["cubin"](ptx, metadata)
        if _PACKED_SUM.search(ptx) and loses_a_constant(cubin):
            return stages["cubin"](_PACKED_SUM.sub(_BY_HALVES, ptx), metadata)
        return cubin

    return stages | {"llir": make_llir, "cubin": make_cubin} if "cubin" in stages else stages


def with_wrapping_lanes(llir: str) -> str:
    return _NO_WRAP.sub(r"\1", llir)


def loses_a_constant(cubin: bytes) -> bool:
    return bool(_ADDS_ZERO.search(cubins.listing(cubin)))
