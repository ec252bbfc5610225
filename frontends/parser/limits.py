"""The largest input that is read, and a quick scan that refuses more before any parser sees it."""

import re

from egg_triton.ir.errors import InputError
from egg_triton.ir.syntax import ALIAS_USE, SKIPPED

MAX_BYTES = 64 << 20
MAX_OPS = 200_000
MAX_NESTING = 100
MAX_ALIAS = 1 << 20

TOO_LONG = f"more than {MAX_BYTES >> 20} MiB of text; pass one kernel at a time"
TOO_MANY_OPS = f"more than {MAX_OPS:,} ops; split the module"
TOO_DEEP = f"regions nest more than {MAX_NESTING} deep; flatten the kernel"
ALIAS_TOO_LONG = f"this alias expands to more than {MAX_ALIAS >> 20} MiB"

_OP = re.compile(r'^[ \t]*+(?:%[^=\n]*+=[ \t]*+)?"?[a-z_]++\.[a-z]', re.MULTILINE)
_BRACE = re.compile(rf"{SKIPPED}|[{{}}]")
_ALIAS = re.compile(r"^[ \t]*+([#!][\w$\-]++) *+= *+(?!loc\()(.*)", re.MULTILINE)
_ATTRIBUTE_BRACES = 4
"""Attributes and layouts are written in braces too. The reader of generic form counts regions exactly."""


def check_limits(text: str, source: str, skipped_lines: int = 0) -> None:
    def refuse(at: int, message: str) -> InputError:
        return InputError(f"{source}:{text.count('\n', 0, at) + 1 + skipped_lines}: {message}")

    if len(text) > MAX_BYTES:
        raise InputError(f"{source}: {TOO_LONG}")
    if text.count("\n") > MAX_OPS:
        for count, op in enumerate(_OP.finditer(text), 1):
            if count > MAX_OPS:
                raise refuse(op.start(), TOO_MANY_OPS)
    if text.count("{") > MAX_NESTING:
        depth = 0
        for mark in _BRACE.finditer(text):
            depth += (mark[0] == "{") - (mark[0] == "}")
            if depth > MAX_NESTING + _ATTRIBUTE_BRACES:
                raise refuse(mark.start(), TOO_DEEP)
    sizes: dict[str, int] = {}
    for alias in _ALIAS.finditer(text):
        sizes[alias[1]] = len(alias[2]) + sum(sizes.get(use, 0) for use in ALIAS_USE.findall(alias[2]))
        if sizes[alias[1]] > MAX_ALIAS:
            raise refuse(alias.start(), ALIAS_TOO_LONG)
