"""Compile a kernel's rivals from its TTIR, in this process or in a worker."""

import hashlib
import math
import os
import tempfile
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import triton
from triton.compiler import CompiledKernel

from egg_triton.backend.binaries import code_of
from egg_triton.backend.hazards import hazards_of
from egg_triton.driver.settings import Settings
from egg_triton.extract.targets.stock import stock_is_wrong
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.launch.programs import OtherProgram, other_programs, probe
from egg_triton.launch.tuning.candidates import Rival, Steering
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.stages import Compilation
from egg_triton.plugin.switch import using

_MOST_PROGRAMS = 16
# As parts of the first choice's estimated cost.
_HOPELESS, _UNPRICED, _TRIFLING = 1.0, 0.1, 0.002


@dataclass(frozen=True)
class Binary:
    """A compiled rival, as it lies in Triton's cache."""

    files: dict[str, str]
    hash: str
    code: str
    has_hazard: bool

    @staticmethod
    def of(kernel: Any) -> "Binary":
        return Binary(dict(kernel.metadata_group), kernel.hash, code_of(kernel), bool(hazards_of(kernel)))

    def kernel(self, source: Any) -> Any:
        """To be launched with the arguments of `source`, the kernel's own."""
        with using(None):
            return CompiledKernel(source, self.files, self.hash)


@dataclass(frozen=True)
class Recipe:
    """All that a kernel's binaries are made from. It is plain data, so it can be sent to a worker."""

    ttir: str
    target: Any
    options: dict[str, Any]
    settings: Settings

    @staticmethod
    def of(kernel: Any, settings: Settings) -> "Recipe":
        options = kernel.src.egg_triton_options
        # The precisions are the plug-in's, and stock is to have its own.
        names = {each.name for each in fields(options)} - {"allowed_dot_input_precisions"}
        own = {name: getattr(options, name) for name in sorted(names)}
        return Recipe(kernel.asm["ttir"], kernel.metadata.target, own, settings)

    @property
    def launched(self) -> Rival:
        return Rival((), self.options["num_warps"], self.options["num_stages"])

    def identity(self) -> str:
        """Names all that the rivals depend on, wherever the kernel's source file lies."""
        text = mlir.parse(self.ttir, mlir.new_context()).str_nodebug()
        options = {name: value for name, value in self.options.items() if not isinstance(value, tuple)}
        parts = (text, options, self.target, triton.__version__, self.settings.fingerprint)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def why_stock_is_wrong(self) -> str:
        """For some inputs, which need not be those of the launch at hand."""
        backend = triton.compiler.make_backend(self.target)
        target = Compilation(self.settings, backend, backend.parse_options(self.options)).target
        module = from_generic_form(mlir.generic_form(self.ttir, mlir.new_context()), "<ttir>")
        return stock_is_wrong(module, target)

    def stock(self, source: Any) -> Any:
        with using(None):
            return triton.compile(source, self.target, self.options)

    def build(self, rival: Rival) -> Binary:
        """Through the plug-in even if no rule is to run, so that every rival gets its cure for races."""
        settings = self.settings if rival.steering is not None else replace(self.settings, rule_sets=())
        with using(Activation(settings, strict=True, constraints=dict(rival.steering or ()), is_rival=True)):
            return Binary.of(self._compile(rival))

    def _compile(self, rival: Rival) -> Any:
        options = self.options | {"num_warps": rival.warps, "num_stages": rival.stages}
        with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
            (path := Path(folder, "kernel.ttir")).write_text(self.ttir, encoding="utf-8")
            return triton.compile(str(path), self.target, options)

    def programs(self, *, with_first: bool) -> list[Steering]:
        """`with_first` adds the cost model's choice, for when the plug-in has set that aside for stock."""
        found = probe(partial(self._compile, self.launched), Activation(self.settings, is_rival=True))
        if not found:
            return []
        others = sorted(other_programs(found, 2 * _MOST_PROGRAMS, one_rule=True), key=_place)
        steerings: list[Steering] = [
            ((each.stage, each.constraints),) for each in others if _place(each) <= _HOPELESS
        ]
        if with_first and found.compilation.rules_used:
            stages = sorted(found.compilation.stages)
            steerings.insert(0, tuple((stage, found.compilation.constraints_at(stage)) for stage in stages))
        return steerings[:_MOST_PROGRAMS]

    def reads_warps(self, source: Any) -> bool:
        """Whether a parameter is named for warps, or another `num_warps` gives another program."""
        if any("warp" in name.lower() for name in source.fn.arg_names):
            return True
        with using(Activation(self.settings)):
            backend = triton.compiler.compiler.make_backend(self.target)
        texts = set()
        for warps in (self.launched.warps, self.launched.warps * 2):
            options = backend.parse_options(self.options | {"num_warps": warps})
            functions, modules = backend.get_codegen_implementation(options), backend.get_module_map()
            context = mlir.new_context()
            try:
                texts.add(source.make_ir(self.target, options, functions, modules, context).str_nodebug())
            except triton.TritonError:
                return True
        return len(texts) > 1


def _place(program: OtherProgram) -> float:
    """By its estimate. One that hardly differs in cost seldom differs in anything else, so it comes last."""
    if program.edits_loops:
        return program.extra if math.isfinite(program.extra) else _UNPRICED
    return _HOPELESS if abs(program.extra) < _TRIFLING else program.extra


def build_apart(recipe: Recipe, rival: Rival) -> Binary:
    """A worker's job. A rival that does not compile just drops out, and leaves no reproducer."""
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        os.environ["EGG_TRITON_HOME"] = folder
        return recipe.build(rival)
