"""A kernel's further binaries, each for the launches that have some facts, and the test that picks one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from egg_triton.backend.binaries import MENDS
from egg_triton.backend.builds import is_failure
from egg_triton.driver.cliffs.mends import GRID, WORTH_A_VERSION, Fact, Mend, borne_out, merged, strongest
from egg_triton.launch.chooser import Chooser, one_at_a_time
from egg_triton.launch.launches import address_of, is_aliased
from egg_triton.launch.policy import InForce, Policy
from egg_triton.launch.subjects import noted, rules_of
from egg_triton.launch.winners import warn_once

type Facts = tuple[Fact, ...]
type Observer = Callable[[int, int, int, tuple[Any, ...]], tuple[Any, ...]]
"""It takes a grid, and the kernel's arguments."""

MOST_VARIANTS = 4
"""Of one kernel with one set of constants, types and options, however Triton specialises its arguments."""
_LOWEST_BIT = tuple(n & -n for n in range(64))


class Variants:
    def __init__(self, general: Chooser, policy: Policy, in_force: InForce) -> None:
        """`general` has the binary that is right for every launch."""
        self._general, self._policy, self._in_force = general, policy, in_force
        own = general.subject.own
        self._mends = [Mend.from_json(each) for each in getattr(own.metadata, MENDS, ())]
        self._built: dict[Facts, Chooser] = {}
        self._choosers: dict[Any, Chooser] = {}
        """By what `_observe` gives."""
        self.places = {name: at for at, name in enumerate(own.src.fn.arg_names)}
        self._pointers = {name for name, kind in own.src.signature.items() if str(kind).startswith("*")}
        self._observe = self.observer((), are_tensors=False)

    def observer(self, sizes: Iterable[str], *, are_tensors: bool) -> Observer:
        """It gives these expressions' values, and all that the facts can tell apart. With `are_tensors`, it
        raises `AttributeError` for a pointer that is not one.

        It runs at every launch, where a loop over the facts would take three times as long. Its source has
        only numbers of ours in it.
        """

        def source(fact: Fact) -> str:
            if fact.subject in GRID:
                value = f"{'xyz'[GRID.index(fact.subject)]} - 1"
            else:
                value = f"arguments[{self.places[fact.subject]}]"
            if fact.subject in self._pointers:
                value = f"{value}.data_ptr()" if are_tensors else f"address({value})"
            if fact.multiple:
                return f"lowest[{value} & {int(fact.multiple) - 1}], "
            return f"{int(fact.low)} <= {value} <= {int(fact.high)}, "

        tests = "".join(sorted({source(fact) for mend in self._mends for fact in mend.facts}))
        observe: Observer = eval(
            f"lambda x, y, z, arguments: ({''.join(f'{each}, ' for each in sizes)}{tests})",
            {"lowest": _LOWEST_BIT, "address": address_of, "is_aliased": is_aliased},
        )
        return observe

    def chooser(self, grid: tuple[int, int, int], arguments: tuple[Any, ...]) -> Chooser:
        if known := self._choosers.get(seen := self._observe(*grid, arguments)):
            return known
        subjects = {fact.subject for mend in self._mends for fact in mend.facts}.difference(GRID)
        values = {
            name: (address_of if name in self._pointers else int)(arguments[self.places[name]])
            for name in subjects
        }
        values |= {name: count - 1 for name, count in zip(GRID, grid, strict=True)}
        if not all(grid):
            return self._general
        with one_at_a_time:
            return self._choosers.setdefault(seen, self._chooser(values))

    def _chooser(self, values: Mapping[str, int]) -> Chooser:
        best, left = borne_out(self._mends, values)
        facts, chooser = strongest(fact for mend in best for fact in mend.facts), self._general
        if sum(mend.cliff.gain for mend in best) >= WORTH_A_VERSION:
            if facts not in self._built and self._has_room_for(facts):
                self._built[facts] = self._variant(facts, [mend for mend in best if not mend.is_tested])
            held = (each for each in self._built if all(fact.holds(values[fact.subject]) for fact in each))
            nearest = max(
                held, key=lambda each: (each == facts, sum(x.multiple or 1 for x in each)), default=None
            )
            chooser = chooser if nearest is None else self._built[nearest]
        noted(chooser.subject.own, *(str(each) for each in merged(left) if each.gain >= WORTH_A_VERSION))
        if chooser is self._general and self._mends:
            chooser.subject.tell_of_cliffs()
        return chooser

    def _has_room_for(self, facts: Facts) -> bool:
        """The count is kept on the function, which all of Triton's binaries of the kernel share."""
        plan, source = self._general.subject.plan, self._general.subject.own.src
        constants = {
            at: value for at, value in source.constants.items() if source.fn.params[at[0]].is_constexpr
        }
        types = [kind for name, kind in source.signature.items() if name in self._pointers]
        family = repr((constants, types, plan.options.hash(), self._policy.choices))
        made = vars(source.fn).setdefault("egg_triton_variants", {}).setdefault(family, set())
        if len(made) < MOST_VARIANTS:
            made.add((plan.key, facts))
        return (plan.key, facts) in made

    def _variant(self, facts: Facts, mends: list[Mend]) -> Chooser:
        general = self._general.subject
        try:
            with self._policy.aside():
                subject = general.with_facts(facts)
        except Exception as error:
            if self._policy.strict or not is_failure(error):
                raise
            warn_once(f"egg-triton could not specialise {general.name} ({type(error).__name__}: {error})")
            return self._general
        if failure := subject.own.metadata.egg_triton_failure:
            warn_once(f"{failure}. Its cliffs stay.")
        if failure or set(rules_of(subject.own)) <= set(rules_of(general.own)):
            return self._general
        noted(subject.own, *map(str, merged(mend.cliff for mend in mends)))
        return Chooser(subject, self._policy, self._in_force, self._general)
