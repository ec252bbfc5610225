"""Read MLIR's generic form, whose grammar is the same for every op."""

import re
from dataclasses import dataclass, field

from egg_triton.frontends.parser.limits import MAX_BYTES, MAX_NESTING, MAX_OPS, TOO_DEEP, TOO_MANY_OPS
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Block, Module, Op, Region, Value
from egg_triton.ir.syntax import ALIAS_USE, SKIPPED, STRING, closing, entries, split_list, unquote
from egg_triton.ir.types import Opaque, Type, parse_type

_SPACE = re.compile(r"(?:\s++|//[^\n]*+)*+")
_NAME = r"[\w$.\-]+"
_VALUE = re.compile(rf"%{_NAME}(?:#\d{{1,9}})?")
_RESULTS = re.compile(rf"(%{_NAME})(?::(\d{{1,5}}))?")
_LABEL = re.compile(rf"\^{_NAME}")
_ALIAS = re.compile(r"([#!][\w$\-]+)\s*=\s*([^\n]*)")
_SKIPPED = re.compile(SKIPPED)
_STRING = re.compile(STRING)
_ENTRY = re.compile(rf"(?:{STRING}|{_NAME})\s*+(?:=\s*+\S|$)")
_TYPE_HEAD = re.compile(r"!?[\w$.\-]+")
_UNDEFINED = Opaque("")
_MAX_EXPANSION = 4 * MAX_BYTES
_MAX_RESULTS = 100_000


def parse_generic(text: str, source: str = "<input>", skipped_lines: int = 0) -> Module:
    """Read a module, or bare ops, in generic form. Nothing is verified but the use of names."""
    return _Reader(text, source, skipped_lines).module()


def _uncommented(text: str) -> str:
    return _SKIPPED.sub(lambda found: found[0] if found[0][0] == '"' else "", text) if "//" in text else text


@dataclass
class _Scope:
    """The names of one region. Any of them may be used before its definition."""

    values: dict[str, Value] = field(default_factory=dict)
    awaited: dict[str, tuple[Value, int]] = field(default_factory=dict)
    blocks: dict[str, Block] = field(default_factory=dict)
    begun: set[Block] = field(default_factory=set)


class _Reader:
    def __init__(self, text: str, source: str, skipped_lines: int) -> None:
        self.text, self.source, self.at = text, source, 0
        self.aliases: dict[str, str] = {}
        self.location_aliases: dict[str, str] = {}
        self.types: dict[str, Type] = {}
        self.scopes = [_Scope()]
        self.ops = self.expanded = 0
        self.first_line = self.line = 1 + skipped_lines
        self.line_at = 0

    def error(self, message: str, at: int | None = None) -> InputError:
        at = self.at if at is None else at
        line, column = self.text.count("\n", 0, at) + self.first_line, at - self.text.rfind("\n", 0, at)
        return InputError(f"{self.source}:{line}:{column}: {message}")

    def peek(self, token: str) -> bool:
        if self.text[self.at : self.at + 1] in " \n\t\r/" and (space := _SPACE.match(self.text, self.at)):
            self.at = space.end()
        return self.text.startswith(token, self.at)

    def take(self, token: str) -> bool:
        found = self.peek(token)
        self.at += len(token) * found
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.error(f"expected '{token}'")

    def match(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        self.peek("")
        found = pattern.match(self.text, self.at)
        if not found:
            raise self.error(f"expected {what}")
        self.at = found.end()
        return found

    def bracketed(self) -> str:
        """The text inside the bracket that opens here."""
        start, end = self.at, closing(self.text, self.at)
        if end < 0:
            raise self.error("this bracket is never closed")
        self.at = end
        return _uncommented(self.text[start + 1 : end - 1])

    def expand(self, text: str) -> str:
        if "#" not in text and "!" not in text:
            return text
        self.expanded += sum(len(self.aliases.get(use, "")) for use in ALIAS_USE.findall(text))
        if self.expanded > _MAX_EXPANSION:
            raise self.error(f"aliases expand to more than {_MAX_EXPANSION >> 20} MiB in all")
        return ALIAS_USE.sub(lambda use: self.aliases.get(use.group(), use.group()), text)

    def module(self) -> Module:
        ops = []
        while self.peek("") and self.at < len(self.text) and not self.peek("{-#"):
            if self.peek("#") or self.peek("!"):
                name, text = self.match(_ALIAS, "an alias").groups()
                text = _uncommented(text).strip()
                if not text or closing(f"({text})", 0) != len(text) + 2:
                    raise self.error(f"the brackets of {name} do not match on its line")
                if text.startswith("loc("):
                    self.location_aliases[name] = text
                else:
                    self.aliases[name] = self.expand(text)
            else:
                ops.append(self.op())
        for name, (_, at) in self.scopes[0].awaited.items():
            raise self.error(f"{name} is never defined", at)
        is_module = len(ops) == 1 and ops[0].name == "builtin.module"
        root = ops[0] if is_module else Op("builtin.module", regions=[[Block(ops=ops)]])
        return Module(root, self.source, self.location_aliases)

    def op(self) -> Op:
        self.ops += 1
        if self.ops > MAX_OPS:
            raise self.error(TOO_MANY_OPS)
        names: list[str] = []
        while self.peek("%"):
            name, count = self.match(_RESULTS, "a result name").groups()
            names += [f"{name}#{index}" if index else name for index in range(int(count or 1))]
            if len(names) > _MAX_RESULTS:
                raise self.error(f"an op has more than {_MAX_RESULTS:,} results")
            if not self.take(","):
                self.expect("=")
                break
        op = Op(unquote(self.match(_STRING, 'an op in generic form, such as "tt.load"(...)').group()))
        self.line += self.text.count("\n", self.line_at, self.at)
        op.line, self.line_at = self.line, self.at
        start = self.at
        self.expect("(")
        while not self.take(")"):
            op.operands.append(self.use(self.match(_VALUE, "an operand").group()))
            self.take(",")
        if self.take("["):
            while not self.take("]"):
                label = self.match(_LABEL, "a block label").group()
                op.successors.append(self.scopes[-1].blocks.setdefault(label, Block()))
                self.take(",")
        if self.take("<"):
            op.properties = self.dictionary()
            self.expect(">")
        if self.take("("):
            while not self.take(")"):
                op.regions.append(self.region())
                self.take(",")
        if self.peek("{"):
            op.attributes = self.dictionary()
        self.expect(":")
        inputs = self.type_list()
        self.expect("->")
        outputs = self.type_list()
        if (len(inputs), len(outputs)) != (len(op.operands), len(names)):
            raise self.error(f"the types of {op.name} do not match its operands and results", start)
        op.results = [self.define(name, type_) for name, type_ in zip(names, outputs, strict=True)]
        op.location = self.location()
        return op

    def dictionary(self) -> dict[str, str]:
        if not self.peek("{"):
            raise self.error("expected '{'")
        start, text = self.at, self.expand(self.bracketed())
        if not all(map(_ENTRY.match, split_list(text))):
            raise self.error("expected each attribute to be a name, or 'name = value'", start)
        return entries(text)

    def region(self) -> Region:
        if len(self.scopes) > MAX_NESTING:
            raise self.error(TOO_DEEP)
        self.expect("{")
        scope = _Scope()
        self.scopes.append(scope)
        blocks: Region = []
        while not self.take("}"):
            if self.peek("^"):
                blocks.append(self.block_header(scope))
            else:
                blocks = blocks or [Block()]
                blocks[-1].ops.append(self.op())
        self.scopes.pop()
        self.scopes[-1].awaited.update(scope.awaited)
        if missing := [label for label, block in scope.blocks.items() if block not in scope.begun]:
            raise self.error(f"block {missing[0]} is never defined")
        return blocks

    def block_header(self, scope: _Scope) -> Block:
        block = scope.blocks.setdefault(self.match(_LABEL, "a block label").group(), Block())
        if block in scope.begun:
            raise self.error("this block is defined twice")
        scope.begun.add(block)
        if self.take("("):
            while not self.take(")"):
                name = self.match(_VALUE, "an argument").group()
                self.expect(":")
                block.arguments.append(self.define(name, self.type()))
                block.arguments[-1].location = self.location()
                self.take(",")
        self.expect(":")
        return block

    def use(self, name: str) -> Value:
        name = name.removesuffix("#0")
        for scope in reversed(self.scopes):
            if name in scope.values:
                return scope.values[name]
            if name in scope.awaited:
                return scope.awaited[name][0]
        value = Value(_UNDEFINED)
        self.scopes[-1].awaited[name] = value, self.at - len(name)
        return value

    def define(self, name: str, type_: Type) -> Value:
        scope = self.scopes[-1]
        if name in scope.values:
            raise self.error(f"{name} is defined twice")
        value = scope.awaited.pop(name)[0] if name in scope.awaited else Value(type_)
        value.type, value.name = type_, name
        scope.values[name] = value
        return value

    def location(self) -> str:
        if not self.peek("loc("):
            return ""
        self.at += len("loc")
        return f"loc({self.bracketed()})"

    def type(self) -> Type:
        head = self.match(_TYPE_HEAD, "a type").group()
        return self.interned(f"{head}<{self.bracketed()}>" if self.text.startswith("<", self.at) else head)

    def type_list(self) -> list[Type]:
        if self.peek("("):
            if not all(texts := split_list(self.bracketed())):
                raise self.error("expected a type after the comma")
            return [self.interned(text) for text in texts]
        return [self.type()]

    def interned(self, text: str) -> Type:
        if text not in self.types:
            self.types[text] = parse_type(self.expand(text))
        return self.types[text]
