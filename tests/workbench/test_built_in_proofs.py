"""Every built-in exact rule and transfer function is proved, but for those that the manual lists."""

import re

import pytest
from corpus import ROOT

from egg_triton.rules.language import rulesets
from egg_triton.verify.proof import record
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.files import claiming, proofs_of

MANUAL = (ROOT / "docs/proving.md").read_text(encoding="utf-8")
EXCEPTIONS = set(
    re.findall(
        r"`([\w:-]+)`", "".join(re.findall(r"^\|([^|]*)", MANUAL.partition("### Exceptions")[2], re.M))
    )
)


@pytest.mark.parametrize("name", rulesets.importable_names())
def test_a_built_in_file_is_proved(name):
    rule_set = rulesets.builtin(name)
    for rule, proof in zip(claiming(rule_set, Vocabulary(rule_set)), proofs_of(rule_set), strict=True):
        assert proof.passed, f"{rule.name}: {proof}"
        if rule.exactness == "exact":
            assert proof.is_proved != (rule.name in EXCEPTIONS), f"{rule.name}: {proof}"
        # A rule that has changed since has no verdict in `rules list`, which is not wrong.
        kept = record.recorded(rule) or proof.status
        assert (kept == "tested") == (proof.status == "tested"), "run benchmarks/proofs.py --record"
        # Whether the solver finishes a hard case depends on the machine, and not on the record.
        is_as_recorded = kept != "proved" or proof.status == "proved" or "ran out of time" in str(proof)
        assert is_as_recorded, "run benchmarks/proofs.py --record"


def test_each_exception_is_a_rule():
    assert {
        rule.name for x in rulesets.importable_names() for rule in rulesets.builtin(x).rules
    } >= EXCEPTIONS
