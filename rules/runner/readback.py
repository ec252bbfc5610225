"""Read a saturated database back as a plain e-graph."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from egg_triton.ir.nodes import Value
from egg_triton.ir.ops import TERM_OPS
from egg_triton.ir.terms import APPROX, BITS, NUMBER, REFINED, SITE, EClass, EGraph, Node, Terms
from egg_triton.ir.types import Tensor, parse_type
from egg_triton.rules.runner.database import Snapshot
from egg_triton.rules.runner.numbering import Row, numbering
from egg_triton.rules.runner.program import Program

type Provenance = dict[tuple[int, Node], list[str]]


def read_back(snapshot: Snapshot, program: Program, terms: Terms) -> EGraph:
    approximations = {output: arguments for *arguments, output in snapshot.rows(APPROX)}

    def row_of(head: str, arguments: Sequence[Any]) -> Row:
        if head == REFINED and arguments[1] in approximations:
            # Out of egglog, a node can stand in two classes without making them one.
            head, arguments = APPROX, approximations[arguments[1]]
        pairs = list(zip(program.signatures[head], arguments, strict=True))
        fields = tuple(argument for sort, argument in pairs if sort != "Value")
        return Row(head, tuple(argument for sort, argument in pairs if sort == "Value"), fields)

    def numbered(row: Row) -> Node:
        # A constant takes only its type from the value that it is like.
        children = () if row.head in (BITS, NUMBER) else row.children
        # A refinement names what it refines only to stay apart from other refinements.
        return Node(row.head, tuple(map(number, children[row.head == REFINED :])), row.fields)

    def node(head: str, arguments: Sequence[Any]) -> Node:
        return numbered(row_of(head, arguments))

    def number(e_class: Hashable) -> int:
        return ids.setdefault(e_class, len(ids))

    sites = dict(snapshot.rows(SITE))
    rows = [
        (output, row_of(head, arguments))
        for head in program.signatures
        if head != SITE and head in snapshot.tables
        for *arguments, output in snapshot.rows(head, subsumed=False)
    ]
    ids = numbering([sites[site] for site in range(len(terms.values))], rows)
    class_of = {value: number(sites[site]) for site, value in enumerate(terms.values)}
    written = {value: _written(terms, value, site, class_of) for site, value in enumerate(terms.values)}
    nodes: dict[int, dict[Node, None]] = defaultdict(dict)
    for value, own in written.items():
        nodes[class_of[value]][own] = None
    for index, each in sorted((number(output), numbered(row)) for output, row in rows):
        nodes[index][each] = None

    built_by: Provenance = defaultdict(list)
    bypassed_by: Provenance = defaultdict(list)
    originals = {(class_of[value], own) for value, own in written.items()}
    steps: list[tuple[int, Node, Node]] = []
    for witness in program.witnesses:
        split = len(program.signatures.get(witness.matched, ()))
        unions = (
            (
                number(output),
                node(witness.matched, arguments[:split]) if witness.matched else None,
                node(witness.built, arguments[split:]) if witness.built else None,
            )
            for output, *arguments, _ in snapshot.rows(witness.relation)
        )
        for index, matched, built in sorted(unions):
            is_new_op = matched and matched.head in TERM_OPS and (index, matched) not in originals
            if is_new_op and (index, built) in originals:
                # Commuting twice gives back the input, which forcing the rule must not count as its work.
                continue
            if built:
                _credit(built_by, (index, built), [witness.rule])
            elif matched:
                _credit(bypassed_by, (index, matched), [witness.rule])
            else:
                # The rule united two variables, so any of the input's nodes may be the one it does without.
                for own in [n for n in nodes[index] if (index, n) in originals]:
                    _credit(bypassed_by, (index, own), [witness.rule])
            if built and matched and (index, matched) not in originals:
                steps.append((index, matched, built))
    _credit_through_steps(built_by, steps)

    classes = [EClass(list(nodes[index])) for index in range(len(ids))]
    elements = dict(snapshot.rows("element-of"))
    parsed = {text: parse_type(text) for text in set(elements.values())}
    for output, shape in snapshot.rows("shape-of"):
        if output in elements:
            element = parsed[elements[output]]
            classes[number(output)].type = Tensor(shape, element) if shape else element
    for value, index in class_of.items():
        classes[index].values.append(value)
    introduced_by = _introductions(classes, built_by)
    for index, rule in introduced_by.items():
        for each in classes[index].nodes:
            _credit(built_by, (index, each), [rule])
    return EGraph(terms, classes, class_of, written, dict(built_by), dict(bypassed_by), introduced_by)


def _introductions(classes: list[EClass], built_by: Provenance) -> dict[int, str]:
    """A rule keeps the credit for a term that it built even when a later rule folds away its outer op."""
    rules: dict[int, set[str]] = defaultdict(set)
    for (index, node), names in built_by.items():
        refining = classes[node.children[0]].nodes if node.head == REFINED else []
        children = [child for each in (node, *refining) for child in each.children]
        for child in children if classes[index].values else ():
            rules[child].update(names)
    return {at: min(names) for at, names in rules.items() if len(names) == 1 and not classes[at].values}


def _written(terms: Terms, value: Value, site: int, class_of: dict[Value, int]) -> Node:
    term = terms.definitions.get(value)
    if term is None:
        return Node(SITE, tuple(class_of[operand] for operand in terms.operands.get(value, ())), (site,))
    children = tuple(class_of[argument] for argument in term.arguments if isinstance(argument, Value))
    return Node(term.head, children, tuple(a for a in term.arguments if not isinstance(a, Value)))


def _credit(provenance: Provenance, key: tuple[int, Node], rules: Sequence[str]) -> bool:
    new = [rule for rule in rules if rule not in provenance[key]]
    provenance[key] += new
    return bool(new)


def _credit_through_steps(built_by: Provenance, steps: list[tuple[int, Node, Node]]) -> None:
    """A rule that built a term also gets the credit for what that term was rewritten to."""
    while any([_credit(built_by, (at, new), built_by.get((at, old), ())) for at, old, new in steps]):  # noqa: C419
        pass
