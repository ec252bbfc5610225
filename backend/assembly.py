"""A kernel's machine code and its main loop, from nvdisasm's listing of SASS or from AMDGCN."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

_LABEL = re.compile(r"([.$\w]+):")
_INSTRUCTION = re.compile(
    r"\s+(?:/\*[0-9a-f]+\*/\s+(?P<guard>@\S+ )?|(?=[a-z]+_))(?P<name>\w+)(?P<rest>[^;]*)"
)
_TARGET = re.compile(r"\.L\w+")
_MATRIX = re.compile(r"[A-Z]*MMA|v_(mfma|smfmac|wmma|swmmac)_\w+")
_LEAVES = re.compile(r"BRA|BRXU?|EXIT|RET|s_c?branch\w*|s_endpgm|s_setpc_b64")


@dataclass(eq=False)
class _Block:
    names: list[str] = field(default_factory=list)
    successors: list["_Block"] = field(default_factory=list)
    predecessors: list["_Block"] = field(default_factory=list)


def is_matrix_instruction(name: str) -> bool:
    return bool(_MATRIX.fullmatch(name))


def instructions(listing: str) -> list[str]:
    return [name for block in _blocks(listing) for name in block.names]


def main_loop(listing: str) -> list[str]:
    """The instructions of the longest innermost loop on the matrix cores, or else of the longest loop."""
    blocks = _blocks(listing)
    loops = [loop for header in blocks if (loop := _natural_loop(header, blocks[0]))]
    matrix_blocks = {block for block in blocks if any(map(is_matrix_instruction, block.names))}
    matrix_loops = [loop for loop in loops if loop & matrix_blocks]
    innermost = [loop for loop in matrix_loops if not any(other < loop for other in matrix_loops)]
    bodies = ([name for b in blocks if b in loop for name in b.names] for loop in innermost or loops)
    return max(bodies, key=len, default=[])


def _blocks(listing: str) -> list[_Block]:
    """Those that the entry reaches, in the listing's order."""
    blocks = [_Block()]
    labelled: dict[str, _Block] = defaultdict(_Block)
    for line in listing.splitlines():
        last = blocks[-1]
        if label := _LABEL.match(line):
            blocks.append(labelled[label[1]])
            last.successors.append(blocks[-1])
        elif found := _INSTRUCTION.match(line):
            last.names.append(name := found["name"])
            if _LEAVES.fullmatch(name):
                blocks.append(_Block())
                last.successors += [labelled[target] for target in _TARGET.findall(found["rest"])]
                # SASS also takes a branch's condition as a first operand.
                if found["guard"] or "cbranch" in name or (name == "BRA" and "," in found["rest"]):
                    last.successors.append(blocks[-1])
    reached = blocks[:1]
    for block in reached:
        for successor in block.successors:
            if not successor.predecessors:
                reached.append(successor)
            successor.predecessors.append(block)
    return [blocks[0], *(block for block in blocks if block.predecessors)]


def _natural_loop(header: _Block, entry: _Block) -> set[_Block]:
    """A jump backwards is not enough: rare paths lie after the function's end, and jump back into it."""
    loop: set[_Block] = set()
    for latch in header.predecessors:
        body, pending = {header}, [latch]
        while pending and entry not in body:
            if (block := pending.pop()) not in body:
                body.add(block)
                pending += block.predecessors
        if entry not in body:
            loop |= body
    return loop
