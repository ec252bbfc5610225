"""Which values each value of a program is computed from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.verify.interpreter.control import CALLS, callee_name
from egg_triton.verify.interpreter.machine import RETURNS
from egg_triton.verify.interpreter.running import Program

type Graph = Mapping[Value, list[Value]]

CONTROL = frozenset({"scf.for", "scf.while", "scf.if", "scf.execute_region", *CALLS})
INDEXING = (
    "tt.addptr", "tt.advance", "tt.gather", "tensor.extract", "ttg.memdesc_index", "tt.descriptor_load",
)  # fmt: skip
WINDOWS = ("tt.make_tensor_ptr", "tt.make_tensor_descriptor")


def _returned(blocks: Iterable[Block]) -> Iterator[list[Value]]:
    return (block.ops[-1].operands for block in blocks if block.ops[-1].name in RETURNS)


def _passed_on(program: Program, op: Op) -> Iterator[tuple[Sequence[Value], Sequence[Value]]]:
    """The values that control flow defines, each list with the one it is taken from, position by position."""
    arguments = [region[0].arguments for region in op.regions if region]
    yields = list(_returned(op.blocks()))
    if op.name == "scf.for":
        yield arguments[0][:1], op.operands[:1]
        for source in (op.operands[3:], *yields):
            yield from ((arguments[0][1:], source), (op.results, source))
    elif op.name == "scf.while":
        yield from ((arguments[0], op.operands), (arguments[0], yields[1]))
        yield from ((arguments[1], yields[0][1:]), (op.results, yields[0][1:]))
    elif op.name in CALLS:
        body = program.functions[callee_name(op)].regions[0]
        yield body[0].arguments, op.operands
        yield from ((op.results, source) for source in _returned(body))
    elif op.successors:
        targets = [value for block in op.successors for value in block.arguments]
        yield targets, op.operands[len(op.operands) - len(targets) :]
    else:
        yield from ((op.results, source) for source in yields)


def sources(program: Program, *, contents: bool) -> Graph:
    """With `contents`, a pointer or a memdesc stands for what it holds, and owes nothing to indices."""
    graph: dict[Value, list[Value]] = defaultdict(list)
    for op in program.ops:
        if op.name in CONTROL or op.successors:
            for targets, origins in _passed_on(program, op):
                for target, origin in zip(targets, origins, strict=True):
                    graph[target].append(origin)
        elif contents and op.name in ("ttg.local_store", "ttg.async_copy_global_to_local"):
            graph[op.operands[1]].append(op.operands[0])
        else:
            is_access = contents and op.name in (*INDEXING, *WINDOWS, "tt.load")
            used = op.operands[:1] if is_access else [x for inner in op.walk() for x in inner.operands]
            for result in op.results:
                graph[result] += used
    return graph


def reversed_graph(graph: Graph) -> Graph:
    users: dict[Value, list[Value]] = defaultdict(list)
    for value, origins in graph.items():
        for origin in origins:
            users[origin].append(value)
    return users


def reachable(graph: Graph, roots: Iterable[Value]) -> set[Value]:
    found, pending = set(), list(roots)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += graph.get(value, ())
    return found
