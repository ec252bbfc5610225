"""One goal under some assumptions, and the ways to settle it: enumeration, the solver, or samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from egg_triton.ir.ops.operands import INTEGERS, width
from egg_triton.verify.proof.logic import elements, evaluation, terms
from egg_triton.verify.proof.logic.evaluation import Samples
from egg_triton.verify.proof.logic.terms import FALSE, TRUE, Model, Term, is_constant
from egg_triton.verify.proof.solver import sampling
from egg_triton.verify.proof.solver.bit_vectors import (
    ROUNDED_ONCE,
    BitVectors,
    Congruences,
    in_f32,
    is_costly,
)
from egg_triton.verify.proof.solver.integers import Integers
from egg_triton.verify.proof.solver.script import Script, has_solver

NO_SOLVER = "the solver is not installed (pip install 'egg-triton[prove]')"
CONSTANTS = 99
"""In place of a number of bits: all inputs, but only a few of the rule's constants."""

_ENUMERATED_BITS = 18
_SAMPLES, _AT_EACH_EDGE = 1 << 11, 1 << 11
# In the solver's steps, of which it takes a few million a second.
_GLANCE, _LOOK, _LONG_LOOK, _PATIENCE = 300_000, 1_000_000, 4_000_000, 6_000_000
# The solver never finishes with more products of floats than this, or more bits of input to one.
_MOST_CIRCUITS, _HOPELESS_BITS = 4, 40
_NARROW_BITS = (8, 4)
_SMALL = 256
_SOME_CONSTANTS, _ALL_CONSTANTS = 3, 130


@dataclass(frozen=True)
class Answer:
    status: Literal["holds", "narrowed", "unknown", "fails"]
    """`narrowed`: it holds of inputs with so many significant `bits`, if any, and on samples of the rest."""
    reason: str = ""
    """Why it is unknown, or the type that was narrowed."""
    model: Model | None = None
    bits: int = 0


HOLDS = Answer("holds")


@dataclass
class Patience:
    """The steps that the solver may still spend on hard questions, for one rule."""

    steps: int = _PATIENCE
    questions: int = 0
    """How many were not settled by the terms' form alone."""
    hard: dict[str, int] = field(default_factory=dict)
    """The types that it has run out of time on, and the bits that it did finish with."""


def are_few(inputs: Sequence[Term]) -> bool:
    return sum(width(x.element) for x in inputs) <= _ENUMERATED_BITS


def search(goal: Term, assumptions: Sequence[Term], samples: Samples) -> tuple[Model | None, int]:
    admitted, holds = (x.data for x in evaluation.evaluate([terms.all_of(*assumptions), goal], samples))
    wrong = np.flatnonzero(admitted & ~holds)
    return {x: int(bits[wrong[0]]) for x, bits in samples.items()} if wrong.size else None, int(
        admitted.sum()
    )


@dataclass(frozen=True)
class Question:
    goal: Term
    assumptions: Sequence[Term]
    parts: Sequence[Term]
    patience: Patience

    @property
    def inputs(self) -> list[Term]:
        return [x for x in self.parts if x.head == terms.INPUT]

    @property
    def has_floats(self) -> bool:
        return any(x.is_float for x in self.parts)

    def searched(self, samples: Samples) -> Answer | None:
        model = search(self.goal, self.assumptions, samples)[0]
        return None if model is None else Answer("fails", model=model)

    def sampled(self) -> Answer | None:
        roots = [self.goal, *self.assumptions]
        return self.searched(sampling.joined(sampling.some(roots, _SAMPLES), sampling.at_edges(roots)))

    def asked(self, script: Script, effort: int, bits: int = 0) -> Answer | None:
        """With `bits`, only of inputs that have so many significant bits."""
        for condition in self.assumptions:
            script.require(script.truth(condition))
        script.require(f"(not {script.truth(self.goal)})")
        if bits and isinstance(script, BitVectors):
            for x in self.inputs:
                script.narrow(x, bits)
        if isinstance(found := script.solve(effort), str):
            self.patience.steps -= effort * (found == "unknown")
            return HOLDS if found == "impossible" else None
        model = dict.fromkeys(self.inputs, 0) | found
        confirmed = self.searched({x: np.array([value], np.uint64) for x, value in model.items()})
        if confirmed or type(script) is not BitVectors:
            return confirmed
        if script.unknown == {terms.MEMORY}:
            return Answer("fails", model=model)
        lacking = min(script.unknown - {terms.MEMORY}, default="the bits of a NaN")
        return Answer("unknown", f"the solver has no model of {lacking}")

    def enumerated(self) -> Answer | None:
        if not are_few(self.inputs) or any(x.head in evaluation.ARBITRARY for x in self.parts):
            return None
        return self.searched(sampling.every(self.inputs)) or HOLDS

    def answer(self) -> Answer:
        """The cheapest way that settles it. Each that fails leaves the question to the next."""
        if settled := self.enumerated():
            return settled
        if not has_solver():
            return self.sampled() or Answer("unknown", NO_SOLVER)
        widest = max((x.element for x in self.inputs if not is_constant(x)), key=width, default="i64")
        costly = [x.element for x in terms.walk([self.goal]) if is_costly(x)]
        # The solver is slow to find what samples of floats find at once.
        samples_first = self.goal is FALSE or (self.has_floats and len(self.parts) > len(self.inputs) + 8)
        answer = self.sampled() if samples_first or (costly and self.has_floats) else None
        answer = answer or self.by_congruence(costly)
        if self.has_floats and len(costly) > _MOST_CIRCUITS:
            return answer or Answer("narrowed", widest)
        encodings: list[type[Script]] = [BitVectors] if self.has_floats else [Integers, BitVectors]
        encodings = encodings[:: -1 if any(map(_is_on_bits, self.parts)) else 1]
        is_patient = self.patience.steps > 0
        effort = _LOOK if is_patient else _GLANCE
        for encoding in encodings:
            if is_patient or encoding is Integers or widest not in self.patience.hard:
                answer = answer or self.asked(encoding(), effort)
        answer = answer or self.enumerated_in_ranges()
        if not samples_first and (not answer or answer.status == "unknown"):
            answer = self.sampled() or answer
        # Whether the solver finds a rare fault in time is luck, so more samples go before its longer looks.
        if answer := answer or self.searched(
            sampling.at_edges([self.goal, *self.assumptions], _AT_EACH_EDGE)
        ):
            return answer
        by_constants = self.by_constants(widest)
        if by_constants and by_constants.status != "narrowed":
            return by_constants
        is_hopeless = (
            self.has_floats and costly and sum(width(x.element) for x in self.inputs) > _HOPELESS_BITS
        )
        if self.patience.steps >= _LONG_LOOK and not is_hopeless:
            answer = self.asked(encodings[0](), _LONG_LOOK)
        return answer or by_constants or self.narrowed(widest, effort)

    def by_congruence(self, costly: Sequence[str]) -> Answer | None:
        """With products and quotients as unknown functions: enough where both sides have the same."""
        is_mixed = any(x.element == "f32" and x.head in ROUNDED_ONCE for x in self.parts)
        (goal,) = terms.rewritten([self.goal], in_f32) if is_mixed else [self.goal]
        if len(costly) < 2 and goal is self.goal:
            return None
        is_last_hope = self.has_floats and len(costly) > _MOST_CIRCUITS and self.patience.steps > 0
        return replace(self, goal=goal).asked(Congruences(), _LONG_LOOK if is_last_hope else _LOOK)

    def by_constants(self, widest: str) -> Answer | None:
        """A product or a quotient is far easier once one of its operands is known.

        If the guards admit few constants, as they do of powers of two, each is tried. Else only some are.
        """
        constants = [x for x in terms.inputs_of([self.goal]) if is_constant(x) and x.element != "i1"]
        if not constants or self.patience.hard.get(widest, CONSTANTS) != CONSTANTS:
            return None
        choices, is_all = self.admitted(constants)
        for choice in choices if is_all else choices[:_SOME_CONSTANTS]:
            fixed = {x: terms.constant(bits, x.element) for x, bits in zip(constants, choice, strict=True)}
            goal, *given = (
                elements.flat(x)[0] for x in terms.replaced([self.goal, *self.assumptions], fixed)
            )
            question = Question(goal, given, [*terms.walk([goal, *given])], self.patience)
            answer = (
                question.enumerated()
                or question.enumerated_in_ranges()
                or question.asked(BitVectors() if question.has_floats else Integers(), _LOOK)
            )
            if answer is None or answer.status == "unknown":
                return None
            if answer.model is not None:
                return replace(answer, model=answer.model | {x: y.bits for x, y in fixed.items()})
        if is_all or not choices:
            return HOLDS if is_all else None
        self.patience.hard[widest] = CONSTANTS
        return Answer("narrowed", widest, bits=CONSTANTS)

    def admitted(self, constants: Sequence[Term]) -> tuple[list[tuple[int, ...]], bool]:
        """Values that the assumptions admit, and whether they are all those that could break the goal."""
        samples = sampling.some([self.goal, *self.assumptions], 4 * _SAMPLES)
        met = np.flatnonzero(evaluation.evaluate([terms.all_of(*self.assumptions)], samples)[0].data)
        choices = [*dict.fromkeys(zip(*(samples[x][met].tolist() for x in constants), strict=True))]
        for _ in range(_SOME_CONSTANTS):
            if len(choices) > _ALL_CONSTANTS or (choices and (self.has_floats or len(constants) > 1)):
                break
            listed = (terms.compare("eq", terms.as_bits(constants[0]), choice[0]) for choice in choices)
            other = replace(self, goal=terms.any_of(*listed)).asked(BitVectors(), _LOOK)
            if other is None or other.model is None:
                return choices, other is HOLDS
            choices.append(tuple(other.model[x] for x in constants))
        return choices, False

    def enumerated_in_ranges(self) -> Answer | None:
        """Floats that are made of small integers are cheaper to try than to solve.

        Each comparison of floats that holds all over their range is taken out of the question.
        """
        settled = {}
        for atom in terms.walk([self.goal]):
            if atom.head == terms.SAME and atom.operands[0].is_float:
                inputs = terms.inputs_of([atom])
                wide = [x for x in inputs if x.element != "i1"]
                is_known = not any(x.head in evaluation.ARBITRARY for x in terms.walk([atom]))
                if is_known and 0 < len(wide) <= 2 and all(x.element in INTEGERS for x in wide):
                    samples = sampling.every(inputs, _SMALL)
                    if search(terms.may_hold(atom), (), samples)[0] is None:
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
