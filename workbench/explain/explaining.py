"""For each op that rules had a say in: what was chosen, by which rules, and what lost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from egg_triton.driver.engine import Search, rewrite
from egg_triton.driver.results import verified_text
from egg_triton.driver.settings import Settings
from egg_triton.extract.extraction import Extraction, credits
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.terms import APPROX, BITS, SITE, Choice, Node
from egg_triton.rules.runner.program import assemble
from egg_triton.workbench.explain.alternatives import Alternatives
from egg_triton.workbench.naming import Names, spelled, term_text, type_text

_PRICING_WORK = 200_000
"""E-nodes extracted from in one function. Each alternative takes an extraction of its own."""
_LONGEST_FIELD = 32


@dataclass(frozen=True)
class Option:
    """One way to compute an e-class."""

    node: Node
    term: str
    rules: tuple[str, ...]
    origin: str
    """The rules, or what to say if there are none."""
    verdict: str
    """What the best program that takes it costs beside the chosen one, or why there is none."""
    choice: Choice
    """That program, if there is one."""


@dataclass(frozen=True)
class Decision:
    e_class: int
    subject: str
    chosen: Option
    lost: list[Option]


@dataclass(frozen=True)
class Change:
    """An op of the input. It is kept if it has no `rules`, although rules offered something else."""

    title: str
    place: str
    kernel_line: str
    rules: list[str]
    decisions: list[Decision]
    """The first is for the op's own value, and the others for values on the way to it."""
    view: "View"


@dataclass(frozen=True)
class Explanation:
    source: str
    given: str
    before: str
    """The given text, as Triton prints it."""
    after: str
    summary: str
    changes: list[Change]
    used: list[str]
    fired: list[str]
    idle: list[str]
    """The rules that did not fire. A rule set stands for its rules if none of them did."""
    notes: list[str]

    def fate(self, rule: str) -> Iterator[str]:
        """Of a rule that fired."""
        if rule in self.used:
            places = dict.fromkeys(change.place for change in self.changes if rule in change.rules)
            yield f"{rule} fired, and is used at {', '.join(places)}."
            return
        losses = [
            f"  {change.place}: {option.term}: {option.verdict}, against {decision.chosen.origin}"
            for change in self.changes
            for decision in change.decisions
            for option in decision.lost
            if rule in option.rules
        ]
        if losses:
            yield from (f"{rule} fired, but what it built lost; see --force {rule}.", *dict.fromkeys(losses))
        else:
            yield f"{rule} fired, on alternatives or on steps along the way to other rules' results."

    def __str__(self) -> str:
        lines = [self.summary]
        for change in self.changes:
            lines += [
                "",
                f"{change.place}: {change.title}" + (f"  ({change.kernel_line})" * bool(change.kernel_line)),
            ]
            lines.append(f"  built by {', '.join(change.rules)}" if change.rules else "  kept as written")
            for decision in change.decisions:
                lines += [f"  on the way, for {decision.subject}:"] * (decision is not change.decisions[0])
                for word, option in (("chose", decision.chosen), *(("lost ", x) for x in decision.lost)):
                    verdict = f": {option.verdict}" * bool(option.verdict)
                    lines.append(f"    {word} {option.term}  [{option.origin}]{verdict}")
        unused = [rule for rule in self.fired if rule not in self.used]
        lines += ["", f"Also fired, on alternatives or on steps along the way: {', '.join(unused)}"] * bool(
            unused
        )
        lines += ["", f"Did not fire (ask --why-not RULE): {', '.join(self.idle)}"] * bool(self.idle)
        return "\n".join(lines) + "\n"


def explain(text: str, source: str, settings: Settings) -> Explanation:
    module = read_module(text, source)
    names, before = Names(module, text), write_module(module)
    done = rewrite(module, settings)
    changes = [change for found in done.functions for change in View(*found, settings, names).changes()]
    matched = {name for search, _ in done.functions for name in search.model.graph.matches}
    fired, idle = [], []
    for rule_set in settings.rule_sets:
        rules = [rule.name for rule in rule_set.rules if rule.rewrites]
        fired += [rule for rule in rules if rule in matched]
        idle += [rule_set.name] if matched.isdisjoint(rules) else [r for r in rules if r not in matched]
    summary = "No rule gave a better program."
    if done.changed and done.target:
        cost = sum(search.cost_before() for search, _ in done.functions)
        summary = f"Estimated cost on {done.target.name}: {cost:,.0f} -> {done.cost:,.0f} cycles"
    after = verified_text(module, done.rules_used)
    return Explanation(
        source, text, before, after, summary, changes, done.rules_used, fired, idle, done.notes
    )


class View:
    """One function's e-graph, in the user's words."""

    def __init__(self, search: Search, extraction: Extraction, settings: Settings, names: Names) -> None:
        self.model, self.graph, self.names = search.model, search.model.graph, names
        self.extraction, self.choice = extraction, extraction.choice
        self.alternatives = Alternatives(search.model, settings.constraints, extraction.choice)
        self.mmas = {each.start: each.mma for each in self.graph.terms.accumulations}
        self.shared = assemble(()).signatures
        """The schema's constructors and the ops. Any other is a rule set's own step, and no option."""
        self.work = 0

    def changes(self) -> Iterator[Change]:
        credited = credits(self.graph, self.choice, self.extraction.replaced)
        seen: set[int] = set()
        for value, written in self.graph.written.items():
            index, op = self.graph.class_of[value], self.mmas.get(value) or self.names.owner.get(value)
            if not op or index not in self.choice or (index in seen and value not in credited):
                continue
            own = self._decision(index, self._name(value))
            if value in credited and (index, own.chosen.node) in self.graph.originals:
                same = (
                    each
                    for each in self.graph.classes[index].values
                    if self.graph.written[each] == own.chosen.node
                )
                own = replace(
                    own, chosen=replace(own.chosen, term=self._name(next(same)), origin="the same value")
                )
            if value in credited or (any(x.rules for x in own.lost) and written == own.chosen.node):
                steps = (self._decision(at, self.subject(at)) for at in self._steps(index, seen))
                decisions = [own, *(step for step in steps if step.lost)]
                yield self._change(value, op, credited.get(value, []), decisions)

    def _change(self, value: Value, op: Op, rules: list[str], decisions: list[Decision]) -> Change:
        title = (
            self._name(value) if value in self.mmas else f"{self._name(value)} = {self.names.origin(value)}"
        )
        return Change(title, self.names.module.place(op), self.names.kernel_line(op), rules, decisions, self)

    def _steps(self, root: int, seen: set[int]) -> Iterator[int]:
        """The new e-classes that the chosen way to this one passes through."""
        seen.add(root)
        pending = [root]
        while pending:
            for child in self.choice[pending.pop(0)].children:
                if child not in seen and not self.graph.classes[child].values:
                    seen.add(child)
                    pending.append(child)
                    yield child

    def _decision(self, index: int, subject: str) -> Decision:
        chosen = self.choice[index]
        lost = []
        for node in self.graph.classes[index].nodes:
            if node != chosen and node.head in self.shared:
                verdict, choice = self._verdict(index, node)
                if verdict:
                    lost.append(self._option(index, node, verdict, choice))
        return Decision(index, subject, self._option(index, chosen, "", self.choice), lost)

    def _verdict(self, index: int, node: Node) -> tuple[str, Choice]:
        """No verdict for a node that only leads back to its own e-class."""
        if node.head == APPROX and not self.model.tolerance.admits(*node.bounds):
            return "needs --max-error {:g} --assume-range {:g}:{:g}".format(*node.bounds), {}
        if index in node.earlier:
            return "", {}
        unrunnable = f"{self.model.target.name} cannot run it"
        if not self.alternatives.is_candidate(index, node):
            return unrunnable, {}
        self.work += self.graph.size
        if self.work > _PRICING_WORK:
            return "not priced, as the function has too many choices", {}
        if (other := self.alternatives.taking(index, node)) is None:
            return "", {}
        if not math.isfinite(extra := self.alternatives.extra_cost(other)):
            return unrunnable if extra > 0 else "could not be placed", other
        why = ", but --force sets it aside" if self.alternatives.constraints else ", but could not be placed"
        said = f"{self.extraction.cost + extra:,.0f} cycles ({extra:+,.{0 if abs(extra) >= 10 else 2}f})"
        return said + why * (extra < -1), other

    def _option(self, index: int, node: Node, verdict: str, choice: Choice) -> Option:
        is_written = (index, node) in self.graph.originals
        rules = () if is_written else tuple(self.graph.built_by.get((index, node), ()))
        origin = ", ".join(rules) or ("as written" if is_written else "part of another rewrite")
        return Option(node, self.term(node, choice), rules, origin, verdict, choice)

    def _name(self, value: Value) -> str:
        if value in self.mmas:
            return f"the accumulator of {self.mmas[value].name}"
        return self.names.names.get(value) or ("true" if str(value.type) == "i1" else "(Absent)")

    def name(self, index: int) -> str:
        """The input's name for an e-class, if it has one."""
        return next(map(self._name, self.graph.classes[index].values), "")

    def subject(self, index: int) -> str:
        """A new e-class is best known by the step that it lowers, such as `(RoundToTF32 %a)`."""
        e_class = self.graph.classes[index]
        steps = (node for node in e_class.nodes if node.head not in self.shared)
        return self.name(index) or next(
            (self.term(n, self.choice) for n in steps), f"a {type_text(e_class.type)}"
        )

    def outline(self, index: int, choice: Choice) -> str:
        """An e-class's name, or its outermost op with the operands that have one."""
        node = choice.get(index, self.graph.classes[index].nodes[0])
        operands = [name for name, _ in groupby(self.name(child) or "..." for child in node.children)]
        return self.name(index) or term_text(node.head, operands or fields_of(node))

    def term(self, node: Node, choice: Choice) -> str:
        if node.head == SITE:
            return self._name(self.graph.terms.values[node.integer(0)])
        operands = [self.outline(child, choice) for child in node.children]
        numbered = self.shared.get(node.head, [])[:1] == ["i64"]
        return term_text(
            node.head, [*fields_of(node), *operands] if numbered else [*operands, *fields_of(node)]
        )


def fields_of(node: Node) -> list[str]:
    if node.head == BITS and node.integer(0) > 9:
        return [f"0x{node.integer(0):X}"]
    texts = map(spelled, node.fields)
    return [
        text if len(text) <= _LONGEST_FIELD else f"{text[: _LONGEST_FIELD - 4]}...{text[-1]}"
        for text in texts
    ]
