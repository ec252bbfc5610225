"""The hints for the caches that a load or a store may have."""

from egg_triton.extract.targets.chips import triton_version
from egg_triton.ir.nodes import Op
from egg_triton.ir.terms import CACHE_HINTS

# In the order of Triton's numbers, which start at 1.
_MODIFIERS = ("none", "ca", "cg", "wb", "cs", "wt")
_EVICTIONS = ("evict_normal", "evict_first", "evict_last")


def give_hint(access: Op, hint: str) -> bool:
    """It replaces any other, as ptxas refuses a modifier beside a policy. False if it does not fit."""
    if hint not in CACHE_HINTS.get(access.name, ()):
        return False
    modifier, eviction = (hint if hint in each else each[0] for each in (_MODIFIERS, _EVICTIONS))
    if triton_version() >= (3, 9):
        policy = f"#tt.cache_policy<cache_modifier = {modifier}, eviction_policy = {eviction}>"
        access.properties["cachePolicy"] = policy
    else:
        access.properties["cache"] = f"{_MODIFIERS.index(modifier) + 1} : i32"
        access.properties["evict"] = f"{_EVICTIONS.index(eviction) + 1} : i32"
    return True
