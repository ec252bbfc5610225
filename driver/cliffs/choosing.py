"""What becomes of a function's wishes: mends for its launches to choose from, or a second version."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from egg_triton.driver.cliffs.finding import Slow
from egg_triton.driver.cliffs.granting import with_versions
from egg_triton.driver.cliffs.mends import WORTH_A_VERSION, Cliff, Mend, Sight, strongest
from egg_triton.driver.cliffs.peeling import peeled
from egg_triton.driver.cliffs.placing import Places, may_have_versions
from egg_triton.driver.cliffs.pricing import Way, ways
from egg_triton.driver.cliffs.wishes import Wish, wishes_in
from egg_triton.driver.cliffs.words import cliff_of
from egg_triton.driver.loops.anatomy import CannotEditError
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.terms import EGraph

_WORTH_A_TEST = 0.02
"""All the wishes share one test, which any of them may make fail."""


@dataclass(frozen=True)
class Versions:
    function: Op
    rules: list[str]
    cliffs: list[Cliff]
    is_forced: bool


class Wishes:
    def __init__(
        self, module: Module, slow: Slow, graph: EGraph, sight: Sight | None, asked: Constraints
    ) -> None:
        self.module, self.function, self.definitions = (
            module,
            graph.terms.function,
            slow.model.analysis.definer,
        )
        self.forced, self.avoided = asked.forced | asked.reference, asked.avoided - asked.forced
        self.has_launch = bool(sight and sight.facts is not None)
        self.may_test = may_have_versions(self.function)
        self.chip = slow.model.machine.chip
        found = list(ways(slow, wishes_in(graph, self.definitions, sight), self._is_open))
        peels = [way for some in found for way in some if way.peels]
        self.peels = [
            way for way in peels if self._peeled([each for each in peels if each.wishes == way.wishes])
        ]
        possible = ([way for way in some if not way.peels or way in self.peels] for some in found)
        self.ways = [some for some in possible if some]

    def _peeled(self, chosen: list[Way]) -> Op | None:
        accesses: dict[Value, list[Op]] = defaultdict(list)
        for way in chosen:
            accesses[way.wishes[0].values[0]].append(way.op)
        try:
            return peeled(self.function, accesses, self.chip)
        except (CannotEditError, RecursionError):
            return None

    def _is_open(self, wish: Wish) -> bool:
        """Once the launch's facts are in, any other wish about its arguments is known to fail."""
        is_settled = self.has_launch if wish.subject else wish.is_tested and not self.may_test
        return wish.rule not in self.avoided and not is_settled

    def _is_forced(self, way: Way) -> bool:
        return any(each.rule in self.forced for each in way.wishes)

    def mends(self) -> list[Mend]:
        """For the launches to choose from. None if even the best of them would not pay."""
        found = list(self._mends())
        best = {each.number: each.cliff.gain for each in sorted(found, key=lambda each: each.cliff.gain)}
        return found if sum(best.values()) >= WORTH_A_VERSION else []

    def _mends(self) -> Iterator[Mend]:
        places = Places(self.function) if self.ways else None
        for number, some in enumerate(self.ways):
            for way in some:
                facts = strongest(each.fact for each in way.wishes if each.subject)
                is_tested = any(each.is_tested for each in way.wishes)
                if places and (way.peels or (places.start([way]) if is_tested else facts)):
                    cliff = cliff_of(way, self.module, self.definitions)
                    yield Mend(number, cliff, facts, is_tested, way.before, way.after)

    def versions(self) -> Versions | None:
        """With its rows peeled, which rests on no guess; or else with one test."""
        likeliest = [next(filter(self._is_forced, some), some[0]) for some in self.ways]
        if (rows := [way for way in likeliest if way.peels]) and self._pays(rows):
            return self._versions(self._peeled(rows), rows)
        return self._tested([way for way in likeliest if not way.peels])

    def _pays(self, chosen: list[Way]) -> bool:
        return any(map(self._is_forced, chosen)) or sum(way.gain for way in chosen) >= WORTH_A_VERSION

    def _versions(self, function: Op | None, chosen: list[Way]) -> Versions | None:
        rules = sorted({wish.rule for way in chosen for wish in way.wishes if wish.is_tested})
        cliffs = [cliff_of(way, self.module, self.definitions) for way in chosen]
        return Versions(function, rules, cliffs, any(map(self._is_forced, chosen))) if function else None

    def _tested(self, likeliest: list[Way]) -> Versions | None:
        """The test serves as many of the ops as it can, the slowest first."""
        if not (tested := [way for way in likeliest if any(each.is_tested for each in way.wishes)]):
            return None
        places, chosen, first = Places(self.function), list[Way](), None
        for way in sorted(tested, key=lambda way: (not self._is_forced(way), -way.gain)):
            is_free = {wish for each in chosen for wish in each.wishes}.issuperset(way.wishes)
            is_worth_it = is_free or way.gain >= _WORTH_A_TEST or self._is_forced(way)
            if is_worth_it and not _contradicts(way, chosen) and (start := places.start([*chosen, way])):
                chosen, first = [*chosen, way], start
        if not first or not self._pays(chosen):
            return None
        wishes = list(dict.fromkeys(wish for way in chosen for wish in way.wishes if wish.is_tested))
        try:
            return self._versions(with_versions(self.function, wishes, first), chosen)
        except (CannotEditError, RecursionError):
            return None


def _contradicts(way: Way, chosen: list[Way]) -> bool:
    """Whether one would have a stride be 1, and the other a multiple."""
    wishes = [wish for each in (way, *chosen) for wish in each.wishes if not wish.is_range]
    return not {each.values for each in wishes if each.is_one}.isdisjoint(
        x.values for x in wishes if not x.is_one
    )
