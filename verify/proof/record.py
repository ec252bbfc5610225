"""The verdicts on the built-in rules, so that `rules list` need not prove them. A test keeps them true."""

import hashlib
import json
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from egg_triton.rules.language.rulesets import Rule
from egg_triton.rules.language.sexpr import as_written
from egg_triton.verify.proof.verdicts import Proof

PATH = Path(__file__).with_name("record.toml")


def _digest(rule: Rule) -> str:
    text = " ".join([*sorted(rule.tags), *map(str, (*rule.query, *rule.actions))])
    return hashlib.sha256(as_written(text).encode()).hexdigest()[:12]


@cache
def _entries() -> dict[str, str]:
    return tomllib.loads(PATH.read_text(encoding="utf-8"))


def recorded(rule: Rule) -> str | None:
    """The rule's status, unless it has changed since."""
    return _entries().get(f"{rule.name} {_digest(rule)}")


def write(proofs: Iterable[tuple[Rule, Proof]]) -> None:
    entries = {f"{rule.name} {_digest(rule)}": proof.status for rule, proof in proofs if rule.rewrites}
    lines = [f'{json.dumps(key)} = "{status}"\n' for key, status in sorted(entries.items())]
    PATH.write_text("".join(["# Written by benchmarks/proofs.py --record.\n", *lines]), encoding="utf-8")
