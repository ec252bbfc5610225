"""Find the instructions that make a Hopper MMA go wrong.

Some race with an unfinished MMA: they write its lhs, or touch its accumulator. From each warp-group MMA,
every path is followed until a wait has finished that MMA. A wide operand is aligned to its width, so it
overlaps an MMA's registers only if it begins among them. Others build a descriptor from a register that
nothing has written, or close a group whose MMAs ptxas has deleted.
The races in shared memory are found in the TTGIR.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from egg_triton.backend import cubins
from egg_triton.backend.cubins import INSTRUCTION_BYTES, Instruction
from egg_triton.backend.proxies import UNFENCED, may_be_unfenced, unfenced
from egg_triton.backend.refills import REFILL, early_copies, may_refill
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form

HOPPER = "sm90"
_UNCOMMITTED = -1
_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+([^;]*?)\s*;")
_RESULT = re.compile(r"(?:@\S+ )?\S+ (?:U?P\w+, )?R(\d+)\b")
_REGISTER = re.compile(r"\bR(\d+)\b")


def hazards_of(kernel: Any) -> list[str]:
    """The offending instructions of what `triton.compile` or a launch returns. Only Hopper has any."""
    return hazards(kernel.asm) if kernel.metadata.arch == HOPPER else []


def hazards(asm: Mapping[str, Any]) -> list[str]:
    """A Hopper binary's races in shared memory and offending instructions. `asm` is its text by stage."""
    cubin, written = asm["cubin"], asm.get("ptx", "").count("wgmma.mma_async")
    lhs, accumulators = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    unset: set[int] = set()
    for code in cubins.functions(cubin):
        unset.update(at * INSTRUCTION_BYTES for at in (*unset_addends(code), *empty_groups(code, written)))
        for at, register, is_lhs in suspects(code):
            (lhs if is_lhs else accumulators)[at * INSTRUCTION_BYTES].add(register)
    # Only the disassembler knows which fields of every instruction are registers.
    lines = _LINE.findall(cubins.listing(cubin)) if lhs or accumulators or unset else []
    return shared_races(asm.get("ttgir", "")) + [
        f"{address}: {text}"
        for address, text in lines
        if int(address, 16) in unset
        or ((result := _RESULT.match(text)) and int(result[1]) in lhs[int(address, 16)])
        or accumulators[int(address, 16)].intersection(map(int, _REGISTER.findall(text)))
    ]


def shared_races(ttgir: str) -> list[str]:
    if not (may_refill(ttgir) or may_be_unfenced(ttgir)):
        return []
    module = from_generic_form(mlir.generic_form(ttgir, mlir.new_context()), "<ttgir>")
    return [REFILL for _ in early_copies(module)] + [UNFENCED for _ in unfenced(module)]


def unset_addends(code: list[Instruction]) -> Iterator[int]:
    """In code with a warp-group MMA, the additions to a uniform register that nothing before has written."""
    written: set[int] = set()
    for at, each in enumerate(code if any(each.accumulator for each in code) else ()):
        # An odd register may be the upper half of a pair. A descriptor begins at an even one.
        if (addend := each.uniform_addend) is not None and addend % 2 == 0 and addend not in written:
            yield at
        if (result := each.uniform_result) is not None:
            written.add(result)


def is_empty_group(hazard: str) -> bool:
    return "gdesc[URZ]" in hazard


def empty_groups(code: list[Instruction], written: int) -> Iterator[int]:
    """ptxas commits a group with an MMA of nothing, if no real one is at hand to do it.

    It also does so straight after it has committed a group too early. That loses nothing, if the code has
    all of the `written` MMAs of the PTX.
    """
    steps = [(at, each) for at, each in enumerate(code) if each.commits or each.accumulator or each.opens]
    is_whole = sum(bool(each.accumulator) for each in code) == written
    for (_, last), (at, each) in pairwise(steps):
        if last.opens and each.commits and not each.accumulator:
            follows_at_once = code[at - 1].opens and code[at - 2].commits and code[at - 2].accumulator
            if not (is_whole and follows_at_once):
                yield at


def suspects(code: list[Instruction]) -> Iterator[tuple[int, int, bool]]:
    """Each instruction that may race, with the register, and whether that is part of an lhs."""
    mmas = [(at, each.lhs, accumulator) for at, each in enumerate(code) if (accumulator := each.accumulator)]
    if not mmas:
        return
    registers = [each.registers for each in code]
    steps = [
        (
            each.always_runs and each.commits,
            each.pending if each.always_runs else None,
            each.successors(at, len(code)),
        )
        for at, each in enumerate(code)
    ]
    for start, lhs, accumulator in mmas:
        for at in _while_in_flight(steps, start):
            yield from ((at, each, True) for each in registers[at][:1] if each in lhs)
            yield from ((at, each, False) for each in registers[at] if each in accumulator)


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
