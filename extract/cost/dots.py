"""What a dot uses: its products, and the way of each operand from memory to the matrix instruction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from egg_triton.extract.cost.analysis import Traits
from egg_triton.extract.cost.loops import Scope
from egg_triton.extract.cost.machine import (
    NO_INSTRUCTION,
    WIDEST_ACCESS,
    Machine,
    Usage,
    Work,
    added,
    times,
    words,
)
from egg_triton.extract.cost.matrices import Arrangement, arrangement, operand_holders, result_tile
from egg_triton.extract.cost.tiles import Holder, Tile, index_bits, is_regular, log2
from egg_triton.ir.types import Scalar, Tensor, Type, bits_of, shape_of, size_of

_SPLITS = {"bf16x3": (3, 2), "bf16x6": (6, 3)}
"""How many products, of how many parts, Triton makes of such a dot."""
_HELD_AT_ONCE = 0.35
"""ptxas reads this much of an operand ahead of mma.sync. wgmma needs all of it."""
_BANK_BYTES, _SWIZZLE_BYTES, _LINE_BYTES = 4, 16, 128


@dataclass(frozen=True)
class _Operand:
    type: Type
    traits: Traits
    is_lhs: bool

    @property
    def depth(self) -> range:
        """The bits of its index that count along K."""
        return index_bits(shape_of(self.type))[-1 if self.is_lhs else -2]

    @property
    def breadth(self) -> range:
        return index_bits(shape_of(self.type))[-2 if self.is_lhs else -1]

    @property
    def stored_order(self) -> range | None:
        """The axis that it lies along, if it is just as it was loaded, or that transposed."""
        for first, second in ((self.depth, self.breadth), (self.breadth, self.depth)):
            if not self.traits.computed and [tile.places for tile in self.traits.tiles] == [
                (*first, *second)
            ]:
                return first
        return None


def dot_work(
    precision: str, types: Sequence[Type], traits: Sequence[Traits], scope: Scope, machine: Machine
) -> Work:
    a, b, c = types
    bits, shape = bits_of(a), shape_of(c)
    if len(shape) < 2 or not len(shape_of(a)) == len(shape_of(b)) == len(shape):
        return Work({NO_INSTRUCTION: 1})
    if bits == 32 and precision == "tf32x3":
        return Work({NO_INSTRUCTION: 1})
    products = size_of(c) * shape_of(a)[-1]
    if bits == 32 and precision in _SPLITS:
        return _split_by_triton(precision, types, traits, scope, machine)
    by_width = {64: "dot_f64", 32: "dot_tf32" if precision == "tf32" else "dot_f32", 16: "dot_16bit"}
    unit = by_width.get(bits, "dot_8bit")
    if not all(is_regular(shape_of(each)) for each in types):
        return Work({unit: products})
    how = arrangement(shape, machine)
    if unit in ("dot_f64", "dot_f32"):
        how = Arrangement(False, how.down, how.across)
    usage: Usage = {
        unit: products,
        "short_dot": products * bits / 16 * (not how.is_warp_group),
        "dot_issue": 1,
    }
    registers, shared, placing = 0.0, 0.0, list[Usage]()
    for operand in (_Operand(a, traits[0], True), _Operand(b, traits[1], False)):
        work = _operand_work(operand, how, machine)
        # An operand that does not change is put in place once, before the loop.
        placing.append(times(work.usage, min(operand.traits.scope.runs / (scope.runs or 1), 1)))
        registers, shared = registers + work.registers, shared + work.shared
    # wgmma does not wait, so a dot that adds to another's fresh result is in flight beside it.
    is_chained = (
        how.is_warp_group and not traits[2].is_carried and any(not t.is_loaded for t in traits[2].tiles)
    )
    registers += words(a) * how.across * (is_chained and traits[0].computed)
    # The dots of such a chain are the products of parts, and each part serves two of them.
    shared /= 2 if is_chained else 1
    usage = added(usage, *placing, _relayout(traits[2].tiles, result_tile(0, shape, machine), c))
    usage = added(usage, {"spill": machine.spilled(registers + words(c))})
    return Work(usage, registers + words(c) * (not traits[2].is_carried), shared, placing=tuple(placing))


def _split_by_triton(
    precision: str, types: Sequence[Type], traits: Sequence[Traits], scope: Scope, machine: Machine
) -> Work:
    """Each part is a conversion, a conversion back and a difference. Then comes a test for NaN, and a sum."""
    products, parts = _SPLITS[precision]
    a, b, c = types
    halves = [Tensor(shape_of(each), Scalar("bf16")) for each in (a, b)]
    computed = [replace(each, computed=True) for each in traits]
    one = dot_work("ieee", [*halves, c], computed, scope, machine)
    elements = size_of(a) + size_of(b)
    around: Usage = {"convert": (2 * parts - 1) * elements, "float": (parts - 1) * elements + size_of(c)}
    usage = added(times(one.usage, products), around, {"alu": 2 * size_of(c)})
    return Work(usage, one.registers, one.shared * parts)


def combining(have: Sequence[Tile], need: Sequence[Tile], type_: Type, machine: Machine) -> Usage:
    """What it takes to bring an operand of an elementwise op into the layout of a dot's result."""
    if not have or not need or need[0].is_loaded or not have[0].is_loaded:
        return _relayout(have, need, type_)
    # Triton makes a load in any layout only if it has fewer elements than there are threads.
    if 1 << len(have[0].places) < machine.threads:
        return {}
    return {
        "transpose": max(words(type_) / 8, (have[0].element_bits << len(have[0].places)) / 32),
        "barrier": 1,
    }


def _relayout(have: Sequence[Tile], need: Sequence[Tile], type_: Type) -> Usage:
    """What it takes to bring one dot's result into the layout of another's. A load can be read in any."""
    if not have or not need or have[0].is_loaded or need[0].is_loaded:
        return {}
    return _moving(have[0], need[0].held_by(Holder.LANE), need[0].held_by(Holder.WARP), type_)


def _moving(tile: Tile, lanes: Sequence[int | None], warps: Sequence[int | None], type_: Type) -> Usage:
    if set(tile.held_by(Holder.WARP)) != set(warps):
        return {"exchange": words(type_), "barrier": 2}
    return {"shuffle": words(type_)} if tile.held_by(Holder.LANE) != list(lanes) else {}


def _operand_work(operand: _Operand, how: Arrangement, machine: Machine) -> Work:
    order = operand.stored_order
    if how.is_warp_group and order is not None:
        # These instructions read only 16-bit operands across K.
        is_read_as_stored = order == operand.depth or bits_of(operand.type) == 16
        # One that it reads in place needs a buffer more than the prefetch alone.
        return Work(shared=words(operand.type)) if is_read_as_stored else _through_shared_memory(operand)
    if how.is_warp_group and not operand.is_lhs:
        return _through_shared_memory(operand)
    return _into_registers(operand, how, machine)


def _into_registers(operand: _Operand, how: Arrangement, machine: Machine) -> Work:
    """Triton reads each load from shared memory in the instruction's layout, and computes on in it."""
    bits, size = bits_of(operand.type), words(operand.type)
    loaded = [tile for tile in operand.traits.tiles if tile.is_loaded]
    # wgmma gives a thread one word along K. The older instructions can take more, to suit narrower loads.
    stored = (tile.element_bits // (2 if tile.joined else 1) for tile in loaded)
    narrowest = bits if how.is_warp_group else max(min([bits, *stored]), 4)
    holders, lanes = operand_holders(shape_of(operand.type), operand.is_lhs, max(32 // narrowest, 1), how)
    copies = how.across if operand.is_lhs else how.down
    joined = (holders[at] for tile in loaded for at in tile.joined if at is not None)
    if any(holder is not Holder.REGISTER for holder in joined) or _mixes_layouts(operand):
        staging = _through_shared_memory(operand)
        reading = {"shared_load": size * copies, "shared_access": size * copies / 4}
        # The threads read it back themselves, so no matrix instruction waits for the store.
        stored_only = staging.usage | {"rhs_computed": 0}
        usage = added(stored_only, reading, {"transpose": size, "lhs_computed": size * how.is_warp_group})
        return Work(usage, size * copies * (1 if how.is_warp_group else _HELD_AT_ONCE), staging.shared)
    is_computed = operand.stored_order is None
    usage = {
        "lhs_computed": size * is_computed * how.is_warp_group,
        "operand_repeated": size * (copies - 1) * operand.traits.computed,
    }
    registers = size * copies * (1 if how.is_warp_group else _HELD_AT_ONCE)
    if operand.traits.tiles and not (first := operand.traits.tiles[0]).is_loaded:
        warps = [bit for bit, holder in enumerate(holders) if holder is Holder.WARP]
        usage = added(usage, _moving(first, lanes, warps, operand.type))
    for tile in loaded:
        usage = added(usage, _reading(tile, holders, lanes, machine))
    # Each narrow copy has a pointer of its own, of two words.
    return Work(usage, registers + 2 * usage.get("narrow_copy", 0))


def _mixes_layouts(operand: _Operand) -> bool:
    """Whether several loads must first be brought into one layout, which is not the dot's."""
    tiles = operand.traits.tiles
    return operand.traits.is_pinned and len(tiles) > 1 and tiles[0].is_loaded


def _reading(tile: Tile, holders: Sequence[Holder], lanes: Sequence[int], machine: Machine) -> Usage:
    """Reading a loaded tile from shared memory, in a layout that has these holders."""
    own = [Holder.REGISTER if at is None or at >= len(holders) else holders[at] for at in tile.places]
    held = tile.element_bits << own.count(Holder.REGISTER)
    together = len(list(takewhile(lambda holder: holder is Holder.REGISTER, own[: tile.run])))
    width, following = tile.element_bits << together, list(tile.places[together : tile.run])
    # ldmatrix reads rows of 16 bytes: a word for each of four lanes, or 16 bits for each of eight.
    is_matrix = following[:2] == lanes[:2] if width == 32 else width == 16 and following[:3] == lanes[2:]
    accesses = machine.threads * held / min(WIDEST_ACCESS if is_matrix else width, WIDEST_ACCESS, held)
    distinct = held / 32 * machine.warps * 2 ** own.count(Holder.LANE)
    is_across = not is_matrix and bool(following) and following[0] in lanes[2:]
    # Triton swizzles the buffer in pieces of what four lanes read along K, and can copy no more at once.
    piece = 4 * width if following[:2] == lanes[:2] else WIDEST_ACCESS
    copies = (tile.element_bits << len(tile.places)) * max(1 / piece - 1 / WIDEST_ACCESS, 0)
    usage = {"shared_access": accesses, "shared_load": distinct, "operand_across_k": accesses * is_across}
    # The buffer of an operand that is read across K is filled one element at a time.
    return usage | {"narrow_copy": copies, "narrow_load": is_across and tile.element_bits < 32}


def _through_shared_memory(operand: _Operand) -> Work:
    """The threads store it as they hold it, into rows that the instruction can read."""
    size, element = words(operand.type), max(bits_of(operand.type) // 8, 1)
    is_mixed = _mixes_layouts(operand)
    usage: Usage = {"rhs_computed": size, "transpose": size * is_mixed, "barrier": 1 + is_mixed}
    tile = next(iter(operand.traits.tiles), None)
    if tile is None or not tile.is_loaded:
        # stmatrix stores a dot's result in either order.
        return Work(added(usage, {"shared_access": size / 4}), size / 2, size)
    # A 16-bit operand is stored along whichever axis a thread's first two registers lie along.
    is_free_to_turn = element == 2 and (*tile.joined[::-1], *tile.places, None)[0] in operand.breadth
    along, across = (operand.breadth, operand.depth) if is_free_to_turn else (operand.depth, operand.breadth)
    apart = {*tile.held_by(Holder.LANE), *tile.held_by(Holder.WARP)}
    width = min(element << len(list(takewhile(lambda bit: bit not in apart, along))), WIDEST_ACCESS // 8)
    ways = _conflict(tile.held_by(Holder.LANE), along, across, element, max(width, _BANK_BYTES))
    accesses = size * 4 / width
    usage |= {"shared_access": accesses, "bank_conflict": max(accesses, size) * (ways - 1)}
    # A copy that does not pass through registers moves at least four bytes.
    usage["narrow_load"] = operand.stored_order is not None and width < _BANK_BYTES
    return Work(usage, size / 2, size)


def _conflict(lanes: Sequence[int | None], along: range, across: range, element: int, width: int) -> int:
    """How many of the lanes that store at the same time, `width` bytes each, meet in one bank.

    A row has at most 128 bytes. The swizzle spreads eight such rows over the banks, 16 bytes at a time.
    """
    row = min(element << len(along), _LINE_BYTES)
    offsets: dict[int | None, int] = {
        bit: element << at for at, bit in enumerate(along) if element << at < row
    }
    in_line = log2(_LINE_BYTES // row)
    for at, bit in enumerate(across[:3]):
        offsets[bit] = row << at if at < in_line else _SWIZZLE_BYTES << (at - in_line)
    moves = [offsets.get(bit, 0) for bit in lanes[: log2(_LINE_BYTES // width)]]
    in_other_words = [move for move in moves if not 0 < move < _BANK_BYTES]
    return 1 << (len(in_other_words) - len(set(in_other_words) - {0}))
