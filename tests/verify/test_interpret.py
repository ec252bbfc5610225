"""Each family of ops, on values worked out by hand or by Python's own arithmetic."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from corpus import case
from numpy.testing import assert_array_equal

from egg_triton import ExecutionError, InputError, interpret

F16, F32, I8, I32 = np.float16, np.float32, np.int8, np.int32
BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
NAMES = {F16: "f16", F32: "f32", np.float64: "f64", BF16: "bf16", E4M3: "f8E4M3FN", E5M2: "f8E5M2"}
NAMES |= {I8: "i8", np.uint8: "i8", I32: "i32", np.int64: "i64", np.bool_: "i1"}
INF, NAN = math.inf, math.nan


def tensor(array):
    return f"tensor<{''.join(f'{n}x' for n in array.shape)}{NAMES[array.dtype.type]}>"


def evaluate(body, result, *arrays):
    """Run ops on tensors %a, %b, %c, ... of types !a, !b, !c, ..., and give %r, whose type is !r."""
    names = "abcde"[: len(arrays)]
    aliases = "".join(f"!{name} = {tensor(array)}\n" for name, array in zip(names, arrays, strict=True))
    parameters = ", ".join(f"%{name}: !{name}" for name in names)
    text = f"{aliases}!r = {result}\ntt.func @f({parameters}) -> !r {{\n{body}\ntt.return %r : !r\n}}"
    return interpret(text, arrays)[0]


def kernel(parameters, body):
    return f"tt.func public @f({parameters}) {{\n{body}\ntt.return\n}}"


def assert_same(found, expected):
    expected = np.array(expected, found.dtype).astype(float)
    assert_array_equal(found.astype(float), expected)
    assert_array_equal(
        np.signbit(found.astype(float)) & (expected == 0), np.signbit(expected) & (expected == 0)
    )


def truncated(x, y):
    return int(Fraction(x, y))


@pytest.mark.parametrize(
    ("op", "reference", "is_signed"),
    [
        ("addi", operator.add, True), ("subi", operator.sub, True), ("muli", operator.mul, True),
        ("divsi", truncated, True), ("remsi", lambda x, y: x - y * truncated(x, y), True),
        ("floordivsi", operator.floordiv, True), ("ceildivsi", lambda x, y: math.ceil(Fraction(x, y)), True),
        ("divui", operator.floordiv, False), ("remui", operator.mod, False),
        ("maxsi", max, True), ("minsi", min, True), ("maxui", max, False), ("minui", min, False),
        ("andi", operator.and_, True), ("ori", operator.or_, True), ("xori", operator.xor, True),
        ("shli", operator.lshift, False), ("shrui", operator.rshift, False), ("shrsi", operator.rshift, True),
    ],
)  # fmt: skip
def test_integer_arithmetic_wraps(op, reference, is_signed):
    x = np.array([-128, -7, -7, 0, 7, 7, 100, 127], I8)
    y = np.array([7, 2, 1, 3, 2, 0, 5, 1] if op.startswith("sh") else [3, 2, -2, 5, 2, -2, 100, -1], I8)
    pairs = zip(*((v if is_signed else v.view(np.uint8)).tolist() for v in (x, y)), strict=True)
    found = evaluate(f"%r = arith.{op} %a, %b : !a", "!a", x, y)
    assert found.view(np.uint8).tolist() == [reference(*pair) % 256 for pair in pairs]


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ("cmpf oeq", "0100"), ("cmpf olt", "1000"), ("cmpf oge", "0110"), ("cmpf one", "1010"),
        ("cmpf ord", "1110"), ("cmpf ueq", "0101"), ("cmpf ugt", "0011"), ("cmpf ule", "1101"),
        ("cmpf une", "1011"), ("cmpf uno", "0001"), ("cmpf true", "1111"), ("cmpf false", "0000"),
        ("cmpi slt", "1001"), ("cmpi sge", "0110"), ("cmpi ult", "1000"), ("cmpi ugt", "0011"),
    ],
)  # fmt: skip
def test_comparisons(predicate, expected):
    x = np.array([0, 1, 2, NAN], BF16) if "cmpf" in predicate else np.array([0, 1, 2, -1], I32)
    found = evaluate(f"%r = arith.{predicate}, %a, %b : !a", "tensor<4xi1>", x, np.ones_like(x))
    assert "".join(str(int(bit)) for bit in found) == expected


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("maxnumf", [0.0, 0.0, 1, 3]), ("minnumf", [-0.0, -0.0, 1, 2]),
        ("maximumf", [0.0, 0.0, NAN, 3]), ("minimumf", [-0.0, -0.0, NAN, 2]),
    ],
)  # fmt: skip
def test_extrema_order_zeros_and_treat_nan_as_named(op, expected):
    x, y = np.array([0.0, -0.0, NAN, 2], F16), np.array([-0.0, 0.0, 1, 3], F16)
    assert_same(evaluate(f"%r = arith.{op} %a, %b : !a", "!a", x, y), expected)


@pytest.mark.parametrize(
    ("op", "source", "values", "target", "expected"),
    [
        ("arith.truncf %a", F32, [1 + 2**-8, 1 + 3 * 2**-8], BF16, [1, 1 + 2**-6]),
        ("arith.truncf %a", F32, [2**-133, 3.4e38], BF16, [2**-133, INF]),
        ("arith.truncf %a", np.float64, [1 + 2**-8 + 2**-40], BF16, [1 + 2**-7]),
        ("tt.fp_to_fp %a, rounding = rtne", F32, [1e9, -INF, NAN, 2**-10], E4M3, [448, -448, NAN, 0]),
        ("tt.fp_to_fp %a, rounding = rtz", F32, [1.999999, -1e9], F16, [2 - 2**-10, -65504]),
        ("tt.fp_to_fp %a, rounding = rtz", F32, [INF, -0.0], F16, [INF, -0.0]),
        ("tt.fp_to_fp %a", E5M2, [INF, 2**-16], BF16, [INF, 2**-16]),
        ("arith.fptosi %a", F32, [-2.9, 127.9], I8, [-2, 127]),
        ("arith.fptoui %a", F32, [-0.5, 255], I8, [0, -1]),
        ("arith.uitofp %a", I8, [-1, 1], F16, [255, 1]),
        ("arith.sitofp %a", np.bool_, [True, False], F32, [-1, 0]),
        ("arith.extui %a", I8, [-1, 5], I32, [255, 5]),
        ("arith.extsi %a", np.bool_, [True, False], I32, [-1, 0]),
        ("arith.trunci %a", I32, [2, 3], np.bool_, [False, True]),
        ("tt.bitcast %a", I32, [0x3F800000, -(2**31)], F32, [1, -0.0]),
    ],
)  # fmt: skip
def test_conversions(op, source, values, target, expected):
    x, arrow = np.array(values, source), "to" if op.startswith("arith") else "->"
    assert_same(evaluate(f"%r = {op} : !a {arrow} !r", tensor(np.zeros(x.shape, target)), x), expected)


@pytest.mark.parametrize("name", ["exp", "exp2", "log", "log2", "sqrt", "sin", "cos", "erf", "floor", "ceil"])
def test_math_is_rounded_once(name):
    x = np.array([0.3, 1.0, 2.5, 17.0], F32)
    assert_same(evaluate(f"%r = math.{name} %a : !a", "!a", x), [getattr(math, name)(v) for v in x.tolist()])


@pytest.mark.parametrize(("symbol", "reference"), [("__nv_erff", math.erf), ("__ocml_tanh_f32", math.tanh)])
def test_library_calls(symbol, reference):
    call = f'%r = tt.extern_elementwise %a {{libname = "", libpath = "", pure = true, symbol = "{symbol}"}}'
    assert_same(evaluate(f"{call} : (!a) -> !a", "!a", np.array([0.5], F32)), [reference(0.5)])


def test_fma_rounds_once():
    x, tiny = np.full(2, 1 + 2**-12, F32), np.array([2**-80, -(2**-80)], F32)
    found = evaluate("%r = math.fma %a, %a, %b : !a", "!a", x, tiny)
    assert_same(found, [1 + 2**-11 + 2**-23, 1 + 2**-11])


def inline_asm(text):
    options = '{constraints = "=r,r", packed_element = 1 : i32, pure = true}'
    return f'%r = tt.elementwise_inline_asm "{text}" {options} %a : !a -> !a'


def test_tf32_rounding_takes_ties_away_from_zero():
    x = np.array([1 + 2**-11, -1 - 2**-11, 1 + 2**-12, 3.4028235e38, NAN, -INF, -0.0, 2**-137], F32)
    found = evaluate(inline_asm("cvt.rna.tf32.f32 $0, $1;"), "!a", x)
    assert_same(found, [1 + 2**-10, -1 - 2**-10, 1, INF, NAN, -INF, -0.0, 2**-136])


def test_tf32_rounding_to_nearest_takes_ties_to_even():
    x = np.array(
        [1 + 2**-11, -1 - 3 * 2**-11, 1 + 2**-11 + 2**-23, 3.4028235e38, NAN, -INF, -0.0, 2**-137], F32
    )
    found = evaluate(inline_asm("cvt.rn.tf32.f32 $0, $1;"), "!a", x)
    assert_same(found, [1, -1 - 2**-9, 1 + 2**-10, INF, NAN, -INF, -0.0, 0])


def test_constants():
    listed = evaluate("%r = arith.constant dense<[[1.5, -0.0], [0xFF80, 1.0e-40]]> : !r", "tensor<2x2xbf16>")
    assert_same(listed, [[1.5, -0.0], [-INF, 2**-133]])
    many = list(range(-100, 156))
    assert evaluate(f"%r = arith.constant dense<{many}> : !r", "tensor<256xi32>").tolist() == many
    bits = [n % 3 == 0 for n in many]
    assert evaluate(f"%r = arith.constant dense<{str(bits).lower()}> : !r", "tensor<256xi1>").tolist() == bits


def test_shape_ops():
    x = np.arange(8, dtype=I32).reshape(4, 2)
    body = """%even, %odd = tt.split %a : !a -> tensor<4xi32>
              %swapped = tt.join %odd, %even : tensor<4xi32> -> !a
              %t = tt.trans %swapped {order = array<i32: 1, 0>} : !a -> tensor<2x4xi32>
              %flat = tt.reshape %t : tensor<2x4xi32> -> tensor<8xi32>
              %r = tt.gather %flat[%b] {axis = 0 : i32} : (tensor<8xi32>, !b) -> !r"""
    assert evaluate(body, "!b", x, np.array([0, 3, 4, 7], I32)).tolist() == [1, 7, 0, 6]
    with pytest.raises(ExecutionError, match="index 8 is out of bounds"):
        evaluate(body, "!b", x, np.array([0, 3, 4, 8], I32))


def test_histogram_ignores_what_is_outside_its_bins():
    found = evaluate("%r = tt.histogram %a : !a -> !r", "tensor<2xi32>", np.array([1, 1, 0, 2], I32))
    assert found.tolist() == [1, 2]


@pytest.mark.parametrize(
    "choice",
    [
        "%v = arith.select %first, %x, %y : f32\n%k = arith.select %first, %i, %j : i32",
        """%v, %k = scf.if %first -> (f32, i32) { scf.yield %x, %i : f32, i32 }
           else { scf.yield %y, %j : f32, i32 }""",
    ],
    ids=["select", "if"],
)  # fmt: skip
def test_reduction_of_two_tensors_keeps_their_order(choice):
    body = f"""%best, %r = "tt.reduce"(%a, %b) <{{axis = 1 : i32}}> ({{
               ^bb0(%x: f32, %i: i32, %y: f32, %j: i32):
                 %first = arith.cmpf oge, %x, %y : f32
                 {choice}
                 tt.reduce.return %v, %k : f32, i32
               }}) : (!a, !b) -> (tensor<4xf32>, !r)"""
    x = np.random.default_rng(0).integers(0, 4, (4, 8)).astype(F32)
    assert_array_equal(evaluate(body, "tensor<4xi32>", x, np.indices(x.shape, I32)[1]), x.argmax(1))


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_with_a_combiner_that_does_not_commute(reverse):
    body = f"""%r = "tt.scan"(%a) <{{axis = 1 : i32, reverse = {str(reverse).lower()}}}> ({{
               ^bb0(%x: i32, %y: i32):
                 %zero = arith.constant 0 : i32
                 %gap = arith.cmpi eq, %y, %zero : i32
                 %last = arith.select %gap, %x, %y : i32
                 tt.scan.return %last : i32
               }}) : (!a) -> !a"""
    found = evaluate(body, "!a", np.array([[1, 0, 0, 2, 0, 0, 0, 3]], I32))
    assert found[0].tolist() == ([1, 2, 2, 2, 3, 3, 3, 3] if reverse else [1, 1, 1, 2, 2, 2, 2, 3])


def dot(a, b, precision="ieee", start=0.0, dtype=F32):
    c = np.full((*a.shape[:-1], b.shape[-1]), start, dtype)
    return evaluate(f"%r = tt.dot %a, %b, %c, inputPrecision = {precision} : !a * !b -> !c", "!c", a, b, c)


@pytest.mark.parametrize(
    ("precision", "kept"), [("ieee", 2**-23), ("tf32x3", 2**-23), ("bf16x6", 2**-23), ("tf32", 2**-10)]
)
def test_dot_precision(precision, kept):
    assert dot(np.full((1, 1), 2 - 2**-23, F32), np.ones((1, 1), F32), precision)[0, 0] == 2 - kept


def test_dot_is_the_same_transposed():
    rng = np.random.default_rng(0)
    a, b = (
        rng.choice([-1, 1], shape) * 2.0 ** rng.choice([-30, 0, 30], shape) for shape in [(32, 64), (64, 16)]
    )
    a, b = a.astype(BF16), b.astype(BF16)
    assert_same(dot(a, b), dot(b.T, a.T).T)


def test_dot_follows_ieee_for_zeros_and_infinities():
    a = np.array([[-0.0, -0.0], [INF, 1], [INF, -INF], [1, -1]], F16)
    assert_same(
        dot(a, np.array([[1, 0], [1, 1]], F16), start=-0.0), [[-0.0, -0.0], [INF, NAN], [NAN, NAN], [0, -1]]
    )


def test_batched_integer_dot():
    a = np.random.default_rng(0).integers(-128, 128, (2, 4, 4), I8)
    assert_array_equal(dot(a, a, start=7, dtype=I32), a.astype(I32) @ a.astype(I32) + 7)


@pytest.mark.parametrize(
    ("name", "dtype"), [("e4m3", E4M3), ("e5m2", E5M2), ("e2m1", ml_dtypes.float4_e2m1fn)]
)
def test_scaled_dot_decodes_every_code_as_ml_dtypes_does(name, dtype):
    codes = np.arange(16 if name == "e2m1" else 256, dtype=np.uint8)
    a, b = np.zeros((codes.size, 16 if name == "e2m1" else 32), np.uint8), np.zeros((32, 1), BF16)
    a[:, 0], b[0] = codes, 1
    body = f"""%r = tt.dot_scaled %a scale %d, %b, %c lhs = {name} rhs = bf16 {{fastMath = false}}
               : !a, !d * !b -> !c"""
    found = evaluate(
        body, "!c", a, b, np.zeros((codes.size, 1), F32), np.full((codes.size, 1), 130, np.uint8)
    )
    assert_array_equal(found[:, 0], 8 * codes.view(dtype).astype(F32))


LANES = """%lane = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
           %limit = tt.splat %n : i32 -> tensor<4xi32>
           %live = arith.cmpi slt, %lane, %limit : tensor<4xi32>
           %base = tt.splat %p : !tt.ptr<i32> -> tensor<4x!tt.ptr<i32>>
           %at = tt.addptr %base, %lane : tensor<4x!tt.ptr<i32>>, tensor<4xi32>
        """


def on_lanes(body, array, n):
    interpret(kernel("%p: !tt.ptr<i32>, %n: i32", LANES + body), [array, n])
    return array.tolist()


def test_access_out_of_bounds_is_an_error_unless_masked_off():
    store = "tt.store %at, %limit, %live : tensor<4x!tt.ptr<i32>>"
    assert on_lanes(store, np.zeros(3, I32), 3) == [3, 3, 3]
    with pytest.raises(ExecutionError, match=r":7: tt.store: element 3 is out of bounds of p, which has 3"):
        on_lanes(store, np.zeros(3, I32), 4)


def test_masked_lanes_are_undefined_until_something_replaces_them():
    load = "%x = tt.load %at, %live : tensor<4x!tt.ptr<i32>>\n%y = arith.addi %x, %x : tensor<4xi32>\n"
    with pytest.raises(ExecutionError, match="stores an undefined value"):
        on_lanes(load + "tt.store %at, %y : tensor<4x!tt.ptr<i32>>", np.ones(4, I32), 2)
    replaced = """%z = arith.select %live, %y, %lane : tensor<4xi1>, tensor<4xi32>
                  tt.store %at, %z : tensor<4x!tt.ptr<i32>>"""
    assert on_lanes(load + replaced, np.full(4, 5, I32), 2) == [10, 10, 2, 3]
    guarded = """%big = arith.cmpi sgt, %y, %limit : tensor<4xi32>
                 %both = arith.andi %live, %big : tensor<4xi1>
                 tt.store %at, %y, %both : tensor<4x!tt.ptr<i32>>"""
    assert on_lanes(load + guarded, np.array([1, 5, 5, 5], I32), 2) == [1, 10, 5, 5]


@pytest.mark.parametrize("op", ["ub.poison", "arith.divsi %a, %b", "arith.remui %a, %b", "arith.shli %b, %a"])
def test_returning_poison_is_an_error(op):
    with pytest.raises(ExecutionError, match="returns an undefined value"):
        evaluate(f"%r = {op} : !a", "!a", np.array([32], I32), np.array([0], I32))


def test_atomics_on_one_address_take_turns():
    body = """%old = tt.atomic_rmw add, relaxed, gpu, %base, %limit, %live
                : (tensor<4x!tt.ptr<i32>>, tensor<4xi32>, tensor<4xi1>) -> tensor<4xi32>
              %next = tt.addptr %at, %limit : tensor<4x!tt.ptr<i32>>, tensor<4xi32>
              tt.store %next, %old, %live : tensor<4x!tt.ptr<i32>>"""
    assert on_lanes(body, np.ones(6, I32), 3) == [10, 1, 1, 1, 4, 7]


def test_compare_and_swap():
    body = """%old = tt.atomic_cas acq_rel, gpu, %at, %lane, %limit
                : (tensor<4x!tt.ptr<i32>>, tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>"""
    assert on_lanes(body, np.array([0, 0, 2, 2], I32), 9) == [9, 0, 9, 2]


def test_a_pointer_may_be_recast_and_sees_the_memory_of_a_strided_array():
    body = """%bytes = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<i8>
              %at = tt.addptr %bytes, %n : !tt.ptr<i8>, i32
              %one = arith.constant 1 : i8
              tt.store %at, %one : !tt.ptr<i8>"""
    array = np.zeros((2, 2), I32).T
    interpret(kernel("%p: !tt.ptr<i32>, %n: i32", body), [array, 5])
    assert array.tolist() == [[0, 0], [256, 0]]


WINDOW = """%c0 = arith.constant 0 : i32
            %c2 = arith.constant 2 : i32
            %c3 = arith.constant 3 : i32
            %s1 = arith.constant 1 : i64
            %s3 = arith.constant 3 : i64
            %s4 = arith.constant 4 : i64
         """
BLOCK_POINTER = """
    %w = tt.make_tensor_ptr %p, [%s3, %s3], [%s4, %s1], [%c0, %c0] {order = array<i32: 1, 0>}
        : <tensor<2x4xf32>>
    %moved = tt.advance %w, [%c2, %c0] : <tensor<2x4xf32>>
    %x = tt.load %moved {boundaryCheck = array<i32: 0, 1>, padding = 1 : i32} : !tt.ptr<tensor<2x4xf32>>
    tt.store %w, %x {boundaryCheck = array<i32: 0, 1>} : !tt.ptr<tensor<2x4xf32>>"""
DESCRIPTOR = """
    %w = tt.make_tensor_descriptor %p, [%c3, %c3], [%s4, %s1] : <f32>, <tensor<2x4xf32>>
    %x = tt.descriptor_load %w[%c2, %c0] : !tt.tensordesc<tensor<2x4xf32>> -> tensor<2x4xf32>
    tt.descriptor_store %w[%c0, %c0], %x : !tt.tensordesc<tensor<2x4xf32>>, tensor<2x4xf32>"""


@pytest.mark.parametrize("body", [BLOCK_POINTER, DESCRIPTOR], ids=["block pointer", "descriptor"])
def test_windows_pad_loads_and_clip_stores(body):
    array = np.arange(12, dtype=F32).reshape(3, 4)
    interpret(kernel("%p: !tt.ptr<f32>", WINDOW + body), [array])
    assert array.tolist() == [[8, 9, 10, 3], [0, 0, 0, 7], [8, 9, 10, 11]]


def test_calls_and_branches():
    text = """
    tt.func private @gcd(%a: i32, %b: i32) -> i32 {
      %zero = arith.constant 0 : i32
      cf.br ^test(%a, %b : i32, i32)
    ^test(%x: i32, %y: i32):
      %done = arith.cmpi eq, %y, %zero : i32
      cf.cond_br %done, ^exit(%x : i32), ^step
    ^step:
      %rest = arith.remsi %x, %y : i32
      cf.br ^test(%y, %rest : i32, i32)
    ^exit(%result: i32):
      tt.return %result : i32
    }
    tt.func public @f(%a: i32, %b: i32) -> i32 {
      %r = tt.call @gcd(%a, %b) : (i32, i32) -> i32
      tt.return %r : i32
    }"""
    assert interpret(text, [84, 36]) == (12,)
    assert interpret(text, [7, 0], function="gcd") == (7,)


def test_a_long_chain_needs_no_deep_stack():
    chain = "\n".join(f"%v{i + 1} = arith.addi %v{i}, %v0 : i32" for i in range(3000))
    assert interpret(f"tt.func @f(%v0: i32) -> i32 {{\n{chain}\ntt.return %v3000 : i32\n}}", [1]) == (3001,)


def test_shared_memory_views_alias_their_buffer():
    text = """
    #b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
    #s = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
    #t = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0, 1]}>
    !ring = !ttg.memdesc<2x4x8xf32, #s, #ttg.shared_memory, mutable>
    !slot = !ttg.memdesc<4x8xf32, #s, #ttg.shared_memory, mutable>
    !turned = !ttg.memdesc<8x4xf32, #t, #ttg.shared_memory, mutable>
    module attributes {"ttg.num-warps" = 4 : i32} {
      tt.func @f(%x: tensor<4x8xf32, #b>, %i: i32, %j: i32) -> tensor<8x4xf32, #b> {
        %ring = ttg.local_alloc : () -> !ring
        %from = ttg.memdesc_index %ring[%j] : !ring -> !slot
        %turned = ttg.memdesc_trans %from {order = array<i32: 1, 0>} : !slot -> !turned
        %to = ttg.memdesc_index %ring[%i] : !ring -> !slot
        ttg.local_store %x, %to : tensor<4x8xf32, #b> -> !slot
        %r = ttg.local_load %turned : !turned -> tensor<8x4xf32, #b>
        tt.return %r : tensor<8x4xf32, #b>
      }
    }"""
    x = np.arange(32, dtype=F32).reshape(4, 8)
    assert_array_equal(interpret(text, [x, 1, 1])[0], x.T)
    with pytest.raises(ExecutionError, match="undefined value"):
        interpret(text, [x, 1, 0])


def run_mma(text):
    ones, out = np.ones((64, 64), F16), np.zeros((64, 64), F32)
    interpret(text, [ones, ones, out, 1])
    return np.unique(out).tolist()


def test_warp_group_dot_ignores_its_accumulator_when_told_to():
    text = case("acc_zero_trip").replace(
        "arith.constant dense<0.0> : tensor<64x64xf32, #acc>",
        "ub.poison : tensor<64x64xf32, #acc>\n%use = arith.constant false",
    )
    text = text.replace("%ys, %acc :", "%ys, %acc, %use :")
    assert run_mma(text) == [64]
    with pytest.raises(ExecutionError, match="undefined value"):
        run_mma(text.replace("constant false", "constant true"))


def test_tensor_memory_is_undefined_until_an_mma_overwrites_it():
    text = case("acc_tmem_two_mmas").replace(
        "%buf, %t0 = ttng.tmem_alloc %acc : (tensor<64x64xf32, #acc>)",
        "%false = arith.constant false\n%buf, %t0 = ttng.tmem_alloc : ()",
    )
    assert run_mma(text.replace("[%t0], %true", "[%t0], %false")) == [128]
    with pytest.raises(ExecutionError, match="undefined value"):
        run_mma(text)


def test_unknown_ops_are_named_even_where_they_would_not_run():
    body = "scf.if %never {\n%x = math.ctpop %n : i32\n}"
    with pytest.raises(InputError, match=r":3: math.ctpop: the interpreter does not know"):
        interpret(kernel("%never: i1, %n: i32", body), [False, 1])
    with pytest.raises(InputError, match=r"does not know .* inline asm 'bfind.u32"):
        evaluate(inline_asm("bfind.u32 $0, $1;"), "!a", np.zeros(1, F32))


@pytest.mark.parametrize(
    ("arguments", "grid", "message"),
    [
        ([np.zeros(4, I32)], (1,), r"expected 2 arguments \(p, n\), got 1"),
        ([np.zeros(4, F32), 1], (1,), "p takes an array of int32, not of float32"),
        ([[0], 1], (1,), "p takes a NumPy array"),
        ([np.zeros(4, I32)[::-1], 1], (1,), "pass a copy"),
        ([np.broadcast_to(I32(0), (1,)), 1], (1,), "read-only"),
        ([np.zeros(4, I32), 1.5], (1,), "n holds int32, and 1.5 is not one"),
        ([np.zeros(4, I32), 2**32], (1,), "n holds int32"),
        ([np.zeros(4, I32), "1"], (1,), "n takes a number"),
        ([np.zeros(4, I32), 1], (1, 1, 1, 1), "the grid is one to three"),
    ],
)
def test_bad_arguments(arguments, grid, message):
    with pytest.raises(InputError, match=message):
        interpret(kernel("%p: !tt.ptr<i32>, %n: i32", "tt.store %p, %n : !tt.ptr<i32>"), arguments, grid)


def test_a_dot_of_zeros_is_negative_only_if_every_term_is():
    from egg_triton.verify.interpreter.products import sum_of_products

    b = np.full((32, 33), -0.0)
    b[np.arange(32), np.arange(32)] = 0.0
    total = sum_of_products(np.zeros((1, 32)), b, np.full((1, 33), -0.0, np.float32))
    assert np.signbit(total[0]).tolist() == [False] * 32 + [True]
