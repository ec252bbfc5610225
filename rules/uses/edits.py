"""Apply the use analysis's answers to functions: split, tag and erase."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from egg_triton.ir.nodes import FUNCTIONS, Op, clone
from egg_triton.rules.uses.analysis import META, MIX, USE_TYPES, Analysis
from egg_triton.rules.uses.facts import Operand


@dataclass(frozen=True)
class Tagged:
    analysis: Analysis
    """Of the split functions."""
    tags: dict[Op, str]
    clones: dict[Op, Op]
    """Each with its original."""


def split_and_tag(functions: Sequence[Op]) -> Tagged:
    """Change the functions in place."""
    analysis = Analysis(functions)
    mixed, readers = analysis.splits()
    clones = _split(functions, readers)
    if clones:
        for op in mixed:
            op.attributes[MIX] = ""
        analysis = Analysis(functions)
    tags = analysis.tags()
    for op, tag in tags.items():
        op.attributes = {key: text for key, text in op.attributes.items() if key not in USE_TYPES}
        if tag and op.name not in FUNCTIONS:
            op.attributes[tag] = ""
    return Tagged(analysis, tags, clones)


def _split(functions: Sequence[Op], readers: Mapping[Op, Sequence[Operand]]) -> dict[Op, Op]:
    """Put each clone just before its original."""
    copies = {op: clone(op) for op in readers}
    for op, copy in copies.items():
        for reader in readers[op]:
            operands = reader.op.operands
            operands[reader.index] = copy.results[op.results.index(operands[reader.index])]
    for block in [block for function in functions for op in function.walk() for block in op.blocks()]:
        block.ops = [each for op in block.ops for each in ((copies[op], op) if op in copies else (op,))]
    return dict(pair for op, copy in copies.items() for pair in zip(copy.walk(), op.walk(), strict=True))


def erase_meta(function: Op) -> None:
    """Remove the MetaUse ops but for tt.addptr. A result that is still read becomes ub.poison."""

    def is_erased(op: Op) -> bool:
        return META in op.attributes and op.name != "tt.addptr"

    pending, blocks = list(function.blocks()), []
    while pending:
        blocks.append(pending.pop())
        pending += [block for op in blocks[-1].ops if not is_erased(op) for block in op.blocks()]
    read = {value for block in blocks for op in block.ops if not is_erased(op) for value in op.operands}

    def remains(op: Op) -> list[Op]:
        if not is_erased(op):
            return [op]
        return [
            Op("ub.poison", [], [value], {"value": "#ub.poison"}, location=op.location, line=op.line)
            for value in op.results
            if value in read
        ]

    for block in blocks:
        block.ops = [each for op in block.ops for each in remains(op)]


def address_only(function: Op) -> set[Op]:
    """The ops of a function that would be tagged MetaUse. The function is not changed."""
    copy = clone(function)
    originals = dict(zip(copy.walk(), function.walk(), strict=True))
    tags = split_and_tag([copy]).tags
    return {original for op, original in originals.items() if tags[op] == META}
