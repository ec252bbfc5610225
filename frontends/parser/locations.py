"""Locations in IR text: taking them out, and reading lines and names from those that Triton makes up."""

import re
from collections.abc import Iterator

from egg_triton.frontends.parser.mlir import TEXT_FILE
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.syntax import SKIPPED, STRING, closing, quote, unquote

POSITION = re.compile(rf'"{TEXT_FILE}\d+":(\d+):(\d+)')
"""What Triton gives an op that the text did not locate: its own line and column."""

_LOCATION = re.compile(rf"{SKIPPED}|(= *+)?(?<![\w%@$.#^!])(loc)\((#\w++\))?")
_ALIAS_LINE = re.compile(r"^#loc\d* = loc\(.*\n?", re.MULTILINE)
_ALIAS_POSITION = re.compile(rf"^(#loc\d*) = loc\({POSITION.pattern}", re.MULTILINE)
_OP_END = re.compile(r'^ *+[%"}].* loc\((#loc\d*|unknown)\)$', re.MULTILINE)
_NAME = re.compile(r"%([A-Za-z_$.\-][\w$.\-]*)")
_RESULT_NAMES = re.compile(r"(%[\w$.\-:]++(?:,\s*%[\w$.\-:]++)*+)\s*=\s*$")
_LONGEST_NAMES = 400
_PART = re.compile(rf"({STRING}):(\d+):\d+|{STRING}|(#[\w$.\-]+)")
_NAMED = re.compile(r'loc\("(\w+)"(?!:)')
_MOST_ALIASES = 100


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each `loc(...)` that follows an op or an argument starts and ends."""
    at = 0 if "loc(" in text else len(text)
    while found := _LOCATION.search(text, at):
        at = found.end()
        if found[2]:
            if not found[3] and (at := closing(text, at - 1)) < 0:
                return
            if not found[1]:
                yield found.start(), at


def has_locations(text: str) -> bool:
    return any(_spans(text))


def blanked(text: str) -> str:
    """The text with spaces for its locations, so that all else keeps its line and column."""
    pieces, at = [], 0
    for start, end in _spans(text):
        pieces += [text[at:start], "\n".join(" " * len(line) for line in text[start:end].split("\n"))]
        at = end
    return "".join(pieces) + text[at:]


def stripped(printed: str) -> str:
    """What Triton printed, without locations."""
    pieces, at = [], 0
    for start, end in _spans(printed):
        pieces.append(printed[at:start].removesuffix(" "))
        at = end
    return _ALIAS_LINE.sub("", "".join(pieces) + printed[at:])


def set_lines(module: Module, positioned: str) -> None:
    """Give each op its line, from the generic form that Triton printed for the blanked text."""
    lines = {alias: int(line) for alias, line, _ in _ALIAS_POSITION.findall(positioned)}
    # A location is printed at the end of its op, after those of the ops inside it.
    last_first, pending = [], [module.root]
    while pending:
        last_first.append(pending.pop())
        pending += [op for block in last_first[-1].blocks() for op in block.ops]
    for op, alias in zip(last_first, reversed(_OP_END.findall(positioned)), strict=False):
        op.line = lines.get(alias, 0)


def set_lines_and_names(module: Module, text: str) -> None:
    """For a text with no locations. Triton names a value after its location, so give each the text's name."""
    lines = text.encode().split(b"\n")

    def position(holder: Op | Value) -> tuple[int, int]:
        found = POSITION.search(module.location_aliases.get(holder.location[4:-1], holder.location))
        return (int(found[1]), int(found[2]) - 1) if found else (0, 0)

    def excerpt(line: int, start: int, end: int) -> str:
        return lines[line - 1][max(start, 0) : end].decode(errors="replace") if line else ""

    def named(text: str) -> str:
        name = _NAME.match(text)
        return f"loc({quote(name[1])})" if name else ""

    for op in module.root.walk():
        op.line, column = position(op)
        results = _RESULT_NAMES.search(excerpt(op.line, column - _LONGEST_NAMES, column))
        op.location = named(results[1]) if results else ""
        for block in op.blocks():
            for argument in block.arguments:
                line, start = position(argument)
                argument.location = named(excerpt(line, start, start + _LONGEST_NAMES))
    module.location_aliases.clear()


def kernel_line(module: Module, op: Op) -> str:
    """The first place in a source file that the op's location names, outside Triton's own library."""

    def places(location: str, seen: set[str]) -> Iterator[str]:
        for file, line, alias in _PART.findall(location):
            if file:
                yield f"{unquote(file)}:{line}"
            elif alias and alias not in seen and len(seen) < _MOST_ALIASES:
                seen.add(alias)
                yield from places(module.location_aliases.get(alias, ""), seen)

    found = places(op.location, set()) if module.has_locations else ()
    return min(found, key=lambda place: "/triton/language/" in place, default="")


def kernel_name(module: Module, holder: Op | Value) -> str:
    """The variable that its location names, or ""."""
    found = _NAMED.match(module.location_aliases.get(holder.location[4:-1], holder.location))
    return found[1] if found else ""
