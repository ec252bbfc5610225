"""Inline PTX and library calls on the interpreter, against values worked out from the PTX manual."""

import numpy as np
import pytest

from egg_triton import ExecutionError, InputError, check, interpret


def asm(text, constraints, operands, result, pack=1, pure="true"):
    """A function of tensors of four elements that is one piece of asm."""
    types = [f"tensor<4x{x}>" for x in operands]
    names = [f"%x{i}" for i in range(len(types))]
    return f"""tt.func @f({", ".join(f"{x}: {t}" for x, t in zip(names, types, strict=True))}) -> tensor<4x{result}> {{
      %r = tt.elementwise_inline_asm "{text}" {{constraints = "{constraints}", packed_element = {pack} : i32,
        pure = {pure}}} {", ".join(names)} : {", ".join(types)} -> tensor<4x{result}>
      tt.return %r : tensor<4x{result}>
    }}"""  # noqa: E501


def on_words(text, *words):
    function = asm(text, "=r" + ",r" * len(words), ["i32"] * len(words), "i32")
    return int(interpret(function, [np.full(4, word, np.uint32) for word in words])[0].view(np.uint32)[0])


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("lop3.b32 $0, $1, 0x000f000f, 0x64006400, 0xea;", [0x12345678], 0x64046408),
        ("lop3.b32 $0, $1, $2, $3, 0x1a;", [0xF0, 0xCC, 0xAA], 0x1A),
        ("prmt.b32 $0, $1, $2, 0x7150;", [0x33221100, 0x77665544], 0x77115500),
        ("prmt.b32 $0, $1, 0, 0x9810;", [0x7F80], 0x00FF7F80),
        ("shl.b32 $0, $1, 33;", [1], 0),
        ("shr.s32 $0, $1, 40;", [0x80000000], 0xFFFFFFFF),
        ("shr.b32 $0, $1, 0b100;", [0x80000000], 0x08000000),
        ("shf.l.wrap.b32 $0, $1, $2, 36;", [0xA0000000, 1], 0x1A),
        ("shf.r.clamp.b32 $0, $1, $2, 36;", [5, 7], 7),
        ("bfe.s32 $0, $1, 4, 4;", [0x90], 0xFFFFFFF9),
        ("bfe.u32 $0, $1, 28, 8;", [0x90000000], 9),
        ("bfi.b32 $0, $1, $2, 8, 4;", [0xFA, 0x1111], 0x1A11),
        ("mul.hi.s32 $0, $1, -2;", [0x40000001], 0xFFFFFFFF),
        ("mad.lo.u32 $0, $1, 3, 010;", [5], 23),
        ("sub.f16x2 $0, $1, $2;", [0x64046408, 0x64006400], 0x44004800),
        ("mul.rn.bf16x2 $0, $1, $2;", [0x00408040, 0x7E807E80], 0x3F00BF00),
        ("mul.ftz.f16x2 $0, $1, $2;", [0x00018001, 0x64006400], 0x00008000),
        ("fma.rn.f16x2 $0, $1, $1, $2;", [0x3C013C00, 0xBC023C00], 0x00104000),
        ("max.f32 $0, $1, 0f80000000;", [0], 0),
        ("min.NaN.f32 $0, $1, 1.0;", [0x7FC00000], 0x7FFFFFFF),
        ("ex2.approx.ftz.f32 $0, $1;", [0x40400000], 0x41000000),
        ("cvt.rn.bf16x2.f32 $0, $1, $2;", [0x3F808000, 0x3F818000], 0x3F803F82),
        ("cvt.rzi.s32.f32 $0, $1;", [0x7F800000], 0x7FFFFFFF),
        ("{.reg .b64 a; cvt.rzi.s64.f32 a, $1; mov.b64 {_, $0}, a;}", [0x7FC00000], 0x80000000),
        ("cvt.rm.f32.s32 $0, $1;", [0xFEFFFFFF], 0xCB800001),
        ("cvt.s32.s8 $0, $1;", [0x180], 0xFFFFFF80),
        ("cvt.sat.u8.s32 $0, $1;", [300], 255),
        ("{ .reg .b16 a, b; mov.b32 {a, b}, $1; mov.b32 $0, {b, a}; }", [0x12345678], 0x56781234),
        ("{.reg .b16 a; mov.b32 {_, a}, $1; cvt.rn.f16x2.e4m3x2 $0, a;}", [0x38C00000], 0x3C00C000),
        ("{.reg .b8 a; mov.b32 {a, _, _, _}, $1; cvt.rn.f16x2.e2m1x2 $0, a;}", [0x79], 0x4600B800),
        ("{.reg .b16 a; cvt.rn.satfinite.e4m3x2.f32 a, $1, $2; mov.b32 $0, {a, a};}",
         [0x7F800000, 0], 0x7E007E00),
        ("{.reg .b8 a; cvt.rn.satfinite.e2m1x2.f32 a, $1, 2.5; mov.b32 $0, {a, 0, 0, 0};}",
         [0xFF800000], 0xF4),
        ("{.reg .pred p; setp.lt.s32 p, $1, 0; selp.b32 $0, 1, 2, p; @!p mov.b32 $0, 9;}", [0x80000000], 1),
        ("{.reg .pred p; setp.lo.u32 p, $1, 0; selp.b32 $0, 1, 2, p; @!p mov.b32 $0, 9;}", [0x80000000], 9),
    ],
)  # fmt: skip
def test_instructions(text, words, expected):
    assert hex(on_words(text, *words)) == hex(expected)


WIDEN = "prmt.b32 $0, $2, 0, 0x4140; prmt.b32 $1, $2, 0, 0x4342;"


def test_a_pack_fills_registers_from_the_low_end():
    (found,) = interpret(asm(WIDEN, "=r,=r,r", ["i8"], "i16", pack=4), [np.array([1, 2, 3, 255], np.uint8)])
    assert found.tolist() == [1, 2, 3, 255]


@pytest.mark.parametrize(("text", "is_defined"), [(WIDEN, True), (WIDEN.replace("4140", "4143"), False)])
def test_an_undefined_element_spoils_only_what_reads_it(text, is_defined):
    kernel = f"""tt.func @f(%p: tensor<4x!tt.ptr<i8>>, %q: tensor<4x!tt.ptr<i16>>, %m: tensor<4xi1>) {{
      %x = tt.load %p, %m : tensor<4x!tt.ptr<i8>>
      %r = tt.elementwise_inline_asm "{text}" {{constraints = "=r,=r,r", packed_element = 4 : i32,
        pure = true}} %x : tensor<4xi8> -> tensor<4xi16>
      tt.store %q, %r, %m : tensor<4x!tt.ptr<i16>>
      tt.return
    }}"""
    arguments = [np.full(4, 7, np.int8), np.zeros(4, np.int16), np.arange(4) < 3]
    if is_defined:
        interpret(kernel, arguments)
        assert arguments[1].tolist() == [7, 7, 7, 0]
    else:
        with pytest.raises(ExecutionError, match="undefined"):
            interpret(kernel, arguments)


def test_a_wait_for_the_grid_before_changes_no_value_but_may_not_be_dropped():
    wait = """%w = tt.elementwise_inline_asm "griddepcontrol.wait; // dummy $0"
                {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32"""
    waits, hurries = (f"tt.func @f(%x: i32) -> i32 {{\n{x}\ntt.return %x : i32\n}}" for x in (wait, ""))
    assert interpret(waits, [5]) == (5,)
    assert [check(waits, x).status for x in (waits, hurries)] == ["equal", "different"]


def call(symbol, *operands, pure="true"):
    return f"""tt.func @f(%x: f32, %y: f32) -> f32 {{
      %r = tt.extern_elementwise {", ".join(operands)} {{libname = "", libpath = "", pure = {pure},
        symbol = "{symbol}"}} : ({", ".join(["f32"] * len(operands))}) -> f32
      tt.return %r : f32
    }}"""


@pytest.mark.parametrize(
    ("symbol", "operands", "expected"),
    [
        ("__nv_fast_fdividef", ["%x", "%y"], 0.5),
        ("__nv_fast_exp10f", ["%x"], 100),
        ("__nv_fast_log2f", ["%y"], 2),
        ("__nv_fast_powf", ["%x", "%y"], 16),
        ("__nv_frcp_rn", ["%y"], 0.25),
        ("__nv_fmaf_rn", ["%x", "%y", "%x"], 10),
        ("__nv_saturatef", ["%x"], 1),
        ("__ocml_exp2_f32", ["%y"], 16),
        ("__triton_hip_fast_fdividef", ["%y", "%x"], 2),
    ],
)
def test_library_calls(symbol, operands, expected):
    assert interpret(call(symbol, *operands), [2.0, 4.0]) == (expected,)


@pytest.mark.parametrize(
    "unknown", [call("__nv_j0f", "%x"), asm("bfind.u32 $0, $1;", "=r,r,r", ["i32"] * 2, "i32")]
)
def test_what_is_unknown_pure_and_shared_is_an_opaque_function(unknown):
    assert check(unknown, unknown).status == "equal"
    swapped = unknown.replace("elementwise %x", "elementwise %y").replace("%x0, %x1", "%x1, %x0")
    assert check(unknown, swapped).status == "different"
    with pytest.raises(InputError, match="does not know"):
        interpret(unknown, [0, 0])


def test_what_is_unknown_is_refused_if_it_has_effects_or_is_not_shared():
    with pytest.raises(InputError, match=r"does not know the function __nv_j0f$"):
        check(*[call("__nv_j0f", "%x", pure="false")] * 2)
    with pytest.raises(InputError, match="__nv_j0f, and only one of the programs has it"):
        check(call("__nv_cosf", "%x"), call("__nv_j0f", "%x"))
