"""Proposing inputs: the integers that steer a program, and arrays of data in each style."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from egg_triton.ir.recipes import Point
from egg_triton.verify.equivalence import fills
from egg_triton.verify.equivalence.fills import Style
from egg_triton.verify.equivalence.roles import ADDRESS, SCALE, STEERING, TRIPS, Roles
from egg_triton.verify.equivalence.sizes import MAX_GRID, Sizes
from egg_triton.verify.equivalence.trials import Input
from egg_triton.verify.interpreter.numerics import Array, is_float, wrap
from egg_triton.verify.interpreter.parameters import Parameter

type Theme = dict[int, Style]
"""A style for each array of data."""
type Knob = tuple[str, int]
"""An integer to move: an `ARGUMENT` by its position, or a `PROGRAM` id or `GRID` size by its axis."""

ARGUMENT, PROGRAM, GRID = "argument", "program", "grid"

# A row of a dot should often hold exactly one odd value, whether K is 16 or 400.
_DENSITIES = (1 / 300, 1 / 24)
_ONE = np.ones(1)
_POSITIVE = Style("positive")
# Small values keep an exponential or a chain of dots finite.
ORDINARY = (Style(), Style("small"))

# With mixed signs, infinities sum to NaN, which hides a missing NaN or a wrong sign.
_FOR_ALL = (
    Style(),
    Style("positive", scales="some NaN"),
    Style("zero", "normal", 1 / 6),
    *(Style("normal", rare, density) for rare in ("infinite", "nan", "huge") for density in _DENSITIES),
    Style("normal", "masked", _DENSITIES[1]),
    Style("wide"),
    Style("very negative"),
    Style("negative zero", "tiny", 1 / 4),
    Style("negative zero", "smallest", 1 / 4),
    Style("normal", "largest", _DENSITIES[0]),
    Style("small", "near largest", _DENSITIES[1]),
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
    shapes: Mapping[int, tuple[int, ...]]
    """Of the descriptors' tensors that are given as a repeating pattern."""
    grid: Point | None
    programs: tuple[Point, ...] | None
    assumed: fills.Magnitudes | None
    rng: fills.Random

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(self.roles, self.rng)

    @cached_property
    def free(self) -> list[int]:
        return [index for index in range(len(self.parameters)) if index not in self.given]

    @cached_property
    def steering(self) -> list[int]:
        """The scalars, and the arrays of integers that reach an address or a condition."""
        return [
            index
            for index in self.free
            if self.parameters[index].kind == "scalar"
            or (self.roles.uses[index] & STEERING and not self._is_styled(index))
        ]

    @cached_property
    def data(self) -> list[int]:
        return [index for index in self.free if index not in self.steering]

    @cached_property
    def axes(self) -> list[int]:
        """Those along which the grid is searched."""
        return [] if self.grid else sorted(self.roles.grid_axes)

    @cached_property
    def descriptors(self) -> list[int]:
        """Those whose tensor's shape is searched."""
        return [
            index
            for index, x in enumerate(self.parameters)
            if x.kind == "descriptor" and index not in self.shapes and self.given.get(index, _ONE).size == 1
        ]

    @cached_property
    def _plain_data(self) -> dict[int, Array]:
        return {index: self._array(index, Style()) for index in self.data}

    def outside_range(self) -> Iterator[Parameter]:
        """The floats whose type holds none of the assumed magnitudes."""
        for parameter in (self.parameters[index] for index in self.free):
            if is_float(parameter.dtype):
                low, high = fills.representable(parameter.dtype, self.assumed)
                if not low <= high:
                    yield parameter

    def fresh(self) -> Input:
        """New integers, with the same data each time."""
        values = {**self.given, **self._plain_data, **{index: self._draw(index) for index in self.steering}}
        arguments = tuple(values[index] for index in range(len(self.parameters)))
        shapes = {**self.shapes, **{index: self._shape(index) for index in self.descriptors}}
        input_ = Input(arguments, self.grid or (1, 1, 1), self.programs, shapes)
        for axis in self.axes:
            input_ = self._placed(input_, axis, self.sizes.program_id(axis))
        return input_

    def redrawn(self, input_: Input) -> Input:
        """With one integer, array of indices or descriptor's shape drawn afresh."""
        kind, index = self.sizes.pick(
            *((ARGUMENT, i) for i in self.steering + self.descriptors), *((PROGRAM, x) for x in self.axes)
        )
        if kind == PROGRAM:
            return self._placed(input_, index, self.sizes.program_id(index))
        if index in self.descriptors:
            return replace(input_, shapes={**input_.shapes, index: self._shape(index)})
        return input_.changed({index: self._draw(index)})

    def unit(self, knob: Knob) -> int:
        parameter = self.parameters[knob[1]] if knob[0] == ARGUMENT else None
        return parameter.multiple_of if parameter and parameter.kind == "scalar" else 1

    def moved(self, input_: Input, knob: Knob, step: int) -> Input:
        """An array of indices moves as a whole."""
        kind, index = knob
        at = (input_.programs or ((0, 0, 0),))[0]
        if kind == PROGRAM:
            return self._placed(input_, index, at[index] + step)
        if kind == GRID:
            size = min(max(input_.grid[index] + step, at[index] + 1), MAX_GRID[index])
            return replace(input_, grid=(*input_.grid[:index], size, *input_.grid[index + 1 :]))
        old = input_.arguments[index]
        if not old.shape:
            return input_.changed({index: self.integer(index, int(old) + step)})
        return input_.changed({index: old + wrap(np.array(step % 2**64, np.uint64), old.dtype)})

    def with_data(self, input_: Input, style: Style, kept: set[int]) -> Input:
        return input_.changed({index: self._array(index, style) for index in self.data if index not in kept})

    def themes(self) -> tuple[list[Theme], list[Theme]]:
        """The styles that are always tried, and those that are tried while the budget lasts."""
        styled = [index for index in self.free if self._is_styled(index)]
        scales = [index for index in styled if SCALE in self.roles.uses[index]]
        ties = Style(among=(0.0, 1.0, -1.0, 0.5, 2.0, *self.roles.floats))
        always = [dict.fromkeys(styled, style) for style in (*_FOR_ALL, ties) if styled or self.data]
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
                for index, style in (dict.fromkeys(self.data, Style()) | theme).items()
                if self.parameters[index].kind != "scalar" or not (uniform or style == _POSITIVE)
            }
        )

    def odd_floats(self, input_: Input) -> Iterator[Input]:
        for index in self.free:
            if self.parameters[index].kind == "scalar" and self._is_styled(index):
                for values in ("nan", "infinite", "zero", "negative zero", "smallest", "largest"):
                    yield input_.changed({index: self._array(index, Style(values))})

    def integer(self, index: int, value: int) -> Array:
        """A scalar, rounded down to keep the promise of `tt.divisibility`."""
        parameter = self.parameters[index]
        return wrap(np.array((value - value % parameter.multiple_of) % 2**64, np.uint64), parameter.dtype)

    def _placed(self, input_: Input, axis: int, position: int) -> Input:
        """With one program alone running, at this position in a grid that ends somewhere after it."""
        at, grid = list((input_.programs or ((0, 0, 0),))[0]), list(input_.grid)
        at[axis] = min(max(position, 0), MAX_GRID[axis] - 1)
        grid[axis] = min(at[axis] + 1 + self.sizes.pick(0, 0, 1, 2, at[axis]), MAX_GRID[axis])
        return replace(input_, grid=tuple(grid), programs=(tuple(at),))

    def _is_styled(self, index: int) -> bool:
        return fills.is_styled(self.parameters[index].dtype, self.roles.uses[index])

    def _shape(self, index: int) -> tuple[int, ...]:
        """Some blocks along each axis, the last of them often cut short. Rows stay 16 bytes apart."""
        pick = self.sizes.pick
        return tuple(
            length * pick(1, 2, 3, 20, 2000, 2000, 2000, 2000) - pick(0, length // 32 * 16)
            for length in self.parameters[index].shape
        )

    def _extent(self, index: int) -> tuple[int, ...]:
        parameter = self.parameters[index]
        return (
            (fills.period(self.roles.widest),)
            if parameter.kind in ("pointer", "descriptor")
            else parameter.shape
        )

    def _array(self, index: int, style: Style) -> Array:
        shape, dtype, uses = self._extent(index), self.parameters[index].dtype, self.roles.uses[index]
        flat = fills.fill(self.rng, math.prod(shape), dtype, uses, style, self.roles.thresholds, self.assumed)
        return flat.reshape(shape)

    def _draw(self, index: int) -> Array:
        parameter, uses, sizes = self.parameters[index], self.roles.uses[index], self.sizes
        if parameter.kind != "scalar":
            if not uses & {ADDRESS, TRIPS} and self.rng.random() < 0.5:
                return self._array(index, Style())
            shape = self._extent(index)
            return wrap(sizes.indices(math.prod(shape), uses), parameter.dtype).reshape(shape)
        if is_float(parameter.dtype):
            ordinary = (0.125, 0.125, 0.7, 2**-6, self.rng.standard_normal(), *self.roles.floats)
            value = np.array(sizes.pick(*ordinary) * sizes.pick(1, 1, 1, 0.9, 1.1, -1), parameter.dtype)
            inside = not self.assumed or self.assumed[0] <= abs(float(value)) <= self.assumed[1]
            return value if inside else self._array(index, _POSITIVE)
        if parameter.dtype == np.bool_:
            return np.array(self.rng.random() < 0.5)
        if self.roles.is_stride(index):
            return self.integer(index, sizes.stride(parameter.multiple_of))
        if not uses & STEERING:
            is_data = self.rng.random() < 0.6
            return self.integer(index, int(self._array(index, Style())) if is_data else sizes.size(uses, 1))
        if self.rng.random() < 0.03:
            return self.integer(index, sizes.extreme(8 * parameter.dtype.itemsize))
        return self.integer(index, sizes.size(uses, parameter.multiple_of) + parameter.multiple_of - 1)
