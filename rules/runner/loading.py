"""Put a function's terms into egglog, as tables that small rules turn into terms."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from egg_triton.ir.nodes import Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import SITE, Literal, Term, Terms
from egg_triton.ir.types import element_of, shape_of
from egg_triton.rules.language import vocabulary
from egg_triton.rules.runner.database import Cell, literal
from egg_triton.rules.runner.program import Program
from egg_triton.rules.runner.session import Session

_TYPES, _UNTYPED = "%types", "%untyped"
_CONSTANTS = "(relation %tuple (i64 Dims)) (relation %str (i64 String))"


def load(session: Session, program: Program, terms: Terms, facts: Iterable[Term]) -> None:
    sites = {value: site for site, value in enumerate(terms.values)}
    interned: dict[tuple[int, ...] | str, int] = {}
    tables: dict[tuple[str, tuple[type, ...]], list[list[Cell]]] = defaultdict(list)

    def add(head: str, *arguments: Value | Literal) -> None:
        row: list[Cell] = []
        for argument in arguments:
            if isinstance(argument, Value):
                row.append(sites[argument])
            elif isinstance(argument, (str, tuple)):
                row.append(interned.setdefault(argument, len(interned)))
            else:
                row.append(argument)
        tables[head, tuple(map(type, arguments))].append(row)

    for value in terms.values:
        if term := terms.definitions.get(value):
            add(term.head, value, *term.arguments)
        if (element := str(element_of(value.type))) != "none":
            add(_TYPES, value, shape_of(value.type), element)
        elif not term:
            add(_UNTYPED, value)
    for fact in facts:
        add(fact.head, *fact.arguments)

    loaders = [_loader(head, kinds, is_term=head in program.signatures) for head, kinds in tables]
    ops = [(head, vocabulary.declaration(TERM_OPS[head])) for head, _ in tables if head in TERM_OPS]
    session.define([("%constants", _CONSTANTS), *ops, *loaders])
    constants = " ".join(f"(%{type(key).__name__} {index} {_source(key)})" for key, index in interned.items())
    session.database.run(program.facts + constants)
    session.database.load({name: rows for (name, _), rows in zip(loaders, tables.values(), strict=True)})
    session.database.step(session.combined(f"{name}.rule" for name, _ in sorted(loaders)))


def _source(constant: tuple[int, ...] | str) -> str:
    if isinstance(constant, str):
        return literal(constant)
    return f"(vec-of {' '.join(map(str, constant))})" if constant else "(vec-empty)"


@lru_cache(maxsize=1024)
def _loader(head: str, kinds: tuple[type, ...], *, is_term: bool) -> tuple[str, str]:
    """The table to load, and the source that declares it with its rule."""
    table = f"%load.{head}.{'.'.join(kind.__name__ for kind in kinds)}"
    columns = [f"%c{at}" for at in range(len(kinds))]
    query, arguments = [f"({table} {' '.join(columns)})"], []
    for column, kind in zip(columns, kinds, strict=True):
        if kind in (str, tuple):
            query.append(f"(%{kind.__name__} {column} {column}.value)")
        arguments.append(
            f"({SITE} {column})" if kind is Value else f"{column}.value" if kind in (str, tuple) else column
        )
    if head == _TYPES:
        value, shape, element = arguments
        action = f"(written {value}) (set (shape-of {value}) {shape}) (set (element-of {value}) {element})"
    elif head == _UNTYPED:
        action = arguments[0]
    elif is_term:
        action = f"(union {arguments[0]} ({head} {' '.join(arguments[1:])}))"
    else:
        action = f"({head} {' '.join(arguments)})"
    sorts = " ".join("f64" if kind is float else "i64" for kind in kinds)
    rule = f"(rule ({' '.join(query)}) ({action}) :ruleset {table}.rule)"
    return table, f"(relation {table} ({sorts})) (ruleset {table}.rule) {rule}"
