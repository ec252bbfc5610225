"""Inline PTX as terms of the IR's ops. The interpreter parses it, and a test holds the two together."""

from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from egg_triton.ir.nodes import Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.ops.operands import width
from egg_triton.ir.translation import write_op
from egg_triton.ir.types import parse_type
from egg_triton.verify.interpreter.numerics import Array, UnsupportedError
from egg_triton.verify.interpreter.ptx.registers import Format, format_of
from egg_triton.verify.interpreter.ptx.syntax import Asm, Instruction, Operand, read_asm
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.terms import Term, apply, compare, constant, resized, select

_FLOATS = {"f16": "f16", "bf16": "bf16", "f32": "f32", "e4m3": "f8E4M3FN", "e5m2": "f8E5M2"}
_ARITHMETIC = {
    "add": "arith.addf", "sub": "arith.subf", "mul": "arith.mulf", "fma": "math.fma",
    "neg": "arith.negf", "abs": "math.absf", "min": "arith.minnumf", "max": "arith.maxnumf",
}  # fmt: skip
_FLOAT_TESTS = {f"setp.{test}": f"o{test}" for test in ("lt", "le", "gt", "ge", "eq")}
_INTEGER = {"and": "andi", "or": "ori", "xor": "xori", "add": "addi", "sub": "subi", "mul.lo": "muli"}


def translate(call: Term, operands: Sequence[Array]) -> Array | None:
    """Each element of the result, or None if an instruction is not known here."""
    template = _template(call.head, call.fields, tuple(each.element for each in call.operands))
    if template is None:
        return None
    # A tensor that is smaller than a pack is repeated to fill one.
    size = max(int(np.prod(call.shape)), len(template))
    packs = [np.resize(np.broadcast_to(x, call.shape), size).reshape(-1, len(template)) for x in operands]

    def run(at: int) -> list[Term]:
        def filled(term: Term) -> Term:
            if term.head != terms.INPUT:
                return term
            position, lane = map(int, str(term.fields[0]).split())
            found: Term = packs[position][at, lane]
            return found

        return terms.rewritten(template, filled)

    return np.resize(np.array([run(at) for at in range(size // len(template))], object), call.shape)


@lru_cache(maxsize=256)
def _template(head: str, fields: tuple[str, str, int, str], operands: tuple[str, ...]) -> list[Term] | None:
    """One pack of results, over inputs that are named by their operand and their place in the pack."""
    op = write_op(TERM_OPS[head], [Value(parse_type(x)) for x in operands], fields, parse_type(fields[-1]))
    try:
        return _run(read_asm(op), operands, fields[-1])
    except (UnsupportedError, KeyError):
        return None


def _word(n: int) -> Term:
    return constant(n, "i32")


def _op(name: str, x: Term, y: Term | int) -> Term:
    return apply(f"arith.{name}", x, y if isinstance(y, Term) else constant(y, x.element))


def _joined(parts: Sequence[Term]) -> Term:
    """A register is an i32. The first part is lowest."""
    if sum(width(part.element) for part in parts) > 32:
        raise UnsupportedError
    moved = [_op("shli", resized(x, "i32"), at * width(x.element)) for at, x in enumerate(parts[1:], 1)]
    return reduce(lambda x, y: _op("ori", x, y), moved, resized(parts[0], "i32"))


def _parts(word: Term, element: str, count: int) -> list[Term]:
    return [resized(_op("shrui", word, at * width(element)) if at else word, element) for at in range(count)]


def _run(asm: Asm, operands: Sequence[str], element: str) -> list[Term]:
    registers = {
        x.register: _joined(
            [terms.unknown(f"{x.position} {x.first + at}", operands[x.position]) for at in range(x.count)]
        )
        for x in asm.inputs
    }

    def read(operand: Operand, bits: int) -> Term:
        if isinstance(operand, tuple):
            return _joined([resized(read(part, bits), f"i{bits // len(operand)}") for part in operand])
        if isinstance(operand, float):
            return terms.as_bits(terms.number(operand, "f32"))
        return _word(operand) if isinstance(operand, int) else registers[operand]

    for instruction in asm.instructions:
        formats = [found for suffix in instruction.suffixes if (found := format_of(suffix))]
        if instruction.guard or not formats or any(x.bits * x.lanes not in (8, 16, 32) for x in formats):
            raise UnsupportedError
        target, *sources = instruction.operands
        words = [read(source, formats[-1].bits * formats[-1].lanes) for source in sources]
        result = _compute(instruction, formats, words)
        names = target if isinstance(target, tuple) else (target,)
        parts = _parts(result, f"i{formats[0].bits * formats[0].lanes // len(names)}", len(names))
        signed = instruction.opcode == "cvt" and formats[0].is_signed
        registers |= {
            str(name): resized(x, "i32", signed=signed) for name, x in zip(names, parts, strict=True)
        }
    if width(element) > 32:
        raise UnsupportedError
    return [part for x in asm.outputs for part in _parts(registers[x.register], element, x.count)]


def _compute(instruction: Instruction, formats: list[Format], words: list[Term]) -> Term:
    modifiers = [suffix for suffix in instruction.suffixes if not format_of(suffix)]
    key, format_ = ".".join([instruction.opcode, *modifiers]), formats[0]
    if key == "mov":
        return words[0]
    if instruction.opcode == "cvt":
        return _convert(format_, formats[-1], set(modifiers), words)
    if key == "selp":
        return select(compare("ne", words[2], _word(0)), *words[:2])
    if key in _FLOAT_TESTS and format_.name == "f32":
        x, y = (_parts(word, "f32", 1)[0] for word in words)
        return resized(compare(_FLOAT_TESTS[key], x, y), "i32")
    if format_.is_float and set(modifiers) <= {"rn"}:
        lanes = zip(*(_parts(word, _FLOATS[format_.name], format_.lanes) for word in words), strict=True)
        return _floats([apply(_ARITHMETIC[instruction.opcode], *operands) for operands in lanes])
    if format_.is_float or format_.lanes > 1:
        raise UnsupportedError
    sign = "s" if format_.is_signed else "u"
    x = resized(resized(words[0], f"i{format_.bits}"), "i32", signed=format_.is_signed)
    match key, words:
        case "not", _:
            return _op("xori", x, -1)
        case "mad.lo", (_, y, z):
            return _op("addi", _op("muli", x, y), z)
        case "shl" | "shr", (_, amount):
            return _shifted("shli" if key == "shl" else f"shr{sign}i", x, amount)
        case "bfe", (_, start, length) if sign == "u":
            mask = _op("xori", _shifted("shli", _word(-1), _op("andi", length, 255)), -1)
            return _op("andi", _shifted("shrui", x, _op("andi", start, 255)), mask)
        case "lop3", (_, y, z, table) if table.head == terms.CONSTANT:
            rows = [
                terms.all_of(*(w if row & bit else _op("xori", w, -1) for w, bit in ((x, 4), (y, 2), (z, 1))))
                for row in range(8)
                if table.bits >> row & 1
            ]
            return terms.any_of(_word(0), *rows)
        case "prmt", (_, y, selector):
            return _joined([_picked(x, y, _op("shrui", selector, 4 * place)) for place in range(4)])
        case _, (_, y):
            return _op(_INTEGER[key], x, y)
    raise UnsupportedError


def _shifted(name: str, x: Term, amount: Term) -> Term:
    """A shift by the width or more moves every bit out."""
    return select(compare("ult", amount, 32), _op(name, x, amount), _op(name, _op(name, x, 31), 1))


def _picked(low: Term, high: Term, nibble: Term) -> Term:
    word = select(compare("eq", _op("andi", nibble, 4), 0), low, high)
    byte = resized(_op("shrui", word, _op("shli", _op("andi", nibble, 3), 3)), "i8")
    return select(compare("eq", _op("andi", nibble, 8), 0), byte, _op("shrsi", byte, 7))


def _floats(lanes: Sequence[Term]) -> Term:
    """A NaN that an instruction makes has every bit set but the sign."""
    nan = constant((1 << width(lanes[0].element) - 1) - 1, f"i{width(lanes[0].element)}")
    wide = [terms.converted(x, "f32") if width(x.element) == 8 else x for x in lanes]
    return _joined(
        [select(compare("uno", y, y), nan, terms.as_bits(x)) for x, y in zip(lanes, wide, strict=True)]
    )


def _convert(to: Format, source: Format, modifiers: set[str], words: list[Term]) -> Term:
    element = _FLOATS[source.name] if source.is_float else f"i{source.bits}"
    lanes = [lane for word in reversed(words) for lane in _parts(word, element, source.lanes)]
    if len(lanes) != to.lanes:
        raise UnsupportedError
    if to.name == "tf32" and modifiers in ({"rna"}, {"rn"}):
        bits = terms.as_bits(lanes[0])
        half = (
            _word(0x1000)
            if "rna" in modifiers
            else _op("addi", _op("andi", _op("shrui", bits, 13), 1), 0xFFF)
        )
        is_finite = apply("math.isfinite", lanes[0], element="i1")
        return _op("andi", select(is_finite, _op("addi", bits, half), bits), 0xFFFFE000)
    if not to.is_float and not source.is_float and not modifiers:
        return resized(lanes[0], "i32", signed=source.is_signed)
    result = _FLOATS[to.name]
    if modifiers == {"rn", "satfinite"} and width(result) == 8:
        return _floats([apply("tt.fp_to_fp", x, element=result, fields=(result, "rtne")) for x in lanes])
    if not modifiers <= {"rn"}:
        raise UnsupportedError
    head = terms.CONVERTED if source.is_float else "arith.sitofp" if source.is_signed else "arith.uitofp"
    return _floats([terms.cast(head, x, result) for x in lanes])
