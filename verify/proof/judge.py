"""Judge the claims of one instance of a rule: prove each, test it, or find inputs that break it."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

from egg_triton.rules.language.rulesets import FAST_MATH, Rule, RuleSet
from egg_triton.verify.proof import counter_examples
from egg_triton.verify.proof.claims.formulas import literal
from egg_triton.verify.proof.claims.instances import Claim, Instance, Replaces, States
from egg_triton.verify.proof.counter_examples import Leeway
from egg_triton.verify.proof.logic import elements, goals, sums, terms
from egg_triton.verify.proof.logic.signatures import LOAD, UnmodelledError
from egg_triton.verify.proof.logic.sums import has_dot, without_sums
from egg_triton.verify.proof.logic.terms import (
    SAME,
    TRUE,
    Model,
    Term,
    all_of,
    any_of,
    holds,
    is_constant,
    is_poison,
    negated,
)
from egg_triton.verify.proof.solver.assumptions import Assumptions
from egg_triton.verify.proof.solver.questions import Answer, Patience
from egg_triton.verify.proof.verdicts import Refutation

DEFAULT_ULPS = 4
MODERATE = (1 / 16, 16.0)
_WIDE = (2.0**-20, 2.0**20)
"""The inputs that a `@fast-math` rule is tested on, besides those round its own numbers."""
_ONE_WAY = "it holds one way only, but a union runs both ways; put `;; @refines` above the rule"
_REORDERED = "; it adds in another order, so its comment must say @inexact"
_FAST_MATH_ERRORS = {"f64": 1e-12, "f32": 1e-4, "f16": 0.1, "bf16": 0.5}
_ULPS = re.compile(r"@inexact[ \t]+(\d{1,9})[ \t]*ulps?\b")
_DOTS_TO_RUN = 3


def ulps_of(rule: Rule, rule_set: RuleSet) -> int:
    """The bound that `;; @inexact N ulps` states, in the comment above the rule."""
    comment = re.split(r"\n(?![ \t]*;)[^\n]*\n", f"\n{rule_set.text[: rule.at].rstrip()}")[-1]
    return int(found[1]) if (found := _ULPS.search(comment)) else DEFAULT_ULPS


def assumed(conditions: Sequence[Term], patience: Patience) -> Assumptions:
    return Assumptions([x for each in conditions if not has_dot(each) for x in elements.flat(each)], patience)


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
    limits: dict[str, None] = field(default_factory=dict)
    """What the proofs leave out, besides types, shapes and trips."""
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

    @cached_property
    def numbers(self) -> set[float]:
        """The magnitudes of the floats in the rule's conditions. Inputs are infinite only if one is."""
        atoms = (literal(x.atom) for each in self.rule.query for x in each.walk() if x.atom)
        return {abs(x) for x in atoms if isinstance(x, float)}

    def refutation(self, instance: Instance) -> Refutation | None:
        given = assumed(instance.assumptions, self.patience)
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
            if not has_dot(claim.condition):
                return self.proved(wanted, claim, instance, given)
            if self.failure([without_sums([x], operator.is_, in_any_order=False)[0] for x in wanted], given):
                return self.tested_fact(claim, instance, given)
            return None
        if not isinstance(claim, Replaces):
            return self.proved([*claim.goals()], claim, instance, given)
        found = self.replacement(claim, instance, given)
        old, new = goals.reordered([claim.old, claim.new])
        if not found and new is not claim.new:
            self.limits["two orders of a reshape that may give any"] = None
            if found := self.replacement(replace(claim, old=old, new=new), instance, given):
                return replace(found, summary=f"{found.summary}, once its reshape reorders, as it may")
        if found or not claim.is_union or self.rule.exactness != "exact" or has_dot(claim.old):
            return found
        return self.reverse(claim, Replaces(new, old), instance, given)

    def reverse(
        self, claim: Replaces, back: Replaces, instance: Instance, given: Assumptions
    ) -> Refutation | None:
        """`back` is the claim the other way round, with its reshapes in another order."""
        wanted = [*map(goals.as_defined, elements.flat(claim.old), elements.flat(claim.new))]
        if claim.old.head == LOAD and not (mask := claim.old.operands[1]).is_absent:
            # The input runs this load, and so is undefined already if its mask is poison.
            wanted = [*map(any_of, wanted, map(is_poison, elements.flat(mask)))]
        if back.new is not claim.old and back.old is claim.new:
            wanted += map(goals.refines, elements.flat(back.old), elements.flat(back.new))
        elif (sides := goals.strict([claim.old, claim.new])) != [claim.old, claim.new]:
            # That a mask hides poison is a leniency of ours, which no rule is failed for.
            pairs = zip(*map(elements.flat, sides), strict=True)
            if not self.failure([all_of(goals.refines(*x), goals.as_defined(*x)) for x in pairs], given):
                return None
        if found := self.proved(wanted, back, instance, given):
            return replace(found, summary=f"{_ONE_WAY}\nthe other way round, {found.summary}")
        return None

    def replacement(self, claim: Replaces, instance: Instance, given: Assumptions) -> Refutation | None:
        is_exact = self.rule.exactness == "exact"
        if has_dot(claim.old) or has_dot(claim.new):
            return self.dot(claim, instance, given)
        has_sums = any(map(sums.is_float_sum, terms.walk([claim.old, claim.new])))
        if (
            has_sums
            and self.rule.exactness == "inexact"
            and self.adds_the_same(claim, given, in_any_order=True)
        ):
            return None
        pairs = [*zip(elements.flat(claim.old), elements.flat(claim.new), strict=True)]
        if not is_exact:
            return self.tested(pairs, claim, instance, given)
        if found := self.proved([goals.refines(*pair) for pair in pairs], claim, instance, given):
            is_reordered = has_sums and self.adds_the_same(claim, given, in_any_order=True)
            return replace(found, summary=found.summary + _REORDERED * is_reordered)
        old, new = goals.where_flushed([claim.old, claim.new], instance.kept)
        if new is claim.new:
            return None
        # Flushing is allowed, not required: the new term may give what the old one does with it or without.
        flushed = zip(elements.flat(claim.old), elements.flat(old), elements.flat(new), strict=True)
        wanted = [TRUE if y is z else any_of(goals.refines(x, z), goals.refines(y, z)) for x, y, z in flushed]
        where = "where subnormals are flushed, as the IR below spells out"
        return self.proved(wanted, Replaces(old, new), instance, given, Leeway(remark=where))

    def adds_the_same(self, claim: Replaces, given: Assumptions, *, in_any_order: bool) -> bool:
        def equal(old: Term, new: Term) -> bool:
            return given.decide(elements.flat(goals.refines(old, new))[0]).status == "holds"

        sides = sums.unordered([claim.old, claim.new]) if in_any_order else [claim.old, claim.new]
        pairs = zip(*map(elements.flat, sides), strict=True)
        if not all(
            x is y or equal(*without_sums((x, y), equal, in_any_order=in_any_order)) for x, y in pairs
        ):
            return False
        if in_any_order:
            self.limits["but for the order in which its sums add"] = None
        return True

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
        return counter_examples.refutation(claim, instance, given.simplest(goal, model), leeway or Leeway())

    def leeways(self, claim: Replaces) -> tuple[str, list[Leeway]]:
        """What a rule that is not exact promises, and what that lets its two sides differ by."""
        if claim.bounds:
            error, *magnitudes = claim.bounds
            leeway = Leeway(error, (magnitudes[0], magnitudes[1]), f"beyond its declared error of {error:g}")
            return "its declared error, over its declared range", [leeway]
        if self.rule.exactness != FAST_MATH:
            error = counter_examples.least_error(claim.old.element, self.ulps)
            leeway = Leeway(error, None, f"more than {self.ulps} ulps apart")
            return f"a bound of {self.ulps} ulps, over all inputs", [leeway]
        named = sorted(x for x in self.numbers if 0 < x < math.inf)
        far = [(x / 16, x * 16) for x in named if not MODERATE[0] <= x <= MODERATE[1]]
        error = _FAST_MATH_ERRORS.get(claim.old.element, 0.5)
        leeways = [Leeway(error, each, "beyond what rounding explains") for each in (MODERATE, _WIDE, *far)]
        return "the algebra of real numbers", leeways

    def tested(
        self, pairs: Sequence[tuple[Term, Term]], claim: Replaces, instance: Instance, given: Assumptions
    ) -> Refutation | None:
        promise, leeways = self.leeways(claim)
        some = [pairs[at] for at in sorted({len(pairs) // 3, len(pairs) - 1})]
        for leeway, (old, new) in product(leeways, [(old, new) for old, new in some if old is not new]):
            goal, extra = goals.within_ulps(old, new, self.ulps), []
            if claim.bounds and leeway.magnitudes:
                goal = goals.within_error(old, new, leeway.error)
                floats = [x for x in terms.inputs_of([old]) if x.is_float and not is_constant(x)]
                extra = [goals.in_range(x, *leeway.magnitudes) for x in floats]
            elif leeway.magnitudes:
                goal = goals.equal_as_reals(old, new, leeway.error, leeway.magnitudes[1])
                floats = [x for x in terms.inputs_of([old, new]) if x.is_float]
                extra = [goals.in_range(x, *leeway.magnitudes, or_zero=False) for x in floats]
                if math.inf in self.numbers:
                    extra = [
                        x
                        if is_constant(y)
                        else any_of(x, goals.in_range(y, math.inf, math.inf, or_zero=False))
                        for x, y in zip(extra, floats, strict=True)
                    ]
                # A constant that the rule's conditions keep out of the range, such as 0, stays free.
                extra = [
                    x for x in extra if not all(map(is_constant, terms.inputs_of([x]))) or given.admits(x)
                ]
            within = Assumptions([*given.all, *(elements.flat(x)[0] for x in extra)], self.patience)
            model, tried = within.test(goal := elements.flat(goal)[0], leeway.magnitudes)
            self.reasons[f"it is {self.rule.exactness}, so samples were held to {promise}"] = None
            self.can_match |= bool(tried)
            if model is not None and not self.explains:
                return Refutation("")
            if model is not None:
                model = within.simplest(goal, (within.example() or {}) | model)
                return counter_examples.refutation(claim, instance, model, leeway)
        return None

    def dot(self, claim: Replaces, instance: Instance, given: Assumptions) -> Refutation | None:
        is_exact = self.rule.exactness == "exact"
        is_provable = not (self.reasons or (claim.bounds and claim.bounds[0]))
        if is_provable and self.adds_the_same(claim, given, in_any_order=not is_exact):
            return None
        what = (
            "its dots do not add the same products"
            if is_exact or not claim.bounds
            else "it approximates a dot"
        )
        self.reasons[f"{what}, so it was run against the bound that `check` sets"] = None
        leeway = Leeway(claim.bounds[0], claim.bounds[1:]) if claim.bounds else Leeway(reorders=not is_exact)
        if self.rule.exactness == FAST_MATH:
            leeway = Leeway(_FAST_MATH_ERRORS["f32"], MODERATE, is_fast_math=True)
        return self.run(claim, instance, given, leeway, is_exact=is_exact)

    def run(
        self, claim: Replaces, instance: Instance, given: Assumptions, leeway: Leeway, *, is_exact: bool
    ) -> Refutation | None:
        is_runnable = not instance.has_choices and not any(map(has_dot, instance.assumptions))
        self.dots_run += 1
        if not is_runnable or (model := given.example()) is None:
            return None
        try:
            return counter_examples.by_search(claim, instance, model, leeway, is_exact=is_exact)
        except UnmodelledError:
            return None
