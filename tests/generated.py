"""Hypothesis strategies for programs around the ops that the rules match."""

import itertools
import math

from hypothesis import strategies as st
from stock import stock


@st.composite
def programs(draw, family, targets):
    """A target, and the text of one of a family's programs for it."""
    target = draw(st.sampled_from(targets))
    return target, family(draw, target).text()


class Writer:
    """One function, a line at a time. Each choice shrinks to its first option, and each chance to no."""

    aliases = ""

    def __init__(self, draw, target):
        self.draw, self.target = draw, target
        self.threads = 64 if target.startswith("hip") else 32
        self.lines, self.parameters, self.names = [], [], (f"%v{i}" for i in itertools.count())

    def chance(self, probability):
        return self.pick(range(50)) >= 50 * (1 - probability)

    def pick(self, options):
        return options[self.draw(st.sampled_from(range(len(options))))]

    def several(self, options, count):
        return [self.pick(options) for _ in range(count)]

    def shuffled(self, items):
        return self.draw(st.permutations(items))

    def recent(self, values):
        """Mostly the newest, so that the program is a chain with a few second users."""
        return values[-1] if self.chance(0.7) else self.pick(values)

    def parameter(self, type_):
        self.parameters.append((f"%p{len(self.parameters)}", type_))
        return self.parameters[-1][0]

    def define(self, text, count=1):
        names = [next(self.names) for _ in range(count)]
        self.lines.append(f"{', '.join(names)} = {text}")
        return names[0] if count == 1 else names

    def function(self):
        parameters = ", ".join(f"{name}: {type_}" for name, type_ in self.parameters)
        return "\n".join([f"tt.func public @f({parameters}) {{", *self.lines, "tt.return", "}"])

    def module(self):
        attributes = f'"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "{self.target}"'
        attributes += f', "ttg.threads-per-warp" = {self.threads} : i32'
        return f"{self.aliases}\nmodule attributes {{{attributes}}} {{\n{self.function()}\n}}\n"


class Loops(Writer):
    """Loops with selects, ifs, second users and inner loops around a subclass's `product`.

    The subclass names the accumulator's type `!acc`, and that of pointers to it `!out`.
    """

    kinds = ("select", "select", "select", "store", "add", "product")
    has_stored = False

    def text(self):
        self.parameters += [("%n", "i32"), ("%at", "i32")]
        self.lines += [f"%c{n} = arith.constant {n} : i32" for n in range(3)]
        self.lines += [f"%{flag} = arith.constant {flag}" for flag in ("true", "false")]
        constants = {"zero": "0.0", "minus_zero": "-0.0", "one": "1.0"}
        self.lines += [f"%{name} = arith.constant dense<{x}> : !acc" for name, x in constants.items()]
        self.prepare()
        values = self.statements(["%one"], ["%n"], 1, [None] * self.chance(0.2))
        values += self.loop(values, ["%n"], 0)
        if self.chance(0.8) or not self.has_stored:
            self.store(values[-1])
        return self.module()

    def output(self):
        return self.parameter("!out")

    def store(self, value):
        """An atomic shows every trip's value, and a store shows the sign of a zero."""
        out, self.has_stored = self.output(), True
        if self.chance(0.5):
            self.lines.append(f"tt.store {out}, {value} : !out")
        else:
            self.define(f"tt.atomic_rmw fadd, relaxed, gpu, {out}, {value} : (!out, !acc) -> !acc")

    def constant(self):
        if self.chance(0.1):
            return self.define("arith.constant dense<0.0> : !acc")
        return self.pick(["%zero"] * 10 + ["%minus_zero", "%one"])

    def condition(self, counters):
        predicate, other = self.pick(["eq", "ne", "slt"]), self.pick(["%at", "%at", "%c0"])
        return self.define(f"arith.cmpi {predicate}, {self.recent(counters)}, {other} : i32")

    def flag(self, counters):
        return self.condition(counters) if self.chance(0.15) else "%false" if self.chance(0.08) else "%true"

    def branch(self, values, counters, depth):
        count = self.pick([1, 1, 1, 2])
        types, clearing = ", ".join(["!acc"] * count), self.pick(range(2))
        names = self.define(f"scf.if {self.condition(counters)} -> ({types}) {{", count)
        for side, closing in enumerate(["} else {", "}"]):
            inner = self.statements(values, counters, depth + 1, [None] * self.chance(0.4))
            last = self.constant() if side == clearing else inner[-1]
            yielded = [*self.several(inner, count - 1), last]
            self.lines += [f"scf.yield {', '.join(yielded)} : {types}", closing]
        return [names] if count == 1 else names

    def loop(self, values, counters, depth):
        counter, carried = next(self.names), [next(self.names) for _ in range(self.pick([1, 1, 2]))]
        starts = [self.constant() if self.chance(0.7) else self.recent(values) for _ in carried]
        arguments = ", ".join(f"{name} = {start}" for name, start in zip(carried, starts, strict=True))
        types = ", ".join(["!acc"] * len(carried))
        end = self.pick(["%n", "%c2", counters[-1]]) if depth else "%n"
        head = f"scf.for {counter} = %c0 to {end} step %c1 iter_args({arguments}) -> ({types}) : i32 {{"
        results = self.define(head, len(carried))
        kinds = [None] * self.pick(range(3)) + ["product"] + [None] * self.pick(range(3))
        inner = self.statements(values + carried, [*counters, counter], depth + 1, kinds)
        yielded = [self.pick(inner) for _ in carried[1:]] + inner[-1:]
        self.lines += [f"scf.yield {', '.join(yielded)} : {types}", "}"]
        return [results] if len(carried) == 1 else results

    def statements(self, values, counters, depth, kinds):
        values = list(values)
        for kind in kinds:
            value = self.recent(values)
            match kind or self.pick(self.kinds + ("if", "if", "loop") * (depth < 3)):
                case "product":
                    accumulator = value if self.chance(0.9) else self.constant()
                    values.append(self.product(accumulator, values, counters))
                case "select":
                    arms = ", ".join(self.shuffled([value, self.constant()]))
                    values.append(self.define(f"arith.select {self.condition(counters)}, {arms} : !acc"))
                case "add":
                    values.append(self.define(f"arith.addf {value}, {self.pick(values)} : !acc"))
                case "transpose":
                    values.append(self.define(f"tt.trans {value} {SWAP} : !acc -> !acc"))
                case "if":
                    values += self.branch(values, counters, depth)
                case "loop":
                    values += self.loop(values, counters, depth + 1)
                case "store":
                    self.store(value)
        return values


SWAP = "{order = array<i32: 1, 0>}"
MMA_TYPES = """
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 16}>
!a = !ttg.memdesc<64x16xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<16x16xf16, #shared, #ttg.shared_memory>
!acc = tensor<64x16xf32, #acc>
!out = tensor<64x16x!tt.ptr<f32>, #acc>"""


def blocked(per_thread, per_warp, warps, order):
    sizes = f"sizePerThread = {per_thread}, threadsPerWarp = {per_warp}, warpsPerCTA = {warps}"
    return f"#ttg.blocked<{{{sizes}, order = {order}}}>"


class Hopper(Loops):
    aliases = f"""#acc = #ttg.nvidia_mma<{{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1],
                                           instrShape = [16, 16, 16]}}>{MMA_TYPES}"""

    def prepare(self):
        self.parameters += [("%a", "!a"), ("%b", "!b")]

    def product(self, accumulator, values, counters):
        flag = f", {self.flag(counters)}" * self.chance(0.25)
        return self.define(f"ttng.warp_group_dot %a, %b, {accumulator}{flag} : !a * !b -> !acc")


class Blackwell(Hopper):
    aliases = f"""#acc = {blocked([1, 8], [16, 2], [4, 1], [0, 1])}{MMA_TYPES}
                  #tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 16, colStride = 1>
                  !buffer = !ttg.memdesc<64x16xf32, #tmem, #ttng.tensor_memory, mutable>"""

    def product(self, accumulator, values, counters):
        """Mostly one MMA on a new buffer, but a load, a store or another MMA may come before or after it."""
        buffer, token = self.define(
            f"ttng.tmem_alloc {accumulator} : (!acc) -> (!buffer, !ttg.async.token)", 2
        )
        steps = ["mma", *self.several(["mma", "load", "store"], self.pick([0, 0, 0, 1, 2]))]
        for step in [*self.shuffled(steps), "result"]:
            if step == "mma":
                flags = f"{self.flag(counters)}, {self.flag(counters)}"
                token = self.define(f"ttng.tc_gen5_mma %a, %b, {buffer}[{token}], {flags} : !a, !b, !buffer")
            elif step == "store":
                stored = f"{self.pick(values)}, {buffer}[{token}], {self.condition(counters)}"
                token = self.define(f"ttng.tmem_store {stored} : !acc -> !buffer")
            else:
                loaded, token = self.define(f"ttng.tmem_load {buffer}[{token}] : !buffer -> !acc", 2)
                if step == "load":
                    self.store(loaded)
        return loaded


class Unlaid(Loops):
    """Written as TTIR. Half of them are then given layouts by Triton."""

    aliases = "!acc = tensor<32x32xf32>\n!out = tensor<32x32x!tt.ptr<f32>>"
    kinds = (*Loops.kinds, "transpose")

    def module(self):
        text = f"{self.aliases}\nmodule {{\n{self.function()}\n}}\n"
        if self.chance(0.5):
            return text
        return stock(stock(text, "convert_to_ttgpuir", self.target, 4, self.threads, 1), "coalesce")

    def pointers(self, shape, element):
        """Triton gives no layout to a tensor parameter, so each is built from a pointer."""
        size, sizes, pointer = math.prod(shape), "x".join(map(str, shape)), f"!tt.ptr<{element}>"
        flat = self.define(f"tt.make_range {{start = 0 : i32, end = {size} : i32}} : tensor<{size}xi32>")
        offsets = self.define(f"tt.reshape {flat} : tensor<{size}xi32> -> tensor<{sizes}xi32>")
        type_ = f"tensor<{sizes}x{pointer}>"
        base = self.define(f"tt.splat {self.parameter(pointer)} : {pointer} -> {type_}")
        return self.define(f"tt.addptr {base}, {offsets} : {type_}, tensor<{sizes}xi32>"), type_

    def output(self):
        return self.pointers((32, 32), "f32")[0]

    def load(self, shape, element):
        pointers, type_ = self.pointers(shape, element)
        return self.define(f"tt.load {pointers} : {type_}"), type_.replace(f"!tt.ptr<{element}>", element)


class SplitDots(Unlaid):
    """tf32x3 dots whose operands are loop-invariant, shared, transposed or other dots' results."""

    def prepare(self):
        self.invariants = [self.load((32, 32), "f32")[0] for _ in range(2)]

    def operand(self, values):
        match self.pick(range(6)):
            case 0:
                return self.load((32, 32), "f32")[0]
            case 1:
                return self.define(f"tt.trans {self.pick(self.invariants)} {SWAP} : !acc -> !acc")
            case 2:
                return self.pick(values)
        return self.pick(self.invariants)

    def product(self, accumulator, values, counters):
        operands = f"{self.operand(values)}, {self.operand(values)}, {accumulator}"
        return self.define(f"tt.dot {operands}, inputPrecision = tf32x3 : !acc * !acc -> !acc")


STORED_AS = {
    "e2m1": ["i8"], "e4m3": ["f8E4M3FN", "i8"], "e5m2": ["f8E5M2", "i8"], "bf16": ["bf16"], "fp16": ["f16"],
}  # fmt: skip


class ScaledDots(Unlaid):
    """Scaled dots of any two formats, with a scale on either side, both or neither."""

    def prepare(self):
        self.invariants = [self.operand(side) for side in (0, 1)]

    def operand(self, side):
        """Its text, its types, its format, and whether it is packed along K."""
        format_ = self.pick([*STORED_AS, "e2m1"])
        along_k = format_ != "e2m1" or self.chance(0.8)
        shape = (32, 64) if format_ != "e2m1" else (32, 32) if along_k else (16, 64)
        text, types = self.load(shape[:: 1 - 2 * side], self.pick(STORED_AS[format_]))
        if self.chance(0.7):
            scale, scale_type = self.load((32, 2), "i8")
            text, types = f"{text} scale {scale}", f"{types}, {scale_type}"
        return text, types, format_, str(along_k).lower()

    def product(self, accumulator, values, counters):
        sides = [self.operand(side) if self.chance(0.5) else self.invariants[side] for side in (0, 1)]
        texts, types, formats, packed = zip(*sides, strict=True)
        fast = str(self.chance(0.2)).lower()
        return self.define(
            f"tt.dot_scaled {', '.join(texts)}, {accumulator} lhs = {formats[0]} rhs = {formats[1]} "
            f"{{fastMath = {fast}, lhs_k_pack = {packed[0]}, rhs_k_pack = {packed[1]}}} "
            f": {' * '.join(types)} -> !acc"
        )


def tile(layout, element="f16"):
    return f"tensor<32x32x{element}, {layout}>"


class Operands(Loops):
    """Graphs of loads, layout conversions, transposes and dots, with stores over what was loaded."""

    aliases = f"""
        #rows = {blocked([1, 4], [8, 8], [4, 1], [1, 0])}
        #columns = {blocked([4, 1], [8, 8], [1, 4], [0, 1])}
        #mfma = #ttg.amd_mfma<{{version = 3, warpsPerCTA = [2, 2], instrShape = [16, 16, 16],
                                isTransposed = true}}>
        !acc = {tile("#mfma", "f32")}
        !out = {tile("#mfma", "!tt.ptr<f32>")}
        !pointers = {tile("#rows", "!tt.ptr<f16>")}"""

    def prepare(self):
        self.sources = [self.parameter("!pointers") for _ in range(2)]
        self.invariants = [self.load()]

    def load(self):
        return self.define(f"tt.load {self.pick(self.sources)} : !pointers"), "#rows"

    def convert(self, source, layout):
        name, old = source
        if old == layout:
            return name
        return self.define(f"ttg.convert_layout {name} : {tile(old)} -> {tile(layout)}")

    def operand(self, tiles, turns=(0, 0, 1, 1, 2)):
        chosen = self.pick(tiles)
        for _ in range(self.pick(turns)):
            layout, turned = self.shuffled(["#rows", "#columns"])
            name = self.convert(chosen, layout)
            chosen = self.define(f"tt.trans {name} {SWAP} : {tile(layout)} -> {tile(turned)}"), turned
        if self.chance(0.3):
            tiles.append(chosen)
        return chosen

    def product(self, accumulator, values, counters):
        tiles = self.invariants + [self.load() for _ in range(self.pick(range(2)))]
        for _ in range(self.pick(range(1, 4))):
            width = self.pick([4, 4, 4, 8])
            lhs, rhs = (
                f"#ttg.dot_op<{{opIdx = {side}, parent = #mfma, kWidth = {width}}}>" for side in (0, 1)
            )
            a = self.convert(self.operand(tiles, [0, 0, 0, 1, 2]), lhs)
            b = self.convert(self.operand(tiles, [1, 1, 1, 0, 2]), rhs)
            accumulator = self.define(f"tt.dot {a}, {b}, {accumulator} : {tile(lhs)} * {tile(rhs)} -> !acc")
            if self.chance(0.3):
                value = self.convert(self.operand(tiles), "#rows")
                self.lines.append(f"tt.store {self.pick(self.sources)}, {value} : !pointers")
                tiles.append(self.load())
        return accumulator
