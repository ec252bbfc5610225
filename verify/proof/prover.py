"""Prove one rule: find the ways it can match, judge each, and say how much that covers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from egg_triton.ir.errors import InputError
from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.rules.language.sexpr import Expr, as_written, call
from egg_triton.verify.proof.attempts import SOME_CASES, Attempt
from egg_triton.verify.proof.claims.patterns import OF_MEMORY, patterns_of
from egg_triton.verify.proof.claims.vocabulary import Vocabulary, stated
from egg_triton.verify.proof.judge import Judge, ulps_of
from egg_triton.verify.proof.logic.signatures import UnmodelledError
from egg_triton.verify.proof.verdicts import NO_MATCH, PROPOSAL, TIME_OUT, Proof

_FEWEST_CASES = 2
_MOST_DOTS = 8
"""Each pattern of a rule has at least one of its dots run, up to so many in all."""
_FAMILY_EFFORT = 0.125
_TRUSTED = ("loads", "stores", "follows", "next-to", "loop-writes", "last-write", "previous-write",
            "unwritten-since", *OF_MEMORY)  # fmt: skip
"""What the prover takes on trust from the encoder and the library `memory`."""


def claims_something(rule: Rule, known: Vocabulary) -> bool:
    """A rule that states only facts with no meaning is proved as part of each rule that asks for them."""
    facts = [fact.head for fact in map(stated, rule.actions) if known.is_fact(fact.head)]
    meant = (
        x in ("is-bits", "is-number") or (x in known.meanings and not known.says_nothing(x)) for x in facts
    )
    return rule.rewrites or any(meant) or bool(_forged(rule, known))


def _forged(rule: Rule, known: Vocabulary) -> str:
    """A fact about accesses that a user's rule states."""
    is_users = any(rule in each.rules for each in known.files if not each.is_builtin)
    return next((x.head for x in rule.actions if is_users and x.head in _TRUSTED), "")


def _vouched_for(rule: Rule) -> Iterator[Expr]:
    """The driver checks all else about an edit of a loop."""
    for split in (x for action in rule.actions for x in action.walk() if x.head == "Split"):
        loop, x, y, _, dx, dy = split.arguments
        yield from (action for action in rule.actions if action.head == "let")
        yield from (call("grows-each-trip", loop, *side) for side in ((x, dx), (y, dy)))


def merges_in(rule_set: RuleSet, known: Vocabulary) -> Iterator[Rule]:
    """For each function with a meaning, that merging two of its values keeps that meaning."""
    for form in rule_set.declarations:
        name = form.items[1].atom if form.head == "function" and len(form.items) == 6 else ""
        if name in known.meanings and not known.says_nothing(name):
            keys = [Expr(f"key{at}") for at in range(len(form.items[2].items))]
            query = tuple(call(name, *keys, Expr(each)) for each in ("old", "new"))
            yield Rule(f"{as_written(name)}:merge", query, (call(name, *keys, form.items[5]),), form.at)


def prove(
    rule: Rule, rule_set: RuleSet, known: Vocabulary, *, effort: float = 1.0, explains: bool = True
) -> Proof:
    proof = Proof(rule.name, rule_set.place(rule.at), "tested", "", family=rule.family)
    if forged := _forged(rule, known):
        return replace(
            proof, status="unproved", detail=f"it states {forged}, which only the library `memory` can know"
        )
    attempt = Attempt(rule, Judge(rule, ulps_of(rule, rule_set), explains))
    if any(
        part.head in ("Loop", "Cliff") and part.head in known.in_schema
        for x in (*rule.query, *rule.actions)
        for part in x.walk()
    ):
        vouched = replace(rule, actions=(*_vouched_for(rule),))
        if vouched.actions and not (growth := prove(vouched, rule_set, known, effort=_FAMILY_EFFORT)).passed:
            return growth
        return replace(proof, detail=PROPOSAL)
    if rule.exactness != "exact" and any(
        x.head.startswith("tt.dot") for each in rule.actions for x in each.walk()
    ):
        known = known.lowered()
    unfolded = patterns_of(rule, known)
    if name := as_written(unfolded.unmeant):
        sorts = known.sorts(unfolded.unmeant)
        head = " ".join([name, *(f"{'v' if x == 'Value' else 'n'}{at or ''}" for at, x in enumerate(sorts))])
        advice = f"say what holds whenever it does, above its declaration: `;; @means ({head}) FORMULA`"
        return replace(
            proof, status="unproved", detail=f"it reads {name}, which has no stated meaning; {advice}"
        )
    effort *= _FAMILY_EFFORT if rule.family and rule_set.is_builtin else 1
    share = max(int(SOME_CASES * effort) // max(len(unfolded.patterns), 1), _FEWEST_CASES)
    for pattern in takewhile(lambda _: attempt.judge.dots_run < _MOST_DOTS, unfolded.patterns):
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
    if misfit := attempt.misfits.get(False) or attempt.misfits.get(not attempt.cases):
        return replace(proof, status="refuted", refutation=misfit)
    if reasons := attempt.judge.reasons:
        return replace(proof, detail="; ".join([*reasons][:2]))
    # One typing among many is that of i1, which says little of the rest.
    least = 2 if attempt.cases > 2 and not attempt.sizes else 1
    if attempt.judge.sampled and attempt.cases - attempt.judge.sampled < least:
        return replace(proof, detail=TIME_OUT)
    if not attempt.cases or not attempt.judge.can_match:
        # A rewrite has an example, which may use a type that the prover does not try.
        is_dead = attempt.is_exhaustive and attempt.has_all_types and unfolded.is_complete
        if is_dead and not (rule.rewrites or rule.family):
            return replace(proof, status="unproved", detail="its conditions can never hold together")
        return replace(proof, detail=NO_MATCH)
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
