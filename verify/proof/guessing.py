"""Find what a recursive fact with no `@means` could mean: start from all the usual meanings, and drop each
that some rule fails to keep, until the rest are kept by every rule."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.rules.language.sexpr import Expr, as_written, call, read_forms
from egg_triton.verify.proof.claims.vocabulary import Meaning, Vocabulary, stated
from egg_triton.verify.proof.logic.signatures import FLOATS, INTEGERS
from egg_triton.verify.proof.prover import merges_in, prove
from egg_triton.verify.proof.verdicts import Proof

type Guesses = dict[str, list[str]]
"""For each fact, formulas over its value `v` and its number `n`."""

_LOW_BITS = "(and (power-of-two n) (= 0 (& (signed v) (- n 1))))"
_BY_MERGE = {
    "max": ["(>= (signed v) n)", _LOW_BITS],
    "min": ["(<= (signed v) n)", "(< (signed v) n)"],
    "|": ["(= 0 (& (unsigned v) n))", "(= n (& (unsigned v) n))"],
}
_BY_SORTS = {
    ("Value",): ["(>= (signed v) 0)", "(!= (signed v) 0)", "(= 0 (& (signed v) 1))"],
    ("Value", "i64"): [*_BY_MERGE["max"], *_BY_MERGE["min"], "(and (> n 0) (= 0 (% (signed v) n)))"],
    ("Value", "f64"): ["(>= (number v) n)", "(<= (number v) n)"],
}
_GOAL = "%goal"
_EFFORT = 0.2


def _asked(rule: Rule) -> set[str]:
    return {part.head for condition in rule.query for part in condition.walk()}


def _meaning(formulas: list[str], count: int) -> Meaning:
    body = read_forms(f"(and {' '.join(formulas)})", "")[0][0] if formulas else Expr("true")
    return Meaning((Expr("v"), Expr("n"))[:count], body)


@dataclass
class Guesser:
    rule_set: RuleSet
    known: Vocabulary
    at_first: Guesses = field(default_factory=dict)
    """What the rules that start each fact keep."""
    kept: Guesses = field(default_factory=dict)
    breakers: dict[tuple[str, str], Rule] = field(default_factory=dict)
    """For a guess that was dropped later, the rule that did not keep it."""

    def __post_init__(self) -> None:
        known = self.known
        rules = {rule.name: rule for rules in known.derivations.values() for rule, _ in rules}
        named = {x.string for rule in self.rule_set.rules for fact in rule.query for x in fact.walk()}
        types = ["(is-integer v)", *(f'(= "{x}" (element-of v))' for x in (*INTEGERS, *FLOATS) if x in named)]
        for name, derivations in known.derivations.items():
            is_recursive = any(name in _asked(rule) for rule, _ in derivations)
            if is_recursive and name not in (*known.meanings, *known.in_schema) and not known.rows.get(name):
                sorts, merge = tuple(known.sorts(name)), known.declared[name].items[-1].head
                usual = _BY_MERGE.get(merge) if sorts == ("Value", "i64") else None
                self.kept |= {name: [*types, *(usual or _BY_SORTS[sorts])]} if sorts in _BY_SORTS else {}
        deriving = [rule for rule in rules.values() if self.stated_by(rule)]
        self.drop([rule for rule in deriving if not _asked(rule) & self.kept.keys()])
        self.drop([x for x in merges_in(self.rule_set, self.vocabulary(self.kept)) if self.stated_by(x)])
        self.kept = {name: formulas for name, formulas in self.kept.items() if {*formulas} - {*types}}
        self.at_first, self.breakers = dict(self.kept), {}
        while self.drop([rule for rule in deriving if _asked(rule) & self.kept.keys()]):
            pass

    def stated_by(self, rule: Rule) -> list[Expr]:
        return [fact for fact in map(stated, rule.actions) if fact.head in self.kept]

    def vocabulary(self, guesses: Guesses) -> Vocabulary:
        return self.known.assuming({x: _meaning(guesses[x], len(self.known.sorts(x))) for x in guesses})

    def attempt(
        self, rule: Rule, fact: Expr, formulas: list[str], known: Vocabulary, *, explains: bool
    ) -> Proof:
        """That the rule's conditions imply these formulas of one fact that it states."""
        goal = as_written(fact.head) + _GOAL
        known = known.assuming({goal: _meaning(formulas, len(fact.arguments))})
        known.declared = known.declared | {goal: known.declared[fact.head]}
        actions = (*(x for x in rule.actions if x.head == "let"), call(goal, *fact.arguments))
        effort = 1 if explains else _EFFORT
        return prove(replace(rule, actions=actions), self.rule_set, known, effort=effort, explains=explains)

    def drop(self, rules: list[Rule]) -> bool:
        def keeps(rule: Rule, fact: Expr, formulas: list[str]) -> bool:
            return self.attempt(rule, fact, formulas, self.vocabulary(self.kept), explains=False).is_proved

        count = sum(map(len, self.kept.values()))
        for rule in rules:
            for fact in self.stated_by(rule):
                if (formulas := self.kept[fact.head]) and not keeps(rule, fact, formulas):
                    self.kept[fact.head] = [x for x in formulas if keeps(rule, fact, [x])]
                    self.breakers |= {(fact.head, x): rule for x in formulas if x not in self.kept[fact.head]}
        return count > sum(map(len, self.kept.values()))

    def remark(self, rule: Rule) -> str:
        names = (
            x
            for x in self.kept
            if self.kept[x] and (x in _asked(rule) or any(y.head == x for y in self.stated_by(rule)))
        )
        heads = {x: f"({' '.join([as_written(x), *'vn'[: len(self.known.sorts(x))]])})" for x in names}
        return "".join(f"; {heads[x]} was found to mean {self.kept[x][-1]}" for x in heads)

    def faults(self, rule: Rule) -> Iterator[Proof]:
        """The rules that break a meaning which holds where its fact starts, and which this rule relies on."""

        def holds(guesses: Guesses) -> bool:
            return prove(
                rule, self.rule_set, self.vocabulary(guesses), effort=_EFFORT, explains=False
            ).is_proved

        if not self.breakers or not holds(self.at_first):
            return
        for (name, formula), breaker in self.breakers.items():
            is_of_values = "element-of" not in formula and "is-integer" not in formula
            if is_of_values and not holds(
                self.at_first | {name: [x for x in self.at_first[name] if x != formula]}
            ):
                facts = (fact for fact in self.stated_by(breaker) if fact.head == name)
                for proof in (
                    self.attempt(breaker, fact, [formula], self.known, explains=True) for fact in facts
                ):
                    if found := proof.refutation:
                        because = f"{rule.name} needs ({as_written(name)} v n) to mean {formula}, but "
                        yield replace(
                            proof,
                            refutation=replace(found, summary=because + found.summary.replace(_GOAL, "")),
                        )
