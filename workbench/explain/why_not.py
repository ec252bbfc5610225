"""Say why a rule is not behind the result: it is left out, a condition fails, or what it builds loses."""

import re
from collections.abc import Iterator
from itertools import groupby

from egg_triton.driver.engine import Search, rewrite
from egg_triton.driver.forcing import obstacle
from egg_triton.driver.settings import Settings
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.nodes import Value
from egg_triton.ir.terms import Literal
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.rules.language.sexpr import as_written, read_forms
from egg_triton.workbench.explain.explaining import explain
from egg_triton.workbench.explain.findings import Explanation, LoopChoice
from egg_triton.workbench.explain.obstacles import Bindings, Obstacle, Prober
from egg_triton.workbench.naming import Names, spelled

_PLACES_SHOWN = 3


def why_not(text: str, source: str, settings: Settings, name: str) -> str:
    """`name` is a rule's, or a rule set's for each of its rules."""
    loaded = {rule_set.name for rule_set in settings.rule_sets}
    left_out = [rulesets.builtin(each) for each in rulesets.builtin_names() if each not in loaded]
    known = [(s, rule) for s in (*settings.rule_sets, *left_out) for rule in s.rules if rule.rewrites]
    asked = [each for each in known if name in (each[1].name, each[1].family)] or [
        each for each in known if each[0].name == name
    ]
    # A set that only gathers other files stands for their rules.
    gathered = rulesets.with_imports(each for each in settings.named_sets if each.name == name)
    if not (asked := asked or [each for each in known if each[0] in gathered]):
        if name in rulesets.set_names():
            return f"{name} did not run: --rules leaves it out.\n"
        words = dict.fromkeys(word for rule_set, rule in known for word in (rule_set.name, rule.written_name))
        raise InputError(f"--why-not: {unknown_name('rule', name, list(words))}")
    if (own := asked[0][0]) in left_out:
        return f"{name} did not run: --rules leaves out {_set_of(own)}.\n"
    if not settings.fast_math and all(rule.exactness == rulesets.FAST_MATH for _, rule in asked):
        return f"{name} did not run: it applies only with --fast-math.\n"

    module = read_module(text, source)
    names = Names(module, text)
    done = rewrite(module, settings.unscreened())
    searches = [search for search, _ in done.functions]
    matched = {name for search in searches for name in search.model.graph.matches} | {*done.rules_used}
    explanation = explain(text, source, settings) if any(rule.name in matched for _, rule in asked) else None
    probers = [(Prober(search.saturated, search.rule_sets), search) for search in searches]
    lines: list[str] = []
    for _, group in groupby(asked, lambda each: each[1].written_name):
        members = [*group]
        if explanation and (fired := [rule.name for _, rule in members if rule.name in matched]):
            lines += (line for each in fired for line in _fate(each, explanation, searches))
        else:
            lines += _unmatched([rule for _, rule in members], members[0][0], probers, names)
    return "\n".join(lines) + "\n"


def _set_of(file: RuleSet) -> str:
    """The name that `--rules` knows a built-in file by."""
    sets = map(rulesets.builtin, rulesets.set_names())
    users = [each.name for each in sets if file in rulesets.with_imports([each])]
    return " and ".join(users) if file.is_library and users else file.name


def _fate(rule: str, explanation: Explanation, searches: list[Search]) -> Iterator[str]:
    """Of a rule that fired."""
    if rule in explanation.used:
        places = dict.fromkeys(entry.place for entry in explanation.entries if rule in entry.rules)
        yield f"{rule} fired, and is used {f'at {", ".join(places)}' if places else 'in an edited loop'}."
        return
    losses = explanation.losses(rule)
    is_proposal = any(isinstance(x, LoopChoice) and rule in x.verdicts for x in explanation.entries)
    reasons = [
        obstacle(search, frozenset({rule})) for search in searches if rule in search.model.graph.matches
    ]
    if is_proposal:
        yield f"{rule} fired, but the edit that it proposed was not taken."
    elif reasons and all(reasons):
        yield f"{rule} fired, but cannot be used even with --force: {reasons[0]}."
    elif losses:
        yield f"{rule} fired, but what it built lost; see --force {rule}."
    else:
        yield f"{rule} fired, on a step of a rewrite that lost; see --force {rule}."
    yield from losses


def _unmatched(
    rules: list[Rule], own: RuleSet, probers: list[tuple[Prober, Search]], names: Names
) -> Iterator[str]:
    """Of a rule with variables over ops, the op that gets furthest is shown."""
    yield f"{rules[0].written_name if rules[1:] else rules[0].name} did not fire."
    found = [(prober.obstacle(rule, own), prober, search) for prober, search in probers for rule in rules]
    if not found:
        yield f"  {names.module.source} has no function."
        return
    failed, prober, search = max(found, key=lambda each: each[0].progress if each[0] else 1)
    lead = "The first condition that fails is at"
    while failed:
        written = failed.condition.written
        yield f"  {lead} {failed.file.place(written.at)}:"
        yield f"    {as_written(str(written))}"
        if meaning := _meaning(failed.condition.subject.head, failed.file):
            yield f"    ;; {meaning}"
        if not failed.cause:
            yield from _near_misses(failed, prober.near_misses(failed), search, names)
        failed, lead = failed.cause, "That would come from a rule that fails at"
    if stopped := search.model.graph.stopped:
        yield f"  Saturation stopped at its budget of {stopped}; a larger one may let it fire."


def _meaning(head: str, own: RuleSet) -> str:
    """The comment above a relation's declaration."""
    for rule_set in (*reversed(rulesets.with_imports([own])), rulesets.builtin("schema")):
        for form, comment in read_forms(rule_set.text[: rule_set.end], rule_set.source):
            if form.head == "relation" and form.items[1].atom == as_written(head):
                return re.sub(r"^\([^)]*\)$", "", " ".join(comment).partition("@means")[0].strip())
    return ""


def _near_misses(failed: Obstacle, misses: list[Bindings], search: Search, names: Names) -> Iterator[str]:
    terms = search.model.graph.terms
    numbers = {fact.arguments[0]: fact.arguments[1] for fact in terms.facts if fact.head == "is-number"}

    def described(value: Value | Literal | None) -> str:
        if not isinstance(value, Value):
            return "a value that a rule built" if value is None else spelled(value)
        if value not in names.owner:
            term = terms.definitions[value]
            return (
                "true" if term.head == "arith.constant" else f"({term.head}{' ...' * bool(term.arguments)})"
            )
        what = f"the constant {numbers[value]}" if value in numbers else names.origin(value)
        return f"{names.names[value]} ({what}, line {names.owner[value].line})"

    labels, asked = failed.labels, dict.fromkeys(failed.condition.variables)
    reports: dict[tuple[int, str], str] = {}
    for miss in misses:
        values = {name: v for name, v in miss.items() if isinstance(v, Value) and v in names.owner}
        line = next((names.owner[value].line for value in values.values()), 0)
        facts = [f"{labels[name]} is {described(miss[name])}" for name in asked if name in miss]
        others = [
            f"{labels[name]} = {names.names[value]} (line {names.owner[value].line})"
            for name, value in values.items()
            if name not in asked and re.fullmatch(r"[^_\s]\S*", labels[name])
        ]
        if facts:
            reports.setdefault(
                (line, " and ".join(facts)), f"\n    where {', '.join(others)}" if others else ""
            )
    # What rules built has no line, and is worth a mention only if the input has no near miss.
    reports = {key: context for key, context in reports.items() if key[0]} or reports
    for (line, facts_text), context in sorted(reports.items())[:_PLACES_SHOWN]:
        yield f"  {names.module.source}{f':{line}' if line else ''}: {facts_text}{context}"
    if len(reports) > _PLACES_SHOWN:
        yield "  and more like these"
    if not reports:
        yield f"  Nothing here meets it, on {search.model.target.name} and with these options."
