"""Recipes: edits of a whole kernel that come with a change to its launch, or a condition on it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from egg_triton.ir.errors import InputError, unknown_name

type Point = tuple[int, ...]
type Recipe = tuple["Step", ...]

AXES = ("x", "y", "z")
GRID_SIZES = tuple(f"grid.{axis}" for axis in AXES)
ATTRIBUTE = "tt.egg_recipe"
"""On a function that a recipe has edited: its steps."""
WORKSPACE = "workspace"
"""Stands for scratch memory among a launch's further arguments."""
WORKSPACE_BYTES = "tt.egg_workspace"
"""On such a function: how much of it each program of the first launch needs."""
MOST_WORKSPACE, _MOST_PROGRAMS = 1 << 26, (1 << 31) - 1
MOST_ROWS = (1 << 31) - 1
"""Of a descriptor's matrix. Only a tile's own elements are touched, so it may reach past its tensor's end."""
KNOWN, TRIM, MERGE, MERGE_IF, SPLIT, STAGES, REVERSE, SPLIT_K, PERSIST, TMA, MAXNREG = KINDS = (
    "known", "trim", "merge", "merge-if", "split", "stages", "reverse", "split-k", "persist", "tma",
    "maxnreg",
)  # fmt: skip
"""In the order in which they are done."""

_TWOS, _ALONG = "=(?P<count>2|4|8|16|32|64)", r"(,along=(?P<along>\d))"
_APART = r"(,apart=(?P<apart>[1-9]\d{0,5}))?"
_FORMS = {
    KNOWN: (r":(?P<subject>[\w.]+)=(?P<count>-?\d{1,20})", "known:M=4096 or known:grid.x=32"),
    TRIM: (f"{_TWOS}{_ALONG}", "trim=2,along=0, with a power of two up to 64"),
    MERGE: (
        rf":(?P<subject>[xyz]){_TWOS}{_APART}{_ALONG}?",
        "merge:x=2 or merge:x=4,apart=8,along=0, with a power of two up to 64",
    ),
    MERGE_IF: (
        f":(?P<subject>[xyz])=(?P<count>2|4){_APART}{_ALONG}?",
        "merge-if:x=2,along=0, with 2 or 4",
    ),
    SPLIT: (f"{_TWOS}{_ALONG}", "split=2,along=0, with a power of two up to 64"),
    STAGES: ("=(?P<count>[1-9])", "stages=5, from 1 to 9"),
    REVERSE: (":(?P<subject>[xyz])", "reverse:x"),
    SPLIT_K: (r"=(?P<count>[2-9]|[12]\d|3[0-2])", "split-k=4, from 2 to 32"),
    PERSIST: (r"=(?P<count>[1-9]\d{0,5})", "persist=132"),
    TMA: (r":(?P<subject>\w+)", "tma:A, with the name of a pointer parameter"),
    MAXNREG: (r"=(?P<count>2[4-9]|[3-9]\d|1\d\d|2[0-4]\d|25[0-5])", "maxnreg=128, from 24 to 255"),
}


class MisfitError(InputError):
    """A step of a recipe does not fit the kernel."""


@dataclass(frozen=True)
class Step:
    kind: str
    subject: str = ""
    """A parameter, or an axis of the grid."""
    count: int = 0
    apart: int = 1
    """How far apart the ids of the programs are that are merged."""
    along: int | None = None
    """An axis of the stored tile. With None, merged programs are stacked along a new one."""

    def __str__(self) -> str:
        head = self.kind + f":{self.subject}" * bool(self.subject)
        head += f"={self.count}" * (self.kind not in (REVERSE, TMA))
        return (
            head
            + f",apart={self.apart}" * (self.apart > 1)
            + f",along={self.along}" * (self.along is not None)
        )

    @property
    def axis(self) -> int:
        """The one of the grid that it changes."""
        return AXES.index(self.subject) if self.kind in (MERGE, MERGE_IF, REVERSE) else 0

    @property
    def place(self) -> tuple[int, str, int]:
        """A recipe has one step for each."""
        return KINDS.index(self.kind), self.subject, -1 if self.along is None else self.along

    def size(self, programs: int) -> int:
        """The number of programs along its axis afterwards."""
        if self.kind == MERGE:
            groups, rest = divmod(programs, self.apart * self.count)
            return groups * self.apart + min(rest, self.apart)
        if self.kind == PERSIST:
            return min(programs, self.count)
        return programs * self.count if self.kind == SPLIT else programs

    def successors(self, program: int, programs: int) -> Sequence[int]:
        """The new programs that may do an old one's work."""
        if self.kind == MERGE_IF:
            first = program - program // self.apart % self.count * self.apart
            return range(first, programs, self.apart)[: self.count]
        if self.kind == MERGE:
            return [program // (self.apart * self.count) * self.apart + program % self.apart]
        if self.kind == SPLIT:
            return range(program * self.count, (program + 1) * self.count)
        if self.kind == PERSIST:
            return [program % self.count]
        return [programs - 1 - program if self.kind == REVERSE else program]

    def predecessors(self, program: int, programs: int) -> Sequence[int]:
        """The old programs, of so many, whose work a new one may do."""
        if self.kind == MERGE:
            first = program // self.apart * self.apart * self.count + program % self.apart
            return range(first, programs, self.apart)[: self.count]
        if self.kind == PERSIST:
            return range(program, programs, self.count)
        return [program // self.count] if self.kind == SPLIT else self.successors(program, programs)


@dataclass(frozen=True)
class Occasion:
    """A launch for which recipes are sought."""

    grid: Point
    integers: Mapping[str, int]
    """The arguments that may be taken as known."""
    processors: int
    stages: int


def read_recipe(texts: str | Iterable[str]) -> Recipe:
    """Spaces part the steps of one text."""
    steps = [_step(word) for text in ([texts] if isinstance(texts, str) else texts) for word in text.split()]
    recipe = combined(steps)
    if lost := [each for each in steps if each not in recipe]:
        raise InputError(f"the step {lost[0]} is at odds with a later one")
    return recipe


def _step(text: str) -> Step:
    kind = re.split("[:=,]", text)[0]
    if kind not in _FORMS:
        raise InputError(unknown_name("step", kind, list(KINDS)))
    pattern, example = _FORMS[kind]
    if not (found := re.fullmatch(pattern, text.removeprefix(kind), re.ASCII)):
        raise InputError(f"the step {text!a}: expected a form such as {example}")
    fields = {key: word for key, word in found.groupdict().items() if word is not None}
    return Step(kind, fields.pop("subject", ""), **{key: int(word) for key, word in fields.items()})


def combined(steps: Iterable[Step]) -> Recipe:
    """Where two are at odds, the later holds. A persistent program cannot end early, as split-K's do."""
    rivals = {PERSIST: SPLIT_K, MERGE_IF: MERGE}
    last = {(rivals.get(each.kind, each.kind), *each.place[1:]): each for each in steps}
    # Far programs are merged first, which leaves the near ones as far apart as they were.
    return tuple(sorted(last.values(), key=lambda each: (*each.place[:2], -each.apart, each.place[2])))


def write_recipe(recipe: Recipe) -> str:
    return " ".join(map(str, recipe))


def besides(recipe: Recipe, rules: Iterable[str]) -> list[str]:
    """A binary lists the kinds of its steps among its rules."""
    return [each for each in rules if all(each != step.kind for step in recipe)]


def known_in(recipe: Recipe) -> dict[str, int]:
    return {each.subject: each.count for each in recipe if each.kind == KNOWN}


def splits_sums(recipe: Recipe) -> bool:
    return any(step.kind == SPLIT_K for step in recipe)


def further_types(recipe: Recipe) -> list[str]:
    """Of the arguments that follow the kernel's own, as a signature spells them."""
    types = {MERGE: ["i32"], PERSIST: ["i32"], SPLIT_K: ["*fp32", "i32"]}
    return [each for step in recipe for each in types.get(step.kind, ())]


def grids(recipe: Recipe, grid: Point) -> list[Point]:
    """The grid before each step, and then after the last."""
    found = [grid]
    for step in recipe:
        found.append(_moved(found[-1], step.axis, step.size(found[-1][step.axis])))
    return found


def launches(recipe: Recipe, grid: Point) -> list[tuple[Point, tuple[int | str, ...]]]:
    """What stands for one launch on this grid: each new launch's grid, and its further arguments."""
    *before, last = grids(recipe, grid)
    pairs = zip(recipe, before, strict=True)
    further = tuple(sizes[step.axis] for step, sizes in pairs if step.kind in (MERGE, PERSIST))
    if parts := next((step.count for step in recipe if step.kind == SPLIT_K), 0):
        return [(_moved(last, 0, last[0] * n), (*further, WORKSPACE, n)) for n in (parts, 1)]
    return [(last, further)]


def workspace_for(recipe: Recipe, grid: Point, each: int) -> int | None:
    """In bytes, if a program needs `each`. None if the workspace or the new grid would be too large."""
    largest = launches(recipe, grid)[0][0]
    size = each * math.prod(largest)
    return size if size <= MOST_WORKSPACE and largest[0] <= _MOST_PROGRAMS else None


def same_work(recipe: Recipe, grid: Point, programs: Iterable[Point]) -> tuple[list[Point], list[Point]]:
    """The fewest old programs that include these, and new ones that do the same work."""
    steps, old = list(zip(recipe, grids(recipe, grid), strict=False)), set(programs)
    while True:
        new = old
        for step, sizes in steps:
            axis = step.axis
            new = {_moved(at, axis, n) for at in new for n in step.successors(at[axis], sizes[axis])}
        back = new
        for step, sizes in reversed(steps):
            axis = step.axis
            back = {_moved(at, axis, n) for at in back for n in step.predecessors(at[axis], sizes[axis])}
        if back == old:
            return sorted(old), sorted(new)
        old = back


def _moved(point: Point, axis: int, number: int) -> Point:
    return (*point[:axis], number, *point[axis + 1 :])


def in_words(recipe: Recipe) -> list[str]:
    known = " and ".join(f"{name} = {value}" for name, value in known_in(recipe).items())
    return [*[f"taking {known} as known"] * bool(known), *(_said(s) for s in recipe if s.kind != KNOWN)]


def _said(step: Step) -> str:
    side = "a new axis" if step.along is None else f"the tile's axis {step.along}"
    return {
        TRIM: f"keeping 1/{step.count} of {side}, which is all that is stored",
        MERGE: f"merging {step.count} programs of grid axis {step.subject} along {side}",
        MERGE_IF: f"merging up to {step.count} like programs of grid axis {step.subject} along {side}",
        SPLIT: f"splitting each program into {step.count} along {side}",
        STAGES: f"{step.count} stages on the inner loops",
        REVERSE: f"running grid axis {step.subject} backwards",
        SPLIT_K: f"splitting the sum into {step.count} parts",
        PERSIST: f"{step.count} persistent programs",
        TMA: f"moving the tiles of {step.subject} by TMA",
        MAXNREG: f"at most {step.count} registers",
    }[step.kind]


def launch_in_words(recipe: Recipe) -> str:
    """For whoever launches the edited kernel in the place of a launch on the grid (x, y, z)."""
    sizes, further = list(AXES), []
    for step in recipe:
        size, group = sizes[step.axis], step.apart * step.count
        further += [size] * (step.kind in (MERGE, PERSIST))
        merged = f"{size} // {group} * {step.apart} + min({size} % {group}, {step.apart})"
        sizes[step.axis] = {
            MERGE: f"cdiv({size}, {step.count})" if step.apart == 1 else f"({merged})",
            SPLIT: f"{size} * {step.count}",
            PERSIST: f"min({size}, {step.count})",
        }.get(step.kind, size)

    def said(first: str, *more: str) -> str:
        arguments = ", ".join([*further, *more])
        return f"({', '.join([first, *sizes[1:]])})" + f", with {arguments} after its arguments" * bool(
            arguments
        )

    if parts := next((str(step.count) for step in recipe if step.kind == SPLIT_K), ""):
        return (
            f"{said(f'{sizes[0]} * {parts}', WORKSPACE, parts)}, and then on {said(sizes[0], WORKSPACE, '1')}"
        )
    return said(sizes[0])
