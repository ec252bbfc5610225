"""For a rule's author: a file to start from, the rules there are, and the terms to write them in."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import wrap

from egg_triton.driver.settings import DEFAULT_TARGET, Settings
from egg_triton.extract.targets.target import Target, builtin, module_target
from egg_triton.frontends.encoding import encode
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Value
from egg_triton.ir.ops import TERM_OPS, TRAITS, ops_with
from egg_triton.ir.terms import SITE, Terms
from egg_triton.rules.language import rulesets, vocabulary
from egg_triton.rules.language.rulesets import RuleSet
from egg_triton.verify.proof import record
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.files import proofs_of
from egg_triton.verify.proof.verdicts import WORDS
from egg_triton.workbench.authoring.examples import companion
from egg_triton.workbench.authoring.integers import as_conditions, integer_facts
from egg_triton.workbench.naming import Names, spelled, term_text, type_text

_POLL_SECONDS = 0.2


def new_rule_file(name: str) -> str:
    """Write `NAME.egg` in the current folder, and return its name."""
    name = name.removesuffix(".egg")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} cannot name a rule; use letters, digits and dashes, as in add-zero")
    sets = [rulesets.builtin(each) for each in rulesets.builtin_names()]
    taken = {rulesets.USE_ANALYSIS, "none", "all", "triton"}
    if name in taken.union(*([s.name, *(rule.name for rule in s.rules)] for s in sets)):
        raise InputError(f"{name!r} is a built-in name; choose another")
    template = Path(__file__).with_name("new-rule.template").read_text(encoding="utf-8")
    try:
        with open(path := f"{name}.egg", "x", encoding="utf-8") as file:
            file.write(template.replace("NAME", name))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return path


@dataclass(frozen=True)
class Listed:
    rule_set: str
    name: str
    exactness: str
    verdict: str
    meaning: str


def list_rules(settings: Settings) -> list[Listed]:
    """The rules that rewrite. Those that only derive facts for them are left out."""
    listed = []
    for rule_set in settings.rule_sets:
        rules = [rule for rule in rule_set.rules if rule.rewrites]
        if rule_set.is_builtin:
            known = Vocabulary(rule_set)
            statuses = {rule.name: record.recorded(rule, known) for rule in rules}
        else:
            statuses = {proof.rule: proof.status for proof in proofs_of(rule_set, [x.name for x in rules])}
        for name, group in groupby(rules, lambda rule: rule.written_name):
            members = [*group]
            found = {statuses[each.name] for each in members}
            weakest = [WORDS[status] for status in WORDS if status in found and None not in found]
            verdict = weakest[-1] if weakest else "not yet proved"
            listed.append(Listed(_set_of(rule_set), name, members[0].exactness, verdict, members[0].meaning))
    return listed


def _set_of(rule_set: RuleSet) -> str:
    """A built-in library belongs to the set whose folder it is in."""
    is_in_folder = rule_set.is_builtin and rule_set.is_library
    return rulesets.builtin_path(rule_set.name).parent.name if is_in_folder else rule_set.name


def schema_text() -> str:
    """The schema, and then each pure op with the names that its fields may have."""
    lines = [rulesets.builtin("schema").text, ";; ---- Ops", ""]
    for op in TERM_OPS.values():
        choices = [f"{f.name}: {' '.join(dict(f.choices))}" for f in op.fields if f.choices]
        lines += [f";; {'; '.join([vocabulary.pattern(op), *choices])}", vocabulary.declaration(op)]
    lines += ["", ";; ---- Traits, for variables over ops, as in :for ((f elementwise))", ""]
    for trait in TRAITS:
        lines += wrap(
            f"{trait}: {' '.join(ops_with(trait))}", 110, initial_indent=";; ", subsequent_indent=";;   "
        )
    return "\n".join(lines) + "\n"


def terms_text(text: str, source: str) -> str:
    """Each function's values as the conditions that match them, with the facts that hold of each."""
    module = read_module(text, source)
    names, chip = Names(module, text), module.root.string("ttg.target")
    target = module_target(chip)[0] if chip else builtin(DEFAULT_TARGET)
    functions = (
        "\n".join([f";; @{function.string('sym_name')}", *_conditions(encode(function), names, target)])
        for function in module.functions()
    )
    return "\n\n".join(functions) + "\n"


def _conditions(terms: Terms, names: Names, target: Target) -> Iterator[str]:
    def shown(head: str, arguments: Iterable[object]) -> str:
        return term_text(head, map(argument, arguments))

    def argument(given: object) -> str:
        if not isinstance(given, Value):
            assert isinstance(given, int | float | str | tuple)
            return spelled(given)
        if given in terms.stores:
            return "_"
        term = terms.definitions.get(given)
        return shown(term.head, term.arguments) if term and given not in names.names else names.names[given]

    facts: dict[object, list[str]] = defaultdict(list)
    for fact in terms.facts:
        if "none" not in fact.arguments:
            subject = fact.arguments[0] if fact.arguments and fact.arguments[0] in names.names else None
            facts[subject].append(shown(fact.head, fact.arguments))
    known = integer_facts(terms, target)
    for site, value in enumerate(terms.values):
        if op := names.owner.get(value):
            term = terms.definitions.get(value)
            definition = shown(term.head, term.arguments) if term else shown(SITE, [site])
            condition = f"(= {names.names[value]} {definition})"
            yield f"{condition:<70} ; line {op.line}, {type_text(value.type)}"
            yield from (f"  {fact}" for fact in facts[value])
            # A constant's own line says it all.
            if not term or term.head != "arith.constant":
                conditions = " ".join(as_conditions(value, known[value], names.names))
                yield from [f"  {conditions}"] if conditions else ()
    yield from (argument(accumulation.start) for accumulation in terms.accumulations)
    yield from facts[None]


def saves(paths: Iterable[str]) -> Iterator[None]:
    """Yield now, and then whenever one of the rule files or its examples is saved."""
    watched = [each for path in paths for each in (Path(path), companion(path))]
    watched = watched or [*rulesets.FOLDER.rglob("*.egg"), *rulesets.FOLDER.rglob("*.test.mlir")]
    seen = None
    while True:
        now = {}
        for path in watched:
            with suppress(OSError):
                now[path] = path.stat().st_mtime_ns
        if now != seen:
            seen = now
            rulesets.builtin.cache_clear()
            yield
        time.sleep(_POLL_SECONDS)
