"""The order of a function's reads and writes, as the relations of `rules/schema/memory.egg`."""

from collections.abc import Iterator

from egg_triton.ir import effects
from egg_triton.ir.liveness import FOR, IF, WHILE
from egg_triton.ir.nodes import Block, Op
from egg_triton.ir.terms import Term, Terms

NO_WRITE = -1


class Accesses:
    def __init__(self, terms: Terms) -> None:
        ops = [op for op in terms.function.walk() if effects.reads(op) or effects.writes(op)]
        self.numbers = {op: number for number, op in enumerate(dict.fromkeys([*terms.structures, *ops]))}
        self.last_write: dict[Op, int] = {}
        """For each read."""
        self.previous_write: dict[Op, int] = {}
        """For each write; and for each loop, the last write that comes before it in the text."""
        self._pointed = [op for op in ops if op.name in effects.THROUGH_POINTERS]
        self._terms, self._last_in = terms, dict[Op, int]()
        """For each loop, the last write that comes in it or before it."""
        blocks, last = list(terms.function.blocks()), NO_WRITE
        for block in blocks:
            end = self._block(block, last, None)
            # What a block writes before it returns, no later block can read.
            last = end if block.ops[-1].successors else last
        order = {block: at for at, block in enumerate(blocks)}
        if any(order[target] <= order[block] for block in blocks for target in block.ops[-1].successors):
            self.last_write = dict.fromkeys(self.last_write, last)

    def _block(self, block: Block, last: int, in_loop: list[Op] | None) -> int:
        for op in block.ops:
            if effects.reads(op):
                self.last_write[op] = last
                if in_loop is not None:
                    in_loop.append(op)
            if effects.writes(op):
                self.previous_write[op], last = last, self.numbers[op]
            is_loop = op.name in (FOR, WHILE)
            if is_loop:
                self.previous_write[op] = last
            reads = [] if is_loop and in_loop is None else in_loop
            for inner in op.blocks():
                last = self._block(inner, last, reads)
            if is_loop:
                self._last_in[op] = last
            if reads and reads is not in_loop:
                self.last_write.update(dict.fromkeys(reads, last))
        return last

    def facts(self) -> Iterator[Term]:
        numbers = self.numbers
        yield from (Term("accesses", (numbers[op], op.operands[0])) for op in self._pointed)
        yield from (Term("last-write", (numbers[op], write)) for op, write in self.last_write.items())
        for op, earlier in self.previous_write.items():
            if effects.writes(op):
                yield Term("previous-write", (numbers[op], earlier))
        plain = {
            op for op in (*self._terms.loads, *self._terms.stores.values()) if not effects.is_uncached(op)
        }
        for block in self._terms.function.blocks():
            yield from self._order(block, None, plain)
        for load, loop in self._terms.loop_of.items():
            if load in plain:
                yield Term("loop-writes", (numbers[load], self._last_in[loop], self.previous_write[loop]))

    def _order(self, block: Block, earlier: Op | None, plain: set[Op]) -> Iterator[Term]:
        """`earlier` is the plain access that the block's first one follows."""
        neighbour = None
        for op in block.ops:
            if op in plain:
                pairs = (("follows", earlier), ("next-to", neighbour))
                yield from (Term(name, (self.numbers[op], self.numbers[x])) for name, x in pairs if x)
                earlier = neighbour = op
                continue
            is_wall = any(effects.writes(x) or x.name in effects.BARRIERS for x in op.walk())
            for inner in op.blocks():
                yield from self._order(inner, None if is_wall and op.name != IF else earlier, plain)
            earlier = None if is_wall else earlier
            neighbour = None if is_wall or any(map(effects.reads, op.walk())) else neighbour
