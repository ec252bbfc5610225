"""Switching the plug-in, its caches, and the hooks of others."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import triton
from corpus import ROOT
from plugged import (
    GFX942,
    IS_TOO_OLD,
    SM80,
    SM90,
    is_split,
    isolated,  # noqa: F401
    needs_plugin,
    pretended_gpu,
    product,
    product_source,
    rules_of,
    warm,
)

import egg_triton
from egg_triton.driver import engine
from egg_triton.plugin import switch as plugin
from egg_triton.plugin.activation import activation_for


def test_on_an_unknown_triton_it_warns_once_and_stays_off_unless_strict(monkeypatch):
    if not IS_TOO_OLD:
        monkeypatch.setattr(plugin, "triton_version", lambda: (3, 5))
    with pytest.raises(egg_triton.InputError, match=r"needs Triton 3.6 to 3.9, and this is 3.5"):
        egg_triton.enable(strict=True)
    with pytest.warns(RuntimeWarning, match="stays off") as caught:
        egg_triton.enable()
        egg_triton.enable()
    assert (plugin.current(), len(caught)) == (None, 1)


@needs_plugin
def test_on_an_unknown_torch_only_its_kernels_stay_stock(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(__version__="3.0.0"))
    with egg_triton.enable():
        assert rules_of(triton.compile(product_source(), SM80))
        monkeypatch.setattr(product, "__module__", "torch._inductor.runtime.compile_tasks.abc")
        with pytest.warns(RuntimeWarning, match="leaves the kernels of torch.compile as stock"):
            assert rules_of(triton.compile(product_source(), SM80)) == []


@needs_plugin
class TestSwitching:
    def test_disable_leaves_triton_as_it_was(self):
        from triton.compiler import compiler
        from triton.runtime import autotuner, jit

        owners = [compiler, compiler.CompiledKernel, jit, jit.JITFunction, autotuner.Autotuner]
        owners += [backend.compiler for backend in triton.backends.backends.values()]

        def state():
            return [dict(vars(owner)) for owner in owners], list(sys.meta_path), dict(os.environ)

        before = state()
        egg_triton.enable()
        egg_triton.enable(rules="tf32x3")
        assert state() != before
        egg_triton.disable()
        assert state() == before

    def test_a_block_puts_back_what_was_in_force(self):
        egg_triton.enable(rules="tf32x3")
        outer = plugin.current()
        with egg_triton.disable():
            assert plugin.current() is None
            with pytest.raises(ZeroDivisionError), egg_triton.enable():
                assert plugin.current().key != outer.key
                egg_triton.disable()
                raise ZeroDivisionError
            assert plugin.current() is None
        assert plugin.current() is outer

    def test_blocks_of_two_threads_may_overlap(self):
        entered, may_leave = threading.Event(), threading.Event()

        def other():
            with egg_triton.enable(rules="tf32x3"):
                entered.set()
                may_leave.wait()

        thread = threading.Thread(target=other)
        with egg_triton.enable():
            thread.start()
            entered.wait()
        left = plugin.current()
        may_leave.set()
        thread.join()
        assert left.arguments["rules"] == "tf32x3"
        assert plugin.current() is None

    def test_a_bad_argument_changes_nothing(self):
        with pytest.raises(egg_triton.InputError, match="did you mean 'tf32x3'"):
            egg_triton.enable(rules="tf32x")
        assert plugin.current() is None

    def test_a_wrapper_put_on_top_of_ours_survives(self, monkeypatch):
        from triton.runtime import jit

        stock = jit.compute_cache_key
        egg_triton.enable()
        ours = jit.compute_cache_key
        with monkeypatch.context() as patch:
            patch.setattr(jit, "compute_cache_key", theirs := lambda *arguments: ours(*arguments))
            egg_triton.disable()
            assert jit.compute_cache_key is theirs
            assert theirs({}, ["i32"], {}) == stock({}, ["i32"], {})
        egg_triton.disable()
        assert jit.compute_cache_key is stock


@needs_plugin
class TestCaches:
    def test_stock_and_ours_are_apart_on_disk_and_each_is_reused(self, monkeypatch):
        stock = triton.compile(product_source(), SM80)
        with egg_triton.enable():
            ours = triton.compile(product_source(), SM80)
            monkeypatch.delattr(engine, "rewrite")
            again = triton.compile(product_source(), SM80)
        assert is_split(ours)
        assert (again.hash, rules_of(again)) == (ours.hash, rules_of(ours))
        after = triton.compile(product_source(), SM80)
        assert (after.hash, rules_of(after)) == (stock.hash, None)

    def test_the_key_follows_options_and_the_contents_of_files(self, tmp_path):
        rules, costs = tmp_path / "own.egg", tmp_path / "own.toml"

        def key(**options):
            with egg_triton.enable(**options):
                return triton.compiler.compiler.make_backend(SM90).hash()

        keys = [key(), key(rules="tf32x3"), key(force="tf32x3"), key(max_error=1e-6), key(bitwise=True)]
        for number in (1, 2):
            rules.write_text(f"(relation seen{number} (Value))")
            costs.write_text(f'base = "sm90"\n[costs]\nalu = {number}')
            keys += [key(rule_files=[rules]), key(target=costs)]
        assert len(set(keys)) == len(keys)
        assert key(verbose=True, strict=True) == keys[0]

    def test_what_does_not_concern_a_kernel_leaves_its_entry_valid(self):
        hashes = []
        for options in ({}, {"strict": True}, {"exclude": "other"}, {"trial": False}, {"exclude": "product"}):
            with egg_triton.enable(**options):
                hashes.append(triton.compile(product_source(), SM80).hash)
        assert len(set(hashes[:-1])) == 1 and hashes[-1] != hashes[0]

    def test_a_file_that_is_only_imported_has_another_key_than_one_that_is_given(self, tmp_path):
        (shared := tmp_path / "shared.egg").write_text('(rewrite (math.absf x) x :name "drop")')
        (own := tmp_path / "own.egg").write_text(";; @imports shared\n")
        assert activation_for(rule_files=[own]).key != activation_for(rule_files=[shared, own]).key

    def test_a_kernel_keeps_stock_and_ours_apart_in_memory(self):
        kernel = triton.jit(product.fn)
        with pretended_gpu():
            stock = warm(kernel, N=16)
            with egg_triton.enable():
                ours = warm(kernel, N=16)
            assert warm(kernel, N=16) is stock
            with egg_triton.enable():
                assert warm(kernel, N=16) is ours
        assert rules_of(stock) is None
        assert is_split(ours)

    @pytest.mark.parametrize("on_disk", [False, True])
    def test_the_autotuner_times_stock_and_ours_apart(self, on_disk):
        timed = []

        def ours_is_faster_with_two_warps(launch, quantiles):
            timed.append(plugin.current())
            is_two = len(timed) % 2 == 0
            return [1.0 if is_two == bool(plugin.current()) else 2.0] * 3

        def tuner():
            configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
            options = {"key": ["N"], "do_bench": ours_is_faster_with_two_warps, "cache_results": on_disk}
            return triton.autotune(configs, **options)(triton.jit(product.fn))

        with pretended_gpu():
            with egg_triton.enable():
                kernel = tuner()
            for _ in range(2):
                assert warm(kernel, N=16).metadata.num_warps == 1
                with egg_triton.enable():
                    assert warm(kernel, N=16).metadata.num_warps == 2
                kernel = tuner() if on_disk else kernel
        assert len(timed) == 4

    def test_threads_that_compile_in_different_ways_at_once_each_get_their_own(self):
        ways = [
            None,
            *(activation_for(force=rule) for rule in ("round-by-ptx", "round-by-integers")),
        ] * 2

        def compiled(way):
            with plugin.using(way):
                return triton.compile(product_source(), SM80)

        with ThreadPoolExecutor(len(ways)) as pool:
            kernels = list(pool.map(compiled, ways))
        assert [each.asm["ptx"] for each in kernels[:3]] == [each.asm["ptx"] for each in kernels[3:]]
        assert rules_of(kernels[0]) is None
        assert "round-by-ptx" in rules_of(kernels[1])
        assert "round-by-integers" in rules_of(kernels[2])

    def test_a_compile_under_way_is_finished_as_it_began(self, monkeypatch):
        source = product_source()
        make_ir = source.make_ir
        monkeypatch.setattr(source, "make_ir", lambda *given: (egg_triton.disable(), make_ir(*given))[1])
        egg_triton.enable()
        assert is_split(triton.compile(source, SM80))
        assert rules_of(triton.compile(product_source(), SM80)) is None


@needs_plugin
@pytest.mark.parametrize("is_set_first", [True, False])
def test_a_users_stages_hook_is_kept(is_set_first, monkeypatch):
    seen = []

    def hook(backend=None, stages=None, *rest):
        if backend is None:
            return "key", "hash"
        stock = stages["ttgir"]
        stages["ttgir"] = lambda module, metadata: (seen.append(module.str()), stock(module, metadata))[1]
        return None

    steps = [lambda: monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook)]
    steps.insert(is_set_first, egg_triton.enable)
    for step in steps:
        step()
    assert is_split(triton.compile(product_source(), SM80))
    egg_triton.disable()
    assert triton.knobs.runtime.add_stages_inspection_hook is hook
    assert [text.count("tt.dot ") for text in seen] == [3]


@needs_plugin
def test_amd_takes_tf32x3_only_while_we_lower_it():
    with egg_triton.enable(strict=True):
        assert "xf32" in triton.compile(product_source(size=32), GFX942).asm["amdgcn"]
    for switch in (egg_triton.disable, lambda: egg_triton.enable(rules="scaled-dot")):
        with switch(), pytest.raises(triton.CompilationError, match="input_precision must be one of"):
            triton.compile(product_source(size=32), GFX942)


@needs_plugin
def test_verbose_says_what_was_done_even_for_a_cached_kernel(capsys):
    with egg_triton.enable(verbose=True):
        for precision in ("tf32x3", "tf32x3", "ieee"):
            triton.compile(product_source(precision), SM80)
    first, second, third = capsys.readouterr().err.splitlines()
    assert first == second
    assert first.startswith("egg-triton: product: ")
    assert "split-" in first
    assert third == "egg-triton: product: as stock"


@needs_plugin
def test_a_ttir_file_goes_through_the_plugin():
    with egg_triton.enable(strict=True):
        kernel = triton.compile(str(ROOT / "examples/mxfp4_matmul.ttir"), SM90, {"num_warps": 8})
    assert "decompose-scaled-dot" in rules_of(kernel)
