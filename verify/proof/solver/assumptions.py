"""Decide whether a condition on scalar terms holds for all inputs that meet some assumptions."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from egg_triton.verify.proof.logic import elements, terms
from egg_triton.verify.proof.logic.terms import FALSE, TRUE, Model, Term, is_constant
from egg_triton.verify.proof.solver import sampling
from egg_triton.verify.proof.solver.questions import HOLDS, Answer, Patience, Question, are_few, search
from egg_triton.verify.proof.solver.script import has_solver

_SAMPLES, _ENOUGH = 1 << 15, 1 << 11
_REMEMBERED = 20_000
_answers: dict[Hashable, Answer] = {}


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

    def admits(self, condition: Term) -> bool:
        return self.decide(elements.flat(terms.negated(condition))[0]).status != "holds"

    def example(self) -> Model | None:
        """Inputs that meet them all."""
        return None if FALSE in self.about else _remembered(FALSE, self.all, self.patience).model

    def test(self, goal: Term, magnitudes: sampling.Magnitudes | None) -> tuple[Model | None, int]:
        """Inputs that break the goal, and how many were tried that meet the assumptions."""
        self.patience.questions += 1
        near = self.bearing_on(goal)
        inputs = terms.inputs_of([goal, *near])
        roots = [goal, *near]
        samples = (
            sampling.every(inputs)
            if are_few(inputs)
            else sampling.joined(sampling.some(roots, _SAMPLES, magnitudes), sampling.at_edges(roots))
        )
        model, tried = search(goal, near, samples)
        if tried < _ENOUGH and not are_few(inputs) and (admitted := self.example()):
            fixed = {
                x: np.full_like(bits, admitted[x])
                for x, bits in samples.items()
                if is_constant(x) and x in admitted
            }
            again, more = search(goal, near, {**samples, **fixed})
            model, tried = model or again, tried + more
        return model, tried

    def simplest(self, goal: Term, model: Model) -> Model:
        """A counter-example that is easier to read."""
        for _ in range(4 * len(model)):
            samples = sampling.plainer(model)
            if not model or not len(next(iter(samples.values()))):
                break
            if (plainer := search(goal, self.all, samples)[0]) is None:
                break
            model = plainer
        return model


def _elements_in(term: Term) -> list[Term]:
    return [x for x in terms.inputs_of([term]) if x.fields[1] != -1]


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
    answer = Question(goal, assumptions, parts, patience).answer()
    if len(_answers) > _REMEMBERED:
        _answers.clear()
    if answer.model is None:
        _answers[key] = answer
    return answer
