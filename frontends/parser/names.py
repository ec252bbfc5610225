"""The names that values have in a text, and printing a module with them. Triton would name them anew."""

import re
from collections.abc import Iterator, Mapping
from itertools import count, pairwise

from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.nodes import Block, Module, Op, Value
from egg_triton.ir.syntax import STRING

_RESULTS = re.compile(r"\s*((?:%[\w$.\-]++(?::\d{1,4})?(?:,\s*)?)++)\s*=")
_ARGUMENT = re.compile(rf"{STRING}|(%[\w$.\-]++)(?:: | ?= ?)")
_BLANK = re.compile(r"\s*(//.*)?")
_VALUE = re.compile(rf"{STRING}|(%[\w$.\-]++(?:#\d+)?)")


def _expanded(results: str) -> list[str]:
    """`%a:2` names `%a#0` and `%a#1`."""
    names = []
    for name, size in re.findall(r"(%[^:,\s]+)(?::(\d+))?", results):
        names += [f"{name}#{index}" for index in range(int(size))] if size else [name]
    return names


def _arguments(block: Block, op: Op, lines: list[str]) -> list[tuple[str, int]]:
    """The names of a block's arguments, with their lines: after its label, or else in its op's heading."""
    end = block.ops[0].line if block.ops else op.line
    label = next((at for at in range(end - 1, op.line, -1) if not _BLANK.fullmatch(lines[at - 1])), 0)
    is_labelled = label and lines[label - 1].lstrip().startswith("^")
    span = (
        [label] if is_labelled else range(op.line, max(end, op.line + 1)) if block is op.regions[0][0] else []
    )
    found = []
    for number in span:
        results = _RESULTS.match(lines[number - 1])
        names = _ARGUMENT.findall(lines[number - 1], results.end() if results else 0)
        found += [(name, number) for name in names if name]
    return found


def _definitions(module: Module, text: str) -> Iterator[tuple[Value, str, int]]:
    """Each value whose name can be told from the text, with that name and the line that defines it."""
    lines, begun = re.split(r"\r\n?|\n", text), set()
    for op in module.root.walk():
        # Of several ops on one line, only the first that defines something can be told.
        if (
            not 0 < op.line <= len(lines)
            or op.line in begun
            or any(x.line > len(lines) for b in op.blocks() for x in b.ops[:1])
        ):
            continue
        results = _RESULTS.match(lines[op.line - 1])
        groups = [(op.results, [(name, op.line) for name in _expanded(results[1] if results else "")])]
        groups += [
            (block.arguments, _arguments(block, op, lines)) for block in op.blocks() if block.arguments
        ]
        for values, written in groups:
            if values and len(values) == len(written):
                begun.add(op.line)
                yield from ((value, *each) for value, each in zip(values, written, strict=True))


def written_names(module: Module, text: str) -> dict[Value, str]:
    """Ask before the module is changed."""
    return {value: name for value, name, _ in _definitions(module, text)}


def _fresh(stem: str, taken: set[str]) -> str:
    """A name that starts with a digit may hold nothing else."""
    stem = re.sub(r"^%(?=\d)", "%v", stem)
    name = next(name for n in count() if (name := f"{stem}_{n}" if n else stem) not in taken)
    taken.add(name)
    return name


def _completed(module: Module, names: Mapping[Value, str]) -> dict[Value, str]:
    """A name for every value. An op's results are either all parts of one group, or named one by one."""
    taken, found = {name.partition("#")[0] for name in names.values()}, {}
    neighbours = (pair for op in module.root.walk() for block in op.blocks() for pair in pairwise(block.ops))
    copies = {
        new: old
        for copy, op in neighbours
        if copy.line == op.line
        for new, old in zip(copy.results, op.results, strict=False)
        if new not in names
    }
    for op in module.root.walk():
        whole = [f"{names.get(value, '').partition('#')[0]}#{at}" for at, value in enumerate(op.results)]
        is_whole = [names.get(value) for value in op.results] == whole and len(whole) > 1
        for value in op.defined():
            if value in names and (is_whole or "#" not in names[value]):
                found[value] = names[value]
            else:
                stem = names.get(value) or names.get(copies.get(value, value), "%value")
                found[value] = _fresh(stem.replace("#", "_") + "_clone" * (value in copies), taken)
    return found


def _values(module: Module) -> Iterator[Value]:
    for op in module.root.walk():
        yield from op.defined()


def write_with_names(module: Module, names: Mapping[Value, str]) -> str:
    """An op that was copied to just before its original is named after that."""
    text = write_module(module)
    printed = read_module(text, module.source)
    wanted = dict(zip(_values(printed), map(_completed(module, names).get, _values(module)), strict=True))
    renames: dict[int, dict[str, str]] = {}
    for value, name, number in _definitions(printed, text):
        renames.setdefault(number, {})[name] = wanted[value] or name
    # A use belongs to the last definition before it. Only a later block can define a value after its use.
    current = {old: new for line in sorted(renames, reverse=True) for old, new in renames[line].items()}
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        own, head = renames.get(number, {}), ""
        current.update(own)
        if own and (results := _RESULTS.match(line)):
            stems = {name.partition(":")[0].strip() for name in results[1].split(",")}
            new = [name for old, name in own.items() if old.partition("#")[0] in stems]
            group = f"{new[0].removesuffix('#0')}:{len(new)}" if "#" in new[0] else ", ".join(new)
            head, line = line[: results.start(1)] + group, line[results.end(1) :]
        lines.append(head + _VALUE.sub(lambda found: current.get(found[0], found[0]), line))
    return "\n".join(lines)
