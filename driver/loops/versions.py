"""Keep two versions of a loop, behind a test at run time."""

from dataclasses import dataclass

from egg_triton.driver.loops.anatomy import ASSUME, CannotEditError, Loop, is_integer, pure_spec
from egg_triton.driver.loops.building import Builder, Preheader, substitute
from egg_triton.driver.loops.definedness import may_be_undefined, surely_defined
from egg_triton.driver.loops.linear import extreme
from egg_triton.driver.loops.proposals import AT_LEAST, CHANCES, UNIFORM, VERSIONED, Proposal
from egg_triton.ir.liveness import IF
from egg_triton.ir.nodes import Block, Op, Value, clone
from egg_triton.ir.types import I1, shape_of


@dataclass(frozen=True)
class Guess:
    test: Value
    chance: float
    passed: dict[Value, Value]
    """What stands for a value of the function where the test passes."""
    failed: dict[Value, Value]


def guess(proposals: list[Proposal], before: Preheader, twins: dict[Value, Value]) -> Guess:
    """One test for all the proposals."""
    build, tests = before.build, []
    passed: dict[Value, Value] = {}
    failed: dict[Value, Value] = {}
    reached = _backward_slice(before.loop)
    for proposal in proposals:
        values = [twins[value] for value in proposal.operands[0] if value in twins]
        values = [value for value in values if before.values.get(value, value) in reached]
        values = [value for value in values if value not in before.loop.varying]
        if not values or not is_integer(values[0]):
            raise CannotEditError("a version needs an integer that the loop uses, and that no trip changes")
        value = before.first(values[0])
        if proposal.kind == UNIFORM:
            least, most = (extreme(build, value, upper=upper) for upper in (False, True))
            tests.append(build.arith("eq", least, most))
            known = build.filled(least, shape_of(value.type))
        elif shape_of(value.type):
            raise CannotEditError("only a scalar can be compared with a version's constant")
        elif proposal.kind == AT_LEAST:
            known = build.arith("maxsi", value, proposal.number)
            tests.append(build.arith("eq", value, known))
        else:
            known = build.constant(proposal.number, value.type)
            tests.append(build.arith("eq", value, known))
        same = [*values, *map(before.first, values)]
        passed.update(dict.fromkeys(same, known))
        is_all_the_test = len(proposals) == 1 and not may_be_undefined(value, before.loop)
        if value.type == I1 and proposal.kind == VERSIONED and is_all_the_test:
            failed.update(dict.fromkeys(same, build.constant(proposal.number ^ 1, I1)))
    for test in tests[1:]:
        tests[0] = build.arith("andi", tests[0], test)
    test = build.select(surely_defined(tests[:1], before.loop, build), tests[0], 0)
    # One kernel's guesses tend to hold together.
    return Guess(test, min(CHANCES[each.kind] for each in proposals), passed, failed)


def _backward_slice(loop: Loop) -> set[Value]:
    found: set[Value] = set()
    pending = [operand for op in loop.op.walk() for operand in op.operands]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            op = loop.definitions.get(value)
            pending += op.operands if op and pure_spec(op) else ()
    return found


def versioned(loop: Op, guessed: Guess, build: Builder) -> tuple[Op, list[Op]]:
    """An `scf.if` with the loop's results, and the two loops in it."""
    arms, loops = [], []
    for known in (guessed.passed, guessed.failed):
        arm = build.nested()
        loops.append(arm.append(_specialised(loop, known, arm)))
        if known is guessed.passed:
            arm.append(arm_end(guessed.test))
        arm.append(Op("scf.yield", list(loops[-1].results)))
        arms.append([Block([], arm.ops)])
    results = [Value(result.type) for result in loop.results]
    return Op(IF, [guessed.test], results, regions=arms, line=loop.line), loops


def arm_end(test: Value) -> Op:
    """Triton merges arms that end alike, and then takes both loops' buffers to be live at once."""
    return Op(ASSUME, [test], properties={"op_bundle_sizes": "array<i32>"})


def _specialised(loop: Op, known: dict[Value, Value], build: Builder) -> Op:
    """A copy of the loop that uses the known values, after copies of the pure ops that lead there."""
    new = copy_with(loop, known)
    inside = {result for op in new.walk() for result in op.results}
    values = {value: value for value in known.values()} | known

    def again(value: Value) -> Value:
        if value not in values:
            values[value] = value
            if value not in inside and (op := build.definitions.get(value)) and pure_spec(op):
                operands = list(map(again, op.operands))
                if operands != op.operands:
                    values.update(zip(op.results, build.copy(op, operands).results, strict=True))
        return values[value]

    for op in new.walk():
        op.operands = list(map(again, op.operands))
    return new


def copy_with(loop: Op, known: dict[Value, Value]) -> Op:
    """A copy of the loop in which the known values, from inside it or outside, are replaced."""
    new = clone(loop)
    pairs = zip(loop.walk(), new.walk(), strict=True)
    twins = {a: b for old, copied in pairs for a, b in zip(old.results, copied.results, strict=True)}
    substitute(new, {twins.get(value, value): other for value, other in known.items()})
    return new
