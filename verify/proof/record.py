"""The verdicts on the built-in rules, so that only those which change are proved again."""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from egg_triton.rules.language.rulesets import Rule
from egg_triton.rules.language.sexpr import Expr, as_written
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.verdicts import Status

PATH = Path(__file__).with_name("record.toml")
_PROVER = ("verify/proof", "verify/interpreter", "ir/ops")
"""The code that a verdict rests on."""


def _grounds(rule: Rule, known: Vocabulary) -> Iterator[Expr]:
    """The rule; and of each name in it, the declaration, the rows, and its meanings or derivations."""
    pending, seen = [*rule.query, *rule.actions], set[str]()
    for expr in pending:
        yield expr
        for name in dict.fromkeys(part.head or part.atom for part in expr.walk()):
            if name in known.declared and name not in seen:
                seen.add(name)
                pending += [known.declared[name], *known.rows.get(name, ())]
                meanings = [*known.meanings.get(name, ()), *filter(None, [known.lowerings.get(name)])]
                pending += [x for meaning in meanings for x in (*meaning.parameters, meaning.body)]
                rules = () if meanings else known.derivations.get(name, ())
                pending += [x for each, _ in rules for x in (*each.query, *each.actions)]


def _key(rule: Rule, known: Vocabulary) -> str:
    text = " ".join([*sorted(rule.tags), *map(str, _grounds(rule, known))])
    return f"{rule.name} {hashlib.sha256(as_written(text).encode()).hexdigest()[:12]}"


def _prover() -> str:
    root = Path(__file__).resolve().parents[2]
    paths = sorted(path for folder in _PROVER for path in (root / folder).rglob("*.py"))
    return hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode()).hexdigest()[:12]


@cache
def _entries() -> dict[str, Status]:
    record = tomllib.loads(PATH.read_text(encoding="utf-8"))
    return record["rules"] if record.get("prover") == _prover() else {}


def recorded(rule: Rule, known: Vocabulary) -> Status | None:
    """The rule's status, unless it, a meaning that it rests on, or the prover has changed since."""
    return _entries().get(_key(rule, known))


def write(verdicts: Iterable[tuple[Rule, Vocabulary, Status]]) -> None:
    entries = {_key(rule, known): status for rule, known, status in verdicts}
    lines = [f'{json.dumps(key)} = "{status}"\n' for key, status in sorted(entries.items())]
    head = f'# Written by benchmarks/proofs.py --record.\nprover = "{_prover()}"\n\n[rules]\n'
    PATH.write_text("".join([head, *lines]), encoding="utf-8")
