"""What one node uses each time that it runs, given how its operands were made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from egg_triton.extract.cost.accumulators import start_usage
from egg_triton.extract.cost.analysis import Analysis, Traits
from egg_triton.extract.cost.arithmetic import (
    computed_elements,
    elementwise_usage,
    instructions_of,
    reduction_usage,
)
from egg_triton.extract.cost.dots import combining, dot_work
from egg_triton.extract.cost.machine import NO_INSTRUCTION, Usage, Work, added, times, words
from egg_triton.extract.cost.memory import carried_work, load_work, transfer_work
from egg_triton.extract.targets.target import Target
from egg_triton.ir.constants import is_supported
from egg_triton.ir.layouts import parse_layout
from egg_triton.ir.nodes import Op
from egg_triton.ir.ops import BUFFER_OPS, TERM_OPS
from egg_triton.ir.terms import ABSENT, BITS, BOTH, BRANCH, CARRIED, FINAL, NUMBER, SITE, START, STORED, Node
from egg_triton.ir.types import Type, element_of, layout_of, shape_of, size_of

CYCLES = "cycles"
"""What an op uses if the user has priced it. Its price is always 1."""
_IMPOSSIBLE = Work({NO_INSTRUCTION: 1})


class NodeWork:
    def __init__(self, analysis: Analysis, target: Target, op_costs: Mapping[str, float]) -> None:
        self.analysis, self.target, self.op_costs = analysis, target, op_costs
        self.graph, self.machine = analysis.graph, analysis.machine
        self.has_final_layouts = not any(map(_awaits_layouts, self.graph.terms.floating))

    def of(self, index: int, node: Node, result: Traits, operands: Sequence[Traits]) -> Work:
        type_, op = self.graph.classes[index].type, self.analysis.op_at(node)
        if not self.target.can_add(node.head) and (index, node) not in self.graph.originals:
            return _IMPOSSIBLE
        if self.analysis.is_identity(index, node):
            return Work()
        if node.head == STORED or (op and op.name == "tt.store" and node.children):
            return self._store(node, operands)
        if type_ and not shape_of(type_) and self.analysis.is_load(node):
            # As the input's own loads of scalars do.
            return Work()
        if type_ and self.analysis.is_load(node):
            how, stages = self.analysis.access(type_, node, operands), 1
            if result.scope.depth and not self.analysis.is_conditional(node):
                stages = result.scope.stages or self.machine.stages
            return load_work(index, type_, how, operands[0], stages, self.machine)
        if type_ and op and op.name in ("tt.load", "tt.descriptor_load") and shape_of(type_):
            buffers = (result.scope.stages or self.machine.stages) if result.scope.depth else 1
            return Work({"shared_store": words(type_)}, shared=words(type_) * buffers)
        if type_ and op and op.operands and op.name in BUFFER_OPS:
            # A buffer costs the same whether a rule built it or the input has it.
            key = BUFFER_OPS[op.name].cost
            return Work({key: words(type_)} if key else {})
        if node.head in (SITE, ABSENT, FINAL, BRANCH, BOTH):
            return Work()
        if node.head == START:
            return Work(start_usage(self.graph, node, self.machine))
        if type_ is None:
            return _IMPOSSIBLE
        if node.head == CARRIED:
            return carried_work(type_, result)
        if node.head in (BITS, NUMBER):
            return Work() if is_supported(element_of(type_)) else _IMPOSSIBLE
        return self._op(node, type_, result, operands) if node.head in TERM_OPS else _IMPOSSIBLE

    def _store(self, node: Node, operands: Sequence[Traits]) -> Work:
        if (type_ := self.graph.classes[node.children[1]].type) is None or not shape_of(type_):
            return _IMPOSSIBLE
        how = self.analysis.access(type_, node, operands, mask_at=2)
        return transfer_work(type_, how, operands[0], self.machine)

    def _op(self, node: Node, type_: Type, result: Traits, operands: Sequence[Traits]) -> Work:
        spec = TERM_OPS[node.head]
        types = [found for child in node.children if (found := self.graph.classes[child].type)]
        if spec.cost == "dot":
            if len(types) < 3:
                return _IMPOSSIBLE
            work = dot_work(str(node.fields[0]), types, operands, result.scope, self.machine)
            reads = frozenset(tile.origin for each in operands[:2] for tile in each.tiles)
            return replace(work, reads=reads, placed=node.children[:2])
        if spec.cost == "dot_scaled":
            return self._scaled_dot(node, type_, types, operands)
        if not spec.elementwise:
            own = self._own_price(node, type_)
            elements = max(map(size_of, (type_, *types)))
            return Work(
                self._shaping(node, type_, types, operands) if own is None else {CYCLES: own * elements}
            )
        usage = elementwise_usage(node, [type_, *types], operands)
        usage = {"resize": 1} if result.is_bytes and "alu" in usage else usage
        if (own := self._own_price(node, type_)) is not None:
            # The target must still have the instruction.
            usage = {key: 1.0 for key in usage if usage[key] and key not in self.target.costs} | {CYCLES: own}
        usage = times(usage, computed_elements([type_, *types], result, self.machine))
        usage["division"] = usage.get("special", 0) > 0 and spec.traps and not result.tiles
        mixing = (combining(each.tiles, result.tiles, type_, self.machine) for each in operands)
        return Work(added(usage, *mixing))

    def _own_price(self, node: Node, type_: Type) -> float | None:
        """What the user says that one element costs."""
        if not self.op_costs:
            return None
        name = TERM_OPS[node.head].name
        if name == "tt.elementwise_inline_asm":
            priced = [self.op_costs.get(each) for each in instructions_of(str(node.fields[0]))]
            if any(each is not None for each in priced):
                usual = self.target.costs.get("ptx", 0.0)
                return sum(usual if each is None else each for each in priced) / max(node.integer(2), 1)
        symbol = str(node.fields[0]) if name == "tt.extern_elementwise" else name
        keys = (f"{symbol}:{element_of(type_)}", symbol, name)
        return next((self.op_costs[key] for key in keys if key in self.op_costs), None)

    def _scaled_dot(self, node: Node, type_: Type, types: Sequence[Type], operands: Sequence[Traits]) -> Work:
        typed = [self.graph.classes[child].type for child in node.children]
        if not types or not shape_of(type_) or not self.target.runs_as_written(node.fields, typed):
            return _IMPOSSIBLE
        depth = size_of(types[0]) * (2 if node.fields[0] == "e2m1" else 1)
        reads = frozenset(tile.origin for at in (0, 1, 3, 4) for tile in operands[at].tiles)
        return Work({"dot_scaled": depth * shape_of(type_)[-1]}, reads=reads)

    def _shaping(self, node: Node, type_: Type, types: Sequence[Type], operands: Sequence[Traits]) -> Usage:
        spec, elements = TERM_OPS[node.head], max(map(size_of, (type_, *types)))
        if spec.name == "tt.reduce" and types:
            return reduction_usage(node.integer(0), types[0], operands[0], self.machine)
        match spec.cost:
            case "":
                return {"rearrange": elements} if node.head == "tt.join" else {}
            case "transpose" | "broadcast":
                return {"rearrange": elements}
            case "convert_layout":
                return dict.fromkeys(("shared_store", "shared_load"), words(type_) * self.has_final_layouts)
            case "shared_store" | "shared_load" as key:
                return {key: words(type_)}
            case key:
                return {key: elements}


def _awaits_layouts(op: Op) -> bool:
    """Triton makes a function's conversions anew once it has given such a dot a matrix layout."""
    return (
        op.name in ("tt.dot", "tt.dot_scaled")
        and parse_layout(layout_of(op.result.type)).kind == "ttg.blocked"
    )
