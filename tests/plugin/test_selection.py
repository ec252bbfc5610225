"""Kernels that stay stock's while the plug-in is on: by name, by an override, and through `preload`."""

import json
from pathlib import Path

import pytest
import triton
from corpus import ROOT, run_cli
from plugged import (
    GFX942,
    SM80,
    SM90,
    is_split,
    isolated,  # noqa: F401
    needs_plugin,
    pretended_gpu,
    product,
    product_source,
    rules_of,
    source_of,
    warm,
)
from triton.runtime.cache import get_override_manager

import egg_triton
from egg_triton.plugin.selection import selection_of

pytestmark = needs_plugin


@pytest.mark.parametrize(
    ("only", "exclude", "is_taken"),
    [
        (None, (), True),
        (["mat*", "prod?ct"], (), True),
        ("mat*, prod*", (), True),
        ("prod", (), False),
        ("Product", (), False),
        ([], (), False),
        (None, "*duct", False),
        ("prod*", ["product"], False),
    ],
)
def test_patterns_match_whole_names_and_exclude_comes_first(only, exclude, is_taken):
    assert (not selection_of(only, exclude).why_not("product")) == is_taken


def test_a_pattern_must_be_text():
    with pytest.raises(egg_triton.InputError, match="expected a pattern of kernel names"):
        egg_triton.enable(exclude=[product])


def test_a_kernel_that_is_left_out_has_stocks_binary_and_says_why():
    stock = triton.compile(product_source(), SM80)
    with egg_triton.enable(only="prod*", force="tf32x3"):
        assert is_split(triton.compile(product_source(), SM80))
    with egg_triton.enable(exclude="prod*", force="tf32x3"):
        left = triton.compile(product_source(), SM80)
    assert (left.asm["ptx"], rules_of(left)) == (stock.asm["ptx"], [])
    assert left.metadata.egg_triton_notes == ["left as stock: `exclude` has 'prod*'"]


@pytest.mark.parametrize("pattern", ["product", "renamed"])
def test_a_kernel_goes_by_its_functions_name_and_by_its_binarys(pattern):
    source = source_of(
        triton.jit(repr=lambda _: "renamed")(product.fn), ["*fp32"] * 3, N=16, PRECISION="ieee"
    )
    with egg_triton.enable(exclude=pattern):
        assert pattern in triton.compile(source, SM80).metadata.egg_triton_notes[0]


def test_amd_refuses_tf32x3_in_a_kernel_that_is_left_out():
    with egg_triton.enable(only="other"), pytest.raises(ValueError, match="input_precision must be one of"):
        triton.compile(product_source(size=32), GFX942)


def test_exec_takes_patterns(tmp_path):
    (script := tmp_path / "compiles.py").write_text(
        f"import sys; sys.path.append({str(ROOT / 'tests')!r}); import plugged, triton\n"
        "triton.compile(plugged.product_source(), plugged.SM80)"
    )
    done = run_cli("exec", "-v", "--only", "p*", "--exclude", "x", "--exclude", "*t", script)
    assert done.stderr == "egg-triton: product: as stock; left as stock: `exclude` has '*t'\n"


@pytest.mark.parametrize("by_option", [True, False])
def test_overridden_ptx_is_launched_with_the_shared_memory_that_it_needs(by_option, tmp_path, monkeypatch):
    source = product_source(size=32)
    stock = triton.compile(source, SM90)
    path, options = tmp_path / "own.ptx", {}
    if by_option:
        options["ir_override"] = str(path)
    else:
        monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
        monkeypatch.setenv("TRITON_OVERRIDE_DIR", str(tmp_path / "overrides"))
        path = Path(get_override_manager(source.hash()).cache_dir, "product.ptx")
        path.parent.mkdir(parents=True)
    path.write_text(stock.asm["ptx"])
    with egg_triton.enable(force="tf32x3"):
        kernel = triton.compile(source, SM90, options)
    assert (kernel.metadata.shared, kernel.asm["ttgir"]) == (stock.metadata.shared, stock.asm["ttgir"])
    assert kernel.metadata.egg_triton_notes == ["left as stock: its ptx is overridden by a file"]


def test_preload_never_mixes_stocks_binaries_and_ours(monkeypatch):
    def enabled():
        return egg_triton.enable(force="tf32x3")

    saved = []
    with pretended_gpu():
        with monkeypatch.context() as patch:
            hook = lambda compile, **rest: saved.append(compile["specialization_data"]) or True  # noqa: E731
            patch.setattr(triton.knobs.runtime, "jit_cache_hook", hook)
            for switch in (egg_triton.disable, enabled):
                with switch():
                    warm(triton.jit(product.fn), N=16)
        assert json.loads(saved[0])["key"] == json.loads(saved[1])["key"]
        kernel = triton.jit(product.fn)
        with enabled():
            ours = kernel.preload(saved[0])
        stock = kernel.preload(saved[1])
        assert warm(kernel, N=16) is stock
        with enabled():
            assert warm(kernel, N=16) is ours
    assert rules_of(stock) is None
    assert is_split(ours)
