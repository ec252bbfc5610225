"""A database that holds a program's rules, and serves one function after another.

egglog takes longer to compile a rule than to run it on a kernel. So a rule is compiled when a function first
needs it, and between functions the tables are emptied and the rules are kept.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from egg_triton.rules.language.rulesets import RuleSet
from egg_triton.rules.runner.database import Database
from egg_triton.rules.runner.program import Program

_MOST_USES = 200
"""egglog keeps every id, string and ruleset that it has seen, so a session does not live for ever."""


class Session:
    def __init__(self, program: Program) -> None:
        self.database = Database()
        self.database.run(program.declarations)
        self.uses = 0
        self._defined: set[str] = set(program.ops)
        self._combined: dict[tuple[str, ...], str] = {}

    def define(self, sources: Iterable[tuple[str, str]]) -> None:
        """Run each piece of egglog source, unless one of its name has been run before."""
        new = {name: text for name, text in sources if name not in self._defined}
        self._defined.update(new)
        self.database.run("\n".join(new.values()))

    def combined(self, rulesets: Iterable[str]) -> str:
        """The name of one ruleset with all of these."""
        if (parts := tuple(rulesets)) not in self._combined:
            name = self._combined[parts] = f"%combined{len(self._combined)}"
            self.database.run(f"(unstable-combined-ruleset {name} {' '.join(parts)})")
        return self._combined[parts]

    def empty(self) -> None:
        filled = [name for name, size in self.database.sizes() if size and not name.startswith("$")]
        if any(f"%empty.{name}" not in self._defined for name in filled):
            tables = self.database.snapshot().tables
            self.define((f"%empty.{name}", _emptying(name, len(tables[name].input_sorts))) for name in filled)
        self.database.step(self.combined(f"%empty.{name}" for name in filled))


def _emptying(table: str, arity: int) -> str:
    row = f"({table} {' '.join(f'%{at}' for at in range(arity))})"
    return f"(ruleset %empty.{table}) (rule ({row}) ((delete {row})) :ruleset %empty.{table})"


@lru_cache(maxsize=6)
def _idle(rule_sets: tuple[RuleSet, ...]) -> list[Session]:
    return []


@contextmanager
def borrowed(program: Program) -> Iterator[Session]:
    """A session that no other thread has. One in which something failed is not lent again."""
    idle = _idle(program.rule_sets)
    try:
        session = idle.pop()
    except IndexError:
        session = Session(program)
    else:
        session.empty()
    yield session
    session.uses += 1
    if program.is_repeatable and session.uses < _MOST_USES:
        idle.append(session)
