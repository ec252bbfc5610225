"""Make a result safe under plain Triton, where no plug-in is there to mend the TTGIR or to replace a pass."""

from egg_triton.driver.fences import hopper
from egg_triton.driver.fences.pins import pin_zeros
from egg_triton.driver.loops.anatomy import has_layouts
from egg_triton.extract.targets.chips import triton_version
from egg_triton.extract.targets.stock import misleads_accumulator_init
from egg_triton.extract.targets.target import Target
from egg_triton.ir.nodes import Module, Op


class NoSafeForm(Exception):
    """No edit of the text makes the rules' result safe, so the input must stand."""

    def __init__(self, target: Target) -> None:
        super().__init__(
            "left as written, since plain Triton could miscompile the result on Hopper, where it has "
            "several dots on narrow tiles; enable() can change this kernel"
        )
        self.target = target


def make_safe_unguarded(module: Module, target: Target | None, *, is_changed: bool) -> list[str]:
    """Edit the module in place. Returns a note on what may make it slower than stock."""
    mma = target.hardware.mma if target and not any(map(has_layouts, module.functions())) else ""
    for function in module.functions():
        if target and is_changed and target.hardware.name.startswith("cuda:"):
            keep_scalar(function)
        if mma == "tcgen05" and misleads_accumulator_init(function):
            pin_zeros(function)
        if mma in ("wgmma", "tcgen05"):
            hopper.keep_nested(function)
        if target and mma == "wgmma" and is_changed:
            hopper.gather_operands(function)
            if hopper.may_share_an_address(function):
                raise NoSafeForm(target)
        # The casts cost nothing under mma.sync, and make a result for Ampere safe on Hopper too.
        if mma in ("wgmma", "mma.sync"):
            hopper.wait_for_sums(function)
    return [hopper.NOT_SPECIALISED] if mma == "wgmma" and hopper.without_specialisation(module) else []


def keep_scalar(function: Op) -> None:
    """LLVM then vectorises nothing, and so packs no unused lane that could spoil its neighbour."""
    key = "llvm.passthrough" if triton_version() >= (3, 8) else "passthrough"
    function.attributes[key] = '["noimplicitfloat"]'
