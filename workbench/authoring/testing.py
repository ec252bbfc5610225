"""Test rules on their examples: each fires, builds IR that Triton verifies, and keeps the values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from textwrap import indent

from egg_triton.driver.engine import Rewritten, rewrite, search
from egg_triton.driver.schedules import surveyed
from egg_triton.driver.settings import Settings, read_rule_file
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.parser import worker
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.rulesets import Rule, RuleSet
from egg_triton.rules.runner.saturation import RuleError, Saturated
from egg_triton.verify.equivalence.comparison import compare
from egg_triton.verify.equivalence.verdicts import Verdict
from egg_triton.workbench.authoring.examples import Example, examples_of


@dataclass(frozen=True)
class Outcome:
    """One rule on one example, or a rule that has none."""

    rule: str
    place: str
    passed: bool | None
    """None if the example was skipped."""
    detail: str


def try_rules(paths: Iterable[str] = ()) -> Iterator[Outcome]:
    """The outcomes for these rule files, or for every built-in rule if there are none."""
    worker.start()
    files = [(read_rule_file(path), path) for path in paths] or [
        (rulesets.builtin(name), str(rulesets.builtin_path(name))) for name in rulesets.builtin_names()
    ]
    for rule_set, path in files:
        if not any(rule.rewrites for rule in rule_set.rules):
            raise InputError(f"{path}: there is no rewriting rule here; `egg-triton rules new` writes one")
        examples = list(examples_of(rule_set, path))
        for example in examples:
            if newer := example.needs_triton:
                names = (*example.fires, *example.quiet)
                yield from (Outcome(name, example.place, None, f"needs Triton {newer}") for name in names)
            else:
                yield from _Trial(rule_set, example).outcomes()
        shown = {name for example in examples for name in example.fires}
        for rule in rule_set.rules:
            if rule.rewrites and rule.name not in shown:
                advice = f"never fires: no example says // @fires {rule.name}"
                yield Outcome(rule.name, rule_set.place(rule.at), False, advice)


class _Trial:
    """One example."""

    def __init__(self, rule_set: RuleSet, example: Example) -> None:
        self.rule_set, self.example = rule_set, example
        self.module = read_module(example.text, example.source)
        self.beside = [each for each in example.settings.rule_sets if each.name != rule_set.name]
        loaded = rulesets.with_imports((*self.beside, rule_set))
        self.rules = {rule.name: rule for each in loaded for rule in each.rules}
        self.rivals = {rule.name for rule in rule_set.rules if rule.rewrites}
        bare = surveyed(self.module, replace(example.settings, rule_sets=()))
        self.plain = [found for found, _ in bare.functions]
        self.verdicts: dict[tuple[str, bool], Verdict] = {}

    def outcomes(self) -> Iterator[Outcome]:
        faults, fired = self.analysis()
        results = {name: (False, fault) for name, fault in faults.items()}
        wanted = [name for name in self.example.fires if name not in faults]
        # A rule is tried alone if it can be, so that no other rule's fault is laid at its door.
        for name in wanted:
            module, done = self.run(name, without=faults.keys() | self.rivals - {name})
            if name in _taken(done):
                results[name] = self.judged(self.rules[name], module, done)
        faulty = {name for name, (passed, _) in results.items() if not passed}
        for name in (name for name in wanted if name not in results):
            results[name] = self.judged(self.rules[name], *self.in_company(name, faulty))
        yield from (Outcome(name, self.example.place, *result) for name, result in results.items())
        for name in (name for name in self.example.quiet if name not in faults):
            detail = "fires on its counter-example" if name in fired else "stays quiet"
            yield Outcome(name, self.example.place, name not in fired, detail)

    def analysis(self) -> tuple[dict[str, str], set[str]]:
        """The rules that cannot be saturated with, each with its fault; and which of the others match."""
        faults: dict[str, str] = {}
        while True:
            try:
                runs = self.saturated(without=set(faults))
                new = self.growth(runs, set(faults))
            except RuleError as error:
                new = {error.rule: error.problem}
            if not new:
                return faults, {name for run in runs for name in run.graph.matches}
            if new.keys() <= faults.keys():
                raise InputError(f"{self.example.place}: with @rules, {min(new)} {new[min(new)]}")
            faults |= new

    def growth(self, runs: list[Saturated], without: set[str]) -> dict[str, str]:
        """Other rules match whatever a growing one builds, so one that grows alone takes the blame."""
        budgets = {name: run.graph.stopped for run in runs for name in run.growing}
        suspects = sorted(self.rivals & budgets.keys())
        alone = (n for n in suspects if any(r.growing for r in self.saturated(without | self.rivals - {n})))
        blamed = list(islice(alone, 1)) or suspects or sorted(budgets)
        company = f" among {', '.join(blamed)}" * (len(blamed) > 1)
        return {n: f"grows without end{company}: it still had new matches after {budgets[n]}" for n in blamed}

    def settings(self, without: set[str]) -> Settings:
        own = replace(self.rule_set, rules=tuple(r for r in self.rule_set.rules if r.name not in without))
        return replace(self.example.settings, rule_sets=(*self.beside, own), use_analysis=False)

    def saturated(self, without: set[str]) -> list[Saturated]:
        """With no extraction, which is slow on an e-graph that has grown to its budget."""
        settings = self.settings(without)
        found = (
            search(s.model.graph.terms.function, settings, s.model.target, s.threads) for s in self.plain
        )
        return [each.saturated for each in found if each]

    def run(self, forced: str, without: set[str]) -> tuple[Module, Rewritten]:
        module = self.module.copy()
        return module, rewrite(
            module, replace(self.settings(without), constraints=Constraints(frozenset([forced])))
        )

    def in_company(self, name: str, faulty: set[str]) -> tuple[Module, Rewritten]:
        """With the other rules; or with all but one, if that one makes this rule's result needless."""
        module, done = self.run(name, without=faulty)
        if _matches(done, name) and name not in _taken(done):
            fewer = (self.run(name, without=faulty | {rival}) for rival in sorted(self.rivals & _taken(done)))
            return next((run for run in fewer if name in _taken(run[1])), (module, done))
        return module, done

    def judged(self, rule: Rule, module: Module, done: Rewritten) -> tuple[bool, str]:
        if not _matches(done, rule.name):
            return False, "never fires on this example"
        if not rule.rewrites:
            return True, "fires"
        if rule.name not in (taken := _taken(done)):
            target = done.target.name if done.target else "the target"
            return False, f"fires, but builds nothing new that {target} can run and the options allow"
        try:
            text = write_module(module)
        except worker.RejectedError as error:
            return False, f"builds IR that Triton rejects: {error}"
        is_exact = all(self.rules[name].exactness == "exact" for name in taken)
        verdict = self.compared(module, text, is_exact)
        bound = max(function.bound for function in verdict.functions)
        others = f" (with {', '.join(sorted(taken - {rule.name}))})" if len(taken) > 1 else ""
        if verdict.counterexample:
            return False, f"unsound{others}: {verdict.counterexample}"
        if not verdict:
            return False, f"fires, but the example shows no values:\n{indent(str(verdict), '  ')}"
        if is_exact and bound:
            return False, f"computes a dot in another way{others}, so its comment must say @inexact"
        inputs = sum(function.inputs for function in verdict.functions)
        how = f"within {bound:.2g}" if bound else "bit for bit"
        return True, f"fires, verifies, and is equal {how} on {inputs} inputs"

    def compared(self, module: Module, text: str, is_exact: bool) -> Verdict:
        """An example's `@max-error` excuses only rules that admit to needing it."""
        if (text, is_exact) not in self.verdicts:
            tolerance = self.example.settings.tolerance
            self.verdicts[text, is_exact] = compare(
                self.module, module,
                max_error=None if is_exact else tolerance.max_error,
                assume_range=None if is_exact else tolerance.assume_range,
            )  # fmt: skip
        return self.verdicts[text, is_exact]


def _matches(done: Rewritten, name: str) -> int:
    return sum(each.model.graph.matches.get(name, 0) for each, _ in done.functions)


def _taken(done: Rewritten) -> set[str]:
    """The rules that the new program owes something to, the ones that fold a step away included."""
    found = set(done.rules_used)
    for each, extraction in done.functions:
        for (index, node), names in each.model.graph.bypassed_by.items():
            if extraction.replaced and extraction.choice.get(index, node) != node:
                found.update(names)
    return found
