"""Which rules can matter to a function, worked out from the tables that each reads and writes.

A rule can fire only if every table in its conditions can have a row, with the strings that it asks for.
Rows come from the input and from rules that can fire, so leaving out the other rules changes no result.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from egg_triton.ir.terms import SITE, Term
from egg_triton.rules.language.rulesets import DECLARING
from egg_triton.rules.language.sexpr import Expr

type Strings = frozenset[str] | None
"""What a column or a variable may hold. None is anything, and stands for every other sort too."""

_ALWAYS_LOADED = (SITE, "written", "shape-of", "element-of")


@dataclass(frozen=True)
class Use:
    """A call of a table. No arguments stand for any."""

    table: str
    arguments: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Flow:
    asks: tuple[Use, ...]
    writes: tuple[Use, ...]

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(use.table for use in self.asks)

    @property
    def tables(self) -> frozenset[str]:
        return self.reads.union(use.table for use in self.writes)


def flow_of(query: Iterable[Expr], actions: Iterable[Expr], tables: Collection[str]) -> Flow:
    return Flow(tuple(_uses(query, tables)), tuple(_uses(actions, tables)))


def given_by(declarations: Sequence[Expr], tables: Collection[str]) -> Flow:
    """Facts and globals write rows. A formula or a merge may read a table or build a term at any time."""
    stated = (form for form in declarations if form.head == "let" or form.head not in DECLARING)
    bodies = [form.items[-1] for form in declarations if form.head in ("primitive", "function")]
    return flow_of(bodies, [*stated, *bodies], tables)


def _uses(forms: Iterable[Expr], tables: Collection[str]) -> Iterator[Use]:
    return (Use(part.head, part.arguments) for form in forms for part in form.walk() if part.head in tables)


class _Rows:
    """Which tables may have rows, and the strings that each column may hold."""

    def __init__(self) -> None:
        self.columns: dict[str, list[Strings]] = {table: [] for table in _ALWAYS_LOADED}

    def add(self, table: str, row: list[Strings]) -> bool:
        old = self.columns.get(table)
        pairs = zip(row if old is None else old, row, strict=False)
        self.columns[table] = [None if a is None or b is None else a | b for a, b in pairs]
        return self.columns[table] != old

    def fire(self, flow: Flow) -> bool | None:
        """Whether the rule added anything, or None if it cannot fire."""
        variables: dict[str, Strings] = {}
        for use in flow.asks:
            for argument, column in zip(use.arguments, self.columns[use.table], strict=False):
                if column is None:
                    continue
                asked = _strings(argument, variables)
                if not (both := column if asked is None else asked & column):
                    return None
                if argument.is_name:
                    variables[argument.atom] = both
        return self.write(flow, variables)

    def write(self, flow: Flow, variables: dict[str, Strings]) -> bool:
        added = [self.add(use.table, [_strings(x, variables) for x in use.arguments]) for use in flow.writes]
        return any(added)


def _strings(argument: Expr, variables: dict[str, Strings]) -> Strings:
    text = argument.string
    return variables.get(argument.atom) if text is None else frozenset([text])


def can_fire(flows: Sequence[Flow], given: Flow, terms: Iterable[Term]) -> list[int]:
    rows = _Rows()
    rows.write(given, {})
    for head, *strings in {
        (t.head, *(a if isinstance(a, str) else None for a in t.arguments)) for t in terms
    }:
        rows.add(str(head), [None if text is None else frozenset([text]) for text in strings])
    live: set[int] = set()
    changed = True
    while changed:
        changed = False
        for at, flow in enumerate(flows):
            if flow.reads <= rows.columns.keys() and (added := rows.fire(flow)) is not None:
                live.add(at)
                changed |= added
    return sorted(live)


def feeding(flows: Sequence[Flow], goals: Sequence[bool], tables: Iterable[str]) -> list[int]:
    """The goals, and the rules that lead to them or to these tables."""
    kept, wanted = set[int](), set(tables)
    while new := [
        at
        for at, flow in enumerate(flows)
        if at not in kept and (goals[at] or any(use.table in wanted for use in flow.writes))
    ]:
        kept.update(new)
        wanted.update(*(flows[at].reads for at in new))
    return sorted(kept)
