"""Keep one lane of a vector in LLVM IR from spoiling its neighbour.

LLVM's vectoriser may compute a lane that nothing reads, and that overflows in spite of the op's `nuw`. Triton
3.6's LLVM packs two lanes into one register, and on that flag's word lets the overflow run into the other.
"""

import re

_NO_WRAP = re.compile(r"^( +%\S+ = \w+) nuw(?=( nsw)? <\d+ x i)", re.MULTILINE)


def with_wrapping_lanes(llir: str) -> str:
    return _NO_WRAP.sub(r"\1", llir)
