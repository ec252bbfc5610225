"""Seeded integers that steer a kernel: sizes, strides, program ids and arrays of indices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from egg_triton.verify.equivalence.fills import Random
from egg_triton.verify.equivalence.roles import ADDRESS, DIVISOR, TRIPS, Roles
from egg_triton.verify.interpreter.numerics import Array

# What CUDA can launch along each axis.
MAX_GRID = (2**31 - 1, 2**16 - 1, 2**16 - 1)


@dataclass(frozen=True)
class Sizes:
    roles: Roles
    rng: Random

    @cached_property
    def tiles(self) -> list[int]:
        """The constants and tile sizes that a size should lie near a multiple of."""
        return sorted(
            {int(x) for x in (*self.roles.thresholds, *self.roles.widths) if 2 < abs(x) < 2**62} or {4}
        )

    def pick[T](self, *choices: T) -> T:
        return choices[int(self.rng.random() * len(choices))]

    def below(self, bound: float) -> int:
        return int(self.rng.random() * bound)

    def spread(self, low: float, high: float) -> int:
        """With the logarithm spread evenly."""
        return int(low * (high / low) ** self.rng.random())

    def extreme(self, bits: int) -> int:
        top = 1 << self.pick(bits - 1, bits - 1, bits - 2, bits // 2, min(bits - 1, 31), min(bits - 1, 32))
        return self.pick(top - 1, top - 1, -top, top, 1 - top, top - 1 - self.below(2 * abs(self.tiles[-1])))

    def size(self, uses: set[str], unit: int) -> int:
        """A loop's length stays near a few tiles. Other sizes are often large, to leave masks open."""
        draw, tile = self.rng.random(), self.pick(*self.tiles)
        if draw < 0.15 or (DIVISOR in uses and draw < 0.3):
            return unit * self.pick(-1, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 7)
        if draw < (0.9 if TRIPS in uses else 0.5):
            rest = self.pick(0, 0, 0, -unit, unit, self.below(tile))
            return tile * self.pick(1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 9, 17, 33) + rest
        return self.spread(self.roles.widest, 2**10 * self.roles.widest)

    def stride(self, unit: int) -> int:
        widest = self.roles.widest
        return (
            unit * self.pick(0, 1, 2)
            if self.rng.random() < 0.02
            else 2 * widest + self.below(6 * widest + 512)
        )

    def program_id(self, axis: int) -> int:
        draw = self.rng.random()
        if draw < 0.5:
            return self.pick(0, 0, 1, 1, 2, 3, 5)
        return self.spread(2, 2**12 if draw < 0.95 else MAX_GRID[axis] - 1)

    def indices(self, count: int, uses: set[str]) -> Array:
        """Offsets, lengths, the starts of segments, two fields in a word, or the links of a list."""
        rng, tile = self.rng, abs(self.pick(*self.tiles))
        kinds = ("offsets", "offsets", "permutation", "starts", "lengths", "fields", "links")
        match self.pick(*kinds, *(("starts", "lengths") * 2 if uses != {ADDRESS} else ())):
            case "offsets":
                found = rng.integers(self.pick(2, 4, 8, 64, 64, 512), size=count)
            case "permutation":
                found = np.arange(count) // 64 * 64 + np.resize(rng.permutation(64), count)
            case "starts":
                steps = rng.integers(self.pick(3, 24, min(tile, 2**16), 4 * min(tile, 2**16)), size=count)
                found = np.cumsum(steps + self.pick(0, 1, min(tile, 2**16)))
            case "lengths":
                found = abs(self.size(uses, 1)) + rng.integers(self.pick(1, 2, min(tile, 64)), size=count)
            case "fields":
                found = rng.integers(4, size=count) * self.pick(tile, self.tiles[-1]) + rng.integers(
                    8, size=count
                )
            case _:
                links = np.arange(count) + rng.integers(1, 3, count)
                return np.where(rng.random(count) < 0.4, -1, links)
        return np.asarray(found * self.pick(1, *self.roles.multiples))
