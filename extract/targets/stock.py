"""Where Triton's own lowering compiles but gives wrong values, so that a slower form of ours must stand."""

from egg_triton.extract.targets.chips import Chip, triton_version
from egg_triton.extract.targets.scaled_dots import NO_SCALE, ScaledDot, format_of, scale_of, scaled_dot
from egg_triton.extract.targets.target import Target
from egg_triton.ir.nodes import Module
from egg_triton.ir.translation import read_op

_FIRST_TO_READ_BYTE_ZERO = (3, 9)


def stock_is_wrong(module: Module, target: Target) -> str:
    """Why stock gets a TTIR module's values wrong on the target's chip, or "" if it is not known to."""
    for op in module.root.walk():
        if op.name == "tt.dot_scaled" and (term := read_op(op)):
            _, operands, fields = term
            dot = scaled_dot(fields, [value.type if value else None for value in operands])
            if fault := stock_fault(dot, target.hardware):
                return fault
    return ""


def stock_fault(dot: ScaledDot, chip: Chip) -> str:
    if chip.runs_natively(dot) or chip.decodes(dot):
        return ""
    sides = (dot.lhs, dot.rhs)
    scales = {scale_of(side) for side in sides}
    if chip.name.startswith("hip:") and any(
        format_of(side) in ("bf16", "fp16") and scale_of(side) != NO_SCALE for side in sides
    ):
        return "Triton's AMD back end may ignore the scale of a 16-bit operand"
    formats = {format_of(side) for side in sides}
    if chip.loses_fp8_subnormals and formats & {"e4m3", "e5m2"} and "fp16" not in formats:
        return "Triton's conversion flushes fp8's subnormals, which the scale may make large"
    is_nvfp4 = {dot.lhs, dot.rhs} == {"e2m1 k f8E4M3FN"}
    if chip.native and NO_SCALE not in scales and scales != {"i8"} and not is_nvfp4:
        return "Triton may give such scales to an MMA that reads another type"
    if chip.mma == "mma.sync" and chip.native and any(" mn " in side for side in sides):
        return "Triton may give fp4 that is not packed along K to an MMA that reads it along K"
    # With one scale, only values below 2^-111 are lost. With two, the other scale can make up for it.
    if scales == {"i8"} and triton_version() < _FIRST_TO_READ_BYTE_ZERO:
        return "Triton's decomposition reads scale byte 0 as 0, and not as 2^-127"
    return ""
