"""Mutated text is read, and prints back to a fixed point, or is refused with its place. Never anything else.

FUZZ_ROUNDS=20 runs twenty times as much.
"""

import os
import random
import re

import pytest
from corpus import KERNEL_IR, case, kernel_ir

from egg_triton import InputError, analyze_uses
from egg_triton.frontends.parser.generic import parse_generic
from egg_triton.frontends.parser.text import normalized, read_module, write_module
from egg_triton.ir.layouts import Blocked, parse_layout, transposed_swizzle
from egg_triton.ir.printer import print_generic
from egg_triton.ir.types import bits_of, parse_type, size_of

ROUNDS = range(int(os.environ.get("FUZZ_ROUNDS", "1")))
TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|\s+|.')
ODD = [*'<>()[]{}",:=#%^!@\\x?-\n', "->", "//", "loc(", "0", "-1", "9" * 30, "é", "٣", "²", '""', "#0", "{-#"]


def mutants(texts, seed, count):
    rng, split = random.Random(seed), [TOKEN.findall(text) for text in texts]
    for _ in range(count):
        tokens = list(rng.choice(split))
        for _ in range(rng.choice([1, 1, 2, 4])):
            at, other = rng.randrange(len(tokens) + 1), rng.randrange(len(tokens) + 1)
            similar = [
                token for token in tokens if token[0].isalnum() == "".join(tokens[at : at + 1])[:1].isalnum()
            ]
            new = rng.choice([[], [rng.choice(ODD)], tokens[other : other + 9], [rng.choice(similar or ODD)]])
            tokens[at : at + rng.choice([0, 1, 1, 1, 5])] = new
        yield "".join(tokens)


def generic(text):
    return print_generic(read_module(text), locations=False)


def layouts():
    texts = "".join(path.read_text() for path in sorted(KERNEL_IR.iterdir()))
    return sorted(set(re.findall(r"^#\w+ = (#tt.*)", texts, re.MULTILINE)))


@pytest.mark.parametrize("seed", ROUNDS)
def test_generic_form(seed):
    texts = [print_generic(read_module(kernel_ir("page_chain_sum.ttir"))), generic(case("use_select_mixed"))]
    read = 0
    for text in mutants(texts, seed, 1000):
        try:
            printed = print_generic(parse_generic(text, "k"))
        except InputError as error:
            assert re.match(r"k:\d+:\d+: ", str(error))
            continue
        read += 1
        assert print_generic(parse_generic(printed)) == printed
    assert 50 < read < 950


@pytest.mark.parametrize("seed", ROUNDS)
def test_types(seed):
    shapes = ["tensor<16x8xf32, $>", "!ttg.memdesc<2x8xf8E4M3FN, $, #ttg.shared_memory, mutable>"]
    texts = [shape.replace("$", layout) for shape in shapes for layout in layouts()[::8]]
    for text in mutants([*texts, *["tensor<4x!tt.ptr<tensor<8xbf16>, 3>>", "i32"] * 5], seed, 3000):
        type_ = parse_type(text)
        assert parse_type(str(type_)) == type_
        assert size_of(type_) >= 0
        assert bits_of(type_) >= 0


@pytest.mark.parametrize("seed", ROUNDS)
def test_layouts(seed):
    for text in mutants(layouts(), seed, 3000):
        layout = parse_layout(text)
        assert not layout.kind or text.startswith(f"#{layout.kind}<")
        assert all(isinstance(layout.integer(key), int) for key in layout.parameters)
        if blocked := Blocked.parse(text):
            assert Blocked.parse(str(blocked)) == blocked
        if sorted(layout.dims("order")) == [0, 1] and (once := transposed_swizzle(text, (1, 0))):
            assert parse_layout(once).dims("order") == layout.dims("order")[::-1]


@pytest.mark.parametrize("seed", ROUNDS)
def test_users_text_through_triton(seed):
    texts = [case("use_select_mixed"), case("use_extract_feeds_address"), kernel_ir("page_chain_sum.ttir")]
    for text in mutants(texts, seed, 30):
        try:
            printed = write_module(read_module(text, "k"))
        except InputError as error:
            assert str(error).startswith("k:")
            continue
        assert normalized(text) == printed
        assert generic(printed) == generic(text)


@pytest.mark.parametrize("seed", ROUNDS)
def test_unverified_modules_through_the_use_analysis(seed):
    foreign = '"hivm.hir.pipe_barrier"() : () -> ()\n"tt.return"'
    text = generic(kernel_ir("page_chain_sum.ttir")).replace('"tt.return"', foreign)
    analysed = 0
    for mutant in mutants([text], seed, 200):
        try:
            once = analyze_uses(mutant, source="k")
        except InputError as error:
            assert str(error).startswith("k:")
            continue
        analysed += 1
        assert analyze_uses(once.text).text == once.text
    assert analysed > 10


@pytest.mark.parametrize("attributes", ["{a [{b = 1}]}", "{a = (1]}", '{a = "1}', "{a =}", "<a>"])
def test_malformed_attributes_are_refused(attributes):
    with pytest.raises(InputError, match=r"k:1:\d+: "):
        parse_generic(f'"a.b"() {attributes} : () -> ()', "k")
