"""Edited loops compute what the originals do, for every number of trips."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from loop_kernels import (
    EDITS,
    IDS,
    biased_scores,
    block_pointers,
    counting_down,
    operands,
    transposed_from_an_offset,
    ttir_of,
)

from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import resolve
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.types import shape_of
from egg_triton.rules.language.rulesets import builtin
from egg_triton.verify.interpreter.running import load_program, run

SGE = 5
SIZE = 272
SIZES = [(-40, 128), (0, 128), (7, 16), (64, 128), (65, 64), (112, 16), (203, 128), (256, 48)]
"""K, and the group's or the window's size."""


def forced(text, rules):
    """The module before and after those edits alone. Triton verifies the result."""
    module = read_module(text)
    before = module.copy()
    settings = resolve(rules="loops", force=rules)
    others = frozenset(rule.name for rule in builtin("loops").rules) - settings.constraints.forced
    done = rewrite(module, replace(settings, constraints=replace(settings.constraints, avoided=others)))
    assert set(rules.split(",")) <= set(done.rules_used), [verdict.reason for verdict in done.loops]
    return before, read_module(write_module(module))


@pytest.mark.parametrize(("kernel", "rules"), EDITS, ids=IDS)
def test_a_kernel_keeps_its_results(kernel, rules):
    programs = [load_program(module) for module in forced(ttir_of(kernel), rules)]
    for depth, group in SIZES:
        results = []
        for program in programs:
            arrays = operands(SIZE)
            run(program, [*arrays, depth, group, SIZE], (2, 2), programs=[(1, 1, 0)])
            results.append(arrays[-1])
        np.testing.assert_array_equal(*results, f"K = {depth}, G = {group}")
        assert results[0].any() or depth < 200 or group < 64


@pytest.mark.parametrize("kernel", [biased_scores, block_pointers, counting_down, transposed_from_an_offset])
def test_a_split_finds_every_mask_however_it_is_spelled(kernel):
    _, after = forced(ttir_of(kernel), "split-whole-tiles")
    main, rest = (
        [op for op in loop.walk() if op.name == "arith.cmpi" and shape_of(op.result.type)]
        for loop in after.root.walk()
        if loop.name == "scf.for"
    )
    assert rest
    # A block pointer also asks that its offsets be positive, which holds on the later trips.
    assert [op.integer("predicate") for op in main] == [SGE, SGE] * (kernel is block_pointers)


MASKED = """
tt.func @masked(%lower: i8, %upper: i8, %x0: i8, %y0: i8, %extra: tensor<4xi8>) {{
  %step = arith.constant {step} : i8
  %dx = arith.constant {dx} : i8
  %dy = arith.constant {dy} : i8
  %zeros = arith.constant dense<0> : tensor<4xi8>
  %wide = tt.make_range {{start = 0 : i32, end = 4 : i32}} : tensor<4xi32>
  %lanes = arith.trunci %wide : tensor<4xi32> to tensor<4xi8>
  %ends:2 = scf.for %k = %lower to %upper step %step iter_args(%x = %x0, %y = %y0) -> (i8, i8) : i8 {{
    %xs = tt.splat %x : i8 -> tensor<4xi8>
    %ys = tt.splat %y : i8 -> tensor<4xi8>
    %left = arith.addi %xs, {offsets} : tensor<4xi8>
    %mask = arith.cmpi {predicate}, %left, %ys : tensor<4xi8>
    %ks = tt.splat %k : i8 -> tensor<4xi8>
    %kept = arith.select %mask, %ks, %zeros : tensor<4xi1>, tensor<4xi8>
    tt.print "trip" {{hex = false, isSigned = array<i32: 1, 0, 1>}}
      : %k, %mask, %kept : i8, tensor<4xi1>, tensor<4xi8>
    %x1 = arith.addi %x, %dx : i8
    %y1 = arith.addi %y, %dy : i8
    scf.yield %x1, %y1 : i8, i8
  }}
  tt.print "end" {{hex = false, isSigned = array<i32: 1, 1>}} : %ends#0, %ends#1 : i8, i8
  tt.return
}}"""
BYTES = st.integers(-128, 127) | st.sampled_from([-128, -127, 0, 124, 126, 127])


@cache
def masked(rules, **shape):
    """The second program says "whole" on the trips that it runs without the comparison."""
    before, after = forced(MASKED.format(**shape), rules)
    for loop in (op for op in after.root.walk() if op.name == "scf.for"):
        if not any(op.name == "arith.cmpi" for op in loop.walk()):
            for op in (op for op in loop.walk() if op.name == "tt.print"):
                op.properties["prefix"] = '"whole"'
    return load_program(before), load_program(after)


def printed(program, arguments):
    return [(prefix, datum.data.tolist()) for prefix, datum in run(program, arguments, (1,)).printed]


@pytest.mark.parametrize(
    ("rules", "predicate", "step", "dx", "dy", "offsets"),
    [
        ("split-whole-tiles", "slt", 16, 4, 0, "%extra"),
        ("split-whole-tiles", "sle", 23, 9, 5, "%zeros"),
        ("split-whole-tiles", "sgt", 16, -30, -7, "%extra"),
        ("split-whole-tiles,unroll-4-trips", "sge", 13, 0, 1, "%lanes"),
        ("split-leading-tiles", "sgt", 16, 11, 0, "%extra"),
        ("split-leading-tiles", "sle", 19, -1, 0, "%zeros"),
        ("split-leading-tiles,unroll-2-trips", "slt", 15, 3, 20, "%lanes"),
    ],
)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    bounds=st.tuples(BYTES, BYTES),
    x=BYTES,
    y=BYTES,
    extra=st.lists(st.integers(-5, 5), min_size=4, max_size=4),
)
@example(bounds=(-128, 127), x=-128, y=127, extra=[0, 0, 0, 0])
@example(bounds=(-128, 127), x=127, y=-128, extra=[0, 0, 0, 0])
@example(bounds=(100, 127), x=0, y=0, extra=[0, 1, 2, 3])
def test_a_split_is_right_when_anything_wraps_around(
    rules, predicate, step, dx, dy, offsets, bounds, x, y, extra
):
    before, after = masked(rules, predicate=predicate, step=step, dx=dx, dy=dy, offsets=offsets)
    arguments = [*bounds, x, y, np.array(extra, np.int8)]
    assert [value for _, value in printed(after, arguments)] == [
        value for _, value in printed(before, arguments)
    ]


@pytest.mark.parametrize(
    ("rules", "predicate", "limit", "whole"),
    [
        ("split-whole-tiles", "slt", 16, [0, 8, 16, 24]),
        ("split-whole-tiles", "slt", 15, [0, 8, 16]),
        ("split-whole-tiles", "sle", 15, [0, 8, 16, 24]),
        ("split-whole-tiles", "slt", 99, [0, 8, 16, 24, 32, 40]),
        ("split-whole-tiles,unroll-2-trips", "slt", 15, [0, 8]),
        ("split-leading-tiles", "sge", 12, [24, 32, 40]),
        ("split-leading-tiles", "sgt", 12, [32, 40]),
    ],
)
def test_every_whole_tile_skips_its_mask(rules, predicate, limit, whole):
    _, after = masked(rules, predicate=predicate, step=8, dx=4, dy=0, offsets="%lanes")
    trips = printed(after, [0, 45, 0, limit, np.zeros(4, np.int8)])[::3]
    assert [counter for prefix, counter in trips if prefix == "whole"] == whole
