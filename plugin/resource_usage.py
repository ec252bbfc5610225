"""What a compiled kernel's binary says of its speed. No GPU is needed."""

import re
from dataclasses import dataclass
from typing import Any

from egg_triton.plugin import cubins
from egg_triton.plugin.assembly import is_matrix_instruction, main_loop


@dataclass(frozen=True)
class ResourceUsage:
    """Static figures of one binary. Lower is better."""

    registers: int
    """For each thread."""
    spills: int
    """Bytes of scratch memory for each thread."""
    shared: int
    """Bytes of shared memory for each program."""
    loop_instructions: int
    """In the main loop, on all its paths; 0 if there is no loop."""
    loop_matrix_instructions: int
    """Those of them that run on the matrix cores."""


def resource_usage_of(kernel: Any) -> ResourceUsage:
    """`kernel` is what `triton.compile` or a launch returns."""
    if "cubin" in kernel.asm:
        usage, listing = cubins.usage_report(kernel.asm["cubin"]), cubins.listing(kernel.asm["cubin"])
        usage = usage[usage.index(f"Function {kernel.name}:") :]
        registers, spills = _number("REG", usage), _number("STACK", usage)
    else:
        listing = kernel.asm["amdgcn"]
        registers, spills = _number(".vgpr_count", listing), _number(".private_segment_fixed_size", listing)
    loop = main_loop(listing)
    return ResourceUsage(
        registers, spills, kernel.metadata.shared, len(loop), sum(map(is_matrix_instruction, loop))
    )


def _number(key: str, text: str) -> int:
    return int(re.findall(rf"{re.escape(key)}: *(\d+)", text)[0])
