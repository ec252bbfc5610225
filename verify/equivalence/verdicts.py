"""What a comparison found, and how it reads."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from egg_triton.verify.interpreter.memory import Repeating
from egg_triton.verify.interpreter.numerics import F64, Array, is_float, unsigned

type Status = Literal["equal", "different", "inconclusive"]

_SHOWN = 6


@dataclass(frozen=True)
class Mismatch:
    """The first value on which two runs disagree."""

    where: str
    before: int | float
    after: int | float
    allowed: tuple[float, float] | None
    """The bounds that the second value is outside of, unless the comparison was exact."""
    count: int
    """How many elements of that array disagree."""

    def __str__(self) -> str:
        allowed = f", outside [{self.allowed[0]:.9g}, {self.allowed[1]:.9g}]" if self.allowed else ""
        others = f" ({self.count} elements differ)" if self.count > 1 else ""
        return f"{self.where} is {self.before!r} before and {self.after!r} after{allowed}{others}"


@dataclass(frozen=True)
class Counterexample:
    arguments: dict[str, Any]
    """By parameter, in order: an array, or a `Repeating` if it is huge. `interpret` takes either."""
    grid: tuple[int, ...]
    difference: Mismatch | str
    """A value, or what else went wrong in the second program alone."""
    programs: tuple[tuple[int, ...], ...] | None = None
    """The ids of the programs that ran, unless the whole grid did."""

    def __str__(self) -> str:
        lines = [str(self.difference), "on this input:"]
        lines += [f"  {name} = {describe(value)}" for name, value in self.arguments.items()]
        only = f", of which only {' and '.join(map(str, self.programs))} ran" if self.programs else ""
        return "\n".join([*lines, f"  grid = {self.grid}{only}"] if max(self.grid) > 1 else lines)


@dataclass(frozen=True)
class FunctionVerdict:
    function: str
    status: Status
    inputs: int
    """How many inputs both programs ran on, and stored or returned something."""
    values: int
    """How many stored or returned values were compared."""
    bound: float
    """The relative error allowed; 0 for an exact comparison."""
    counterexample: Counterexample | None = None
    notes: tuple[str, ...] = ()
    """Why it is inconclusive, or what no input reached."""

    def __str__(self) -> str:
        head = f"{self.function}: {self.status}"
        if self.status == "equal":
            how = f"within {self.bound:.2g}" if self.bound else "bit for bit"
            head += f", {how}, on {self.inputs} input{'s' * (self.inputs != 1)} ({self.values:,} values)"
        details = str(self.counterexample).split("\n") if self.counterexample else []
        return "\n".join([head, *(f"  {line}" for line in (*details, *self.notes))])


@dataclass(frozen=True)
class Verdict:
    """True only if every function was found equal."""

    functions: tuple[FunctionVerdict, ...]

    @property
    def status(self) -> Status:
        found = {function.status for function in self.functions}
        return "different" if "different" in found else "equal" if found == {"equal"} else "inconclusive"

    @property
    def counterexample(self) -> Counterexample | None:
        return next((function.counterexample for function in self.functions if function.counterexample), None)

    def __bool__(self) -> bool:
        return self.status == "equal"

    def __str__(self) -> str:
        return "\n".join(map(str, self.functions))


def number(element: Array) -> int | float:
    """The shortest Python number that rounds to an element."""
    if not is_float(element.dtype):
        return int(element)
    with np.errstate(all="ignore"):
        exact = float(element.astype(F64))
        short = (float(f"{exact:.{digits}g}") for digits in range(5, 18))
        return next((x for x in short if np.array(x).astype(element.dtype) == element), exact)


def element_name(name: str, index: int, shape: tuple[int, ...]) -> str:
    return name + "".join(f"[{position}]" for position in np.unravel_index(index, shape)) if shape else name


def describe(value: Array | Repeating) -> str:
    """A scalar, or an array as its commonest element and the exceptions."""
    if isinstance(value, Repeating):
        return (
            f"{'x'.join(map(str, value.shape or ()))} elements that repeat {describe(value.pattern.ravel())}"
        )
    if not value.shape:
        return str(number(value))
    if not value.size:
        return "never accessed"
    flat, size = value.ravel(), f"{'x'.join(map(str, value.shape))} {value.dtype}"
    _, first, counts = np.unique(unsigned(flat), return_index=True, return_counts=True)
    common = first[counts.argmax()]
    rest = np.flatnonzero(unsigned(flat) != unsigned(flat)[common])
    if rest.size > max(_SHOWN, flat.size // 2):
        return f"{size}: {', '.join(str(number(x)) for x in flat[:_SHOWN])}, ..."
    listed = [f"{element_name('', int(i), value.shape)} = {number(flat[i])}" for i in rest[:_SHOWN]]
    listed += [f"and {rest.size - _SHOWN} more"] * (rest.size > _SHOWN)
    return f"{size}, all {number(flat[common])}" + (f" but {', '.join(listed)}" if listed else "")
