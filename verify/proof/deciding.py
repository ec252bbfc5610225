"""Decide whether a condition on scalar terms holds for all inputs that meet some assumptions."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from egg_triton.verify.proof import evaluation, sampling, terms
from egg_triton.verify.proof.bit_vectors import BitVectors
from egg_triton.verify.proof.evaluation import Samples
from egg_triton.verify.proof.integers import Integers
from egg_triton.verify.proof.script import Model, Script, has_solver
from egg_triton.verify.proof.signatures import width
from egg_triton.verify.proof.terms import FALSE, TRUE, Term

NO_SOLVER = "the solver is not installed (pip install 'egg-triton[prove]')"

_ENUMERATED_BITS = 17
_SAMPLES, _TEST_SAMPLES = 1 << 11, 1 << 15
# In the solver's steps, of which it takes a few million a second.
_GLANCE, _LONG_LOOK, _PATIENCE = 300_000, 4_000_000, 8_000_000
_NARROW_BITS = 8
_PRODUCTS = ("muli", "divsi", "divui", "remsi", "remui", "mulhiui")
_REMEMBERED = 20_000


@dataclass(frozen=True)
class Answer:
    status: Literal["holds", "narrowed", "unknown", "fails"]
    """`narrowed`: it holds of inputs with few significant bits, and no sample of the others breaks it."""
    reason: str = ""
    model: Model | None = None


HOLDS = Answer("holds")
_answers: dict[Hashable, Answer] = {}


@dataclass
class Patience:
    """The steps that the solver may still spend on hard questions, for one rule."""

    steps: int = _PATIENCE


class Assumptions:
    """Scalar conditions that are never poison, with the elements of tensors that each speaks of."""

    def __init__(self, conditions: Sequence[Term], patience: Patience) -> None:
        self.all = [each for each in dict.fromkeys(conditions) if each is not TRUE]
        self.patience = patience
        self.about = {each: _elements_in(each) for each in self.all}
        self.naming: dict[Term, list[Term]] = defaultdict(list)
        for condition, elements in self.about.items():
            for element in elements:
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
        near = self.bearing_on(goal)
        answer = _remembered(goal, near, self.patience)
        if answer.status == "fails" and len(near) < len(self.all):
            answer = _remembered(goal, self.all, self.patience)
        return answer

    def example(self) -> Model | None:
        """Inputs that meet them all."""
        return None if FALSE in self.about else _remembered(FALSE, self.all, self.patience).model

    def test(self, goal: Term, magnitudes: sampling.Magnitudes | None) -> tuple[Model | None, int]:
        """Inputs that break the goal, and how many were tried. Constants keep values that the guards admit."""
        near = self.bearing_on(goal)
        inputs = terms.inputs_of([goal, *near])
        samples = sampling.every(inputs) if _are_few(inputs) else sampling.some([goal, *near], _TEST_SAMPLES, magnitudes)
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
            (x.element,) if x.head == terms.INPUT else (x.head, x.element, x.fields, *map(places.get, x.operands))
            for x in parts
        ),
        *map(places.get, (goal, *assumptions)),
        has_solver(),
    )
    if key in _answers:
        return _answers[key]
    answer = _decided(goal, assumptions, parts, patience)
    if len(_answers) > _REMEMBERED:
        _answers.clear()
    if answer.model is None:
        _answers[key] = answer
    return answer


def _search(goal: Term, assumptions: Sequence[Term], samples: Samples) -> tuple[Model | None, int]:
    admitted, holds = (x.data for x in evaluation.evaluate([terms.all_of(*assumptions), goal], samples))
    wrong = np.flatnonzero(admitted & ~holds)
    return {x: int(bits[wrong[0]]) for x, bits in samples.items()} if wrong.size else None, int(admitted.sum())


def _decided(goal: Term, assumptions: Sequence[Term], parts: Sequence[Term], patience: Patience) -> Answer:
    inputs = [x for x in parts if x.head == terms.INPUT]
    is_arbitrary = any(x.head in evaluation.ARBITRARY for x in parts)
    if _are_few(inputs) and not is_arbitrary:
        model = _search(goal, assumptions, sampling.every(inputs))[0]
        return HOLDS if model is None else Answer("fails", model=model)
    multiplies = any(_is_product(x) for x in parts)
    has_floats = any(x.is_float and x.operands and x.head != "arith.select" for x in parts)
    unknown: set[str] = set()

    def ask(script: Script, effort: int, *, narrowed: bool = False) -> Answer | None:
        for condition in assumptions:
            script.require(script.truth(condition))
        script.require(f"(not {script.truth(goal)})")
        if isinstance(script, BitVectors):
            unknown.update(script.unknown - {terms.MEMORY})
            for x in inputs if narrowed else ():
                script.narrow(x, _NARROW_BITS)
        if isinstance(found := script.solve(effort), str):
            patience.steps -= effort * (found == "unknown")
            return HOLDS if found == "impossible" else None
        model = dict.fromkeys(inputs, 0) | found
        samples = {x: np.array([bits], np.uint64) for x, bits in model.items()}
        if _search(goal, assumptions, samples)[0] is not None:
            return Answer("fails", model=model)
        if isinstance(script, Integers):
            return None
        if is_arbitrary and not unknown:
            return Answer("fails", model=model)
        return Answer("unknown", f"the solver has no model of {min(unknown, default="a NaN's bits")}")

    def sampled() -> Answer | None:
        model = _search(goal, assumptions, sampling.some([goal, *assumptions], _SAMPLES))[0]
        return None if model is None else Answer("fails", model=model)

    if not has_solver():
        return sampled() or Answer("unknown", NO_SOLVER)
    answer = sampled() if has_floats or goal is FALSE else None
    if multiplies and not has_floats:
        answer = answer or ask(Integers(), _GLANCE)
    answer = answer or ask(BitVectors(), _GLANCE)
    if answer and answer.status != "unknown":
        return answer
    if answer := sampled() or answer:
        return answer
    if patience.steps > 0 and (answer := ask(BitVectors(), _LONG_LOOK)):
        return answer
    widest = max((x.element for x in parts if x.head == terms.INPUT and not is_constant(x)), key=width, default="")
    timed_out = f"the solver ran out of time{f' on {widest}' * bool(widest)}"
    answer = ask(BitVectors(), _LONG_LOOK if patience.steps > -_PATIENCE else _GLANCE, narrowed=True)
    if answer is HOLDS:
        return Answer("narrowed", widest)
    return answer or replace(Answer("unknown"), reason=timed_out)


def _is_product(term: Term) -> bool:
    name = str(term.fields[0]) if term.head == terms.CHECKED else term.head
    is_shift = name.endswith("muli") and any(x.head == terms.CONSTANT for x in term.operands)
    return name.endswith(_PRODUCTS) and not is_shift
