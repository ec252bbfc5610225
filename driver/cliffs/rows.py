"""Whether a loop walks one row element by element, so that the row may be cut into other tiles."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from egg_triton.driver.facts import derived
from egg_triton.driver.loops.anatomy import CannotEditError, Loop, is_plain_load, pure_spec
from egg_triton.driver.loops.building import Builder, Preheader
from egg_triton.driver.loops.linear import Linear, Linearizer
from egg_triton.extract.targets.chips import Chip
from egg_triton.frontends.encoding import encode
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import SPREADING
from egg_triton.ir.translation import read_op
from egg_triton.ir.types import shape_of, size_of

IDENTITIES = {
    "arith.addf": 0.0, "arith.maxnumf": -math.inf, "arith.maximumf": -math.inf, "arith.minnumf": math.inf,
    "arith.minimumf": math.inf,
}  # fmt: skip
_SIGNS = {"arith.addi": 1, "tt.addptr": 1, "arith.subi": -1}


@dataclass(frozen=True)
class Slope:
    """How a value follows the counter s and the lane j."""

    excess: int = 0
    """It is a function of s + j, plus this many times s."""
    per_lane: int | None = 0
    """None unless it is linear in the lane."""


class Row:
    """Raises `CannotEditError` unless each trip treats an index below the loop's bound as any other would.

    It either stores what it computes, or only combines that into values that it carries.
    """

    def __init__(self, loop: Loop, chip: Chip) -> None:
        self.loop, self._chip, self.slope = loop, chip, cache(self._slope)
        self._users: dict[Value, list[Op]] = defaultdict(list)
        for op in loop.ancestors[0].walk():
            for operand in op.operands:
                self._users[operand].append(op)
        self.bounds = list(self._bounds())
        """The comparisons `s + j < upper`."""
        self.stores = [op for op in loop.body.ops if op.name == "tt.store"]
        self.accesses = [
            op
            for op in loop.body.ops
            if op in self.stores or (is_plain_load(op) and shape_of(op.result.type))
        ]
        if loop.obstacle or loop.op.attributes or bool(self.stores) == bool(loop.initial):
            raise CannotEditError("the loop both stores and carries, or has hints of its own")
        self.combiners = {carried: self._combiner(carried) for carried in loop.initial}
        for op in loop.body.ops[:-1]:
            if not (pure_spec(op) or is_plain_load(op) or op in self.stores):
                raise CannotEditError(f"the loop has a {op.name}")
        for op in self.accesses:
            mask = op.operands[1 + (op in self.stores) :][:1]
            if any(self.slope(each).excess for each in op.operands) or not any(map(self._is_bounded, mask)):
                raise CannotEditError("an access depends on more than its index, or passes the loop's bound")

    def _bounds(self) -> Iterator[Op]:
        loop, build = self.loop, Builder(dict(self.loop.definitions), "")
        linear = Linearizer(Preheader(loop, build))

        def starts_at(form: Linear | None, first: Value, per_trip: int) -> bool:
            if not form or (form.per_trip, sum(form.per_index)) != (per_trip, bool(per_trip)):
                return False
            return form.base is first or None is not build.known(first) == build.known(form.base)

        for op in loop.body.ops:
            if op.name == "arith.cmpi" and (term := read_op(op)) and term[2] == ["slt"]:
                index, bound = map(linear.form, op.operands)
                is_index = starts_at(index, loop.lower, loop.step) and op.operands[0] in loop.varying
                if is_index and starts_at(bound, loop.upper, 0) and size_of(op.result.type) == loop.step:
                    yield op

    def _is_bounded(self, mask: Value) -> bool:
        op = self.loop.definitions.get(mask)
        return op in self.bounds or bool(
            op and op.name == "arith.andi" and any(map(self._is_bounded, op.operands))
        )

    def _slope(self, value: Value) -> Slope:
        loop, op = self.loop, self.loop.definitions.get(value)
        if value is loop.counter:
            return Slope(1)
        if value not in loop.inside and size_of(value.type) == 1:
            return Slope()
        is_row = size_of(value.type) == 1 or size_of(value.type) == loop.step in shape_of(value.type)
        spec = pure_spec(op) if op and not op.attributes else None
        if op and spec and op.name == "tt.make_range" and is_row:
            return Slope(-1, 1) if size_of(value.type) > 1 else Slope()
        is_alike = spec and (spec.elementwise or (op and op.name in (*SPREADING, "arith.constant")))
        if not op or not is_row or not (is_alike or (op in loop.ops and is_plain_load(op))):
            raise CannotEditError("a value is no function of the index alone")
        slopes = list(map(self.slope, op.operands))
        if op.name in (*SPREADING, "arith.extsi"):
            return slopes[0]
        if sign := _SIGNS.get(op.name):
            x, y = slopes
            per_lane = None if x.per_lane is None or y.per_lane is None else x.per_lane + sign * y.per_lane
            return Slope(x.excess + sign * y.excess, per_lane)
        if any(each.excess for each in slopes) or op.get("packed_element") not in (None, "1 : i32"):
            raise CannotEditError("a value depends on the trip or on the lane")
        return Slope(0, 0 if all(each.per_lane == 0 for each in slopes) else None)

    def _combiner(self, carried: Value) -> str:
        """The op by which each trip adds a term. Indices past the bound must add nothing."""
        loop, definitions = self.loop, self.loop.definitions
        last = update = definitions.get(loop.next[carried])
        is_guarded = bool(last and last.name == "arith.select" and last.operands[2] is carried)
        if (
            last
            and is_guarded
            and self._is_bounded(last.operands[0])
            and not self.slope(last.operands[0]).excess
        ):
            update = definitions.get(last.operands[1])
        if not last or not update or update.name not in IDENTITIES or update.operands.count(carried) != 1:
            raise CannotEditError("a carried value is no sum, maximum or minimum")
        term = update.operands[1 - update.operands.index(carried)]
        is_private = set(self._users[carried]) <= {last, update} and len(self._users[update.result]) == 1
        if size_of(carried.type) == 1:
            term = self._reduced(definitions.get(term), update.name)
        else:
            result = loop.op.results[list(loop.initial).index(carried)]
            for user in self._users[result]:
                is_flattened = user.name == "tt.reshape"
                for each in self._users[user.result] if is_flattened else [user]:
                    self._reduced(each, update.name)
        is_idle = update is not last or (term, IDENTITIES[update.name]) in self._idle
        if not (is_private and is_idle and len(self._users[last.result]) == 1) or self.slope(term).excess:
            raise CannotEditError("indices past the bound may add to a carried value, or others read it")
        return update.name

    def _reduced(self, op: Op | None, combiner: str) -> Value:
        """The operand of a reduction to one element by that op."""
        term = read_op(op) if op and op.name == "tt.reduce" else None
        if not op or not term or term[2][1:] != [combiner] or size_of(op.result.type) > 1:
            raise CannotEditError("the lanes of a carried value are not simply combined")
        return op.operands[0]

    @cached_property
    def _idle(self) -> set[tuple[Value, float]]:
        """What values are past the bound."""
        rows = derived(encode(self.loop.ancestors[0]), self._chip, "masked-values", "if-off")
        bounds = {op.result for op in self.bounds}
        return {
            (value, number)
            for values, masks, number, _ in rows
            if bounds.intersection(masks)
            for value in values
        }
