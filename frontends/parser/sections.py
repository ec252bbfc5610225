"""Files that hold several modules: lit tests, parted by `// -----`, and MLIR_ENABLE_DUMP logs."""

import re
from dataclasses import dataclass

from egg_triton.ir.errors import InputError, unknown_name

SEPARATOR = re.compile(r"^[ \t]*+// -----[ \t\r]*+$", re.MULTILINE)
_BANNER = re.compile(r"// -----// IR Dump (?:Before|After) (\w+)(?: Failed)?(?::? \(?([\w-]+))?.*")
_CODE = re.compile(r"^[^\S\n]*+(?!//)\S", re.MULTILINE)
_AFTER_DUMP = re.compile(r'^(?![\s#!}^"]|//|module\b|tt\.func\b|$)', re.MULTILINE)
_CHOICE = re.compile(r"(?:([\w-]+):)?(-?\d{1,9})")
_LISTED = 100


@dataclass(frozen=True)
class Section:
    body: str
    skipped_lines: int
    names: tuple[str, ...] = ()
    """In a log, the pass that the dump is for: its class, then its option name."""

    @property
    def text(self) -> str:
        """After blank lines that keep each line's number."""
        return "\n" * self.skipped_lines + self.body


def holds_ir(text: str) -> bool:
    return bool(_CODE.search(text))


def is_log(text: str) -> bool:
    return bool(_BANNER.search(text))


def sections(text: str) -> list[Section]:
    """The modules of a text. Parts with only comments, and whatever else a log holds, are left out."""
    banners = list(_BANNER.finditer(text))
    marks = banners or list(SEPARATOR.finditer(text))
    starts, ends = [0, *(mark.end() for mark in marks)], [*(mark.start() for mark in marks), len(text)]
    found, lines = [], 0
    for banner, start, end in zip([None, *marks], starts, ends, strict=True):
        if not banners:
            found.append(Section(text[start:end], lines))
        elif banner:
            other = _AFTER_DUMP.search(text, start, end)
            body = text[start : other.start() if other else end]
            found.append(Section(body, lines, tuple(filter(None, banner.groups()))))
        lines += text.count("\n", start, end)
    return [section for section in found if holds_ir(section.body)]


def pick(found: list[Section], choice: str | None, source: str) -> Section:
    """The module that `choice` names: `N`, `last`, `PASS` or `PASS:N`. A negative N counts from the end."""
    if not found:
        raise InputError(f"{source}: there is no IR here")
    if choice is None:
        if len(found) == 1:
            return found[0]
        raise InputError(
            f"{source}: this holds {len(found)} modules; pick one with --module, by its number, "
            f"its pass or 'last'{_listing(found)}"
        )
    numbered = _CHOICE.fullmatch("-1" if choice == "last" else choice)
    name, number = (numbered[1], int(numbered[2])) if numbered else (choice, None)
    matching = [section for section in found if name is None or name in section.names]
    if not matching:
        if names := list(dict.fromkeys(section.names[-1] for section in found if section.names)):
            raise InputError(f"{source}: {unknown_name('pass', name, names)}")
        raise InputError(f"{source}: --module takes a number from 1 to {len(found)}, or 'last'")
    if number is None and len(matching) > 1:
        raise InputError(f"{source}: {name} ran {len(matching)} times; pick one, as in --module {name}:1")
    if number is not None and not 1 <= abs(number) <= len(matching):
        raise InputError(f"{source}: there is no module {choice}; the numbers run from 1 to {len(matching)}")
    return matching[number - (number > 0) if number else 0]


def _listing(found: list[Section]) -> str:
    rows = [
        f"\n{number:5}  line {section.skipped_lines + 1:<7} {''.join(section.names[-1:])}".rstrip()
        for number, section in enumerate(found[:_LISTED], 1)
    ]
    return ":" + "".join(rows) + (f"\n  and {len(found) - _LISTED} more" if len(found) > _LISTED else "")
