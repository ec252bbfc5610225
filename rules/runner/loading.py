"""Put a function's terms into egglog, as tables that small rules turn into terms."""

from collections import defaultdict

from egg_triton.ir.nodes import Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import SITE, Literal, Terms
from egg_triton.ir.types import element_of, shape_of
from egg_triton.rules.language import vocabulary
from egg_triton.rules.runner.database import Cell, Database, literal
from egg_triton.rules.runner.program import Program

_TYPES = "%types"


def load(database: Database, program: Program, terms: Terms) -> None:
    sites = {value: site for site, value in enumerate(terms.values)}
    interned: dict[tuple[int, ...] | str, int] = {}
    tables: dict[tuple[str, tuple[type, ...]], list[list[Cell]]] = defaultdict(list)

    def cell(argument: Value | Literal) -> Cell:
        if isinstance(argument, Value):
            return sites[argument]
        return interned.setdefault(argument, len(interned)) if isinstance(argument, str | tuple) else argument

    def add(head: str, *arguments: Value | Literal) -> None:
        tables[head, tuple(map(type, arguments))].append([cell(argument) for argument in arguments])

    for value in terms.values:
        if term := terms.definitions.get(value):
            add(term.head, value, *term.arguments)
        if str(value.type) != "none":
            add(_TYPES, value, shape_of(value.type), str(element_of(value.type)))
    for fact in terms.facts:
        add(fact.head, *fact.arguments)

    undeclared = dict.fromkeys(head for head, _ in tables if head in TERM_OPS and head not in program.ops)
    lines = [vocabulary.declaration(TERM_OPS[head]) for head in undeclared]
    lines += ["(ruleset %load)", "(relation %tuple (i64 Dims))", "(relation %str (i64 String))"]
    lines += [_loader(index, *key, is_term=key[0] in program.signatures) for index, key in enumerate(tables)]
    constants = " ".join(f"(%{type(key).__name__} {index} {_source(key)})" for key, index in interned.items())
    database.run("\n".join([*lines, f"(rule () ({constants}) :ruleset %load)"]))
    database.load({f"%table{index}": rows for index, rows in enumerate(tables.values())})
    database.run("(run %load 2)")


def _source(constant: tuple[int, ...] | str) -> str:
    if isinstance(constant, str):
        return literal(constant)
    return f"(vec-of {' '.join(map(str, constant))})" if constant else "(vec-empty)"


def _loader(index: int, head: str, kinds: tuple[type, ...], *, is_term: bool) -> str:
    columns = [f"c{at}" for at in range(len(kinds))]
    query, arguments = [f"(%table{index} {' '.join(columns)})"], []
    for column, kind in zip(columns, kinds, strict=True):
        if kind in (str, tuple):
            query.append(f"(%{kind.__name__} {column} {column}.value)")
        arguments.append(
            f"({SITE} {column})" if kind is Value else f"{column}.value" if kind in (str, tuple) else column
        )
    if head == _TYPES:
        value, shape, element = arguments
        action = f"(written {value}) (set (shape-of {value}) {shape}) (set (element-of {value}) {element})"
    elif is_term:
        action = f"(union {arguments[0]} ({head} {' '.join(arguments[1:])}))"
    else:
        action = f"({head} {' '.join(arguments)})"
    sorts = " ".join("f64" if kind is float else "i64" for kind in kinds)
    return f"(relation %table{index} ({sorts})) (rule ({' '.join(query)}) ({action}) :ruleset %load)"
