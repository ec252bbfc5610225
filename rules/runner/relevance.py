"""Which rules can matter to a function, worked out from the tables that each reads and writes.

A rule can fire only if every table in its conditions can have a row, with the strings that it asks for.
Rows come from the input and from rules that can fire, so leaving out the other rules changes no result.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from egg_triton.ir.terms import SITE, Term
from egg_triton.rules.language.sexpr import Expr

type Strings = frozenset[str] | None
"""What a column or a variable may hold. None is anything, and stands for every other sort too."""

_ALWAYS_LOADED = (SITE, "written", "shape-of", "element-of")


class Use(NamedTuple):
    """A call of a table."""

    table: str
    arguments: tuple[frozenset[str] | str, ...] = ()
    """A string, or else the name of a variable; "" for a call. No arguments stand for any."""


@dataclass(frozen=True)
class Flow:
    asks: tuple[Use, ...]
    writes: tuple[Use, ...]
    constants: frozenset[str]
    """The `$names` that it uses."""

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(use.table for use in self.asks)

    @cached_property
    def written(self) -> frozenset[str]:
        return frozenset(use.table for use in self.writes)

    @property
    def tables(self) -> frozenset[str]:
        return self.reads | self.written


def flow_of(query: Iterable[Expr], actions: Iterable[Expr], tables: Collection[str]) -> Flow:
    constants: set[str] = set()

    def uses(forms: Iterable[Expr]) -> tuple[Use, ...]:
        found, pending = [], list(forms)
        for part in pending:
            if part.items:
                pending += part.items[1:]
                if part.head in tables:
                    arguments = (
                        frozenset([x.string or ""]) if x.atom[:1] == '"' else x.atom for x in part.items[1:]
                    )
                    found.append(Use(part.head, tuple(arguments)))
            elif part.atom[:1] == "$":
                constants.add(part.atom)
        return tuple(found)

    return Flow(uses(query), uses(actions), frozenset(constants))


class _Rows:
    """Which tables may have rows, and the columns that may hold only certain strings."""

    def __init__(self) -> None:
        self.columns: dict[str, dict[int, frozenset[str]]] = {table: {} for table in _ALWAYS_LOADED}
        self.changed = set(_ALWAYS_LOADED)

    def add(self, table: str, row: Sequence[Strings]) -> None:
        if (old := self.columns.get(table)) is None:
            new = {at: strings for at, strings in enumerate(row) if strings is not None}
        else:
            new = {at: old[at] | more for at in old if at < len(row) and (more := row[at]) is not None}
        if new != old:
            self.columns[table] = new
            self.changed.add(table)

    def fire(self, flow: Flow) -> bool:
        """False if the strings that the rule asks for cannot be there."""
        variables: dict[str, frozenset[str]] = {}
        for table, arguments in flow.asks:
            for at, column in self.columns[table].items():
                argument = arguments[at]
                asked = variables.get(argument, column) if isinstance(argument, str) else argument
                if not (both := asked & column):
                    return False
                if isinstance(argument, str) and argument:
                    variables[argument] = both
        self.write(flow, variables)
        return True

    def write(self, flow: Flow, variables: dict[str, frozenset[str]]) -> None:
        for table, arguments in flow.writes:
            if self.columns.get(table) != {}:
                self.add(
                    table, [variables.get(each) if isinstance(each, str) else each for each in arguments]
                )


def can_fire(flows: Sequence[Flow], given: Flow, terms: Iterable[Term]) -> list[int]:
    rows = _Rows()
    rows.write(given, {})
    for head, row in {(t.head, tuple(a if type(a) is str else None for a in t.arguments)) for t in terms}:
        rows.add(head, [None if text is None else frozenset([text]) for text in row])
    live = {at for at, flow in enumerate(flows) if not flow.reads and rows.fire(flow)}
    while changed := rows.changed:
        rows.changed, filled = set(), set(rows.columns)
        for at, flow in enumerate(flows):
            if not changed.isdisjoint(flow.reads) and flow.reads <= filled and rows.fire(flow):
                live.add(at)
    return sorted(live)


def feeding(flows: Sequence[Flow], goals: Sequence[bool], tables: Iterable[str]) -> list[int]:
    """The goals, and the rules that lead to them or to these tables."""
    writers: dict[str, list[int]] = defaultdict(list)
    for at, flow in enumerate(flows):
        for table in flow.written:
            writers[table].append(at)
    kept: set[int] = set()
    pending = [at for at, is_goal in enumerate(goals) if is_goal]
    pending += (at for table in tables for at in writers.pop(table, ()))
    while pending:
        if (at := pending.pop()) not in kept:
            kept.add(at)
            pending += (writer for table in flows[at].reads for writer in writers.pop(table, ()))
    return sorted(kept)
