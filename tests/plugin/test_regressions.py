"""On a chip with no fitted costs, ours stands only if stock fails, is wrong, or is no better."""

import os
from concurrent.futures import Future
from dataclasses import replace

import pytest
import triton
import triton.language as tl
from plugged import (  # noqa: F401
    GFX942,
    SM80,
    SM90,
    SM100,
    cleared_after,
    is_split,
    isolated,
    narrowed_source,
    needs_plugin,
    product_source,
    rules_of,
    source_of,
)

import egg_triton
from egg_triton.backend.resource_usage import Demands, demands_of
from egg_triton.plugin import baseline, fallback, regressions, stages

pytestmark = needs_plugin
AMPLE = Demands(mmas=10**6, spills=10**6, loop_instructions=10**6, shared=10**6)


def demands(kernel):
    return demands_of(kernel.asm, kernel.name, kernel.metadata.shared)


@pytest.fixture
def stock_has(monkeypatch):
    """Set the figures of stock's binary."""
    future = Future()
    monkeypatch.setattr(regressions, "stock_demands", lambda *_: future)
    return future.set_result


@pytest.fixture
def never_compared(monkeypatch):
    monkeypatch.setattr(regressions, "stock_demands", None)


def ours(source, chip, **settings):
    with egg_triton.enable(strict=True, **settings):
        return triton.compile(source, chip)


@triton.jit
def thirds(X, n):
    for at in range(n):
        tl.store(X + at, tl.load(X + at) / 3.0)


def test_a_form_that_only_the_costs_like_gives_way_to_stock(tmp_path, monkeypatch):
    """The rule is forced, and the guard takes it for the costs' choice."""
    monkeypatch.setattr(fallback.Guard, "_is_chosen", False)
    assembly = "mov.b32 $0, $1;" + "sin.approx.f32 $0, $0;" * 20
    (rules := tmp_path / "slow.egg").write_text(
        f'(rewrite (arith.divf x y) (tt.elementwise_inline_asm x "{assembly}" "=r,r" 1 "f32") :name "slow")'
    )
    source = source_of(thirds, ["*fp32", "i32"])
    kernel = ours(source, SM80, rule_files=[rules], force="slow")
    assert kernel.asm["ptx"] == triton.compile(source, SM80).asm["ptx"]
    assert rules_of(kernel) == []
    assert "cuda:80 has no fitted costs" in kernel.metadata.egg_triton_notes[0]
    assert "instructions in its loop where stock has" in kernel.metadata.egg_triton_notes[0]


def test_where_stock_is_wrong_a_worse_form_gives_way_to_the_plainest_rules(stock_has, monkeypatch):
    stock_has(replace(AMPLE, mmas=1))
    monkeypatch.setattr(regressions.Comparison, "worse", lambda *_: "more of everything")
    kernel = ours(product_source(), SM80)
    assert rules_of(kernel) == ["round-by-ptx", "split-tf32x3", "zero-non-finite"]
    assert "has only the plainest rules" in kernel.metadata.egg_triton_notes[0]


def test_it_stands_if_the_plainest_rules_do_no_better(stock_has):
    stock_has(replace(AMPLE, mmas=1))
    kernel = ours(product_source(), SM80)
    assert is_split(kernel) and "round-by-ptx" not in rules_of(kernel)
    assert not kernel.metadata.egg_triton_notes


@pytest.mark.parametrize(("stock", "is_ours"), [(AMPLE, True), (None, True), (replace(AMPLE, mmas=1), False)])
def test_ours_stands_unless_stock_compiles_and_is_better(stock, is_ours, stock_has):
    stock_has(stock)
    assert bool(rules_of(ours(narrowed_source(), SM80))) == is_ours


def test_where_a_chips_memory_is_unknown_stocks_use_is_the_limit(stock_has, monkeypatch):
    as_compiled = stages.as_compiled

    def unknown(*arguments):
        target = as_compiled(*arguments)
        return replace(target, hardware=replace(target.hardware, shared_memory=None))

    stock_has(replace(AMPLE, shared=1))
    assert rules_of(ours(narrowed_source(), SM80))
    monkeypatch.setattr(stages, "as_compiled", unknown)
    assert (
        "shared memory where stock has 1" in ours(narrowed_source(size=32), SM80).metadata.egg_triton_notes[0]
    )


@pytest.mark.parametrize(
    ("source", "chip", "settings"),
    [
        (product_source(), SM90, {}),
        (product_source(), SM80, {"force": "tf32x3"}),
        (product_source(size=32), GFX942, {}),
    ],
    ids=["fitted costs", "forced", "stock refuses"],
)
def test_stock_is_not_compiled_where_it_could_not_be_taken(source, chip, settings, never_compared):
    assert rules_of(ours(source, chip, **settings))


def test_stocks_dropped_clear_is_never_taken(stock_has):
    stock_has(replace(AMPLE, loop_instructions=1))
    assert rules_of(ours(source_of(cleared_after, ["*fp16", "*fp16", "*fp32", "i32", "i32"]), SM100))


def test_a_stock_compile_that_crashes_harms_nothing(tmp_path, monkeypatch, capfd):
    stock = triton.compile(product_source(), SM80)
    options = triton.compiler.make_backend(SM80).parse_options({})
    assert baseline.stock_demands(stock.asm["ttir"], SM80, options).result() == demands(stock)
    (tmp_path / "sitecustomize.py").write_text("import os, triton\ntriton.compile = lambda *_: os.abort()")
    monkeypatch.syspath_prepend(tmp_path)
    assert baseline.stock_demands(stock.asm["ttir"], SM80, options).result() is None
    assert capfd.readouterr().err == ""
    assert len(os.listdir(tmp_path / "cache")) == 1
