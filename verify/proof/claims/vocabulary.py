"""All that a rule file can name: its declarations and its imports', what each means, and who derives it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import CARRIED, FINAL
from egg_triton.rules.language import vocabulary
from egg_triton.rules.language.admission import PRIMITIVES
from egg_triton.rules.language.rulesets import DECLARING, Rule, RuleSet, builtin, read_rule_set, with_imports
from egg_triton.rules.language.sexpr import Expr, as_written, call, read_forms

LOGIC = ("and", "or", "not", "implies", "if", "surely", "where", "power-of-two")
OF_TYPES = ("shape-of", "element-of", "width", "is-integer", "is-float", "is-pointer")
OF_ELEMENTS = (
    "signed",
    "unsigned",
    "number",
    "index",
    "at",
    "tabulate",
    "converted",
    "subnormals-kept",
    "trip",
    "on-trip",
)
_ARITIES = {
    "not": 1, "surely": 1, "implies": 2, "where": 2, "if": 3,
    "power-of-two": 1, "index": 1, "at": 3, "trip": 1, "on-trip": 3,
    "tabulate": 2, "converted": 2,
    **dict.fromkeys(("=", "!=", "<", "<=", ">", ">=", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"), 2),
    **dict.fromkeys((*OF_TYPES, "signed", "unsigned", "number", "subnormals-kept"), 1),
}  # fmt: skip
LOOPS = dict.fromkeys((CARRIED, FINAL, "trip", "on-trip"), 0)
AXES = {"index": 0, **dict.fromkeys(("at", "vec-get", "vec-set", "vec-remove", "with-axis"), 1)}
_MEANS = re.compile(r"^;+[ \t]*@means\b", re.MULTILINE)
_COMMENT = re.compile(r"\n?[ \t]*;+([^\n]*)")


@dataclass(frozen=True)
class Meaning:
    parameters: tuple[Expr, ...]
    """Names, or literals that the arguments must equal. A function's result is the last."""
    body: Expr


def substituted(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    return expr.mapped(lambda part: values.get(part.atom, part))


def stated(action: Expr) -> Expr:
    """An action as a fact: `(set (f x) n)` is `(f x n)`."""
    if action.head != "set":
        return action
    return replace(action.items[1], items=(*action.items[1].items, action.items[2]))


class Vocabulary:
    def __init__(self, rule_set: RuleSet) -> None:
        given = Path(__file__).with_name("meanings.egg")
        shared = [builtin("schema"), builtin("prelude"), read_rule_set(given.read_text("utf-8"), given.name)]
        self.files = with_imports([rule_set])
        forms = [form for each in (*shared, *self.files) for form in each.declarations]
        self.declared = {form.items[1].atom: form for form in forms if form.head in DECLARING}
        self.in_schema = {
            form.items[1].atom for each in shared for form in each.declarations if form.arguments
        }
        self.rows: dict[str, list[Expr]] = defaultdict(list)
        for form in forms:
            if form.head in self.declared:
                self.rows[form.head].append(form)
        self.derivations: dict[str, list[tuple[Rule, Expr]]] = defaultdict(list)
        for rule in (rule for each in (shared[1], *self.files) for rule in each.rules):
            for fact in map(stated, rule.actions):
                if self.is_fact(fact.head):
                    self.derivations[fact.head].append((rule, fact))
        self.meanings: dict[str, list[Meaning]] = {}
        for each in (*reversed(shared), *self.files):
            own: dict[str, list[Meaning]] = defaultdict(list)
            for name, meaning in self._meanings_in(each):
                own[name].append(meaning)
            # A file may add to the meanings of an imported step, for other literal arguments.
            self.meanings |= {
                x: [*own[x], *self.meanings.get(x, ())] if self.is_term(x) else own[x] for x in own
            }
        self.lowerings = self._lowerings()
        self.meanings |= {name: [x] for name, x in self.lowerings.items() if name not in self.meanings}

    def assuming(self, meanings: Mapping[str, Meaning]) -> "Vocabulary":
        other = copy(self)
        other.meanings = self.meanings | {name: [meaning] for name, meaning in meanings.items()}
        return other

    def kind(self, name: str) -> str:
        return self.declared[name].head if name in self.declared else ""

    def is_fact(self, name: str) -> bool:
        return self.kind(name) in ("relation", "function") and name not in OF_TYPES

    def is_term(self, name: str) -> bool:
        return name in TERM_OPS or self.kind(name) == "constructor"

    def sorts(self, name: str) -> list[str]:
        """Of a term's arguments, or of a fact's with its result."""
        if name in TERM_OPS:
            return vocabulary.signature(TERM_OPS[name])
        keyword, _, inputs, *rest = self.declared[name].items
        return [sort.atom for sort in (*inputs.items, *(rest[:1] if keyword.atom == "function" else ()))]

    def arguments_at(
        self, places: Mapping[str, int], expr: Expr, seen: tuple[str, ...] = ()
    ) -> Iterator[str]:
        """The variables that some calls take in these places, be it only through a meaning."""
        for part in expr.walk():
            found = {places[part.head]} if part.head in places else set()
            for meaning in () if part.head in seen else self.meanings.get(part.head, ()):
                inner = {*self.arguments_at(places, meaning.body, (*seen, part.head))}
                found |= {at for at, name in enumerate(meaning.parameters) if name.atom in inner}
            yield from (x.atom for at, x in enumerate(part.arguments) if at in found and x.is_name)

    def is_users(self, name: str) -> bool:
        forms = (form for each in self.files if not each.is_builtin for form in each.declarations)
        return any(form is self.declared.get(name) for form in forms)

    def says_nothing(self, fact: str) -> bool:
        """Whether a fact is only a hint, or is given by the input and has no meaning."""
        if fact in self.meanings:
            return all(meaning.body.atom == "true" for meaning in self.meanings[fact])
        return not (self.derivations.get(fact) or self.rows.get(fact))

    def lowered(self) -> "Vocabulary":
        """With a lowering in place of each step that may give several results, so that a term can be run."""
        loose = (
            x for x, meanings in self.meanings.items() if len(meanings[0].parameters) > len(self.sorts(x))
        )
        return self.assuming({name: self.lowerings[name] for name in loose if name in self.lowerings})

    def _lowerings(self) -> dict[str, Meaning]:
        """For each step, its first lowering that asks nothing of values. `@reference` comes first."""
        found: dict[str, Meaning] = {}
        rules = [
            x for each in self.files for x in each.rules if x.query and x.rewrites and x.exactness == "exact"
        ]
        for rule in sorted(rules, key=lambda rule: "reference" not in rule.tags):
            (matched, *conditions), (*built, union) = rule.query, rule.actions
            step = matched.items[-1]
            is_step = self.kind(step.head) == "constructor" and step.head not in self.in_schema
            is_plain = all(x.is_name for x in step.arguments) and not any(
                True for x in conditions for _ in x.variables()
            )
            unites = union.head == "union" and union.items[1].atom == matched.items[1].atom
            if is_step and is_plain and unites and all(x.head == "let" for x in built):
                body = union.items[2]
                for action in reversed(built):
                    body = substituted(body, {action.items[1].atom: action.items[2]})
                if {x for x in body.variables() if x[0] != "$"} <= {x.atom for x in step.arguments}:
                    found.setdefault(step.head, Meaning(step.arguments, body))
        return found

    def _meanings_in(self, rule_set: RuleSet) -> Iterator[tuple[str, Meaning]]:
        names = {name: name for name in self.in_schema}
        for imported in rule_set.imports:
            for each in with_imports([imported]):
                names |= {name: each.exported(name) for name in each.header.exports}
        own = (form.items[1].atom for form in rule_set.declarations if form.head in DECLARING)
        names |= {as_written(name): name for name in own}
        for found in _MEANS.finditer(rule_set.text, 0, rule_set.end):
            reader = _Reader(self, rule_set, names)
            name, meaning = reader.meaning(*reader.parts(found.start(), found.end()))
            if rule_set in self.files and self.is_fact(name) and name in self.meanings:
                raise reader.refuse(found.start(), f"{as_written(name)} has a meaning where it is declared")
            yield name, meaning


@dataclass
class _Reader:
    known: Vocabulary
    rule_set: RuleSet
    names: Mapping[str, str]

    def refuse(self, at: int, problem: str) -> InputError:
        return InputError(f"{self.rule_set.place(at)}: {problem}")

    def parts(self, start: int, after_tag: int) -> tuple[Expr, ...]:
        """The head and the formula, from as many comment lines as they take."""
        text = self.rule_set.text
        source, at = re.sub(r"[^\n]", " ", text[: after_tag - 1]) + "(", start
        while line := _COMMENT.match(text, at):
            begin, at = max(line.start(1), after_tag), line.end()
            source += re.sub(r"[^\n]", " ", text[len(source) : begin]) + text[begin:at].partition(";")[0]
            if source.count("(") - 1 <= source.count(")"):
                parts = read_forms(f"{source})", self.rule_set.source)[0][0].items
                if len(parts) == 2 and parts[0].head:
                    return parts
                if len(parts) > 1:
                    break
        raise self.refuse(start, "expected ;; @means (name argument ...) formula")

    def meaning(self, head: Expr, body: Expr) -> tuple[str, Meaning]:
        name = self.names.get(head.head, "")
        if not (self.known.is_fact(name) or self.known.kind(name) == "constructor"):
            raise self.refuse(head.at, unknown_name("fact or constructor", head.head, [*self.names]))
        count = len(self.known.sorts(name))
        if len(head.arguments) not in (count, count + self.known.is_term(name)) or any(
            x.items for x in head.arguments
        ):
            result = ", the last of them its result" * (self.known.kind(name) == "function")
            raise self.refuse(head.at, f"expected {count} names or literals after {head.head}{result}")
        return name, Meaning(
            head.arguments, self.resolved(body, {x.atom: x for x in head.arguments if x.is_name})
        )

    def resolved(self, expr: Expr, bound: dict[str, Expr]) -> Expr:
        """With the file's own names, and with no `let`."""
        if expr.is_name:
            if expr.atom not in bound and self.known.kind(self.names.get(expr.atom, "")) != "let":
                raise self.refuse(expr.at, unknown_name("variable", expr.atom, [*bound]))
            return bound.get(expr.atom) or Expr(self.names[expr.atom], at=expr.at)
        if expr.atom:
            return expr
        if expr.head == "let":
            if len(expr.items) != 3 or not all(x.head and len(x.items) == 2 for x in expr.items[1].items):
                raise self.refuse(expr.at, "expected (let ((name value) ...) formula)")
            for binding in expr.items[1].items:
                bound = bound | {binding.head: self.resolved(binding.items[1], bound)}
            return self.resolved(expr.items[2], bound)
        name, words = self.names.get(expr.head, expr.head), [*LOGIC, *OF_TYPES, *OF_ELEMENTS, *PRIMITIVES]
        if name not in self.known.declared and name not in TERM_OPS and name not in words:
            raise self.refuse(expr.at, unknown_name("name", expr.head, [*self.names, *TERM_OPS, *words]))
        takes = (
            len(self.known.sorts(name))
            if name in TERM_OPS or self.known.kind(name) not in ("", "let")
            else None
        )
        if (takes := _ARITIES.get(name, takes)) not in (None, len(expr.arguments)):
            raise self.refuse(
                expr.at, f"{expr.head} takes {takes} arguments here, but this has {len(expr.arguments)}"
            )
        return call(name, *(self.resolved(each, bound) for each in expr.arguments), at=expr.at)
