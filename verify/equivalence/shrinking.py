"""Make an input on which two programs differ as small and as plain as it will go."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from egg_triton.verify.equivalence import fills
from egg_triton.verify.equivalence.inputs import Proposer
from egg_triton.verify.equivalence.roles import SCALE
from egg_triton.verify.equivalence.trials import Input, Pair, Trial, attempt
from egg_triton.verify.equivalence.verdicts import Mismatch
from egg_triton.verify.interpreter.machine import Limits
from egg_triton.verify.interpreter.microscaling import SCALE_BIAS
from egg_triton.verify.interpreter.numerics import Array, is_float, same_bits, unsigned

LARGEST_DENSE = 1 << 24
"""A longer array is reported as a pattern that repeats."""
_LARGEST_THINNED = 1 << 18
_FAR = 1 << 16
_WHOLE_GRID = 32
_MAX_ATTEMPTS = 400
_WORK = 1_200_000_000
# The codes of 1.0, in each half of the byte for e2m1.
_ONES = {SCALE: SCALE_BIAS, "e2m1": 0x22, "e4m3": 0x38, "e5m2": 0x3C, "e2m3": 0x08, "e3m2": 0x0C}


def _lower(value: int) -> list[int]:
    sign = -1 if value < 0 else 1
    return [
        0,
        1,
        2,
        sign * math.isqrt(abs(value)),
        value // 16,
        value // 2,
        *[value - sign][: abs(value) < _FAR],
    ]


def _smaller_launches(input_: Input) -> Iterator[Input]:
    if input_.programs is None:
        grid = input_.grid
        for axis, size in enumerate(grid):
            yield from (replace(input_, grid=(*grid[:axis], x, *grid[axis + 1 :])) for x in range(1, size))
        return
    if len(input_.programs) > 1:
        yield from (replace(input_, programs=(at,)) for at in input_.programs)
        return
    (at,) = input_.programs
    for axis, position in enumerate(at):
        for lower in dict.fromkeys(x for x in _lower(position) if 0 <= x < position):
            moved = (*at[:axis], lower, *at[axis + 1 :])
            yield replace(input_, programs=(moved,), grid=tuple(x + 1 for x in moved))
    if (tight := tuple(x + 1 for x in at)) != input_.grid:
        yield replace(input_, grid=tight)


@dataclass
class _Shrinker:
    pair: Pair
    proposer: Proposer
    limits: Limits
    best: Trial
    attempts: int = 0
    work: int = 0

    @property
    def exhausted(self) -> bool:
        return self.attempts >= _MAX_ATTEMPTS or self.work >= _WORK

    def accepts(self, candidate: Input) -> bool:
        if self.exhausted:
            return False
        trial = attempt(self.pair, candidate, self.limits)
        self.attempts, self.work = self.attempts + 1, self.work + trial.trace.work
        # A wrong value says more than a fault, so it is not given up for one.
        is_telling = isinstance(trial.difference, Mismatch) or not isinstance(self.best.difference, Mismatch)
        if is_kept := bool(trial.difference) and is_telling:
            self.best = trial
        return is_kept

    def tries(self, index: int, value: Array) -> bool:
        return self.accepts(self.best.input.changed({index: value}))

    def smaller_scalars(self) -> Iterator[Input]:
        input_, proposer = self.best.input, self.proposer
        if not proposer.grid:
            yield from _smaller_launches(input_)
        for index in proposer.descriptors:
            block, shape = proposer.parameters[index].shape, input_.shapes[index]
            for blocks in (1, 2, 3):
                if (
                    smaller_shape := tuple(min(x, blocks * y) for x, y in zip(shape, block, strict=True))
                ) != shape:
                    yield replace(input_, shapes={**input_.shapes, index: smaller_shape})
        scalars = {
            index: int(input_.arguments[index])
            for index in proposer.free
            if proposer.parameters[index].kind == "scalar" and not is_float(proposer.parameters[index].dtype)
        }
        units = {index: proposer.parameters[index].multiple_of for index in scalars}
        changes: list[dict[int, int]] = []
        for index, value in scalars.items():
            unit, widest = units[index], proposer.roles.widest
            smaller = [x * unit for x in _lower(value // unit)]
            if proposer.roles.is_stride(index):
                smaller = [widest + -widest % unit, *(x for x in smaller[3:] if x > _FAR)]
            changes += [{index: x} for x in dict.fromkeys(smaller) if abs(x) < abs(value)]
        # A loop's length and the trip on which something happens can often only fall together.
        for both in combinations([i for i in scalars if not proposer.roles.is_stride(i)], 2):
            if (step := min(scalars[i] for i in both)) > 0 and all(step % units[i] == 0 for i in both):
                changes.append({i: scalars[i] - step for i in both})
        for change in changes:
            yield input_.changed(
                {i: np.array(x).astype(input_.arguments[i].dtype) for i, x in change.items()}
            )

    def shrink_scalars(self) -> None:
        """Each pass resumes where the last one succeeded, and takes at most half of the attempts."""
        start, end = 0, self.attempts + _MAX_ATTEMPTS // 2
        while self.attempts < end and (candidates := list(enumerate(self.smaller_scalars()))):
            ordered = candidates[start:] + candidates[:start]
            if (found := next((number for number, x in ordered if self.accepts(x)), None)) is None:
                return
            start = max(found - 6, 0)

    def widen_launch(self) -> None:
        """Run the whole grid if it is small, as a user would."""
        input_ = self.best.input
        if input_.programs and not self.proposer.programs and math.prod(input_.grid) <= _WHOLE_GRID:
            self.attempts, self.work = 0, 0
            self.accepts(replace(input_, programs=None))

    def lay_out(self) -> None:
        """Make each pattern as long as its array, so that single elements can change."""
        input_, parameters = self.best.input, self.proposer.parameters
        sizes = {**self.best.extents, **{index: math.prod(shape) for index, shape in input_.shapes.items()}}
        changes = {
            index: np.resize(input_.arguments[index], size)
            for index, size in sizes.items()
            if index in self.proposer.free
            and parameters[index].kind != "pointers"
            and size <= _LARGEST_THINNED
        }
        self.best = replace(self.best, input=input_.changed(changes))

    def plain_values(self, index: int) -> list[Array]:
        """Zero and one, as far as the assumed range has them."""
        dtype, uses = self.proposer.parameters[index].dtype, self.proposer.roles.uses[index]
        codes = [code for use, code in _ONES.items() if use in uses and not is_float(dtype)]
        one, assumed = np.array(codes[0] if codes else 1).astype(dtype), self.proposer.assumed
        has_one = not (assumed and fills.is_styled(dtype, uses)) or assumed[0] <= 1 <= assumed[1]
        return [np.zeros((), dtype)] * (SCALE not in uses) + [one] * has_one

    def flatten(self, index: int) -> bool:
        """Make an array one value throughout."""
        array = self.best.input.arguments[index]
        if not array.size:
            return True
        for value in (*self.plain_values(index), array.flat[0]):
            if same_bits(array, np.asarray(value)).all() or self.tries(index, np.full_like(array, value)):
                return True
        return False

    def thin_out(self, index: int) -> None:
        """Replace ever smaller runs of an array by a plain value."""
        for plain in self.plain_values(index):
            array = self.best.input.arguments[index].copy()
            odd = np.flatnonzero(unsigned(array) != unsigned(plain))
            pending, failures = list(np.array_split(odd, 2)), 0
            # Each element that matters costs one failure at each halving.
            while pending and failures < 3 * odd.size.bit_length() and not self.exhausted:
                run = pending.pop()
                candidate = array.copy()
                candidate.flat[run] = plain
                if run.size and self.tries(index, candidate):
                    array = candidate
                elif run.size > 1:
                    pending += np.array_split(run, 2)
                    failures += 1
            if not pending:
                return


def shrink(pair: Pair, proposer: Proposer, limits: Limits, failing: Trial) -> Trial:
    shrinker = _Shrinker(pair, proposer, limits, failing)
    parameters = proposer.parameters
    arrays = [i for i in proposer.free if parameters[i].kind != "scalar" or is_float(parameters[i].dtype)]
    while not proposer.grid and any(map(shrinker.accepts, _smaller_launches(shrinker.best.input))):
        pass
    shrinker.widen_launch()
    shrinker.shrink_scalars()
    shrinker.widen_launch()
    shrinker.lay_out()
    varied = [index for index in arrays if not shrinker.flatten(index)]
    for index in varied:
        if not shrinker.flatten(index):
            shrinker.thin_out(index)
    shrinker.shrink_scalars()
    shrinker.widen_launch()
    return shrinker.best
