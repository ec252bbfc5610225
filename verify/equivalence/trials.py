"""Run two programs on one input, and compare all that they leave behind."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.recipes import Point
from egg_triton.verify.equivalence.regridded import Regridded
from egg_triton.verify.equivalence.verdicts import Mismatch, element_name, number
from egg_triton.verify.interpreter import intervals
from egg_triton.verify.interpreter.machine import ExecutionError, Limits, Trace
from egg_triton.verify.interpreter.memory import Repeating
from egg_triton.verify.interpreter.numerics import F64, Array, is_float, same_bits, unsigned
from egg_triton.verify.interpreter.running import Program, Run, run
from egg_triton.verify.interpreter.tolerance import Allowance
from egg_triton.verify.interpreter.values import AbandonedError, Datum

# A lowering does more work than the op it replaces, but past this it is taken not to finish.
_SLOWDOWN, _SLACK = 100, 10**8
IN_MEMORY = ("pointer", "pointers", "descriptor")


@dataclass(frozen=True)
class Input:
    """An array for each parameter. Unless the user gave it, one in memory repeats as far as it is read."""

    arguments: tuple[Array, ...]
    grid: Point
    programs: tuple[Point, ...] | None = None
    """The ids of the programs to run, unless all do."""
    shapes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """The shape of each descriptor's tensor."""
    family: object = field(default_factory=object, compare=False, repr=False)
    """Shared by all the inputs that were made from one by changing it."""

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
    """The parameters whose arrays the user chose, and which are no longer than given."""
    regridded: Regridded | None = None
    """The second program, if it has a launch of its own. Then `after` is the first, which steers alone."""

    def bound(self, input_: Input, extents: Mapping[int, int] | None = None) -> list[Array | Repeating]:
        """The arguments of one run. An array in memory has no end, unless `extents` gives it one."""
        arguments: list[Array | Repeating] = []
        for index, (parameter, array) in enumerate(
            zip(self.before.parameters, input_.arguments, strict=True)
        ):
            if parameter.kind not in IN_MEMORY or index in self.given:
                arguments.append(array.copy())
            else:
                length = (extents[index],) if extents else None
                arguments.append(Repeating(array, input_.shapes.get(index, length)))
        return arguments


@dataclass(frozen=True)
class Trial:
    input: Input
    trace: Trace
    rejection: str | None = None
    """Why the input says nothing: the first program is undefined on it, or runs too long."""
    difference: Mismatch | str | None = None
    compared: int = 0
    """How many values were stored or returned, and had bounds."""
    variety: int = 0
    """How many of those were distinct."""
    extents: Mapping[int, int] = field(default_factory=dict)
    """How long the first program needed each array in memory to be."""


@dataclass(frozen=True)
class _Output:
    name: str
    value: Datum
    is_written: bool = True
    indices: Array | None = None
    """Of an array in memory, the elements that `value` holds."""
    shape: tuple[int, ...] = ()
    """That array's shape."""


def _outputs(
    program: Program, finished: Run, input_: Input, stored: Mapping[int, Array]
) -> Iterator[_Output]:
    for index, parameter in enumerate(program.parameters):
        if index in stored:
            buffer = finished.buffers[index]
            shape = input_.shapes.get(index) or input_.arguments[index].shape
            if parameter.kind == "pointer" or stored[index][-1] >= math.prod(shape):
                shape = (int(stored[index][-1]) + 1,)
            value = buffer.read(stored[index], parameter.dtype)
            yield _Output(parameter.name, value, buffer.written is not None, stored[index], shape)
        elif parameter.kind == "memdesc":
            initial = Datum(input_.arguments[index])
            yield _Output(parameter.name, finished.memdescs.get(index, initial), index in finished.memdescs)
    for results in finished.returned:
        yield from (_Output(f"result{index}", value) for index, value in enumerate(results))
    yield from (_Output(f"print({prefix!r})", value) for prefix, value in finished.printed)


def _stored(old: Run, new: Run) -> Iterator[tuple[int, Array]]:
    """For each array that was written, the elements that either program wrote, in order."""
    for index, buffer in old.buffers.items():
        if buffer.written is not None or new.buffers[index].written is not None:
            ours, theirs = (np.sort(x.stored(), kind="stable") for x in (buffer, new.buffers[index]))
            yield index, ours if np.array_equal(ours, theirs) else np.union1d(ours, theirs)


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
    index = int(wrong[0] if before.indices is None else before.indices[wrong[0]])
    return Mismatch(
        element_name(before.name, index, before.shape or found.shape), old, new, allowed, wrong.size
    )


def _observed(output: _Output) -> Array:
    """The bits of the values that were written, and about which something is known."""
    value = output.value
    known = ~value.undefined & (~intervals.is_unbounded(value) if value.bounds else True)
    return np.asarray(unsigned(value.data)[output.is_written & known])


def _compared(pair: Pair, trial: Trial, old: Run, new: Run) -> Trial:
    stored = dict(_stored(old, new))
    expected, found = (list(_outputs(pair.before, finished, trial.input, stored)) for finished in (old, new))
    if len(expected) != len(found):
        return replace(trial, difference="the programs return, print or wait different numbers of times")
    differences = (
        _difference(*outputs, pair.relative_error) for outputs in zip(expected, found, strict=True)
    )
    observed = [_observed(output) for output in expected]
    trial.trace.work += sum(50_000 + 10 * output.value.data.size for output in expected)
    return replace(
        trial,
        difference=next(filter(None, differences), None),
        compared=sum(bits.size for bits in observed),
        variety=sum(np.unique(bits[:: bits.size // 500 | 1]).size for bits in observed),
    )


def attempt(pair: Pair, input_: Input, limits: Limits) -> Trial:
    """The second program gets arrays just as long as the first needed, so reading further is a difference."""
    trace, later = Trace(), Trace()
    try:
        programs = pair.regridded.closure(input_.grid, input_.programs) if pair.regridded else input_.programs
        old = run(
            pair.before, pair.bound(input_), input_.grid,
            programs=programs, allowances=pair.allowances, limits=limits, trace=trace,
        )  # fmt: skip
    except (ExecutionError, AbandonedError) as error:
        return Trial(input_, trace, rejection=str(error))
    extents = {
        index: max(buffer.extent, math.prod(pair.before.parameters[index].shape or (0,)))
        for index, buffer in old.buffers.items()
    }
    trial, budget = Trial(input_, trace, extents=extents), Limits(work=_SLOWDOWN * trace.work + _SLACK)
    try:
        arguments = pair.bound(input_, extents)
        if pair.regridded:
            new = pair.regridded.run(arguments, input_.grid, programs, budget, later)
        else:
            new = run(pair.after, arguments, input_.grid, programs=programs, limits=budget, trace=later)
    except ExecutionError as error:
        trial = replace(trial, difference=f"only the second program fails: {error}")
    except AbandonedError:
        trial = replace(trial, difference=f"the second program is not done after {_SLOWDOWN} times the work")
    else:
        trial = _compared(pair, trial, old, new)
    trace.work += later.work
    trace.outcomes |= later.outcomes
    if trace.broken_promise:
        # The second program may rely on the promise, so such an input can only show agreement.
        return Trial(input_, trace, rejection=trace.broken_promise) if trial.difference else trial
    if later.broken_promise and not trial.difference:
        return replace(trial, difference=f"only the second program breaks a promise: {later.broken_promise}")
    return trial
