"""Real kernels, damaged at random, give a verified and equal program or a clear error."""

import os
import random
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest
from corpus import CASES, ROOT, case, kernel_ir

from egg_triton import InputError, check, optimize
from egg_triton.frontends.parser.text import normalized

SEEDS = range(int(os.environ.get("EGG_TRITON_SEEDS", "6")))
_LIMITS = ("tf32x3_near_flt_max", "scaled_opposite_scales", "scaled_fp16_with_bf16")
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


def mutated(text, rng):
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("//")]
    at = rng.randrange(len(lines))
    kind, uses = rng.random(), list(re.finditer(r"%\w+", lines[at]))[1:]
    if kind < 0.6 and uses:
        old, names = rng.choice(uses), re.findall(r"%\w+", "\n".join(lines[: at + 1]))
        lines[at] = lines[at][: old.start()] + rng.choice(names) + lines[at][old.end() :]
    elif kind < 0.9:
        old, new = rng.choice([swap for swap in _SWAPS if swap[0] in text])
        return "\n".join(lines).replace(old, new, rng.choice([1, -1]))
    else:
        lines.insert(max(at - rng.randrange(1, 4), 0), lines.pop(at))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mutant_is_refused_or_keeps_its_values(seed):
    rng = random.Random(seed)
    original = rng.choice(SOURCES).read_text()
    for _ in range(40):
        text = mutated(original, rng)
        force = rng.choice([(), ("tf32x3", "scaled-dot", "accumulator-init", "shared-operand")])
        try:
            result = optimize(text, force=force, source="mutant")
        except InputError as error:
            assert re.match(r"mutant:\d+", str(error)) or "aborted" in str(error), (error, text)
            continue
        if normalized(text) != normalized(original):
            assert check(text, result.text, effort=0.2).status != "different", text
            return
    pytest.fail("no mutant verified")


def optimised(text):
    return optimize(text, "sm90").text


def test_threads_and_processes_give_the_same_results():
    names = ("tf32x3_inf", "scaled_byte_255", "acc_reset_after_mma_live_out")
    texts = [*map(case, names), kernel_ir("layer_norm.ttir")] * 2
    alone = list(map(optimised, texts))
    with ThreadPoolExecutor(4) as threads, ProcessPoolExecutor(2, get_context("spawn")) as processes:
        assert list(threads.map(optimised, texts)) == list(processes.map(optimised, texts)) == alone
