"""Tell an author of a cliff: where it is, what causes it, and how to mend it by hand."""

from collections.abc import Iterable, Iterator, Sequence

from egg_triton.driver.cliffs.finding import DIVISIONS
from egg_triton.driver.cliffs.mends import Cliff
from egg_triton.driver.cliffs.pricing import Way
from egg_triton.driver.cliffs.wishes import MULTIPLE, WHOLE, Wish
from egg_triton.driver.loops.anatomy import Definitions
from egg_triton.driver.loops.verdicts import LoopVerdict
from egg_triton.extract.cost.model import CostModel
from egg_triton.extract.extraction import Extraction, choose, credits
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.parser.locations import kernel_line, kernel_name
from egg_triton.frontends.signatures import is_address
from egg_triton.ir.nodes import Module, Op
from egg_triton.ir.types import bits_of
from egg_triton.rules.language.rulesets import Rule


def place_of(module: Module, op: Op) -> str:
    return kernel_line(module, op) or module.place(op)


def cliff_of(way: Way, module: Module, definitions: Definitions) -> Cliff:
    place = place_of(module, way.op)
    if way.op.name in DIVISIONS:
        if bits_of(way.op.result.type) == 64:
            return Cliff(place, "it divides in 64 bits", "convert both sides with .to(tl.int32)", way.gain)
        cause = "it divides each element by a number that is the same for all"
        return Cliff(place, cause, "make the divisor a tl.constexpr", way.gain)
    if way.peels:
        advice = "pad each row to a multiple of 16 elements, and pass that as its stride"
        return Cliff(
            place, "it moves 1 element at a time, since its row may start at any address", advice, way.gain
        )
    said = dict(_in_words(each, module, definitions) for each in way.wishes if not each.is_range)
    moved = f"{way.before} element{'s' * (way.before > 1)} at a time, not {way.after}"
    cause = f"it moves {moved}, since Triton cannot see that {' and '.join(said)}"
    return Cliff(place, cause, ", and ".join(said.values()), way.gain)


def cliffs_removed_by(
    rules: Iterable[Rule], module: Module, model: CostModel, chosen: Extraction, loops: Sequence[LoopVerdict]
) -> Iterator[Cliff]:
    """Of those rules that say what they find slow. `chosen` is the function before any edit of its loops."""
    graph, whole = model.graph, 0.0
    owners = model.analysis.definer | graph.terms.stores
    credited = credits(graph, chosen.choice, chosen.replaced)
    for rule in rules:
        if rule.cliff and (edits := [each for each in loops if each.is_taken and each.rule == rule.name]):
            yield Cliff(place_of(module, edits[0].loop), *rule.cliff, (edits[0].extra or 0.0) / chosen.cost)
        elif rule.cliff and (
            ops := [owners[x] for x, names in credited.items() if rule.name in names and x in owners]
        ):
            whole = whole or model.estimate(dict(model.analysis.nodes))
            without = model.estimate(choose(model, Constraints(avoided=frozenset([rule.name]))))
            yield Cliff(place_of(module, ops[0]), *rule.cliff, max(without - chosen.cost, 0) / (whole or 1))


def _in_words(wish: Wish, module: Module, definitions: Definitions) -> tuple[str, str]:
    """What is wished, and the edit that shows it to Triton."""
    if wish.kind == WHOLE:
        return "most tiles are whole", "leave the mask out in a branch for whole tiles"
    value, n = wish.values[0], wish.numbers[0]
    op = definitions.get(value)
    name = wish.subject or kernel_name(module, op or value)
    name = name or (f"the value from line {place_of(module, op).rpartition(':')[2]}" if op else "an argument")
    if wish.kind != MULTIPLE:
        return f"{name} is {n}", f"make {name} a tl.constexpr"
    if is_address(value):
        edit = (
            f"wrap {name} in tl.multiple_of(..., {n})" if op else f"pass a tensor that is aligned for {name}"
        )
        return f"{name} is aligned to {n} bytes", edit
    # Triton ignores tl.multiple_of on an argument.
    edit = f"wrap {name} in tl.multiple_of(..., {n})" if op else f"round {name} with // {n} * {n}"
    return f"{name} is a multiple of {n}", edit
