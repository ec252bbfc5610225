"""The element types, shapes and fields with which a pattern can match. Its other numbers stay unknown."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops import TERM_OPS, Kind, dots
from egg_triton.ir.ops.operands import FLOATS, INTEGERS, NOTHING, is_pointer
from egg_triton.ir.terms import (
    ABSENT,
    BITS,
    CACHED,
    CARRIED,
    FINAL,
    HOISTED,
    NUMBER,
    RELOADED,
    START,
    STORED,
)
from egg_triton.rules.language.sexpr import Expr, call
from egg_triton.verify.proof.claims.constraints import Case, Cases, Choice, Constraint, shapes, solutions
from egg_triton.verify.proof.claims.formulas import LOADED, RANGE, STORING, Evaluator, Scope, Value
from egg_triton.verify.proof.claims.patterns import CONSTANT, ELEMENT, IDENTITY, SHAPE, Node, Pattern
from egg_triton.verify.proof.claims.primitives import Datum, NoResultError
from egg_triton.verify.proof.claims.vocabulary import AXES
from egg_triton.verify.proof.logic import signatures, terms
from egg_triton.verify.proof.logic.signatures import ELEMENTS, LOAD, STORE, IllTypedError, WrongElementError

MOST_TRIPS = 3
_FEW_NUMBERS = (2, 4, 1, 0, 8, 3)
_NUMBERS = (*_FEW_NUMBERS, 16, 32, -1, 6, 64, 128, -4)
_AXES = (0, 1, 2, 3)
_COMBINERS = ("addf", "mulf", "maxnumf", "minnumf", "maximumf", "minimumf",
              "addi", "muli", "maxsi", "minsi", "andi", "ori", "xori")  # fmt: skip
_ACCESSES = {LOADED: LOAD, RELOADED: LOAD, HOISTED: LOAD, STORING: STORE, STORED: STORE}
_OPTIONAL = {LOAD: (1, 2), STORE: (2,), "tt.dot_scaled": (3, 4)}


@dataclass
class _Problem:
    pattern: Pattern
    constraints: list[Constraint] = field(default_factory=list)
    tables: list[Choice] = field(default_factory=list)
    domains: dict[str, Sequence[Datum]] = field(default_factory=dict)
    wanted: dict[str, None] = field(default_factory=dict)
    optional: set[str] = field(default_factory=set)

    def part(self, which: str, value: str) -> str:
        return self.pattern.find(self.pattern.part(which, value))

    def require(self, needs: Sequence[str], result: str | None, compute: Callable[..., Datum]) -> None:
        self.constraints.append(Constraint(tuple(needs), result, compute))
        self.wanted |= dict.fromkeys([*needs, *[result] * bool(result)])  # type: ignore[list-item]

    def test(self, test: Expr) -> None:
        evaluator = Evaluator(self.pattern.known)

        def computed(expr: Expr, result: str | None) -> None:
            names = [*dict.fromkeys(x for x in expr.variables() if x[0] != "$")]
            self.constraints.append(
                Constraint(
                    tuple(map(self.pattern.find, names)),
                    result,
                    lambda *xs: evaluator.evaluate(expr, Scope(dict(zip(names, xs, strict=True)))),
                )
            )

        sides = sorted(test.arguments, key=lambda x: not x.is_name)
        if test.head == "=" and sides[0].is_name:
            computed(sides[1], self.pattern.find(sides[0].atom))
        else:
            computed(test, None)
        for part in test.walk():
            if part.head.startswith("vec-") or part.head in ("to-string", "with-axis"):
                self.wanted |= dict.fromkeys(self.pattern.find(x) for x in part.variables() if x[0] != "$")

    def node(self, node: Node) -> None:
        result, head, arguments = node
        element, shape = self.part(ELEMENT, result), self.part(SHAPE, result)
        if head in (CONSTANT, BITS, NUMBER, START):
            self.require([element], None, lambda x: x in (*INTEGERS, *FLOATS))
        if head == START:
            self.require([], self.part(ELEMENT, arguments[2]), lambda: "i1")
            self.require([], self.part(SHAPE, arguments[2]), tuple)
        elif head in (RANGE, ABSENT):
            self.require([], element, lambda: "i32" if head == RANGE else NOTHING)
            self.optional |= {result} if head == ABSENT else set()
        elif head in TERM_OPS or head in _ACCESSES:
            self.op(_ACCESSES.get(head, head), arguments[head in _ACCESSES :], element, shape)
            self.optional |= {result} if head == STORING else set()
        elif head not in (CONSTANT, BITS, NUMBER, CARRIED, FINAL, CACHED):
            self.step(node, element, shape)

    def op(self, head: str, arguments: Sequence[str], element: str, shape: str) -> None:
        fields = TERM_OPS[head].fields if head in TERM_OPS else ()
        values, given = arguments[: len(arguments) - len(fields)], arguments[len(arguments) - len(fields) :]
        self.optional |= {values[at] for at in _OPTIONAL.get(head, ())}
        for name, each in zip(given, fields, strict=True):
            if each.choices:
                self.domains[name] = [choice for choice, _ in each.choices]
            elif each.kind in (Kind.RESULT_ELEMENT, Kind.COMBINER):
                self.domains[name] = (
                    [f"arith.{x}" for x in _COMBINERS] if each.kind == Kind.COMBINER else ELEMENTS
                )
            elif each.kind == Kind.DIMS:
                self.domains[name] = [
                    x for n in (1, 2, 3) for x in product(range(n), repeat=n) if len({*x}) == n
                ]
            elif each.sort == "i64":
                self.domains[name] = (
                    _AXES if each.name in ("axis", "index") else (1,) if each.name == "pack" else (0,)
                )
        count = len(values)

        def taking(names: Sequence[str]) -> Callable[[Sequence[Datum]], tuple[Datum, ...]]:
            return lambda xs: tuple(xs[names.index(x)] if x in names else 0 for x in given)

        typing = [
            x
            for x, each in zip(given, fields, strict=True)
            if each.sort == "String" and "packing" not in each.name
        ]
        typing = typing[
            : 2 if head == "tt.dot_scaled" else 0 if head.startswith(("tt.dot", "arith.cmp")) else None
        ]
        elements, types = [self.part(ELEMENT, x) for x in values], taking(typing)
        sizes = [self.part(SHAPE, x) for x in values]
        shaping = [
            x
            for x, each in zip(given, fields, strict=True)
            if each.sort != "String" and each.name != "imprecise"
        ]
        if head == "tt.dot_scaled":
            shaping = [*given[:4]]
            for side in (0, 1):
                self.require([elements[side], given[side]], None, dots.holds_format)
                self.require([elements[3 + side]], None, dots.SCALES.__contains__)
                self.require(
                    [given[side], given[2 + side]], None, lambda x, packing: x == "e2m1" or packing == "k"
                )
            self.require([], elements[2], lambda: "f32")
        if head == "arith.select":
            self.require([], elements[0], lambda: "i1")
        if head in (LOAD, STORE, "tt.addptr"):
            self.require(elements[:1], None, is_pointer)
        if head in (LOAD, STORE):
            self.require([elements[1 + (head == STORE)]], None, ("i1", NOTHING).__contains__)
        placed = taking(shaping)
        self.wanted |= dict.fromkeys(given)
        self.require(
            [*elements, *typing],
            element,
            lambda *xs: signatures.element_type(head, xs[:count], types(xs[count:])),
        )
        if head in ("tt.dot", "tt.dot_scaled"):
            for size in sizes:
                self.require([size], None, lambda x: x is None or len(x) in (2, 3))
            for side in (0, 1) if head == "tt.dot_scaled" else ():
                self.require([sizes[side], sizes[3 + side]], None, lambda x, s: s is None or len(x) == len(s))
            self.require([*sizes[:2], *shaping], sizes[2], lambda a, b, *xs: _product_shape(a, b, placed(xs)))
            for at in range(3, count):
                self.require(
                    [*sizes[:3], sizes[at], *shaping], None,
                    lambda a, b, c, s, *xs, at=at: signatures.shape_type(
                        head, [a, b, c, *((s, None) if at == 3 else (None, s))], placed(xs)
                    ),
                )  # fmt: skip
        if head == STORE:
            self.require([], shape, lambda: None)
        if len({*sizes, shape}) > 1 or head not in TERM_OPS or not TERM_OPS[head].elementwise:
            result = None if head == STORE else shape
            self.require(
                [*sizes, *shaping],
                result,
                lambda *xs: signatures.shape_type(head, xs[:count], placed(xs[count:])),
            )

    def step(self, node: Node, element: str, shape: str) -> None:
        """A helper's type is that of its meaning."""
        known = self.pattern.known
        sorts = dict(zip(node.arguments, known.sorts(node.head), strict=True))
        # No type depends on a float, so it stays unknown.
        floats = {x: 1.0 for x in sorts if sorts[x] == "f64"}
        sorts = {x: sort for x, sort in sorts.items() if x not in floats}
        needs = [
            y
            for x in sorts
            for y in ([self.part(ELEMENT, x), self.part(SHAPE, x)] if sorts[x] == "Value" else [x])
        ]

        @cache
        def built(*values: Datum) -> terms.Term:
            given = iter(values)
            names: Case = {
                x: _stand_in(x, next(given), next(given)) if sorts[x] == "Value" else next(given)
                for x in sorts
            }
            trips = {names[x]: 1 for x in sorts if x in self.pattern.loops}
            moment = tuple((loop, 0) for loop in sorted(trips))
            return Evaluator(known, trips).term(
                call(node.head, *map(Expr, node.arguments)), Scope(names | floats), moment
            )

        def could_fit(*texts: str) -> bool:
            """It rules out element types before any shape is chosen."""
            given = dict(zip(named, texts, strict=True))
            try:
                built(*(given.get(x, (2, 2) if self.pattern.sorts.get(x) == "Dims" else 1) for x in needs))
            except (IllTypedError, NoResultError) as error:
                return NOTHING in texts or not isinstance(error, WrongElementError)
            return True

        named = [x for x in dict.fromkeys(needs) if self.pattern.sorts.get(x) == "String"]
        for at, name in enumerate(node.arguments):
            if sorts.get(name) == "String" and (meanings := known.meanings.get(node.head)):
                parts = [
                    x
                    for each in meanings
                    for x in (
                        each.body.walk() if each.parameters[at].is_name else each.parameters[at : at + 1]
                    )
                ]
                others = (
                    [*INTEGERS, *FLOATS, "some text"]
                    if any(each.parameters[at].is_name for each in meanings)
                    else []
                )
                self.domains.setdefault(
                    name, [*dict.fromkeys([*(x.string for x in parts if x.string), *others])]
                )
        self.require(named, None, cache(could_fit))
        self.require(needs, element, lambda *xs: built(*xs).element)
        self.require(needs, shape, lambda *xs: None if built(*xs).is_absent else built(*xs).shape)

    def domain(self, name: str, sizes: Sequence[Dims]) -> Sequence[Datum]:
        if name in self.domains:
            return self.domains[name]
        sort = self.pattern.sorts.get(name, "i64")
        if sort != "String":
            numbers = _FEW_NUMBERS if sizes == shapes(large=False) else _NUMBERS
            if sort != "i64":
                return sizes if sort == "Dims" else (0.5, 1.0, 2.0)
            edges = (n + step for n in self.pattern.limits_on(name) for step in (0, -1, 1))
            return [*dict.fromkeys([*numbers, *edges])]
        tests = [x for x in self.pattern.tests if name in map(self.pattern.find, x.variables())]
        named = [part.string for test in tests for part in test.walk() if part.string is not None]
        return [*dict.fromkeys([*named, "some text", *["other text"] * any(x.head == "!=" for x in tests)])]


def _product_shape(a: Dims, b: Dims, fields: Sequence[Datum]) -> Dims:
    if not (pair := dots.factors(a, b, fields)):
        raise NoResultError
    return (*pair[0][:-1], pair[1][-1])


def _stand_in(name: str, element: str, shape: Dims | None) -> Value:
    return Value(terms.ABSENT if shape is None else terms.unknown(name, element, shape))


def _posed(pattern: Pattern, pinned: Collection[str], sizes: Sequence[Dims]) -> _Problem:
    values = [x for x, sort in [*pattern.sorts.items()] if sort == "Value" and x == pattern.find(x)]
    for value in values:
        pattern.part(SHAPE, value), pattern.part(ELEMENT, value)
    pattern.close()
    problem = _Problem(pattern)
    for node in pattern.nodes:
        problem.node(node)
    for test in dict.fromkeys(pattern.tests):
        problem.test(test)
    steps = (call(x.head, *map(Expr, x.arguments)) for x in pattern.nodes)
    for expr in (*pattern.tests, *steps, *(formula for formula, _ in pattern.formulas)):
        problem.domains |= {pattern.find(name): _AXES[:3] for name in pattern.known.arguments_at(AXES, expr)}
    evaluator = Evaluator(pattern.known)
    for fact in pattern.rows:
        rows = [
            tuple(evaluator.evaluate(x, Scope({})) for x in row.arguments)
            for row in pattern.known.rows[fact.name]
        ]
        problem.tables.append(Choice(tuple(map(pattern.find, fact.arguments)), rows))
    for value in values:
        element, shape = problem.part(ELEMENT, value), problem.part(SHAPE, value)
        problem.wanted |= dict.fromkeys([element, shape])
        problem.domains.setdefault(element, ELEMENTS)
        if value in problem.optional:
            problem.domains |= {element: [NOTHING, *ELEMENTS], shape: [None, *sizes]}
            problem.require([element, shape], None, lambda x, y: (x == NOTHING) == (y is None))
    for number, (name, sort) in enumerate([*pattern.sorts.items()]):
        if name == pattern.find(name) and sort == IDENTITY:
            problem.require([], name, lambda number=number: number)
        elif name == pattern.find(name) and (sort in ("String", "Dims") or name in pinned):
            problem.wanted[name] = None
    for loop, has_ended in pattern.loops.items():
        problem.wanted[trips_of(loop)] = None
        problem.domains[trips_of(loop)] = range(MOST_TRIPS + 1) if has_ended else [MOST_TRIPS, 0]
    problem.wanted |= dict.fromkeys(x for x in pinned if x == pattern.find(x))
    return problem


def trips_of(loop: str) -> str:
    return f"%trips {loop}"


def _plan(problem: _Problem, sizes: Sequence[Dims]) -> list[Constraint | Choice]:
    """Choose a variable only when no constraint can go on, and then the one that soonest lets one."""
    steps: list[Constraint | Choice] = []
    left, tables, known, wanted = [*problem.constraints], [*problem.tables], set[str](), dict(problem.wanted)
    while True:
        while ready := [x for x in left if known.issuperset(x.needs)]:
            steps += ready
            known.update(x.result for x in ready if x.result)
            left = [x for x in left if x not in ready]
        if tables:
            steps.append(
                table := max(tables, key=lambda x: (len(known.intersection(x.names)), -len(x.options)))
            )
            tables.remove(table)
            known.update(table.names)
            continue
        if not (open_ := [x for x in wanted if x not in known]):
            return steps
        derived = {x.result for x in left if x.result not in x.needs}
        if not (roots := [x for x in open_ if x not in derived]):
            more = [
                y for x in left if x.result in open_ for y in x.needs if y not in known and y not in wanted
            ]
            if more:
                wanted |= dict.fromkeys(more)
                continue

        def delay(name: str, left: list[Constraint] = left) -> tuple[int, int]:
            missing = (len({*x.needs} - known) for x in left if name in x.needs)
            return min(missing, default=99), len(problem.domain(name, sizes))

        name = min(roots or open_, key=delay)
        steps.append(Choice((name,), [(x,) for x in problem.domain(name, sizes)]))
        known.add(name)


def cases_of(pattern: Pattern, pinned: Collection[str], sizes: Sequence[Dims], count: int) -> Cases:
    return solutions(_plan(_posed(pattern, pinned, sizes), sizes), sizes, count)
