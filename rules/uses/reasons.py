"""Put into words the chains of uses that the rules recorded."""

from collections.abc import Iterator

from egg_triton.ir.nodes import Op, Value
from egg_triton.rules.uses.analysis import DATA, META, USE_TYPES
from egg_triton.rules.uses.edits import Tagged
from egg_triton.rules.uses.facts import Operand

_HEADINGS = {META: "as an address or mask", DATA: "as data"}


class Reasons:
    def __init__(self, tagged: Tagged) -> None:
        self.tagged, self.facts = tagged, tagged.analysis.facts
        steps, seeds, kept, promoted, needed, roots = tagged.analysis.tables(
            "chains", "reason-for", "seed", "kept", "promoted", "needed", "root"
        )
        self.steps = {(node, kind): next_ for node, kind, next_ in steps}
        self.roles = {(node, bit): role for node, kind, role, _ in seeds for bit in (1, 2) if kind & bit}
        self.kept = {op: why for op, why, _ in kept}
        self.promoted = {row[0] for row in promoted}
        self.needed = dict(needed)
        self.roots = {node: (by, why) for node, by, why, _ in roots}

    def of(self, op: Op) -> list[str]:
        """Lines that say what the op's tag is, and why."""
        number, tag = self.facts.numbers[op], self.tagged.tags[op]
        lines = [f"{self._named(op)} is {tag or f'{META}, but has no tag, as it gives no tensor'}"]
        lines += self._chains(number)
        if number in self.kept:
            lines.append(f"  {tag} because {self.kept[number]}")
        elif number in self.promoted:
            lines += [f"  {tag} because it must really be computed:", *self._walk(number)]
        if len(lines) == 1:
            lines.append("  nothing with an effect uses its results" if op.results else "  it has no results")
        return lines

    def of_argument(self, value: Value, title: str) -> list[str]:
        """A block's argument has no tag, but it has uses."""
        chains = self._chains(self.facts.numbers[value]) if value in self.facts.numbers else []
        return [f"{title}, which has no tag of its own", *(chains or ["  nothing with an effect uses it"])]

    def _chains(self, number: int) -> list[str]:
        kinds = {heading: USE_TYPES.index(use) for use, heading in _HEADINGS.items()}
        return [
            line
            for heading, kind in kinds.items()
            if (number, kind) in self.steps
            for line in (f"  used {heading}:", *self._chain(number, kind))
        ]

    def _named(self, op: Op) -> str:
        return f"line {op.line}: {'the clone of ' * (op in self.tagged.clones)}{op.name}"

    def _chain(self, number: int, kind: int) -> Iterator[str]:
        while True:
            node, next_ = self.facts.nodes[number], self.steps[number, kind]
            if isinstance(node, Operand):
                if next_ == number:
                    yield f"    {self._named(node.op)} takes it as {self.roles[number, kind]}"
                    return
                verb = "hands it on" if isinstance(self.facts.nodes[next_], Value) else "computes with it"
                yield f"    {self._named(node.op)} {verb}"
            number = next_

    def _walk(self, number: int) -> Iterator[str]:
        while self.needed[number] != number:
            number = self.needed[number]
            if isinstance(node := self.facts.nodes[number], Op):
                yield f"    {self._named(node)} needs it"
        by, why = self.roots[number]
        yield f"    {self._named(self.tagged.analysis.op(by))} {why}"
