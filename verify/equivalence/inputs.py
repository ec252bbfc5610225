"""Proposing inputs: scalars that steer a program, and arrays in each style."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from egg_triton.verify.equivalence import fills
from egg_triton.verify.equivalence.fills import Style
from egg_triton.verify.equivalence.roles import ADDRESS, SCALE, TESTED, TRIPS, Roles
from egg_triton.verify.equivalence.trials import Input, Trial
from egg_triton.verify.interpreter.numerics import Array, is_float, wrap
from egg_triton.verify.interpreter.parameters import Parameter

type Theme = dict[int, Style]
"""A style for each array that holds floats."""

# A descriptor's tensor is this many blocks along each axis.
_BLOCKS = 3
# A row of a dot should often hold exactly one odd value, whether K is 16 or 400.
_DENSITIES = (1 / 300, 1 / 24)
_POSITIVE = Style("positive")

# With mixed signs, infinities sum to NaN, which hides a missing NaN or a wrong sign.
_FOR_ALL = (
    Style(),
    Style("positive", scales="some NaN"),
    Style("zero", "normal", 1 / 6),
    *(Style("normal", rare, density) for rare in ("infinite", "nan", "huge") for density in _DENSITIES),
    Style("wide"),
    Style("negative zero", "smallest", 1 / 4),
    Style("normal", "largest", _DENSITIES[0]),
    Style("any", scales="any"),
)
_FOR_ONE = (Style("negative zero"), Style("tiny"), Style("positive", "infinite", 1 / 50), Style("huge"))
_FOR_ONE_SCALE = (
    ("zero", "positive"), ("lowest", "normal"), ("highest", "smallest"),
    ("above f16", "smallest"), ("below f16", "largest"),
)  # fmt: skip


@dataclass(frozen=True)
class Proposer:
    parameters: list[Parameter]
    roles: Roles
    given: Mapping[int, Array]
    grid: tuple[int, ...] | None
    assumed: fills.Magnitudes | None
    rng: fills.Random

    def free(self) -> list[int]:
        return [index for index in range(len(self.parameters)) if index not in self.given]

    def constraints(self) -> list[int]:
        """The parameters that do not hold floats, or that are scalars."""
        return [i for i in self.free() if self.parameters[i].kind == "scalar" or not self._is_styled(i)]

    def outside_range(self) -> Iterator[Parameter]:
        """The floats whose type holds none of the assumed magnitudes."""
        for parameter in (self.parameters[index] for index in self.free()):
            if is_float(parameter.dtype):
                low, high = fills.representable(parameter.dtype, self.assumed)
                if not low <= high:
                    yield parameter

    def fresh(self) -> Input:
        arguments = (self.given[i] if i in self.given else self._draw(i) for i in range(len(self.parameters)))
        several = [axis in self.roles.grid_axes and self.rng.random() < 0.2 for axis in range(3)]
        return Input(tuple(arguments), self.grid or tuple(1 + more for more in several))

    def varied(self, input_: Input, distances: set[int]) -> Input:
        """Change one parameter: afresh, or by just enough to make the two sides of some comparison meet."""
        index = int(self.rng.choice(self.constraints()))
        parameter, value = self.parameters[index], self._draw(index)
        if (
            parameter.kind == "scalar"
            and parameter.dtype.kind == "i"
            and distances
            and self.rng.random() < 0.6
        ):
            step = sorted(distances)[self.rng.integers(len(distances))] * int(self.rng.choice([-1, 1]))
            value = self._integer(parameter, int(input_.arguments[index]) + step)
        return input_.changed({index: value})

    def themes(self) -> tuple[list[Theme], list[Theme]]:
        """The styles that are always tried, and those that are tried while the budget lasts."""
        styled = [index for index in self.free() if self._is_styled(index)]
        scales = [index for index in styled if SCALE in self.roles.uses[index]]
        always = [dict.fromkeys(styled, style) for style in _FOR_ALL if styled]
        always += [
            dict.fromkeys(styled, Style(values)) | {index: Style(values, scales=bytes_)}
            for bytes_, values in _FOR_ONE_SCALE
            for index in scales
        ]
        singles = [index for index in styled if index not in scales]
        return always, [dict.fromkeys(styled, _POSITIVE) | {i: style} for style in _FOR_ONE for i in singles]

    def restyled(self, input_: Input, theme: Theme) -> Input:
        """A float scalar keeps its value unless it is singled out: an odd one spoils every result."""
        uniform = len(set(theme.values())) == 1 and len(theme) > 1
        return input_.changed(
            {
                index: self._array(index, style)
                for index, style in theme.items()
                if self.parameters[index].kind != "scalar" or not (uniform or style == _POSITIVE)
            }
        )

    def odd_scalars(self, input_: Input) -> Iterator[Input]:
        for index in self.free():
            if self.parameters[index].kind == "scalar" and self._is_styled(index):
                for values in ("nan", "infinite", "zero", "negative zero", "smallest", "largest"):
                    yield input_.changed({index: self._array(index, Style(values))})

    def _is_styled(self, index: int) -> bool:
        return fills.is_styled(self.parameters[index].dtype, self.roles.uses[index])

    def _array(self, index: int, style: Style) -> Array:
        parameter = self.parameters[index]
        shape = {"pointer": (fills.PERIOD,), "descriptor": tuple(_BLOCKS * n for n in parameter.shape)}.get(
            parameter.kind, parameter.shape
        )
        uses, thresholds = self.roles.uses[index], self.roles.thresholds
        flat = fills.fill(self.rng, math.prod(shape), parameter.dtype, uses, style, thresholds, self.assumed)
        return flat.reshape(shape)

    def _draw(self, index: int) -> Array:
        parameter, uses, rng = self.parameters[index], self.roles.uses[index], self.rng
        if parameter.kind != "scalar":
            return self._array(index, Style())
        if is_float(parameter.dtype):
            near = rng.choice([1.0, 0.125, 2**-6, rng.standard_normal(), *self.roles.thresholds])
            value = np.array(near * rng.choice([1, 1, 1, 0.9, 1.1, -1]), parameter.dtype)
            inside = not self.assumed or self.assumed[0] <= abs(float(value)) <= self.assumed[1]
            return value if inside else self._array(index, _POSITIVE)
        if parameter.dtype == np.bool_:
            return np.array(rng.random() < 0.5)
        if self.roles.is_stride(index) and rng.random() < 0.9:
            return self._integer(parameter, 2 * self.roles.widest + int(rng.integers(16, 64)))
        if not uses & {ADDRESS, TESTED, TRIPS}:
            return self._integer(parameter, int(self._array(index, Style())))
        if thresholds := [int(x) for x in self.roles.thresholds if abs(x) > 2 and rng.random() < 0.6]:
            threshold = thresholds[rng.integers(len(thresholds))]
            if rng.random() < 0.75:
                return self._integer(
                    parameter, threshold * int(rng.choice([1, 1, 2, 3])) + int(rng.choice([-1, 0, 0, 1]))
                )
        return self._integer(
            parameter, parameter.multiple_of * int(rng.choice([-1, 0, 0, 1, 1, 2, 2, 3, 3, 4, 5]))
        )

    @staticmethod
    def _integer(parameter: Parameter, value: int) -> Array:
        """Rounded up to keep the promise of `tt.divisibility`."""
        return wrap(np.array((value + -value % parameter.multiple_of) % 2**64, np.uint64), parameter.dtype)


def features(trial: Trial) -> set[tuple[object, ...]]:
    """What a run covered. A condition's first and last values count: clears go wrong at a loop's ends."""
    found: set[tuple[object, ...]] = {("grid", trial.input.grid), ("stored", trial.compared.bit_length())}
    for op, outcomes in trial.trace.outcomes.items():
        if op.name in ("scf.for", "scf.while"):
            found |= {(op, min(trips, 3)) for trips in outcomes if isinstance(trips, int)}
        else:
            found.add((op, outcomes[0], outcomes[-1], frozenset(outcomes), min(len(outcomes), 3)))
    return found
