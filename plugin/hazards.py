"""Find writes to a register that an unfinished Hopper MMA may still read (triton-lang/triton#9433).

From each MMA whose lhs is in registers, every path is followed until a wait has finished that MMA.
"""

import re
from collections.abc import Iterator
from typing import Any

from egg_triton.plugin import cubins
from egg_triton.plugin.cubins import INSTRUCTION_BYTES, Instruction

HOPPER = "sm90"
_LHS_REGISTERS = 4
_UNCOMMITTED = -1
_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+([^;]*?)\s*;")
_RESULT = re.compile(r"(?:@\S+ )?\S+ (?:U?P\w+, )?R(\d+)\b")


def hazards_of(kernel: Any) -> list[str]:
    """The offending instructions of what `triton.compile` or a launch returns. Only Hopper has any."""
    return hazards(kernel.asm["cubin"]) if kernel.metadata.arch == HOPPER else []


def hazards(cubin: bytes) -> list[str]:
    """The offending instructions of a Hopper binary, each with its address."""
    suspects = {
        (at * INSTRUCTION_BYTES, code[at].result)
        for code in cubins.functions(cubin)
        for at in overwrites(code)
    }
    # Only the disassembler knows every instruction that writes no register.
    lines = _LINE.findall(cubins.listing(cubin)) if suspects else []
    return [
        f"{address}: {text}"
        for address, text in lines
        if (result := _RESULT.match(text)) and (int(address, 16), int(result[1])) in suspects
    ]


def overwrites(code: list[Instruction]) -> set[int]:
    """A wide result is aligned to its width, so it overlaps an lhs only if it begins there."""
    readers = {at: lhs for at, instruction in enumerate(code) if (lhs := instruction.lhs) is not None}
    if not readers:
        return set()
    results = [instruction.result for instruction in code]
    steps = [
        (
            each.commits and each.always_runs,
            each.pending if each.always_runs else None,
            each.successors(at, len(code)),
        )
        for at, each in enumerate(code)
    ]
    return {
        at
        for start, lhs in readers.items()
        for at in _while_in_flight(steps, start)
        if (result := results[at]) is not None and lhs <= result < lhs + _LHS_REGISTERS
    }


def _while_in_flight(steps: list[tuple[bool, int | None, list[int]]], start: int) -> Iterator[int]:
    """An MMA's age is the number of groups committed after its own. The youngest path decides."""
    youngest: dict[int, int] = {}
    paths = [(start, _UNCOMMITTED)]
    while paths:
        at, age = paths.pop()
        if at in youngest and youngest[at] <= age:
            continue
        youngest[at] = age
        commits, pending, successors = steps[at]
        if pending is None or age < pending:
            paths += [(successor, age + commits) for successor in successors]
    return iter(youngest)
