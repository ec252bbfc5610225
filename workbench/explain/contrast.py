"""Write rival terms briefly, but in full wherever they differ."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, groupby

from egg_triton.ir.terms import BITS, REFINED, SITE, Choice, EGraph, Node
from egg_triton.workbench.naming import spelled, term_text

type Path = tuple[int, ...]
"""The positions of the operands that lead from a term's root to one of its parts."""

_LONGEST_FIELD = 32
_DEEPEST = 100


@dataclass
class Rival:
    """A node, the program that computes its operands, and the parts of it that are to be shown."""

    node: Node
    choice: Choice
    opened: set[Path] = field(default_factory=set)
    spelled_out: set[Path] = field(default_factory=set)
    """The parts whose fields are shown whole."""


def fields_of(node: Node, *, whole: bool = False) -> list[str]:
    if node.head == BITS and node.integer(0) > 9:
        return [f"0x{node.integer(0):X}"]
    return [
        text if whole or len(text) <= _LONGEST_FIELD else f"{text[: _LONGEST_FIELD - 4]}...{text[-1]}"
        for text in map(spelled, node.fields)
    ]


@dataclass(frozen=True)
class Writer:
    graph: EGraph
    name: Callable[[int], str]
    """The input's name for an e-class, if it has one."""
    site_name: Callable[[Node], str]
    is_numbered: Callable[[str], bool]
    """Whether a constructor's first argument is the number of a loop or of an access."""

    def part(self, index: int, choice: Choice) -> Node | str:
        """An e-class's name, or its node. That one term refines another is no part of either."""
        for _ in range(_DEEPEST):
            node = choice.get(index, self.graph.classes[index].nodes[0])
            if self.name(index) or node.head != REFINED:
                break
            index = node.children[-1]
        return self.name(index) or node

    def contrasted(self, rivals: Sequence[Rival]) -> list[str]:
        """Each rival's text. No two that differ look alike, and no `...` stands where they first part."""
        for first, second in combinations(rivals, 2):
            self._open((first, second), (self._root(first), self._root(second)), (), set())
        return [self._text(rival, self._root(rival), ()) for rival in rivals]

    def outline(self, index: int, choice: Choice) -> str:
        """An e-class's name, or its outermost op with the operands that have one."""
        return self._text(Rival(self.graph.classes[index].nodes[0], choice), self.part(index, choice), (0,))

    def _root(self, rival: Rival) -> Node | str:
        return self.part(rival.node.children[-1], rival.choice) if rival.node.head == REFINED else rival.node

    def _open(
        self, rivals: Iterable[Rival], parts: Sequence[Node | str], path: Path, seen: set[object]
    ) -> bool:
        """Open two terms down to their first difference along each operand. True if they have one."""
        (first, second), (x, y) = rivals, parts
        if isinstance(x, str) or isinstance(y, str):
            return x != y
        if (x.head, len(x.children)) != (y.head, len(y.children)):
            return True
        if (x, y) in seen or len(path) > _DEEPEST:
            return False
        seen.add((x, y))
        found = [
            self._open(
                (first, second), (self.part(a, first.choice), self.part(b, second.choice)), (*path, at), seen
            )
            for at, (a, b) in enumerate(zip(x.children, y.children, strict=True))
        ]
        if is_apart := any(found) or x.fields != y.fields:
            for rival in (first, second):
                rival.opened.add(path)
                rival.spelled_out.update([path] * (x.fields != y.fields))
        return is_apart

    def _text(self, rival: Rival, part: Node | str, path: Path) -> str:
        if isinstance(part, str):
            return part
        if part.head == SITE:
            return self.site_name(part)
        children = [self.part(child, rival.choice) for child in part.children]
        fields = fields_of(part, whole=path in rival.spelled_out)
        if path and path not in rival.opened:
            runs = groupby(children, lambda child: isinstance(child, str))
            named = [str(x) for is_named, run in runs for x in (run if is_named else ["..."])]
            return term_text(part.head, named or fields)
        operands = [self._text(rival, child, (*path, at)) for at, child in enumerate(children)]
        return term_text(
            part.head, [*fields, *operands] if self.is_numbered(part.head) else [*operands, *fields]
        )
