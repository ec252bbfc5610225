"""Run rules over a folder of IR: where each matches, where it wins, and which condition stops it most."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import Settings
from egg_triton.frontends.files import modules_in, read_text
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.rules.language.rulesets import FAST_MATH, Rule, RuleSet
from egg_triton.rules.language.sexpr import as_written
from egg_triton.workbench.explain.obstacles import Prober

_SUFFIXES = (".ttir", ".ttgir", ".mlir")


@dataclass
class Tally:
    """Of one rule, as it is written."""

    file: RuleSet
    rules: list[Rule] = field(default_factory=list)
    matched: dict[str, int] = field(default_factory=dict)
    """By file, how often."""
    won: list[str] = field(default_factory=list)
    stops: Counter[str] = field(default_factory=Counter)
    """For each condition, with its place, the files in which it is the first to fail."""


@dataclass
class Survey:
    tallies: dict[str, Tally]
    files: int = 0
    problems: list[str] = field(default_factory=list)
    """Of the files that could not be read."""


def survey(folder: str, settings: Settings, names: Sequence[str] = ()) -> Survey:
    """Of these rules or rule sets; or else of the user's own rules; or else of all."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: expected a folder of IR")
    paths = sorted(
        path for path in Path(folder).rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file()
    )
    if not paths:
        raise InputError(f"{folder}: it has no file that ends in {', '.join(_SUFFIXES)}")
    found = Survey({})
    for file, rule in _asked(settings, names):
        found.tallies.setdefault(rule.written_name, Tally(file)).rules.append(rule)
    settings = settings.unscreened()
    for path in paths:
        try:
            _add(found, str(path), str(path.relative_to(folder)), settings)
            found.files += 1
        except InputError as error:
            found.problems.append(str(error))
    return found


def _asked(settings: Settings, names: Sequence[str]) -> Iterator[tuple[RuleSet, Rule]]:
    known = [(file, rule) for file in settings.rule_sets for rule in file.rules if rule.rewrites]
    words = [*dict.fromkeys(word for file, rule in known for word in (file.name, rule.written_name))]
    if wrong := [name for name in names if name not in words]:
        raise InputError(f"--rule: {unknown_name('rule', wrong[0], words)}")
    has_own = not all(file.is_builtin for file, _ in known)
    for file, rule in known:
        is_default = not (has_own and file.is_builtin) and (settings.fast_math or rule.exactness != FAST_MATH)
        if {file.name, rule.written_name} & {*names} if names else is_default:
            yield file, rule


def _add(found: Survey, path: str, name: str, settings: Settings) -> None:
    runs = [
        rewrite(read_module(text, path), settings) for text in modules_in(read_text(path), path, split=True)
    ]
    searches = [search for done in runs for search, _ in done.functions]
    used = {rule for done in runs for rule in done.rules_used}
    matches = sum((Counter(search.model.graph.matches) for search in searches), Counter[str]())
    probers = [Prober(search.saturated, search.rule_sets) for search in searches]
    for tally in found.tallies.values():
        is_used = any(rule.name in used for rule in tally.rules)
        tally.won += [name] * is_used
        if count := sum(matches[rule.name] for rule in tally.rules) or int(is_used):
            tally.matched[name] = count
            continue
        obstacles = (
            each.obstacle(rule, tally.file, with_cause=False) for each in probers for rule in tally.rules
        )
        if nearest := max(filter(None, obstacles), key=lambda each: each.progress, default=None):
            written = nearest.condition.written
            tally.stops[f"{as_written(str(written))} at {nearest.file.place(written.at)}"] += 1
