"""Real kernels, damaged at random, give a verified and equal program or a clear error."""

import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

from corpus import CASES, ROOT, case, kernel_ir
from hypothesis import assume, given
from hypothesis import strategies as st
from properties import costly

from egg_triton import InputError, check, optimize
from egg_triton.frontends.parser.text import normalized

_LIMITS = ("scaled_opposite_scales",)
SOURCES = [
    *(path for path in sorted(CASES.iterdir()) if not path.stem.startswith(("use_", *_LIMITS))),
    ROOT / "examples/mxfp4_matmul.ttir",
    ROOT / "examples/tf32x3_matmul.ttir",
]
_SWAPS = [
    ("addi", "subi"), ("muli", "addi"), ("cmpi eq", "cmpi ne"), ("cmpi slt", "cmpi sge"), ("addf", "mulf"),
    ("true", "false"), ("false", "true"), ("0.0", "-0.0"), ("0.0", "1.0"), ("e4m3", "e5m2"), ("64", "32"),
    ("tf32x3", "tf32"), ("kWidth = 4", "kWidth = 8"), ("cuda:90", "cuda:80"), ("cuda:80", "hip:gfx942"),
]  # fmt: skip


@st.composite
def mutants(draw):
    """A source, and the same with one operand replaced, one word swapped or one line moved up."""
    original = draw(st.sampled_from(SOURCES)).read_text()
    lines = [line for line in original.splitlines() if not line.lstrip().startswith("//")]
    kind = draw(st.sampled_from(["word", "word", "operand", "line"]))
    if kind == "word":
        old, new = draw(st.sampled_from([swap for swap in _SWAPS if swap[0] in original]))
        return original, "\n".join(lines).replace(old, new, draw(st.sampled_from([1, -1])))
    at = draw(st.sampled_from([at for at, line in enumerate(lines) if line.count("%") > 1]))
    if kind == "operand":
        old = draw(st.sampled_from(list(re.finditer(r"%\w+", lines[at]))[1:]))
        name = draw(st.sampled_from(re.findall(r"%\w+", "\n".join(lines[: at + 1]))))
        lines[at] = lines[at][: old.start()] + name + lines[at][old.end() :]
    else:
        lines.insert(max(at - draw(st.integers(1, 3)), 0), lines.pop(at))
    return original, "\n".join(lines)


@costly(6)
@given(mutants(), st.sampled_from([(), ("tf32x3", "scaled-dot", "accumulator-init", "shared-operand")]))
def test_a_mutant_is_refused_or_keeps_its_values(mutant, force):
    """Only mutants that verify, and that store something, count towards the number of examples."""
    original, text = mutant
    try:
        result = optimize(text, force=force, source="mutant")
    except InputError as error:
        assert re.match(r"mutant:\d+", str(error)) or "aborted" in str(error), error
        assume(False)
    assume(normalized(text) != normalized(original))
    verdict = check(text, result.text, effort=0.2)
    assume(verdict.status != "inconclusive" or check(text, text, effort=0.2))
    assert verdict.status == "equal", str(verdict)


def optimised(text):
    return optimize(text, "sm90").text


def test_threads_and_processes_give_the_same_results():
    names = ("tf32x3_inf", "scaled_byte_255", "acc_reset_after_mma_live_out")
    texts = [*map(case, names), kernel_ir("layer_norm.ttir")] * 2
    alone = list(map(optimised, texts))
    with ThreadPoolExecutor(4) as threads, ProcessPoolExecutor(2, get_context("spawn")) as processes:
        assert list(threads.map(optimised, texts)) == list(processes.map(optimised, texts)) == alone
