"""Take a rule's query apart into conditions that each ask one thing, so that one can be blamed."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from egg_triton.ir.ops import TERM_OPS
from egg_triton.rules.language.sexpr import Expr, as_written, call


@dataclass(frozen=True)
class Condition:
    query: Expr
    """With no call inside a call."""
    written: Expr
    """The part of the rule that it comes from."""

    @property
    def variables(self) -> list[str]:
        return [name for name in self.query.variables() if not name.startswith("$")]

    @property
    def subject(self) -> Expr:
        """The term or the relation that it looks for."""
        return self.query.items[-1] if self.query.head == "=" else self.query


class Conditions:
    """Variables get `suffix`, so that the conditions of two rules can stand in one query."""

    def __init__(self, query: tuple[Expr, ...], constructors: Collection[str], suffix: str) -> None:
        self.constructors, self.suffix = constructors, suffix
        self.all: list[Condition] = []
        self.labels: dict[str, str] = {}
        """What to call each variable in a message."""
        for fact in query:
            self._fact(fact)

    def renamed(self, atom: Expr) -> Expr:
        if not atom.is_name or atom.atom.startswith("$"):
            return atom
        self.labels.setdefault(atom.atom + self.suffix, as_written(atom.atom))
        return replace(atom, atom=atom.atom + self.suffix)

    def _fresh(self, label: str) -> Expr:
        self.labels[name := f"%step{len(self.labels)}{self.suffix}"] = label
        return Expr(name)

    def _fact(self, fact: Expr) -> None:
        if fact.head == "=" and len(fact.arguments) == 2:
            left, right = sorted(fact.arguments, key=lambda side: side.head in self.constructors)
            if right.head in self.constructors:
                self._match(self._value(left, fact), right)
                return
        if fact.head in self.constructors:
            self._match(self._fresh("_"), fact)
            return
        # A term inside a relation is matched once the relation has said which value it is.
        nested = {at: self._fresh("_") for at, x in enumerate(fact.arguments) if x.head in self.constructors}
        arguments = [nested.get(at) or self._value(x, fact) for at, x in enumerate(fact.arguments)]
        self.all.append(Condition(call(fact.head, *arguments), fact))
        for at, variable in nested.items():
            self._match(variable, fact.arguments[at])

    def _value(self, expr: Expr, fact: Expr) -> Expr:
        """A variable or a constant that stands for an expression."""
        if expr.atom or not any(expr.variables()):
            return self.renamed(expr)
        arguments = [self._value(argument, fact) for argument in expr.arguments]
        variable = self._fresh(as_written(str(expr)))
        self.all.append(Condition(call("=", variable, call(expr.head, *arguments)), fact))
        return variable

    def _match(self, value: Expr, pattern: Expr) -> None:
        op = TERM_OPS.get(pattern.head)
        roles = [*op.operands, *(field.name for field in op.fields)] if op else []
        arguments, later = [], []
        for at, part in enumerate(pattern.arguments):
            label = f"{as_written(pattern.head)}'s {roles[at] if roles else f'argument {at + 1}'}"
            is_new = part.is_name and part.atom[0] != "$" and part.atom + self.suffix not in self.labels
            arguments.append(variable := self.renamed(part) if is_new else self._fresh(label))
            if not is_new:
                later.append((variable, part))
            elif self.labels[variable.atom] == "_":
                self.labels[variable.atom] = label
        self.all.append(Condition(call("=", value, call(pattern.head, *arguments)), pattern))
        for variable, part in later:
            if part.head in self.constructors:
                self._match(variable, part)
            else:
                self.all.append(Condition(call("=", variable, self._value(part, pattern)), pattern))
