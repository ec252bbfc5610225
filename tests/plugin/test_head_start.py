"""Stock's compile on a second core saves time, and changes nothing else."""

import os
import sys
import threading

import pytest
import triton
import triton.language as tl
from plugged import (
    GFX942,
    SM90,
    cleared_after,
    isolated,  # noqa: F401
    needs_plugin,
    product_source,
    rules_of,
    source_of,
)

import egg_triton
from egg_triton.plugin import head_start
from egg_triton.plugin import stages as plugin_stages

pytestmark = needs_plugin


@triton.jit
def halves(W, X, Out, steps):
    k, n = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    acc = tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        packed = tl.load(W + step * 2048 + k // 2 * 64 + n)
        weights = ((packed >> (k % 2 * 4)) & 15).to(tl.float32).to(tl.bfloat16)
        acc = tl.dot(tl.load(X + step * 4096 + k * 64 + n), weights, acc)
    tl.store(Out + k * 64 + n, acc)


def changed_source():
    return source_of(halves, ["*u8", "*bf16", "*fp32", "i32"])


@pytest.fixture
def taken(monkeypatch):
    """For each head start, the stages whose output was taken over."""
    starts = []

    class Watched(head_start.HeadStart):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            starts.append([])

        def take_ttgir(self, *arguments):
            if output := super().take_ttgir(*arguments):
                starts[-1].append("ttgir")
            return output

        def take(self, name, module, metadata):
            if output := super().take(name, module, metadata):
                starts[-1].append(name)
            return output

    monkeypatch.setattr(plugin_stages, "HeadStart", Watched)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    return starts


def own_threads():
    return [each for each in threading.enumerate() if each.name.startswith("egg-triton")]


@pytest.mark.parametrize(
    ("target", "stages"),
    [(SM90, ["ttgir", "llir", "ptx", "cubin"]), (GFX942, ["ttgir", "llir", "amdgcn", "hsaco"])],
)
def test_an_unchanged_kernel_takes_over_every_stage(taken, monkeypatch, target, stages):
    egg_triton.enable(strict=True)
    early = triton.compile(product_source("ieee"), target)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    plain = triton.compile(product_source("ieee"), target)
    assert taken == [stages]
    assert rules_of(early) == []
    assert early.metadata == plain.metadata
    assert [early.asm[name] for name in stages[:3]] == [plain.asm[name] for name in stages[:3]]
    assert not own_threads()


def test_a_changed_kernel_takes_over_nothing(taken, monkeypatch):
    egg_triton.enable(strict=True)
    early = triton.compile(changed_source(), SM90)
    assert not own_threads()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    plain = triton.compile(changed_source(), SM90)
    assert taken == [[]]
    assert rules_of(early)
    assert early.asm["ptx"] == plain.asm["ptx"]


def test_a_kernel_that_changes_only_at_a_later_stage_takes_over_nothing(taken, monkeypatch):
    source = source_of(cleared_after, ["*fp16", "*fp16", "*fp32", "i32", "i32"])
    egg_triton.enable(rules=["accumulator-init"], strict=True)
    early = triton.compile(source, SM90)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    plain = triton.compile(source, SM90)
    assert taken == [[]]
    assert rules_of(early)
    assert early.asm["ptx"] == plain.asm["ptx"]


def test_a_stage_is_not_taken_over_for_another_input():
    small, large = (triton.compile(product_source("ieee", size), SM90) for size in (16, 32))
    backend = triton.compiler.make_backend(SM90)
    start = head_start.HeadStart(small.asm["ttir"], backend, backend.parse_options({}), {})
    metadata = {}
    assert start.take("ptx", small.asm["llir"], metadata) == small.asm["ptx"]
    assert metadata == {"name": "product"}
    assert start.take("cubin", large.asm["ptx"], metadata) is None
    start.close()


def test_no_thread_is_left_after_an_interrupt(taken, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("egg_triton.driver.engine.rewrite", interrupt)
    switch_interval = sys.getswitchinterval()
    with egg_triton.enable(), pytest.raises(KeyboardInterrupt):
        triton.compile(changed_source(), SM90)
    assert sys.getswitchinterval() == pytest.approx(switch_interval)
    assert taken == [[]]
    assert not own_threads()


def test_stock_is_not_started_on_what_a_rule_set_takes_from_it(taken):
    with egg_triton.enable(strict=True):
        assert rules_of(triton.compile(product_source("tf32x3"), GFX942))
    assert taken == []


def test_stock_is_started_on_a_precision_that_it_offers(taken):
    with egg_triton.enable(strict=True):
        triton.compile(product_source("tf32x3"), SM90)
    assert len(taken) == 1


def test_a_dump_is_printed_once(taken, monkeypatch, capfd):
    monkeypatch.setenv("NVPTX_ENABLE_DUMP", "1")
    with egg_triton.enable(strict=True):
        triton.compile(changed_source(), SM90)
    assert capfd.readouterr().out.count("NVPTX Dump") == 1
    assert taken == []


def test_a_replaced_stage_runs_once(taken, monkeypatch):
    kind, threads = type(triton.compiler.make_backend(SM90)), []

    def make_llir(*arguments, stock=kind.make_llir):
        threads.append(threading.current_thread())
        return stock(*arguments)

    monkeypatch.setattr(kind, "make_llir", make_llir)
    with egg_triton.enable(strict=True):
        triton.compile(product_source("ieee"), SM90)
    assert threads == [threading.main_thread()]
