"""Hand facts on to Triton: outright for those that a launch has tested, and else behind a test in the kernel.

Each wished value gets a stand-in that is equal to it wherever the wish holds, and whose very form shows the
fact. So no analysis of ours has to take anything on trust.
"""

from collections.abc import Iterable, Sequence

from egg_triton.driver.cliffs.mends import Sight
from egg_triton.driver.cliffs.wishes import MULTIPLE, WHOLE, WITHIN, Wish, watched_values
from egg_triton.driver.loops.anatomy import definitions_in, pure_spec
from egg_triton.driver.loops.building import I64, Ahead, Builder, shaped, substitute
from egg_triton.driver.loops.dead_regions import remove_dead_regions
from egg_triton.driver.loops.linear import Linearizer, combined
from egg_triton.driver.loops.versions import Guess, versioned
from egg_triton.extract.cost.loops import EXPECTED_TRIPS
from egg_triton.extract.emit.pruning import prune
from egg_triton.frontends.signatures import is_address
from egg_triton.ir.liveness import IF
from egg_triton.ir.nodes import Block, Op, Value, clone
from egg_triton.ir.printer import dictionary
from egg_triton.ir.syntax import entries, split_list
from egg_triton.ir.types import I1, shape_of

_DIVISIBILITY = "tt.divisibility"
_LESS = {2: ("slt", 1), 3: ("sle", 1), 4: ("slt", -1), 5: ("sle", -1)}
"""For each of Triton's signed orderings, the one that it is with its sides in this direction."""
_CHANCES = {MULTIPLE: 0.8, WITHIN: 0.95, WHOLE: 0.95}


def with_launch_facts(function: Op, sight: Sight) -> Op:
    """A copy that is right only for the launches that have the facts."""
    function = clone(function)
    entry, subjects = function.regions[0][0], watched_values(function, sight)
    texts = split_list((function.get("arg_attrs") or "[]")[1:-1]) or ["{}"] * len(entry.arguments)
    attributes = dict(zip(entry.arguments, (entries(text[1:-1]) for text in texts), strict=True))
    homes = {
        op.result: (block, op)
        for each in function.walk()
        for block in each.blocks()
        for op in block.ops
        if op.results
    }
    for fact in sight.facts or ():
        for value in [value for value, name in subjects.items() if name == fact.subject]:
            if fact.multiple:
                attributes[value][_DIVISIBILITY] = f"{fact.multiple} : i32"
                continue
            build = Builder({}, function.location)
            substitute(function, {value: _clamped(build, value, fact.low, fact.high)})
            block, op = homes.get(value, (entry, None))
            at = block.ops.index(op) + 1 if op else 0
            block.ops[at:at] = build.ops
    function.properties["arg_attrs"] = f"[{', '.join(map(dictionary, attributes.values()))}]"
    remove_dead_regions(function)
    return function


def _clamped(build: Builder, value: Value, low: int, high: int) -> Value:
    if low == high:
        return build.constant(low, value.type)
    return build.arith("minsi", build.arith("maxsi", value, low), high)


def with_versions(function: Op, wishes: Sequence[Wish], first: Op) -> Op:
    """A copy that has a block twice from the op `first` on: where all the wishes hold, and as it was."""
    copy = clone(function)
    pairs = list(zip(function.walk(), copy.walk(), strict=True))
    twins = {a: b for old, new in pairs for a, b in zip(old.defined(), new.defined(), strict=True)}
    first = dict(pairs)[first]
    block = next(block for op in copy.walk() for block in op.blocks() if first in block.ops)
    region = block.ops[(start := block.ops.index(first)) : -1]
    ops = {inner for op in region for inner in op.walk()}
    build = Builder(definitions_in(copy), first.location)
    guess = _guess(wishes, twins, Ahead({value for op in ops for value in op.defined()}, build))

    used = {value for op in copy.walk() if op not in ops for value in op.operands}
    results = [value for op in region for value in op.results if value in used]
    # A branch that is always taken makes one op of the region, and is removed again below.
    body = [[Block([], [*region, Op("scf.yield", list(results))])], []]
    whole = Op(
        IF, [build.constant(1, I1)], [Value(each.type) for each in results], regions=body, line=first.line
    )
    branch = build.append(versioned(whole, guess, build)[0])
    branch.attributes[EXPECTED_TRIPS] = f"{guess.chance:e} : f32"
    block.ops[start:-1] = build.ops
    substitute(copy, dict(zip(results, branch.results, strict=True)))
    remove_dead_regions(copy)
    return without_unused(copy)


def without_unused(function: Op) -> Op:
    floating = {op for op in function.walk() if pure_spec(op)}
    prune(
        function, floating - {op for each in floating for body in each.blocks() for op in body.ops}, set(), ()
    )
    return function


def _guess(wishes: Iterable[Wish], twins: dict[Value, Value], before: Ahead) -> Guess:
    build, test, chance = before.build, before.build.constant(1, I1), 1.0
    known: dict[Value, Value] = {}
    # A multiple comes last, so that a range cannot hide it.
    for wish in sorted(wishes, key=lambda each: each.kind == MULTIPLE):
        values = [twins[value] for value in wish.values]
        if wish.kind == WHOLE:
            holds, stand_in = _is_whole(values[0], before), build.constant(1, values[0].type)
        elif wish.kind == WITHIN:
            stand_in = _clamped(build, known.get(values[0]) or before.first(values[0]), *wish.numbers)
            holds = build.arith("eq", before.first(values[0]), stand_in)
        else:
            holds, stand_in = _rounded(build, known.get(values[0]) or before.first(values[0]), *wish.numbers)
        known |= dict.fromkeys(values, stand_in)
        test = holds if build.known(test) else build.arith("andi", test, holds)
        chance = min(chance, _CHANCES[wish.kind])
    return Guess(test, chance, known, {})


def _rounded(build: Builder, value: Value, multiple: int) -> tuple[Value, Value]:
    """Whether all of it is a multiple, and its stand-in."""
    shape = shape_of(value.type)
    number = (
        build.pure("tt.ptr_to_int", shaped(shape, I64), value, fields=["i64"]) if is_address(value) else value
    )
    holds = build.arith("eq", build.arith("andi", combined(build, number, "arith.ori"), multiple - 1), 0)
    if not is_address(value):
        bits = multiple.bit_length() - 1
        return holds, build.arith("shli", build.arith("shrsi", value, bits), bits)
    # Only a hint shows Triton that a pointer is aligned, and it would fold away an op that adds a constant 0.
    hint = {_DIVISIBILITY: f"dense<{multiple}> : tensor<{max(len(shape), 1)}xi32>"}
    zero = build.arith("andi", number, multiple - 1)
    return holds, build.append(Op("tt.addptr", [value, zero], [Value(value.type)], attributes=hint)).result


def _is_whole(mask: Value, before: Ahead) -> Value:
    comparison, linear = before.build.definitions[mask], Linearizer(before)
    predicate, direction = _LESS[comparison.integer("predicate")]
    low, high = comparison.operands[::direction]
    return before.build.arith(predicate, linear.bound(low, upper=True), linear.bound(high, upper=False))
