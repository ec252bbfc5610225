"""Between a pure op and its term's fields, both ways, as the table of ops describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from egg_triton.ir.combiners import read_region, write_region
from egg_triton.ir.constants import read_constant, write_constant
from egg_triton.ir.nodes import Block, Op, Value
from egg_triton.ir.ops import PURE_OPS, Field, Kind, PureOp
from egg_triton.ir.syntax import quote
from egg_triton.ir.terms import Literal
from egg_triton.ir.types import Pointer, Scalar, Tensor, Type, element_of, layout_of, shape_of

_DEFAULTS = {("fastmath", "#arith.fastmath<none>"), ("overflowFlags", "#arith.overflow<none>")}
_SEGMENTS = "operandSegmentSizes"
_TERMS_OF = {
    op.name: [each for each in PURE_OPS.values() if each.name == op.name] for op in PURE_OPS.values()
}

type Reading = tuple[PureOp, list[Value | None], list[Literal]]


def read_op(op: Op, constants: Mapping[Value, Op] = MappingProxyType({})) -> Reading | None:
    """The op's term, operands and fields; None if it has anything that the term would lose.

    `constants` are those that its region may use.
    """
    return next(
        (found for spec in _TERMS_OF.get(op.name, ()) if (found := _read_as(op, spec, constants))), None
    )


def _read_as(op: Op, spec: PureOp, constants: Mapping[Value, Op]) -> Reading | None:
    if op.attributes or op.successors or len(op.results) != spec.results:
        return None
    if not all(isinstance(element_of(v.type), Scalar | Pointer) for v in (*op.operands, *op.results)):
        return None
    if any(isinstance(v.type, Tensor) != bool(shape_of(v.type)) for v in (*op.operands, *op.results)):
        return None
    known = {field.key for field in spec.fields} | {_SEGMENTS}
    others = {entry for entry in op.properties.items() if entry[0] not in known}
    operands: list[Value | None] = list(op.operands)
    if _SEGMENTS in op.properties:
        operands = [next(iter(segment), None) for segment in op.segments()]
    fields = [value for field in spec.fields if (value := _read_field(op, field, constants)) is not None]
    if others - _DEFAULTS != set(spec.fixed) or (len(operands), len(fields)) != (
        len(spec.operands),
        len(spec.fields),
    ):
        return None
    return spec, operands, fields


def _read_field(op: Op, field: Field, constants: Mapping[Value, Op]) -> Literal | None:
    text, type_ = op.properties.get(field.key, ""), op.result.type
    if field.choices:
        return next((name for name, choice in field.choices if choice == text), None)
    match field.kind:
        case Kind.I32:
            return op.integer(field.key)
        case Kind.TEXT:
            return op.string(field.key)
        case Kind.DIMS:
            return op.integers(field.key)
        case Kind.BITS:
            return read_constant(text, type_)
        case Kind.COMBINER:
            return _read_combiner(op)
        case Kind.REGION:
            return read_region(op, constants, read_op)
        case Kind.RESULT_INDEX:
            return 0
        case Kind.RESULT_ELEMENT:
            return str(element_of(type_))
        case Kind.RESULT_SHAPE:
            return shape_of(type_)
        case Kind.RESULT_LAYOUT:
            return layout_of(type_) or None


def _read_combiner(op: Op) -> str | None:
    """The name of the one op that a reduction's region applies to its two arguments."""
    for block in op.blocks():
        if len(block.ops) == 2 and block.ops[0].operands == block.arguments:
            term = read_op(block.ops[0])
            if term and not term[2] and block.ops[1].operands == block.ops[0].results:
                return term[0].term
    return None


def write_op(spec: PureOp, operands: Sequence[Value | None], fields: Sequence[Literal], type_: Type) -> Op:
    """The op of a term. Raises KeyError for a name that its field does not have."""
    op = Op(
        spec.name, [v for v in operands if v], [Value(type_) for _ in range(spec.results)], dict(spec.fixed)
    )
    if spec.name == "tt.dot_scaled":
        op.properties[_SEGMENTS] = write_array([int(v is not None) for v in operands])
    for field, value in zip(spec.fields, fields, strict=True):
        if field.kind == Kind.COMBINER:
            left, right, result = (Value(element_of(type_)) for _ in range(3))
            body = [Op(str(value), [left, right], [result]), Op(f"{spec.name}.return", [result])]
            op.regions = [[Block([left, right], body)]]
        elif field.kind == Kind.REGION:
            elements = [element_of(operand.type) for operand in op.operands]
            op.regions = [[write_region(str(value), spec.name, elements, write_op)]]
            op.results = [
                Value(replace(type_, element=e) if isinstance(type_, Tensor) else e) for e in elements
            ]
        elif field.key and (text := _write_field(field, value, type_)):
            op.properties[field.key] = text
    return op


def _write_field(field: Field, value: Literal, type_: Type) -> str:
    if isinstance(value, str):
        return dict(field.choices)[value] if field.choices else quote(value)
    if isinstance(value, tuple):
        return write_array(value)
    if field.kind == Kind.BITS:
        return write_constant(int(value), type_)
    return f"{value} : i32"


def write_array(entries: Sequence[int]) -> str:
    return f"array<i32: {', '.join(map(str, entries))}>"
