"""A kernel while a recipe edits it: its parameters, its program ids, and what is known of its grid."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from egg_triton.driver.facts import derived
from egg_triton.driver.loops.anatomy import CannotEditError, definitions_in, is_plain_load, pure_spec
from egg_triton.driver.loops.building import I32, Builder, substitute
from egg_triton.driver.loops.dead_regions import reached_from
from egg_triton.extract.emit.pruning import prune
from egg_triton.extract.targets.chips import Chip
from egg_triton.frontends.encoding import encode
from egg_triton.frontends.flow import LOADS, STORES, Flow
from egg_triton.frontends.signatures import is_address
from egg_triton.ir import effects
from egg_triton.ir.liveness import FOR, IF, WHILE
from egg_triton.ir.nodes import Block, Module, Op, Value, clone
from egg_triton.ir.syntax import split_list
from egg_triton.ir.types import Type

PROGRAM_ID, NUM_PROGRAMS = "tt.get_program_id", "tt.get_num_programs"
_NOT_REPEATABLE = (*effects.BARRIERS, "tt.print", "tt.assert", "tt.call")
_SPECIAL_REGISTER = re.compile(r"%[a-z]|sreg|workgroup|workitem")


@dataclass
class Kernel:
    function: Op
    chip: Chip
    grid: list[int | None]
    """The sizes that are known."""

    @property
    def entry(self) -> Block:
        return self.function.regions[0][0]

    def builder(self) -> Builder:
        return Builder(definitions_in(self.function), self.function.location)

    def flow(self) -> Flow:
        return Flow(Module(self.function))

    def ids(self, axis: int) -> set[Value]:
        return {
            op.result for op in self.function.walk() if op.name == PROGRAM_ID and op.integer("axis") == axis
        }

    def size(self, build: Builder, axis: int) -> Value:
        known = self.grid[axis]
        return build.pure(NUM_PROGRAMS, I32, fields=[axis]) if known is None else build.constant(known, I32)

    def shared_out(self, build: Builder, parts: Value | int) -> tuple[Value, Value, Value]:
        """With so many programs along x for each old one: which of them this is, the old id and number."""
        own, size = build.pure(PROGRAM_ID, I32, fields=[0]), self.size(build, 0)
        part, program = (build.arith(name, own, parts) for name in ("remui", "divui"))
        return part, program, size if self.grid[0] else build.arith("divui", size, parts)

    def parameter(self, name: str, type_: Type, attributes: str = "{}") -> Value:
        """A further one, after the others."""
        properties, given = self.function.properties, self.entry.arguments
        texts = split_list(properties.get("arg_attrs", "[]")[1:-1]) or ["{}"] * len(given)
        given.append(Value(type_, location=f'loc("{name}")'))
        properties["arg_attrs"] = f"[{', '.join([*texts, attributes])}]"
        properties["function_type"] = f"({', '.join(str(each.type) for each in given)}) -> ()"
        return given[-1]

    def renumber(self, axis: int, build: Builder, program: Value, programs: Value) -> None:
        """Put `build`'s ops first, and give the rest these values for their id and their number."""
        # The rules know that an id is not negative, and must know it of this one.
        own = build.nested()
        values = {
            PROGRAM_ID: own.pure("arith.maxsi", I32, program, own.constant(0, I32)),
            NUM_PROGRAMS: programs,
        }
        asking = (op for op in self.function.walk() if op.name in values and op.integer("axis") == axis)
        substitute(self.function, {op.result: values[op.name] for op in asking})
        self.entry.ops[:0] = [*build.ops, *own.ops]

    def branch(self, block: Block, ops: list[Op], condition: Value, *ways: list[Op]) -> None:
        """Give a block of the function these ops, and then a jump to one of two new blocks."""
        region, blocks = self.function.regions[0], [Block([], each) for each in ways]
        segments = {"operandSegmentSizes": "array<i32: 1, 0, 0>"}
        block.ops = [
            *ops,
            Op("cf.cond_br", [condition], [], segments, successors=blocks, location=ops[-1].location),
        ]
        region[region.index(block) + 1 : 0] = blocks

    def derived(self, library: str, table: str) -> list[tuple[Any, ...]]:
        """The rows of a table of a library. Hints would hide ops from it, so it sees none."""
        bare, own = clone(self.function), dict[Value, Value]()
        for op, twin in zip(self.function.walk(), bare.walk(), strict=True):
            own.update(zip(twin.defined(), op.defined(), strict=True))
            twin.attributes.clear()
        return [
            tuple([own[x] for x in cell if x in own] if isinstance(cell, list) else cell for cell in row)
            for row in derived(encode(bare), self.chip, library, table)
        ]

    def remove_unused(self) -> None:
        ops = list(self.function.walk())
        floating = {
            op for op in ops if pure_spec(op) or is_plain_load(op) or op.name in ("tt.reduce", "tt.scan")
        }
        floating -= {op for each in floating for body in each.blocks() for op in body.ops}
        prune(self.function, floating, {op for op in ops if op.name in (FOR, IF)}, ())

    def tensors_behind(self, accesses: list[Op]) -> set[Value]:
        """The parameters that they go through."""
        flow = self.flow()
        found = flow.slice([op.operands[0] for op in accesses], is_address)
        if not flow.made.isdisjoint(found):
            raise CannotEditError("it uses a pointer that comes from no parameter")
        return found.intersection(self.entry.arguments)

    def require_repeatable(self) -> None:
        """Any part of it may run again, or in another program, if its launch has no aliased arguments."""
        ops = list(self.function.walk())
        for op in ops:
            is_access = effects.reads(op) or effects.writes(op)
            if op.name in _NOT_REPEATABLE or (is_access and op.name not in (*LOADS, *STORES)):
                raise CannotEditError(f"it has a {op.name}")
            if op.get("isVolatile") == "true" or (op.name == "tt.load" and effects.is_uncached(op)):
                raise CannotEditError("it watches for other programs' writes")
            if _SPECIAL_REGISTER.search(f"{op.string('asm_string')} {op.string('symbol')}"):
                raise CannotEditError("its assembly asks where it runs")
            if "tt.warp_specialize" in op.attributes:
                raise CannotEditError("it specialises its warps")
        read, written = (
            self.tensors_behind([op for op in ops if op.name in kind]) for kind in (LOADS, STORES)
        )
        if read & written:
            raise CannotEditError("it loads from a tensor that it writes")

    def require_no_overwrite(self) -> None:
        """Two programs keep no order between their stores, as the threads of one may. Nor do descriptors."""
        homes = {each: block for block in self.function.blocks() for op in block.ops for each in op.walk()}
        stores = [op for op in homes if op.name in STORES]
        if any(each.name in STORES for op in homes if op.name in (FOR, WHILE) for each in op.walk()):
            raise CannotEditError("it stores in a loop")
        for first, second in combinations(stores, 2):
            one, other = homes[first], homes[second]
            is_on_one_path = other in reached_from([one]) or one in reached_from([other])
            if is_on_one_path and self.tensors_behind([first]) & self.tensors_behind([second]):
                raise CannotEditError("it stores to one tensor twice")
