"""Users' IR text to a module and back, through Triton's parser and verifier."""

import re
from collections.abc import Iterator

from egg_triton.frontends import worker
from egg_triton.frontends.generic import parse_generic
from egg_triton.frontends.mlir import GENERIC_MARK
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.printer import print_generic
from egg_triton.ir.syntax import STRING, closing, quote

_LOCATION = re.compile(rf"{STRING}|//[^\n]*|(^#[\w$.\-]+ *= *)?(?<![\w%@$.])(loc)\(", re.MULTILINE)
_POSITION = re.compile(r'":(\d+):(\d+)\)$')
_NAME = re.compile(r"%([A-Za-z_$.\-][\w$.\-]*)")
_RESULT_NAMES = re.compile(r"(%[\w$.\-:]+(?:, *%[\w$.\-:]+)*) *= *$")
_FOREIGN_OP = re.compile(r'"(?:ascend|hivm)\.[\w.]+"\s*\(')


def read_module(text: str, source: str = "<input>") -> Module:
    """Parse and verify IR in custom or generic form."""
    if not re.search(r"^\s*(?!//)\S", text, re.MULTILINE):
        raise InputError(f"{source}: there is no IR here")
    bare = _without_locations(text, keep_positions=True)
    if _FOREIGN_OP.search(text):
        module = parse_generic(text, source)
        module.verified, module.has_locations = False, bare != text
        return module
    # An op with no location of its own is given its position, which is how we learn its line.
    positioned = _parsed(bare, source)
    module = positioned if bare == text else _parsed(text, source)
    module.has_locations = bare != text
    lines = text.split("\n")
    for op, twin in zip(module.root.walk(), positioned.root.walk(), strict=True):
        op.line, column = _position(positioned, twin)
        if not module.has_locations:
            _keep_names(module, op, lines, column)
    if not module.has_locations:
        module.location_aliases.clear()
    return module


def write_module(module: Module) -> str:
    """The module as Triton prints it. Raises `worker.RejectedError` if Triton does not verify it."""
    if not module.verified:
        return print_generic(module, locations=module.has_locations)
    text = worker.reprint(print_generic(module), "custom")
    return (text if module.has_locations else _without_locations(text)).strip("\n") + "\n"


def from_generic_form(text: str, source: str) -> Module:
    """Read what `mlir.generic_form` printed."""
    module = parse_generic(text, source)
    del module.root.attributes[GENERIC_MARK]
    for op in module.root.walk():
        op.line = 0
    return module


def _parsed(text: str, source: str) -> Module:
    try:
        return from_generic_form(worker.reprint(text, "generic"), source)
    except worker.RejectedError as error:
        place = f"{source}:{error.line}:{error.column}" if error.line else source
        raise InputError(f"{place}: {error}") from None


def _location_spans(text: str) -> Iterator[tuple[int, int, bool]]:
    """Each `loc(...)` as its start, its end, and whether it defines an alias."""
    at = 0
    while found := _LOCATION.search(text, at):
        at = found.end()
        if found.group(2) and (end := closing(text, at - 1)) > 0:
            yield found.start(), end, bool(found.group(1))
            at = end


def _without_locations(text: str, *, keep_positions: bool = False) -> str:
    pieces, at = [], 0
    for start, end, is_alias in _location_spans(text):
        if keep_positions:
            pieces += [text[at:start], re.sub(r"[^\n]", " ", text[start:end])]
        else:
            pieces.append(text[at:start] if is_alias else text[at:start].removesuffix(" "))
            end += is_alias
        at = end
    return "".join(pieces) + text[at:]


def _position(module: Module, holder: Op | Value) -> tuple[int, int]:
    location = module.location_aliases.get(holder.location[len("loc(") : -1], holder.location)
    found = _POSITION.search(location)
    return (int(found.group(1)), int(found.group(2))) if found else (0, 0)


def _keep_names(module: Module, op: Op, lines: list[str], column: int) -> None:
    """Triton names a value after its location, so give each the name that the text used."""

    def named(text: str) -> str:
        name = _NAME.match(text)
        return f"loc({quote(name.group(1))})" if name else ""

    before = lines[op.line - 1][max(column - 400, 0) : column - 1] if op.line else ""
    results = _RESULT_NAMES.search(before)
    op.location = named(results.group(1)) if results else ""
    for block in op.blocks():
        for argument in block.arguments:
            line, start = _position(module, argument)
            argument.location = named(lines[line - 1][start - 1 : start + 400]) if line else ""
