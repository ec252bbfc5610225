"""What a kernel promises of its integers, as facts: loop bounds, `tt.divisibility` and `tl.assume`."""

import re
from collections.abc import Callable, Iterable, Iterator, Set

from egg_triton.ir.liveness import BOUNDS, FOR
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.syntax import split_list
from egg_triton.ir.terms import Term
from egg_triton.ir.types import Pointer, Scalar

HINTS = frozenset({"tt.divisibility", "tt.contiguity", "tt.constancy"})

_ASSUME = "llvm.intr.assume"
_CONDITION_PARTS = ("arith.andi", "arith.cmpi", "arith.remsi", "arith.remui", "arith.extsi")
_DIVISIBILITY = re.compile(r"tt\.divisibility = (?:dense<)?(\d{1,18})\b")


def promises(function: Op, floating: Set[Op]) -> Iterator[Term]:
    """`floating` are the function's pure ops."""
    entry = function.regions[0][0]
    yield from _multiples(entry.arguments, split_list((function.get("arg_attrs") or "[]")[1:-1]))
    pure = {result: op for op in floating for result in op.results}
    for op in function.walk():
        if op.name == FOR and op.get("unsignedCmp") is None:
            yield Term("counts", (op.regions[0][0].arguments[0], *op.operands[:BOUNDS]))
        for block in op.blocks():
            if conditions := [inner.operands[0] for inner in block.ops if inner.name == _ASSUME]:
                is_covered = _coverage(function, block, pure)
                for condition in conditions:
                    subjects = _slice([condition], pure, lambda part: part.name in _CONDITION_PARTS)
                    yield from (Term("assumed", (condition, v)) for v in subjects if is_covered(v))


def _multiples(values: list[Value], attributes: list[str]) -> Iterator[Term]:
    """A launch tests what it says of a parameter. Nothing tests a `tl.multiple_of`, so that is left out."""
    for value, text in zip(values, attributes, strict=False):
        found = _DIVISIBILITY.search(text)
        if found and (multiple := int(found[1])) and isinstance(value.type, Scalar | Pointer):
            yield Term("declared-multiple", (value, multiple & -multiple))


def _coverage(function: Op, block: Block, pure: dict[Value, Op]) -> Callable[[Value], bool]:
    """A test of whether a value matters only if the block runs. Equal terms share their facts, wherever they
    stand, so the value must be made from a site that the block defines, or that nothing else depends on."""
    if block is function.regions[0][0]:
        return lambda _: True
    inside = {inner for op in block.ops for inner in op.walk()}
    own = {*block.arguments, *(result for op in block.ops for result in op.results)}
    effects = (op for op in function.walk() if op not in inside and pure.keys().isdisjoint(op.results))
    seen_outside = _slice((operand for op in effects for operand in op.operands), pure)
    return lambda value: any(
        site in own or site not in seen_outside for site in _slice([value], pure) if site not in pure
    )


def _slice(
    values: Iterable[Value], pure: dict[Value, Op], follows: Callable[[Op], bool] = lambda _: True
) -> dict[Value, None]:
    """The values, and what the pure ops behind them read."""
    found: dict[Value, None] = {}
    pending = list(values)
    while pending:
        if (value := pending.pop()) not in found:
            found[value] = None
            pending += op.operands if (op := pure.get(value)) and follows(op) else ()
    return found
