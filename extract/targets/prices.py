"""The things that a target file can price."""

INSTRUCTIONS = (
    "ptx", "ptx_sm90", "convert_e4m3", "fp4_to_fp", "dot_f64", "dot_f32", "dot_tf32", "dot_16bit",
    "dot_8bit", "dot_scaled",
)  # fmt: skip
"""A target that gives no cost for one of these cannot run it."""
COSTS = (
    "alu", "float", "special", "resize", "convert", "convert_fp8", "rearrange", "transpose",
    "transposed_reduction", "shared_store", "shared_load", "narrow_load", "carried", "spill",
    "short_dot", "lhs_computed", "lhs_repeated", "lhs_bytewise", "lhs_across_k", "rhs_computed",
    "rhs_across_k", "accumulator_store", "accumulator_zero", "accumulator_cleared", "accumulator_flag",
    *INSTRUCTIONS,
)  # fmt: skip
