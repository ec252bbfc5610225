"""Remove the branches and loops that constants keep from running.

Triton does so before it assigns layouts, and counts on it: a load that its analysis finds unreachable crashes
its coalescing. A version's constant, or a rule that decides a condition, can make such a load anew.
"""

import operator
from collections.abc import Iterator

import numpy as np

from egg_triton.driver.loops.anatomy import integer_of, is_integer
from egg_triton.driver.loops.building import substitute
from egg_triton.ir.liveness import BOUNDS, FOR, IF
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.ops.functions import Array
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import bits_of, shape_of

_JUMP_IF = "cf.cond_br"
_DTYPES = {1: np.bool_, 8: np.int8, 16: np.int16, 32: np.int32, 64: np.int64}


def has_control_flow(function: Op) -> bool:
    return any(op.name in (FOR, IF, _JUMP_IF) for op in function.walk())


def remove_dead_regions(function: Op) -> bool:
    """Whether there were any."""
    folder = _Folder()
    for block in function.blocks():
        folder.block(block)
    substitute(function, folder.same)
    for region in function.regions if folder.has_removed else ():
        reached = reached_from(region[:1])
        region[:] = [block for block in region if block in reached]
    return folder.has_removed


def reached_from(starts: list[Block]) -> list[Block]:
    """These blocks, and all that their jumps lead to."""
    reached = list(starts)
    for block in reached:
        reached += [each for each in dict.fromkeys(block.ops[-1].successors) if each not in reached]
    return reached


class _Folder:
    def __init__(self) -> None:
        self.numbers: dict[Value, int] = {}
        """The scalars that are constant, as unsigned numbers."""
        self.same: dict[Value, Value] = {}
        self.has_removed = False

    def block(self, block: Block) -> None:
        block.ops = [kept for op in block.ops for kept in self._what_runs(op)]

    def _what_runs(self, op: Op) -> Iterator[Op]:
        op.operands = [self.same.get(operand, operand) for operand in op.operands]
        known = [self.numbers.get(operand) for operand in op.operands]
        if op.name == IF and known[0] is not None:
            arm = (op.regions[0 if known[0] else 1] or [Block([], [Op("scf.yield")])])[0]
            self.block(arm)
            yield from arm.ops[:-1]
            results = arm.ops[-1].operands
        elif op.name == _JUMP_IF and known[0] is not None:
            way = 1 - known[0]
            yield Op("cf.br", op.segments()[1 + way], successors=[op.successors[way]], location=op.location)
            results = []
        elif op.name == FOR and op.get("unsignedCmp") is None and self._compare("slt", *op.operands[:2]) == 0:
            results = op.operands[BOUNDS:]
        else:
            for block in op.blocks():
                self.block(block)
            if (number := self._number(op, known)) is not None:
                self.numbers[op.result] = number % (1 << bits_of(op.result.type))
            yield op
            return
        self.same.update(zip(op.results, results, strict=True))
        self.has_removed = True

    def _number(self, op: Op, known: list[int | None]) -> int | None:
        scalars = [*op.operands, *op.results]
        if not all(is_integer(x) and not shape_of(x.type) and bits_of(x.type) in _DTYPES for x in scalars):
            return None
        if len(op.results) != 1 or not (term := read_op(op)):
            return None
        if op.name == "arith.constant":
            return integer_of(op.result, {op.result: op})
        if op.name == "arith.cmpi":
            return self._compare(str(term[2][0]), *op.operands)
        if op.name == "arith.select":
            return known[1] if known[0] or known[1] == known[2] else known[2] if known[0] == 0 else None
        if op.name in ("arith.andi", "arith.muli") and 0 in known:
            return 0
        if op.name == "arith.ori" and (1 << bits_of(op.result.type)) - 1 in known:
            return -1
        if None in known or not (meaning := term[0].meaning):
            return None
        pairs = zip(known, op.operands, strict=True)
        arrays: list[Array] = [
            np.array([number], np.uint64).astype(_DTYPES[bits_of(x.type)]) for number, x in pairs
        ]
        return (
            None
            if meaning.undefined and meaning.undefined(*arrays).any()
            else int(meaning.compute(*arrays)[0])
        )

    def _compare(self, predicate: str, x: Value, y: Value) -> int | None:
        left, right = (0, 0) if x is y else (self.numbers.get(x), self.numbers.get(y))
        if left is None or right is None:
            return None
        sign = (predicate[0] == "s") << bits_of(x.type) - 1
        return int(getattr(operator, predicate[-2:])(left ^ sign, right ^ sign))
