"""Which rule sets run at which point of Triton's pipeline, for one kernel that is being compiled."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from egg_triton.backend.pipeline import Cut, with_cuts
from egg_triton.backend.plans import Plan, Program
from egg_triton.driver.cliffs.mends import Cliff, Mend, merged
from egg_triton.driver.settings import Settings
from egg_triton.extract.emit.assignment import Threads
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.nodes import Module
from egg_triton.ir.printer import print_generic
from egg_triton.ir.recipes import WORKSPACE_BYTES, Recipe
from egg_triton.rules.language.header import ACCUMULATORS, OPERANDS, SOURCE, TTIR
from egg_triton.rules.language.rulesets import RuleSet

if TYPE_CHECKING:
    from egg_triton.driver.engine import Rewritten

type Metadata = dict[str, Any]
type Stages = dict[str, Callable[[Any, Metadata], Any]]

_LATER_PLACES = {
    "cuda": (ACCUMULATORS, "add_triton_licm", "add_optimize_accumulator_init"),
    "hip": (OPERANDS, "add_optimize_epilogue", ""),
}
"""Each back end's place in `make_ttgir`: after one pass, or right before another if it runs that."""


def needs_source(settings: Settings) -> bool:
    """Whether Triton's passes on TTIR must run again, with a rule among them or a pass left out."""
    stands_in = any(each.header.replaces and not each.is_builtin for each in settings.rule_sets)
    return stands_in or any(each.leads and SOURCE in each.places for each in settings.named_sets)


def stages_of(backend: Any, options: Any) -> Stages:
    from triton.backends.compiler import Language

    stages: Stages = {}
    backend.add_stages(stages, options, Language.TRITON)
    return stages


def new_context(backend: Any) -> Any:
    """With no other back end's dialects, which would leave attributes in the LLVM IR."""
    from triton._C.libtriton import ir

    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    return context


class Compilation:
    """One program's way from TTIR to TTGIR. A stage's rules run once, however often it is lowered."""

    def __init__(
        self, plan: Plan, program: Program = (), recipe: Recipe = (), *, is_thorough: bool = False
    ) -> None:
        """`is_thorough` is for listing other programs: no work is spared because little would pay."""
        self._is_thorough = is_thorough
        self.plan, self.settings, self.constraints = plan, plan.settings, dict(program)
        self.recipe, self.workspace = recipe, 0
        self.stages: dict[str, Rewritten] = {}
        self.rules_used: list[str] = []
        """Those behind the stages whose result was taken."""
        self.reads_back = False
        """Whether a changed function has a loop whose barriers are still to come."""
        self._cliffs: list[Cliff] = []
        self._results: dict[tuple[str, str], str | None] = {}

    @property
    def notes(self) -> list[str]:
        notes = (note for done in self.stages.values() for note in done.notes)
        return [*dict.fromkeys(notes), *map(str, merged(self._cliffs))]

    @property
    def mends(self) -> list[Mend]:
        return [mend for done in self.stages.values() for mend in done.mends]

    @property
    def applies(self) -> bool:
        """Whether a rule could match at any stage. What the later built-in sets need comes from a dot."""
        ttir, later = self.plan.ttir, self._leading(_LATER_PLACES[self.plan.gpu.backend][0])
        is_early = self._leading(SOURCE) or any(self.settings.may_match(s, ttir) for s in self._leading(TTIR))
        return bool(is_early) or any("tt.dot" in ttir or not each.needs for each in later)

    @property
    def stands_in(self) -> bool:
        """Whether a rule may take work from one of Triton's passes. Stock can crash on such a kernel,
        unless the work is an input precision that its back end offers."""
        offered = set(type(self.plan.options).allowed_dot_input_precisions)
        sets = (*self._leading(SOURCE), *self._leading(TTIR))
        headers = (each.header for each in sets if self.settings.may_match(each, self.plan.ttir))
        return any(
            each.replaces or (set(each.accepts) - offered if each.accepts else each.preempts)
            for each in headers
        )

    def make_ttgir(self, backend: Any, stages: Stages, module: Any, metadata: Metadata) -> Any:
        """`stages` are the back end's own, and `module` is the plan's TTIR, which is used up."""
        kind, context, left_out = type(backend), module.context, self._replaced_passes()
        stage, after, before = _LATER_PLACES[self.plan.gpu.backend]
        cuts = [Cut(after, partial(self.run, stage), before)] if self._leading(stage) else []
        backend.make_ttir = with_cuts(
            kind.make_ttir, [Cut("add_inliner", partial(self.run, SOURCE))], left_out
        )
        backend.make_ttgir = with_cuts(kind.make_ttgir, cuts, left_out)
        try:
            text: str = self.plan.ttir
            if self.plan.source and needs_source(self.settings):
                text = stages["ttir"](mlir.parse(self.plan.source, context), metadata).str()
            else:
                # A compile that starts from a file of TTIR has no earlier form to offer.
                text = self.run(SOURCE, text, context) or text
            text = self.run(TTIR, text, context) or text
            return stages["ttgir"](module if text is self.plan.ttir else mlir.parse(text, context), metadata)
        finally:
            del backend.make_ttir, backend.make_ttgir

    def _replaced_passes(self) -> set[str]:
        places = {SOURCE, TTIR, _LATER_PLACES[self.plan.gpu.backend][0]}
        running = (each for each in self.settings.rule_sets if not places.isdisjoint(each.places))
        return {name for each in running for name in each.header.replaces}

    def _rule_sets(self, stage: str) -> list[RuleSet]:
        return [each for each in self.settings.named_sets if stage in each.places]

    def _leading(self, stage: str) -> list[RuleSet]:
        return [each for each in self._rule_sets(stage) if each.leads]

    def leading_rules(self, stage: str) -> set[str]:
        """Those worth a stage of ours. Triton does a mere cleanup itself."""
        sets = self.settings.only(self._leading(stage)).rule_sets
        return {rule.name for each in sets if not each.header.supports for rule in each.rules}

    def constraints_at(self, stage: str) -> Constraints:
        return self.constraints.get(stage) or self.settings.constraints

    def _is_chosen(self, stage: str) -> bool:
        """Whether the user or a timing asked for this stage's result, whatever it is estimated to gain."""
        return stage in self.constraints or bool(self.settings.constraints or self._recipe_at(stage))

    def _recipe_at(self, stage: str) -> Recipe:
        return self.recipe if stage == TTIR else ()

    def _paying(self, stage: str, text: str) -> list[RuleSet]:
        is_asked = self._is_thorough or self._is_chosen(stage) or self._has_facts(stage)
        matching = (each for each in self._leading(stage) if self.settings.may_match(each, text))
        return [each for each in matching if is_asked or each.header.may_pay(text)]

    def _has_facts(self, stage: str) -> bool:
        return stage == TTIR and bool(self.settings.sight and self.settings.sight.facts)

    def run(self, stage: str, text: str, context: Any) -> str | None:
        """The module after a stage, or None if it is no better."""
        if (stage, text) not in self._results:
            self._results[stage, text] = self._rewritten(stage, text, context)
        return self._results[stage, text]

    def _rewritten(self, stage: str, text: str, context: Any) -> str | None:
        paying, recipe = self._paying(stage, text), self._recipe_at(stage)
        if not (paying or recipe):
            return None
        options, module = self.plan.options, from_generic_form(mlir.generic_form(text, context), f"<{stage}>")
        is_for_cliffs = not recipe and all(each.is_builtin and each.asks_for_cliffs for each in paying)
        if is_for_cliffs and not self._has_cliffs(stage, module):
            return None
        from egg_triton.driver.engine import rewrite

        settings = replace(
            self.settings.only(self._rule_sets(stage)), target=self.plan.target, use_analysis=False,
            compiling=True, is_tuning=self._is_thorough or bool(self.constraints_at(stage)),
            constraints=self.constraints_at(stage), stages=options.num_stages,
            sight=self.settings.sight if stage == TTIR else None, recipe=recipe,
        )  # fmt: skip
        threads = Threads(options.num_warps, options.warp_size, options.num_ctas)
        done = self.stages[stage] = rewrite(module, settings, threads)
        if not (used := self.leading_rules(stage).intersection(done.rules_used)) and not recipe:
            return None
        if not (self._is_chosen(stage) or done.is_clear_gain or self._is_needed(stage, used)):
            return None
        done.put_in_fences()
        self.reads_back |= stage in (SOURCE, TTIR) and done.reads_back
        self._cliffs += done.cliffs
        self.workspace = max(self.workspace, *(each.integer(WORKSPACE_BYTES) for each in module.functions()))
        self.rules_used += [rule for rule in done.rules_used if rule not in self.rules_used]
        return print_generic(module)

    def _has_cliffs(self, stage: str, module: Module) -> bool:
        """The costs alone can tell, so a kernel that has none never starts egglog."""
        from egg_triton.driver.cliffs.finding import slow_ops
        from egg_triton.frontends.encoding import encode

        options = self.plan.options
        target = self.plan.target.launched_with(options.num_warps, options.num_ctas)
        found = (
            slow_ops(encode(each), target, options.num_warps, options.num_stages)
            for each in module.functions()
        )
        return self._has_facts(stage) or any(found)

    def _is_needed(self, stage: str, used: set[str]) -> bool:
        """Whether the user asked for one of the rules, or it does a job of Triton's, or it mends a fault."""

        def is_needed(each: RuleSet) -> bool:
            if not each.is_builtin:
                return not each.header.marginal
            if each.is_fast_math:
                return True
            return stage != TTIR or bool(each.header.preempts and (self.stands_in or self.plan.stock_fault))

        sets = self.settings.only(filter(is_needed, self._leading(stage))).rule_sets
        return any(rule.name in used for each in sets for rule in each.rules)
