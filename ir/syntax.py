"""The lexical level of MLIR: strings, brackets and comma-separated lists."""

import re

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# A scan takes an unclosed string to the end of its line, or it would start again at every quote inside it.
_SCANNED_STRING = STRING + "?"
SKIPPED = rf"{_SCANNED_STRING}|//[^\n]*"
"""What a scan of whole lines passes over: a string or a comment."""
ALIAS_USE = re.compile(rf"{_SCANNED_STRING}|[#!][\w$.\-]+")
_MARK = re.compile(rf"{_SCANNED_STRING}|->|[<>()\[\]{{}},]")
_BRACKET = re.compile(rf'{STRING}|//[^\n]*|->|[<>()\[\]{{}}"]')
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t"}


def closing(text: str, start: int) -> int:
    """The index just past the bracket that matches the one at `start`, or -1."""
    expected: list[str] = []
    for mark in _BRACKET.finditer(text, start):
        token = mark.group()
        if token in _CLOSERS:
            expected.append(_CLOSERS[token])
        elif len(token) == 1:
            if not expected or token != expected.pop():
                break
            if not expected:
                return mark.end()
    return -1


def split_list(text: str) -> list[str]:
    """Split at the commas that no bracket or string encloses."""
    items, depth, start = [], 0, 0
    for mark in _MARK.finditer(text):
        token = mark.group()
        if token in ("<", "(", "[", "{"):
            depth += 1
        elif token in (">", ")", "]", "}"):
            depth -= 1
        elif token == "," and depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    last = text[start:].strip()
    return [*items, last] if last or items else []


def entries(text: str) -> dict[str, str]:
    """The entries of a dictionary's body, `a = 1, b`. A unit entry has the empty value."""
    found = {}
    for item in split_list(text):
        quoted = re.match(STRING, item)
        key = quoted.group() if quoted else item.partition("=")[0].strip()
        found[unquote(key) if quoted else key] = item[len(key) :].strip().removeprefix("=").strip()
    return found


def quote(text: str) -> str:
    """Any text as an MLIR string literal."""
    data = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data) + '"'


def unquote(literal: str) -> str:
    """The text of an MLIR string literal."""

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match.group(1)
        return bytes([int(code, 16)]) if len(code) == 2 else _NAMED_ESCAPES.get(code, code)

    return _ESCAPE.sub(unescape, literal[1:-1].encode(errors="surrogateescape")).decode(
        errors="surrogateescape"
    )
