"""What `check` must search for: far programs, extreme integers, huge offsets and both sides of a branch."""

from collections import Counter

import numpy as np
import pytest
from corpus import kernel_ir, run_cli

from egg_triton import InputError, check, interpret
from egg_triton.frontends.parser.text import read_module
from egg_triton.verify.equivalence.comparison import compare
from egg_triton.verify.equivalence.inputs import Proposer
from egg_triton.verify.equivalence.roles import roles_in
from egg_triton.verify.equivalence.steering import Steering
from egg_triton.verify.equivalence.trials import Pair
from egg_triton.verify.interpreter.machine import Limits
from egg_triton.verify.interpreter.running import load_program


def edited(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("histogram.ttir", "tt.get_program_id x : i32", "arith.constant 0 : i32"),
        ("matmul_f16.ttir", "arith.addi %top_5, %1 :", "arith.subi %top_5, %1 :"),
    ],
    ids=["one program", "wrong tile"],
)
def test_catches_a_fault_in_program_arithmetic_on_every_seed(name, old, new, seed):
    assert check(kernel_ir(name), edited(kernel_ir(name), old, new), seed=seed).status == "different"


def scalar_kernel(body, parameters=""):
    """It stores `%r` at the program's own element."""
    return f"""tt.func @f(%out: !tt.ptr<i32>{parameters}) {{
      %id = tt.get_program_id x : i32
      {body}
      %at = tt.addptr %out, %id : !tt.ptr<i32>, i32
      tt.store %at, %r : !tt.ptr<i32>
      tt.return
    }}"""


def modulo(count):
    return scalar_kernel(f"%k = arith.constant {count} : i32\n%r = arith.remsi %id, %k : i32")


def test_runs_a_single_program_far_into_a_grid():
    found = check(modulo(2**30), modulo(100_000)).counterexample
    assert 100_000 <= found.programs[0][0] < min(found.grid[0], 200_000)
    assert f"of which only {found.programs[0]} ran" in str(found)
    out = found.arguments["out"]
    interpret(modulo(2**30), [out], found.grid, programs=found.programs)
    assert out[-1] == found.programs[0][0]


def test_a_given_grid_runs_whole_so_programs_may_swap_their_work():
    plain = scalar_kernel("%r = arith.muli %id, %id : i32")
    swapped = edited(
        plain, "%id = tt.get_program_id x : i32",
        "%p = tt.get_program_id x : i32\n%k = arith.constant 1 : i32\n%id = arith.xori %p, %k : i32",
    )  # fmt: skip
    assert check(plain, swapped, grid=(4,)).status == "equal"
    assert check(plain, swapped, grid=(4,), programs=[(2,)]).status == "different"
    with pytest.raises(InputError, match="inside the grid"):
        check(plain, swapped, grid=(4,), programs=[(4,)])


def test_tries_scalars_that_overflow():
    grows = "%k = arith.constant 1 : i32\n%y = arith.addi %x, %k : i32\n%r = arith.maxsi %x, %y : i32"
    before, after = (scalar_kernel(x, ", %x: i32") for x in (grows, edited(grows, "si %x, %y", "si %y, %y")))
    assert check(before, after).counterexample.arguments["x"] == 2**31 - 1


def loading(address):
    return f"""tt.func @f(%p: !tt.ptr<f32>, %a: i32, %b: i32) -> f32 {{
      {address}
      %x = tt.load %q : !tt.ptr<f32>
      tt.return %x : f32
    }}"""


IN_TWO_STEPS = loading("%s = tt.addptr %p, %a : !tt.ptr<f32>, i32\n%q = tt.addptr %s, %b : !tt.ptr<f32>, i32")
IN_ONE_STEP = loading("%s = arith.addi %a, %b : i32\n%q = tt.addptr %p, %s : !tt.ptr<f32>, i32")


def test_reaches_offsets_past_two_to_the_31_and_replays_them(tmp_path):
    found = check(IN_TWO_STEPS, IN_ONE_STEP).counterexample
    assert int(found.arguments["a"]) + int(found.arguments["b"]) >= 2**31
    assert found.arguments["p"].shape[0] > 2**31 > 10_000 > found.arguments["p"].pattern.size
    paths = [tmp_path / name for name in ("a.mlir", "b.mlir")]
    for path, text in zip(paths, (IN_TWO_STEPS, IN_ONE_STEP), strict=True):
        path.write_text(text)
    first = run_cli("check", *paths, "--save", tmp_path / "in.npz")
    again = run_cli("check", *paths, "--inputs", tmp_path / "in.npz")
    assert (again.returncode, again.stdout) == (1, first.stdout)


def test_catches_an_offset_that_is_narrowed_in_a_tile():
    wide = """tt.func @f(%p: !tt.ptr<f32>, %stride: i32) -> tensor<64xf32> {
      %rows = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
      %s = tt.splat %stride : i32 -> tensor<64xi32>
      %x = arith.extsi %rows : tensor<64xi32> to tensor<64xi64>
      %y = arith.extsi %s : tensor<64xi32> to tensor<64xi64>
      %at = arith.muli %x, %y : tensor<64xi64>
      %base = tt.splat %p : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
      %q = tt.addptr %base, %at : tensor<64x!tt.ptr<f32>>, tensor<64xi64>
      %r = tt.load %q : tensor<64x!tt.ptr<f32>>
      tt.return %r : tensor<64xf32>
    }"""
    narrow = edited(
        wide, "%at = arith.muli %x, %y : tensor<64xi64>",
        "%n = arith.muli %rows, %s : tensor<64xi32>\n%at = arith.extsi %n : tensor<64xi32> to tensor<64xi64>",
    )  # fmt: skip
    assert 63 * int(check(wide, narrow).counterexample.arguments["stride"]) >= 2**31


def test_runs_the_version_that_only_the_second_program_has():
    parameters = ", %x: i32, %group: i32, %other: i32"
    general = scalar_kernel("%r = arith.divui %x, %group : i32", parameters)
    versioned = scalar_kernel(
        """%k = arith.constant 4096 : i32
           %j = arith.constant 77 : i32
           %is_k = arith.cmpi eq, %group, %k : i32
           %is_j = arith.cmpi eq, %other, %j : i32
           %both = arith.andi %is_k, %is_j : i1
           %r = scf.if %both -> i32 {
             %shift = arith.constant 12 : i32
             %fast = arith.shrui %x, %shift : i32
             scf.yield %fast : i32
           } else {
             %slow = arith.divui %x, %group : i32
             scf.yield %slow : i32
           }""",
        parameters,
    )
    (verdict,) = check(general, versioned).functions
    assert (verdict.status, verdict.notes) == ("equal", ())
    found = check(general, edited(versioned, "constant 12", "constant 11")).counterexample
    assert (found.arguments["group"], found.arguments["other"]) == (4096, 77)


def test_a_promise_of_divisibility_binds_the_first_program_and_is_checked_in_the_second():
    hinted = "%y = arith.addi %x, %id {tt.divisibility = dense<4> : tensor<1xi32>} : i32"
    rest, zero = "%k = arith.constant 4 : i32\n%r = arith.remsi %y, %k : i32", "%r = arith.constant 0 : i32"
    before, after = (scalar_kernel(f"{hinted}\n{x}", ", %x: i32") for x in (rest, zero))
    assert check(before, after).status == "equal"
    found = check(scalar_kernel(zero, ", %x: i32"), after).counterexample
    assert "promised to be a multiple of 4" in found.difference


def test_tries_negative_e4m3_scales():
    before = """tt.func @f(%a: tensor<16x16xi8>, %s: tensor<16x2xf8E4M3FN>, %b: tensor<32x16xbf16>)
        -> tensor<16x16xf32> {
      %c = arith.constant dense<0.0> : tensor<16x16xf32>
      %r = tt.dot_scaled %a scale %s, %b, %c lhs = e2m1 rhs = bf16 {fastMath = false}
        : tensor<16x16xi8>, tensor<16x2xf8E4M3FN> * tensor<32x16xbf16> -> tensor<16x16xf32>
      tt.return %r : tensor<16x16xf32>
    }"""
    unsigned = "%t = math.absf %s : tensor<16x2xf8E4M3FN>\n%r = tt.dot_scaled %a scale %t"
    found = check(before, edited(before, "%r = tt.dot_scaled %a scale %s", unsigned)).counterexample
    assert (found.arguments["s"].astype(np.float32) < 0).any()


def test_a_dot_does_not_depend_on_the_order_along_k():
    dot = """!t = tensor<32x32xf32>
    tt.func @f(%a: !t, %b: !t, %c: !t) -> !t {
      %r = tt.dot %a, %b, %c : !t * !t -> !t
      tt.return %r : !t
    }"""
    rng = np.random.default_rng(0)
    # Terms that cancel, beside much smaller ones, are where the order of an f64 sum shows.
    a, b = (rng.choice([-1, 1], (32, 32)) * rng.choice([2.0**40, 1 / 3], (32, 32)) for _ in range(2))
    a, b, c, order = (
        a.astype(np.float32),
        b.astype(np.float32),
        np.zeros((32, 32), np.float32),
        rng.permutation(32),
    )
    assert np.array_equal(*(interpret(dot, [a[:, k], b[k], c])[0] for k in (np.arange(32), order)))


def floats(body):
    return f"!t = tensor<64xf32>\ntt.func @f(%x: !t, %y: !t, %z: !t) -> !t {{\n{body}\ntt.return %r : !t\n}}"


def exponential(factor):
    return floats(
        f"%k = arith.constant dense<{factor}> : !t\n%s = arith.mulf %x, %k : !t\n%r = math.exp2 %s : !t"
    )


def test_fast_math_admits_rounding_and_no_more():
    left, right = (floats(f"%s = arith.addf {a} : !t\n%r = arith.addf %s, {b} : !t") for a, b in
                   (("%x, %y", "%z"), ("%z, %y", "%x")))  # fmt: skip
    for before, after in ((left, right), (floats("%r = math.exp %x : !t"), exponential(1.44269502))):
        assert [check(before, after, fast_math=x).status for x in (False, True)] == ["different", "equal"]
    assert check(floats("%r = math.exp %x : !t"), exponential(1.4427), fast_math=True).status == "different"


def test_check_optimises_for_the_warps_that_it_is_given():
    refused = run_cli("check", "-", "--num-warps", "3", input=modulo(4))
    assert (refused.returncode, "--num-warps 3" in refused.stderr) == (2, True)
    assert run_cli("check", "-", "--num-warps", "8", input=modulo(4)).returncode == 0


def test_tries_a_negative_size_whose_multiple_wraps_to_a_positive_one():
    body = """%k = arith.constant 8 : i32
      %zero = arith.constant 0 : i32
      %wide = arith.muli %n, %k : i32
      %inside = arith.cmpi slt, %id, %wide : i32
      %positive = arith.cmpi sgt, %n, %zero : i32
      %both = arith.andi %inside, %positive : i1
      %r = arith.extui %both : i1 to i32"""
    before, after = (
        scalar_kernel(x, ", %n: i32") for x in (body, edited(body, "extui %both", "extui %inside"))
    )
    assert check(before, after).counterexample.arguments["n"] < 0


def products(precision, start):
    return f"""!t = tensor<16x16xf32>
    tt.func @f(%a: !t, %b: !t) -> !t {{
      %c = arith.constant dense<{start}> : !t
      %d = tt.dot %a, %b, %c, inputPrecision = {precision} : !t * !t -> !t
      tt.return %d : !t
    }}"""


def test_a_dot_of_zeros_is_allowed_no_error():
    assert check(products("tf32x3", "0.0"), products("ieee", "0.0")).status == "equal"
    assert check(products("tf32x3", "0.0"), products("ieee", "0x00000001")).status == "different"


def test_an_empty_trip_shows_in_the_sign_of_a_sum_that_underflows():
    text = """!t = tensor<16x16xf32>
    tt.func @f(%a: !t, %b: !t, %bias: !t, %n: i32) -> !t {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %zeros = arith.constant dense<0.0> : !t
      %end = arith.addi %n, %c0 : i32
      %sum = scf.for %i = %c0 to %end step %c1 iter_args(%acc = %zeros) -> !t : i32 {
        %live = arith.cmpi slt, %i, %n : i32
        %x = arith.select %live, %a, %zeros : !t
        %y = arith.select %live, %b, %zeros : !t
        %d = tt.dot %x, %y, %acc, inputPrecision = tf32 : !t * !t -> !t
        scf.yield %d : !t
      }
      %r = arith.addf %sum, %bias : !t
      tt.return %r : !t
    }"""
    found = check(text, edited(text, "addi %n, %c0", "addi %n, %c1")).counterexample
    assert "is -0.0 before and 0.0 after" in str(found)


def test_tries_a_row_with_minus_infinity_but_no_plus_infinity():
    text = """!t = tensor<4096xf32>
    tt.func @f(%x: !t) -> f32 {
      %low = arith.constant dense<0xFF800000> : !t
      %one = arith.constant dense<1.0> : !t
      %masked = arith.cmpf oeq, %x, %low : !t
      %e = math.exp %x : !t
      %kept = arith.select %masked, %e, %e : tensor<4096xi1>, !t
      %sum = "tt.reduce"(%kept) <{axis = 0 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (!t) -> f32
      tt.return %sum : f32
    }"""
    assert check(text, edited(text, "%masked, %e", "%masked, %one")).status == "different"


def test_a_reduction_along_no_axis_is_a_fault():
    text = """tt.func @f(%x: tensor<4xf32>) -> f32 {
      %sum = "tt.reduce"(%x) <{axis = 0 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (tensor<4xf32>) -> f32
      tt.return %sum : f32
    }"""
    before, after = read_module(text, "before"), read_module(text, "after")
    next(op for op in after.root.walk() if op.name == "tt.reduce").properties["axis"] = "1 : i32"
    assert "its operand has no axis 1" in str(compare(before, after).counterexample)


def test_inputs_that_keep_faulting_stop_being_parents():
    module = read_module(kernel_ir("matmul_f16.ttir"), "matmul")
    program = load_program(module)
    rng = np.random.default_rng(0)
    proposer = Proposer(program.parameters, roles_in(program, program), {}, {}, None, None, None, rng)
    steering = Steering(Pair(program, program, {}, 0.0, frozenset()), proposer, Limits(40))
    steering.explore(5e7, 60)
    family, _ = Counter(x.input.family for x in steering.candidates).most_common(1)[0]
    assert not steering.forget_if_doomed(family)
    for candidate in steering.candidates:
        candidate.went_through = candidate.input.family is not family
    assert steering.forget_if_doomed(family)
    assert {x.input.family is family for x in (*steering.candidates, *steering.best.values())} == {False}
