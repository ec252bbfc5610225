"""Saturate a function's terms. The schedule is here, and nowhere else."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from egglog.bindings import EggSmolError

from egg_triton.ir.errors import InputError
from egg_triton.ir.terms import EGraph, Term, Terms
from egg_triton.rules.budget import Budget
from egg_triton.rules.database import Database
from egg_triton.rules.loading import load
from egg_triton.rules.program import PRELUDE, REWRITES, Program, assemble
from egg_triton.rules.readback import read_back
from egg_triton.rules.rulesets import RuleSet


@dataclass(frozen=True)
class Saturated:
    graph: EGraph
    database: Database
    """Still open, for queries about why a rule did not match."""


def saturate(terms: Terms, rule_sets: Sequence[RuleSet], facts: Sequence[Term], budget: Budget) -> Saturated:
    """Each iteration runs every rule once, and then derives types until there are no more."""
    program = assemble(tuple(rule_sets))
    try:
        return _saturate(program, terms, facts, budget)
    except EggSmolError as error:
        sources = ", ".join(rule_set.source for rule_set in rule_sets)
        raise InputError(f"{sources}: {error}") from None


def _saturate(program: Program, terms: Terms, facts: Sequence[Term], budget: Budget) -> Saturated:
    database = Database()
    database.run(program.text)
    load(database, program, replace(terms, facts=[*terms.facts, *facts]))
    max_nodes = budget.nodes_for(len(terms.values))
    matches: Counter[str] = Counter()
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
        matches.update(report.num_matches_per_rule)
        if not report.updated:
            break
    graph = read_back(database.snapshot(), program, terms)
    graph.iterations, graph.matches, graph.stopped = iterations, dict(+matches), stopped
    return Saturated(graph, database)


def _size(database: Database, program: Program) -> int:
    sizes = database.run("(print-size)")[0].sizes
    return sum(size for name, size in sizes if name in program.signatures and name != "Site")
