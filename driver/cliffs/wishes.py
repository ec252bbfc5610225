"""The wishes that rules made: the nodes in the e-class of each `(Cliff v)`."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import lcm

from egg_triton.driver.cliffs.mends import GRID, Fact, Sight
from egg_triton.driver.loops.anatomy import Definitions
from egg_triton.driver.loops.proposals import SPLIT, proposals_in
from egg_triton.extract.cost import axes
from egg_triton.extract.cost.analysis import Traits, pointee_bytes
from egg_triton.frontends.signatures import is_address, names_of
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.terms import EGraph
from egg_triton.ir.types import I1, bits_of, element_of, shape_of

MULTIPLE, WITHIN, WHOLE, PEELED = _KINDS = "Multiple", "Within", "Whole", "Peeled"
_LARGEST_MULTIPLE = 64


@dataclass(frozen=True)
class Wish:
    kind: str
    values: tuple[Value, ...]
    """All those of the input that are equal to the one that it is about."""
    numbers: tuple[int, ...]
    rule: str
    subject: str = ""
    """The argument that a launch would test, if it is one."""
    is_left_to_a_split: bool = field(default=False, compare=False)
    """For a whole tile in a loop, which gets its own trips in any case."""

    @property
    def is_one(self) -> bool:
        return self.kind == WITHIN and self.numbers[0] == self.numbers[1]

    @property
    def is_range(self) -> bool:
        return self.kind == WITHIN and not self.is_one

    @property
    def is_tested(self) -> bool:
        """Whether it needs a test in the kernel."""
        return not (self.subject or self.is_left_to_a_split)

    @property
    def fact(self) -> Fact:
        numbers = (*self.numbers, 0, 0) if self.kind == MULTIPLE else (0, *self.numbers)
        return Fact(self.subject, numbers[0], numbers[1], numbers[2], self.rule)

    def granted(self, traits: Traits) -> Traits:
        """What Triton would see of the value."""
        type_ = self.values[0].type
        if self.kind == MULTIPLE:
            n = max(self.numbers[0] // pointee_bytes(type_), 1)
            along = tuple(each._replace(divisibility=lcm(each.divisibility, n)) for each in traits.axes)
            return replace(traits, axes=along)
        number = self.numbers[0] if self.kind == WITHIN else 1
        return replace(traits, axes=axes.uniform(shape_of(type_), number), constant=number)


def wishes_in(graph: EGraph, definitions: Definitions, sight: Sight | None) -> dict[Value, list[Wish]]:
    """By the pointers or the division that they are for. Those that cannot be tested are left out."""
    made = [
        (node, rule)
        for (_, node), rules in graph.built_by.items()
        if node.head in _KINDS
        for rule in rules[:1]
    ]
    subjects = watched_values(graph.terms.function, sight) if made else {}
    # The terms also have values that the IR lacks, such as what a hinted op computes without its hint.
    defined = {value for op in graph.terms.function.walk() for value in op.defined()} if made else set()
    splits = {
        each.node.children for some in proposals_in(graph).values() for each in some if each.kind == SPLIT
    }
    found: dict[Value, list[Wish]] = defaultdict(list)
    for node, rule in sorted(made):
        cliff, about = (graph.classes[child] for child in node.children)
        numbers = tuple(map(node.integer, range(len(node.fields))))
        is_split = node.head == WHOLE and any(each.children in splits for each in about.nodes)
        given = (each for each in about.values if each in defined)
        if values := tuple(each for each in given if _can_be_tested(node.head, each, numbers, definitions)):
            wish = Wish(node.head, values, numbers, rule, subjects.get(values[0], ""), is_split)
            for value in cliff.values:
                found[value].append(wish)
    return found


def _can_be_tested(kind: str, value: Value, numbers: tuple[int, ...], definitions: Definitions) -> bool:
    element, op = element_of(value.type), definitions.get(value)
    if kind == PEELED:
        return op is None
    if kind == WHOLE:
        return (
            element == I1 and op is not None and op.name == "arith.cmpi" and 2 <= op.integer("predicate") <= 5
        )
    if is_address(value):
        is_fit = kind == MULTIPLE
    else:
        is_fit = str(element) in ("i32", "i64") and (kind == MULTIPLE or not shape_of(value.type))
    if kind == MULTIPLE:
        return is_fit and 1 < numbers[0] <= _LARGEST_MULTIPLE and numbers[0].bit_count() == 1
    return is_fit and 0 <= numbers[0] <= numbers[1] < 1 << bits_of(value.type) - 1


def watched_values(function: Op, sight: Sight | None) -> dict[Value, str]:
    """The parameters and the program ids that a launch can test, each with its name."""
    if not sight:
        return {}
    names = names_of(function.regions[0][0].arguments, sight.leaves) or {}
    ids = {op.result: GRID[op.integer("axis")] for op in function.walk() if op.name == "tt.get_program_id"}
    return {value: name for value, name in names.items() if name in sight.watched} | ids
