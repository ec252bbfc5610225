"""A seeded minute of the kernel fuzzer, and proof that it can find a fault."""

import re

import pytest
from fuzz import trials
from fuzz.__main__ import main
from fuzz.drafts import Choices
from fuzz.grammar import kernel_of
from fuzz.machines import Interpreter, source_of
from fuzz.shrinking import save, saved_job, shrunk
from plugged import isolated, needs_plugin  # noqa: F401

pytestmark = needs_plugin


def test_the_last_ttgir_of_drawn_kernels_is_right_on_each_chip(tmp_path, capsys):
    failed = main(["--seed", "0", "--kernels", "80", "--processes", "1", "--faults", str(tmp_path)])
    report = capsys.readouterr().out
    assert not failed, report
    assert int(re.search(r"'right': (\d+)", report)[1]) >= 40


class InThisProcess:
    def __init__(self, rule):
        self.rule = rule

    def outcomes(self, jobs):
        for job in jobs:
            kernel = kernel_of(Choices(None, job[0]))
            kernel.settings |= {"rule_files": [self.rule], "force": "keeps-three-bits"}
            yield job, trials.trial(kernel, Interpreter("sm90"))


def test_a_planted_fault_is_found_and_shrunk(tmp_path):
    (rule := tmp_path / "wrong.egg").write_text(
        '(rewrite (arith.andi x (Bits 15 _)) (arith.andi x (Bits 7 x)) :name "keeps-three-bits")'
    )
    fixed = {"first part": "elementwise", "0.x.quantized": True, "0.x.packing": "words", "second part": None}
    job, workers = (kernel_of(Choices(3, fixed)).choices, "interpreter", "sm90"), InThisProcess(rule)
    [(_, outcome)] = workers.outcomes([job])
    assert outcome.verdict == "wrong"
    small, outcome = shrunk(job, outcome, workers, 600)
    assert small[0] == {"first part": "elementwise", "0.x.quantized": True} != job[0]
    save(path := tmp_path / "fault.py", small, outcome)
    assert saved_job(path) == list(small)


@pytest.mark.parametrize("seed", range(0, 300, 100))
def test_a_kernels_choices_give_it_again(seed):
    for kernel in (kernel_of(Choices(each)) for each in range(seed, seed + 100)):
        assert kernel_of(Choices(None, kernel.choices)).source == kernel.source


@pytest.mark.parametrize("element", ["fp32", "i8"])
def test_the_interpreter_refuses_a_wide_access_that_a_card_would(element):
    kernel = kernel_of(Choices(None, {"first part": "elementwise", "0.x.element": element}))
    with source_of(kernel) as source:
        ttgir = (machine := Interpreter("sm90")).compile(source, kernel.options)[0]
    machine.run(kernel, ttgir)
    kernel.buffers[0].shift = 4
    with pytest.raises(RuntimeError, match=r"tt\.load: it moves \d+ elements at once"):
        machine.run(kernel, ttgir)
