"""Rule sets as one egglog program, in which every union also records which rule made it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property, lru_cache

from egg_triton.ir.errors import InputError
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import APPROX, REFINED, Term
from egg_triton.rules.language import vocabulary
from egg_triton.rules.language.rulesets import Rule, RuleSet, builtin, with_imports
from egg_triton.rules.language.sexpr import Expr, call
from egg_triton.rules.runner.database import literal
from egg_triton.rules.runner.relevance import Flow, Use, can_fire, feeding, flow_of

_TYPES = ("shape-of", "element-of")
_TABLES = ("relation", "function", "constructor")

type Signatures = dict[str, list[str]]


class Kind(Enum):
    PRELUDE = auto()
    ANALYSIS = auto()
    """It only derives facts."""
    REWRITE = auto()
    """It builds or unites terms."""


@dataclass(frozen=True)
class Witness:
    """A relation with a row for each union that a rule made: the class, then each term's arguments."""

    relation: str
    rule: str
    matched: str
    """The constructor that the rule found in the class, if it named one."""
    built: str
    """The constructor that it added, if it added one."""


@dataclass(frozen=True, eq=False)
class Compiled:
    """One rule, in an egglog ruleset of its own."""

    rule: Rule
    kind: Kind
    ruleset: str
    flow: Flow
    signatures: Signatures
    is_goal: bool
    """It unites terms, or proposes something to the driver. Other rules matter only for their sake."""
    leads: bool
    is_builtin: bool

    @property
    def name(self) -> str:
        return self.rule.name

    @cached_property
    def source(self) -> tuple[str, tuple[Witness, ...]]:
        return _recording(self.rule, self.ruleset, self.signatures)


@dataclass(frozen=True)
class Program:
    rule_sets: tuple[RuleSet, ...]
    shared: str
    """The vocabulary, without any rule set."""
    declarations: str
    """`shared`, and then the tables, formulas and constants that the rule sets declare."""
    facts: str
    """The rows that they state."""
    given: Flow
    rules: tuple[Compiled, ...]
    ops: frozenset[str]
    """The pure ops that are declared: those that the rules name."""
    signatures: Signatures
    """The argument sorts of every constructor of values."""
    is_repeatable: bool
    """Whether it runs as new once its tables are emptied. A rule that reads no table fires only once."""

    @property
    def witnesses(self) -> list[Witness]:
        return [witness for rule in self.rules for witness in rule.source[1]]

    def sources(self, kind: Kind) -> dict[str, str]:
        """By ruleset. Only the ops that a rule builds need a type rule: the input's types are loaded."""
        found = {rule.ruleset: rule.source[0] for rule in self.rules if rule.kind == kind}
        if kind == Kind.PRELUDE:
            built = self.given.written.union(*(rule.flow.written for rule in self.rules))
            found |= dict(map(_typing, sorted(built.intersection(TERM_OPS))))
        return found

    def relevant_to(self, terms: Iterable[Term], *wanted: str) -> "Program":
        """Without the rules that cannot fire on these terms, or that lead to no goal and no wanted table."""
        live = [self.rules[at] for at in can_fire([rule.flow for rule in self.rules], self.given, terms)]
        # A user's rule runs even if nothing asks for its facts, so that its faults show.
        goals = [rule.is_goal or not rule.is_builtin for rule in live]
        kept = feeding([rule.flow for rule in live], goals, {*_TYPES, *self.given.reads, *wanted})
        return replace(self, rules=tuple(live[at] for at in kept))


@cache
def _typing(term: str) -> tuple[str, str]:
    ruleset = f"%type.{term}"
    return ruleset, f"(ruleset {ruleset}) {vocabulary.type_rule(TERM_OPS[term], ruleset)}"


@lru_cache(maxsize=64)
def assemble(rule_sets: tuple[RuleSet, ...]) -> Program:
    schema, prelude = builtin("schema"), builtin("prelude")
    _refuse_repeated_names(rule_sets)
    forms = [form for each in (schema, prelude, *rule_sets) for form in each.declarations]
    signatures = {term: vocabulary.signature(op) for term, op in TERM_OPS.items()}
    signatures |= _constructors(forms)
    tables = {*signatures, *_tables(forms)}
    terms = _named_terms(forms, tables)
    stated = [*terms.values(), *(_inlined(form, terms) for form in forms if form.head in tables)]
    formulas = [form.items[-1] for form in forms if form.head in ("primitive", "function")]
    # A formula or a merge may read a table, or build a term, at any time.
    given = flow_of(formulas, [*stated, *formulas], tables)
    asked = {part.head for rule in prelude.rules for fact in rule.query for part in fact.walk()}
    proposals = _tables(schema.declarations).difference(signatures, _TYPES, asked)
    leading = with_imports((each for each in rule_sets if each.leads), rule_sets)

    rules: list[Compiled] = []
    for rule_set in (prelude, *rule_sets):
        is_ours = rule_set.is_builtin or rule_set is prelude
        proposes = any(rule.rewrites for rule in rule_set.rules) or not rule_set.is_library
        for rule in rule_set.rules:
            flow = flow_of(rule.query, rule.actions, tables)
            if not terms.keys().isdisjoint(flow.constants):
                query, actions = (
                    tuple(_inlined(x, terms) for x in part) for part in (rule.query, rule.actions)
                )
                rule, flow = replace(rule, query=query, actions=actions), flow_of(query, actions, tables)
            if "refines" in rule.tags or APPROX in flow.written:
                flow = replace(flow, writes=(*flow.writes, Use(REFINED)))
            builds = rule.rewrites or not flow.written.isdisjoint(signatures)
            kind = Kind.PRELUDE if rule_set is prelude else Kind.REWRITE if builds else Kind.ANALYSIS
            is_goal = rule.rewrites or (proposes and not flow.written.isdisjoint(proposals))
            leads = rule_set in leading
            rules.append(
                Compiled(rule, kind, f"%rule{len(rules)}", flow, signatures, is_goal, leads, is_ours)
            )

    named = given.tables.union(*(rule.flow.tables for rule in rules))
    ops = {term: vocabulary.declaration(op) for term, op in TERM_OPS.items() if term in named}

    def declared(*sets: RuleSet) -> list[str]:
        return [str(form) for each in sets for form in each.declarations if form.head not in tables]

    shared = [*declared(schema), *ops.values(), *declared(prelude)]
    return Program(
        rule_sets, "\n".join(shared), "\n".join([*shared, *declared(*rule_sets)]), "".join(map(str, stated)),
        given, tuple(rules), frozenset(ops), signatures,
        all(rule.flow.reads and not rule.rule.subsumes for rule in rules),
    )  # fmt: skip


def _named_terms(forms: Iterable[Expr], tables: Collection[str]) -> dict[str, Expr]:
    """The constants that are terms, as `$true` is. They are written out: a name would outlive its row."""
    terms: dict[str, Expr] = {}
    for form in forms:
        if form.head == "let" and (value := _inlined(form.items[2], terms)).head in tables:
            terms[form.items[1].atom] = value
    return terms


def _inlined(expr: Expr, terms: dict[str, Expr]) -> Expr:
    if not any(part.atom in terms for part in expr.walk()):
        return expr
    return expr.mapped(lambda part: terms.get(part.atom, part))


def _tables(forms: Iterable[Expr]) -> set[str]:
    return {form.items[1].atom for form in forms if form.head in _TABLES}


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


def _recording(rule: Rule, ruleset: str, signatures: Signatures) -> tuple[str, tuple[Witness, ...]]:
    """The rule, with a witness for each of its unions."""
    found = {
        variable.atom: term
        for fact in reversed(rule.query)
        if fact.head == "=" and len(fact.items) == 3
        for variable, term in (fact.arguments, fact.arguments[::-1])
        if variable.atom and term.head in signatures
    }
    bound = {a.items[1].atom: a.items[2] for a in rule.actions if a.head == "let" and len(a.items) == 3}
    query, actions = list(map(str, rule.query)), list(map(str, rule.actions))
    lines = [f"(ruleset {ruleset})"]
    witnesses: list[Witness] = []

    def approximates(term: Expr) -> bool:
        return any(part.head == APPROX or part.atom in near for part in term.walk())

    near: set[str] = set()
    for name, term in bound.items():
        near.update([name] if approximates(term) else ())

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
        if approximates(old):
            old, new = new, old
        # Two values may be near one term without being equal, so an approximation is a refinement too.
        if "refines" in rule.tags or approximates(new):
            new = call(REFINED, old, new, at=new.at)
            actions[at] = str(call("union", old, new, at=union.at))
        elif new.atom and new.atom not in bound and (old.head or old.atom in bound or old.atom not in found):
            old, new = new, old
        terms = [found.get(old.atom, old), bound.get(new.atom, new)]
        heads = [term.head if term.head in signatures else "" for term in terms]
        witness = Witness(f"{ruleset}.union{at}", rule.name, *heads)
        witnesses.append(witness)
        sorts = [sort for head in heads if head for sort in signatures[head]]
        arguments = [*map(recalled if old.atom else str, terms[0].arguments if heads[0] else ())]
        arguments += map(str, terms[1].arguments if heads[1] else ())
        lines.append(f"(relation {witness.relation} (Value {' '.join(sorts)}))")
        actions.append(f"({witness.relation} {old} {' '.join(arguments)})")
    options = f":ruleset {ruleset} :name {literal(rule.name)}"
    lines.append(f"(rule ({' '.join(query)}) ({' '.join(actions)}) {options})")
    return "\n".join(lines), tuple(witnesses)
