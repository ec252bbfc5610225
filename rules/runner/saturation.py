"""Saturate a function's terms. The schedule is here, and nowhere else."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from egg_triton.rules.runner.program import ANALYSES, PRELUDE, Program, assemble
from egg_triton.rules.runner.readback import read_back

_FACTS_PER_NODE = 50
"""Facts count towards the budget too, at this rate, so that a relation cannot grow without end."""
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
    database: Database
    """Still open, for queries about why a rule did not match."""
    growing: tuple[str, ...] = ()
    """The rules that still found new matches when the budget ended."""


def saturate(
    terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], budget: Budget, *, prunes: bool = True
) -> Saturated:
    """The rule sets come after their imports. Unless it `prunes`, rules run that cannot affect the graph."""
    return read(run(program_for(terms, rule_sets, facts, prunes=prunes), terms, facts, budget))


def program_for(
    terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], *, prunes: bool = True
) -> Program:
    program = assemble(tuple(rule_sets))
    return program.relevant_to([*terms.definitions.values(), *terms.facts, *facts]) if prunes else program


def run(program: Program, terms: Terms, facts: Sequence[Term], budget: Budget) -> "Run":
    try:
        return Run(program, terms, facts, budget)
    except EggSmolError as error:
        check_types(*program.rule_sets)
        raise _blamed(error, program, terms, facts, budget) from None


def read(done: "Run") -> Saturated:
    graph = read_back(done.database.snapshot(), done.program, done.terms)
    graph.iterations, graph.matches, graph.stopped = done.iterations, dict(done.matches), done.stopped
    return Saturated(graph, done.database, tuple(sorted(done.growing)) if done.stopped else ())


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
            Run(assemble(tuple(fewer)), terms, facts, budget)
            low = middle
        except EggSmolError as earlier:
            high, error = middle, earlier
    said = complaint(error)
    known = (found.expand(text) for pattern, text in _FAILURES.items() if (found := re.search(pattern, said)))
    rule_set, rule = rules[low]
    problem = next(known, f"failed: {said}").replace("elements", "element types")
    return RuleError(rule_set.place(rule.at), rule.name, problem)


class Run:
    """Analyses run to a fixed point, first and again after each round of rewrites."""

    def __init__(self, program: Program, terms: Terms, facts: Sequence[Term], budget: Budget) -> None:
        self.program, self.terms, self.budget = program, terms, budget
        self.database = Database()
        self.matches: Counter[str] = Counter()
        self.growing: set[str] = set()
        self.iterations, self.stopped = 0, ""
        self.database.run(program.text)
        load(self.database, program, replace(terms, facts=[*terms.facts, *facts]))
        self._rewrite()

    def _rewrite(self) -> None:
        rewrites = {r.name: r.ruleset for r in self.program.rules if r.ruleset not in (PRELUDE, ANALYSES)}
        back_off = BackOff(rewrites, len(self.terms.values))
        combined: dict[tuple[str, ...], str] = {}
        self._analyse()
        while not self.stopped:
            if self.iterations >= self.budget.iterations:
                self.stopped = f"{self.budget.iterations} iterations"
                break
            if (ready := back_off.ready()) not in combined:
                combined[ready] = f"%round{len(combined)}"
                parts = " ".join(rewrites[name] for name in ready)
                self.database.run(f"(unstable-combined-ruleset {combined[ready]} {parts})")
            self.iterations += 1
            updated, matches = self._step(combined[ready])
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
        rewriting = self.growing
        for _ in range(steps):
            self.database.run(f"(run-schedule (saturate {PRELUDE}))")
            if self._size() > max_nodes:
                self.stopped = f"{max_nodes} nodes"
                return
            if not self._step(ANALYSES)[0]:
                self.growing = rewriting
                return
        self.database.run(f"(run-schedule (saturate {PRELUDE}))")
        self.stopped = f"{steps} steps of analysis"

    def _step(self, ruleset: str) -> tuple[bool, Counter[str]]:
        report = self.database.step(ruleset)
        found = Counter({unquote(f'"{name}"'): n for name, n in report.num_matches_per_rule.items() if n})
        self.matches.update(found)
        self.growing = set(found)
        return report.updated, found

    def _size(self) -> int:
        sizes = self.database.run("(print-size)")[0].sizes
        nodes = sum(size for name, size in sizes if name in self.program.signatures and name != SITE)
        return max(nodes, sum(size for _, size in sizes) // _FACTS_PER_NODE)
