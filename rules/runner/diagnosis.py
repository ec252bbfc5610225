"""Have egglog check a rule set's types, and give its complaint a place in the rule file."""

import re
from collections.abc import Iterator
from functools import lru_cache

from egglog.bindings import EggSmolError

from egg_triton.ir.errors import InputError
from egg_triton.rules.language.admission import scoped
from egg_triton.rules.language.rulesets import RuleSet, with_imports
from egg_triton.rules.language.sexpr import Expr, as_written, call
from egg_triton.rules.runner.database import Database
from egg_triton.rules.runner.program import assemble

_FILE = "form"
_SPAN = re.compile(rf"In (\d+):\d+-\d+ of {_FILE}:")
_ADVICE = {
    r"All alternative definitions": "no meaning of this call takes arguments of these sorts",
    r"to have type f64, but get type i64": "expected an f64, which has a point, as in 2.0",
    r"to have type (\w+), but get type (\w+)": r"this is of sort \2, where \1 is expected",
    r"is ungrounded": "a variable here is only computed with; a term or a relation must give its value",
    r"Value lookup of non-constructor": "an action cannot look this up; name it in a condition, with (= ...)",
    r"Function already bound (\S+)|Shadowing is not allowed, but found (\S+)": r"\1\2 is already declared",
    r"Unbound (?:function|symbol) (\S+)": r"\1 is not declared before this",
}


@lru_cache(maxsize=64)
def admit(text: str, source: str, beside: tuple[RuleSet, ...] = ()) -> RuleSet:
    """A user's rule file, with its names and its types checked. Raises InputError at the first mistake."""
    check_types(*with_imports([admitted := scoped(text, source, beside)]))
    return admitted


def check_types(*rule_sets: RuleSet) -> None:
    database = Database()
    database.run(assemble(rule_sets).shared)
    forms = [(rule_set, form) for rule_set in rule_sets for form in rule_set.declarations]
    for rule_set in rule_sets:
        for rule in rule_set.rules:
            lists = (Expr(items=part, at=rule.at) for part in (rule.query, rule.actions))
            naming = Expr(":name"), Expr(f'"{len(forms)}"')
            forms.append((rule_set, call("rule", *lists, *naming, at=rule.at)))
    for rule_set, form in forms:
        # With a token on each line, the line that egglog names says which token it means.
        tokens, offsets = zip(*_tokens(form), strict=True)
        try:
            database.run("\n".join(tokens), _FILE)
        except EggSmolError as error:
            span = _SPAN.search(str(error))
            at = offsets[int(span[1]) - 1] if span else form.at
            raise InputError(f"{rule_set.place(at)}: {complaint(error)}") from None


def _tokens(expr: Expr) -> Iterator[tuple[str, int]]:
    if expr.atom:
        yield str(expr), expr.at
        return
    yield "(", expr.at
    for item in expr.items:
        yield from _tokens(item)
    yield ")", expr.at


def complaint(error: EggSmolError) -> str:
    """egglog's message on one line, and in the rule file's words where we know them."""
    text = as_written(str(error))
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, text):
            return found.expand(advice)
    return text.strip().rpartition("\n")[2].strip()
