"""Run two programs on one input, and compare all that they leave behind."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.verify.equivalence.verdicts import Mismatch, element_name, number
from egg_triton.verify.interpreter import intervals
from egg_triton.verify.interpreter.machine import ExecutionError, Limits, Trace
from egg_triton.verify.interpreter.memory import Buffer
from egg_triton.verify.interpreter.numerics import F64, Array, is_float, same_bits, unsigned
from egg_triton.verify.interpreter.running import Program, Run, run
from egg_triton.verify.interpreter.tolerance import Allowance
from egg_triton.verify.interpreter.values import AbandonedError, Datum

# A lowering does more work than the op it replaces, but past this it is taken not to finish.
_SLOWDOWN, _SLACK = 100, 10**8


@dataclass(frozen=True)
class Input:
    """An array for each parameter. Unless the user gave it, a pointer's repeats as far as it is read."""

    arguments: tuple[Array, ...]
    grid: tuple[int, ...]

    def changed(self, changes: Mapping[int, Array]) -> "Input":
        return replace(self, arguments=tuple(changes.get(i, old) for i, old in enumerate(self.arguments)))


@dataclass(frozen=True)
class Pair:
    """Two versions of a function, and what may differ between them."""

    before: Program
    after: Program
    allowances: Mapping[Op, Allowance]
    relative_error: float
    """Allowed in each float that is stored or returned."""
    given: frozenset[int]
    """The parameters whose values the user chose."""


@dataclass(frozen=True)
class Trial:
    input: Input
    """With each array as long as the first program needed it."""
    trace: Trace
    rejection: str | None = None
    """Why the input says nothing: the first program is undefined on it, or runs too long."""
    difference: Mismatch | str | None = None
    compared: int = 0
    """How many values were stored or returned, and had bounds."""
    variety: int = 0
    """How many of those were distinct."""


@dataclass(frozen=True)
class _Output:
    name: str
    value: Datum
    written: Array | bool = True


def _outputs(
    program: Program, finished: Run, arguments: list[Array], sizes: Mapping[int, int]
) -> Iterator[_Output]:
    for index, parameter in enumerate(program.parameters):
        if buffer := finished.buffers.get(index):
            size = sizes[index]
            shape = (size,) if parameter.kind == "pointer" else arguments[index].shape
            low, high = (x[:size].reshape(shape) for x in buffer.bounds or (buffer.data, buffer.data))
            value = Datum(buffer.data[:size].reshape(shape), bounds=(low, high) if buffer.bounds else None)
            written = False if buffer.written is None else buffer.written[:size].reshape(shape)
            yield _Output(parameter.name, value, written)
        elif parameter.kind == "memdesc":
            initial = Datum(arguments[index])
            yield _Output(parameter.name, finished.memdescs.get(index, initial), index in finished.memdescs)
    for results in finished.returned:
        yield from (_Output(f"result{index}", value) for index, value in enumerate(results))
    yield from (_Output(f"print({prefix!r})", value) for prefix, value in finished.printed)


def _difference(before: _Output, after: _Output, relative_error: float) -> Mismatch | str | None:
    expected, found = before.value, after.value.data
    if (before.name, expected.data.shape, expected.data.dtype) != (after.name, found.shape, found.dtype):
        return f"{before.name} changed its name, shape or type"
    if (after.value.undefined & ~expected.undefined).any():
        return f"{before.name} is left undefined"
    agree = same_bits(expected.data, found) | expected.undefined
    if agree.all():
        return None
    low, high = expected.low, expected.high
    if bounded := bool(expected.bounds):
        agree = agree | intervals.is_unbounded(expected) | ((low <= found) & (found <= high))
    elif bounded := bool(relative_error) and is_float(found.dtype):
        wide = expected.data.astype(F64)
        low, high = wide - relative_error * np.abs(wide), wide + relative_error * np.abs(wide)
        agree = agree | ((low <= found.astype(F64)) & (found.astype(F64) <= high))
    if not (wrong := np.flatnonzero(~agree)).size:
        return None
    old, new, least, most = (number(np.ravel(x)[wrong[0]]) for x in (expected.data, found, low, high))
    allowed = (least, most) if bounded and least < most else None
    return Mismatch(element_name(before.name, wrong[0], found.shape), old, new, allowed, wrong.size)


def _observed(output: _Output) -> Array:
    """The bits of the values that were written, and about which something is known."""
    value = output.value
    known = ~value.undefined & (~intervals.is_unbounded(value) if value.bounds else True)
    return np.asarray(unsigned(value.data)[output.written & known])


def attempt(pair: Pair, input_: Input, limits: Limits) -> Trial:
    """The second program gets arrays just as long as the first needed, so reading further is a difference."""
    trace, initial = Trace(), list(input_.arguments)
    growing = {
        index: Buffer(parameter.name, initial[index][:0].copy(), partial(np.resize, initial[index]))
        for index, parameter in enumerate(pair.before.parameters)
        if parameter.kind == "pointer" and index not in pair.given
    }
    try:
        arguments = [growing.get(index) or array.copy() for index, array in enumerate(initial)]
        old = run(pair.before, arguments, input_.grid, allowances=pair.allowances, limits=limits, trace=trace)
    except (ExecutionError, AbandonedError) as error:
        return Trial(input_, trace, rejection=str(error))
    for index, buffer in growing.items():
        initial[index] = np.resize(initial[index], buffer.extent)
    trial, later = Trial(Input(tuple(initial), input_.grid), trace), Trace()
    try:
        budget = Limits(work=_SLOWDOWN * trace.work + _SLACK)
        new = run(pair.after, [array.copy() for array in initial], input_.grid, limits=budget, trace=later)
    except ExecutionError as error:
        return replace(trial, difference=f"only the second program fails: {error}")
    except AbandonedError:
        return replace(trial, difference=f"the second program is not done after {_SLOWDOWN} times the work")
    finally:
        trace.work += later.work
        trace.distances |= later.distances
        trace.outcomes |= later.outcomes
    sizes = {index: initial[index].size for index in old.buffers}
    expected, found = (list(_outputs(pair.before, finished, initial, sizes)) for finished in (old, new))
    if len(expected) != len(found):
        return replace(trial, difference="the programs return or print different numbers of values")
    differences = (
        _difference(*outputs, pair.relative_error) for outputs in zip(expected, found, strict=True)
    )
    observed = [_observed(output) for output in expected]
    return replace(
        trial,
        difference=next(filter(None, differences), None),
        compared=sum(bits.size for bits in observed),
        variety=sum(np.unique(bits[:: bits.size // 1000 + 1]).size for bits in observed),
    )
