"""Who may propose an edit of a loop, what stops one, and how the choice is reported."""

from dataclasses import replace
from functools import cache

import loop_kernels as kernels
import numpy as np
import pytest
import triton
from corpus import ROOT
from triton.backends.compiler import GPUTarget

import egg_triton
from egg_triton.driver.engine import rewrite
from egg_triton.driver.loops.verdicts import rivals
from egg_triton.driver.settings import resolve
from egg_triton.extract.targets.prices import WAITS
from egg_triton.frontends.parser.sections import sections
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.workbench.explain.explaining import explain

COPY, _, PRODUCT, FEEDS_ITSELF, *_ = (
    each.text for each in sections((ROOT / "rules/rewrites/loops.test.mlir").read_text())
)
ttir_of = cache(kernels.ttir_of)


def with_attributes(text, attributes):
    """On the example's loop, which is the last op before the return."""
    return text.replace("}\n  tt.return", f"}} {{{attributes}}}\n  tt.return")


def edited(text, **options):
    module = read_module(text)
    done = rewrite(module, resolve(**{"rules": "loops"} | options))
    return write_module(module), done


def with_rule(tmp_path, text, proposal, condition="(counts-with loop k step)"):
    path = tmp_path / "mine.egg"
    path.write_text(f';; @imports trips\n(rule ({condition}) ((union (Loop loop) {proposal})) :name "mine")')
    return edited(text, rules="none", rule_files=[path], force="mine")


@pytest.mark.parametrize(
    ("text", "proposal", "condition", "count"),
    [
        (COPY, "(Unrolled loop 3)", "(counts-with loop k step)", 4),
        (COPY, "(Versioned loop n 12)", "(counts k lower n by) (counts-with loop k step)", 2),
        (PRODUCT, "(Joined loop 16)", "(sums-dots loop)", 4),
        (
            COPY,
            '(Split loop x y "slt" dx dy)',
            '(= test (arith.cmpi x y "slt")) (= dx (growth loop x)) (= dy (growth loop y))',
            2,
        ),
    ],
    ids=["unroll", "version", "join", "split"],
)
def test_a_users_rule_can_propose_each_edit(tmp_path, text, proposal, condition, count):
    after, done = with_rule(tmp_path, text, proposal, condition)
    assert (done.rules_used, after.count("tt.load")) == (["mine"], count)
    assert egg_triton.check(text, after, effort=0.2)


@pytest.mark.parametrize(
    ("text", "proposal", "reason"),
    [
        (FEEDS_ITSELF, "(Joined loop 2)", "may read what the loop stores"),
        (PRODUCT, "(Joined loop 3)", "powers of two"),
        (PRODUCT, "(Unrolled loop 1000000)", "grouped by 2 to 16"),
        (PRODUCT, "(Unrolled loop -2)", "grouped by 2 to 16"),
        (COPY, "(Versioned loop k 0)", "that no trip changes"),
        (COPY, '(Split loop k k "slt" 1 0)', "does not have the comparison"),
        (COPY, '(Split loop k k "ne" 1 0)', "needs one of the predicates"),
        (
            PRODUCT.replace("tt.load %p :", "tt.load %p {isVolatile = true} :"),
            "(Joined loop 2)",
            "cannot move",
        ),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_proposal_that_does_not_fit_leaves_the_loop_alone(tmp_path, text, proposal, reason):
    after, done = with_rule(tmp_path, text, proposal)
    assert after == write_module(read_module(text))
    assert [reason in verdict.reason for verdict in done.loops] == [True]


def test_an_outer_loop_can_be_edited_around_an_edited_one(tmp_path):
    text = ttir_of(kernels.nested_and_backwards)
    after, done = with_rule(tmp_path, text, "(Unrolled loop 2)")
    assert [verdict.is_taken for verdict in done.loops] == [True, True]
    assert after.count("scf.for") == 2 + 3 * 2
    assert egg_triton.check(text, after, effort=0.2)


@pytest.mark.parametrize("attribute", ["tt.flatten", "tt.warp_specialize", "my.own = 1 : i32"])
def test_a_loop_with_an_attribute_that_an_edit_could_break_is_left_alone(attribute):
    after, done = edited(with_attributes(COPY, attribute), force="loops")
    assert (after.count("scf.for"), done.loops) == (1, [])


def test_every_part_keeps_the_loops_own_stages():
    after, _ = edited(with_attributes(PRODUCT, "tt.num_stages = 5 : i32"), force="join-2-trips")
    assert after.count("scf.for") == after.count("tt.num_stages = 5") == 2


def test_a_step_that_is_not_constant_stops_a_split():
    _, done = edited(COPY.replace("step %c4", "step %n"), force="loops")
    assert not done.changed


def with_limit(lines):
    """The copy, with a mask that ends where these lines say."""
    return COPY.replace("%ends = tt.splat %n : i32 -> tensor<4xi32>", lines).replace(
        "%n: i32", "%n: i32, %m: i32"
    )


def test_a_split_does_not_count_its_trips_by_a_quotient_by_zero():
    text = with_limit("%end = arith.divsi %n, %m : i32\n%ends = tt.splat %end : i32 -> tensor<4xi32>")
    after, done = edited(text, force="split-whole-tiles")
    assert "split-whole-tiles" in done.rules_used
    for n, m, copied in [(0, 0, 0), (16, 2, 8), (16, -2, 0)]:
        target = np.zeros(16, np.float32)
        egg_triton.interpret(after, [np.ones(16, np.float32), target, n, m])
        assert target.sum() == copied


def test_a_split_does_not_count_its_trips_by_lanes_that_were_not_loaded():
    text = with_limit("""
      %table = tt.bitcast %from : !tt.ptr<f32> -> !tt.ptr<i32>
      %is_there = arith.cmpi slt, %c0, %n : i32
      %end = tt.load %table, %is_there : !tt.ptr<i32>
      %ends = tt.splat %end : i32 -> tensor<4xi32>""")
    for load, is_split in (("%is_there :", False), ("%is_there, %c0 :", True)):
        _, done = edited(text.replace("%is_there :", load), force="split-whole-tiles")
        assert ("split-whole-tiles" in done.rules_used) == is_split


def test_a_version_keeps_no_branch_that_its_constant_decides(tmp_path):
    after, _ = edited(ttir_of(kernels.branching_on_the_group), force="version-divisor")
    passed, failed = after.split("llvm.intr.assume")
    assert passed.count("scf.if") == 1
    assert "scf.if" in failed
    (path := tmp_path / "after.ttir").write_text(after)
    triton.compile(str(path), GPUTarget("cuda", 90, 32))


@pytest.mark.parametrize(
    "region",
    [
        "scf.if %is_past {\n STORE \n}",
        "scf.for %k = %c4 to %rest step %c4 : i32 {\n STORE \n}",
        "cf.cond_br %is_past, ^work, ^end\n ^work:\n STORE \n tt.return\n ^end:",
    ],
    ids=["branch", "loop", "early-return"],
)
def test_a_region_that_a_rule_shows_never_to_run_is_removed(tmp_path, region):
    text = f"""tt.func @f(%p: tensor<4x!tt.ptr<i32>>, %x: tensor<4xi32>, %n: i32) {{
      %c4 = arith.constant 4 : i32
      %rest = arith.subi %n, %n : i32
      %is_past = arith.cmpi sgt, %rest, %c4 : i32
      {region.replace("STORE", "tt.store %p, %x : tensor<4x!tt.ptr<i32>>")}
      tt.return
    }}"""
    (path := tmp_path / "zero.egg").write_text('(rewrite (arith.subi x x) (Bits 0 x) :name "cancel")')
    assert "tt.store" not in edited(text, rules="none", rule_files=[path], force="cancel")[0]


def test_an_edited_loop_is_not_edited_again():
    once, _ = edited(PRODUCT, force="join-2-trips")
    assert edited(once, force="join-2-trips")[0] == once


@pytest.mark.parametrize(("trips", "loops"), [(8, 1), (9, 2)])
def test_a_known_count_that_leaves_no_trips_over_needs_no_second_loop(trips, loops):
    text = PRODUCT.replace("%c0 =", f"%count = arith.constant {trips} : i32\n%c0 =").replace(
        "to %trips", "to %count"
    )
    assert edited(text, force="join-4-trips")[0].count("scf.for") == loops


def test_a_joined_trip_has_one_dot_and_one_load_for_each_operand():
    after, _ = edited(ttir_of(kernels.carried_pointers), force="join-4-trips")
    main = after.split("scf.for")[1].partition("scf.yield")[0]
    assert (main.count("tt.dot"), main.count("tt.load"), main.count("arith.cmpi")) == (1, 2, 0)
    assert "tensor<16x64xf16> * tensor<64x16xf16>" in main


def verdicts_at(trip_cost, tile):
    settings = resolve(target="sm90", rules="loops")
    target = replace(settings.target, costs=settings.target.costs | dict.fromkeys(WAITS, trip_cost))
    done = rewrite(read_module(ttir_of(kernels.carried_pointers, tile)), replace(settings, target=target))
    return {verdict.rule: verdict for verdict in done.loops if verdict.rule.startswith("join")}


def test_trips_are_joined_only_where_a_trip_has_a_cost_of_its_own():
    assert not any(verdict.is_taken for verdict in verdicts_at(0, (64, 64, 32)).values())
    assert any(verdict.is_taken for verdict in verdicts_at(1e4, (64, 64, 32)).values())


def test_the_costs_join_no_more_than_four_trips():
    verdicts = verdicts_at(1e7, (16, 16, 16))
    assert [rule for rule, verdict in verdicts.items() if verdict.is_taken] == ["join-4-trips"]
    assert verdicts["join-8-trips"].extra is not None


def test_a_wider_trip_must_fit_in_shared_memory():
    verdicts = verdicts_at(1e7, (128, 128, 128))
    assert not any(verdict.is_taken for verdict in verdicts.values())
    assert verdicts["join-2-trips"].reason == "it would not fit in shared memory"


def test_each_rival_steers_to_another_program():
    text, settings = ttir_of(kernels.carried_pointers), resolve(rules="loops")
    first, done = edited(text)
    programs = {first}
    for _, constraints in (others := list(rivals(done.loops, settings.constraints))):
        module = read_module(text)
        rewrite(module, replace(settings, constraints=constraints))
        programs.add(write_module(module))
    assert len(others) >= 5
    assert len(programs) >= len(others)
    assert {text.count("tt.dot") for text in programs} >= {1, 2, 3, 5}


def test_explain_says_what_became_of_each_proposal():
    said = str(explain(PRODUCT, "k.ttir", resolve(rules="loops", force="join-4-trips")))
    assert "chose join-4-trips: it is forced" in said
    assert "lost  unroll-2-trips: another edit of the loop is taken" in said
