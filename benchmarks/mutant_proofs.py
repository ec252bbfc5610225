"""Show with z3 that a mutant computes just what its kernel does.

An element of a tensor is a term in its indices. What a load, a dot, a reduction or a loop gives is an unknown
function of them, the same in both programs, which is sound once each such op is shown to get the same
operands. Float arithmetic is unknown too. So this can show equivalence, but never a difference.
"""

from functools import cache

import z3

from egg_triton.ir.types import Pointer, Scalar, bits_of, element_of, shape_of
from egg_triton.verify.equivalence import flows
from egg_triton.verify.interpreter.accesses import pointee_dtype
from egg_triton.verify.interpreter.numerics import unsigned

SECONDS = 3
INTEGER = {
    "addi": lambda x, y: x + y, "subi": lambda x, y: x - y, "muli": lambda x, y: x * y,
    "divsi": lambda x, y: x / y, "remsi": z3.SRem, "andi": lambda x, y: x & y, "ori": lambda x, y: x | y,
    "shli": lambda x, y: x << y, "shrsi": lambda x, y: x >> y, "shrui": z3.LShR,
    "minsi": lambda x, y: z3.If(x < y, x, y), "maxsi": lambda x, y: z3.If(x > y, x, y),
    "select": lambda c, x, y: z3.If(c == 1, x, y),
}  # fmt: skip
TESTS = [
    lambda x, y: x == y, lambda x, y: x != y, lambda x, y: x < y, lambda x, y: x <= y, lambda x, y: x > y,
    lambda x, y: x >= y, z3.ULT, z3.ULE, z3.UGT, z3.UGE,
]  # fmt: skip
MOVES = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.trans")


def is_elementwise(op):
    return op.name.startswith(("arith.", "math.")) or op.name in (
        *MOVES,
        "tt.addptr",
        "tt.make_range",
        "tt.get_program_id",
    )


def word(number, bits=32):
    return z3.BitVecVal(number, bits)


def source_index(op, index):
    if op.name == "tt.expand_dims":
        return index[: op.integer("axis")] + index[op.integer("axis") + 1 :]
    if op.name == "tt.trans":
        return tuple(index[op.integers("order").index(axis)] for axis in range(len(index)))
    return tuple(
        i if size > 1 else None for i, size in zip(index, shape_of(op.operands[0].type), strict=False)
    )


class Terms:
    """An index is the name of a variable, or None for zero."""

    def __init__(self, program):
        self.program, self.element = program, cache(self._element)
        self.makers = {value: op for op in program.ops for value in op.results}
        self.barriers = [op for op in program.ops if not is_elementwise(op)]
        holders = [program.function, *self.barriers]
        unknown = [x for op in holders for x in (*op.results, *(y for b in op.blocks() for y in b.arguments))]
        self.names = {value: f"v{number}" for number, value in enumerate(unknown)}

    def _element(self, value, index):
        bits, op = bits_of(value.type), self.makers.get(value)
        lanes = [z3.BitVec(i, 32) if i else word(0) for i in index]
        if value in self.names:
            return z3.Function(self.names[value], *(x.sort() for x in lanes), z3.BitVecSort(bits))(*lanes)
        if op.name in MOVES:
            return self.element(op.operands[0], source_index(op, index))
        if op.name == "arith.constant" and len(set((data := self.program.constants[value].data).flat)) == 1:
            return word(int(unsigned(data).flat[0]), bits)
        if op.name == "tt.make_range":
            return lanes[0] + op.integer("start")
        if op.name == "tt.get_program_id":
            return z3.ZeroExt(1, z3.BitVec(f"id{op.integer('axis')}", 31))
        operands, name = [self.element(x, index) for x in op.operands], op.name.removeprefix("arith.")
        if name in INTEGER:
            return INTEGER[name](*operands)
        if name == "cmpi":
            return z3.If(TESTS[op.integer("predicate")](*operands), word(1, 1), word(0, 1))
        if name in ("extsi", "extui"):
            return (z3.SignExt if name == "extsi" else z3.ZeroExt)(bits - operands[0].size(), operands[0])
        if name == "tt.addptr":
            steps = z3.SignExt(64 - operands[1].size(), operands[1])
            return operands[0] + steps * pointee_dtype(value.type).itemsize
        label = f"{op.name} {sorted(op.properties.items())} {[str(x.type) for x in (*op.operands, value)]}"
        operands = operands or lanes
        return z3.Function(label, *(x.sort() for x in operands), z3.BitVecSort(bits))(*operands)

    def seen_by(self, op):
        """All that an op's behaviour depends on, each with the shape that its indices range over."""
        indices = [tuple(f"i{axis}" for axis in range(len(shape_of(x.type)))) for x in op.operands]
        terms = [self.element(*pair) for pair in zip(op.operands, indices, strict=True)]
        if op.name in ("tt.load", "tt.store") and isinstance(element_of(op.operands[0].type), Pointer):
            count = 1 + (op.name == "tt.store")
            live = terms[count] == 1 if terms[count:] else z3.BoolVal(True)
            bits = bits_of(op.results[0].type) if op.results else 1
            other = terms[2] if op.results and terms[2:] else z3.BitVec(f"poison{bits}", bits)
            parts = [live, *(z3.If(live, x, 0) for x in terms[:count]), z3.If(live, 0, other)]
            return [(x, shape_of(op.operands[0].type)) for x in parts]
        return [(x, shape_of(value.type)) for x, value in zip(terms, op.operands, strict=True)]

    def facts(self, op):
        """What holds where an op runs: the parameters' divisibility, and the range of the loops around it."""
        for parameter in self.program.parameters:
            if isinstance(parameter.value.type, Scalar) and parameter.multiple_of > 1:
                yield z3.URem(self.element(parameter.value, ()), parameter.multiple_of) == 0
        for loop in self.barriers:
            if loop.name == "scf.for" and op is not loop and op in loop.walk():
                counter = self.element(loop.regions[0][0].arguments[0], ())
                start, stop, step = (self.element(x, ()) for x in loop.operands[:3])
                yield z3.And(start <= counter, counter < stop, z3.URem(counter - start, step) == 0)


def is_shown_equivalent(kernel, mutant, changed):
    """`changed` is the op of `mutant` that has the fault."""
    old, new = Terms(kernel), Terms(mutant)
    affected = flows.reachable(flows.reversed_graph(flows.sources(mutant, contents=False)), changed.results)
    for ours, theirs in zip(old.barriers, new.barriers, strict=True):
        if theirs is not changed and affected.isdisjoint(theirs.operands):
            continue
        if ours.name == "llvm.intr.assume":
            # A promise that the mutant makes need only follow from the kernel's.
            claims = [(z3.Implies(old.seen_by(ours)[0][0] == 1, new.seen_by(theirs)[0][0] == 1), ())]
        else:
            claims = [
                (x == y, shape)
                for (x, shape), (y, _) in zip(old.seen_by(ours), new.seen_by(theirs), strict=True)
            ]
        for claim, shape in claims:
            if z3.is_true(z3.simplify(claim)):
                continue
            solver = z3.Solver()
            solver.set(timeout=1000 * SECONDS)
            inside = (z3.ULT(z3.BitVec(f"i{axis}", 32), size) for axis, size in enumerate(shape))
            if solver.check(z3.Not(claim), *inside, *old.facts(ours)) != z3.unsat:
                return False
    return True
