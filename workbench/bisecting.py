"""Find the fewest rules, and then the fewest places, whose rewrites still make a test fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from egg_triton.driver.optimizing import optimize_text
from egg_triton.driver.results import Result
from egg_triton.driver.settings import Settings
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError

type Test = Callable[[str], str]
"""Says what is wrong with some IR, if anything is."""


@dataclass(frozen=True)
class Culprit:
    result: Result
    failure: str
    places: list[str]
    """The ops of the input that have to be rewritten. A loop's edit needs none."""
    rules_before: int
    tests: int


def fewest[T](items: Sequence[T], fails: Callable[[Sequence[T]], bool]) -> Sequence[T]:
    """Leave out ever smaller runs of them, until no one item can go."""
    run = len(items)
    while run:
        before = len(items)
        for end in range(before, 0, -run):
            rest = [*items[: max(end - run, 0)], *items[end:]]
            items = rest if fails(rest) else items
        run = min(run // 2, len(items)) or int(0 < len(items) < before)
    return items


@dataclass
class _Search:
    text: str
    source: str
    settings: Settings
    test: Test
    answers: dict[str, str] = field(default_factory=dict)
    found: Result | None = None
    """The latest result that failed."""

    def fails(self, constraints: Constraints, kept: frozenset[int] = frozenset()) -> bool:
        settings = replace(self.settings, constraints=constraints, kept=kept)
        result = optimize_text(self.text, self.source, settings)
        if result.text not in self.answers:
            self.answers[result.text] = self.test(result.text)
        self.found = result if self.answers[result.text] else self.found
        return bool(self.answers[result.text])

    def fails_with(self, rules: Sequence[str], kept: frozenset[int] = frozenset()) -> bool:
        """A rewrite may pay only beside others, so one that the costs no longer pick is forced."""
        names = {rule.name for each in self.settings.rule_sets for rule in each.rules if rule.rewrites}
        given = self.settings.constraints
        only = Constraints(
            given.forced.intersection(rules),
            given.reference.intersection(rules),
            frozenset(names - {*rules}),
        )
        return self.fails(only, kept) or self.fails(replace(only, forced=frozenset(rules)), kept)


def bisect(text: str, source: str, settings: Settings, test: Test) -> Culprit | None:
    """None if what `opt` gives passes the test."""
    search = _Search(text, source, settings, test)
    if not search.fails(settings.constraints):
        return None
    assert search.found
    used = search.found.rules_used
    if failure := test(optimize_text(text, source, replace(settings, rule_sets=())).text):
        raise InputError(f"{source} fails with no rewrite at all: {failure}")
    rules = fewest(used, search.fails_with)
    module = read_module(text, source)
    ops = {op.line: op for function in module.functions() for op in reversed([*function.walk()])}
    lines = fewest(sorted(ops), lambda some: search.fails_with(rules, frozenset(ops.keys() - some)))
    places = [f"{module.place(ops[line])}: {ops[line].name}" for line in lines]
    return Culprit(search.found, search.answers[search.found.text], places, len(used), len(search.answers))
