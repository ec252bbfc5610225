"""A hypothesis strategy for functions of index arithmetic, which print every value that they compute."""

from dataclasses import dataclass

from hypothesis import strategies as st

N, MEMORY = 8, 256
SCALAR, VECTOR, COLUMN, ROW, MATRIX = (), (N,), (N, 1), (1, N), (N, N)
POINTER = "!tt.ptr<i32>"
MULTIPLES = (1, 4, 16)
"""The divisibility of each i32 parameter."""
_WIDTHS = {"i1": 1, "i8": 8, "i32": 32, "i64": 64}
_PLAIN = ["addi", "addi", "addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi"]
_PREDICATES = ["slt", "slt", "slt", "sge", "sle", "sgt", "ult", "ule", "ugt", "uge", "eq", "ne"]


def edges(bits):
    top = 2 ** (bits - 1)
    return [
        0,
        1,
        2,
        4,
        8,
        16,
        3,
        7,
        15,
        24,
        32,
        -1,
        -2,
        -8,
        -16,
        top - 1,
        top - 8,
        top - 16,
        top // 2,
        -top,
        8 - top,
    ]


def arguments():
    numbers = st.sampled_from(edges(32)) | st.integers(-40, 70)
    return st.tuples(*(numbers.map(lambda n, multiple=multiple: n & -multiple) for multiple in MULTIPLES))


@dataclass(frozen=True)
class Named:
    name: str
    element: str
    shape: tuple

    @property
    def type(self):
        return f"tensor<{'x'.join(map(str, self.shape))}x{self.element}>" if self.shape else self.element


class _Writer:
    """Nothing that it writes is undefined: no division by zero, no shift too far, no load out of bounds."""

    def __init__(self, random):
        self.random, self.lines, self.count = random, [], 0
        self.pool = [Named(f"%a{at}", "i32", SCALAR) for at in range(len(MULTIPLES))]

    def fresh(self, element, shape):
        self.count += 1
        return Named(f"%v{self.count}", element, shape)

    def show(self, value):
        self.pool.append(value)
        shown = value
        if value.element == POINTER:
            shown = self.fresh("i64", value.shape)
            self.lines.append(f"{shown.name} = tt.ptr_to_int {value.name} : {value.type} -> {shown.type}")
        options = "{hex = false, isSigned = array<i32: 1>}"
        self.lines.append(f'tt.print "{value.name}" {options} : {shown.name} : {shown.type}')
        return value

    def op(self, element, shape, text):
        value = self.fresh(element, shape)
        self.lines.append(f"{value.name} = {text.replace('TYPE', value.type)}")
        return self.show(value)

    def pick(self, fits):
        """Mostly a late value, so that chains grow long."""
        found = [value for value in self.pool if fits(value)]
        return self.random.choice(found[-self.random.choice([1, 3, 8, 100]) :]) if found else None

    def integer(self):
        return self.pick(lambda value: value.element in ("i8", "i32", "i64"))

    def constant(self, like, numbers=None):
        number = self.random.choice(numbers or edges(_WIDTHS[like.element]))
        return self.op(
            like.element, like.shape, f"arith.constant {f'dense<{number}>' if like.shape else number} : TYPE"
        )

    def shaped(self, value, shape):
        if value.shape == shape:
            return value
        if value.shape == VECTOR:
            axis = {COLUMN: 1, ROW: 0}.get(shape, self.random.randrange(2))
            text = f"tt.expand_dims {value.name} {{axis = {axis} : i32}} : {value.type} -> TYPE"
            return self.shaped(self.op(value.element, (ROW, COLUMN)[axis], text), shape)
        name = "tt.broadcast" if value.shape else "tt.splat"
        return self.op(value.element, shape, f"{name} {value.name} : {value.type} -> TYPE")

    def beside(self, x, element=None):
        """A second operand."""
        element = element or x.element
        smaller = {SCALAR: [], VECTOR: [], MATRIX: [VECTOR, COLUMN, ROW]}.get(x.shape, [VECTOR])
        y = self.pick(lambda y: y.element == element and y.shape in (SCALAR, x.shape, *smaller))
        if y is None or (element != "i1" and self.random.random() < 0.4):
            return self.constant(Named("", element, x.shape), ["true", "false"] if element == "i1" else None)
        return self.shaped(y, x.shape)

    def binary(self, name, x, y):
        return self.op(x.element, x.shape, f"arith.{name} {x.name}, {y.name} : TYPE")

    def arithmetic(self):
        x = self.integer()
        return self.binary(self.random.choice(_PLAIN), *self.random.sample([x, self.beside(x)], 2))

    def tile(self):
        start = self.random.choice([0, 0, 0, 4, 8, 3])
        lanes = self.op(
            "i32", VECTOR, f"tt.make_range {{start = {start} : i32, end = {start + N} : i32}} : TYPE"
        )
        base = self.pick(lambda value: value.type == "i32")
        if self.random.random() < 0.6:
            base = self.binary("muli", base, self.constant(base, [8, 8, 16, 4]))
        return self.binary("addi", self.shaped(base, VECTOR), lanes)

    def division(self):
        x = self.random.choice([self.integer, self.integer, self.tile])()
        by = self.constant(x, [2, 2, 4, 8, 16, 3, 12, -4])
        if self.random.random() < 0.3:
            by = self.binary("maxsi", self.beside(x), self.constant(x, [1, 4, 16]))
        return self.binary(self.random.choice(["divsi", "divsi", "remsi", "remsi", "divui", "remui"]), x, by)

    def shift(self):
        x = self.integer()
        by = self.constant(x, [0, 1, 1, 2, 3, 7, _WIDTHS[x.element] - 1])
        by = self.binary("andi", self.beside(x), by) if self.random.random() < 0.3 else by
        return self.binary(self.random.choice(["shli", "shrsi", "shrui"]), x, by)

    def cast(self):
        x = self.pick(lambda value: value.element != POINTER)
        to = self.random.choice([each for each in _WIDTHS if each != x.element])
        name = "trunci" if _WIDTHS[to] < _WIDTHS[x.element] else self.random.choice(["extsi", "extui"])
        return self.op(to, x.shape, f"arith.{name} {x.name} : {x.type} to TYPE")

    def comparison(self, x=None):
        x = x or self.integer()
        text = f"arith.cmpi {self.random.choice(_PREDICATES)}, {x.name}, {self.beside(x).name} : {x.type}"
        return self.op("i1", x.shape, text)

    def logic(self):
        x = self.comparison()
        return self.binary(self.random.choice(["andi", "andi", "ori", "xori"]), x, self.beside(x, "i1"))

    def select(self):
        x = self.integer()
        mask = self.comparison(x)
        types = f"{mask.type}, TYPE" if x.shape else "TYPE"
        return self.op(
            x.element, x.shape, f"arith.select {mask.name}, {x.name}, {self.beside(x).name} : {types}"
        )

    def move(self):
        x = self.shaped(self.integer(), MATRIX)
        if self.random.random() < 0.3:
            return self.op(
                x.element, MATRIX, f"tt.trans {x.name} {{order = array<i32: 1, 0>}} : TYPE -> TYPE"
            )
        return x

    def address(self):
        base = self.pick(lambda value: value.element == POINTER) or Named("%memory", POINTER, SCALAR)
        offset = self.integer()
        if base.shape and offset.shape != base.shape:
            base, offset = self.shaped(base, MATRIX), self.shaped(offset, MATRIX)
        base = self.shaped(base, offset.shape)
        return self.op(POINTER, base.shape, f"tt.addptr {base.name}, {offset.name} : TYPE, {offset.type}")

    def load(self):
        x = self.pick(lambda value: value.element in ("i32", "i64") and value.shape) or self.tile()
        word = self.binary(*self.random.choice([("divsi", x), ("shrsi", x)]), self.constant(x, [1, 2, 2, 4]))
        offset = self.binary("andi", word, self.constant(x, [MEMORY - 1]))
        base = self.shaped(Named("%memory", POINTER, SCALAR), x.shape)
        pointers = self.op(POINTER, x.shape, f"tt.addptr {base.name}, {offset.name} : TYPE, {offset.type}")
        masked = self.random.random() < 0.6
        rest = f", {self.comparison(x).name}, {self.beside(x, 'i32').name}" if masked else ""
        loaded = self.op("i32", x.shape, f"tt.load {pointers.name}{rest} : {pointers.type}")
        if x.element != "i32":
            return loaded
        return self.binary("shrsi", loaded, self.binary("andi", x, self.constant(x, [1, 3])))

    def promise(self):
        x = self.pick(lambda value: value.type == "i32")
        if self.random.random() < 0.3:
            rest = self.binary("remsi", x, self.constant(x, [2, 8]))
            text = f"arith.cmpi eq, {rest.name}, {self.constant(x, [0]).name} : i32"
        else:
            predicate = self.random.choice(["sge", "sgt", "sle"])
            text = f"arith.cmpi {predicate}, {x.name}, {self.beside(x).name} : i32"
        self.lines.append(f"llvm.intr.assume {self.op('i1', SCALAR, text).name} : i1")

    def branch(self):
        x, outer = self.integer(), list(self.pool)
        condition = self.comparison(self.pick(lambda value: value.type == "i32"))
        result = self.fresh(x.element, x.shape)
        self.lines.append(f"{result.name} = scf.if {condition.name} -> ({x.type}) {{")
        self.promise()
        self.steps(3)
        self.lines += [
            f"scf.yield {self.beside(x).name} : {x.type}",
            "} else {",
            f"scf.yield {x.name} : {x.type}",
            "}",
        ]
        self.pool = outer
        return self.show(result)

    def loop(self):
        """It counts to a parameter or a constant, by tiles or over them."""
        size = self.pool[self.random.randrange(len(MULTIPLES))]
        size = self.constant(size, [8, 15, 24]) if self.random.random() < 0.3 else size
        init = self.random.choice([self.tile, self.address, lambda: self.constant(size)])()
        lower, step, upper = self.constant(size, [0, 0, 0, 4, -8]), self.constant(size, [1, 4, 8, 16]), size
        if self.random.random() < 0.5:
            upper = self.binary(
                "divsi", self.binary("addi", size, self.constant(size, [0, 7])), self.constant(size, [8])
            )
            step = self.constant(size, [1])
        outer, counter = list(self.pool), self.fresh("i32", SCALAR)
        carried, result = self.fresh(init.element, init.shape), self.fresh(init.element, init.shape)
        self.lines.append(
            f"{result.name} = scf.for {counter.name} = {lower.name} to {upper.name} step {step.name} "
            f"iter_args({carried.name} = {init.name}) -> ({init.type}) : i32 {{"
        )
        self.show(carried), self.show(counter)
        index = self.tile()
        self.op(
            "i1", VECTOR, f"arith.cmpi slt, {index.name}, {self.shaped(size, VECTOR).name} : {index.type}"
        )
        self.binary("subi", size, self.binary("muli", counter, self.constant(size, [1, 8])))
        self.steps(6)
        by = self.beside(carried, "i32")
        if init.element == POINTER:
            after = self.op(POINTER, init.shape, f"tt.addptr {carried.name}, {by.name} : TYPE, {by.type}")
        else:
            after = self.binary(self.random.choice(["addi", "addi", "subi", "xori"]), carried, by)
        self.lines += [f"scf.yield {after.name} : {init.type}", "}"]
        self.pool = outer
        return self.show(result)

    def steps(self, count, *more):
        usual = [
            self.arithmetic,
            self.arithmetic,
            self.tile,
            self.division,
            self.division,
            self.shift,
            self.cast,
        ]
        rare = [self.comparison, self.logic, self.select, self.move, self.address, self.load]
        for _ in range(count):
            self.random.choice([*usual, *rare, *more])()


@st.composite
def programs(draw):
    writer = _Writer(draw(st.randoms(use_true_random=True)))
    writer.op("i32", SCALAR, "tt.get_program_id y : i32")
    if draw(st.booleans()):
        writer.promise()
    writer.steps(draw(st.integers(4, 24)), writer.loop, writer.loop, writer.branch)
    scalars = (f"%a{at}: i32 {{tt.divisibility = {n} : i32}}" for at, n in enumerate(MULTIPLES))
    head = f"tt.func public @f({', '.join(scalars)}, %memory: {POINTER} {{tt.divisibility = 16 : i32}}) {{"
    return "\n".join([head, *writer.lines, "tt.return", "}", ""])
