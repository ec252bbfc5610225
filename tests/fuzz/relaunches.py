"""Other launches that a kernel's binary must serve too: other grids, sizes, strides and aliasings."""

import random
import re
from dataclasses import replace
from itertools import permutations

import numpy as np

from fuzz.drafts import Choices, poisoned
from fuzz.grammar import kernel_of

_OF_A_LAUNCH = re.compile(
    r"(^|\.)(short by|padding|trips|tiles|inner|outer|flag is|rows|columns|length|slack|start|gap)$"
)
_COPIES = re.compile(r"program_id\(1\) \* \d+")


def relaunches(kernel, known):
    """Each with a word for what is new in it. All keep the values that are `known`."""
    if "grid.x" not in known and kernel.programs > 1:
        yield "grid", replace(kernel, programs=kernel.programs - 1)
    # The binary of the other route rests on facts of its launch too.
    if kernel.route != "launch" and (other := _resized(kernel, known)).scalars != kernel.scalars:
        strides = [name for name in kernel.scalars if name.startswith("stride")]
        yield "strides" if any(other.scalars[x] != kernel.scalars[x] for x in strides) else "sizes", other
    if other := _aliased(kernel):
        yield "aliasing", other


def _resized(kernel, known):
    """Each number is drawn again, and kept if the binary cannot tell."""
    kernel_of(choices := Choices(None, kernel.choices))
    best, draws = kernel, random.Random(kernel.source)
    for label in filter(_OF_A_LAUNCH.search, list(choices.asked)):
        others = {key: value for key, value in choices.asked.items() if key != label}
        other = kernel_of(drawn := Choices(draws.random(), others))
        values = other.scalars | {"grid.x": other.programs}
        if _as_compiled(other) == _as_compiled(kernel) and known.items() <= values.items():
            pairs = list(zip(other.buffers, kernel.buffers, strict=True))
            if all(new.data.size <= old.data.size for new, old in pairs if old.is_written):
                # The source has the distance between two copies of what it writes.
                for new, old in (pair for pair in pairs if pair[1].is_written):
                    new.data = np.concatenate(
                        [new.data, poisoned(new.element, old.data.size - new.data.size)]
                    )
                best, choices = replace(other, source=kernel.source), drawn
    return best


def _as_compiled(kernel):
    pointers = [(each.element, each.shift is None) for each in kernel.pointers.values()]
    return (
        _COPIES.sub("", kernel.source),
        pointers,
        [x % 16 == 0 for x in kernel.scalars.values()],
        kernel.wide,
    )


def _aliased(kernel):
    """One input in the place of another that it covers. A launch that aliases an output gets no recipe."""
    inputs = {name: x for name, x in kernel.pointers.items() if "p" in x.element and not x.is_written}
    for (name, old), (_, new) in permutations(inputs.items(), 2):
        if (new.element, new.shift) == (old.element, old.shift) and new.data.size >= old.data.size:
            before, after = (each.data[: old.data.size].astype(float) for each in (old, new))
            if np.isin(after[np.isfinite(before)], before[np.isfinite(before)]).all():
                return replace(kernel, pointers=kernel.pointers | {name: new})
    return None
