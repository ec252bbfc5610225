"""The state of a run, and the loop that steps through blocks."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Block, Module, Op, Region, Value
from egg_triton.ir.types import Pointer, Scalar, shape_of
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
OP_OVERHEAD = 4000
_SKIPPED = Datum(np.array(0))


class ExecutionError(InputError):
    """The program did something undefined on these arguments, such as an access out of bounds."""


@dataclass
class Trace:
    """What a run did, for the search that steers the next one."""

    outcomes: dict[Op, list[object]] = field(default_factory=dict)
    """In order: a condition's values, or a loop's trip counts."""
    broken_promise: str | None = None
    """The first scalar that was not the multiple which its `tt.divisibility` says."""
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


def promised_multiple(op: Op) -> int:
    """What `tl.multiple_of` says of an op's result, if that is one integer or pointer."""
    found = re.search(r"\d+", op.attributes.get("tt.divisibility", ""))
    type_ = op.result.type if found and op.results else None
    is_whole = (isinstance(type_, Scalar) and not type_.is_float) or (
        isinstance(type_, Pointer) and not shape_of(type_.pointee)
    )
    return max(1, int(found.group())) if found and is_whole else 1


class Director(Protocol):
    """Watches a run, and may leave parts of it out."""

    skipped: set[Op]
    watched: set[Op]

    def watch(self, op: Op, operands: list[Datum]) -> None: ...

    def trips(self, loop: Op, indices: range) -> Iterable[int]: ...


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
    opaque: Container[Op] = ()
    """Pure asm and calls that are not known. An arbitrary function stands in for each."""
    director: Director | None = None
    program_id: tuple[int, ...] = (0, 0, 0)
    values: dict[Value, Datum] = field(default_factory=dict)
    printed: list[tuple[str, Datum]] = field(default_factory=list)
    tensor_maps: dict[int, Datum] = field(default_factory=dict)
    """The descriptors that the kernel has written to memory, by their addresses."""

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

    def segments(self, op: Op) -> list[Datum | None]:
        """The first operand of each segment, or None for an optional one that is absent."""
        return [self.values[segment[0]] if segment else None for segment in op.segments()]

    def count_trips(self, loop: Op, trips: int) -> None:
        self.spend(OP_OVERHEAD)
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
        values = self.values
        operands = [values[value] for value in op.operands]
        try:
            if director := self.director:
                if op in director.watched:
                    director.watch(op, operands)
                if op in director.skipped:
                    for value in op.results:
                        values[value] = _SKIPPED
                    self.trace.work += OP_OVERHEAD // 10
                    return
            results = self.meanings[op.name](self, op, *operands)
        except (FaultError, UnsupportedError) as error:
            raise self._placed(op, error) from None
        work = OP_OVERHEAD
        for value, result in zip(
            op.results, [results] if isinstance(results, Datum) else results, strict=True
        ):
            values[value] = result
            work += result.data.size * (4 if result.bounds else 1)
        if op.attributes and "tt.divisibility" in op.attributes:
            self._hold_to_promise(op)
        self.spend(work)

    def _hold_to_promise(self, op: Op) -> None:
        if len(op.results) == 1 and (multiple := promised_multiple(op)) > 1:
            value = self.values[op.result]
            if value.poison is None and int(value.data) % multiple and not self.trace.broken_promise:
                place = self.module.place(op)
                self.trace.broken_promise = (
                    f"{place}: {value.data} is promised to be a multiple of {multiple}"
                )

    def _placed(self, op: Op, error: Exception) -> InputError:
        kind = ExecutionError if isinstance(error, FaultError) else InputError
        return kind(f"{self.module.place(op)}: {op.name}: {error}")
