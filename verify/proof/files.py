"""Prove all the rules of a file: its rewrites, its transfer functions and its merges."""

from collections.abc import Collection, Iterator

from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.prover import claims_something, merges_in, prove
from egg_triton.verify.proof.verdicts import Proof


def claiming(rule_set: RuleSet, known: Vocabulary) -> list[Rule]:
    """The rules that have something to prove, in the order of the file."""
    rules = (*merges_in(rule_set, known), *rule_set.rules)
    return sorted((rule for rule in rules if claims_something(rule, known)), key=lambda rule: rule.at)


def proofs_of(rule_set: RuleSet, only: Collection[str] = ()) -> Iterator[Proof]:
    known = Vocabulary(rule_set)
    for rule in claiming(rule_set, known):
        if not only or rule.name in only or rule.family in only:
            yield prove(rule, rule_set, known)
