"""`check` passes what the rules make of real kernels and upstream's tests, and catches a broken rule."""

from dataclasses import replace

import pytest
from corpus import KERNEL_IR, case, kernel_ir, lit_modules
from stock import stock

from egg_triton import check, optimize
from egg_triton.driver.optimizing import optimize_text
from egg_triton.driver.settings import resolve
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir import mma
from egg_triton.rules.language import rulesets

PASSES = {
    "f32_dot_tc": "tf32x3",
    "accelerate_matmul": "scaled-dot",
    "optimize_accumulator_init": "accumulator-init",
    "optimize_dot_operands": "shared-operand",
}
# These targets multiply these formats natively.
NATIVE = ("mxfp4_mxfp4.sm100",)


def flagged(text):
    """The functions in which some MMA has a use-accumulator flag that is not just true."""
    found = set()
    for function in read_module(text).functions():
        ops = list(function.walk())
        true = {op.result for op in ops if op.name == "arith.constant" and op.get("value") == "true"}
        if any(set(op.operands[mma.flag_index(op) :][:1]) - true for op in ops if op.name in mma.MMAS):
            found.add(function.string("sym_name"))
    return found


@pytest.mark.parametrize("name", sorted(path.name for path in KERNEL_IR.glob("*.mlir")))
def test_real_kernels_keep_their_values(name):
    text, rule_set = kernel_ir(name), PASSES[name.split(".")[2]]
    # A lowering is taken unasked, in the form that users get; tests/rules/test_cases.py has the forced ones.
    result = optimize(text, force=[rule_set] * (rule_set in ("accumulator-init", "shared-operand")))
    assert bool(result.rules_used) != name.startswith(NATIVE)
    assert rule_set != "accumulator-init" or flagged(result.text)
    verdict = check(text, result.text, effort=0.15)
    assert verdict, str(verdict)
    assert not [note for note in verdict.functions[0].notes if "loop" in note]


@pytest.mark.skipif(not lit_modules("accumulator-init.mlir"), reason="upstream's tests are absent")
def test_upstreams_accumulators_get_their_flags_and_keep_their_values():
    (text,) = lit_modules("accumulator-init.mlir")
    after = optimize(text, force=["accumulator-init"]).text
    verdict = check(text, after, effort=0.15)
    assert verdict, str(verdict)
    assert flagged(after) == flagged(stock(text, "optimize_accumulator_init"))
    assert (len(verdict.functions), len(flagged(text)), len(flagged(after))) == (15, 0, 13)


@pytest.mark.parametrize(
    ("rule_set", "name", "old", "new"),
    [
        ("tf32x3", "tf32x3_inf", "(arith.subf b b-big) first", "(arith.subf b b-big) (Bits 0 c)"),
        ("tf32x3", "tf32x3_inf", "a-big b-big (Finite correction)", "a-big b-big correction"),
        ("tf32x3", "tf32x3_inf", '"tf32" imprecise) c)))', '"tf32" imprecise) (Bits 0 c))))'),
        ("scaled-dot", "scaled_byte_255", "(let $nan-byte 255)", "(let $nan-byte 254)"),
        ("scaled-dot", "scaled_byte_255", "(Bits (<< 1 (- shift 1)) wide)", "(Bits 0 wide)"),
        ("scaled-dot", "scaled_fp8_as_bytes", "(Bits $e4m3-sign byte)", "(Bits 0 byte)"),
        ("accumulator-init", "acc_zero_trip", "(Carried loop $false $true)", "(Carried loop $true $false)"),
        ("accumulator-init", "acc_select_second_user", "condition $false $true", "condition $true $false"),
        ("accumulator-init", "acc_negative_zero", "(is-bits zero 0)", "(is-bits zero 0x80000000)"),
        ("accumulator-init", "acc_tmem_predicated_mma", "-mma mma $true)", "-mma mma predicate)"),
        ("shared-operand", "amd_third_user", "(union source (ttg.local_load buffer layout))",
         "(union source (ttg.local_load (ttg.memdesc_trans buffer (vec-of 1 0)) layout))"),
        ("shared-operand", "amd_third_user", "(ttg.local_alloc load shared)",
         "(ttg.local_alloc (arith.addf load load) shared)"),
    ],
)  # fmt: skip
def test_catches_a_broken_rule(rule_set, name, old, new):
    settings = resolve(rules=f"{rule_set},cleanup", force=[rule_set])
    own = rulesets.with_imports([rulesets.builtin(rule_set)])
    broken = {x.name: rulesets.as_builtin(x.name, x.text.replace(old, new)) for x in own if old in x.text}
    assert broken
    settings = replace(settings, rule_sets=tuple(broken.get(x.name, x) for x in settings.rule_sets))
    after = optimize_text(case(name), name, settings).text
    assert check(case(name), after, effort=0.3).status == "different"
