"""Make a result safe under plain Triton, where no plug-in is there to mend the TTGIR or to replace a pass."""

from egg_triton.driver.fences import hopper
from egg_triton.driver.fences.fencing import has_layouts
from egg_triton.driver.fences.pins import pin_zeros
from egg_triton.extract.targets.stock import misleads_accumulator_init
from egg_triton.extract.targets.target import Target
from egg_triton.ir.nodes import Module


def make_safe_unguarded(module: Module, target: Target | None, *, is_changed: bool) -> list[str]:
    """Edit the module in place. Returns a note on what may make it slower than stock."""
    mma = target.hardware.mma if target and not any(map(has_layouts, module.functions())) else ""
    for function in module.functions():
        if mma == "tcgen05" and misleads_accumulator_init(function):
            pin_zeros(function)
        if mma == "wgmma" and is_changed:
            hopper.gather_operands(function)
        # The casts cost nothing under mma.sync, and make a result for Ampere safe on Hopper too.
        if mma in ("wgmma", "mma.sync"):
            hopper.wait_for_sums(function)
    return [hopper.NOT_SPECIALISED] if mma == "wgmma" and hopper.without_specialisation(module) else []
