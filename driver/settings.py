"""The options that steer an optimisation, checked and resolved once."""

import hashlib
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from egg_triton.driver.cliffs.mends import Sight
from egg_triton.driver.rule_files import read_packs, read_rule_files, together
from egg_triton.driver.version import __version__
from egg_triton.extract.cost.model import Tolerance
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.extract.targets import target as targets
from egg_triton.extract.targets.target import Target
from egg_triton.frontends.files import read_text
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.recipes import Recipe
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.rulesets import FAST_MATH, USE_ANALYSIS, RuleSet, with_imports
from egg_triton.rules.runner.budget import DEFAULT_ITERATIONS, Budget

type Names = str | Iterable[str]
type PathLike = str | os.PathLike[str]
type Range = str | tuple[float, float]

DEFAULT_TARGET = "sm90"


@dataclass(frozen=True)
class Settings:
    target: Target | None = None
    """None for the one that the module names."""
    rule_sets: tuple[RuleSet, ...] = ()
    """Each file after those that it imports."""
    use_analysis: bool | None = None
    """None to run it for the targets that ask for it."""
    constraints: Constraints = field(default_factory=Constraints)
    tolerance: Tolerance = field(default_factory=Tolerance)
    budget: Budget = field(default_factory=Budget)
    notes: tuple[str, ...] = ()
    warps: int = 4
    stages: int = 3
    """What TTIR, which does not say, will run on."""
    fast_math: bool = False
    prunes: bool = True
    """Whether to leave out the rules that cannot affect a function's e-graph. It only saves time."""
    compiling: bool = False
    """Whether to pass over a function that only supporting sets match, and to leave fences to the caller."""
    is_tuning: bool = False
    """Whether a compile also runs the rules that are tagged `@tuning`."""
    kept: frozenset[int] = frozenset()
    """For `bisect`: the lines of the input whose ops stay as they are written."""
    sight: Sight | None = None
    """None if nothing will look at the launches, so that only the kernel itself can test a wish."""
    recipe: Recipe = ()
    """What is done to the kernel before any rule runs."""

    @property
    def named_sets(self) -> tuple[RuleSet, ...]:
        """Without the libraries that they import."""
        return tuple(each for each in self.rule_sets if not each.is_library)

    def may_match(self, rule_set: RuleSet, ir_text: str) -> bool:
        """False only if none of its rewrites can be the first to fire. An importer answers for a library."""
        imported = (each.scope for importer in self.rule_sets for each in importer.imports)
        if rule_set.is_library and rule_set.scope in imported:
            return False
        return rule_set.may_match(ir_text) and (self.fast_math or not rule_set.is_fast_math)

    def only(self, rule_sets: Iterable[RuleSet]) -> "Settings":
        """With these of its rule sets, and what they import."""
        return replace(self, rule_sets=with_imports(rule_sets, self.rule_sets))

    def unscreened(self) -> "Settings":
        """With every rule run on every function, so that each has a first condition that fails."""
        eager = tuple(replace(each, needs=()) for each in self.rule_sets)
        return replace(self, rule_sets=eager, use_analysis=False, prunes=False)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that could change a result."""
        constraints = [sorted(names) for names in vars(self.constraints).values()]
        texts = [(each.text, each.is_library) for each in self.rule_sets]
        limits = self.tolerance, self.budget, self.fast_math, self.sight and self.sight.facts
        parts = self.target, texts, self.use_analysis, constraints, limits, _installation()
        return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _installation() -> list[str]:
    files = sorted([*targets.FOLDER.rglob("*.toml"), *rulesets.FOLDER.rglob("*.egg")])
    return [__version__, *(path.read_text(encoding="utf-8") for path in files)]


def resolve(
    target: PathLike | None = None,
    rules: Names | None = None,
    force: Names = (),
    rule_files: PathLike | Iterable[PathLike] = (),
    max_error: float | None = None,
    assume_range: Range | None = None,
    max_nodes: int | None = None,
    max_iterations: int | None = None,
    packs: Names = (),
    fast_math: bool = False,
) -> Settings:
    """Each argument takes the values of the `opt` option of its name."""
    builtin = rulesets.set_names()
    wanted = builtin if rules is None else [name for name in names_in(rules) if name != "none"]
    paths = [rule_files] if isinstance(rule_files, str | os.PathLike) else rule_files
    own = read_packs(names_in(packs), [os.fspath(path) for path in paths])
    known = [*builtin, USE_ANALYSIS, *(rule_set.name for rule_set in own)]
    for name in wanted:
        if name not in known:
            raise InputError(f"--rules: {unknown_name('rule set', name, [*known, 'none'])}")
    rule_sets = together([rulesets.builtin(name) for name in builtin if name in wanted], own)
    forced = names_in(force)
    for name, limit in (("--max-nodes", max_nodes), ("--max-iterations", max_iterations)):
        if limit is not None and limit < 0:
            raise InputError(f"{name} {limit}: expected zero or more")
    chosen, note = (None, "") if target is None else find_target(os.fspath(target))
    notes = [note] if note else []
    asked = {*forced, *(() if rules is None else wanted)}
    for each in rule_sets if not fast_math else ():
        names = [each.name] * each.is_fast_math + [r.name for r in each.rules if r.exactness == FAST_MATH]
        notes += [f"{name} applies only with --fast-math" for name in names if name in asked]
    return Settings(
        chosen,
        rule_sets,
        True if USE_ANALYSIS in (*wanted, *forced) else None if rules is None else False,
        constraints_for([name for name in forced if name != USE_ANALYSIS], rule_sets),
        tolerance_for(max_error, assume_range),
        Budget(max_nodes, DEFAULT_ITERATIONS if max_iterations is None else max_iterations),
        tuple(notes),
        fast_math=fast_math,
    )


def with_warps(settings: Settings, warps: int, stages: int = 3) -> Settings:
    if not 0 <= stages <= 32:
        raise InputError(f"--num-stages {stages}: expected a number from 0 to 32")
    if warps not in (1, 2, 4, 8, 16, 32):
        raise InputError(f"--num-warps {warps}: expected a power of two up to 32")
    return replace(settings, warps=warps, stages=stages)


def read_rule_file(path: str) -> RuleSet:
    return read_rule_files([path])[0]


def names_in(names: Names) -> list[str]:
    entries = [names] if isinstance(names, str) else names
    return [name.strip() for entry in entries for name in entry.split(",") if name.strip()]


def find_target(name: str) -> tuple[Target, str]:
    """The target of a name or a file, and a note if it only stands in for that chip."""
    if Path(name).suffix.lower() == ".toml":
        return targets.read_target(read_text(name), name), ""
    return targets.named_target(name)


def constraints_for(names: Iterable[str], rule_sets: tuple[RuleSet, ...]) -> Constraints:
    """A rule set's name stands for its `@reference` rules, or for all of them if it marks none.

    The `@reference` rules of what it imports are part of its form.
    """
    sets = {rule_set.name: rule_set for rule_set in rule_sets}
    rules = [rule.name for rule_set in rule_sets for rule in rule_set.rules if rule.rewrites]
    forced, reference, avoided = set[str](), set[str](), set[str]()
    for name in names:
        if name in sets:
            own = [rule for rule in sets[name].rules if rule.rewrites]
            reached = [r for each in with_imports([sets[name]], rule_sets) for r in each.rules if r.rewrites]
            form = {rule.name for rule in reached if "reference" in rule.tags}
            if any(rule.name in form for rule in own) or (form and not own):
                avoided.update(rule.name for rule in reached if rule.name not in form)
            else:
                form.update(rule.name for rule in own or reached)
            reference |= form
        elif named := [
            r.name for s in rule_sets for r in s.rules if r.rewrites and name in (r.name, r.family)
        ]:
            forced.update(named)
        else:
            raise InputError(f"--force: {_not_loaded(name) or unknown_name('rule', name, [*sets, *rules])}")
    return Constraints(frozenset(forced), frozenset(reference), frozenset(avoided - reference))


def _not_loaded(name: str) -> str:
    for rule_set in map(rulesets.builtin, rulesets.set_names()):
        rules = (rule.name for each in with_imports([rule_set]) for rule in each.rules if rule.rewrites)
        if name in (rule_set.name, *rules):
            return f"{name!r} needs the rule set {rule_set.name!r}, which --rules leaves out"
    return ""


def tolerance_for(max_error: float | None, assume_range: Range | None) -> Tolerance:
    if max_error is not None and not 0 <= max_error < math.inf:
        raise InputError(f"--max-error {max_error}: expected a relative error of zero or more, such as 1e-6")
    if assume_range is None:
        return Tolerance(max_error)
    try:
        low, high = map(float, assume_range.split(":") if isinstance(assume_range, str) else assume_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 <= low <= high:
        raise InputError(f"--assume-range {assume_range}: expected magnitudes as LO:HI, such as 1e-4:1e4")
    return Tolerance(max_error, (low, high))
