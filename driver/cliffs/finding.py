"""Which ops of a function Triton will make slow, by the costs alone. No rule runs, so it is quick."""

from collections.abc import Iterator
from dataclasses import dataclass

from egg_triton.driver.loops.anatomy import DOTS, has_layouts, integer_of
from egg_triton.driver.loops.screening import as_graph
from egg_triton.extract.cost.analysis import Access as Manner
from egg_triton.extract.cost.analysis import Analysis, widest
from egg_triton.extract.cost.model import Basis, CostModel, Tolerance
from egg_triton.extract.targets.target import Target
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import SPREADING
from egg_triton.ir.terms import Term, Terms
from egg_triton.ir.types import Pointer, Tensor, shape_of, size_of
from egg_triton.rules.language.rulesets import NARROW_ACCESS, PADDING, SLOW_DIVISION

DIVISIONS = ("arith.divsi", "arith.remsi", "arith.divui", "arith.remui")
_LONGEST_RUN = 8
_WORTH_A_LOOK = 0.05
"""The share of a kernel's estimated time that its slow ops must take together."""


@dataclass(frozen=True)
class Access:
    """A load or a store through a tensor of pointers."""

    op: Op
    e_class: int
    pointers: Value
    mask: Value
    moved: Tensor

    @property
    def operands(self) -> tuple[Value, ...]:
        """The first is what its wishes are made for."""
        return self.pointers, self.mask

    def manner(self, analysis: Analysis, basis: Basis) -> Manner:
        node = analysis.nodes[self.e_class]
        return analysis.access(
            self.moved, node, analysis.operands(node, basis), 1 + (self.op.name == "tt.store")
        )

    def width(self, model: CostModel, basis: Basis) -> int:
        """How many elements one instruction moves."""
        return self.manner(model.analysis, basis).vector


@dataclass(frozen=True)
class Division:
    op: Op
    e_class: int

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.op.result,)

    def width(self, model: CostModel, basis: Basis) -> int:
        """How many elements one division serves."""
        run = max(max(each.constancy, each.contiguity) for each in basis[self.e_class].axes)
        return min(run, _LONGEST_RUN, max(size_of(self.op.result.type) // model.machine.threads, 1))


@dataclass(frozen=True)
class Slow:
    model: CostModel
    """Of the function as it is written."""
    cost: float
    accesses: list[Access]
    divisions: list[Division]
    facts: list[Term]
    """For the rules."""


def slow_ops(terms: Terms, target: Target, warps: int, stages: int) -> Slow | None:
    """Only of a kernel's TTIR. Triton knows more than we do about a called function's arguments."""
    function = terms.function
    is_called = function.string("sym_visibility") == "private"
    if is_called or has_layouts(function) or not target.hardware.name or target.hardware.ctas > 1:
        return None
    model = CostModel(graph := as_graph(terms), target, warps, Tolerance(), set(), stages=stages)
    written = model.analysis.written
    narrow = {each: rows for each in accesses_of(model.analysis) if (rows := list(_if_narrow(each, model)))}
    divisions = [
        Division(op, graph.class_of[op.result]) for op in function.walk() if _is_slow_division(op, model)
    ]
    facts = [Term(PADDING, (mask,)) for mask in _paddings(model)]
    if not (narrow or divisions or facts):
        return None
    cost = sum(model.cost_on(index, written) for index in model.analysis.nodes if model.can_run(index))
    slow = [*(each.e_class for each in narrow), *(each.e_class for each in divisions)]
    if sum(model.cost_on(index, written) for index in slow) < _WORTH_A_LOOK * cost:
        narrow, divisions = {}, []
    facts += [row for rows in narrow.values() for row in rows]
    facts += [Term(SLOW_DIVISION, each.operands) for each in divisions]
    return Slow(model, cost, list(narrow), divisions, facts) if facts else None


def accesses_of(analysis: Analysis) -> Iterator[Access]:
    terms = analysis.graph.terms
    for value, (pointers, *rest) in terms.operands.items():
        op, type_ = terms.stores.get(value) or analysis.definer[value], pointers.type
        if isinstance(type_, Tensor) and isinstance(type_.element, Pointer):
            moved = Tensor(type_.shape, type_.element.pointee)
            yield Access(op, analysis.graph.class_of[value], pointers, rest[op.name == "tt.store"], moved)


def _if_narrow(access: Access, model: CostModel) -> Iterator[Term]:
    """Along the axis on which its addresses are neighbours, or else along any on which they differ."""
    most, shape = widest(access.moved, model.machine.threads), access.moved.shape
    along = model.analysis.written[model.graph.class_of[access.pointers]].axes
    if len(along) != len(shape) or (width := access.width(model, model.analysis.written)) == most:
        return
    axes = [axis for axis, each in enumerate(along) if each.contiguity == shape[axis] > 1]
    for axis in axes or (axis for axis, each in enumerate(along) if each.constancy == 1):
        if width < min(most, shape[axis]):
            yield Term(NARROW_ACCESS, (access.pointers, access.mask, axis, min(most, shape[axis])))


def _is_slow_division(op: Op, model: CostModel) -> bool:
    """By one number that is no constant."""
    if op.name not in DIVISIONS or op not in model.graph.terms.floating or not shape_of(op.result.type):
        return False
    divisor = model.analysis.definer.get(op.operands[1])
    return bool(divisor and divisor.name == "tt.splat") and _constant(op.operands[1], model) is None


def _paddings(model: CostModel) -> Iterator[Value]:
    """The comparisons with a constant that lies between half and three quarters of a tile's size."""
    ops = list(model.graph.terms.function.walk())
    for op in ops if any(op.name in DOTS for op in ops) else ():
        if op.name == "arith.cmpi" and (size := max(shape_of(op.result.type), default=0)):
            bounds = (_constant(each, model) or 0 for each in op.operands)
            if any(size // 2 <= bound <= size * 3 // 4 for bound in bounds) and _is_lane(op, model):
                yield op.result


def _is_lane(comparison: Op, model: CostModel) -> bool:
    for value in comparison.operands:
        while (op := model.analysis.definer.get(value)) and op.name in (*SPREADING, "arith.extsi"):
            value = op.operands[0]
        if op and op.name == "tt.make_range":
            return True
    return False


def _constant(value: Value, model: CostModel) -> int | None:
    return integer_of(value, model.analysis.definer)
