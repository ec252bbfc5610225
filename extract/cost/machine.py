"""The launch that a program is priced for, and what one node uses of it."""

from dataclasses import dataclass, field

from egg_triton.extract.targets.chips import Chip
from egg_triton.ir.types import I1, Type, bits_of, element_of, size_of

type Usage = dict[str, float]
"""Amounts of the things that a target prices."""

NO_INSTRUCTION = "nothing"
"""What a node uses if no target can run it."""
WIDEST_ACCESS = 128
"""The most bits that a thread moves with one instruction."""
_OTHER_REGISTERS, _WARPS_AT_MOST_REGISTERS = 36, 8
_CHEAPLY_FREED = 30
"""ptxas first gives up the registers of a thread that it needs least, or can compute again."""


@dataclass(frozen=True)
class Work:
    """What a node uses each time that it runs, and the room that it needs meanwhile, in 32-bit words."""

    usage: Usage = field(default_factory=dict)
    registers: float = 0.0
    shared: float = 0.0
    held: float = 0.0
    """The registers that it takes throughout its loop."""
    prefetches: int | None = None
    """The e-class of a load that is wide enough to be prefetched."""
    reads: frozenset[int] = frozenset()
    """The e-classes of the loads that a dot's operands are made from."""
    placing: tuple[Usage, ...] = ()
    """The parts of a dot's usage that put its lhs and its rhs in place. Another dot may share either."""
    placed: tuple[int, ...] = ()
    """The e-classes of those two."""


@dataclass(frozen=True)
class Machine:
    chip: Chip
    warps: int
    stages: int

    @property
    def threads(self) -> int:
        return self.warps * self.chip.lanes

    def spilled(self, words: float) -> float:
        """How many of the words do not fit in registers, and must go to memory."""
        registers = min(self.chip.registers, self.chip.registers * _WARPS_AT_MOST_REGISTERS / self.warps)
        excess = max(words - (registers - _OTHER_REGISTERS) * self.threads, 0)
        return excess * excess / (excess + _CHEAPLY_FREED * self.threads)

    def resident(self, registers: float, shared: float) -> float:
        """How many programs that need this much room can be expected to fit on one multiprocessor."""
        file = self.chip.registers * _WARPS_AT_MOST_REGISTERS * self.chip.lanes
        used = min(registers + _OTHER_REGISTERS * self.threads, self.chip.registers * self.threads)
        # Only whole programs fit, and the estimate is too rough to say on which side of a step this one is.
        by_registers = max(file / used - 0.5, file // (self.chip.registers * self.threads))
        by_memory = self.chip.shared_memory // (4 * shared + 1) if self.chip.shared_memory else by_registers
        return max(min(by_registers, by_memory), 1.0)


def words(type_: Type) -> float:
    """The size in 32-bit words. A predicate takes none."""
    return 0.0 if element_of(type_) == I1 else size_of(type_) * bits_of(type_) / 32


def added(*usages: Usage) -> Usage:
    total: Usage = {}
    for usage in usages:
        for key, amount in usage.items():
            total[key] = total.get(key, 0.0) + amount
    return total


def times(usage: Usage, factor: float) -> Usage:
    return {key: amount * factor for key, amount in usage.items() if amount and factor}
