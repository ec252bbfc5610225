"""Decide whether a condition on scalar terms holds for all inputs that meet some assumptions."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from egg_triton.verify.proof import elements, evaluation, sampling, terms
from egg_triton.verify.proof.bit_vectors import BitVectors, Congruences, in_f32, is_costly
from egg_triton.verify.proof.evaluation import Samples
from egg_triton.verify.proof.integers import Integers
from egg_triton.verify.proof.script import Model, Script, has_solver
from egg_triton.verify.proof.signatures import INTEGERS, width
from egg_triton.verify.proof.terms import FALSE, TRUE, Term

NO_SOLVER = "the solver is not installed (pip install 'egg-triton[prove]')"

_ENUMERATED_BITS = 17
_SAMPLES, _TEST_SAMPLES = 1 << 11, 1 << 15
# In the solver's steps, of which it takes a few million a second.
_GLANCE, _LOOK, _LONG_LOOK, _PATIENCE = 300_000, 1_000_000, 4_000_000, 6_000_000
_NARROW_BITS = (8, 4)
_SMALL = 256
_MOST_CIRCUITS = 4
_CONSTANTS = 3
CONSTANTS = 99
"""In place of a number of bits: all inputs, but only a few of the rule's constants."""
_REMEMBERED = 20_000


@dataclass(frozen=True)
class Answer:
    status: Literal["holds", "narrowed", "unknown", "fails"]
    """`narrowed`: it holds of inputs with so many significant `bits`, if any, and on samples of the rest."""
    reason: str = ""
    """Why it is unknown, or the type that was narrowed."""
    model: Model | None = None
    bits: int = 0


HOLDS = Answer("holds")
_answers: dict[Hashable, Answer] = {}


@dataclass
class Patience:
    """The steps that the solver may still spend on hard questions, for one rule."""

    steps: int = _PATIENCE
    questions: int = 0
    """How many were not settled by the terms' form alone."""
    hard: dict[str, int] = field(default_factory=dict)
    """The types that it has run out of time on, and the bits that it did finish with."""


class Assumptions:
    """Scalar conditions that are never poison, with the elements of tensors that each speaks of."""

    def __init__(self, conditions: Sequence[Term], patience: Patience) -> None:
        self.all = [each for each in dict.fromkeys(conditions) if each is not TRUE]
        self.patience = patience
        self.about = {each: _elements_in(each) for each in self.all}
        self.naming: dict[Term, list[Term]] = defaultdict(list)
        for condition, named in self.about.items():
            for element in named:
                self.naming[element].append(condition)

    def bearing_on(self, goal: Term) -> list[Term]:
        found = dict.fromkeys(each for each in self.all if not self.about[each])
        pending = _elements_in(goal) if self.naming else []
        for element in pending:
            for condition in self.naming.get(element, ()):
                if condition not in found:
                    found[condition] = None
                    pending += self.about[condition]
        return [*found]

    def decide(self, goal: Term) -> Answer:
        if goal is TRUE or FALSE in self.about:
            return HOLDS
        self.patience.questions += 1
        near = self.bearing_on(goal)
        answer = _remembered(goal, near, self.patience)
        if answer.status == "fails" and len(near) < len(self.all):
            answer = _remembered(goal, self.all, self.patience)
        return answer

    def example(self) -> Model | None:
        """Inputs that meet them all."""
        return None if FALSE in self.about else _remembered(FALSE, self.all, self.patience).model

    def test(self, goal: Term, magnitudes: sampling.Magnitudes | None) -> tuple[Model | None, int]:
        """Inputs that break the goal, and how many were tried that meet the assumptions."""
        self.patience.questions += 1
        near = self.bearing_on(goal)
        inputs = terms.inputs_of([goal, *near])
        samples = (
            sampling.every(inputs)
            if _are_few(inputs)
            else sampling.some([goal, *near], _TEST_SAMPLES, magnitudes)
        )
        model, tried = _search(goal, near, samples)
        if tried < _SAMPLES and not _are_few(inputs) and (admitted := self.example()):
            fixed = {x: np.full(_TEST_SAMPLES, admitted[x], np.uint64) for x in admitted if is_constant(x)}
            again, more = _search(goal, near, {**samples, **fixed})
            model, tried = model or again, tried + more
        return model, tried

    def simplest(self, goal: Term, model: Model) -> Model:
        """A counter-example that is easier to read."""
        for _ in range(4 * len(model)):
            samples = sampling.plainer(model)
            if not model or not len(next(iter(samples.values()))):
                break
            if (plainer := _search(goal, self.all, samples)[0]) is None:
                break
            model = plainer
        return model


def is_constant(x: Term) -> bool:
    """Whether an input stands for a number of the rule's, and not for a value of the program's."""
    return str(x.fields[0]).startswith("#")


def _elements_in(term: Term) -> list[Term]:
    return [x for x in terms.inputs_of([term]) if x.fields[1] != -1]


def _are_few(inputs: Sequence[Term]) -> bool:
    return sum(width(x.element) for x in inputs) <= _ENUMERATED_BITS


def _remembered(goal: Term, assumptions: Sequence[Term], patience: Patience) -> Answer:
    """Questions that differ only in the names of their inputs are asked once."""
    parts = [*terms.walk([goal, *assumptions])]
    places = {term: at for at, term in enumerate(parts)}
    key = (
        *(
            (x.element,)
            if x.head == terms.INPUT
            else (x.head, x.element, x.fields, *map(places.get, x.operands))
            for x in parts
        ),
        *map(places.get, (goal, *assumptions)),
        has_solver(),
    )
    if key in _answers:
        return _answers[key]
    answer = _Question(goal, assumptions, parts, patience).answer()
    if len(_answers) > _REMEMBERED:
        _answers.clear()
    if answer.model is None:
        _answers[key] = answer
    return answer


def _search(goal: Term, assumptions: Sequence[Term], samples: Samples) -> tuple[Model | None, int]:
    admitted, holds = (x.data for x in evaluation.evaluate([terms.all_of(*assumptions), goal], samples))
    wrong = np.flatnonzero(admitted & ~holds)
    return {x: int(bits[wrong[0]]) for x, bits in samples.items()} if wrong.size else None, int(
        admitted.sum()
    )


@dataclass(frozen=True)
class _Question:
    goal: Term
    assumptions: Sequence[Term]
    parts: Sequence[Term]
    patience: Patience

    def searched(self, samples: Samples) -> Answer | None:
        model = _search(self.goal, self.assumptions, samples)[0]
        return None if model is None else Answer("fails", model=model)

    def sampled(self) -> Answer | None:
        return self.searched(sampling.some([self.goal, *self.assumptions], _SAMPLES))

    def asked(self, script: Script, effort: int, bits: int = 0) -> Answer | None:
        """With `bits`, only of inputs that have so many significant bits."""
        inputs = [x for x in self.parts if x.head == terms.INPUT]
        for condition in self.assumptions:
            script.require(script.truth(condition))
        script.require(f"(not {script.truth(self.goal)})")
        if bits and isinstance(script, BitVectors):
            for x in inputs:
                script.narrow(x, bits)
        if isinstance(found := script.solve(effort), str):
            self.patience.steps -= effort * (found == "unknown")
            return HOLDS if found == "impossible" else None
        model = dict.fromkeys(inputs, 0) | found
        confirmed = self.searched({x: np.array([value], np.uint64) for x, value in model.items()})
        if confirmed or type(script) is not BitVectors:
            return confirmed
        if script.unknown == {terms.MEMORY}:
            return Answer("fails", model=model)
        lacking = min(script.unknown - {terms.MEMORY}, default="the bits of a NaN")
        return Answer("unknown", f"the solver has no model of {lacking}")

    def enumerated(self) -> Answer | None:
        inputs = [x for x in self.parts if x.head == terms.INPUT]
        if not _are_few(inputs) or any(x.head in evaluation.ARBITRARY for x in self.parts):
            return None
        return self.searched(sampling.every(inputs)) or HOLDS

    def answer(self) -> Answer:
        inputs = [x for x in self.parts if x.head == terms.INPUT]
        if settled := self.enumerated():
            return settled
        if not has_solver():
            return self.sampled() or Answer("unknown", NO_SOLVER)
        has_floats = any(x.is_float for x in self.parts)
        samples_first = self.goal is FALSE or any(
            x.is_float and len(x.operands) in (1, 2) for x in self.parts
        )
        encodings: list[type[Script]] = [BitVectors] if has_floats else [Integers, BitVectors]
        encodings = encodings[:: -1 if any(map(_is_on_bits, self.parts)) else 1]
        widest = max((x.element for x in inputs if not is_constant(x)), key=width, default="i64")
        effort = _LOOK if self.patience.steps > 0 else _GLANCE
        if self.patience.steps <= 0 and widest in self.patience.hard:
            encodings = [x for x in encodings if x is Integers]
        answer = self.sampled() if samples_first else None
        if len(costly := [x.element for x in terms.walk([self.goal]) if is_costly(x)]) > 1 and not answer:
            (goal,) = terms.rewritten([self.goal], in_f32) if "f32" in costly else [self.goal]
            answer = replace(self, goal=goal).asked(Congruences(), _LOOK)
        if has_floats and len(costly) > _MOST_CIRCUITS and not answer:
            answer = (
                replace(self, goal=goal).asked(Congruences(), _LONG_LOOK) if self.patience.steps > 0 else None
            )
            return answer or self.sampled() or Answer("narrowed", widest)
        for encoding in encodings:
            answer = answer or self.asked(encoding(), effort)
        answer = answer or self.enumerated_in_ranges()
        if not samples_first and (not answer or answer.status == "unknown"):
            answer = self.sampled() or answer
        is_hopeless = (
            has_floats and any(map(is_costly, self.parts)) and sum(width(x.element) for x in inputs) > 40
        )
        if not answer and self.patience.steps >= _LONG_LOOK and not is_hopeless:
            answer = self.asked(encodings[0](), _LONG_LOOK)
        return answer or self.for_some_constants(widest) or self.narrowed(widest, effort)

    def for_some_constants(self, widest: str) -> Answer | None:
        """A product or a quotient is far easier once one of its operands is known."""
        constants = [x for x in terms.inputs_of([self.goal]) if is_constant(x) and x.element != "i1"]
        if not constants or self.patience.hard.get(widest, CONSTANTS) != CONSTANTS:
            return None
        samples = sampling.some([self.goal, *self.assumptions], 4 * _SAMPLES)
        admitted = np.flatnonzero(evaluation.evaluate([terms.all_of(*self.assumptions)], samples)[0].data)
        choices = [*dict.fromkeys(tuple(int(samples[x][at]) for x in constants) for at in admitted[:64])]
        if not choices and (met := replace(self, goal=FALSE).asked(BitVectors(), _LOOK)) and met.model:
            choices = [tuple(met.model[x] for x in constants)]
        for choice in choices[:_CONSTANTS]:
            fixed = {x: terms.constant(bits, x.element) for x, bits in zip(constants, choice, strict=True)}
            goal, *given = (
                elements.flat(x)[0] for x in terms.replaced([self.goal, *self.assumptions], fixed)
            )
            question = _Question(goal, given, [*terms.walk([goal, *given])], self.patience)
            has_floats = any(x.is_float for x in question.parts)
            answer = (
                question.enumerated()
                or question.enumerated_in_ranges()
                or question.asked(BitVectors() if has_floats else Integers(), _LOOK)
            )
            if answer is None or answer.status == "unknown":
                return None
            if answer.model is not None:
                return replace(answer, model=answer.model | {x: y.bits for x, y in fixed.items()})
        if choices:
            self.patience.hard[widest] = CONSTANTS
        return Answer("narrowed", widest, bits=CONSTANTS) if choices else None

    def enumerated_in_ranges(self) -> Answer | None:
        """Floats that are made of small integers are cheaper to try than to solve.

        Each comparison of floats that holds all over their range is taken out of the question.
        """
        settled = {}
        for atom in terms.walk([self.goal]):
            if atom.head == terms.SAME and atom.operands[0].is_float:
                inputs = terms.inputs_of([atom])
                wide = [x for x in inputs if x.element != "i1"]
                if 0 < len(wide) <= 2 and all(x.element in INTEGERS for x in wide):
                    samples = sampling.every(inputs, _SMALL)
                    if _search(terms.may_hold(atom), (), samples)[0] is None:
                        poison = terms.make(terms.POISON, (), (), "i1")
                        known = terms.select(terms.is_poison(atom), poison, TRUE)
                        settled[atom] = terms.select(terms.all_of(*map(_is_small, wide)), known, atom)
        if not settled:
            return None
        (goal,) = terms.replaced([self.goal], settled)
        return HOLDS if replace(self, goal=goal).asked(Integers(), _GLANCE) is HOLDS else None

    def narrowed(self, widest: str, effort: int) -> Answer:
        for bits in (x for x in _NARROW_BITS if x <= self.patience.hard.get(widest, x)):
            if (answer := self.asked(BitVectors(), effort, bits)) and answer is not HOLDS:
                return answer
            # It shows nothing if the assumptions admit no such inputs.
            if answer and replace(self, goal=FALSE).asked(BitVectors(), effort, bits) is not HOLDS:
                self.patience.hard[widest] = bits
                return Answer("narrowed", widest, bits=bits)
        self.patience.hard[widest] = 0
        return Answer("narrowed", widest)


def _is_small(x: Term) -> Term:
    wide = terms.resized(x, "i64", signed=True)
    return terms.all_of(terms.compare("sge", wide, -_SMALL), terms.compare("sle", wide, _SMALL))


def _is_on_bits(term: Term) -> bool:
    return term.head == terms.MEMORY or (term.element != "i1" and term.head.endswith(("andi", "ori")))
