"""Run use-analysis.egg on functions, and read its answers."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from egg_triton.ir.nodes import Op
from egg_triton.rules.language.rulesets import USE_ANALYSIS, builtin_path
from egg_triton.rules.runner.database import Database
from egg_triton.rules.uses.facts import Facts, Operand

USE_TYPES = UNDEFINED, META, DATA, MIX = ("Undefined", "MetaUse", "DataUse", "MixUse")
"""The lattice, by the number that the rules give each element."""
_ITERATIONS_AT_ONCE = 2000


@cache
def _program() -> str:
    return builtin_path(USE_ANALYSIS).read_text(encoding="utf-8")


class Analysis:
    """The rulesets run in the order of their file, as far as each question needs."""

    def __init__(self, functions: Sequence[Op]) -> None:
        self.facts = Facts(functions)
        self._database = Database()
        self._database.run(_program())
        self._database.load(self.facts.tables)
        self._pending: list[str] = re.findall(r"^\(ruleset (\S+)\)", _program(), re.MULTILINE)

    def tables(self, ruleset: str, *names: str) -> list[list[tuple[Any, ...]]]:
        """The rows of some tables, once every ruleset up to this one has run."""
        while ruleset in self._pending:
            # In pieces, since Ctrl-C cannot interrupt egglog.
            command = f"(run {self._pending.pop(0)} {_ITERATIONS_AT_ONCE})"
            while self._database.run(command)[0].report.updated:
                pass
        snapshot = self._database.snapshot()
        return [snapshot.rows(name) for name in names]

    def op(self, number: int) -> Op:
        node = self.facts.nodes[number]
        assert isinstance(node, Op)
        return node

    def splits(self) -> tuple[list[Op], dict[Op, list[Operand]]]:
        """The mixed ops; and those to clone, each with the operands that are to read its clone."""
        mixed, redirects = self.tables("splitting", "mixed", "redirect")
        readers: dict[Op, list[Operand]] = {}
        for op, number, *_ in sorted(row[:2] for row in redirects):
            operand = self.facts.nodes[number]
            assert isinstance(operand, Operand)
            readers.setdefault(self.op(op), []).append(operand)
        return [self.op(row[0]) for row in mixed], readers

    def tags(self) -> dict[Op, str]:
        """Each op's tag. It is empty for a scalar that only forms addresses."""
        (rows,) = self.tables("promotion", "tag")
        return {self.op(op): tag for op, tag in rows}
