"""egglog source as s-expressions that remember where they stood."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from egg_triton.ir.errors import InputError

MAX_DEPTH = 100

_TOKEN = re.compile(
    r'(?P<comment>;[^\n]*)|(?P<open>\()|(?P<close>\))|"(?:[^"\\]|\\.)*"|[^\s();"]+|(?P<stray>")', re.S
)
_HEX = re.compile(r"0x[0-9A-Fa-f]{1,16}")


@dataclass(frozen=True)
class Expr:
    """An atom, which has `atom`, or a list, which has `items`. `at` is its offset in the file."""

    atom: str = ""
    items: tuple[Expr, ...] = ()
    at: int = 0

    @property
    def head(self) -> str:
        return self.items[0].atom if self.items else ""

    @property
    def arguments(self) -> tuple[Expr, ...]:
        return self.items[1:]

    def walk(self) -> Iterator[Expr]:
        yield self
        for item in self.items:
            yield from item.walk()

    def __str__(self) -> str:
        if _HEX.fullmatch(self.atom):
            # egglog has no hexadecimal, and masks are unreadable without it.
            return str(int.from_bytes(int(self.atom, 16).to_bytes(8), signed=True))
        return self.atom or f"({' '.join(map(str, self.items))})"


def call(head: str, *arguments: Expr, at: int = 0) -> Expr:
    return Expr(items=(Expr(head, at=at), *arguments), at=at)


def place(source: str, text: str, at: int) -> str:
    return f"{source}:{text.count('\n', 0, at) + 1}:{at - text.rfind('\n', 0, at)}"


def read_forms(text: str, source: str) -> list[tuple[Expr, list[str]]]:
    """Each top-level form, with the lines of the comment that stands right above it."""
    forms: list[tuple[Expr, list[str]]] = []
    comment: list[str] = []
    open_lists: list[tuple[int, list[Expr]]] = []
    end = 0
    for token in _TOKEN.finditer(text):
        if not open_lists and text.count("\n", end, token.start()) > 1:
            comment = []
        end = token.end()
        if token.lastgroup == "comment":
            comment += [] if open_lists else [token.group().lstrip(";").strip()]
            continue
        if token.lastgroup == "open" and len(open_lists) < MAX_DEPTH:
            open_lists.append((token.start(), []))
            continue
        if token.lastgroup == "close" and open_lists:
            at, items = open_lists.pop()
            expr = Expr(items=tuple(items), at=at)
        elif token.lastgroup is None and open_lists:
            expr = Expr(token.group(), at=token.start())
        else:
            problem = {
                "open": f"terms nest more than {MAX_DEPTH} deep",
                "close": "this ')' closes nothing",
                "stray": "this string is never closed",
            }.get(token.lastgroup or "", "expected '('")
            raise InputError(f"{place(source, text, token.start())}: {problem}")
        if open_lists:
            open_lists[-1][1].append(expr)
        else:
            forms.append((expr, comment))
            comment = []
    if open_lists:
        raise InputError(f"{place(source, text, open_lists[0][0])}: this '(' is never closed")
    return forms
