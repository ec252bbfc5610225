"""Print a module in MLIR's generic form."""

import re

from egg_triton.ir.nodes import Block, Module, Op, Value
from egg_triton.ir.syntax import quote

_BARE_KEY = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)


def print_generic(module: Module, *, locations: bool = True) -> str:
    printer = _Printer(locations)
    if locations:
        printer.lines += [f"{alias} = {text}" for alias, text in module.location_aliases.items()]
    printer.op(module.root, "")
    return "\n".join(printer.lines) + "\n"


def dictionary(entries: dict[str, str]) -> str:
    keys = [key if _BARE_KEY.fullmatch(key) else quote(key) for key in entries]
    pairs = zip(keys, entries.values(), strict=True)
    return "{" + ", ".join(f"{key} = {value}" if value else key for key, value in pairs) + "}"


class _Printer:
    def __init__(self, locations: bool) -> None:
        self.locations = locations
        self.lines: list[str] = []
        self.values: dict[Value, str] = {}
        self.labels: dict[Block, str] = {}

    def name(self, value: Value) -> str:
        return self.values.setdefault(value, f"%{len(self.values)}")

    def label(self, block: Block) -> str:
        return self.labels.setdefault(block, f"^bb{len(self.labels)}")

    def location(self, text: str) -> str:
        return f" {text or 'loc(unknown)'}" if self.locations else ""

    def op(self, op: Op, indent: str) -> None:
        text = indent + (", ".join(map(self.name, op.results)) + " = " if op.results else "")
        text += f"{quote(op.name)}({', '.join(map(self.name, op.operands))})"
        if op.successors:
            text += f"[{', '.join(map(self.label, op.successors))}]"
        if op.properties:
            text += f" <{dictionary(op.properties)}>"
        for index, region in enumerate(op.regions):
            self.lines.append(text + (", {" if index else " ({"))
            for block in region:
                self.block(block, indent)
            text = indent + "}"
        if op.regions:
            text += ")"
        if op.attributes:
            text += " " + dictionary(op.attributes)
        inputs, outputs = (", ".join(str(v.type) for v in values) for values in (op.operands, op.results))
        self.lines.append(f"{text} : ({inputs}) -> ({outputs}){self.location(op.location)}")

    def block(self, block: Block, indent: str) -> None:
        arguments = ", ".join(f"{self.name(v)}: {v.type}{self.location(v.location)}" for v in block.arguments)
        self.lines.append(f"{indent}{self.label(block)}{f'({arguments})' if arguments else ''}:")
        for op in block.ops:
            self.op(op, indent + "  ")
