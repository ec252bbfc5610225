"""Why a rule did not match: ask a saturated database for more and more of its conditions, until one fails."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from egglog.bindings import EggSmolError

from egg_triton.ir.nodes import Value
from egg_triton.ir.terms import SITE, Literal
from egg_triton.rules.language.admission import SORTS
from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.rules.language.sexpr import Expr, call
from egg_triton.rules.runner.program import assemble
from egg_triton.rules.runner.saturation import Saturated
from egg_triton.workbench.explain.conditions import Condition, Conditions

type Bindings = dict[str, Value | Literal | None]
"""By variable. None is a value that only rules have built."""

_DEEPEST, _MOST_MAKERS, _MOST_MISSES = 4, 12, 2000
_serial = count()


@dataclass(frozen=True)
class Obstacle:
    """The first condition of a rule that nothing meets, given those before it."""

    file: RuleSet
    condition: Condition
    met: tuple[Expr, ...]
    progress: float
    """The part of the rule's conditions that were met."""
    labels: dict[str, str]
    cause: "Obstacle | None" = None
    """If other rules derive what the condition asks for, the obstacle of the one that got furthest."""


class Prober:
    def __init__(self, saturated: Saturated, rule_sets: tuple[RuleSet, ...]) -> None:
        self.database, self.values = saturated.database, saturated.graph.terms.values
        self.files = {rule: file for file in rule_sets for rule in file.rules}
        self.declared = {form.items[1].atom for x in rule_sets for form in x.declarations if form.arguments}
        self.constructors = assemble(rule_sets).signatures

    def obstacle(self, rule: Rule, file: RuleSet, *, with_cause: bool = True) -> Obstacle | None:
        """None if the rule matches."""
        self.files.setdefault(rule, file)
        return self._first_failure(
            Conditions(rule.query, self.constructors, "%0"), (), (rule,), _DEEPEST * with_cause
        )

    def _holds(self, *facts: Expr) -> bool | None:
        """None if they cannot be asked yet, as a variable has no value to compute with."""
        try:
            self.database.run(f"(check {' '.join(map(str, facts))})")
        except EggSmolError as error:
            return False if "Check failed" in str(error) else None
        return True

    def _first_failure(
        self, conditions: Conditions, met: tuple[Expr, ...], path: tuple[Rule, ...], deepest: int = _DEEPEST
    ) -> Obstacle | None:
        pending = list(conditions.all)
        while pending:
            # One that shares no variable with those before it would pair unrelated ops, so it waits.
            bound = {name for fact in met for name in fact.variables()}
            linked = sorted(pending, key=lambda c: bool(c.variables) and bound.isdisjoint(c.variables))
            answers = ((c, self._holds(*met, c.query)) for c in linked)
            if not (asked := next((pair for pair in answers if pair[1] is not None), None)):
                return None
            condition, holds = asked
            if not holds:
                causes = self._causes(condition, met, bound, path) if len(path) <= deepest else ()
                cause = max(causes, key=lambda each: each.progress, default=None)
                progress = 1 - len(pending) / len(conditions.all)
                return Obstacle(self.files[path[-1]], condition, met, progress, conditions.labels, cause)
            pending.remove(condition)
            met += (condition.query,)
        return None

    def _causes(
        self, failed: Condition, met: tuple[Expr, ...], bound: set[str], path: tuple[Rule, ...]
    ) -> Iterator[Obstacle]:
        wanted = failed.subject
        if wanted.head not in self.declared:
            return
        makers = [
            (rule, part)
            for rule in self.files
            for action in rule.actions
            for part in action.walk()
            if part.head == wanted.head and rule not in path
        ]
        # A fact that many rules derive has no one cause, and following each would take long.
        for rule, made in makers if len(makers) <= _MOST_MAKERS // len(path) else ():
            conditions = Conditions(rule.query, self.constructors, f"%{len(path)}")
            matched = {name for fact in rule.query for name in fact.variables()}
            same = tuple(
                call("=", conditions.renamed(given), asked)
                for given, asked in zip(made.arguments, wanted.arguments, strict=True)
                if given.atom in matched or (given.atom and not given.is_name)
                if asked.atom in bound or not any(asked.variables())
            )
            if not same or self._holds(*met, *same):
                found = self._first_failure(conditions, (*met, *same), (*path, rule))
                yield from (replace(found, progress=_reach(found)),) if found else ()

    def near_misses(self, obstacle: Obstacle) -> list[Bindings]:
        """Ways to meet the conditions before an obstacle, as the values of its rule's variables."""
        names = list(
            dict.fromkeys(n for fact in obstacle.met for n in fact.variables() if n in obstacle.labels)
        )
        if not names:
            return []
        query = " ".join(map(str, obstacle.met))
        sorts = [self._sort(query, name) for name in names]
        table = f"%misses{next(_serial)}"
        self.database.run(
            f"(relation {table} ({' '.join(sorts)})) (ruleset {table}.rules)"
            f"(rule ({query}) (({table} {' '.join(names)})) :ruleset {table}.rules) (run {table}.rules 1)"
        )
        snapshot = self.database.snapshot()
        first: dict[Hashable, Value] = {}
        for site, e_class in sorted(snapshot.rows(SITE), key=lambda row: row[0]):
            if 0 <= site < len(self.values):
                first.setdefault(e_class, self.values[site])
        return [
            {
                n: first.get(cell) if s == "Value" else cell
                for n, s, cell in zip(names, sorts, row, strict=False)
            }
            for row in snapshot.rows(table)[:_MOST_MISSES]
        ]

    def _sort(self, query: str, name: str) -> str:
        """egglog infers a variable's sort but does not tell, so see which relation accepts it."""
        for sort in SORTS:
            trial = f"%trial{next(_serial)}"
            self.database.run(f"(relation {trial} ({sort}))")
            with suppress(EggSmolError):
                self.database.run(f"(rule ({query}) (({trial} {name})))")
                return sort
        return "bool"


def _reach(obstacle: Obstacle) -> float:
    """Of two rules that got as far, the one whose cause got further is the nearer miss."""
    return obstacle.progress + (obstacle.cause.progress / 100 if obstacle.cause else 0)
