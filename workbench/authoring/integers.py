"""What the integer analysis knows of each of a function's values."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from egg_triton.extract.targets.target import Target
from egg_triton.ir.nodes import Value
from egg_triton.ir.terms import SITE, Terms
from egg_triton.ir.types import bits_of
from egg_triton.rules.language import rulesets
from egg_triton.rules.runner.budget import Budget
from egg_triton.rules.runner.saturation import saturate

_CONDITIONS = ("always", "never")
_RUNS = ("equal-run", "consecutive-run", "aligned-run")
_TABLES = ("lowest", "highest", "divisor", "zero-bits", "one-bits", *_CONDITIONS, *_RUNS, "headroom")


class Fact(NamedTuple):
    """`(table v key)` is `number`. A run's key is its axis, and headroom's is the bound."""

    table: str
    key: int | Value | None
    number: int


def integer_facts(terms: Terms, target: Target) -> dict[Value, list[Fact]]:
    analysis = rulesets.with_imports([rulesets.builtin("integers")])
    snapshot = saturate(terms, analysis, target.facts(), Budget(), prunes=False).database.snapshot()
    members: dict[Hashable, list[Value]] = defaultdict(list)
    for site, e_class in sorted(snapshot.rows(SITE), key=lambda row: row[0]):
        members[e_class].append(terms.values[site])
    facts: dict[Value, list[Fact]] = defaultdict(list)
    for table in _TABLES:
        for e_class, *keys, number in snapshot.rows(table):
            key = members[keys[0]][0] if table == "headroom" else next(iter(keys), None)
            for value in members[e_class]:
                facts[value].append(Fact(table, key, 0 if table in _CONDITIONS else number))
    return facts


def as_conditions(value: Value, facts: list[Fact], names: Mapping[Value, str]) -> Iterator[str]:
    """Those that say more than the value's type does, as a rule would ask for them."""
    name, top = names[value], 1 << bits_of(value.type) - 1
    of_its_type = {"lowest": -top, "highest": top - 1, "divisor": 1, "zero-bits": 0, "one-bits": 0}
    for table, key, number in facts:
        if table in _CONDITIONS:
            yield f"({table} {name})"
        elif table in of_its_type and (number == of_its_type[table] or top == 1):
            continue
        elif table.endswith("-bits"):
            yield f"(= ({table} {name}) {number})"
        elif not isinstance(key, Value) or key in names:
            second = "" if key is None else f" {names[key] if isinstance(key, Value) else key}"
            yield f"({'<=' if table == 'highest' else '>='} ({table} {name}{second}) {number})"
