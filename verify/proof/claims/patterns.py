"""A rule's conditions, flattened. A fact is replaced by its meaning, or else by each rule that derives it."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import ABSENT, BITS, CACHED, CARRIED, FINAL, HOISTED, NUMBER, SITE, START
from egg_triton.rules.language.rulesets import Rule
from egg_triton.rules.language.sexpr import Expr, as_written, call, read_forms
from egg_triton.verify.proof.claims.formulas import LOADED, RANGE, STORING, literal
from egg_triton.verify.proof.claims.vocabulary import LOOPS, OF_ELEMENTS, OF_TYPES, Vocabulary, substituted
from egg_triton.verify.proof.logic.signatures import takes_one_type

CONSTANT, SHAPE, ELEMENT = "%constant", "shape-of", "element-of"
SURELY = "%surely"
"""In place of a formula's subject: it holds, and is not poison, whatever else is."""
IDENTITY = "identity"
"""The sort of the number of a loop, an if, a load, a store or an MMA."""
OF_MEMORY = ("no-write-between", "together", "apart", "unwritten-in-loop")
"""The facts about accesses, by their numbers, that `memory.py` has a model of."""
DEEPEST = 2
"""How often a fact may be derived from facts of its own kind."""
_MOST_PATTERNS, _MOST_STEPS = 96, 800
_NUMBERED = (CARRIED, FINAL, START, "Branch", "Reloaded", "Stored", HOISTED)
_COUNTING = read_forms(
    "((= i (Carried loop lower (arith.addi i step))) (= step (Carried loop step step))"
    " (> (signed (arith.addi i step)) (signed i)))",
    "",
)[0][0].items


class Node(NamedTuple):
    result: str
    head: str
    arguments: tuple[str, ...]


class Fact(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    """A function's result is the last."""
    under: tuple[str, ...] = ()
    """The facts that it is a step towards."""


@dataclass
class Pattern:
    known: Vocabulary
    parents: dict[str, str] = field(default_factory=dict)
    sorts: dict[str, str] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    lookups: list[Node] = field(default_factory=list)
    """Of types and of functions, which give one result for the same arguments."""
    tests: list[Expr] = field(default_factory=list)
    """Conditions on numbers, strings and shapes."""
    formulas: list[tuple[Expr, str]] = field(default_factory=list)
    """Conditions on elements, each with the value that it is about, if any."""
    constants: list[Fact] = field(default_factory=list)
    rows: list[Fact] = field(default_factory=list)
    """Facts that are looked up in a table."""
    pending: list[Fact] = field(default_factory=list)
    met: list[Fact] = field(default_factory=list)
    loops: dict[str, bool] = field(default_factory=dict)
    """For each loop, whether the rule speaks of what follows it."""
    is_narrowed: bool = False
    """Whether a value that might be computed in two ways was taken to be computed in one."""
    names: int = 0

    def copy(self) -> Pattern:
        parts = {name: x.copy() for name, x in vars(self).items() if isinstance(x, list | dict)}
        return replace(self, **parts)  # type: ignore[arg-type]

    def find(self, name: str) -> str:
        while name in self.parents:
            name = self.parents[name]
        return name

    def unite(self, first: str, second: str) -> bool:
        """The name that the author chose is kept."""
        kept, other = sorted(map(self.find, (first, second)), key=lambda x: (x[0] == "%", "%of" in x))
        if kept != other:
            self.parents[other] = kept
            if other in self.sorts and self.sorts.get(kept) != IDENTITY:
                self.sorts[kept] = self.sorts[other]
        return kept != other

    def fresh(self, sort: str) -> str:
        self.names += 1
        return self.typed(f"%{self.names}", sort)

    def typed(self, name: str, sort: str) -> str:
        if sort and self.sorts.get(self.find(name)) != IDENTITY:
            self.sorts[self.find(name)] = sort
        return name

    def part(self, which: str, value: str) -> str:
        """The variable for a value's shape or its element type."""
        name = self.typed(f"%{which} {self.find(value)}", "Dims" if which == SHAPE else "String")
        if (lookup := Node(name, which, (self.find(value),))) not in self.lookups:
            self.lookups.append(lookup)
        return name

    def variable(self, expr: Expr, sort: str = "", under: tuple[str, ...] = ()) -> str:
        known = self.known
        if expr.is_name:
            if known.kind(expr.atom) == "let":
                return self.variable(known.declared[expr.atom].items[2], sort)
            return self.typed(expr.atom, sort)
        if known.is_term(expr.head):
            return self.term(expr, under)
        if known.is_fact(expr.head):
            sorts = known.sorts(expr.head)
            arguments = self.variables(expr.arguments, sorts, under)
            self.lookups.append(Node(result := self.fresh(sorts[-1]), expr.head, arguments))
            self.pending.append(Fact(expr.head, (*arguments, result), under))
            return result
        if (inner := self.scalar(expr, under)).is_name:
            return inner.atom
        name = self.typed(f"%={inner}", sort) if inner.atom else self.fresh(sort)
        self.tests.append(call("=", Expr(name), inner))
        return name

    def variables(
        self, exprs: Sequence[Expr], sorts: Sequence[str], under: tuple[str, ...]
    ) -> tuple[str, ...]:
        return tuple(self.variable(x, sort, under) for x, sort in zip(exprs, sorts, strict=False))

    def scalar(self, expr: Expr, under: tuple[str, ...]) -> Expr:
        """With a variable in place of each part that is looked up."""
        if expr.head in OF_TYPES:
            value = self.variable(expr.items[1], "Value", under)
            self.tests.append(call("width", element := Expr(self.part(ELEMENT, value))))
            return (
                Expr(self.part(expr.head, value))
                if expr.head in (SHAPE, ELEMENT)
                else call(expr.head, element)
            )
        if self.known.is_fact(expr.head) or self.known.kind(expr.atom) == "let":
            return Expr(self.variable(expr, "", under))
        return call(expr.head, *(self.scalar(x, under) for x in expr.arguments)) if expr.head else expr

    def term(self, expr: Expr, under: tuple[str, ...]) -> str:
        head, result = expr.head, self.fresh("Value")
        sorts = self.known.sorts(head)
        arguments = self.variables(
            expr.arguments, [IDENTITY, *sorts[1:]] if head in _NUMBERED else sorts, under
        )
        alike: Iterable[str] = ()
        if head == "arith.constant":
            self.constants.append(Fact("is-bits", (result, arguments[0])))
            self.unite(self.part(ELEMENT, result), arguments[1])
            self.unite(self.part(SHAPE, result), arguments[2])
            head, arguments = CONSTANT, ()
        elif head == "tt.make_range":
            start, end, shape = map(Expr, (*arguments, self.part(SHAPE, result)))
            self.tests.append(call("=", end, call("+", start, call("vec-get", shape, Expr("0")))))
            self.tests.append(call("=", Expr("1"), call("vec-length", shape)))
            head, arguments = RANGE, (start.atom, shape.atom)
        elif head == CACHED:
            alike = arguments[:1]
        elif head in (CARRIED, FINAL, BITS, NUMBER, START):
            alike = arguments[1 : 2 if head == START else 3]
        elif head in TERM_OPS and TERM_OPS[head].elementwise:
            for operand in arguments[head == "arith.select" : len(TERM_OPS[head].operands)]:
                self.unite(self.part(SHAPE, result), self.part(SHAPE, operand))
        if head == "arith.select" or (head in TERM_OPS and takes_one_type(head)):
            for operand in arguments[(head == "arith.select") + 1 : len(TERM_OPS[head].operands)]:
                self.unite(self.part(ELEMENT, arguments[head == "arith.select"]), self.part(ELEMENT, operand))
        if len(meanings := self.known.meanings.get(head, [])) == 1 and meanings[0].body.head == "where":
            names = {x.atom: Expr(y) for x, y in zip(meanings[0].parameters, arguments, strict=False)}
            self.assume(substituted(meanings[0].body.items[1], names), SURELY, under)
        for other in alike:
            for which in (SHAPE, ELEMENT):
                self.unite(self.part(which, result), self.part(which, other))
        self.nodes += [Node(result, head, arguments)] * (head != SITE)
        return result

    def is_value(self, expr: Expr) -> bool:
        if self.known.kind(expr.atom) == "let":
            return self.is_value(self.known.declared[expr.atom].items[2])
        return self.known.is_term(expr.head) or self.sorts.get(self.find(expr.atom)) == "Value"

    def add(self, condition: Expr, under: tuple[str, ...] = ()) -> None:
        head, arguments = condition.head, condition.arguments
        if head == "=":
            sides = [x if x.atom or self.is_value(x) else self.scalar(x, under) for x in arguments]
            if any(map(self.is_value, sides)) or all(x.is_name for x in sides):
                self.unite(*(self.variable(x, "", under) for x in sides))
            else:
                self.tests.append(call("=", *(self.scalar(x, under) if x.atom else x for x in sides)))
        elif self.known.is_fact(head) and len(arguments) == len(self.known.sorts(head)):
            self.pending.append(Fact(head, self.variables(arguments, self.known.sorts(head), under), under))
        elif self.known.is_fact(head) or self.known.is_term(head):
            self.variable(condition, "", under)
        elif head == "!=" and ABSENT in (x.head for x in arguments):
            self.scalar(call(ELEMENT, min(arguments, key=lambda x: x.head == ABSENT)), under)
        elif not (head == "!=" and any(map(self.is_value, arguments))):
            self.tests.append(self.scalar(condition, under))

    def add_all(self, conditions: Sequence[Expr], under: tuple[str, ...] = ()) -> None:
        for condition in sorted(conditions, key=lambda each: each.head == "!="):
            self.add(condition, under)

    def assume(self, formula: Expr, subject: str, under: tuple[str, ...]) -> None:
        """What a formula says of types, shapes and terms becomes part of the pattern."""
        if formula.head in ("and", "surely"):
            for part in formula.arguments:
                self.assume(part, subject if formula.head == "and" else SURELY, under)
        elif self.is_plain(formula, is_condition=True):
            self.add(formula, under)
        elif formula.atom != "true":
            self.formulas.append((formula, subject))

    def is_plain(self, expr: Expr, *, is_condition: bool = False) -> bool:
        """Whether a rule could have said it, or it speaks only of types."""
        if expr.atom or expr.head in OF_ELEMENTS:
            return bool(expr.atom) and not is_condition
        is_equation = is_condition and expr.head == "="
        if is_equation and any(self.is_value(x) and not self.is_plain(x) for x in expr.arguments):
            return False
        if self.known.is_term(expr.head) or self.known.is_fact(expr.head):
            return self.known.is_fact(expr.head) == is_condition and all(map(self.is_plain, expr.arguments))
        takes_values = is_equation or expr.head in OF_TYPES
        return all(self.is_plain(x) and (takes_values or not self.is_value(x)) for x in expr.arguments)

    def close(self, *, narrows: bool = False) -> bool:
        """Unite what must be equal. False if the pattern, once narrowed, cannot match."""
        changed = True
        while changed:
            changed, seen, ways = False, dict[object, str](), dict[str, Node]()
            for node in (*self.nodes, *self.lookups):
                key = (node.head, *map(self.find, node.arguments))
                changed |= node.head != CONSTANT and self.unite(
                    seen.setdefault(key, node.result), node.result
                )
            for node in self.nodes if narrows else ():
                first = ways.setdefault(self.find(node.result), node)
                if first.head != node.head and not {first.head, node.head} <= {CONSTANT, BITS, NUMBER}:
                    return False
                if first.head == node.head and any([*map(self.unite, first.arguments, node.arguments)]):
                    changed = self.is_narrowed = True
        self.nodes, self.lookups = (
            [
                *dict.fromkeys(
                    Node(self.find(x.result), x.head, (*map(self.find, x.arguments),)) for x in nodes
                )
            ]
            for nodes in (self.nodes, self.lookups)
        )
        literals: dict[str, object] = {}
        equations = (
            sorted(x.arguments, key=lambda side: not side.is_name) for x in self.tests if x.head == "="
        )
        given = [
            (self.find(x.atom), literal(y.atom))
            for x, y in equations
            if x.is_name and y.atom and not y.is_name
        ]
        return all(literals.setdefault(name, value) == value for name, value in given)

    def settle(self) -> Fact | None:
        """Deal with the pending facts, up to one that must be unfolded."""
        while self.pending:
            self.close()
            fact = self.pending.pop(0)
            name, arguments = fact.name, (*map(self.find, fact.arguments),)
            if any(x.name == name and (*map(self.find, x.arguments),) == arguments for x in self.met):
                continue
            self.met.append(fact)
            if name in ("is-bits", "is-number"):
                self.nodes.append(Node(arguments[0], CONSTANT, ()))
                self.constants.append(fact)
            elif name in ("loads", "stores"):
                number, result, *operands = arguments
                self.nodes.append(
                    Node(
                        result,
                        LOADED if name == "loads" else STORING,
                        (self.typed(number, IDENTITY), *operands),
                    )
                )
            elif name in OF_MEMORY:
                for number in arguments:
                    self.typed(number, IDENTITY)
            elif self.known.says_nothing(name):
                continue
            elif len(meanings := self.known.meanings.get(name, [])) == 1:
                self.meant(fact, 0)
            elif meanings or self.known.derivations.get(name) or "Value" in self.known.sorts(name):
                return fact
            else:
                self.rows.append(fact)
        return None

    def meant(self, fact: Fact, which: int) -> None:
        meaning, sorts = self.known.meanings[fact.name][which], self.known.sorts(fact.name)
        pairs = [*zip(meaning.parameters, map(Expr, fact.arguments), strict=True)]
        self.add_all([call("=", *pair) for pair in pairs if not pair[0].is_name])
        subject = fact.arguments[sorts.index("Value")] if "Value" in sorts else ""
        self.assume(
            substituted(meaning.body, {x.atom: y for x, y in pairs if x.is_name}), subject, fact.under
        )

    def unfoldings(self, fact: Fact) -> Iterator[Pattern]:
        if meanings := self.known.meanings.get(fact.name):
            for which in range(len(meanings)):
                (pattern := self.copy()).meant(fact, which)
                yield pattern
            return
        rows = [(Rule("", (), (), 0), row) for row in self.known.rows.get(fact.name, ())]
        for rule, head in (*rows, *self.known.derivations.get(fact.name, ())):
            pattern, under = self.copy(), (*fact.under, fact.name)
            suffix = f"%of{pattern.fresh('')[1:]}"

            renamed = partial(_renamed, suffix)
            stated_as = [
                call("=", Expr(x), renamed(y)) for x, y in zip(fact.arguments, head.arguments, strict=True)
            ]
            built = [call("=", *map(renamed, x.arguments)) for x in _needed(rule, head)]
            pattern.add_all([*map(renamed, rule.query), *built, *stated_as], under)
            yield pattern

    def count_trips(self) -> None:
        """Where a rule knows a loop's counter and its bounds, the counter follows the trips."""
        for loop, counter in (x.arguments for x in self.met if x.name == "counter-of"):
            for i, lower, _, step in (x.arguments for x in self.met if x.name == "counts"):
                if self.find(i) == self.find(counter):
                    names = {"i": Expr(i), "loop": Expr(loop), "lower": Expr(lower), "step": Expr(step)}
                    self.add(substituted(_COUNTING[0], names))
                    self.formulas += [(substituted(x, names), SURELY) for x in _COUNTING[1:]]

    def name_loops(self, actions: Sequence[Expr]) -> None:
        steps = (call(node.head, *map(Expr, node.arguments)) for node in self.nodes)
        for expr in (*steps, *actions, *(formula for formula, _ in self.formulas)):
            ended = {*self.known.arguments_at({FINAL: 0}, expr)}
            for name in self.known.arguments_at(LOOPS, expr):
                loop = self.find(self.typed(name, IDENTITY))
                self.loops[loop] = self.loops.get(loop, False) or name in ended

    def forget_numbering(self) -> None:
        """Loops and accesses may be numbered in any order, so a test of their numbers shows nothing."""
        numbers = {name for name, sort in self.sorts.items() if sort == IDENTITY}
        self.tests = [x for x in self.tests if numbers.isdisjoint(map(self.find, x.variables()))]

    def limits_on(self, *names: str) -> list[int]:
        """The whole numbers in the conditions that speak of these variables."""
        tests = [x for x in self.tests if any(self.find(each) in names for each in x.variables())]
        atoms = (part.atom for test in tests for part in test.walk() if part.atom and not part.is_name)
        return [*dict.fromkeys(n for n in map(literal, atoms) if type(n) is int)]

    def shown(self, name: str) -> str:
        return as_written(name).partition("%of")[0]


def _renamed(suffix: str, expr: Expr) -> Expr:
    return expr.mapped(lambda x: Expr(x.atom + suffix) if x.is_name and x.atom[0] != "$" else x)


def _needed(rule: Rule, head: Expr) -> list[Expr]:
    """The `let`s that a stated fact names."""
    wanted, found = set(head.variables()), list[Expr]()
    for action in reversed(rule.actions):
        if action.head == "let" and action.items[1].atom in wanted:
            wanted.update(action.items[2].variables())
            found.insert(0, action)
    return found


@dataclass
class Unfolded:
    patterns: list[Pattern]
    is_complete: bool
    """Whether they cover every way in which the rule can match."""
    unmeant: str = ""
    """A fact that it rests on, and that cannot be understood without a `@means`."""


def _needs_meaning(fact: Fact, known: Vocabulary) -> bool:
    """No one rule gives a function its value, since it merges them all. Nor has a recursion an end."""
    if fact.name in known.meanings or not known.derivations.get(fact.name):
        return False
    return known.kind(fact.name) == "function" or (fact.name in fact.under and known.is_users(fact.name))


def patterns_of(rule: Rule, known: Vocabulary) -> Unfolded:
    """The simplest come first."""
    start = Pattern(known)
    start.add_all(rule.query)
    for part in (part for action in rule.actions for part in action.walk() if part.head in _NUMBERED):
        start.typed(part.items[1].atom, IDENTITY)
    order, found = count(), Unfolded([], True)
    queue = [(0, 0, next(order), start, False)]
    for _ in range(_MOST_STEPS):
        if not queue or len(found.patterns) == _MOST_PATTERNS:
            break
        cost, steps, _, pattern, is_unfolded = heapq.heappop(queue)
        fact = pattern.settle()
        if not pattern.close():
            continue
        if fact and _needs_meaning(fact, known):
            return Unfolded([], False, fact.name)
        if not pattern.close(narrows=is_unfolded) or (fact and fact.under.count(fact.name) >= DEEPEST):
            found.is_complete = False
        elif fact:
            for each in pattern.unfoldings(fact):
                added = sum(x.name in x.under for x in each.pending) - sum(
                    x.name in x.under for x in pattern.pending
                )
                heapq.heappush(queue, (cost + added, steps - 1, next(order), each, True))
        else:
            pattern.count_trips()
            pattern.close()
            pattern.name_loops(rule.actions)
            pattern.forget_numbering()
            found.patterns.append(pattern)
            found.is_complete &= not pattern.is_narrowed
    found.is_complete &= not queue
    return found
