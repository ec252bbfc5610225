"""Prove all the rules of a file: its rewrites, its transfer functions and its merges."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.guessing import Guesser
from egg_triton.verify.proof.prover import claims_something, merges_in, prove
from egg_triton.verify.proof.verdicts import Proof


def claiming(rule_set: RuleSet, known: Vocabulary) -> list[Rule]:
    """The rules that have something to prove, in the order of the file."""
    rules = (*merges_in(rule_set, known), *rule_set.rules)
    return sorted((rule for rule in rules if claims_something(rule, known)), key=lambda rule: rule.at)


def proofs_of(rule_set: RuleSet, only: Collection[str] = ()) -> Iterator[Proof]:
    """A built-in file declares its meanings, so none are guessed for it."""
    known = Vocabulary(rule_set)
    if rule_set.is_builtin:
        yield from (
            prove(x, rule_set, known) for x in claiming(rule_set, known) if not only or x.name in only
        )
        return
    guesser = Guesser(rule_set, known)
    guessed = guesser.vocabulary({name: formulas for name, formulas in guesser.kept.items() if formulas})
    declared = {rule.name for rule in claiming(rule_set, known)}
    proofs: dict[str, Proof] = {}
    faults: dict[str, Proof] = {}
    for rule in (x for x in claiming(rule_set, guessed) if not only or x.name in only):
        remark = guesser.remark(rule)
        if remark and (proof := prove(rule, rule_set, guessed, explains=False)).is_proved:
            proofs[rule.name] = replace(proof, detail=proof.detail + remark * rule.rewrites)
        elif rule.name in declared:
            fault = next(guesser.faults(rule), None) if remark else None
            if fault:
                faults[fault.rule] = fault
                because = f"it rests on {fault.rule}, which is refuted"
                proofs[rule.name] = Proof(rule.name, rule_set.place(rule.at), "tested", because)
            else:
                proofs[rule.name] = prove(rule, rule_set, known)
    yield from (proofs | faults).values()
