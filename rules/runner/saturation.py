"""Saturate a function's terms. The schedule is here, and nowhere else."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from egglog.bindings import EggSmolError

from egg_triton.ir.errors import InputError
from egg_triton.ir.syntax import unquote
from egg_triton.ir.terms import SITE, EGraph, Term, Terms
from egg_triton.rules.language.rulesets import RuleSet
from egg_triton.rules.runner.back_off import BackOff
from egg_triton.rules.runner.budget import Budget
from egg_triton.rules.runner.database import Database
from egg_triton.rules.runner.diagnosis import check_types, complaint
from egg_triton.rules.runner.loading import load
from egg_triton.rules.runner.program import Kind, Program, assemble
from egg_triton.rules.runner.readback import read_back
from egg_triton.rules.runner.session import Session, borrowed

_FACTS_PER_NODE = 50
"""Facts count towards the budget too, at this rate, so that a relation cannot grow without end."""
_TRUSTED_STRIDE = 16
"""The built-in analyses cannot explode, so they take this many steps between looks at the budget."""
_FAILURES = {
    r"Illegal merge attempted for function (shape|element)-of": r"unites values of different \1s",
    r"Illegal merge attempted for function (\S+)": r"gives \1 two values for one argument",
    r"call of primitive (\S+) failed": r"calls \1 on arguments for which it has no result",
}


class RuleError(InputError):
    """A rule failed as it ran."""

    def __init__(self, place: str, rule: str, problem: str) -> None:
        super().__init__(place, rule, problem)
        self.place, self.rule, self.problem = place, rule, problem

    def __str__(self) -> str:
        return f"{self.place}: the rule {self.rule!r} {self.problem}"


@dataclass(frozen=True)
class Saturated:
    graph: EGraph
    growing: tuple[str, ...]
    """The rules that still found new matches when the budget ended."""
    complete: Callable[[], Database]

    @cached_property
    def database(self) -> Database:
        """With every table and fact, for queries about why a rule did not match."""
        return self.complete()


def saturate(
    terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], budget: Budget, *, prunes: bool = True
) -> Saturated:
    """The rule sets come after their imports. Unless it `prunes`, rules run that cannot affect the graph."""
    program, facts = assemble(tuple(rule_sets)), [*terms.facts, *facts]
    if prunes:
        program = program.relevant_to([*terms.definitions.values(), *facts])
    with _running(program, terms, facts, budget, prunes=prunes) as run:
        again = partial(_complete, terms, rule_sets, facts, budget)
        return run.saturated(again if prunes else lambda: run.session.database)


def saturate_if_led(
    terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], budget: Budget, *, is_tuning: bool
) -> Saturated | None:
    """None if only rules that support others match."""
    program, facts = assemble(tuple(rule_sets)), [*terms.facts, *facts]
    rules = tuple(each for each in program.rules if is_tuning or "tuning" not in each.rule.tags)
    program = replace(program, rules=rules).relevant_to([*terms.definitions.values(), *facts])
    if not (leading := {rule.name for rule in program.rules if rule.is_goal and rule.leads}):
        return None
    with _running(program, terms, facts, budget, prunes=True) as run:
        if leading.isdisjoint(run.matches) and not run.stopped:
            return None
        return run.saturated(partial(_complete, terms, rule_sets, facts, budget))


def derive(
    terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], table: str
) -> list[tuple[Any, ...]]:
    """The rows that some analyses give a table. An e-class is given as the list of its values."""
    facts = [*terms.facts, *facts]
    program = assemble(tuple(rule_sets)).relevant_to([*terms.definitions.values(), *facts], table)
    with _running(program, terms, facts, Budget(), prunes=True) as run:
        snapshot, values = run.session.database.snapshot(), defaultdict(list)
        for site, e_class in snapshot.rows(SITE):
            values[e_class].append(terms.values[site])
        columns = [sort == "Value" for sort in (*snapshot.tables[table].input_sorts, "")]
        return [
            tuple(values[cell] if is_value else cell for cell, is_value in zip(row, columns, strict=True))
            for row in snapshot.rows(table)
        ]


def _complete(terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], budget: Budget) -> Database:
    with _running(assemble(tuple(rule_sets)), terms, facts, budget, prunes=False) as run:
        return run.session.database


@contextmanager
def _running(
    program: Program, terms: Terms, facts: Sequence[Term], budget: Budget, *, prunes: bool
) -> Iterator["_Run"]:
    if prunes:
        read = program.given.reads.union(*(rule.flow.reads for rule in program.rules))
        facts = [fact for fact in facts if fact.head in read or fact.head in program.signatures]
    try:
        with borrowed(program) if prunes else nullcontext(Session(program)) as session:
            yield _Run(session, program, terms, facts, budget)
    except EggSmolError as error:
        check_types(*program.rule_sets)
        raise _blamed(error, program, terms, facts, budget) from None


def _blamed(
    error: EggSmolError, program: Program, terms: Terms, facts: Sequence[Term], budget: Budget
) -> RuleError:
    """egglog does not say which rule failed. It is the one that, with those before it, first fails."""
    rules = [(rule_set, rule) for rule_set in program.rule_sets for rule in rule_set.rules]
    rules.sort(key=lambda pair: pair[1].rewrites)
    low, high = 0, len(rules)
    while high - low > 1:
        middle = (low + high) // 2
        fewer = (replace(s, rules=tuple(r for of, r in rules[:middle] if of is s)) for s in program.rule_sets)
        try:
            _Run(Session(shorter := assemble(tuple(fewer))), shorter, terms, facts, budget)
            low = middle
        except EggSmolError as earlier:
            high, error = middle, earlier
    said = complaint(error)
    known = (found.expand(text) for pattern, text in _FAILURES.items() if (found := re.search(pattern, said)))
    rule_set, rule = rules[low]
    problem = next(known, f"failed: {said}").replace("elements", "element types")
    return RuleError(rule_set.place(rule.at), rule.name, problem)


class _Run:
    """Analyses run to a fixed point, first and again after each round of rewrites."""

    def __init__(
        self, session: Session, program: Program, terms: Terms, facts: Sequence[Term], budget: Budget
    ) -> None:
        self.session, self.program, self.terms, self.budget = session, program, terms, budget
        self.matches: Counter[str] = Counter()
        self.growing: set[str] = set()
        self.iterations, self.stopped = 0, ""
        sources = {kind: program.sources(kind) for kind in Kind}
        session.define(item for each in sources.values() for item in each.items())
        self._prelude, self._analyses = (session.combined(sources[k]) for k in (Kind.PRELUDE, Kind.ANALYSIS))
        load(session, program, terms, facts)
        self._rewrite()

    def saturated(self, complete: Callable[[], Database]) -> Saturated:
        graph = read_back(self.session.database.snapshot(), self.program, self.terms)
        graph.iterations, graph.matches, graph.stopped = self.iterations, dict(self.matches), self.stopped
        growing = tuple(sorted(self.growing)) if self.stopped else ()
        return Saturated(graph, growing, complete)

    def _rewrite(self) -> None:
        rewrites = {rule.name: rule.ruleset for rule in self.program.rules if rule.kind == Kind.REWRITE}
        back_off = BackOff(rewrites, len(self.terms.values))
        self._analyse()
        while not self.stopped:
            if self.iterations >= self.budget.iterations:
                self.stopped = f"{self.budget.iterations} iterations"
                break
            ready = back_off.ready()
            self.iterations += 1
            updated, matches = self._step(self.session.combined(rewrites[name] for name in ready))
            back_off.record(matches)
            if updated:
                self._analyse()
            elif len(ready) == len(rewrites):
                break
            else:
                back_off.release()
        self.growing |= back_off.resting()

    def _analyse(self) -> None:
        """A fact may take a step for each value on its way, and several trips round a loop."""
        steps = self.budget.steps_for(len(self.terms.values))
        max_nodes = self.budget.nodes_for(len(self.terms.values))
        is_trusted = all(rule.is_builtin for rule in self.program.rules if rule.kind == Kind.ANALYSIS)
        stride = _TRUSTED_STRIDE if is_trusted else 1
        rewriting = self.growing
        for _ in range(steps // stride):
            self._derive_types()
            if self._size() > max_nodes:
                self.stopped = f"{max_nodes} nodes"
                return
            if not self._step(self._analyses, stride)[0]:
                self.growing = rewriting
                return
        self._derive_types()
        self.stopped = f"{steps} steps of analysis"

    def _derive_types(self) -> None:
        self.session.database.run(f"(run-schedule (saturate {self._prelude}))")

    def _step(self, ruleset: str, iterations: int = 1) -> tuple[bool, Counter[str]]:
        report = self.session.database.step(ruleset, iterations)
        found = Counter({unquote(f'"{name}"'): n for name, n in report.num_matches_per_rule.items() if n})
        self.matches.update(found)
        self.growing = set(found)
        return report.updated, found

    def _size(self) -> int:
        sizes = self.session.database.sizes()
        nodes = sum(size for name, size in sizes if name in self.program.signatures and name != SITE)
        return max(nodes, sum(size for _, size in sizes) // _FACTS_PER_NODE)
