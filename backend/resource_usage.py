"""What a compiled kernel's binary says of its speed. No GPU is needed."""

import re
from dataclasses import dataclass
from typing import Any

from egg_triton.backend import cubins
from egg_triton.backend.assembly import instructions, is_matrix_instruction, main_loop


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
    instructions: int = 0
    """In the whole kernel."""


def resource_usage_of(kernel: Any) -> ResourceUsage:
    """`kernel` is what `triton.compile` or a launch returns."""
    asm, name, shared = kernel.asm, kernel.name, kernel.metadata.shared
    if "cubin" in asm:
        usage, listing = cubins.usage_report(asm["cubin"]), cubins.listing(asm["cubin"])
        usage = usage[usage.index(f"Function {name}:") :]
        registers, spills = _number("REG", usage), _number("STACK", usage)
    else:
        listing = asm["amdgcn"]
        registers, spills = _number(".vgpr_count", listing), _number(".private_segment_fixed_size", listing)
    loop = main_loop(listing)
    matrix = sum(map(is_matrix_instruction, loop))
    return ResourceUsage(registers, spills, shared, len(loop), matrix, len(instructions(listing)))


def _number(key: str, text: str) -> int:
    return int(re.findall(rf"{re.escape(key)}: *(\d+)", text)[0])
