"""Rule sets as one egglog program, in which every union also records which rule made it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from egg_triton.ir.errors import InputError
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import APPROX, REFINED, Term
from egg_triton.rules.language import vocabulary
from egg_triton.rules.language.rulesets import Rule, RuleSet, builtin, with_imports
from egg_triton.rules.language.sexpr import Expr, call
from egg_triton.rules.runner.database import literal
from egg_triton.rules.runner.relevance import Flow, Use, can_fire, feeding, flow_of, given_by

PRELUDE, ANALYSES = "prelude", "analyses"
_TYPES = ("shape-of", "element-of")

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
class Compiled:
    """One rule, as egglog source."""

    name: str
    ruleset: str
    """PRELUDE, ANALYSES, or for a rule that builds or unites terms a ruleset of its own."""
    text: str
    flow: Flow
    witnesses: tuple[Witness, ...] = ()
    is_goal: bool = False
    """It unites terms, or proposes something to the driver. Other rules matter only for their sake."""
    leads: bool = False


@dataclass(frozen=True)
class Program:
    rule_sets: tuple[RuleSet, ...]
    shared: str
    """The vocabulary, without any rule set."""
    declarations: str
    """`shared`, and then what the rule sets declare."""
    given: Flow
    """The facts that the declarations state."""
    rules: tuple[Compiled, ...]
    ops: frozenset[str]
    """The pure ops that are declared: those that the rules name."""
    signatures: Signatures
    """The argument sorts of every constructor of values."""

    @property
    def witnesses(self) -> list[Witness]:
        return [witness for rule in self.rules for witness in rule.witnesses]

    @property
    def text(self) -> str:
        """Only the ops that a rule builds need a type rule: the input's types are loaded."""
        built = {use.table for flow in (self.given, *(r.flow for r in self.rules)) for use in flow.writes}
        types = (vocabulary.type_rule(op) for term, op in TERM_OPS.items() if term in built)
        return "\n".join([self.declarations, *types, *(rule.text for rule in self.rules)])

    def relevant_to(self, terms: Iterable[Term]) -> "Program":
        """Without the rules that cannot fire on these terms, or whose facts no goal asks for."""
        live = [self.rules[at] for at in can_fire([rule.flow for rule in self.rules], self.given, terms)]
        wanted = {*_TYPES, *self.given.reads}
        # A user's rule runs even if nothing asks for its facts, so that its faults show.
        own = {rule.name for each in self.rule_sets if not each.is_builtin for rule in each.rules}
        kept = feeding([r.flow for r in live], [r.is_goal or r.name in own for r in live], wanted)
        return replace(self, rules=tuple(live[at] for at in kept))


@lru_cache(maxsize=64)
def assemble(rule_sets: tuple[RuleSet, ...]) -> Program:
    schema, prelude = builtin("schema"), builtin("prelude")
    sets = (prelude, *rule_sets)
    _refuse_repeated_names(rule_sets)
    declarations = [form for each in (schema, *sets) for form in each.declarations]
    signatures = {term: vocabulary.signature(op) for term, op in TERM_OPS.items()}
    signatures |= _constructors(declarations)
    tables = {*signatures, *_tables(declarations)}
    given = given_by(declarations, tables)
    flows = [[flow_of(rule.query, rule.actions, tables) for rule in each.rules] for each in sets]
    proposals = _tables(schema.declarations).difference(signatures, _TYPES, *(f.reads for f in flows[0]))
    leading = with_imports((each for each in rule_sets if each.leads), rule_sets)
    rules: list[Compiled] = []
    for rule_set, own in zip(sets, flows, strict=True):
        proposes = any(rule.rewrites for rule in rule_set.rules) or not rule_set.is_library
        for rule, flow in zip(rule_set.rules, own, strict=True):
            written = {use.table for use in flow.writes}
            builds = rule.rewrites or not written.isdisjoint(signatures)
            ruleset = PRELUDE if rule_set is prelude else f"%rewrite{len(rules)}" if builds else ANALYSES
            text, witnesses = _recording(rule, ruleset, signatures, len(rules))
            if any(witness.built == REFINED for witness in witnesses):
                flow = replace(flow, writes=(*flow.writes, Use(REFINED)))
            is_goal = rule.rewrites or (rule_set is not prelude and proposes and bool(written & proposals))
            rules.append(Compiled(rule.name, ruleset, text, flow, witnesses, is_goal, rule_set in leading))
    named = {name for flow in (given, *(r.flow for r in rules)) for name in flow.tables}
    ops = [op for term, op in TERM_OPS.items() if term in named]
    lines = [*map(str, schema.declarations), f"(ruleset {PRELUDE})", f"(ruleset {ANALYSES})"]
    shared = "\n".join([*lines, *map(vocabulary.declaration, ops), *map(str, prelude.declarations)])
    everything = "\n".join([shared, *(str(form) for each in rule_sets for form in each.declarations)])
    return Program(
        rule_sets, shared, everything, given, tuple(rules), frozenset(op.term for op in ops), signatures
    )


def _tables(forms: Iterable[Expr]) -> set[str]:
    return {form.items[1].atom for form in forms if form.head in ("relation", "function", "constructor")}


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


def _recording(
    rule: Rule, ruleset: str, signatures: Signatures, index: int
) -> tuple[str, tuple[Witness, ...]]:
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
    lines = [] if ruleset in (PRELUDE, ANALYSES) else [f"(ruleset {ruleset})"]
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
        witness = Witness(f"%union{index}.{at}", rule.name, *heads)
        witnesses.append(witness)
        sorts = [sort for head in heads if head for sort in signatures[head]]
        arguments = [*map(recalled if old.atom else str, terms[0].arguments if heads[0] else ())]
        arguments += map(str, terms[1].arguments if heads[1] else ())
        lines.append(f"(relation {witness.relation} (Value {' '.join(sorts)}))")
        actions.append(f"({witness.relation} {old} {' '.join(arguments)})")
    options = f":ruleset {ruleset} :name {literal(rule.name)}"
    lines.append(f"(rule ({' '.join(query)}) ({' '.join(actions)}) {options})")
    return "\n".join(lines), tuple(witnesses)
