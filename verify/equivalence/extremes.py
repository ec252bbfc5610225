"""Inputs at the edges of the integers: offsets that pass 2^31, and scalars at the ends of their types."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from egg_triton.ir.types import bits_of
from egg_triton.verify.equivalence.inputs import ARGUMENT, PROGRAM, Knob
from egg_triton.verify.equivalence.rehearsal import script_for
from egg_triton.verify.equivalence.roles import ADDRESS, TRIPS
from egg_triton.verify.equivalence.steering import Steering, knobs_reaching
from egg_triton.verify.equivalence.trials import Input

# A 64-bit offset is taken well past 2^32, but not so far that it leaves its buffer.
_FARTHEST = 2.0**36


def _room(steering: Steering, input_: Input) -> dict[Knob, float]:
    """By what factor each integer can grow before an offset that is computed from it overflows."""
    program = steering.pair.before
    rehearsal = steering.perform(script_for(program, (), addresses=True), input_, steering.limits)
    reaching, room = knobs_reaching(program, steering.proposer), dict[Knob, float]()
    for value, size in rehearsal.magnitudes() if rehearsal else ():
        factor = min(2.0 ** (bits_of(value.type) - 1) - 1, _FARTHEST) / max(size, 1)
        for knob in reaching[value]:
            room[knob] = min(room.get(knob, np.inf), factor)
    return room


def far_offsets(steering: Steering, input_: Input) -> Iterator[Input]:
    """With the strides, the indices, or the program and the sizes as large as the first program can bear."""
    proposer, room = steering.proposer, _room(steering, input_)
    uses, arguments = proposer.roles.uses, input_.arguments

    def grown(indices: list[int], most: float = np.inf) -> Input:
        changes = {}
        for index in indices:
            old = arguments[index]
            fits = np.iinfo(old.dtype).max / max(float(np.abs(old.astype(np.float64)).max(initial=0)), 1)
            factor = max(1, int(min(room.get((ARGUMENT, index), _FARTHEST), fits, most)))
            changes[index] = np.asarray(old * np.array(factor, old.dtype))
        return input_.changed(changes)

    integers = [index for index in proposer.steering if arguments[index].dtype.kind == "i"]
    scalars = [index for index in integers if not arguments[index].shape and TRIPS not in uses[index]]
    strides = [index for index in scalars if uses[index] == {ADDRESS}]
    arrays = [index for index in integers if arguments[index].shape and uses[index] == {ADDRESS}]
    sizes = [index for index in scalars if uses[index] and index not in strides]
    yield from (grown(indices) for indices in (strides, arrays, sizes) if indices)
    for axis, at in product(proposer.axes, input_.programs or ()):
        factor = min(room.get((PROGRAM, axis), _FARTHEST), _FARTHEST)
        step = int(factor) * max(at[axis], 1) // 2 - at[axis]
        for indices in ([], sizes)[: 1 + bool(sizes)]:
            yield proposer.moved(grown(indices, factor), (PROGRAM, axis), step)


def odd_integers(steering: Steering, input_: Input) -> Iterator[Input]:
    """With one integer, and then two, at the ends of its type or around zero."""
    proposer, rng = steering.proposer, steering.proposer.rng
    odd = {}
    for index in proposer.steering:
        old, unit = input_.arguments[index], proposer.unit((ARGUMENT, index))
        if old.dtype.kind == "i" and old.shape:
            odd[index] = [-old]
        elif old.dtype.kind == "i":
            top = 1 << 8 * old.itemsize - 1
            # With the sign bit set, a size is negative, but its even multiples are as they were.
            flipped = (abs(int(old)) - top, (top >> 11) - top)
            values = (top - 1, -unit, -top, top // 2, *flipped, 0, unit, min(top // 4, 2**31), -3 * top // 4)
            odd[index] = [proposer.integer(index, value) for value in values]
    singles = [(rank + rng.random(), {i: x}) for i, values in odd.items() for rank, x in enumerate(values)]
    yield from (input_.changed(change) for _, change in sorted(singles, key=lambda x: x[0]))
    for first, second in combinations(odd, 2):
        for x, y in product(odd[first][:4], odd[second][:4]):
            yield input_.changed({first: x, second: y})


def long_loops(steering: Steering, input_: Input, most: float) -> Iterator[Input]:
    """With a loop as long as the limits allow, and a last trip that is barely begun."""
    proposer = steering.proposer
    for index in proposer.steering:
        old, knob = input_.arguments[index], (ARGUMENT, index)
        if TRIPS not in proposer.roles.uses[index] or old.shape or old.dtype.kind != "i":
            continue
        longest = None
        for power in range(max(abs(int(old)), 1).bit_length(), 8 * old.itemsize - 1)[:8]:
            longer = proposer.moved(input_, knob, 2**power + proposer.unit(knob) - int(old))
            if not (coverage := steering.rehearse(longer)) or coverage.cost > most:
                break
            longest = longer
        yield from [longest] if longest else []


def several_programs(input_: Input, most: int) -> Input:
    """The whole grid if it is small, or else its first and last programs beside the one chosen."""
    if np.prod(input_.grid, dtype=float) <= most:
        return replace(input_, programs=None)
    ends = (0, 0, 0), tuple(size - 1 for size in input_.grid)
    return replace(input_, programs=tuple(sorted({*ends, *(input_.programs or ())}, key=lambda x: x[::-1])))
