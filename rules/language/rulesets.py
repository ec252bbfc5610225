"""Rule files: their declarations, their rules, and what their comments say about each."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.terms import APPROX
from egg_triton.rules.language.sexpr import Expr, call, place, read_forms
from egg_triton.rules.language.shorthand import spelled_out

FORMAT_VERSION = 1
FOLDER = Path(__file__).parent.parent
USE_ANALYSIS = "use-analysis"
"""A stage of its own, on the extracted program; it takes no part in saturation."""

_VERSION = re.compile(r"^;+ *egg-triton rules (\S+)", re.MULTILINE)
_NEEDS = re.compile(r"^;+ *@needs (.*)", re.MULTILINE)
_EXAMPLES = re.compile(r"^[ \t]*// -----[ \t]*$", re.MULTILINE)
RULE_FORMS = ("rule", "rewrite", "birewrite")
_OPTIONS = [":name", ":when", ":ruleset"]
_TAGS = ["reference", "inexact", "approximate", "refines", "needs"]


@dataclass(frozen=True)
class Rule:
    name: str
    query: tuple[Expr, ...]
    actions: tuple[Expr, ...]
    at: int
    meaning: str = ""
    """The first line of its comment."""
    tags: frozenset[str] = frozenset()
    """`reference`: part of the C++ pass's form. `inexact`: may round differently. `approximate`: looser.
    `refines`: the second term of each union may stand for the first, but not the reverse."""

    @cached_property
    def rewrites(self) -> bool:
        """Whether it unites terms, as opposed to only deriving facts."""
        return any(action.head == "union" for action in self.actions)

    @property
    def exactness(self) -> str:
        if any(part.head == APPROX for action in self.actions for part in action.walk()):
            return "approximate"
        return "inexact" if "inexact" in self.tags else "exact"


@dataclass(frozen=True, eq=False)
class RuleSet:
    name: str
    source: str
    text: str
    declarations: tuple[Expr, ...]
    rules: tuple[Rule, ...]
    needs: tuple[str, ...]
    """If any are given, no rule can match IR whose text has none of them."""
    end: int
    """Where in `text` the rules end, and the examples begin."""

    def may_match(self, ir_text: str) -> bool:
        return not self.needs or any(word in ir_text for word in self.needs)

    def place(self, at: int) -> str:
        return place(self.source, self.text, at)


def builtin_names() -> list[str]:
    """The rewriting rule sets: one for each file in `rewrites/`."""
    return sorted(path.stem for path in FOLDER.glob("rewrites/*.egg"))


def builtin_path(name: str) -> Path:
    return next(FOLDER.rglob(f"{name}.egg"))


def _schema_paths() -> list[Path]:
    """`core.egg` comes first, since it declares the sorts."""
    return sorted(FOLDER.glob("schema/*.egg"), key=lambda path: (path.stem != "core", path.stem))


@lru_cache
def builtin(name: str) -> RuleSet:
    paths = _schema_paths() if name == "schema" else [builtin_path(name)]
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    # The prelude gives the shorthand its meaning, so it cannot be written in it.
    return read_rule_set(text, f"{name}.egg", shorthand=name != "prelude")


@lru_cache(maxsize=64)
def read_rule_set(text: str, source: str, *, shorthand: bool = True) -> RuleSet:
    """Read a rule file, which is named for its file. One with no version line is version 1.

    Nothing is checked here but its shape, so a user's file goes through `diagnosis.admit` instead.
    """
    end = examples.start() if (examples := _EXAMPLES.search(text)) else len(text)
    if (version := _VERSION.search(text, 0, end)) and version.group(1) != str(FORMAT_VERSION):
        raise InputError(
            f"{place(source, text, version.start(1))}: rule format {version.group(1)} is unknown; "
            f"this egg-triton reads format {FORMAT_VERSION}, so upgrade it"
        )
    declarations: list[Expr] = []
    rules: list[Rule] = []
    for form, comment in read_forms(text[:end], source):
        if form.head in RULE_FORMS:
            rules += _read_rules(form, comment, source, text)
        elif form.head != "ruleset":
            declarations.append(form)
    rules = list(map(_spelled_out, rules)) if shorthand else rules
    needs = tuple(word for line in _NEEDS.findall(text, 0, end) for word in line.split())
    return RuleSet(Path(source).stem, source, text, tuple(declarations), tuple(rules), needs, end)


def _spelled_out(rule: Rule) -> Rule:
    query, actions = spelled_out(rule.query, rule.actions)
    return replace(rule, query=query, actions=actions)


def _read_rules(form: Expr, comment: list[str], source: str, text: str) -> list[Rule]:
    def refuse(part: Expr, problem: str) -> InputError:
        return InputError(f"{place(source, text, part.at)}: {problem}")

    if len(form.items) < 3 or (form.head == "rule" and any(x.atom or x.head for x in form.items[1:3])):
        shape = "(rule ((condition) ...) ((action) ...))" if form.head == "rule" else f"({form.head} from to)"
        raise refuse(form, f"expected {shape}")
    _, left, right, *rest = form.items
    for key in rest[::2]:
        if key.atom not in _OPTIONS:
            raise refuse(key, unknown_name("option", key.atom or "(...)", _OPTIONS))
    if len(rest) % 2:
        raise refuse(rest[-1], f"{rest[-1].atom} needs a value")
    options = {key.atom: value for key, value in zip(rest[::2], rest[1::2], strict=True)}
    name = f"{Path(source).stem}:{text.count('\n', 0, form.at) + 1}"
    if given := options.get(":name"):
        name = given.string or ""
        if not name.strip() or not name.isprintable() or "," in name:
            raise refuse(given, 'a name is a string with no comma, as in :name "add-zero"')
    when = options.get(":when", Expr())
    if when.atom or when.head:
        raise refuse(when, "expected a list of conditions, as in :when ((> n 0))")

    remarks = [line for line in comment if not _VERSION.match(f";{line}")]
    meaning = next((line for line in remarks if not line.startswith("@")), "")
    tags = frozenset(tag for line in remarks if line.startswith("@") for tag in re.findall(r"@(\w+)", line))
    for tag in sorted(tags.difference(_TAGS)):
        if get_close_matches(tag, _TAGS):
            raise refuse(Expr(at=text.rfind(f"@{tag}", 0, form.at)), unknown_name("tag", tag, _TAGS))

    if form.head == "rule":
        parts = [(name, left.items, right.items)]
    else:
        whole = Expr("%matched", at=form.at)
        ways = [(name, left, right), (f"{name}-reversed", right, left)][: 1 + (form.head == "birewrite")]
        parts = [
            (named, (call("=", whole, old, at=old.at),), (call("union", whole, new, at=new.at),))
            for named, old, new in ways
        ]
    rules = [Rule(n, query + when.items, does, form.at, meaning, tags) for n, query, does in parts]
    if "approximate" in tags and rules[0].exactness != "approximate":
        raise refuse(form, "an @approximate rule must unite with (Approx value error low high)")
    return rules
