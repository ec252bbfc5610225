"""What a rule assumes and what it claims, in one case of one pattern."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from egg_triton.ir.ops.operands import INTEGERS, width
from egg_triton.ir.terms import APPROX, CARRIED, FINAL
from egg_triton.rules.language.rulesets import Rule
from egg_triton.rules.language.sexpr import Expr, as_written, call
from egg_triton.verify.proof.claims import memory, primitives
from egg_triton.verify.proof.claims.cases import trips_of
from egg_triton.verify.proof.claims.constraints import Case
from egg_triton.verify.proof.claims.formulas import (
    LOADED,
    STORING,
    Evaluator,
    Free,
    Lazy,
    Moment,
    OutsideError,
    Scope,
    Value,
    memory_at,
)
from egg_triton.verify.proof.claims.memory import Reads, Writes
from egg_triton.verify.proof.claims.patterns import CONSTANT, ELEMENT, SHAPE, SURELY, Node, Pattern
from egg_triton.verify.proof.claims.primitives import Datum, NoResultError, as_term, known
from egg_triton.verify.proof.claims.vocabulary import stated
from egg_triton.verify.proof.logic import elements, terms
from egg_triton.verify.proof.logic.signatures import LOAD, STORE, IllTypedError
from egg_triton.verify.proof.logic.terms import Term, any_of, compare, holds, is_poison


@dataclass(frozen=True)
class Replaces:
    old: Term
    new: Term
    bounds: tuple[float, float, float] | None = None
    """An approximation's error, and the least and greatest magnitudes that it is for."""
    is_union: bool = False
    """Whether the old term may also stand for the new one."""


@dataclass(frozen=True)
class States:
    """A fact, or that a step allows a result."""

    condition: Term
    name: str
    arguments: tuple[tuple[str, Datum], ...]
    """Each as the rule names it, and its value."""


type Claim = Replaces | Reads | Writes | States


@dataclass
class Instance:
    assumptions: list[Term] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    numbers: dict[str, Datum] = field(default_factory=dict)
    """The rule's numbers, as its author would name them."""
    kept: set[str] = field(default_factory=set)
    has_choices: bool = False
    """Whether a step in it may give any of several results."""
    trips: list[int] = field(default_factory=list)
    guarded: list[Term] = field(default_factory=list)
    """The inputs that a fact speaks of."""
    earlier: list[Term] = field(default_factory=list)
    """The stores that a fact says have run."""
    is_memory_unknown: bool = False
    """Whether it has accesses whose memories no fact ties together."""


class MisfitError(Exception):
    """The rule matches, but what it builds has no type, or another type than what it replaces."""

    def __init__(self, problem: str, assumptions: list[Term]) -> None:
        super().__init__(problem)
        self.assumptions = assumptions


def has_dots(pattern: Pattern) -> bool:
    return any(x.head.startswith("tt.dot") for x in pattern.nodes)


def instance_of(
    rule: Rule, pattern: Pattern, case: Case, *, is_inductive: bool = False, is_steady: bool = False
) -> Instance | None:
    """None if the rule cannot match in this case. If it `is_steady`, free values are alike on all trips."""
    trips = {case[loop]: case[trips_of(loop)] for loop in pattern.loops}
    invariant: dict[str, set[int]] = defaultdict(lambda: set(trips) if is_steady else set())
    may_be_poison = rule.exactness == "exact" and not has_dots(pattern)
    while True:
        # Using a value outside a loop shows that it is the same on every trip, which changes earlier terms.
        marks = sum(map(len, invariant.values()))
        evaluator = Evaluator(
            pattern.known, trips, invariant, may_be_poison=may_be_poison, is_inductive=is_inductive
        )
        try:
            instance = _Builder(rule, pattern, case, evaluator).instance()
        except (NoResultError, IllTypedError):
            return None
        if is_steady or marks == sum(map(len, invariant.values())):
            return instance


def _of_subject(subject: Term | None, condition: Datum) -> Term:
    """A fact says nothing of an element that is poison."""
    if isinstance(condition, bool):
        return as_term(condition)
    if subject is None or subject.is_absent or (subject.shape and condition.shape not in ((), subject.shape)):
        return terms.may_hold(condition)
    return any_of(is_poison(subject), holds(condition))


class _Builder:
    def __init__(self, rule: Rule, pattern: Pattern, case: Case, evaluator: Evaluator) -> None:
        self.rule, self.pattern, self.case, self.evaluator = rule, pattern, case, evaluator
        self.scope = Scope(dict(case))
        self.found = Instance(trips=[*evaluator.trips.values()])
        self.equations: list[Node] = []

    def instance(self) -> Instance | None:
        pattern, names, evaluator = self.pattern, self.scope.names, self.evaluator
        for name in pattern.parents:
            names[name] = Lazy(Expr(pattern.find(name)), self.scope)
        self.bind_values()
        self.bind_numbers()
        counters = (names.get(pattern.find(x.arguments[0])) for x in pattern.met if x.name == "counts")
        evaluator.counters = {each.name for each in counters if isinstance(each, Free)}
        for formula, subject in pattern.formulas:
            self.assume(partial(self.formula, formula, subject), touch=True)
        for node in (node for node in pattern.nodes if node.head in pattern.known.meanings):
            for moment in self.moments({*evaluator.trips}):
                evaluator.evaluate(Expr(node.result), self.scope, moment)
        # The steps that the rule matches were built by others, who proved what they need.
        self.found.assumptions += map(terms.may_hold, evaluator.demands)
        evaluator.demands.clear()
        try:
            self.found.claims = [*dict.fromkeys(self.claims())]
        except IllTypedError as error:
            if self.assumed():
                raise MisfitError(str(error), [*self.found.assumptions, *evaluator.givens]) from None
            return None
        if not self.assumed():
            return None
        self.found.assumptions += evaluator.givens
        self.found.kept, self.found.has_choices = evaluator.kept, bool(evaluator.choices)
        self.name_numbers()
        return self.found

    def assumed(self) -> bool:
        for formula, subject in self.pattern.formulas:
            self.assume(partial(self.formula, formula, subject))
        for node in self.equations:
            self.assume(partial(self.equation, node))
        for moment in self.moments({*self.evaluator.trips}):
            self.found.assumptions += self.of_memory(moment)
        return terms.FALSE not in self.found.assumptions

    def accesses(self, moment: Moment) -> dict[int, Term]:
        """The loads and stores that the rule matches, by their numbers."""
        return {
            self.case[x.arguments[0]]: self.evaluator.term(
                call(x.head, *map(Expr, x.arguments)), self.scope, moment
            )
            for x in self.pattern.nodes
            if x.head in (LOADED, STORING)
        }

    def tied(self, *facts: str) -> list[tuple[int, ...]]:
        """The numbers of the accesses of each of these facts."""
        met = (x.arguments for x in self.pattern.met if x.name in facts)
        return [tuple(self.case[self.pattern.find(x)] for x in numbers) for numbers in met]

    def of_memory(self, moment: Moment) -> Iterator[Term]:
        accesses, ties = self.accesses(moment), self.tied("no-write-between", "together")
        self.found.is_memory_unknown |= len(accesses) > len(ties) + 1
        for first, second in ((accesses[a], accesses[b]) for a, b in ties if {a, b} <= accesses.keys()):
            self.found.earlier += [first] * (first.head == STORE and second.head != STORE)
            yield from memory.unchanged(first, second)
        for pair in (pair for pair in self.tied("apart") if {*pair} <= accesses.keys()):
            yield from memory.apart(*map(accesses.__getitem__, pair))
        for (number,) in (each for each in self.tied("unwritten-in-loop") if each[0] in accesses):
            load = accesses[number]
            yield from memory.unchanged(terms.build(LOAD, load.operands, *memory_at(number, None)), load)

    def neighbours(self, number: int, moment: Moment, kind: str, *facts: str) -> tuple[Term, ...]:
        """The accesses of a kind that surely run if this one does."""
        pairs = [*self.tied("together", *facts), *(pair[::-1] for pair in self.tied("together"))]
        found = (self.accesses(moment).get(other) for other, own in pairs if own == number)
        return tuple(each for each in found if each and each.head == kind)

    def type_of(self, value: str) -> tuple[str, tuple[int, ...]]:
        element, shape = (self.case[self.pattern.find(self.pattern.part(x, value))] for x in (ELEMENT, SHAPE))
        return element, shape or ()

    def label(self, name: str) -> str:
        shown = self.pattern.shown(name)
        taken = [x.name for x in self.scope.names.values() if isinstance(x, Free)]
        stem = shown if shown.isidentifier() or "-" in shown else "x"
        return next(x for x in (stem, *(f"{stem}{n}" for n in range(2, len(taken) + 3))) if x not in taken)

    def bind_values(self) -> None:
        pattern, names = self.pattern, self.scope.names
        defined: dict[str, Node] = {}

        def reaches(start: str, goal: str) -> bool:
            return start == goal or (
                start in defined and any(reaches(x, goal) for x in earlier(defined[start]))
            )

        def earlier(node: Node) -> tuple[str, ...]:
            return node.arguments[: 2 if node.head in (CARRIED, FINAL) else None]

        for node in sorted(pattern.nodes, key=lambda node: node.head == CONSTANT):
            if node.result in defined or any(reaches(x, node.result) for x in earlier(node)):
                self.equations.append(node)
            else:
                defined[node.result] = node
        for value in [x for x, sort in pattern.sorts.items() if sort == "Value" and x == pattern.find(x)]:
            if value not in defined:
                names[value] = Free(self.label(value), *self.type_of(value))
            elif defined[value].head != CONSTANT:
                names[value] = Lazy(
                    call(defined[value].head, *map(Expr, defined[value].arguments)), self.scope
                )
        for node in (node for node in pattern.nodes if node.head == CONSTANT):
            constant = self.constant(node.result)
            names[node.result if node not in self.equations else f"{node.result} constant"] = Value(constant)

    def constant(self, value: str) -> Term:
        """A constant is unknown too, unless the rule gives its bits or its number."""
        element, shape = self.type_of(value)
        names, find = self.scope.names, self.pattern.find
        facts = [
            (x.name, find(x.arguments[1])) for x in self.pattern.constants if find(x.arguments[0]) == value
        ]
        x = terms.unknown(f"#{value}", element)
        for name, number in (fact for fact in facts if fact[1] in self.case):
            if name == "is-number" and element in INTEGERS and not abs(names[number]) < 2**63:
                raise NoResultError
            x = (
                terms.constant(names[number], element)
                if name == "is-bits"
                else terms.number(names[number], element)
            )
        for name, number in facts:
            seen = self.evaluator.of_elements(
                "unsigned" if name == "is-bits" else "number", [Value(x)], self.scope
            )
            givens = [terms.same(seen, as_term(names.setdefault(number, seen)))]
            if name == "is-number" and x.is_float:
                givens += [compare("ord", seen, seen), terms.negated(terms.same(seen, terms.number(-0.0)))]
            elif name == "is-number" and width(element) == 64:
                givens.append(compare("eq", x, primitives.to_integer(seen)))
            if x.head == terms.CONSTANT and any(elements.flat(each) == [terms.FALSE] for each in givens):
                raise NoResultError
            self.found.assumptions += [
                each for each in givens if each.operands[0] is not each.operands[1] or each.head != terms.SAME
            ]
        return terms.make(terms.UNIFORM, [x], (), element, shape)

    def bind_numbers(self) -> None:
        """A number is what some condition computes for it, or else it is unknown."""
        pattern, names = self.pattern, self.scope.names

        def unbound(expr: Expr) -> list[str]:
            return [pattern.find(x) for x in expr.variables() if x[0] != "$" and pattern.find(x) not in names]

        def defines(test: Expr) -> tuple[str, Expr] | None:
            sides = sorted(test.arguments, key=lambda x: not x.is_name)
            is_definition = test.head == "=" and sides[0].is_name and unbound(sides[0])
            return (pattern.find(sides[0].atom), sides[1]) if is_definition else None

        def declare(name: str) -> None:
            names[name] = terms.unknown(f"#{name}", "f64" if pattern.sorts.get(name) == "f64" else "i64")

        tests = [
            x
            for x in dict.fromkeys(pattern.tests)
            if not self.case.keys() >= {*map(pattern.find, x.variables())}
        ]
        while tests:
            waiting = []
            for test in tests:
                if (definition := defines(test)) and not unbound(definition[1]):
                    names[definition[0]] = self.evaluator.evaluate(definition[1], self.scope)
                elif unbound(test):
                    waiting.append(test)
                elif (holding := self.evaluator.evaluate(test, self.scope)) is False:
                    raise NoResultError
                elif isinstance(holding, Term) and holding.element == "i1":
                    self.found.assumptions.append(holds(holding))
            if len(waiting) == len(tests):
                computed = {definition[0] for test in tests if (definition := defines(test))}
                declare(min((x for test in tests for x in unbound(test)), key=computed.__contains__))
            tests = waiting
        for name in [x for x in pattern.sorts if pattern.find(x) not in names]:
            declare(pattern.find(name))

    def formula(self, formula: Expr, subject: str, moment: Moment) -> Term:
        about = (
            self.evaluator.term(Expr(subject), self.scope, moment) if subject not in ("", SURELY) else None
        )
        scope = replace(self.scope, is_formula=True, frame=about.shape if about else ())
        condition = _of_subject(
            terms.TRUE if subject == SURELY else about, self.evaluator.condition(formula, scope, moment)
        )
        self.found.guarded += terms.inputs_of([condition])
        return condition

    def equation(self, node: Node, moment: Moment) -> Term:
        other = (
            Expr(f"{node.result} constant")
            if node.head == CONSTANT
            else call(node.head, *map(Expr, node.arguments))
        )
        x, y = (self.evaluator.term(each, self.scope, moment) for each in (Expr(node.result), other))
        self.found.guarded += terms.inputs_of([x, y])
        return (
            terms.TRUE
            if x is y
            else any_of(terms.all_of(is_poison(x), is_poison(y)), holds(terms.same(x, y)))
        )

    def moments(self, loops: set[int]) -> Iterator[Moment]:
        return product(
            *([(loop, trip) for trip in range(self.evaluator.trips[loop])] for loop in sorted(loops))
        )

    def assume(self, condition: Callable[[Moment], Term], *, touch: bool = False) -> None:
        """It holds on every trip; and outside the loops, if all that it speaks of exists there.

        With `touch` it is only evaluated, to see early whether it is false and which values it reads.
        """
        evaluator = self.evaluator
        found = [*map(condition, self.moments({*evaluator.trips}))]
        if terms.FALSE in found:
            raise NoResultError
        if not found and not touch:
            evaluator.is_strict = True
            with suppress(OutsideError):
                found.append(condition(()))
            evaluator.is_strict = False
        self.found.assumptions += [] if touch else found

    def when(self, exprs: tuple[Expr, ...]) -> Iterator[Moment]:
        """Each trip of the loops that these must be in."""
        evaluator, loops = self.evaluator, set[int]()
        while evaluator.trips:
            probe = replace(evaluator, invariant=defaultdict(set), givens=[], demands={}, accesses=[])
            try:
                for expr in exprs:
                    with suppress(IllTypedError):
                        probe.evaluate(
                            expr, _forgetful(self.scope), tuple((loop, 0) for loop in sorted(loops))
                        )
                break
            except OutsideError as error:
                if error.loop in loops or error.loop not in evaluator.trips:
                    return iter(())
                loops.add(error.loop)
        return self.moments(loops)

    def claims(self) -> Iterator[Claim]:
        known_, names = self.pattern.known, self.scope.names
        built = {x.items[1].atom: x.items[2] for x in self.rule.actions if x.head == "let"}
        actions = []
        for action in map(stated, self.rule.actions):
            step = built.get(action.items[1].atom, Expr()) if action.head == "union" else Expr()
            if known_.kind(step.head) == "constructor" and step.head not in (
                *known_.meanings,
                *known_.in_schema,
            ):
                # A new step that has no meaning is whatever it is first united with.
                built[action.items[1].atom] = action.items[2]
            else:
                actions.append(action)
        names |= {name: Lazy(expr, self.scope) for name, expr in built.items()}
        for action in actions:
            if action.head == "union":
                yield from self.union(*self.oriented(action.items[1], action.items[2], built))
            elif action.head in ("is-bits", "is-number") or (
                action.head in known_.meanings and known_.is_fact(action.head)
            ):
                yield from (
                    ()
                    if known_.says_nothing(action.head) and action.head in known_.meanings
                    else self.fact(action)
                )
        yield from (
            States(terms.may_hold(x), text, ())
            for x, text in self.evaluator.demands.items()
            if x is not terms.TRUE
        )
        for number, load, moment in [*self.evaluator.accesses]:
            if (old := self.accesses(moment).get(number)) and old.head == LOAD:
                self.found.is_memory_unknown |= load.fields != old.fields and not self.tied(
                    "unwritten-in-loop"
                )
                yield Reads(old, load, self.neighbours(number, moment, LOAD, "no-write-between"))

    def writes(self, old: Term, new: Term, moment: Moment) -> Claim:
        """Only a refinement may take over a neighbour's work: two stores are never the same effect."""
        stores, number = memory.stores_in(new), int(str(old.fields[0]))
        if any(each.head != STORE for each in stores):
            raise IllTypedError("something other than a Stored term for a store")
        sizes = [math.prod(each.operands[0].shape) for each in (old, *stores)]
        if all(each.fields == old.fields for each in stores) and (
            sum(sizes[1:]) <= sizes[0] or "refines" not in self.rule.tags
        ):
            return Writes(old, new)
        others = self.neighbours(number, moment, STORE)
        if "refines" not in self.rule.tags:
            return States(
                terms.FALSE, "that it is tagged ;; @refines, as a rule that moves a store must be,", ()
            )
        if not {each.fields for each in stores} <= {each.fields for each in (old, *others)}:
            return States(terms.FALSE, "(together first second), which moving a store needs,", ())
        return Writes(old, new, others)

    def oriented(self, first: Expr, second: Expr, built: dict[str, Expr]) -> tuple[Expr, Expr]:
        """What is replaced, and what replaces it."""

        def rank(side: Expr) -> int:
            """A matched term is older than one of its parts, which is older than what the rule builds."""
            if not side.is_name or side.atom in built:
                return 2
            return int(all(node.result != self.pattern.find(side.atom) for node in self.pattern.nodes))

        is_reversed = "refines" not in self.rule.tags and rank(second) < rank(first)
        old, new = (second, first) if is_reversed else (first, second)
        return old, built[new.atom] if built.get(new.atom, new).head == APPROX and new.atom else new

    def union(self, first: Expr, second: Expr) -> Iterator[Claim]:
        evaluator = self.evaluator
        for moment in self.when((first, second)):
            old, new = (evaluator.term(side, self.scope, moment) for side in (first, second))
            if old.head == STORE:
                yield self.writes(old, new, moment)
                continue
            if (old.element, old.shape) != (new.element, new.shape):
                raise IllTypedError(f"a value of {_described(new)} for one of {_described(old)}")
            if old in evaluator.choices and "refines" in self.rule.tags:
                meaning, scope = evaluator.choices[old]
                given = [
                    (x.atom, evaluator.resolved(scope.names[x.atom], moment)) for x in meaning.parameters[:-1]
                ]
                allowed = _of_subject(given[0][1].term, evaluator.allows(old, new, moment))
                yield States(
                    allowed,
                    str(old.fields[0]).split()[0],
                    (*given, (meaning.parameters[-1].atom, Value(new))),
                )
            elif second.head == APPROX:
                error, low, high = (
                    known(evaluator.evaluate(x, self.scope, moment)) for x in second.arguments[1:]
                )
                yield Replaces(old, new, (error, low, high))
            else:
                yield Replaces(old, new, is_union="refines" not in self.rule.tags)

    def fact(self, fact: Expr) -> Iterator[Claim]:
        evaluator = self.evaluator
        sorts = self.pattern.known.sorts(fact.head)
        subjects = tuple(x for x, sort in zip(fact.arguments, sorts, strict=True) if sort == "Value")
        for moment in self.when((*subjects, fact)):
            values = [evaluator.evaluate(x, self.scope, moment) for x in fact.arguments]
            subject = next((x.term for x in values if isinstance(x, Value)), None)
            if any(x.body.head == "surely" for x in self.pattern.known.meanings.get(fact.head, ())):
                subject = terms.TRUE
            try:
                condition = evaluator.condition(fact, self.scope, moment)
            except IllTypedError:
                condition = False
            names = (as_written(x.atom) if x.is_name else "" for x in fact.arguments)
            yield States(
                _of_subject(subject, condition), as_written(fact.head), (*zip(names, values, strict=True),)
            )

    def name_numbers(self) -> None:
        pattern, names = self.pattern, self.scope.names
        for name in dict.fromkeys(x for condition in self.rule.query for x in condition.variables()):
            if name[0] not in "%$" and pattern.sorts.get(pattern.find(name), "i64") in ("i64", "f64"):
                self.found.numbers[as_written(name)] = names.get(pattern.find(name))
        for result, head, arguments in pattern.lookups:
            if head not in (SHAPE, ELEMENT) and all(
                ("%of" not in x and not x[1:].isdigit()) or x in self.case for x in arguments
            ):
                shown = (str(self.case[x]) if x in self.case else as_written(x) for x in arguments)
                self.found.numbers[f"({as_written(head)} {' '.join(shown)})"] = names.get(result)


def _described(x: Term) -> str:
    return "x".join([*map(str, x.shape), x.element])


def _forgetful(scope: Scope) -> Scope:
    """A copy that shares no evaluated term with the original."""
    copy = Scope({})
    copy.names.update(
        {name: Lazy(x.expr, copy) if isinstance(x, Lazy) else x for name, x in scope.names.items()}
    )
    return copy
