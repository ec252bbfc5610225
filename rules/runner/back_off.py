"""Make a rewrite that matches too often sit out some rounds, so that it leaves the budget to the others.

This is egg's back-off scheduler. A rule loses no match by resting: it finds them all when it comes back.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

_BASE_MATCHES, _MATCHES_PER_VALUE, _ROUNDS_OFF = 100, 2, 4


class BackOff:
    def __init__(self, rules: Iterable[str], values: int) -> None:
        self._rests = dict.fromkeys(rules, 0)
        """For how many more rounds."""
        self._offences: Counter[str] = Counter()
        self._limit = _BASE_MATCHES + _MATCHES_PER_VALUE * values

    def ready(self) -> tuple[str, ...]:
        return tuple(name for name, rounds in self._rests.items() if not rounds)

    def resting(self) -> set[str]:
        return {name for name, rounds in self._rests.items() if rounds}

    def record(self, matches: Mapping[str, int]) -> None:
        """End a round. Each offence doubles both a rule's limit and its next rest."""
        for name, rounds in self._rests.items():
            if matches.get(name, 0) > self._limit << self._offences[name]:
                self._rests[name] = _ROUNDS_OFF << self._offences[name]
                self._offences[name] += 1
            else:
                self._rests[name] = max(rounds - 1, 0)

    def release(self) -> None:
        """The other rules have nothing left to do."""
        self._rests = dict.fromkeys(self._rests, 0)
