"""`check` on pairs of programs: what it must find, and what it must let pass."""

import re

import numpy as np
import pytest
from corpus import KERNEL_IR, case, kernel_ir
from stock import needs_reference, stock

from egg_triton import InputError, check, interpret


def stock_scaled(text):
    return stock(re.sub(r"cuda:\d+", "cuda:75", text), "accelerate_matmul")


def edited(text, old, new):
    assert old in text
    return text.replace(old, new)


def function(body, parameters="%x: !t", type_="tensor<64xf32>"):
    return f"!t = {type_}\ntt.func @f({parameters}) -> !t {{\n{body}\ntt.return %r : !t\n}}"


def with_constant(op, value):
    return function(f"%k = arith.constant dense<{value}> : !t\n%r = arith.{op} %x, %k : !t")


IDENTITY = with_constant("mulf", "1.0")


@pytest.mark.parametrize("path", sorted(KERNEL_IR.glob("*.ttir")), ids=lambda path: path.name)
def test_finds_inputs_for_real_kernels(path):
    (verdict,) = check(path.read_text(), path.read_text(), effort=0.15).functions
    assert (verdict.status, verdict.bound) == ("equal", 0)
    assert not [note for note in verdict.notes if "loop" in note]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("matmul_f16.ttir", "arith.cmpi slt", "arith.cmpi sle"),
        ("embedding_bag.ttir", "arith.maxsi", "arith.minsi"),
        ("histogram.ttir", "arith.cmpi sge", "arith.cmpi sgt"),
        ("page_chain_sum.ttir", "arith.cmpi sge", "arith.cmpi sgt"),
        ("layer_norm.ttir", "math.rsqrt", "math.sqrt"),
    ],
)
def test_catches_a_slip_in_a_real_kernel(name, old, new):
    assert check(kernel_ir(name), edited(kernel_ir(name), old, new)).status == "different"


def test_reaches_the_second_tile_of_a_persistent_kernel():
    text = kernel_ir("persistent_reset_after.sm90.optimize_accumulator_init.mlir")
    never_cleared, count = re.subn(
        r"(arith\.select %\w+, )%\w+, (%\w+)( : tensor<128x128xf32)", r"\1\2, \2\3", text
    )
    assert count == 1
    arguments = check(text, never_cleared).counterexample.arguments
    assert max(arguments["M"], arguments["N"]) > 128


def test_catches_tritons_dropped_clear_with_the_smallest_input():
    text = case("acc_reset_after_mma_live_out")
    after = stock(text, "optimize_accumulator_init")
    found = check(text, after).counterexample
    assert (found.arguments["n"], found.arguments["at"]) == (1, 0)
    assert (found.difference.where, found.difference.before, found.difference.after) == ("out[0]", 0, 64)
    interpret(after, list(found.arguments.values()), found.grid)
    assert found.arguments["out"][0] == 64


@pytest.mark.parametrize(
    ("name", "status"),
    [
        *(
            (name, "different")
            for name in (
                "block_arg_second_user", "if_second_user", "select_second_user", "negative_zero",
                "tmem_predicated_mma", "tmem_reset_live_out", "tmem_two_mmas",
            )
        ),
        ("zero_trip", "equal"),
    ],
)  # fmt: skip
@needs_reference
def test_tritons_accumulator_pass(name, status):
    text = case(f"acc_{name}")
    assert check(text, stock(text, "optimize_accumulator_init")).status == status


def test_catches_tritons_overflow_with_the_wrong_sign():
    text = case("tf32x3_inf")
    found = check(text, stock(text, "f32_dot_tc", True)).counterexample
    assert np.isinf(found.difference.before)
    assert np.count_nonzero(found.arguments["x_ptrs"]) == np.count_nonzero(found.arguments["y_ptrs"]) == 1


def test_an_overflow_has_no_certain_sign_if_a_far_smaller_term_overflows_the_other_way():
    dot = "%r = tt.dot %x, %y, %c, inputPrecision = tf32x3 : !t * !t -> !t"
    before = function(dot, "%x: !t, %y: !t, %c: !t", "tensor<16x16xf32>")
    first_term = edited(before, dot, "%r = arith.mulf %x, %y : !t")
    x, y = np.zeros((2, 16, 16), np.float32)
    x[0, 0], y[0, 0], x[0, 1], y[1, 0] = -1e20, 1e20, 1e38, 1e38
    assert check(before, first_term, arguments={"x": x, "y": y, "c": 0}).status == "equal"
    x[0, 0] = -1e18
    assert check(before, first_term, arguments={"x": x, "y": y, "c": 0}).status == "different"


@pytest.mark.parametrize("name", ["matmul_tf32x3", "attention_fwd_tf32x3"])
def test_tritons_tf32x3_is_within_the_bound_short_of_overflow(name):
    text = kernel_ir(f"{name}.sm90.f32_dot_tc.mlir")
    (verdict,) = check(text, stock(text, "f32_dot_tc", True), assume_range=(0, 1e9), effort=0.3).functions
    assert (verdict.status, verdict.bound) == ("equal", 2**-20)


@pytest.mark.parametrize("term", range(4))
def test_the_bound_through_a_softmax_still_shows_a_dropped_correction(term):
    text = kernel_ir("attention_fwd_tf32x3.sm90.f32_dot_tc.mlir")
    lowered = stock(text, "f32_dot_tc", True)
    rests = list(re.finditer(r"arith\.subf %\w+, (%\w+)(?= : tensor<\w+, #ttg.dot_op)", lowered))
    assert len(rests) == 4
    rest = rests[term]
    broken = f"{lowered[: rest.start()]}arith.subf {rest[1]}, {rest[1]}{lowered[rest.end() :]}"
    assert check(text, broken, assume_range=(0, 1e9), effort=0.3).status == "different"


@needs_reference
def test_catches_tritons_scale_byte_zero():
    text = kernel_ir("mxfp4_bf16.sm90.accelerate_matmul.mlir")
    found = check(text, stock_scaled(text), effort=0.3).counterexample
    assert found.difference.after == 0 != found.difference.before
    assert not found.arguments["SA"].any()


def test_catches_tritons_scale_narrowed_to_f16():
    text = case("scaled_fp16_large_scale")
    found = check(text, stock_scaled(text)).counterexample
    assert abs(int(found.arguments["xs_ptrs"].max()) - 127) > 15


def test_tritons_scaled_dot_is_within_the_bound_for_other_scales():
    text = case("scaled_opposite_scales")
    assert check(text, stock_scaled(text), assume_range=(2**-126, 2**127))


def test_max_error_admits_a_cheaper_dot_and_no_more():
    text = case("tf32x3_inf")
    cheaper = edited(text, "= tf32x3", "= tf32")
    assert check(text, cheaper).status == "different"
    assert check(text, cheaper, max_error=2**-9, assume_range=(1e-30, 1e30))
    assert check(text, cheaper, max_error=2**-12, assume_range=(1e-30, 1e30)).status == "different"


def test_max_error_applies_to_results_when_no_dot_differs():
    divided, multiplied = with_constant("divf", "3.0"), with_constant("mulf", "0.333333343")
    assert check(divided, multiplied).status == "different"
    assert check(divided, multiplied, max_error=2e-7, assume_range=(1e-30, 1e30))


def test_inputs_stay_within_the_assumed_range():
    capped = with_constant("minimumf", "100.0")
    assert check(IDENTITY, capped, assume_range=(0.01, 100))
    assert 100 < check(IDENTITY, capped, assume_range=(0.01, 101)).counterexample.arguments["x"].max() <= 101


@pytest.mark.parametrize("assumed", ["0:0", "1e50:inf", "1e-60:1e-50"])
def test_says_when_the_assumed_range_leaves_only_zeros(assumed):
    assert "x was always zero" in str(check(IDENTITY, IDENTITY, assume_range=assumed))


FLUSHED = """%least = arith.constant dense<0x00800000> : !t
             %zero = arith.constant dense<0.0> : !t
             %size = math.absf %x : !t
             %small = arith.cmpf olt, %size, %least : !t
             %signed = arith.mulf %x, %zero : !t
             %r = arith.select %small, %signed, %x : tensor<64xi1>, !t"""


@pytest.mark.parametrize(
    ("after", "is_special"),
    [
        (with_constant("addf", "0.0"), lambda x: (x == 0) & np.signbit(x)),
        (with_constant("maxnumf", "0xFF800000"), np.isnan),
        (with_constant("minimumf", "0x7F7FFFFF"), np.isinf),
        (function(FLUSHED), lambda x: (x != 0) & (abs(x) < 2**-126)),
    ],
    ids=["-0.0", "NaN", "infinity", "subnormal"],
)
def test_tries_special_values(after, is_special):
    assert is_special(check(IDENTITY, after).counterexample.arguments["x"]).any()


def test_all_nans_are_equal():
    assert check(with_constant("addf", "0x7FC00000"), with_constant("addf", "0xFFFFFFFF"))


def test_solves_for_a_scalar_that_turns_a_condition():
    body = """%k = arith.constant 1234 : i32
              %goal = arith.constant 98765 : i32
              %sum = arith.addi %x, %k : i32
              %hit = arith.cmpi eq, %sum, %goal : i32
              %r = arith.select %hit, %k, %x : i32"""
    before, after = (function(text, type_="i32") for text in (body, edited(body, "%k, %x", "%x, %x")))
    assert check(before, after).counterexample.arguments["x"] == 98765 - 1234


def test_keeps_the_promise_of_divisibility():
    before = "%k = arith.constant 16 : i32\n%r = arith.remsi %x, %k : i32"
    promised = [
        function(x, "%x: i32 {tt.divisibility = 16 : i32}", "i32")
        for x in (before, "%r = arith.constant 0 : i32")
    ]
    assert check(*promised)
    assert not check(*(text.replace("= 16 : i32}", "= 8 : i32}") for text in promised))


def test_says_which_condition_it_could_not_turn():
    text = case("acc_reset_after_mma_live_out")
    (verdict,) = check(text, text, arguments={"at": -1}).functions
    assert verdict.notes == ("<before>:33: this condition was always false",)


def test_a_run_that_stores_nothing_is_never_equal():
    text = kernel_ir("matmul_f16.ttir")
    silent = re.sub(r"tt\.store.*", "", case("acc_zero_trip"))
    for verdict in (check(text, text, arguments={"M": 0}, effort=0.05), check(silent, silent, effort=0.1)):
        assert verdict.status == "inconclusive"
        assert not verdict


def test_reading_past_what_the_first_program_reads_is_a_difference():
    text = function("%r = tt.load %p : !tt.ptr<f32>\n// more", "%p: !tt.ptr<f32>", "f32")
    further = """%i = arith.constant 1 : i32
                 %q = tt.addptr %p, %i : !tt.ptr<f32>, i32
                 %s = tt.load %q : !tt.ptr<f32>"""
    assert "out of bounds" in check(text, edited(text, "// more", further)).counterexample.difference


def test_a_loop_that_no_longer_ends_is_a_difference():
    loop = """%r = scf.while (%i = %x) : (i32) -> i32 {
                %more = arith.constant false
                scf.condition(%more) %i : i32
              } do {
              ^bb0(%j: i32):
                scf.yield %j : i32
              }"""
    before, after = (function(text, type_="i32") for text in (loop, edited(loop, "false", "true")))
    assert "not done" in check(before, after).counterexample.difference


def test_functions_are_compared_by_name():
    def module(**bodies):
        return "!t = tensor<64xf32>\n" + "\n".join(
            text.partition("\n")[2].replace("@f", f"@{name}") for name, text in bodies.items()
        )

    double = with_constant("mulf", "2.0")
    verdict = check(module(f=IDENTITY, g=double), module(g=IDENTITY, f=IDENTITY))
    assert [(x.function, x.status) for x in verdict.functions] == [("f", "equal"), ("g", "different")]
    with pytest.raises(InputError, match="<after>: unknown function 'g'"):
        check(module(f=IDENTITY, g=double), IDENTITY)


def test_given_arguments_are_used_and_left_unchanged():
    text = case("acc_reset_after_mma_live_out")
    after, out = stock(text, "optimize_accumulator_init"), np.ones(4096, np.float32)
    assert check(text, after, arguments={"n": 3, "at": 1})
    found = check(text, after, arguments={"x": 1, "y": 1, "out": out, "n": 3, "at": 2}).counterexample
    assert (found.difference.before, found.difference.after) == (0, 192)
    assert out.all()


def test_the_same_seed_gives_the_same_report():
    reports = [str(check(IDENTITY, with_constant("minimumf", "1.5"), seed=seed)) for seed in (1, 1, 2)]
    assert reports[0] == reports[1] != reports[2]


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        (function("%r = arith.negf %x : !t", "%x: !t, %y: i32"), {}, "the parameters are not those of"),
        (
            function("%r = math.fpowi %x, %n : !t, tensor<64xi32>", "%x: !t, %n: tensor<64xi32>"),
            {},
            "math.fpowi",
        ),
        ("module {}", {}, "no function"),
        (IDENTITY, {"arguments": {"y": 1}}, "unknown parameter 'y'"),
        (IDENTITY, {"arguments": {"x": np.zeros(3, np.float32)}}, r"shape \(64,\)"),
        (IDENTITY, {"arguments": {"x": "1"}}, "takes a NumPy array"),
        (IDENTITY, {"seed": -1}, "seed"),
    ],
    ids=["signature", "op", "empty", "name", "shape", "type", "seed"],
)
def test_bad_input(after, options, message):
    with pytest.raises(InputError, match=message):
        check(IDENTITY, after, **options)
