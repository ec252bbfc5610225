"""On generated programs, splitting keeps the values, and erasing takes nothing that is observed."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from egg_triton import analyze_uses, interpret
from egg_triton.frontends.parser.text import read_module

T, M, P = "tensor<8xi32>", "tensor<8xi1>", "tensor<8x!tt.ptr<i32>>"
EFFECTS = ("tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.print", "tt.call")
ALL = slice(None)
OBSERVED = {
    "tt.store": slice(1, 2), "tt.atomic_rmw": slice(1, 2), "tt.atomic_cas": slice(1, 3), "tt.print": ALL,
    "tt.call": ALL, "tt.return": ALL, "scf.if": ALL, "scf.for": slice(3), "scf.condition": slice(1),
    "cf.cond_br": slice(1),
}  # fmt: skip


class Program:
    """Any tensor may become an address, a mask, a stored value, a condition or a loop's state."""

    def __init__(self, seed):
        self.rng, self.lines, self.numbers = random.Random(seed), [], itertools.count()
        self.lines += [f"%c{n} = arith.constant {n} : i32" for n in range(3)]
        self.lines += [f"%low = arith.constant dense<7> : {T}", f"%base = tt.splat %p : !tt.ptr<i32> -> {P}"]
        values = self.statements(
            [self.define(f"tt.make_range {{start = 0 : i32, end = 8 : i32}} : {T}")], 12, 2
        )
        if self.rng.random() < 0.4:
            ends = f"^end({self.pick(values)} : {T}), ^other"
            self.lines += [f"cf.cond_br {self.condition(values)}, {ends}", "^other:"]
            last = self.pick(self.statements(values, 2, 0))
            self.lines += [f"cf.br ^end({last} : {T})", f"^end(%joined: {T}):"]
            values = [*values, "%joined"]
        self.lines.append(f"tt.store {self.address(values)}, {self.pick(values)} : {P}")

    def text(self):
        callee = (
            f"tt.func private @g(%x: {T}) -> {T} {{\n%y = arith.muli %x, %x : {T}\ntt.return %y : {T}\n}}"
        )
        return "\n".join([callee, "tt.func public @f(%p: !tt.ptr<i32>) {", *self.lines, "tt.return", "}"])

    def name(self):
        return f"%v{next(self.numbers)}"

    def define(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def pick(self, values):
        return values[-1] if self.rng.random() < 0.5 else self.rng.choice(values)

    def address(self, values):
        offsets = self.define(f"arith.andi {self.pick(values)}, %low : {T}")
        return self.define(f"tt.addptr %base, {offsets} : {P}, {T}")

    def mask(self, values):
        return self.define(f"arith.cmpi sle, {self.pick(values)}, {self.pick(values)} : {T}")

    def scalar(self, values):
        a, b, total = self.name(), self.name(), self.name()
        body = (
            f"^bb0({a}: i32, {b}: i32):\n{total} = arith.addi {a}, {b} : i32\ntt.reduce.return {total} : i32"
        )
        return self.define(
            f'"tt.reduce"({self.pick(values)}) <{{axis = 0 : i32}}> ({{\n{body}\n}}) : ({T}) -> i32'
        )

    def condition(self, values):
        return self.define(f"arith.cmpi sgt, {self.scalar(values)}, %c2 : i32")

    def statements(self, values, count, depth):
        values = list(values)
        kinds = (
            [self.arithmetic] * 5 + [self.access] * 3 + [self.loop, self.branch, self.repeat] * bool(depth)
        )
        for _ in range(count):
            values += self.rng.choice(kinds)(values, depth - 1)
        return values

    def arithmetic(self, values, depth):
        x, y, floats = self.pick(values), self.pick(values), "tensor<8xf32>"
        forms = [
            lambda: f"arith.addi {x}, {y} : {T}",
            lambda: f"arith.xori {x}, {y} : {T}",
            lambda: f"arith.constant dense<{self.rng.randrange(9)}> : {T}",
            lambda: f"arith.select {self.mask(values)}, {x}, {y} : {M}, {T}",
            lambda: f"tt.splat {self.scalar(values)} : i32 -> {T}",
            lambda: f"tt.call @g({x}) : ({T}) -> {T}",
            lambda: f"arith.extui {self.mask(values)} : {M} to {T}",
            lambda: "arith.fptosi {} : {} to {}".format(
                self.define(f"arith.uitofp {self.mask(values)} : {M} to {floats}"), floats, T
            ),
        ]
        return [self.define(self.rng.choice(forms)())]

    def access(self, values, depth):
        at, mask, x = self.address(values), self.mask(values), self.pick(values)
        form = self.rng.choice(
            [
                f"= tt.load {at} : {P}",
                f"= tt.load {at}, {mask}, {x} : {P}",
                f"= tt.atomic_rmw add, acq_rel, gpu, {at}, {x}, {mask} : ({P}, {T}, {M}) -> {T}",
                f"= tt.atomic_cas acq_rel, gpu, {at}, {x}, {self.pick(values)} : ({P}, {T}, {T}) -> {T}",
                f"tt.store {at}, {x}, {mask} : {P}",
                f'tt.print "" {{hex = false, isSigned = array<i32: 1, 1>}} : %low, {x} : {T}, {T}',
            ]
        )
        if not form.startswith("="):
            self.lines.append(form)
            return []
        result = self.define(form[2:])
        # An atomic's masked-off lanes are undefined.
        return [self.define(f"arith.select {mask}, {result}, {x} : {M}, {T}") if "rmw" in form else result]

    def body(self, values, depth):
        inner = self.statements(values, self.rng.randrange(1, 4), depth)
        return f"{self.pick(inner)}, {self.pick(inner)}"

    def loop(self, values, depth):
        results, a, b = [self.name(), self.name()], self.name(), self.name()
        carried = f"iter_args({a} = {self.pick(values)}, {b} = {self.pick(values)}) -> ({T}, {T})"
        self.lines.append(
            f"{', '.join(results)} = scf.for {self.name()} = %c0 to %c2 step %c1 {carried} : i32 {{"
        )
        self.lines.append(f"scf.yield {self.body([*values, a, b], depth)} : {T}, {T}\n}}")
        return results

    def branch(self, values, depth):
        results = [self.name(), self.name()]
        self.lines.append(f"{', '.join(results)} = scf.if {self.condition(values)} -> ({T}, {T}) {{")
        for end in ("} else {", "}"):
            self.lines.append(f"scf.yield {self.body(values, depth)} : {T}, {T}\n{end}")
        return results

    def repeat(self, values, depth):
        count, *results, i, a, b, j, c, d = (self.name() for _ in range(9))
        types, inits = f"i32, {T}, {T}", f"{i} = %c0, {a} = {self.pick(values)}, {b} = {self.pick(values)}"
        self.lines.append(f"{count}, {', '.join(results)} = scf.while ({inits}) : ({types}) -> ({types}) {{")
        go = self.define(f"arith.cmpi slt, {i}, %c2 : i32")
        self.lines.append(f"scf.condition({go}) {i}, {self.body([*values, a, b], depth)} : {types}\n}} do {{")
        self.lines.append(f"^bb0({j}: i32, {c}: {T}, {d}: {T}):")
        step = self.define(f"arith.addi {j}, %c1 : i32")
        self.lines.append(f"scf.yield {step}, {self.body([*values, c, d], depth)} : {types}\n}}")
        return results


def flows(op, rebuilt):
    """Pairs of a value and one made from it, other than through an address, a mask or a uniform fallback."""
    blocks = list(op.blocks())
    ends = [block.ops[-1].operands for block in blocks]
    if op.name == "scf.for":
        pairs = itertools.product([op.operands[3:], ends[0]], [blocks[0].arguments[1:], op.results])
    elif op.name == "scf.while":
        pairs = [(op.operands, blocks[0].arguments), (ends[1], blocks[0].arguments)]
        pairs += [(ends[0][1:], blocks[1].arguments), (ends[0][1:], op.results)]
    elif op.name == "scf.if":
        pairs = [(end, op.results) for end in ends]
    elif op.successors:
        pairs = [(op.operands[op.name == "cf.cond_br" :], op.successors[0].arguments)]
    elif op.name == "tt.load":
        return [(x, op.result) for x in op.operands[2:] if x not in rebuilt]
    else:
        return [] if "atomic" in op.name else list(itertools.product(op.operands, op.results))
    return [pair for sources, targets in pairs for pair in zip(sources, targets, strict=True)]


def observed_poison(erased, uniform_names):
    """The lines of the ops that would see an erased value."""
    ops = list(read_module(erased).root.walk())
    poison = {op.result: op for op in ops if op.name == "ub.poison"}
    rebuilt = {
        value for value, op in poison.items() if op.location.split("_")[0].rstrip('")') in uniform_names
    }
    edges, tainted = [edge for op in ops for edge in flows(op, rebuilt)], set(poison)
    while more := {target for source, target in edges if source in tainted} - tainted:
        tainted |= more
    return [op.line for op in ops if op.name in OBSERVED and tainted & set(op.operands[OBSERVED[op.name]])]


def effects(text):
    return Counter(op.name for op in read_module(text).root.walk() if op.name in EFFECTS)


def memory_after(text):
    memory = np.array([3, 1, 4, 1, 5, 9, 2, 6], np.int32)
    interpret(text, [memory])
    return memory


@pytest.mark.parametrize("seed", range(20))
def test_erasing_is_safe(seed):
    text = Program(seed).text()
    split = analyze_uses(text).text
    erased = analyze_uses(text, erase=True).text
    ops = read_module(text).root.walk()
    uniform_names = {op.location.rstrip('")') for op in ops if op.name in ("tt.splat", "arith.constant")}
    assert "ub.poison" in erased
    assert observed_poison(erased, uniform_names) == []
    assert effects(text) == effects(split) == effects(erased)
    assert_array_equal(memory_after(split), memory_after(text))
    assert analyze_uses(split).text == split


def test_the_property_notices_a_stored_poison():
    text = analyze_uses(Program(0).text(), erase=True).text
    store = text.rindex("tt.store")
    at = text[store:].split()[1]
    spoilt = f"{text[:store]}%gone = ub.poison : {T}\n%sum = arith.addi %gone, %gone : {T}\n"
    spoilt += f"tt.store {at} %sum : {P}\n{text[store:]}"
    assert observed_poison(spoilt, set()) != []
