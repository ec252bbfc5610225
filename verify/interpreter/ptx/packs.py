"""Run inline PTX over tensors. A pack is made of neighbours along the last axis."""

from collections.abc import Sequence

import numpy as np

from egg_triton.verify.interpreter.numerics import Array, DType, UnsupportedError, unsigned, wrap
from egg_triton.verify.interpreter.ptx.instructions import SYNCHRONISING, compute, formats_of
from egg_triton.verify.interpreter.ptx.registers import WORD, Format, join, split
from egg_triton.verify.interpreter.ptx.syntax import SINK, Asm, Instruction, Operand

type Registers = dict[str, Array]


def _read(operand: Operand, format_: Format, registers: Registers, runs: int) -> Array:
    if isinstance(operand, tuple):
        parts = [_read(part, format_, registers, runs) for part in operand]
        return join(parts, _share(format_, operand))
    if isinstance(operand, float):
        if format_.bits not in (32, 64):
            raise UnsupportedError("a float literal of this type")
        return np.full(runs, unsigned(np.array(operand, f"f{format_.bits // 8}")), WORD)
    if isinstance(operand, int):
        if format_.is_float and operand:
            raise UnsupportedError("an integer literal for a float")
        return np.full(runs, operand % 2**64, WORD)
    if (name := operand.removeprefix("!")) not in registers:
        raise UnsupportedError(f"the register {name}")
    return registers[name] ^ np.uint64(1) if name != operand else registers[name]


def _share(format_: Format, vector: tuple[Operand, ...]) -> int:
    if len(vector) not in (2, 4):
        raise UnsupportedError("a vector of this length")
    return format_.bits * format_.lanes // len(vector)


def _step(instruction: Instruction, registers: Registers, runs: int) -> None:
    formats = formats_of(instruction)
    result = compute(instruction, [_read(x, formats[-1], registers, runs) for x in instruction.operands[1:]])
    target = instruction.operands[0]
    names = target if isinstance(target, tuple) else (target,)
    parts = split(result, _share(formats[0], target), len(target)) if isinstance(target, tuple) else [result]
    live = _read(instruction.guard, formats[0], registers, runs) if instruction.guard else None
    for name, part in zip(names, parts, strict=True):
        if not isinstance(name, str):
            raise UnsupportedError("this destination")
        if name != SINK:
            registers[name] = part if live is None else np.where(live, part, registers.get(name, 0))


def run_asm(
    asm: Asm, operands: Sequence[Array], dtypes: Sequence[DType], shape: tuple[int, ...]
) -> list[Array | None]:
    """Each result, or None for one that the asm never writes."""
    size = int(np.prod(shape))
    runs = -(-size // asm.pack)
    # A tensor that is smaller than a pack is repeated to fill one.
    packs = [
        np.resize(unsigned(np.broadcast_to(x, shape)), (runs, asm.pack)).astype(WORD).T for x in operands
    ]
    registers = {
        x.register: join(list(packs[x.position][x.first :][: x.count]), 8 * operands[x.position].itemsize)
        for x in asm.inputs
    }
    for instruction in asm.instructions:
        try:
            if instruction.opcode not in SYNCHRONISING:
                _step(instruction, registers, runs)
        except UnsupportedError as error:
            raise UnsupportedError(f"{error} ({instruction.name})") from None
    results: list[Array | None] = []
    for position, dtype in enumerate(dtypes):
        outputs = [x for x in asm.outputs if x.position == position]
        if any(x.register not in registers for x in outputs):
            results.append(None)
            continue
        lanes = [lane for x in outputs for lane in split(registers[x.register], 8 * dtype.itemsize, x.count)]
        words = np.stack(lanes, -1).ravel()[:size].reshape(shape)
        results.append(
            wrap(words, dtype) if dtype == np.bool_ else words.astype(f"u{dtype.itemsize}").view(dtype)
        )
    return results
