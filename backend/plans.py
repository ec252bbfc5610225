"""What a kernel's binaries are made from, and the ways to make one. Both are plain data."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from egg_triton.driver.settings import Settings, constraints_for
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.extract.targets.back_ends import as_compiled
from egg_triton.extract.targets.stock import may_be_wrong, stock_is_wrong
from egg_triton.extract.targets.target import Target, named_target
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.nodes import Module
from egg_triton.ir.recipes import Recipe, Step, combined

type Program = tuple[tuple[str, Constraints], ...]
"""Constraints on extraction, by stage. The empty one is the cost model's own choice."""


@dataclass(frozen=True)
class Candidate:
    program: Program | None
    """None for the kernel as its author wrote it."""
    warps: int
    stages: int
    recipe: Recipe = ()

    def running(self, program: Program | None) -> "Candidate":
        return replace(self, program=program, recipe=() if program is None else self.recipe)

    def taking(self, *steps: Step) -> "Candidate":
        """With these in its recipe too."""
        return replace(self, program=self.program or (), recipe=combined([*self.recipe, *steps]))


@dataclass(frozen=True)
class Plan:
    ttir: str
    gpu: Any
    """Triton's `GPUTarget`."""
    options: Any
    """Triton's, as its back end parsed them."""
    settings: Settings
    key: str = ""
    """Names all of the above in Triton's cache."""
    source: str = ""
    """The IR before Triton's passes on TTIR, for the rules that run there."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """What `settings` was resolved from, for a reproducer's command."""

    @property
    def first_choice(self) -> Candidate:
        return Candidate((), self.options.num_warps, self.options.num_stages)

    @property
    def as_written(self) -> Candidate:
        return self.first_choice.running(None)

    @property
    def chip(self) -> str:
        return f"{self.gpu.backend}:{self.gpu.arch}"

    @cached_property
    def target(self) -> Target:
        """The chosen costs, on the real chip."""
        chip = str(self.backend().get_target_name(self.options))
        return as_compiled(self.settings.target or named_target(chip)[0], chip, self.options)

    @cached_property
    def stock_fault(self) -> str:
        """Why stock's binary would be wrong for some inputs, so that it is nothing to fall back on."""
        return stock_is_wrong(self.module(), self.target) if may_be_wrong(self.ttir, self.target) else ""

    def backend(self) -> Any:
        """A new one of Triton's own, whatever hooks are on."""
        from triton.backends import backends

        [kind] = [each.compiler for each in backends.values() if each.compiler.supports_target(self.gpu)]
        return kind(self.gpu)

    def module(self) -> Module:
        return from_generic_form(mlir.generic_form(self.ttir, mlir.new_context()), "<ttir>")

    def with_options(self, **options: Any) -> "Plan":
        is_same = options.items() <= vars(self.options).items()
        return self if is_same else replace(self, options=replace(self.options, **options))

    def plainest(self) -> "Plan":
        """With only the built-in rules that take over a job of Triton's, each in its reference form."""
        built_in = [each for each in self.settings.named_sets if each.is_builtin]
        kept = self.settings.only(s for s in built_in if s.header.preempts or s.header.replaces)
        constraints = constraints_for([each.name for each in kept.named_sets if each.leads], kept.rule_sets)
        return replace(self, settings=replace(kept, constraints=constraints), key=f"{self.key}-plainest")


def to_json(value: Any) -> str:
    """Dataclasses as text that is the same in every process."""
    return json.dumps(
        value, default=lambda each: sorted(each) if isinstance(each, frozenset) else vars(each), indent=1,
        sort_keys=True,
    )  # fmt: skip


def digest(*parts: Any) -> str:
    return hashlib.sha256(to_json(parts).encode()).hexdigest()
