"""What a compiled kernel's binary says of its speed. No GPU is needed."""

import re
from collections.abc import Mapping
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


@dataclass(frozen=True)
class Demands:
    """What two binaries are compared in where neither can be timed."""

    mmas: int
    """In the main loop, or in the whole kernel if no loop has any."""
    spills: int
    loop_instructions: int
    shared: int


def resource_usage_of(kernel: Any) -> ResourceUsage:
    """`kernel` is what `triton.compile` or a launch returns."""
    return _read(kernel.asm, kernel.name, kernel.metadata.shared)[0]


def demands_of(asm: Mapping[str, Any], name: str, shared: int) -> Demands:
    """`asm` holds the outputs of a compile's stages."""
    usage, listing = _read(asm, name, shared)
    mmas = usage.loop_matrix_instructions or sum(map(is_matrix_instruction, instructions(listing)))
    return Demands(mmas, usage.spills, usage.loop_instructions, shared)


def _read(asm: Mapping[str, Any], name: str, shared: int) -> tuple[ResourceUsage, str]:
    if "cubin" in asm:
        usage, listing = cubins.usage_report(asm["cubin"]), cubins.listing(asm["cubin"])
        usage = usage[usage.index(f"Function {name}:") :]
        registers, spills = _number("REG", usage), _number("STACK", usage)
    else:
        listing = asm["amdgcn"]
        registers, spills = _number(".vgpr_count", listing), _number(".private_segment_fixed_size", listing)
    loop = main_loop(listing)
    matrix = sum(map(is_matrix_instruction, loop))
    return ResourceUsage(registers, spills, shared, len(loop), matrix, len(instructions(listing))), listing


def _number(key: str, text: str) -> int:
    return int(re.findall(rf"{re.escape(key)}: *(\d+)", text)[0])
