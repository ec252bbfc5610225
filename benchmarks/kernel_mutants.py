"""Small faults in a kernel: an op, a predicate, a constant or an operand changed, or a mask dropped."""

import random
from dataclasses import dataclass
from functools import partial

from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import Pointer, Scalar, element_of, shape_of
from egg_triton.verify.interpreter.numerics import parse_constant

PAIRS = [
    ("arith.addi", "arith.subi"), ("arith.divsi", "arith.remsi"), ("arith.minsi", "arith.maxsi"),
    ("arith.andi", "arith.ori"), ("arith.addf", "arith.subf"), ("arith.mulf", "arith.divf"),
    ("arith.maxnumf", "arith.minnumf"), ("math.exp", "math.exp2"), ("math.sqrt", "math.rsqrt"),
    ("math.log", "math.log2"), ("arith.shrsi", "arith.shli"), ("arith.shrui", "arith.shli"),
]  # fmt: skip
OTHER_OP = {**{b: a for a, b in PAIRS}, **dict(PAIRS), "arith.muli": "arith.addi"}
# Equal for unequal, and strict for lax, in the order of MLIR's predicates.
OTHER_PREDICATE = {"arith.cmpi": [1, 0, 3, 2, 5, 4, 7, 6, 9, 8], "arith.cmpf": [15, 6, 3, 2, 5, 4, 1]}
MASKS = {"tt.load": 1, "tt.store": 2}


@dataclass(frozen=True)
class Mutant:
    position: int
    """Of the op that changes, in the order of the text."""
    name: str
    kind: str
    what: str
    edit: object

    def applied_to(self, module):
        """A copy of the module with the fault in it, and the op that changed."""
        copy = module.copy()
        op = list(copy.root.walk())[self.position]
        self.edit(
            op, next(block for parent in copy.root.walk() for block in parent.blocks() if op in block.ops)
        )
        return copy, op


def rename(name, op, block):
    op.name = name
    op.properties = {}


def set_property(key, text, op, block):
    op.properties[key] = text


def drop_mask(op, block):
    del op.operands[MASKS[op.name] :]
    if op.name == "tt.load":
        op.properties["operandSegmentSizes"] = "array<i32: 1, 0, 0>"


def use_constant(position, literal, op, block):
    type_ = op.operands[position].type
    text = f"dense<{literal}> : {type_}" if shape_of(type_) else f"{literal} : {type_}"
    constant = Op("arith.constant", [], [Value(type_)], {"value": text})
    block.ops.insert(block.ops.index(op), constant)
    op.operands[position] = constant.result


def earlier(op, block, position):
    """The values of an operand's type that the block defines before the op."""
    before = [x for x in block.ops[: block.ops.index(op)] if x.name != "arith.constant"]
    values = [*block.arguments, *(value for x in before for value in x.results)]
    return [x for x in values if x.type == op.operands[position].type and x is not op.operands[position]]


def use_earlier(position, number, op, block):
    op.operands[position] = earlier(op, block, position)[number]


def edits_of(op, block, constants, names, rng):
    if op.name in OTHER_OP:
        yield "op", f"becomes {OTHER_OP[op.name]}", partial(rename, OTHER_OP[op.name])
    if op.integer("predicate") < len(OTHER_PREDICATE.get(op.name, ())):
        other = OTHER_PREDICATE[op.name][op.integer("predicate")]
        yield "predicate", f"gets predicate {other}", partial(set_property, "predicate", f"{other} : i64")
    if op.name == "tt.get_program_id":
        axis = (op.integer("axis") + 1) % 3
        yield "constant", f"reads axis {axis}", partial(set_property, "axis", f"{axis} : i32")
    if len(op.operands) > MASKS.get(op.name, len(op.operands)):
        yield "mask", "loses its mask", drop_mask
    for position, value in enumerate(op.operands if op.name != "llvm.intr.assume" else ()):
        element = element_of(value.type)
        if value in constants and isinstance(element, Scalar) and element.bits > 1:
            old = parse_constant(constants[value].get("value"), value.type).flat[0]
            if element.is_float:
                literal = f"{2 * float(old) if 0 < abs(float(old)) < 100 else 1.0:e}"
            else:
                literal = str(int(old) + rng.choice([-1, 1]))
            yield (
                "constant",
                f"operand {position} is {literal}, not {old}",
                partial(use_constant, position, literal),
            )
        elif isinstance(element, Scalar | Pointer) and (others := earlier(op, block, position)):
            number = rng.randrange(len(others))
            what = f"operand {position} is {names.get(others[number], 'another value')}"
            yield "operand", what, partial(use_earlier, position, number)


def mutants_of(module, names, seed):
    """Every kind of fault at every op where it fits, in a random order."""
    rng, ops = random.Random(seed), list(module.root.walk())
    constants = {op.result: op for op in ops if op.name == "arith.constant"}
    blocks = {inner: block for op in ops for block in op.blocks() for inner in block.ops}
    found = [
        Mutant(position, op.name, *edit)
        for position, op in enumerate(ops[1:], 1)
        for edit in edits_of(op, blocks[op], constants, names, rng)
    ]
    rng.shuffle(found)
    return found
