"""Make an input on which two programs differ as small and as plain as it will go."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from egg_triton.verify.equivalence import fills
from egg_triton.verify.equivalence.inputs import Proposer
from egg_triton.verify.equivalence.roles import SCALE
from egg_triton.verify.equivalence.trials import Input, Pair, Trial, attempt
from egg_triton.verify.interpreter.machine import Limits
from egg_triton.verify.interpreter.microscaling import SCALE_BIAS
from egg_triton.verify.interpreter.numerics import Array, is_float, same_bits, unsigned

_MAX_ATTEMPTS = 400
_WORK = 1_200_000_000
# The codes of 1.0, in each half of the byte for e2m1.
_ONES = {SCALE: SCALE_BIAS, "e2m1": 0x22, "e4m3": 0x38, "e5m2": 0x3C, "e2m3": 0x08, "e3m2": 0x0C}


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
        if trial.difference:
            self.best = trial
        return bool(trial.difference)

    def tries(self, index: int, value: Array) -> bool:
        return self.accepts(self.best.input.changed({index: value}))

    def smaller_scalars(self) -> Iterator[Input]:
        input_, proposer = self.best.input, self.proposer
        if not proposer.grid and max(input_.grid) > 1:
            yield replace(input_, grid=(1, 1, 1))
        scalars = {
            index: int(input_.arguments[index])
            for index in proposer.free()
            if proposer.parameters[index].kind == "scalar" and not is_float(proposer.parameters[index].dtype)
        }
        units = {index: proposer.parameters[index].multiple_of for index in scalars}
        changes: list[dict[int, int]] = []
        for index, value in scalars.items():
            unit, widest = units[index], proposer.roles.widest
            smaller = [0, unit, 2 * unit, value // (2 * unit) * unit, value - unit]
            smaller = [widest + -widest % unit] if proposer.roles.is_stride(index) else smaller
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
        while any(map(self.accepts, self.smaller_scalars())):
            pass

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
    arrays = [i for i in proposer.free() if parameters[i].kind != "scalar" or is_float(parameters[i].dtype)]
    shrinker.shrink_scalars()
    varied = [index for index in arrays if not shrinker.flatten(index)]
    for index in varied:
        if not shrinker.flatten(index):
            shrinker.thin_out(index)
    shrinker.shrink_scalars()
    return shrinker.best
