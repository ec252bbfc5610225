"""Every built-in exact rule and transfer function is proved, but for those that the manual lists."""

import re

import pytest
from corpus import ROOT

from egg_triton.rules.language import rulesets
from egg_triton.rules.language.rulesets import read_rule_set
from egg_triton.verify.proof import record
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.files import claiming
from egg_triton.verify.proof.prover import prove

MANUAL = (ROOT / "docs/proving.md").read_text(encoding="utf-8")
EXCEPTIONS = set(
    re.findall(
        r"`([\w:-]+)`", "".join(re.findall(r"^\|([^|]*)", MANUAL.partition("### Exceptions")[2], re.M))
    )
)


@pytest.mark.parametrize("name", rulesets.importable_names())
def test_a_built_in_file_is_proved(name):
    """The record holds only verdicts that passed, on today's text, meanings and prover."""
    known = Vocabulary(rule_set := rulesets.builtin(name))
    for rule in claiming(rule_set, known):
        if not (status := record.recorded(rule, known)):
            proof = prove(rule, rule_set, known)
            assert proof.passed, f"{rule.name}: {proof}"
            status = proof.status
        if rule.exactness == "exact":
            assert (status == "tested") == (rule.written_name in EXCEPTIONS), f"{rule.name}: {status}"


def test_a_verdict_lapses_with_its_rule_or_a_meaning_that_it_rests_on(monkeypatch, tmp_path):
    def subject(text):
        known = Vocabulary(rule_set := read_rule_set(text, "mine.egg"))
        return rule_set.rules[0], known

    text = """;; @means (small v) (< (signed v) 8)
    (relation small (Value))
    (rule ((small v) (= w (arith.minsi v (Bits 8 _)))) ((union w v)))
    """
    monkeypatch.setattr(record, "PATH", tmp_path / "record.toml")
    monkeypatch.setattr(record, "_entries", record._entries.__wrapped__)
    record.write([(*subject(text), "proved")])
    assert record.recorded(*subject(text + "(rewrite (arith.addi x y) (arith.addi y x))")) == "proved"
    assert not record.recorded(*subject(text.replace("Bits 8", "Bits 4")))
    assert not record.recorded(*subject(text.replace("v) 8", "v) 10")))
    monkeypatch.setattr(record, "_prover", lambda: "another")
    assert not record.recorded(*subject(text))


def test_the_prover_refutes_a_conversion_by_bits_whose_bias_is_too_large():
    """Past the count of the floats that are 1 apart, the sum of the first and the bias is rounded."""
    text, guard = rulesets.builtin("dequantize").text, "(<= bias count)"
    assert guard in text
    known = Vocabulary(rule_set := rulesets.as_builtin("dequantize", text.replace(guard, "")))
    rule = next(rule for rule in rule_set.rules if rule.name == "integers-by-bits")
    assert prove(rule, rule_set, known).status == "refuted"


def test_each_exception_is_a_rule():
    assert {
        rule.written_name for x in rulesets.importable_names() for rule in rulesets.builtin(x).rules
    } >= EXCEPTIONS
