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

# No parameter's name starts like this.
_GRID = "(grid)"


def check(
    before: str,
    after: str,
    *,
    max_error: float | None = None,
    assume_range: Range | None = None,
    arguments: Mapping[str, Any] | None = None,
    grid: Sequence[int] | None = None,
    function: str | None = None,
    seed: int = 0,
    effort: float = 1.0,
    sources: tuple[str, str] = ("<before>", "<after>"),
) -> Verdict:
    """Run two modules on the same inputs, and compare what each public function stores and returns.

    The comparison is bit for bit, unless `after` computes a dot in another way; `max_error` and
    `assume_range` widen the bound that then applies. `arguments` fixes parameters by name, to an array or to
    one number for every element; inputs for the rest are searched for, with `effort` times the usual budget.

    The verdict is true if all functions are equal. Its `status` is "equal", "different" or "inconclusive",
    its `counterexample` is the smallest differing input found, and `str()` of it is a report.
    """
    tolerance = tolerance_for(max_error, assume_range)
    return compare(
        read_module(before, sources[0]), read_module(after, sources[1]),
        max_error=tolerance.max_error, assume_range=tolerance.assume_range, arguments=arguments, grid=grid,
        function=function, seed=seed, effort=effort,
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


def parse_grid(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in text.split(","))
    except ValueError:
        raise InputError(f"--grid {text}: expected one to three whole numbers, such as 4,2") from None


def load_inputs(path: str) -> tuple[dict[str, Any], tuple[int, ...] | None]:
    """The arguments in an `.npz` file, and its grid if `save_inputs` wrote it."""
    arrays = _load(path)
    if not isinstance(arrays, dict):
        raise InputError(f"{path}: expected an .npz file with an array for each parameter")
    grid = arrays.pop(_GRID, None)
    return arrays, None if grid is None else tuple(np.ravel(grid).tolist())


def save_inputs(path: str, counterexample: Counterexample) -> None:
    """NumPy's format cannot name ml_dtypes' types, so those are written as raw elements."""
    arrays: dict[str, Any] = {_GRID: np.array(counterexample.grid)}
    for name, array in counterexample.arguments.items():
        arrays[name] = array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}")
    archive = BytesIO()
    np.savez_compressed(archive, **arrays)
    try:
        Path(path).write_bytes(archive.getvalue())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
