"""What Triton's AMD back end does with the IR that we hand it, which a target's file cannot say."""

from dataclasses import replace
from typing import Any

from egg_triton.extract.targets.chips import chip_named
from egg_triton.extract.targets.target import Target
from egg_triton.ir.terms import Term

_DECODES_SCALED_DOTS = ("hip:gfx942", "hip:gfx950")
_WIDE_FORMATS = {"bf16", "fp16"}
_FIRST_TO_DECODE_BOTH_SIDES = (3, 8)


class _Decoding(Target):
    """The back end decodes a scaled dot in the matrix cores' own layout, which no rule on TTIR matches.

    So the op is priced as a bare dot. The rules still build their forms, for `force` and for `tune`.
    """

    def runs_scaled(self, a_format: str, b_format: str) -> bool:
        is_mixed = not _WIDE_FORMATS.isdisjoint((a_format, b_format))
        is_native = super().runs_scaled(a_format, b_format)
        return is_native or is_mixed or triton_version() >= _FIRST_TO_DECODE_BOTH_SIDES

    def facts(self) -> list[Term]:
        return Target(**vars(self)).facts()


def triton_version() -> tuple[int, ...]:
    from triton import __version__

    return tuple(map(int, __version__.split(".")[:2]))


def as_compiled(target: Target, chip: str, options: Any = None) -> Target:
    """The target's costs on the real chip, as Triton's options for one compile leave that chip."""
    if chip != target.chip:
        target = target.on(chip_named(chip))
    if getattr(options, "allow_flush_denorm", False):
        # The option sets the mode of f32, in which these chips also multiply bf16.
        flushes = {*target.hardware.flushes, "f32 multiply", "bf16 multiply", "f32 dot"}
        target = replace(target, hardware=replace(target.hardware, flushes=tuple(sorted(flushes))))
    if chip not in _DECODES_SCALED_DOTS or "dot_16bit" not in target.costs:
        return target
    costs = {"dot_scaled": target.costs["dot_16bit"]} | target.costs
    return _Decoding(**vars(replace(target, costs=costs)))


def refused_rules(chip: str) -> frozenset[str]:
    """gfx942's in-thread transpose pass fails an assertion on `ttg.memdesc_trans` (Triton 3.6 and 3.9)."""
    return frozenset({"read-buffer-transposed"} if chip == "hip:gfx942" else ())
