"""Ops of dialects that Triton lacks. Amid custom syntax, a cast stands in for each while Triton parses."""

import re
from dataclasses import dataclass, field

from egg_triton.frontends.parser.generic import parse_generic
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module
from egg_triton.ir.syntax import SKIPPED, closing
from egg_triton.ir.types import element_of, parse_type

DIALECTS = "annotation|ascend|bufferization|hacc|hfusion|hivm|linalg|memref|tensor"

_CAST, _KEY = '"builtin.unrealized_conversion_cast"', "egg_triton.foreign"
_FOREIGN = re.compile(
    rf'("(?:{DIALECTS})\.[\w.]++")\s*+\(|{SKIPPED}'
    r"|(?<![\w%@$.#])tensor\.extract\s++(%[\w$.\-#]++)\s*+\[([^\]\[]*+)\]\s*+"
)
_ANY_SIGN = re.compile(rf"(?:{DIALECTS})\.")
_FOREIGN_ATTRIBUTE = re.compile(rf"[#!](?:{DIALECTS})\.")
_PREAMBLE = re.compile(r"(?:\s++|//.*+|[#!].*+)*+")
_ALIAS = re.compile(r"^[#!][\w$\-]++ *+= *+(?!loc\().*", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_NO_RESULTS = re.compile(r"\s*+->\s*+\(\s*+\)")
_TENSOR = re.compile(r":\s*+(?=tensor<)")


def has_foreign_ops(text: str) -> bool:
    return bool(_ANY_SIGN.search(text)) and any(found.lastindex for found in _FOREIGN.finditer(text))


def is_foreign_generic(text: str) -> bool:
    """Whether the text is wholly in generic form and needs a dialect that Triton lacks."""
    preamble = _PREAMBLE.match(text)
    is_generic = text.startswith('"', preamble.end() if preamble else 0)
    return is_generic and (has_foreign_ops(text) or bool(_FOREIGN_ATTRIBUTE.search(text)))


@dataclass
class Disguise:
    """A text that Triton can parse, with every op on its own line still, and what it hides."""

    text: str = ""
    hidden: list[str] = field(default_factory=list)
    """Each foreign op's name and attributes, as an op in generic form."""
    resultless: set[int] = field(default_factory=set)

    def reveal(self, module: Module) -> None:
        ops = parse_generic("\n".join([*_ALIAS.findall(self.text), *self.hidden]), module.source)
        originals = ops.root.regions[0][0].ops
        for op in module.root.walk():
            if 0 <= (index := op.integer(_KEY, -1)) < len(originals):
                original = originals[index]
                op.name, op.properties, op.attributes = (
                    original.name,
                    original.properties,
                    original.attributes,
                )
                op.results = [] if index in self.resultless else op.results
        module.verified = False


def disguised(text: str, source: str, skipped_lines: int) -> Disguise:
    disguise, pieces, copied, at = Disguise(), [], 0, 0

    def skip(opening: str) -> str:
        """Pass over the bracket that opens here, if it is of this kind."""
        nonlocal at
        start = _after_space(text, at)
        end = closing(text, start) if text.startswith(opening, start) else start
        if end < 0:
            raise refuse()
        at = end
        return text[start:end]

    def refuse() -> InputError:
        return InputError(
            f"{source}:{text.count('\n', 0, at) + 1 + skipped_lines}: this op is unreadable in custom form; "
            "print the whole module in generic form (--mlir-print-op-generic)"
        )

    while found := _FOREIGN.search(text, at):
        at, index = found.end(), len(disguise.hidden)
        if found[1]:
            at -= 1
            name, operands, attributes = found[1], skip("("), skip("<") + skip("{")
            if not text.startswith(":", at := _after_space(text, at)):
                raise refuse()
            at += 1
            types = skip("(")
            if nothing := _NO_RESULTS.match(text, at):
                types, at = f"{types} -> i1", nothing.end()
                disguise.resultless.add(index)
        elif found[2]:
            name, attributes = '"tensor.extract"', skip("{")
            if not (colon := _TENSOR.match(text, _after_space(text, at))):
                raise refuse()
            at = colon.end() + len("tensor")
            tensor, indices = "tensor" + skip("<"), found[3].split(",") if found[3].strip() else []
            operands = f"({', '.join([found[2], *indices])})"
            types = f"({tensor}{', index' * len(indices)}) -> {element_of(parse_type(tensor))}"
        else:
            continue
        disguise.hidden.append(f"{name}() {attributes} : () -> ()")
        cast = f"{_CAST}{operands} {{{_KEY} = {index}}} : {types} ".replace("\n", " ")
        pieces += [text[copied : found.start()], cast, "\n" * text.count("\n", found.start(), at)]
        copied = at
    disguise.text = "".join(pieces) + text[copied:]
    return disguise


def _after_space(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at
