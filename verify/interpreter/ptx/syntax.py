"""Read the text of a `tt.elementwise_inline_asm` as plain data. Nothing here computes a value."""

import re
import struct
from dataclasses import dataclass
from functools import lru_cache

from egg_triton.ir.nodes import Op
from egg_triton.ir.types import bits_of
from egg_triton.verify.interpreter.numerics import UnsupportedError

type Operand = str | int | float | tuple["Operand", ...]
"""A register's name, such as `$1`, `tmp` or `!p`; a literal; or `{a, b}`, whose first entry is lowest."""

SINK = "_"

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_STATEMENT = re.compile(r"(?:@(!?[\w%$]+)\s+)?([a-z]\w*)((?:\.[\w:]+)*)(?:\s+(.*))?", re.DOTALL)
_OPERAND = re.compile(r"\s*(\{[^{}]*\}|[^,{}]+?)\s*(?:,|\Z)")
_REGISTER = re.compile(r"!?[A-Za-z_$%][\w$]*")
_INTEGER = re.compile(r"(-?)(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,19})u?", re.IGNORECASE)
_FLOAT_BITS = re.compile(r"0f([\da-f]{8})|0d([\da-f]{16})", re.IGNORECASE)
_DECIMAL = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Instruction:
    """`@p fma.rn.f16x2 d, a, b, c` has the guard "p", the opcode "fma" and the suffixes ("rn", "f16x2")."""

    opcode: str
    suffixes: tuple[str, ...]
    operands: tuple[Operand, ...]
    """The destination first."""
    guard: str | None = None

    @property
    def name(self) -> str:
        return ".".join((self.opcode, *self.suffixes))


@dataclass(frozen=True)
class Binding:
    """A numbered register holds `count` elements of one value's pack, from `first` on, the first lowest."""

    register: str
    position: int
    """Among the op's operands, or among its results."""
    first: int
    count: int


@dataclass(frozen=True)
class Asm:
    instructions: tuple[Instruction, ...]
    pack: int
    """How many elements of each operand one run of the instructions takes."""
    inputs: tuple[Binding, ...]
    outputs: tuple[Binding, ...]


def _operand(text: str) -> Operand:
    if text.startswith("{"):
        return _operands(text[1:-1])
    if _REGISTER.fullmatch(text):
        return text
    if found := _INTEGER.fullmatch(text):
        sign, digits = found.groups()
        return int(sign + digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    if found := _FLOAT_BITS.fullmatch(text):
        return float(struct.unpack(">f" if found[1] else ">d", bytes.fromhex(found[1] or found[2]))[0])
    if _DECIMAL.fullmatch(text):
        return float(text)
    raise UnsupportedError(f"the operand {text[:40]!r}")


def _operands(text: str) -> tuple[Operand, ...]:
    found, position = [], 0
    while position < len(text):
        if not (match := _OPERAND.match(text, position)):
            raise UnsupportedError(f"the operands {text[:40]!r}")
        found.append(_operand(match[1]))
        position = match.end()
    return tuple(found)


@lru_cache(maxsize=256)
def parse(text: str) -> tuple[Instruction, ...]:
    """The instructions of straight-line PTX. Declarations and the braces of scopes are dropped."""
    instructions = []
    for raw in re.sub(r"\$\{(\d+)\}", r"$\1", _COMMENT.sub(" ", text)).split(";"):
        statement = raw.lstrip("{} \t\r\n").rstrip()
        if not statement or statement.startswith(".reg"):
            continue
        if not (found := _STATEMENT.fullmatch(statement)):
            raise UnsupportedError(f"the statement {statement[:40]!r}")
        guard, opcode, suffixes, operands = found.groups()
        instructions.append(
            Instruction(opcode, tuple(suffixes.split(".")[1:]), _operands(operands or ""), guard)
        )
    return tuple(instructions)


def _slots(widths: list[int], pack: int) -> list[tuple[int, int, int]]:
    """Triton puts as many narrow elements in a register as fit in 32 bits."""
    counts = [min(max(32 // width, 1), pack) for width in widths]
    return [(i, first, count) for i, count in enumerate(counts) for first in range(0, pack, count)]


def read_asm(op: Op) -> Asm:
    """Raises `UnsupportedError`, which names the part that is not understood."""
    pack = op.integer("packed_element")
    widths = [[bits_of(value.type) for value in values] for values in (op.results, op.operands)]
    if not 1 <= pack <= 256 or pack & pack - 1 or (pack > 1 and 1 in widths[0] + widths[1]):
        raise UnsupportedError(f"a pack of {pack} of these types")
    outputs, inputs = (_slots(each, pack) for each in widths)
    constraints = [x.strip() for x in op.string("constraints").split(",") if x.strip()[:1] not in ("", "~")]
    if [x[0] == "=" for x in constraints] != [True] * len(outputs) + [False] * len(inputs):
        raise UnsupportedError(f"constraints that do not fit {len(outputs)} outputs and {len(inputs)} inputs")
    # A constraint that is a number ties an input to that output's register.
    bindings = [
        Binding(f"${constraint if constraint.isdigit() else number}", *slot)
        for number, (constraint, slot) in enumerate(zip(constraints, outputs + inputs, strict=True))
    ]
    return Asm(
        parse(op.string("asm_string")), pack, (*bindings[len(outputs) :],), (*bindings[: len(outputs)],)
    )
