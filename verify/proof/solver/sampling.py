"""Inputs to try a claim on: all of them if they are few, and else a mix that favours the edges."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from egg_triton.ir.constants import bits_to_number
from egg_triton.ir.ops.operands import width
from egg_triton.ir.types import Scalar
from egg_triton.verify.interpreter.numerics import F64, Array, limits, round_to, unsigned
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.evaluation import Samples, dtype, from_bits
from egg_triton.verify.proof.logic.terms import Term

type Magnitudes = tuple[float, float]

_WORD = np.uint64
_EXACT_BITS = (7, 8, 11, 15, 16, 24, 31, 32, 53)
"""Of the integer types, with a sign and without, and of the floats' digits."""
_MOST_EDGES = 16


def every(inputs: Sequence[Term], largest: int = 1 << 63) -> Samples:
    """Of each input, the numbers that are no larger than this."""
    halves = [1 << width(x.element) - 1 for x in inputs]
    values = [
        np.r_[: min(half, largest + 1), -min(half, largest) : 0].view(_WORD) & _WORD(2 * half - 1)
        for half in halves
    ]
    return {x: bits.ravel() for x, bits in zip(inputs, np.meshgrid(*values, indexing="ij"), strict=True)}


def some(roots: Iterable[Term], count: int, magnitudes: Magnitudes | None = None) -> Samples:
    """Inputs often share a number, or nearly: guards compare them, and errors hide where they cancel."""
    parts, rng = [*terms.walk(roots)], np.random.default_rng(0)
    named = [bits_to_number(x.bits, Scalar(x.element)) for x in parts if x.head == terms.CONSTANT]
    whole = [*_edges(), *(int(n) for n in named if math.isfinite(n) and abs(n) < 2**63)]
    pool = np.array(whole, np.int64)
    anchors = _mixed(rng, [rng.choice(pool, (2, count)), rng.integers(-8, 65, (2, count))])
    shared = _floats(rng, (2, count), "f32", named, magnitudes)
    picks = rng.integers(0, 2, (len(parts), count), np.int8)
    samples = {}
    for x, pick in zip((x for x in parts if x.head == terms.INPUT), picks, strict=False):
        if x.is_float:
            near = np.choose(pick, shared) * rng.choice([1, 1, -1], count)
            own = _floats(rng, count, x.element, named, magnitudes)
            with np.errstate(all="ignore"):
                bits = unsigned(round_to(_mixed(rng, [own, own, own, near]), dtype(x.element))).astype(_WORD)
        elif x.element == "i1":
            bits = (rng.random(count) < rng.choice([0.1, 0.5], count)).astype(_WORD)
        else:
            anything = rng.integers(-(2**63), 2**63, count) >> rng.integers(64 - width(x.element), 64, count)
            near = np.choose(pick, anchors)
            kinds = [near, near, rng.choice(pool, count), rng.integers(-4, 17, count), anything]
            bits = _mixed(rng, kinds).view(_WORD)
        nudge = rng.choice([0, 0, 0, 0, 1, -1], count).view(_WORD) * _WORD(x.element != "i1")
        samples[x] = (bits + nudge) & _WORD((1 << width(x.element)) - 1)
    return samples


def at_edges(roots: Sequence[Term], each: int = 128) -> Samples:
    """Most inputs close to one number: each that a guard names, and each end of a type's exact range."""
    parts, rng = [*terms.walk(roots)], np.random.default_rng(0)
    named = (bits_to_number(x.bits, Scalar(x.element)) for x in parts if x.head == terms.CONSTANT)
    whole = [*dict.fromkeys(int(n) for n in named if 2 < abs(n) < 2**62)][:_MOST_EDGES]
    centres = np.repeat([*whole, *(sign << n for n in _EXACT_BITS for sign in (1, -1))], each)
    samples, others = {}, some(roots, len(centres))
    for x in (x for x in parts if x.head == terms.INPUT):
        near = centres * rng.choice([1, 1, 1, 1, 1, 1, -1, 0], len(centres)) + rng.integers(
            -2, 3, len(centres)
        )
        with np.errstate(all="ignore"):
            bits = unsigned(round_to(near.astype(F64), dtype(x.element))) if x.is_float else near.view(_WORD)
        bits = bits.astype(_WORD) & _WORD((1 << width(x.element)) - 1)
        samples[x] = _mixed(rng, [bits, bits, bits, others[x]])
    return samples


def joined(first: Samples, second: Samples) -> Samples:
    return {x: np.concatenate([bits, second[x]]) for x, bits in first.items()}


@cache
def _edges() -> list[int]:
    ends = [sign * 2 ** (bits - 1) - (sign > 0) for bits in (8, 16, 32, 64) for sign in (1, -1)]
    return [*ends * 4, *[0, 1, -1] * 8, *(sign * 2**n for n in range(63) for sign in (1, -1))]


def _mixed(rng: np.random.Generator, kinds: Sequence[Array]) -> Array:
    return np.asarray(np.choose(rng.integers(0, len(kinds), kinds[0].shape), kinds))


def _floats(
    rng: np.random.Generator,
    shape: int | tuple[int, int],
    element: str,
    named: Sequence[float],
    magnitudes: Magnitudes | None,
) -> Array:
    format_ = limits(dtype(element))
    least, largest = float(format_.smallest_subnormal), float(format_.max)
    low, high = np.clip(magnitudes or (0, math.inf), least, largest)
    special = [0, 0, 1, 2, 0.5, 3, low, high, float(format_.smallest_normal), math.inf, math.nan, *named]
    with np.errstate(all="ignore"):
        spread = np.exp2(rng.uniform(np.log2(low), np.log2(high), shape))
        kinds = [
            spread,
            spread,
            np.exp2(np.floor(np.log2(spread))),
            np.exp2(rng.uniform(-8, 8, shape)),
            rng.integers(0, 64, shape) / 2,
            rng.choice(special, shape),
        ]
        return np.asarray(_mixed(rng, kinds) * rng.choice([1, 1, -1], shape), F64)


def plainer(model: dict[Term, int]) -> Samples:
    """The model, with each input in turn replaced by each value that is easier to read."""
    changes = [(x, bits) for x, now in model.items() for bits in _plainer(x, now)]
    return {x: np.array([new if y is x else old for y, new in changes], _WORD) for x, old in model.items()}


def _plainer(x: Term, bits: int) -> list[int]:
    if x.is_float:
        value = float(from_bits(np.array(bits, _WORD), x.element))
        numbers = [0.0, 1.0, 2.0, 3.0, -1.0, *(float(f"{value:.{digits}g}") for digits in (1, 2, 4))]
        options = [terms.number(each, x.element).bits for each in numbers]
    else:
        size = width(x.element)
        options = [n % (1 << size) for n in (0, 1, 2, -1, *range(3, 9), *(1 << k for k in range(4, size)))]
        options += [(1 << size - 1) - 1]
    return options[: options.index(bits)] if bits in options else options
