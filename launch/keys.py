"""Tell a kernel's launches apart, quickly, by all that the choice of a binary rests on."""

from collections.abc import Set
from typing import Any

from egg_triton.launch.launches import Launch
from egg_triton.launch.senders import Sender
from egg_triton.launch.subjects import Subject
from egg_triton.launch.variants import Variants

type Key = tuple[Any, ...]
type Choice = tuple[Any, Sender | None]
"""A binary, and how to launch it if it has a recipe."""

_MOST_KEPT = 4096


class Keys:
    """`of` gives a launch's key: its grid, its sizes and its facts.

    With `known`, it also has those arguments and whether the launch is aliased. With `are_tensors`, it raises
    `AttributeError` for a pointer that is not one.
    """

    def __init__(
        self,
        subject: Subject,
        variants: Variants,
        launch: Launch,
        known: Set[str] | None,
        *,
        are_tensors: bool,
    ) -> None:
        source, effects, places = subject.own.src, subject.effects, variants.places

        def tensors(names: Set[str]) -> list[str]:
            is_wrapped = {x: are_tensors and str(source.signature[x]).startswith("tensordesc") for x in names}
            return [f"arguments[{places[name]}]{'.base' * is_wrapped[name]}" for name in sorted(names)]

        self.known, self.are_tensors = known, are_tensors
        self.sizes = [places[name] for name in subject.sizes(launch)]
        parts = ["x", "y", "z", *(f"arguments[{at}]" for at in {*self.sizes, *map(places.get, known or ())})]
        if known is not None:
            written, others = tensors(effects.written), tensors(effects.read - effects.written)
            slowly = f"not is_aliased([{', '.join(written)}], [{', '.join(others)}])"
            parts.append(f"{surely_apart(written, others)} or {slowly}" if are_tensors else slowly)
        self.of = variants.observer(parts, are_tensors=are_tensors)
        self.kept: dict[Key, Choice] = {}

    def keep(self, key: Key, choice: Choice) -> Choice:
        if len(self.kept) >= _MOST_KEPT:
            self.kept.clear()
        return self.kept.setdefault(key, choice)


def surely_apart(written: list[str], others: list[str]) -> str:
    """From expressions for tensors, to one that is true only if `is_aliased` is false, and makes fewer calls.

    Whatever overlaps a storage that torch has allocated, and can therefore resize, begins inside it.
    """
    starts, tests = [f"(at{n} := {each}.data_ptr())" for n, each in enumerate(others)], ["True"]
    for n, each in enumerate(written, len(others)):
        tests.append(f"(own := {each}.untyped_storage()).resizable()")
        tests.append(f"(end := (at{n} := own.data_ptr()) + own.nbytes()) >= 0")
        tests += [f"not at{n} <= {start} < end" for start in starts]
        starts = [f"at{earlier}" for earlier in range(n + 1)]
    return " and ".join(tests)
