"""Show with z3 that a mutant computes just what its kernel does.

An element of a tensor is a term in its indices. What a load, a dot, a reduction or a loop gives is an unknown
function of them, the same in both programs, which is sound once each such op is shown to get the same
operands. Float arithmetic is unknown too. So this can show equivalence, but never a difference.
"""

from collections import defaultdict
from functools import cache

import z3

from egg_triton.ir.types import Pointer, Scalar, bits_of, element_of, shape_of
from egg_triton.verify.equivalence import flows
from egg_triton.verify.interpreter.accesses import pointee_dtype
from egg_triton.verify.interpreter.numerics import unsigned

SECONDS = 5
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
    if op.name == "tt.reshape":
        return op.result.type == op.operands[0].type
    if op.name == "tt.extern_elementwise":
        return op.get("pure") == "true"
    return op.name.startswith(("arith.", "math.")) or op.name in (
        *MOVES,
        "tt.addptr",
        "tt.make_range",
        "tt.get_program_id",
    )


def word(number, bits=32):
    return z3.BitVecVal(number, bits)


def whole(value):
    return tuple(f"i{axis}" for axis in range(len(shape_of(value.type))))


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

    def __init__(self, program, is_coarse):
        self.program, self.element = program, cache(self._element)
        self.is_coarse, self.axioms = is_coarse, []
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
        if op.name == "tt.reshape":
            return self.element(op.operands[0], index)
        if op.name in MOVES:
            return self.element(op.operands[0], source_index(op, index))
        if op.name == "arith.constant" and len(set((data := self.program.constants[value].data).flat)) == 1:
            return word(int(unsigned(data).flat[0]), bits)
        if op.name == "tt.make_range":
            return lanes[0] + op.integer("start")
        if op.name == "tt.get_program_id":
            return z3.ZeroExt(1, z3.BitVec(f"id{op.integer('axis')}", 31))
        operands, name = [self.element(x, index) for x in op.operands], op.name.removeprefix("arith.")
        if self.is_coarse and name in ("divsi", "remsi"):
            return self.roughly(name, *operands)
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

    def roughly(self, name, x, y):
        """A quotient or a remainder of which only a little is known: z3 is slow at the real ones."""
        result = z3.Function(f"{name}{x.size()}", x.sort(), x.sort(), x.sort())(x, y)
        size = lambda term: z3.If(term < 0, -term, term)  # noqa: E731
        self.axioms += [
            z3.ULE(size(result), size(x)),
            z3.Implies(z3.And(x >= 0, y > 0), result >= 0),
            z3.Implies(z3.And(x >= 0, x < y), result == (x if name == "remsi" else 0)),
        ]
        return result

    def seen_by(self, op):
        """All that an op's behaviour depends on: terms, each with the value through which it matters."""
        terms = [self.element(x, whole(x)) for x in op.operands]
        if op.name in ("tt.load", "tt.store") and isinstance(element_of(op.operands[0].type), Pointer):
            count = 1 + (op.name == "tt.store")
            live = terms[count] == 1 if terms[count:] else z3.BoolVal(True)
            seen = [(x, None) for x in (live, *(z3.If(live, x, 0) for x in terms[:count]))]
            if op.results:
                other = terms[2] if terms[2:] else z3.BitVec("poison", bits_of(op.result.type))
                seen.append((z3.If(live, 0, other), op.result))
            return [(term, shape_of(op.operands[0].type), value) for term, value in seen]
        return [(x, shape_of(value.type), value) for x, value in zip(terms, op.operands, strict=True)]

    def addressing(self, block):
        """The divisions whose poison would reach the address of a scalar load, and so be a fault."""
        loads = (x for x in block.ops if x.name == "tt.load" and len(x.operands) == 1)
        values = [x.operands[0] for x in loads if isinstance(x.operands[0].type, Pointer)]
        for value in values:
            if (op := self.makers.get(value)) and is_elementwise(op) and op.name != "arith.select":
                values += [x for x in op.operands if x not in values]
                yield from [op] * (op.name in ("arith.divsi", "arith.remsi"))

    def facts(self, op):
        """What holds where an op runs: the promises, the branches taken, and the range of its loops."""
        for parameter in self.program.parameters:
            if isinstance(parameter.value.type, Scalar) and parameter.multiple_of > 1:
                yield z3.URem(self.element(parameter.value, ()), parameter.multiple_of) == 0
        body = self.program.function.regions[0]
        for promise in (x for x in body[0].ops if x.name == "llvm.intr.assume"):
            yield self.element(promise.operands[0], ()) == 1
        for division in self.addressing(body[0]):
            yield self.element(division.operands[1], ()) != 0
        block = next(block for block in body if any(op in x.walk() for x in block.ops))
        while (
            len(entries := [x.ops[-1] for x in body for target in x.ops[-1].successors if target is block])
            == 1
        ):
            if entries[0].name == "cf.cond_br":
                yield self.element(entries[0].operands[0], ()) == int(entries[0].successors[0] is block)
            block = next(x for x in body if x.ops[-1] is entries[0])
        for branch in (x for x in self.barriers if x.name == "scf.if"):
            for side, region in enumerate(branch.regions):
                if any(op in x.walk() for block in region for x in block.ops):
                    yield self.element(branch.operands[0], ()) == 1 - side
        for loop in self.barriers:
            if loop.name == "scf.for" and op is not loop and op in loop.walk():
                counter = self.element(loop.regions[0][0].arguments[0], ())
                start, stop, step = (self.element(x, ()) for x in loop.operands[:3])
                yield z3.And(start <= counter, counter < stop, z3.URem(counter - start, step) == 0)


class Demand:
    """Under what condition an element can reach a store. Only masks that the fault leaves alone count."""

    def __init__(self, terms, affected, harmless_beside_zero):
        self.terms, self.affected, self.harmless_beside_zero = terms, affected, harmless_beside_zero
        self.users, self.inside, self.known = defaultdict(list), [], {}
        ops = terms.program.ops
        self.parents = {inner: op for op in ops for block in op.blocks() for inner in block.ops}
        for op in ops:
            for position, value in enumerate(op.operands):
                self.users[value].append((op, position))
        loops = [op for op in ops if op.name in ("scf.for", "scf.while")]
        self.in_loops = {x for loop in loops for op in list(loop.walk())[1:] for x in op.results}

    def some(self, op, axis, size):
        """The name of an index that may be any along an axis."""
        name = f"{id(op)}.{axis}.{len(self.inside)}"
        self.inside.append(z3.ULT(z3.BitVec(name, 32), size))
        return name

    def holds(self, condition, index, wanted, path):
        """On a later trip, a condition inside a loop has another value."""
        if condition in self.affected or (path and condition in self.in_loops):
            return z3.BoolVal(True)
        return self.terms.element(condition, index[: len(shape_of(condition.type))]) == wanted

    def of(self, value, index, path=()):
        """`path` lists the loop arguments that were passed, with the indices that they had."""
        if (key := (value, index, path)) not in self.known:
            uses = [self.through(op, position, index, path) for op, position in self.users[value]]
            self.known[key] = z3.Or(*uses) if len(self.known) < 3000 else z3.BoolVal(True)
        return self.known[key]

    def carried(self, loop, position, index, path):
        argument = loop.regions[0][0].arguments[1 + position]
        if (argument, index) in path:
            return z3.BoolVal(False)
        if sum(argument is x for x, _ in path) > 1 or len(path) > 3:
            return z3.BoolVal(True)
        path = (*path, (argument, index))
        return z3.Or(self.of(loop.results[position], index, path), self.of(argument, index, path))

    def through(self, op, position, index, path):
        parent = self.parents.get(op)
        if len(self.known) >= 3000:
            return z3.BoolVal(True)
        if op.name == "tt.store" and position == 1 and op.operands[2:]:
            return self.holds(op.operands[2], index, 1, path)
        if op.name == "tt.load" and position == 0 and op.operands[1:]:
            return self.holds(op.operands[1], index, 1, path)
        if op.name == "scf.for" and position >= 3:
            return self.carried(op, position - 3, index, path)
        if op.name == "scf.yield" and parent.name == "scf.for":
            return self.carried(parent, position, index, path)
        if op.name == "scf.yield" and parent.name == "scf.if":
            return self.of(parent.results[position], index, path)
        if op.name == "tt.reduce" and len(op.operands) == 1:
            return self.of(op.result, index[: op.integer("axis")] + index[op.integer("axis") + 1 :], path)
        if op.name == "tt.dot" and len(index) == 2 and position < 2:
            free = self.some(op, 0, shape_of(op.result.type)[1 - position])
            result, partner = (
                ((index[0], free), (index[1], free))
                if position == 0
                else ((free, index[1]), (free, index[0]))
            )
            return z3.And(self.of(op.result, result, path), self.beside(op, position, partner, path))
        if op.name in MOVES:
            return self.of(op.result, self.result_index(op, index), path)
        if op.name == "arith.select" and position:
            return z3.And(
                self.holds(op.operands[0], index, 2 - position, path), self.of(op.result, index, path)
            )
        if (is_elementwise(op) or op.name == "tt.dot") and shape_of(op.result.type) == shape_of(
            op.operands[position].type
        ):
            return self.of(op.result, index, path)
        return z3.BoolVal(True)

    def beside(self, dot, position, partner, path):
        """A positive `other` gives the product that zero does, where the dot's other operand is zero too."""
        load = self.terms.makers.get(dot.operands[1 - position])
        if load and load.name == "tt.trans":
            load, partner = self.terms.makers.get(load.operands[0]), partner[::-1]
        padded = dot.operands[position]
        if (cast := self.terms.makers.get(padded)) and cast.name in ("arith.sitofp", "arith.extf"):
            padded = cast.operands[0]
        if padded is self.harmless_beside_zero and load and load.name == "tt.load" and load.operands[2:]:
            other = self.terms.program.constants.get(load.operands[2])
            if other and not unsigned(other.data).any():
                return self.holds(load.operands[1], partner, 1, path)
        return z3.BoolVal(True)

    def result_index(self, op, index):
        shape = shape_of(op.result.type)
        if op.name == "tt.expand_dims":
            return (*index[: op.integer("axis")], None, *index[op.integer("axis") :])
        if op.name == "tt.trans":
            return tuple(index[axis] for axis in op.integers("order"))
        sizes = shape_of(op.operands[0].type) or (1,) * len(shape)
        return tuple(
            index[axis] if sizes[axis] > 1 else self.some(op, axis, size) for axis, size in enumerate(shape)
        )


def is_valid(claim, *assumptions):
    solver = z3.Solver()
    solver.set(timeout=1000 * SECONDS)
    return z3.is_true(z3.simplify(claim)) or solver.check(z3.Not(claim), *assumptions) == z3.unsat


def is_shown_equivalent(kernel, mutant, changed):
    """`changed` is the op of `mutant` that has the fault."""
    return any(has_proof(kernel, mutant, changed, is_coarse) for is_coarse in (True, False))


def fades_at_once(old, new, changed):
    """Whether the fault runs down a chain of single uses to a value that is the kernel's again."""
    twins = [[x for x in terms.program.ops if x.name != "arith.constant"] for terms in (new, old)]
    twins, op = dict(zip(*twins, strict=True)), changed
    for _ in range(3):
        users = [x for x in new.program.ops if op.results and op.result in x.operands]
        if not is_elementwise(op):
            return False
        index, shape = whole(op.result), shape_of(op.result.type)
        claim = old.element(twins[op].result, index) == new.element(op.result, index)
        inside = [z3.ULT(z3.BitVec(name, 32), size) for name, size in zip(index, shape, strict=True)]
        if is_valid(claim, *old.facts(twins[op]), *inside, *old.axioms, *new.axioms):
            return True
        if len(users) != 1:
            return False
        op = users[0]
    return False


def has_proof(kernel, mutant, changed, is_coarse):
    old, new = Terms(kernel, is_coarse), Terms(mutant, is_coarse)
    affected = flows.reachable(flows.reversed_graph(flows.sources(mutant, contents=False)), changed.results)
    if fades_at_once(old, new, changed):
        return True
    pairs = dict(zip(new.barriers, old.barriers, strict=True))
    others = [
        x.constants.get(op.operands[-1])
        for x, op in ((kernel, pairs.get(changed, changed)), (mutant, changed))
    ]
    is_padding = changed.name == "tt.load" and all(x and (0 <= x.data.flat[0] <= 1) for x in others)
    demand = Demand(new, affected, changed.result if is_padding else None)
    for theirs, ours in pairs.items():
        if theirs is not changed and affected.isdisjoint(theirs.operands):
            continue
        for (x, shape, _), (y, _, value) in zip(old.seen_by(ours), new.seen_by(theirs), strict=True):
            # A promise that the mutant makes need only follow from the kernel's.
            claim = z3.Implies(x == 1, y == 1) if ours.name == "llvm.intr.assume" else x == y
            known = [
                *old.facts(ours),
                *(z3.ULT(z3.BitVec(f"i{axis}", 32), size) for axis, size in enumerate(shape)),
            ]
            if not is_valid(claim, *known, *old.axioms, *new.axioms):
                is_needed = demand.of(value, whole(value)) if value else None
                if not value or not is_valid(
                    claim, *known, is_needed, *demand.inside, *old.axioms, *new.axioms
                ):
                    return False
    return True
