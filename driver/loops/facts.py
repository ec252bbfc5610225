"""What the skeleton says of each loop, as the relations of `rules/schema/loops.egg`."""

from collections.abc import Iterator

from egg_triton.driver.loops.anatomy import DOTS, Loop, loops_of, pure_spec
from egg_triton.ir.liveness import IF
from egg_triton.ir.nodes import Value
from egg_triton.ir.terms import Term, Terms


def loop_facts(terms: Terms) -> Iterator[Term]:
    """A loop that cannot be edited gets no facts."""
    numbers = {op: number for number, op in enumerate(terms.structures)}
    known = set(terms.values)
    yield from (Term("is-parameter", (value,)) for value in terms.function.regions[0][0].arguments)
    for loop in loops_of(terms.function):
        if loop.op in numbers and not loop.obstacle:
            for fact in _facts(loop, numbers[loop.op]):
                if known.issuperset(each for each in fact.arguments if isinstance(each, Value)):
                    yield fact


def _facts(loop: Loop, number: int) -> Iterator[Term]:
    if loop.step:
        yield Term("counts-with", (number, loop.counter, loop.step))
    yield Term("carried-count", (number, len(loop.initial)))
    yield from (Term("carries", (number, index, value)) for index, value in enumerate(loop.initial))
    addresses = list(_address_parts(loop))
    for value in dict.fromkeys([*(operand for op in loop.ops for operand in op.operands), *addresses]):
        yield Term("varies-in" if value in loop.varying else "invariant-in", (number, value))
    for op in loop.ops:
        if op.name == IF:
            yield Term("branches-on", (number, op.operands[0]))
        elif op.name in ("tt.load", "tt.store"):
            masks = op.operands[1:2] if op.name == "tt.load" else op.operands[2:3]
            yield from (Term("masked-by", (number, mask)) for mask in masks)
    yield from (Term("addresses-with", (number, value)) for value in addresses)
    if loop.is_innermost:
        yield Term("innermost-loop", (number,))
    if loop.only_reads:
        yield Term("only-reads", (number,))
    if "tt.num_stages" not in loop.op.attributes and not any(op.name in DOTS for op in loop.ops):
        yield Term("never-prefetched", (number,))


def _address_parts(loop: Loop) -> Iterator[Value]:
    """The backward slice of the pointers that the loop loads through."""
    pending = [op.operands[0] for op in loop.ops if op.name == "tt.load"]
    seen: set[Value] = set()
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        yield value
        if value in loop.initial:
            pending += [loop.initial[value], loop.next[value]]
        elif (op := loop.definitions.get(value)) and pure_spec(op):
            pending += op.operands
