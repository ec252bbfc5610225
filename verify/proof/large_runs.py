"""Run a rule at real sizes and trip counts, on extreme inputs, where its proof covers only small ones."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops.operands import NOTHING, width
from egg_triton.verify.interpreter.numerics import Array
from egg_triton.verify.proof import counter_examples
from egg_triton.verify.proof.claims.cases import MOST_TRIPS, cases_of, trips_of
from egg_triton.verify.proof.claims.constraints import Case
from egg_triton.verify.proof.claims.instances import Instance, Replaces, States
from egg_triton.verify.proof.claims.patterns import ELEMENT, Pattern
from egg_triton.verify.proof.induction import conditions_of
from egg_triton.verify.proof.logic import elements, goals, tensors, terms
from egg_triton.verify.proof.logic.terms import Model, Term
from egg_triton.verify.proof.solver import sampling
from egg_triton.verify.proof.solver.assumptions import Assumptions
from egg_triton.verify.proof.solver.questions import Patience
from egg_triton.verify.proof.verdicts import Refutation

_LONG, _LONGEST = 1 << 10, 1 << 17
"""A sum of bytes outgrows 16 bits at the first, and one of 16-bit numbers outgrows 32 at the second."""
_TRIPS, _MOST_TRIPS = 260, 1030
SOME_TRIPS, SMALL_LOOP = 36, 600
"""A loop is run for longer only if these trips take no more terms than this."""
_DRAWN, _MOST_RUNS, _FEWEST_RUNS, _ELEMENTS = 512, 48, 6, 1 << 14
_CASES, _MOST_GUARDS = 12, 24


def edges_of(pattern: Pattern) -> list[int]:
    """The sizes on both sides of each number that a guard names."""
    sized = {x for x, sort in pattern.sorts.items() if sort == "Dims"}
    sized |= {pattern.find(x) for test in pattern.tests if "vec-get" in str(test) for x in test.variables()}
    named = (n for n in pattern.limits_on(*sized) if 2 <= n <= _LONGEST)
    return sorted({1 << n.bit_length() - step for n in named for step in (0, 1)})


def large_cases(pattern: Pattern, pinned: set[str], most: int, *, accumulates: bool) -> Iterator[Case]:
    """For each length, cases with the narrowest types, which overflow first, and with others."""
    for length in sorted(
        {_LONG, *[_LONGEST] * accumulates, *(n for n in edges_of(pattern)[-2 * most :] if n > 16)}
    ):
        sides = (1, 2, length)
        sizes: list[Dims] = [
            (),
            (1,),
            (2,),
            (length,),
            *(x for x in product(sides, sides) if x != (length, length)),
        ]
        found = cases_of(pattern, pinned, sizes, _CASES).found
        found = [x for x in found if any(isinstance(each, tuple) and length in each for each in x.values())]
        # In the fewest axes, the long one is the one that the rule works along.
        found.sort(key=lambda case: sum(len(x) for x in case.values() if isinstance(x, tuple)))
        typings = {_widths(pattern, x): x for x in reversed(found)}
        narrow = [typings[key] for key in sorted(typings, key=lambda each: (1 in each, each))[:most]]
        yield from (*narrow, *[x for x in found if x not in narrow][: (most - 1) * (length <= _LONG)])


def long_cases(pattern: Pattern, cases: Sequence[Case]) -> Iterator[Case]:
    """Of the cases that were proved for a few trips, the narrowest and the first, with many."""
    loops = [trips_of(loop) for loop in pattern.loops]
    cases = [x for x in cases if all(x[loop] == MOST_TRIPS for loop in loops)]
    named = (n + 4 for n in pattern.limits_on(*pattern.sorts) if n + 4 <= _MOST_TRIPS)
    narrowest = sorted(cases, key=lambda x: (1 in _widths(pattern, x), _widths(pattern, x)))
    for case in {id(x): x for x in (*narrowest[:1], *cases[:1])}.values():
        yield case | {loops[0]: max([_TRIPS, *named])}


def _widths(pattern: Pattern, case: Case) -> tuple[int, ...]:
    found = (case.get(pattern.find(x.result), NOTHING) for x in pattern.lookups if x.head == ELEMENT)
    return tuple(width(each) for each in found if each != NOTHING)


def size_of(instance: Instance) -> int:
    return sum(1 for _ in terms.walk([*(conditions_of(instance) or ()), *instance.assumptions]))


def refutation(instance: Instance) -> tuple[Refutation | None, int]:
    """And how many inputs met the rule's conditions."""
    if (wanted := conditions_of(instance)) is None:
        return None, 0
    roots = [*wanted, *instance.assumptions]
    size = max(math.prod(x.shape) for x in terms.walk([terms.TRUE, *roots]))
    inputs, count = _inputs(
        roots, instance.assumptions, min(max(_ELEMENTS // size, _FEWEST_RUNS), _MOST_RUNS)
    )
    if not count:
        return None, 0
    claims = [x for x in instance.claims if isinstance(x, Replaces | States)]
    conditions = [x.condition if isinstance(x, States) else goals.refines(x.old, x.new) for x in claims]
    held = [x.data.all(1) for x in tensors.evaluate([*conditions, *instance.assumptions], inputs, count)]
    admitted = np.logical_and.reduce([np.ones(count, bool), *held[len(claims) :]])
    for claim, holds in zip(claims, held, strict=False):
        for at in np.flatnonzero(admitted & ~holds)[:1]:
            model: Model = {x: bits[at] if x.shape else int(bits[at, 0]) for x, bits in inputs.items()}
            return counter_examples.refutation(claim, instance, model, counter_examples.Leeway()), 1
    return None, int(admitted.sum())


def _admitted(guards: Sequence[Term], drawn: dict[Term, Array]) -> Array:
    met = tensors.evaluate(guards, {x: bits[:, None] for x, bits in drawn.items()}, _DRAWN)
    return np.flatnonzero(np.logical_and.reduce([x.data[:, 0] for x in met]))


def _inputs(roots: Sequence[Term], assumptions: Sequence[Term], count: int) -> tuple[dict[Term, Array], int]:
    """Scalars that the guards admit. Tensors are full of one extreme, full of one number, or mixed."""
    drawn = dict(sampling.some(roots, _DRAWN))
    guards = [x for x in assumptions if not any(part.shape for part in terms.walk([x]))]
    rows = np.arange(_DRAWN)
    if guards:
        rows = _admitted(guards, drawn)
    if not rows.size and len(guards) <= _MOST_GUARDS:
        given = Assumptions([x for each in guards for x in elements.flat(each)], Patience(steps=0))
        example = given.example() or {}
        drawn |= {x: np.full(_DRAWN, example[x], np.uint64) for x in drawn.keys() & example.keys()}
        rows = _admitted(guards, drawn)
    if not rows.size:
        return {}, 0
    rows, rng, inputs = np.resize(rows, count), np.random.default_rng(0), {}
    for x, bits in drawn.items():
        inputs[x] = np.repeat(bits[rows, None], math.prod(x.shape), 1)
        if x.shape:
            ones = (1 << width(x.element)) - 1
            inputs[x][:3] = np.array([ones, ones >> 1, ones ^ ones >> 1], np.uint64)[:, None]
            inputs[x][3::2] = rng.choice(bits, inputs[x][3::2].shape)
    return inputs, count
