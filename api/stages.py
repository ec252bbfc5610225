"""Which rule sets run at which point of Triton's pipeline, for one kernel that is being compiled."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from egg_triton.extract.assignment import Threads
from egg_triton.extract.forcing import Steering
from egg_triton.extract.target import named_target
from egg_triton.frontends import mlir
from egg_triton.frontends.pipeline import Cut, with_cuts
from egg_triton.frontends.text import from_generic_form
from egg_triton.ir.printer import print_generic
from egg_triton.rules.rulesets import RuleSet, builtin_names
from egg_triton.settings import Settings

if TYPE_CHECKING:
    from egg_triton.engine import Rewritten

TTIR, ACCUMULATORS, OPERANDS = "ttir", "accumulators", "operands"
_RULE_SETS = {
    # Before layouts are assigned, so that Triton picks them for the lowered dot.
    TTIR: ("tf32x3", "scaled-dot", "cleanup"),
    ACCUMULATORS: ("accumulator-init",),
    OPERANDS: ("shared-operand", "cleanup"),
}


@dataclass
class Compilation:
    """One kernel's way through `make_ttgir`."""

    settings: Settings
    backend: Any
    options: Any
    steering: dict[str, Steering] = field(default_factory=dict)
    """By stage, in place of the settings' own."""
    stages: dict[str, "Rewritten"] = field(default_factory=dict)
    last_input: str = ""

    @property
    def chip(self) -> str:
        return f"{self.backend.target.backend}:{self.backend.target.arch}"

    def make_ttgir(self, stock: Callable[..., Any], module: Any, metadata: dict[str, Any]) -> Any:
        """`stock` is the pipeline's own stage. `module` is left as it was unless no rule can apply."""
        text = module.str()
        lowered = self.run(TTIR, text, module.context)
        cuts = self._cuts() if "tt.dot" in text else []
        if lowered is None and not cuts:
            return stock(module, metadata)
        own = mlir.parse(lowered or text, module.context)
        self.backend.make_ttgir = with_cuts(type(self.backend).make_ttgir, cuts)
        try:
            return stock(own, metadata)
        finally:
            del self.backend.make_ttgir

    def _cuts(self) -> list[Cut]:
        if self.backend.target.backend == "cuda":
            stage, after, instead_of = ACCUMULATORS, "add_triton_licm", "add_optimize_accumulator_init"
        else:
            stage, after, instead_of = OPERANDS, "add_optimize_epilogue", ""
        names = [rule_set.name for rule_set in self._rule_sets(stage)]
        instead_of = instead_of if "accumulator-init" in names else ""
        return [Cut(after, partial(self.run, stage), instead_of)] if set(names) - {"cleanup"} else []

    def _rule_sets(self, stage: str) -> tuple[RuleSet, ...]:
        """A user's rules run on the TTIR, and later too if they name what they need."""
        builtin = builtin_names()
        return tuple(
            each
            for each in self.settings.rule_sets
            if each.name in _RULE_SETS[stage] or (each.name not in builtin and (stage == TTIR or each.needs))
        )

    def run(self, stage: str, text: str, context: Any) -> str | None:
        """The module after a stage, or None if it is no better. Triton does a mere cleanup itself."""
        rule_sets = self._rule_sets(stage)
        leading = [each for each in rule_sets if each.name != "cleanup" and each.may_match(text)]
        if not leading:
            return None
        from egg_triton.engine import rewrite

        self.last_input = text
        settings = replace(
            self.settings,
            target=self.settings.target or named_target(self.chip)[0],
            rule_sets=rule_sets,
            use_analysis=False,
            steering=self.steering.get(stage, self.settings.steering),
        )
        threads = Threads(self.options.num_warps, self.options.warp_size, self.options.num_ctas)
        module = from_generic_form(mlir.generic_form(text, context), f"<{stage}>")
        done = self.stages[stage] = rewrite(module, settings, threads)
        cleanups = {rule.name for each in rule_sets if each.name == "cleanup" for rule in each.rules}
        return print_generic(module) if set(done.rules_used) - cleanups else None
