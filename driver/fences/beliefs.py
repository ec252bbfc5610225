"""Keep Triton from acting on a doubtful belief about an index where stock did not.

It believes each hint wherever the hinted value goes, though the hint may be overstated, or be written inside
a branch. It also takes `k % 16` for consecutive and `k / 16` for repeating, which they are not where k is
negative. A ragged mask or a small tile can make such a belief harmless, and a rule can take either away.

A belief widens accesses. It also lets a thread compute only one of the elements that it takes for equal.
"""

import math
from collections.abc import Callable, Iterable

from egg_triton.driver.facts import derived
from egg_triton.driver.loops.anatomy import definitions_in, integer_of
from egg_triton.driver.loops.screening import unsaturated
from egg_triton.extract.cost.analysis import Analysis, access
from egg_triton.extract.cost.axes import Axes
from egg_triton.extract.cost.machine import Machine
from egg_triton.frontends.encoding import encode
from egg_triton.frontends.promises import HINTS
from egg_triton.ir.liveness import FOR, IF, slots
from egg_triton.ir.nodes import Op, Value, clone
from egg_triton.ir.types import Pointer, Tensor, element_of, shape_of

_SIGNED = ("arith.divsi", "arith.remsi")
_BY_AMOUNTS = ("arith.remsi", "arith.remui", "arith.shrsi", "arith.shrui")
_BREAKS_RUNS: dict[str, Callable[[int, int, int], bool]] = {
    **dict.fromkeys(("arith.remsi", "arith.remui"), lambda lhs, rhs, size: 1 < lhs < size),
    **dict.fromkeys(("arith.addi", "tt.addptr"), lambda lhs, rhs, size: lhs > 1 and rhs > 1),
    "arith.subi": lambda lhs, rhs, size: rhs > 1 and lhs == 1,
}
"""From the lengths of the operands' runs along an axis, and the size of that axis."""
_START_REPEATS = ("arith.cmpi", "arith.divsi", "arith.divui")
_MASK_AT = {"tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2}


def drop_doubtful_beliefs(function: Op, given: Op, machine: Machine) -> None:
    """A belief stays only if it makes no access wider than it was in `given`, before the rules."""
    if not (doubtful := _doubtful(function, given, machine)):
        return
    twins = dict(zip(function.walk(), (sober := clone(function)).walk(), strict=True))
    for op, is_misread in doubtful.items():
        _disbelieve(twins[op], is_misread)
    known = _axes(sober, machine)
    sure, before = _widths_by(known, sober, machine), dict[Op, float]()
    for op, width in _widths(given, machine).items():
        before[op.origin] = min(width, before.get(op.origin, math.inf))
    believing = {op: width for op, width in _widths(function, machine).items() if width > sure[twins[op]]}
    needed = _behind(believing, function)
    overreaching = _behind(
        (op for op, width in believing.items() if width > before.get(op.origin, 1)), function
    )
    for op, is_misread in doubtful.items():
        if op in overreaching or (op not in needed and HINTS.isdisjoint(op.attributes)):
            _disbelieve(op, is_misread)
    if starts := [op for op in function.walk() if op.name in _START_REPEATS and shape_of(op.result.type)]:
        believed = _axes(function, machine)
        for op in starts:
            pairs = zip(believed(op.result), known(twins[op].result), strict=False)
            if any(more.constancy > less.constancy for more, less in pairs):
                _compute_each_element(op, function, {*needed, *believing}, machine)


def _compute_each_element(op: Op, function: Op, needed: set[Op], machine: Machine) -> None:
    """Which elements share a thread depends on layouts, so only a user that widens an access keeps `op`."""
    block = next(block for each in function.walk() for block in each.blocks() if op in block.ops)
    block.ops.insert(block.ops.index(op), plain := clone(op))
    plain.attributes["tt.constancy"] = _ones(op)
    users = [each for each in function.walk() if op.result in each.operands]
    widths = None if needed.isdisjoint(users) else _widths(function, machine)
    for user in users:
        before, user.operands = user.operands, [plain.result if x is op.result else x for x in user.operands]
        if user in needed and _widths(function, machine) != widths:
            user.operands = before
    block.ops = [x for x in block.ops if x not in (op, plain) or any(x.result in y.operands for y in users)]


def drop_false_divisors(function: Op, machine: Machine) -> None:
    """Where an op breaks up runs, Triton takes the divisor of a run's first element for that of them all."""
    along = _axes(function, machine)

    def runs(value: Value) -> list[int]:
        return [axis.contiguity for axis in along(value)]

    for op in _behind((op for op in function.walk() if op.name in _MASK_AT), function):
        if breaks := _BREAKS_RUNS.get(op.name):
            axes = zip(*map(runs, op.operands), shape_of(op.result.type), strict=False)
            if any(breaks(*axis) for axis in axes):
                _disbelieve(op, is_misread=True)


def _doubtful(function: Op, given: Op, machine: Machine) -> dict[Op, bool]:
    """Each with whether Triton may misread the op itself, even with no hint on it.

    A hint that the input does not have is ours, and stands behind a test of what it says.
    """
    own = {op.origin for op in given.walk()}
    hinted = [op for op in function.walk() if not HINTS.isdisjoint(op.attributes) and op.origin in own]
    signed = [op for op in function.walk() if op.name in _SIGNED and shape_of(op.result.type)]
    counting = _counting(function, hinted) if signed else set()
    signed = [op for op in signed if op.operands[0] in counting]
    rows = derived(encode(function), machine.chip, "integers", "lowest") if signed else []
    not_negative = {value for values, lowest in rows if lowest >= 0 for value in values}
    misread = [*(op for op in signed if op.operands[0] not in not_negative), *_uneven(function)]
    return dict.fromkeys(hinted, False) | dict.fromkeys(misread, True)


def _uneven(function: Op) -> list[Op]:
    """Triton overstates what divides a remainder or a shift by unlike amounts (its issue 11544)."""
    definitions = definitions_in(function)
    behind = _behind((op for op in function.walk() if op.name in _MASK_AT), function)
    return [
        op
        for op in function.walk()
        if op in behind and op.name in _BY_AMOUNTS and shape_of(op.result.type)
        if integer_of(op.operands[1], definitions) is None
        if "shr" in op.name or getattr(definitions.get(op.operands[1]), "name", "") != "tt.splat"
    ]


def _counting(function: Op, hinted: list[Op]) -> set[Value]:
    """The values in which Triton may see consecutive numbers. Any argument of a region may be one."""
    found = {value for op in list(function.walk())[1:] for block in op.blocks() for value in block.arguments}
    for op in function.walk():
        if op.name in ("tt.make_range", FOR, IF) or op in hinted or not found.isdisjoint(op.operands):
            found.update(op.results if op.name != "tt.load" or op in hinted else ())
    return found


def _disbelieve(op: Op, is_misread: bool) -> None:
    """A hint overrides what Triton works out for itself."""
    op.attributes = {key: text for key, text in op.attributes.items() if key not in HINTS}
    if is_misread:
        op.attributes |= dict.fromkeys(sorted(HINTS), _ones(op))


def _ones(op: Op) -> str:
    """The value of a hint that claims nothing along any axis."""
    return f"dense<1> : tensor<{len(shape_of(op.result.type))}xi32>"


def _axes(function: Op, machine: Machine) -> Callable[[Value], Axes]:
    """What Triton believes of a value along each of its axes."""
    analysis = Analysis(graph := unsaturated(function), machine)
    return lambda value: analysis.written.get(graph.class_of.get(value, -1), analysis.nothing).axes


def _widths(function: Op, machine: Machine) -> dict[Op, int]:
    """How many elements one instruction of each access moves, as the cost model estimates it."""
    return _widths_by(_axes(function, machine), function, machine)


def _widths_by(along: Callable[[Value], Axes], function: Op, machine: Machine) -> dict[Op, int]:
    found = {}
    for op in function.walk():
        pointers = op.operands[0].type if op.name in _MASK_AT else None
        if isinstance(pointers, Tensor) and isinstance(pointers.element, Pointer):
            parts = [op.operands[0], *op.operands[_MASK_AT[op.name] :][:1]]
            axes = [*map(along, parts)]
            moved = Tensor(pointers.shape, pointers.element.pointee)
            found[op] = access(moved, axes[0], axes[1] if axes[1:] else None, machine.threads).vector
    return found


def _behind(accesses: Iterable[Op], function: Op) -> set[Op]:
    """The ops that compute the addresses and masks of some accesses."""
    definitions = definitions_in(function)
    sources: dict[Value, Iterable[Value]] = {value: op.operands for value, op in definitions.items()}
    for op in (op for op in function.walk() if op.name in (FOR, IF)):
        sources |= {value: slot.needs for slot in slots(op) for value in slot.defines}
        if op.name == FOR:
            sources[op.regions[0][0].arguments[0]] = op.operands[0:3:2]
    pending = [v for op in accesses for v in (op.operands[0], *op.operands[_MASK_AT[op.name] :][:1])]
    seen: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in seen and not getattr(element_of(value.type), "is_float", False):
            seen.add(value)
            pending += sources.get(value, ())
    return {definitions[value] for value in seen if value in definitions}
