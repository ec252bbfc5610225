"""The things that a target file can price, and how the prices of an older file carry over."""

import math
import re
from dataclasses import dataclass
from typing import Any

from egg_triton.ir.errors import unknown_name
from egg_triton.ir.ops import TERM_OPS

FORMAT_VERSION = 2

INSTRUCTIONS = (
    "ptx", "ptx_sm90", "convert_e4m3", "fp4_to_fp", "dot_f64", "dot_f32", "dot_tf32", "dot_16bit",
    "dot_8bit", "dot_scaled",
)  # fmt: skip
"""A target that gives no cost for one of these cannot run it."""
WAITS = ("trip", "barrier", "narrow_load", "dot_issue", "division")
"""Another program on the same multiprocessor can work meanwhile."""
COSTS = (
    "alu", "float", "special", "resize", "convert", "convert_integer", "convert_fp8", "rearrange", "shuffle",
    "transpose", "exchange", "reduction_across_warps",
    "global_access", "sector", "shared_store", "shared_load",
    "shared_access", "narrow_copy",
    "bank_conflict", "shared_overflow", "carried", "spill", "short_dot", "lhs_computed",
    "rhs_computed", "operand_repeated", "operand_across_k", "accumulator_store", "accumulator_zero",
    "accumulator_cleared", "accumulator_flag", *WAITS, *INSTRUCTIONS,
)  # fmt: skip

_RETIRED = {
    "transposed_reduction": ("reduction_across_warps", 1.0),
    "lhs_repeated": ("operand_repeated", 1.0),
    "lhs_across_k": ("operand_across_k", 1.0),
    # Such an lhs takes one access for each of its words.
    "lhs_bytewise": ("shared_access", 1.0),
    # Sixteen lanes met in one bank, so each word waited for fifteen others.
    "rhs_across_k": ("bank_conflict", 1 / 15),
}
"""The keys of format 1 that are gone, each with the key that now counts the same work, and their ratio."""
_SPLIT_OFF = {"convert_integer": "convert", "exchange": "transpose"}
"""The keys that format 1 counted under another, which stays."""
_DEAREST = 1e9
_DIALECTS = re.compile(r"(arith|math|tt|ttg)\.")


@dataclass(frozen=True)
class Prices:
    costs: dict[str, float]
    """Infinite where the file forbids an instruction."""
    ops: dict[str, float]


def read_prices(tables: dict[str, Any], version: int) -> Prices:
    """The prices in a file's tables. A mistake is `ValueError(key, message)`."""
    for name in tables.keys() - {"costs", "ops"}:
        raise ValueError(name, unknown_name("table", name, ["costs", "ops"]))
    written, ops = tables.get("costs", {}), _flattened(tables.get("ops", {}))
    for key, value in written.items():
        if key in _RETIRED and version > 1:
            raise ValueError(key, f"{key} belongs to version 1; this version has {_RETIRED[key][0]}")
        if key not in COSTS and key not in _RETIRED:
            raise ValueError(key, unknown_name("cost", key, list(COSTS)))
        if not _is_price(value) and not (value == math.inf and key in INSTRUCTIONS):
            message = f"{key} must be a number from 0 to {_DEAREST:g}, or inf if it is an instruction"
            raise ValueError(key, message)
    for key, value in ops.items():
        if problem := op_problem(key):
            raise ValueError(key, problem)
        if not _is_price(value):
            raise ValueError(key, f"{key} must be a number from 0 to {_DEAREST:g}")
    costs = {key: float(value) for key, value in written.items() if key in COSTS}
    migrated = {new: written[old] * ratio for old, (new, ratio) in _RETIRED.items() if old in written}
    migrated |= {new: costs[old] for new, old in _SPLIT_OFF.items() if old in costs and version == 1}
    return Prices(migrated | costs, {key: float(value) for key, value in ops.items()})


def op_problem(key: str) -> str:
    """Why a price under this name would never apply. Only MLIR's names can be checked."""
    name = key.partition(":")[0]
    names = sorted({op.name for op in TERM_OPS.values() if op.cost not in ("dot", "dot_scaled")})
    if name in ("tt.dot", "tt.dot_scaled"):
        return f"{name} is priced by the dot_ keys of [costs]"
    return unknown_name("op", name, names) if _DIALECTS.match(name) and name not in names else ""


def _is_price(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= _DEAREST


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `math.exp = 1`, with no quotes, as a table in a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
