"""Append ops to a block. Arithmetic on constants is done here, so that known trip counts stay known."""

import operator
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from egg_triton.driver.loops.anatomy import CannotEditError, Definitions, Loop, can_run_early, integer_of
from egg_triton.ir.nodes import Op, Value, clone
from egg_triton.ir.ops import PURE_OPS
from egg_triton.ir.terms import Literal
from egg_triton.ir.translation import write_op
from egg_triton.ir.types import I1, Scalar, Tensor, Type, bits_of, element_of, shape_of

type Shape = tuple[int, ...]

I32, I64 = Scalar("i32"), Scalar("i64")
MOST_ELEMENTS = 1 << 20
"""Triton's limit on a tensor."""
_SIGNED: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add, "subi": operator.sub, "muli": operator.mul, "andi": operator.and_,
    "ori": operator.or_, "maxsi": max, "minsi": min, "shli": operator.lshift, "shrsi": operator.rshift,
    "slt": operator.lt, "sle": operator.le, "eq": operator.eq,
}  # fmt: skip
_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "divui": operator.floordiv, "remui": operator.mod, "minui": min, "maxui": max, "ult": operator.lt,
}  # fmt: skip
_PREDICATES = ("slt", "sle", "eq", "ult")
_RIGHT_IDENTITY = {"addi": 0, "subi": 0, "muli": 1, "divui": 1, "maxui": 0}


def shaped(shape: Shape, like: Type) -> Type:
    """The type with that shape, and the elements of `like`."""
    return Tensor(shape, element_of(like)) if shape else element_of(like)


@dataclass
class Builder:
    definitions: Definitions
    location: str
    ops: list[Op] = field(default_factory=list)
    built: dict[tuple[object, ...], Value] = field(default_factory=dict)

    def nested(self) -> "Builder":
        return Builder(self.definitions, self.location)

    def append(self, op: Op) -> Op:
        op.location = op.location or self.location
        self.definitions.update((result, inner) for inner in op.walk() for result in inner.results)
        self.ops.append(op)
        return op

    def pure(self, name: str, type_: Type, *operands: Value, fields: Sequence[Literal] = ()) -> Value:
        if (key := (name, type_, *operands, *fields)) not in self.built:
            self.built[key] = self.append(write_op(PURE_OPS[name], operands, fields, type_)).result
        return self.built[key]

    def copy(self, op: Op, operands: Sequence[Value], shape: Shape | None = None) -> Op:
        """The op on other operands, and with results of another shape if one is given."""
        new = clone(replace(op, operands=list(operands), copied_from=op.origin))
        for result in new.results if shape is not None else ():
            result.type = shaped(shape or (), result.type)
        if op.name == "arith.constant" and shape is not None:
            new.properties["value"] = f"{op.properties['value'].rpartition(' : ')[0]} : {new.result.type}"
        return self.append(new)

    def known(self, value: Value) -> int | None:
        return integer_of(value, self.definitions)

    def constant(self, number: int, type_: Type) -> Value:
        fields = (number, str(element_of(type_)), shape_of(type_))
        return self.pure("arith.constant", type_, fields=fields)

    def arith(self, name: str, x: Value, y: Value | int) -> Value:
        """An integer op of `arith`, or the comparison that has this predicate."""
        y = self.constant(y, x.type) if isinstance(y, int) else y
        left, right = self.known(x), self.known(y)
        type_ = shaped(shape_of(x.type), I1) if name in _PREDICATES else x.type
        if left is not None and right is not None:
            modulus = 1 << bits_of(x.type)
            if name in _UNSIGNED:
                return self.constant(int(_UNSIGNED[name](left % modulus, right % modulus)), type_)
            return self.constant(int(_SIGNED[name](left, right)), type_)
        if right is not None and right == _RIGHT_IDENTITY.get(name):
            return x
        if name in ("addi", "maxui") and left == 0:
            return y
        if name in ("muli", "minui") and 0 in (left, right):
            return self.constant(0, type_)
        if name in _PREDICATES:
            return self.pure("arith.cmpi", type_, x, y, fields=[name])
        return self.pure(f"arith.{name}", type_, x, y)

    def select(self, condition: Value, x: Value, y: Value | int) -> Value:
        y = self.constant(y, x.type) if isinstance(y, int) else y
        if (known := self.known(condition)) is not None or x is y:
            return x if known else y
        return self.pure("arith.select", x.type, condition, x, y)

    def resized(self, value: Value, like: Type, *, signed: bool = False) -> Value:
        """Extended or truncated to the elements of `like`."""
        type_, bits = shaped(shape_of(value.type), like), bits_of(value.type)
        if type_ == value.type:
            return value
        if (known := self.known(value)) is not None:
            return self.constant(known if signed else known % (1 << bits), type_)
        name = "trunci" if bits_of(like) < bits else "extsi" if signed else "extui"
        return self.pure(f"arith.{name}", type_, value, fields=[str(element_of(like))])

    def expanded(self, value: Value, axis: int) -> Value:
        shape = shape_of(value.type)
        type_ = shaped((*shape[:axis], 1, *shape[axis:]), value.type)
        return self.pure("tt.expand_dims", type_, value, fields=[axis])

    def filled(self, value: Value, shape: Shape) -> Value:
        """A scalar's splat, or a tensor's broadcast."""
        if shape_of(value.type) == shape:
            return value
        if (known := self.known(value)) is not None:
            return self.constant(known, shaped(shape, value.type))
        name = "tt.broadcast" if shape_of(value.type) else "tt.splat"
        return self.pure(name, shaped(shape, value.type), value, fields=[shape])

    def range(self, size: int) -> Value:
        return self.pure("tt.make_range", shaped((size,), I32), fields=[0, size])

    def laid(self, line: Value, axis: int, shape: Shape) -> Value:
        """A one-dimensional value, along an axis of the shape."""
        for at in range(len(shape)):
            line = line if at == axis else self.expanded(line, at)
        return self.filled(line, shape)

    def reshaped(self, value: Value, shape: Shape) -> Value:
        return self.pure("tt.reshape", shaped(shape, value.type), value, fields=[shape])


class Ahead:
    """Computes, ahead of some code, values that it computes inside."""

    def __init__(self, inside: Set[Value], build: Builder) -> None:
        self.inside, self.build = inside, build
        self.values: dict[Value, Value] = {}

    def first(self, value: Value) -> Value:
        if value in self.inside and value not in self.values:
            op = self.build.definitions.get(value)
            if not op or not can_run_early(op, self.build.definitions):
                raise CannotEditError(f"{op.name if op else 'an inner argument'} cannot run before the loop")
            copied = self.build.copy(op, [self.first(operand) for operand in op.operands])
            # A hint promises something only where the code reaches it.
            copied.attributes.clear()
            self.values.update(zip(op.results, copied.results, strict=True))
        return self.values.get(value, value)


class Preheader(Ahead):
    """Computes before a loop what its first trip would."""

    def __init__(self, loop: Loop, build: Builder) -> None:
        super().__init__(loop.inside, build)
        self.loop, self.values = loop, {loop.counter: loop.lower, **loop.initial}


def substitute(root: Op, values: Mapping[Value, Value]) -> None:
    for op in root.walk():
        op.operands = [values.get(operand, operand) for operand in op.operands]
