"""What became of each proposed edit, and the rival programs that follow from that."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from egg_triton.driver.loops.proposals import VERSIONS
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.nodes import Op


@dataclass(frozen=True)
class LoopVerdict:
    """Of one rule's proposals for one loop."""

    loop: Op
    rule: str
    kind: str
    is_taken: bool
    reason: str
    extra: float | None = math.inf
    """The estimated cycles that deciding otherwise would add; infinite if unpriced, None if it cannot be."""


def rivals(verdicts: Sequence[LoopVerdict], base: Constraints) -> Iterator[tuple[float, Constraints]]:
    """How to steer to each other way of editing the loops, with its estimated extra cost."""
    open_ = [each for each in verdicts if each.extra is not None and each.rule not in base.avoided]
    extras = {each.rule: each.extra or 0.0 for each in open_}
    taken = {each.rule for each in verdicts if each.is_taken}
    if free := taken.intersection(extras):
        untouched = base.avoided.union(each.rule for each in verdicts) - base.forced - base.reference
        yield max(extras[rule] for rule in free), replace(base, avoided=untouched)
    versions = {each.rule for each in open_ if each.kind in VERSIONS} - taken
    for rules in [*({rule} for rule in extras if rule not in taken), *([versions] * (len(versions) > 1))]:
        yield min(extras[rule] for rule in rules), replace(base, forced=base.forced | rules)
