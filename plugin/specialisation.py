"""Where Triton's warp specialisation for Hopper must not run on a kernel that we hand back.

The pass (Triton 3.6 to 3.9) splits a tile between two groups of warps. If a descriptor and a tensor of
pointers share an offset, it moves those pointers twice, so the kernel reads and writes the wrong rows. It
also fails on a scaled dot, and on others at random. `warp_specialize=True` is a hint, so it can be left out.
"""

import re

from egg_triton.extract.targets.chips import Chip

PASS = "hopper_warpspec"
NOTE = "not warp-specialised, since Triton's pass for Hopper mishandles this kernel"
_MISHANDLED = re.compile(r"tt\.(?:dot_scaled|load|store|atomic_\w+) .*tensor<")


def is_asked_for(ttir: str, chip: Chip) -> bool:
    return chip.mma == "wgmma" and "tt.warp_specialize" in ttir


def is_mishandled(ttir: str, chip: Chip) -> bool:
    return is_asked_for(ttir, chip) and bool(_MISHANDLED.search(ttir))
