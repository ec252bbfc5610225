"""The least that a function could use after an edit, worked out from its unedited program.

An edit whose ceiling is no clear gain is never made, which keeps the search cheap where nothing wins.
"""

from collections import defaultdict
from collections.abc import Iterable

from egg_triton.driver.loops.proposals import GROUPINGS, SPLIT, VERSIONED, Plan, Proposal
from egg_triton.driver.loops.screening import without_decided_masks
from egg_triton.extract.cost.model import CostModel, Usage
from egg_triton.extract.extraction import Extraction
from egg_triton.extract.targets.prices import WAITS
from egg_triton.ir.types import I1, Scalar, element_of, size_of


def least_usage(model: CostModel, unedited: Extraction, plan: Plan) -> Usage:
    """As if the main loop ran every trip, and its test always passed."""
    usage, choice = unedited.usage, unedited.choice
    if outcomes := dict(item for each in plan for item in decided_by(each, unedited)):
        choice = without_decided_masks(model.graph, choice, outcomes)
        usage = model.usage_of(choice)
    for each in plan:
        if each.kind in GROUPINGS:
            # A trip pays once for its waits, and for ops that are too small to keep its threads busy.
            types = {at: model.graph.classes[at].type for at in choice}
            small = [at for at, type_ in types.items() if type_ and size_of(type_) < model.machine.threads]
            fixed = model.usage_of_nodes((at, choice[at]) for at in small)
            fixed |= {key: usage.get(key, 0.0) for key in WAITS}
            usage = _less(usage, fixed, 1 - 1 / max(each.number, 1))
        elif each.kind != SPLIT:
            if each.kind == VERSIONED and model.graph.classes[each.node.children[0]].type == I1:
                return {}
            reached = _addressed_from(each.node.children, model, unedited).intersection(choice)
            usage = _less(usage, model.usage_of_nodes((at, choice[at]) for at in reached), 1)
    return usage


def decided_by(proposal: Proposal, unedited: Extraction) -> list[tuple[int, bool]]:
    """The comparisons of the program that a split would decide. Other rules may have done without them."""
    return [
        (at, node.fields[0] == proposal.node.fields[1])
        for at, node in (unedited.choice.items() if proposal.kind == SPLIT else ())
        if node.head == "arith.cmpi" and node.children == proposal.node.children
    ]


def _less(usage: Usage, saved: Usage, share: float) -> Usage:
    return {key: max(amount - share * saved.get(key, 0.0), 0.0) for key, amount in usage.items()}


def _addressed_from(starts: Iterable[int], model: CostModel, unedited: Extraction) -> set[int]:
    """The integers and pointers that are computed from these classes, and the first floats after them."""
    users: dict[int, list[int]] = defaultdict(list)
    for at, node in unedited.choice.items():
        for child in node.children:
            users[child].append(at)
    found, pending = set[int](), list(starts)
    while pending:
        if (at := pending.pop()) not in found:
            found.add(at)
            element = element_of(model.graph.classes[at].type or I1)
            pending += () if isinstance(element, Scalar) and element.is_float else users[at]
    return found
