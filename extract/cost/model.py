"""The cost model: an estimate of a program's time, as a weighted sum.

A program uses amounts of things, such as ALU instructions and words of shared memory, and a target gives the
price of each. So the prices can be fitted to timings. What a node uses depends on how the program makes its
operands, so `cost`, which prices a node alone, assumes one way, and `estimate` is exact for a whole choice.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import count

from egg_triton.extract.cost.analysis import Analysis, Traits
from egg_triton.extract.cost.loops import Scope
from egg_triton.extract.cost.machine import NO_INSTRUCTION, Machine, Work, times
from egg_triton.extract.cost.machine import Usage as Usage
from egg_triton.extract.cost.nodes import CYCLES, NodeWork
from egg_triton.extract.cost.program import program_usage, usage_alone
from egg_triton.extract.emit.reach import disturbing, unplaceable
from egg_triton.extract.targets.target import Target
from egg_triton.ir.nodes import Op
from egg_triton.ir.terms import APPROX, Choice, EGraph, Node
from egg_triton.ir.types import size_of

DEFAULT_STAGES = 3
TF32X3_RANGE = (5e-35, 3.4e38)
"""Triton's own f32 dots on tensor cores have this range, so stating just this needs no promise."""

type Basis = Mapping[int, Traits]
"""The traits of each e-class."""


@dataclass(frozen=True)
class Tolerance:
    """The relative error that the user allows, and the magnitudes that the user promises."""

    max_error: float | None = None
    assume_range: tuple[float, float] | None = None

    def admits(self, error: float, low: float, high: float) -> bool:
        unasked = TF32X3_RANGE if self.max_error and (low, high) == TF32X3_RANGE else (0.0, math.inf)
        smallest, largest = self.assume_range or unasked
        return error <= (self.max_error or 0.0) and low <= smallest and largest <= high

    @property
    def is_given(self) -> bool:
        return self.max_error is not None or self.assume_range is not None


@dataclass(frozen=True)
class _Priced:
    work: Work
    scope: Scope
    cost: float


class CostModel:
    def __init__(
        self,
        graph: EGraph,
        target: Target,
        warps: int,
        tolerance: Tolerance,
        free: Set[Op],
        *,
        stages: int = DEFAULT_STAGES,
        frozen: Set[Op] = frozenset(),
        op_costs: Mapping[str, float] | None = None,
        steps: Mapping[str, str] | None = None,
        reference: frozenset[str] = frozenset(),
        is_exact: bool = True,
    ) -> None:
        """`free` are the ops that the target's back end erases, and `op_costs` the rule files' own prices.

        `steps` has the constructor that each rule lowers, and `reference` the rules that do as Triton does.
        `frozen` are the accesses that must keep their addresses and masks.
        """
        self.is_exact = is_exact
        """Whether extraction goes on from the greedy choice to the best one."""
        self.graph, self.target, self.warps, self.tolerance = graph, target, warps, tolerance
        self.reference, self.prices = reference, target.costs | {CYCLES: 1.0}
        self.machine = Machine(target.hardware, warps, stages)
        self.unplaceable = unplaceable(graph)
        self.frozen, self.disturbing = frozen, disturbing(graph, frozen)
        self.analysis = Analysis(graph, self.machine)
        op_costs = {**(op_costs or {}), **target.op_costs}
        self._work = NodeWork(self.analysis, target, op_costs)
        self._known: dict[tuple[int, Node, tuple[Traits, ...]], _Priced] = {}
        self._totals: dict[frozenset[tuple[int, Node]], Usage] = {}
        erased = {value for op in free for value in op.results}
        self.free = {at for at, c in enumerate(graph.classes) if c.values and erased.issuperset(c.values)}
        self._stated: dict[tuple[int, Node], float] = {}
        self._price_steps({rule: step for rule, step in (steps or {}).items() if step in op_costs}, op_costs)
        self._basis = self._first_basis()

    def cost(self, e_class: int, node: Node) -> float:
        """Estimated cycles of one multiprocessor for each program; infinite if the target cannot run it."""
        return self._priced(e_class, node, self._basis).cost

    def usage(self, e_class: int, node: Node) -> Usage:
        priced = self._priced(e_class, node, self._basis)
        return times(priced.work.usage, priced.scope.runs)

    def is_reference(self, index: int, node: Node) -> bool:
        """Whether a rule that does as Triton does has built the node."""
        return not self.reference.isdisjoint(self.graph.built_by.get((index, node), ()))

    def costs_beside(self, choice: Choice) -> Callable[[int, Node], float]:
        """As `cost`, where every operand is made as the choice makes it."""
        basis = self._basis | self._traits_of(choice)
        return lambda e_class, node: self._priced(e_class, node, basis).cost

    def cost_on(self, e_class: int, basis: Basis) -> float:
        """Of one of the input's values as it is written, where its operands have these traits."""
        return self._priced(e_class, self.analysis.nodes[e_class], basis).cost

    def can_run(self, e_class: int) -> bool:
        """Of one of the input's values, as it is written."""
        return self.cost_on(e_class, self.analysis.written) < math.inf

    def usage_of(self, choice: Choice) -> Usage:
        """What a whole program uses, leaving out what the target cannot run."""
        if (usage := self._totals.get(key := frozenset(choice.items()))) is None:
            basis = self._traits_of(choice)
            usage = self._totals[key] = self._total(self._priced(*item, basis) for item in choice.items())
        return dict(usage)

    def usage_of_nodes(self, nodes: Iterable[tuple[int, Node]]) -> Usage:
        """The same for the input, which may compute one e-class in several ways."""
        return self._total(self._priced(index, node, self._basis) for index, node in nodes)

    def estimate(self, choice: Choice) -> float:
        return self.price(self.usage_of(choice))

    def price(self, usage: Usage) -> float:
        return sum(self.prices.get(key, math.inf) * amount for key, amount in usage.items() if amount)

    def _total(self, nodes: Iterable[_Priced]) -> Usage:
        works: dict[Scope, list[Work]] = defaultdict(list)
        for priced in nodes:
            if priced.cost < math.inf:
                works[priced.scope].append(priced.work)
        return program_usage(works, self.machine)

    def _priced(self, index: int, node: Node, basis: Basis) -> _Priced:
        operands = self.analysis.operands(node, basis)
        if (found := self._known.get(key := (index, node, operands))) is None:
            traits = self.analysis.traits(index, node, operands)
            work = self._work.of(index, node, traits, operands)
            if node.head == APPROX and not self.tolerance.admits(*node.bounds):
                work = Work({NO_INSTRUCTION: 1})
            elif index in self.free and (index, node) in self.graph.originals:
                work = Work()
            elif (index, node) in self._stated and self.price(work.usage) < math.inf:
                work = Work({CYCLES: self._stated[index, node]}, work.registers, work.shared, work.held)
            cost = self.price(usage_alone(work))
            found = _Priced(work, traits.scope, cost * traits.scope.runs if cost < math.inf else cost)
            self._known[key] = found
        return found

    def _traits_of(self, choice: Choice) -> dict[int, Traits]:
        found: dict[int, Traits] = {}
        for start in choice:
            pending = [start]
            while pending:
                node = choice[index := pending[-1]]
                if index in found:
                    pending.pop()
                elif missing := [child for child in node.earlier if child not in found]:
                    pending += missing
                else:
                    found[index] = self.analysis.traits(index, node, self.analysis.operands(node, found))
        return found

    def _first_basis(self) -> dict[int, Traits]:
        """The input's values as it computes them, and each new one in the way that adds least."""
        basis, adds = dict(self.analysis.written), dict[int, float]()
        waiting: dict[int, list[tuple[int, Node]]] = defaultdict(list)
        heap: list[tuple[float, int, int, Node]] = []
        serial = count()

        def offer(index: int, node: Node) -> None:
            if missing := [child for child in node.earlier if child not in basis]:
                waiting[missing[0]].append((index, node))
            elif index not in basis and (cost := self._priced(index, node, basis).cost) < math.inf:
                cost += 1 + sum(adds.get(child, 0.0) for child in set(node.earlier))
                heapq.heappush(heap, (cost, next(serial), index, node))

        for index, e_class in enumerate(self.graph.classes):
            for node in () if index in basis else e_class.nodes:
                offer(index, node)
        while heap:
            cost, _, index, node = heapq.heappop(heap)
            if index not in basis:
                basis[index] = self.analysis.traits(index, node, self.analysis.operands(node, basis))
                adds[index] = cost
                for user in waiting.pop(index, ()):
                    offer(*user)
        return basis

    def _price_steps(self, steps: Mapping[str, str], op_costs: Mapping[str, float]) -> None:
        """A constructor's price is that of its whole lowering, so the last op bears all of it."""
        classes = self.graph.classes
        for (index, node), rules in self.graph.built_by.items() if steps else ():
            name = next((steps[rule] for rule in rules if rule in steps), None)
            step = next((each for each in classes[index].nodes if name and each.head.startswith(name)), None)
            if not name or not step or not (type_ := classes[index].type):
                continue
            pending, seen = list(node.children), {index, *step.children}
            while pending:
                if (inner := pending.pop()) not in seen and not classes[inner].values:
                    seen.add(inner)
                    self._stated |= {(inner, each): 0.0 for each in classes[inner].nodes} | self._stated
                    pending += [child for each in classes[inner].nodes for child in each.children]
            self._stated[index, node] = op_costs[name] * max(size_of(type_), self.machine.threads)
