"""State functions as the tables that use-analysis.egg reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from egg_triton.ir.constants import read_constant
from egg_triton.ir.liveness import BOUNDS, FOR, IF, WHILE
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import PURE_OPS
from egg_triton.ir.types import Opaque, Pointer, Scalar, Tensor, Type
from egg_triton.rules.runner.database import Cell

_PURE_NAMES = frozenset(op.name for op in PURE_OPS.values())


@dataclass(frozen=True, slots=True)
class Operand:
    op: Op
    index: int


type Node = Op | Value | Operand


class Facts:
    """The tables, and the op, value or operand that each number stands for."""

    def __init__(self, functions: Sequence[Op]) -> None:
        self.tables: dict[str, list[tuple[Cell, ...]]] = defaultdict(list)
        self.numbers: dict[Node, int] = {}
        for function in functions:
            for op in function.walk():
                self._state(op)
            for op in function.walk():
                for operand, value in _forwarded(op):
                    self._add("forwards", self.numbers[operand], self._number(value))
        self.nodes = list(self.numbers)

    def _number(self, node: Node) -> int:
        return self.numbers.setdefault(node, len(self.numbers))

    def _add(self, table: str, *row: Cell) -> None:
        self.tables[table].append(row)

    def _state(self, op: Op) -> None:
        number = self._number(op)
        self._add("op", number, op.name)
        self._add("counts", number, len(op.results), len(op.regions))
        for index, (position, value) in enumerate(zip(_positions(op), op.operands, strict=False)):
            self._add("operand", self._number(Operand(op, index)), number, position, self._number(value))
        arguments = [value for block in op.blocks() for value in block.arguments]
        for table, values in (("result", op.results), ("argument", arguments)):
            for value in values:
                self._add(table, number, self._number(value))
                self._add("typed", self._number(value), _kind(value.type))
        for block in op.blocks():
            for inner in block.ops:
                self._add("inside", self._number(inner), number)
        for key, text in op.attributes.items():
            if key and text in ("", "unit"):
                self._add("marked", number, key)
        if op.get("pure") == "false" or op.get("isVolatile") == "true":
            self._add("impure", number)
        elif op.name in _PURE_NAMES:
            self._add("pure", number)
        if op.name == "arith.constant" and op.results and _is_uniform(op):
            self._add("uniform", number)


def _is_uniform(constant: Op) -> bool:
    try:
        return read_constant(constant.get("value") or "", constant.result.type) is not None
    except ValueError:  # Nothing has checked the literals of a module with foreign ops.
        return False


def _kind(type_: Type) -> str:
    match type_:
        case Scalar():
            return "scalar"
        case Pointer():
            return "pointer"
        case Tensor(element=Pointer()):
            return "pointers"
        case Tensor():
            return "tensor"
        case Opaque(text) if text.startswith("tensor<"):
            return "tensor"
    return "handle"


def _positions(op: Op) -> Iterator[int]:
    """Each operand's place in the op's definition, which an absent optional operand does not shift."""
    if sizes := op.integers("operandSegmentSizes"):
        groups = (repeat(group, min(size, len(op.operands))) for group, size in enumerate(sizes) if size > 0)
        return chain(*groups, repeat(len(sizes)))
    return iter(range(len(op.operands)))


def _forwarded(op: Op) -> Iterator[tuple[Operand, Value]]:
    """Each operand that this op's control flow hands on, with each value that it may become."""

    def handed(sender: Op, first: int, *receivers: Sequence[Value]) -> Iterator[tuple[Operand, Value]]:
        for values in receivers:
            for index, value in zip(range(first, len(sender.operands)), values, strict=False):
                yield Operand(sender, index), value

    bodies = [(block.arguments, block.ops[-1]) for block in op.blocks() if block.ops]
    if op.name == IF:
        for _, end in bodies:
            yield from handed(end, 0, op.results)
    elif op.name == FOR and len(bodies) == 1:
        ((arguments, end),) = bodies
        yield from handed(op, BOUNDS, arguments[1:], op.results)
        yield from handed(end, 0, arguments[1:], op.results)
    elif op.name == WHILE and len(bodies) == 2:
        (before, condition), (after, end) = bodies
        yield from handed(op, 0, before)
        yield from handed(condition, 1, after, op.results)
        yield from handed(end, 0, before)
    elif op.name in ("cf.br", "cf.cond_br"):
        arguments = [value for block in op.successors for value in block.arguments]
        yield from handed(op, int(op.name == "cf.cond_br"), arguments)
