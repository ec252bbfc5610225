"""Prove one rule: find the ways it can match, judge each, and say how much that covers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from egg_triton.ir.errors import InputError
from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops import TERM_OPS
from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.rules.language.sexpr import Expr, as_written, call
from egg_triton.verify.proof.claims.cases import MOST_TRIPS, cases_of
from egg_triton.verify.proof.claims.constraints import Case, shapes
from egg_triton.verify.proof.claims.formulas import LOADED, RANGE, STORING
from egg_triton.verify.proof.claims.instances import MisfitError, instance_of
from egg_triton.verify.proof.claims.patterns import ELEMENT, SHAPE, Pattern, patterns_of
from egg_triton.verify.proof.claims.primitives import NotKnownError
from egg_triton.verify.proof.claims.vocabulary import Vocabulary, stated
from egg_triton.verify.proof.judge import Judge, ulps_of
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.elements import TooLargeError
from egg_triton.verify.proof.logic.signatures import ASM, UnmodelledError
from egg_triton.verify.proof.solver.questions import CONSTANTS
from egg_triton.verify.proof.verdicts import TIME_OUT, Proof, Refutation

_ALL_CASES = 400
"""Of a rule that treats every element alike, and so has only types to vary."""
_SOME_CASES, _FEWEST_CASES, _LARGE_CASES = 24, 2, 3
_EASY, _EASY_SIZE = 5, 150
"""So many times more cases are judged if they need no solver, and have no more elements than this."""
_SAMPLED, _LARGE_ELEMENTS = 12, 10_000
_LONG_SHAPES = [(512,), (512, 1), (1, 512)]
_SHAPING = ("index", "at", "tabulate", "shape-of", "tt.make_range")


def claims_something(rule: Rule, known: Vocabulary) -> bool:
    """A rule that states only facts with no meaning is proved as part of each rule that asks for them."""
    facts = [fact.head for fact in map(stated, rule.actions) if known.is_fact(fact.head)]
    meant = (
        x in ("is-bits", "is-number") or (x in known.meanings and not known.says_nothing(x)) for x in facts
    )
    return rule.rewrites or any(meant)


def merges_in(rule_set: RuleSet, known: Vocabulary) -> Iterator[Rule]:
    """For each function with a meaning, that merging two of its values keeps that meaning."""
    for form in rule_set.declarations:
        name = form.items[1].atom if form.head == "function" and len(form.items) == 6 else ""
        if name in known.meanings and not known.says_nothing(name):
            keys = [Expr(f"key{at}") for at in range(len(form.items[2].items))]
            query = tuple(call(name, *keys, Expr(each)) for each in ("old", "new"))
            yield Rule(f"{as_written(name)}:merge", query, (call(name, *keys, form.items[5]),), form.at)


def _is_pointwise(rule: Rule, pattern: Pattern) -> bool:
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
                or (part.head in TERM_OPS and not TERM_OPS[part.head].elementwise)
            ):
                return False
            if part.head in known.meanings and part.head not in seen:
                seen.add(part.head)
                pending += [meaning.body for meaning in known.meanings[part.head]]
    return True


@dataclass
class _Attempt:
    rule: Rule
    judge: Judge
    cases: int = 0
    misfits: list[str] = field(default_factory=list)
    misfits_of_steps: list[str] = field(default_factory=list)
    """Whoever builds a step answers for its operands' types, so these count only if no type fits."""
    sizes: list[Dims] = field(default_factory=list)
    """The shapes that were covered, where they matter."""
    numbers: set[str] = field(default_factory=set)
    """The rule's numbers that were given a few values each."""
    has_all_types: bool = True
    has_loops: bool = False

    def pattern(self, pattern: Pattern, share: int) -> Refutation | None:
        pinned = set[str]()
        while True:
            try:
                return self.pinned(pattern, pinned, share)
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
        if _is_pointwise(self.rule, pattern):
            accesses = any(x.head in (LOADED, STORING) for x in pattern.nodes)
            cases = cases_of(pattern, pinned, [(1,), ()] if accesses else [()], _ALL_CASES)
            self.has_all_types &= cases.is_complete
            steps = (node for node in pattern.nodes if node.head in pattern.known.meanings)
            taken = {x for node in steps for x in node.arguments if pattern.sorts.get(x) == "i64"}
            varied = {x for x in taken if len({case[x] for case in cases.found}) > 1}
            self.numbers |= {pattern.shown(x) for x in pinned | varied} if cases.found else set()
            return self.each(pattern, cases.found, _ALL_CASES, is_shaped=False)
        before = self.cases
        found = self.each(pattern, cases_of(pattern, pinned, shapes(large=False), _EASY * share).found, share)
        if not found and self.cases == before:
            if self.cases and sum(map(math.prod, self.sizes)) > _LARGE_ELEMENTS:
                return None
            large = cases_of(pattern, pinned, shapes(large=True), 8 * _LARGE_CASES).found
            return self.each(pattern, sorted(large, key=_size), min(share, _LARGE_CASES))
        starts = {pattern.find(x.arguments[0]) for x in pattern.nodes if x.head == RANGE}
        if not found and starts and self.judge.explains:
            # A range's numbers outgrow a narrow type only if it is long.
            long = cases_of(pattern, pinned, _LONG_SHAPES, _LARGE_CASES).found
            return self.each(pattern, [x for x in long if starts <= x.keys()], 1)
        return found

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
                is_step = any(x.head in pattern.known.meanings for x in pattern.nodes)
                misfits = self.misfits_of_steps if is_step else self.misfits
                misfits.append(f"on {_types(pattern, case)} it builds {error}")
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

    def case(self, pattern: Pattern, case: Case, *, is_shaped: bool) -> Refutation | None:
        has_dots = any(x.head.startswith("tt.dot") for x in pattern.nodes)
        may_be_poison = self.rule.exactness == "exact" and not has_dots
        if not (instance := instance_of(self.rule, pattern, case, may_be_poison=may_be_poison)):
            return None
        found = self.judge.refutation(instance)
        is_shaped &= not self.judge.is_sampled
        self.cases += bool(instance.claims)
        self.has_loops |= bool(instance.trips)
        self.sizes += _shapes(pattern, case) if is_shaped else []
        return found

    def bounds(self) -> Iterator[str]:
        if self.sizes:
            rank, size = max(map(len, self.sizes)), max(map(math.prod, self.sizes))
            yield f"{self.cases} choices of types and shapes, up to rank {rank} and {size} elements"
        elif not self.has_all_types:
            yield f"{self.cases} choices of types"
        if self.numbers:
            yield f"a few values of {', '.join(sorted(self.numbers))}"
        if self.has_loops:
            yield f"up to {MOST_TRIPS} trips"
        if self.judge.reorders_sums:
            yield "but for the order in which a dot adds"
        parts = [
            f"{x} only for a few constants" if bits == CONSTANTS else f"{x} only in {bits} bits"
            for x, bits in self.judge.narrowed.items()
        ]
        parts += [f"not {self.judge.sampled} of its {self.cases} cases"] * bool(self.judge.sampled)
        if parts:
            yield f"{', '.join(parts)}, as the solver ran out of time (the rest was sampled)"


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


def prove(
    rule: Rule, rule_set: RuleSet, known: Vocabulary, *, effort: float = 1.0, explains: bool = True
) -> Proof:
    proof = Proof(rule.name, rule_set.place(rule.at), "tested", "")
    attempt = _Attempt(rule, Judge(rule, ulps_of(rule, rule_set), explains))
    if any(
        part.head == "Loop" and part.head in known.in_schema
        for x in (*rule.query, *rule.actions)
        for part in x.walk()
    ):
        return replace(
            proof, detail="it proposes an edit of a loop, which the driver makes and no term states"
        )
    if rule.exactness != "exact" and any(
        x.head.startswith("tt.dot") for each in rule.actions for x in each.walk()
    ):
        known = known.lowered()
    unfolded = patterns_of(rule, known)
    share = max(int(_SOME_CASES * effort) // max(len(unfolded.patterns), 1), _FEWEST_CASES)
    for pattern in takewhile(lambda _: not attempt.judge.is_done, unfolded.patterns):
        try:
            if found := attempt.pattern(pattern, share):
                return replace(proof, status="refuted", refutation=found)
        except UnmodelledError as error:
            attempt.judge.reasons[f"the prover has no model of {error}"] = None
        except (TypeError, AttributeError) as error:
            if "@means" not in rule_set.text:
                raise
            # egglog has checked the sorts in the rule itself, but nothing has checked those in a meaning.
            problem = f"a @means that {rule.name} rests on mixes values, numbers and text ({error})"
            raise InputError(f"{proof.place}: {problem}; (signed v) and (number v) read a value") from error
        except RecursionError:
            attempt.judge.reasons["its terms are nested too deeply for the prover"] = None
    misfits = attempt.misfits or ([] if attempt.cases else attempt.misfits_of_steps)
    proof = replace(proof, warning=next(iter(misfits), ""))
    if reasons := attempt.judge.reasons:
        return replace(proof, detail="; ".join([*reasons][:2]))
    # One typing among many is that of i1, which says little of the rest.
    least = 2 if attempt.cases > 2 and not attempt.sizes else 1
    if attempt.judge.sampled and attempt.cases - attempt.judge.sampled < least:
        return replace(proof, detail=TIME_OUT)
    if not attempt.cases or not attempt.judge.can_match:
        return replace(proof, detail="the prover found no types, shapes and constants on which it matches")
    bounds = [*attempt.bounds()]
    if not unfolded.is_complete:
        bounds.append(f"the {len(unfolded.patterns)} simplest ways to derive its facts that have no @means")
    if bounds:
        return replace(proof, status="bounded", detail="; ".join(bounds))
    return replace(
        proof,
        status="proved",
        detail=f"for all values and constants, in {attempt.cases} typing{'s' * (attempt.cases != 1)}",
    )
