"""Generated programs keep their values through the optimiser, forced and unforced.

Set EGG_TRITON_SEEDS=100:200 to try other programs.
"""

import os

import pytest
from generated import Blackwell, Hopper, Operands, ScaledDots, SplitDots, Unlaid

from egg_triton import check, optimize

SEEDS = range(*map(int, os.environ.get("EGG_TRITON_SEEDS", "0:6").split(":")))
ANY_TARGET = ["cuda:90", "cuda:80", "hip:gfx942", "cuda:100", "hip:gfx950"]
# For each family: its targets, and what to force in turn. The first is the rule set.
FAMILIES = {
    Hopper: (["cuda:90"], ["accumulator-init"]),
    Blackwell: (["cuda:100"], ["accumulator-init"]),
    Operands: (["hip:gfx942"], ["shared-operand", "read-buffer-transposed"]),
    SplitDots: (ANY_TARGET, ["tf32x3", "transpose-tf32x3"]),
    ScaledDots: (
        ANY_TARGET,
        ["scaled-dot", "transpose-scaled-dot,fp4-by-shifts,e4m3-by-shifts,nan-in-scale"],
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_programs_keep_their_values(family):
    targets, choices = FAMILIES[family]
    rewritten = 0
    for seed in SEEDS:
        target = targets[seed % len(targets)]
        text = family(seed, target).text()
        forced = optimize(text, target, force=choices[seed % len(choices)])
        for after in {forced.text, optimize(text, target).text}:
            verdict = check(text, after, effort=0.15)
            assert verdict, f"seed {seed} on {target}: {verdict}\n{text}\n{after}"
            assert verdict.functions[0].bound == 0 or issubclass(family, Unlaid)
        rewritten += bool(set(forced.rules_used) - set(optimize(text, target, "cleanup").rules_used))
    # Otherwise the generator has drifted away from what the rules match.
    assert rewritten >= len(SEEDS) / 4
