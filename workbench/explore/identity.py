"""Whether two modules are the same program, but for names, locations and where their pure ops stand."""

import hashlib

from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.translation import read_op


def identity(module: Module) -> str:
    """A pure op is known by what it computes, and any other op by its place among the others."""
    known: dict[Value, str] = {}
    skeleton: list[str] = []

    def visit(op: Op) -> None:
        term = read_op(op)
        said = (op.properties, op.attributes) if term is None else term[2]
        parts = (
            op.name,
            said,
            [known.get(value) for value in op.operands],
            [str(v.type) for v in op.results],
        )
        digest = _digest(parts if term else (parts, len(skeleton)))
        known.update((value, f"{digest}#{index}") for index, value in enumerate(op.results))
        if term is None:
            skeleton.append(digest)
            blocks = list(op.blocks())
            for block in blocks:
                skeleton.append(repr([str(value.type) for value in block.arguments]))
                known.update(
                    (value, f"{len(skeleton)}^{index}") for index, value in enumerate(block.arguments)
                )
                for inner in block.ops:
                    visit(inner)
                    skeleton.extend(str(blocks.index(successor)) for successor in inner.successors)

    visit(module.root)
    return _digest(skeleton)


def _digest(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
