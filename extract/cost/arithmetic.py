"""What elementwise ops and reductions use."""

import re
from collections.abc import Sequence

from egg_triton.extract.cost.analysis import Traits
from egg_triton.extract.cost.machine import Machine, Usage, added, times, words
from egg_triton.extract.cost.tiles import Holder, coalesced, index_bits, is_regular
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import Node
from egg_triton.ir.types import Type, bits_of, element_of, shape_of, size_of

_MOST_SHARED = 8
"""A thread has about this many neighbours, among which a repeated value or an address is computed once."""
_SEQUENCES: dict[str, Usage] = {
    "exp": {"special": 1, "float": 1},
    "divf": {"special": 1, "float": 2},
    **{name: {"special": 1} for name in ("exp2", "rsqrt", "sqrt")},
    **{name: {"special": 1, "float": 8} for name in ("precise_divf", "precise_sqrt", "tanh")},
    **{name: {"float": 20, "alu": 4} for name in ("log", "log2", "log10", "log1p", "sin", "cos", "erf")},
}
"""Instructions for each element, where the op's cost class alone would mislead."""
_DIVISIONS = ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")
_PTX: dict[str, Usage] = {
    "cvt.rn.tf32.f32": {"ptx_sm90": 1},
    "cvt.rna.tf32.f32": {"ptx": 3},
    # The first becomes a flag on its reader, and the second mostly a guard on the instruction before it.
    "abs.f32": {"ptx": 1e-3},
    "selp.b32": {"ptx": 1e-3},
}
_SPECIAL_PTX = ("ex2", "lg2", "rcp", "rsqrt", "sqrt", "sin", "cos", "tanh", "div")
_FP8 = ("f8E4M3FN", "f8E5M2")


def instructions_of(asm: str) -> list[str]:
    """The mnemonics of a piece of PTX."""
    found = (re.match(r"[\s{}]*(?:@!?\S+\s+)?([a-z][\w.:]*)", line) for line in asm.split(";"))
    return [each[1] for each in found if each]


def computed_elements(types: Sequence[Type], result: Traits, machine: Machine) -> float:
    """How many elements the threads compute in all. A thread that has none still runs the instruction."""
    is_address = not result.tiles and not str(element_of(types[0])).startswith(("f", "bf"))
    runs = (max(axis.constancy, axis.contiguity if is_address else 1) for axis in result.axes)
    return max(max(map(size_of, types)) / min(max(runs), _MOST_SHARED), machine.threads)


def elementwise_usage(node: Node, types: Sequence[Type], operands: Sequence[Traits]) -> Usage:
    """For one element. `types` are the result's and then the operands'."""
    name, kind = node.head.partition("/")[0].partition(".")[2], TERM_OPS[node.head].cost
    bits = max(map(bits_of, types))
    if name in _SEQUENCES:
        return _SEQUENCES[name]
    if name in _DIVISIONS:
        divisor = operands[1].constant
        count = 20 if not divisor else 4 if divisor & (divisor - 1) else 1 if name.endswith("ui") else 3
        return {"alu": count * max(bits / 32, 1), "special": not divisor}
    if name == "extern_elementwise":
        symbol = str(node.fields[0]).removeprefix("__nv_").removesuffix("f")
        return {"special": 1, "float": 1} if "fast_" in symbol else _SEQUENCES.get(symbol, _SEQUENCES["tanh"])
    match kind:
        case "":
            return {}
        case "ptx":
            return times(added(*map(_ptx, instructions_of(str(node.fields[0])))), 1 / max(node.integer(2), 1))
        case "float" if name in ("addf", "subf") and any(each.is_product for each in operands):
            return {}
        case "float":
            return {"float": bits / 32}
        case "convert":
            return _conversion(name, [str(element_of(each)) for each in types])
        case "alu" if name != "addptr":
            return {"alu": max(bits / 32, 1)}
        case _:
            return {kind: 1}


def _ptx(mnemonic: str) -> Usage:
    if mnemonic.startswith("mov."):
        # ptxas drops it, but the target must have PTX.
        return {"ptx": 1e-3}
    return _PTX.get(mnemonic) or {"ptx": 1, "special": mnemonic.partition(".")[0] in _SPECIAL_PTX}


def _conversion(name: str, elements: list[str]) -> Usage:
    if any(each in _FP8 for each in elements):
        # There is no instruction from fp8 to bf16: Triton goes through f16, one element at a time.
        return {"convert_e4m3" if _FP8[0] in elements else "convert": 1, "convert_fp8": "bf16" in elements}
    if name == "sitofp" and elements == ["bf16", "i8"]:
        # Triton has a sequence of its own for this, which times as well as any by bits.
        return {"convert": 1, "alu": 0.25}
    # Between integers and floats, only i32 to f32 runs at the rate of the other conversions.
    is_slow = name not in ("extf", "truncf", "fp_to_fp") and elements != ["f32", "i32"]
    return {"convert_integer" if is_slow else "convert": 1}


def reduction_usage(axis: int, type_: Type, operand: Traits, machine: Machine) -> Usage:
    """Each thread combines its own elements, the lanes shuffle theirs, and warps meet in shared memory."""
    shape = shape_of(type_)
    if not is_regular(shape) or not 0 <= axis < len(shape):
        return {"special": size_of(type_)}
    along, count = index_bits(shape)[axis], sum(map(len, index_bits(shape)))
    tile = next((each for each in operand.tiles if len(each.places) == count), None)
    tile = tile or coalesced(0, shape, range(len(shape))[::-1], 32, 1, 4, machine.warps)
    own, lanes, warps = (sum(place in along for place in tile.held_by(holder)) for holder in Holder)
    partial = max(size_of(type_) >> own, machine.threads)
    usage: Usage = {"float": words(type_), "shuffle": partial * lanes}
    return usage | ({"reduction_across_warps": words(type_), "barrier": 2} if warps else {})
