"""What the integer analysis finds in a function, by the names of its values."""

from collections import defaultdict

from egg_triton.extract.targets.target import builtin
from egg_triton.frontends.encoding import encode
from egg_triton.frontends.parser.text import read_module
from egg_triton.workbench.authoring.integers import integer_facts
from egg_triton.workbench.naming import Names


def facts_of(text, target="sm90"):
    """Each value's facts, as tuples such as ("equal-run", axis, n); and each value's type."""
    module = read_module(text, "<test>")
    names, facts = Names(module, text).names, defaultdict(set)
    for value, found in integer_facts(encode(module.functions()[0]), builtin(target)).items():
        for table, key, number in found:
            keys = () if key is None else (names.get(key, key),)
            facts[names.get(value)].add((table,) if table in ("always", "never") else (table, *keys, number))
    facts.pop(None, None)
    return facts, {name: str(value.type) for value, name in names.items()}
