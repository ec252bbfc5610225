"""Running IR on the CPU."""

from collections.abc import Sequence
from typing import Any

from egg_triton.frontends.parser.text import read_module
from egg_triton.verify.interpreter.numerics import Array
from egg_triton.verify.interpreter.running import load_program, program_ids, run


def interpret(
    text: str,
    args: Sequence[Any],
    grid: Sequence[int] = (1,),
    *,
    function: str | None = None,
    programs: Sequence[Sequence[int]] | None = None,
) -> tuple[Array, ...]:
    """Run a module's public function, or the one named, once for each point of the grid or of `programs`.

    `args` has one entry for each parameter: a Python number for a scalar, and a NumPy array for a pointer,
    which is changed in place. Use ml_dtypes for bf16 and fp8, and either sign for an integer type. A tensor
    of pointers takes an array of its shape, one pointer to each element; so do a plain tensor and a memdesc.

    Returns what the function returns, in the last program of the grid. Raises `ExecutionError` for an access
    out of bounds or a store of an undefined value, and `InputError` for an op that is not known.
    """
    finished = run(
        load_program(read_module(text), function), args, grid, programs=program_ids(programs, grid)
    )
    for index, content in finished.memdescs.items():
        args[index][...] = content.data.view(args[index].dtype)
    return tuple(result.data.copy() for results in finished.returned[-1:] for result in results)
