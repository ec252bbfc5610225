"""Damage the built-in rules one at a time, and count how many of the mutants `rules test` refuses.

A mutant drops a guard, changes a constant, or changes an operand. One that is not valid rule text is not
counted. One that the prover shows to be still right is counted apart, and its examples are run all the same.
"""

import argparse
import random
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing import get_context

from egg_triton import InputError
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.sexpr import Expr, as_written, call, read_forms
from egg_triton.rules.runner.diagnosis import check_types
from egg_triton.verify.proof.claims.vocabulary import Vocabulary, stated, substituted
from egg_triton.verify.proof.files import claiming
from egg_triton.verify.proof.logic.numbers import PRIMITIVES
from egg_triton.verify.proof.prover import prove
from egg_triton.verify.proof.verdicts import PROPOSAL
from egg_triton.workbench.authoring.examples import examples_of
from egg_triton.workbench.authoring.testing import try_example

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|;[^\n]*|[()]|[^\s();"]+')
OTHER_OPS = {
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "min": "max",
    "max": "min",
    "+": "-",
    "&": "|",
    "|": "&",
}
GIVEN = (
    "loads",
    "stores",
    "is-bits",
    "is-number",
    "only-reads",
    "never-prefetched",
    "carries",
    "carried-count",
)
"""Facts that have no meaning to the prover, and matter all the same."""
REFUSED = ("refuted", "an example fails")
STEERS = "changes only which edit of a loop is proposed"
STILL_RIGHT = (
    "proved",
    "proved within bounds",
    "changes only a hint",
    STEERS,
    "builds the same as the original",
    "matches less than the original",
)


@dataclass(frozen=True)
class Mutant:
    file: str
    rule_at: int
    kind: str
    start: int
    end: int
    text: str

    def __str__(self):
        source = rulesets.builtin(self.file)
        old = " ".join(source.text[self.start : self.end].split())
        return f"{source.place(self.start)}: {old} -> {self.text or 'nothing'}"


def end_of(text, at):
    depth = 0
    for token in TOKEN.finditer(text, at):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    raise AssertionError


def mutants_of(name):
    text = rulesets.builtin(name).text
    for form, _ in read_forms(text[: rulesets.builtin(name).end], name):
        if form.head not in rulesets.RULE_FORMS:
            continue
        _, left, right, *options = form.items
        when = [value for key, value in zip(options[::2], options[1::2], strict=True) if key.atom == ":when"]
        guards = [*(left.items if form.head == "rule" else ()), *(x for each in when for x in each.items)]
        names = sorted(
            {x for part in (*guards, *[left] * bool(left.head)) for x in part.variables() if x[0] not in "$_"}
        )
        changes = [("a guard dropped", guard, "") for guard in guards]
        for part in (x for side in (left, right, *when) for x in side.walk()):
            if re.fullmatch(r"-?\d+|0x\w+", part.atom):
                changes += [("a constant changed", part, str(int(part.atom, 0) + step)) for step in (1, -1)]
            elif re.fullmatch(r"-?\d+\.\d*(e-?\d+)?", part.atom):
                changes += [("a constant changed", part, repr(float(part.atom) * 2 or 1.0))]
            elif part.head in OTHER_OPS:
                changes += [("a constant changed", part.items[0], OTHER_OPS[part.head])]
        built = [x for part in right.walk() for x in part.arguments if x.atom in names]
        rng = random.Random(f"{name} {form.at}")
        for part in built:
            others = [x for x in names if x != part.atom]
            changes += [("an operand changed", part, x) for x in rng.sample(others, min(len(others), 2))]
        yield from (Mutant(name, form.at, kind, x.at, end_of(text, x.at), new) for kind, x, new in changes)


@cache
def relinked(rule_set, mutated):
    """A file that two others import stays one file."""
    if rule_set.name == mutated.name:
        return mutated
    imports = tuple(relinked(each, mutated) for each in rule_set.imports)
    return rule_set if imports == rule_set.imports else replace(rule_set, imports=imports)


def affected(rule, rule_set, known):
    """The rule itself, and those that ask for a fact of its that has no meaning."""

    def facts(each):
        return {x.head for x in map(stated, each.actions) if known.is_fact(x.head)} - known.meanings.keys()

    def asks(each, names):
        return any(part.head in names for condition in each.query for part in condition.walk())

    tainted, rules = facts(rule), [x for each in known.files for x in each.rules]
    while more := {name for each in rules if asks(each, tainted) for name in facts(each)} - tainted:
        tainted |= more
    return [each for each in claiming(rule_set, known) if each == rule or asks(each, tainted)]


def fails_an_example(rule_set, names):
    """With no names, the examples run whole, as `rules test` runs them."""
    for example in examples_of(rule_set, rulesets.builtin_path(rule_set.name)):
        fires, quiet = (
            tuple(x for x in each if not names or x in names) for each in (example.fires, example.quiet)
        )
        if (fires or quiet) and not example.needs_triton:
            part = replace(example, fires=fires, quiet=quiet, picks=(), contains=(), lacks=())
            wanted = part if names else example
            try:
                if failed := [each.detail for each in try_example(rule_set, wanted) if not each.passed]:
                    return failed[0]
            except InputError as error:
                return str(error)
    return ""


def is_stricter(old, new):
    """Whether a comparison implies the one that it was made from."""
    if not {old.head, new.head} <= {"<", "<=", ">", ">="} or str(old.items[1]) != str(new.items[1]):
        return False
    if str(old.items[2]) == str(new.items[2]):
        return new.head + "=" == old.head
    if not all(re.fullmatch(r"-?\d+(\.\d*)?", x.items[2].atom) for x in (old, new)):
        return False
    if old.items[1].head == "vec-get":
        # A tensor's sizes are powers of two.
        admits = [[PRIMITIVES[x.head](2**n, float(x.items[2].atom)) for n in range(24)] for x in (old, new)]
        return all(before or not after for before, after in zip(*admits, strict=True))
    return (float(new.items[2].atom) > float(old.items[2].atom)) == old.head.startswith(">")


def likeness(mutant, rule, mutated):
    """How a mutant of a rule that is only tested can be shown to be as right as that rule."""
    original = next(x for x in rulesets.builtin(mutant.file).rules if x.at == mutant.rule_at)
    known = Vocabulary(mutated)
    old, new = ({*map(str, each.query)} for each in (original, rule))
    changed = [x for x in (*original.query, *rule.query) if str(x) in old ^ new]
    if len(changed) == 2 and is_stricter(*changed):
        return "matches less than the original"
    if changed:
        is_hint = all(
            known.is_fact(x.head) and x.head not in GIVEN and known.says_nothing(x.head) for x in changed
        )
        return "changes only a hint" * is_hint
    copies = {x.items[1].atom: Expr(f"{x.items[1].atom}'") for x in rule.actions if x.head == "let"}
    actions = []
    for first, second in zip(original.actions, (substituted(x, copies) for x in rule.actions), strict=True):
        if first.head == "let":
            actions += [first, second]
        elif first.head == "union":
            actions += [call("union", x, y) for x, y in zip(first.arguments, second.arguments, strict=True)]
            if first.items[2].head == "Approx" and [*map(str, first.items[2].items[2:])] != [
                *map(str, second.items[2].items[2:])
            ]:
                return ""
        elif str(substituted(first, copies)) != str(second):
            return ""
    twin = replace(rule, actions=tuple(x.mapped(unmarked) for x in actions), tags=frozenset())
    return "builds the same as the original" * prove(twin, mutated, known, explains=False).is_proved


def only_steers_an_edit(mutant, rule, proofs):
    """The driver checks each edit, and the prover what a split vouches for, but none when to unroll."""
    open_ = [proof for _, proof in proofs if not proof.is_proved]
    unrolls = any(proof.rule.startswith("unroll") for proof in open_)
    is_count = rule.rewrites and mutant.kind == "a constant changed"
    return bool(open_) and all(proof.detail == PROPOSAL for proof in open_) and (is_count or not unrolls)


def unmarked(expr):
    return expr.items[1] if expr.head == "Approx" else expr


def fate(mutant):
    """What became of it, and a remark if it survives, or if its examples contradict its proof."""
    try:
        return tried(mutant)
    except Exception as error:
        return "survives", f"the tools crash: {error!r}"


def tried(mutant):
    text = rulesets.builtin(mutant.file).text
    try:
        mutated = rulesets.as_builtin(mutant.file, text[: mutant.start] + mutant.text + text[mutant.end :])
        check_types(*rulesets.with_imports([mutated]))
    except InputError:
        return "not valid", ""
    rules = [each for each in mutated.rules if each.at == mutant.rule_at]
    rule = rules[0]
    files = [relinked(rulesets.builtin(name), mutated) for name in rulesets.importable_names()]
    users = sorted(
        (x for x in files if mutated in rulesets.with_imports([x])), key=lambda x: x is not mutated
    )
    proofs = []
    for rule_set in users:
        known = Vocabulary(rule_set)
        for each in dict.fromkeys(x for member in rules for x in affected(member, rule_set, known)):
            proofs.append((rule_set, proof := prove(each, rule_set, known)))
            if not proof.passed:
                return "refuted", ""
    stated_facts = [as_written(x.head) for x in map(stated, rule.actions)]
    is_typing = any(x in ("shape-of", "element-of", "typed-like") for x in stated_facts)
    for rule_set in users[: 1 if is_typing else None]:
        names = {x for each, proof in proofs if each is rule_set for x in (proof.rule, proof.family) if x}
        if (names or is_typing) and (failure := fails_an_example(rule_set, set() if is_typing else names)):
            is_contradiction = "unsound" in failure and all(proof.is_proved for _, proof in proofs)
            return "an example fails", failure * (is_contradiction and not is_typing)
    if not is_typing and only_steers_an_edit(mutant, rule, proofs):
        return STEERS, ""
    if is_typing or not all(proof.is_proved for _, proof in proofs):
        if not is_typing and (reason := likeness(mutant, rule, mutated)):
            return reason, ""
        if any(fails_an_example(each, set()) for each in users):
            return "an example fails", ""
        return "survives", next((proof.detail for _, proof in proofs if not proof.is_proved), "")
    if not proofs:
        return "changes only a hint", ""
    return "proved" if all(proof.status == "proved" for _, proof in proofs) else "proved within bounds", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=rulesets.importable_names())
    parser.add_argument("--sample", type=int, default=400, help="how many mutants to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    everything = [mutant for name in options.files for mutant in mutants_of(name)]
    drawn = random.Random(options.seed).sample(everything, min(options.sample, len(everything)))
    counts = Counter()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for mutant, (outcome, contradiction) in zip(drawn, pool.map(fate, drawn), strict=True):
            counts[outcome] += 1
            remark = f" (NOTE: {contradiction})" * bool(contradiction)
            print(f"{outcome}: {mutant.kind}: {mutant}{remark}", flush=True)
    print(f"\n{len(drawn)} of {len(everything)} mutants")
    for outcome in ("not valid", *REFUSED, *STILL_RIGHT, "survives"):
        print(f"{counts[outcome]:5}  {outcome}")
    refused = sum(counts[each] for each in REFUSED)
    wrong = refused + counts["survives"]
    print(f"refused: {refused} of {wrong}, or {refused / max(wrong, 1):.1%}")


if __name__ == "__main__":
    main()
