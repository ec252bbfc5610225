"""Solve constraints on a few variables by backtracking: for all solutions, or for some drawn at random."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice, product

from egg_triton.ir.layouts import Dims
from egg_triton.verify.proof.claims.primitives import Datum, NoResultError
from egg_triton.verify.proof.logic.signatures import (
    IllTypedError,
)

type Case = dict[str, Datum]

_EXHAUSTIVE, _STEPS, _RESTART_STEPS = 200, 16_000, 2400


@cache
def shapes(*, large: bool) -> list[Dims]:
    """Triton's sizes are powers of two."""
    if large:
        sizes = [2**n for n in range(9)]
        return [(), *product(sizes), *(x for x in product(sizes, sizes) if math.prod(x) <= 1 << 13)]
    ranks = (product((1, 2, 4, 8)[: 4 - (rank > 2)], repeat=rank) for rank in range(4))
    return [shape for rank in ranks for shape in rank if math.prod(shape) <= 16]


def cubes(sides: Sequence[int]) -> list[Dims]:
    """Shapes up to rank 3 for a rule whose guards ask for these sizes."""
    ranks = (product((1, *sides[:3]), repeat=rank) for rank in range(4))
    return [shape for rank in ranks for shape in rank if math.prod(shape) <= 1 << 13]


@dataclass(frozen=True)
class Constraint:
    """`compute` gives a value for `result`, or for no result whether the constraint holds."""

    needs: tuple[str, ...]
    result: str | None
    compute: Callable[..., Datum]


@dataclass(frozen=True)
class Choice:
    """Some variables, and the values that they may have together."""

    names: tuple[str, ...]
    options: Sequence[tuple[Datum, ...]]


@dataclass
class Cases:
    found: list[Case]
    is_complete: bool = True


def _components(
    steps: Sequence[Constraint | Choice],
) -> tuple[Case | None, list[list[Constraint | Choice]]]:
    """What needs no choice, and the groups of steps that do not affect each other."""
    fixed: Case = {}
    groups: list[tuple[set[str], list[int]]] = []
    for at, step in enumerate(steps):
        if (
            isinstance(step, Constraint)
            and fixed.keys() >= {*step.needs}
            and not any(step.result in x for x, _ in groups)
        ):
            if not _meets(step, fixed):
                return None, []
            continue
        names = {*step.names} if isinstance(step, Choice) else {*step.needs, step.result or step.needs[0]}
        names -= fixed.keys()
        joined = [group for group in groups if group[0] & names]
        groups = [group for group in groups if group not in joined]
        groups.append(
            (names.union(*(x for x, _ in joined)), sorted([at, *(i for _, x in joined for i in x)]))
        )
    return fixed, [[steps[at] for at in group] for _, group in groups]


def _meets(constraint: Constraint, case: Case) -> bool:
    try:
        value = constraint.compute(*[case[name] for name in constraint.needs])
    except (IllTypedError, NoResultError, TypeError):
        return False
    return bool(
        value is not False
        if constraint.result is None
        else case.setdefault(constraint.result, value) == value
    )


@dataclass
class _Search:
    steps: Sequence[Constraint | Choice]
    order: Callable[[Sequence[tuple[Datum, ...]]], Sequence[tuple[Datum, ...]]]
    budget: int

    def solutions(self, case: Case, at: int = 0) -> Iterator[Case]:
        while at < len(self.steps) and isinstance(step := self.steps[at], Constraint):
            if not _meets(step, case):
                return
            at += 1
        if at == len(self.steps):
            yield case
            return
        choice = self.steps[at]
        assert isinstance(choice, Choice)
        start, descents = self.budget, 0
        for option in self.order(choice.options):
            self.budget -= 1
            if self.budget < 0 or (
                at and self.order is not list and start - self.budget > _RESTART_STEPS // 3 and descents > 1
            ):
                return
            new = dict(case)
            if all(new.setdefault(name, x) == x for name, x in zip(choice.names, option, strict=True)):
                before = self.budget
                yield from self.solutions(new, at + 1)
                descents += self.budget < before


def _weight(option: Datum, *, large: bool) -> float:
    """How likely it is to be tried. A cube tells most orders of axes apart, and an axis of 1 the fewest."""
    if not isinstance(option, tuple):
        return 2 if option in (None, 2, 4) else 1
    if large:
        return 1 / max(math.prod(option), 1)
    return (1 + len(option)) * (1 if 1 in option else 3 if len({*option}) > 1 or len(option) < 2 else 6)


def _shuffled[T](options: Sequence[T], weights: Sequence[float], rng: random.Random) -> list[T]:
    keys = [rng.expovariate(weight) for weight in weights]
    return [options[at] for at in sorted(range(len(options)), key=keys.__getitem__)]


def _solved(
    steps: Sequence[Constraint | Choice], fixed: Case, count: int, sizes: Sequence[Dims], rng: random.Random
) -> tuple[list[Case], bool]:
    """Solutions, and whether they are all that there are. The commonest element type comes first."""
    large = sizes == shapes(large=True)
    choices = [step for step in steps if isinstance(step, Choice)]
    is_of_types = len(sizes) <= 2 or all(isinstance(x[0], str) for step in choices for x in step.options[:1])
    if is_of_types or math.prod(len(step.options) for step in choices) <= _EXHAUSTIVE:
        search = _Search(steps, list, _STEPS)
        found = [*islice(search.solutions(dict(fixed)), _STEPS)]
        if search.budget >= 0:
            weights = [math.prod(_weight(x[step.names[0]], large=large) for step in choices) for x in found]
            start = int(is_of_types)
            return found[:start] + _shuffled(found[start:], weights[start:], rng), True
    weighed = {id(step.options): [_weight(x[0], large=large) for x in step.options] for step in choices}
    distinct, left = dict[object, Case](), _STEPS
    for _ in range(3 * count):
        search = _Search(steps, lambda options: _shuffled(options, weighed[id(options)], rng), _RESTART_STEPS)
        for case in islice(search.solutions(dict(fixed)), 1):
            distinct[tuple(case.values())] = case
        left -= _RESTART_STEPS - search.budget
        if len(distinct) == count or left < 0:
            break
    return [*distinct.values()], False


def solutions(plan: Sequence[Constraint | Choice], sizes: Sequence[Dims], count: int) -> Cases:
    """All the cases if they are no more than `count`; else that many, among which each part takes turns."""
    fixed, groups = _components(plan)
    if fixed is None:
        return Cases([])
    parts, is_complete, rng = [], True, random.Random(0)
    for steps in sorted(groups, key=len):
        found, is_all = _solved(steps, fixed, count, sizes, rng)
        if not found:
            return Cases([], is_all)
        parts.append(found)
        is_complete &= is_all
    total = math.prod(map(len, parts))
    if total <= count and len(sizes) <= 2:
        choices = [*product(*parts)]
    else:
        # Each part goes through all its solutions, in a new order each time round.
        turns = (
            chain(part, *(rng.sample(part, len(part)) for _ in range(count // len(part)))) for part in parts
        )
        choices = [*islice(zip(*turns, strict=False), count)] if parts else [()]
        is_complete = False
    cases = (fixed | {name: x for part in choice for name, x in part.items()} for choice in choices)
    return Cases([*{tuple(case.values()): case for case in cases}.values()], is_complete)
