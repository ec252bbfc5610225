"""Rule files: their declarations, their rules, and what their comments say about each."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path

from egg_triton.ir.errors import InputError
from egg_triton.rules.sexpr import Expr, call, place, read_forms

FORMAT_VERSION = 1
FOLDER = Path(__file__).parent
USE_ANALYSIS = "use-analysis"
"""A stage of its own, on the extracted program; it takes no part in saturation."""
_NOT_REWRITES = ("schema", "prelude", USE_ANALYSIS)

_VERSION = re.compile(r"^;+ *egg-triton rules (\d+)", re.MULTILINE)
_NEEDS = re.compile(r"^;+ *@needs (.*)", re.MULTILINE)
_RULE_FORMS = ("rule", "rewrite", "birewrite")
_REFUSED_FORMS = re.compile(
    r"include|input|output|push|pop|run|run-schedule|check|fail|extract|multi-extract|prove.*|print-.*|keep-best"
)


@dataclass(frozen=True)
class Rule:
    name: str
    query: tuple[Expr, ...]
    actions: tuple[Expr, ...]
    at: int
    meaning: str = ""
    """The first line of its comment."""
    tags: frozenset[str] = frozenset()
    """`reference`: part of the C++ pass's form. `inexact`: may round differently. `approximate`: looser."""

    @property
    def rewrites(self) -> bool:
        """Whether it unites terms, as opposed to only deriving facts."""
        return any(action.head == "union" for action in self.actions)


@dataclass(frozen=True, eq=False)
class RuleSet:
    name: str
    source: str
    text: str
    declarations: tuple[Expr, ...]
    rules: tuple[Rule, ...]
    needs: tuple[str, ...]
    """If any are given, no rule can match IR whose text has none of them."""

    def may_match(self, ir_text: str) -> bool:
        return not self.needs or any(word in ir_text for word in self.needs)

    def place(self, at: int) -> str:
        return place(self.source, self.text, at)


def builtin_names() -> list[str]:
    """The rewriting rule sets: one for each file in this folder."""
    return sorted(path.stem for path in FOLDER.glob("*.egg") if path.stem not in _NOT_REWRITES)


@lru_cache
def builtin(name: str) -> RuleSet:
    return read_rule_set((FOLDER / f"{name}.egg").read_text(encoding="utf-8"), f"{name}.egg")


@lru_cache(maxsize=64)
def read_rule_set(text: str, source: str) -> RuleSet:
    """Read a rule file, which is named for its file. One with no version line is version 1."""
    if (version := _VERSION.search(text)) and version.group(1) != str(FORMAT_VERSION):
        raise InputError(
            f"{place(source, text, version.start(1))}: rule format {version.group(1)} is unknown; "
            f"this egg-triton reads format {FORMAT_VERSION}, so upgrade it"
        )
    name = Path(source).stem
    declarations: list[Expr] = []
    rules: list[Rule] = []
    for form, comment in read_forms(text, source):
        where = place(source, text, form.at)
        if _REFUSED_FORMS.fullmatch(form.head):
            raise InputError(f"{where}: a rule file only declares and rewrites, so it cannot '{form.head}'")
        if form.head in _RULE_FORMS:
            rules += _read_rules(form, comment, f"{name}:{where.rsplit(':', 2)[1]}", where)
        elif form.head != "ruleset":
            declarations.append(form)
    needs = tuple(word for line in _NEEDS.findall(text) for word in line.split())
    return RuleSet(name, source, text, tuple(declarations), tuple(rules), needs)


def _read_rules(form: Expr, comment: list[str], default_name: str, where: str) -> list[Rule]:
    if len(form.items) < 3 or (form.head == "rule" and (form.items[1].atom or form.items[2].atom)):
        shape = "(rule (conditions...) (actions...))" if form.head == "rule" else f"({form.head} from to)"
        raise InputError(f"{where}: expected {shape}")
    _, left, right, *rest = _wildcards_named(form, count()).items
    options = {key.atom: value for key, value in zip(rest[::2], rest[1::2], strict=False)}
    if len(rest) % 2 or not options.keys() <= {":name", ":when", ":ruleset"}:
        raise InputError(f"{where}: a rule's options are :name, :when and :ruleset, each with a value")
    name = options[":name"].atom.strip('"') if ":name" in options else default_name
    when = options[":when"].items if ":when" in options else ()
    meaning = next((line for line in comment if not line.startswith("@")), "")
    tags = frozenset(
        tag for line in comment if line.startswith("@") for tag in re.findall(r"@([\w-]+)", line)
    )
    if form.head == "rule":
        return [Rule(name, left.items + when, right.items, form.at, meaning, tags)]
    matched = Expr("%matched", at=form.at)
    directions = [(name, left, right), (f"{name}-reversed", right, left)][: 1 + (form.head == "birewrite")]
    return [
        Rule(named, (call("=", matched, old, at=old.at), *when), (call("union", matched, new, at=new.at),),
             form.at, meaning, tags)
        for named, old, new in directions
    ]  # fmt: skip


def _wildcards_named(expr: Expr, numbers: "count[int]") -> Expr:
    """Provenance repeats a pattern in an action, where `_` cannot stand."""
    if expr.atom:
        return Expr(f"%any{next(numbers)}", at=expr.at) if expr.atom == "_" else expr
    return Expr(items=tuple(_wildcards_named(item, numbers) for item in expr.items), at=expr.at)
