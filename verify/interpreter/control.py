"""The ops that hold regions, call functions, or report to the outside."""

from collections.abc import Sequence

import numpy as np

from egg_triton.ir.nodes import Op
from egg_triton.ir.syntax import unquote
from egg_triton.verify.interpreter import intervals
from egg_triton.verify.interpreter.machine import BRANCHES, Machine, Meaning
from egg_triton.verify.interpreter.numerics import UnsupportedError, unsigned
from egg_triton.verify.interpreter.values import Datum, FaultError, rearrange, take

CALLS = ("tt.call", "func.call")


def callee_name(call: Op) -> str:
    symbol = (call.get("callee") or "").removeprefix("@")
    return unquote(symbol) if symbol.startswith('"') else symbol


def _for(machine: Machine, op: Op, *operands: Datum) -> Sequence[Datum]:
    limits = [x.certain("a bound of the loop") for x in operands[:3]]
    start, stop, step = (int(x if op.get("unsignedCmp") is None else unsigned(x)) for x in limits)
    if step <= 0:
        raise FaultError(f"the step is {step}, and must be positive")
    trips = max(0, -((start - stop) // step))
    if not all(value in machine.constants for value in op.operands[:3]):
        machine.count_trips(op, trips)
    carried = operands[3:]
    indices = range(start, stop, step)
    for index in machine.director.trips(op, indices) if machine.director else indices:
        machine.spend(1)
        carried = (*machine.run(op.regions[0], [Datum(np.array(index).astype(limits[0].dtype)), *carried]),)
    machine.trace.note(op, trips)
    return carried


def _while(machine: Machine, op: Op, *operands: Datum) -> Sequence[Datum]:
    trips, carried = 0, list(operands)
    while True:
        condition, *passed = machine.run(op.regions[0], carried)
        if not condition.certain("the condition"):
            machine.trace.note(op, trips)
            return passed
        trips += 1
        machine.count_trips(op, trips)
        carried = machine.run(op.regions[1], passed)


def _if(machine: Machine, op: Op, condition: Datum) -> Sequence[Datum]:
    region = op.regions[0 if machine.decide(op, condition) else 1]
    return machine.run(region, []) if region else []


def _call(machine: Machine, op: Op, *arguments: Datum) -> Sequence[Datum]:
    caller, machine.values = machine.values, {}
    results = machine.run(machine.functions[callee_name(op)].regions[0], arguments)
    machine.values = caller
    return results


def _branches(machine: Machine, op: Op) -> bool:
    """Whether an op's region, or a function that it calls, has control flow."""
    pending, seen = [op], {op}
    while pending:
        for inner in (x for block in pending.pop().blocks() for x in block.ops):
            if inner.regions or inner.name in BRANCHES:
                return True
            if inner.name in CALLS and (callee := machine.functions[callee_name(inner)]) not in seen:
                seen.add(callee)
                pending.append(callee)
    return False


def _stacked(parts: Sequence[Datum], shape: tuple[int, ...]) -> Datum:
    return rearrange(lambda *arrays: np.stack(arrays).reshape(shape), *parts)


def _lanewise(machine: Machine, op: Op, arguments: Sequence[Datum]) -> list[Datum]:
    """Run a region written for scalars on every element; all at once unless it branches."""
    shape = arguments[0].data.shape
    if _branches(machine, op):
        lanes = [machine.run(op.regions[0], [take(x, at) for x in arguments]) for at in np.ndindex(shape)]
        return [_stacked(parts, shape) for parts in zip(*lanes, strict=True)]
    results = machine.run(op.regions[0], arguments)
    return [rearrange(lambda x: np.broadcast_to(x, shape), result) for result in results]


def _axis_first(op: Op, operands: Sequence[Datum]) -> list[Datum]:
    # Triton's verifier lets any axis pass.
    if not 0 <= (axis := op.integer("axis")) < operands[0].data.ndim:
        raise FaultError(f"its operand has no axis {axis}")
    return [rearrange(lambda x: np.moveaxis(x, axis, 0), operand) for operand in operands]


def _reduce(machine: Machine, op: Op, *operands: Datum) -> Sequence[Datum]:
    parts = _axis_first(op, operands)
    if allowance := machine.allowances.get(op):
        return [intervals.in_any_order(_combined(machine, op, parts)[0], parts[0], allowance.relative)]
    return _combined(machine, op, parts)


def _combined(machine: Machine, op: Op, parts: list[Datum]) -> list[Datum]:
    """Combine neighbours, level by level."""
    while (size := len(parts[0].data)) > 1:
        pairs = [take(x, slice(first, size - size % 2, 2)) for first in (0, 1) for x in parts]
        combined = _lanewise(machine, op, pairs)
        parts = [
            rearrange(lambda x, odd: np.concatenate([x, odd[2 * len(x) :]]), new, old)
            for new, old in zip(combined, parts, strict=True)
        ]
    return [take(x, 0) for x in parts]


def _scan(machine: Machine, op: Op, *operands: Datum) -> Sequence[Datum]:
    """Combine each element with the one 1, 2, 4, ... places before it, as a warp does."""
    order = slice(None, None, -1 if op.get("reverse") == "true" else 1)
    parts, reach = [take(x, order) for x in _axis_first(op, operands)], 1
    while reach < len(parts[0].data):
        pairs = [take(x, span) for span in (slice(-reach), slice(reach, None)) for x in parts]
        parts = [
            rearrange(lambda x, head: np.concatenate([head[: -len(x)], x]), new, old)
            for new, old in zip(_lanewise(machine, op, pairs), parts, strict=True)
        ]
        reach *= 2
    return [rearrange(lambda x: np.moveaxis(x[order], 0, op.integer("axis")), part) for part in parts]


def _map(machine: Machine, op: Op, *operands: Datum) -> Sequence[Datum]:
    if op.integer("pack") != 1:
        raise UnsupportedError("which elements share a pack depends on the layout, which is not modelled")
    return _lanewise(machine, op, operands)


def _assert(machine: Machine, op: Op, condition: Datum) -> Sequence[Datum]:
    if not condition.certain("the condition").all():
        raise FaultError(f"the condition is false: {op.string('message')}".removesuffix(": "))
    return []


def _print(machine: Machine, op: Op, *operands: Datum) -> Sequence[Datum]:
    if any(x.poison is not None for x in operands):
        raise FaultError("it prints an undefined value (poison, or uninitialised memory)")
    machine.printed += [(op.string("prefix"), x) for x in operands or [Datum(np.zeros(0, np.int8))]]
    return []


MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(CALLS, _call),
    "scf.for": _for,
    "scf.while": _while,
    "scf.if": _if,
    "scf.execute_region": lambda machine, op: machine.run(op.regions[0], []),
    "tt.reduce": _reduce,
    "tt.scan": _scan,
    "tt.map_elementwise": _map,
    "tt.assert": _assert,
    "llvm.intr.assume": _assert,
    "tt.print": _print,
}
