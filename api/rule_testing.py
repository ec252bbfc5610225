"""Test rules on their examples: each fires, builds IR that Triton verifies, and keeps the values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from textwrap import indent

from egg_triton.engine import Rewritten, rewrite
from egg_triton.extract.forcing import Steering
from egg_triton.frontends import worker
from egg_triton.frontends.text import read_module, write_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module
from egg_triton.rule_examples import Example, examples_of
from egg_triton.rules import rulesets
from egg_triton.rules.rulesets import Rule, RuleSet
from egg_triton.rules.saturation import RuleError
from egg_triton.settings import read_rule_file
from egg_triton.verify.comparison import compare
from egg_triton.verify.verdicts import Verdict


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
        (rulesets.builtin(name), str(rulesets.FOLDER / f"{name}.egg")) for name in rulesets.builtin_names()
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
        self.rules = {rule.name: rule for each in (*self.beside, rule_set) for rule in each.rules}
        self.verdicts: dict[tuple[str, bool], Verdict] = {}

    def outcomes(self) -> Iterator[Outcome]:
        results, together = self.all_together()
        broken = set(results)
        rivals = {rule.name for rule in self.rule_set.rules if rule.rewrites}
        # A rule is tried alone if it can be, so that no other rule's fault is laid at its door.
        for name in (name for name in self.example.fires if name not in broken):
            module, done = self.run(name, without=broken | rivals - {name})
            if _growing(done) or name in _taken(done):
                results[name] = self.judged(self.rules[name], module, done)
        faulty = {name for name, (passed, _) in results.items() if not passed}
        for name in (name for name in self.example.fires if name not in results):
            results[name] = self.judged(self.rules[name], *self.in_company(name, rivals, faulty))
        rest = self.run(without=faulty)[1] if faulty and _growing(together) else together
        results |= dict.fromkeys(_growing(rest), (False, _growth(rest))) if _growing(rest) else {}
        yield from (Outcome(name, self.example.place, *result) for name, result in results.items())
        for name in (name for name in self.example.quiet if name not in broken):
            fired = _matches(together, name)
            detail = "fires on its counter-example" if fired else "stays quiet"
            yield Outcome(name, self.example.place, not fired, detail)

    def all_together(self) -> tuple[dict[str, tuple[bool, str]], Rewritten]:
        """The rules that fail as they run, and a run of all the others."""
        broken: dict[str, tuple[bool, str]] = {}
        while True:
            try:
                return broken, self.run(without=set(broken))[1]
            except RuleError as error:
                if error.rule in broken:
                    raise
                broken[error.rule] = False, error.problem

    def run(self, *forced: str, without: set[str]) -> tuple[Module, Rewritten]:
        own = replace(self.rule_set, rules=tuple(r for r in self.rule_set.rules if r.name not in without))
        settings = replace(
            self.example.settings, rule_sets=(*self.beside, own), steering=Steering(frozenset(forced))
        )
        module = self.module.copy()
        return module, rewrite(module, replace(settings, use_analysis=False))

    def in_company(self, name: str, rivals: set[str], faulty: set[str]) -> tuple[Module, Rewritten]:
        """With the other rules; or with all but one, if that one makes this rule's result needless."""
        module, done = self.run(name, without=faulty)
        if _matches(done, name) and not _growing(done) and name not in _taken(done):
            fewer = (self.run(name, without=faulty | {rival}) for rival in sorted(rivals & _taken(done)))
            return next((run for run in fewer if name in _taken(run[1])), (module, done))
        return module, done

    def judged(self, rule: Rule, module: Module, done: Rewritten) -> tuple[bool, str]:
        if _growing(done):
            return False, _growth(done)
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
    return sum(search.model.graph.matches.get(name, 0) for search, _ in done.functions)


def _growing(done: Rewritten) -> list[str]:
    return sorted({name for search, _ in done.functions for name in search.saturated.growing})


def _growth(done: Rewritten) -> str:
    budget = next(search.model.graph.stopped for search, _ in done.functions if search.saturated.growing)
    return f"grows without end: {', '.join(_growing(done))} still had new matches after {budget}"


def _taken(done: Rewritten) -> set[str]:
    """The rules that the new program owes something to, the ones that fold a step away included."""
    found = set(done.rules_used)
    for search, extraction in done.functions:
        for (index, node), names in search.model.graph.bypassed_by.items():
            if extraction.replaced and extraction.choice.get(index, node) != node:
                found.update(names)
    return found
