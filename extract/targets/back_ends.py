"""A target as one compile sees it: its costs, on the real chip, under the compile's options."""

from dataclasses import replace
from typing import Any

from egg_triton.extract.targets.chips import Chip, chip_named
from egg_triton.extract.targets.scaled_dots import of_formats
from egg_triton.extract.targets.target import Target

_FLUSHED_BY_OPTION = ("f32 multiply", "bf16 multiply", "f32 dot")
"""`allow_flush_denorm` sets the mode of f32, in which AMD's chips also multiply bf16."""


def as_compiled(target: Target, chip: str, options: Any = None) -> Target:
    """`options` are Triton's, or None for its defaults."""
    real = chip_named(chip)
    target = (
        replace(target, hardware=_narrowed(real, target.hardware)) if chip == target.chip else target.on(real)
    )
    hardware, costs = target.hardware.without(*real.pipeline_lacks), target.costs
    if getattr(options, "allow_flush_denorm", False):
        hardware = replace(hardware, flushes=tuple(sorted({*hardware.flushes, *_FLUSHED_BY_OPTION})))
    if hardware.loses_fp8_subnormals:
        hardware = replace(hardware, decoded=of_formats(hardware.decoded, ("e2m1", "bf16", "fp16")))
    if "dot_16bit" in costs and not real.native:
        # A scaled dot that is left to the back end is priced as a bare one.
        costs = {"dot_scaled": costs["dot_16bit"]} | costs
    compiled = replace(target, hardware=hardware, costs=costs, is_compiled=True)
    return compiled.launched_with(options.num_warps, options.num_ctas) if options else compiled


def _narrowed(real: Chip, claimed: Chip) -> Chip:
    """A target file can take an instruction away from the real chip, but cannot give it one."""
    chip = real.without(*(feature for feature in real.features if not claimed.has(feature)))
    chip = chip.with_native_formats({*real.native_formats} & {*claimed.native_formats})
    return replace(chip, registers=claimed.registers)
