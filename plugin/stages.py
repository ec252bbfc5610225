"""Which rule sets run at which point of Triton's pipeline, for one kernel that is being compiled."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from egg_triton.driver.settings import Settings
from egg_triton.extract.emit.assignment import Threads
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.extract.targets.back_ends import as_compiled, refused_rules
from egg_triton.extract.targets.target import named_target
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.printer import print_generic
from egg_triton.plugin.pipeline import Cut, with_cuts
from egg_triton.plugin.waits import WAIT, wait_at_loop_ends
from egg_triton.rules.language.rulesets import RuleSet, builtin_names

if TYPE_CHECKING:
    from egg_triton.driver.engine import Rewritten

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
    constraints: dict[str, Constraints] = field(default_factory=dict)
    """By stage, in place of the settings' own."""
    stages: dict[str, "Rewritten"] = field(default_factory=dict)
    last_input: str = ""
    rules_used: list[str] = field(default_factory=list)
    """Those behind the stages whose result was taken."""

    @property
    def chip(self) -> str:
        return str(self.backend.get_target_name(self.options))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for done in self.stages.values() for note in done.notes))

    @cached_property
    def _resolved(self) -> Settings:
        target = self.settings.target or named_target(self.chip)[0]
        return replace(self.settings, target=as_compiled(target, self.chip), use_analysis=False)

    def identity(self, module: Any) -> str:
        """Names all that the kernel's binary depends on, wherever its source file lies."""
        from triton import __version__

        options = {key: value for key, value in vars(self.options).items() if not isinstance(value, tuple)}
        parts = (module.str_nodebug(), sorted(options.items()), __version__, self._resolved.fingerprint)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def applies(self, ttir: str) -> bool:
        """Whether a rule could match at any stage."""
        return bool(self._leading(TTIR, ttir) or ("tt.dot" in ttir and self._cuts()))

    def make_ttgir(self, stock: Callable[..., Any], module: Any, metadata: dict[str, Any]) -> Any:
        """`stock` is the pipeline's own stage. `module` is left as it was unless no rule can apply."""
        if not self.applies(text := module.str()):
            return stock(module, metadata)
        own = mlir.parse(self.run(TTIR, text, module.context) or text, module.context)
        self.backend.make_ttgir = with_cuts(type(self.backend).make_ttgir, self._cuts())
        try:
            ttgir = stock(own, metadata)
        finally:
            del self.backend.make_ttgir
        return _without_race(ttgir) if self.rules_used else ttgir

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

    def _leading(self, stage: str, text: str) -> list[RuleSet]:
        return [each for each in self._rule_sets(stage) if each.name != "cleanup" and each.may_match(text)]

    def leading_rules(self, stage: str) -> set[str]:
        """Those worth a stage of ours. Triton does a mere cleanup itself."""
        return {rule.name for each in self._rule_sets(stage) if each.name != "cleanup" for rule in each.rules}

    def constraints_at(self, stage: str) -> Constraints:
        constraints = self.constraints.get(stage, self.settings.constraints)
        return replace(
            constraints, avoided=constraints.avoided | (refused_rules(self.chip) & self.leading_rules(stage))
        )

    def run(self, stage: str, text: str, context: Any) -> str | None:
        """The module after a stage, or None if it is no better."""
        if not self._leading(stage, text):
            return None
        from egg_triton.driver.engine import rewrite

        self.last_input = text
        settings = replace(
            self._resolved, rule_sets=self._rule_sets(stage), constraints=self.constraints_at(stage)
        )
        threads = Threads(self.options.num_warps, self.options.warp_size, self.options.num_ctas)
        module = from_generic_form(mlir.generic_form(text, context), f"<{stage}>")
        done = self.stages[stage] = rewrite(module, settings, threads)
        if self.leading_rules(stage).isdisjoint(done.rules_used):
            return None
        self.rules_used += [rule for rule in done.rules_used if rule not in self.rules_used]
        return print_generic(module)


def _without_race(ttgir: Any) -> Any:
    if WAIT not in (text := ttgir.str()):
        return ttgir
    module = from_generic_form(mlir.generic_form(text, ttgir.context), "<ttgir>")
    return mlir.parse(print_generic(module), ttgir.context) if wait_at_loop_ends(module) else ttgir
