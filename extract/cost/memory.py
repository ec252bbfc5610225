"""What a load or a store uses: instructions, sectors of memory, and a wait if it is not prefetched."""

from egg_triton.extract.cost.analysis import Access, Traits
from egg_triton.extract.cost.loops import Scope
from egg_triton.extract.cost.machine import Machine, Work, words
from egg_triton.ir.types import Type, bits_of, shape_of, size_of

_SECTOR_BITS, _NARROWEST_PREFETCH = 256, 32


def transfer_work(type_: Type, how: Access, pointers: Traits, machine: Machine) -> Work:
    elements, bits = size_of(type_), bits_of(type_)
    # Neighbouring lanes that share an address, or a sector, are served together.
    repeats = pointers.axes[how.order[0]].constancy if len(pointers.axes) == len(shape_of(type_)) else 1
    in_sector = max(min(how.run, _SECTOR_BITS // bits), min(repeats, machine.chip.lanes), 1)
    return Work(
        {"global_access": max(elements / how.vector, machine.threads), "sector": elements / in_sector}
    )


def load_work(type_: Type, how: Access, pointers: Traits, scope: Scope, machine: Machine) -> Work:
    usage = transfer_work(type_, how, pointers, machine).usage
    stages = scope.stages or machine.stages
    if scope.depth and stages > 1 and how.vector * bits_of(type_) >= _NARROWEST_PREFETCH:
        # Each instruction of the copy has a pointer of its own, of two words.
        return Work(usage | {"shared_store": words(type_)}, 2 * usage["global_access"], words(type_) * stages)
    usage |= {"shared_store": words(type_), "narrow_load": 1}
    return Work(usage, 2 * usage["global_access"], words(type_))
