"""Read Hopper's machine code straight from a cubin, since nvdisasm takes half as long as a whole compile.

An instruction is 128 bits. These are the fields that we read, as `nvdisasm -hex` shows them:

    0-8 opcode   9-11 kinds of operands   12-15 guard   16-23 result   24-31, 32-39, 64-71 operands
"""

import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

INSTRUCTION_BYTES = 16
_EXECUTABLE = 4
_ALWAYS = 7
_CALL, _BRANCH, _INDIRECT_BRANCH, _EXIT, _RETURN = 0x144, 0x147, 0x149, 0x14D, 0x150
_WARP_GROUP = 0x1C5
_MMAS = range(0x1F0, 0x1F4)
_INTEGER_MMA = 0x1F1
_ALL_REGISTERS, _REGISTER_AND_DESCRIPTOR = 1, 6
_ZERO_REGISTER = 255
_NO_SCOREBOARD = 7
_UNIFORM_DATAPATH, _CONTROL, _MEMORY = range(0x80, 0xC0), range(0x140, 0x160), range(0x180, 0x200)
_R2UR, _ISETP, _STSM, _S2UR, _REDUX = 0x0CA, 0x00C, 0x044, 0x1C3, 0x1C4
_UNIFORM_SUMS, _UNIFORM_ZERO = (0x090, 0x097), 63
# LD, LDG, LDC, LDL, LDS, LDGSTS and LDSM.
_LOADS = (0x180, 0x181, 0x182, 0x183, 0x184, 0x1AE, 0x03B)
# The rest are PLOP3, ELECT, UTMALDG, UTMACCTL, S2UR and USETMAXREG.
_WITHOUT_REGISTERS = {*_MMAS, *_UNIFORM_DATAPATH, *_CONTROL, 0x01C, 0x02F, 0x1B4, 0x1B9, _S2UR, 0x1C8}


@dataclass(frozen=True, slots=True)
class Instruction:
    bits: int

    def field(self, low: int, width: int) -> int:
        return self.bits >> low & (1 << width) - 1

    @property
    def opcode(self) -> int:
        return self.field(0, 9)

    @property
    def always_runs(self) -> bool:
        return self.field(12, 4) == _ALWAYS

    @property
    def lhs(self) -> range:
        """The registers that a warp-group MMA multiplies, unless it reads them from shared memory."""
        is_in_registers = self.opcode in _MMAS and self.field(9, 3) == _REGISTER_AND_DESCRIPTOR
        return range(first := self.field(24, 8), first + 4 * is_in_registers)

    @property
    def accumulator(self) -> range:
        """The registers in which a warp-group MMA sums: each thread has 1/128 of a 64 x N tile."""
        if self.opcode not in _MMAS or (first := self.field(16, 8)) == _ZERO_REGISTER:
            return range(0)
        if self.opcode == _INTEGER_MMA:
            size = self.field(53, 6) // 3
            return range(first, first + (4 * (size + 1) if size < 4 else 8 * (size - 1)))
        is_f32 = self.field(75, 1)
        return range(first, first + (self.field(53, 5) + 1) * (4 if is_f32 else 2))

    @property
    def commits(self) -> bool:
        """Whether it is a warp-group MMA that closes a group."""
        return self.opcode in _MMAS and self.field(84, 3) != _NO_SCOREBOARD

    @property
    def opens(self) -> bool:
        """Whether it is the fence that goes before a group of MMAs."""
        return self.opcode == _WARP_GROUP and not self.field(47, 1)

    @property
    def pending(self) -> int | None:
        """How many groups of MMAs a wait leaves unfinished."""
        return self.field(72, 6) if self.opcode == _WARP_GROUP and self.field(47, 1) else None

    @property
    def registers(self) -> tuple[int, ...]:
        """Those that it may name, its result first; none for a warp-group MMA.

        An instruction that we do not know counts as using every field, so this may be too many.
        """
        opcode, result, first = self.opcode, self.field(16, 8), self.field(24, 8)
        if opcode in _WITHOUT_REGISTERS:
            return ()
        if opcode == _R2UR:
            return _ZERO_REGISTER, first
        if opcode in _LOADS:
            return result, first
        if opcode in _MEMORY or opcode == _STSM:
            return result, first, self.field(32, 8)
        second = self.field(32, 8) if self.field(9, 3) == _ALL_REGISTERS else _ZERO_REGISTER
        return result, first, second, _ZERO_REGISTER if opcode == _ISETP else self.field(64, 8)

    @property
    def uniform_result(self) -> int | None:
        """The uniform register that it may write; the first, if it writes a pair."""
        return self.field(16, 6) if self.opcode in (*_UNIFORM_DATAPATH, _R2UR, _S2UR, _REDUX) else None

    @property
    def uniform_addend(self) -> int | None:
        """The uniform register that a uniform addition starts from."""
        is_sum = self.opcode in _UNIFORM_SUMS and self.field(24, 6) != _UNIFORM_ZERO
        return self.field(24, 6) if is_sum else None

    def successors(self, at: int, count: int) -> list[int]:
        """Of instruction `at` among `count`. A call both enters its function and goes on after it."""
        opcode, following = self.opcode, [at + 1]
        if opcode == _INDIRECT_BRANCH:
            return list(range(count))
        if opcode in (_BRANCH, _EXIT, _RETURN) and self._always_leaves():
            following = []
        if opcode in (_BRANCH, _CALL):
            words = (self.field(34, 47) << 8 | self.field(16, 8)) - (self.field(81, 1) << 55)
            following.append(at + 1 + words * 4 // INSTRUCTION_BYTES)
        return [each for each in following if 0 <= each < count]

    def _always_leaves(self) -> bool:
        """A branch can also depend on a second predicate, or on whether the warp has diverged."""
        return self.always_runs and self.field(87, 4) == _ALWAYS and not self.field(32, 2)


def functions(cubin: bytes) -> Iterator[list[Instruction]]:
    """The code of each executable section of the ELF file."""
    table, entry_size, entries = struct.unpack_from("<Q10xHH", cubin, 0x28)
    for entry in range(table, table + entry_size * entries, entry_size):
        flags, start, size = struct.unpack_from("<8xQ8xQQ", cubin, entry)
        if flags & _EXECUTABLE:
            places = range(start, start + size, INSTRUCTION_BYTES)
            yield [Instruction(int.from_bytes(cubin[at : at + INSTRUCTION_BYTES], "little")) for at in places]


def listing(cubin: bytes) -> str:
    from triton import knobs

    return _output([knobs.nvidia.nvdisasm.path, "-c"], cubin)


def usage_report(cubin: bytes) -> str:
    from triton import knobs

    return _output([knobs.nvidia.cuobjdump.path, "-res-usage"], cubin)


def _output(command: list[str], cubin: bytes) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        return subprocess.check_output([*command, file.name], text=True, stderr=subprocess.PIPE)
