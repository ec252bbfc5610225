"""A reduction's region as text that a rule can match: one expression for each result.

`a0`, `a1` and so on are the left-hand arguments, and `b0`, `b1` the right-hand ones. The sum of one tensor
beside the maximum of another is `(arith.addf a0 b0) (arith.maxnumf a1 b1)`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.ops import PURE_OPS, Field, Kind, PureOp
from egg_triton.ir.terms import Literal
from egg_triton.ir.types import Scalar, Type

type Reader = Callable[[Op], tuple[PureOp, list[Value | None], list[Literal]] | None]
type Writer = Callable[[PureOp, Sequence[Value | None], Sequence[Literal], Type], Op]

_LONGEST = 2000
"""Characters. A shared part is written out each time, so a long region stays an op that is no term."""
_TOKEN = re.compile(r"[()]|[^\s()]+")
_ELEMENT = re.compile(r"i\d+|b?f\d+\w*")


def _fits(spec: PureOp) -> bool:
    """Whether it is an op on scalars whose fields are single words."""
    kinds = (Kind.BITS, Kind.RESULT_ELEMENT, Kind.RESULT_SHAPE)
    is_plain = spec.elementwise and spec.results == 1 and not spec.fixed
    return is_plain and all(field.choices or field.kind in kinds for field in spec.fields)


def _names(count: int) -> list[str]:
    return [f"{side}{at}" for side in "ab" for at in range(count)]


def read_region(op: Op, constants: Mapping[Value, Op], read: Reader) -> str | None:
    """Triton moves a region's constants out of it, so those of the function may be named too."""
    blocks = list(op.blocks())
    if len(blocks) != 1:
        return None
    *body, end = blocks[0].ops
    texts = dict(zip(blocks[0].arguments, _names(len(op.operands)), strict=True))
    outer = [constants[value] for inner in blocks[0].ops for value in inner.operands if value in constants]
    for inner in (*outer, *body):
        if not (found := read(inner)) or not _fits(found[0]) or not isinstance(inner.result.type, Scalar):
            return None
        if not all(operand in texts for operand in inner.operands):
            return None
        words = [
            found[0].term,
            *map(texts.__getitem__, inner.operands),
            *(str(f) for f in found[2] if f != ()),
        ]
        texts[inner.result] = f"({' '.join(words)})"
        if len(texts[inner.result]) > _LONGEST:
            return None
    return " ".join(texts[value] for value in end.operands) if set(end.operands) <= set(texts) else None


def write_region(text: str, name: str, elements: Sequence[Type], write: Writer) -> Block:
    """Raises KeyError for a text that is not one expression for each tensor."""
    block = Block([Value(element) for element in (*elements, *elements)])
    arguments = dict(zip(_names(len(elements)), block.arguments, strict=True))
    built: dict[tuple[object, ...], Value] = {}
    tokens = iter(_TOKEN.findall(text) if len(text) <= _LONGEST * len(elements) else ())

    def expression(token: str, depth: int) -> Value:
        if token != "(":
            return arguments[token]
        if depth > _LONGEST // 10 or not _fits(spec := PURE_OPS[next(tokens, "")]):
            raise KeyError(text)
        operands = [expression(next(tokens, ""), depth + 1) for _ in spec.operands]
        fields = [_field(field, tokens) for field in spec.fields]
        if next(tokens, "") != ")":
            raise KeyError(text)
        if (key := (spec.term, *operands, *fields)) not in built:
            types = {
                f"{role}.element": value.type for role, value in zip(spec.operands, operands, strict=True)
            }
            named = {field.name: value for field, value in zip(spec.fields, fields, strict=True)}
            type_ = types.get(spec.element) or Scalar(str(named.get(spec.element, spec.element)).strip('"'))
            block.ops.append(write(spec, operands, fields, type_))
            built[key] = block.ops[-1].result
        return built[key]

    results = [expression(token, 0) for token in tokens]
    if [result.type for result in results] != list(elements):
        raise KeyError(text)
    block.ops.append(Op(f"{name}.return", results))
    return block


def _field(field: Field, tokens: Iterator[str]) -> Literal:
    if field.kind == Kind.RESULT_SHAPE:
        return ()
    word = next(tokens, "")
    if field.kind == Kind.BITS and re.fullmatch(r"-?[0-9]{1,20}", word):
        return int(word)
    if field.choices or (field.kind == Kind.RESULT_ELEMENT and _ELEMENT.fullmatch(word)):
        return word
    raise KeyError(word)
