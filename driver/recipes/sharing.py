"""Which values the programs that are to be merged have in common."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import SimpleNamespace

import numpy as np

from egg_triton.driver.loops.anatomy import integer_of, is_integer, pure_spec
from egg_triton.driver.recipes.kernels import PROGRAM_ID, Kernel
from egg_triton.ir.nodes import Value
from egg_triton.ir.recipes import Step
from egg_triton.ir.types import shape_of, size_of
from egg_triton.verify.interpreter.elementwise import MEANINGS
from egg_triton.verify.interpreter.numerics import Array, UnsupportedError, dtype_of
from egg_triton.verify.interpreter.values import Datum, FaultError

_MOST_PROGRAMS, _MOST_ELEMENTS = 1 << 20, 1 << 21
_NO_MACHINE = SimpleNamespace(allowances={})
"""Integer arithmetic asks nothing else of the interpreter's."""


def over_the_grid(kernel: Kernel, axis: int, program: set[Value]) -> Iterator[tuple[Value, Array]]:
    """Each integer that constants and ids decide, for every program. `program` is the id along `axis`.

    It needs the size of that axis, which comes first in the arrays. They have a fourth axis for the elements
    of a line, since the ids of programs that were merged earlier are one.
    """
    sizes = [size or 1 for size in kernel.grid]
    if not kernel.grid[axis] or math.prod(sizes) > _MOST_PROGRAMS:
        return
    ids = [Datum(np.moveaxis(each, axis, 0)[..., None]) for each in np.indices(sizes, np.int32)]
    values = dict.fromkeys(program, ids[axis])
    for op in kernel.function.walk():
        if len(op.results) != 1 or shape_of(op.result.type)[1:] or not is_integer(op.result):
            continue
        if math.prod(shape := (*ids[0].data.shape[:-1], size_of(op.result.type))) > _MOST_ELEMENTS:
            continue
        if op.result in program:
            pass
        elif op.name == PROGRAM_ID and op.integer("axis") != axis and kernel.grid[op.integer("axis")]:
            values[op.result] = ids[op.integer("axis")]
        elif (number := integer_of(op.result, {op.result: op})) is not None:
            values[op.result] = Datum(
                np.broadcast_to(np.array(number).astype(dtype_of(op.result.type)), shape)
            )
        elif op.name == "tt.make_range":
            line = np.arange(op.integer("start"), op.integer("end"), dtype=np.int32)
            values[op.result] = Datum(np.broadcast_to(line, shape))
        elif op.name == "tt.splat" and op.operands[0] in values:
            values[op.result] = Datum(np.broadcast_to(values[op.operands[0]].data, shape))
        elif op.name in MEANINGS and pure_spec(op) and all(each in values for each in op.operands):
            with suppress(FaultError, UnsupportedError), np.errstate(all="ignore"):
                result = MEANINGS[op.name](_NO_MACHINE, op, *map(values.get, op.operands))
                if isinstance(result, Datum) and not result.undefined.any():
                    values[op.result] = result
        if op.result in values:
            yield op.result, values[op.result].data


def agreement(kernel: Kernel, step: Step, program: set[Value]) -> dict[Value, float]:
    """For each integer that ids decide, the share of programs that have their group's first's."""
    found = {}
    for value, array in over_the_grid(kernel, step.axis, program):
        ids = np.arange(len(array))
        found[value] = float(np.mean(array == array[ids - ids // step.apart % step.count * step.apart]))
    return found


def differing(kernel: Kernel, step: Step, program: Value, tested: Iterable[Value] = ()) -> set[Value]:
    """The values that may not be the same in all the programs of a group.

    A load of the same address gives the same, since the kernel writes nothing that it reads.
    """
    agreed = {value for value, share in agreement(kernel, step, {program}).items() if share == 1}
    return kernel.flow().reach(program, stops_at=agreed.union(tested))


def distances(kernel: Kernel, axis: int) -> list[int]:
    """How far from the first program the next one is that has some index in common with it."""
    lines = (x[:, 0, 0, 0] for _, x in over_the_grid(kernel, axis, kernel.ids(axis)) if x.shape[-1] == 1)
    return sorted({1, *(int(at) for line in lines for at in np.flatnonzero(line == line[0])[1:2])})
