"""What the integer analysis finds in a function, by the names of its values."""

from collections import defaultdict

from egg_triton.extract.targets.target import builtin
from egg_triton.frontends.encoding import encode
from egg_triton.frontends.parser.text import read_module
from egg_triton.rules.language import rulesets
from egg_triton.rules.runner.budget import Budget
from egg_triton.rules.runner.saturation import saturate
from egg_triton.workbench.naming import Names

_FUNCTIONS = (
    "lowest",
    "highest",
    "zero-bits",
    "one-bits",
    "divisor",
    "equal-run",
    "consecutive-run",
    "aligned-run",
)


def facts_of(text, target="sm90"):
    """Each value's facts, as tuples such as ("equal-run", axis, n); and each value's type."""
    module = read_module(text, "<test>")
    names, terms = Names(module, text).names, encode(module.functions()[0])
    analysis = rulesets.with_imports([rulesets.builtin("integers")])
    done = saturate(terms, analysis, builtin(target).facts(), Budget(), prunes=False)
    assert not done.graph.stopped
    snapshot, members = done.database.snapshot(), defaultdict(list)
    for site, e_class in snapshot.rows("Site"):
        members[e_class] += [names[value]] if (value := terms.values[site]) in names else []
    facts = defaultdict(set)
    for table in (*_FUNCTIONS, "always", "never", "headroom"):
        for e_class, *rest in snapshot.rows(table):
            rest = rest if table in (*_FUNCTIONS, "headroom") else []
            # Equal values in two places are not always computed together, so a bound is its first value.
            rest = [*members[rest[0]][:1], rest[1]] if table == "headroom" else rest
            for name in members[e_class]:
                facts[name].add((table, *rest))
    return facts, {name: str(value.type) for value, name in names.items()}
