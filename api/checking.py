"""Comparing two programs by running them."""

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from egg_triton.driver.settings import Range, tolerance_for
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError
from egg_triton.verify.equivalence.comparison import compare
from egg_triton.verify.equivalence.verdicts import Counterexample, Verdict
from egg_triton.verify.interpreter.memory import Repeating

# No parameter's name starts like this.
_GRID, _PROGRAMS, _SHAPE_OF = "(grid)", "(programs)", "(shape) "


def check(
    before: str,
    after: str,
    *,
    max_error: float | None = None,
    assume_range: Range | None = None,
    fast_math: bool = False,
    arguments: Mapping[str, Any] | None = None,
    grid: Sequence[int] | None = None,
    programs: Sequence[Sequence[int]] | None = None,
    function: str | None = None,
    seed: int = 0,
    effort: float = 1.0,
    sources: tuple[str, str] = ("<before>", "<after>"),
) -> Verdict:
    """Run two modules on the same inputs, and compare what each public function stores and returns.

    The comparison is bit for bit, unless `after` computes a dot in another way; `max_error` and
    `assume_range` widen the bound that then applies. With `fast_math`, all float arithmetic may be off by a
    few units in the last place, and inputs are of moderate size.

    `arguments` fixes parameters by name, to an array or to one number for every element. `grid` fixes the
    grid, and `programs` lists the ids of the only programs of it to run. The rest is searched for, with
    `effort` times the usual budget.

    The verdict is true if all functions are equal. Its `status` is "equal", "different" or "inconclusive",
    its `counterexample` is the smallest differing input found, and `str()` of it is a report.
    """
    tolerance = tolerance_for(max_error, assume_range)
    return compare(
        read_module(before, sources[0]), read_module(after, sources[1]),
        max_error=tolerance.max_error, assume_range=tolerance.assume_range, arguments=arguments, grid=grid,
        fast_math=fast_math, programs=programs, function=function, seed=seed, effort=effort,
    )  # fmt: skip


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """One verdict for several pairs of modules."""
    return Verdict(tuple(function for verdict in verdicts for function in verdict.functions))


def _load(path: str) -> Any:
    try:
        loaded = np.load(path, allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile):
        raise InputError(f"{path}: this is not a file of numeric arrays from numpy.save or savez") from None


def parse_argument(text: str) -> tuple[str, Any]:
    """Read `NAME=NUMBER` or `NAME=FILE.npy`."""
    name, _, value = text.partition("=")
    if value.endswith(".npy"):
        return name, _load(value)
    for parse in (lambda word: int(word, 0), float, {"true": 1, "false": 0}.__getitem__):
        try:
            return name, parse(value)
        except (ValueError, KeyError):
            continue
    raise InputError(f"--arg {text}: expected NAME=NUMBER or NAME=FILE.npy")


def parse_grid(text: str, option: str = "--grid") -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in text.split(","))
    except ValueError:
        raise InputError(f"{option} {text}: expected one to three whole numbers, such as 4,2") from None


def load_inputs(path: str) -> tuple[dict[str, Any], list[int] | None, list[list[int]] | None]:
    """The arguments in an `.npz` file, and its grid and programs if `save_inputs` wrote it."""
    arrays = _load(path)
    if not isinstance(arrays, dict):
        raise InputError(f"{path}: expected an .npz file with an array for each parameter")
    for key in [key for key in arrays if key.startswith(_SHAPE_OF) and key.removeprefix(_SHAPE_OF) in arrays]:
        name, shape = key.removeprefix(_SHAPE_OF), np.ravel(arrays.pop(key))
        if shape.dtype.kind != "i" or (shape < 1).any():
            raise InputError(f"{path}: {key} does not hold a shape")
        arrays[name] = Repeating(arrays[name], tuple(shape.tolist()))
    grid, programs = arrays.pop(_GRID, None), arrays.pop(_PROGRAMS, None)
    return (
        arrays,
        None if grid is None else np.ravel(grid).tolist(),
        None if programs is None else np.atleast_2d(programs).tolist(),
    )


def save_inputs(path: str, counterexample: Counterexample) -> None:
    """NumPy's format cannot name ml_dtypes' types, so those are written as raw elements."""
    arrays: dict[str, Any] = {_GRID: np.array(counterexample.grid)}
    if counterexample.programs:
        arrays[_PROGRAMS] = np.array(counterexample.programs)
    for name, value in counterexample.arguments.items():
        array = value.pattern if isinstance(value, Repeating) else value
        arrays[name] = array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}")
        if isinstance(value, Repeating):
            arrays[_SHAPE_OF + name] = np.array(value.shape)
    archive = BytesIO()
    np.savez_compressed(archive, **arrays)
    try:
        Path(path).write_bytes(archive.getvalue())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
