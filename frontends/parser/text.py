"""Users' IR text to a module and back, through Triton's parser and verifier."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from egg_triton.frontends.parser import foreign, locations, sections, worker
from egg_triton.frontends.parser.advice import PASS_TRITON_IR, explained
from egg_triton.frontends.parser.generic import parse_generic
from egg_triton.frontends.parser.limits import check_limits
from egg_triton.frontends.parser.mlir import GENERIC_MARK
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module
from egg_triton.ir.printer import print_generic

_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_BLOBS = re.compile(r"^[ \t]*+dialect_resources:", re.MULTILINE)


@dataclass(frozen=True)
class _Input:
    """One module's text, within the limits. It begins after `skipped_lines` lines of its source."""

    text: str
    source: str
    skipped_lines: int


def read_module(text: str, source: str = "<input>") -> Module:
    """Parse and verify IR in custom or generic form."""
    return _read(_admitted(text, source))


def write_module(module: Module) -> str:
    """The module as Triton prints it. Raises `worker.RejectedError` if Triton does not verify it."""
    if not module.verified:
        return print_generic(module, locations=module.has_locations)
    text = worker.reprint(print_generic(module), "custom")
    return _trimmed(text if module.has_locations else locations.stripped(text))


def normalized(text: str, source: str = "<input>") -> str:
    """What reading and writing a module gives. For IR that a compiler printed, that takes a single parse."""
    given = _admitted(text, source)
    is_foreign = foreign.has_foreign_ops(given.text) or foreign.is_foreign_generic(given.text)
    if locations.has_locations(given.text) and not is_foreign:
        printed = _reprinted(given, "custom")
        if not locations.POSITION.search(printed):
            return _trimmed(printed)
    return write_module(_read(given))


def from_generic_form(text: str, source: str) -> Module:
    """Read what `mlir.generic_form` printed."""
    module = parse_generic(locations.POSITION.sub("unknown", text), source)
    del module.root.attributes[GENERIC_MARK]
    for op in module.root.walk():
        op.line = 0
    return module


def _trimmed(text: str) -> str:
    return text.strip("\n") + "\n"


def _admitted(text: str, source: str) -> _Input:
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    body = text.lstrip("\n")
    skipped = len(text) - len(body)
    if sections.is_log(body):
        body = sections.pick(sections.sections(text), None, source).text
        skipped = 0
    check_limits(body, source, skipped)
    if not sections.holds_ir(body):
        raise InputError(f"{source}: there is no IR here")
    if found := _NOT_TEXT.search(body) or _BLOBS.search(body):
        place = f"{source}:{body.count('\n', 0, found.start()) + 1 + skipped}"
        if found.re is _BLOBS:
            raise InputError(f"{place}: dialect_resources are not read; write the constants as dense<...>")
        advice = "save it without terminal colours" if found[0] == "\x1b" else PASS_TRITON_IR
        raise InputError(f"{place}: the control character U+{ord(found[0]):04X} is not IR; {advice}")
    return _Input(body, source, skipped)


def _read(given: _Input) -> Module:
    located = locations.has_locations(given.text)
    if foreign.is_foreign_generic(given.text):
        module = parse_generic(given.text, given.source, given.skipped_lines)
        module.verified, module.has_locations = False, located
        return module
    disguise = None
    if foreign.has_foreign_ops(given.text):
        disguise = foreign.disguised(given.text, given.source, given.skipped_lines)
        given = replace(given, text=disguise.text)
    generic = _reprinted(given, "generic")
    # An op with no location of its own is given its position, which is how we learn its line.
    if located:
        module = from_generic_form(generic, given.source)
        with suppress(worker.RejectedError):
            locations.set_lines(module, worker.reprint(locations.blanked(given.text), "generic"))
    else:
        module = parse_generic(generic, given.source)
        del module.root.attributes[GENERIC_MARK]
        locations.set_lines_and_names(module, given.text)
    module.has_locations = located
    for op in module.root.walk() if given.skipped_lines else ():
        op.line += given.skipped_lines * bool(op.line)
    if disguise:
        disguise.reveal(module)
    return module


def _reprinted(given: _Input, form: Literal["generic", "custom"]) -> str:
    try:
        return worker.reprint(given.text, form)
    except worker.RejectedError as error:
        rejection = error
    if not rejection.line and locations.has_locations(given.text):
        # The verifier named a place in the kernel's source. Without locations it names one in this text.
        try:
            worker.reprint(locations.blanked(given.text), form)
        except worker.RejectedError as error:
            rejection = error
    position = f":{rejection.line + given.skipped_lines}:{rejection.column}" if rejection.line else ""
    raise InputError(f"{given.source}{position}: {explained(str(rejection), given.text)}")
