"""The `loads` rule set on one packed product, however it is spelled."""

import re
from functools import cache

import pytest
import triton
from packed import SPELLINGS, source_of
from plugged import SM90, needs_plugin

import egg_triton
from egg_triton.frontends.kernel import kernel_ttir

M, N, K = TILE = (16, 32, 64)
_LOADED = re.compile(r"tt\.load .*: tensor<(\d+)x(\d+)x!tt\.ptr<(\w+)>>")


@cache
def ttir(name):
    return kernel_ttir(source_of(SPELLINGS[name], TILE), SM90, name)


@pytest.mark.parametrize("name", [name for name in SPELLINGS if name != "words-along-n-first"])
def test_each_word_is_loaded_once_and_the_product_is_the_same(name):
    spelling = SPELLINGS[name]
    result = egg_triton.optimize(ttir(name), "sm90", "loads", "loads")
    weights, *_, scales, _ = [(int(rows), int(columns)) for rows, columns, _ in _LOADED.findall(result.text)]
    assert weights == ((K, N // spelling.PER_WORD) if spelling.ALONG_N else (K // spelling.PER_WORD, N))
    assert scales[0] <= K // 16
    assert egg_triton.check(ttir(name), result.text, effort=0.1)


def test_a_tile_that_may_wrap_around_is_loaded_once_behind_a_test_of_its_sign():
    text, once = ttir("words-along-n-first"), f"tensor<{K}x{N // 8}x!tt.ptr<i32>>"
    assert once not in egg_triton.optimize(text, "sm90", "loads", "loads").text
    assert once in egg_triton.optimize(text, "sm90", "loads,loops", "loads,version-sign").text


@needs_plugin
def test_packed_bytes_are_prefetched_and_unpacked_in_the_dots_layout():
    source = source_of(SPELLINGS["bytes"], (16, 64, 64))
    with egg_triton.enable(rules="loads", force="loads", strict=True, tuning="none"):
        ttgir = triton.compile(source, target=SM90).asm["ttgir"]
    assert re.search(r"async_copy_global_to_local .*tensor<32x64x!tt\.ptr<i8>", ttgir)
    assert re.search(r"tt\.reshape .*-> tensor<64x64xi32, #ttg\.dot_op", ttgir)


@needs_plugin
def test_a_masked_load_of_packed_bytes_stays_wide_enough_to_prefetch():
    source = source_of(SPELLINGS["bytes-masked"], (16, 64, 64))
    with egg_triton.enable(rules="loads", force="loads,every-bound", strict=True, tuning="none"):
        ttgir = triton.compile(source, target=SM90).asm["ttgir"]
    assert re.search(r"async_copy_global_to_local .*tensor<32x64x!tt\.ptr<i8>", ttgir)
