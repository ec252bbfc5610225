"""What the integer analysis finds, and what it must not claim."""

import pytest
from integer_facts import facts_of

from egg_triton.frontends.encoding import encode
from egg_triton.frontends.parser.text import read_module

V = "tensor<16xi32>"
MAX = 2**31 - 1
START = f"""
%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%c15 = arith.constant 15 : i32
%c16 = arith.constant 16 : i32
%four = arith.constant dense<4> : {V}
%lane = tt.make_range {{start = 0 : i32, end = 16 : i32}} : {V}
"""


def function_of(body):
    aligned = "{tt.divisibility = 16 : i32}"
    head = f"tt.func @f(%n: i32, %K: i32 {aligned}, %p: !tt.ptr<f32> {aligned}, %flag: i1) {{"
    return f"{head}{START}{body}\ntt.return\n}}"


def facts(body, target="sm90"):
    return facts_of(function_of(body), target)[0]


def tile_of(scalar):
    return f"""
    %start = arith.muli {scalar}, %c16 : i32
    %tile = tt.splat %start : i32 -> {V}
    %k = arith.addi %tile, %lane : {V}
    %word = arith.divsi %k, %four : {V}
    """


def test_a_loop_over_tiles_bounds_its_index_and_gives_it_runs():
    found = facts(
        "%sum = arith.addi %n, %c15 : i32\n%trips = arith.divsi %sum, %c16 : i32\n"
        f"scf.for %i = %c0 to %trips step %c1 : i32 {{{tile_of('%i')}}}"
    )
    assert {("lowest", 0), ("highest", MAX - 16), ("aligned-run", 0, 16)} <= found["%k"]
    assert {("divisor", 16), ("zero-bits", ~(MAX - 15))} <= found["%start"]
    assert ("equal-run", 0, 4) in found["%word"]


@pytest.mark.parametrize(
    ("axis", "target", "repeats"), [("x", "sm90", False), ("y", "sm90", True), ("y", "gfx942", False)]
)
def test_a_programs_tile_repeats_its_quotients_only_if_it_cannot_wrap_around(axis, target, repeats):
    found = facts(f"%pid = tt.get_program_id {axis} : i32{tile_of('%pid')}", target)
    assert ("aligned-run", 0, 16) in found["%k"]
    assert (("equal-run", 0, 4) in found["%word"]) == repeats


def test_pointers_have_alignment_and_runs():
    found = facts(
        "%base = tt.splat %p : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>\n"
        f"%at = tt.addptr %base, %lane : tensor<16x!tt.ptr<f32>>, {V}"
    )
    assert found["%at"] == {("divisor", 4), ("consecutive-run", 0, 16), ("aligned-run", 0, 4)}


def test_a_hint_is_no_fact():
    hint = "{tt.divisibility = dense<8> : tensor<1xi32>}"
    found = facts(f"%hinted = arith.addi %n, %c1 {hint} : i32\n%loose = arith.addi %lane, %four {hint} : {V}")
    assert ("divisor", 1) in found["%hinted"]
    assert {("divisor", 1), ("lowest", 4), ("aligned-run", 0, 4)} <= found["%loose"]


POSITIVE = "%positive = arith.cmpi sgt, %n, %c0 : i32\nllvm.intr.assume %positive : i1\n"
USE = 'tt.print "n" {hex = false, isSigned = array<i32: 1>} : %n : i32\n'


@pytest.mark.parametrize(
    ("body", "is_stated"),
    [
        (USE + POSITIVE, True),
        (f"scf.if %flag {{\n{POSITIVE}{USE}}}", True),
        (f"cf.cond_br %flag, ^early, ^on\n^early:\ntt.return\n^on:\n{POSITIVE}{USE}", True),
        (f"scf.if %flag {{\n{POSITIVE}}}\n{USE}", False),
        (f"scf.for %i = %c0 to %K step %c1 : i32 {{\n{POSITIVE}}}\n{USE}", False),
    ],
    ids=[
        "always",
        "where it is used",
        "after an early return",
        "in one branch",
        "in a loop that may not run",
    ],
)
def test_an_assumption_is_stated_if_it_covers_every_use_and_bounds_nothing(body, is_stated):
    assert ("lowest", -MAX - 1) in facts(body)["%n"]
    terms = encode(read_module(function_of(body)).functions()[0])
    assert (
        any(
            x.head == "assumed" and x.arguments[1] is terms.function.regions[0][0].arguments[0]
            for x in terms.facts
        )
        == is_stated
    )


@pytest.mark.parametrize(
    ("size", "promise", "is_decided"),
    [
        ("%K", "", True),
        ("%n", "", False),
        (
            "%n",
            "%r = arith.remsi %n, %c16 : i32\n%z = arith.cmpi eq, %r, %c0 : i32\nllvm.intr.assume %z : i1",
            False,
        ),
    ],
    ids=["divisible", "ragged", "assumed divisible"],
)
def test_the_masks_of_whole_tiles_are_decided_in_both_spellings(size, promise, is_decided):
    found = facts(f"""{promise}
    %sum = arith.addi {size}, %c15 : i32
    %trips = arith.divsi %sum, %c16 : i32
    scf.for %i = %c0 to %trips step %c1 : i32 {{{tile_of("%i")}
      %bound = tt.splat {size} : i32 -> {V}
      %inside = arith.cmpi slt, %k, %bound : {V}
      %rest = arith.subi {size}, %start : i32
      %left = tt.splat %rest : i32 -> {V}
      %within = arith.cmpi slt, %lane, %left : {V}
    }}""")
    assert [("always",) in found[name] for name in ("%inside", "%within")] == [is_decided] * 2
