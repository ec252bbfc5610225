"""Which threads hold which elements, followed through reshapes and transposes.

Every size is a power of two, so an element's row-major index is a string of bits, and a reshape, a transpose,
a join or a split only moves those bits. A load or a dot deals each bit to a thread's registers, to the lanes
of a warp, or to the warps. Following the bits tells how wide a later access to shared memory can be, and
whether it meets a bank conflict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate

from egg_triton.ir.layouts import Dims
from egg_triton.ir.terms import Node


class Holder(IntEnum):
    """What tells apart two elements whose indices differ in one bit."""

    REGISTER = 0
    LANE = 1
    WARP = 2


@dataclass(frozen=True)
class Tile:
    """What one load or one dot gave, as it lies in a value that was made from it."""

    origin: int
    """The e-class of the load or the dot."""
    element_bits: int
    """As loaded. A dot's result has 0."""
    run: int
    """How many of its lowest bits tell neighbours in memory apart."""
    holders: tuple[Holder, ...]
    """For each of its bits, lowest first, in the layout that it came in."""
    places: tuple[int | None, ...]
    """Which bit of the value's index each of those has become. None for one that a split took apart."""
    joined: tuple[int | None, ...] = ()
    """The bits of the value's index that joins have added since. A thread holds both sides of a join."""

    @property
    def is_loaded(self) -> bool:
        return self.element_bits > 0

    def held_by(self, holder: Holder) -> list[int | None]:
        return [place for place, each in zip(self.places, self.holders, strict=True) if each is holder]


def log2(count: int) -> int:
    return max(count, 1).bit_length() - 1


@lru_cache(maxsize=1024)
def is_regular(shape: Dims) -> bool:
    return bool(shape) and all(size > 0 and size & (size - 1) == 0 for size in shape)


@lru_cache(maxsize=1024)
def index_bits(shape: Dims) -> list[range]:
    """The bits of a row-major index that belong to each axis."""
    starts = [0, *accumulate(log2(size) for size in reversed(shape))]
    return [range(starts[at], starts[at + 1]) for at in reversed(range(len(shape)))]


def dealt(count: int, *shares: tuple[Holder, int]) -> list[Holder]:
    """The holders of `count` bits: each share in turn, and registers for the rest."""
    holders = [holder for holder, bits in shares for _ in range(bits)]
    return [*holders, *[Holder.REGISTER] * count][:count]


def coalesced(
    origin: int, shape: Dims, order: Sequence[int], element_bits: int, run: int, vector: int, warps: int
) -> Tile:
    """A load's tile: a thread has `vector` neighbours, the next lane the next, and so on along `order`."""
    axes = index_bits(shape)
    places = tuple(bit for axis in order for bit in axes[axis])
    shares = ((Holder.REGISTER, log2(vector)), (Holder.LANE, 5), (Holder.WARP, log2(warps)))
    return Tile(origin, element_bits, log2(run), tuple(dealt(len(places), *shares)), places)


def moved(tiles: tuple[Tile, ...], node: Node, before: Dims, after: Dims) -> tuple[Tile, ...]:
    """The tiles of an op's result, from those of its operand."""
    if before == after and node.head != "tt.trans":
        return tiles
    old, new = index_bits(before), index_bits(after)
    count = sum(map(len, old))
    to: dict[int | None, int]
    if node.head == "tt.trans" and sorted(node.dims(0)) == list(range(len(before))):
        to = {a: b for at, axis in enumerate(node.dims(0)) for a, b in zip(old[axis], new[at], strict=False)}
    elif node.head in ("tt.broadcast", "ttg.fp4_to_fp") and len(before) == len(after):
        to = {a: b for x, y in zip(old, new, strict=True) for a, b in zip(x[::-1], y[::-1], strict=False)}
    elif node.head in ("tt.join", "tt.split"):
        step = 1 if node.head == "tt.join" else -1
        to = {bit: bit + step for bit in range(count) if bit + step >= 0}
    else:
        return tiles if count == sum(map(len, new)) else ()
    newest = (0,) if node.head == "tt.join" else ()
    return tuple(
        replace(tile, places=tuple(map(to.get, tile.places)), joined=(*map(to.get, tile.joined), *newest))
        for tile in tiles
    )
