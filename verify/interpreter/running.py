"""Run a function of a module on NumPy arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.verify.interpreter import (
    accesses,
    back_ends,
    control,
    dots,
    elementwise,
    external,
    on_chip,
    shapes,
)
from egg_triton.verify.interpreter.machine import (
    BRANCHES,
    RETURNS,
    Director,
    ExecutionError,
    Limits,
    Machine,
    Trace,
)
from egg_triton.verify.interpreter.memory import Buffer, Memory
from egg_triton.verify.interpreter.numerics import UnsupportedError, parse_constant
from egg_triton.verify.interpreter.parameters import Parameter, bind, parameters_of
from egg_triton.verify.interpreter.tolerance import Allowance
from egg_triton.verify.interpreter.values import Datum

_MEANINGS = {
    name: meaning
    for family in (elementwise, external, shapes, control, accesses, on_chip, dots, back_ends)
    for name, meaning in family.MEANINGS.items()
}
_MAX_GRID = 2**31 - 1
_UNLIMITED = Limits()


@dataclass(frozen=True)
class Program:
    """A function, every op of which the interpreter knows."""

    module: Module
    function: Op
    parameters: list[Parameter]
    functions: dict[str, Op]
    """Itself and all that it calls."""
    ops: list[Op]
    constants: dict[Value, Datum]
    opaque: dict[Op, str]
    """The pure asm and calls that are not known, each with the message that says so."""


@dataclass(frozen=True)
class Run:
    """What a run left behind."""

    buffers: dict[int, Buffer]
    """By the position of the parameter that points to each."""
    memdescs: dict[int, Datum]
    """The contents of the memdesc parameters that were written."""
    returned: list[list[Datum]]
    """For each program of the grid."""
    printed: list[tuple[str, Datum]]


def functions_of(module: Module) -> dict[str, Op]:
    functions = {function.string("sym_name"): function for function in module.functions()}
    if not functions:
        raise InputError(f"{module.source}: there is no function here to run")
    return functions


def entry_points(module: Module) -> list[str]:
    """The names of the public functions, or of all if none is public."""
    functions = functions_of(module)
    return [name for name, op in functions.items() if op.string("sym_visibility") != "private"] or [
        *functions
    ]


def load_program(module: Module, name: str | None = None, *, allow_opaque: bool = False) -> Program:
    """Prepare a function, by default the only public one. An op that is not known is an error here.

    With `allow_opaque`, an arbitrary function stands in for pure asm or a pure call that is not known.
    """
    known = functions_of(module)
    if name is None:
        name, *others = entry_points(module)
        if others:
            raise InputError(f"{module.source}: name the function to run: {', '.join([name, *others])}")
    if name not in known:
        raise InputError(f"{module.source}: {unknown_name('function', name, list(known))}")
    functions, pending, ops, constants = {name: known[name]}, [known[name]], [], {}
    opaque = {}
    while pending:
        for op in list(pending.pop().walk())[1:]:
            ops.append(op)
            try:
                _admit(op, known)
                if op.name in external.MEANINGS and (unknown := external.why_unknown(op)):
                    if not allow_opaque or op.get("pure") != "true":
                        raise UnsupportedError(f"the interpreter does not know {unknown}")
                    opaque[op] = f"{module.place(op)}: {op.name}: the interpreter does not know {unknown}"
                if op.name == "arith.constant":
                    constants[op.result] = Datum(parse_constant(op.get("value") or "", op.result.type))
            except UnsupportedError as error:
                raise InputError(f"{module.place(op)}: {op.name}: {error}") from None
            if op.name in control.CALLS and (callee := control.callee_name(op)) not in functions:
                functions[callee] = known[callee]
                pending.append(known[callee])
    return Program(module, known[name], parameters_of(module, known[name]), functions, ops, constants, opaque)


def _admit(op: Op, functions: Mapping[str, Op]) -> None:
    if op.name not in _MEANINGS and op.name not in RETURNS | BRANCHES:
        raise UnsupportedError("the interpreter does not know this op")
    if op.name in control.CALLS and control.callee_name(op) not in functions:
        raise UnsupportedError(f"{control.callee_name(op)} has no body to run")


def full_grid(grid: Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(grid) if isinstance(grid, Sequence) else ()
    if not 1 <= len(sizes) <= 3 or not all(
        isinstance(n, int | np.integer) and 0 <= n <= _MAX_GRID for n in sizes
    ):
        raise InputError(f"the grid is one to three whole numbers, such as (4, 2), not {grid!r}")
    return (*map(int, sizes), 1, 1)[:3]


def program_ids(
    programs: Sequence[Sequence[int]] | None, grid: Sequence[int] | None
) -> tuple[tuple[int, ...], ...] | None:
    """Some programs' ids along all three axes. They must lie in the grid, if there is one."""
    sizes, ids = (_MAX_GRID,) * 3 if grid is None else full_grid(grid), []
    for at in programs or ():
        is_id = (
            isinstance(at, Sequence)
            and 1 <= len(at) <= 3
            and all(isinstance(x, int | np.integer) for x in at)
        )
        if not is_id or not all(0 <= x < size for x, size in zip(at, sizes, strict=False)):
            raise InputError(f"a program's id is one to three whole numbers inside the grid, not {at!r}")
        ids.append((*map(int, at), 0, 0)[:3])
    return tuple(ids) or None


def _whole_grid(grid: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    return ((x, y, z) for z in range(grid[2]) for y in range(grid[1]) for x in range(grid[0]))


def run(
    program: Program,
    arguments: Sequence[Any],
    grid: Sequence[int] = (1,),
    *,
    programs: Sequence[tuple[int, ...]] | None = None,
    director: Director | None = None,
    allowances: Mapping[Op, Allowance] | None = None,
    limits: Limits = _UNLIMITED,
    trace: Trace | None = None,
) -> Run:
    """Run the grid's programs, or those named, one after another. Arrays behind pointers change in place."""
    place = program.module.place(program.function)
    if len(arguments) != len(program.parameters):
        names = ", ".join(parameter.name for parameter in program.parameters)
        raise InputError(
            f"{place}: expected {len(program.parameters)} arguments ({names}), got {len(arguments)}"
        )
    machine = Machine(
        program.module, _MEANINGS, program.functions, program.constants, Memory(), full_grid(grid),
        allowances or {}, limits, trace or Trace(), program.opaque, director,
    )  # fmt: skip
    bound = [bind(*pair, machine.memory) for pair in zip(program.parameters, arguments, strict=True)]
    values, returned = [value for value, _ in bound], []
    try:
        with np.errstate(all="ignore"):
            for program_id in programs or _whole_grid(machine.grid):
                machine.program_id, machine.values = program_id, {}
                results = machine.run(program.function.regions[0], values)
                returned.append([on_chip.read(result) if result.cells else result for result in results])
                if any(result.poison is not None for result in returned[-1]):
                    raise ExecutionError(
                        f"{place}: it returns an undefined value (poison, or uninitialised memory)"
                    )
    except RecursionError:
        raise ExecutionError(f"{place}: calls nest too deeply") from None
    buffers = {index: buffer for index, (_, buffer) in enumerate(bound) if buffer}
    memdescs = {index: on_chip.read(x) for index, x in enumerate(values) if x.cells and x.cells.written}
    return Run(buffers, memdescs, returned, machine.printed)
