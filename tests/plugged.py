"""Small kernels for the plug-in's tests, and ways to compile and launch them with no GPU."""

import sys
from contextlib import contextmanager

import pytest
import triton
import triton.language as tl
from corpus import ROOT
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

import egg_triton
from egg_triton.launch import outcomes, winners

sys.path.insert(0, str(ROOT / "examples"))

SM80, SM90, SM100 = (GPUTarget("cuda", capability, 32) for capability in (80, 90, 100))
GFX942, GFX950 = (GPUTarget("hip", arch, 64) for arch in ("gfx942", "gfx950"))
IS_TOO_OLD = triton.__version__.startswith("3.5.")
needs_plugin = pytest.mark.skipif(IS_TOO_OLD, reason="the plug-in needs Triton 3.6")


@triton.jit
def product(A, B, C, N: tl.constexpr, PRECISION: tl.constexpr = "tf32x3"):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(C + at, tl.dot(tl.load(A + at), tl.load(B + at), input_precision=PRECISION))


@triton.jit
def cleared_after(A, B, C, steps, period):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    acc = tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        acc = tl.dot(tl.load(A + step * 4096 + at), tl.load(B + step * 4096 + at), acc)
        if step % period == period - 1:
            acc = tl.zeros((64, 64), tl.float32)
    tl.store(C + at, acc)


def source_of(kernel, types, **constants):
    signature = dict.fromkeys(kernel.arg_names, "constexpr") | dict(
        zip(kernel.arg_names, types, strict=False)
    )
    aligned = {(index,): [["tt.divisibility", 16]] for index, name in enumerate(types) if name[0] == "*"}
    return triton.compiler.ASTSource(kernel, signature, constants, aligned)


def product_source(precision="tf32x3", size=16):
    return source_of(product, ["*fp32"] * 3, N=size, PRECISION=precision)


@triton.jit
def cast_up(A, B, C, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    a, b = tl.load(A + at).to(tl.float32), tl.load(B + at).to(tl.float32)
    tl.store(C + at, tl.dot(a, b, input_precision="tf32"))


def narrowed_source(size=64):
    """The rules change it, and stock gets it right."""
    return source_of(cast_up, ["*fp16", "*fp16", "*fp32"], N=size)


def rules_of(kernel):
    """None for a kernel that did not go through the plug-in."""
    return getattr(kernel.metadata, "egg_triton_rules", None)


def is_split(kernel):
    """Whether our rules split its tf32x3 dot, in whichever form the costs favour."""
    return any(rule.startswith("split-") for rule in rules_of(kernel))


class _Driver:
    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return SM80


@contextmanager
def pretended_gpu():
    """Enough for a launch with `warmup=True`, which does all but load the binary and run it."""
    before = driver._active
    driver.set_active(_Driver())
    try:
        yield
    finally:
        driver.set_active(before)


def warm(kernel, **options):
    pointers = [triton.MockTensor(tl.float32)] * 3
    return kernel.run(*pointers, grid=(1,), warmup=True, **options)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Empty caches and an empty record, and Triton as stock afterwards."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("EGG_TRITON_HOME", str(tmp_path / "home"))
    # Triton 3.9 warns unless this is set.
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
    monkeypatch.setattr(winners, "_said", set())
    outcomes.outcomes.clear()
    yield
    egg_triton.disable()
