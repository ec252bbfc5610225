"""A target as one compile sees it: its costs, on the real chip, under the compile's options."""

from dataclasses import replace
from typing import Any

from egg_triton.extract.targets.chips import chip_named, triton_version
from egg_triton.extract.targets.target import Target

__all__ = ["as_compiled", "refused_rules", "triton_version"]

_FLUSHED_BY_OPTION = ("f32 multiply", "bf16 multiply", "f32 dot")
"""`allow_flush_denorm` sets the mode of f32, in which AMD's chips also multiply bf16."""


def as_compiled(target: Target, chip: str, options: Any = None) -> Target:
    """`options` are Triton's, or None for its defaults."""
    if chip != target.chip:
        target = target.on(chip_named(chip))
    hardware, costs = target.hardware.without(*target.hardware.pipeline_lacks), target.costs
    if getattr(options, "allow_flush_denorm", False):
        hardware = replace(hardware, flushes=tuple(sorted({*hardware.flushes, *_FLUSHED_BY_OPTION})))
    if "dot_16bit" in costs:
        # A scaled dot that is left to the back end is priced as a bare one.
        costs = {"dot_scaled": costs["dot_16bit"]} | costs
    compiled = replace(target, hardware=hardware, costs=costs, is_compiled=True)
    return compiled.launched_with(options.num_warps, options.num_ctas) if options else compiled


def refused_rules(chip: str) -> frozenset[str]:
    return frozenset()
