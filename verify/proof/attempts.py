"""Choose the types, shapes and trips to judge a pattern on, and keep count of what they cover."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops import TERM_OPS
from egg_triton.rules.language.rulesets import Rule
from egg_triton.rules.language.sexpr import as_written, call
from egg_triton.verify.proof import induction, large_runs
from egg_triton.verify.proof.claims.cases import MOST_TRIPS, cases_of, trips_of
from egg_triton.verify.proof.claims.constraints import Case, Cases, cubes, shapes
from egg_triton.verify.proof.claims.formulas import LOADED, RANGE, STORING
from egg_triton.verify.proof.claims.instances import MisfitError, has_dots, instance_of
from egg_triton.verify.proof.claims.patterns import ELEMENT, SHAPE, Pattern
from egg_triton.verify.proof.claims.primitives import NotKnownError
from egg_triton.verify.proof.judge import Judge, assumed
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.elements import TooLargeError
from egg_triton.verify.proof.logic.signatures import ASM, UnmodelledError
from egg_triton.verify.proof.solver.questions import CONSTANTS
from egg_triton.verify.proof.verdicts import Refutation

_ALL_CASES = 400
"""Of a rule that treats every element alike, and so has only types to vary."""
SOME_CASES, _LARGE_CASES = 24, 3
_EASY, _EASY_SIZE = 5, 150
"""So many times more cases are judged if they need no solver, and have no more elements than this."""
_SAMPLED, _LARGE_ELEMENTS = 12, 10_000
_MIXES, _EACH_MIX = 8, 3
"""Of scalars and tensors, for a rule that treats every element alike; and the typings of each."""
_ACCUMULATING = ("tt.reduce", "tt.scan", "tt.make_range", RANGE)
_SHAPING = ("index", "at", "tabulate", "shape-of", "tt.make_range")


def _is_pointwise(rule: Rule, pattern: Pattern, but: str = "") -> bool:
    """Whether the rule treats every element alike, so that one element stands for any shape."""
    known = pattern.known
    sized = {pattern.find(x.result) for x in pattern.lookups if x.head == SHAPE}
    if any(pattern.find(name) in sized for test in pattern.tests for name in test.variables()):
        return False
    pending = [
        *rule.actions,
        *(formula for formula, _ in pattern.formulas),
        *(call(x.head) for x in pattern.nodes),
    ]
    seen = set[str]()
    for expr in pending:
        for part in expr.walk():
            is_packed = part.head.startswith(ASM) and [x.atom for x in part.arguments[-2:-1]] != ["1"]
            if (
                part.head in _SHAPING
                or is_packed
                or (part.head in TERM_OPS and part.head != but and not TERM_OPS[part.head].elementwise)
            ):
                return False
            if part.head in known.meanings and part.head not in seen:
                seen.add(part.head)
                pending += [meaning.body for meaning in known.meanings[part.head]]
    return True


def _reduces_one_axis(rule: Rule, pattern: Pattern) -> bool:
    """Whether it is pointwise but for reductions along any one axis, so that a line stands for any shape."""
    built = (x.arguments[1].atom for each in rule.actions for x in each.walk() if x.head == induction.REDUCE)
    axes = {
        *map(pattern.find, (*built, *(x.arguments[1] for x in pattern.nodes if x.head == induction.REDUCE)))
    }
    tested = {pattern.find(name) for test in pattern.tests for name in test.variables()}
    is_plain = not (
        pattern.loops or pattern.formulas or any(x.head in pattern.known.meanings for x in pattern.nodes)
    )
    return (
        is_plain and len(axes) == 1 and not axes & tested and _is_pointwise(rule, pattern, induction.REDUCE)
    )


@dataclass
class Attempt:
    rule: Rule
    judge: Judge
    cases: int = 0
    misfits: dict[bool, Refutation] = field(default_factory=dict)
    """The first ill-typed result, by whether the rule matches a step there. Whoever builds a step answers
    for its operands' types, so that one counts only if no type fits."""
    sizes: list[Dims] = field(default_factory=list)
    """The shapes that were covered, where they matter."""
    numbers: set[str] = field(default_factory=set)
    """The rule's numbers that were given a few values each."""
    has_all_types: bool = True
    is_exhaustive: bool = True
    """Whether no size and no number was left out."""
    has_few_trips: bool = False
    """Whether it has a loop on which induction has failed."""
    judged: list[Case] = field(default_factory=list)
    """Of the latest pattern."""
    runs: dict[str, int] = field(default_factory=dict)
    """The most elements, and the most trips, that it was run with."""

    def pattern(self, pattern: Pattern, share: int) -> Refutation | None:
        pinned = set[str]()
        while True:
            try:
                self.judged = []
                return self.pinned(pattern, pinned, share) or self.at_large(pattern, pinned, share)
            except NotKnownError as error:
                names = {str(x.fields[0]).removeprefix("#") for x in terms.inputs_of([error.term])}
                names |= {
                    pattern.find(x.arguments[1])
                    for x in pattern.constants
                    if pattern.find(x.arguments[0]) in names
                }
                names = {x for x in names if pattern.sorts.get(x, "i64") in ("i64", "f64")}
                if names <= pinned:
                    raise UnmodelledError("a shape or a position that depends on a value") from None
                pinned |= names

    def pinned(self, pattern: Pattern, pinned: set[str], share: int) -> Refutation | None:
        self.is_exhaustive &= (is_pointwise := _is_pointwise(self.rule, pattern)) and not pinned
        if is_pointwise:
            accesses = _accesses(pattern)
            cases = cases_of(pattern, pinned, [(1,), ()] if accesses else [()], _ALL_CASES)
            return self.all_typings(pattern, pinned, cases) or self.mixed(
                pattern, pinned, is_shaped=accesses > 1
            )
        if self.rule.exactness == "exact" and _reduces_one_axis(self.rule, pattern):
            cases = cases_of(pattern, pinned, [(1,), ()], _ALL_CASES)
            if cases.found and all(self.holds_by_halves(pattern, case) for case in cases.found):
                return self.all_typings(pattern, pinned, cases)
        before = self.cases
        small = cases_of(pattern, pinned, shapes(large=False), _EASY * share).found
        found = self.each(pattern, _fullest_first(small), share)
        if found or self.cases > before or sum(map(math.prod, self.sizes)) > _LARGE_ELEMENTS:
            return found
        large = cases_of(pattern, pinned, shapes(large=True), 8 * _LARGE_CASES).found
        large = large or cases_of(pattern, pinned, cubes(large_runs.edges_of(pattern)), _LARGE_CASES).found
        return self.each(pattern, _fullest_first(sorted(large, key=_size)), min(share, _LARGE_CASES))

    def all_typings(self, pattern: Pattern, pinned: set[str], cases: Cases) -> Refutation | None:
        self.has_all_types &= cases.is_complete
        steps = (node for node in pattern.nodes if node.head in pattern.known.meanings)
        taken = {x for node in steps for x in node.arguments if pattern.sorts.get(x) == "i64"}
        varied = {x for x in taken if len({case[x] for case in cases.found}) > 1}
        self.numbers |= {pattern.shown(x) for x in pinned | varied} if cases.found else set()
        return self.each(pattern, cases.found, _ALL_CASES, is_shaped=False)

    def mixed(self, pattern: Pattern, pinned: set[str], *, is_shaped: bool) -> Refutation | None:
        """An op may take a scalar beside a tensor where another does not, and lanes may meet in memory."""
        mixes: dict[tuple[Dims, ...], list[Case]] = defaultdict(list)
        for case in cases_of(pattern, pinned, [(2,), ()], _MIXES * _EACH_MIX).found:
            mixes[tuple(_shapes(pattern, case))].append(case)
        cases = [case for mix, each in mixes.items() if any(mix) for case in each[:_EACH_MIX]]
        counts = self.cases, self.judge.sampled
        found = self.each(pattern, cases, len(cases), is_shaped=is_shaped)
        if not is_shaped and counts[0]:
            self.cases, self.judge.sampled = counts
        return found

    def holds_by_halves(self, pattern: Pattern, case: Case) -> bool:
        with suppress(MisfitError):
            return not (instance := instance_of(self.rule, pattern, case)) or induction.by_halves(instance)
        return False

    def holds_by_trips(self, pattern: Pattern, case: Case) -> bool:
        if len(pattern.loops) > 1 or self.rule.exactness != "exact":
            return False
        with suppress(MisfitError, UnmodelledError):
            shorter, longer = (
                instance_of(self.rule, pattern, case | {trips_of(*pattern.loops): trips}, is_inductive=True)
                for trips in (1, 2)
            )
            return bool(shorter and longer and induction.by_trips(shorter, longer))
        return False

    def at_large(self, pattern: Pattern, pinned: set[str], share: int) -> Refutation | None:
        """A rule with many patterns, or many ops, is run for fewer cases of each."""
        if self.rule.exactness != "exact" or not self.judged or has_dots(pattern) or _accesses(pattern) > 1:
            return None
        is_thorough, cases = share >= SOME_CASES, list[Case]()
        heads = {x.head for x in pattern.nodes} | {x.head for each in self.rule.actions for x in each.walk()}
        is_plain = is_thorough and heads.isdisjoint(pattern.known.meanings) and not pattern.formulas
        if self.sizes and (is_thorough or "elements" not in self.runs):
            accumulates = is_plain and not heads.isdisjoint(_ACCUMULATING)
            cases += large_runs.large_cases(pattern, pinned, 3 if is_plain else 1, accumulates=accumulates)
        for case in cases:
            if found := self.ran(pattern, case, "elements")[0]:
                return found
        if not (self.has_few_trips and pattern.loops and (is_thorough or "trips" not in self.runs)):
            return None
        loop = trips_of(next(iter(pattern.loops)))
        for case in large_runs.long_cases(pattern, sorted(self.judged, key=_size)):
            found, size = self.ran(pattern, case | {loop: large_runs.SOME_TRIPS}, "trips")
            if not found and size <= large_runs.SMALL_LOOP:
                found = self.ran(pattern, case, "trips")[0]
            if found:
                return found
        return None

    def ran(self, pattern: Pattern, case: Case, what: str) -> tuple[Refutation | None, int]:
        """And the number of terms that it took."""
        with suppress(TooLargeError, UnmodelledError, RecursionError, MisfitError):
            if instance := instance_of(self.rule, pattern, case, is_steady=what == "trips"):
                found, tried = large_runs.refutation(instance)
                reached = instance.trips if what == "trips" else map(math.prod, _shapes(pattern, case))
                self.runs |= {what: max(self.runs.get(what, 0), *reached)} if tried else {}
                return found, large_runs.size_of(instance)
        return None, 0

    def each(
        self, pattern: Pattern, cases: Sequence[Case], most: int, *, is_shaped: bool = True
    ) -> Refutation | None:
        """At least `most` cases are judged, and more while they are easy."""
        enough, asked = self.cases + most, self.judge.patience.questions
        limit = math.inf
        for at, case in enumerate(cases):
            if is_shaped and _size(case) >= limit:
                continue
            sampled = self.judge.sampled
            try:
                found = self.case(pattern, case, is_shaped=is_shaped)
            except TooLargeError:
                continue
            except MisfitError as error:
                self.note_misfit(pattern, case, error)
                continue
            if found:
                smaller = sorted((x for x in cases[at + 1 :] if _size(x) < _size(case)), key=_size)
                return (self.judge.explains and self.each(pattern, smaller[:8], 8)) or found
            if is_shaped and self.judge.sampled > sampled:
                # The solver gave up, so only smaller shapes are worth its time.
                limit = _size(case)
            is_easy = self.judge.patience.questions - asked < most and _size(case) < _EASY_SIZE
            # Samples are slow, and other shapes add little to them.
            if is_shaped and self.judge.reasons and self.judge.patience.questions - asked >= _SAMPLED:
                break
            if self.judge.is_done or (self.cases >= enough and not is_easy):
                break
        return None

    def note_misfit(self, pattern: Pattern, case: Case, error: MisfitError) -> None:
        known = pattern.known
        is_step = any(x.head in known.meanings and x.head not in known.in_schema for x in pattern.nodes)
        if is_step in self.misfits:
            return
        with suppress(TooLargeError):
            if assumed(error.assumptions, self.judge.patience).decide(terms.FALSE).status == "holds":
                return
        problem = f"on {_types(pattern, case)} it builds {error}"
        self.misfits[is_step] = Refutation(f"{problem}; it needs a condition that rules this out")

    def case(self, pattern: Pattern, case: Case, *, is_shaped: bool) -> Refutation | None:
        if not (instance := instance_of(self.rule, pattern, case)):
            return None
        found = self.judge.refutation(instance)
        is_shaped &= not self.judge.is_sampled
        self.cases += bool(instance.claims)
        self.judged.append(case)
        if (MOST_TRIPS in instance.trips or (is_shaped and instance.trips)) and not (
            found or self.has_few_trips
        ):
            self.has_few_trips = not self.holds_by_trips(pattern, case)
        self.sizes += _shapes(pattern, case) if is_shaped else []
        return found

    def bounds(self) -> Iterator[str]:
        if self.sizes:
            rank, size = max(map(len, self.sizes)), max(map(math.prod, self.sizes))
            choices = f"{self.cases} choice{'s' * (self.cases != 1)} of types and shapes"
            yield f"{choices}, up to rank {rank} and {size} elements"
        elif not self.has_all_types:
            yield f"{self.cases} choices of types"
        if self.numbers:
            yield f"a few values of {', '.join(sorted(self.numbers))}"
        if self.has_few_trips:
            yield f"up to {MOST_TRIPS} trips"
        yield from self.judge.limits
        parts = [
            f"{x} only for a few constants" if bits == CONSTANTS else f"{x} only in {bits} bits"
            for x, bits in self.judge.narrowed.items()
        ]
        parts += [f"not {self.judge.sampled} of its {self.cases} cases"] * bool(self.judge.sampled)
        if parts:
            yield f"{', '.join(parts)}, as the solver ran out of time (the rest was sampled)"
        if self.runs:
            yield "then run with up to " + " and ".join(f"{n} {what}" for what, n in self.runs.items())


def _fullest_first(cases: list[Case]) -> list[Case]:
    """Only a few may be judged, and one of them must have the optional operands."""
    fullest = sorted(cases, key=lambda case: [*case.values()].count(None))[:1]
    return sorted(cases, key=lambda case: case not in fullest)


def _accesses(pattern: Pattern) -> int:
    return sum(x.head in (LOADED, STORING) for x in pattern.nodes)


def _shapes(pattern: Pattern, case: Case) -> list[Dims]:
    return [case.get(pattern.find(x.result)) or () for x in pattern.lookups if x.head == SHAPE]


def _size(case: Case) -> int:
    return sum(math.prod(x) + len(x) for x in case.values() if isinstance(x, tuple))


def _types(pattern: Pattern, case: Case) -> str:
    values = [
        x
        for x, sort in pattern.sorts.items()
        if sort == "Value" and x == pattern.find(x) and "%" not in as_written(x) and pattern.shown(x) != "_"
    ]
    typed = ([case[pattern.find(pattern.part(which, x))] for which in (SHAPE, ELEMENT)] for x in values)
    return (
        ", ".join(
            f"{as_written(x)}: {'x'.join([*map(str, shape or ()), element])}"
            for x, (shape, element) in zip(values, typed, strict=True)
        )
        or "some types"
    )
