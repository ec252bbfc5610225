"""egglog source as s-expressions that remember where they stood."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from egg_triton.ir.errors import InputError
from egg_triton.ir.syntax import quote, unquote

MAX_DEPTH = 100
_EXAMPLES_HINT = "; examples come after a line '// -----'"

_TOKEN = re.compile(
    r'(?P<comment>;[^\n]*)|(?P<open>\()|(?P<close>\))|"(?:[^"\\]|\\.)*"|[^\s();"]+|(?P<stray>")', re.S
)
_HEX = re.compile(r"0x[0-9A-Fa-f]{1,16}")
_LITERAL = re.compile(r'".*|true|false|[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|NaN|-?inf', re.S | re.A)
_STRING = re.compile(r'"(?:[^"\\\n]|\\["\\nt])*"')
_SCOPE = re.compile(r"%in\w{8}")
_MADE_UP = re.compile(r"%(any\d+|part\d+|matched)")


# Nothing changes one, but a frozen dataclass takes three times as long to make, and there are many.
@dataclass(slots=True, unsafe_hash=True)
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

    @property
    def is_name(self) -> bool:
        """Whether it is an atom other than a literal."""
        return _is_name(self.atom)

    @property
    def string(self) -> str | None:
        """The text of a string literal."""
        return unquote(self.atom) if self.atom.startswith('"') else None

    def variables(self) -> Iterator[str]:
        """Every name that is not called."""
        if self.is_name:
            yield self.atom
        for argument in self.arguments:
            yield from argument.variables()

    def mapped(self, change: Callable[[Expr], Expr]) -> Expr:
        """With `change` applied to each argument, innermost first, and then to the whole."""
        if not self.items:
            return change(self)
        return change(Expr("", (self.items[0], *[each.mapped(change) for each in self.items[1:]]), self.at))

    def walk(self) -> Iterator[Expr]:
        yield self
        for item in self.items:
            yield from item.walk()

    def __str__(self) -> str:
        if not self.atom or _is_name(self.atom):
            return self.atom or f"({' '.join(map(str, self.items))})"
        if _HEX.fullmatch(self.atom):
            # egglog has no hexadecimal, and masks are unreadable without it.
            return str(int.from_bytes(int(self.atom, 16).to_bytes(8), signed=True))
        if self.string is not None:
            # The database holds text as MLIR escapes it, which leaves nothing that egglog could misread.
            return quote(self.string).replace("\\", "\\\\")
        return self.atom


@lru_cache(maxsize=4096)
def _is_name(atom: str) -> bool:
    return bool(atom) and not _LITERAL.fullmatch(atom) and not _HEX.fullmatch(atom)


def call(head: str, *arguments: Expr, at: int = 0) -> Expr:
    return Expr(items=(Expr(head, at=at), *arguments), at=at)


def scope_of(file: str) -> str:
    """The suffix for a file's own names."""
    return f"%in{hashlib.sha256(ascii(file).encode()).hexdigest()[:8]}"


def as_written(text: str) -> str:
    """Without what we added to a file's names, and with `_` for the names that we made up."""
    return _MADE_UP.sub("_", _SCOPE.sub("", text))


def place(source: str, text: str, at: int) -> str:
    return f"{source}:{text.count('\n', 0, at) + 1}:{at - text.rfind('\n', 0, at)}"


def read_forms(text: str, source: str) -> list[tuple[Expr, list[str]]]:
    """Each top-level form, with the lines of the comment that stands right above it.

    A line of tags is never lost: it counts past a blank line, inside its form, and at the end of its last
    line.
    """
    forms: list[tuple[Expr, list[str]]] = []
    comment: list[str] = []
    open_lists: list[tuple[int, list[Expr]]] = []
    end = 0
    for token in _TOKEN.finditer(text):
        if not open_lists and text.count("\n", end, token.start()) > 1:
            comment = [line for line in comment if line.startswith("@")]
        is_trailing, end = forms and not open_lists and "\n" not in text[end : token.start()], token.end()
        if token.lastgroup == "comment":
            if (line := token.group().lstrip(";").strip()).startswith("@") or not (open_lists or is_trailing):
                (forms[-1][1] if is_trailing else comment).append(line)
            continue
        if token.lastgroup == "open" and len(open_lists) < MAX_DEPTH:
            open_lists.append((token.start(), []))
            continue
        if token.lastgroup == "close" and open_lists:
            at, items = open_lists.pop()
            expr = Expr(items=tuple(items), at=at)
        elif token.lastgroup is None and token[0].startswith('"') and not _STRING.fullmatch(token[0]):
            problem = 'a string ends on its line, and its escapes are \\", \\\\, \\n and \\t'
            raise InputError(f"{place(source, text, token.start())}: {problem}")
        elif token.lastgroup is None and open_lists:
            expr = Expr(token.group(), at=token.start())
        else:
            problem = {
                "open": f"terms nest more than {MAX_DEPTH} deep",
                "close": "this ')' closes nothing",
                "stray": "this string is never closed",
            }.get(token.lastgroup or "", f"expected '(' or ';', not {token[0][:20]!r}{_EXAMPLES_HINT}")
            raise InputError(f"{place(source, text, token.start())}: {problem}")
        if open_lists:
            open_lists[-1][1].append(expr)
        else:
            forms.append((expr, comment))
            comment = []
    if open_lists:
        raise InputError(f"{place(source, text, open_lists[0][0])}: this '(' is never closed")
    return forms
