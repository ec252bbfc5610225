"""Rule files: their declarations, their rules, and what their comments say about each."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.terms import APPROX, START
from egg_triton.rules.language.families import members
from egg_triton.rules.language.header import ACCUMULATORS, KEYWORDS, OPERANDS, TTIR, Header, read_header
from egg_triton.rules.language.sexpr import Expr, call, place, read_forms, scope_of
from egg_triton.rules.language.shorthand import Exprs, spelled_out

FORMAT_VERSION = 1
FOLDER = Path(__file__).parent.parent
USE_ANALYSIS = "use-analysis"
"""A stage of its own, on the extracted program; it takes no part in saturation."""

_VERSION = re.compile(r"^;+ *egg-triton rules (\S+)", re.MULTILINE)
_EXAMPLES = re.compile(r"^[ \t]*// -----[ \t]*$", re.MULTILINE)
RULE_FORMS = ("rule", "rewrite", "birewrite")
DECLARING = ("relation", "constructor", "function", "primitive", "let")
_OPTIONS = [":name", ":when", ":for", ":ruleset"]
FAST_MATH = "fast-math"
NARROW_ACCESS, SLOW_DIVISION, PADDING = CLIFF_FACTS = ("narrow-access", "slow-division", "padding")
_TAGS = ["reference", "inexact", "approximate", "refines", FAST_MATH, "tuning", "shares"]
_ONLY_IN_TTGIR = (
    START, "has-layout", "stage", "fastest-axis", "dot-operand", "mfma-operand", "warp-group-dot",
    "tensor-memory-mma", "in-loop",
)  # fmt: skip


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
    `refines`: the second term of each union may stand for the first, but not the reverse.
    `fast-math`: true of real numbers, and runs only under `--fast-math`.
    `tuning`: it matches often and seldom wins, so a compile leaves it to tuning and to `force`.
    `shares`: it pays only because several ops share what it builds, which greedy extraction misses."""
    family: str = ""
    """The name of the rule with variables over ops that it was made from."""
    cliff: tuple[str, str] | None = None
    """What it finds slow, and how an author can mend that by hand: its `@cliff` and its `@advice`."""

    @property
    def written_name(self) -> str:
        return self.family or self.name

    @cached_property
    def rewrites(self) -> bool:
        """Whether it unites terms, as opposed to only deriving facts."""
        return any(action.head == "union" for action in self.actions)

    @property
    def subsumes(self) -> bool:
        return any(action.head == "subsume" for action in self.actions)

    @cached_property
    def exactness(self) -> str:
        if any(part.head == APPROX for action in self.actions for part in action.walk()):
            return "approximate"
        if FAST_MATH in self.tags:
            return FAST_MATH
        return "inexact" if "inexact" in self.tags else "exact"


@dataclass(frozen=True, eq=False)
class RuleSet:
    """One rule file."""

    name: str
    source: str
    text: str
    declarations: tuple[Expr, ...]
    rules: tuple[Rule, ...]
    header: Header
    end: int
    """Where in `text` the rules end, and the examples begin."""
    needs: tuple[str, ...] = ()
    """If any are given, none of its rewrites can be the first to fire on IR whose text has none of them."""
    imports: tuple["RuleSet", ...] = ()
    scope: str = ""
    """The suffix that makes its names its own. It also tells two files of one name apart."""
    is_builtin: bool = False
    is_library: bool = False
    """It is loaded only because another file imports it."""

    @property
    def leads(self) -> bool:
        """Whether it is a reason to change a kernel in a compile."""
        return not (self.header.supports or self.is_library)

    @cached_property
    def is_fast_math(self) -> bool:
        """Whether it rewrites only under `--fast-math`."""
        tagged = [FAST_MATH in r.tags for each in with_imports([self]) for r in each.rules if r.rewrites]
        return bool(tagged) and all(tagged)

    @cached_property
    def asks_for_cliffs(self) -> bool:
        """Whether its rules start from what the costs find slow."""
        queries = (fact for each in with_imports([self]) for rule in each.rules for fact in rule.query)
        return any(fact.head in CLIFF_FACTS for fact in queries)

    @cached_property
    def places(self) -> tuple[str, ...]:
        """By default the TTIR; and the later places too, for a user's file that speaks of layouts or MMAs."""
        if self.header.runs or self.is_builtin:
            return self.header.runs or (TTIR,)
        heads = {part.head for rule in self.rules for fact in rule.query for part in fact.walk()}
        is_late = any(head.startswith("ttg.") or head in _ONLY_IN_TTGIR for head in heads)
        return (TTIR, ACCUMULATORS, OPERANDS) if is_late else (TTIR,)

    def exported(self, name: str) -> str:
        """What the database calls one of its exports."""
        return name if self.is_builtin else name + self.scope

    def may_match(self, ir_text: str) -> bool:
        return not self.needs or any(word in ir_text for word in self.needs)

    def place(self, at: int) -> str:
        return place(self.source, self.text, at)


def with_imports(rule_sets: Iterable[RuleSet], among: Iterable[RuleSet] = ()) -> tuple[RuleSet, ...]:
    """The sets, each after all that it imports. One that is given, or is `among`, stands for its file."""
    wanted = list(rule_sets)
    given = {each.scope: each for each in (*among, *wanted)}
    ordered: dict[RuleSet, None] = {}

    def visit(rule_set: RuleSet) -> None:
        if rule_set not in ordered:
            for imported in rule_set.imports:
                visit(given.get(imported.scope, imported))
            ordered[rule_set] = None

    for each in wanted:
        visit(each)
    return tuple(ordered)


def builtin_names() -> list[str]:
    """The built-in files that rewrite: the rule sets, and the libraries in folders beside them."""
    names = sorted(path.stem for path in FOLDER.glob("rewrites/**/*.egg"))
    return [name for name in names if any(rule.rewrites for rule in builtin(name).rules)]


def set_names() -> list[str]:
    """The built-in rule sets: one for each file in `rewrites/` itself."""
    return sorted(path.stem for path in FOLDER.glob("rewrites/*.egg"))


def importable_names() -> list[str]:
    return sorted(path.stem for kind in ("rewrites", "analyses") for path in FOLDER.glob(f"{kind}/**/*.egg"))


def builtin_path(name: str) -> Path:
    """A schema file may have the name of the set that it serves."""
    return _found(name, "rewrites", "analyses", "uses") or FOLDER / f"{name}.egg"


def _found(name: str, *kinds: str) -> Path | None:
    file = f"{name}.egg"
    return next(
        (Path(at, file) for kind in kinds for at, _, files in os.walk(FOLDER / kind) if file in files), None
    )


def _schema_paths() -> list[Path]:
    """`core.egg` comes first, since it declares the sorts."""
    return sorted(FOLDER.glob("schema/*.egg"), key=lambda path: (path.stem != "core", path.stem))


@lru_cache
def builtin(name: str) -> RuleSet:
    paths = _schema_paths() if name == "schema" else [builtin_path(name)]
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    if name in ("schema", "prelude"):
        # The prelude gives the shorthand its meaning, so it cannot be written in it.
        return read_rule_set(text, f"{name}.egg", shorthand=name != "prelude")
    return as_builtin(name, text)


def as_builtin(name: str, text: str) -> RuleSet:
    """The built-in file of that name, if it had this text. Its exports keep their plain names."""
    written = read_rule_set(text, f"{name}.egg")
    for imported in written.header.imports:
        if not _found(imported, "rewrites", "analyses"):
            at = written.header.offsets["imports", imported]
            raise InputError(
                f"{written.place(at)}: {unknown_name('rule file', imported, importable_names())}"
            )
    scope = scope_of(f"built in: {name}")
    declared = {form.items[1].atom for form in written.declarations if form.head in DECLARING}
    private = declared.difference(written.header.exports)

    def renamed(expr: Expr) -> Expr:
        """Variables get the suffix too, since egglog lets none have the name of another file's table."""
        if expr.atom:
            is_own = expr.atom in private or (expr.is_name and expr.atom[0] != "$")
            return Expr(expr.atom + scope, at=expr.at) if is_own else expr
        head = renamed(expr.items[0]) if expr.head in private else expr.items[0]
        return Expr(items=(head, *map(renamed, expr.items[1:])), at=expr.at)

    def declaration(expr: Expr) -> Expr:
        if expr.atom:
            return Expr(expr.atom + scope, at=expr.at) if expr.atom in private else expr
        return Expr(items=tuple(map(declaration, expr.items)), at=expr.at)

    rules = (
        replace(rule, query=tuple(map(renamed, rule.query)), actions=tuple(map(renamed, rule.actions)))
        for rule in written.rules
    )
    return replace(
        written,
        declarations=tuple(map(declaration, written.declarations)),
        rules=tuple(rules),
        needs=written.header.needs,
        imports=tuple(map(builtin, written.header.imports)),
        scope=scope,
        is_builtin=True,
        is_library=builtin_path(name).parent != FOLDER / "rewrites",
    )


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
    stray: list[str] = []
    for form, comment in read_forms(text[:end], source):
        if form.head in RULE_FORMS:
            rules += _read_rules(form, [*stray, *comment], source, text)
            stray = []
            continue
        # A tag above a declaration is meant for the rule that uses it.
        stray += [line for line in comment if line.startswith(tuple(f"@{tag}" for tag in _TAGS))]
        declarations += [form] * (form.head != "ruleset")
    rules = list(map(_spelled_out, rules)) if shorthand else rules
    header = read_header(text[:end], source)
    declared = [form.items[1].atom for form in declarations if form.head in DECLARING and form.arguments]
    for name in header.exports:
        if name not in declared:
            problem = unknown_name("declaration", name, declared)
            raise InputError(f"{place(source, text, header.offsets['exports', name])}: {problem}")
    return RuleSet(Path(source).stem, source, text, tuple(declarations), tuple(rules), header, end)


def _spelled_out(rule: Rule) -> Rule:
    query, actions = spelled_out(rule.query, rule.actions)
    return replace(rule, query=query, actions=actions)


def _ways(form: Expr, left: Expr, right: Expr, *, subsumes: bool) -> list[tuple[str, Exprs, Exprs]]:
    """What goes after the rule's name, its conditions and its actions. A `birewrite` has two ways."""
    if form.head == "rule":
        return [("", left.items, right.items)]
    whole = Expr("%matched", at=form.at)
    dropped = [call("subsume", left, at=left.at)] * subsumes
    return [
        (way, (call("=", whole, old, at=old.at),), (call("union", whole, new, at=new.at), *dropped))
        for way, old, new in [("", left, right), ("-reversed", right, left)][: 1 + (form.head == "birewrite")]
    ]


def _read_rules(form: Expr, comment: list[str], source: str, text: str) -> list[Rule]:
    def refuse(part: Expr, problem: str) -> InputError:
        return InputError(f"{place(source, text, part.at)}: {problem}")

    if len(form.items) < 3 or (form.head == "rule" and any(x.atom or x.head for x in form.items[1:3])):
        shape = "(rule ((condition) ...) ((action) ...))" if form.head == "rule" else f"({form.head} from to)"
        raise refuse(form, f"expected {shape}")
    _, left, right, *rest = form.items
    subsumes = form.head == "rewrite" and any(each.atom == ":subsume" for each in rest)
    rest = [each for each in rest if not (subsumes and each.atom == ":subsume")]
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
    said = dict(line.partition(" ")[::2] for line in remarks if line.startswith(("@cliff ", "@advice ")))
    cliff = (said["@cliff"], said.get("@advice", "")) if "@cliff" in said else None
    lines = (line for line in remarks if line.startswith("@") and line.partition(" ")[0] not in said)
    tags = frozenset(tag for line in lines for tag in re.findall(r"@(\w[\w-]*)", line)).difference(KEYWORDS)
    for tag in sorted(tags.difference(_TAGS)):
        if get_close_matches(tag, _TAGS):
            raise refuse(Expr(at=text.rfind(f"@{tag}", 0, form.at)), unknown_name("tag", tag, _TAGS))

    asked = (call(FAST_MATH, Expr("1", at=form.at), at=form.at),) if FAST_MATH in tags else ()
    sides, family = (left, right, when), name * (":for" in options)
    rules = [
        Rule(
            name + ops + way, asked + query + conditions.items, actions, form.at, meaning, tags, family, cliff
        )
        for ops, (old, new, conditions) in (
            members(options[":for"], sides, refuse) if family else [("", sides)]
        )
        for way, query, actions in _ways(form, old, new, subsumes=subsumes)
    ]
    if "approximate" in tags and rules[0].exactness != "approximate":
        raise refuse(form, "an @approximate rule must unite with (Approx value error low high)")
    return rules
