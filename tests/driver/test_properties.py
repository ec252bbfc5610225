"""Generated programs keep their values through the optimiser, forced and unforced.

`pytest --hypothesis-profile=thorough` tries many more programs, and other ones each time.
"""

import pytest
from generated import Blackwell, Hopper, Operands, ScaledDots, SplitDots, Unlaid, programs
from hypothesis import given
from hypothesis import strategies as st
from properties import costly

from egg_triton import check, optimize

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
    rewritten = []

    @costly(8)
    @given(programs(family, targets), st.sampled_from(choices))
    def keeps_its_values(program, force):
        target, text = program
        forced = optimize(text, target, force=force)
        for after in {forced.text, optimize(text, target).text}:
            verdict = check(text, after, effort=0.15)
            assert verdict.status == "equal", f"{verdict}\n{after}"
            assert verdict.functions[0].bound == 0 or issubclass(family, Unlaid)
        rewritten.append(bool(set(forced.rules_used) - set(optimize(text, target, "cleanup").rules_used)))

    keeps_its_values()
    # Otherwise the generator has drifted away from what the rules match.
    assert sum(rewritten) >= len(rewritten) / 4
