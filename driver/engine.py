"""Optimise a module's functions: encode each, saturate it, and extract its best program."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from egg_triton.driver.cliffs.choosing import Wishes
from egg_triton.driver.cliffs.finding import Slow, slow_ops
from egg_triton.driver.cliffs.granting import with_launch_facts
from egg_triton.driver.cliffs.mends import Cliff, Mend
from egg_triton.driver.cliffs.words import cliffs_removed_by
from egg_triton.driver.facts import skeleton_facts
from egg_triton.driver.fences.fencing import fence
from egg_triton.driver.fences.memory import ReadBacks, read_backs
from egg_triton.driver.loops.anatomy import DOTS
from egg_triton.driver.loops.choosing import LoopVerdict, Optimiser, with_best_loops
from egg_triton.driver.loops.screening import unsaturated
from egg_triton.driver.settings import DEFAULT_TARGET, Settings, constraints_for
from egg_triton.extract.cost.machine import Machine
from egg_triton.extract.cost.margin import is_clearly_better
from egg_triton.extract.cost.model import CostModel
from egg_triton.extract.emit.assignment import Threads
from egg_triton.extract.extraction import Extraction, choose, extract
from egg_triton.extract.solve.checker import price
from egg_triton.extract.targets.target import Target, builtin, module_target
from egg_triton.frontends.encoding import encode
from egg_triton.ir.nodes import Block, Module, Op, clone
from egg_triton.ir.recipes import TMA, MisfitError
from egg_triton.ir.terms import APPROX, EGraph, Node, Term, Terms
from egg_triton.ir.types import bits_of
from egg_triton.rules.language.rulesets import FAST_MATH, RuleSet, with_imports
from egg_triton.rules.language.sexpr import as_written
from egg_triton.rules.runner.saturation import Saturated, saturate, saturate_if_led
from egg_triton.rules.uses.edits import address_only, split_and_tag

_WORTH_A_CHANGE = 0.05
"""The share of a kernel that a compile must expect to save. Each change costs time and brings risk."""


@dataclass(frozen=True)
class Search:
    """One function, saturated and priced. Any number of programs can be extracted from it."""

    saturated: Saturated
    model: CostModel
    threads: Threads
    rule_sets: tuple[RuleSet, ...]
    read_backs: ReadBacks
    slow: Slow | None

    def _written(self) -> list[tuple[int, Node]]:
        graph = self.model.graph
        return list(dict.fromkeys((graph.class_of[value], node) for value, node in graph.written.items()))

    def is_clearly_beaten_by(self, extraction: Extraction) -> bool:
        """Any program beats a function that cannot run as it is written."""
        model, written = self.model, self._written()
        if price(model, written) == math.inf:
            return True
        before = model.usage_of_nodes(written)
        is_worth_it = model.price(extraction.usage) <= (1 - _WORTH_A_CHANGE) * model.price(before)
        return is_worth_it and is_clearly_better(model.target, extraction.usage, before)

    def cost_before(self) -> float:
        """Of the function as written. What cannot run so is priced as Triton's passes lower it."""
        graph, written = self.model.graph, self._written()
        if price(self.model, written) < math.inf:
            return self.model.price(self.model.usage_of_nodes(written))
        lowering = [s.name for s in self.rule_sets if s.header.preempts and s.leads]
        choice = choose(self.model, constraints_for(lowering, self.rule_sets))
        lowered = [item for item in choice.items() if not graph.classes[item[0]].values]
        lowered += [(at, choice.get(at, n) if self.model.cost(at, n) == math.inf else n) for at, n in written]
        return self.model.price(self.model.usage_of_nodes(lowered))


@dataclass
class Rewritten:
    """What `rewrite` did, for each function that a rule could match."""

    functions: list[tuple[Search, Extraction]] = field(default_factory=list)
    target: Target | None = None
    notes: list[str] = field(default_factory=list)
    loops: list[LoopVerdict] = field(default_factory=list)
    """What became of the edits that rules proposed. A function's search is always of the unedited one."""
    fences: list[Callable[[], None]] = field(default_factory=list)
    reads_back: bool = False
    """Whether a changed function has a loop in which Triton may prefetch past a write."""
    cliffs: list[Cliff] = field(default_factory=list)
    """Those that the result is without."""
    mends: list[Mend] = field(default_factory=list)
    """What launches may choose from, where a compile has left the wishes to them."""
    granted: list[str] = field(default_factory=list)
    """The rules whose wishes a launch has granted, and the kinds of step that a recipe has taken."""
    views: list[tuple[str, int]] = field(default_factory=list)
    """For each descriptor that a recipe has added, its parameter and the width of its rows."""

    def put_in_fences(self) -> None:
        """A compile asks for this only once it has decided to keep the result."""
        while self.fences:
            self.fences.pop()()

    @property
    def rules_used(self) -> list[str]:
        return sorted({*self.granted, *(rule for _, each in self.functions for rule in each.rules_used)})

    @property
    def changed(self) -> bool:
        is_edited = bool(self.cliffs or self.granted) or any(verdict.is_taken for verdict in self.loops)
        return is_edited or any(extraction.replaced for _, extraction in self.functions)

    @property
    def is_clear_gain(self) -> bool:
        return bool(self.granted) or any(found.is_clearly_beaten_by(each) for found, each in self.functions)

    @property
    def cost(self) -> float:
        return sum(extraction.cost for _, extraction in self.functions)

    def note(self, text: str) -> None:
        if text and text not in self.notes:
            self.notes.append(text)


def rewrite(module: Module, settings: Settings, threads: Threads | None = None) -> Rewritten:
    """Swap each function of the module for its best program; the old functions are left as they were.

    `threads` is for a compile, which knows what its TTIR will run on.
    """
    done = Rewritten(notes=list(settings.notes))
    tags_uses = bool(settings.use_analysis)
    for parent, block, index in _functions(module):
        given = function = block.ops[index]
        target, note = _target_of(parent, settings)
        done.target, own_threads = target, threads or _threads_of(parent, target, settings)
        tags_uses |= settings.use_analysis is None and target.erases_addresses
        if settings.sight and settings.sight.facts and given.string("sym_visibility") != "private":
            function = with_launch_facts(given, settings.sight)
            done.granted = sorted({fact.rule for fact in settings.sight.facts})
        if settings.recipe and given.string("sym_visibility") != "private":
            function = _with_recipe(module, function, settings, target, done)
        if found := search(function, settings, target, own_threads):
            extraction = _best(found, settings, module, done)
            done.functions.append((found, extraction))
            block.ops[index] = extraction.function
        else:
            block.ops[index] = function
        if settings.recipe and given.string("sym_visibility") != "private":
            block.ops[index] = _with_descriptors(module, block.ops[index], given, settings, target, done)
        if block.ops[index] is not given and (function is not given or extraction.rules_used):
            chip = target.launched_with(own_threads.warps, own_threads.ctas).hardware
            known = found.read_backs if found else read_backs(function, chip)
            parts = block.ops[index], given, known, Machine(chip, own_threads.warps, settings.stages)
            done.fences.append(partial(fence, *parts, is_launch_known=settings.compiling))
            done.reads_back |= bool(known.loops)
        if not found:
            continue
        done.note(note)
        for rule, low, high in _out_of_range(found.model):
            done.note(f"{rule} is within --max-error, but also needs --assume-range within {low:g}:{high:g}")
        if stopped := found.model.graph.stopped:
            done.note(f"{module.place(function)}: saturation stopped at its budget of {stopped}")
        for op in (found.model.analysis.definer.get(value) for value in extraction.unrunnable):
            if op:
                done.note(f"{module.place(op)}: no rule gave {target.name} a way to run this {op.name}")
    if not settings.compiling:
        done.put_in_fences()
    if tags_uses:
        split_and_tag(module.functions())
    return done


def _with_recipe(module: Module, function: Op, settings: Settings, target: Target, done: Rewritten) -> Op:
    from egg_triton.driver.recipes.editing import conditions, edited, places_of

    try:
        function = edited(
            function, settings.recipe, places_of(module, function, settings.sight), target.hardware
        ).function
    except MisfitError as error:
        raise MisfitError(f"{module.place(function)}: {error}") from None
    done.granted += dict.fromkeys(step.kind for step in settings.recipe)
    if not settings.compiling:
        done.notes += conditions(settings.recipe, function)
    return function


def _with_descriptors(
    module: Module, function: Op, given: Op, settings: Settings, target: Target, done: Rewritten
) -> Op:
    from egg_triton.driver.recipes.editing import add_descriptors, places_of
    from egg_triton.driver.recipes.kernels import Kernel

    if all(step.kind != TMA for step in settings.recipe):
        return function
    kernel, names = Kernel(clone(function), target.hardware, []), places_of(module, given, settings.sight)
    try:
        done.views = add_descriptors(kernel, settings.recipe, names, by_host=settings.compiling)
    except MisfitError as error:
        raise MisfitError(f"{module.place(given)}: {error}") from None
    return kernel.function


def _best(found: Search, settings: Settings, module: Module, done: Rewritten) -> Extraction:
    """The function's best program, with a second version or with none. Its choice stays that of `found`."""
    plain = extract(found.model, settings.constraints, found.threads, settings.kept)
    versions, sight = None, settings.sight
    if found.slow:
        wishes = Wishes(module, found.slow, found.model.graph, sight, settings.constraints)
        if sight and sight.facts is None:
            done.mends += wishes.mends()
        else:
            versions = wishes.versions()
    if versions:
        model, own = _optimised(settings, found, versions.function)
        best, loops, cliffs = _with_loops(model, own, found, settings, module)
        if versions.is_forced or is_clearly_better(model.target, best.usage, plain.usage):
            done.loops += loops
            done.cliffs += [*versions.cliffs, *cliffs]
            rules = sorted({*best.rules_used, *versions.rules})
            return replace(plain, function=best.function, cost=best.cost, usage=best.usage, rules_used=rules)
    best, loops, cliffs = _with_loops(found.model, plain, found, settings, module)
    done.loops += loops
    done.cliffs += cliffs
    return best


def _with_loops(
    model: CostModel, chosen: Extraction, found: Search, settings: Settings, module: Module
) -> tuple[Extraction, list[LoopVerdict], list[Cliff]]:
    optimiser = Optimiser(
        partial(_priced, settings, model.target, found.threads, found.read_backs),
        lambda edited: _optimised(settings, found, edited)[1],
    )
    best, loops = with_best_loops(model, chosen, settings.constraints, optimiser)
    used = [
        rule for each in found.rule_sets for rule in each.rules if rule.cliff and rule.name in best.rules_used
    ]
    return best, loops, list(cliffs_removed_by(used, module, model, chosen, loops) if used else ())


def search(
    function: Op, settings: Settings, target: Target, threads: Threads, original: Search | None = None
) -> Search | None:
    """None if no rule can match the function; or, in a compile, if no leading rule does.

    `original` is for an edited copy of a function, which has its read-backs and makes no wishes.
    """
    terms = encode(function)
    words = _words(terms)
    if not any(settings.may_match(rule_set, words) for rule_set in settings.rule_sets):
        return None
    target, slow = target.launched_with(threads.warps, threads.ctas), None
    if (not original or original.slow) and any(each.asks_for_cliffs for each in settings.rule_sets):
        slow = slow_ops(terms, target, threads.warps, settings.stages)
    known = original.read_backs if original else None
    rule_sets = with_imports(settings.rule_sets)
    facts = [*target.facts(), Term("threads", (threads.warps * threads.lanes,))]
    facts += [*skeleton_facts(terms), *(slow.facts if slow else ())]
    if slow and not known and not (known := read_backs(function, target.hardware)).frozen:
        # A wider load could be prefetched past a store that it reads back.
        facts.append(Term("wishing", (1,)))
    if settings.tolerance.is_given:
        facts.append(Term("approximating", (float(settings.tolerance.max_error or 0),)))
    if settings.fast_math:
        facts.append(Term(FAST_MATH, (1,)))
    if not settings.compiling:
        saturated = saturate(terms, rule_sets, facts, settings.budget, prunes=settings.prunes)
    elif led := saturate_if_led(terms, rule_sets, facts, settings.budget, is_tuning=settings.is_tuning):
        saturated = led
    else:
        return None
    known = known or read_backs(function, target.hardware)
    model = _priced(settings, target, threads, known, saturated.graph)
    return Search(saturated, model, threads, rule_sets, known, slow)


def _priced(
    settings: Settings, target: Target, threads: Threads, known: ReadBacks, graph: EGraph
) -> CostModel:
    rule_sets = with_imports(settings.rule_sets)
    return CostModel(
        graph,
        target,
        threads.warps,
        settings.tolerance,
        address_only(graph.terms.function) if target.erases_addresses else set[Op](),
        stages=settings.stages,
        frozen=known.frozen,
        op_costs=dict(cost for each in rule_sets for cost in each.header.costs),
        steps=_steps(rule_sets),
        reference=frozenset(rule.name for s in rule_sets for rule in s.rules if "reference" in rule.tags),
        is_exact=_needs_exact_extraction(settings, graph),
    )


def _needs_exact_extraction(settings: Settings, graph: EGraph) -> bool:
    """Greedy extraction misses forms that pay only by sharing: the parts of a split dot, scales' words, a
    factor that fast math folds into several values, or what a rule that is tagged `@shares` builds.

    On other kernels it comes within a few percent, in a fifth of the time.
    """
    has_own_rules = not all(each.is_builtin for each in settings.rule_sets)
    if not settings.compiling or settings.is_tuning or settings.fast_math or has_own_rules:
        return True
    if any(
        "shares" in rule.tags and rule.name in graph.matches for s in settings.rule_sets for rule in s.rules
    ):
        return True
    dots = (op for op in graph.terms.function.walk() if op.name in DOTS)
    return any(op.name == "tt.dot_scaled" or bits_of(op.operands[0].type) >= 32 for op in dots)


def _optimised(settings: Settings, original: Search, edited: Op) -> tuple[CostModel, Extraction]:
    parts = settings, original.model.target, original.threads
    found = search(edited, *parts, original)
    model = found.model if found else _priced(*parts, original.read_backs, unsaturated(edited))
    return model, extract(model, settings.constraints, original.threads, settings.kept)


@lru_cache(maxsize=16)
def _steps(rule_sets: tuple[RuleSet, ...]) -> dict[str, str]:
    """The constructor that each rule lowers, by the name that its file gives it."""
    declared = [each for s in rule_sets for each in s.declarations if each.head == "constructor"]
    steps = {each.arguments[0].atom for each in declared}
    return {
        rule.name: as_written(part.head)
        for rule in (rule for s in rule_sets for rule in s.rules if rule.rewrites)
        for fact in reversed(rule.query)
        for part in fact.walk()
        if part.head in steps
    }


def _out_of_range(model: CostModel) -> Iterator[tuple[str, float, float]]:
    for (_, node), rules in model.graph.built_by.items() if model.tolerance.is_given else ():
        if node.head == APPROX:
            error, low, high = node.bounds
            if model.tolerance.admits(error, 0, math.inf) and not model.tolerance.admits(error, low, high):
                yield rules[0], low, high


def _words(terms: Terms) -> str:
    """The function's op names, field names and layouts, which is what `@needs` looks through."""
    found = {op.name for op in terms.function.walk()}
    for term in (*terms.definitions.values(), *terms.facts):
        found.update(argument for argument in term.arguments if isinstance(argument, str))
    return " ".join(found | {str(type_) for type_ in {value.type for value in terms.values}})


def _functions(module: Module) -> Iterator[tuple[Op, Block, int]]:
    """Each function's place, with the module op that holds it."""
    functions = set(module.functions())
    parents = [module.root]
    for parent in parents:
        for block in parent.blocks():
            parents += [op for op in block.ops if op.name == "builtin.module"]
            yield from ((parent, block, index) for index, op in enumerate(block.ops) if op in functions)


def _target_of(parent: Op, settings: Settings) -> tuple[Target, str]:
    if settings.target:
        return settings.target, ""
    if not (chip := parent.string("ttg.target")):
        return builtin(
            DEFAULT_TARGET
        ), f"the module names no target, so {DEFAULT_TARGET} is assumed; see --target"
    return module_target(chip)


def _threads_of(parent: Op, target: Target, settings: Settings) -> Threads:
    keys = (("ttg.num-warps", settings.warps), ("ttg.threads-per-warp", target.lanes), ("ttg.num-ctas", 1))
    return Threads(*(max(parent.integer(key, default), 1) for key, default in keys))
