"""For each slow op, the fewest wishes that make it fast, and what that would save."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

from egg_triton.driver.cliffs.finding import DIVISIONS, Access, Division, Slow
from egg_triton.driver.cliffs.wishes import MULTIPLE, PEELED, WHOLE, Wish
from egg_triton.extract.cost import axes
from egg_triton.extract.cost.analysis import Traits
from egg_triton.extract.cost.model import Basis
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import bits_of, shape_of

type Wishes = tuple[Wish, ...]

_MOST_WAYS, _MOST_TRIES = 3, 12
_SAVED_BY_MULTIPLYING = 0.7
_TRIFLING = 0.001


@dataclass(frozen=True)
class Way:
    op: Op
    wishes: Wishes
    gain: float
    """As a share of the function's estimated time."""
    before: int = 1
    after: int = 2

    @property
    def peels(self) -> bool:
        return self.wishes[0].kind == PEELED


def ways(
    slow: Slow, wishes: Mapping[Value, list[Wish]], is_open: Callable[[Wish], bool]
) -> Iterator[list[Way]]:
    """For each op that has any, the likeliest way first. Only the wishes that are open may be used."""
    for access in slow.accesses:
        widening = _Widening(slow, access, wishes, is_open)
        if found := [way for way in (*widening.peeling(), *widening.ways()) if way.gain > _TRIFLING]:
            yield found
    for each in slow.divisions:
        share = slow.model.cost_on(each.e_class, slow.model.analysis.written) / slow.cost
        ranges = tuple(wish for wish in wishes.get(each.op.result, ()) if wish.is_range)
        if share > _TRIFLING and all(map(is_open, ranges)):
            by_multiplying = [Way(each.op, ranges, _SAVED_BY_MULTIPLYING * share)] * bool(ranges)
            # Runs are worth more, but too unlikely to be guessed at.
            in_runs = _Widening(
                slow, each, wishes, lambda x: is_open(x) and (x.is_range or bool(x.subject))
            ).ways()
            if found := [*by_multiplying, *(replace(x, wishes=(*x.wishes, *ranges)) for x in in_runs)]:
                yield found


class _Widening:
    def __init__(
        self,
        slow: Slow,
        access: Access | Division,
        wishes: Mapping[Value, list[Wish]],
        is_open: Callable[[Wish], bool],
    ) -> None:
        self.slow, self.model, self.access = slow, slow.model, access
        class_of, analysis = self.model.graph.class_of, self.model.analysis
        self.behind = analysis.behind(class_of[each] for each in access.operands)
        own = [each for each in wishes.get(access.operands[0], ()) if is_open(each) and not each.is_range]
        self.peels = [each for each in own if each.kind == PEELED]
        self.wishes = tuple(sorted((each for each in own if each not in self.peels), key=self._likelihood))
        self.signs = {
            index: tuple(each for each in wishes[value] if each.is_range)
            for index in self.behind
            for value in self.model.graph.classes[index].values
            if value in wishes and analysis.nodes[index].head in DIVISIONS
        }
        """What each division on the way needs, if Triton is to be believed about its runs."""
        self.doubted = frozenset(at for at, needs in self.signs.items() if not all(map(is_open, needs)))
        self.basis = cache(self._basis)

    def _likelihood(self, wish: Wish) -> tuple[bool, bool, bool, int]:
        """Wishes are given up in this order. Of two strides, the later is the likelier to be 1."""
        is_argument = wish.values[0] in self.model.graph.terms.function.regions[0][0].arguments
        return not wish.is_one, wish.kind == WHOLE, is_argument, self.model.graph.class_of[wish.values[0]]

    def _basis(self, wishes: Wishes, doubted: frozenset[int]) -> Basis:
        """A hint counts for nothing here, since the fences drop any that would widen an access."""
        graph, granted = self.model.graph, dict[int, list[Wish]]()
        for wish in sorted(wishes, key=lambda each: each.kind != MULTIPLE):
            for value in wish.values:
                granted.setdefault(graph.class_of[value], []).append(wish)
        assumed: dict[int, Callable[[Traits], Traits]] = {
            index: partial(reduce, lambda traits, wish: wish.granted(traits), some)
            for index, some in granted.items()
        }
        for index in doubted:
            assumed[index] = partial(
                replace, axes=axes.unknown(shape_of(graph.classes[index].values[0].type))
            )
        return self.model.analysis.assuming(assumed, self.behind, believes_hints=False)

    def _width(self, wishes: Wishes, more: Iterable[int] = ()) -> int:
        return self.access.width(self.model, self.basis(wishes, self.doubted.union(more)))

    def _fewest(self, wishes: Wishes) -> Wishes:
        for wish in wishes:
            fewer = tuple(each for each in wishes if each is not wish)
            wishes = fewer if self._width(fewer) >= self._width(wishes) else wishes
        return wishes

    def peeling(self) -> Iterator[Way]:
        """It counts as half as wide as it is, since a launch that allows that much needs no edges."""
        model, access, written = self.model, self.access, self.model.analysis.written
        if (
            isinstance(access, Access)
            and self.peels
            and access.width(model, written) * bits_of(access.moved) < 32
        ):
            wishes = Wish(MULTIPLE, (access.pointers,), (16,), ""), Wish(WHOLE, (access.mask,), (), "")
            if access.width(model, self.basis(wishes[1:], self.doubted)) < (after := self._width(wishes)):
                costs = [
                    model.cost_on(access.e_class, x) for x in (written, self.basis(wishes, self.doubted))
                ]
                yield Way(access.op, (self.peels[0],), (costs[0] - costs[1]) / self.slow.cost, 1, after // 2)

    def ways(self) -> Iterator[Way]:
        """Each further way does without a wish of an earlier one."""
        model, written, found = self.model, self.model.analysis.written, list[Wishes]()
        before, pools = self.access.width(model, written), [self.wishes]
        for tries, pool in enumerate(pools):
            if tries == _MOST_TRIES or len(found) == _MOST_WAYS:
                return
            if not any(each.is_one for each in pool) and self._width(pool) <= before:
                continue
            if (after := self._width(kept := self._fewest(pool))) <= before or not kept:
                continue
            if any(set(earlier) <= set(kept) for earlier in found):
                continue
            found.append(kept)
            pools += [tuple(each for each in pool if each is not wish) for wish in reversed(kept)]
            needed = (needs for at, needs in self.signs.items() if self._width(kept, [at]) < after)
            costs = [
                model.cost_on(self.access.e_class, each) for each in (written, self.basis(kept, self.doubted))
            ]
            wishes = tuple(dict.fromkeys([*kept, *(wish for needs in needed for wish in needs)]))
            yield Way(self.access.op, wishes, (costs[0] - costs[1]) / self.slow.cost, before, after)
