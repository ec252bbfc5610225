"""The state of a run, and the loop that steps through blocks."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field

from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Block, Module, Op, Region, Value
from egg_triton.verify.interpreter.memory import Memory
from egg_triton.verify.interpreter.numerics import UnsupportedError
from egg_triton.verify.interpreter.tolerance import Allowance
from egg_triton.verify.interpreter.values import AbandonedError, Datum, FaultError

type Meaning = Callable[..., Datum | Sequence[Datum]]
"""What an op does: called with the machine, the op and its operands, it returns the results."""

RETURNS = frozenset(
    {
        "tt.return", "func.return", "scf.yield", "scf.condition",
        "tt.reduce.return", "tt.scan.return", "tt.map_elementwise.return",
    }
)  # fmt: skip
BRANCHES = frozenset({"cf.br", "cf.cond_br"})

# Dispatching an op takes about as long as NumPy takes over this many elements.
_OP_OVERHEAD = 4000


class ExecutionError(InputError):
    """The program did something undefined on these arguments, such as an access out of bounds."""


@dataclass
class Trace:
    """What a run did, for the search that steers the next one."""

    outcomes: dict[Op, list[object]] = field(default_factory=dict)
    """In order: a condition's values, a loop's trip counts, how much of each mask was set."""
    distances: set[int] = field(default_factory=set)
    """How far apart the two sides of scalar comparisons were."""
    cut_loops: set[Op] = field(default_factory=set)
    work: int = 0
    """Elements computed: a measure of time that repeats exactly."""

    def note(self, op: Op, outcome: object) -> None:
        self.outcomes.setdefault(op, []).append(outcome)


@dataclass(frozen=True)
class Limits:
    trips: float = math.inf
    """Of a loop whose length the inputs decide."""
    work: float = math.inf


@dataclass
class Machine:
    module: Module
    meanings: Mapping[str, Meaning]
    functions: Mapping[str, Op]
    constants: Mapping[Value, Datum]
    memory: Memory
    grid: tuple[int, ...]
    allowances: Mapping[Op, Allowance]
    limits: Limits
    trace: Trace
    opaque: Container[Op]
    """Pure asm and calls that are not known. An arbitrary function stands in for each."""
    program_id: tuple[int, ...] = (0, 0, 0)
    values: dict[Value, Datum] = field(default_factory=dict)
    printed: list[tuple[str, Datum]] = field(default_factory=list)

    def run(self, region: Region, arguments: Sequence[Datum]) -> list[Datum]:
        """Run a region, and give what it returns or yields."""
        block, visits = region[0], Counter[Block]()
        while True:
            self.values.update(zip(block.arguments, arguments, strict=True))
            for op in block.ops[:-1]:
                self._step(op)
            last = block.ops[-1]
            arguments = [self.values[value] for value in last.operands]
            if last.name in RETURNS:
                return arguments
            block, arguments = self._branch(last, arguments)
            visits[block] += 1
            self.count_trips(last, visits[block] - 1)

    def count_trips(self, loop: Op, trips: int) -> None:
        self.spend(_OP_OVERHEAD)
        if trips > self.limits.trips:
            self.trace.cut_loops.add(loop)
            raise AbandonedError(f"a loop runs more than {self.limits.trips} times")

    def spend(self, work: int) -> None:
        self.trace.work += work
        if self.trace.work > self.limits.work:
            raise AbandonedError("it runs too long")

    def decide(self, op: Op, condition: Datum) -> bool:
        taken = bool(condition.certain("the condition"))
        self.trace.note(op, taken)
        return taken

    def _branch(self, op: Op, operands: list[Datum]) -> tuple[Block, list[Datum]]:
        if op.name == "cf.br":
            return op.successors[0], operands
        try:
            taken = self.decide(op, operands[0])
        except FaultError as fault:
            raise self._placed(op, fault) from None
        split = 1 + len(op.successors[0].arguments)
        return (op.successors[0], operands[1:split]) if taken else (op.successors[1], operands[split:])

    def _step(self, op: Op) -> None:
        try:
            results = self.meanings[op.name](self, op, *[self.values[value] for value in op.operands])
        except (FaultError, UnsupportedError) as error:
            raise self._placed(op, error) from None
        results = [results] if isinstance(results, Datum) else results
        self.values.update(zip(op.results, results, strict=True))
        self.spend(_OP_OVERHEAD + sum(result.data.size * (4 if result.bounds else 1) for result in results))

    def _placed(self, op: Op, error: Exception) -> InputError:
        kind = ExecutionError if isinstance(error, FaultError) else InputError
        return kind(f"{self.module.place(op)}: {op.name}: {error}")
