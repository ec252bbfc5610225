"""Give a new op's operands and result their layouts. Terms have none, and TTGIR needs them to agree."""

from collections.abc import Callable
from dataclasses import dataclass

from egg_triton.ir.layouts import Blocked, Dims, dot_operand_layout, slice_layout, transposed_swizzle
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import TERM_OPS, Laid
from egg_triton.ir.terms import Node
from egg_triton.ir.types import Type, element_of, layout_of, shape_of


class UnplaceableError(Exception):
    """A chosen node cannot be written where it is needed. `blame` is its e-class and itself, once known."""

    def __init__(self, blame: tuple[int, Node] | None = None) -> None:
        self.blame = blame


@dataclass(frozen=True)
class Threads:
    """What a program runs on. Layouts for several CTAs are reused, but never made."""

    warps: int = 4
    lanes: int = 32
    ctas: int = 1

    def spread(self, shape: Dims, fastest: int | None = None) -> Blocked:
        if self.ctas != 1:
            raise UnplaceableError
        return Blocked.spread(shape, self.warps, self.lanes, fastest)


@dataclass(frozen=True)
class Operand:
    type: Type
    is_free: bool
    """Whether it can be made in any layout at no cost, as a constant can."""
    near: Callable[[str], Value]
    """Its value, in this layout if that comes without a conversion."""
    exactly: Callable[[str], Value]


def assign(
    node: Node, shape: Dims, operands: list[Operand], hint: str, threads: Threads, replaced: Op
) -> tuple[list[Value], str]:
    """The operands' values and the result's layout, which is `hint` if that costs nothing."""
    wanted = Blocked.parse(hint)
    first = operands[0] if operands else None
    if first is None or (laid := TERM_OPS[node.head].laid) is Laid.ANYHOW:
        values = [operand.near("") for operand in operands]
        return values, (hint or str(threads.spread(shape))) if shape else ""

    def blocked(near: Blocked | None) -> Blocked:
        found = Blocked.parse(layout_of(first.near(str(near or "")).type))
        return found or near or threads.spread(shape_of(first.type))

    def each(source: object, result: object) -> tuple[list[Value], str]:
        return [operand.exactly(str(source)) for operand in operands], str(result)

    match laid:
        case Laid.FOR_DOT:
            return _dot(shape, operands, hint, threads, replaced)
        case Laid.TRANSPOSED:
            order = node.dims(0)
            source = blocked(wanted and wanted.transposed(tuple(map(order.index, range(len(order))))))
            return each(source, source.transposed(order))
        case Laid.RESPREAD:
            return each(threads.spread(shape_of(first.type)), threads.spread(shape))
        case Laid.EXPANDED:
            result = wanted or threads.spread(shape)
            return each(slice_layout(node.integer(0), str(result)), result)
        case Laid.JOINED:
            source = blocked(None)
            return each(source, source.joined())
        case Laid.SPLIT:
            return each(threads.spread(shape).joined(), threads.spread(shape))
        case Laid.DOUBLED:
            source = threads.spread(shape_of(first.type), node.integer(0))
            return each(source, source.doubled(node.integer(0)))
        case Laid.BLOCKED:
            return each(source := blocked(wanted), source)
        case Laid.SLICED:
            layout = layout_of(first.near("").type)
            return each(layout, slice_layout(node.integer(0), layout) if shape else "")
        case Laid.AS_NAMED:
            return [first.near(str(node.fields[0]))], str(node.fields[0])
        case Laid.SWIZZLE_TRANSPOSED:
            value = first.near("")
            if not (swizzle := transposed_swizzle(layout_of(value.type), node.dims(0))):
                raise UnplaceableError
            return [value], swizzle
        case Laid.AS_LAST_OPERAND:
            values = [first.near(""), operands[1].near(hint)]
            return values, layout_of(values[1].type)
        case Laid.AS_ACCUMULATOR:
            values = [operand.near(hint if at == 2 else "") for at, operand in enumerate(operands)]
            return values, layout_of(values[2].type)
    tensors = [operand for operand in operands if shape_of(operand.type)]
    if not shape or not tensors:
        return [operand.near("") for operand in operands], ""
    leader = min(tensors, key=lambda operand: (operand.is_free, str(element_of(operand.type)) == "i1"))
    layout = layout_of(leader.near(hint).type)
    return each(layout, layout)


def _dot(
    shape: Dims, operands: list[Operand], hint: str, threads: Threads, old: Op
) -> tuple[list[Value], str]:
    """A dot of the types of the one that it replaces takes that one's layouts, whatever they are."""
    like_old = old.name == "tt.dot" and all(
        (shape_of(value.type), element_of(value.type)) == (shape_of(operand.type), element_of(operand.type))
        for value, operand in zip(old.operands, operands, strict=True)
    )
    if like_old:
        layouts = [layout_of(value.type) for value in old.operands]
    else:
        near = layout_of(operands[2].near(hint if Blocked.parse(hint) else "").type)
        parent = str(Blocked.parse(near) or threads.spread(shape))
        layouts = [dot_operand_layout(0, parent), dot_operand_layout(1, parent), parent]
    return [operand.exactly(layout) for operand, layout in zip(operands, layouts, strict=True)], layouts[2]
