"""Extend a proof from a few trips to any number, and from a short reduction to one of any length."""

from collections.abc import Sequence

from egg_triton.verify.proof.claims.formulas import or_poison
from egg_triton.verify.proof.claims.instances import Instance, Replaces, States
from egg_triton.verify.proof.logic import elements, goals, terms
from egg_triton.verify.proof.logic.sums import has_dot
from egg_triton.verify.proof.logic.terms import Term
from egg_triton.verify.proof.solver.assumptions import Assumptions
from egg_triton.verify.proof.solver.questions import Patience

REDUCE = "tt.reduce"


def conditions_of(instance: Instance) -> list[Term] | None:
    """Its claims as conditions on whole tensors. None if one is about accesses or dots."""
    found = []
    for claim in instance.claims:
        if isinstance(claim, States):
            found.append(claim.condition)
        elif isinstance(claim, Replaces):
            found += [
                goals.refines(claim.old, claim.new),
                *[goals.as_defined(claim.old, claim.new)] * claim.is_union,
            ]
        else:
            return None
    return None if any(map(has_dot, (*found, *instance.assumptions))) else found


def by_trips(shorter: Instance, longer: Instance) -> bool:
    """Whether, from any state, what holds of one trip holds of two."""
    known, wanted = conditions_of(shorter), conditions_of(longer)
    if known is None or wanted is None or _is_uncertain(longer, wanted):
        return False
    return {*shorter.assumptions} <= {*longer.assumptions} and _follow(wanted, [*longer.assumptions, *known])


def by_halves(instance: Instance) -> bool:
    """Whether what holds of the reductions of two halves holds of those of the whole."""
    wanted = conditions_of(instance)
    if wanted is None or _is_uncertain(instance, wanted):
        return False
    if any(x.head == REDUCE for x in terms.walk(instance.assumptions)):
        return False
    sums = [x for x in terms.walk(wanted) if x.head == REDUCE]
    first, second = (
        {x: or_poison(terms.unknown(f"{half} half {at}", x.element)) for at, x in enumerate(sums)}
        for half in ("first", "second")
    )
    whole = {x: terms.apply(str(x.fields[1]), first[x], second[x]) for x in sums}
    known = [each for half in (first, second) for each in terms.replaced(wanted, half)]
    stepped = terms.replaced(wanted, whole)
    is_closed = not any(x.shape for x in terms.inputs_of(stepped))
    return is_closed and _follow(stepped, [*instance.assumptions, *known])


def _is_uncertain(instance: Instance, wanted: Sequence[Term]) -> bool:
    """Whether a chip may flush or reorder, which the conditions do not say."""
    return goals.reordered(goals.where_flushed(wanted, instance.kept)) != [*wanted]


def _follow(wanted: Sequence[Term], known: Sequence[Term]) -> bool:
    given = Assumptions([x for each in known for x in elements.flat(each)], Patience(steps=0))
    parts = dict.fromkeys(x for each in wanted for x in elements.flat(each))
    return all(x in given.about or given.decide(x).status == "holds" for x in parts)
