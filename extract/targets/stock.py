"""Where Triton's own lowering compiles but gives wrong values, so that a slower form of ours must stand."""

from egg_triton.extract.targets.chips import Chip, loses_smallest_scale
from egg_triton.extract.targets.scaled_dots import NO_SCALE, ScaledDot, format_of, scale_of, scaled_dot
from egg_triton.extract.targets.target import Target
from egg_triton.ir.nodes import Module, Op
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import Tensor

_DOTS = ("tt.dot", "tt.dot_scaled")


def may_be_wrong(ttir: str, target: Target) -> bool:
    """A look at the text, which spares most kernels the parse that `stock_is_wrong` needs."""
    return "tf32x3" in ttir or ("tt.dot" if target.hardware.mma == "tcgen05" else "tt.dot_scaled") in ttir


def stock_is_wrong(module: Module, target: Target) -> str:
    """Why stock gets a TTIR module's values wrong on the target's chip, or "" if it is not known to."""
    for op in module.root.walk():
        is_split = op.name == "tt.dot" and (term := read_op(op)) and term[2][0] == "tf32x3"
        if is_split and target.hardware.has("cvt.rna.tf32.f32"):
            return "Triton's tf32x3 overflows near the largest f32, and can give an overflow the wrong sign"
        if op.name == "tt.dot_scaled" and (term := read_op(op)):
            _, operands, fields = term
            dot = scaled_dot(fields, [value.type if value else None for value in operands])
            if fault := stock_fault(dot, target.hardware):
                return fault
    if target.hardware.mma == "tcgen05" and misleads_accumulator_init(module.root):
        return "Triton drops the clearing of an accumulator that something else still reads"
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
    if formats == {"fp16", "bf16"}:
        return "Triton converts bf16 to f16, which may not hold it"
    if "i8" in scales and loses_smallest_scale():
        return "Triton's decomposition reads scale byte 0 as 0, and not as 2^-127"
    return ""


def misleads_accumulator_init(root: Op) -> bool:
    """Triton's pass is right for one dot on an accumulator that no condition clears."""
    ops = list(root.walk())
    dots = [op for op in ops if op.name in _DOTS]
    sums = {dot.result for dot in dots}
    choices = [
        op
        for op in ops
        if op.name in ("scf.if", "arith.select") and not isinstance(op.operands[0].type, Tensor)
    ]
    chosen = {value.type for op in choices for value in op.results}
    return any(dot.operands[2] in sums or dot.result.type in chosen for dot in dots)
