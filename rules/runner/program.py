"""Rule sets as one egglog program, in which every union also records which rule made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from egg_triton.ir.errors import InputError
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import REFINED
from egg_triton.rules.language import vocabulary
from egg_triton.rules.language.rulesets import Rule, RuleSet, builtin
from egg_triton.rules.language.sexpr import Expr, call
from egg_triton.rules.runner.database import literal

PRELUDE, REWRITES = "prelude", "rewrites"

type Signatures = dict[str, list[str]]


@dataclass(frozen=True)
class Witness:
    """A relation with a row for each union that a rule made: the class, then each term's arguments."""

    relation: str
    rule: str
    matched: str
    """The constructor that the rule found in the class, if it named one."""
    built: str
    """The constructor that it added, if it added one."""


@dataclass(frozen=True)
class Program:
    rule_sets: tuple[RuleSet, ...]
    text: str
    shared: str
    """The start of `text`: the vocabulary, without any rule set."""
    ops: frozenset[str]
    """The pure ops that `text` declares: those that the rules name."""
    signatures: Signatures
    """The argument sorts of every constructor of values."""
    witnesses: tuple[Witness, ...]


@lru_cache(maxsize=64)
def assemble(rule_sets: tuple[RuleSet, ...]) -> Program:
    """Only the ops that rules name are declared and typed: start-up is paid for each function."""
    schema, prelude = builtin("schema"), builtin("prelude")
    sets = (prelude, *rule_sets)
    _refuse_repeated_names(rule_sets)
    forms = [
        form for s in sets for form in (*s.declarations, *(e for r in s.rules for e in r.query + r.actions))
    ]
    named = {expr.atom for form in forms for expr in form.walk()}
    ops = [op for term, op in TERM_OPS.items() if term in named]
    signatures = {term: vocabulary.signature(op) for term, op in TERM_OPS.items()}
    signatures |= _constructors([*schema.declarations, *forms])
    lines = [*map(str, schema.declarations), f"(ruleset {PRELUDE})", f"(ruleset {REWRITES})"]
    lines += [*map(vocabulary.declaration, ops), *map(vocabulary.type_rule, ops)]
    witnesses: list[Witness] = []
    lines += map(str, prelude.declarations)
    shared = "\n".join(lines)
    lines += (str(form) for rule_set in rule_sets for form in rule_set.declarations)
    for rule_set in sets:
        for rule in rule_set.rules:
            lines += _recording(rule, PRELUDE if rule_set is prelude else REWRITES, signatures, witnesses)
    declared = frozenset(op.term for op in ops)
    return Program(rule_sets, "\n".join(lines), shared, declared, signatures, tuple(witnesses))


def _refuse_repeated_names(rule_sets: Sequence[RuleSet]) -> None:
    seen: dict[str, str] = {}
    for rule_set in rule_sets:
        for rule in rule_set.rules:
            if rule.name in seen:
                raise InputError(
                    f"{rule_set.place(rule.at)}: {seen[rule.name]} already has a rule {rule.name!r}"
                )
            seen[rule.name] = rule_set.source


def _constructors(forms: Sequence[Expr]) -> Signatures:
    return {
        form.items[1].atom: [sort.atom for sort in form.items[2].items]
        for form in forms
        if form.head == "constructor" and len(form.items) > 3 and form.items[3].atom == "Value"
    }


def _recording(rule: Rule, ruleset: str, signatures: Signatures, witnesses: list[Witness]) -> list[str]:
    """The rule, with a witness for each of its unions."""
    found = {
        variable.atom: term
        for fact in reversed(rule.query)
        if fact.head == "=" and len(fact.items) == 3
        for variable, term in (fact.arguments, fact.arguments[::-1])
        if variable.atom and term.head in signatures
    }
    bound = {a.items[1].atom: a.items[2] for a in rule.actions if a.head == "let" and len(a.items) == 3}
    lines, query, actions = [], list(map(str, rule.query)), list(map(str, rule.actions))

    def recalled(argument: Expr) -> str:
        """An action cannot look a function up, so a part of a pattern that might is named in the query."""
        if all(part.head in signatures for part in argument.walk() if part.items):
            return str(argument)
        query.append(f"(= %part{len(query)} {argument})")
        return f"%part{len(query) - 1}"

    for at, union in enumerate(rule.actions):
        if union.head != "union" or len(union.items) != 3:
            continue
        old, new = union.arguments
        if "refines" in rule.tags:
            new = call(REFINED, old, new, at=new.at)
            actions[at] = str(call("union", old, new, at=union.at))
        elif new.atom and new.atom not in bound and (old.head or old.atom in bound or old.atom not in found):
            old, new = new, old
        terms = [found.get(old.atom, old), bound.get(new.atom, new)]
        heads = [term.head if term.head in signatures else "" for term in terms]
        witness = Witness(f"%union{len(witnesses)}", rule.name, *heads)
        witnesses.append(witness)
        sorts = [sort for head in heads if head for sort in signatures[head]]
        arguments = [*map(recalled if old.atom else str, terms[0].arguments if heads[0] else ())]
        arguments += map(str, terms[1].arguments if heads[1] else ())
        lines.append(f"(relation {witness.relation} (Value {' '.join(sorts)}))")
        actions.append(f"({witness.relation} {old} {' '.join(arguments)})")
    options = f":ruleset {ruleset} :name {literal(rule.name)}"
    return [*lines, f"(rule ({' '.join(query)}) ({' '.join(actions)}) {options})"]
