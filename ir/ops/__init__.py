"""The pure ops, a file for each family. Every other op keeps its place.

An op has one entry: its term, type rule, traits, layout rule and cost class, and for arithmetic and views
its meaning. The rules, the interpreter and the prover all read them here.
"""

from egg_triton.ir.ops import dots, floats, integers, tensors
from egg_triton.ir.ops.dots import FORMATS as FORMATS
from egg_triton.ir.ops.entry import TRAITS as TRAITS
from egg_triton.ir.ops.entry import Field as Field
from egg_triton.ir.ops.entry import Kind as Kind
from egg_triton.ir.ops.entry import Laid as Laid
from egg_triton.ir.ops.entry import PureOp as PureOp

PURE_OPS = {op.term: op for each in (integers, floats, tensors, dots) for op in each.OPS}

BUFFER_OPS = {op.term: op for op in tensors.BUFFER_OPS}
"""Rules may build these on a buffer that nothing writes to. In the input they keep their place."""

TERM_OPS = PURE_OPS | BUFFER_OPS


def ops_with(*traits: str) -> tuple[str, ...]:
    """The terms that have all of these."""
    return tuple(term for term, op in PURE_OPS.items() if op.traits.issuperset(traits))


VIEWS, SPREADING, REARRANGING = ops_with("view"), ops_with("spreading"), ops_with("rearranging")
