"""Take one kernel from TTIR to a binary through egg-triton, check it, and fall back if that fails."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from egg_triton.backend.hazards import HOPPER, hazards
from egg_triton.backend.waits import cured, serialized
from egg_triton.driver.fences.hopper import NOT_SPECIALISED, WARP_SPECIALIZE, without_specialisation
from egg_triton.driver.settings import Settings
from egg_triton.extract.targets.stock import stock_is_wrong
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.nodes import Module
from egg_triton.ir.printer import print_generic
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.head_start import goes_unnoticed
from egg_triton.plugin.regressions import Comparison
from egg_triton.plugin.reproducers import describe_failure
from egg_triton.plugin.stages import Compilation

type Metadata = dict[str, Any]
type Stages = dict[str, Callable[[Any, Metadata], Any]]

_PRECISION, _TF32X3, _IEEE = "inputPrecision", "1 : i32", "2 : i32"
_HAZARD = "would misuse a register of an MMA"


class GraphsFound(Exception):
    """Carries a kernel's e-graphs out of Triton's `compile`, which then builds and caches no binary."""

    def __init__(self, compilation: Compilation, identity: str) -> None:
        self.compilation, self.identity = compilation, identity


class HazardError(RuntimeError):
    """No way of building a kernel gives a binary that the guard passes."""


class Guard:
    """Stands in for the stages from `ttgir` on, and keeps the TTIR so that either side can start again."""

    def __init__(self, activation: Activation, backend: Any, options: Any, stages: Stages) -> None:
        self._activation = activation
        self._compilation = Compilation(activation.settings, backend, options)
        names = list(stages)
        self._stock = {name: stages[name] for name in names[names.index("ttgir") :]}
        self._is_ours = False
        """Whether the later stages work on IR that we changed."""
        self._is_timed = self._is_plain = self._is_overridden = False
        self._outputs: dict[str, Any] = {}
        """Of the stages so far, on either side."""
        self._comparison: Comparison | None = None
        self._ttir, self._kernel = "", ""
        self._context: Any = None
        self._metadata: Metadata = {}
        """As it was before the `ttgir` stage."""

    def stages(self) -> Stages:
        return {name: partial(self._stage, name) for name in self._stock}

    def _stage(self, name: str, module: Any, metadata: Metadata) -> Any:
        goes_on = False
        try:
            result = (
                self._make_ttgir(module, metadata) if name == "ttgir" else self._later(name, module, metadata)
            )
            goes_on = name != [*self._stock][-1]
            return result
        finally:
            if self._compilation.head_start and not goes_on:
                self._compilation.head_start.close()

    def _make_ttgir(self, module: Any, metadata: Metadata) -> Any:
        activation, compilation, stock = self._activation, self._compilation, self._stock["ttgir"]
        metadata |= {"egg_triton_rules": [], "egg_triton_notes": [], "egg_triton_failure": ""}
        self._ttir = module.str()
        applies = compilation.applies(self._ttir)
        if activation.probing:
            identity, compilation.constraints = compilation.identity(module), activation.constraints or {}
            compilation.make_ttgir(stock, module, metadata)
            raise GraphsFound(compilation, identity)
        constraints = activation.constraints or {}
        if (
            applies
            and activation.winners
            and (winner := activation.winners.get(compilation.identity(module)))
        ):
            metadata["egg_triton_notes"] = ["chosen by the tuning record"]
            applies, constraints = winner.steering is not None, winner.steering or {}
            self._is_timed = True
        self._context, self._kernel = module.context, module.get_entry_func_name()
        if WARP_SPECIALIZE in self._ttir and compilation.target.hardware.mma == "wgmma":
            without_specialisation(edited := self._module())
            module = mlir.parse(print_generic(edited), self._context)
            self._ttir = module.str()
            metadata["egg_triton_notes"] = [*metadata["egg_triton_notes"], NOT_SPECIALISED]
        self._metadata = dict(metadata)
        if not applies and not activation.is_rival:
            self._outputs["ttgir"] = stock(module, metadata)
            return self._outputs["ttgir"]
        compilation.constraints, self._is_ours = constraints, True
        if compilation.options.num_ctas > 1 and self._lowers_wrongly_on_several_ctas():
            self._change(
                activation.settings, f"runs on one CTA, since on several {self._stock_fault}", num_ctas=1
            )
            self._compilation.constraints = constraints
            metadata |= self._metadata
        elif not (self._is_chosen or compilation.stands_in(self._ttir)) and goes_unnoticed(
            compilation.backend, compilation.options
        ):
            compilation.start_ahead(self._ttir, metadata)
        result = self._attempt("ttgir", partial(self._ours, cured, metadata, module), metadata)
        self._is_ours &= bool(self._compilation.rules_used) or activation.is_rival
        return result

    def _ours(self, cure: Callable[[Any], Any], metadata: Metadata, ttir: Any = None) -> Any:
        compilation = self._compilation
        ttgir = compilation.make_ttgir(self._stock["ttgir"], ttir or self._fresh_ttir(), metadata)
        metadata["egg_triton_rules"] = compilation.rules_used
        metadata["egg_triton_notes"] = [*metadata["egg_triton_notes"], *compilation.notes]
        if not compilation.rules_used and not self._activation.is_rival:
            return ttgir
        if not (self._comparison or self._is_plain or compilation.target.calibrated or self._is_chosen):
            self._comparison = Comparison(
                self._ttir, compilation.target, compilation.backend, compilation.options
            )
        return cure(ttgir)

    def _module(self) -> Module:
        return from_generic_form(mlir.generic_form(self._ttir, self._context), "<ttir>")

    @cached_property
    def _stock_fault(self) -> str:
        """Why stock's binary would be wrong for some inputs, so that it is nothing to fall back on."""
        return stock_is_wrong(self._module(), self._compilation.target) if "tt.dot" in self._ttir else ""

    def _lowers_wrongly_on_several_ctas(self) -> bool:
        """There our rules cannot add a dot, so they leave its lowering to Triton."""
        plainest = self._compilation.plainest()
        lowering = (each for each in plainest.named_sets if each.leads and each.header.preempts)
        return any(each.may_match(self._ttir) for each in lowering) and bool(self._stock_fault)

    def _change(self, settings: Settings, note: str, **options: int) -> None:
        """Build from now on with other rules, or with other launch options."""
        from triton.backends.compiler import Language

        old, stages = self._compilation, dict[str, Any]()
        if old.head_start:
            old.head_start.close()
        self._compilation = Compilation(settings, old.backend, replace(old.options, **options))
        type(old.backend).add_stages(old.backend, stages, self._compilation.options, Language.TRITON)
        self._stock = {name: stages[name] for name in self._stock}
        self._metadata |= options | {"egg_triton_notes": [*self._metadata["egg_triton_notes"], note]}

    def _fresh_ttir(self) -> Any:
        return mlir.parse(self._ttir, self._context)

    @property
    def _is_chosen(self) -> bool:
        """Whether the user or a timing picked the form, so that only a wrong binary may overrule it."""
        activation = self._activation
        steered = self._compilation.constraints or activation.settings.constraints
        return bool(steered or self._is_timed or activation.is_rival)

    def _later(self, name: str, module: Any, metadata: Metadata) -> Any:
        # The user may have overridden the last stage's output with a file.
        self._is_overridden |= module is not [*self._outputs.values()][-1]
        self._is_ours &= not self._is_overridden
        if self._is_ours:
            if name == "llir" and self._comparison:
                self._comparison.start()
            return self._attempt(name, partial(self._stock[name], module, metadata), metadata)
        head_start = self._compilation.head_start
        ready = head_start and head_start.take(name, module, metadata)
        self._outputs[name] = ready or self._stock[name](module, metadata)
        if not self._is_overridden:
            self._end_hazards(name, metadata)
        return self._outputs[name]

    def _attempt(self, name: str, stage: Callable[[], Any], metadata: Metadata) -> Any:
        """Some of Triton's passes fail at random, so ours is tried a second time."""
        again = partial(self._restart, partial(self._ours, cured), name, metadata)
        for run in (stage, again):
            try:
                self._outputs[name] = run()
                self._check(name, metadata)
                return self._outputs[name]
            except BaseException as error:
                # A panic in egglog is no Exception.
                if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                    raise
                failure = error
        # Outside the handler: if stock fails too, the error is its own, with nothing of ours attached.
        compilation = self._compilation
        describe = partial(
            describe_failure, self._kernel, name, self._ttir, self._activation, compilation, failure
        )
        if self._stock_fault and (self._is_plain or self._activation.strict):
            self._last_resort(name, metadata, describe, failure)
        else:
            self._give_way(name, metadata)
        self._metadata["egg_triton_failure"] = metadata["egg_triton_failure"] = describe()
        if self._activation.strict:
            raise RuntimeError(metadata["egg_triton_failure"]) from failure
        return self._outputs[name]

    def _last_resort(
        self, name: str, metadata: Metadata, describe: Callable[[], str], failure: BaseException
    ) -> None:
        """With no rules, a tf32x3 dot can still be done in full f32. Stock's other faults are errors."""
        module = self._module()
        for dot in (op for op in module.root.walk() if op.name == "tt.dot" and op.get(_PRECISION) == _TF32X3):
            dot.properties[_PRECISION] = _IEEE
        self._ttir = mlir.parse(print_generic(module), self._context).str()
        fault, self._stock_fault = stock_is_wrong(module, self._compilation.target), ""
        self._give_way(name, metadata, "" if fault else "in full f32, since the rules failed")
        if fault and self._is_plain:
            raise RuntimeError(f"{describe()}. Stock cannot stand in: {fault}") from failure

    def _check(self, name: str, metadata: Metadata) -> None:
        if name == "llir" and not self._fits(metadata):
            self._shrink(metadata)
        self._end_hazards(name, metadata)
        comparison = self._is_ours and name == [*self._stock][-1] and self._comparison
        if comparison and (worse := comparison.regression(self._outputs, metadata)):
            own = self._compilation
            kept = self._metadata.copy(), comparison.demands(self._outputs, metadata)
            self._give_way(name, metadata, f"{own.chip} has no fitted costs, and the rules' form has {worse}")
            if self._is_plain and not comparison.worse(kept[1], comparison.demands(self._outputs, metadata)):
                self._compilation, self._metadata = own, kept[0]
                self._restart(partial(self._ours, cured), name, metadata)

    def _shrink(self, metadata: Metadata) -> None:
        """Where nothing smaller compiles, ours stands, and Triton says at launch what it lacks."""
        stages = self._compilation.options.num_stages
        if self._is_plain and stages > 1:
            self._change(
                self._compilation.settings, f"has {stages - 1} stages, to fit", num_stages=stages - 1
            )
            self._rebuild("llir", metadata)
        elif not self._is_plain and not self._is_chosen:
            with suppress(Exception):
                self._give_way("llir", metadata, "the rules' form needs too much on-chip memory")

    def _fits(self, metadata: Metadata) -> bool:
        chip = self._compilation.target.hardware
        limit = math.inf if chip.shared_memory is None else chip.shared_memory
        columns = metadata.get("tmem_size") or 0
        return bool(metadata["shared"] <= limit and columns <= (chip.tensor_memory_columns or math.inf))

    def _end_hazards(self, name: str, metadata: Metadata) -> None:
        """Stock's binary is cured only if it shows a hazard, so that any other keeps its assembly."""
        if name != "cubin" or self._compilation.options.arch != HOPPER or "tt.dot" not in self._ttir:
            return
        if not (found := hazards(self._outputs[name])):
            return
        cures = {serialized: f"waits after each MMA, since its faster binary {_HAZARD} ({found[0]})"}
        if not self._is_ours:
            cures = {cured: f"is mended, since stock's binary {_HAZARD} ({found[0]})"} | cures
        for cure, note in cures.items():
            self._restart(partial(self._ours if self._is_ours else self._theirs, cure), name, metadata)
            if not hazards(self._outputs[name]):
                metadata["egg_triton_notes"] = [*metadata["egg_triton_notes"], note]
                return
        if self._is_ours and not self._is_plain:
            self._give_way(name, metadata, f"the rules' binary {_HAZARD} ({found[0]})")
        else:
            raise HazardError(f"every binary of {self._kernel} {_HAZARD} ({found[0]}); try other tiles")

    def _theirs(self, cure: Callable[[Any], Any], metadata: Metadata) -> Any:
        return cure(self._stock["ttgir"](self._fresh_ttir(), metadata))

    def _give_way(self, last: str, metadata: Metadata, reason: str = "") -> None:
        """To stock; or, where that is wrong, to the form of ours that is nearest to it."""
        if self._stock_fault:
            self._is_plain, self._comparison = True, None
            self._change(
                self._compilation.plainest(), f"has only the plainest rules: {reason or 'the others failed'}"
            )
            self._rebuild(last, metadata)
            return
        kept = self._metadata
        if reason:
            self._metadata = kept | {"egg_triton_notes": [f"left as stock: {reason}"]}
        try:
            self._restart(partial(self._theirs, lambda ttgir: ttgir), last, metadata)
        except Exception:
            self._metadata = kept
            raise
        self._is_ours = False
        self._end_hazards(last, metadata)

    def _rebuild(self, last: str, metadata: Metadata) -> None:
        self._attempt(last, partial(self._restart, partial(self._ours, cured), last, metadata), metadata)

    def _restart(self, make_ttgir: Callable[[Metadata], Any], last: str, metadata: Metadata) -> Any:
        """Run the stages up to `last` afresh. Only if they succeed is what the last run left replaced."""
        own = dict(self._metadata)
        outputs: dict[str, Any] = {}
        earlier: dict[str, str | bytes] = {}
        for name, stage in self._stock.items():
            module = outputs[name] = stage([*outputs.values()][-1], own) if outputs else make_ttgir(own)
            if name == last:
                break
            # The next stage lowers a module in place.
            earlier[name] = module if isinstance(module, bytes) else str(module)
        _replace_cached(metadata["hash"], earlier)
        metadata.clear()
        metadata |= own
        self._outputs = outputs
        return module


def _replace_cached(key: str, outputs: dict[str, str | bytes]) -> None:
    """Triton has already stored our output of those stages, and shows it as `kernel.asm`."""
    from triton.runtime.cache import get_cache_manager

    cache = get_cache_manager(key)
    for name, output in outputs.items() if hasattr(cache, "cache_dir") else ():
        for path in Path(cache.cache_dir).glob(f"*.{name}"):
            cache.put(output, path.name)
