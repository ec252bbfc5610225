"""A thin layer over egglog's bindings: run programs, load tables, read tables back."""

import logging
import os
import tempfile
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from egglog import bindings

from egg_triton.ir.syntax import quote, unquote

# egglog logs every command at INFO, tens of thousands of lines a compile. A level that is set is respected.
if not logging.getLogger("egglog").level:
    logging.getLogger("egglog").setLevel(logging.WARNING)

type Cell = int | float | str


def literal(cell: Cell) -> str:
    """A value as egglog source. Strings are escaped to printable ASCII, so they stay strings."""
    return f'"{_escaped(cell).replace("\\", "\\\\")}"' if isinstance(cell, str) else _number(cell)


@lru_cache(maxsize=1024)
def _escaped(text: str) -> str:
    return quote(text)[1:-1]


def _number(cell: int | float) -> str:
    return repr(cell) if isinstance(cell, float) else str(int(cell))


class Database:
    """One egglog e-graph."""

    def __init__(self) -> None:
        self.egraph = bindings.EGraph()

    def run(self, program: str, filename: str | None = None) -> list[Any]:
        return self.egraph.parse_and_run_program(program, filename=filename)

    def step(self, ruleset: str, iterations: int = 1) -> Any:
        """Run a ruleset, and return egglog's report. A run cannot be interrupted, so keep it short."""
        return self.run(f"(run {ruleset} {iterations})")[0].report

    def sizes(self) -> list[tuple[str, int]]:
        """Each table's name, and its number of rows."""
        return list(self.run("(print-size)")[0].sizes)

    def load(self, tables: Mapping[str, Iterable[Sequence[Cell]]]) -> None:
        """Fill declared relations of i64, f64 and String. Files load a hundred times faster than source."""
        with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
            commands = []
            for index, (name, rows) in enumerate(tables.items()):
                lines = [
                    "\t".join(_escaped(c) if isinstance(c, str) else _number(c) for c in row) for row in rows
                ]
                if lines:
                    with open(path := os.path.join(folder, str(index)), "wb") as file:
                        file.write("\n".join([*lines, ""]).encode("ascii"))
                    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
                    commands.append(f'(input {name} "{escaped}")')
            self.run("".join(commands))

    def snapshot(self) -> "Snapshot":
        return Snapshot(self.egraph)


class Snapshot:
    """The tables of a database at one moment."""

    def __init__(self, egraph: bindings.EGraph) -> None:
        self.tables = egraph.freeze().functions
        self.decoders: dict[str, Callable[[Any], Hashable]] = {
            "i64": egraph.value_to_i64,
            "f64": egraph.value_to_f64,
            "bool": egraph.value_to_bool,
            "String": cache(lambda value: unquote(f'"{egraph.value_to_string(value)}"')),
            "Dims": cache(lambda value: tuple(map(egraph.value_to_i64, egraph.value_to_vec(value)))),
        }

    def rows(self, name: str, *, subsumed: bool = True) -> list[tuple[Any, ...]]:
        """Each row as its arguments, then its output. An e-class comes back as an opaque, hashable id."""
        if not (rows := (table := self.tables[name]).rows):
            return []
        decoders = [self.decoders.get(sort) for sort in (*table.input_sorts, table.output_sort)]
        return [
            tuple(
                decode(value) if decode else value
                for decode, value in zip(decoders, (*row.inputs, row.output), strict=True)
            )
            for row in rows
            if subsumed or not row.subsumed
        ]
