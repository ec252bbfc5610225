"""What a load or a store uses: instructions, sectors of memory, and a wait if it is not prefetched."""

from egg_triton.extract.cost.analysis import Access, Traits
from egg_triton.extract.cost.machine import WIDEST_ACCESS, Machine, Work, words
from egg_triton.ir.types import Pointer, Type, bits_of, element_of, shape_of, size_of

_SECTOR_BITS, _NARROWEST_PREFETCH = 256, 32


def transfer_work(type_: Type, how: Access, pointers: Traits, machine: Machine) -> Work:
    elements, bits = size_of(type_), bits_of(type_)
    # Neighbouring lanes that share an address, or a sector, are served together.
    repeats = pointers.axes[how.order[0]].constancy if len(pointers.axes) == len(shape_of(type_)) else 1
    in_sector = max(min(how.run, _SECTOR_BITS // bits), min(repeats, machine.chip.lanes), 1)
    return Work(
        {"global_access": max(elements / how.vector, machine.threads), "sector": elements / in_sector}
    )


def load_work(index: int, type_: Type, how: Access, pointers: Traits, stages: int, machine: Machine) -> Work:
    """`stages` are those that Triton may spread it over."""
    usage = transfer_work(type_, how, pointers, machine).usage
    if stages > 1 and how.vector * bits_of(type_) >= _NARROWEST_PREFETCH:
        usage |= {"shared_store": words(type_)}
        return Work(usage, shared=words(type_) * (stages - 1), held=usage["global_access"], prefetches=index)
    # Each access has a register for its address, and here one for its result too.
    usage |= {"shared_store": words(type_), "narrow_load": 1}
    return Work(usage, shared=words(type_), held=2 * usage["global_access"])


def carried_work(type_: Type, traits: Traits) -> Work:
    """Of a tensor of pointers or indices, a thread keeps one for each run of neighbours."""
    element = element_of(type_)
    widest = WIDEST_ACCESS // bits_of(element.pointee) if isinstance(element, Pointer) else 4
    run = max(min(max(axis.contiguity for axis in traits.axes), widest), 1)
    return Work({"carried": words(type_)}, held=min(words(type_), size_of(type_)) / run)
