"""Triton's warp specialisation for Hopper does not run on a kernel that we hand back.

The pass (Triton 3.6 to 3.9) splits a tile between two groups of warps. If a descriptor and a tensor of
pointers share an offset, it moves those pointers twice, so the kernel reads and writes the wrong rows. With
descriptors alone, some tiles still give results that change from run to run. It also fails on a scaled dot,
and on others at random. `warp_specialize=True` is a hint, so the pass can be left out.
"""

from egg_triton.extract.targets.chips import Chip

PASS = "hopper_warpspec"
NOTE = "not warp-specialised, since Triton's pass for Hopper gives wrong results on some kernels"


def is_asked_for(ttir: str, chip: Chip) -> bool:
    return chip.mma == "wgmma" and "tt.warp_specialize" in ttir
