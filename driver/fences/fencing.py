"""Put the fences into a function that rules have changed."""

from egg_triton.driver.fences.beliefs import drop_doubtful_beliefs, drop_false_divisors
from egg_triton.driver.fences.hopper import keep_rolled
from egg_triton.driver.fences.memory import ReadBacks, add_barriers, stop_prefetching_small_tiles
from egg_triton.driver.fences.neighbours import set_narrow_loads_apart
from egg_triton.driver.fences.overwrites import order_overwrites
from egg_triton.driver.fences.pins import (
    avoid_chained_schedule,
    drop_assumptions,
    pin_reductions,
    pin_reshapes,
    pin_shared_loads,
    pin_shared_scales,
    pin_trip_counts,
)
from egg_triton.driver.loops.anatomy import has_layouts
from egg_triton.extract.cost.machine import Machine
from egg_triton.ir.nodes import Op


def fence(function: Op, given: Op, read_backs: ReadBacks, machine: Machine, *, is_launch_known: bool) -> None:
    """`function` is a changed copy of `given`, and is edited in place."""
    if not machine.chip.name:
        # No back end of Triton's compiles for it.
        return
    drop_doubtful_beliefs(function, given, machine)
    if has_layouts(function):
        return
    drop_false_divisors(function, machine)
    stop_prefetching_small_tiles(function)
    add_barriers(function, read_backs, is_guarded=is_launch_known)
    order_overwrites(function)
    drop_assumptions(function)
    set_narrow_loads_apart(function, given, machine)
    pin_reductions(function, given)
    if machine.chip.mma == "wgmma":
        keep_rolled(function)
        pin_shared_loads(function)
    if machine.chip.mma in ("wgmma", "tcgen05"):
        pin_reshapes(function, given)
    if machine.chip.mma == "tcgen05":
        pin_shared_scales(function)
    if machine.chip.name.startswith("hip:"):
        pin_trip_counts(function)
        avoid_chained_schedule(function, machine.stages if is_launch_known else None)
