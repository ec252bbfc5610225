"""What a rule file says of itself: where it runs, what it stands in for, and what it shares."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.rules.language.sexpr import place

SOURCE, TTIR, ACCUMULATORS, OPERANDS = PLACES = ("source", "ttir", "accumulators", "operands")
"""Where in a compile rules can run, in order."""

_LINE = re.compile(r"^[ \t]*;+[ \t]*@([\w-]+)([^\n;]*)", re.MULTILINE)
_WORD = re.compile(r"[^\s,]+")
_CYCLES = re.compile(r"(\d{1,9}\.?\d*|\.\d+)([eE]-\d+|[eE]\+?\d)?", re.ASCII)
_LISTS = ("runs", "replaces", "preempts", "imports", "exports", "accepts", "needs", "pays")
_FLAGS = ("supports", "marginal")
KEYWORDS = (*_LISTS, *_FLAGS, "cost")


@dataclass(frozen=True)
class Header:
    runs: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    """Passes of Triton's that a compile leaves out."""
    preempts: tuple[str, ...] = ()
    """Passes whose job the set does first. They still run, on what is left."""
    imports: tuple[str, ...] = ()
    exports: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()
    """Input precisions of a dot that the front end should allow, since the set lowers them."""
    needs: tuple[str, ...] = ()
    pays: tuple[str, ...] = ()
    """Unless it is forced, a compile tries the set only on IR that has one of these words or /patterns/."""
    supports: bool = False
    """It only tidies what other sets build, so it is no reason to change a kernel in a compile."""
    marginal: bool = False
    """A compile keeps its work only for a clear gain, as it does that of the built-in sets."""
    costs: tuple[tuple[str, float], ...] = ()
    """Cycles for each element, of an op or of one of the file's constructors."""
    offsets: dict[tuple[str, str], int] = field(default_factory=dict, compare=False)
    """Where each word stands, by keyword and word."""

    def may_pay(self, ir_text: str) -> bool:
        return not self.pays or any(re.search(_pattern(word), ir_text) for word in self.pays)


def _pattern(word: str) -> str:
    return word[1:-1] if len(word) > 2 and word[0] == word[-1] == "/" else re.escape(word)


def _is_pattern(word: str) -> bool:
    try:
        return bool(re.compile(_pattern(word)))
    except re.error:
        return False


def read_header(text: str, source: str) -> Header:
    lists: dict[str, list[str]] = {keyword: [] for keyword in _LISTS}
    flags: set[str] = set()
    costs: list[tuple[str, float]] = []
    offsets: dict[tuple[str, str], int] = {}
    for line in _LINE.finditer(text):
        keyword, words = line[1], list(_WORD.finditer(text, *line.span(2)))
        problem, at = "", line.start(1) - 1
        if keyword in _FLAGS:
            flags.add(keyword)
        elif keyword == "cost":
            if len(words) == 2 and _CYCLES.fullmatch(words[1][0]):
                costs.append((words[0][0], float(words[1][0])))
                offsets[keyword, words[0][0]] = words[0].start()
            else:
                problem = "expected a name and its cycles for each element, as in @cost math.exp 0.08"
        elif keyword not in _LISTS:
            if get_close_matches(keyword, KEYWORDS, cutoff=0.8):
                problem = unknown_name("tag", keyword, list(KEYWORDS))
        elif not words and keyword != "needs":
            problem = f"@{keyword} is followed by one name or more"
        for found in words if keyword in _LISTS else ():
            word = found[0].removeprefix("add_") if keyword in ("replaces", "preempts") else found[0]
            lists[keyword].append(word)
            offsets[keyword, word] = found.start()
            if keyword == "pays" and not _is_pattern(word):
                problem, at = f"{word} is no regular expression", found.start()
            if keyword == "runs" and word not in PLACES:
                problem, at = unknown_name("place", word, list(PLACES)), found.start()
        if problem:
            raise InputError(f"{place(source, text, at)}: {problem}")
    said: dict[str, Any] = {keyword: tuple(dict.fromkeys(words)) for keyword, words in lists.items()}
    said.update(dict.fromkeys(flags, True))
    return Header(**said, costs=tuple(costs), offsets=offsets)
