"""The cost model. A node uses amounts of things, and a target prices each, so that prices can be fitted."""

import math
from collections.abc import Set
from dataclasses import dataclass

from egg_triton.extract.cost.analysis import Analysis
from egg_triton.extract.targets.target import Target
from egg_triton.ir import mma
from egg_triton.ir.constants import is_supported
from egg_triton.ir.layouts import parse_layout
from egg_triton.ir.nodes import Op
from egg_triton.ir.ops import BUFFER_OPS, TERM_OPS
from egg_triton.ir.terms import (
    ABSENT,
    APPROX,
    BITS,
    BRANCH,
    CARRIED,
    FINAL,
    NUMBER,
    REFINED,
    RELOADED,
    SITE,
    START,
    EGraph,
    Node,
)
from egg_triton.ir.types import I1, Type, bits_of, element_of, layout_of, shape_of, size_of

type Usage = dict[str, float]

NO_INSTRUCTION = "nothing"
"""What a node uses if no target can run it."""
_PTX = {"cvt.rn.tf32.f32": ("ptx_sm90", 1), "cvt.rna.tf32.f32": ("ptx", 3)}
"""The cost that it counts as, and how many instructions ptxas makes of it."""
_WARP_GROUP_ROWS, _WARP_ROWS = 64, 16
# Measured on an H100: a flag took a kernel with 128 accumulator registers from 198 registers to 230.
_FLAG_GROWTH, _OTHER_REGISTERS = 1.25, 40
_WARPS_AT_MOST_REGISTERS = 8
_BYTE_PAIRS = 0.6
"""What reading fp8 two bytes at a time costs, beside fp4's single bytes."""


@dataclass(frozen=True)
class Tolerance:
    """The relative error that the user allows, and the magnitudes that the user promises."""

    max_error: float | None = None
    assume_range: tuple[float, float] | None = None

    def admits(self, error: float, low: float, high: float) -> bool:
        smallest, largest = self.assume_range or (0.0, math.inf)
        return error <= (self.max_error or 0.0) and low <= smallest and largest <= high

    @property
    def is_given(self) -> bool:
        return self.max_error is not None or self.assume_range is not None


class CostModel:
    def __init__(
        self, graph: EGraph, target: Target, warps: int, tolerance: Tolerance, free: Set[Op]
    ) -> None:
        """`free` are the ops that the target's back end erases."""
        self.graph, self.target, self.warps, self.tolerance = graph, target, warps, tolerance
        self.analysis = Analysis(graph)
        self._known: dict[tuple[int, Node], float] = {}
        erased = {value for op in free for value in op.results}
        self.free = {at for at, c in enumerate(graph.classes) if c.values and erased.issuperset(c.values)}
        self.has_final_layouts = not any(map(_awaits_layouts, graph.terms.floating))

    def cost(self, e_class: int, node: Node) -> float:
        """Estimated cycles of one multiprocessor for each program; infinite if the target cannot run it."""
        if (cost := self._known.get((e_class, node))) is None:
            prices, usage = self.target.costs, self.usage(e_class, node)
            cost = self._known[e_class, node] = sum(prices.get(key, math.inf) * usage[key] for key in usage)
        return cost

    def usage(self, e_class: int, node: Node) -> Usage:
        if e_class in self.free and (e_class, node) in self.graph.originals:
            return {}
        trips = self.analysis.trips(node)
        return {key: amount * trips for key, amount in self._once(e_class, node).items() if amount}

    def _once(self, e_class: int, node: Node) -> Usage:
        type_ = self.graph.classes[e_class].type
        operands = [found for child in node.children if (found := self.graph.classes[child].type)]
        op = self.analysis.op_at(node)
        if type_ and (node.head == RELOADED or (op and op.name == "tt.load")):
            is_narrow = _words(type_) < self.warps * self.target.lanes
            return {"narrow_load": is_narrow, "shared_store": _words(type_)} if shape_of(type_) else {}
        if type_ and op and op.operands and op.name in BUFFER_OPS:
            # A buffer costs the same whether a rule built it or the input has it.
            key = BUFFER_OPS[op.name].cost
            return {key: _words(type_)} if key else {}
        if node.head in (SITE, ABSENT, FINAL, BRANCH, REFINED):
            return {}
        if node.head == START:
            return self._start(node)
        if type_ is None:
            return {NO_INSTRUCTION: 1}
        if node.head == CARRIED:
            return {"carried": _words(type_)}
        if node.head in (BITS, NUMBER):
            return {} if is_supported(element_of(type_)) else {NO_INSTRUCTION: 1}
        if node.head == APPROX:
            return {} if self.tolerance.admits(*node.bounds) else {NO_INSTRUCTION: 1}
        if node.head not in TERM_OPS:
            return {NO_INSTRUCTION: 1}
        if (
            node.head == "tt.trans"
            and e_class in self.analysis.reduced
            and self.analysis[node.children[0]].computed
        ):
            return {"transposed_reduction": _words(type_)}
        return self._op(node, type_, operands)

    def _op(self, node: Node, type_: Type, operands: list[Type]) -> Usage:
        elements = max(size_of(each) for each in (type_, *operands))
        match TERM_OPS[node.head].cost:
            case "":
                return {"rearrange": elements} if node.head == "tt.join" else {}
            case "transpose" if self.analysis[node.children[0]].computed and len(shape_of(type_)) == 2:
                return {"transpose": _words(type_)}
            case "transpose" | "broadcast":
                return {"rearrange": elements}
            case "dot":
                return self._dot(node, *operands) if len(operands) == 3 else {NO_INSTRUCTION: 1}
            case "dot_scaled":
                if not self.target.runs_scaled(str(node.fields[0]), str(node.fields[1])):
                    return {NO_INSTRUCTION: 1}
                depth = size_of(operands[0]) * (2 if node.fields[0] == "e2m1" else 1)
                return {"dot_scaled": depth * shape_of(type_)[-1]}
            case "ptx":
                key, instructions = _PTX.get(str(node.fields[0]).partition(" ")[0], ("ptx", 1))
                return {key: elements * instructions}
            case "convert_layout":
                return dict.fromkeys(("shared_store", "shared_load"), _words(type_) * self.has_final_layouts)
            case "shared_store" | "shared_load" | "float" as key:
                return {key: _words(type_)}
            case "convert":
                names = [str(element_of(each)) for each in (type_, *operands)]
                if "f8E4M3FN" not in names and "f8E5M2" not in names:
                    return {"convert": elements}
                # There is no instruction from fp8 to bf16: Triton goes through f16, one element at a time.
                detour: Usage = {"convert_fp8": elements} if "bf16" in names else {}
                return {"convert_e4m3" if "f8E4M3FN" in names else "convert": elements} | detour
            case key:
                return {key: elements}

    def _dot(self, node: Node, a: Type, b: Type, c: Type) -> Usage:
        if len(shape_of(c)) < 2 or len(shape_of(a)) != len(shape_of(c)):
            return {NO_INSTRUCTION: 1}
        rank, rows = len(shape_of(c)), shape_of(c)[-2]
        products = size_of(c) * shape_of(a)[-1]
        if bits_of(a) != 32:
            unit = {64: "dot_f64", 16: "dot_16bit"}.get(bits_of(a), "dot_8bit")
        elif node.fields[0] == "tf32x3":
            unit = NO_INSTRUCTION
        else:
            unit = "dot_tf32" if node.fields[0] == "tf32" else "dot_f32"
        lhs, rhs = (self.analysis[child] for child in node.children[:2])
        # Warps beyond the rows split the columns, and each group of them needs the whole lhs.
        lhs_words = _words(a) * max(1.0, _WARP_ROWS * self.warps / max(rows, 1))
        bytewise = 0.0 if not lhs.bytes_in_order else 1.0 if size_of(a) > lhs.bytes_in_order else _BYTE_PAIRS
        # Narrow copies need a pointer each, and a computed rhs passes through registers in parts.
        held = _words(c) + lhs_words * (lhs.computed + bool(bytewise) / 2) + _words(b) * rhs.computed / 2
        # An operand that does not change is put in place once, before the loop.
        lhs_share, rhs_share = (operand.trips / self.analysis.trips(node) for operand in (lhs, rhs))
        # Tensor cores read only 16-bit operands across K; the others must be transposed on the way.
        transposes = bits_of(a) != 16
        return {
            unit: products,
            "short_dot": products * bits_of(a) / 16 * (rows < _WARP_GROUP_ROWS),
            "spill": self._spilled(held),
            "lhs_computed": _words(a) * lhs.computed * lhs_share,
            "lhs_repeated": (lhs_words - _words(a)) * lhs.computed * lhs_share,
            "lhs_bytewise": lhs_words * bytewise,
            "rhs_computed": _words(b) * rhs.computed * rhs_share,
            "lhs_across_k": lhs_words
            * lhs_share
            * ((transposes or lhs.computed) and lhs.fastest == rank - 2),
            "rhs_across_k": _words(b) * rhs_share * (transposes and rhs.fastest == rank - 1),
        }

    def _start(self, node: Node) -> Usage:
        accumulator, flag = node.children
        type_ = self.graph.classes[accumulator].type
        if type_ is None:
            return {}
        structures, words = self.graph.terms.structures, _words(type_)
        if not 0 <= node.integer(0) < len(structures):
            return {NO_INSTRUCTION: 1}
        in_registers = structures[node.integer(0)].name == mma.WARP_GROUP_DOT
        usage: Usage = {"accumulator_store": 0 if in_registers else words}
        if self._constant(flag) == 0:
            return usage
        if self._constant(flag) is None:
            spilled = self._spilled(words * _FLAG_GROWTH) * in_registers
            return usage | {"accumulator_flag": words, "spill": spilled}
        carried = [each for each in self.graph.classes[accumulator].nodes if each.head == CARRIED]
        zero = any(self._constant(at) == 0 for at in (accumulator, *(each.children[0] for each in carried)))
        cleared = any(map(self._is_cleared, (accumulator, *(each.children[1] for each in carried))))
        return usage | {"accumulator_zero": words * zero, "accumulator_cleared": words * cleared}

    def _spilled(self, words: float) -> float:
        """How many of the words do not fit in registers."""
        registers = min(self.target.registers, self.target.registers * _WARPS_AT_MOST_REGISTERS / self.warps)
        spare = (registers - _OTHER_REGISTERS) * self.warps * self.target.lanes
        return max(words - spare, 0)

    def _constant(self, e_class: int) -> int | None:
        nodes = self.graph.classes[e_class].nodes
        return next((node.integer(0) for node in nodes if node.head in ("arith.constant", BITS)), None)

    def _is_cleared(self, e_class: int) -> bool:
        return any(
            node.head in (BRANCH, "arith.select") and 0 in map(self._constant, node.children[1:])
            for node in self.graph.classes[e_class].nodes
        )


def _awaits_layouts(op: Op) -> bool:
    """Triton makes a function's conversions anew once it has given such a dot a matrix layout."""
    return (
        op.name in ("tt.dot", "tt.dot_scaled")
        and parse_layout(layout_of(op.result.type)).kind == "ttg.blocked"
    )


def _words(type_: Type) -> float:
    """The size in 32-bit words. A predicate takes none."""
    return 0.0 if element_of(type_) == I1 else size_of(type_) * bits_of(type_) / 32
