"""Test rules on their examples: each fires, builds IR that Triton verifies, and keeps the values."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from multiprocessing import get_context
from textwrap import indent

from egg_triton.driver.engine import Rewritten, rewrite, search
from egg_triton.driver.rule_files import read_rule_files
from egg_triton.driver.schedules import surveyed
from egg_triton.driver.settings import Settings, tolerance_for
from egg_triton.extract.cost.model import Tolerance
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.parser import worker
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.nodes import Module
from egg_triton.ir.terms import APPROX, BOTH
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.rulesets import FAST_MATH, Rule, RuleSet
from egg_triton.rules.runner.saturation import RuleError, Saturated
from egg_triton.verify.equivalence.comparison import compare
from egg_triton.verify.equivalence.verdicts import Verdict
from egg_triton.verify.proof.claims.formulas import literal
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.files import claiming, proofs_of
from egg_triton.verify.proof.verdicts import Proof, by_family
from egg_triton.workbench.authoring import varying
from egg_triton.workbench.authoring.examples import Example, examples_of

_EFFORT, _VARIANT_EFFORT = 0.5, 0.2
VARIANTS = 8
"""How many variants of each example a rule that is not proved is tested on."""


@dataclass(frozen=True)
class Outcome:
    """One rule on one example, or a rule that has none."""

    rule: str
    place: str
    passed: bool | None
    """None if the example was skipped."""
    detail: str
    rewritten: str = ""
    """The example's IR after the rule."""


def files_of(paths: Sequence[str]) -> list[tuple[RuleSet, str]]:
    """These rule files, or all the built-in ones if there are none, each with its path."""
    files = read_rule_files(paths) if paths else map(rulesets.builtin, rulesets.importable_names())
    return [(x, str(rulesets.builtin_path(x.name)) if x.is_builtin else x.source) for x in files]


def try_rules(paths: Sequence[str] = (), *, proves: bool = True) -> Iterator[Outcome | Proof]:
    if not paths:
        yield from _for_each_built_in(partial(_tried, proves))
        return
    worker.start()
    for rule_set, path in (files := files_of(paths)):
        yield from try_file(rule_set, path, proves=proves, variants=VARIANTS)
    yield from chain.from_iterable(map(_verdicts, _imported_by(files))) if proves else ()


def _imported_by(files: Sequence[tuple[RuleSet, str]]) -> list[RuleSet]:
    """The user's other files that these import. A proof takes the meanings of their facts on trust."""
    given = {rule_set.scope for rule_set, _ in files}
    imported = rulesets.with_imports(rule_set for rule_set, _ in files)
    return [each for each in imported if not each.is_builtin and each.scope not in given]


def _verdicts(rule_set: RuleSet, only: Collection[str] = ()) -> Iterator[Proof]:
    return by_family(proofs_of(rule_set, only))


def _tried(proves: bool, name: str) -> list[Outcome | Proof]:
    return [*try_file(rulesets.builtin(name), str(rulesets.builtin_path(name)), proves=proves, variants=1)]


def _proved(name: str) -> list[Proof]:
    return [*_verdicts(rulesets.builtin(name))]


def _for_each_built_in[T](work: Callable[[str], list[T]]) -> Iterator[T]:
    """They take minutes, so each core takes some files."""
    pool = ProcessPoolExecutor(min(os.cpu_count() or 1, 8), get_context("spawn"))
    try:
        yield from chain.from_iterable(pool.map(work, rulesets.importable_names()))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def prove_rules(paths: Sequence[str] = (), only: Sequence[str] = ()) -> Iterator[Proof]:
    """The proofs for these rule files, or for the built-in ones. No example is needed."""
    if not paths and not only:
        return _for_each_built_in(_proved)
    given = files_of(paths)
    files = [*(rule_set for rule_set, _ in given), *_imported_by(given)]
    rules = [rule for each in files for rule in (*each.rules, *claiming(each, Vocabulary(each)))]
    names = [name for rule in rules for name in (rule.written_name, rule.name)]
    if wrong := [name for name in only if name not in names]:
        raise InputError(f"--rule: {unknown_name('rule', wrong[0], names)}")
    proofs = (proof for rule_set in files for proof in _verdicts(rule_set, only))
    if (first := next(proofs, None)) is None:
        raise InputError(
            "there is nothing to prove: no rule here unites terms, or states a fact that has a @means"
        )
    return chain([first], proofs)


def try_file(
    rule_set: RuleSet, path: str, *, proves: bool, variants: int, settled: Collection[str] = ()
) -> Iterator[Outcome | Proof]:
    """Each example's outcomes, each rule's proof, and then the variants of what was not proved."""
    known = Vocabulary(rule_set)
    if not (rule_set.is_builtin or rule_set.header.exports or claiming(rule_set, known)):
        raise InputError(f"{path}: there is no rewriting rule here; `egg-triton rules new` writes one")
    examples, passing = list(examples_of(rule_set, path)), list[tuple[Example, str]]()
    for example in examples:
        if newer := example.needs_triton:
            names = (*example.fires, *example.quiet)
            yield from (Outcome(name, example.place, None, f"needs Triton {newer}") for name in names)
            continue
        for outcome in try_example(rule_set, example):
            passing += [(example, outcome.rule)] * bool(outcome.passed and outcome.rewritten)
            yield outcome
    shown = {name for example in examples for name in example.fires}
    shown |= {rule.family for rule in rule_set.rules if rule.name in shown}
    for name, rule in {rule.written_name: rule for rule in rule_set.rules}.items():
        if rule.rewrites and name not in shown:
            yield Outcome(
                name, rule_set.place(rule.at), False, f"never fires: no example says // @fires {name}"
            )
    for proof in _verdicts(rule_set) if proves else ():
        if proof.status not in ("tested", "bounded"):
            settled = {*settled, *(x.name for x in rule_set.rules if proof.rule in (x.name, x.family))}
        yield proof
    for example, name in dict.fromkeys(passing) if variants else ():
        if name not in settled and (varied := _varied(rule_set, example, name, variants)):
            yield varied


def try_example(rule_set: RuleSet, example: Example) -> Iterator[Outcome]:
    return _Trial(rule_set, example).outcomes()


def _varied(rule_set: RuleSet, example: Example, name: str, most: int) -> Outcome | None:
    """Retest a rule wherever it still fires. An approximation is held to what it declares."""
    rule = next(x for each in rulesets.with_imports([rule_set]) for x in each.rules if x.name == name)
    if any(part.head == BOTH for action in rule.actions for part in action.walk()):
        # A variant may make two lanes of a store race, which two stores may rightly settle in another way.
        return None
    # What an example allows a rule that rounds differently suits only the example's own types.
    tried = varying.variants(example.text, types=rule.exactness == "exact" or "tt.dot" in example.text)
    if (declared := _declared(rule)) and "tt.dot" in example.text:
        example = replace(example, settings=replace(example.settings, tolerance=declared))
        tried = chain([("its declared error and range", example.text)], tried)
    passed = 0
    for change, text in islice(tried, 4 * most):
        try:
            verdict = _Trial(rule_set, replace(example, text=text), effort=_VARIANT_EFFORT).retested(name)
        except (InputError, worker.RejectedError):
            continue
        if verdict is not None and verdict.counterexample:
            detail = f"unsound on a variant of its example, with {change}: {verdict.counterexample}"
            return Outcome(name, example.place, False, detail)
        if (passed := passed + bool(verdict)) == most:
            break
    detail = f"holds on {passed} variant{'s' * (passed > 1)} of its example, too"
    return Outcome(name, example.place, True, detail) if passed else None


def _declared(rule: Rule) -> Tolerance | None:
    for part in (part for action in rule.actions for part in action.walk() if part.head == APPROX):
        error, low, high = (literal(each.atom) if each.atom else None for each in part.arguments[1:])
        if error and low is not None and high is not None:
            return tolerance_for(error, (low, high))
    return None


class _Trial:
    """One example."""

    def __init__(self, rule_set: RuleSet, example: Example, effort: float = _EFFORT) -> None:
        self.rule_set, self.example, self.effort = rule_set, example, effort
        self.module = read_module(example.text, example.source)
        self.beside = [each for each in example.settings.rule_sets if each.name != rule_set.name]
        loaded = rulesets.with_imports((*self.beside, rule_set))
        self.rules = {rule.name: rule for each in loaded for rule in each.rules}
        self.rivals = {rule.name for rule in rule_set.rules if rule.rewrites}
        bare = surveyed(self.module, replace(example.settings, rule_sets=()))
        self.plain = [found for found, _ in bare.functions]
        self.verdicts: dict[tuple[str, bool], Verdict] = {}
        self.texts: dict[str, str] = {}

    def outcomes(self) -> Iterator[Outcome]:
        faults, fired = self.analysis()
        self.example = replace(
            self.example,
            fires=self.members(self.example.fires, fired),
            picks=self.members(self.example.picks, fired),
            quiet=self.members(self.example.quiet, fired),
        )
        results = {name: (False, fault) for name, fault in faults.items()}
        for name in (
            name for name in self.example.fires if name not in faults and not self.rules[name].rewrites
        ):
            results[name] = (True, "fires") if name in fired else (False, "never fires on this example")
        wanted = [name for name in self.example.fires if name not in results]
        # A rule is tried alone if it can be, so that no other rule's fault is laid at its door.
        for name in wanted:
            module, done = self.run(name, without=faults.keys() | self.rivals - {name})
            if name in _taken(done):
                results[name] = self.judged(self.rules[name], module, done)
        faulty = {name for name, (passed, _) in results.items() if not passed}
        for name in (name for name in wanted if name not in results):
            results[name] = self.judged(self.rules[name], *self.in_company(name, faulty))
        for name, problem in self.unmet([name for name, (passed, _) in results.items() if passed]):
            results[name] = False, problem
        for name, (passed, detail) in results.items():
            is_picked = passed and name in self.example.picks
            said = detail + "; the costs pick it" * is_picked
            yield Outcome(name, self.example.place, passed, said, self.texts.get(name, ""))
        for name in (name for name in self.example.quiet if name not in faults):
            detail = "fires on its counter-example" if name in fired else "stays quiet"
            yield Outcome(name, self.example.place, name not in fired, detail)

    def members(self, names: Sequence[str], fired: set[str]) -> tuple[str, ...]:
        """A rule with variables over ops stands for those that match here, or else for its first."""
        found = []
        for name in names:
            members = (
                [name] if name in self.rules else [x.name for x in self.rules.values() if x.family == name]
            )
            found += [each for each in members if each in fired] or members[:1]
        return tuple(found)

    def unmet(self, passing: list[str]) -> Iterator[tuple[str, str]]:
        """`@contains` and `@lacks` speak of what the costs pick, or else of all the rules forced together."""
        example, module = self.example, self.module.copy()
        if len(passing) < len(example.fires) or not (example.picks or example.contains or example.lacks):
            return
        rules = frozenset(name for name in passing if self.rules[name].rewrites and not example.picks)
        done = rewrite(module, replace(self.settings(set()), constraints=Constraints(rules)))
        for name in (name for name in example.picks if name not in _taken(done)):
            target = done.target.name if done.target else "the target"
            yield name, f"fires, but the costs of {target} do not pick it; `egg-triton explain` shows why"
        subject = (*example.picks, *example.fires)[0]
        text = self.texts[subject] = write_module(module)
        if wrong := [f"lacks {x!r}" for x in example.contains if x not in text] + [
            f"contains {x!r}" for x in example.lacks if x in text
        ]:
            yield subject, f"the rewritten IR {' and '.join(wrong)}; --show prints it"

    def retested(self, name: str) -> Verdict | None:
        """None if the rule no longer fires."""
        module, done = self.run(name, without=set())
        if name not in (taken := _taken(done)):
            return None
        return self.compared(module, write_module(module), self.are_exact(taken))

    def are_exact(self, names: set[str]) -> bool:
        return all(self.rules[name].exactness == "exact" for name in names)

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
        loaded = rulesets.with_imports((*self.beside, own))
        asks = any(
            rule.exactness == FAST_MATH
            for rule in own.rules
            if {rule.name, rule.family} & {*self.example.fires}
        )
        settings = replace(self.example.settings, rule_sets=loaded, use_analysis=False)
        return replace(settings, fast_math=settings.fast_math or asks)

    def saturated(self, without: set[str]) -> list[Saturated]:
        """With no extraction, which is slow on an e-graph that has grown to its budget."""
        settings = replace(
            self.settings(without), prunes=self.rivals.issuperset(self.members(self.example.fires, set()))
        )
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
        if rule.name not in (taken := _taken(done)):
            target = done.target.name if done.target else "the target"
            return False, f"fires, but builds nothing new that {target} can run and the options allow"
        try:
            text = self.texts[rule.name] = write_module(module)
        except worker.RejectedError as error:
            return False, f"builds IR that Triton rejects: {error}"
        is_exact = self.are_exact(taken)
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
            tolerance, fast_math = self.example.settings.tolerance, self.settings(set()).fast_math
            self.verdicts[text, is_exact] = compare(
                self.module, module, effort=self.effort, fast_math=fast_math and not is_exact,
                reorders=not is_exact,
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
