"""Where a test in the kernel can stand: after all that it reads, and before the ops that it is for."""

from collections.abc import Iterable, Iterator

from egg_triton.driver.cliffs.pricing import Way
from egg_triton.driver.loops.anatomy import DOTS, FLATTEN, can_run_early, definitions_in
from egg_triton.extract.cost.loops import EXPECTED_TRIPS
from egg_triton.ir.liveness import FOR, IF, WHILE
from egg_triton.ir.nodes import Block, Op, Value

type Path = tuple[tuple[Block, int], ...]
"""The blocks around an op, outermost first, each with the place in it of what holds the op."""


class Places:
    def __init__(self, function: Op) -> None:
        self.definitions = definitions_in(function)
        self.paths: dict[Op | Value, Path] = {function: ()}
        self.owners: dict[Block, Op] = {}
        for op in function.walk():
            self.paths.update(dict.fromkeys(op.results, self.paths[op]))
            for block in op.blocks():
                self.owners[block] = op
                self.paths.update(dict.fromkeys(block.arguments, (*self.paths[op], (block, -1))))
                self.paths.update(
                    {inner: (*self.paths[op], (block, at)) for at, inner in enumerate(block.ops)}
                )

    def start(self, ways: Iterable[Way]) -> Op | None:
        """The first op of the code that gets two versions, or None if no one test can serve all the ways."""
        ways = list(ways)
        paths = [self.paths[way.op] for way in ways]
        tested = (wish.values[0] for way in ways for wish in way.wishes if wish.is_tested)
        sources = list(self._sources(tested))
        if any(
            (op := self.definitions.get(x)) and op.name == "tt.load" and len(op.operands) == 2
            for x in sources
        ):
            # A mask with no `other` leaves elements undefined.
            return None
        read = [self.paths[value] for value in sources]
        chosen = None
        for depth, steps in enumerate(zip(*paths, strict=False)):
            block, first = min(steps, key=lambda step: step[1])
            if any(each is not block for each, _ in steps) or (depth and not _may_hold(self.owners[block])):
                break
            own = [path[depth:] for path in read if path[depth:] and path[depth][0] is block]
            is_early_enough = all(len(path) == 1 and path[0][1] < first for path in own)
            if is_early_enough and (not chosen or self.owners[block].name == IF):
                # Loops that come before the first of the ops gain nothing from a second version.
                earlier = (
                    at for at, op in enumerate(block.ops[:first]) if op.regions and op.name != "tt.reduce"
                )
                chosen = block.ops[1 + max([-1, *earlier, *(path[0][1] for path in own)])]
            elif chosen:
                break
            if any(at != first for _, at in steps):
                break
        return chosen

    def _sources(self, values: Iterable[Value]) -> Iterator[Value]:
        """What a test cannot compute for itself."""
        pending = list(dict.fromkeys(values))
        for value in pending:
            if (op := self.definitions.get(value)) and can_run_early(op, self.definitions):
                pending += [each for each in op.operands if each not in pending]
            else:
                yield value


def _may_hold(op: Op) -> bool:
    """A test inside a loop would keep Triton from prefetching in it, or from flattening its nest."""
    if op.name not in (FOR, WHILE):
        return op.name == IF
    inside = [each.name for each in op.walk()][1:]
    is_prefetched = FOR not in inside and ("tt.num_stages" in op.attributes or any(x in DOTS for x in inside))
    return not (is_prefetched or FLATTEN in op.attributes)


def may_have_versions(function: Op) -> bool:
    """Not twice over, nor where Triton gives parts of it to other warps."""
    return not any(
        "tt.warp_specialize" in op.attributes or (op.name == IF and EXPECTED_TRIPS in op.attributes)
        for op in function.walk()
    )
