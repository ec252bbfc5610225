"""What the skeleton and the chip tell the rules, and what a built-in analysis derives from that."""

from typing import Any

from egg_triton.driver.loops.facts import loop_facts
from egg_triton.extract.targets.chips import Chip
from egg_triton.frontends.accesses import Accesses
from egg_triton.frontends.invariants import invariants
from egg_triton.ir.terms import Term, Terms
from egg_triton.rules.language.rulesets import builtin, with_imports
from egg_triton.rules.runner.saturation import derive


def skeleton_facts(terms: Terms) -> list[Term]:
    return [*loop_facts(terms), *invariants(terms), *Accesses(terms).facts()]


def derived(terms: Terms, chip: Chip, library: str, table: str) -> list[tuple[Any, ...]]:
    """The rows of one of the library's tables. An e-class is given as the list of its values."""
    return derive(terms, with_imports([builtin(library)]), [*chip.facts(), *skeleton_facts(terms)], table)
