"""Judge the claims of one instance of a rule: prove each, test it, or find inputs that break it."""

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from egg_triton.rules.language.rulesets import FAST_MATH, Rule, RuleSet
from egg_triton.verify.proof import counter_examples
from egg_triton.verify.proof.claims.instances import Claim, Instance, Reads, Replaces, States
from egg_triton.verify.proof.counter_examples import Leeway
from egg_triton.verify.proof.logic import elements, goals, terms
from egg_triton.verify.proof.logic.signatures import STORE, UnmodelledError
from egg_triton.verify.proof.logic.sums import without_sums
from egg_triton.verify.proof.logic.terms import (
    SAME,
    TRUE,
    Term,
    all_of,
    any_of,
    holds,
    is_poison,
    negated,
    same,
)
from egg_triton.verify.proof.solver.assumptions import Assumptions
from egg_triton.verify.proof.solver.questions import Answer, Patience, is_constant
from egg_triton.verify.proof.solver.script import Model
from egg_triton.verify.proof.verdicts import Refutation

DEFAULT_ULPS = 4
MODERATE = (1 / 16, 16.0)
"""The inputs that a `@fast-math` rule is tested on."""
_FAST_MATH_ERRORS = {"f64": 1e-12, "f32": 1e-4, "f16": 0.1, "bf16": 0.5}
_ULPS = re.compile(r"@inexact[ \t]+(\d{1,9})[ \t]*ulps?\b")
_DOTS_TO_RUN = 3


def ulps_of(rule: Rule, rule_set: RuleSet) -> int:
    """The bound that `;; @inexact N ulps` states, in the comment above the rule."""
    comment = re.split(r"\n(?![ \t]*;)[^\n]*\n", f"\n{rule_set.text[: rule.at].rstrip()}")[-1]
    return int(found[1]) if (found := _ULPS.search(comment)) else DEFAULT_ULPS


@dataclass
class Judge:
    """It gathers what holds of all the instances of one rule."""

    rule: Rule
    ulps: int
    explains: bool = True
    """Whether a failure is worth a confirmed counter-example."""
    patience: Patience = field(default_factory=Patience)
    narrowed: dict[str, int] = field(default_factory=dict)
    """The types on which the solver finished only for inputs with so many significant bits."""
    reasons: dict[str, None] = field(default_factory=dict)
    """Why something is only tested."""
    reorders_sums: bool = False
    can_match: bool = False
    is_sampled: bool = False
    """Whether the solver proved nothing of some claim of the latest instance."""
    sampled: int = 0
    """How many instances had such a claim."""
    dots_run: int = 0

    @property
    def is_done(self) -> bool:
        """Running dots is slow, and the examples run them too."""
        return self.dots_run >= _DOTS_TO_RUN

    def refutation(self, instance: Instance) -> Refutation | None:
        conditions = [x for each in instance.assumptions if not _has_dot(each) for x in elements.flat(each)]
        given = Assumptions(conditions, self.patience)
        self.is_sampled = False
        for claim in instance.claims:
            if found := self.claim(claim, instance, given):
                return found
        self.sampled += self.is_sampled
        self.can_match = self.can_match or bool(self.reasons) or given.example() is not None
        return None

    def claim(self, claim: Claim, instance: Instance, given: Assumptions) -> Refutation | None:
        if isinstance(claim, States):
            wanted = elements.flat(claim.condition)
            if not _has_dot(claim.condition):
                return self.proved(wanted, claim, instance, given)
            if self.failure([without_sums([x], operator.is_, in_any_order=False)[0] for x in wanted], given):
                return self.tested_fact(claim, instance, given)
            return None
        if isinstance(claim, Reads):
            return self.proved([*_safe_reads(claim)], claim, instance, given)
        if any(x.head.endswith("/unordered") for x in terms.walk([claim.old, claim.new])):
            self.reasons["a reshape in it may give any order, and only one was tried"] = None
        if claim.old.head == STORE:
            return self.proved([*_same_stores(claim)], claim, instance, given)
        if _has_dot(claim.old) or _has_dot(claim.new):
            return self.dot(claim, instance, given)
        pairs = [*zip(elements.flat(claim.old), elements.flat(claim.new), strict=True)]
        if self.rule.exactness != "exact":
            return self.tested(pairs, claim, instance, given)
        if found := self.proved([goals.refines(*pair) for pair in pairs], claim, instance, given):
            return found
        old, new = goals.where_flushed([claim.old, claim.new], instance.kept)
        if new is claim.new:
            return None
        # Flushing is allowed, not required: the new term may give what the old one does with it or without.
        flushed = zip(elements.flat(claim.old), elements.flat(old), elements.flat(new), strict=True)
        wanted = [TRUE if y is z else any_of(goals.refines(x, z), goals.refines(y, z)) for x, y, z in flushed]
        where = "where subnormals are flushed, as the IR below spells out"
        return self.proved(wanted, Replaces(old, new), instance, given, Leeway(remark=where))

    def tested_fact(self, claim: States, instance: Instance, given: Assumptions) -> Refutation | None:
        """Unknown sums make no counter-example, so the two sides of a fact that is an equation are run."""
        self.reasons[f"the dots of its fact {claim.name} do not add the same products"] = None
        for part in terms.walk([claim.condition]):
            if part.head == SAME and claim.condition is any_of(is_poison(part.operands[0]), holds(part)):
                leeway = Leeway(remark=f"though its fact {claim.name} says that they are equal")
                return self.run(
                    Replaces(part.operands[0], part.operands[1]), instance, given, leeway, is_exact=False
                )
        return None

    def failure(self, wanted: Sequence[Term], given: Assumptions) -> tuple[Term, Model] | None:
        for goal in dict.fromkeys(wanted):
            goal = elements.flat(goal)[0]
            answer = given.decide(goal)
            if answer.model is not None:
                return goal, answer.model
            self.note(answer)
        return None

    def note(self, answer: Answer) -> None:
        if answer.status == "narrowed" and answer.bits:
            self.narrowed[answer.reason] = min(answer.bits, self.narrowed.get(answer.reason, answer.bits))
        elif answer.status == "unknown":
            self.reasons[answer.reason] = None
        self.is_sampled |= answer.status == "narrowed" and not answer.bits

    def proved(
        self,
        wanted: Sequence[Term],
        claim: Claim,
        instance: Instance,
        given: Assumptions,
        leeway: Leeway | None = None,
    ) -> Refutation | None:
        if not (failed := self.failure(wanted, given)):
            return None
        if not self.explains:
            return Refutation("")
        goal, model = failed
        flags = [x for x in model if str(x.fields[0]).endswith(" is poison")]
        if any(model[x] for x in flags):
            plain = Assumptions([*given.all, *map(negated, flags)], self.patience)
            model = plain.decide(goal).model or model
        found = counter_examples.refutation(claim, instance, given.simplest(goal, model), leeway or Leeway())
        if not found:
            self.reasons["the solver's counter-example does not show when the two sides are run"] = None
        return found

    def tested(
        self, pairs: Sequence[tuple[Term, Term]], claim: Replaces, instance: Instance, given: Assumptions
    ) -> Refutation | None:
        element = claim.old.element
        if claim.bounds:
            leeway = Leeway(
                claim.bounds[0], claim.bounds[1:], f"beyond its declared error of {claim.bounds[0]:g}"
            )
            promise = "its declared error, over its declared range"
        elif self.rule.exactness == FAST_MATH:
            leeway = Leeway(_FAST_MATH_ERRORS.get(element, 0.5), MODERATE, "beyond what rounding explains")
            promise = "the algebra of real numbers, on inputs of moderate size"
        else:
            leeway = Leeway(
                counter_examples.least_error(element, self.ulps), None, f"more than {self.ulps} ulps apart"
            )
            promise = f"a bound of {self.ulps} ulps, over all inputs"
        for old, new in [pairs[at] for at in sorted({len(pairs) // 3, len(pairs) - 1})]:
            if old is new:
                continue
            goal, extra = goals.within_ulps(old, new, self.ulps), []
            if leeway.magnitudes:
                is_fast = not claim.bounds
                goal = (
                    goals.equal_as_reals(old, new, leeway.error)
                    if is_fast
                    else goals.within_error(old, new, leeway.error)
                )
                floats = [
                    x
                    for x in terms.inputs_of([old, new] if is_fast else [old])
                    if x.is_float and (is_fast or not is_constant(x))
                ]
                extra = [goals.in_range(x, *leeway.magnitudes, or_zero=not is_fast) for x in floats]
            within = Assumptions([*given.all, *(elements.flat(x)[0] for x in extra)], self.patience)
            model, tried = within.test(goal := elements.flat(goal)[0], leeway.magnitudes)
            self.reasons[f"it is {self.rule.exactness}, so samples were held to {promise}"] = None
            self.can_match |= bool(tried)
            if model is not None and not self.explains:
                return Refutation("")
            if model is not None:
                model = (within.example() or {}) | model
                if found := counter_examples.refutation(
                    claim, instance, within.simplest(goal, model), leeway
                ):
                    return found
        return None

    def dot(self, claim: Replaces, instance: Instance, given: Assumptions) -> Refutation | None:
        def equal(old: Term, new: Term) -> bool:
            return given.decide(elements.flat(goals.refines(old, new))[0]).status == "holds"

        is_exact = self.rule.exactness == "exact"
        if not (self.reasons or (claim.bounds and claim.bounds[0])):
            pairs = zip(elements.flat(claim.old), elements.flat(claim.new), strict=True)
            if all(
                x is y or equal(*without_sums((x, y), equal, in_any_order=not is_exact)) for x, y in pairs
            ):
                self.reorders_sums |= not is_exact
                return None
        what = (
            "its dots do not add the same products"
            if is_exact or not claim.bounds
            else "it approximates a dot"
        )
        self.reasons[f"{what}, so it was run against the bound that `check` sets"] = None
        leeway = Leeway(claim.bounds[0], claim.bounds[1:]) if claim.bounds else Leeway()
        if self.rule.exactness == FAST_MATH:
            leeway = Leeway(_FAST_MATH_ERRORS["f32"], MODERATE)
        return self.run(claim, instance, given, leeway, is_exact=is_exact)

    def run(
        self, claim: Replaces, instance: Instance, given: Assumptions, leeway: Leeway, *, is_exact: bool
    ) -> Refutation | None:
        is_runnable = not instance.has_choices and not any(map(_has_dot, instance.assumptions))
        self.dots_run += 1
        if not is_runnable or (model := given.example()) is None:
            return None
        try:
            return counter_examples.by_search(claim, instance, model, leeway, is_exact=is_exact)
        except UnmodelledError:
            return None


def _has_dot(term: Term) -> bool:
    return any(x.head.startswith("tt.dot") for x in terms.walk([term]))


def _lanes(access: Term, mask_at: int) -> list[tuple[Term, Term]]:
    """Each address, and whether it is accessed."""
    pointers, mask = elements.flat(access.operands[0]), access.operands[mask_at]
    return [*zip(pointers, [TRUE] * len(pointers) if mask.is_absent else elements.flat(mask), strict=True)]


def _faults(lanes: Sequence[tuple[Term, Term]]) -> Term:
    return any_of(*dict.fromkeys(any_of(is_poison(live), all_of(live, is_poison(at))) for at, live in lanes))


def _safe_reads(claim: Reads) -> Iterator[Term]:
    old = [*dict.fromkeys(_lanes(claim.old, 1))]
    for lane in dict.fromkeys(_lanes(claim.new, 1)):
        if lane not in old and (lane[0], TRUE) not in old:
            at, live = lane
            found = any_of(*(all_of(was_live, same(at, was)) for was, was_live in old))
            yield any_of(_faults(old), holds(any_of(negated(live), found)))


def _same_stores(claim: Replaces) -> Iterator[Term]:
    sides = [zip(_lanes(x, 2), elements.flat(x.operands[1]), strict=True) for x in (claim.old, claim.new)]
    for ((at, live), value), ((new_at, new_live), new_value) in zip(*sides, strict=True):
        stores = all_of(goals.refines(at, new_at), goals.refines(value, new_value))
        yield all_of(goals.refines(live, new_live), any_of(negated(holds(live)), stores))
