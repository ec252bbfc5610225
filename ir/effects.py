"""Which ops read or write global memory."""

from egg_triton.ir.nodes import Op
from egg_triton.ir.ops import PURE_OPS
from egg_triton.ir.types import Opaque, Pointer, element_of

BARRIERS = ("gpu.barrier", "ttg.barrier")
THROUGH_POINTERS = ("tt.load", "tt.store", "tt.atomic_rmw", "tt.atomic_cas")
"""Each touches only what its first operand points to."""

_UNCACHED = 7
_ONLY_READ = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather", "ttg.async_copy_global_to_local")
_ONLY_WRITE = ("tt.store", "tt.descriptor_store", "tt.descriptor_scatter")
_CALLS = ("tt.call", "func.call", "tt.elementwise_inline_asm", "tt.extern_elementwise")
_NEITHER = frozenset(
    {
        *(op.name for op in PURE_OPS.values()), "tt.make_tensor_descriptor", "tt.make_tensor_ptr",
        "tt.advance", "tt.print", "tt.return", "func.return",
    }
)  # fmt: skip


def reads(op: Op) -> bool:
    return op.name not in _ONLY_WRITE and _may_access(op)


def writes(op: Op) -> bool:
    return op.name not in _ONLY_READ and _may_access(op)


def is_uncached(op: Op) -> bool:
    """Whether a load has the modifier `.cv`, by which it asks to see other programs' writes."""
    # Later Tritons spell the modifier out.
    return op.integer("cache") == _UNCACHED or "cache_modifier = cv" in (op.get("cachePolicy") or "")


def _may_access(op: Op) -> bool:
    """An op that we do not know may do either, if it is handed a pointer or a descriptor."""
    if op.name in _CALLS:
        # Even with no operand: it may be a wait for another kernel's writes.
        return op.get("pure") != "true"
    if op.name in _NEITHER or op.name.startswith(("scf.", "cf.")):
        return False
    types = (element_of(value.type) for value in op.operands)
    return any(
        isinstance(each, Pointer) or (isinstance(each, Opaque) and "desc" in each.text) for each in types
    )
