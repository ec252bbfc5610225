"""Warn of a result that Triton would compile into Hopper's race, where no plug-in is there to end it."""

from collections.abc import Iterator

from egg_triton.extract.targets.target import Target
from egg_triton.ir.liveness import FOR, IF
from egg_triton.ir.mma import ACCUMULATOR, WARP_GROUP_DOT
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.types import Tensor

_DOTS = ("tt.dot", WARP_GROUP_DOT)
_VIEWS = ("tt.trans", "tt.reshape", "ttg.convert_layout")
_LOADS = ("tt.load", "tt.descriptor_load")
_WARP_GROUP_ROWS = 64
_WARNING = (
    "on Hopper, Triton alone may compile this result into a race that gives wrong numbers, because a loop "
    "computes a dot's lhs in registers. Compile the original kernel under egg_triton.enable(), which adds "
    "the missing waits, or this result with num_stages=1"
)


def race_notes(module: Module, target: Target | None) -> list[str]:
    """For a module that the rules have changed."""
    if not target or target.hardware.mma != "wgmma":
        return []
    loops = (op for op in module.root.walk() if op.name == FOR)
    return [_WARNING] if any(map(_may_race, loops)) else []


def _may_race(loop: Op) -> bool:
    body = next(loop.blocks())
    definers = {value: op for op in body.ops for value in op.results}
    return any(
        isinstance(lhs := dot.operands[0].type, Tensor)
        and lhs.shape[-2] >= _WARP_GROUP_ROWS
        and _is_computed(dot.operands[0], definers)
        for dot in _left_running(body.ops[-1], definers)
    )


def _left_running(end: Op, definers: dict[Value, Op]) -> Iterator[Op]:
    """Triton does not wait for a dot whose sum reaches the next trip with no arithmetic on the way."""
    pending, seen = list(end.operands), set()
    while pending:
        if (op := definers.get(pending.pop())) is None or op in seen:
            continue
        seen.add(op)
        if op.name in _DOTS:
            yield op
            pending.append(op.operands[ACCUMULATOR])
        elif op.name == IF:
            pending += [value for block in op.blocks() for value in block.ops[-1].operands]
        elif op.name in (*_VIEWS, "ttng.warp_group_dot_wait") or (
            op.name == "arith.select" and not isinstance(op.operands[0].type, Tensor)
        ):
            pending += op.operands


def _is_computed(value: Value, definers: dict[Value, Op]) -> bool:
    """A loaded tile stays in shared memory, unless it is reshaped on the way."""
    while (op := definers.get(value)) and op.name in _VIEWS and op.name != "tt.reshape":
        value = op.operands[0]
    return op is not None and op.name not in _LOADS
