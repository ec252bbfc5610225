"""How matrix instructions deal a dot's operands and result to threads. The layouts are NVIDIA's."""

from dataclasses import dataclass

from egg_triton.extract.cost.machine import Machine
from egg_triton.extract.cost.tiles import Holder, Tile, dealt, is_regular, log2
from egg_triton.ir.layouts import Dims

_GROUP_ROWS, _GROUP_WARPS, _WARP_ROWS = 64, 4, 16
_READ_SHARED_MEMORY = ("wgmma", "tcgen05")


@dataclass(frozen=True)
class Arrangement:
    """How the warps share one dot."""

    is_warp_group: bool
    """Whether the instruction reads the rhs, and if it can the lhs, straight from shared memory."""
    down: int
    across: int


def arrangement(shape: Dims, machine: Machine) -> Arrangement:
    """For a result of this shape."""
    rows, columns, warps = shape[-2], shape[-1], machine.warps
    has_groups = machine.chip.mma in _READ_SHARED_MEMORY and len(shape) == 2
    if has_groups and rows % _GROUP_ROWS == 0 and warps % _GROUP_WARPS == 0:
        down = min(warps, rows // _WARP_ROWS)
        return Arrangement(True, down, warps // down)
    down = across = 1
    while down * across * 2 <= warps // (shape[0] if len(shape) > 2 else 1):
        if rows // down > _WARP_ROWS and rows // down >= columns // across:
            down *= 2
        else:
            across *= 2
    return Arrangement(False, down, across)


def _rows(count: int, warps: int) -> list[Holder]:
    return dealt(log2(count), (Holder.LANE, 3), (Holder.REGISTER, 1), (Holder.WARP, log2(warps)))


def _depth(count: int, neighbours: int) -> list[Holder]:
    return dealt(log2(count), (Holder.REGISTER, log2(neighbours)), (Holder.LANE, 2))


def result_tile(origin: int, shape: Dims, machine: Machine) -> tuple[Tile, ...]:
    if len(shape) != 2 or not is_regular(shape):
        return ()
    how = arrangement(shape, machine)
    columns = dealt(log2(shape[1]), (Holder.REGISTER, 1), (Holder.LANE, 2), (Holder.WARP, log2(how.across)))
    holders = (*columns, *_rows(shape[0], how.down))
    return (Tile(origin, 0, 0, holders, tuple(range(len(holders)))),)


def operand_holders(
    shape: Dims, is_lhs: bool, neighbours: int, how: Arrangement
) -> tuple[list[Holder], list[int]]:
    """For an operand in registers: the holder of each bit of its index, and those that lanes hold, in order.

    A thread has `neighbours` neighbours along K. The first two lane bits lie along K.
    """
    if is_lhs:
        minor, major = _depth(shape[-1], neighbours), _rows(shape[-2], how.down)
    else:
        minor = dealt(log2(shape[-1]), (Holder.LANE, 3), (Holder.WARP, log2(how.across)))
        major = _depth(shape[-2], neighbours)
    holders = [*minor, *major, *dealt(sum(map(log2, shape[:-2])))]
    lanes = [bit for bit, holder in enumerate(holders) if holder is Holder.LANE]
    return holders, sorted(lanes, key=lambda bit: (bit < len(minor)) != is_lhs)
