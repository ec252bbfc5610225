"""Admit a user's rule file: every name in it is known, and those that it declares are its own.

egglog can read and write files and run Python, so a file may call only what is listed here or in the schema.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.ops import TERM_OPS, Kind
from egg_triton.rules.language import vocabulary
from egg_triton.rules.language.rulesets import (
    RULE_FORMS,
    Rule,
    RuleSet,
    builtin,
    importable_names,
    read_rule_set,
    with_imports,
)
from egg_triton.rules.language.sexpr import Expr, as_written, scope_of

SORTS = ["Value", "Dims", "String", "i64", "f64"]
PRIMITIVES = (
    "=", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "min", "max", "abs",
    "log2", "to-f64", "to-i64", "to-string", "vec-of", "vec-empty", "vec-range", "vec-length", "vec-get",
    "vec-set", "vec-push", "vec-pop", "vec-remove", "vec-append", "vec-contains",
)  # fmt: skip
_DECLARATIONS = {
    "relation": "(relation name (Sort ...))",
    "constructor": "(constructor Name (Sort ...) Value)",
    "function": "(function name (Sort ...) Sort :merge (max old new)), or with :no-merge",
    "primitive": "(primitive name (Sort ...) Sort body)",
    "let": "(let $name value)",
}
_ACTIONS = ("let", "union", "set", "subsume")
_COMMANDS = re.compile(
    r"include|input|output|push|pop|run(-.*)?|check|fail|(multi-)?extract|prove.*|print-.*|py-.*"
    r"|panic|delete|subsume"
)
_ELEMENTS = [
    "i1", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64",
    "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ",
]  # fmt: skip


def scoped(text: str, source: str, beside: Collection[RuleSet] = ()) -> RuleSet:
    """The file with its own names made private. Raises InputError at the first mistake.

    It imports from the files `beside` it, or else from the built-in ones. Its `@needs` is not taken on
    trust: what its rules can match is worked out from the rules.
    """
    written = read_rule_set(text, source)
    imports = tuple(_imported(written, name, beside) for name in written.header.imports)
    linked = replace(written, imports=imports, scope=scope_of(source))
    scope = _Scope(linked)
    declarations = tuple(map(scope.declaration, written.declarations))
    return replace(linked, declarations=declarations, rules=tuple(map(scope.rule, written.rules)))


def _imported(importer: RuleSet, name: str, beside: Collection[RuleSet]) -> RuleSet:
    own = {each.name: each for each in beside}
    if name not in own and name not in importable_names():
        problem = unknown_name("rule file", name, [*own, *importable_names()])
        raise InputError(f"{importer.place(importer.header.offsets['imports', name])}: {problem}")
    return own.get(name) or builtin(name)


def _declared(forms: Collection[Expr]) -> dict[str, list[str] | None]:
    """Each name's argument sorts, or None for a global."""
    return {
        form.items[1].atom: None if form.head == "let" else [sort.atom for sort in form.items[2].items]
        for form in forms
        if form.head in _DECLARATIONS and len(form.items) > 2
    }


@cache
def _vocabulary() -> dict[str, list[str] | None]:
    shared = _declared([*builtin("schema").declarations, *builtin("prelude").declarations])
    return shared | {term: vocabulary.signature(op) for term, op in TERM_OPS.items()}


class _Scope:
    """A file's own names get a suffix, so that no other file's, nor a later schema's, can clash."""

    def __init__(self, rule_set: RuleSet) -> None:
        self.rule_set = rule_set
        self.own = _declared(rule_set.declarations)
        known = dict(_vocabulary())
        self.names: dict[str, str] = {}
        """What the database calls each name that the file declares or imports."""
        for imported in with_imports(rule_set.imports):
            declared = {as_written(name): sorts for name, sorts in _declared(imported.declarations).items()}
            for name in set(imported.header.exports).difference(self.own):
                if name in self.names:
                    at = rule_set.header.offsets["imports", rule_set.header.imports[-1]]
                    raise self.refuse(Expr(at=at), f"two of the imported files export {name!r}")
                known[name], self.names[name] = declared[name], imported.exported(name)
        known |= self.own
        self.names |= {name: name + rule_set.scope for name in self.own}
        self.calls = {name: sorts for name, sorts in known.items() if sorts is not None}
        self.globals = [name for name, sorts in known.items() if sorts is None]

    def refuse(self, part: Expr, problem: str) -> InputError:
        return InputError(f"{self.rule_set.place(part.at)}: {problem}")

    def private(self, name: Expr) -> Expr:
        return replace(name, atom=name.atom + self.rule_set.scope)

    def resolved(self, name: Expr) -> Expr:
        return replace(name, atom=self.names.get(name.atom, name.atom))

    def declaration(self, form: Expr) -> Expr:
        if form.head not in _DECLARATIONS:
            if form.head not in self.names:
                self.refuse_call(form, "form", [*RULE_FORMS, *_DECLARATIONS, *self.names])
            return self.expression(form, ())
        keyword, *parts = form.items
        name, inputs, output, *rest = (*parts, *[Expr(at=form.at)] * (3 - len(parts)))
        is_shaped = {
            "let": len(parts) == 2 and name.atom.startswith("$"),
            "relation": len(parts) == 2,
            "constructor": len(parts) == 3 and output.atom == "Value",
            "primitive": len(parts) == 4,
            "function": (len(rest), *(x.atom for x in rest[:1])) in ((1, ":no-merge"), (2, ":merge")),
        }[form.head]
        is_global = form.head == "let"
        if not is_shaped or not name.is_name or (not is_global and (inputs.atom or name.atom[0] in "$:")):
            raise self.refuse(form, f"expected {_DECLARATIONS[form.head]}")
        if name.atom in (*PRIMITIVES, *_ACTIONS, *_DECLARATIONS):
            raise self.refuse(name, f"{name.atom!r} is a word of the language; choose another name")
        if is_global:
            return replace(form, items=(keyword, self.private(name), self.expression(inputs, ())))
        for sort in (*inputs.items, *parts[2:3]):
            if sort.atom not in SORTS:
                raise self.refuse(sort, unknown_name("sort", sort.atom or "(...)", SORTS))
        if rest and not (form.head == "function" and len(rest) == 1):
            given = ["old", "new"] if len(rest) == 2 else [f"_{at}" for at in range(len(inputs.items))]
            rest[-1] = self.expression(rest[-1], given, private=False)
        return replace(form, items=(keyword, self.private(name), *parts[1:3], *rest))

    def rule(self, rule: Rule) -> Rule:
        bound = [name for fact in rule.query for name in fact.variables() if not name.startswith("$")]
        for part in (*rule.query, *rule.actions):
            if part.atom:
                raise self.refuse(part, "each condition and each action stands in parentheses")
        query = tuple(self.expression(fact, bound) for fact in rule.query)
        actions = []
        for action in rule.actions:
            if action.head not in _ACTIONS:
                actions.append(self.expression(action, bound))
                continue
            if action.head == "subsume":
                actions.append(self.subsumption(rule, action, bound))
                continue
            if len(action.arguments) != 2 or (action.head == "let" and not action.items[1].is_name):
                raise self.refuse(action, "expected (let name value), (union a b) or (set (f ...) value)")
            keyword, first, second = action.items
            value = self.expression(second, bound)
            bound += [first.atom] if action.head == "let" and first.atom[0] != "$" else []
            actions.append(replace(action, items=(keyword, self.expression(first, bound), value)))
        return replace(rule, query=query, actions=tuple(actions))

    def subsumption(self, rule: Rule, action: Expr, bound: Collection[str]) -> Expr:
        """Only a term that the rule matches, and gives another way to compute."""
        matched = {str(part) for fact in rule.query for part in fact.walk() if part.head in self.calls}
        term = action.arguments[0] if len(action.arguments) == 1 else action
        is_term = term.head in TERM_OPS or any(
            form.head == "constructor" and form.items[1].atom == term.head
            for form in self.rule_set.declarations
        )
        if not (rule.rewrites and is_term and str(term) in matched):
            raise self.refuse(
                action, "expected (subsume term), for a term of the conditions of a rule with a union"
            )
        return replace(action, items=(action.items[0], self.expression(term, bound)))

    def expression(self, expr: Expr, bound: Collection[str], *, private: bool = True) -> Expr:
        if expr.is_name:
            return self.variable(expr, bound, private=private)
        if expr.atom:
            return expr
        if expr.head not in self.calls and expr.head not in PRIMITIVES:
            self.refuse_call(expr, "name", [*self.calls, *PRIMITIVES, *_ACTIONS])
        self.check_arguments(expr)
        head = self.resolved(expr.items[0])
        arguments = (self.expression(argument, bound, private=private) for argument in expr.arguments)
        return replace(expr, items=(head, *arguments))

    def variable(self, name: Expr, bound: Collection[str], *, private: bool) -> Expr:
        if name.atom in self.globals:
            return self.resolved(name)
        if name.atom in self.own or name.atom in TERM_OPS:
            raise self.refuse(name, f"{name.atom!r} cannot be a variable; call it, as in ({name.atom} ...)")
        if name.atom[0].isdigit() or name.atom[0] == ":":
            raise self.refuse(name, f"{name.atom!r} is neither a number nor a variable")
        if name.atom not in bound:
            visible = [each for each in dict.fromkeys([*bound, *self.globals]) if each[0] != "%"]
            raise self.refuse(name, unknown_name("variable", name.atom, visible))
        return self.private(name) if private else name

    def refuse_call(self, call: Expr, kind: str, known: list[str]) -> None:
        if not call.head:
            raise self.refuse(call, "expected a name after '('")
        if _COMMANDS.fullmatch(call.head):
            raise self.refuse(call, f"a rule file only declares and rewrites, so it cannot {call.head!r}")
        if call.head in known:
            raise self.refuse(call, f"{call.head!r} is an action, and cannot stand here")
        problem = unknown_name(kind, call.head, known)
        for other in (*self.rule_set.imports, *map(builtin, importable_names())):
            if call.head in other.header.exports:
                problem = f"{call.head!r} comes from {other.source}; add the line ;; @imports {other.name}"
            elif other in self.rule_set.imports and call.head + other.scope in _declared(other.declarations):
                problem = f"{other.source} keeps {call.head!r} to itself; name it there in ;; @exports"
        if re.fullmatch(r"(tt|scf|ttg|ttng)\.\w+", call.head):
            problem += f' (only pure ops are terms; ask of any other (defined-by v "{call.head}"))'
        raise self.refuse(call.items[0], problem)

    def check_arguments(self, call: Expr) -> None:
        op = None if call.head in self.names else TERM_OPS.get(call.head)
        if (sorts := self.calls.get(call.head)) is not None and len(sorts) != len(call.arguments):
            shape = vocabulary.pattern(op) if op else f"({' '.join([call.head, *sorts])})"
            raise self.refuse(call, f"expected {shape}, but this has {len(call.arguments)} arguments")
        if call.head in ("=", "!=") and any(side.head == "element-of" for side in call.arguments):
            for side in call.arguments:
                self.check_element(side)
        for field, given in zip(op.fields, call.arguments[len(op.operands) :], strict=True) if op else ():
            if field.kind == Kind.RESULT_ELEMENT:
                self.check_element(given)
            names = list(TERM_OPS if field.kind == Kind.COMBINER else dict(field.choices))
            if names and given.string is not None and given.string not in names:
                raise self.refuse(given, unknown_name(field.name, given.string, names))

    def check_element(self, given: Expr) -> None:
        if given.string is not None and given.string not in _ELEMENTS and "!tt.ptr<" not in given.string:
            raise self.refuse(given, unknown_name("element type", given.string, _ELEMENTS))
