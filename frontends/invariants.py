"""Which values a loop reads from before it."""

from collections.abc import Iterator

from egg_triton.ir.liveness import FOR
from egg_triton.ir.terms import Term, Terms


def invariants(terms: Terms) -> Iterator[Term]:
    for number, loop in enumerate(terms.structures):
        if loop.name == FOR:
            ops = list(loop.walk())
            inside = {value for op in ops for value in op.results}
            inside.update(value for op in ops for block in op.blocks() for value in block.arguments)
            read = dict.fromkeys(value for op in ops[1:] for value in op.operands if value not in inside)
            yield from (Term("comes-before", (value, number)) for value in read)
