"""Watch the launches of a user's program, so that each kernel can be measured on its real arguments."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import count
from typing import Any

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.launch import device
from egg_triton.launch.launches import Launch, SizeClass, describe
from egg_triton.launch.subjects import Subject

_numbers = count(1)


@dataclass(frozen=True)
class Visit:
    """A binary just before its first launch, while its arguments are alive."""

    subject: Subject
    launch: Launch
    sizes: str
    ours: Any
    """The cost model's binary or tuning's, whatever a trial makes of it."""


class Launches[T]:
    """An observer that visits each binary once, or once in each class of sizes, and counts its launches."""

    def __init__(
        self,
        visit: Callable[[Visit], T],
        only: str | None,
        *,
        by_size: bool = False,
        aside: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._visit, self._only, self._by_size, self.aside = visit, only, by_size, aside
        self._results: dict[tuple[str, SizeClass], T] = {}
        self._counts: Counter[tuple[str, SizeClass]] = Counter()
        self._names: set[str] = set()
        self._seen: set[tuple[str, SizeClass]] = set()
        self._lock, self.number = threading.Lock(), next(_numbers)

    def __call__(self, chooser: Any, sizes: SizeClass, launch: Launch) -> Any:
        subject = chooser.subject
        self._names.add(name := subject.own.src.name)
        if device.current().why_busy(launch) or not sizes[0]:
            return chooser.decide(sizes, launch)[0]
        is_new = (subject.own.hash, sizes) not in self._seen
        self._seen.add((subject.own.hash, sizes))
        with self._lock, self.aside() if is_new else nullcontext():
            kernel, ours = chooser.decide(sizes, launch)
            if self._only in (None, name, subject.name):
                self._counts[key := (subject.own.hash, sizes if self._by_size else ())] += 1
                if key not in self._results:
                    self._results[key] = self._visit(
                        Visit(subject, launch, describe(sizes, subject.sizes(launch)), ours)
                    )
        return kernel

    def results(self) -> list[tuple[T, int]]:
        """Each visit's, with the number of its launches."""
        if not self._results and self._only and self._names and self._only not in self._names:
            raise InputError(f"--kernel: {unknown_name('kernel', self._only, sorted(self._names))}")
        if not self._results:
            raise InputError("no Triton kernel was launched, so there is nothing to measure")
        return [(result, self._counts[key]) for key, result in self._results.items()]
