"""Which rule sets run at which point of Triton's pipeline, for one kernel that is being compiled."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from egg_triton.backend.pipeline import Cut, with_cuts
from egg_triton.driver.settings import Settings, constraints_for
from egg_triton.extract.emit.assignment import Threads
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.extract.targets.back_ends import as_compiled
from egg_triton.extract.targets.target import Target, named_target
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.printer import print_generic
from egg_triton.plugin.head_start import HeadStart
from egg_triton.rules.language.header import ACCUMULATORS, OPERANDS, SOURCE, TTIR
from egg_triton.rules.language.rulesets import RuleSet

if TYPE_CHECKING:
    from egg_triton.driver.engine import Rewritten

_LATER_PLACES = {
    "cuda": (ACCUMULATORS, "add_triton_licm", "add_optimize_accumulator_init"),
    "hip": (OPERANDS, "add_optimize_epilogue", ""),
}
"""Each back end's place in `make_ttgir`: after one pass, or right before another if it runs that."""


@contextmanager
def _without_collections() -> Iterator[None]:
    """A stage's many short-lived objects would set off a collection of the whole program's heap."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class Compilation:
    """One kernel's way through `make_ttgir`."""

    settings: Settings
    backend: Any
    options: Any
    constraints: dict[str, Constraints] = field(default_factory=dict)
    """By stage, in place of the settings' own."""
    stages: dict[str, "Rewritten"] = field(default_factory=dict)
    last_input: str = ""
    rules_used: list[str] = field(default_factory=list)
    """Those behind the stages whose result was taken."""

    head_start: HeadStart | None = None

    _redo_ttir: Callable[[], Any] | None = None
    """Makes the TTIR again from the kernel's source, with the rules that run there."""

    def __post_init__(self) -> None:
        stands_in = any(each.header.replaces and not each.is_builtin for each in self.settings.rule_sets)
        if stands_in or self._leading(SOURCE):
            self.backend.make_ttir = partial(self._note_source, self.backend.make_ttir)

    def _note_source(self, stock: Callable[..., Any], module: Any, *rest: Any) -> Any:
        """Triton's own stage stays as it is, so that stock can start again from its result."""
        text, context = module.str(), module.context
        cut = Cut("add_inliner", partial(self.run, SOURCE))
        make_ttir = with_cuts(type(self.backend).make_ttir, [cut], self._replaced_passes())
        self._redo_ttir = lambda: make_ttir(mlir.parse(text, context), *rest)
        return stock(module, *rest)

    @property
    def chip(self) -> str:
        return str(self.backend.get_target_name(self.options))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for done in self.stages.values() for note in done.notes))

    @cached_property
    def target(self) -> Target:
        """The chosen costs, on the real chip."""
        return as_compiled(self.settings.target or named_target(self.chip)[0], self.chip, self.options)

    @cached_property
    def _resolved(self) -> Settings:
        return replace(self.settings, target=self.target, use_analysis=False, compiling=True)

    def identity(self, module: Any) -> str:
        """Names all that the kernel's binary depends on, wherever its source file lies."""
        from triton import __version__

        options = {key: value for key, value in vars(self.options).items() if not isinstance(value, tuple)}
        parts = (module.str_nodebug(), sorted(options.items()), __version__, self._resolved.fingerprint)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def applies(self, ttir: str) -> bool:
        """Whether a rule could match at any stage. What the later built-in sets need comes from a dot."""
        later = self._leading(_LATER_PLACES[self.backend.target.backend][0])
        is_early = bool(self._leading(SOURCE)) or self._may_match(TTIR, ttir)
        return is_early or any("tt.dot" in ttir or not each.needs for each in later)

    def stands_in(self, ttir: str) -> bool:
        """Whether a rule may take work from one of Triton's passes. Stock can crash on such a kernel,
        unless the work is an input precision that its back end offers."""
        offered = set(type(self.options).allowed_dot_input_precisions)
        sets = (*self._leading(SOURCE), *self._leading(TTIR))
        headers = (each.header for each in sets if self.settings.may_match(each, ttir))
        return any(
            each.replaces or (set(each.accepts) - offered if each.accepts else each.preempts)
            for each in headers
        )

    def plainest(self) -> Settings:
        """For only the built-in rules that take over a job of Triton's, each in its reference form."""
        built_in = [each for each in self.settings.named_sets if each.is_builtin]
        kept = self.settings.only(s for s in built_in if s.header.preempts or s.header.replaces)
        names = [each.name for each in kept.named_sets if each.leads]
        return replace(kept, constraints=constraints_for(names, kept.rule_sets))

    def make_ttgir(self, stock: Callable[..., Any], module: Any, metadata: dict[str, Any]) -> Any:
        """`stock` is the pipeline's own stage. `module` is left as it was unless no rule can apply."""
        if not self.applies(text := module.str()):
            return stock(module, metadata)
        # A compile that starts from a file of TTIR has no earlier form to offer.
        text = self._redo_ttir().str() if self._redo_ttir else self.run(SOURCE, text, module.context) or text
        text, cuts = self.run(TTIR, text, module.context) or text, self._cuts()
        if self.head_start and (ready := self.head_start.take_ttgir(text, cuts, module.context, metadata)):
            return ready
        own = mlir.parse(text, module.context)
        self.backend.make_ttgir = with_cuts(type(self.backend).make_ttgir, cuts, self._replaced_passes())
        try:
            return stock(own, metadata)
        finally:
            del self.backend.make_ttgir

    def start_ahead(self, ttir: str, metadata: dict[str, Any]) -> None:
        pipeline = self._cuts(), self._replaced_passes()
        self.head_start = HeadStart(ttir, self.backend, self.options, metadata, *pipeline)

    def _cuts(self) -> list[Cut]:
        stage, after, before = _LATER_PLACES[self.backend.target.backend]
        return [Cut(after, cache(partial(self.run, stage)), before)] if self._leading(stage) else []

    def _replaced_passes(self) -> set[str]:
        places = {SOURCE, TTIR, _LATER_PLACES[self.backend.target.backend][0]}
        running = (each for each in self.settings.rule_sets if not places.isdisjoint(each.places))
        return {name for each in running for name in each.header.replaces}

    def _rule_sets(self, stage: str) -> list[RuleSet]:
        return [each for each in self.settings.named_sets if stage in each.places]

    def _leading(self, stage: str) -> list[RuleSet]:
        return [each for each in self._rule_sets(stage) if each.leads]

    def _may_match(self, stage: str, text: str) -> bool:
        return any(self.settings.may_match(each, text) for each in self._leading(stage))

    def leading_rules(self, stage: str) -> set[str]:
        """Those worth a stage of ours. Triton does a mere cleanup itself."""
        sets = self.settings.only(self._leading(stage)).rule_sets
        return {rule.name for each in sets if not each.header.supports for rule in each.rules}

    def _marginal_rules(self, stage: str) -> set[str]:
        sets = self.settings.only(each for each in self._leading(stage) if each.header.marginal).rule_sets
        return {rule.name for each in sets for rule in each.rules}

    def constraints_at(self, stage: str) -> Constraints:
        return self.constraints.get(stage, self.settings.constraints)

    @_without_collections()
    def run(self, stage: str, text: str, context: Any) -> str | None:
        """The module after a stage, or None if it is no better."""
        is_steered = bool(self.constraints_at(stage))
        words = (
            each.header.pays or [""] for each in self._leading(stage) if self.settings.may_match(each, text)
        )
        if not any(is_steered or word in text for some in words for word in some):
            return None
        from egg_triton.driver.engine import rewrite

        self.last_input = text
        settings = replace(
            self._resolved.only(self._rule_sets(stage)),
            constraints=self.constraints_at(stage),
            stages=self.options.num_stages,
        )
        threads = Threads(self.options.num_warps, self.options.warp_size, self.options.num_ctas)
        module = from_generic_form(mlir.generic_form(text, context), f"<{stage}>")
        done = self.stages[stage] = rewrite(module, settings, threads)
        if not (used := self.leading_rules(stage).intersection(done.rules_used)):
            return None
        if used <= self._marginal_rules(stage) and not (is_steered or done.is_clear_gain):
            return None
        self.rules_used += [rule for rule in done.rules_used if rule not in self.rules_used]
        return print_generic(module)
