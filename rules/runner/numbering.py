"""Number e-classes by what they hold. egglog's own ids depend on what its database held before."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from egg_triton.ir.terms import Literal


class Row(NamedTuple):
    """An e-node whose children are egglog's ids."""

    head: str
    children: tuple[Hashable, ...]
    fields: tuple[Literal, ...]


def numbering(given: Iterable[Hashable], rows: Sequence[tuple[Hashable, Row]]) -> dict[Hashable, int]:
    """The given classes in their order; then, each time, that of the least node whose children have numbers.

    Every class is reached, since it began as a term over classes that were there before it.
    """
    ids = {e_class: index for index, e_class in enumerate(dict.fromkeys(given))}
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    ready: list[tuple[list[int], str, tuple[Literal, ...], int]] = []

    def offer(at: int) -> None:
        row = rows[at][1]
        if missing := [child for child in row.children if child not in ids]:
            waiting[missing[0]].append(at)
        else:
            heapq.heappush(ready, ([ids[child] for child in row.children], row.head, row.fields, at))

    for at, (e_class, _) in enumerate(rows):
        if e_class not in ids:
            offer(at)
    while ready:
        if (e_class := rows[heapq.heappop(ready)[-1]][0]) not in ids:
            ids[e_class] = len(ids)
            for at in waiting.pop(e_class, ()):
                offer(at)
    return ids
