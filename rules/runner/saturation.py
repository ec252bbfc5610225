"""Saturate a function's terms. The schedule is here, and nowhere else."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from egglog.bindings import EggSmolError

from egg_triton.ir.errors import InputError
from egg_triton.ir.syntax import unquote
from egg_triton.ir.terms import EGraph, Term, Terms
from egg_triton.rules.language.rulesets import RuleSet
from egg_triton.rules.runner.budget import Budget
from egg_triton.rules.runner.database import Database
from egg_triton.rules.runner.diagnosis import check_types, complaint
from egg_triton.rules.runner.loading import load
from egg_triton.rules.runner.program import PRELUDE, REWRITES, Program, assemble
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


def saturate(terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], budget: Budget) -> Saturated:
    """Each iteration runs every rule once, and then derives types until there are no more."""
    program = assemble(tuple(rule_sets))
    try:
        return _saturate(program, terms, facts, budget)
    except EggSmolError as error:
        check_types(*rule_sets)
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
            _saturate(assemble(tuple(fewer)), terms, facts, budget)
            low = middle
        except EggSmolError as earlier:
            high, error = middle, earlier
    said = complaint(error)
    known = (found.expand(text) for pattern, text in _FAILURES.items() if (found := re.search(pattern, said)))
    rule_set, rule = rules[low]
    problem = next(known, f"failed: {said}").replace("elements", "element types")
    return RuleError(rule_set.place(rule.at), rule.name, problem)


def _saturate(program: Program, terms: Terms, facts: Sequence[Term], budget: Budget) -> Saturated:
    database = Database()
    database.run(program.text)
    load(database, program, replace(terms, facts=[*terms.facts, *facts]))
    max_nodes = budget.nodes_for(len(terms.values))
    matches: Counter[str] = Counter()
    latest: Counter[str] = Counter()
    iterations, stopped = 0, ""
    while True:
        database.run(f"(run-schedule (saturate {PRELUDE}))")
        if iterations >= budget.iterations:
            stopped = f"{budget.iterations} iterations"
        elif _size(database, program) > max_nodes:
            stopped = f"{max_nodes} nodes"
        if stopped:
            break
        report = database.step(REWRITES)
        iterations += 1
        latest = +Counter({unquote(f'"{name}"'): n for name, n in report.num_matches_per_rule.items()})
        matches.update(latest)
        if not report.updated:
            break
    graph = read_back(database.snapshot(), program, terms)
    graph.iterations, graph.matches, graph.stopped = iterations, dict(matches), stopped
    return Saturated(graph, database, tuple(sorted(latest)) if stopped else ())


def _size(database: Database, program: Program) -> int:
    sizes = database.run("(print-size)")[0].sizes
    nodes = sum(size for name, size in sizes if name in program.signatures and name != "Site")
    return max(nodes, sum(size for _, size in sizes) // _FACTS_PER_NODE)
