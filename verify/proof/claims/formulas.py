"""Evaluate a rule's expressions, and the formulas of `@means`, to terms over unknown inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.ops.operands import FLOATS, INTEGERS, NOTHING, is_pointer, width
from egg_triton.ir.terms import (
    ABSENT,
    BITS,
    BOTH,
    CACHE_HINTS,
    CACHED,
    CARRIED,
    FINAL,
    HOISTED,
    NUMBER,
    RELOADED,
    START,
    STORED,
)
from egg_triton.rules.language.sexpr import Expr, as_written
from egg_triton.verify.proof.claims import primitives
from egg_triton.verify.proof.claims.primitives import Datum, NoResultError, as_term, known
from egg_triton.verify.proof.claims.vocabulary import OF_TYPES, Meaning, Vocabulary
from egg_triton.verify.proof.logic import elements, terms
from egg_triton.verify.proof.logic.signatures import (
    LOAD,
    STORE,
    IllTypedError,
    UnmodelledError,
    WrongElementError,
)
from egg_triton.verify.proof.logic.terms import Term, compare
from egg_triton.verify.proof.logic.witnesses import GRID

type Moment = tuple[tuple[int, int], ...]
"""The trip that each running loop is on."""

RANGE, LOADED, STORING = "%range", "%load", "%store"
"""The forms that a pattern's `tt.make_range`, `loads` and `stores` take."""
_DEEPEST, _STRIDE = 40, 8


@dataclass(frozen=True)
class Value:
    """A value of the program's, as opposed to a number of the rule's."""

    term: Term


@dataclass(frozen=True)
class Free:
    """A value of which only the type is known. In a loop it may differ from trip to trip."""

    name: str
    element: str
    shape: Dims


@dataclass
class Lazy:
    expr: Expr
    scope: Scope
    values: dict[Moment, Datum] = field(default_factory=dict)


@dataclass(frozen=True)
class Scope:
    names: dict[str, Datum]
    is_formula: bool = False
    """In a formula, scalars are spread to meet tensors, and sums do not overflow."""
    frame: Dims = ()
    """The shape whose positions `index` and `at` speak of."""


class OutsideError(Exception):
    """A value that exists only in a loop was asked for outside it."""

    def __init__(self, loop: int) -> None:
        super().__init__()
        self.loop = loop


@lru_cache(maxsize=4096)
def literal(atom: str) -> Datum:
    """None for a name."""
    if (expr := Expr(atom)).is_name:
        return None
    if expr.string is not None:
        return expr.string
    if atom in ("true", "false"):
        return atom == "true"
    return int(text) if (text := str(expr)).lstrip("+-").isdigit() else float(text)


@dataclass
class Evaluator:
    known: Vocabulary
    trips: dict[int, int] = field(default_factory=dict)
    """How often each loop runs."""
    invariant: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each free value, the loops that it is used outside of."""
    is_strict: bool = False
    """Whether it is an error to use outside a loop what is not yet known to be invariant."""
    may_be_poison: bool = False
    counters: Collection[str] = ()
    """The free values that count a loop's trips. One whose loop has none is as good as poison."""
    is_inductive: bool = False
    """Whether each loop starts from any state, in place of its own first one."""
    givens: list[Term] = field(default_factory=list)
    """What must hold for the expressions so far to have had values."""
    demands: dict[Term, str] = field(default_factory=dict)
    """What the steps so far need of their operands, and how each says so."""
    kept: set[str] = field(default_factory=set)
    """The types whose subnormals a condition says are not flushed."""
    choices: dict[Term, tuple[Meaning, Scope]] = field(default_factory=dict)
    """The inputs that stand for steps which may give any of several results."""
    steps: dict[object, int] = field(default_factory=dict)
    accesses: list[tuple[int, Term, Moment]] = field(default_factory=list)
    """Each `Reloaded`, with its load's number."""
    accumulators: dict[int, Term] = field(default_factory=dict)
    depth: int = 0

    def term(self, expr: Expr, scope: Scope, moment: Moment) -> Term:
        if not isinstance(found := self.evaluate(expr, scope, moment), Value):
            raise UnmodelledError(f"{as_written(str(expr))}, which is no value")
        return found.term

    def condition(self, expr: Expr, scope: Scope, moment: Moment = ()) -> Datum:
        """A bool, or a term. What has no result is false."""
        try:
            found = self.evaluate(expr, scope, moment)
        except NoResultError:
            return False
        found = found.term if isinstance(found, Value) else found
        if isinstance(found, np.ndarray) and found.dtype == bool:
            return bool(found.all()) if found.all() or not found.any() else as_term(found)
        if not (isinstance(found, bool | np.bool_) or (isinstance(found, Term) and found.element == "i1")):
            raise IllTypedError(f"{as_written(str(expr))} as a condition")
        return found if isinstance(found, Term) else bool(found)

    def evaluate(self, expr: Expr, scope: Scope, moment: Moment = ()) -> Datum:
        if expr.atom:
            if expr.atom in scope.names:
                return self.resolved(scope.names[expr.atom], moment)
            if (value := literal(expr.atom)) is not None:
                return value
            return self.evaluate(self.known.declared[expr.atom].items[2], Scope({}), moment)
        head, arguments = expr.head, expr.arguments
        if primitives.is_primitive(head):
            return self.primitive(head, [self.evaluate(x, scope, moment) for x in arguments], scope)
        if head in ("and", "or", "not", "implies", "if", "surely"):
            return self.logic(head, arguments, scope, moment)
        if head in (CARRIED, FINAL):
            return Value(self.carried(head, arguments, scope, moment))
        if head in ("trip", "on-trip"):
            if self.is_inductive:
                raise UnmodelledError("a trip's number, in an induction")
            if (loop := self.evaluate(arguments[0], scope, moment)) not in dict(moment):
                raise OutsideError(loop)
            if head == "trip":
                return dict(moment)[loop]
            other = dict(moment) | {loop: known(self.evaluate(arguments[1], scope, moment))}
            return self.evaluate(arguments[2], scope, tuple(sorted(other.items())))
        if head == "where":
            if (demand := self.condition(arguments[0], scope, moment)) is False:
                raise IllTypedError(f"a step that needs {as_written(str(arguments[0]))}")
            self.demands[as_term(demand)] = as_written(str(arguments[0]))
            return self.evaluate(arguments[1], scope, moment)
        if head == "tabulate":
            if min(shape := known(self.evaluate(arguments[0], scope, moment)), default=1) < 1:
                raise IllTypedError(f"a tensor of the shape {shape}")
            return Value(terms.splat(self.term(arguments[1], replace(scope, frame=shape), moment), shape))
        if head in self.known.meanings:
            return self.meant(head, [Lazy(x, scope) for x in arguments], scope, moment)
        if head in (BITS, NUMBER, *OF_TYPES):
            moment = self.inside(moment)
        values = [self.evaluate(x, scope, moment) for x in arguments]
        if self.known.kind(head) == "primitive":
            inner = replace(scope, names={f"_{at}": value for at, value in enumerate(values)})
            return self.evaluate(self.known.declared[head].items[4], inner, moment)
        if head in OF_TYPES:
            return _of_type(head, values[0])
        if self.known.is_term(head) or head in (RANGE, LOADED, STORING):
            return Value(self.built(head, values, scope, moment))
        return self.of_elements(head, values, scope)

    def inside(self, moment: Moment) -> Moment:
        """A moment at which every value exists, for when only a value's type is wanted."""
        return tuple(sorted((dict.fromkeys(self.trips, 0) | dict(moment)).items()))

    def resolved(self, entry: Datum, moment: Moment) -> Datum:
        if isinstance(entry, Lazy):
            if moment not in entry.values or self.is_strict:
                entry.values[moment] = self.evaluate(entry.expr, entry.scope, moment)
            return entry.values[moment]
        if not isinstance(entry, Free):
            return entry
        if entry.element == NOTHING:
            return Value(terms.ABSENT)
        outside = set(self.trips).difference(dict(moment), self.invariant[entry.name])
        if outside and self.is_strict:
            raise OutsideError(min(outside))
        self.invariant[entry.name] |= outside
        trips = (f" on trip {trip}" for loop, trip in moment if loop not in self.invariant[entry.name])
        x = terms.unknown(entry.name + "".join(trips), entry.element, entry.shape)
        return Value(or_poison(x) if self.may_be_poison or entry.name in self.counters else x)

    def primitive(self, head: str, values: list[Datum], scope: Scope) -> Datum:
        if any(isinstance(x, Value) for x in values):
            if head not in ("=", "!=") or not all(isinstance(x, Value) for x in values):
                raise TypeError(f"{head} of a value")
            x, y = (each.term for each in values)
            if x.element != y.element or (x.shape != y.shape and x.shape and y.shape):
                return head != "="
            equal = x.is_absent or terms.same(x, y)
            return equal if head == "=" else _negated(equal)
        result = primitives.call(head, values, exactly=scope.is_formula)
        if isinstance(result, Term) and not scope.is_formula:
            self.givens.append(terms.negated(terms.is_poison(result)))
        return result

    def logic(self, head: str, arguments: Sequence[Expr], scope: Scope, moment: Moment) -> Datum:
        if head == "if":
            if isinstance(test := self.condition(arguments[0], scope, moment), bool):
                return self.evaluate(arguments[2 - test], scope, moment)
            x, y = (self.evaluate(each, scope, moment) for each in arguments[1:])
            if isinstance(x, Value):
                return Value(terms.select(test, x.term, y.term))
            return terms.select(test, as_term(x), as_term(y))
        deciding, open_ = head != "and", []
        for at, argument in enumerate(arguments):
            part = self.condition(argument, scope, moment)
            part = _negated(part) if head in ("not", "implies") and not at else part
            if part is deciding:
                return deciding
            open_ += [part] * isinstance(part, Term)
        return (terms.any_of if deciding else terms.all_of)(*open_) if open_ else not deciding

    def carried(self, head: str, arguments: Sequence[Expr], scope: Scope, moment: Moment) -> Term:
        loop = known(self.evaluate(arguments[0], scope, moment))
        if loop not in self.trips or (head == CARRIED and loop not in dict(moment)):
            raise OutsideError(loop)
        trip = dict(moment)[loop] if head == CARRIED else self.trips[loop]
        outside = tuple(each for each in moment if each[0] != loop)
        if not trip:
            first = self.term(arguments[1], scope, outside)
            name = " ".join(["carried", *(_spelling(each, scope) for each in arguments)])
            return or_poison(terms.unknown(name, first.element, first.shape)) if self.is_inductive else first
        # Earlier trips come first, so that Python's stack need not hold them all.
        for earlier in range(_STRIDE, trip - 1, _STRIDE) if head == FINAL else ():
            self.term(arguments[2], scope, tuple(sorted([*outside, (loop, earlier)])))
        return self.term(arguments[2], scope, tuple(sorted([*outside, (loop, trip - 1)])))

    def meant(self, head: str, arguments: Sequence[Datum], scope: Scope, moment: Moment) -> Datum:
        """What a step is, or the formula that a fact stands for."""
        sorts = self.known.sorts(head)
        if (meaning := self.fitting(head, arguments, moment)) is None:
            raise UnmodelledError(f"{as_written(head)} of these arguments, which no @means covers")
        first = (
            self.resolved(arguments[sorts.index("Value")], self.inside(moment)) if "Value" in sorts else None
        )
        names = {name.atom: x for name, x in zip(meaning.parameters, arguments, strict=False)}
        inner = Scope(names, True, first.term.shape if first else ())
        if len(meaning.parameters) > len(arguments) and first:
            given = (self.resolved(x, moment) for x in arguments)
            key = (head, *((*elements.flat(x.term),) if isinstance(x, Value) else x for x in given))
            name = f"{as_written(head)} {self.steps.setdefault(key, len(self.steps))}"
            self.choices[result := terms.unknown(name, first.term.element, first.term.shape)] = meaning, inner
            if (allowed := self.allows(result, result, moment)) is False:
                raise IllTypedError(f"{as_written(head)} of {first.term.element}")
            self.givens.append(terms.may_hold(as_term(allowed)))
            return Value(result)
        if (depth := self.depth) > _DEEPEST:
            raise UnmodelledError(f"{as_written(head)}, whose @means refers to itself")
        try:
            self.depth += 1
            return (self.evaluate if self.known.is_term(head) else self.condition)(
                meaning.body, inner, moment
            )
        except NoResultError:
            raise IllTypedError(f"{as_written(head)} of arguments that its @means does not take") from None
        finally:
            self.depth = depth

    def fitting(self, head: str, arguments: Sequence[Datum], moment: Moment) -> Meaning | None:
        for meaning in self.known.meanings[head]:
            pairs = zip(meaning.parameters, arguments, strict=False)
            if all(x.is_name or literal(x.atom) == known(self.resolved(y, moment)) for x, y in pairs):
                return meaning
        return None

    def allows(self, choice: Term, result: Term, moment: Moment) -> Datum:
        meaning, scope = self.choices[choice]
        names = scope.names | {meaning.parameters[-1].atom: Value(result)}
        return self.condition(meaning.body, replace(scope, names=names), moment)

    def built(self, head: str, values: list[Datum], scope: Scope, moment: Moment) -> Term:
        operands = [x.term for x in values if isinstance(x, Value)]
        fields = [x for x in values if not isinstance(x, Value)]
        if head in (BITS, NUMBER):
            return self.constant(head, fields[0], operands[0].element, operands[0].shape)
        if head == "arith.constant":
            return self.constant(BITS, *fields)
        if head in (RANGE, "tt.make_range"):
            start, end = fields
            shape = end if head == RANGE else (known(end) - known(start),)
            if shape[0] <= 0:
                raise IllTypedError("an empty tt.make_range")
            self.givens += [
                compare("sge", as_term(start), -(2**31)),
                compare("slt", as_term(start), 2**31 - shape[0]),
            ]
            return terms.make(terms.RANGE, [terms.resized(as_term(start), "i32")], (), "i32", shape)
        fields = [*map(known, fields)]
        if head in GRID:
            program, count = (terms.unknown(f"{name} {fields[0]}", "i32") for name in GRID)
            self.givens += [compare("sge", program, 0), compare("slt", program, count)]
            return count if head == GRID[1] else program
        if head in (RELOADED, LOADED, HOISTED):
            load = terms.build(LOAD, operands, *memory_at(fields[0], None if head == HOISTED else moment))
            self.accesses += [(fields[0], load, moment)] * (head != LOADED)
            return load
        if head in (STORED, STORING):
            return terms.build(STORE, operands, *memory_at(fields[0], moment))
        if head == BOTH and all(x.head in (STORE, BOTH) for x in operands):
            return terms.make(BOTH, operands, (), NOTHING)
        if head == CACHED and fields[0] in CACHE_HINTS.get(operands[0].head.replace(BOTH, STORE), ()):
            return operands[0]
        if head in (BOTH, CACHED):
            raise IllTypedError(" ".join([head, "of", *(x.head for x in operands), *map(repr, fields)]))
        if head == START:
            like = self.accumulators.setdefault(fields[0], operands[0])
            zero = self.constant(BITS, 0, like.element, like.shape)
            poison = terms.make(terms.POISON, (), (), like.element, like.shape)
            return terms.build(
                "arith.select", [operands[1], poison if operands[0].is_absent else operands[0], zero]
            )
        if head == ABSENT:
            return terms.ABSENT
        if head == "tt.unsplat" and operands[0].is_absent:
            return terms.ABSENT
        if head not in TERM_OPS:
            raise UnmodelledError(f"the step {as_written(head)}, which has no @means")
        if scope.is_formula and TERM_OPS[head].elementwise and operands:
            shape = max((x.shape for x in operands), key=len)
            operands = [x if x.shape else terms.splat(x, shape) for x in operands]
        return terms.build(head, operands, *fields)

    def constant(self, head: str, number: Datum, element: str, shape: Dims) -> Term:
        if element not in (*INTEGERS, *FLOATS):
            raise IllTypedError(f"a constant of {element}")
        x = as_term(number)
        if head == NUMBER and element in INTEGERS:
            self.givens.append(
                compare("olt", terms.apply("math.absf", x), 2.0**63)
                if x.head != "arith.sitofp"
                else terms.TRUE
            )
            x = primitives.to_integer(x)
        x = terms.converted(x, element) if x.is_float else terms.resized(x, element)
        return x if x.shape else terms.make(terms.UNIFORM, [x], (), element, shape)

    def of_elements(self, head: str, values: list[Datum], scope: Scope) -> Datum:
        match head, values:
            case "signed", [Value(x)] if not x.is_absent:
                return terms.resized(x, "i64", signed=True)
            case "unsigned", [Value(x)] if not x.is_absent:
                return terms.resized(x, "i64")
            case "number", [Value(x)] if x.element in INTEGERS:
                return terms.cast("arith.uitofp" if x.element == "i1" else "arith.sitofp", x, "f64")
            case "number", [Value(x)] if x.is_float:
                return terms.converted(x, "f64")
            case "converted", [Value(x), str(element)] if x.is_float and element in FLOATS:
                return Value(terms.converted(x, element))
            case "subnormals-kept", [str(element)]:
                self.kept.add(element)
                return True
            case "index", [axis] if 0 <= known(axis) < len(scope.frame):
                return np.indices(scope.frame)[axis]
            case "at", [Value(x), axis, position] if 0 <= known(axis) < len(x.shape) == len(scope.frame):
                if {at for at, size in enumerate(x.shape) if size != scope.frame[at]} - {axis}:
                    raise NoResultError
                index = [*np.indices(scope.frame)]
                index[axis] = np.broadcast_to(known(position), scope.frame)
                try:
                    flat = np.ravel_multi_index(index, x.shape)
                except ValueError:
                    raise NoResultError from None
                return Value(terms.make(terms.TAKE, [x], [*map(int, flat.flat)], x.element, scope.frame))
            case "is-bits", [Value(x), bits]:
                return primitives.call("=", [self.of_elements("unsigned", [Value(x)], scope), bits])
            case "is-number", [Value(x), value]:
                return terms.same(self.of_elements("number", [Value(x)], scope), as_term(value))
        if head == "converted":
            raise WrongElementError(f"a conversion of {values[0].term.element} to {values[1]}")
        if self.known.is_fact(head):
            raise UnmodelledError(f"the fact {as_written(head)}, which has no @means")
        raise NoResultError


def memory_at(access: int, moment: Moment | None) -> tuple[int, ...]:
    """Names memory as an access finds it; or, with no moment, as it is before that access's loop."""
    return (access, -1) if moment is None else (access, *(trip for _, trip in moment))


def or_poison(x: Term) -> Term:
    """An input that may also be poison."""
    if is_pointer(x.element):
        return x
    poison = terms.make(terms.POISON, (), (), x.element, x.shape)
    return terms.build("arith.select", [terms.unknown(f"#{x.fields[0]} is poison", "i1"), poison, x])


def _spelling(expr: Expr, scope: Scope) -> str:
    """In the rule's own names, so that two expressions with one spelling have one value."""
    if expr.items:
        return f"({' '.join([expr.head, *(_spelling(each, scope) for each in expr.arguments)])})"
    entry = scope.names.get(expr.atom, expr.atom)
    if not isinstance(entry, Lazy):
        return str(entry.term.serial if isinstance(entry, Value) else entry)
    is_alias = entry.expr.atom or entry.scope.names is not scope.names
    return _spelling(entry.expr, entry.scope) if is_alias else expr.atom


def _negated(x: Datum) -> Datum:
    return terms.negated(x) if isinstance(x, Term) else not x


def _of_type(head: str, x: Datum) -> Datum:
    """Of a value; or of an element type, where only that is known yet."""
    element = x.term.element if isinstance(x, Value) else x
    if element == NOTHING:
        raise NoResultError
    if head == "shape-of":
        return x.term.shape
    tests = {
        "is-integer": element in INTEGERS,
        "is-float": element in FLOATS,
        "is-pointer": is_pointer(element),
    }
    return tests[head] if head in tests else width(element) if head == "width" else element
