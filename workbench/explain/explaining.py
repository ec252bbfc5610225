"""For each op that rules had a say in: what was chosen, by which rules, and what lost."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from egg_triton.driver.cliffs.mends import merged
from egg_triton.driver.engine import Rewritten, Search, rewrite
from egg_triton.driver.forcing import force_notes, unplaced
from egg_triton.driver.loops.verdicts import LoopVerdict
from egg_triton.driver.printouts import as_opt_prints
from egg_triton.driver.settings import Settings
from egg_triton.extract.cost.margin import is_clearly_better
from egg_triton.extract.emit.emission import emit
from egg_triton.extract.emit.reach import READS_BACK
from egg_triton.extract.extraction import Extraction, credits
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import APPROX, Choice, Node
from egg_triton.rules.language.rulesets import with_imports
from egg_triton.rules.runner.program import assemble
from egg_triton.workbench.explain.alternatives import Alternatives
from egg_triton.workbench.explain.contrast import Rival, Writer
from egg_triton.workbench.explain.findings import Change, Decision, Explanation, LoopChoice, Option
from egg_triton.workbench.naming import Names, type_text

_PRICING_WORK = 200_000
"""E-nodes extracted from in one function. Each alternative takes an extraction of its own."""
_MOST_IDLE_RULES = 6
_MOST_SOURCES = 3
_TIE = 0.005


def explain(text: str, source: str, settings: Settings) -> Explanation:
    module = read_module(text, source)
    names, before = Names(module, text), write_module(module)
    done = rewrite(module, settings)
    entries: list[Change | LoopChoice] = [
        *(change for found in done.functions for change in View(*found, settings, names).changes()),
        *_loop_choices(done, names, _gains(text, source, settings, done)),
    ]
    entries.sort(key=lambda entry: (not entry.rules, -entry.stake))
    matched = {name for search, _ in done.functions for name in search.model.graph.matches}
    matched.update(done.rules_used)
    fired = [r.name for each in settings.rule_sets for r in each.rules if r.rewrites and r.name in matched]
    summary = "No rule gave a better program."
    if done.changed and done.target:
        cost = sum(search.cost_before() for search, _ in done.functions)
        summary = f"Estimated cost on {done.target.name}: {cost:,.0f} -> {done.cost:,.0f} cycles"
        if any(each.is_taken for each in done.loops):
            summary += "\nWhat a rival adds to that is priced on the loops as they are written."
    summary = "\n".join(
        [summary, *(f"{line[0].upper()}{line[1:]}." for line in map(str, merged(done.cliffs)))]
    )
    after = as_opt_prints(text, source, settings, module, done.target, done.rules_used)
    return Explanation(
        source, text, before, after.text, summary, entries, done.rules_used, fired,
        list(_idle(settings, matched)),
        [*dict.fromkeys([*done.notes, *force_notes(settings, done), *after.notes])],
    )  # fmt: skip


def _idle(settings: Settings, matched: set[str]) -> Iterator[str]:
    for rule_set in settings.named_sets:
        files = [rule_set] if any(r.rewrites for r in rule_set.rules) else with_imports([rule_set])
        rewrites = [rule for each in files for rule in each.rules if rule.rewrites]
        rules = [*dict.fromkeys(rule.written_name for rule in rewrites)]
        fired = {rule.written_name for rule in rewrites if rule.name in matched}
        idle = [rule for rule in rules if rule not in fired]
        if idle == rules:
            yield rule_set.name
        else:
            yield from idle if len(idle) <= _MOST_IDLE_RULES else [f"{len(idle)} rules of {rule_set.name}"]


def _priced(cost: float, extra: float) -> str:
    return f"{cost + extra:,.0f} cycles ({extra:+,.{0 if abs(extra) >= 10 else 2}f})"


def _gains(text: str, source: str, settings: Settings, done: Rewritten) -> dict[str, float]:
    """For each edit of a loop that was taken, what the module would cost more with all the others."""
    proposed, given = {each.rule for each in done.loops}, settings.constraints
    taken = {each.rule for each in done.loops if each.is_taken}

    def without(rule: str) -> float:
        others = taken - {rule}
        constraints = Constraints(
            given.forced - {rule} | others, given.reference - {rule}, given.avoided | proposed - others
        )
        return rewrite(read_module(text, source), replace(settings, constraints=constraints)).cost

    return {rule: without(rule) - done.cost for rule in taken}


def _loop_choices(done: Rewritten, names: Names, gains: dict[str, float]) -> Iterator[LoopChoice]:
    def said(verdict: LoopVerdict) -> str:
        if not verdict.is_taken:
            return verdict.reason
        loops = sum(each.is_taken and each.rule == verdict.rule for each in done.loops)
        where = f" in all {loops} loops" * (loops > 1)
        is_idle = verdict.extra is not None and gains[verdict.rule] < _TIE
        reason = "it comes with the other edits" if is_idle else verdict.reason
        return f"{reason}; without it{where}, {_priced(done.cost, gains[verdict.rule])}"

    for loop, group in groupby(done.loops, lambda verdict: verdict.loop):
        verdicts = sorted(group, key=lambda verdict: not verdict.is_taken)
        taken = [verdict.rule for verdict in verdicts if verdict.is_taken]
        yield LoopChoice(
            f"the trips of {loop.name}",
            names.module.place(loop),
            names.kernel_line(loop),
            taken,
            {verdict.rule: said(verdict) for verdict in verdicts},
            max((abs(gains[rule]) for rule in taken), default=0.0),
        )


class View:
    """One function's e-graph, in the user's words."""

    def __init__(self, search: Search, extraction: Extraction, settings: Settings, names: Names) -> None:
        self.model, self.graph, self.names = search.model, search.model.graph, names
        self.extraction, self.choice = extraction, extraction.choice
        self.alternatives = Alternatives(search.model, settings.constraints, extraction.choice)
        self.mmas = {each.start: each.mma for each in self.graph.terms.accumulations}
        self.stand_ins = self.graph.terms.stand_ins()
        self.shared = assemble(()).signatures
        """The schema's constructors and the ops. Any other is a rule set's own step, and no option."""
        self.writer = Writer(
            self.graph,
            self.name,
            lambda site: self._name(self.graph.terms.values[site.integer(0)]),
            lambda head: self.shared.get(head, [])[:1] == ["i64"],
        )
        self.threads, self.work = search.threads, 0

    def changes(self) -> list[Change]:
        """In the order of the text. The costliest ops are priced first, in case the budget runs out."""
        credited = credits(self.graph, self.choice, self.extraction.replaced)
        seen: set[int] = set()
        subjects: dict[Value, tuple[Op, list[int]]] = {}
        for value, written in self.graph.written.items():
            index, op = self.graph.class_of[value], self.stand_ins.get(value) or self.names.owner.get(value)
            if not op or index not in self.choice or (index in seen and value not in credited):
                continue
            rivals = (node for node in self.graph.classes[index].nodes if node != written)
            if value in credited or (
                written == self.choice[index] and any(self._rules(index, x) for x in rivals)
            ):
                subjects[value] = op, list(self._steps(index, seen))

        def weight(value: Value) -> tuple[bool, float]:
            index = self.graph.class_of[value]
            steps = sum(self.model.cost(at, self.choice[at]) for at in subjects[value][1])
            return value in credited, steps + self.model.cost(index, self.graph.written[value])

        found = {}
        for value in sorted(subjects, key=weight, reverse=True):
            op, steps = subjects[value]
            own = self._own_decision(value, value in credited)
            if value in credited or any(option.rules for option in own.lost):
                later = sorted((self._decision(at, self.subject(at)) for at in steps), key=lambda x: -x.stake)
                found[value] = self._change(
                    value, op, credited.get(value, []), [own, *(x for x in later if x.lost)]
                )
        return [found[value] for value in subjects if value in found]

    def _own_decision(self, value: Value, is_replaced: bool) -> Decision:
        index = self.graph.class_of[value]
        own = self._decision(index, self._name(value), self.graph.written[value])
        if is_replaced and (index, own.chosen.node) in self.graph.originals:
            same = (x for x in self.graph.classes[index].values if self.graph.written[x] == own.chosen.node)
            return replace(
                own, chosen=replace(own.chosen, term=self._name(next(same)), origin="the same value")
            )
        return own

    def _change(self, value: Value, op: Op, rules: list[str], decisions: list[Decision]) -> Change:
        title = (
            self._name(value)
            if value in self.stand_ins
            else f"{self._name(value)} = {self.names.origin(value)}"
        )
        return Change(
            title,
            self.names.module.place(op),
            self.names.kernel_line(op),
            rules,
            decisions,
            self.writer,
            self.choice,
        )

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

    def _decision(self, index: int, subject: str, written: Node | None = None) -> Decision:
        chosen = self.choice[index]
        rivals = (x for x in self.graph.classes[index].nodes if x != chosen and x.head in self.shared)
        lost = [option for node in rivals if (option := self._lost(index, node)).verdict]
        lost.sort(key=lambda option: math.inf if option.extra is None else option.extra)
        options = [self._option(index, chosen, "", self.choice), *lost]
        terms = self.writer.contrasted([Rival(x.node, x.choice or self.choice) for x in options])
        first, *lost = (replace(option, term=term) for option, term in zip(options, terms, strict=True))
        priced = [abs(x.extra) for x in lost if x.extra is not None and math.isfinite(x.extra)]
        own = next((abs(x.extra) for x in lost if x.node == written and x.extra is not None), None)
        return Decision(index, subject, first, lost, next(iter(priced), 0.0) if own is None else own)

    def _lost(self, index: int, node: Node) -> Option:
        """It has no verdict if the node only leads back to its own e-class."""
        if node.head == APPROX and not self.model.tolerance.admits(*node.bounds):
            needs = "needs --max-error {:g} --assume-range {:g}:{:g}".format(*node.bounds)
            return self._option(index, node, needs, {})
        if index in node.earlier:
            return self._option(index, node, "", {})
        if (index, node) in self.model.unplaceable and node.head in TERM_OPS:
            return self._option(index, node, f"could not be placed: {unplaced([(index, node)])}", {})
        if (index, node) in self.model.disturbing:
            return self._option(index, node, f"not offered: {READS_BACK}", {})
        unrunnable = f"{self.model.target.name} cannot run it"
        if not self.alternatives.is_candidate(index, node):
            return self._option(index, node, unrunnable, {}, math.inf)
        self.work += self.graph.size
        if self.work > _PRICING_WORK:
            return self._option(index, node, "not priced, as the function has too many choices", {})
        if (other := self.alternatives.taking(index, node)) is None:
            return self._option(index, node, "", {})
        if (extra := self.alternatives.extra_cost(other)) == math.inf:
            return self._option(index, node, unrunnable, other, math.inf)
        emitted = emit(self.graph, other, self.threads)
        if (failed := emitted.failed - set(self.choice.items())) or not emitted.function:
            return self._option(index, node, f"could not be placed: {unplaced(failed)}", other)
        said = _priced(self.extraction.cost, extra)
        return self._option(index, node, said + self._why_not_cheaper(other, extra), other, extra)

    def _why_not_cheaper(self, other: Choice, extra: float) -> str:
        if extra >= _TIE:
            return ""
        if extra > -_TIE:
            return ", a tie, which goes to the form nearest the input"
        if self.alternatives.constraints:
            return ", but --force sets it aside"
        if not is_clearly_better(
            self.model.target, self.model.usage_of(other), self.model.usage_of(self.choice)
        ):
            return ", a gain within the cost model's error"
        return ", but the extractor's search did not take it"

    def _rules(self, index: int, node: Node) -> tuple[str, ...]:
        return (
            () if (index, node) in self.graph.originals else tuple(self.graph.built_by.get((index, node), ()))
        )

    def _option(
        self, index: int, node: Node, verdict: str, choice: Choice, extra: float | None = None
    ) -> Option:
        """Its term is written once its rivals are known."""
        rules, is_written = self._rules(index, node), (index, node) in self.graph.originals
        origin = ", ".join(rules) or ("as written" if is_written else "part of another rewrite")
        return Option(node, "", rules, origin, verdict, choice, extra)

    def _name(self, value: Value) -> str:
        if value in self.mmas:
            return f"the accumulator of {self.mmas[value].name}"
        if value in self.stand_ins:
            return self.stand_ins[value].name
        return self.names.names.get(value) or ("true" if str(value.type) == "i1" else "(Absent)")

    def name(self, index: int) -> str:
        """The input's name for an e-class, if it has one."""
        return next(map(self._name, self.graph.classes[index].values), "")

    def subject(self, index: int) -> str:
        """A new e-class is best known by the step that it lowers, such as `(RoundToTF32 %a)`."""
        e_class = self.graph.classes[index]
        steps = (Rival(node, self.choice) for node in e_class.nodes if node.head not in self.shared)
        text = next((self.writer.contrasted([step])[0] for step in steps), f"a {type_text(e_class.type)}")
        return self.name(index) or (text if "%" in text else f"{text}{self._sources(index)}")

    def _sources(self, index: int) -> str:
        """The input's values that a new e-class is nearest to."""
        pending, found = [index], []
        for at in pending:
            new = [child for child in dict.fromkeys(self.choice[at].earlier) if child not in pending]
            found += [name for child in new if (name := self.name(child)).startswith("%")]
            pending += [child for child in new if not self.name(child)]
        return f" from {', '.join(list(dict.fromkeys(found))[:_MOST_SOURCES])}" * bool(found)
