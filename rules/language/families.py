"""A rule with variables over ops, as one rule for each op that they stand for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.ops import PURE_OPS, TRAITS, PureOp, ops_with
from egg_triton.rules.language.sexpr import Expr

type Refuse = Callable[[Expr, str], InputError]

MOST_MEMBERS = 400
_EACH = "..."


class _OtherArityError(Exception):
    """The rule does not fit this op."""


def members(bindings: Expr, parts: Sequence[Expr], refuse: Refuse) -> Iterator[tuple[str, tuple[Expr, ...]]]:
    """For each choice of ops that fits, what goes after the rule's name, and its parts with those ops."""
    choices = _choices(bindings, refuse)
    repeated = {
        before.atom
        for expr in (each for part in parts for each in part.walk())
        for before, after in zip(expr.items, expr.items[1:], strict=False)
        if after.atom == _EACH and before.is_name
    }
    found = []
    for ops in islice(product(*choices.values()), 20 * MOST_MEMBERS):
        try:
            member = _Member(dict(zip(choices, ops, strict=True)), repeated, parts)
            found.append(("".join(f"-{_short(op)}" for op in ops), tuple(map(member.written, parts))))
        except _OtherArityError:
            continue
        if len(found) > MOST_MEMBERS:
            raise refuse(bindings, f"this stands for over {MOST_MEMBERS} rules; ask for more traits")
    if not found:
        raise refuse(bindings, "no op has these traits, and as many operands as the rule gives it")
    return iter(found)


def _choices(bindings: Expr, refuse: Refuse) -> dict[str, list[PureOp]]:
    if not bindings.items or not all(each.items[1:] and each.items[0].is_name for each in bindings.items):
        raise refuse(bindings, "expected variables with their traits, as in :for ((f elementwise))")
    found = {}
    for binding in bindings.items:
        words = [word.atom for word in binding.arguments]
        for word in (word for word in binding.arguments if word.atom not in (*TRAITS, *PURE_OPS)):
            raise refuse(word, unknown_name("trait or op", word.atom or "(...)", [*TRAITS, *PURE_OPS]))
        traits = [word for word in words if word in TRAITS]
        terms = [*(ops_with(*traits) if traits else ()), *(word for word in words if word in PURE_OPS)]
        found[binding.head] = [PURE_OPS[term] for term in dict.fromkeys(terms)]
    return found


def _short(op: PureOp) -> str:
    """Two dialects have a `bitcast`."""
    return op.term if op.term == "arith.bitcast" else op.term.partition(".")[2]


class _Member:
    def __init__(self, ops: Mapping[str, PureOp], repeated: set[str], parts: Sequence[Expr]) -> None:
        self.ops, self.repeated = ops, repeated
        calls = (each for part in parts for each in part.walk() if each.head in ops)
        counts = (
            len(ops[call.head].operands) - len(call.arguments) + 2
            for call in calls
            if any(argument.atom == _EACH for argument in call.arguments)
        )
        self.count = next(counts, 0)
        """How often `...` repeats what stands before it."""

    def written(self, expr: Expr, turn: int | None = None) -> Expr:
        if expr.atom in self.ops:
            return replace(expr, atom=f'"{self.ops[expr.atom].term}"')
        if expr.atom:
            return (
                replace(expr, atom=f"{expr.atom}{turn + 1}")
                if turn is not None and expr.atom in self.repeated
                else expr
            )
        items: list[Expr] = []
        for at, item in enumerate(expr.items):
            if [each.atom for each in expr.items[at + 1 : at + 2]] == [_EACH]:
                items += [self.written(item, each) for each in range(self.count)]
            elif item.atom != _EACH:
                items.append(self.written(item, turn) if at or item.items else item)
        if op := self.ops.get(expr.head):
            if len(items) - 1 != len(op.operands):
                raise _OtherArityError
            fields = [Expr(f"{expr.head}.{field.name}", at=expr.at) for field in op.fields]
            items = [replace(items[0], atom=op.term), *items[1:], *fields]
        return replace(expr, items=tuple(items))
