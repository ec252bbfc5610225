"""A rule file's examples: modules of IR, whose comments say which rules fire on each and which do not."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from egg_triton.driver.settings import Settings, resolve
from egg_triton.frontends.files import read_text
from egg_triton.frontends.parser.sections import Section, sections
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.rules.language.rulesets import RuleSet, with_imports
from egg_triton.rules.language.sexpr import place

_DIRECTIVE = re.compile(r"^[ \t]*//[ \t]*@([\w-]+)(.*)", re.MULTILINE)
_OPTIONS: dict[str, Callable[[str], object]] = {
    "target": str, "rules": str, "max-error": float, "assume-range": str, "fast-math": lambda _: True,
}  # fmt: skip
"""As `opt` takes them."""


@dataclass(frozen=True)
class Example:
    source: str
    line: int
    text: str
    fires: tuple[str, ...]
    quiet: tuple[str, ...]
    picks: tuple[str, ...]
    """The rules that the costs must choose, with nothing forced."""
    contains: tuple[str, ...]
    lacks: tuple[str, ...]
    """Text that the rewritten IR must have, and must not."""
    needs_triton: str
    """A version, if the installed one is older and cannot read the example."""
    settings: Settings
    """Its rule sets are those that are loaded beside the file's own."""

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}"


def companion(path: str | Path) -> Path:
    """Where a rule file's examples are, if they are too long to follow its rules."""
    return Path(path).parent / f"{Path(path).stem}.test.mlir"


def examples_of(rule_set: RuleSet, path: str | Path) -> Iterator[Example]:
    rules, rest = rule_set.text[: rule_set.end], rule_set.text[rule_set.end :]
    texts = {rule_set.source: "\n" * rules.count("\n") + rest}
    if companion(path).is_file():
        texts[str(companion(rule_set.source))] = read_text(str(companion(path)))
    for source, text in texts.items():
        yield from (_example(section, source, rule_set) for section in sections(text))


def _example(section: Section, source: str, rule_set: RuleSet) -> Example:
    text = section.text
    line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
    named: dict[str, list[str]] = {"fires": [], "quiet": [], "picks": []}
    texts: dict[str, list[str]] = {"contains": [], "lacks": []}
    options: dict[str, Any] = {"rules": "none"}
    rules = [rule for each in with_imports([rule_set]) for rule in each.rules]
    known = [*dict.fromkeys(name for rule in rules for name in (rule.written_name, rule.name))]
    settings, needs_triton = resolve(**options), ""
    for found in _DIRECTIVE.finditer(text):
        key, value = found[1], found[2].strip()
        try:
            if key in named:
                named[key] += shlex.split(value.replace(",", " "))
                if wrong := [name for name in named[key] if name not in known]:
                    raise InputError(unknown_name("rule", wrong[0], known))
            elif key in texts:
                if not value:
                    raise InputError(f"expected some text after @{key}, such as an op's name")
                texts[key].append(value)
            elif key == "triton":
                needs_triton = value if _release(value) > _release(version("triton")) else ""
            elif key in _OPTIONS:
                options[key.replace("-", "_")] = _OPTIONS[key](value)
                if key == "target" and value.lower().endswith(".toml"):
                    raise InputError("a rule file reads no other file, so name a built-in target")
                settings = resolve(**options)
            else:
                raise InputError(unknown_name("directive", key, [*named, *texts, "triton", *_OPTIONS]))
        except ValueError as error:
            raise InputError(f"{place(source, text, found.start(1) - 1)}: {error}") from None
    if not any(named.values()):
        raise InputError(f"{source}:{line}:1: say what this example shows: // @fires RULE or // @quiet RULE")
    if any(texts.values()) and not (named["fires"] or named["picks"]):
        raise InputError(f"{source}:{line}:1: @contains and @lacks need a rewrite, so say // @fires RULE")
    fires = tuple(dict.fromkeys(named["fires"] + named["picks"]))
    quiet, picks, contains, lacks = map(tuple, (named["quiet"], named["picks"], *texts.values()))
    return Example(source, line, text, fires, quiet, picks, contains, lacks, needs_triton, settings)


def _release(text: str) -> tuple[int, int]:
    if not (found := re.match(r"(\d+)\.(\d+)", text)):
        raise InputError("expected a version of Triton, such as 3.6")
    return int(found[1]), int(found[2])
